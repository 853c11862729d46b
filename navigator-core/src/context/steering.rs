//! The instructions of an exploration, and what can be made of them without a language model.

use std::collections::HashSet;

use super::inputs::Inputs;
use super::kinds;
use super::words::{self, Vocabulary, singular, split};
use crate::text::head;

const REFUSALS: Vocabulary = Vocabulary("ignore skip avoid exclude except not never don dont without no omit");
const DIRECTIONS: Vocabulary = Vocabulary(
    "focus find list read get show explore search prefer concentrate especially mainly mostly recent data information \
     server tool thing everything anything include start interested care pay attention",
);

pub(super) struct Steering {
    pub(super) instructions: String,
    /// The words of what is asked for, in order.
    pub(super) wanted: Vec<String>,
    /// Each thing that is refused, as its words.
    refused: Vec<Vec<String>>,
}

impl Steering {
    pub(super) fn new(configured: Option<&str>, tools: &[Inputs]) -> Self {
        let Some(instructions) = configured else {
            return Self { instructions: generated(tools), wanted: Vec::new(), refused: Vec::new() };
        };
        let (mut wanted, mut refused) = (Vec::new(), Vec::new());
        for clause in words::sentences(head(instructions, 4096)) {
            let mut refusing = false;
            let mut phrase = Vec::new();
            for word in split(&clause.replace(',', " and ")).into_iter().chain(["and".to_owned()]) {
                if matches!(word.as_str(), "and" | "or" | "but") {
                    refused.extend(Some(std::mem::take(&mut phrase)).filter(|phrase| !phrase.is_empty()));
                }
                refusing = REFUSALS.has(&word) || (refusing && !matches!(word.as_str(), "but" | "focus" | "prefer"));
                let word = singular(&word);
                if words::is_topical(&word) && !REFUSALS.has(&word) && !DIRECTIONS.has(&word) {
                    if refusing { &mut phrase } else { &mut wanted }.push(word);
                }
            }
        }
        Self { instructions: instructions.to_owned(), wanted, refused }
    }

    /// How many of the wanted words a text has.
    pub(super) fn interest(&self, text: &str) -> usize {
        if self.wanted.is_empty() {
            return 0;
        }
        stems(text).iter().filter(|word| self.wanted.contains(word)).count()
    }

    /// Whether the text names something that the instructions refuse. "Skip the random channel" refuses the channel
    /// `random`, and not the tool that lists channels.
    pub(super) fn refuses(&self, text: &str) -> bool {
        !self.refused.is_empty() && {
            let words = stems(text);
            self.refused.iter().any(|phrase| phrase.iter().all(|word| words.contains(word)))
        }
    }
}

fn stems(text: &str) -> HashSet<String> {
    split(text).iter().map(|word| singular(word)).collect()
}

fn generated(tools: &[Inputs]) -> String {
    let mut seen = HashSet::from([kinds::ITEMS]);
    let listed = tools.iter().filter(|inputs| inputs.listing).map(|inputs| inputs.kind.as_str());
    let kinds = words::listed(listed.filter(|kind| seen.insert(kind)).take(6));
    let kinds = if kinds.is_empty() { "things" } else { &kinds };
    format!("Find out which {kinds} this server holds. Begin with the lists, then look at what is recent in them.")
}
