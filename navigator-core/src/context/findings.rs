//! What a run has learned so far, and the parameter values that can be drawn from it.

use std::collections::HashSet;

use serde_json::Value;

use super::inputs::{Reference, Source};
use super::planner::Step;
use super::reading::{Reading, Record};
use super::words::{self, Vocabulary};
use super::{kinds, safety};

/// The most things to draw values from.
const MAX_SOURCES: usize = 3000;
const DOCUMENTS: Vocabulary = Vocabulary("md markdown mdx txt rst adoc org readme");

/// A call that returned something.
pub(super) struct Response {
    pub(super) step: Step,
    pub(super) reading: Reading,
}

/// A record, with the call that returned it.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub(super) record: &'a Record,
    pub(super) step: &'a Step,
}

#[derive(Default)]
pub(super) struct Findings {
    pub(super) responses: Vec<Response>,
    facts: HashSet<String>,
    roots: Vec<String>,
}

impl Findings {
    /// Adds a response, and says whether it held anything new.
    pub(super) fn add(&mut self, step: Step, mut reading: Reading) -> bool {
        reading.records.iter_mut().for_each(|record| self.place(record, step.folder.as_deref()));
        let response = Response { step, reading };
        let known = self.facts.len();
        self.facts.extend(response.facts().into_iter().map(|(fact, _)| fact));
        let is_new = self.facts.len() > known;
        if is_new {
            self.responses.push(response);
        }
        is_new
    }

    /// Gives a file or folder the path that the server knows it by, and a name that starts below its root.
    fn place(&mut self, record: &mut Record, folder: Option<&str>) {
        let is_file = [kinds::FILES, kinds::FOLDERS].contains(&record.kind.as_str());
        let Some(path) = record.get("path").and_then(Value::as_str).filter(|_| is_file) else { return };
        let path = if path.len() > 1 { path.trim_end_matches('/') } else { path };
        let absolute = path.starts_with(['/', '\\']) || path.get(1..3) == Some(":\\");
        let path = match folder.map(|folder| folder.trim_end_matches('/')) {
            Some(folder) if !absolute && folder != "." && !path.starts_with(&format!("{folder}/")) => {
                format!("{folder}/{path}")
            }
            _ => path.to_owned(),
        };
        if let Some(folder) = folder.filter(|folder| absolute || folder.starts_with('/'))
            && !self.roots.iter().any(|root| folder.starts_with(root.as_str()))
        {
            self.roots.push(folder.to_owned());
        }
        let below =
            self.roots.iter().find_map(|root| path.strip_prefix(root.trim_end_matches('/'))?.strip_prefix(['/', '\\']));
        let name = match below {
            Some(below) => below.to_owned(),
            None if absolute => path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned(),
            None => path.clone(),
        };
        let is_root = below.is_none() && absolute && record.kind == kinds::FOLDERS;
        record.fields.retain(|(key, _)| !matches!(key.as_str(), "path" | "name" | "type"));
        record.fields.extend([("path".into(), path.into()), ("name".into(), name.into())]);
        record.fields.extend(is_root.then(|| ("root".into(), 1.into())));
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Found<'_>> {
        let responses = self.responses.iter();
        responses
            .flat_map(|Response { step, reading }| reading.records.iter().map(move |record| Found { record, step }))
            .take(MAX_SOURCES)
    }

    /// The `count` responses that together say the most, in the order of their calls.
    pub(super) fn most_informative(self, count: usize) -> Vec<Response> {
        let mut left: Vec<_> = self.responses.into_iter().enumerate().map(|(at, it)| (at, it.facts(), it)).collect();
        let (mut told, mut kept) = (HashSet::new(), Vec::new());
        while kept.len() < count {
            let worth = |facts: &[(String, f32)], response: &Response| {
                let new: f32 = facts.iter().filter(|(fact, _)| !told.contains(fact)).map(|(_, weight)| weight).sum();
                // The square root keeps one long list from outweighing the only response about something else.
                new.sqrt() * if response.step.asked_for { 3.0 } else { 1.0 }
            };
            let scores = left.iter().map(|(_, facts, response)| worth(facts, response)).enumerate().rev();
            let Some((best, _)) = scores.filter(|(_, score)| *score > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)) else {
                break;
            };
            let (at, facts, response) = left.remove(best);
            told.extend(facts.into_iter().map(|(fact, _)| fact));
            kept.push((at, response));
        }
        kept.sort_by_key(|(at, _)| *at);
        kept.into_iter().map(|(_, response)| response).collect()
    }
}

impl Response {
    /// What it tells, each with a weight: kinds of things count most, then the things, then their words.
    fn facts(&self) -> Vec<(String, f32)> {
        let mut facts = Vec::new();
        for record in &self.reading.records {
            facts.push((format!("kind {}", record.kind), 12.0));
            facts.push((format!("thing {}", record.identity()), 1.0));
            facts.extend(record.get("root").map(|_| ("root".into(), 25.0)));
        }
        let words = self.reading.texts().flat_map(words::split).filter(|word| words::is_topical(word));
        facts.extend(words.take(2000).map(|word| (word, 0.1)));
        let mut seen = HashSet::new();
        facts.retain(|(fact, _)| seen.insert(fact.clone()));
        facts
    }
}

impl<'a> Found<'a> {
    /// The values that this very thing offers for a parameter, most likely first.
    pub(super) fn values(self, source: &Source, loosely: bool) -> Vec<Value> {
        let record = self.record;
        let values: Vec<Value> = match source {
            Source::Folder if record.kind == kinds::FOLDERS => record.get("path").cloned().into_iter().collect(),
            Source::Document if record.kind == kinds::FILES => {
                let is_document = |path: &&Value| {
                    words::split(path.as_str().unwrap_or_default()).pop().is_some_and(|last| DOCUMENTS.has(&last))
                };
                record.get("path").filter(is_document).cloned().into_iter().collect()
            }
            Source::Found(wanted)
                if record.kind == wanted.kind || (loosely && wanted.mentioned.contains(&record.kind)) =>
            {
                let named = wanted.key.as_deref().and_then(|key| record.get(key));
                let attribute = |attribute: &String| match attribute.as_str() {
                    "name" => record.own("name").cloned().or_else(|| record.name().map(Value::from)),
                    other => record.own(other).cloned(),
                };
                named.cloned().into_iter().chain(wanted.attributes.iter().filter_map(attribute)).collect()
            }
            Source::Found(Reference { key: Some(key), .. }) if loosely => {
                record.get(key).cloned().into_iter().collect()
            }
            _ => return Vec::new(),
        };
        let is_file = record.get("root").is_none() && [kinds::FILES, kinds::FOLDERS].contains(&&*record.kind);
        let private = record.name().is_some_and(|name| match is_file {
            true => name.split(['/', '\\']).any(safety::is_private),
            false => Vocabulary("secret secrets password passwords credentials").find(&words::split(name)).is_some(),
        });
        values.into_iter().filter(|value| !private && value.as_str().is_none_or(safety::is_plain)).collect()
    }

    /// The value that goes with this thing for another parameter: a repository's owner, a table's database.
    pub(super) fn companion(self, name: &str, source: &Source) -> Option<&'a Value> {
        let Source::Found(Reference { key: Some(key), .. }) = source else { return None };
        let value = self.record.get(key).or_else(|| self.step.arguments.get(name));
        value.filter(|value| value.as_str().is_none_or(safety::is_plain))
    }
}
