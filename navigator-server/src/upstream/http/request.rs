//! One HTTP request that is ready to go.

use std::sync::Arc;

use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderMap, Method, StatusCode};
use http_body_util::Full;

use super::body;
use super::client::Target;
use super::cookies::Cookies;
use super::refusal::refusal;
use super::sockets::Response;
use crate::upstream::failure::Failure;

const MAX_REDIRECTS: usize = 5;

pub(crate) struct HttpRequest {
    target: Arc<Target>,
    method: Method,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// Takes the cookies that the response sets.
    pub(super) cookies: Option<Arc<Cookies>>,
}

impl HttpRequest {
    pub(crate) fn new(method: Method, target: Arc<Target>, mut headers: HeaderMap) -> Self {
        for (name, value) in &target.usual_headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        Self { target, method, headers, body: Bytes::new(), cookies: None }
    }

    /// Returns the response if it has a success status.
    pub(crate) async fn send(self) -> Result<Response, Failure> {
        let response = self.respond().await?;
        if response.status().is_success() { Ok(response) } else { Err(Box::pin(refusal(response)).await) }
    }

    /// Returns the response, whatever its status.
    pub(crate) async fn respond(mut self) -> Result<Response, Failure> {
        let mut redirects = 0;
        loop {
            let mut request = http::Request::new(Full::new(self.body.clone()));
            *request.method_mut() = self.method.clone();
            *request.uri_mut() = self.target.uri.clone();
            *request.headers_mut() = self.headers.clone();
            let response = self.target.client.sockets.send(request).await?;
            let Some(next) = self.next_target(&response).filter(|_| redirects < MAX_REDIRECTS) else {
                self.cookies.inspect(|cookies| cookies.keep(response.headers()));
                return Ok(response);
            };
            (self.target, redirects) = (next, redirects + 1);
            body::discard_what_has_come(response.into_body());
        }
    }

    /// Credentials stay with their origin, which a client can't leave. Only these two statuses keep a POST what it is.
    fn next_target(&self, response: &Response) -> Option<Arc<Target>> {
        if !matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
            return None;
        }
        let location = str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?;
        self.target.client.target(self.target.url.join(location).ok()?).ok()
    }

    /// Sends a message whose answer, if it has one, comes another way.
    pub(crate) async fn deliver(self) -> Result<(), Failure> {
        body::discard(self.send().await?.into_body()).await;
        Ok(())
    }
}
