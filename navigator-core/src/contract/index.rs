//! The suite for [`ToolIndex`].

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::ports::{Hit, Lesson, Search, ToolIndex};
use crate::{ProjectId, Tool, ToolSet, UserId};

/// Checks a [`ToolIndex`] that learns. It uses projects of its own.
pub async fn tool_index(index: &dyn ToolIndex) {
    let trial = || Trial { index, project: ProjectId::new(format!("contract-{:x}", rand::random::<u64>())) };
    ranks_within_the_filter(&trial()).await;
    counts_additions(&trial()).await;
    keeps_definitions_apart(&trial()).await;
    learns_for_one_project_and_forgets(&trial(), &trial()).await;
}

const CREATE: (&str, &str) = ("create_issue", "Create a new issue in the tracker");
const DELETE: (&str, &str) = ("delete_issue", "Delete an issue for good");
const POST: (&str, &str) = ("post_message", "Post a message to a channel");

fn set(server: &str, tools: &[(&str, &str)]) -> Arc<ToolSet> {
    Arc::new(ToolSet::new(
        server,
        tools.iter().map(|(name, about)| Tool::new(*name, *about, json!({"type": "object"}))),
    ))
}

struct Trial<'a> {
    index: &'a dyn ToolIndex,
    project: ProjectId,
}

impl Trial<'_> {
    async fn add(&self, tools: &Arc<ToolSet>) {
        self.index.add(&self.project, tools).await.expect("add");
    }

    async fn remove(&self, tools: &Arc<ToolSet>) {
        self.index.remove(&self.project, tools).await.expect("remove");
    }

    async fn search(&self, intent: &str, within: &Arc<ToolSet>, limit: usize) -> Vec<Hit> {
        let search = Search::new(&self.project, intent, vec![within.clone()], limit);
        let hits = self.index.search(search).await.expect("search").hits;
        assert!(hits.len() <= limit, "the limit holds");
        assert!(hits.is_sorted_by(|a, b| a.relevance >= b.relevance), "relevance falls down the list");
        for hit in &hits {
            assert!((0.0..=1.0).contains(&hit.relevance), "relevance is from 0 to 1");
            assert_eq!(within.get(hit.tool.name()), Some(&hit.tool), "only tools of the filter are returned");
        }
        hits
    }

    async fn best(&self, intent: &str, within: &Arc<ToolSet>) -> String {
        self.search(intent, within, 1).await.first().map(|hit| hit.tool.name().to_owned()).unwrap_or_default()
    }

    async fn settle(&self) {
        for _ in 0..6000 {
            let status = self.index.status();
            if !status.loading && status.pending == 0 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("the index did not finish its work: {:?}", self.index.status());
    }
}

async fn ranks_within_the_filter(trial: &Trial<'_>) {
    let all = set("work", &[CREATE, DELETE, POST]);
    assert_eq!(trial.best("create an issue", &all).await, "", "a tool that was never added is not found");
    trial.add(&all).await;
    assert_eq!(trial.best("create an issue", &all).await, CREATE.0, "a tool is found as soon as it is added");
    trial.settle().await;
    assert_eq!(trial.best("delete an issue", &all).await, DELETE.0);
    assert_eq!(trial.best("delete an issue", &set("work", &[CREATE])).await, CREATE.0, "the filter precedes the cut");
    for limit in [0, 2, usize::MAX] {
        trial.search("an issue or a message", &all, limit).await;
    }
    for intent in ["", " \n", "\0☕", &"é issue ".repeat(100_000)] {
        trial.search(intent, &all, 5).await;
    }
}

async fn counts_additions(trial: &Trial<'_>) {
    let (all, some) = (set("work", &[CREATE, POST]), set("work", &[POST]));
    for tools in [&all, &all, &some] {
        trial.add(tools).await;
    }
    trial.remove(&all).await;
    assert_eq!(trial.best("create an issue", &all).await, CREATE.0, "a set added twice outlasts one removal");
    trial.remove(&all).await;
    assert_ne!(trial.best("create an issue", &all).await, CREATE.0, "a removed tool is gone");
    assert_eq!(trial.best("post a message", &some).await, POST.0, "a tool that another set holds stays");
}

async fn keeps_definitions_apart(trial: &Trial<'_>) {
    let sets = [set("work", &[POST]), set("work", &[(POST.0, "Post a message to the board's private channel")])];
    for tools in &sets {
        trial.add(tools).await;
    }
    for tools in &sets {
        assert_eq!(trial.search("post a message", tools, 5).await.len(), 1, "each caller gets their own definition");
    }
}

async fn learns_for_one_project_and_forgets(trial: &Trial<'_>, other: &Trial<'_>) {
    let (tools, intent) = (set("work", &[CREATE, DELETE, POST]), "I want to see what is on fire");
    let teach = || trial.index.learn(Lesson::new(&trial.project, "Work", POST.0, Some(UserId::new("ann")), intent));
    let forget = async |user: Option<&str>| {
        trial.index.forget(&trial.project, user.map(UserId::new).as_ref()).await.expect("forget");
        trial.settle().await;
    };
    trial.add(&tools).await;
    other.add(&tools).await;
    teach();
    trial.settle().await;
    assert_eq!(trial.best(intent, &tools).await, POST.0, "a lesson is learned");
    assert_ne!(other.best(intent, &tools).await, POST.0, "another project learns nothing");
    trial.search(intent, &set("work", &[CREATE]), 5).await;

    trial.remove(&tools).await;
    trial.add(&tools).await;
    forget(Some("bob")).await;
    assert_eq!(trial.best(intent, &tools).await, POST.0, "a lesson outlasts a removal, and another user's reset");
    forget(Some("ann")).await;
    assert_ne!(trial.best(intent, &tools).await, POST.0, "a user's lessons can be forgotten");
    teach();
    forget(None).await;
    assert_ne!(trial.best(intent, &tools).await, POST.0, "a queued lesson is forgotten too");
    teach();
    trial.settle().await;
    assert_eq!(trial.best(intent, &tools).await, POST.0, "a forgotten lesson can be learned again");
}
