use std::collections::HashSet;

use async_trait::async_trait;
use navigator_core::ports::{CredentialStore, StoredCredential};
use navigator_core::{Account, Credential, Digest, ProjectId, Result};

use super::credential_reads::Row;
use super::database::{Json, Value, key, owner_key, sql, values};
use super::{IS_ACCOUNT, SqlStore, account_key};

/// What a credential is bound to, so that it does not open in another's row.
pub(super) fn place(account: &Account) -> Digest {
    Digest::of(["credential", account.project.as_str(), account.server.folded(), &owner_key(account.owner.user())])
}

impl SqlStore {
    /// The `version`, `key_id` and `sealed` columns. A version is random, so none comes back after a delete.
    fn sealed_credential(&self, account: &Account, credential: &Credential) -> Result<[Value; 3]> {
        let keyring = self.keyring();
        let sealed = keyring.seal(&credential.encode(), place(account))?;
        Ok(values![rand::random_range(1..i64::MAX), keyring.current(), sealed])
    }
}

#[async_trait]
impl CredentialStore for SqlStore {
    async fn credential(&self, account: &Account) -> Result<Option<StoredCredential>> {
        let open = |(version, key_id, sealed): Row| {
            let credential = Credential::decode(&self.unseal(&key_id, &sealed, place(account))?)?;
            Ok(StoredCredential::new(credential, version as u64))
        };
        self.credential_reads.row(&self.database, account).await?.map(open).transpose()
    }

    async fn unchanged_credentials(&self, known: &[(Account, u64)]) -> Result<Vec<bool>> {
        let select = "SELECT v.column1 FROM (VALUES ROWS) AS v WHERE NOT EXISTS (SELECT 1 FROM credentials
            WHERE project = v.column2 AND server = v.column3 AND owner = v.column4 AND version = v.column5)";
        let row = |(position, (account, version)): (i64, &(Account, u64))| {
            let [project, server, owner] = account_key(account);
            [position.into(), project, server, owner, version.cast_signed().into()]
        };
        let changed = self.lookup().await?.all_for_rows(select, (0..).zip(known).map(row).collect()).await?;
        let changed: HashSet<(i64,)> = changed.into_iter().collect();
        Ok((0..).take(known.len()).map(|position| !changed.contains(&(position,))).collect())
    }

    async fn put_credential(&self, account: &Account, credential: &Credential) -> Result<()> {
        let upsert = "INSERT INTO credentials (project, server, owner, version, key_id, sealed, account)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (project, server, owner) DO UPDATE
            SET version = excluded.version, key_id = excluded.key_id, sealed = excluded.sealed";
        let row = account_key(account).into_iter().chain(self.sealed_credential(account, credential)?);
        self.write(sql(upsert, row.chain(values![Json(account)]))).await.map(drop)
    }

    async fn swap_credential(&self, account: &Account, expected: u64, credential: &Credential) -> Result<bool> {
        let sealed = self.sealed_credential(account, credential)?;
        let update = sql("UPDATE credentials SET version = ?, key_id = ?, sealed = ?", sealed);
        self.write(update.then(IS_ACCOUNT, account_key(account)).and("version", Some(expected as i64))).await
    }

    async fn delete_credential(&self, account: &Account) -> Result<bool> {
        self.erase(sql("DELETE FROM credentials", []).then(IS_ACCOUNT, account_key(account))).await
    }

    async fn accounts(&self, project: &ProjectId) -> Result<Vec<Account>> {
        let select = "SELECT account FROM credentials WHERE project = ? ORDER BY server, owner";
        let rows = self.lookup().await?.all(sql(select, values![key(project.as_str())])).await?;
        Ok(rows.into_iter().map(|(Json(account),)| account).collect())
    }
}
