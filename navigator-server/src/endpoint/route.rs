//! One request over HTTP: its host, its caller, its body, and who answers it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use navigator_core::Caller;
use navigator_core::flight::Hold;
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::accept::{self, Accept};
use super::changes::Subscriptions;
use super::dispatch::{Client, dispatch};
use super::handler::{Handler, VISIT, Visit};
use super::message::{Label, MODERN, Message, ToolsRequest};
use super::pace::{Paced, Stalled};
use super::sessions::{self, Session, Sessions};
use super::{Endpoint, Refusal, batch, identity, response, vetting};
use crate::throttle::Throttle;

pub(crate) struct Route {
    pub(super) endpoint: Endpoint,
    pub(super) throttle: Throttle,
    sessions: Option<Sessions>,
    rmcp: StreamableHttpService<Handler, NeverSessionManager>,
}

/// A POST whose caller is known, apart from its body.
#[derive(Clone)]
pub(super) struct Post {
    pub(super) parts: Parts,
    pub(super) caller: Caller,
    pub(super) accept: Accept,
    pub(super) hold: Hold,
}

fn broken_off(error: &(dyn std::error::Error + 'static)) -> Refusal {
    match Stalled::behind(error) {
        Some(stalled) => Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("The body is incomplete: {stalled}.")),
        None => Refusal::new(StatusCode::BAD_REQUEST, "The request's body broke off."),
    }
}

