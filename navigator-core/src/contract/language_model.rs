use serde_json::{Value, json};

use crate::ports::{CompletionRequest, LanguageModel};

/// Checks a [`LanguageModel`]. It asks nothing that the smallest instruction-tuned model gets wrong.
pub async fn language_model(model: &dyn LanguageModel) {
    let mut free = CompletionRequest::new("Answer briefly.", "Greet the café's guests ☕, \"politely\".\n");
    free.max_tokens = 32;
    let schema = json!({
        "type": "object",
        "properties": {"colour": {"type": "string", "enum": ["red", "green"]}},
        "required": ["colour"],
        "additionalProperties": false,
    });
    let bound = CompletionRequest::new(r#"Answer with JSON, as in {"colour": "red"}."#, "What colour is grass?");

    let (free, bound) = tokio::join!(model.complete(free), model.complete(bound.with_schema(schema)));

    assert!(!free.expect("a plain request is answered").trim().is_empty(), "an answer is never empty");
    let bound = bound.expect("a request with a schema is answered while another runs");
    let bound: Value = serde_json::from_str(&bound).expect("the answer to a request with a schema is JSON");
    assert!(bound["colour"] == "red" || bound["colour"] == "green", "{bound} does not fit the schema");
}
