//! The one way from a call, a listing or a relayed request to the engine, whatever its transport and era.

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use http::HeaderMap;
use navigator_core::flight::{Hold, JsonText};
use navigator_core::{
    CallContext, CallOutcome, Caller, InputAnswers, JsonObject, LogLevel, Navigator, RelayRequest, ToolRequest,
    write_json,
};
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, RequestId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::changes::Subscriptions;
use super::message::{CAPABILITIES, Call, Relayed, ToolsRequest};
use super::questions::{self, Question};
use super::{call, notices, relay};

const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// A shorter reply is not worth counting while it is sent.
const UNCOUNTED_BYTES: usize = 64 << 10;
const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

/// Who sent a request, and what its transport lets it hear.
#[derive(Clone, Copy)]
pub(super) struct Client<'a> {
    pub(super) caller: &'a Caller,
    /// Absent over stdio.
    pub(super) headers: Option<&'a HeaderMap>,
    /// Present in a session and over stdio.
    pub(super) profile: Option<&'a Mutex<Profile>>,
    /// Whether notices and questions can reach it before its answer.
    pub(super) listens: bool,
}

/// What a legacy client has said about itself. A modern one says it in each request.
#[derive(Default)]
pub(super) struct Profile {
    /// The start of the name in its `clientInfo`.
    pub(super) name: String,
    pub(super) capabilities: JsonObject,
    /// Until it sets one, it gets no log messages.
    pub(super) log_level: Option<LogLevel>,
    pub(super) subscriptions: Subscriptions,
}

/// What a request yields, for its transport to deliver.
pub(super) enum Step {
    /// A JSON-RPC message that goes ahead of the answer.
    Message(String),
    /// Only a client with a [`Profile`] is asked one.
    Question(Box<Question>),
    /// The last step.
    Done(Reply),
}

pub(super) type Steps = BoxStream<'static, Step>;

/// The JSON-RPC response to a request.
pub(super) struct Reply {
    json: Vec<u8>,
    hold: Hold,
    /// Whether a modern client lacks a capability, for which HTTP has a status of its own.
    pub(super) is_bad_request: bool,
}

impl Reply {
    fn new(id: &RequestId, answer: Result<Value, ErrorData>, modern: bool, hold: Hold) -> Self {
        let is_bad_request =
            modern && answer.as_ref().is_err_and(|error| error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY);
        let json = match answer {
            Ok(result) => response(id, "result", &result, None),
            Err(error) => response(id, "error", &json!(error), None),
        };
        Self { json, hold, is_bad_request }
    }

    fn to_call(id: &RequestId, mut outcome: navigator_core::Result<CallOutcome>, modern: bool, hold: Hold) -> Self {
        let (dense, is_first_text, long_text) = match &mut outcome {
            Ok(CallOutcome::Complete(result)) => {
                (call::dense_data(result, modern), result.first_text_is_structured, result.long_text.take())
            }
            _ => (None, false, None),
        };
        let result = match outcome.map_err(call::error).and_then(|outcome| call::result(outcome, modern)) {
            Ok(result) => result,
            refusal => return Self::new(id, refusal, modern, hold),
        };
        let data =
            if is_first_text { result["content"][0]["text"].as_str() } else { dense.as_ref().map(JsonText::get) };
        let json = response(id, "result", &result, data);
        let json = long_text.map(|long| long.restore(&json, is_first_text)).unwrap_or(json);
        Self { json, hold, is_bad_request: false }
    }

    /// The reply as `frame` makes it ready to send. Its memory stays counted for as long as these bytes last.
    pub(super) fn into_bytes(self, frame: impl FnOnce(Vec<u8>) -> Bytes) -> Bytes {
        held(frame(self.json), self.hold)
    }
}

