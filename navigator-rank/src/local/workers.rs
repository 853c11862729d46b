//! Spreads background work over the cores that nothing else wants.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rten::ThreadPool;

use super::priority;

/// A thread that gets less of its core than this has to share it.
const WHOLE_CORE: f64 = 0.8;
/// One slow step says little: a virtual machine stalls now and then.
const SHARED_STEPS: usize = 2;
/// How long the spare threads rest once a core was wanted.
const REST: Duration = Duration::from_secs(1);

/// The calling thread's pool, and spare threads that help it while each has a core to itself.
///
/// With every core taken, each step of a call would wait for the end of some thread's turn.
pub(super) struct Workers {
    own: Arc<ThreadPool>,
    spare: Vec<Arc<ThreadPool>>,
    resting_until: Mutex<Instant>,
}

impl Workers {
    /// The spare threads inherit the caller's priority.
    pub(super) fn new(own: &Arc<ThreadPool>, spare: usize) -> Self {
        let spare: Vec<_> = (0..spare).map(|_| Arc::new(ThreadPool::with_num_threads(1))).collect();
        spare.iter().for_each(|pool| pool.run(priority::take_turns));
        Self { own: own.clone(), spare, resting_until: Mutex::new(Instant::now()) }
    }

    /// The results of the steps, in no order. Steps are left out once `wanted` is false.
    pub(super) fn map<T: Sync, R: Send>(
        &self,
        steps: &[T],
        wanted: impl Fn() -> bool + Sync,
        work: impl Fn(&T, &Arc<ThreadPool>) -> R + Sync,
    ) -> Vec<R> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let may_help = || Instant::now() >= *self.resting_until.lock();
        let take_steps = |pool: &Arc<ThreadPool>, is_spare: bool| {
            let mut shared = 0;
            while wanted() && (!is_spare || may_help()) {
                let Some(step) = steps.get(next.fetch_add(1, Ordering::Relaxed)) else { break };
                let (began, used) = (Instant::now(), thread_time());
                let result = work(step, pool);
                let had_core = thread_time().saturating_sub(used) >= began.elapsed().mul_f64(WHOLE_CORE);
                results.lock().push(result);
                shared = if had_core { 0 } else { shared + 1 };
                if shared >= SHARED_STEPS {
                    *self.resting_until.lock() = Instant::now() + REST;
                }
            }
        };
        std::thread::scope(|scope| {
            for pool in self.spare.iter().take(steps.len().saturating_sub(1)).filter(|_| may_help()) {
                // If it can't start, the other threads take its steps.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || pool.run(|| take_steps(pool, true)));
            }
            take_steps(&self.own, false);
        });
        results.into_inner()
    }
}

#[cfg(target_os = "linux")]
fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// There are no spare threads elsewhere, since they could not be given a low priority.
#[cfg(not(target_os = "linux"))]
fn thread_time() -> Duration {
    Duration::ZERO
}
