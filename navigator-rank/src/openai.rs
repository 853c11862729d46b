//! A model behind an OpenAI-compatible endpoint.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use navigator_core::ports::{EmbedRequest, Embedder};
use navigator_core::{Error, ErrorKind, Result, Secret};
use reqwest::{Client, StatusCode, redirect};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::root_cause;
use crate::vector::length;
use crate::words::cut;

/// The least that common servers take.
const TEXTS_PER_REQUEST: usize = 32;
const MAX_TEXT_BYTES: usize = 2000;
const MAX_ANSWER_BYTES: usize = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Embeds through `POST {base_url}/embeddings`, as OpenAI, Ollama, vLLM and many others serve it.
///
/// Tools' descriptions and users' intents are sent to that endpoint.
pub struct OpenAiEmbedder {
    url: String,
    model: String,
    api_key: Option<Secret>,
    client: OnceCell<Client>,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl OpenAiEmbedder {
    /// `base_url` includes the version, as in `https://api.openai.com/v1`. Vectors are stored under the name `model`.
    pub fn new(base_url: impl Into<String>, model: impl Into<String>) -> Self {
        let base_url = base_url.into();
        let (path, query) = base_url.split_at(base_url.find('?').unwrap_or(base_url.len()));
        let url = format!("{}/embeddings{query}", path.trim_end_matches('/').trim_end_matches("/embeddings"));
        Self { url, model: model.into(), api_key: None, client: OnceCell::new() }
    }

    /// Is sent as a bearer token.
    #[must_use]
    pub fn api_key(mut self, key: Secret) -> Self {
        self.api_key = Some(key);
        self
    }

    async fn post(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let unreachable = |error| failure(ErrorKind::Unavailable, format!("can't be reached: {}", root_cause(error)));
        let client = async || Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
        let client = self.client.get_or_try_init(client).await.map_err(unreachable)?;
        // OpenAI refuses an empty string.
        let input: Vec<_> = texts.iter().map(|it| if it.is_empty() { " " } else { cut(it, MAX_TEXT_BYTES) }).collect();
        let mut request = client.post(&self.url).json(&json!({"model": self.model, "input": input}));
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key.expose());
        }
        let mut response = request.send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(refusal(response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(failure(ErrorKind::Unavailable, "answered with more than 16 MiB"));
            }
        }
        unit_vectors(&body, texts.len())
            .ok_or_else(|| failure(ErrorKind::Unavailable, "did not answer with one embedding for each text"))
    }
}

fn failure(kind: ErrorKind, what: impl fmt::Display) -> Error {
    Error::new(kind, format!("the embeddings endpoint {what}"))
}

/// The body is left out: it may quote the key, or a user's intent.
fn refusal(status: StatusCode) -> Error {
    let (kind, advice) = match status.as_u16() {
        400 | 413 | 422 => (ErrorKind::InvalidInput, ": it does not take this model or text"),
        401 | 403 => (ErrorKind::Denied, ": check the API key"),
        300..400 | 404 => (ErrorKind::Unavailable, ": check the URL, which usually ends in /v1, and the model's name"),
        _ => (ErrorKind::Unavailable, ""),
    };
    failure(kind, format!("answered {status}{advice}"))
}

fn unit_vectors(body: &[u8], count: usize) -> Option<Vec<Vec<f32>>> {
    let mut data = serde_json::from_slice::<Answer>(body).ok().filter(|answer| answer.data.len() == count)?.data;
    data.sort_by_key(|item| item.index);
    let dimensions = data.first()?.embedding.len();
    let unit = |Embedding { embedding, .. }| {
        let length = length(&embedding);
        (length.is_normal() && embedding.len() == dimensions).then(|| embedding.iter().map(|it| it / length).collect())
    };
    data.into_iter().map(unit).collect()
}

#[async_trait]
impl Embedder for OpenAiEmbedder {
    fn model(&self) -> &str {
        &self.model
    }

    async fn prepare(&self) -> Result<()> {
        let late = |_| failure(ErrorKind::Unavailable, "did not answer within 10 seconds");
        tokio::time::timeout(Duration::from_secs(10), self.post(&["ready".to_owned()])).await.map_err(late)?.map(drop)
    }

    async fn embed(&self, request: EmbedRequest) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(request.texts.len());
        for texts in request.texts.chunks(TEXTS_PER_REQUEST) {
            vectors.extend(self.post(texts).await?);
        }
        Ok(vectors)
    }
}

impl fmt::Debug for OpenAiEmbedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiEmbedder").field("model", &self.model).finish_non_exhaustive()
    }
}