/// A JSON-RPC response. `data` is JSON already, and becomes the outcome's structured content.
fn response(id: &RequestId, field: &str, outcome: &Value, data: Option<&str>) -> Vec<u8> {
    // The same data mostly stands in a text block too, with its escapes escaped.
    let mut json = Vec::with_capacity(data.map_or(0, |data| data.len() * 5 / 2) + 1024);
    json.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
    // Writing to memory can't fail.
    let _ = serde_json::to_writer(&mut json, id);
    [",\"", field, "\":"].iter().for_each(|part| json.extend_from_slice(part.as_bytes()));
    write_json(outcome, &mut json);
    if let Some(data) = data {
        json.pop();
        [r#","structuredContent":"#, data, "}"].iter().for_each(|part| json.extend_from_slice(part.as_bytes()));
    }
    json.push(b'}');
    json
}

/// Bytes that keep as much of a hold as they need.
pub(super) fn held(bytes: Bytes, hold: Hold) -> Bytes {
    struct Held(Bytes, #[expect(dead_code, reason = "it is there to be dropped")] Hold);

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    hold.shrink_to(bytes.len());
    if bytes.len() <= UNCOUNTED_BYTES { bytes } else { Bytes::from_owner(Held(bytes, hold)) }
}

/// Serves a request. It runs while its steps are read, and dropping them cancels it.
pub(super) fn dispatch(navigator: &Navigator, request: ToolsRequest, hold: Hold, client: Client<'_>) -> Steps {
    let (navigator, modern) = (navigator.clone(), request.is_modern());
    let ToolsRequest { id, meta, call, relayed } = request;
    if let Some(Relayed { method, params }) = relayed {
        let mut request = RelayRequest::new(client.caller, method, params);
        let wanted = client.fill(&mut request.context, &meta, &hold, modern);
        return dispatch_relayed(navigator, request, wanted, modern, move |answer| {
            Reply::new(&id, answer, modern, hold)
        });
    }
    let Some(Call { name, arguments, arguments_text, input_responses, request_state }) = call else {
        let caller = client.caller.clone();
        let listing = async move { Reply::new(&id, call::list(&navigator, &caller, modern).await, modern, hold) };
        return listing.map(Step::Done).into_stream().boxed();
    };

    let mut request = ToolRequest::new(client.caller, name, arguments);
    request.arguments_text = arguments_text;
    request.context.answers = answers(input_responses, request_state);
    let wanted = client.fill(&mut request.context, &meta, &hold, modern);
    wanted.follow(request, async move |request, asker| {
        let outcome = match asker {
            Some(asker) => Box::pin(questions::converse(&navigator, request, asker)).await,
            None => navigator.call_tool(request).await,
        };
        Reply::to_call(&id, outcome, modern, hold)
    })
}

fn dispatch_relayed(
    navigator: Navigator,
    mut request: RelayRequest,
    wanted: notices::Wanted,
    modern: bool,
    reply: impl FnOnce(Result<Value, ErrorData>) -> Reply + Send + 'static,
) -> Steps {
    if let Err(refusal) = relay::check(&navigator, &request, modern) {
        return futures::stream::iter([Step::Done(reply(Err(refusal)))]).boxed();
    }
    let method = request.method;
    let mut take = |field| request.params.shift_remove(field).unwrap_or_default();
    let state = serde_json::from_value(take("requestState")).ok();
    // Those of `tasks/update` answer a task, and repeat no request.
    if !method.is_about_task() {
        request.context.answers = answers(serde_json::from_value(take("inputResponses")).ok(), state);
    }
    let uri = request.params.get("uri").and_then(Value::as_str).map(str::to_owned);
    wanted.follow(request, async move |request, asker| {
        let outcome = match asker {
            Some(asker) => Box::pin(questions::converse(&navigator, request, asker)).await,
            None => navigator.relay(request).await,
        };
        let outcome = outcome.map_err(|failure| relay::error(failure, uri.as_deref(), modern));
        reply(outcome.and_then(|outcome| relay::result(method, outcome, modern)))
    })
}

fn answers(responses: Option<JsonObject>, state: Option<String>) -> Option<InputAnswers> {
    (responses.is_some() || state.is_some()).then(|| InputAnswers::new(responses.unwrap_or_default(), state))
}

impl Client<'_> {
    /// Puts what the client has said of itself into a request's context, and returns what it wants to hear.
    fn fill(self, context: &mut CallContext, meta: &JsonObject, hold: &Hold, modern: bool) -> notices::Wanted {
        let profile = self.profile.filter(|_| !modern && self.listens).map(|it| it.lock());
        let (name, log_level) = profile.as_ref().map(|it| (it.name.as_str(), it.log_level)).unzip();
        let trace = |name: &str| {
            let header = || self.headers?.get(name)?.to_str().ok();
            meta.get(name).and_then(Value::as_str).or_else(header).filter(|text| text.len() <= 512).map(str::to_owned)
        };
        // A legacy client without a session has only its `User-Agent` to go by.
        let user_agent = self.headers.and_then(|headers| headers.get(http::header::USER_AGENT)?.to_str().ok());
        let in_request = meta.get(CLIENT_INFO).and_then(|info| info["name"].as_str());
        context.recognize_client([in_request, name, user_agent].into_iter().flatten());
        context.flight.hold = Some(hold.clone());
        context.capabilities = match &profile {
            Some(profile) => profile.capabilities.clone(),
            None => questions::answerable(meta.get(CAPABILITIES).filter(|_| modern)),
        };
        context.tasks = relay::task_use(meta.get(CAPABILITIES), modern);
        (context.traceparent, context.tracestate) = (trace("traceparent"), trace("tracestate"));

        let asked = |key| meta.get(key).filter(|_| self.listens);
        notices::Wanted {
            progress: asked("progressToken").filter(|token| token.is_string() || token.is_number()).cloned(),
            log: asked(LOG_LEVEL).and_then(|level| LogLevel::deserialize(level).ok()).or(log_level.flatten()),
            questions: !modern && !context.capabilities.is_empty(),
        }
    }
}
