//! A batch of slow calls, against one such call.

use std::time::Instant;

use anyhow::Result;

use crate::client::{Call, Era};
use crate::navigator::{Navigator, SEARCHING, SERVER, user_level};
use crate::report::{Goal, Verdicts, heading, line, millis};
use crate::upstream::{Reply, SLOW, Upstream};
use crate::{Bench, load};

const SIZES: [usize; 2] = [1, 32];

pub(crate) async fn run(bench: &Bench, verdicts: &mut Verdicts) -> Result<()> {
    let upstream = Upstream::start()?;
    let mut navigator = Navigator::start(bench, &user_level(SERVER, &upstream.url(0))).await?;
    navigator.connect_user(0).await?;
    let mut client = load::connect(&navigator.target(SEARCHING), Era::Modern, 1).await?.remove(0);
    let mut times = SIZES.map(|_| Vec::new());
    for round in 0..bench.rounds * 10 {
        for (size, times) in SIZES.into_iter().zip(&mut times) {
            let call = |tool| Call::new(SERVER, tool, (round * size + tool) as u64, Reply::Slow);
            let (calls, began) = ((0..size).map(call).collect::<Vec<_>>(), Instant::now());
            client.invoke(&calls).await?;
            times.push(began.elapsed());
        }
    }
    heading(&format!("Calls of {SLOW:?} in one `invoke_tools`"), &["Calls", "p50 ms", "Slowest ms"]);
    for (size, times) in SIZES.into_iter().zip(&times) {
        line(&size.to_string(), &[millis(times, 0.5), millis(times, 1.0)]);
    }
    let [one, batch] = times.map(|times| millis(&times, 0.5));
    verdicts.add("A batch of 32 calls of 100 ms, against one", batch / one, Goal::AtMost(1.2, 1.05));
    Ok(())
}
