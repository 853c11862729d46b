//! `suggest_tools`: from an intent to the tools that serve it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::input::{Item, check_size, definition, invalid, items};
use crate::engine::view::{Miss, Reached, View};
use crate::engine::{Engine, Patience, guard};
use crate::ports::{Ranking, Search, UpstreamErrorKind};
use crate::text::shorten;
use crate::{
    CallContext, Caller, EventKind, JsonObject, Navigator, ServerName, SuggestedTools, Tool, ToolError, ToolErrorKind,
    mask,
};

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 50;
const DESCRIPTION_BYTES: usize = 400;
const SEARCH_DEADLINE: Duration = Duration::from_secs(60);

const DESCRIPTION: &str = "Find the tools for a task. Start here whenever the user's request may involve a connected \
    server. Give one intent for each step, and get the best tools for each. A clear winner comes with its \
    input_schema, so you can run it at once with invoke_tools; for any other, call get_tool_schemas first.";

static DEFINITION: LazyLock<Tool> = LazyLock::new(|| definition::<Input>("suggest_tools", "Find tools", DESCRIPTION));

/// The definition names the caller's servers, because agents pass over a search tool that says nothing of its scope.
pub(super) fn definition_for(view: &View) -> Tool {
    DEFINITION.clone().with("description", format!("{DESCRIPTION} Connected servers: {}.", view.server_names()).into())
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used, since the items are read one by one")]
struct Input {
    /// One entry for each thing that you want to do.
    tool_intents: Vec<ToolIntent>,
    /// The most tools for each intent. The default is 5.
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    limit: Option<usize>,
}

/// One thing that an agent wants to do.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolIntent {
    /// The action, without parameter values, as in "I want to create a new issue".
    pub intent: String,
    /// A label that comes back with the answer. The default is the position.
    pub tag: Option<String>,
    /// Search only these servers.
    pub server_names: Option<Vec<String>>,
}

impl ToolIntent {
    /// An intent for any server.
    pub fn new(intent: impl Into<String>) -> Self {
        Self { intent: intent.into(), tag: None, server_names: None }
    }

    /// Adds a server to the only ones that are searched.
    pub fn server(mut self, name: impl Into<String>) -> Self {
        self.server_names.get_or_insert_default().push(name.into());
        self
    }
}

impl From<&str> for ToolIntent {
    fn from(intent: &str) -> Self {
        Self::new(intent)
    }
}

impl From<String> for ToolIntent {
    fn from(intent: String) -> Self {
        Self::new(intent)
    }
}

/// The output of `suggest_tools`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Suggestions {
    /// One answer for each intent, in order.
    pub results: Vec<IntentSuggestions>,
}

/// The tools for one intent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct IntentSuggestions {
    /// The intent's tag, or its position.
    pub tag: String,
    /// Best first. Empty when nothing fits.
    pub tools: Vec<Suggestion>,
    /// Says when nothing fits or the matches are weak, and names servers that could not be searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Why this intent could not be searched at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ToolError>,
}

/// One suggested tool.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Suggestion {
    /// Its server.
    pub server_name: String,
    /// Its name.
    pub tool_name: String,
    /// The start of its description.
    pub description: String,
    /// From 0 to 1.
    pub relevance: f64,
    /// Whether it changes nothing, where its server says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    /// Whether it may destroy data, where its server says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
    /// Its input schema, when it is a clear winner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
}

impl Navigator {
    /// Ranks the caller's tools for each intent, and returns at most `limit` for each.
    pub async fn suggest_tools(
        &self,
        caller: &Caller,
        intents: impl IntoIterator<Item = impl Into<ToolIntent>>,
        limit: usize,
    ) -> Result<Suggestions, ToolError> {
        let intents: Vec<_> = intents.into_iter().map(|intent| Ok(intent.into())).collect();
        let input = check_size(intents.len(), "tool_intents", &self.engine.limits).map(|()| (intents, limit));
        self.engine.suggest_tools(&self.engine.view(caller)?, input, &CallContext::default()).await
    }

