use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use navigator_core::ports::{CardRecord, ContextCardStore};
use navigator_core::{Account, ProjectId, Result, UserId};

use super::database::{Json, key, owner_key, sql, values};
use super::{IS_ACCOUNT, SqlStore, account_key};
use crate::clock;

const SELECT: &str = "SELECT account, card, due_at, failures, last_error FROM cards";

type Row = (Json<Account>, Option<Json<serde_json::Value>>, i64, i64, Option<String>);

fn record((Json(account), card, due_at, failures, last_error): Row) -> (Account, CardRecord) {
    let mut record = CardRecord::new(card.map(|Json(card)| card), clock::time(due_at));
    (record.failures, record.last_error) = (failures as u32, last_error);
    (account, record)
}

#[async_trait]
impl ContextCardStore for SqlStore {
    async fn card(&self, account: &Account) -> Result<Option<CardRecord>> {
        let select = sql(SELECT, []).then(IS_ACCOUNT, account_key(account)).then("AND due_at IS NOT NULL", []);
        Ok(self.lookup().await?.one(select).await?.map(|row| record(row).1))
    }

    async fn cards(&self, project: &ProjectId, user: Option<&UserId>) -> Result<Vec<(Account, CardRecord)>> {
        let select = sql(SELECT, []).then(
            "WHERE project = ? AND owner IN ('', ?) AND due_at IS NOT NULL",
            values![key(project.as_str()), owner_key(user)],
        );
        Ok(self.lookup().await?.all(select).await?.into_iter().map(record).collect())
    }

    async fn card_schedule(&self, project: &ProjectId) -> Result<Vec<(Account, SystemTime)>> {
        let select = "SELECT account, due_at FROM cards WHERE project = ? AND due_at IS NOT NULL";
        let rows = self.lookup().await?.all(sql(select, values![key(project.as_str())])).await?;
        Ok(rows.into_iter().map(|(Json(account), due_at)| (account, clock::time(due_at))).collect())
    }

    async fn lease_card(&self, account: &Account, holder: &str, duration: Duration) -> Result<bool> {
        let upsert = "INSERT INTO cards (project, server, owner, account, holder, leased_until, failures)
            VALUES (?, ?, ?, ?, ?, NOW + ?, 0) ON CONFLICT (project, owner, server) DO UPDATE
            SET holder = excluded.holder, leased_until = excluded.leased_until
            WHERE cards.holder = excluded.holder OR cards.leased_until <= NOW";
        let lease = values![Json(account), holder, clock::length(duration)];
        self.write(sql(upsert, account_key(account).into_iter().chain(lease))).await
    }

    async fn save_card(&self, account: &Account, holder: &str, record: &CardRecord) -> Result<bool> {
        let card = record.card.as_ref().map(ToString::to_string);
        let update = sql(
            "UPDATE cards SET holder = NULL, leased_until = 0, card = ?, due_at = ?, failures = ?, last_error = ?",
            values![card, clock::micros(record.due_at), i64::from(record.failures), record.last_error.as_deref()],
        );
        self.write(update.then(IS_ACCOUNT, account_key(account)).and("holder", Some(holder))).await
    }

    async fn release_card(&self, account: &Account, holder: &str) -> Result<()> {
        let held = || sql(IS_ACCOUNT, account_key(account)).and("holder", Some(holder));
        // A lease without a record leaves no row, which erasing its user would not know to look for.
        if !self.write(sql("DELETE FROM cards", []).with(held()).then("AND due_at IS NULL", [])).await? {
            self.write(sql("UPDATE cards SET holder = NULL, leased_until = 0", []).with(held())).await?;
        }
        Ok(())
    }

    async fn delete_card(&self, account: &Account) -> Result<()> {
        self.erase(sql("DELETE FROM cards", []).then(IS_ACCOUNT, account_key(account))).await.map(drop)
    }
}
