//! From a server's URL to the sockets that reach it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use navigator_core::Server;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::dial::{AGENT, Route, Trust};
use super::sockets::Sockets;
use crate::oauth::address::site;
use crate::oauth::web::resolves_to_private;
use crate::upstream::failure::Failure;

#[derive(Default)]
pub(crate) struct SharedClient {
    /// By origin and `public_only`. The others may have a socket open to a private address of the same name.
    sockets: Mutex<HashMap<(Uri, bool), Arc<Sockets>>>,
    proxies: OnceLock<Matcher>,
    trust: Trust,
}

impl SharedClient {
    /// The client for requests to this URL's origin, on behalf of a server.
    pub(crate) async fn for_server(&self, server: &Server, url: &str) -> Result<Client, Failure> {
        let url = Url::parse(url).map_err(not_valid)?;
        if server.public_only && resolves_to_private(&url).await {
            return Err(Failure::unreachable(format!("{} is a private address, which is not allowed", site(&url))));
        }
        let origin: Uri = site(&url).parse().map_err(not_valid)?;
        let proxy = self.proxies.get_or_init(Matcher::from_system).intercept(&origin);
        // A proxy resolves the name itself, so the most that can be done is to look first.
        let public_only = server.public_only && proxy.is_none();
        let (mut all, key) = (self.sockets.lock(), (origin.clone(), public_only));
        if !all.contains_key(&key) {
            all.retain(|_, sockets| Arc::strong_count(sockets) > 1 || !sockets.is_empty());
        }
        let route = || Sockets::new(Route { origin, proxy, public_only, trust: self.trust.clone() });
        Ok(Client { origin: url.origin(), sockets: all.entry(key).or_insert_with(route).clone() })
    }
}

fn not_valid(error: impl std::fmt::Display) -> Failure {
    Failure::unreachable(format!("the server's `url` is not valid: {error}"))
}

/// It reaches one origin.
#[derive(Clone)]
pub(crate) struct Client {
    origin: url::Origin,
    pub(super) sockets: Arc<Sockets>,
}

/// One URL, with all that its requests have in common.
pub(crate) struct Target {
    pub(super) client: Client,
    pub(crate) url: Url,
    /// As the first line of a request has it.
    pub(super) uri: Uri,
    /// For a request that has none of the same name.
    pub(super) usual_headers: HeaderMap,
}

impl Client {
    pub(crate) fn target(&self, url: Url) -> Result<Arc<Target>, Failure> {
        if url.origin() != self.origin {
            return Err(Failure::unreachable("the request leads to another origin, which is refused"));
        }
        let (host, path) =
            (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
        let mut usual_headers = HeaderMap::from_iter([
            (HOST, host.parse().map_err(not_valid)?),
            (USER_AGENT, AGENT),
            (ACCEPT, HeaderValue::from_static("*/*")),
        ]);
        usual_headers.extend(basic_auth(&url).map(|password| (AUTHORIZATION, password)));
        let proxy = self.sockets.route.forwarder();
        usual_headers.extend(proxy.and_then(|proxy| Some((PROXY_AUTHORIZATION, proxy.basic_auth()?.clone()))));
        let uri = if proxy.is_some() { format!("http://{host}{path}").parse() } else { path.parse() };
        Ok(Arc::new(Target { client: self.clone(), uri: uri.map_err(not_valid)?, url, usual_headers }))
    }
}

/// The header for a name and a password that stand in the URL.
fn basic_auth(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair: Vec<u8> =
        percent_decode_str(&[url.username(), ":", url.password().unwrap_or_default()].concat()).collect();
    let mut header = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(pair))).ok()?;
    header.set_sensitive(true);
    Some(header)
}
