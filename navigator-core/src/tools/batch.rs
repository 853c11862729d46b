//! Runs the calls of one batch in parallel. Each takes the path in `call/mod.rs`, or reads a kept result.

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::draft::{Draft, Drafter};
use super::held_results::HeldResults;
use super::input::Item;
use super::progress::BatchProgress;
use super::report::CallReport;
use super::text_form;
use super::tool_call::ToolCall;
use crate::call::{Admission, Call, Calls, Target};
use crate::ports::CallOrigin;
use crate::registry::View;
use crate::relay::Relay;
use crate::text::shorten;
use crate::{CallContext, CallOutcome, InputAnswers, InputRequired, JsonObject, ServerName, ToolError, ToolErrorKind};

/// Where one call of a batch stands. It is stored, with its report, while the batch waits for input.
#[derive(Serialize, Deserialize)]
pub(super) enum Step<Report = Box<CallReport>> {
    Done(Report),
    Waiting(InputRequired),
}

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub(super) calls: &'a Calls,
    pub(super) admission: &'a Admission,
    pub(super) relay: &'a Relay,
    pub(super) drafter: Drafter<'a>,
    /// The view that the calls are made in. It may be narrower than the caller's own, which the drafter has.
    pub(super) view: &'a View,
    pub(super) context: &'a CallContext,
}

