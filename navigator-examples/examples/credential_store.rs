//! A `CredentialStore` of your own, checked by the port's contract suite and then put to work.
//!
//! The map stands in for your vault. A store that persists credentials encrypts what `Credential::encode` gives it.

use std::collections::HashMap;
use std::sync::Arc;

use navigator_core::ports::{CredentialStore, StoredCredential, async_trait};
use navigator_core::{Account, Auth, AuthField, BoxError, Credential, Instance, Project, ProjectId, Result, Server};
use tokio::sync::Mutex;

#[derive(Default)]
struct Vault(Mutex<HashMap<Account, StoredCredential>>);

/// A random version never comes back after a delete, as a counter per account would.
fn versioned(credential: &Credential) -> StoredCredential {
    StoredCredential::new(credential.clone(), rand::random())
}

#[async_trait]
impl CredentialStore for Vault {
    async fn credential(&self, account: &Account) -> Result<Option<StoredCredential>> {
        Ok(self.0.lock().await.get(account).cloned())
    }

    async fn put_credential(&self, account: &Account, credential: &Credential) -> Result<()> {
        self.0.lock().await.insert(account.clone(), versioned(credential));
        Ok(())
    }

    async fn swap_credential(&self, account: &Account, expected: u64, credential: &Credential) -> Result<bool> {
        let mut entries = self.0.lock().await;
        let current = entries.get_mut(account).filter(|stored| stored.version == expected);
        Ok(current.map(|stored| *stored = versioned(credential)).is_some())
    }

    async fn delete_credential(&self, account: &Account) -> Result<bool> {
        Ok(self.0.lock().await.remove(account).is_some())
    }

    async fn accounts(&self, project: &ProjectId) -> Result<Vec<Account>> {
        Ok(self.0.lock().await.keys().filter(|account| account.project == *project).cloned().collect())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    navigator_core::contract::credential_store(&Vault::default()).await;
    println!("the contract holds");

    let vault = Arc::new(Vault::default());
    let crm = Server::http("crm", "https://crm.example.com/mcp").auth(Auth::user().field(AuthField::bearer()));
    let project = Project::new("acme").server(crm).instance(Instance::new("agent"));
    let navigator = navigator_server::builder().credential_store(vault.clone()).project(project).build().await?;
    let ada = Account::user("acme", "crm", "ada");
    navigator.set_credential_fields(&ada, [("Authorization".into(), "her-token".into())].into()).await?;
    println!("the vault holds {:?}", vault.credential(&ada).await?.map(|stored| stored.credential.fields));
    navigator.shutdown().await;
    Ok(())
}
