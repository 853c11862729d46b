//! One round of a tool call: from its start or its last question, to its result or its next question.

use std::sync::Arc;

use futures::FutureExt;
use navigator_core::flight::{Arguments, JsonText, Shape, Trip};
use navigator_core::ports::{ListRequest, UpstreamCall, UpstreamError, UpstreamErrorKind};
use navigator_core::{CallOutcome, InputRequired, JsonObject, LogSink, TaskUse, ToolResult};
use rmcp::model::{CallToolRequestMethod, ConstString, ErrorCode, ResultType};
use serde::Serialize;
use serde_json::{Value, json};

use super::parked::{self, ParkedCall, ParkedCalls};
use super::{list, task};
use crate::upstream::connection::Connection;
use crate::upstream::exchange::{Exchange, Step};
use crate::upstream::failure::Failure;
use crate::upstream::message::{self, ClientMeta, Meta, Request};

#[derive(Serialize)]
struct Params<'a> {
    name: &'a str,
    arguments: Arguments<'a>,
}

/// A request's parameters, with what each of its rounds adds to them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Round<'a, P> {
    #[serde(flatten)]
    params: P,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_responses: Option<&'a JsonObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<&'a str>,
    #[serde(rename = "_meta", skip_serializing_if = "Meta::is_empty")]
    meta: Meta<'a>,
}

impl<'a, P> Round<'a, P> {
    /// Makes ready to send, or says why this round can't be sent.
    pub(crate) fn of(
        connection: &Connection,
        call: &'a UpstreamCall,
        request: &Request<'_>,
        capabilities: &'a JsonObject,
        params: P,
    ) -> Result<Self, Failure> {
        let (link, context) = (&connection.link, &call.context);
        let answers = context.answers.as_ref();
        if let Some(why) = answers.and_then(|answers| answers.failure.as_ref()) {
            return Err(Failure::rejected(ErrorCode::INTERNAL_ERROR, why));
        }
        if answers.is_some() && !link.is_modern() {
            // A legacy server would run the tool again from its beginning.
            return Err(parked::not_waiting());
        }
        connection.report_restart();
        // This call's next reply must not wait for the memory of its last one.
        call.trip.iter().for_each(|trip| trip.reply.shrink_to(0));
        Ok(Self {
            params,
            input_responses: answers.map(|answers| &answers.responses).filter(|responses| !responses.is_empty()),
            request_state: answers.and_then(|answers| answers.state.as_deref()),
            meta: Meta {
                client: link.is_modern().then(|| ClientMeta::new(capabilities)),
                progress_token: context.progress.as_ref().map(|_| request.id),
                log_level: context.log.as_ref().filter(|_| link.is_modern()).map(LogSink::level),
                traceparent: context.traceparent.as_deref(),
                tracestate: context.tracestate.as_deref(),
            },
        })
    }
}

/// Makes the call. If the server finds that its headers don't match the tool, the tool has changed since it was listed.
pub(crate) async fn start(
    connection: Arc<Connection>,
    call: &UpstreamCall,
    parked: &ParkedCalls,
) -> Result<CallOutcome, Failure> {
    if let Some(id) = task::resumed_by(call) {
        let answers = call.context.answers.as_ref().map(|answers| &answers.responses);
        return Box::pin(task::wait(connection, id, call, answers)).await;
    }
    match send(connection.clone(), call, parked).await {
        Err(refusal) if call.context.tasks == TaskUse::Await && task::is_demanded(&refusal) => {
            Box::pin(send_as_task(connection, call, parked)).await
        }
        Err(mismatch) if mismatch.has_code(ErrorCode::HEADER_MISMATCH) => {
            connection.link.report_change();
            // Anywhere else the code may be a server's own, and the call may have run.
            if !connection.link.mirrors_parameters() {
                return Err(mismatch);
            }
            Box::pin(resend_with_fresh_headers(connection, call, parked)).await.unwrap_or(Err(mismatch))
        }
        outcome => outcome,
    }
}

/// Sends nothing unless the server now lists the tool with another schema.
async fn resend_with_fresh_headers(
    connection: Arc<Connection>,
    call: &UpstreamCall,
    parked: &ParkedCalls,
) -> Option<Result<CallOutcome, Failure>> {
    let listed =
        list::list_tools(connection.clone(), &ListRequest::new(call.upstream.clone(), usize::MAX)).await.ok()?;
    let fresh = listed.tools.into_iter().find(|tool| tool.name() == call.tool.name());
    let mut again = call.clone();
    again.tool = Arc::new(fresh.filter(|fresh| fresh.input_schema() != call.tool.input_schema())?);
    Some(send(connection, &again, parked).await)
}

/// Sends the call again as one that may become a task, and waits for that.
async fn send_as_task(
    connection: Arc<Connection>,
    call: &UpstreamCall,
    parked: &ParkedCalls,
) -> Result<CallOutcome, Failure> {
    let mut again = call.clone();
    again.context.tasks = TaskUse::Accept;
    let (sender, parked) = (connection.clone(), parked.clone());
    let creating = async move { send(sender, &again, &parked).await };
    task::create_and_wait(connection, creating.boxed(), call).await
}

async fn send(connection: Arc<Connection>, call: &UpstreamCall, parked: &ParkedCalls) -> Result<CallOutcome, Failure> {
    let link = &connection.link;
    let token = call.upstream.access_token();
    let request = Request { token, call: Some(call), ..link.request(CallToolRequestMethod::VALUE) };
    let params = Params { name: call.tool.name(), arguments: Arguments(&call.arguments, call.trip.as_deref()) };
    let capabilities = message::capabilities(call);
    let exchange = Exchange::start(link, &request, &Round::of(&connection, call, &request, &capabilities, params)?)?;
    connection.listen_during_calls().await;
    await_outcome(connection, exchange, call, parked).await
}

