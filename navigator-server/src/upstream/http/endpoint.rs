//! A server's URL and headers for one account. Nothing from the client's own request goes into them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use navigator_core::ports::{Upstream, UpstreamErrorKind};
use navigator_core::{HttpTransport, Placement, Secret};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::model::ProtocolVersion;
use url::Url;

use super::client::{Client, Target};
use super::cookies::Cookies;
use super::mirror;
use super::request::HttpRequest;
use crate::upstream::failure::Failure;
use crate::upstream::message::Request;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// How many a POST usually adds to those of its connection.
const ADDED_HEADERS: usize = 7;

/// Percent-encodes a value so that it stays one path segment or query value.
fn encode_component(value: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(value, RESERVED).to_string()
}

pub(crate) struct Endpoint {
    target: Arc<Target>,
    /// The credential's query parameters, by name and as encoded pairs.
    query: Vec<(String, String)>,
    /// Sent with every request. The session id, the revision and the latest token are kept here too.
    headers: Mutex<HeaderMap>,
    cookies: Arc<Cookies>,
    modern: AtomicBool,
    established: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(client: &Client, http: &HttpTransport, upstream: &Upstream) -> Result<Self, Failure> {
        let mut url = Url::parse(http.url.expose())
            .map_err(|error| Failure::unreachable(format!("the server's `url` is not valid: {error}")))?;
        let (mut headers, mut query) = (HeaderMap::new(), Vec::new());
        for (name, value) in &http.headers {
            set_header(&mut headers, name, value.expose())?;
        }
        let mut path = url.path().replace("%7B", "{").replace("%7D", "}");
        for (field, value) in upstream.fields() {
            field.check(value).map_err(|error| Failure::new(UpstreamErrorKind::Unauthorized, error.to_string()))?;
            let (name, value) = (&field.name, format!("{}{}", field.prefix, value.expose()));
            match field.placement {
                Placement::Header => set_header(&mut headers, name, &value)?,
                Placement::Path => path = path.replace(&format!("{{{name}}}"), &encode_component(&value)),
                Placement::Query => {
                    query.push((name.clone(), format!("{}={}", encode_component(name), encode_component(&value))));
                }
                _ => {}
            }
        }
        if path.contains('{') {
            return Err(Failure::new(
                UpstreamErrorKind::Unauthorized,
                "the credential lacks a value for the URL's path",
            ));
        }
        url.set_path(&path);
        if let Some(token) = upstream.access_token() {
            set_header(&mut headers, AUTHORIZATION.as_str(), &format!("Bearer {}", token.expose()))?;
        }
        if let Some((name, user)) = upstream.user_header() {
            // HTTP drops the spaces around a value, which would turn this user into another.
            if user.as_str().trim() != user.as_str() {
                return Err(Failure::unreachable(format!("the user's id can't be sent in the header `{name}`")));
            }
            set_header(&mut headers, name, user.as_str())?;
        }
        let target = client.target(with_query(url, &query))?;
        let (headers, cookies) = (Mutex::new(headers), Arc::default());
        Ok(Self { target, query, headers, cookies, modern: false.into(), established: false.into() })
    }

    /// The endpoint that an HTTP+SSE server names for messages.
    pub(crate) fn moved_to(self, reference: &str) -> Result<Self, Failure> {
        match self.target.url.join(reference) {
            Ok(url) if url.origin() == self.target.url.origin() => {
                Ok(Self { target: self.target.client.target(with_query(url, &self.query))?, ..self })
            }
            _ => Err(Failure::unreachable("the server's `endpoint` event leads to another origin, which is refused")),
        }
    }

    /// The URL and the headers, with the credential in place.
    #[cfg(feature = "openapi")]
    pub(crate) fn into_parts(self) -> (Url, HeaderMap) {
        (self.target.url.clone(), self.headers.into_inner())
    }

    /// The same for another URL, which the caller has found to have this one's origin.
    #[cfg(feature = "openapi")]
    pub(crate) fn for_same_origin(self, url: Url) -> (Url, HeaderMap) {
        (with_query(url, &self.query), self.headers.into_inner())
    }

    pub(crate) fn set_revision(&self, version: Option<&ProtocolVersion>) {
        self.modern.store(version.is_some_and(|version| !version.has_initialize()), Ordering::Relaxed);
        let mut headers = self.headers.lock();
        match version.and_then(|version| HeaderValue::from_str(version.as_str()).ok()) {
            Some(version) => headers.insert(PROTOCOL_VERSION, version),
            None => headers.remove(PROTOCOL_VERSION),
        };
    }

