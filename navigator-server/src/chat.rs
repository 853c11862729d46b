//! A language model behind an OpenAI-compatible endpoint.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use navigator_core::ports::{CompletionRequest, LanguageModel};
use navigator_core::{Error, ErrorKind, Result, Secret};
use reqwest::{Client, Response, StatusCode, redirect};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

const MAX_ANSWER_BYTES: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(120);

/// Asks `POST {base_url}/chat/completions`, as OpenAI, llama.cpp, Ollama, vLLM and many others serve it.
///
/// Masked excerpts of what exploration reads, users' own data among them, are sent to that endpoint.
pub struct OpenAiChat {
    base_url: String,
    model: String,
    api_key: Option<Secret>,
    client: OnceCell<Client>,
}

impl OpenAiChat {
    /// `base_url` includes the version, as in `https://api.openai.com/v1`.
    pub fn new(base_url: impl Into<String>, model: impl Into<String>) -> Self {
        Self { base_url: base_url.into(), model: model.into(), api_key: None, client: OnceCell::new() }
    }

    /// Is sent as a bearer token.
    #[must_use]
    pub fn api_key(mut self, key: Secret) -> Self {
        self.api_key = Some(key);
        self
    }

    async fn post(&self, body: &Value) -> Result<Response> {
        let mut url = url::Url::parse(&self.base_url)
            .map_err(|error| failure(ErrorKind::InvalidInput, format!("has no valid URL: {error}")))?;
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
        let client = async || Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
        let mut request = self.client.get_or_try_init(client).await.map_err(unreachable)?.post(url).json(body);
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key.expose());
        }
        request.send().await.map_err(unreachable)
    }
}

#[async_trait]
impl LanguageModel for OpenAiChat {
    async fn complete(&self, request: CompletionRequest) -> Result<String> {
        let plain = json!({"model": self.model, "messages": [
            {"role": "system", "content": request.instructions},
            {"role": "user", "content": request.input},
        ]});
        let mut tuned = plain.clone();
        tuned["temperature"] = 0.into();
        tuned["max_tokens"] = request.max_tokens.into();
        if let Some(schema) = request.schema {
            tuned["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
        }
        let mut response = self.post(&tuned).await?;
        // Each of the three options is refused by some endpoint or model.
        if matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) {
            response = self.post(&plain).await?;
        }
        if !response.status().is_success() {
            return Err(refusal(response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(failure(ErrorKind::Unavailable, "answered with more than 1 MiB"));
            }
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = answer["choices"][0]["message"]["content"].as_str().filter(|text| !text.trim().is_empty());
        text.map(str::to_owned).ok_or_else(|| failure(ErrorKind::Unavailable, "answered without any text"))
    }
}

impl fmt::Debug for OpenAiChat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiChat").field("model", &self.model).finish_non_exhaustive()
    }
}

fn failure(kind: ErrorKind, what: impl fmt::Display) -> Error {
    Error::new(kind, format!("the chat endpoint {what}"))
}

/// The URL is left out, since it may hold a key.
fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    failure(ErrorKind::Unavailable, format!("can't be reached: {}", causes.last().unwrap_or(&error)))
}

/// The body is left out, since it may quote the key or the prompt.
fn refusal(status: StatusCode) -> Error {
    match status.as_u16() {
        401 | 403 => failure(ErrorKind::Denied, format!("answered {status}: check the API key")),
        300..500 if status != StatusCode::TOO_MANY_REQUESTS => failure(
            ErrorKind::InvalidInput,
            format!("answered {status}: check the model's name and context size, and that the URL ends in /v1"),
        ),
        _ => failure(ErrorKind::Unavailable, format!("answered {status}")),
    }
}
