//! Requests other than tool calls, under the same limits and with the same redaction.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;

use super::call::redact_reports;
use super::deadline::Deadline;
use super::layers::take_slot;
use super::{Health, Miss, Upstreams};
use crate::credentials::{Access, Request};
use crate::ports::{Upstream, UpstreamConnector, UpstreamError, UpstreamRequest};
use crate::registry::ServerEntry;
use crate::runtime::guard;
use crate::{Account, CallContext, RelayOutcome, RelayedList, Server, ToolError, ToolErrorKind};

impl Upstreams {
    /// Sends what `request` makes for each trip, and removes the account's secrets from all that comes back.
    pub(crate) async fn relay(
        &self,
        server: &Arc<ServerEntry>,
        access: &mut Access,
        request: impl Fn(Upstream) -> UpstreamRequest,
    ) -> Result<RelayOutcome, Miss> {
        let trip = |access: Access| {
            let mut request = request(access.upstream);
            redact_reports(&mut request.context, &access.redactor);
            async move {
                let most = self.limits.max_concurrent_calls_per_server;
                let _slot = take_slot(self.slots(server).clone(), &server.definition, most).map_err(stopped)?;
                let deadline = Deadline::start(&server.definition, &mut request.context);
                within(deadline, &server.definition, self.connector()?.relay(request)).await
            }
        };
        let mut outcome = self.send(server, access, Request::Relay, trip).await;
        match &mut outcome {
            Ok(RelayOutcome::Complete(result)) => access.redactor.object(result),
            Ok(RelayOutcome::InputRequired(input)) => access.redactor.object(&mut input.requests),
            Err(Miss::Upstream(error)) => Health::of(server).note_failed_call(access, error),
            Err(_) => {}
        }
        outcome.inspect(|_| Health::of(server).note_reached())
    }

    /// Subscribes to a resource. The stream ends when its connection does.
    pub(crate) async fn watch_resource(
        &self,
        server: &Arc<ServerEntry>,
        access: &mut Access,
        uri: &str,
    ) -> Result<BoxStream<'static, ()>, Miss> {
        let trip = |access: Access| async move {
            let deadline = Deadline::start(&server.definition, &mut CallContext::default());
            within(deadline, &server.definition, self.connector()?.watch_resource(access.upstream, uri)).await
        };
        self.send(server, access, Request::Relay, trip).await
    }

    /// The accounts whose resources or prompts may have changed. Call it once.
    pub(crate) fn relayed_list_changes(&self) -> Option<BoxStream<'static, (Account, RelayedList)>> {
        self.connector.as_ref().map(|connector| connector.relayed_list_changes())
    }

    fn connector(&self) -> Result<&Arc<dyn UpstreamConnector>, Miss> {
        let missing = || stopped(ToolError::new(ToolErrorKind::Unavailable, "This engine has no connector."));
        self.connector.as_ref().ok_or_else(missing)
    }
}

fn stopped(error: ToolError) -> Miss {
    Miss::Stopped(error.into())
}

async fn within<T>(
    deadline: Deadline,
    server: &Server,
    answer: impl Future<Output = Result<T, UpstreamError>>,
) -> Result<T, Miss> {
    match deadline.wait_for(Box::pin(guard::catch_panic(answer))).await {
        Ok(Ok(answer)) => answer.map_err(Miss::Upstream),
        Ok(Err(panic)) => Err(stopped(panic.into())),
        Err(missed) => {
            let error = ToolError::new(ToolErrorKind::Timeout, format!("{} {missed}.", server.name));
            Err(stopped(error.retry_after(Duration::from_secs(1))))
        }
    }
}
