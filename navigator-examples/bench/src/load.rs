//! Closed-loop load: each connection sends its next call when it has checked the last answer.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use rand::RngExt;

use crate::catalog::TOOLS_PER_SERVER;
use crate::client::{Call, Client, Era, Target};
use crate::navigator::{self, SERVER};
use crate::upstream::Reply;

/// How a tool is called.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    /// By its own name after this prefix.
    Listed(&'static str),
    /// Through `invoke_tools`, with one of the catalog's intents.
    Invoke,
    /// Through `invoke_tools`, with an intent that nobody has sent before.
    InvokeWithNewIntent,
}

/// Connections to a target, each as another user.
pub(crate) async fn connect(target: &Target, era: Era, count: usize) -> Result<Vec<Client>> {
    let connect = async |user| {
        let mut client = Client::connect(target, era).await?;
        client.http.set("x-user-email", &navigator::user(user))?;
        Ok(client)
    };
    try_join_all((0..count).map(connect)).await
}

/// Calls random tools of the first server for about this long, and returns each call's time.
pub(crate) async fn run(clients: &mut [Client], route: Route, reply: Reply, time: Duration) -> Result<Vec<Duration>> {
    let end = Instant::now() + time;
    let drive = async |client: &mut Client| {
        let (mut times, mut random) = (Vec::new(), rand::rng());
        while times.is_empty() || Instant::now() < end {
            let mut call =
                Call::new(SERVER, random.random_range(0..TOOLS_PER_SERVER), random.random::<u32>().into(), reply);
            if route == Route::InvokeWithNewIntent {
                call.intent += &format!(" for case {}", call.record);
            }
            let began = Instant::now();
            match route {
                Route::Listed(prefix) => client.call_listed(prefix, &call).await?,
                _ => client.invoke(&[call]).await?,
            }
            times.push(began.elapsed());
        }
        anyhow::Ok(times)
    };
    let all = tokio::time::timeout(time + Duration::from_secs(60), try_join_all(clients.iter_mut().map(drive)));
    Ok(all.await.context("a call got no answer")??.concat())
}
