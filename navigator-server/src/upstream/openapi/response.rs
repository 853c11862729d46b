//! An HTTP response as a tool's result.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use navigator_core::ToolResult;
use navigator_core::flight::{Reservation, Trip};
use serde_json::json;

use crate::upstream::failure::Failure;
use crate::upstream::http::{Body, Response, refusal};
use crate::upstream::intake::{Intake, Memory};

/// These say where a new thing is, or how to get the next page.
const TOLD_HEADERS: [&str; 4] = ["location", "link", "x-total-count", "x-next-page"];

impl Memory for Trip {
    fn reserve(&self, _stream: Option<u64>) -> Option<Reservation> {
        Some(self.reply.sibling())
    }
}

pub(super) async fn read(response: Response, limit: usize, trip: Option<&Trip>) -> Result<ToolResult, Failure> {
    let status = response.status();
    if matches!(status.as_u16(), 401 | 403 | 429 | 500..) {
        return Err(refusal(response).await);
    }
    let header = |name: &str| Some(format!("\n{name}: {}", response.headers().get(name)?.to_str().ok()?));
    let told: String = TOLD_HEADERS.into_iter().filter_map(header).collect();
    let body = Body::of(response)?;
    let media_type = body.content_type().to_ascii_lowercase();
    let mut intake = trip.map(|trip| Intake::new(trip, Some(0))).unwrap_or_default();
    let bytes = body.read_to_end(Vec::new(), limit, &mut intake).await?;
    trip.zip(intake.reservation.as_ref()).inspect(|(trip, read)| trip.reply.take_over(read));

    let head = format!("HTTP {status}{told}");
    if !status.is_success() && !matches!(status, StatusCode::SEE_OTHER | StatusCode::NOT_MODIFIED) {
        return Ok(ToolResult::error(format!("{head}\n{}", String::from_utf8_lossy(&bytes)).trim_end()));
    }
    if bytes.is_empty() {
        return Ok(ToolResult::text(head));
    }
    let mut result = content(bytes, &media_type);
    if !told.is_empty() {
        result.content.extend(ToolResult::text(head).content);
    }
    Ok(result)
}

fn content(bytes: Vec<u8>, media_type: &str) -> ToolResult {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) => return ToolResult::text(text),
        Err(other) => other.into_bytes(),
    };
    // As text it is searched for secrets.
    if media_type.starts_with("text/") || media_type.ends_with("json") || media_type.ends_with("xml") {
        return ToolResult::text(String::from_utf8_lossy(&bytes));
    }
    let (mut result, data) = (ToolResult::default(), BASE64_STANDARD.encode(bytes));
    result.content.push(match media_type.split('/').next() {
        Some(kind @ ("image" | "audio")) => json!({"type": kind, "mimeType": media_type, "data": data}),
        _ => json!({"type": "resource", "resource": {"uri": "response:body", "mimeType": media_type, "blob": data}}),
    });
    result
}
