//! The sockets to one origin, which all accounts share.
//!
//! The request that has a socket also drives it. A general client gives each socket a task of its own, and every request
//! and every piece of an answer then passes between two tasks, and often between two threads.

use std::error::Error;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{Connection, SendRequest, handshake};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::dial::{Route, Stream};
use crate::repoll::Repoll;
use crate::upstream::failure::Failure;

/// Below the minute after which load balancers commonly drop an idle socket.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
const MAX_IDLE: usize = 256;

pub(crate) type Response = http::Response<Chunks>;

pub(super) struct Sockets {
    pub(super) route: Route,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// With the time of their last use, the latest last.
    sockets: Vec<(Socket, Instant)>,
    /// It runs while there are any.
    sweeper: Weak<()>,
}

struct Socket {
    sender: SendRequest<Full<Bytes>>,
    /// Gone once it has ended, which fails whatever still waits for it.
    connection: Option<Box<Driver>>,
    repoll: Repoll,
}

type Driver = Connection<TokioIo<Box<dyn Stream>>, Full<Bytes>>;

impl Socket {
    /// Moves bytes as far as they go, and then looks for what is `awaited`.
    fn poll<T>(&mut self, task: &Context<'_>, mut awaited: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.repoll.poll(task, |context| {
            self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
            awaited(context)
        })
    }

    /// Whether it can take a request. Asking also lets go of the last request's task.
    fn is_ready(&mut self) -> bool {
        let _ = self.poll(&Context::from_waker(Waker::noop()), |_| Poll::Ready(()));
        self.connection.is_some() && self.sender.is_ready()
    }
}

impl Sockets {
    pub(super) fn new(route: Route) -> Arc<Self> {
        Arc::new(Self { route, idle: Mutex::default() })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.idle.lock().sockets.is_empty()
    }

    /// Sends a request, and returns when the head of its response is there. Dropping either closes the socket.
    pub(super) async fn send(self: &Arc<Self>, mut request: http::Request<Full<Bytes>>) -> Result<Response, Failure> {
        loop {
            let kept = self.idle.lock().sockets.pop();
            let (mut socket, is_new) = match kept {
                Some((socket, _)) => (socket, false),
                None => (Box::pin(self.open()).await?, true),
            };
            let mut response = pin!(socket.sender.try_send_request(request));
            match poll_fn(|task| socket.poll(task, |context| response.as_mut().poll(context))).await {
                Ok(response) => return Ok(response.map(|body| Chunks { body, lent: Some((socket, self.clone())) })),
                // Only a request of which nothing was written comes back: the server had closed the idle socket.
                Err(mut error) => match error.take_message() {
                    Some(unsent) if !is_new => request = unsent,
                    _ => return Err(broken(&error.into_error())),
                },
            }
        }
    }

    async fn open(&self) -> Result<Socket, Failure> {
        let opening =
            async { Ok::<_, navigator_core::BoxError>(handshake(TokioIo::new(self.route.dial().await?)).await?) };
        let (sender, connection) = opening
            .await
            .map_err(|error| Failure::unreachable(format!("could not connect to the server: {}", cause(&*error))))?;
        Ok(Socket { sender, connection: Some(Box::new(connection)), repoll: Repoll::new() })
    }

    fn take_back(self: &Arc<Self>, mut socket: Socket) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if !socket.is_ready() {
            // A server may answer before it has read all of a request, and still wants the rest.
            if let Some(connection) = socket.connection {
                runtime.spawn(timeout(IDLE_TIMEOUT, connection));
            }
            return;
        }
        let mut idle = self.idle.lock();
        if idle.sockets.len() < MAX_IDLE {
            idle.sockets.push((socket, Instant::now()));
        }
        if idle.sweeper.strong_count() == 0 {
            let alive = Arc::new(());
            idle.sweeper = Arc::downgrade(&alive);
            runtime.spawn(sweep(Arc::downgrade(self), alive));
        }
    }
}

/// Closes the sockets that have been idle for too long, and those that their server has closed.
async fn sweep(sockets: Weak<Sockets>, _alive: Arc<()>) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        let Some(sockets) = sockets.upgrade() else { return };
        let mut idle = sockets.idle.lock();
        idle.sockets.retain_mut(|(socket, used)| used.elapsed() < IDLE_TIMEOUT && socket.is_ready());
        if idle.sockets.is_empty() {
            idle.sweeper = Weak::new();
            return;
        }
    }
}

/// A response's body. Its socket serves another request once the last byte has been read.
pub(crate) struct Chunks {
    body: Incoming,
    lent: Option<(Socket, Arc<Sockets>)>,
}

impl Chunks {
    /// How many bytes are known to be left.
    pub(super) fn announced(&self) -> u64 {
        self.body.size_hint().lower()
    }

    /// The next piece, or `None` at the end.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        while let Some((socket, _)) = &mut self.lent {
            let mut body = Pin::new(&mut self.body);
            let frame = poll_fn(|task| socket.poll(task, |context| body.as_mut().poll_frame(context))).await;
            let frame = frame.transpose().map_err(|error| broken(&error))?;
            if let Some((socket, home)) = self.lent.take_if(|_| frame.is_none() || self.body.is_end_stream()) {
                home.take_back(socket);
            }
            if let Some(Ok(chunk)) = frame.map(|frame| frame.into_data()) {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }
}

fn broken(error: &hyper::Error) -> Failure {
    Failure::interrupted(format!("the connection to the server broke: {}", cause(error)))
}

/// The innermost error, such as "connection refused".
fn cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
    innermost.map(ToString::to_string).unwrap_or_default()
}
