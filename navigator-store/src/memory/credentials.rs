use std::collections::BTreeMap;

use async_trait::async_trait;
use navigator_core::ports::{CredentialStore, StoredCredential};
use navigator_core::{Account, Credential, ProjectId, Result};

use super::{MemoryStore, ensure_room};

#[derive(Default)]
pub(super) struct Credentials {
    by_account: BTreeMap<Account, StoredCredential>,
    last_version: u64,
}

impl Credentials {
    fn write(&mut self, account: &Account, credential: &Credential) {
        self.last_version += 1;
        self.by_account.insert(account.clone(), StoredCredential::new(credential.clone(), self.last_version));
    }
}

#[async_trait]
impl CredentialStore for MemoryStore {
    async fn credential(&self, account: &Account) -> Result<Option<StoredCredential>> {
        Ok(self.0.credentials.lock().by_account.get(account).cloned())
    }

    async fn unchanged_credentials(&self, known: &[(Account, u64)]) -> Result<Vec<bool>> {
        let stored = &self.0.credentials.lock().by_account;
        Ok(known
            .iter()
            .map(|(account, version)| stored.get(account).is_some_and(|it| it.version == *version))
            .collect())
    }

    async fn put_credential(&self, account: &Account, credential: &Credential) -> Result<()> {
        let mut credentials = self.0.credentials.lock();
        if !credentials.by_account.contains_key(account) {
            ensure_room(credentials.by_account.len(), "credentials")?;
        }
        credentials.write(account, credential);
        Ok(())
    }

    async fn swap_credential(&self, account: &Account, expected: u64, credential: &Credential) -> Result<bool> {
        let mut credentials = self.0.credentials.lock();
        let unchanged = credentials.by_account.get(account).is_some_and(|stored| stored.version == expected);
        if unchanged {
            credentials.write(account, credential);
        }
        Ok(unchanged)
    }

    async fn delete_credential(&self, account: &Account) -> Result<bool> {
        Ok(self.0.credentials.lock().by_account.remove(account).is_some())
    }

    async fn accounts(&self, project: &ProjectId) -> Result<Vec<Account>> {
        Ok(self.0.credentials.lock().by_account.keys().filter(|account| account.project == *project).cloned().collect())
    }
}
