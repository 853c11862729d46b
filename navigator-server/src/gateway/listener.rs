//! Accepts connections. Unlike `axum::serve`, it caps their number, times out silent ones and drains with a deadline.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tower::Service;

use super::repoll::repolled;

/// Longer than load balancers keep an idle connection, so that they are the ones to close it.
const IDLE: Duration = Duration::from_secs(620);
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
    Too many connections (limit `max_client_connections`).\n";

pub(super) struct Listener {
    pub(super) address: Option<SocketAddr>,
    connections: TaskTracker,
    draining: CancellationToken,
    _abort_on_drop: DropGuard,
}

impl Listener {
    pub(super) fn start(socket: TcpListener, routes: Router, max_connections: usize) -> Self {
        let (connections, abort) = (TaskTracker::new(), CancellationToken::new());
        let listener = Self {
            address: socket.local_addr().ok(),
            connections: connections.clone(),
            draining: abort.child_token(),
            _abort_on_drop: abort.clone().drop_guard(),
        };
        let draining = listener.draining.clone();
        // This turns each handler into a service once, and not for every request.
        let routes = routes.with_state(());
        tokio::spawn(async move {
            while let Some(accepted) = draining.run_until_cancelled(socket.accept()).await {
                match accepted {
                    Ok((stream, _)) if connections.len() >= max_connections => drop(tokio::spawn(turn_away(stream))),
                    Ok((stream, peer)) => {
                        let serving = repolled(serve(stream, peer, routes.clone(), draining.child_token()));
                        connections.spawn(abort.child_token().run_until_cancelled_owned(serving));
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

async fn serve(stream: TcpStream, peer: SocketAddr, routes: Router, draining: CancellationToken) {
    // Without this, a small response can wait 40 ms for an acknowledgement.
    let _ = stream.set_nodelay(true);
    let service = hyper::service::service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        routes.clone().call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    // An error here is a client that went away.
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
