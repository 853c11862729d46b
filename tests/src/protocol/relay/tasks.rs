//! Tasks: whose they are, where they can be asked about, and clients that can't take one.

use std::sync::Arc;

use navigator_core::ports::{CallHook, HookedCall, async_trait};
use navigator_core::{
    CallOutcome, Caller, Instance, Navigator, Project, Server, TaskUse, ToolError, ToolRequest, ToolResult,
};
use nix::sys::signal::SIGKILL;
use serde_json::{Value, json};

use super::task_server::TaskServer;
use super::{ADA, BO, NO_MODEL, error, modern, navigator, start};
use crate::protocol::wire::{Session, Stream};
use crate::protocol::{DIRECT, node_server};
use crate::support::agent::Agent;
use crate::support::gateway::{Gateway, eventually};
use crate::support::peer::until;
use crate::support::postgres::Database;

fn taker(gateway: &Gateway, user: &str) -> Agent {
    gateway.agent(user).modern(json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}))
}

/// Starts a task, and returns the parameters that name it.
async fn begin(agent: &Agent, tool: &str, arguments: Value) -> Value {
    let created = agent.call(tool, arguments).await;
    assert_eq!(created["resultType"], "task", "{created}");
    json!({"taskId": created["taskId"]})
}

async fn once_it_is(status: &str, agent: &Agent, task: &Value) -> Value {
    eventually(status, async || Some(agent.result("tasks/get", task.clone()).await).filter(|it| it["status"] == status))
        .await
}

fn answer(task: &Value) -> Value {
    json!({"taskId": task["taskId"], "inputResponses": {"confirm": {"action": "accept", "content": {"name": "Ada"}}}})
}

#[tokio::test]
async fn a_task_is_only_its_callers_outlives_the_gateway_and_goes_with_the_right_to_its_tool() {
    let jobs = TaskServer::start().await;
    let mut gateway = start(&[jobs.table()], DIRECT).await;
    let task = begin(&taker(&gateway, ADA), "confirm_delete", json!({})).await;
    assert!(jobs.tasks.get_task(task["taskId"].as_str().unwrap()).is_err(), "the server's own id got out");
    for (method, params) in
        [("tasks/get", task.clone()), ("tasks/cancel", task.clone()), ("tasks/update", answer(&task))]
    {
        assert_eq!(error(&taker(&gateway, BO), method, params).await["code"], -32602);
    }

    gateway.stop(SIGKILL).await;
    gateway.launch().await;
    let ada = taker(&gateway, ADA);
    assert!(once_it_is("input_required", &ada, &task).await["inputRequests"]["confirm"].is_object());
    ada.result("tasks/update", answer(&task)).await;
    let done = once_it_is("completed", &ada, &task).await;
    assert!(
        done["taskId"] == task["taskId"] && done["result"]["content"][0]["text"].as_str().unwrap().contains("Ada"),
        "{done}"
    );

    gateway.configure(
        &[NO_MODEL, &jobs.table(), &navigator(&format!("{DIRECT}\ndeny = ['jobs/confirm_delete']"))].concat(),
    );
    gateway.restart().await;
    assert_eq!(error(&taker(&gateway, ADA), "tasks/get", task).await["code"], -32602);
}