impl Route {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_legacy_session_mode(false)
            .with_max_request_body_bytes(usize::MAX);
        let (navigator, closing) = (endpoint.navigator.clone(), endpoint.closing.clone());
        let handler = move || {
            let visit = VISIT.try_with(Clone::clone).map_err(std::io::Error::other)?;
            Ok(Handler::new(navigator.clone(), visit, &closing))
        };
        Self {
            throttle: Throttle::default(),
            sessions: endpoint.legacy_sessions.then(|| Sessions::new(endpoint.navigator.clone())),
            rmcp: StreamableHttpService::new(handler, Arc::default(), config),
            endpoint,
        }
    }

    pub(crate) async fn answer(self: Arc<Self>, request: Request) -> Response {
        let (mut parts, body) = request.into_parts();
        let serving = async {
            self.check_site(&parts)?;
            let caller = identity::caller(&self.endpoint.navigator, &self.throttle, &mut parts).await?;
            self.serve_caller(caller, parts, body).await
        };
        serving.await.unwrap_or_else(IntoResponse::into_response)
    }

    pub(super) fn check_site(&self, request: &Parts) -> Result<(), Refusal> {
        self.endpoint.hosts.check_host(request)?;
        self.endpoint.hosts.check_origin(request)
    }

    pub(super) async fn serve_caller(
        self: &Arc<Self>,
        caller: Caller,
        parts: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        let endpoint = &self.endpoint;
        if parts.method != Method::POST {
            return self.without_message(&parts, &caller);
        }
        let post = Post { accept: Accept::of(&parts.headers)?, hold: endpoint.navigator.hold(&caller), parts, caller };
        let body = self.read_body(body, &post.hold).await?;
        if batch::is_batch(&body) {
            return Box::pin(self.batch(post, body)).await;
        }
        self.message(post, body).await
    }

    async fn read_body(&self, body: Body, hold: &Hold) -> Result<Bytes, Refusal> {
        let limit = self.endpoint.max_request_bytes;
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(Refusal::too_large(limit));
        }
        let mut body = Paced::new(body, self.endpoint.client_timeout);
        let (mut text, mut length) = (Ok(Vec::with_capacity(announced)), 0);
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|error| broken_off(&*error))?.into_data().unwrap_or_default();
            length += chunk.len();
            if length > limit {
                return Err(Refusal::too_large(limit));
            }
            // Only what has come is counted, so announcing a body takes no room. The rest of one that gets none is read
            // all the same, or its client would see a reset in place of the refusal.
            if let Ok(kept) = &mut text {
                match hold.add_text(chunk.len()).await {
                    Ok(()) => kept.extend_from_slice(&chunk),
                    Err(shortage) => {
                        text = Err(shortage);
                        hold.shrink_to(0);
                    }
                }
            }
        }
        Ok(text?.into())
    }

    /// The sessions, if they are kept and the request is not a modern one.
    fn sessions_for(&self, request: &Parts) -> Option<&Sessions> {
        let version = request.headers.get(vetting::VERSION_HEADER);
        self.sessions.as_ref().filter(|_| version.is_none_or(|version| version.as_bytes() < MODERN.as_bytes()))
    }

    pub(super) fn session(&self, post: &Post) -> Result<Option<Arc<Session>>, Refusal> {
        self.sessions_for(&post.parts).map(|sessions| sessions.find(&post.parts.headers, &post.caller)).transpose()
    }

    /// A GET opens one of a session's streams, and a DELETE ends the session.
    fn without_message(&self, request: &Parts, caller: &Caller) -> Result<Response, Refusal> {
        let sessions = self.sessions_for(request);
        let Some(sessions) = sessions.filter(|_| matches!(request.method, Method::GET | Method::DELETE)) else {
            let allowed = [(header::ALLOW, if sessions.is_some() { "GET, POST, DELETE" } else { "POST" })];
            return Ok((StatusCode::METHOD_NOT_ALLOWED, allowed, "Method Not Allowed").into_response());
        };
        let session = sessions.find(&request.headers, caller)?;
        if request.method == Method::DELETE {
            sessions.end(&session);
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        Accept::of(&request.headers)?.require_events()?;
        let last_event = request.headers.get("last-event-id").and_then(|id| id.to_str().ok());
        Ok(response::events(session.stream(last_event, &self.endpoint)))
    }

    pub(super) async fn message(&self, post: Post, body: Bytes) -> Result<Response, Refusal> {
        let message =
            Message::read(&body, &post.hold).await.map_err(|refusal| refusal.of(Label::find(&body, &[]).id))?;
        let session = if message.belongs_to_session() { self.session(&post)? } else { None };
        match (message, &session) {
            (Message::Tools(request), _) => {
                drop(body);
                return self.tools(&post, *request, session).await;
            }
            (Message::Initialized, Some(session)) => session.watch_lists(&self.endpoint.navigator).await,
            (Message::Cancelled(id), Some(session)) => session.cancel(&id),
            (Message::Answer(id, answer), Some(session)) => session.answer(&id, answer),
            (message, _) => return Box::pin(self.other(&post, message, body, session)).await,
        }
        Ok(StatusCode::ACCEPTED.into_response())
    }

    async fn tools(
        &self,
        post: &Post,
        request: ToolsRequest,
        session: Option<Arc<Session>>,
    ) -> Result<Response, Refusal> {
        let (navigator, Post { parts, caller, accept, hold }) = (&self.endpoint.navigator, post);
        let tool = match &request.call {
            Some(call) if request.is_modern() => navigator.direct_tool(caller, &call.name).await,
            _ => None,
        };
        if !request.is_plain(&parts.headers, tool.as_deref()) {
            let stand_in = request.stand_in(request.method(), tool.as_deref()).to_string();
            let visit = Arc::new(Visit { tool, ..Visit::new(caller.clone(), None) });
            let verdict = Box::pin(self.ask_rmcp(post, stand_in.into(), &visit)).await;
            if !visit.vetted.load(Ordering::Acquire) {
                return Ok(verdict);
            }
        }
        let (id, profile) = (request.id.clone(), session.as_ref().map(|session| &*session.profile));
        let client = Client { caller, headers: Some(&parts.headers), profile, listens: accept.events };
        let steps = dispatch(navigator, request, hold.clone(), client);
        Ok(match session {
            Some(session) if accept.expects_events => response::events(session.detach(id, steps)),
            Some(session) => response::deliver(session.attend(id, steps), *accept).await,
            None => response::deliver(steps, *accept).await,
        })
    }

    /// A message that rmcp answers.
    async fn other(
        &self,
        post: &Post,
        message: Message,
        body: Bytes,
        session: Option<Arc<Session>>,
    ) -> Result<Response, Refusal> {
        let mut subscribed = None;
        if let Message::Listen(uris) = &message {
            post.accept.require_events()?;
            // This comes before the acknowledgement, which then names only what the servers have accepted.
            subscribed = Some(Subscriptions::to(&self.endpoint.navigator, &post.caller, uris).await);
        }
        let opening = self.sessions.as_ref().filter(|_| matches!(message, Message::Initialize));
        let profile = session.map(|session| session.profile.clone()).or_else(|| opening.map(|_| Arc::default()));
        let visit = Arc::new(Visit { subscribed, ..Visit::new(post.caller.clone(), profile) });
        let mut response = self.ask_rmcp(post, body, &visit).await;
        match (message, opening.zip(visit.profile.clone())) {
            _ if !visit.vetted.load(Ordering::Acquire) => {}
            (_, Some((sessions, profile))) => {
                response.headers_mut().extend(sessions.open(&post.caller, profile).map(|id| (sessions::HEADER, id)));
            }
            (Message::Initialize, None) => {}
            _ => return Err(Refusal::bad_request(ErrorCode::INVALID_PARAMS, "The request's `params` can't be read.")),
        }
        Ok(response)
    }

    async fn ask_rmcp(&self, post: &Post, body: Bytes, visit: &Arc<Visit>) -> Response {
        let mut request = Request::from_parts(post.parts.clone(), Body::from(body));
        request.headers_mut().remove(sessions::HEADER);
        request.headers_mut().insert(header::ACCEPT, accept::BOTH);
        let response = VISIT.scope(visit.clone(), self.rmcp.handle(request)).await;
        response::adapt(response.map(Body::new), post.accept).await
    }
}
