//! One relayed request to its server, and its event.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Relay, Source};
use crate::call::unanswerable;
use crate::flight::Trip;
use crate::ports::{UpstreamErrorKind, UpstreamRequest};
use crate::recording::{OpenEvent, Recorder};
use crate::registry::{ServerEntry, View};
use crate::secrets::Redactor;
use crate::secrets::mask;
use crate::upstream::Miss;
use crate::{
    CallContext, EventKind, InputAnswers, JsonObject, Outcome, RelayError, RelayMethod, RelayOutcome, Tool,
    ToolErrorKind,
};

const PARAMETER_BYTES: usize = 2000;
/// How often a server may answer "ask me again" without a question.
const MAX_EMPTY_ROUNDS: u32 = 10;
const METHOD_NOT_FOUND: i64 = -32601;
/// Before revision 2026-07-28.
const RESOURCE_NOT_FOUND: i64 = -32002;

/// A request that is under way. Its event names the method as its tool, and keeps no result.
pub(super) struct Asking<'a> {
    pub(super) method: RelayMethod,
    event: OpenEvent<'a>,
    params: Value,
    redactor: Arc<Redactor>,
}

impl<'a> Asking<'a> {
    pub(super) fn open(
        recorder: &'a Recorder,
        view: &View,
        method: RelayMethod,
        params: &JsonObject,
        context: &CallContext,
    ) -> Self {
        let mut event = recorder.open(EventKind::Relay, &view.caller, context);
        event.tool = Some(method.as_str().to_owned());
        // What a user types into a form is not kept, here as for a tool.
        let kept = params.iter().filter(|(name, _)| *name != "inputResponses");
        let params = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        Self { method, event, params, redactor: Arc::default() }
    }

    pub(super) fn name(&mut self, server: &ServerEntry) {
        self.event.server = Some(server.name().clone());
    }

    pub(super) fn close(mut self, outcome: &Result<RelayOutcome, RelayError>) {
        let mut secrets = Vec::new();
        mask::find_secrets(&self.params, false, &mut secrets);
        secrets.into_iter().for_each(|secret| Arc::make_mut(&mut self.redactor).add_whole(secret));
        if self.event.keeps_payloads() {
            let sample = mask::sample(&self.params, PARAMETER_BYTES, &|text| self.redactor.start(text, 0));
            self.event.parameters = Some(sample);
        }
        match outcome {
            // A client polls for as long as a task runs, which would bury the rest of its session.
            Ok(RelayOutcome::Complete(task)) if self.method == RelayMethod::GetTask && !super::tasks::is_over(task) => {
                self.event.discard();
            }
            Ok(RelayOutcome::Complete(_)) => self.event.outcome = Outcome::Ok,
            Ok(RelayOutcome::InputRequired(_)) => self.event.outcome = Outcome::InputRequired,
            Err(RelayError { error, .. }) => self.event.fail(error.kind, &self.redactor.start(&error.message, 0)),
        }
    }
}

pub(super) fn is_unknown_method(failure: &RelayError) -> bool {
    failure.rejection.as_ref().is_some_and(|rejection| rejection["code"] == METHOD_NOT_FOUND)
}

impl Relay {
    /// Asks the server until it has a result, or a question that the client can answer.
    pub(super) async fn ask(
        &self,
        view: &View,
        asking: &mut Asking<'_>,
        Source { server, mut access }: Source<'_>,
        params: JsonObject,
        mut context: CallContext,
    ) -> Result<RelayOutcome, RelayError> {
        asking.name(server);
        context.traceparent = asking.event.traceparent_for_upstream();
        let hold = self.parts.calls.hold(&view.caller, &context);
        context.flight = Default::default();
        let trip = Trip {
            reply: hold.reply(),
            max_tree_bytes: hold.limit(),
            text_above: None,
            long_text_bytes: 0,
            text_fields: Vec::new(),
        };
        let (trip, method, mut empty_rounds) = (Arc::new(trip), asking.method, 0);
        let outcome = loop {
            let request = |upstream| UpstreamRequest {
                context: context.clone(),
                trip: Some(trip.clone()),
                ..UpstreamRequest::new(view.caller.clone(), upstream, method, params.clone())
            };
            let waiting = asking.event.upstream_time.start();
            let outcome = self.parts.upstreams.relay(server, &mut access, request).await;
            drop(waiting);
            match outcome {
                Ok(RelayOutcome::InputRequired(input))
                    if input.requests.is_empty() && empty_rounds < MAX_EMPTY_ROUNDS =>
                {
                    empty_rounds += 1;
                    tokio::time::sleep(Duration::from_millis(50) * empty_rounds).await;
                    context.answers = Some(InputAnswers::new(JsonObject::new(), input.state));
                }
                outcome => break outcome,
            }
        };
        asking.redactor = access.redactor;
        let reply = hold.reply();
        reply.take_over(&trip.reply);
        hold.keep(reply);
        match outcome {
            Ok(RelayOutcome::InputRequired(input)) => match unanswerable(&input, &context) {
                Some(error) => Err(error.into()),
                None => Ok(RelayOutcome::InputRequired(input)),
            },
            Ok(complete) => Ok(complete),
            Err(miss) => Err(self.explain(view, server, miss).await),
        }
    }

    /// In the words of a tool call that is safe to repeat.
    pub(super) async fn explain(&self, view: &View, server: &ServerEntry, mut miss: Miss) -> RelayError {
        let rejection = match &mut miss {
            Miss::Upstream(error) if matches!(error.kind, UpstreamErrorKind::Rejected(_)) => error.rejection.take(),
            _ => None,
        };
        let reading = Tool::new("", "", json!({})).with("annotations", json!({"readOnlyHint": true}));
        let mut error = Box::pin(self.parts.calls.explain(view, server, miss, Some(&reading))).await;
        if rejection.as_ref().is_some_and(|rejection| rejection["code"] == RESOURCE_NOT_FOUND) {
            error.kind = ToolErrorKind::NotFound;
        }
        RelayError { error: error.into(), rejection }
    }
}
