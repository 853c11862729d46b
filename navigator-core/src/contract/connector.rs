//! The suite for [`UpstreamConnector`].

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::ports::{ListRequest, ToolList, Upstream, UpstreamCall, UpstreamConnector, UpstreamErrorKind};
use crate::{CallOutcome, Caller, ProgressSink, Tool, ToolResult};

const PATIENCE: Duration = Duration::from_secs(60);

/// Checks an [`UpstreamConnector`], and shuts it down. `upstream` has to lead to a fresh server with these tools, in
/// this order, that announces changes to its list:
///
/// | Tool | Does |
/// |---|---|
/// | `echo` | Returns its arguments as structured content |
/// | `fail` | Returns an error result with the text `it failed` |
/// | `reject` | Answers with the JSON-RPC error -32602, `it was rejected` |
/// | `wait` | Reports progress 1 of 2, then runs until it is cancelled |
/// | `waits` | Returns `{"started": n, "cancelled": n}` for the calls of `wait` |
/// | `grow` | Adds the tool `grown`, and announces the change |
pub async fn upstream_connector(connector: &dyn UpstreamConnector, upstream: Upstream) {
    let subject = Subject { connector, upstream };
    let checks = [
        ("listing", subject.lists_in_order_up_to_the_cap().boxed()),
        ("values", subject.keeps_values_and_parallel_calls_apart().boxed()),
        ("failures", subject.tells_tool_errors_from_rejections().boxed()),
        ("cancellation", subject.relays_progress_and_cancellation().boxed()),
        ("list changes", subject.reports_list_changes().boxed()),
        ("disconnecting", subject.connects_again_after_a_disconnect().boxed()),
        ("shutdown", connector.shutdown()),
    ];
    for (name, check) in checks {
        assert!(tokio::time::timeout(PATIENCE, check).await.is_ok(), "the check of {name} did not finish");
    }
}

struct Subject<'a> {
    connector: &'a dyn UpstreamConnector,
    upstream: Upstream,
}

impl Subject<'_> {
    async fn list(&self, max_tools: usize) -> ToolList {
        self.connector.list_tools(ListRequest::new(self.upstream.clone(), max_tools)).await.expect("a tool list")
    }

    fn call(&self, tool: &str, arguments: Value) -> UpstreamCall {
        let caller = Caller::new(&self.upstream.account.project, "contract");
        let tool = Arc::new(Tool::new(tool, "", json!({"type": "object"})));
        UpstreamCall::new(caller, self.upstream.clone(), tool, arguments.as_object().cloned().unwrap_or_default())
    }

    async fn result(&self, tool: &str, arguments: Value) -> ToolResult {
        match self.connector.call_tool(self.call(tool, arguments)).await {
            Ok(CallOutcome::Complete(result)) => result,
            other => panic!("`{tool}` gave {other:?}"),
        }
    }

    async fn lists_in_order_up_to_the_cap(&self) {
        let whole = self.list(6).await;
        let names: Vec<_> = whole.tools.iter().map(Tool::name).collect();
        assert_eq!(names, ["echo", "fail", "reject", "wait", "waits", "grow"]);
        let cut = self.list(2).await;
        assert_eq!(cut.tools, whole.tools[..2]);
        assert!(cut.warnings.len() > whole.warnings.len(), "a list that is cut short says so");
    }

    async fn keeps_values_and_parallel_calls_apart(&self) {
        let calls = (0..20).map(|n| async move {
            let sent = json!({"z": n, "big": u64::MAX, "a": i64::MIN, "text": "é\n\"😀", "in": {"y": 0.1, "x": null}});
            let result = self.result("echo", sent.clone()).await;
            // As text, so that the order of keys counts.
            assert_eq!(result.structured_content.unwrap_or_default().to_string(), sent.to_string());
        });
        join_all(calls).await;
    }

    async fn tells_tool_errors_from_rejections(&self) {
        let failed = self.result("fail", json!({})).await;
        assert!(failed.is_error);
        assert_eq!(failed.texts().collect::<Vec<_>>(), ["it failed"]);
        let rejected = self.connector.call_tool(self.call("reject", json!({}))).await.expect_err("a rejection");
        assert_eq!(rejected.kind, UpstreamErrorKind::Rejected(-32602));
        assert!(rejected.message.contains("it was rejected"), "the server's words are kept: {rejected}");
    }

    async fn relays_progress_and_cancellation(&self) {
        let (sender, mut reports) = mpsc::channel(1);
        let mut call = self.call("wait", json!({}));
        call.context.progress = Some(ProgressSink::new(move |report| drop(sender.try_send(report))));
        tokio::select! {
            outcome = self.connector.call_tool(call) => panic!("`wait` ended with {outcome:?}"),
            Some(report) = reports.recv() => assert_eq!((report.progress, report.total), (1.0, Some(2.0))),
        }
        loop {
            let waits = self.result("waits", json!({})).await.structured_content.unwrap_or_default();
            assert_eq!(waits["started"], 1, "the call is sent once");
            if waits["cancelled"] == 1 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn reports_list_changes(&self) {
        let mut changes = self.connector.list_changes();
        self.result("grow", json!({})).await;
        assert_eq!(changes.next().await.as_ref(), Some(&self.upstream.account));
        assert!(self.list(100).await.tools.iter().any(|tool| tool.name() == "grown"), "lists are not cached");
    }

    async fn connects_again_after_a_disconnect(&self) {
        let account = &self.upstream.account;
        self.connector.disconnect(&account.project, &account.server, Some(&account.owner)).await;
        assert!(!self.result("echo", json!({})).await.is_error);
    }
}
