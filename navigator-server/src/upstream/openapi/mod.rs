//! Plain HTTP APIs as tools, one for each operation of an OpenAPI document.

mod api;
mod body;
mod document;
mod effort;
mod library;
mod operation;
mod request;
mod response;
mod schema;
mod style;
mod supplied;
mod swagger;

use std::path::Path;
use std::sync::Arc;

use navigator_core::ports::{ListRequest, ToolList, Upstream, UpstreamCall};
use navigator_core::{Account, CallOutcome, Error, Server, Transport};
use rmcp::model::ErrorCode;
use url::Url;

use self::api::Api;
use self::document::Document;
use self::library::{Library, Source};
use self::supplied::Supplied;
use super::failure::Failure;
use super::http::Endpoint;
use super::limits::ConnectorLimits;
use super::resources::Resources;

/// The base URL that an OpenAPI document in a file gives its API.
pub fn openapi_base(file: &Path) -> navigator_core::Result<String> {
    let bytes = library::read_file(file, ConnectorLimits::default().max_response_bytes);
    let address = bytes.and_then(|bytes| Document::parse(&bytes)?.address()).map_err(Error::invalid)?;
    document::base(address.as_deref(), None).map(String::from).map_err(Error::invalid)
}

#[derive(Default)]
pub(super) struct Apis(Library);

impl Apis {
    pub(super) async fn list(&self, request: &ListRequest, resources: &Resources) -> Result<ToolList, Failure> {
        let source = source(&request.upstream, resources)?;
        let (api, max_tools) = (self.0.fresh(&source).await?, request.max_tools);
        named_base(&source, &api)?;
        tokio::task::spawn_blocking(move || api.tools(max_tools)).await.map_err(|_| Failure::closed())
    }

    pub(super) async fn call(&self, call: &UpstreamCall, resources: &Resources) -> Result<CallOutcome, Failure> {
        let source = source(&call.upstream, resources)?;
        let api = self.0.kept(&source).await?;
        let gone = || Failure::rejected(ErrorCode::METHOD_NOT_FOUND, "the API's document no longer has this operation");
        let operation = api.operations.get(call.tool.name()).ok_or_else(gone)?;
        let client = source.clients.for_server(&call.upstream.server, source.http.url.expose()).await?;
        let endpoint = Endpoint::new(&client, source.http, &call.upstream)?;
        let base = match named_base(&source, &api)? {
            Some(base) => endpoint.for_same_origin(base),
            None => endpoint.into_parts(),
        };
        let supplied = Supplied::by(&call.upstream.server, source.http);
        let request = request::build(&client, base, operation, &supplied, call)
            .map_err(|problem| Failure::rejected(ErrorCode::INVALID_PARAMS, problem))?;
        let response = request.respond().await?;
        // An earlier trip's reply must not hold up this one.
        call.trip.iter().for_each(|trip| trip.reply.shrink_to(0));
        response::read(response, source.limit, call.trip.as_deref()).await.map(CallOutcome::Complete)
    }

    pub(super) fn forget(&self, matches: impl Fn(&Account, &Arc<Server>) -> bool) {
        self.0.forget(matches);
    }
}

fn source<'a>(upstream: &'a Upstream, resources: &'a Resources) -> Result<Source<'a>, Failure> {
    let (Transport::Http(http), Some(openapi)) = (&upstream.server.transport, upstream.server.openapi()) else {
        return Err(Failure::unreachable("this server has no OpenAPI document"));
    };
    Ok(Source { clients: &resources.http, upstream, http, openapi, limit: resources.limits.max_response_bytes })
}

/// The base that the document names, for a server without a `url`.
///
/// Whoever can change a fetched document must not get to say where credentials or calls go, so it stays on its origin.
fn named_base(source: &Source<'_>, api: &Api) -> Result<Option<Url>, Failure> {
    if !source.openapi.names_base {
        return Ok(None);
    }
    let base = document::base(api.address.as_deref(), source.location().as_ref()).map_err(Failure::unreachable)?;
    if base.origin().ascii_serialization() != source.upstream.server.audience() {
        let message = "the OpenAPI document puts the API on another host than its own, so set `url` to confirm it";
        return Err(Failure::unreachable(message).with_detail(format!("the document names {base}")));
    }
    Ok(Some(base))
}
