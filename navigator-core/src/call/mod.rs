//! The one path of an upstream call, whether it came in a batch, by its direct name or from exploration.
//! [`Calls::run`] reads top to bottom.

mod admission;
mod exchange;
mod hints;
mod hooks;
pub(crate) mod paused;
mod record;
mod recovery;
mod target;
mod text_parameters;
mod verdict;

use std::sync::Arc;

pub(crate) use admission::Admission;
pub(crate) use exchange::unanswerable;
pub(crate) use hooks::Hooks;
use record::Record;
use serde_json::Value;
pub(crate) use target::Target;
pub(crate) use text_parameters::refusal;
use tracing::Instrument;
pub(crate) use verdict::reports_failure;

use crate::catalog::{Catalog, Found};
use crate::credentials::Credentials;
use crate::domain::text_block;
use crate::flight::{Budget, Flight, Hold, Trip};
use crate::guards::{Guards, Passage, pass};
use crate::parameters::{as_object, unknown};
use crate::ports::{CallOrigin, HookedCall};
use crate::recording::{Examples, Recorder};
use crate::registry::View;
use crate::search::Searches;
use crate::text::shorten;
use crate::upstream::Upstreams;
use crate::{CallContext, CallOutcome, Caller, Limits, ToolError, ToolErrorKind, ToolResult, Transport};

pub(crate) struct Call {
    pub(crate) target: Target,
    /// An object, a string that holds one, or null.
    pub(crate) parameters: Value,
    pub(crate) intent: Option<String>,
    pub(crate) context: CallContext,
    pub(crate) origin: CallOrigin,
    /// Whether this goes on with a call that the engine itself paused, so that the state of its answers is genuine.
    pub(crate) resumed: bool,
}

impl Call {
    pub(crate) fn new(target: Target, parameters: Value, context: CallContext, origin: CallOrigin) -> Self {
        Self { target, parameters, intent: None, context, origin, resumed: false }
    }
}

pub(crate) struct Failure {
    pub(crate) error: ToolError,
    pub(crate) cause: Cause,
}

/// What is behind a failure, where its caller needs more than the error.
pub(crate) enum Cause {
    /// The tool ran, and reported the failure in this result.
    Result(ToolResult),
    /// The server rejected the call with this JSON-RPC error.
    Rejection(Box<Value>),
    /// No tool is listed under the direct name.
    Unlisted,
    Other,
}

impl Failure {
    fn new(error: ToolError, cause: Cause) -> Box<Self> {
        Box::new(Self { error, cause })
    }
}

impl From<ToolError> for Box<Failure> {
    fn from(error: ToolError) -> Self {
        Failure::new(error, Cause::Other)
    }
}

/// The parts that a call passes through.
pub(crate) struct CallParts {
    pub(crate) admission: Arc<Admission>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) guards: Arc<Guards>,
    pub(crate) hooks: Hooks,
    pub(crate) upstreams: Arc<Upstreams>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) examples: Arc<Examples>,
    pub(crate) searches: Arc<Searches>,
    pub(crate) limits: Limits,
}

pub(crate) struct Calls(CallParts);

impl Calls {
    pub(crate) fn new(parts: CallParts) -> Self {
        Self(parts)
    }

    /// The memory of the request that a context belongs to, or else that of a new one.
    pub(crate) fn hold(&self, caller: &Caller, context: &CallContext) -> Hold {
        context.flight.hold.clone().unwrap_or_else(|| self.0.budget.hold(caller.identity()))
    }

    /// Whether a call may end as a task. Its result would then pass no hook and no layer.
    pub(crate) fn hands_over_tasks(&self) -> bool {
        self.0.hooks.is_empty() && !self.0.upstreams.has_layers
    }

    /// Makes one round of one call, and records it. A result that is an error comes back as a [`Failure`].
    pub(crate) async fn call(&self, view: &View, call: Call) -> Result<CallOutcome, Box<Failure>> {
        self.call_noting_unknown(view, call).await.0
    }

    /// The same, with the names of the parameters that the tool does not have.
    pub(crate) async fn call_noting_unknown(
        &self,
        view: &View,
        call: Call,
    ) -> (Result<CallOutcome, Box<Failure>>, Vec<String>) {
        let _in_flight = self.0.admission.in_flight();
        let mut record = Record::open(&self.0.recorder, view, &call);
        let span = record.span();
        let outcome = self.run(view, call, &mut record).instrument(span).await;
        let unknown = std::mem::take(&mut record.unknown_parameters);
        record.close(&outcome);
        (outcome, unknown)
    }

