use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

use async_trait::async_trait;
use navigator_core::ports::{Example, ExampleQuery, ExampleStore};
use navigator_core::{Digest, ProjectId, Result, ServerName, UserId};
use serde::{Deserialize, Serialize};

use super::database::{Json, Value, key, owner_key, sql, values};
use super::{CHUNK, SqlStore};
use crate::clock;

const KEY: &str = "project, server, tool, owner, hash";
const OF_CALL: &str = "project = v.column1 AND server = v.column2 AND tool = v.column3 AND owner = v.column4";

#[derive(Serialize, Deserialize)]
struct Body {
    user: Option<UserId>,
    result: String,
    private: bool,
}

fn call_key(call: &ExampleQuery) -> [Value; 4] {
    values![key(call.project.as_str()), key(call.server.folded()), key(&call.tool), owner_key(call.user.as_ref())]
}

/// The same for equal parameters, in whatever order their keys are.
fn hash(example: &Example) -> Digest {
    let mut parameters = example.parameters.clone();
    parameters.sort_all_objects();
    Digest::of([parameters.to_string()])
}

fn row(example: &Example, hash: Digest) -> impl Iterator<Item = Value> + Send + use<> {
    let body = Body { user: example.call.user.clone(), result: example.result.clone(), private: example.private };
    call_key(&example.call).into_iter().chain(values![
        hash,
        clock::micros(example.at),
        Json(body),
        Json(&example.parameters)
    ])
}

#[async_trait]
impl ExampleStore for SqlStore {
    async fn add_examples(&self, examples: &[Example]) -> Result<()> {
        let mut by_call: BTreeMap<_, Vec<&Example>> = BTreeMap::new();
        for example in examples {
            let ExampleQuery { project, server, tool, user, .. } = &example.call;
            by_call.entry((project, server, tool, user)).or_default().push(example);
        }
        let (mut rows, mut calls) = (Vec::new(), Vec::new());
        for mut own in by_call.into_values() {
            calls.push(call_key(&own[0].call));
            own.sort_by_key(|example| example.at);
            let mut seen = HashSet::new();
            let newest = own.into_iter().rev().map(|example| (example, hash(example)));
            rows.extend(
                newest.filter(|(_, hash)| seen.insert(*hash)).take(Example::KEPT).map(|(new, hash)| row(new, hash)),
            );
        }
        let upsert = format!(
            "INSERT INTO examples ({KEY}, at, body, parameters) VALUES ROWS ON CONFLICT ({KEY}) DO UPDATE
            SET at = excluded.at, body = excluded.body, parameters = excluded.parameters"
        );
        // Most have no surplus, and counting theirs costs a third of ranking them.
        let trim = format!(
            "DELETE FROM examples WHERE ({KEY}) IN (SELECT {KEY} FROM (
                SELECT {KEY}, ROW_NUMBER() OVER (PARTITION BY project, server, tool, owner ORDER BY at DESC) AS place
                FROM (VALUES ROWS) AS v CROSS JOIN examples
                WHERE {OF_CALL} AND (SELECT COUNT(*) FROM examples WHERE {OF_CALL}) > {kept}
            ) AS ranked WHERE place > {kept})",
            kept = Example::KEPT
        );
        let mut link = self.batch().await?;
        // Replicas take turns, or each would trim without seeing what the other adds.
        link.advance("examples", 0).await?;
        link.execute_rows(&upsert, rows).await?;
        link.execute_rows(&trim, calls).await?;
        link.commit().await
    }

    async fn examples(&self, query: &ExampleQuery) -> Result<Vec<Example>> {
        let mut link = self.lookup().await?;
        let mut examples = Vec::new();
        // Sorting one user's few rows beats walking all of the tool's in the order of time.
        for whose in ["owner = ? ORDER BY at + 0", "owner <> ? ORDER BY at"] {
            let select = format!(
                "SELECT at, body, parameters FROM examples
                WHERE project = ? AND server = ? AND tool = ? AND {whose} DESC LIMIT {}",
                Example::KEPT
            );
            for (at, Json::<Body>(body), Json(parameters)) in link.all(sql(select, call_key(query))).await? {
                let mut example = Example::new(query.clone(), parameters, body.result, clock::time(at));
                (example.call.user, example.private) = (body.user, body.private);
                examples.push(example);
            }
        }
        Ok(examples)
    }

    async fn delete_examples(
        &self,
        project: &ProjectId,
        server: Option<&ServerName>,
        user: Option<&UserId>,
    ) -> Result<()> {
        let delete = sql("DELETE FROM examples WHERE project = ?", values![key(project.as_str())])
            .and("server", server.map(|server| key(server.folded())))
            .and("owner", user.map(|user| owner_key(Some(user))));
        self.erase(delete).await.map(drop)
    }

    async fn purge_examples(&self, before: SystemTime) -> Result<()> {
        let delete = format!("DELETE FROM examples WHERE ({KEY}) IN (SELECT {KEY} FROM examples WHERE at < ? LIMIT ?)");
        self.purge(sql(delete, values![clock::micros(before), CHUNK])).await
    }
}
