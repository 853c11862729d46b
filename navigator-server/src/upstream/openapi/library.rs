//! Fetches documents, and keeps each account's operations. Accounts that get the same document share them.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{HeaderMap, Method};
use navigator_core::ports::{Upstream, UpstreamErrorKind};
use navigator_core::{Account, ApiDocument, Digest, HttpTransport, OpenApi, Owner, Server};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use url::Url;

use super::api::Api;
use super::supplied::Supplied;
use crate::upstream::failure::Failure;
use crate::upstream::http::{Body, Endpoint, HttpRequest, SharedClient};
use crate::upstream::intake::Intake;

/// How long one user's reading of a document that is the same for all serves the others.
const SHARED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Library {
    loaded: Mutex<HashMap<Account, Loaded>>,
    /// Locked while a document is parsed, which takes much memory.
    parsed: tokio::sync::Mutex<HashMap<Digest, Weak<Api>>>,
}

struct Loaded {
    server: Arc<Server>,
    at: Instant,
    api: Arc<Api>,
}

/// A server's document, as one account gets it.
pub(super) struct Source<'a> {
    pub(super) clients: &'a SharedClient,
    pub(super) upstream: &'a Upstream,
    pub(super) http: &'a HttpTransport,
    pub(super) openapi: &'a OpenApi,
    pub(super) limit: usize,
}

impl Library {
    /// The operations as they were last read.
    pub(super) async fn kept(&self, source: &Source<'_>) -> Result<Arc<Api>, Failure> {
        self.no_older_than(Duration::MAX, source).await
    }

    pub(super) async fn fresh(&self, source: &Source<'_>) -> Result<Arc<Api>, Failure> {
        let shared = source.reader() != source.upstream.account;
        self.no_older_than(if shared { SHARED_FOR } else { Duration::ZERO }, source).await
    }

    pub(super) fn forget(&self, matches: impl Fn(&Account, &Arc<Server>) -> bool) {
        self.loaded.lock().retain(|account, loaded| !matches(account, &loaded.server));
    }

    async fn no_older_than(&self, age: Duration, source: &Source<'_>) -> Result<Arc<Api>, Failure> {
        let (reader, server) = (source.reader(), &source.upstream.server);
        let serves = |loaded: &&Loaded| loaded.at.elapsed() < age && loaded.server == *server;
        if let Some(loaded) = self.loaded.lock().get(&reader).filter(serves) {
            return Ok(loaded.api.clone());
        }
        let late = |_| Failure::unreachable("the OpenAPI document did not arrive within the server's `timeout`");
        let bytes = timeout(server.timeout, source.bytes()).await.map_err(late)??;
        let api = self.parse(bytes, Supplied::by(server, source.http), source.limit).await?;
        self.loaded.lock().insert(reader, Loaded { server: server.clone(), at: Instant::now(), api: api.clone() });
        Ok(api)
    }

    async fn parse(&self, bytes: Vec<u8>, supplied: Supplied, limit: usize) -> Result<Arc<Api>, Failure> {
        let digest = Digest::of([&bytes[..], format!("{supplied:?}").as_bytes()]);
        let mut parsed = self.parsed.lock().await;
        if let Some(api) = parsed.get(&digest).and_then(Weak::upgrade) {
            return Ok(api);
        }
        let reading = tokio::task::spawn_blocking(move || Api::read(&bytes, &supplied, limit));
        let api = Arc::new(reading.await.map_err(|error| error.to_string()).flatten().map_err(Failure::unreachable)?);
        parsed.retain(|_, api| api.strong_count() > 0);
        parsed.insert(digest, Arc::downgrade(&api));
        Ok(api)
    }
}

impl Source<'_> {
    pub(super) fn location(&self) -> Option<Url> {
        self.openapi.document.url().and_then(|url| Url::parse(url.expose()).ok())
    }

    /// A service may keep its document behind the same credential. Any other host gets none.
    fn is_on_the_service(&self) -> bool {
        self.location().is_some_and(|url| url.origin().ascii_serialization() == self.upstream.server.audience())
    }

    /// The account under which the document is kept.
    fn reader(&self) -> Account {
        let mut account = self.upstream.account.clone();
        if !self.is_on_the_service() {
            account.owner = Owner::Project;
        }
        account
    }

    async fn bytes(&self) -> Result<Vec<u8>, Failure> {
        let location = match (&self.openapi.document, self.location()) {
            (ApiDocument::File(path), _) => {
                let (path, limit) = (path.clone(), self.limit);
                let read = tokio::task::spawn_blocking(move || read_file(&path, limit)).await;
                let failure = Failure::unreachable("the OpenAPI document can't be read");
                return read.map_err(|error| error.to_string()).flatten().map_err(|why| failure.with_detail(why));
            }
            (_, location) => location.ok_or_else(|| Failure::unreachable("`openapi` is not a valid URL"))?,
        };
        let client = self.clients.for_server(&self.upstream.server, location.as_str()).await?;
        let is_own = self.is_on_the_service();
        let (url, headers) = match is_own {
            true => Endpoint::new(&client, self.http, self.upstream)?.for_same_origin(location),
            false => (location, HeaderMap::new()),
        };
        let fetch = async {
            let response = HttpRequest::new(Method::GET, client.target(url)?, headers).send().await?;
            Body::of(response)?.read_to_end(Vec::new(), self.limit, &mut Intake::default()).await
        };
        fetch.await.map_err(|mut failure| {
            let cause = match failure.status {
                Some(status @ 300..400) => format!("it has moved (HTTP {status}), so set `openapi` to its new address"),
                _ => failure.error.message.clone(),
            };
            failure.error.message = format!("the OpenAPI document can't be fetched: {cause}");
            if is_own && failure.is_about_access() {
                failure
            } else {
                failure.with_kind(UpstreamErrorKind::Unreachable)
            }
        })
    }
}

pub(super) fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, String> {
    let read = std::fs::metadata(path).and_then(|file| match file.len() > limit as u64 {
        true => Err(io::Error::other(format!("it is larger than {limit} bytes (`max_response_bytes`)"))),
        false => std::fs::read(path),
    });
    read.map_err(|error| format!("{}: {error}", path.display()))
}