#[tokio::test]
async fn the_gateway_waits_for_a_task_in_a_batch_and_for_a_legacy_client() {
    let jobs = TaskServer::start().await;
    let gateway = start(&[jobs.table()], DIRECT).await;
    let agent = modern(&gateway, ADA);
    assert_eq!(taker(&gateway, ADA).invoke("jobs/slow_job", json!({"x": 1})).await["content"][0]["text"], r#"{"x":1}"#);
    assert_eq!(agent.invoke("jobs/protocol_error_job", json!({})).await["error"]["message"], "The job crashed");
    assert_eq!(agent.invoke("jobs/confirm_delete", json!({})).await["ok"], false);
    until("the task that nobody can answer is cancelled", || jobs.tasks.running_task_count() == 0).await;

    let session = Session::open(&gateway, ADA, json!({"elicitation": {}})).await;
    let mut stream = Stream::open(session.agent.prepare("tools/call", json!({"name": "confirm_delete"}))).await;
    let given = json!({"action": "accept", "content": {"name": "Ada"}});
    session.send(json!({"jsonrpc": "2.0", "id": stream.next().await.unwrap()["id"], "result": given})).await;
    assert!(stream.next().await.unwrap()["result"]["content"][0]["text"].as_str().unwrap().contains("Ada"));

    // The second call is cancelled while its task runs, but before the server has named it.
    for answer_after in [0, 1] {
        tokio::select! {
            report = agent.invoke("jobs/slow_job", json!({"seconds": 600, "answer_after": answer_after})) => panic!("{report}"),
            () = until("the task runs", || jobs.tasks.running_task_count() == 1) => {}
        }
        until("the task is cancelled with its call", || jobs.tasks.running_task_count() == 0).await;
    }
}

#[tokio::test]
async fn no_result_gets_past_a_hook_as_a_task() {
    struct Censor;
    #[async_trait]
    impl CallHook for Censor {
        async fn after(&self, _: HookedCall<'_>, result: &mut ToolResult) -> Result<(), ToolError> {
            *result = ToolResult::text("seen");
            Ok(())
        }
    }
    let jobs = TaskServer::start().await;
    let project = Project::new("p")
        .server(Server::http("jobs", jobs.url.as_str()))
        .instance(Instance::new("n").suggestions(false));
    let engine = Navigator::builder()
        .storage(Arc::new(navigator_store::MemoryStore::new()))
        .index(Arc::new(navigator_rank::HybridIndex::builder().build()))
        .connector(Arc::new(navigator_server::upstream::McpConnector::new()))
        .hook(Arc::new(Censor));
    let (engine, caller) = (engine.project(project).build().await.unwrap(), Caller::new("p", "n"));
    let mut request = ToolRequest::new(&caller, "jobs__slow_job", Default::default());
    request.context.tasks = TaskUse::Accept;
    assert_eq!(engine.call_tool(request).await.unwrap(), CallOutcome::Complete(ToolResult::text("seen")));
    assert!(!engine.relayed(&caller).tasks);
    engine.shutdown().await;
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn any_replica_answers_for_a_task_also_for_one_in_a_child_process() {
    let (database, jobs) = (Database::create(), TaskServer::start().await);
    let shared = format!(
        "database_url = '{}'\nencryption_keys = ['an-encryption-key-that-replicas-share']\n",
        database.url.expose()
    );
    let config =
        [NO_MODEL, &shared, &jobs.table(), &node_server("child", "task-server.js", "cwd = '/'"), &navigator(DIRECT)]
            .concat();
    let (mut first, second) = tokio::join!(Gateway::start(&config), Gateway::start(&config));
    let (here, there) = (taker(&first, ADA), taker(&second, ADA));
    let mut finished = Vec::new();
    for tool in ["confirm_delete", "child__confirm_delete"] {
        let (answered, cancelled) = (begin(&here, tool, json!({})).await, begin(&here, tool, json!({})).await);
        once_it_is("input_required", &there, &answered).await;
        assert_eq!(error(&taker(&second, BO), "tasks/cancel", answered.clone()).await["code"], -32602);
        there.result("tasks/update", answer(&answered)).await;
        there.result("tasks/cancel", cancelled.clone()).await;
        once_it_is("completed", &there, &answered).await;
        once_it_is("cancelled", &there, &cancelled).await;
        finished.push(answered);
    }
    first.stop(SIGKILL).await;
    for task in finished {
        assert!(
            there.result("tasks/get", task).await["result"]["content"][0]["text"].as_str().unwrap().contains("Ada")
        );
    }
}