    async fn run(&self, view: &View, call: Call, record: &mut Record<'_>) -> Result<CallOutcome, Box<Failure>> {
        let Self(CallParts { guards, hooks, examples, limits, .. }) = self;
        let Call { target, mut parameters, intent, mut context, origin, resumed } = call;
        let hold = self.hold(&view.caller, &context);
        let Flight { result: kept, text_above, long_text_bytes, .. } = std::mem::take(&mut context.flight);
        if origin != CallOrigin::Direct || !self.hands_over_tasks() {
            context.tasks = crate::TaskUse::Await;
        }
        let examples_epoch = examples.epoch();

        // Admit it, get the credential, and find the tool among those that the caller may use.
        let found = self.admit_and_find(view, target, &origin, record).await;

        // Check the parameters. They are recorded whatever has gone wrong so far.
        let is_unread = found.as_ref().is_ok_and(|found| !has_parameters_read(view, found));
        let relays_text = is_unread && hooks.is_empty() && self.0.upstreams.relays_text;
        let tool = found.as_ref().ok().map(|found| &*found.tool);
        let text_fields = text_parameters::admit(&mut parameters, tool, &hold, relays_text, limits.max_nesting).await;
        let mut checked = as_object(&mut parameters, limits.max_nesting);
        let mut kept_fixed = Ok(());
        if let (Ok(()), Ok(found), Ok(text_fields)) = (&checked, &found, &text_fields) {
            if let (Some(fixed), Some(given)) = (found.fixed(), parameters.as_object_mut()) {
                kept_fixed = fixed.take_out(given, &found.tool);
            }
            checked = found.checker().check(found.tool.input_schema(), &mut parameters, text_fields);
        }
        record.describe(&parameters, intent.as_deref(), limits.max_intent_length);
        let (mut found, text_fields) = (found?, text_fields?);
        kept_fixed?;
        record.has_unread_parameters = !text_fields.is_empty();
        if let Some(given) = parameters.as_object() {
            record.note_unknown(&unknown(found.tool.input_schema(), given));
        }
        let mut arguments = match (checked, parameters) {
            (Ok(()), Value::Object(arguments)) => arguments,
            (problem, _) => {
                let error = ToolError::new(ToolErrorKind::InvalidParameters, problem.err().unwrap_or_default());
                return Err(self.with_hints(view, &found, &origin, record, error.into()).await);
            }
        };
        found.fixed().into_iter().for_each(|fixed| fixed.put_in(&mut arguments));

        // The guards may refuse it or hold it, and then the hooks may refuse it.
        let tool = found.whole_tool();
        let hooked = HookedCall {
            caller: &view.caller,
            server: &found.server.definition,
            tool: &tool,
            arguments: &arguments,
            origin: &origin,
        };
        match guards.check(view, hooked, &mut context, resumed).await? {
            Passage::Open => hooks.before(hooked).await?,
            Passage::Resumed => {}
            Passage::Ask(question) => return Ok(CallOutcome::InputRequired(question)),
        }

        // Send it. What comes back is redacted.
        let may_stay_text = relays_text && found.reached.access.redactor.needs_no_context();
        let (text_above, long_text_bytes) = if may_stay_text { (text_above, long_text_bytes) } else { (None, 0) };
        let (reply, max_tree_bytes) = (hold.reply(), hold.limit());
        let trip = Arc::new(Trip { reply, max_tree_bytes, text_above, long_text_bytes, text_fields });
        let outcome = self.exchange(view, &mut found, &arguments, &trip, context, record).await;
        // A layer may have kept the trip, and must not keep its bytes with it.
        let reply = kept.unwrap_or_else(|| hold.reply());
        reply.take_over(&trip.reply);
        let mut result = match outcome {
            Ok(CallOutcome::Complete(result)) => result,
            Ok(CallOutcome::InputRequired(mut input)) => {
                pass::issue(view, hooked, &mut input);
                return Ok(CallOutcome::InputRequired(input));
            }
            Ok(task) => return Ok(task),
            Err(failure) => return Err(self.with_hints(view, &found, &origin, record, failure).await),
        };

        if origin != CallOrigin::Direct {
            data_as_text(&mut result);
        }
        // A legacy server's answer may have come during an earlier round, which allowed more.
        if let Some(long) = result.long_text.take_if(|long| !long.is_within(long_text_bytes)) {
            long.read_into(&mut result.content);
        }

        // The hooks may shape the result.
        hooks.after(hooked, &mut result).await?;

        // A failure teaches the agent, and a success teaches the engine.
        if result.is_error {
            let error = ToolError::new(ToolErrorKind::Execution, failure_text(&result, limits.max_result_bytes));
            return Err(self
                .with_hints(view, &found, &origin, record, Failure::new(error, Cause::Result(result)))
                .await);
        }
        let (example, lesson) = record.succeed(&found, &result);
        if origin.is_agent() && !reports_failure(&tool, &result) {
            example.into_iter().for_each(|(call, example)| examples.add(call, example, examples_epoch));
            lesson.into_iter().for_each(|lesson| self.0.searches.learn(lesson));
        }
        Ok(CallOutcome::Complete(result))
    }
}

/// Whether a local tool, a correction or a guard has to see all of a call's parameters, however dense they are.
fn has_parameters_read(view: &View, found: &Found<'_>) -> bool {
    matches!(found.server.definition.transport, Transport::Local(_))
        || found.fixed().is_some()
        || view.instance.guarded.judges_parameters(found.server.name(), &found.tool)
}

/// Dense structured content becomes the result's first text block, in place of any that says the same.
fn data_as_text(result: &mut ToolResult) {
    let Some(data) = result.structured_text.take() else { return };
    if data.wraps(&result.texts().collect::<Vec<_>>()) {
        return;
    }
    result.content.retain(|block| !block["text"].as_str().is_some_and(|text| data.is_spelled_by(text)));
    result.content.insert(0, text_block(data.into_string()));
}

fn failure_text(result: &ToolResult, bytes: usize) -> String {
    let text = result.texts().collect::<Vec<_>>().join("\n");
    match &result.structured_content {
        _ if !text.is_empty() => shorten(&text, bytes),
        Some(data) => shorten(&data.to_string(), bytes),
        None => "The tool reported a failure, without a message.".to_owned(),
    }
}
