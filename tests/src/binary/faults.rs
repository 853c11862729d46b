//! Many servers misbehave at once, in front of the binary.

use std::future::{pending, ready};

use serde_json::{Value, json};

use super::ADA;
use crate::support::agent::tool_call;
use crate::support::gateway::{Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::{Events, Peer};

#[tokio::test]
async fn every_call_gets_its_answer_and_each_server_recovers_without_a_restart() {
    let [healthy, hanging, flooding, garbling, crashing] = [(); 5].map(|()| Peer::legacy());
    hanging.on("tools/call", |_| pending::<()>());
    flooding
        .on("tools/call", |_| ready(Events::script(async |events| while events.write("x".repeat(50_000)).await {})));
    garbling.on("tools/call", |_| ready(([("content-type", "application/json")], vec![0xff_u8, b'{'])));
    crashing.on("tools/call", |_| pending::<()>());
    let config = [
        format!("limits.max_response_bytes = 1000000\n{NO_MODEL}"),
        server("healthy", &healthy, ""),
        server("hanging", &hanging, "timeout = \"3s\""),
        server("flooding", &flooding, ""),
        server("garbling", &garbling, ""),
        server("crashing", &crashing, ""),
        "[projects.p.servers.looping]\ncommand = \"sh\"\nargs = [\"-c\", \"echo >> starts; echo out of cheese >&2; exit 3\"]\n".to_owned(),
        navigator(""),
    ];
    let gateway = Gateway::start(&config.concat()).await;
    let agent = gateway.agent(ADA);
    let names = ["healthy", "hanging", "flooding", "garbling", "crashing", "looping"];
    let batch = json!({"tool_calls": names.map(|name| tool_call(&format!("{name}/echo"), json!({})))});
    let crash = async {
        crashing.received("tools/call", 1).await;
        crashing.restart();
    };
    let (result, ()) = tokio::join!(agent.call("invoke_tools", batch), crash);

    let reports = result["structuredContent"]["results"].as_array().unwrap();
    let kinds: Value = reports.iter().map(|report| report["error"]["kind"].clone()).collect();
    assert_eq!(kinds, json!([null, "timeout", "execution", "unavailable", "unavailable", "unavailable"]), "{result}");
    assert!(reports[2]["error"]["message"].as_str().unwrap().contains("max_response_bytes"));
    assert!(gateway.log().contains("out of cheese") && !result.to_string().contains("cheese"));

    let starts = || std::fs::read_to_string(gateway.path("starts")).unwrap().lines().count();
    let before = starts();
    futures::future::join_all((0..50).map(|_| agent.invoke("looping/echo", json!({})))).await;
    assert!(starts() - before < 10, "a crashing server is not started for every call");
    for (name, peer) in names[1..].iter().zip([hanging, flooding, garbling, crashing]) {
        peer.heal("tools/call");
        eventually(name, async || (agent.invoke(&format!("{name}/echo"), json!({})).await["ok"] == true).then_some(()))
            .await;
    }
}
