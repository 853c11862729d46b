//! Approximate nearest neighbours, for catalogs that are too large to scan.

use hnsw_rs::prelude::{Distance, Hnsw};

use super::catalog::Slot;
use crate::vector::{Vector, cosine};

/// hnsw_rs drops the longest link of a point that has too many, which cuts clusters of similar tools off from each
/// other. Ample room keeps those links.
const LINKS: usize = 32;
const LAYERS: usize = 16;
/// More than twice the links, or hnsw_rs takes every candidate without choosing diverse ones.
const BUILD_BREADTH: usize = 72;
const SEARCH_BREADTH: usize = 160;

struct Cosine;

impl Distance<i8> for Cosine {
    fn eval(&self, a: &[i8], b: &[i8]) -> f32 {
        // Rounding can take a cosine past 1, and hnsw_rs panics on a negative distance.
        (1.0 - cosine(a, b)).max(0.0)
    }
}

/// Points are never removed. One may name a slot that is empty or used again, so callers measure what they get.
pub(super) struct Graph(Hnsw<'static, i8, Cosine>);

impl Graph {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Hnsw::new(LINKS, capacity, LAYERS, BUILD_BREADTH, Cosine))
    }

    pub(super) fn len(&self) -> usize {
        self.0.get_nb_point()
    }

    pub(super) fn insert(&self, slot: Slot, vector: &[i8]) {
        self.0.insert((vector, slot as usize));
    }

    /// Looks `dilution` times as far as `count` points need, for a caller who can use only some of them. The filter of
    /// hnsw_rs is no use for that: it turns off the search's early stop.
    pub(super) fn near(&self, intent: &Vector, count: usize, dilution: f32) -> Vec<Slot> {
        let breadth = (SEARCH_BREADTH.max(count * 2) as f32 * dilution.max(1.0)) as usize;
        self.0.search(intent.bytes(), breadth, breadth).iter().map(|point| point.d_id as Slot).collect()
    }
}
