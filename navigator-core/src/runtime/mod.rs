//! What every room needs to run safely: tasks with an owner, deadlines around adapters, and a cache for stores.

pub(crate) mod guard;
mod records;
mod stopwatch;
mod store_cache;
mod tasks;

pub(crate) use records::GuardedRecords;
pub(crate) use stopwatch::Stopwatch;
pub(crate) use store_cache::{StoreCache, TRUSTED_FOR};
pub(crate) use tasks::Tasks;