    /// Keeps the session id from the response to `initialize`.
    pub(crate) fn adopt_session(&self, response: &HeaderMap) {
        if !self.is_established()
            && !self.modern.load(Ordering::Relaxed)
            && let Some(id) = response.get(SESSION_ID)
        {
            // A copy, since the value would keep the socket's whole read buffer alive.
            let mut id = HeaderValue::from_bytes(id.as_bytes()).unwrap_or_else(|_| id.clone());
            id.set_sensitive(true);
            self.headers.lock().insert(SESSION_ID, id);
        }
    }

    pub(crate) fn has_session(&self) -> bool {
        self.headers.lock().contains_key(SESSION_ID)
    }

    /// Marks the handshake as finished. From here on, a refusal can mean that the server has forgotten it.
    pub(crate) fn mark_established(&self) {
        self.established.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_established(&self) -> bool {
        self.established.load(Ordering::Relaxed)
    }

    /// Uses this access token for what the connection sends by itself.
    pub(crate) fn use_token(&self, token: &Secret) {
        set_token(&mut self.headers.lock(), token);
    }

    pub(crate) fn post(&self, body: Vec<u8>, request: Option<&Request<'_>>) -> HttpRequest {
        let mut headers = {
            let mut shared = self.headers.lock();
            if let Some(token) = request.and_then(|request| request.token) {
                set_token(&mut shared, token);
            }
            let mut headers = HeaderMap::with_capacity(shared.len() + ADDED_HEADERS);
            headers.extend(shared.iter().map(|(name, value)| (name.clone(), value.clone())));
            headers
        };
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(request) = request.filter(|_| self.modern.load(Ordering::Relaxed)) {
            mirror::add_headers(&mut headers, request);
        }
        if let Some(context) = request.and_then(|request| request.call).map(|call| &call.context) {
            for (name, value) in [("traceparent", &context.traceparent), ("tracestate", &context.tracestate)] {
                if let Some(value) = value.as_deref().and_then(|value| HeaderValue::from_str(value).ok()) {
                    headers.insert(name, value);
                }
            }
        }
        let mut post = self.request(Method::POST, headers);
        post.body = body.into();
        post
    }

    /// Asks for an event stream, from the given event on.
    pub(crate) fn get(&self, after: Option<&HeaderValue>) -> HttpRequest {
        let mut headers = self.headers.lock().clone();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = after {
            headers.insert(LAST_EVENT_ID, id.clone());
        }
        self.request(Method::GET, headers)
    }

    pub(crate) fn delete(&self) -> HttpRequest {
        let headers = self.headers.lock().clone();
        self.request(Method::DELETE, headers)
    }

    fn request(&self, method: Method, mut headers: HeaderMap) -> HttpRequest {
        self.cookies.add_to(&mut headers);
        let mut request = HttpRequest::new(method, self.target.clone(), headers);
        request.cookies = Some(self.cookies.clone());
        request
    }
}

fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let invalid = || Failure::unreachable(format!("the header `{name}` has a name or value that HTTP can't carry"));
    let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| invalid())?;
    value.set_sensitive(true);
    headers.try_insert(HeaderName::try_from(name).map_err(|_| invalid())?, value).map_err(|_| invalid())?;
    Ok(())
}

fn set_token(headers: &mut HeaderMap, token: &Secret) {
    let current = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if current != Some(token.expose().as_bytes())
        && set_header(headers, AUTHORIZATION.as_str(), &format!("Bearer {}", token.expose())).is_err()
    {
        // The server's 401 then leads to a new token.
        headers.remove(AUTHORIZATION);
    }
}

/// Puts the credential's parameters in place of any of the same name, and leaves the others as they were spelled.
fn with_query(mut url: Url, credential: &[(String, String)]) -> Url {
    if !credential.is_empty() {
        let replaced = |pair: &str| {
            url::form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| credential.iter().any(|it| it.0 == name))
        };
        let kept = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !replaced(pair));
        let query = kept.chain(credential.iter().map(|(_, pair)| pair.as_str())).collect::<Vec<_>>().join("&");
        url.set_query(Some(&query));
    }
    url
}
