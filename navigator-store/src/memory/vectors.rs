use async_trait::async_trait;
use lru::LruCache;
use navigator_core::ports::VectorStore;
use navigator_core::{Digest, Result};

use super::{CAPACITY, MemoryStore};

pub(super) struct Vectors(LruCache<(String, Digest), Vec<f32>>);

impl Default for Vectors {
    fn default() -> Self {
        // A bounded `LruCache` would allocate all of its room at once.
        Self(LruCache::unbounded())
    }
}

#[async_trait]
impl VectorStore for MemoryStore {
    async fn vectors(&self, model: &str, hashes: &[Digest]) -> Result<Vec<Option<Vec<f32>>>> {
        let Vectors(held) = &mut *self.0.vectors.lock();
        Ok(hashes.iter().map(|hash| held.get(&(model.to_owned(), *hash)).cloned()).collect())
    }

    async fn put_vectors(&self, model: &str, vectors: &[(Digest, Vec<f32>)]) -> Result<()> {
        let Vectors(held) = &mut *self.0.vectors.lock();
        for (hash, vector) in vectors {
            held.put((model.to_owned(), *hash), vector.clone());
            if held.len() > CAPACITY {
                held.pop_lru();
            }
        }
        Ok(())
    }
}
