//! What is kept of one call, masked and cut: its event, its log span, its example and its lesson.

use std::sync::Arc;

use serde_json::Value;
use tracing::Span;

use super::{Call, Failure, Target};
use crate::catalog::Found;
use crate::credentials::{Access, redactor_of};
use crate::ports::{CallOrigin, ExampleQuery, Lesson};
use crate::recording::{NewExample, OpenEvent, Recorder};
use crate::registry::{ServerEntry, View};
use crate::runtime::Stopwatch;
use crate::secrets::Redactor;
use crate::secrets::mask;
use crate::text::shorten;
use crate::{CallOutcome, EventKind, Outcome, Owner, ServerName, ToolResult};

const PARAMETER_BYTES: usize = 2000;
const MAX_UNKNOWN: usize = 20;
const RESULT_BYTES: usize = 500;

pub(super) struct Record<'a> {
    event: OpenEvent<'a>,
    span: Span,
    /// The secrets to keep out, as far as they are known yet.
    redactor: Arc<Redactor>,
    /// The masked parameters that the tool has, as JSON.
    parameters: String,
    /// The names of those that the tool does not have.
    pub(super) unknown_parameters: Vec<String>,
    /// Whether some stayed text. A secret among those is not known, so none of the server's words are kept.
    pub(super) has_unread_parameters: bool,
    /// What hides the tool from this caller. Only the event says so.
    pub(super) hidden_by: Option<String>,
}

impl<'a> Record<'a> {
    pub(super) fn open(recorder: &'a Recorder, view: &View, call: &Call) -> Self {
        let mut event = recorder.open(EventKind::ToolCall, &view.caller, &call.context);
        match &call.origin {
            CallOrigin::Batch(batch) => event.batch = Some(*batch),
            CallOrigin::Direct => {}
            CallOrigin::Exploration { session } => {
                (event.kind, event.session) = (EventKind::Exploration, session.clone())
            }
        }
        let (server, tool) = match &call.target {
            Target::Named { server, tool } | Target::Refused { server, tool, .. } => (server.as_str(), tool),
            Target::Direct(name) | Target::Reserved(name) => ("", name),
        };
        let known = view.known_server(server);
        event.tool = Some(mask::excerpt(tool, 512));
        event.server = match known {
            Some(known) => Some(known.name().clone()),
            None => (!server.is_empty()).then(|| ServerName::new(mask::excerpt(server, 200))),
        };
        let (server, tool) = known.map(|known| known.name().as_str()).zip(event.tool.as_deref()).unzip();
        Self {
            // At this level, since the span has to be there when only warnings are logged.
            span: tracing::warn_span!("call", id = %event.id, project = %view.caller.project(), server, tool),
            event,
            redactor: known.map(|known| redactor_of(known)).unwrap_or_default(),
            parameters: String::new(),
            unknown_parameters: Vec::new(),
            has_unread_parameters: false,
            hidden_by: None,
        }
    }

    /// For a call by a direct name, once that is found.
    pub(super) fn name(&mut self, server: &ServerEntry, tool: &str) {
        let tool = mask::excerpt(tool, 512);
        tracing::record_all!(self.span, server = server.name().as_str(), tool = tool.as_str());
        (self.event.server, self.event.tool) = (Some(server.name().clone()), Some(tool));
        self.redactor = redactor_of(server);
    }

    pub(super) fn use_secrets_of(&mut self, access: &Access) {
        self.redactor = access.redactor.clone();
    }

    pub(super) fn span(&self) -> Span {
        self.span.clone()
    }

    pub(super) fn upstream_time(&self) -> &Stopwatch {
        &self.event.upstream_time
    }

    pub(super) fn traceparent_for_upstream(&self) -> Option<String> {
        self.event.traceparent_for_upstream()
    }

    pub(super) fn describe(&mut self, parameters: &Value, intent: Option<&str>, max_intent_length: usize) {
        let mut secrets = Vec::new();
        mask::find_secrets(parameters, false, &mut secrets);
        secrets.into_iter().for_each(|secret| Arc::make_mut(&mut self.redactor).add_whole(secret));
        self.parameters = mask::sample(parameters, PARAMETER_BYTES, &|text| self.redactor.start(text, 0));
        let intent = intent.map(str::trim).filter(|intent| !intent.is_empty());
        self.event.intent =
            intent.map(|intent| mask::excerpt(&self.redactor.start(intent, max_intent_length), max_intent_length));
        if self.event.keeps_payloads() && !parameters.is_null() {
            self.event.parameters = Some(self.parameters.clone());
        }
    }

    /// The event keeps these parameters, and the example does not.
    pub(super) fn note_unknown(&mut self, names: &[&str]) {
        if !names.is_empty()
            && let Ok(Value::Object(mut kept)) = self.parameters.parse()
        {
            kept.retain(|name, _| !names.contains(&name.as_str()));
            self.parameters = Value::from(kept).to_string();
        }
        self.unknown_parameters = names.iter().take(MAX_UNKNOWN).map(|name| shorten(name, 100)).collect();
    }

    /// Notes the result, and returns what can be learned from the call.
    pub(super) fn succeed(
        &mut self,
        found: &Found<'_>,
        result: &ToolResult,
    ) -> (Option<(ExampleQuery, NewExample)>, Option<Lesson>) {
        let result = self.excerpt(result);
        self.event.result = (self.event.keeps_payloads() && !self.has_unread_parameters).then(|| result.clone());
        let (project, user) = (self.event.caller.project(), self.event.caller.user());
        let (server, tool) = (found.server.name(), found.tool.name());
        let lesson = self.event.intent.as_ref().map(|intent| Lesson::new(project, server, tool, user.cloned(), intent));
        let call = ExampleQuery::new(project, server, tool, user.cloned());
        let example = NewExample {
            parameters: std::mem::take(&mut self.parameters),
            result,
            private: *found.reached.access.owner() != Owner::Project,
            at: self.event.at,
        };
        ((!self.has_unread_parameters).then_some((call, example)), lesson)
    }

    pub(super) fn close(mut self, outcome: &Result<CallOutcome, Box<Failure>>) {
        match outcome {
            Ok(CallOutcome::Complete(_) | CallOutcome::Task(_)) => self.event.outcome = Outcome::Ok,
            Ok(CallOutcome::InputRequired(_)) => self.event.outcome = Outcome::InputRequired,
            Err(failure) if self.has_unread_parameters => self
                .event
                .fail(failure.error.kind, "The message is not kept, because the parameters were too dense to read."),
            Err(failure) => {
                let told = self.redactor.start(&failure.error.message, 0);
                match &self.hidden_by {
                    Some(rule) => self.event.fail(failure.error.kind, &format!("{rule}. The agent was told: {told}")),
                    None => self.event.fail(failure.error.kind, &told),
                }
            }
        }
    }

    /// The start of a result, masked, for the event and the example.
    fn excerpt(&self, result: &ToolResult) -> String {
        let text = |text: &str| mask::excerpt(&self.redactor.start(text, RESULT_BYTES), RESULT_BYTES);
        match (result.texts().next(), &result.structured_content) {
            (Some(first), _) => text(first),
            (None, Some(data)) => {
                shorten(&mask::sample(data, RESULT_BYTES, &|text| self.redactor.start(text, 0)), RESULT_BYTES)
            }
            (None, None) => result
                .content
                .iter()
                .take(10)
                .filter_map(|block| block["type"].as_str())
                .map(|kind| format!("[{}]", shorten(kind, 20)))
                .collect(),
        }
    }
}
