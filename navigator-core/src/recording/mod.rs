//! What is kept of each interaction: events, their sessions, and examples of calls that worked.

mod erasures;
mod examples;
mod open_event;
mod pending;
mod recorder;
mod sessions;
mod turned_away;

pub(crate) use erasures::{Erasures, Leftovers};
pub(crate) use examples::Examples;
pub(crate) use open_event::OpenEvent;
pub(crate) use pending::NewExample;
pub(crate) use recorder::Recorder;
pub(crate) use turned_away::TurnedAway;
