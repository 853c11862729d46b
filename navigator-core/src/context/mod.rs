//! Context maps: a card for each server that says what it holds, and the relations between the cards.
//!
//! A refresh goes `schedule` → `refresh` → `explore`, which loops over `planner` (within `safety`), the call and
//! `reading`, and ends in `writing`. `get_context_map` is in `map`.

mod advisor;
mod card;
mod evidence;
mod explore;
mod findings;
mod inputs;
mod inventory;
mod kinds;
mod plan;
mod planner;
mod reading;
mod relations;
mod safety;
mod schema;
mod steering;
#[cfg(test)]
mod tests;
mod words;
mod writing;

pub use card::{CardRelation, ContextCard, ContextMap};
pub use plan::{ExplorationPlan, PlannedTool};
