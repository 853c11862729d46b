use async_trait::async_trait;
use navigator_core::ports::{ApiKey, ApiKeyStore};
use navigator_core::{Digest, InstanceId, ProjectId, Result, UserId};
use serde::{Deserialize, Serialize};

use super::SqlStore;
use super::database::{Json, key, sql, values};
use crate::clock;

#[derive(Serialize, Deserialize)]
struct Body {
    id: String,
    project: ProjectId,
    navigator: InstanceId,
    label: Option<String>,
    user: Option<UserId>,
    expires_at: Option<i64>,
}

fn api_key((created_at, Json(body)): (i64, Json<Body>)) -> ApiKey {
    let mut key = ApiKey::new(body.project, body.navigator);
    (key.id, key.label, key.user) = (body.id, body.label, body.user);
    (key.created_at, key.expires_at) = (clock::time(created_at), body.expires_at.map(clock::time));
    key
}

#[async_trait]
impl ApiKeyStore for SqlStore {
    async fn add_key(&self, hash: Digest, added: &ApiKey) -> Result<()> {
        let ApiKey { id, project, instance: navigator, label, user, created_at, expires_at, .. } = added.clone();
        let body = Body { id, project, navigator, label, user, expires_at: expires_at.map(clock::micros) };
        let upsert = "INSERT INTO api_keys (hash, project, name, created_at, body) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (hash) DO UPDATE SET
            project = excluded.project, name = excluded.name, created_at = excluded.created_at, body = excluded.body";
        let row = values![hash, key(body.project.as_str()), key(&body.id), clock::micros(created_at), Json(&body)];
        self.write(sql(upsert, row)).await.map(drop)
    }

    async fn find_key(&self, hash: Digest) -> Result<Option<ApiKey>> {
        let select = sql("SELECT created_at, body FROM api_keys WHERE hash = ?", values![hash]);
        Ok(self.lookup().await?.one(select).await?.map(api_key))
    }

    async fn keys(&self, project: &ProjectId) -> Result<Vec<ApiKey>> {
        let select = "SELECT created_at, body FROM api_keys WHERE project = ? ORDER BY created_at, name";
        let rows = self.lookup().await?.all(sql(select, values![key(project.as_str())])).await?;
        Ok(rows.into_iter().map(api_key).collect())
    }

    async fn delete_key(&self, project: &ProjectId, id: &str) -> Result<bool> {
        self.erase(sql("DELETE FROM api_keys WHERE project = ? AND name = ?", values![key(project.as_str()), key(id)]))
            .await
    }
}
