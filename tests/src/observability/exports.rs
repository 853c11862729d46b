//! Prometheus, logs and OpenTelemetry.

use std::sync::Arc;
use std::time::SystemTime;

use axum::routing::post;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use navigator_core::ports::EventSink as _;
use navigator_core::{Event, EventKind};
use navigator_server::sinks::OtlpSink;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message as _;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{ADA, Operator};
use crate::engine::{Recorded, builder, echo, invoke, local, user};
use crate::support::agent::tool_call;
use crate::support::gateway::{ADMIN_TOKEN, Gateway, NO_MODEL, eventually, navigator, server};
use crate::support::peer::Peer;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CLIENT_SPAN: &str = "00f067aa0ba902b7";

/// One request: its headers, and the spans that were accepted.
type Export = (HeaderMap, Vec<Span>);

/// An OTLP collector on loopback.
struct Collector {
    url: String,
    received: Arc<Mutex<Vec<Export>>>,
    _serving: AbortOnDropHandle<()>,
}

impl Collector {
    /// `status` answers the request with this number.
    async fn start(status: fn(usize) -> StatusCode) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let export = move |headers: HeaderMap, body: Bytes| {
            let (request, mut log) = (ExportTraceServiceRequest::decode(body).unwrap(), log.lock());
            let status = status(log.len());
            let scopes = request.resource_spans.into_iter().flat_map(|resource| resource.scope_spans);
            log.push((headers, scopes.flat_map(|scope| scope.spans).filter(|_| status.is_success()).collect()));
            std::future::ready(status)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/v1/traces", post(export));
        let serving = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, received, _serving: AbortOnDropHandle::new(serving) }
    }

    fn spans(&self) -> Vec<Span> {
        self.received.lock().iter().flat_map(|(_, spans)| spans.clone()).collect()
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[tokio::test]
async fn metrics_name_no_user_and_nothing_that_an_agent_invents() {
    let own = Arc::new(Recorded::default());
    let operator = Operator::of(builder().background_work(false).event_sink(own.clone())).await;
    let (navigator, odd) =
        (&operator.navigator, local("odd", [echo("say \"hi\"\\", "Odd", json!({"type": "object"}))]));
    navigator.update_project(&"p".into(), |project| project.servers.push(odd.clone())).unwrap();
    for target in ["tracker/list_issues", "TRACKER/list_issues", "odd/say \"hi\"\\"] {
        assert!(invoke(navigator, &user(ADA), target, json!({})).await.ok);
    }
    for number in 0..20 {
        for server in [&format!("invented-{number}"), "tracker", "chat"] {
            invoke(navigator, &user(ADA), &format!("{server}/invented-{number}"), json!({})).await;
        }
    }
    navigator.flush().await;
    let text = operator.metrics().await;
    let calls = r#"navigator_tool_calls_total{project="p",navigator="main","#;
    for line in [
        &format!(r#"{calls}server="Tracker",tool="list_issues",outcome="ok"}} 2"#),
        &format!(r#"{calls}server="odd",tool="say \"hi\"\\",outcome="ok"}} 1"#),
        &format!(r#"{calls}server="Tracker",tool="(other)",outcome="not_found"}} 20"#),
        &format!(r#"{calls}server="(other)",tool="(other)",outcome="not_found"}} 20"#),
        &format!(r#"{calls}server="chat",tool="(other)",outcome="authentication"}} 20"#),
        r#"navigator_overhead_seconds_count{project="p"} 63"#,
        r#"navigator_server_up{project="p",server="Tracker"} 1"#,
    ] {
        assert!(text.lines().any(|other| other == line), "{line} is not in\n{text}");
    }
    assert!(!text.contains("invented") && !text.contains(ADA));
    // The store, the metrics and an app's own sink all have the same events.
    assert_eq!(operator.get("/analytics").await["tool_calls"], 63);
    assert_eq!(own.0.lock().iter().filter(|event| event.kind == EventKind::ToolCall).count(), 63);
}

#[tokio::test]
async fn one_call_reaches_the_log_the_metrics_and_the_collector_in_the_clients_trace() {
    let (peer, collector) = (Peer::legacy(), Collector::start(|_| StatusCode::OK).await);
    let otel = format!("[otel]\nendpoint = \"{}\"\nheaders.x-team = \"a-team-key\"\n", collector.url);
    let down = "[projects.p.servers.down]\ncommand = \"./no-such-program\"\n";
    let config = format!("{NO_MODEL}log_events = true\n{otel}{down}{}{}", server("s", &peer, ""), navigator(""));
    let mut gateway = Gateway::prepare(&config).env("NAVIGATOR_LOG_FORMAT", "json");
    gateway.launch().await;
    let traced = |flags| gateway.agent(ADA).header("traceparent", &format!("00-{TRACE}-{CLIENT_SPAN}-{flags}"));
    traced("00").invoke("s/echo", json!({})).await;
    let calls = [tool_call("s/echo", json!({"text": "confidential"})), tool_call("s/missing", json!({}))];
    traced("01").call("invoke_tools", json!({"tool_calls": calls})).await;

    let spans = eventually("the spans arrive", async || Some(collector.spans()).filter(|spans| spans.len() >= 3)).await;
    let named = |tool| spans.iter().find(|span| span.name == format!("tools/call {tool}")).unwrap();
    let (batch, echo, missing) = (named("invoke_tools"), named("echo"), named("missing"));
    assert!(spans.len() == 3 && spans.iter().all(|span| hex(&span.trace_id) == TRACE));
    assert_eq!(hex(&batch.parent_span_id), CLIENT_SPAN);
    assert_eq!([&echo.parent_span_id, &missing.parent_span_id], [&batch.span_id; 2]);
    assert!(echo.status.is_none() && missing.status.as_ref().unwrap().message.contains("missing"));
    assert_eq!(
        peer.requests("tools/call")[1].header("traceparent"),
        Some(&*format!("00-{TRACE}-{}-01", hex(&echo.span_id)))
    );
    assert_eq!(collector.received.lock()[0].0["x-team"], "a-team-key");

    let logged = eventually("the call is logged", async || {
        let log = gateway.log();
        log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find(|line| line["tool"] == "missing")
    });
    let logged = logged.await;
    assert_eq!(["message", "user", "outcome"].map(|name| logged[name].clone()), ["tool_call", ADA, "not_found"]);
    let exported = format!("{}{spans:?}", gateway.log());
    assert!(!exported.contains("confidential") && !exported.contains("a-team-key"));

    eventually("the metrics have it", async || {
        let response = gateway.request(Method::GET, "/metrics").bearer_auth(ADMIN_TOKEN).send().await.unwrap();
        let text = response.text().await.unwrap();
        (text.contains(r#"tool="echo",outcome="ok"} 2"#) && text.contains(r#"up{project="p",server="down"} 0"#))
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn without_an_exporter_the_upstream_gets_the_clients_own_traceparent() {
    let (peer, traceparent) = (Peer::legacy(), format!("00-{TRACE}-{CLIENT_SPAN}-01"));
    let gateway = Gateway::start(&format!("{NO_MODEL}{}{}", server("s", &peer, ""), navigator(""))).await;
    gateway.agent(ADA).header("traceparent", &traceparent).invoke("s/echo", json!({})).await;
    assert_eq!(peer.requests("tools/call")[0].header("traceparent"), Some(&*traceparent));
}

#[tokio::test]
async fn a_collector_that_fails_in_the_middle_of_a_batch_gets_each_span_once() {
    let collector =
        Collector::start(|number| if number == 1 { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }).await;
    let sink = OtlpSink::new(&format!("{}/v1/traces", collector.url)).unwrap();
    let events: Vec<_> = (0..1200).map(|_| Event::new(EventKind::SuggestTools, user(ADA), SystemTime::now())).collect();
    assert!(sink.record(&events).await.unwrap_err().to_string().contains("503"));
    sink.record(&events).await.unwrap();
    assert!(
        collector.spans().iter().map(|span| hex(&span.trace_id)).eq(events.iter().map(|event| event.id.to_string()))
    );
}
