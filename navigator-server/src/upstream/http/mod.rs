//! The two HTTP transports, over one client whose sockets all accounts share.

mod body;
mod endpoint;
mod mirror;
mod refusal;
mod sse;
mod streamable;

use std::time::Duration;

use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, RequestBuilder, StatusCode};
use tokio::sync::OnceCell;

pub(super) use self::body::Position;
pub(super) use self::endpoint::{Endpoint, encode_component};
pub(super) use self::mirror::annotation_problem;
pub(super) use self::sse::{open_sse, submit};
pub(super) use self::streamable::{listen, open_streamable, round_trip};
use super::failure::Failure;

const MAX_REDIRECTS: usize = 5;
/// Below the minute after which load balancers commonly drop an idle socket.
const SOCKET_IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const MAX_IDLE_SOCKETS_PER_HOST: usize = 256;
/// For DNS, TCP and TLS. Running out of it shows that the request was not sent, which a call's deadline can't.
const SOCKET_CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// The HTTP client, built on first use: loading certificates is slow and can fail.
#[derive(Default)]
pub(super) struct SharedClient(OnceCell<Client>);

impl SharedClient {
    pub(super) async fn get(&self) -> Result<&Client, Failure> {
        let builder = || {
            Client::builder()
                .user_agent(concat!("navigator/", env!("CARGO_PKG_VERSION")))
                .redirect(Policy::custom(redirect))
                .referer(false)
                .connect_timeout(SOCKET_CONNECT_TIMEOUT)
                .pool_idle_timeout(SOCKET_IDLE_TIMEOUT)
                .pool_max_idle_per_host(MAX_IDLE_SOCKETS_PER_HOST)
        };
        let build = || async {
            let built = tokio::task::spawn_blocking(move || builder().build()).await.map_err(|_| Failure::closed())?;
            built.map_err(|error| Failure::unreachable(format!("HTTP can't be set up: {}", refusal::cause(error))))
        };
        self.0.get_or_try_init(build).await
    }
}

/// Credentials stay with their origin, and only these two statuses keep a POST what it is.
fn redirect(attempt: Attempt<'_>) -> Action {
    let same_origin = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    let keeps_method = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    if same_origin && keeps_method && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// Posts a message whose answer, if it has one, comes another way.
pub(super) async fn deliver(request: RequestBuilder) -> Result<(), Failure> {
    body::discard(refusal::send(request).await?).await;
    Ok(())
}
