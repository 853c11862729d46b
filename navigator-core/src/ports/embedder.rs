use async_trait::async_trait;

use crate::Result;

/// Turns texts into vectors.
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// Names the model and every setting that changes its vectors. It is stored beside each vector, and is known
    /// before the model loads.
    fn model(&self) -> &str;

    /// Waits until the model is loaded, or fails with the reason why it can't be had now. A later call tries again.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// One unit vector per text, in order. It does not block the async threads, and a text that is too long is cut.
    ///
    /// An `InvalidInput` error blames these texts. Any other means that the model is down until `prepare` succeeds.
    async fn embed(&self, request: EmbedRequest) -> Result<Vec<Vec<f32>>>;
}

/// Texts to embed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EmbedRequest {
    /// The texts.
    pub texts: Vec<String>,
    /// Whether someone is waiting. Such requests go ahead of background work.
    pub urgent: bool,
    /// Whether the texts describe tools. Otherwise they are intents. Some models embed the two differently.
    pub tools: bool,
}

impl EmbedRequest {
    /// Texts that someone is waiting for.
    pub fn urgent(texts: Vec<String>) -> Self {
        Self { texts, urgent: true, tools: false }
    }

    /// Texts that can wait.
    pub fn background(texts: Vec<String>) -> Self {
        Self { texts, urgent: false, tools: false }
    }

    /// Marks the texts as descriptions of tools.
    pub fn of_tools(mut self) -> Self {
        self.tools = true;
        self
    }
}
