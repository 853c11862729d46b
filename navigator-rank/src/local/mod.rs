//! A sentence model in this process.

mod download;
mod eight_bits;
mod encoder;
mod graph;
mod hub;
mod minilm;
mod model;
#[cfg(target_arch = "x86_64")]
mod pairs;
mod priority;
mod workers;

use std::fmt;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use navigator_core::ports::{EmbedRequest, Embedder};
use navigator_core::{Error, Result};
use parking_lot::Mutex;
use rten::ThreadPool;
use tokio::sync::{OnceCell, mpsc, oneshot};

use self::encoder::Encoder;
pub use self::model::{LocalModel, Pooling};
use self::workers::Workers;

const QUEUED_REQUESTS: usize = 256;
const MAX_URGENT_JOBS: usize = 4;
/// A second thread takes about a third off the time that an intent waits. Where the processor has dot products, the
/// default model's steps are too short to share.
const THREADS_PER_SLOW_JOB: usize = 2;
const MAX_SPARE_THREADS: usize = if cfg!(target_os = "linux") { 3 } else { 0 };

/// Runs an ONNX sentence model on threads of its own.
///
/// Up to four urgent requests run at a time. Background requests have one other thread, which on
/// Linux runs at a low priority, and is joined there by up to three more while cores are idle. The threads end when the
/// embedder is dropped, and never keep the process from exiting.
pub struct LocalEmbedder {
    model: LocalModel,
    identity: OnceLock<String>,
    lanes: OnceCell<Lanes>,
}

struct Lanes {
    urgent: mpsc::Sender<Job>,
    background: mpsc::Sender<Job>,
}

struct Job {
    texts: Vec<String>,
    reply: oneshot::Sender<Result<Vec<Vec<f32>>>>,
}

impl LocalEmbedder {
    /// Reads and downloads nothing until the model is first needed.
    pub fn new(model: LocalModel) -> Self {
        Self { model, identity: OnceLock::new(), lanes: OnceCell::new() }
    }

    async fn lanes(&self) -> Result<&Lanes> {
        self.lanes.get_or_try_init(|| self.load()).await
    }

    async fn load(&self) -> Result<Lanes> {
        let (weights, tokenizer) = download::files(&self.model).await?;
        let (model, (reply, loaded)) = (self.model.clone(), oneshot::channel());
        spawn(1, move |pool| {
            // A trial run shows a model that loads but can't embed, and spares the first intent the planning.
            let tried = Encoder::load(&model, &weights, &tokenizer).and_then(|encoder| {
                encoder.embed(&["ready".to_owned()], &Workers::new(pool, 0), || true).map(|_| encoder)
            });
            let _ = reply.send(tried);
        })?;
        let encoder = Arc::new(loaded.await.map_err(|_| Error::unreadable("the model crashed while loading"))??);
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let is_slow = encoder.is_graph() || eight_bits::lacks_dot_product();
        let threads_each = if is_slow { cores.min(THREADS_PER_SLOW_JOB) } else { 1 };
        Ok(Lanes {
            urgent: lane(&encoder, (cores / 2).clamp(1, MAX_URGENT_JOBS), threads_each, |pool| Workers::new(pool, 0))?,
            background: lane(&encoder, 1, 1, move |pool| {
                priority::lower();
                priority::take_turns();
                Workers::new(pool, (cores - 1).clamp(0, MAX_SPARE_THREADS))
            })?,
        })
    }
}

/// Runs `work` inside a pool. The model then starts on that same thread, with no hand-over.
fn spawn(threads: usize, work: impl FnOnce(&Arc<ThreadPool>) + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name("embedder".to_owned()).spawn(move || {
        let pool = Arc::new(ThreadPool::with_num_threads(threads));
        pool.run(|| work(&pool));
    });
    thread.map(drop).map_err(|error| Error::unavailable(format!("no thread could be started for the model: {error}")))
}

fn lane(
    encoder: &Arc<Encoder>,
    jobs_at_once: usize,
    threads_each: usize,
    on_start: impl Fn(&Arc<ThreadPool>) -> Workers + Copy + Send + 'static,
) -> Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>(QUEUED_REQUESTS);
    let jobs = Arc::new(Mutex::new(jobs));
    for _ in 0..jobs_at_once {
        let (encoder, jobs) = (encoder.clone(), jobs.clone());
        spawn(threads_each, move |pool| {
            let workers = on_start(pool);
            for Job { texts, reply } in std::iter::from_fn(|| jobs.lock().blocking_recv()) {
                let vectors = catch_unwind(AssertUnwindSafe(|| encoder.embed(&texts, &workers, || !reply.is_closed())));
                let _ = reply.send(vectors.unwrap_or_else(|_| Err(Error::invalid("the model crashed on a text"))));
            }
        })?;
    }
    Ok(sender)
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn model(&self) -> &str {
        self.identity.get_or_init(|| self.model.identity())
    }

    async fn prepare(&self) -> Result<()> {
        self.lanes().await.map(drop)
    }

    async fn embed(&self, request: EmbedRequest) -> Result<Vec<Vec<f32>>> {
        let lanes = self.lanes().await?;
        let lane = if request.urgent { &lanes.urgent } else { &lanes.background };
        let prefix = if request.tools { &self.model.tool_prefix } else { &self.model.intent_prefix };
        let texts = request.texts.into_iter().map(|text| format!("{prefix}{text}")).collect();
        let (reply, vectors) = oneshot::channel();
        let _ = lane.send(Job { texts, reply }).await;
        vectors.await.map_err(|_| Error::unavailable("the model's thread has stopped"))?
    }
}

impl fmt::Debug for LocalEmbedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEmbedder").field("model", &self.model).finish_non_exhaustive()
    }
}
