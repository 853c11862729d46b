//! The manual's reference tables, against what the binary takes and gives.

use std::collections::BTreeSet;

use navigator_server::config::Config;
use reqwest::Method;
use serde_json::json;

use crate::support::gateway::{ADMIN_TOKEN, Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;
use crate::support::programs::{repository, succeed};

type Names = BTreeSet<String>;

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// From a heading to the next one.
fn section(page: &str, heading: &str) -> String {
    let text = read(&format!("docs/{page}.md"));
    let (_, rest) = text.split_once(&format!("# {heading}\n")).unwrap_or_else(|| panic!("{page} lacks {heading}"));
    rest.split("\n##").next().unwrap().to_owned()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty()).map(str::to_owned)
}

fn code(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The first word of each piece of code in the tables' first columns.
fn row_names(section: &str) -> Names {
    let cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.flat_map(code).filter_map(|code| words(code).next()).collect()
}

/// The keys of a table, as the refusal of another key lists them.
fn keys(table: &str) -> Names {
    let refusal = Config::parse(&format!("{table}\nqqqqqqqqqqqq = 1"), "navigator.toml").err().unwrap().to_string();
    let (_, expected) = refusal.split_once("expected").unwrap_or_else(|| panic!("{refusal}"));
    code(expected).map(str::to_owned).collect()
}

#[test]
fn the_configuration_page_has_every_key_and_no_other() {
    for (table, heading) in [
        ("", "The gateway"),
        ("[projects.p]", "Projects"),
        ("[projects.p.servers.s]", "`[projects.NAME.servers.NAME]`"),
        ("[projects.p.navigators.n]", "`[projects.NAME.navigators.NAME]`"),
        ("[limits]", "`[limits]`"),
    ] {
        let (keys, section) = (keys(table), section("configuration", heading));
        // These two have sections of their own.
        let named = code(&section).flat_map(words).chain(["projects", "limits"].map(str::to_owned)).collect();
        assert_eq!(&keys - &named, Names::new(), "missing under {heading}");
        assert_eq!(&row_names(&section) - &keys, Names::new(), "not taken under {heading}");
    }
}

#[tokio::test]
async fn the_configuration_page_has_every_command_and_no_other() {
    let help = succeed(&mut Gateway::prepare(NO_MODEL).command(&["--help"])).await;
    let lines = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Names = lines.filter_map(|line| words(line).next()).filter(|name| name != "help").collect();
    assert_eq!(row_names(&section("configuration", "Commands")), commands);
}

#[tokio::test]
async fn the_manual_the_dashboard_and_the_alerts_name_the_metrics_that_there_are() {
    let peer = Peer::modern();
    let gateway = Gateway::start(&[NO_MODEL, &server("s", &peer, ""), &navigator("")].concat()).await;
    let agent = gateway.agent(super::ADA);
    agent.suggest("I want an echo").await;
    agent.invoke("s/echo", json!({})).await;
    let text = eventually("the call is counted", async || {
        let response = gateway.request(Method::GET, "/metrics").bearer_auth(ADMIN_TOKEN).send().await.unwrap();
        Some(response.text().await.unwrap()).filter(|text| text.contains(r#"tool="invoke_tools""#))
    })
    .await;
    let named_in = |text: &str| -> Names {
        let names = words(text).filter_map(|word| word.strip_prefix("navigator_").map(str::to_owned));
        names.map(|name| name.trim_end_matches("_bucket").to_owned()).collect()
    };
    let samples = text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n");
    let mut served = named_in(&samples);
    served.retain(|name| !name.ends_with("_sum") && !name.ends_with("_count"));

    let listed = row_names(&section("observability", "Prometheus"));
    assert_eq!(&served - &listed, Names::new(), "missing in the manual");
    // A counter appears with its first event, and nothing here was relayed or explored.
    assert_eq!(Vec::from_iter(&listed - &served), ["exploration_calls_total", "relayed_requests_total"]);
    for file in ["alerts.yaml", "dashboard.json"] {
        let used = named_in(&read(&format!("packaging/monitoring/{file}")));
        assert!(!used.is_empty() && used.is_subset(&served), "{file} has {:?}", &used - &served);
    }
}
