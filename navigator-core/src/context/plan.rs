//! A dry run: what exploration would use, and why.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::inputs::{Inputs, Source};
use super::planner::Planner;
use super::{safety, words};
use crate::{Server, Tool};

/// What exploring one server would do. Making it calls no tool.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ExplorationPlan {
    /// Whether the server is explored at all.
    pub enabled: bool,
    /// The configured instructions, or the generated ones.
    pub instructions: String,
    /// Every tool of the server, in its order.
    pub tools: Vec<PlannedTool>,
}

/// Whether exploration may call one tool.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PlannedTool {
    /// The tool's name.
    pub name: String,
    /// Whether it may be called.
    pub used: bool,
    /// Why, or why not.
    pub reason: String,
    /// Where each parameter would get its value, as in `channel_id: from the channels found`.
    pub parameters: Vec<String>,
}

impl ExplorationPlan {
    pub(super) fn new(server: &Server, tools: &[Arc<Tool>], now: Timestamp) -> Self {
        let planner = Planner::new(server, tools, now);
        let planned = |tool: &Arc<Tool>| {
            let inputs = planner.tools().find(|inputs| inputs.tool.name() == tool.name());
            let reason = match (safety::judge(tool, &server.extraction), inputs) {
                (Err(reason), _) => reason,
                (Ok(_), None) if planner.steering.refuses(tool.name()) => "the instructions rule it out".into(),
                (Ok(_), None) => "other tools promise more".into(),
                (Ok(reason), Some(inputs)) if planner.is_last_resort(inputs) => {
                    format!("{reason}; a last resort, since it says little about the data")
                }
                (Ok(reason), Some(_)) => reason.into(),
            };
            let parameters = inputs.map(|inputs| sources(inputs)).unwrap_or_default();
            PlannedTool { name: tool.name().to_owned(), used: inputs.is_some(), reason, parameters }
        };
        Self {
            enabled: server.extraction.enabled,
            tools: tools.iter().map(planned).collect(),
            instructions: planner.steering.instructions.clone(),
        }
    }
}

fn sources(inputs: &Inputs) -> Vec<String> {
    // The values are left out, since a configured one may be confidential.
    let fixed = inputs.fixed.keys().chain(inputs.extras.keys()).map(|name| match Some(name) {
        name if name == inputs.window.as_ref() => "the time window".to_owned(),
        name if name == inputs.limit.as_ref() => "the size of a sample".to_owned(),
        _ => "configured or default".to_owned(),
    });
    let found = inputs.needs.iter().map(|need| match &need.source {
        Source::Choice(values) => words::listed(values.iter().map(|value| words::clip(&value.to_string(), 40))),
        Source::Query => "words of the instructions, or a catch-all".to_owned(),
        Source::Folder => "from the folders found".to_owned(),
        Source::Document => "from the documents found".to_owned(),
        Source::Found(reference) => format!("from the {} found, if any", reference.kind),
    });
    let names = inputs.fixed.keys().chain(inputs.extras.keys()).chain(inputs.needs.iter().map(|need| &need.name));
    names.zip(fixed.chain(found)).map(|(name, source)| format!("{name}: {source}")).collect()
}