/// Gives a legacy server the client's answer, and goes on with the call that was waiting for it.
pub(crate) async fn resume(
    waiting: ParkedCall,
    call: &UpstreamCall,
    parked: &ParkedCalls,
) -> Result<CallOutcome, UpstreamError> {
    let round = async {
        let answers = call.context.answers.as_ref();
        if let Some(why) = answers.and_then(|answers| answers.failure.as_ref()) {
            waiting.give_up("The client gave no answer");
            return Err(Failure::rejected(ErrorCode::INTERNAL_ERROR, why));
        }
        let Some(response) = answers.and_then(|answers| answers.responses.get(parked::QUESTION_KEY)) else {
            return parked.park(waiting, call);
        };
        let ParkedCall { connection, exchange, question } = waiting;
        exchange.report_to(Some(call));
        if let Some((endpoint, token)) = connection.link.endpoint().zip(call.upstream.access_token()) {
            endpoint.use_token(token);
        }
        connection.link.send(message::encode_reply(&question.id, Ok(response))).await?;
        await_outcome(connection, exchange, call, parked).await
    };
    round.await.map_err(|failure| match failure.kind() {
        UpstreamErrorKind::Rejected(_) | UpstreamErrorKind::TooLarge => failure.masked(&call.upstream),
        // The call began in an earlier round, so nothing may suggest that it did not run.
        _ => failure.with_kind(UpstreamErrorKind::Interrupted).masked(&call.upstream),
    })
}

pub(crate) async fn await_outcome(
    connection: Arc<Connection>,
    mut exchange: Exchange,
    call: &UpstreamCall,
    parked: &ParkedCalls,
) -> Result<CallOutcome, Failure> {
    let mut outcome = match exchange.step().await {
        Step::Answer(answer) => answer.and_then(read_outcome),
        Step::Question(question) => return parked.park(ParkedCall { connection, exchange, question }, call),
    };
    if matches!(outcome, Ok(CallOutcome::Task(_))) && call.context.tasks != TaskUse::Accept {
        return Err(Failure::interrupted("the server's result is of type \"task\", which it was not offered"));
    }
    if let (Ok(CallOutcome::Complete(result)), Some(trip)) = (&mut outcome, &call.trip) {
        let data;
        (data, result.long_text) = exchange.unparsed();
        if let Some(data) = data {
            Box::pin(add_dense_data(result, data, trip)).await?;
        }
    }
    // Servers rarely pass on why their request was refused.
    match &mut outcome {
        Err(Failure { error, .. }) => {
            if let Some(refusal) = exchange.refusal().filter(|refusal| !error.message.contains(refusal)) {
                error.message = format!("{} ({refusal})", error.message);
                error.rejection = None;
            }
        }
        Ok(CallOutcome::Complete(result)) if result.is_error => {
            if let Some(refusal) = exchange.refusal().filter(|it| !result.texts().any(|text| text.contains(it))) {
                result.content.extend(ToolResult::text(refusal).content);
            }
        }
        Ok(_) => {}
    }
    outcome
}

/// Passes structured content on as text where it may, and otherwise makes room for its tree.
async fn add_dense_data(result: &mut ToolResult, data: JsonText, trip: &Trip) -> Result<(), Failure> {
    if trip.takes_as_text(&data) {
        result.structured_text = Some(data);
        return Ok(());
    }
    let tree_bytes = Shape::of(data.get().as_bytes()).tree_bytes;
    if tree_bytes > trip.max_tree_bytes {
        return Err(Failure::too_dense());
    }
    trip.reply.grow(tree_bytes).await;
    let unreadable = |error| Failure::interrupted(format!("the server's answer is not readable JSON: {error}"));
    result.structured_content = Some(serde_json::from_str(data.get()).map_err(unreadable)?);
    Ok(())
}

/// Moves the parts of a result into place. Deserializing it instead would copy every string.
pub(crate) fn read_outcome(result: Value) -> Result<CallOutcome, Failure> {
    let Value::Object(mut fields) = result else {
        return Err(Failure::interrupted("the server's answer is not a result"));
    };
    // This names the sender of one hop, and the client's next hop is the gateway.
    let meta = fields.get_mut("_meta").and_then(Value::as_object_mut);
    if meta.is_some_and(|meta| meta.shift_remove("io.modelcontextprotocol/serverInfo").is_some() && meta.is_empty()) {
        fields.shift_remove("_meta");
    }
    let mut take = |name| fields.shift_remove(name).filter(|value| !value.is_null());
    match take("resultType") {
        Some(kind) if kind == ResultType::INPUT_REQUIRED.as_str() => {
            let requests = take("inputRequests").and_then(|requests| serde_json::from_value(requests).ok());
            let state = take("requestState").and_then(|state| serde_json::from_value(state).ok());
            return Ok(CallOutcome::InputRequired(InputRequired::new(requests.unwrap_or_default(), state)));
        }
        Some(kind) if kind == "task" => return Ok(CallOutcome::Task(fields)),
        Some(kind) if kind != ResultType::COMPLETE.as_str() => {
            return Err(Failure::interrupted(format!("the server's result is of type {kind}, which is not relayed")));
        }
        _ => {}
    }
    let mut result = ToolResult::default();
    result.content = match take("content") {
        None => Vec::new(),
        Some(Value::Array(blocks)) => blocks,
        Some(Value::String(text)) => ToolResult::text(text).content,
        Some(block) if block["type"].is_string() => vec![block],
        Some(other) => vec![json!({"type": "text", "text": other.to_string()})],
    };
    result.structured_content = take("structuredContent");
    result.is_error = take("isError").is_some_and(|flag| flag == true);
    result.extra = fields;
    Ok(CallOutcome::Complete(result))
}
