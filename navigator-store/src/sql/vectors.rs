use std::collections::BTreeMap;
use std::time::SystemTime;

use async_trait::async_trait;
use navigator_core::ports::VectorStore;
use navigator_core::{Digest, Result};

use super::database::{Floats, key, sql, values};
use super::{CHUNK, SqlStore};
use crate::clock;

/// How many vectors are kept. Tools change, and nothing says when a text is gone for good.
const CAPACITY: i64 = 250_000;

#[async_trait]
impl VectorStore for SqlStore {
    async fn vectors(&self, model: &str, hashes: &[Digest]) -> Result<Vec<Option<Vec<f32>>>> {
        let select = "SELECT v.column1, s.vector FROM (VALUES ROWS) AS v CROSS JOIN vectors s
            WHERE s.model = v.column2 AND s.hash = v.column3";
        let wanted = (0_i64..).zip(hashes).map(|(place, hash)| values![place, key(model), *hash]).collect();
        let found: Vec<(i64, Floats<_>)> = self.lookup().await?.all_for_rows(select, wanted).await?;
        let mut vectors = vec![None; hashes.len()];
        for (place, Floats(vector)) in found {
            vectors[place as usize] = Some(vector);
        }
        Ok(vectors)
    }

    async fn put_vectors(&self, model: &str, vectors: &[(Digest, Vec<f32>)]) -> Result<()> {
        let now = clock::micros(SystemTime::now());
        // In one order, so that replicas that store the same vectors can't deadlock.
        let vectors: BTreeMap<_, _> = vectors.iter().map(|(hash, vector)| (*hash, vector)).collect();
        let rows = vectors.into_iter().map(|(hash, vector)| values![key(model), hash, now, Floats(Some(vector))]);
        let rows = rows.collect();
        let mut link = self.batch().await?;
        link.execute_rows(
            "INSERT INTO vectors (model, hash, stored_at, vector) VALUES ROWS ON CONFLICT DO NOTHING",
            rows,
        )
        .await?;
        link.commit().await?;
        let trim = "DELETE FROM vectors WHERE (model, hash) IN
            (SELECT model, hash FROM vectors ORDER BY stored_at DESC LIMIT ? OFFSET ?)";
        self.purge(sql(trim, values![CHUNK, CAPACITY])).await
    }
}
