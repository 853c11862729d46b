use async_trait::async_trait;
use serde_json::Value;

use crate::Result;

/// Answers a prompt. Exploration uses one, when there is one, to choose calls and to word cards.
///
/// The prompts hold masked excerpts of what servers returned, users' own data among them. The engine checks every
/// answer and sets its own deadline, so a model may be wrong, slow or away.
#[async_trait]
pub trait LanguageModel: Send + Sync + 'static {
    /// The model's answer. Requests are independent of each other and may overlap. Dropping the future abandons one.
    async fn complete(&self, request: CompletionRequest) -> Result<String>;
}

/// One question for a language model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompletionRequest {
    /// What the model is to do: the system message.
    pub instructions: String,
    /// The material to do it with: the user message.
    pub input: String,
    /// When present, the answer should be JSON that fits this schema. An adapter enforces it where it can.
    pub schema: Option<Value>,
    /// The longest answer that is of use.
    pub max_tokens: u32,
}

impl CompletionRequest {
    /// A request for free text of up to 512 tokens.
    pub fn new(instructions: impl Into<String>, input: impl Into<String>) -> Self {
        Self { instructions: instructions.into(), input: input.into(), schema: None, max_tokens: 512 }
    }

    /// Asks for JSON that fits a schema.
    pub fn with_schema(mut self, schema: Value) -> Self {
        self.schema = Some(schema);
        self
    }
}
