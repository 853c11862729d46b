use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use navigator_core::ports::{ContextCardStore, ExampleQuery, ExampleStore, HistoryFilter};
use navigator_core::{
    ExplorationStatus, Extraction, LocalTool, Navigator, Server, Tool, ToolError, ToolErrorKind, ToolResult,
};
use navigator_store::MemoryStore;
use serde_json::json;

use super::{Notes, anyone, engine, is_listed, map_of, notes, project, shared, start};
use crate::support::gateway::eventually;

const DAY: Duration = Duration::from_secs(24 * 3600);

async fn status(navigator: &Navigator) -> ExplorationStatus {
    navigator.exploration_status(&"p".into(), None).await.unwrap().remove(0)
}

/// Lets every task run until all of them wait. The clock must be paused.
async fn settle() {
    tokio::time::sleep(Duration::from_secs(100)).await;
}

#[tokio::test(start_paused = true)]
async fn replicas_and_restarts_build_a_card_once_and_reading_it_asks_no_upstream() {
    let (store, wiki) = (MemoryStore::new(), Arc::new(Notes::default()));
    let project = project([wiki.server("wiki"), notes("other")]);
    let gate = wiki.gate.write().await;
    let one = engine(&store, project.clone()).build().await.unwrap();
    let other = engine(&store, project.clone()).build().await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    drop(gate);
    map_of(&one, &anyone(), 2).await;
    map_of(&other, &anyone(), 2).await;
    one.shutdown().await;

    let restarted = engine(&store, project).build().await.unwrap();
    settle().await;

    assert!(is_listed(&restarted, &anyone()).await);
    assert_eq!(wiki.calls(), 1);
    let wait = status(&restarted).await.due_at.unwrap().duration_since(SystemTime::now()).unwrap();
    assert!(6 * DAY < wait && wait < 8 * DAY, "{wait:?}");
}

#[tokio::test]
async fn a_card_is_refreshed_on_its_cadence() {
    let wiki = Arc::new(Notes::default());
    let mut server = wiki.server("wiki");
    server.extraction.cadence = Duration::from_millis(50);
    let _navigator = start(project([server])).await;
    eventually("the server is called", async || (wiki.calls() >= 3).then_some(())).await;
}

#[tokio::test]
async fn changed_settings_bring_a_new_run() {
    let wiki = Arc::new(Notes::default());
    let navigator = start(project([wiki.server("wiki")])).await;
    map_of(&navigator, &anyone(), 1).await;
    navigator.update_project(&"p".into(), |project| project.servers[0].extraction.max_responses = 3).unwrap();
    eventually("the server is called", async || (wiki.calls() == 2).then_some(())).await;
}

#[tokio::test]
async fn a_failed_run_keeps_the_old_card_with_its_age_and_backs_off() {
    let (store, wiki) = (MemoryStore::new(), Arc::new(Notes::default()));
    let navigator = engine(&store, project([wiki.server("wiki")])).background_work(false).build().await.unwrap();
    let account = shared("wiki");
    navigator.refresh_context_card(&account).await.unwrap();
    let mut record = store.card(&account).await.unwrap().unwrap();
    let written = jiff::Timestamp::now() - 3 * DAY;
    record.card.as_mut().unwrap()["written_at"] = written.to_string().into();
    assert!(
        store.lease_card(&account, "test", DAY).await.unwrap()
            && store.save_card(&account, "test", &record).await.unwrap()
    );
    wiki.broken.store(true, Ordering::SeqCst);

    for (failures, least_wait) in [(1, 9), (2, 27), (3, 81)] {
        let began = SystemTime::now();
        let error = navigator.refresh_context_card(&account).await.unwrap_err().to_string();
        assert!(error.contains("The disk is on fire."), "{error}");
        let status = status(&navigator).await;
        assert_eq!((status.failures, status.last_error), (failures, Some(error)));
        assert!(status.due_at.unwrap() >= began + Duration::from_secs(least_wait));
        assert!(status.due_at.unwrap() <= SystemTime::now() + Duration::from_secs(2 * least_wait));
    }
    assert_eq!(map_of(&navigator, &anyone(), 1).await.cards[0].card_information_freshness, "3 days ago");

    wiki.broken.store(false, Ordering::SeqCst);
    assert_eq!(navigator.refresh_context_card(&account).await.unwrap().card_information_freshness, "just now");
    assert_eq!(status(&navigator).await.failures, 0);
}

#[tokio::test]
async fn a_server_that_goes_away_in_mid_run_fails_the_run() {
    let tool = |name: &str, schema| Tool::new(name, "", schema);
    let rooms = LocalTool::untyped(tool("list_rooms", json!({})), async |_| Ok(ToolResult::text("hall")));
    let posts = LocalTool::untyped(tool("list_posts", json!({"required": ["room"]})), async |_| {
        Err(ToolError::new(ToolErrorKind::Unavailable, "Gone.").into())
    });
    let server = Server::local("chat", [rooms, posts].into_iter().collect()).extraction(Extraction::enabled());
    let navigator = engine(&MemoryStore::new(), project([server])).background_work(false).build().await.unwrap();
    let error = navigator.refresh_context_card(&shared("chat")).await.unwrap_err();
    assert_eq!(error.to_string(), "`list_posts` failed: Gone.");
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_in_mid_run_leaves_the_card_to_the_next_start() {
    let (store, wiki) = (MemoryStore::new(), Arc::new(Notes::default()));
    let _gate = wiki.gate.write().await;
    let navigator = engine(&store, project([wiki.server("wiki")])).build().await.unwrap();
    eventually("the server is called", async || (wiki.calls() == 1).then_some(())).await;

    navigator.shutdown().await;

    assert_eq!(store.card(&shared("wiki")).await.unwrap(), None);
    assert!(store.lease_card(&shared("wiki"), "next", DAY).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn without_background_work_a_dry_run_calls_nothing() {
    let wiki = Arc::new(Notes::default());
    let navigator =
        engine(&MemoryStore::new(), project([wiki.server("wiki")])).background_work(false).build().await.unwrap();

    let plan = navigator.plan_exploration(&shared("wiki")).await.unwrap();
    settle().await;

    assert!(plan.tools[0].used && plan.instructions.contains("notes"), "{plan:?}");
    assert_eq!(wiki.calls(), 0);
}

#[tokio::test]
async fn exploration_is_kept_apart_from_what_agents_do() {
    let store = MemoryStore::new();
    let navigator = engine(&store, project([notes("wiki")])).background_work(false).build().await.unwrap();
    navigator.refresh_context_card(&shared("wiki")).await.unwrap();
    navigator.shutdown().await;

    let totals = navigator.history().overview(&HistoryFilter::new("p")).await.unwrap().totals;
    assert_eq!((totals.tool_calls, totals.sessions), (0, 0));
    assert_eq!(store.examples(&ExampleQuery::new("p", "wiki", "list_notes", None)).await.unwrap(), []);
}
