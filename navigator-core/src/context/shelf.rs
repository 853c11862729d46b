//! Stored cards, and which of them a caller may see.

use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::card::{Card, ContextMap};
use super::relations;
use crate::engine::server_state::ServerState;
use crate::engine::view::View;
use crate::engine::{Engine, guard};
use crate::ports::CardRecord;
use crate::{Account, Digest, Owner, Result, Tool, Transport, UserId};

/// What a card is made from. A card is only as good as its basis.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Basis {
    /// The server's address and the credential. A card from another origin is about other data, and is hidden.
    pub(super) origin: String,
    /// The origin and the settings. When it changes, a new run is due.
    pub(super) attempt: String,
}

/// The part of a card that decides who sees it, which is all that `tools/list` needs.
#[derive(Default)]
pub(crate) struct Cover {
    basis: Basis,
    tools: Vec<Tool>,
}

impl Cover {
    fn of(card: &Card) -> Self {
        let tool = |name| Tool::new(name, "", json!({})).with("annotations", json!({"readOnlyHint": card.read_only}));
        let basis = Basis { origin: card.origin.clone(), attempt: card.attempt.clone() };
        Self { basis, tools: card.tools.iter().map(tool).collect() }
    }

    fn is_visible(&self, view: &View, server: &ServerState, basis: &Basis) -> bool {
        let permitted = |tool| view.instance.policy.permits(server.name(), tool);
        self.basis.origin == basis.origin && !self.tools.is_empty() && self.tools.iter().all(permitted)
    }
}

/// The record's card. An empty one stands for none, and for one that can't be read.
pub(super) fn card_of(record: Option<&CardRecord>) -> Card {
    record.and_then(|record| Card::deserialize(record.card.as_ref()?).ok()).unwrap_or_default()
}

impl ServerState {
    pub(super) fn is_explored(&self) -> bool {
        self.definition.extraction.enabled && !self.definition.paused
    }

    /// Whose card a user gets. A server that is told who the user is may show each user other data.
    pub(super) fn card_owner(&self, user: Option<&UserId>) -> Option<Owner> {
        match self.is_user_level() || self.definition.user_header.is_some() {
            true => user.cloned().map(Owner::User),
            false => Some(Owner::Project),
        }
    }

    pub(super) fn basis(&self, credential: &str) -> Basis {
        // Any of these may choose the tenant.
        let (url, settings) = match &self.definition.transport {
            Transport::Http(http) => (http.url.expose(), Some(&http.headers)),
            Transport::Command(child) => ("", Some(&child.env)),
            Transport::Local(_) => ("", None),
        };
        let fields = self.definition.auth.iter().flat_map(|auth| &auth.fields).filter_map(|field| field.value.as_ref());
        let values =
            settings.into_iter().flat_map(|settings| settings.values()).chain(fields).map(|value| value.expose());
        let origin = format!("{:.16}", Digest::of([&self.audience, url, credential].into_iter().chain(values)));
        let it = &self.definition.extraction;
        let spans = [it.time_window, it.cadence].map(|span| span.as_secs_f64());
        let settings =
            json!([it.instructions, spans, it.max_tool_calls, it.max_responses, it.read_only_tools, it.parameters]);
        Basis { attempt: format!("{:.16}", Digest::of([&origin, &settings.to_string()])), origin }
    }
}

fn explored(view: &View) -> impl Iterator<Item = (&Arc<ServerState>, Account)> {
    let servers = view.servers().filter(|server| server.is_explored());
    servers.filter_map(|server| Some((server, server.account(server.card_owner(view.caller.user())?))))
}

impl Engine {
    /// What an owner's card would be made from now. `None` while the server waits for a credential.
    pub(super) async fn basis(&self, server: &ServerState, owner: &Owner) -> Result<Option<Basis>> {
        let Some(account) = server.credential_account(owner) else { return Ok(Some(server.basis(""))) };
        let access = self.stored_access(server, &account).await?;
        Ok(access.and_then(|access| Some(server.basis(&access.upstream.credential?.id))))
    }

    /// Whether `get_context_map` is listed. It reads the store at most once in two seconds for each card.
    pub(crate) async fn offers_context_map(&self, view: &View) -> bool {
        if !view.instance.definition.context_maps || explored(view).nth(1).is_none() {
            return false;
        }
        let visible = explored(view).map(async |(server, account)| {
            let basis = self.basis(server, &account.owner).await.ok()??;
            let read =
                || async { Ok(Some(Arc::new(Cover::of(&card_of(self.ports.cards.card(&account).await?.as_ref()))))) };
            let cover = self.covers.get(&account, |_| true, read).await.ok()??;
            if cover.basis.attempt != basis.attempt {
                self.schedule.examine_once(&account, &basis);
            }
            cover.is_visible(view, server, &basis).then_some(())
        });
        join_all(visible).await.into_iter().flatten().nth(1).is_some()
    }

    /// The cards that a caller may see, and the relations among them. It asks no upstream.
    pub(crate) async fn context_map(&self, view: &View) -> Result<ContextMap> {
        let records = guard::prompt(self.ports.cards.cards(view.caller.project(), view.caller.user())).await?;
        let mut cards = Vec::new();
        for (server, account) in explored(view) {
            let card = card_of(records.iter().find(|(owner, _)| *owner == account).map(|(_, record)| record));
            let basis = guard::logged("reading a credential", self.basis(server, &account.owner).await).flatten();
            if basis.is_some_and(|basis| Cover::of(&card).is_visible(view, server, &basis)) {
                cards.push((server.name(), card));
            }
        }
        let cards: Vec<_> = cards.iter().map(|(name, card)| (*name, card)).collect();
        let now = Timestamp::now();
        Ok(ContextMap {
            cards: cards.iter().map(|(name, card)| card.shown(name, now)).collect(),
            relations: relations::relate(&cards),
        })
    }
}
