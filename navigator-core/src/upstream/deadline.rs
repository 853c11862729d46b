//! How long one call may take: a server's `timeout`, which progress renews up to its `max_duration`.

use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::{CallContext, ProgressSink, Server};

pub(super) struct Deadline {
    timeout: Duration,
    renewal: Option<Renewal>,
}

struct Renewal {
    max_duration: Duration,
    started: Instant,
    last_progress: Arc<Mutex<Instant>>,
}

impl Deadline {
    /// Where progress counts, the server is asked for it even if the client did not ask.
    pub(super) fn start(server: &Server, context: &mut CallContext) -> Self {
        let renewal = server.max_duration.filter(|&most| most > server.timeout).map(|max_duration| {
            let started = Instant::now();
            let last_progress = Arc::new(Mutex::new(started));
            let (noted, client) = (last_progress.clone(), context.progress.take());
            context.progress = Some(ProgressSink::new(move |progress| {
                *noted.lock() = Instant::now();
                if let Some(client) = &client {
                    client.report(progress);
                }
            }));
            Renewal { max_duration, started, last_progress }
        });
        Self { timeout: server.timeout, renewal }
    }

    /// The answer, or what the server failed to do, in words that follow its name.
    pub(super) async fn wait_for<T>(self, mut answer: impl Future<Output = T> + Unpin) -> Result<T, String> {
        let mut left = self.timeout;
        loop {
            match timeout(left, &mut answer).await {
                Ok(answer) => return Ok(answer),
                Err(_) => left = self.time_left()?,
            }
        }
    }

    fn time_left(&self) -> Result<Duration, String> {
        let Some(Renewal { max_duration, started, last_progress }) = &self.renewal else {
            return Err(format!("gave no answer in {}", format_duration(self.timeout)));
        };
        let in_all = max_duration.saturating_sub(started.elapsed());
        let in_silence = self.timeout.saturating_sub(last_progress.lock().elapsed());
        if in_all.is_zero() {
            Err(format!("gave no answer in {} (limit `max_duration`)", format_duration(*max_duration)))
        } else if in_silence.is_zero() {
            Err(format!("gave no answer and reported no progress in {}", format_duration(self.timeout)))
        } else {
            Ok(in_all.min(in_silence))
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::Progress;

    /// Runs a call that reports progress after each of these pauses. Returns its end, and when that came.
    async fn call(max_duration: Option<u64>, pauses: &[u64]) -> (Result<(), String>, u64) {
        let mut server = Server::http("s", "https://example.com").timeout(Duration::from_secs(10));
        server.max_duration = max_duration.map(Duration::from_secs);
        let (mut context, started) = (CallContext::default(), Instant::now());
        let deadline = Deadline::start(&server, &mut context);
        let work = async {
            for &pause in pauses {
                sleep(Duration::from_secs(pause)).await;
                context.progress.iter().for_each(|sink| sink.report(Progress::new(1.0, None, None)));
            }
        };
        (deadline.wait_for(Box::pin(work)).await, started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn progress_renews_the_timeout_up_to_the_max_duration() {
        let missed = |why: &str| Err(format!("gave no answer {why}"));
        assert_eq!(call(Some(60), &[9; 6]).await, (Ok(()), 54));
        assert_eq!(call(Some(60), &[9; 7]).await, (missed("in 1m (limit `max_duration`)"), 60));
        assert_eq!(call(Some(60), &[9, 9, 11]).await, (missed("and reported no progress in 10s"), 28));
        assert_eq!(call(None, &[9, 9]).await, (missed("in 10s"), 10));
        assert_eq!(call(Some(5), &[9]).await, (Ok(()), 9));
    }
}
