//! What several operations read from a path or a query.

use navigator_core::ports::PageRequest;
use navigator_core::{Caller, Error, InstanceId, ProjectId, Result, ServerName, UserId};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::admin::Admin;

/// The same bound as on the `x-user-email` header.
const MAX_USER_BYTES: usize = 320;

/// A user's id. In the gateway that is an email address, which is trimmed and compared without letter case.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct User(String);

impl User {
    pub(crate) fn id(&self, admin: &Admin) -> UserId {
        if admin.users_by_email { UserId::from_email(&self.0) } else { UserId::new(&self.0) }
    }
}

impl TryFrom<String> for User {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        if name.trim().is_empty() || name.len() > MAX_USER_BYTES {
            return Err(Error::invalid(format!("a user's name has 1 to {MAX_USER_BYTES} bytes")));
        }
        Ok(Self(name))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

/// Unlike [`Nothing`], it lets pass the parameters of a prefix that the routes are mounted under.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Anywhere {}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct InProject {
    pub(crate) project: ProjectId,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct AtServer {
    pub(crate) project: ProjectId,
    pub(crate) server: ServerName,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ForUser {
    /// The user, for what each user has their own of. Without one, the project is meant.
    pub(crate) user: Option<User>,
}

impl ForUser {
    pub(super) fn id(&self, admin: &Admin) -> Option<UserId> {
        self.user.as_ref().map(|user| user.id(admin))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    pub(crate) cursor: Option<String>,
    /// The most items to return. The default is 50.
    #[schemars(range(min = 1, max = PageRequest::MAX_LIMIT))]
    pub(crate) limit: Option<usize>,
}

impl Paging {
    pub(super) fn request(self) -> Result<PageRequest> {
        Ok(PageRequest::first(limit(self.limit, 50, PageRequest::MAX_LIMIT)?).after(self.cursor))
    }
}

pub(super) fn limit(asked: Option<usize>, default: usize, most: usize) -> Result<usize> {
    let limit = Some(asked.unwrap_or(default)).filter(|limit| (1..=most).contains(limit));
    limit.ok_or_else(|| Error::invalid(format!("`limit` must be from 1 to {most}")))
}

/// A caller of the named navigator, or of the project's only one.
pub(super) fn caller(
    admin: &Admin,
    project: ProjectId,
    instance: Option<InstanceId>,
    user: Option<User>,
) -> Result<Caller> {
    let known: Vec<_> = admin.navigator.project(&project)?.instances.into_iter().map(|instance| instance.id).collect();
    let instance = match (instance, known.as_slice()) {
        (Some(named), _) if known.contains(&named) => named,
        (Some(named), _) => return Err(Error::not_found(format!("project `{project}` has no navigator `{named}`"))),
        (None, [only]) => only.clone(),
        (None, _) => {
            return Err(Error::invalid(format!(
                "project `{project}` has {} navigators: give `navigator`",
                known.len()
            )));
        }
    };
    Ok(user.into_iter().fold(Caller::new(project, instance), |caller, user| caller.with_user(user.id(admin))))
}
