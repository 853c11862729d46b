//! The innermost tower service: a server's concurrency limit and timeout, around the call itself.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::{BoxFuture, Either};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tower::Service;
use tower::util::BoxCloneSyncService;

use super::deadline::Deadline;
use crate::ports::{UpstreamCall, UpstreamConnector};
use crate::{BoxError, CallOutcome, Limits, Server, ToolError, ToolErrorKind, Transport};

/// The service that a [layer](crate::NavigatorBuilder::layer) wraps. It makes one upstream call.
#[derive(Clone, Debug)]
pub struct UpstreamService(BoxCloneSyncService<UpstreamCall, CallOutcome, BoxError>);

impl UpstreamService {
    pub(crate) fn new<S>(service: S) -> Self
    where
        S: Service<UpstreamCall, Response = CallOutcome, Error = BoxError> + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
    {
        Self(BoxCloneSyncService::new(service))
    }

    pub(super) fn base(connector: Option<Arc<dyn UpstreamConnector>>, limits: &Limits) -> Self {
        let concurrency = limits.max_concurrent_calls_per_server;
        Self::new(tower::service_fn(move |call| within_limits(connector.clone(), concurrency, call)))
    }
}

impl Service<UpstreamCall> for UpstreamService {
    type Response = CallOutcome;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<CallOutcome, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, call: UpstreamCall) -> Self::Future {
        self.0.call(call)
    }
}

pub(super) fn take_slot(
    slots: Arc<Semaphore>,
    server: &Server,
    most: usize,
) -> Result<OwnedSemaphorePermit, ToolError> {
    slots.try_acquire_owned().map_err(|_| {
        let message = format!("{} has {most} calls in flight (limit `max_concurrent_calls_per_server`).", server.name);
        ToolError::new(ToolErrorKind::RateLimit, message).retry_after(Duration::from_secs(1))
    })
}

async fn within_limits(
    connector: Option<Arc<dyn UpstreamConnector>>,
    concurrency: usize,
    mut call: UpstreamCall,
) -> Result<CallOutcome, BoxError> {
    let server = call.upstream.server.clone();
    let _slot = call.slots.take().map(|slots| take_slot(slots, &server, concurrency)).transpose()?;
    let tool = call.tool.clone();
    let deadline = Deadline::start(&server, &mut call.context);
    let answer = match (&server.transport, &connector) {
        (Transport::Local(tools), _) => Either::Left(Box::pin(tools.call(call))),
        (_, Some(connector)) => Either::Right(connector.call_tool(call).err_into()),
        (_, None) => return Err("this engine has no connector".into()),
    };
    deadline.wait_for(answer).await.map_err(|missed| {
        let repeatable = tool.is_repeatable();
        let outcome = if repeatable { "" } else { " The outcome is unknown: check before you repeat the call." };
        let message = format!("{} {missed}.{outcome}", server.name);
        ToolError::new(ToolErrorKind::Timeout, message).retryable(repeatable)
    })?
}
