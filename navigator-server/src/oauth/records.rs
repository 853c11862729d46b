//! Typed entries in the state store. Nothing is kept in the process, so any replica can take any step.

use std::sync::Arc;
use std::time::Duration;

use navigator_core::ports::{StateEntry, StateStore};
use navigator_core::{Digest, Error, Result, Secret};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value with a stored form. Fields may be added, with defaults, but never renamed.
pub(crate) trait Record: Serialize + DeserializeOwned {
    /// The first part of its key.
    const KIND: &str;

    /// The entry that keeps this value under `id`.
    fn entry(&self, id: &[&str], lifetime: Option<Duration>) -> StateEntry {
        StateEntry::new(key::<Self>(id), encode(self), lifetime)
    }
}

pub(crate) struct Records(pub(crate) Arc<dyn StateStore>);

impl Records {
    pub(crate) async fn get<R: Record>(&self, id: &[&str]) -> Result<Option<R>> {
        self.0.state(&key::<R>(id)).await?.as_ref().map(decode).transpose()
    }

    pub(crate) async fn take<R: Record>(&self, id: &[&str]) -> Result<Option<R>> {
        self.0.take_state(&key::<R>(id)).await?.as_ref().map(decode).transpose()
    }

    pub(crate) async fn put(&self, entry: StateEntry) -> Result<()> {
        self.0.put_state(&entry).await
    }

    /// Sets the entry unless its key is taken, and returns whichever value holds the key.
    pub(crate) async fn first<R: Record>(&self, entry: StateEntry) -> Result<R> {
        if self.0.claim_state(&entry).await? {
            return decode(&entry.value);
        }
        let held = self.0.state(&entry.key).await?;
        decode(&held.ok_or_else(|| Error::unavailable("a stored entry expired while it was read"))?)
    }
}

fn key<R: Record>(id: &[&str]) -> String {
    format!("{}/{}", R::KIND, Digest::of(id))
}

pub(crate) fn encode(value: &impl Serialize) -> Secret {
    Secret::new(serde_json::to_string(value).unwrap_or_default())
}

pub(crate) fn decode<T: DeserializeOwned>(encoded: &Secret) -> Result<T> {
    // Serde's message could quote a secret.
    serde_json::from_str(encoded.expose()).map_err(|_| Error::unreadable("stored OAuth state is damaged"))
}
