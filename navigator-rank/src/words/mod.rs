//! Ranking by words: splitting text into terms, BM25, and the cues in how an intent is phrased.

mod bm25;
mod phrasing;
mod terms;
mod tool_text;

pub(crate) use bm25::{Document, Postings, Query};
pub(crate) use phrasing::{IntentPhrasing, ToolPhrasing};
pub(crate) use terms::{Analyzer, cut};
pub(crate) use tool_text::{ToolText, VIEWS};
