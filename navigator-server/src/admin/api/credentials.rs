//! Setting and revoking credentials. None is ever read back.

use std::collections::BTreeMap;
use std::sync::Arc;

use navigator_core::{Account, Owner, ProjectId, Result, Secret, ServerName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::input::{AtServer, Nothing, User};
use crate::admin::Admin;

#[derive(Deserialize, JsonSchema)]
pub(super) struct AtAccount {
    project: ProjectId,
    server: ServerName,
    user: User,
}

/// A value for each of the server's `auth.fields` that has none in the configuration, by the field's name.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Fields(#[schemars(with = "BTreeMap<String, String>")] BTreeMap<String, Secret>);

#[derive(Serialize, JsonSchema)]
pub(super) struct Revocation {
    /// False if there was no credential.
    revoked: bool,
}

pub(super) async fn set_for_project(admin: Arc<Admin>, at: AtServer, fields: Fields) -> Result<()> {
    admin.navigator.set_credential_fields(&Account::new(at.project, at.server, Owner::Project), fields.0).await
}

pub(super) async fn set_for_user(admin: Arc<Admin>, at: AtAccount, fields: Fields) -> Result<()> {
    admin.navigator.set_credential_fields(&Account::user(at.project, at.server, at.user.id(&admin)), fields.0).await
}

pub(super) async fn revoke_for_project(admin: Arc<Admin>, at: AtServer, _: Nothing) -> Result<Revocation> {
    let account = Account::new(at.project, at.server, Owner::Project);
    Ok(Revocation { revoked: admin.navigator.revoke_credential(&account).await? })
}

pub(super) async fn revoke_for_user(admin: Arc<Admin>, at: AtAccount, _: Nothing) -> Result<Revocation> {
    let account = Account::user(at.project, at.server, at.user.id(&admin));
    Ok(Revocation { revoked: admin.navigator.revoke_credential(&account).await? })
}
