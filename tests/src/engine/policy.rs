//! One rule for every path, and nothing across projects.

use navigator_core::{Caller, ErrorKind, Instance, Project, ToolErrorKind, ToolName, ToolRequest};
use rand::prelude::*;
use serde_json::json;

use super::{builder, call, echo, engine, failure, invoke, listed, local, project, suggested, tracker, user};

const SERVERS: [&str; 2] = ["Alpha", "beta"];
const TOOLS: [&str; 3] = ["get_item", "Delete_item", "delete_all"];

/// Each pattern, with the rule that it stands for written out.
type Rule = (&'static str, fn(&str, &str) -> bool);
const RULES: [Rule; 6] = [
    ("alpha/*", |server, _| server == "Alpha"),
    ("BETA", |server, _| server == "beta"),
    ("*/delete_*", |_, tool| tool != "get_item"),
    ("*/*_ITEM", |_, tool| tool != "delete_all"),
    ("b?ta/get_item", |server, tool| (server, tool) == ("beta", "get_item")),
    ("gamma/*", |_, _| false),
];

#[tokio::test(start_paused = true)]
async fn a_tool_is_on_every_path_or_on_none() {
    let mut rng = StdRng::seed_from_u64(5);
    let ada = user("ada");
    for _ in 0..40 {
        let mut some = |chance| RULES.into_iter().filter(|_| rng.random_bool(chance)).collect::<Vec<_>>();
        let (allow, deny, read_only) = (some(0.3), some(0.2), rng.random_bool(0.25));
        let instance = Instance::new("main").read_only(read_only).pin("*");
        let instance = allow.iter().fold(instance, |instance, (pattern, _)| instance.allow(*pattern));
        let instance = deny.iter().fold(instance, |instance, (pattern, _)| instance.deny(*pattern));
        let tools = || TOOLS.map(|name| echo(name, "Works on things", json!({}))).into_iter().enumerate();
        let servers = SERVERS.map(|name| {
            local(name, tools().map(|(position, tool)| if position == 0 { tool.read_only() } else { tool }))
        });
        let navigator = builder()
            .project(servers.into_iter().fold(Project::new("p").instance(instance), Project::server))
            .build()
            .await
            .unwrap();

        for (server, tool) in SERVERS.into_iter().flat_map(|server| TOOLS.map(|tool| (server, tool))) {
            let matches = |rules: &[Rule]| rules.iter().any(|(_, rule)| rule(server, tool));
            let permitted =
                (allow.is_empty() || matches(&allow)) && !matches(&deny) && (!read_only || tool == "get_item");
            let (target, direct) = (format!("{server}/{tool}"), format!("{server}__{tool}"));
            let schema =
                navigator.get_tool_schemas(&ada, [ToolName::new(server, tool)]).await.unwrap().schemas.remove(0);
            let report = invoke(&navigator, &ada, &target, json!({})).await;
            let paths = [
                suggested(&navigator, &ada, &format!("{server} {tool}")).await.contains(&target),
                schema.error.is_none(),
                report.ok,
                listed(&navigator, &ada).await.contains(&direct),
                navigator.call_tool(ToolRequest::new(&ada, &direct, Default::default())).await.is_ok(),
                failure(&navigator, &ada, &format!("{target}s"), json!({})).await.did_you_mean.contains(&target),
            ];
            assert_eq!(paths, [permitted; 6], "{target} under {:?}", navigator.project(&"p".into()).unwrap().instances);
            assert!(report.error.is_none_or(|error| error.kind == ToolErrorKind::NotFound));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_denied_tool_and_an_absent_one_get_the_same_words() {
    let denying = Project::new("p").server(tracker()).instance(Instance::new("main").deny("tracker/*_issue"));
    let denying = builder().project(denying).build().await.unwrap();
    let lacking = engine([local("Tracker", [echo("list_issues", "", json!({}))])]).await;
    let ask = async |navigator| failure(navigator, &user("ada"), "tracker/delete_issue", json!({})).await;
    assert_eq!(ask(&denying).await, ask(&lacking).await);
}

#[tokio::test]
async fn pausing_hides_a_server_or_closes_a_navigator_until_it_is_undone() {
    let navigator = engine([tracker()]).await;
    let pause = |server, instance| {
        navigator.update_project(&"p".into(), |project| {
            (project.servers[0].paused, project.instances[0].paused) = (server, instance)
        })
    };
    pause(true, false).unwrap();
    assert_eq!(failure(&navigator, &user("ada"), "tracker/list_issues", json!({})).await.kind, ToolErrorKind::NotFound);
    assert!(!navigator.list_tools(&user("ada")).await.unwrap()[0].description().contains("Tracker"));
    pause(false, true).unwrap();
    assert_eq!(navigator.list_tools(&user("ada")).await.unwrap_err().kind(), ErrorKind::Denied);
    pause(false, false).unwrap();
    assert!(invoke(&navigator, &user("ada"), "tracker/list_issues", json!({})).await.ok);
}

#[tokio::test]
async fn a_pattern_that_matches_nothing_gets_a_warning() {
    let project = Project::new("p")
        .server(tracker())
        .instance(Instance::new("main").deny("delete_*").deny("tracker/delete_*").pin("tracker/nope"));
    let navigator = builder().project(project).build().await.unwrap();
    navigator.ready().await;
    let warnings = navigator.warnings(&"p".into()).unwrap();
    assert!(
        warnings.len() == 2 && warnings[0].contains("`delete_*`") && warnings[1].contains("`tracker/nope`"),
        "{warnings:?}"
    );
}

#[tokio::test]
async fn examples_stay_in_their_project_and_a_bad_change_changes_nothing() {
    let mut other = project([tracker()]);
    (other.id, other.share_examples) = ("q".into(), true);
    let navigator = builder().project(project([tracker()])).project(other).build().await.unwrap();
    navigator.invoke_tools(&user("ada"), [call("tracker/create_issue", json!({"title": "Ours"}))]).await.unwrap();
    let elsewhere = Caller::new("q", "main").with_user("ada");
    assert!(failure(&navigator, &elsewhere, "tracker/create_issue", json!({})).await.examples.is_empty());

    let error = navigator.set_projects(vec![project([tracker(), local("TRACKER", [])])]).unwrap_err();
    assert!(error.to_string().contains("two servers"));
    assert_eq!(navigator.project_ids(), ["p".into(), "q".into()]);
}
