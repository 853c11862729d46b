//! The results of calls and listings as each era writes them. They stay raw JSON, because rmcp's types would drop the
//! fields and refuse the content blocks that they don't know.

use std::sync::Arc;

use navigator_core::flight::JsonText;
use navigator_core::{CallOutcome, Caller, Error, ErrorKind, InputRequired, JsonObject, Navigator, Tool, ToolResult};
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::questions;

/// Errors about the gateway's own request to a server. A client would take them for a fault in its request.
pub(super) const OF_ONE_HOP: [ErrorCode; 5] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
];

/// The `result` of a `tools/call`.
pub(super) fn result(outcome: CallOutcome, modern: bool) -> Result<Value, ErrorData> {
    let mut result = match outcome {
        CallOutcome::Complete(result) => result,
        CallOutcome::InputRequired(input) if modern => return Ok(questions(input)),
        CallOutcome::Task(mut task) if modern => {
            task.insert("resultType".into(), "task".into());
            return Ok(task.into());
        }
        _ => return Err(inexpressible()),
    };
    let rejection = result.rejection.take().and_then(|error| serde_json::from_value::<ErrorData>(*error).ok());
    if let Some(mut error) = rejection.filter(|error| !OF_ONE_HOP.contains(&error.code)) {
        let pages = error.data.as_mut().filter(|_| !modern).and_then(|data| data.get_mut("elicitations"));
        pages.and_then(Value::as_array_mut).into_iter().flatten().for_each(questions::name_elicitation);
        return Err(error);
    }
    // Before 2026-07-28, structured content has to be an object.
    if let Some(data) = result.structured_content.take_if(|data| !modern && !data.is_object())
        && !result.texts().any(|text| serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == data))
    {
        result.content.insert(0, json!({"type": "text", "text": data.to_string()}));
    }
    let mut fields = JsonObject::with_capacity(4);
    fields.insert("content".into(), result.content.into());
    fields.extend(result.structured_content.map(|data| ("structuredContent".into(), data)));
    fields.insert("isError".into(), result.is_error.into());
    fields.extend(result.extra.into_iter().filter(|(name, _)| name != "resultType"));
    if modern {
        fields.insert("resultType".into(), "complete".into());
    }
    Ok(fields.into())
}

/// The `result` that asks a modern client for input.
pub(super) fn questions(input: InputRequired) -> Value {
    json!({"resultType": "input_required", "inputRequests": input.requests, "requestState": input.state})
}

pub(super) fn inexpressible() -> ErrorData {
    ErrorData::internal_error("the call ended in a way that this client's revision can't express", None)
}

/// Takes a result's structured content that stayed text, for the caller to write. It follows the same rule for eras.
pub(super) fn dense_data(result: &mut ToolResult, modern: bool) -> Option<JsonText> {
    let data = result.structured_text.take()?;
    if modern || data.get().starts_with('{') {
        return Some(data);
    }
    if !result.texts().any(|text| data.is_spelled_by(text)) {
        result.content.splice(..0, ToolResult::text(data.get()).content);
    }
    None
}

/// The `result` of a `tools/list`.
pub(super) async fn list(navigator: &Navigator, caller: &Caller, modern: bool) -> Result<Value, ErrorData> {
    let tools = navigator.list_tools(caller).await.map_err(error)?;
    let definition = |tool: &Arc<Tool>| {
        let mut definition = tool.definition().clone();
        // The official clients refuse a whole list over one schema without this.
        if let Some(Value::Object(schema)) = definition.get_mut("inputSchema") {
            schema.entry("type").or_insert_with(|| "object".into());
        }
        if tool.output_schema().is_none_or(|schema| !modern && schema["type"] != "object") {
            definition.shift_remove("outputSchema");
        }
        definition.retain(|_, value| !value.is_null());
        definition
    };
    let mut result =
        if modern { json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}) } else { json!({}) };
    result["tools"] = tools.iter().map(definition).collect();
    Ok(result)
}

pub(super) fn error(error: Error) -> ErrorData {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::InvalidInput => ErrorData::invalid_params(error.to_string(), None),
        ErrorKind::Denied => ErrorData::invalid_request(error.to_string(), None),
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}
