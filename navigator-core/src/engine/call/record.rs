//! What is kept of one call, masked and cut: its event's payloads, its example and its lesson.

use std::sync::Arc;

use serde_json::Value;

use super::Run;
use crate::mask::{self, Sample};
use crate::ports::{Example, ExampleQuery, Lesson};
use crate::text::shorten;
use crate::{ServerName, Tool, ToolResult};

const PARAMETER_BYTES: usize = 2000;
const RESULT_BYTES: usize = 500;

impl Run<'_> {
    /// Puts the masked parameters and intent in the event, and returns the former.
    pub(super) fn describe(&mut self, parameters: &Value, intent: Option<&str>) -> Value {
        let mut secrets = Vec::new();
        mask::find_secrets(parameters, false, &mut secrets);
        secrets.into_iter().for_each(|secret| Arc::make_mut(&mut self.redactor).add_whole(secret));
        let sample = Sample::of(parameters, PARAMETER_BYTES, &|text| self.redactor.start(text, 0));
        let most = self.engine.limits.max_intent_length;
        let intent = intent.map(str::trim).filter(|intent| !intent.is_empty());
        self.event.intent = intent.map(|intent| mask::excerpt(&self.redactor.start(intent, most), most));
        if self.engine.recording.payloads {
            self.event.parameters = serde_json::to_string(&sample.value).ok();
        }
        sample.value
    }

    /// The start of a result, masked, for the event and the example.
    pub(super) fn excerpt(&self, result: &ToolResult) -> String {
        let text = |text: &str| mask::excerpt(&self.redactor.start(text, RESULT_BYTES), RESULT_BYTES);
        match (result.texts().next(), &result.structured_content) {
            (Some(first), _) => text(first),
            (None, Some(data)) => shorten(
                &Sample::of(data, RESULT_BYTES, &|text| self.redactor.start(text, 0)).value.to_string(),
                RESULT_BYTES,
            ),
            (None, None) => result
                .content
                .iter()
                .take(10)
                .filter_map(|block| block["type"].as_str())
                .map(|kind| format!("[{}]", shorten(kind, 20)))
                .collect(),
        }
    }

    pub(super) fn learn(
        &self,
        server: &ServerName,
        tool: &Tool,
        parameters: Value,
        result: String,
        private: bool,
        epoch: u64,
    ) {
        let (project, user) = (self.view.caller.project(), self.view.caller.user());
        if let Some(intent) = &self.event.intent {
            let lesson = Lesson::new(project, server, tool.name(), user.cloned(), intent);
            // The call has run, so a broken index must not turn it into a failure.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.engine.ports.index.learn(lesson)));
        }
        let call = ExampleQuery::new(project, server, tool.name(), user.cloned());
        self.engine.examples.add(Example { call, parameters, result, private, at: self.event.at }, epoch);
    }
}
