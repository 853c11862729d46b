//! Opens a socket to an origin: its name is resolved, a proxy is passed if one is set, and TLS is added for https.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http::header::{PROXY_AUTHORIZATION, USER_AGENT};
use http::uri::Scheme;
use http::{HeaderMap, HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use navigator_core::BoxError;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::crypto::{CryptoProvider, aws_lc_rs};
use tower::{ServiceExt, service_fn};

use crate::oauth::web::public_addresses;

pub(super) const AGENT: HeaderValue = HeaderValue::from_static(concat!("navigator/", env!("CARGO_PKG_VERSION")));
/// For DNS, TCP and TLS. Running out of it shows that the request was not sent, which a call's deadline can't.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A peer that has vanished is noticed after a pause of this length and three probes as far apart.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

type Dialing = BoxFuture<'static, Result<Box<dyn Stream>, BoxError>>;

/// The system's root certificates, loaded on first use: that is slow, and can fail.
pub(super) type Trust = Arc<OnceCell<TlsConnector>>;

/// The way to one origin.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) origin: Uri,
    pub(super) proxy: Option<Intercept>,
    /// Whether a name that resolves to a private address is refused.
    pub(super) public_only: bool,
    pub(super) trust: Trust,
}

impl Route {
    /// The proxy that reads each request and passes it on. For https, a proxy carries only a tunnel.
    pub(super) fn forwarder(&self) -> Option<&Intercept> {
        self.proxy.as_ref().filter(|_| self.origin.scheme() == Some(&Scheme::HTTP))
    }

    pub(super) async fn dial(&self) -> Result<Box<dyn Stream>, BoxError> {
        let dialing = async {
            match (self.forwarder(), &self.proxy) {
                (Some(proxy), _) => self.reach(proxy.uri().clone()).await,
                (None, Some(proxy)) => self.secure(self.tunnel(proxy).await?, &self.origin).await,
                (None, None) => self.reach(self.origin.clone()).await,
            }
        };
        tokio::time::timeout(CONNECT_TIMEOUT, dialing).await.map_err(|_| "it timed out")?
    }

    fn tunnel(&self, proxy: &Intercept) -> Dialing {
        let mut headers = HeaderMap::from_iter([(USER_AGENT, AGENT)]);
        headers.extend(proxy.basic_auth().map(|password| (PROXY_AUTHORIZATION, password.clone())));
        let route = self.clone();
        let to_proxy = service_fn(move |address| route.reach(address).map_ok(TokioIo::new));
        let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy).with_headers(headers);
        tunnel.oneshot(self.origin.clone()).map_ok(TokioIo::into_inner).err_into().boxed()
    }

    fn reach(&self, address: Uri) -> Dialing {
        let public_only = self.public_only;
        let mut connector =
            HttpConnector::new_with_resolver(service_fn(move |name| resolve(name, public_only).boxed()));
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_keepalive(Some(KEEP_ALIVE));
        connector.set_keepalive_interval(Some(KEEP_ALIVE));
        connector.set_keepalive_retries(Some(3));
        #[cfg(target_os = "linux")]
        connector.set_tcp_user_timeout(Some(2 * KEEP_ALIVE));
        let (route, connecting) = (self.clone(), connector.oneshot(address.clone()).boxed());
        Box::pin(async move {
            if !matches!(address.scheme_str(), Some("http" | "https")) {
                return Err("only http and https are spoken, to a proxy too".into());
            }
            route.secure(Box::new(connecting.await?.into_inner()), &address).await
        })
    }

    async fn secure(&self, stream: Box<dyn Stream>, address: &Uri) -> Result<Box<dyn Stream>, BoxError> {
        if address.scheme() != Some(&Scheme::HTTPS) {
            return Ok(stream);
        }
        let tls = self.trust.get_or_try_init(|| async { tokio::task::spawn_blocking(load_trust).await? }).await?;
        let name = address.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        Ok(Box::new(tls.connect(name.try_into()?, stream).await?))
    }
}

async fn resolve(name: Name, public_only: bool) -> Result<std::vec::IntoIter<SocketAddr>, BoxError> {
    let addresses = match public_only {
        true => public_addresses(name.as_str()).await?,
        false => tokio::net::lookup_host((name.as_str(), 0)).await?.collect(),
    };
    Ok(addresses.into_iter())
}

fn load_trust() -> Result<TlsConnector, BoxError> {
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| aws_lc_rs::default_provider().into());
    let versions = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = versions.with_platform_verifier()?.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
