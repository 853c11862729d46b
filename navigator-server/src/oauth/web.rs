//! HTTP for OAuth: every hop obeys the address rule, and every answer has a size limit and a deadline.

use std::error::Error as _;
use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::Duration;

use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use navigator_core::{Error, Result};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use url::Url;

use super::address::{Addresses, Reach, is_public, literal, private_address, site};

const DEADLINE: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_REDIRECTS: usize = 3;

/// The clients are made on first use, since loading root certificates is slow and many deployments use no OAuth.
#[derive(Default)]
pub(crate) struct Web {
    open: OnceLock<reqwest::Result<Client>>,
    guarded: OnceLock<reqwest::Result<Client>>,
}

impl Web {
    /// Sends one request, and follows no redirect.
    pub(crate) async fn send(
        &self,
        reach: &Reach,
        method: Method,
        url: &Url,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let client = if reach.check(url)? == Addresses::Public && !is_proxied(url) {
            self.guarded.get_or_init(|| builder().no_proxy().dns_resolver(PublicOnly).build())
        } else {
            // A proxy resolves the name itself, so the most that can be done is to look first.
            vet(reach, url).await?;
            self.open.get_or_init(|| builder().build())
        };
        let client = client.as_ref().map_err(|error| Error::unavailable(format!("TLS can't be set up: {error}")))?;
        complete(client.request(method, url.clone())).send().await.map_err(|error| failure(url, error))
    }

    /// Fetches a JSON document. `None` means that there is none at this URL. `headers` go to its origin only.
    pub(crate) async fn document<T: DeserializeOwned>(
        &self,
        reach: &Reach,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<Option<T>> {
        let mut hop = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let headers = if hop.origin() == url.origin() { headers.clone() } else { HeaderMap::new() };
            let response = self.send(reach, Method::GET, &hop, |request| request.headers(headers)).await?;
            let status = response.status();
            let location = response.headers().get(LOCATION).and_then(|value| hop.join(value.to_str().ok()?).ok());
            match location {
                Some(next) if status.is_redirection() => hop = next,
                _ if status.is_success() => return Ok(serde_json::from_slice(&body(response).await?).ok()),
                _ if is_transient(status) => {
                    return Err(Error::unavailable(format!("{} answered {status}", site(&hop))));
                }
                _ => return Ok(None),
            }
        }
        Err(Error::unavailable(format!("{} redirects more than {MAX_REDIRECTS} times", site(url))))
    }
}

/// Applies the address rule to a URL that a browser or a proxy will connect to.
pub(crate) async fn vet(reach: &Reach, url: &Url) -> Result<()> {
    if reach.check(url)? == Addresses::Public && resolves_to_private(url).await {
        return Err(private_address(url));
    }
    Ok(())
}

pub(crate) async fn resolves_to_private(url: &Url) -> bool {
    if let Some(address) = literal(url) {
        return !is_public(address);
    }
    let host = url.host_str().unwrap_or_default();
    let lookup = tokio::time::timeout(DEADLINE, public_addresses(host)).await;
    matches!(lookup, Ok(Err(error)) if error.is::<PrivateAddress>())
}

/// Whether the same request may succeed later.
pub(crate) fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

pub(crate) async fn body(mut response: Response) -> Result<Vec<u8>> {
    let url = response.url().clone();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| failure(&url, error))? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(Error::unavailable(format!("{} sent more than {MAX_BODY_BYTES} bytes", site(&url))));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("navigator/", env!("CARGO_PKG_VERSION")))
        .default_headers(HeaderMap::from_iter([(ACCEPT, http::HeaderValue::from_static("application/json"))]))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(DEADLINE)
        // A pooled connection that the peer has just closed could lose a rotating refresh token.
        .pool_max_idle_per_host(0)
}

fn is_proxied(url: &Url) -> bool {
    site(url).parse().is_ok_and(|uri| Matcher::from_system().intercept(&uri).is_some())
}

fn failure(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) if cause.is::<PrivateAddress>() => private_address(url),
        cause => Error::unavailable(format!("{} can't be reached: {}", site(url), cause.unwrap_or(&error))),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the name resolves to a private address")]
struct PrivateAddress;

/// The addresses that it checks are the ones that are connected to, so a name can't change its answer in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(public_addresses(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

pub(crate) async fn public_addresses(host: &str) -> Result<Vec<SocketAddr>, navigator_core::BoxError> {
    let addresses: Vec<_> = tokio::net::lookup_host((host, 0)).await?.collect();
    if addresses.iter().all(|address| is_public(address.ip())) { Ok(addresses) } else { Err(PrivateAddress.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_is_never_connected_to() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url: Url = format!("http://localhost:{}/", listener.local_addr().unwrap().port()).parse().unwrap();

        let client = builder().no_proxy().dns_resolver(PublicOnly).build().unwrap();
        let error = failure(&url, client.get(url.clone()).send().await.unwrap_err());

        assert!(error.to_string().contains("private address"), "{error}");
        assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
