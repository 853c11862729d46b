//! The parts of a tool's definition that ranking reads, and the texts that are embedded for it.

use navigator_core::{ServerName, Tool};
use serde_json::Value;

use super::terms::{cut, split};
use crate::RankSettings;

/// How many texts are embedded for a tool.
pub(crate) const VIEWS: usize = 5;

const MAX_DESCRIPTION_BYTES: usize = 8192;
const MAX_FIELD_BYTES: usize = 512;
const MAX_VIEW_BYTES: usize = 1500;
const MAX_PARAMETERS: usize = 128;
const MAX_CHOICES: usize = 32;
const MAX_SCHEMA_DEPTH: usize = 6;

pub(crate) struct ToolText<'a> {
    pub(super) server: &'a str,
    pub(super) name: &'a str,
    pub(super) title: &'a str,
    pub(super) description: &'a str,
    /// Required ones first.
    pub(super) parameters: Vec<Parameter<'a>>,
}

pub(super) struct Parameter<'a> {
    pub(super) name: &'a str,
    pub(super) description: &'a str,
    pub(super) choices: Vec<&'a str>,
}

impl<'a> ToolText<'a> {
    pub(crate) fn new(server: &'a ServerName, tool: &'a Tool) -> Self {
        let mut parameters = Vec::new();
        collect_parameters(tool.input_schema(), 0, &mut parameters);
        let required = tool.input_schema()["required"].as_array().map_or(&[][..], Vec::as_slice);
        parameters.sort_by_cached_key(|parameter| !required.iter().take(MAX_PARAMETERS).any(|it| it == parameter.name));
        let title = tool.definition().get("title").or_else(|| tool.annotations()?.get("title"));
        Self {
            server: cut(server.as_str(), MAX_FIELD_BYTES),
            name: tool.name(),
            title: title.map_or("", text),
            description: cut(tool.description().trim(), MAX_DESCRIPTION_BYTES),
            parameters,
        }
    }

    /// The server's name without the words that say only that it is a server.
    pub(super) fn server_words(&self) -> String {
        join(
            split(self.server).filter(|word| !word.eq_ignore_ascii_case("mcp") && !word.eq_ignore_ascii_case("server")),
        )
    }

    /// The start of the description in lower case. It usually says what the tool does, and the rest how.
    pub(super) fn first_sentence(&self) -> String {
        let paragraph = self.description.lines().take_while(|line| !line.trim().is_empty());
        let mut words = Vec::new();
        for word in paragraph.flat_map(str::split_whitespace).take(30) {
            words.extend(word.split('。').next());
            if word.ends_with(['.', '!', '?']) || word.contains('。') {
                break;
            }
        }
        join(words).to_lowercase()
    }

    /// The description, the name, the schema, and two bootstrap intents.
    pub(crate) fn views(&self) -> [String; VIEWS] {
        let (server, sentence) = (self.server_words(), self.first_sentence());
        let name = Some(join(split(self.name))).filter(|name| !name.is_empty()).unwrap_or_else(|| self.name.to_owned());
        let mut schema = format!("{name}: {sentence}");
        for (position, parameter) in self.parameters.iter().take(16).enumerate() {
            let about =
                parameter.description.split_whitespace().take(10).chain(parameter.choices.iter().copied().take(6));
            let lead = if position == 0 { " Parameters:" } else { "," };
            schema += &format!("{lead} {}", join(split(parameter.name)));
            if let about @ [_, ..] = about.collect::<Vec<_>>().as_slice() {
                schema += &format!(" ({})", about.join(" "));
            }
        }
        let views = [
            format!("{server} {name}: {}", join(self.description.split_whitespace())),
            name.clone(),
            join(schema.split_whitespace().take(60)),
            if server.is_empty() { format!("I want to {name}") } else { format!("I want to {name} in {server}") },
            format!("I want to {}", if sentence.is_empty() { &name } else { &sentence }),
        ];
        views.map(|view| cut(view.trim(), MAX_VIEW_BYTES).to_owned())
    }

    /// The weight of each of the [`views`](Self::views).
    pub(crate) fn view_weights(settings: &RankSettings) -> [f32; VIEWS] {
        let (text, bootstrap) = (settings.text_weight, settings.bootstrap_weight);
        [text, text / 2.0, text / 2.0, bootstrap, bootstrap]
    }
}

fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().collect::<Vec<_>>().join(" ")
}

fn text(value: &Value) -> &str {
    cut(value.as_str().unwrap_or_default(), MAX_FIELD_BYTES)
}

fn collect_parameters<'a>(schema: &'a Value, depth: usize, found: &mut Vec<Parameter<'a>>) {
    if depth > MAX_SCHEMA_DEPTH || !schema.is_object() {
        return;
    }
    let members = |key: &str| schema[key].as_object().into_iter().flatten();
    let room = MAX_PARAMETERS - found.len();
    for (name, property) in members("properties").take(room) {
        let choices = property["enum"].as_array().or(property["items"]["enum"].as_array());
        found.push(Parameter {
            name: cut(name, MAX_FIELD_BYTES),
            description: text(&property["description"]),
            choices: choices.into_iter().flatten().take(MAX_CHOICES).map(text).collect(),
        });
    }
    let named = ["properties", "$defs", "definitions"].into_iter().flat_map(members).map(|(_, inner)| inner);
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    for inner in named.chain(listed).chain(schema.get("items")) {
        collect_parameters(inner, depth + 1, found);
    }
}
