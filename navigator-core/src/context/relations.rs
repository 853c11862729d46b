//! Which cards belong together, and the evidence for it.

use std::collections::HashSet;

use super::card::{Card, CardRelation};
use super::evidence::Evidence;
use super::kinds;
use super::words::{self, listed, split};
use crate::ServerName;

const MAX_RELATIONS: usize = 40;
const SHOWN: usize = 3;

// A relation takes a weight of one. A quoted id is enough by itself, while a name or a word needs company.
const QUOTED_ID: f64 = 1.0;
const SHARED_ID: f64 = 0.5;
const LONG_NAME: f64 = 0.7;
const PERSON: f64 = 0.5;
/// A name of one word that stands out on both cards, as a project's name does.
const FEATURED_NAME: f64 = 0.5;
const SHORT_NAME: f64 = 0.3;
const TOPIC: f64 = 0.15;
/// The cosine that the cards of unrelated servers reach by chance, and the one that makes a relation by itself.
const CHANCE: f64 = 0.4;
const CERTAIN: f64 = 0.7;

type Side<'a> = (&'a ServerName, &'a Card);

pub(super) fn relate(cards: &[Side]) -> Vec<CardRelation> {
    let pairs = cards.iter().enumerate().flat_map(|(at, &one)| cards[at + 1..].iter().map(move |&other| (one, other)));
    let mut relations: Vec<CardRelation> = pairs.filter_map(|(one, other)| relation(one, other)).collect();
    relations.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));
    relations.truncate(MAX_RELATIONS);
    relations
}

fn relation<'a>(one: Side<'a>, other: Side<'a>) -> Option<CardRelation> {
    let pull = |from: Side, to: Side| {
        let (from, to) = (&from.1.evidence, &to.1.evidence);
        (quotes(from, to).len(), names(from, to).len())
    };
    let (from, to) = if pull(other, one) > pull(one, other) { (other, one) } else { (one, other) };
    let (ours, theirs) = (&from.1.evidence, &to.1.evidence);
    let (mut weight, mut sentences) = (0.0, Vec::new());

    for (quoting, owning) in [(from, to), (to, from)] {
        let quoted = quotes(&quoting.1.evidence, &owning.1.evidence);
        if let Some((_, kind)) = quoted.first() {
            let ids = some(quoted.iter().filter(|(_, other)| other == kind).map(|(id, _)| id));
            sentences.push(format!("{} quotes {kind} of {}: {ids}.", quoting.0, owning.0));
            weight += QUOTED_ID * quoted.len() as f64;
        }
    }
    // Unrelated texts link to the same public pages.
    let shared: Vec<&String> = ours.quoted.intersection(&theirs.quoted).filter(|id| !id.contains("://")).collect();
    if !shared.is_empty() {
        sentences.push(format!("Both quote {}.", some(shared.iter().copied())));
        weight += SHARED_ID * shared.len() as f64;
    }

    let mut seen = HashSet::new();
    let mut named = [names(ours, theirs), names(theirs, ours)].concat();
    named.retain(|(name, _)| seen.insert(words::key(name)));
    let name_weight = |(name, kind): &(String, String)| match split(name).len() {
        1 if ours.features(name) && theirs.features(name) => FEATURED_NAME,
        1 => SHORT_NAME,
        _ if kind == kinds::PEOPLE => PERSON,
        _ => LONG_NAME,
    };
    named.sort_by(|a, b| name_weight(b).total_cmp(&name_weight(a)));
    // Single words are shared by chance, the more the larger the cards are, so they can't make a relation alone.
    let (short, long): (Vec<_>, Vec<_>) = named.iter().copied().partition(|(name, _)| split(name).len() == 1);
    weight += long.into_iter().map(name_weight).sum::<f64>() + short.into_iter().map(name_weight).sum::<f64>().min(0.8);
    let (people, things): (Vec<_>, Vec<_>) = named.into_iter().partition(|(_, kind)| kind == kinds::PEOPLE);
    for (verb, names) in [("mention", things), ("name", people)].into_iter().filter(|(_, names)| !names.is_empty()) {
        sentences.push(format!("Both {verb} {}.", some(names.iter().map(|(name, _)| name))));
    }

    let topics: Vec<&String> =
        ours.topics.iter().filter(|word| theirs.topics.contains(word) && !seen.contains(*word)).collect();
    weight += TOPIC * topics.len().min(4) as f64;
    if !topics.is_empty() && sentences.len() < 3 {
        sentences.push(format!("Both often speak of {}.", listed(topics.into_iter().take(SHOWN))));
    }

    let closeness = cosine(from.1, to.1).map_or(0.0, |cosine| ((cosine - CHANCE) / (CERTAIN - CHANCE)).max(0.0));
    if weight + closeness < 1.0 {
        return None;
    }
    if sentences.is_empty() {
        sentences.push("Their samples are close in meaning, though they share no name or id.".into());
    }
    let strength = weight + closeness;
    Some(CardRelation {
        from_card: from.0.clone(),
        to_card: to.0.clone(),
        description: sentences.join(" "),
        similarity: (100.0 * strength / (strength + 1.0)).round() / 100.0,
    })
}

/// The ids of `to`'s things that `from` quotes.
fn quotes<'a>(from: &Evidence, to: &'a Evidence) -> Vec<&'a (String, String)> {
    to.owned.iter().filter(|(id, _)| from.quoted.contains(id)).collect()
}

/// The names of `to`'s things that `from` mentions.
fn names<'a>(from: &Evidence, to: &'a Evidence) -> Vec<&'a (String, String)> {
    to.names.iter().filter(|(name, _)| from.mentions(name)).collect()
}

fn some<'a>(items: impl Iterator<Item = &'a String>) -> String {
    let items: Vec<&String> = items.collect();
    let more = items.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!("{more} more"));
    listed(items.into_iter().take(SHOWN).cloned().chain(more))
}

fn cosine(one: &Card, other: &Card) -> Option<f64> {
    let (one, other) = (one.embedding.as_ref()?, other.embedding.as_ref()?);
    let dot: f32 = one.vector.iter().zip(&other.vector).map(|(a, b)| a * b).sum();
    (one.model == other.model && dot.is_finite()).then_some(f64::from(dot))
}