    /// What [`suggest_tools`](Self::suggest_tools) would answer, for an operator. It records no event, and takes
    /// nothing from the caller's rate limit.
    pub async fn preview_suggestions(
        &self,
        caller: &Caller,
        intent: impl Into<ToolIntent>,
        limit: usize,
    ) -> crate::Result<IntentSuggestions> {
        let view = self.engine.view(caller)?;
        Ok(self.engine.answer(&view, vec![Ok(intent.into())], limit).await.results.swap_remove(0))
    }
}

type Reach = HashMap<ServerName, Result<Reached, Miss>>;

impl Engine {
    pub(super) async fn suggest_tools_json(
        self: &Arc<Self>,
        view: &View,
        mut arguments: JsonObject,
        context: &CallContext,
    ) -> Result<Suggestions, ToolError> {
        let input = items(&DEFINITION, &mut arguments, "tool_intents", &self.limits).and_then(|intents| {
            let mut limit =
                arguments.swap_remove("limit").filter(|limit| !limit.is_null()).unwrap_or(DEFAULT_LIMIT.into());
            crate::parameters::convert(&DEFINITION.input_schema()["properties"]["limit"], &mut limit);
            let limit = limit
                .as_f64()
                .filter(|limit| *limit >= 1.0)
                .ok_or_else(|| invalid("`limit` must be a number from 1 to 50."))?;
            Ok((intents, limit as usize))
        });
        self.suggest_tools(view, input, context).await
    }

    async fn suggest_tools(
        self: &Arc<Self>,
        view: &View,
        input: Result<(Vec<Item<ToolIntent>>, usize), ToolError>,
        context: &CallContext,
    ) -> Result<Suggestions, ToolError> {
        let asked = input.iter().flat_map(|(intents, _)| intents);
        let asked: Vec<_> =
            asked.map(|item| item.as_ref().map(|item| mask::excerpt(&item.intent, 500)).unwrap_or_default()).collect();
        let work = async {
            let (intents, limit) = input?;
            Ok(self.answer(view, intents, limit).await)
        };
        self.recorded(EventKind::SuggestTools, view, context, work, |output, event| {
            let searched = asked.into_iter().zip(&output.results).filter(|(_, answer)| answer.error.is_none());
            event.suggestions.extend(searched.map(|(intent, answer)| {
                SuggestedTools::new(
                    intent,
                    answer.tools.iter().map(|tool| format!("{}/{}", tool.server_name, tool.tool_name)).collect(),
                )
            }));
        })
        .await
    }

    async fn answer(self: &Arc<Self>, view: &View, intents: Vec<Item<ToolIntent>>, limit: usize) -> Suggestions {
        let wanted = |name: &ServerName| {
            intents.iter().flatten().any(|intent| {
                names(intent).is_none_or(|names| names.iter().any(|wanted| ServerName::new(wanted) == *name))
            })
        };
        let servers = view.servers().filter(|server| wanted(server.name()));
        let reach = join_all(
            servers.map(async |server| (server.name().clone(), self.reach(view, server, Patience::Brief).await)),
        );
        let reach: Reach = reach.await.into_iter().collect();
        let answers = intents.into_iter().enumerate().map(async |(position, item)| {
            let (tag, found) = match item {
                Ok(intent) => {
                    (intent.tag.clone(), self.suggest(view, &reach, &intent, limit.clamp(1, MAX_LIMIT)).await)
                }
                Err(bad) => (bad.tag, Err(bad.error)),
            };
            let tag = tag.unwrap_or_else(|| position.to_string());
            match found {
                Ok((tools, notes)) => {
                    IntentSuggestions { tag, tools, note: (!notes.is_empty()).then(|| notes.join(" ")), error: None }
                }
                Err(error) => {
                    IntentSuggestions { tag, tools: Vec::new(), note: Some(error.message.clone()), error: Some(error) }
                }
            }
        });
        Suggestions { results: join_all(answers).await }
    }

