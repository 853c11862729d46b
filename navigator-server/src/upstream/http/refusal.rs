//! Turns HTTP errors into failures that name the cause and never the URL.

use std::time::Duration;

use http::StatusCode;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use navigator_core::ports::UpstreamErrorKind;
use rmcp::model::ErrorCode;
use serde_json::Value;

use super::body::Body;
use super::sockets::Response;
use crate::upstream::failure::Failure;

const MAX_ERROR_BYTES: usize = 256 * 1024;
const MAX_QUOTED_TEXT_BYTES: usize = 500;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

pub(crate) async fn refusal(response: Response) -> Failure {
    let (status, headers) = (response.status(), response.headers());
    let challenges: Vec<_> = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok()).collect();
    let challenge = Some(challenges.join(", ")).filter(|challenge| !challenge.is_empty());
    let retry_after = headers.get(RETRY_AFTER).and_then(|value| wait_time(value.to_str().ok()?));
    let body = async { Body::of(response)?.read_to_end(Vec::new(), MAX_ERROR_BYTES, &mut Default::default()).await };
    let text = tokio::time::timeout(ERROR_BODY_TIMEOUT, body).await;
    let text = String::from_utf8_lossy(&text.ok().and_then(Result::ok).unwrap_or_default()).into_owned();
    // A JSON-RPC error may come as the one event of a stream.
    let event = text.lines().find_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
    let json: Value = serde_json::from_str(&text).ok().or(event).unwrap_or_default();

    let kind = match status.as_u16() {
        401 => UpstreamErrorKind::Unauthorized,
        403 => UpstreamErrorKind::Forbidden,
        429 => UpstreamErrorKind::RateLimited,
        // The request was at fault, and the server is healthy.
        400 | 413 | 422 | 431 => UpstreamErrorKind::Rejected(ErrorCode::INVALID_REQUEST.0.into()),
        // A proxy answers so when the server behind it fails in mid-call, and "see other" follows work that was done.
        303 | 500.. => UpstreamErrorKind::Interrupted,
        _ => UpstreamErrorKind::Unreachable,
    };
    let mut failure = Failure::new(kind, describe(status, &json, text.trim()));
    let answers_request = json["error"]["code"].is_i64() && (json["id"].is_u64() || status == StatusCode::BAD_REQUEST);
    if answers_request && !failure.is_about_access() {
        failure = Failure::from_rpc(json["error"].clone());
    }
    failure.status = Some(status.as_u16());
    failure.error.challenge = challenge;
    failure.error.retry_after = retry_after;
    failure
}

fn describe(status: StatusCode, json: &Value, text: &str) -> String {
    let said =
        [&json["error"]["message"], &json["error_description"], &json["message"], &json["detail"], &json["error"]];
    let first = &json["errors"][0];
    let said = said.into_iter().chain([&first["message"], &first["detail"], first, &json["title"], &json["msg"]]);
    // Text is quoted whole or not at all, since a cut could leave part of a secret that masking would not know.
    let plain =
        Some(text).filter(|text| json.is_null() && text.len() <= MAX_QUOTED_TEXT_BYTES && !text.starts_with('<'));
    let words = match said.filter_map(Value::as_str).chain(plain).next() {
        _ if status.is_redirection() => {
            "only a 307 or 308 within the same origin is followed, so set `url` to the new address"
        }
        words => words.unwrap_or_default(),
    };
    format!("the server answered HTTP {status}{}{words}", if words.is_empty() { "" } else { ": " })
}

/// Reads `Retry-After`, which is either seconds or a date.
pub(crate) fn wait_time(value: &str) -> Option<Duration> {
    let seconds = value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    seconds.or_else(until_date).map(|wait| wait.min(MAX_RETRY_AFTER))
}
