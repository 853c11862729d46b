//! What `tools/list` holds for a caller, and when that changes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::BoxStream;
use tokio::time::{sleep, timeout};

use super::{get_authentication_link, get_context_map, get_tool_schemas, invoke_tools, is_meta_tool, suggest_tools};
use crate::engine::{Engine, Patience, guard};
use crate::{Caller, Digest, Navigator, Result, Tool};

const DEBOUNCE: Duration = Duration::from_millis(50);
/// How soon a change made on another replica is noticed.
const RECHECK: Duration = Duration::from_secs(30);

impl Navigator {
    /// The tools to offer a caller's model: up to five meta-tools, and upstream tools that are listed directly.
    pub async fn list_tools(&self, caller: &Caller) -> Result<Vec<Arc<Tool>>> {
        guard::contained(self.engine.list_tools(caller)).await?
    }

    /// Yields whenever [`list_tools`](Self::list_tools) has changed for this caller since this returned. It ends when
    /// the engine stops.
    pub async fn tool_list_changes(&self, caller: &Caller) -> BoxStream<'static, ()> {
        let (engine, caller) = (self.engine.clone(), caller.clone());
        let notices = engine.list_changes.subscribe();
        let listed = engine.list_digest(&caller).await;
        let stopped = engine.stop.clone().cancelled_owned();
        let changes = futures::stream::unfold(
            (engine, caller, notices, listed),
            async |(engine, caller, mut notices, listed)| {
                loop {
                    let concerned = async {
                        // Missed notices count as one that concerns everyone.
                        while let Ok((project, user)) = notices.recv().await {
                            if project == *caller.project() && (user.is_none() || user.as_ref() == caller.user()) {
                                break;
                            }
                        }
                    };
                    let _ = timeout(RECHECK, concerned).await;
                    sleep(DEBOUNCE).await;
                    notices = notices.resubscribe();
                    let now = engine.list_digest(&caller).await;
                    if now != listed {
                        return Some(((), (engine, caller, notices, now)));
                    }
                }
            },
        );
        changes.take_until(stopped).boxed()
    }
}

impl Engine {
    async fn list_tools(self: &Arc<Self>, caller: &Caller) -> Result<Vec<Arc<Tool>>> {
        let view = self.view(caller)?;
        let instance = &view.instance;
        let servers = view.servers().filter(|server| instance.policy.lists_server(server.name()));
        let reached = join_all(servers.map(|server| self.reach(&view, server, Patience::Brief))).await;
        if instance.definition.in_chat_auth.is_none()
            && self.ports.authorizer.is_some()
            && !self.offers_authentication(&view)
        {
            self.await_discovery(&view).await;
        }
        let mut tools = Vec::new();
        if instance.definition.suggestions {
            tools.push(suggest_tools::definition_for(&view).into());
        }
        tools.extend([get_tool_schemas::DEFINITION.clone(), invoke_tools::definition_for(&view).into()]);
        if self.offers_context_map(&view).await {
            tools.push(get_context_map::DEFINITION.clone());
        }
        if self.offers_authentication(&view) {
            tools.push(get_authentication_link::DEFINITION.clone());
        }
        let mut taken = HashSet::new();
        let direct = reached.iter().flatten().flat_map(|reached| reached.visible.direct.tools());
        tools.extend(direct.filter(|tool| !is_meta_tool(tool.name()) && taken.insert(tool.name())).cloned());
        Ok(tools)
    }

    async fn list_digest(self: &Arc<Self>, caller: &Caller) -> Digest {
        let tools = self.list_tools(caller).await.unwrap_or_default();
        Digest::of(tools.iter().map(|tool| *tool.digest().as_bytes()))
    }
}