    /// One intent's tools, and the notes that go with them.
    async fn suggest(
        &self,
        view: &View,
        reach: &Reach,
        intent: &ToolIntent,
        limit: usize,
    ) -> Result<(Vec<Suggestion>, Vec<String>), ToolError> {
        let (text, most) = (intent.intent.trim(), self.limits.max_intent_length);
        if text.is_empty() {
            return Err(invalid("The intent is empty."));
        }
        if text.chars().nth(most).is_some() {
            return Err(invalid(format!("The intent is longer than {most} characters (limit `max_intent_length`).")));
        }
        let mut notes = Vec::new();
        let mut servers: Vec<_> = view.servers().map(|server| server.name()).collect();
        if let Some(names) = names(intent) {
            let wanted: Vec<_> = names.iter().map(ServerName::new).collect();
            servers.retain(|server| wanted.contains(server));
            let unknown = names.iter().filter_map(|name| view.server(name).err()).take(5);
            notes.extend(unknown.map(|error| match error.did_you_mean.first() {
                Some(nearest) => format!("{} Did you mean `{nearest}`?", error.message),
                None => error.message,
            }));
        }
        let (mut within, mut unconnected, mut down) = (Vec::new(), Vec::new(), Vec::new());
        for (server, reached) in servers.into_iter().filter_map(|server| reach.get_key_value(server)) {
            match reached {
                Ok(reached) => within.push(reached.visible.tools.clone()),
                Err(Miss::NoUser | Miss::NotConnected) => unconnected.push(server.as_str()),
                Err(Miss::Upstream(error)) if error.kind == UpstreamErrorKind::Unauthorized => {
                    unconnected.push(server.as_str())
                }
                Err(_) => down.push(server.as_str()),
            }
        }
        let search = Search::new(view.caller.project(), text, within, limit);
        let ranking = guard::within(SEARCH_DEADLINE, self.ports.index.search(search)).await.map_err(|error| {
            tracing::warn!(%error, "a search failed");
            ToolError::new(ToolErrorKind::Unavailable, "The search failed. Try again.").retryable(true)
        })?;
        if ranking.hits.is_empty() {
            notes.push("No tool matches this intent.".to_owned());
        } else if ranking.weak {
            notes.push("These are weak matches: check their descriptions, or word the intent differently.".to_owned());
        }
        if ranking.words_only {
            notes.push("Ranked by words alone, because the embedding model is not available yet.".to_owned());
        }
        if !unconnected.is_empty() {
            let remedy =
                if self.offers_authentication(view) { " Call get_authentication_link to connect." } else { "" };
            notes.push(format!(
                "Not searched, because not connected yet: {}.{remedy}",
                shorten(&unconnected.join(", "), 500)
            ));
        }
        if !down.is_empty() {
            notes.push(format!("Not searched, because unavailable: {}.", shorten(&down.join(", "), 500)));
        }
        Ok((suggestions(ranking, reach), notes))
    }
}

/// An empty list narrows nothing, since models send one for "no preference".
fn names(intent: &ToolIntent) -> Option<&Vec<String>> {
    intent.server_names.as_ref().filter(|names| !names.is_empty())
}

fn suggestions(ranking: Ranking, reach: &Reach) -> Vec<Suggestion> {
    // Policy does not rest on an index keeping to its filter.
    let permitted = ranking.hits.iter().filter_map(|hit| {
        let tools = &reach.get(&hit.server)?.as_ref().ok()?.visible.tools;
        Some((tools.server(), tools.get(hit.tool.name())?, hit.relevance))
    });
    let suggestion = |(position, (server, tool, relevance)): (usize, (&ServerName, &Arc<Tool>, f32))| Suggestion {
        server_name: server.to_string(),
        tool_name: tool.name().to_owned(),
        description: shorten(
            &tool.description().split_whitespace().take(DESCRIPTION_BYTES).collect::<Vec<_>>().join(" "),
            DESCRIPTION_BYTES,
        ),
        relevance: (f64::from(relevance).clamp(0.0, 1.0) * 1000.0).round() / 1000.0,
        read_only: tool.read_only(),
        destructive: tool.destructive(),
        input_schema: (position == 0 && ranking.clear_winner).then(|| tool.input_schema().clone()),
    };
    permitted.enumerate().map(suggestion).collect()
}
