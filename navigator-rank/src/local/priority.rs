//! Keeps background work out of the way of calls.
//!
//! A low priority is not enough. Linux still picks such a thread now and then while a call is ready to run, and lets it run
//! until the next tick, which is ten times as long as a call takes.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// The longest that other threads should wait for a core.
const TURN: Duration = Duration::from_micros(100);
/// A thread that had to wait for its core keeps it for this share of the wait, so it gets on where all cores are busy.
const LEAST_SHARE: u32 = 10;

thread_local! {
    /// When this thread next offers its core, if it is a background thread.
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// For this thread and those that it starts. Not the lowest: indexing still has to finish on a machine that is always busy.
pub(super) fn lower() {
    // Elsewhere, niceness belongs to the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// Makes this a background thread.
pub(super) fn take_turns() {
    TURN_ENDS.set(Some(Instant::now()));
}

/// On a background thread, lets any thread that waits for this core go first.
pub(super) fn give_way() {
    let Some(end) = TURN_ENDS.get() else { return };
    let now = Instant::now();
    if now >= end {
        std::thread::yield_now();
        let waited = now.elapsed();
        TURN_ENDS.set(Some(now + waited + TURN.max(waited / LEAST_SHARE)));
    }
}
