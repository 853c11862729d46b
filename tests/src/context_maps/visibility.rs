use std::sync::Arc;

use futures::StreamExt;
use navigator_core::{Account, Auth, AuthField, Caller, Instance, JsonObject, Navigator, Server, ToolRequest};
use navigator_examples::samples;

use super::{Notes, anyone, assert_names, is_listed, map_of, notes, project, start};
use crate::support::gateway::eventually;

fn personal(server: Server) -> Server {
    server.auth(Auth::user().field(AuthField::bearer()))
}

async fn connect(navigator: &Navigator, server: &str, user: &str) -> Account {
    let account = Account::user("p", server, user);
    navigator.set_credential_fields(&account, [("Authorization".into(), "a-token".into())].into()).await.unwrap();
    account
}

#[tokio::test]
async fn a_users_card_is_built_when_they_connect_and_is_theirs_alone() {
    let navigator = start(project([notes("wiki"), personal(notes("mail"))])).await;
    let (alice, bob) = (anyone().with_user("alice"), anyone().with_user("bob"));
    map_of(&navigator, &alice, 1).await;
    assert!(!is_listed(&navigator, &alice).await, "one card is no map");
    assert!(navigator.call_tool(ToolRequest::new(&alice, "get_context_map", JsonObject::new())).await.is_err());
    let mut changes = navigator.tool_list_changes(&alice).await;

    let account = connect(&navigator, "mail", "alice").await;

    changes.next().await.unwrap();
    assert!(is_listed(&navigator, &alice).await);
    assert_names(&map_of(&navigator, &alice, 2).await.cards[1], "notes", &["Diary of alice"]);
    for other in [bob, anyone()] {
        assert!(!is_listed(&navigator, &other).await);
        assert_eq!(navigator.get_context_map(&other).await.unwrap().cards.len(), 1);
    }

    navigator.revoke_credential(&account).await.unwrap();

    assert!(!is_listed(&navigator, &alice).await);
    assert_eq!(navigator.get_context_map(&alice).await.unwrap().cards.len(), 1);
}

#[tokio::test]
async fn a_run_in_flight_does_not_outlive_a_revocation() {
    let mail = Arc::new(Notes::default());
    let navigator = start(project([personal(mail.server("mail"))])).await;
    let account = connect(&navigator, "mail", "alice").await;
    map_of(&navigator, &anyone().with_user("alice"), 1).await;
    let gate = mail.gate.write().await;

    let (refreshed, ()) = tokio::join!(navigator.refresh_context_card(&account), async {
        eventually("exploration gets that far", async || (mail.calls() == 2).then_some(())).await;
        navigator.revoke_credential(&account).await.unwrap();
        drop(gate);
    });

    assert!(refreshed.is_err());
    let status = navigator.exploration_status(&"p".into(), account.owner.user()).await.unwrap();
    assert_eq!(status[0].due_at, None, "nothing is stored");
}

#[tokio::test]
async fn a_server_that_is_told_the_user_has_a_card_for_each() {
    let served = samples::tracker().serve().await.unwrap();
    let mut tracker = Server::http("tracker", served.url()).extraction(navigator_core::Extraction::enabled());
    tracker.user_header = Some("x-user".into());
    let navigator = start(project([notes("wiki"), tracker])).await;

    eventually("exploration gets that far", async || {
        is_listed(&navigator, &anyone().with_user("alice")).await.then_some(())
    })
    .await;

    assert_eq!(navigator.get_context_map(&anyone()).await.unwrap().cards.len(), 1);
}

#[tokio::test]
async fn a_navigator_sees_only_cards_whose_tools_it_may_use_and_their_relations() {
    let served = [samples::chat(), samples::tracker()].map(async |sample| sample.serve().await.unwrap());
    let served = futures::future::join_all(served).await;
    let http = |name, at: usize| Server::http(name, served[at].url()).extraction(navigator_core::Extraction::enabled());
    let mut off = Instance::new("off");
    off.context_maps = false;
    let project = project([http("chat", 0), http("tracker", 1), notes("notes")])
        .instance(Instance::new("no-writes").deny("*/delete_*").deny("*/post_*"))
        .instance(Instance::new("no-issues").deny("tracker/list_issues"))
        .instance(Instance::new("hinted").read_only(true))
        .instance(off);
    let navigator = start(project).await;
    assert_eq!(map_of(&navigator, &anyone(), 3).await.relations.len(), 1);

    for (instance, servers, relations) in [
        ("no-writes", &["chat", "tracker", "notes"][..], 1),
        ("no-issues", &["chat", "notes"], 0),
        ("hinted", &["chat", "tracker"], 1),
    ] {
        let map = navigator.get_context_map(&Caller::new("p", instance)).await.unwrap();
        let names: Vec<_> = map.cards.iter().map(|card| card.server_name.as_str()).collect();
        assert_eq!((&names[..], map.relations.len()), (servers, relations), "{instance}");
    }
    assert!(!is_listed(&navigator, &Caller::new("p", "off")).await);
}

#[tokio::test]
async fn a_card_goes_when_its_server_is_paused_moved_or_no_longer_explored() {
    let served = samples::tracker().serve().await.unwrap();
    let tracker = Server::http("tracker", served.url()).extraction(navigator_core::Extraction::enabled());
    let navigator = start(project([tracker.clone(), notes("wiki")])).await;
    map_of(&navigator, &anyone(), 2).await;
    let mut paused = tracker.clone();
    paused.paused = true;
    let moved = Server::http("tracker", format!("{}/elsewhere", served.url())).extraction(tracker.extraction.clone());

    for changed in [paused, Server::http("tracker", served.url()), moved] {
        navigator.update_project(&"p".into(), |project| project.servers[0] = changed.clone()).unwrap();
        assert!(!is_listed(&navigator, &anyone()).await);
    }
}
