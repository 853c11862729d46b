//! Runs the model: text to tokens, tokens to vectors, vectors to one.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use navigator_core::{Error, Result};
use rten::ThreadPool;
use tokenizers::{Tokenizer, TruncationParams};

use super::graph::{Graph, Padded};
use super::minilm::{self, MiniLm};
use super::model::{LocalModel, Pooling, is_default};
use super::workers::Workers;
use crate::vector::length;
use crate::words::cut;

/// Short texts run together, because reading the weights is most of their cost. A run stays this small so that
/// cancelled work stops soon.
const TOKENS_PER_RUN: usize = 192;
/// How many tokens shorter than the longest a text of the same run may be, where it has to be padded.
const MAX_PADDING: usize = 4;
/// Spares the tokenizer text that would be cut off anyway.
const MAX_BYTES_PER_TOKEN: usize = 16;

pub(super) struct Encoder {
    tokenizer: Tokenizer,
    network: Network,
    pooling: Pooling,
    max_bytes: usize,
}

enum Network {
    /// Only the default model is known to rank as well in 8 bits.
    Default(MiniLm),
    Other(Box<Graph>),
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::unreadable(format!("{} can't be used as part of a sentence model: {cause}", path.display()))
}

fn failed(cause: impl Display) -> Error {
    Error::invalid(format!("the model could not embed a text: {cause}"))
}

impl Encoder {
    pub(super) fn load(settings: &LocalModel, weights: &Path, vocabulary: &Path) -> Result<Self> {
        let max_length = settings.max_tokens;
        if !(8..=8192).contains(&max_length) {
            return Err(Error::invalid(format!("`max_tokens` is {max_length}, but must be from 8 to 8192")));
        }
        // `from_file` is generic, and would have this crate compile the whole parser again.
        let definition = std::fs::read_to_string(vocabulary).map_err(|error| unusable(vocabulary, error))?;
        let mut tokenizer = definition.parse::<Tokenizer>().map_err(|error| unusable(vocabulary, error))?;
        let truncation = TruncationParams { max_length, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| unusable(vocabulary, error))?;

        let network = match is_default(weights) {
            true => MiniLm::load(weights).map(Network::Default),
            false => Graph::load(weights).map(|graph| Network::Other(graph.into())),
        };
        let network = network.map_err(|error| unusable(weights, error))?;
        Ok(Self { tokenizer, network, pooling: settings.pooling, max_bytes: max_length * MAX_BYTES_PER_TOKEN })
    }

    /// Whether the model runs as its file has it, and not in 8 bits.
    pub(super) fn is_graph(&self) -> bool {
        matches!(self.network, Network::Other(_))
    }

    /// Stops early, with vectors missing, once `wanted` is false.
    pub(super) fn embed(
        &self,
        texts: &[String],
        workers: &Workers,
        wanted: impl Fn() -> bool + Sync,
    ) -> Result<Vec<Vec<f32>>> {
        let tokenize = |text: &String| self.tokenizer.encode_fast(cut(text, self.max_bytes), true).map_err(failed);
        let encodings = texts.iter().map(tokenize).collect::<Result<Vec<_>>>()?;
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|&text| std::cmp::Reverse(encodings[text].len()));

        let (mut batches, mut rest) = (Vec::new(), order.as_slice());
        while let Some(&longest) = rest.first() {
            let width = encodings[longest].len().max(1);
            let fits = |text: &&usize| !self.is_graph() || encodings[**text].len() + MAX_PADDING >= width;
            let (batch, later) = rest.split_at(rest.iter().take(TOKENS_PER_RUN / width).filter(fits).count().max(1));
            batches.push(batch);
            rest = later;
        }
        let results = workers.map(&batches, wanted, |&batch, pool| {
            let rows: Vec<&[u32]> = batch.iter().map(|&text| encodings[text].get_ids()).collect();
            (batch, self.run(&rows, pool))
        });
        let mut vectors = vec![Vec::new(); texts.len()];
        for (batch, made) in results {
            batch.iter().zip(made?).for_each(|(&text, vector)| vectors[text] = vector);
        }
        Ok(vectors)
    }

    fn run(&self, rows: &[&[u32]], pool: &Arc<ThreadPool>) -> Result<Vec<Vec<f32>>> {
        match &self.network {
            Network::Default(model) => {
                let states = model.run(rows).map_err(failed)?;
                let mut states = states.chunks(minilm::WIDTH);
                let own = |row: &&[u32]| self.pool(&states.by_ref().take(row.len()).collect::<Vec<_>>());
                rows.iter().map(own).collect()
            }
            Network::Other(graph) => {
                let Padded { states, tokens, dimensions } = graph.run(rows, pool).map_err(failed)?;
                let own = |(states, row): (&[f32], &&[u32])| {
                    self.pool(&states.chunks(dimensions).take(row.len()).collect::<Vec<_>>())
                };
                states.chunks(tokens * dimensions).zip(rows).map(own).collect()
            }
        }
    }

    /// One vector of length 1 from the states of a text's tokens.
    fn pool(&self, states: &[&[f32]]) -> Result<Vec<f32>> {
        let mut sum = vec![0.0; states.first().map_or(0, |state| state.len())];
        for state in states.iter().take(if self.pooling == Pooling::Cls { 1 } else { states.len() }) {
            sum.iter_mut().zip(*state).for_each(|(sum, value)| *sum += value);
        }
        let length = length(&sum);
        let unit = length.is_normal().then(|| sum.iter().map(|value| value / length).collect());
        unit.ok_or_else(|| failed("it gave no vector"))
    }
}
