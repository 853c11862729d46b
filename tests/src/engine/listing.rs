//! What `tools/list` shows a model.

use navigator_core::{ErrorKind, Instance, Project, ToolRequest};
use serde_json::{Value, json};

use super::{builder, echo, engine, listed, local, over_json, project, tracker, user};
use crate::support::programs::repository;

const META: [&str; 3] = ["suggest_tools", "get_tool_schemas", "invoke_tools"];

#[tokio::test]
async fn the_definitions_match_their_snapshot() {
    let mut project = project([tracker()]);
    project.instances[0].in_chat_auth = Some(true);
    let navigator = builder().project(project).build().await.unwrap();
    let tools = format!("{:#}\n", json!(navigator.list_tools(&user("ada")).await.unwrap()));

    let snapshot = repository("tests/fixtures/meta-tools.json");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&snapshot, &tools).unwrap();
    }
    assert_eq!(tools, std::fs::read_to_string(snapshot).unwrap(), "if this is meant, run with UPDATE_SNAPSHOTS=1");
    assert!(!["$ref", "anyOf", "oneOf", "allOf", "\"null\""].iter().any(|keyword| tools.contains(keyword)));
}

#[tokio::test]
async fn the_description_names_the_servers_up_to_a_bound() {
    let navigator = engine((0..300).map(|number| local(&format!("server-{number}"), []))).await;
    let tools = navigator.list_tools(&user("ada")).await.unwrap();
    let description = tools[0].description();
    assert!(
        description.contains("server-0, server-1, ") && description.ends_with(" more.") && description.len() <= 1024
    );
}

#[tokio::test]
async fn only_pinned_tools_can_be_called_by_name_while_suggestions_are_on() {
    let project = Project::new("p").server(tracker()).instance(Instance::new("main").pin("tracker/create_*"));
    let navigator = builder().project(project).build().await.unwrap();
    assert_eq!(listed(&navigator, &user("ada")).await, [&META[..], &["Tracker__create_issue"]].concat());
    assert_eq!(
        over_json(&navigator, "Tracker__create_issue", json!({"title": "x"})).await.texts().collect::<String>(),
        r#"{"title":"x"}"#
    );

    let refused = over_json(&navigator, "Tracker__create_issue", json!({})).await;
    let error: Value = serde_json::from_str(refused.texts().next().unwrap()).unwrap();
    assert_eq!((refused.is_error, &error["error"]["kind"]), (true, &json!("invalid_parameters")));
    let unlisted =
        navigator.call_tool(ToolRequest::new(&user("ada"), "Tracker__list_issues", Default::default())).await;
    assert_eq!(unlisted.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn adding_a_server_renames_nothing_and_a_collision_is_reported() {
    let server = |name: &str, prefix: Option<&str>| {
        let mut server = local(name, ["search", "invoke_tools", "a.b"].map(|tool| echo(tool, name, json!({}))));
        server.prefix = prefix.map(str::to_owned);
        server
    };
    let project = Project::new("p")
        .server(server("one", None))
        .server(server("two", Some("")))
        .instance(Instance::new("main").suggestions(false));
    let navigator = builder().project(project).build().await.unwrap();
    let before = listed(&navigator, &user("ada")).await;
    assert_eq!(before[..4], ["get_tool_schemas", "invoke_tools", "one__search", "one__invoke_tools"]);
    assert!(before[4].starts_with("one__a_b_") && !over_json(&navigator, &before[4], json!({})).await.is_error);

    navigator.update_project(&"p".into(), |project| project.servers.push(server("three", Some("")))).unwrap();
    let after = navigator.list_tools(&user("ada")).await.unwrap();
    assert!(after.iter().map(|tool| tool.name()).take(before.len()).eq(&before));
    assert!(after.iter().filter(|tool| tool.name() == "search").map(|tool| tool.description()).eq(["two"]));
    let warnings = navigator.warnings(&"p".into()).unwrap().join("\n");
    assert!(
        warnings.contains("`three/search` is not listed") && warnings.contains("`two/invoke_tools` is not listed"),
        "{warnings}"
    );
}
