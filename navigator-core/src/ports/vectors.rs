use async_trait::async_trait;

use crate::{Digest, Result};

/// Keeps the vectors of tools' texts by model and content hash, so that nothing is embedded twice.
#[async_trait]
pub trait VectorStore: Send + Sync + 'static {
    /// One answer per hash, in order and bit for bit. There may be many thousands of hashes.
    async fn vectors(&self, model: &str, hashes: &[Digest]) -> Result<Vec<Option<Vec<f32>>>>;

    /// Stores vectors. One that is stored already may be kept or replaced.
    async fn put_vectors(&self, model: &str, vectors: &[(Digest, Vec<f32>)]) -> Result<()>;
}