impl Batch<'_> {
    /// Runs each call that `earlier` does not show as done.
    pub(super) async fn run(self, calls: Vec<Item<ToolCall>>, earlier: Vec<Step>) -> Vec<Step<Box<Draft>>> {
        let context = self.context;
        let progress = context.progress.clone().map(|sink| BatchProgress::new(sink, calls.len()));
        for (position, _) in earlier.iter().enumerate().filter(|(_, step)| matches!(step, Step::Done(_))) {
            progress.iter().for_each(|progress| progress.finish(position));
        }
        let running = calls.len() - earlier.iter().filter(|step| matches!(step, Step::Done(_))).count();
        let hold = self.calls.hold(&self.view.caller, context);
        let held = &HeldResults::new(hold, running, self.drafter.budget.per_call, self.passes_whole(&calls));
        let mut earlier = earlier.into_iter();
        let steps = calls.into_iter().enumerate().map(|(position, item)| {
            let (step, progress) = (earlier.next(), progress.as_ref());
            async move {
                let answers = match step {
                    Some(Step::Waiting(input)) => Some(answers_for(position, input, context)),
                    Some(Step::Done(report)) => return Step::Done(Box::new((*report).into())),
                    None => None,
                };
                let sink =
                    progress.zip(item.as_ref().ok()).map(|(progress, call)| progress.sink(position, &call.tool_name));
                let (flight, reply) = held.start();
                let mut step =
                    self.run_item(item, CallContext { answers, progress: sink, flight, ..context.clone() }).await;
                held.finish(reply, if let Step::Done(draft) = &mut step { Some(draft) } else { None });
                progress.filter(|_| matches!(step, Step::Done(_))).inspect(|progress| progress.finish(position));
                step
            }
        });
        join_all(steps).await
    }

    /// Whether a result that fits a page goes to the endpoint with nothing reading it: no view, no budget to share, no
    /// pause in which it is stored, and no form of reply that depends on its text.
    fn passes_whole(self, calls: &[Item<ToolCall>]) -> bool {
        matches!(calls, [Ok(ToolCall { view: None, .. })])
            && self.context.flight.hold.is_some()
            && !self.drafter.budget.is_bounded()
            && !text_form::is_wanted(self.view.instance.definition.reply_form, self.context.client)
    }

    async fn run_item(self, item: Item<ToolCall>, context: CallContext) -> Step<Box<Draft>> {
        let (report, target, parameters, intent, wanted) = match item.and_then(ToolCall::checked) {
            Ok(ToolCall { server_name, tool_name, result_id: Some(id), view, .. }) => {
                let report = self.report(&server_name, &tool_name);
                return Step::Done(Box::new(match self.admission.admit(Some(&self.view.caller)) {
                    Ok(()) => Box::pin(self.drafter.kept(report, id, view)).await,
                    Err(error) => CallReport { error: Some(error), ..report }.into(),
                }));
            }
            Ok(ToolCall { server_name: server, tool_name: tool, parameters, intent, view, .. }) => {
                (self.report(&server, &tool), Target::Named { server, tool }, parameters, intent, view)
            }
            Err(bad) => {
                let (server, tool, error) = (bad.server_name, bad.tool_name, bad.error.into());
                (self.report(&server, &tool), Target::Refused { server, tool, error }, bad.given, None, None)
            }
        };
        let (origin, resumed) = (CallOrigin::Batch(self.drafter.batch), context.answers.is_some());
        let call = Call { intent, resumed, ..Call::new(target, parameters, context, origin) };
        let (outcome, unknown_parameters) = self.calls.call_noting_unknown(self.view, call).await;
        let report = CallReport { unknown_parameters, ..report };
        Step::Done(Box::new(match outcome {
            Ok(CallOutcome::InputRequired(input)) => return Step::Waiting(input),
            Ok(CallOutcome::Complete(mut result)) => {
                if Relay::has_links(self.view, &result.content) {
                    let (server, blocks) = (ServerName::new(&report.server_name), result.content.iter_mut().collect());
                    Box::pin(self.relay.name_links(self.drafter.view, &server, blocks)).await;
                }
                self.drafter.success(report, result, wanted).await
            }
            Ok(CallOutcome::Task(_)) => {
                let error =
                    ToolError::new(ToolErrorKind::Execution, "The call became a task, which a batch can't follow.");
                CallReport { error: Some(error), ..report }.into()
            }
            Err(mut failure) => {
                if failure.error.kind == ToolErrorKind::NotFound && !std::ptr::eq(self.view, self.drafter.view) {
                    failure
                        .error
                        .message
                        .push_str(" Only tools that are marked read-only run here. Use invoke_tools for others.");
                }
                Box::pin(self.drafter.failure(report, *failure)).await
            }
        }))
    }

    /// A report with only the names, the server's as it is configured.
    fn report(self, server: &str, tool: &str) -> CallReport {
        let server = self.view.known_server(server).map_or(server, |known| known.name().as_str());
        CallReport::new(shorten(server, 200), shorten(tool, 512))
    }

    /// Cuts the finished calls' results to the budget.
    pub(super) async fn settle(self, steps: Vec<Step<Box<Draft>>>) -> Vec<Step> {
        let (mut drafts, mut waiting) = (Vec::with_capacity(steps.len()), Vec::new());
        for (position, step) in steps.into_iter().enumerate() {
            match step {
                Step::Done(draft) => drafts.push(*draft),
                Step::Waiting(input) => waiting.push((position, input)),
            }
        }
        let reports = self.drafter.finish(drafts, waiting.len()).await;
        let mut steps: Vec<_> = reports.into_iter().map(|report| Step::Done(report.into())).collect();
        waiting.into_iter().for_each(|(position, input)| steps.insert(position, Step::Waiting(input)));
        steps
    }
}

/// The questions of all the calls that wait, each under its call's position.
pub(super) fn questions(steps: &[Step]) -> JsonObject {
    let mut requests = JsonObject::new();
    for (position, step) in steps.iter().enumerate() {
        if let Step::Waiting(input) = step {
            requests
                .extend(input.requests.iter().map(|(name, request)| (format!("{position}:{name}"), request.clone())));
        }
    }
    requests
}

fn answers_for(position: usize, asked: InputRequired, context: &CallContext) -> InputAnswers {
    let prefix = format!("{position}:");
    let all = context.answers.iter().flat_map(|answers| &answers.responses);
    let own = all.filter_map(|(name, response)| Some((name.strip_prefix(&prefix)?.to_owned(), response.clone())));
    let mut answers = InputAnswers::new(own.collect(), asked.state);
    if !asked.requests.keys().all(|name| answers.responses.contains_key(name)) {
        answers.failure = context.answers.as_ref().and_then(|all| all.failure.clone());
    }
    answers
}
