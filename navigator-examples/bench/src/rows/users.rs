//! Memory for many users, each with a credential of their own, who are all shown the same tools.

use anyhow::Result;
use futures::future::try_join_all;

use crate::catalog::TOOLS_PER_SERVER;
use crate::client::{Call, Client, Era};
use crate::navigator::{Navigator, SEARCHING, SERVER, user, user_level};
use crate::report::{Goal, Verdicts, figure, heading, line};
use crate::upstream::{Reply, Upstream};
use crate::{Bench, load};

const CONNECTIONS: usize = 8;

pub(crate) async fn run(bench: &Bench, verdicts: &mut Verdicts) -> Result<()> {
    let upstream = Upstream::start()?;
    let mut navigator = Navigator::start(bench, &user_level(SERVER, &upstream.url(0))).await?;
    let mut clients = load::connect(&navigator.target(SEARCHING), Era::Modern, CONNECTIONS).await?;
    heading("Users who share one tool list", &["Users", "Resident MB"]);
    let (mut known, mut memory) = (0, [0.0; 3]);
    for (users, memory) in [1, 1000, 10_000].into_iter().zip(&mut memory) {
        for number in known..users {
            navigator.connect_user(number).await?;
        }
        let visit = async |(lane, client): (usize, &mut Client)| {
            for number in (known + lane..users).step_by(CONNECTIONS) {
                client.http.set("x-user-email", &user(number))?;
                client.invoke(&[Call::new(SERVER, number % TOOLS_PER_SERVER, number as u64, Reply::Small)]).await?;
            }
            anyhow::Ok(())
        };
        try_join_all(clients.iter_mut().enumerate().map(visit)).await?;
        navigator.check_recorded(users).await?;
        (known, *memory) = (users, navigator.process.memory()?);
        line(&users.to_string(), &[*memory]);
    }
    println!("\nEach of the last 9,000 users took {} kB.", figure((memory[2] - memory[1]) / 9.0));
    verdicts.add("Memory for 10,000 users, against 1,000", memory[2] / memory[1], Goal::AtMost(2.0, 1.2));
    Ok(())
}
