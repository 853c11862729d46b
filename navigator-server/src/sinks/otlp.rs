//! Sends events to an OpenTelemetry collector.

use std::time::Duration;

use async_trait::async_trait;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use navigator_core::ports::EventSink;
use navigator_core::{Error, Event, EventId, Result, Secret};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use parking_lot::Mutex;
use prost::Message as _;
use url::Url;

use super::span::{span, text};

const SPANS_PER_REQUEST: usize = 512;
const TIMEOUT: Duration = Duration::from_secs(10);
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Exports each event as an OpenTelemetry span, over OTLP/HTTP with protobuf.
///
/// A span joins the trace of the client's `traceparent`, and is the parent of the upstream's. Traces that the client
/// does not sample are left out, and so are parameters and results.
pub struct OtlpSink {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    service_name: String,
    /// The last event that the collector has. The engine repeats a whole batch after a failure in its middle.
    sent: Mutex<Option<EventId>>,
}

impl OtlpSink {
    /// A sink for a collector's base URL, such as `http://127.0.0.1:4318`. `/v1/traces` is added unless it is there.
    pub fn new(endpoint: &str) -> Result<Self> {
        let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| Error::invalid("the collector's `endpoint` must be an http or https URL"))?;
        url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/').trim_end_matches("/v1/traces")));
        let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build();
        Ok(Self {
            client: client.map_err(|error| Error::unavailable(format!("can't make an HTTP client: {error}")))?,
            url,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"))]),
            service_name: "navigator".to_owned(),
            sent: Mutex::default(),
        })
    }

    /// Sets `service.name`. The default is `navigator`.
    #[must_use]
    pub fn service_name(mut self, name: impl Into<String>) -> Self {
        self.service_name = name.into();
        self
    }

    /// Adds a header to every request, such as a vendor's API key.
    pub fn header(mut self, name: &str, value: &Secret) -> Result<Self> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok());
        let (name, mut value) = header.ok_or_else(|| Error::invalid(format!("the header `{name}` is not valid")))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self)
    }

    async fn export(&self, spans: Vec<Span>) -> Result<()> {
        let (count, request) = (spans.len(), self.client.post(self.url.clone()).headers(self.headers.clone()));
        let response = request.body(self.envelope(spans).encode_to_vec()).send().await;
        let unreachable = |error: reqwest::Error| {
            Error::unavailable("the OpenTelemetry collector can't be reached").with_source(error.without_url())
        };
        match response.map_err(unreachable)?.status() {
            status if status.is_success() => {}
            // These would be refused again, and would hold up all that follow.
            status @ (StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) => {
                tracing::warn!(%status, spans = count, "the OpenTelemetry collector refused spans, which are lost");
            }
            status => return Err(Error::unavailable(format!("the OpenTelemetry collector answered {status}"))),
        }
        Ok(())
    }

    fn envelope(&self, spans: Vec<Span>) -> ExportTraceServiceRequest {
        let attributes = vec![text("service.name", &self.service_name), text("service.version", VERSION)];
        let scope = InstrumentationScope { name: "navigator".into(), version: VERSION.into(), ..Default::default() };
        ExportTraceServiceRequest {
            resource_spans: vec![ResourceSpans {
                resource: Some(Resource { attributes, ..Default::default() }),
                scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }],
                ..Default::default()
            }],
        }
    }
}

#[async_trait]
impl EventSink for OtlpSink {
    async fn record(&self, events: &[Event]) -> Result<()> {
        let sent = *self.sent.lock();
        let done = events.iter().position(|event| Some(event.id) == sent).map_or(0, |position| position + 1);
        for events in events[done..].chunks(SPANS_PER_REQUEST) {
            let spans: Vec<_> = events.iter().filter_map(span).collect();
            if !spans.is_empty() {
                self.export(spans).await?;
            }
            *self.sent.lock() = events.last().map(|event| event.id);
        }
        Ok(())
    }

    fn exports_spans(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for OtlpSink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OtlpSink").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}
