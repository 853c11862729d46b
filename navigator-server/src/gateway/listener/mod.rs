//! Accepts connections. Unlike `axum::serve`, it caps their number, gives each stage of one a deadline, and drains with
//! a deadline too.

mod socket;
mod strangers;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::ConnectInfo;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use navigator_core::Result;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::socket::{Socket, Stage};
use self::strangers::{Strangers, Visitor};
use super::routes::Routes;
use crate::config::settings::LimitSettings;
use crate::config::tls::Tls;
use crate::endpoint::identity::Connection;
use crate::endpoint::pace::Paced;
use crate::repoll::repolled;

/// Longer than load balancers keep an idle connection, so that they are the ones to close it.
const IDLE: Duration = Duration::from_secs(620);
/// Far more than cookies and tokens need. Anyone may send this much without a key.
const MAX_HEAD_BYTES: usize = 128 << 10;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
    Too many connections (limit `max_client_connections`).\n";

pub(super) struct Listener {
    pub(super) address: Option<SocketAddr>,
    /// What new connections are secured with, if they are.
    tls: Arc<Mutex<Option<TlsAcceptor>>>,
    connections: TaskTracker,
    draining: CancellationToken,
    _abort_on_drop: DropGuard,
}

impl Listener {
    pub(super) fn start(socket: TcpListener, tls: Option<TlsAcceptor>, routes: Routes, limits: &LimitSettings) -> Self {
        let (max_connections, timeout) = (limits.max_client_connections(), limits.client_timeout());
        let (connections, abort) = (TaskTracker::new(), CancellationToken::new());
        let listener = Self {
            address: socket.local_addr().ok(),
            tls: Arc::new(Mutex::new(tls)),
            connections: connections.clone(),
            draining: abort.child_token(),
            _abort_on_drop: abort.clone().drop_guard(),
        };
        let (draining, tls) = (listener.draining.clone(), listener.tls.clone());
        tokio::spawn(async move {
            let (strangers, mut count) = (Strangers::new(), 0);
            while let Some(accepted) = draining.run_until_cancelled(socket.accept()).await {
                match accepted {
                    Ok((stream, _)) if connections.len() >= max_connections && !strangers.make_room() => {
                        // Saying why would cost a handshake, at the worst time.
                        if tls.lock().is_none() {
                            tokio::spawn(turn_away(stream));
                        }
                    }
                    Ok((stream, peer)) => {
                        count += 1;
                        let close = abort.child_token();
                        let visitor = Arc::new(strangers.admit(count, close.clone()));
                        let tls = tls.lock().clone();
                        let serving =
                            serve(stream, tls, peer, visitor, timeout, routes.clone(), draining.child_token());
                        connections.spawn(close.run_until_cancelled_owned(repolled(serving)));
                    }
                    // The process may be out of file descriptors before it is at its own limit.
                    Err(error) if is_out_of_descriptors(&error) && strangers.make_room() => {
                        tokio::time::sleep(Duration::from_millis(1)).await;
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a connection could not be accepted");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        });
        listener
    }

    /// Gives new connections another certificate. A plain listener stays plain.
    pub(super) fn renew(&self, tls: &Tls) -> Result<()> {
        if self.tls.lock().is_some() {
            *self.tls.lock() = Some(tls.acceptor()?);
        }
        Ok(())
    }

    /// Lets requests in flight finish, and cuts off those that outlast `grace`.
    pub(super) async fn drain(self, grace: Duration) {
        self.draining.cancel();
        self.connections.close();
        if tokio::time::timeout(grace, self.connections.wait()).await.is_err() {
            tracing::warn!(
                connections = self.connections.len(),
                "requests outlasted `shutdown_grace` and are cancelled"
            );
        }
    }
}

fn is_out_of_descriptors(error: &std::io::Error) -> bool {
    // ENFILE and EMFILE, on every Unix.
    cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24))
}

async fn serve(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    peer: SocketAddr,
    visitor: Arc<Visitor>,
    timeout: Duration,
    routes: Routes,
    draining: CancellationToken,
) {
    let socket = Socket::new(stream, timeout);
    let stage = socket.stage.clone();
    // The handshake counts towards the time that the first request's head may take.
    let socket = match tls {
        Some(tls) => match Box::pin(draining.run_until_cancelled(tls.accept(socket))).await {
            Some(Ok(secured)) => Either::Right(Box::new(secured)),
            _ => return,
        },
        None => Either::Left(socket),
    };
    let service = hyper::service::service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
        *stage.lock() = Stage::Request;
        visitor.has_sent_request();
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert::<Arc<dyn Connection>>(visitor.clone());
        let (response, stage) =
            (routes.answer(request.map(|body| Body::new(Paced::new(body, timeout)))), stage.clone());
        response.inspect(move |_| *stage.lock() = Stage::Idle)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    let mut connection = std::pin::pin!(connection);
    // An error here is a client that went away or stalled.
    if draining.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn turn_away(mut stream: TcpStream) {
    // Closing with the request unread would reset the connection before the client has the answer.
    let answer = async { stream.read(&mut [0; 4096]).await.and(stream.write_all(BUSY).await) };
    let _ = tokio::time::timeout(Duration::from_millis(200), answer).await;
}
