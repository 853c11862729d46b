//! How a batch's reports become one MCP result.

use serde_json::json;

use super::report::{CallReports, is_binary};
use crate::{JsonObject, ToolResult};

/// Binary blocks move behind the text block and leave their position, so that no base64 reaches a model as text.
pub(super) fn batch(mut reports: CallReports) -> ToolResult {
    let is_error = reports.all_failed();
    let (long_text, mut attachments) = (reports.results.first_mut().and_then(|only| only.long_text.take()), Vec::new());
    // Built by hand, to move large results where serializing would copy them.
    let results = reports.results.into_iter().map(|mut report| {
        for block in report.content.iter_mut().filter(|block| is_binary(block)) {
            let described = block.get("resource").unwrap_or(block);
            let mut reference = json!({"type": block["type"], "content_index": attachments.len() + 1});
            for (field, value) in
                ["mimeType", "uri"].into_iter().filter_map(|field| Some((field, described.get(field)?)))
            {
                reference[field] = value.clone();
            }
            attachments.push(std::mem::replace(block, reference));
        }
        let fields = [
            ("server_name", Some(report.server_name.into())),
            ("tool_name", Some(report.tool_name.into())),
            ("ok", Some(report.ok.into())),
            ("content", (report.ok || !report.content.is_empty()).then(|| report.content.into())),
            ("structured_content", report.structured_content),
            ("error", report.error.map(|error| json!(error))),
            ("more", report.more.map(|more| json!(more))),
            ("unknown_parameters", (!report.unknown_parameters.is_empty()).then(|| report.unknown_parameters.into())),
        ];
        let mut object = JsonObject::with_capacity(fields.iter().filter(|(_, value)| value.is_some()).count());
        object.extend(fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        object
    });
    let output = JsonObject::from_iter([("results".to_owned(), results.collect())]);
    let mut result = ToolResult { is_error, long_text, ..ToolResult::structured(output.into()) };
    result.content.append(&mut attachments);
    result
}
