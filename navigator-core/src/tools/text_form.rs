//! A meta-tool's reply as a model reads it best. Clients that find structured content show it in place of the
//! blocks, or beside them, and a log inside a JSON string is one endless line.

use serde_json::Value;

use crate::domain::{KnownClient, text_block};
use crate::{ReplyForm, ToolResult, compact_json};

const REFERENCE: &str = "content_index";
/// What a reference and a label cost. A text moves only if it sheds as many escapes, so this form is never the larger
/// one, and a page that was sized for the other still fits.
const MOVING_COST: usize = 40;

pub(super) fn is_wanted(form: ReplyForm, client: Option<KnownClient>) -> bool {
    form == ReplyForm::Text || (form == ReplyForm::Auto && client.is_some())
}

/// Puts a reply, which was made in the structured form, into the form that the navigator and the client call for.
pub(super) fn adapt(reply: &mut ToolResult, form: ReplyForm, client: Option<KnownClient>) {
    let Some(mut output) = reply.structured_content.take_if(|_| is_wanted(form, client)) else { return };
    let blocks_before = reply.content.len();
    for block in upstream_blocks(&mut output) {
        move_text(block, &mut reply.content);
    }
    if reply.content.len() > blocks_before {
        reply.content[0] = text_block(compact_json(&output));
    }
    if reply.is_error && client.is_some_and(KnownClient::doubles_json_failures) {
        reply.content[0] = text_block(format!("Failed: {}", compact_json(&output)));
    }
}

fn upstream_blocks(output: &mut Value) -> impl Iterator<Item = &mut Value> {
    fn items<'a>(holder: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        holder.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
    }
    items(output, "results").flat_map(|report| items(report, "content"))
}

/// Moves the text of a block or an embedded resource to the end of `content`, and leaves its position there. A label
/// goes before it, since a model sees no positions.
fn move_text(block: &mut Value, content: &mut Vec<Value>) {
    let holder = match block["type"].as_str() {
        Some("text") => Some(block),
        Some("resource") => block.get_mut("resource"),
        _ => None,
    };
    let Some(Value::Object(fields)) = holder else { return };
    if fields.get("text").and_then(Value::as_str).is_some_and(is_better_unescaped)
        && let Some(Value::String(text)) = fields.shift_remove("text")
    {
        let position = content.len() + 1;
        fields.insert(REFERENCE.into(), position.into());
        content.extend([text_block(format!("\n[{REFERENCE} {position}]\n")), text_block(text)]);
    }
}

/// A text that could pass for a label stays in its string, where it can't pose as another call's result.
fn is_better_unescaped(text: &str) -> bool {
    let mut escaped = text.bytes().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
    escaped.nth(MOVING_COST - 1).is_some() && !text.contains(&format!("[{REFERENCE} "))
}
