use async_trait::async_trait;

use crate::{Account, Credential, ProjectId, Result};

/// Keeps credentials by account. A store that persists them encrypts them.
#[async_trait]
pub trait CredentialStore: Send + Sync + 'static {
    /// The account's credential.
    async fn credential(&self, account: &Account) -> Result<Option<StoredCredential>>;

    /// For each account in order, whether its credential is still at the given version.
    ///
    /// A busy engine asks this about many accounts at once, and is spared a read for each `true`. `false` is always safe,
    /// and is the default.
    async fn unchanged_credentials(&self, known: &[(Account, u64)]) -> Result<Vec<bool>> {
        Ok(vec![false; known.len()])
    }

    /// Sets the account's credential. It is durable once this returns.
    async fn put_credential(&self, account: &Account, credential: &Credential) -> Result<()>;

    /// Replaces the credential only if its version is still `expected`, and says whether it did. It never creates
    /// one, so a refresh can't undo a revocation.
    async fn swap_credential(&self, account: &Account, expected: u64, credential: &Credential) -> Result<bool>;

    /// Removes the account's credential, and says whether there was one.
    async fn delete_credential(&self, account: &Account) -> Result<bool>;

    /// Every account in the project that has a credential.
    async fn accounts(&self, project: &ProjectId) -> Result<Vec<Account>>;
}

/// A credential and its version.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredCredential {
    /// The credential.
    pub credential: Credential,
    /// Changes with each write, and does not come back after a delete.
    pub version: u64,
}

impl StoredCredential {
    /// A credential at a version.
    pub fn new(credential: Credential, version: u64) -> Self {
        Self { credential, version }
    }
}
