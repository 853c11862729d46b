//! Keeps a connection on its thread when it wakes itself.
//!
//! hyper passes a body between a connection and its reader through a channel, although both are one task here. tokio
//! takes a task that wakes itself for one that yields, and rouses another worker to share the work. On a quiet gateway
//! those needless switches between threads are the largest cost of a call.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};

use futures::task::AtomicWaker;

/// After this many polls in a row the future really yields, so that it starves no other.
const MAX_POLLS: usize = 3;

#[derive(Default)]
struct Relay {
    woken: AtomicBool,
    /// Empty during a poll.
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.task.wake();
    }
}

/// A waker for work that may wake itself.
pub(crate) struct Repoll {
    relay: Arc<Relay>,
    waker: Waker,
}

impl Repoll {
    pub(crate) fn new() -> Self {
        let relay = Arc::new(Relay::default());
        Self { waker: relay.clone().into(), relay }
    }

    /// Polls `work`, and again at once if it was woken meanwhile. A later wake reaches the task only if it is pending.
    pub(crate) fn poll<T>(&self, task: &Context<'_>, mut work: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        let relay = &self.relay;
        relay.task.take();
        for _ in 0..MAX_POLLS {
            relay.woken.swap(false, SeqCst);
            if let Poll::Ready(output) = work(&mut Context::from_waker(&self.waker)) {
                return Poll::Ready(output);
            }
            if !relay.woken.load(SeqCst) {
                break;
            }
        }
        relay.task.register(task.waker());
        // Read after registering, so that a wake from another thread is seen either here or there.
        if relay.woken.load(SeqCst) {
            relay.task.wake();
        }
        Poll::Pending
    }
}

/// Runs `future` under a [`Repoll`].
#[cfg(any(test, feature = "gateway"))]
pub(crate) async fn repolled<T>(future: impl Future<Output = T>) -> T {
    let (mut future, repoll) = (std::pin::pin!(future), Repoll::new());
    std::future::poll_fn(|task| repoll.poll(task, |context| future.as_mut().poll(context))).await
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::pin::pin;

    use futures::channel::mpsc;
    use futures::{SinkExt, StreamExt};

    use super::*;

    /// Polls a future that wakes itself `wakes` times. Says whether it ended, and whether its task was woken.
    fn poll_once(mut wakes: usize) -> (bool, bool) {
        let restless = poll_fn(|context| {
            let Some(left) = wakes.checked_sub(1) else { return Poll::Ready(()) };
            wakes = left;
            context.waker().wake_by_ref();
            Poll::Pending
        });
        let task = Arc::new(Relay::default());
        let poll = pin!(repolled(restless)).poll(&mut Context::from_waker(&task.clone().into()));
        (poll.is_ready(), task.woken.load(SeqCst))
    }

    #[test]
    fn a_few_wakes_are_absorbed_and_a_restless_future_still_yields() {
        assert_eq!(poll_once(MAX_POLLS - 1), (true, false));
        assert_eq!(poll_once(MAX_POLLS), (false, true));
    }

    #[tokio::test]
    async fn no_wake_from_another_thread_is_lost() {
        let (mut sender, receiver) = mpsc::channel(0);
        std::thread::spawn(move || {
            let send = async move { sender.send_all(&mut futures::stream::iter(0..20_000).map(Ok)).await };
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(send).unwrap();
        });
        // A task of its own, which the deadline's timer would not wake.
        let count = tokio::spawn(repolled(receiver.count()));
        assert_eq!(tokio::time::timeout(std::time::Duration::from_secs(60), count).await.unwrap().unwrap(), 20_000);
    }
}
