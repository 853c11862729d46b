//! The data folder: the SQLite file, and the secrets that are generated when the configuration gives none.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use navigator_core::{Error, Result, Secret};
use navigator_store::{Keyring, SqlStore};

use crate::config::settings::Settings;

const DATABASE: &str = "navigator.db";
const ENCRYPTION_KEY: &str = "encryption-key";
const ADMIN_TOKEN: &str = "admin-token";

pub(super) async fn open_store(settings: &Settings) -> Result<SqlStore> {
    let mut keys = settings.encryption_keys.clone();
    if let Some(url) = &settings.database_url {
        return SqlStore::postgres(url, Keyring::new(keys)?).await;
    }
    let folder = folder(settings)?;
    let (database, key_file) = (folder.join(DATABASE), folder.join(ENCRYPTION_KEY));
    if keys.is_empty() {
        // A new key would open nothing, and would hide that the old one is gone.
        if database.exists() && !key_file.exists() {
            let (database, key_file) = (database.display(), key_file.display());
            return Err(Error::unreadable(format!(
                "{database} needs its encryption key: restore {key_file}, or set `encryption_keys`"
            )));
        }
        keys.push(generated(&key_file)?.0);
    }
    SqlStore::sqlite(database, Keyring::new(keys)?).await
}

/// The admin token, and whether it was generated just now.
pub(super) fn admin_token(settings: &Settings) -> Result<(Secret, bool)> {
    match &settings.admin_token {
        Some(token) => Ok((token.clone(), false)),
        None => generated(&folder(settings)?.join(ADMIN_TOKEN)),
    }
}

fn folder(settings: &Settings) -> Result<PathBuf> {
    let folder =
        settings.data_dir.clone().ok_or_else(|| Error::invalid("this user has no data folder, so set `data_dir`"))?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).map_err(|error| failure(&folder, error))?;
    Ok(folder)
}

/// The secret in a file that only its owner can read, and whether this call made it. Of several processes that
/// start together one makes it, and the file appears whole.
fn generated(path: &Path) -> Result<(Secret, bool)> {
    let create = || {
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        writeln!(file, "{}", Secret::generate().expose())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path).map(drop).map_err(|refused| refused.error)
    };
    let made = !path.exists()
        && match create() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
            created => created.map(|()| true).map_err(|error| failure(path, error))?,
        };
    let text = Secret::new(std::fs::read_to_string(path).map_err(|error| failure(path, error))?);
    match text.expose().trim() {
        short if short.len() < 16 => {
            Err(Error::unreadable(format!("{} holds no secret of 16 characters or more", path.display())))
        }
        secret => Ok((secret.into(), made)),
    }
}

fn failure(path: &Path, error: io::Error) -> Error {
    Error::unavailable(format!("{}: {error}", path.display()))
}
