//! Writes a card from the kept responses, without a language model. It states only what they show.

use std::collections::HashSet;

use jiff::Timestamp;

use super::card::{self, Card};
use super::evidence::Evidence;
use super::findings::Response;
use super::inventory::{self, GROUPINGS, Group};
use super::reading::Record;
use super::words::{self, capitalized, counted, listed};
use crate::Server;

pub(super) const MAX_KINDS: usize = 8;
pub(super) const MAX_NAMES: usize = 8;
const MAX_QUOTES: usize = 5;

pub(super) fn write(server: &Server, responses: &[Response], now: Timestamp) -> Card {
    let groups = inventory::take(responses);
    let evidence = Evidence::gather(responses, &groups);
    let mut seen = HashSet::new();
    let tools = responses.iter().map(|response| response.step.inputs.tool.name());
    let tools: Vec<String> = tools.filter(|&name| seen.insert(name)).map(str::to_owned).collect();
    let named = groups.iter().filter(|group| !group.names.is_empty()).take(MAX_KINDS);
    let sample = |group: &Group| {
        // Texts are picked from all over, since the first few come from one conversation.
        let (count, step) = if group.quoted { (MAX_QUOTES, group.names.len() / MAX_QUOTES) } else { (MAX_NAMES, 1) };
        group.names.iter().step_by(step.max(1)).take(count).cloned().collect()
    };
    let mut entities: Vec<(String, Vec<String>)> = named.map(|group| (group.kind.clone(), sample(group))).collect();
    if entities.is_empty() {
        let openings = responses.iter().map(|response| words::clip(&response.reading.prose, 80));
        entities.push(("excerpts".into(), openings.filter(|text| !text.is_empty()).take(MAX_QUOTES).collect()));
        entities.retain(|(_, excerpts)| !excerpts.is_empty());
    }
    Card {
        title: title(server, &groups),
        summary: summary(server, &groups, &evidence.topics, &tools),
        entities,
        coverage: coverage(server, responses, &groups, now),
        written_at: now,
        tools,
        evidence,
        ..Card::default()
    }
}

fn title(server: &Server, groups: &[Group]) -> String {
    let kinds = listed(groups.iter().filter(|group| group.records > 0).take(3).map(|group| &group.kind));
    format!("{} in {}", if kinds.is_empty() { "Text".into() } else { capitalized(&kinds) }, server.name)
}

fn summary(server: &Server, groups: &[Group], topics: &[String], tools: &[String]) -> String {
    let held = || groups.iter().filter(|group| group.records > 0).take(5);
    let total =
        |group: &Group| group.total.filter(|&total| total >= group.records).or(group.complete.then_some(group.records));
    let known = listed(held().filter_map(|group| Some(counted(total(group)?, &group.kind))));
    let sampled =
        listed(held().filter(|group| total(group).is_none()).map(|group| counted(group.records, &group.kind)));
    let name = &server.name;
    let mut sentences = vec![match (known.is_empty(), sampled.is_empty()) {
        (false, false) => format!("{name} lists {known}, and a sample showed {sampled}."),
        (false, true) => format!("{name} lists {known}."),
        (true, false) => format!("A sample of {name} showed {sampled}."),
        (true, true) => format!("{name} answers in free text, of which a sample was read."),
    }];

    let telling = |group: &&Group| !group.quoted && (group.records > 0 || GROUPINGS.has(&group.kind));
    let examples: Vec<_> = groups.iter().filter(telling).filter_map(examples).take(3).collect();
    if !examples.is_empty() {
        sentences.push(format!("Its {}.", examples.join("; its ")));
    }
    if topics.len() > 1 {
        sentences.push(format!("Words that recur are {}.", listed(topics.iter().take(8))));
    }
    sentences.push(format!("This was read with {}.", listed(tools.iter().take(4).map(|tool| words::clip(tool, 64)))));
    sentences.join(" ")
}

/// `channels include a, b and c`. Of long names, such as the titles of issues, one is enough.
fn examples(group: &Group) -> Option<String> {
    let first = group.names.first()?;
    let short = group.names.iter().take(3).all(|name| name.len() <= 40);
    let names = if short { listed(group.names.iter().take(3)) } else { format!("“{first}”") };
    Some(format!("{} include {names}", group.kind))
}

fn coverage(server: &Server, responses: &[Response], groups: &[Group], now: Timestamp) -> String {
    let window = server.extraction.time_window;
    // A day's slack, since a date is a coarser bound than the window.
    let start = now.as_second().saturating_sub_unsigned(window.as_secs().saturating_add(24 * 3600));
    let obeyed = |Response { step, reading }: &Response| {
        step.is_windowed() && reading.records.iter().filter_map(Record::time).all(|time| time.as_second() >= start)
    };
    let sources = |kind: &str| {
        responses
            .iter()
            .filter(|response| response.reading.records.iter().any(|it| it.kind == kind))
            .collect::<Vec<_>>()
    };
    let day = |time: Timestamp| time.strftime("%F").to_string();

    let (mut recent, mut notes) = (Vec::new(), Vec::new());
    for group in groups.iter().filter(|group| group.records > 0).take(MAX_KINDS) {
        let sources = sources(&group.kind);
        let records = sources.iter().flat_map(|response| &response.reading.records).filter(|it| it.kind == group.kind);
        let times: Vec<Timestamp> = records.filter_map(Record::time).collect();
        if sources.iter().all(|response| obeyed(response)) {
            recent.push(&group.kind);
        } else if let (Some(&first), Some(&last)) = (times.iter().min(), times.iter().max()) {
            let dates = if day(first) == day(last) { day(first) } else { format!("{} to {}", day(first), day(last)) };
            notes.push(format!("The {} seen are dated {dates}.", group.kind));
        }
    }
    notes.truncate(2);
    if !recent.is_empty() {
        notes.insert(0, format!("Last {} of {}, up to {}.", card::span(window.as_secs()), listed(recent), day(now)));
    }
    let extent = format!("A sample of {}", counted(responses.len(), "responses"));
    notes.push(if notes.is_empty() { format!("{extent}, without dates.") } else { format!("{extent}.") });
    notes.join(" ")
}
