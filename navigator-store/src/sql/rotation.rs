//! Which keys a database needs, and moving it to a new one.

use navigator_core::{Account, Digest, Result};

use super::database::{Json, Link, Statement, Value, damaged, sql, values};
use super::keyring::missing_key;
use super::{IS_ACCOUNT, Keyring, SqlStore, account_key, credentials, give_way, state};

/// Checks that the keyring opens everything, and notes its first key as one that writes here.
pub(super) async fn admit(link: &mut Link, keyring: &Keyring) -> Result<()> {
    let used = "SELECT key_id FROM credentials UNION SELECT key_id FROM state WHERE expires_at > NOW";
    let used: Vec<(Vec<u8>,)> = link.all(sql(used, [])).await?;
    // This catches a replica with the wrong key even before the first secret is stored.
    let noted: Vec<(Vec<u8>,)> = link.all(sql("SELECT id FROM encryption_keys", [])).await?;
    let is_held = |(id,): &(Vec<u8>,)| keyring.has(id);
    if !(used.iter().all(is_held) && (noted.is_empty() || noted.iter().any(is_held))) {
        return Err(missing_key());
    }
    let note = "INSERT INTO encryption_keys (id) VALUES (?) ON CONFLICT DO NOTHING";
    link.execute(sql(note, values![keyring.current()])).await.map(drop)
}

/// A secret under an older key.
struct Outdated {
    table: &'static str,
    /// The `WHERE` clause that finds its row.
    row: Statement,
    place: Digest,
    key_id: Vec<u8>,
    sealed: Vec<u8>,
}

impl SqlStore {
    /// Encrypts every secret under the keyring's first key, and returns how many it rewrote. The other keys can then
    /// be dropped, provided that no running process still has one of them first.
    ///
    /// It is safe while the store is in use, and can be run again after an interruption.
    pub async fn rotate_keys(&self) -> Result<u64> {
        let mut rewritten = 0;
        loop {
            let outdated = self.outdated().await?;
            if outdated.is_empty() {
                break;
            }
            let mut link = self.batch().await?;
            for Outdated { table, row, place, key_id, sealed } in outdated {
                let resealed = self.keyring.seal(&self.keyring.open(&key_id, &sealed, place)?, place)?;
                // The version stays, so a refresh in flight still succeeds. A row that changed meanwhile is left alone.
                let update = format!("UPDATE {table} SET key_id = ?, sealed = ?");
                let update = sql(update, values![self.keyring.current(), resealed]).with(row);
                rewritten += link.execute(update.and("sealed", Some(sealed))).await?;
            }
            link.commit().await?;
            give_way().await;
        }
        self.write(sql("DELETE FROM encryption_keys WHERE id <> ?", values![self.keyring.current()])).await?;
        self.database.scrub_thoroughly().await?;
        Ok(rewritten)
    }

    /// Some of the secrets that are not under the first key.
    async fn outdated(&self) -> Result<Vec<Outdated>> {
        let current = || [Value::from(self.keyring.current())];
        let mut outdated = Vec::new();
        let mut link = self.scan().await?;
        let select = "SELECT account, key_id, sealed FROM credentials WHERE key_id <> ? LIMIT 200";
        for (Json::<Account>(account), key_id, sealed) in link.all(sql(select, current())).await? {
            let (row, place) = (sql(IS_ACCOUNT, account_key(&account)), credentials::place(&account));
            outdated.push(Outdated { table: "credentials", row, place, key_id, sealed });
        }
        let select = "SELECT hash, key_id, sealed FROM state WHERE key_id <> ? AND expires_at > NOW LIMIT 200";
        for (hash, key_id, sealed) in link.all::<(Vec<u8>, _, _)>(sql(select, current())).await? {
            let place = Digest::from(<[u8; 32]>::try_from(hash).map_err(|_| damaged("state entry"))?);
            outdated.push(Outdated { table: "state", row: state::is_entry(place), place, key_id, sealed });
        }
        link.commit().await?;
        Ok(outdated)
    }
}
