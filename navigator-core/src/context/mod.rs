//! Context maps: a card for each server that says what it holds, and the relations between the cards.
//!
//! A refresh goes `schedule` → `refresh` → `explore`, which loops over `planner` (within `safety`), the call and
//! `reading`, and ends in `writing`. `shelf` decides who sees the stored cards.

mod advice;
mod card;
mod evidence;
mod explore;
mod findings;
mod inputs;
mod inventory;
mod kinds;
mod operate;
mod plan;
mod planner;
mod prompt;
mod reading;
mod refresh;
mod relations;
mod safety;
mod schedule;
mod schema;
mod shelf;
mod steering;
#[cfg(test)]
mod tests;
mod wording;
mod words;
mod writing;

pub use card::{CardRelation, ContextCard, ContextMap};
pub use operate::ExplorationStatus;
pub use plan::{ExplorationPlan, PlannedTool};
pub(crate) use schedule::Schedule;
pub(crate) use shelf::Cover;
