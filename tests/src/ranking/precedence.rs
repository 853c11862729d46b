//! Which of several close tools comes first, and which may be a clear winner.

use navigator_core::ports::{Embedding, VectorStore};
use navigator_core::{Digest, ServerName};
use navigator_store::MemoryStore;

use super::*;

fn generic() -> Vec<Arc<ToolSet>> {
    let tool = |name, about, parameter: &str, schema| {
        let states = json!({"State": {"enum": ["snoozed", "resolved"]}});
        Tool::new(name, about, json!({"properties": {parameter: schema}, "required": [parameter], "$defs": states}))
    };
    let kinds = "The kind of object. Valid values include: companies, deals, invoices, quotes.";
    let tools = [
        tool("manage_event", "Manages events", "action", json!({"description": "One of \"create\", \"cancel\"."})),
        tool("get_event", "Get an event", "id", json!({})),
        tool("search_objects", "Searches objects", "objectType", json!({"description": kinds})),
        tool("search_notes", "Search the notes", "text", json!({})),
        tool("pipeline_write", "Acts on a pipeline", "method", json!({"enum": ["retry_failed_jobs", "pause"]})),
        tool("list_failed_jobs", "List the failed jobs", "id", json!({})),
        tool("update_alert", "Updates an alert", "status", json!({"anyOf": [{"$ref": "#/$defs/State"}]})),
        tool("get_alert", "Get an alert", "id", json!({})),
    ];
    vec![Arc::new(ToolSet::new("suite", tools))]
}

#[tokio::test]
async fn a_generic_tool_is_found_by_what_its_parameters_say_that_it_does() {
    let sets = generic();
    let index = filled(Watched::named("m").index(), &sets).await;
    for (intent, tool) in [
        ("I want to create an event", "manage_event"),
        ("I want to find a company", "search_objects"),
        ("I want to retry the failed jobs", "pipeline_write"),
        ("I want to snooze an alert", "update_alert"),
        ("I want to see an event", "get_event"),
    ] {
        assert_eq!(best(&index, intent, &sets).await, tool, "{intent}");
    }
}

#[tokio::test]
async fn vectors_that_were_stored_without_operations_are_used_at_once_and_not_made_again() {
    let schema = json!({"properties": {"action": {"enum": ["create", "cancel"]}}});
    let sets = [Arc::new(ToolSet::new("diary", [Tool::new("manage_event", "Manages events.", schema)]))];
    let stored = [
        "diary manage event: Manages events.",
        "manage event",
        "manage event: manages events. Parameters: action (create cancel)",
        "I want to manage event in diary",
        "I want to manages events.",
    ];
    let vectors = MODEL.embed(EmbedRequest::urgent(stored.map(String::from).into())).await.unwrap();
    let (model, store) = (Watched::named("m"), Arc::new(MemoryStore::default()));
    store.put_vectors("m", &stored.iter().map(|it| Digest::of([it])).zip(vectors).collect::<Vec<_>>()).await.unwrap();

    let gate = model.gate.lock().await;
    let index = model.index().vectors(store).build();
    add(&index, PROJECT, &sets).await;
    until(async || !index.status().loading).await;
    drop(gate);
    index.settled().await;
    let mut embedded = model.take_texts();
    embedded.sort();
    assert_eq!(embedded, ["I want to cancel event", "I want to create event"]);
}

#[tokio::test]
async fn an_exact_name_comes_first_and_otherwise_a_successor_comes_before_its_deprecated_tool() {
    let files = [
        ("read_file", "Read a whole file as text. DEPRECATED: use load_text instead."),
        ("load_text", "Returns what is on disk, decoded"),
        ("copy_file", "Copy a file. To see what it holds, use read_file"),
        ("search", "Look through the web"),
        ("search_files", "Search for files"),
    ];
    let sets = [tools("disk", &files)];
    for builder in [Watched::named("m").index(), HybridIndex::builder()] {
        let index = filled(builder, &sets).await;
        for (intent, tool) in [
            ("I want to read a file", "load_text"),
            ("read_file", "read_file"),
            ("I want to search for files with load_text.", "load_text"),
            ("search", "search"),
            ("I want to search for files", "search_files"),
        ] {
            assert_eq!(best(&index, intent, &sets).await, tool, "{intent}");
        }
        let guess = Search::new(PROJECT, "I want to read a file", sets.to_vec(), 5).with_likely_names(["read_file"]);
        assert_eq!(index.search(guess).await.unwrap().hits[0].tool.name(), "load_text");
        assert_eq!(best(&index, "I want to read a file", &[tools("disk", &files[..1])]).await, "read_file");
    }
}

#[tokio::test]
async fn a_tool_that_does_the_opposite_is_never_a_clear_winner() {
    let opposites = [
        ("delete_webhook", "Delete a webhook", "delete", &["see", "add", "inspect", "test", "set up"][..]),
        ("webhook_purge", "Webhook clean-up", "purge", &["list", "create"]),
        ("cancel_webhook", "Cancel a webhook", "cancel", &["add", "read", "renew"]),
        ("create_webhook", "Create a webhook", "create", &["remove", "get rid of", "list"]),
        ("unmute_webhook", "Unmute a webhook", "unmute", &["mute"]),
        ("enable_webhook", "Enable a webhook", "enable", &["disable", "turn off"]),
        ("pause_webhook", "Pause a webhook", "pause", &["resume"]),
    ];
    let index = Watched::named("m").index().build();
    for (name, about, own, others) in opposites {
        let sets = [tools("hooks", &[(name, about)])];
        add(&index, PROJECT, &sets).await;
        index.settled().await;
        for verb in others.iter().chain([&own]) {
            let search = Search::new(PROJECT, format!("I want to {verb} a webhook"), sets.to_vec(), 5);
            let found = index.search(search.with_likely_names([name])).await.unwrap();
            assert_eq!(found.clear_winner, *verb == own, "{verb}: {found:?}");
        }
    }
}

#[tokio::test]
async fn a_tool_that_reads_comes_before_its_twin_unless_the_intent_says_otherwise() {
    let sqlite = [
        ("read_query", "Execute a SELECT query on the SQLite database"),
        ("write_query", "Execute an INSERT, UPDATE, or DELETE query on the SQLite database"),
        ("list_tables", "List all tables in the SQLite database"),
    ];
    let sets = [tools("sqlite", &sqlite)];
    let index = filled(Watched::named("m").index(), &sets).await;
    for intent in ["I want to run a SQL query", "SQL query", "I want to query the database"] {
        assert_eq!(best(&index, intent, &sets).await, "read_query", "{intent}");
    }
    for intent in ["I want to run a SQL query to insert a row", "I want to update rows with a query"] {
        assert_eq!(best(&index, intent, &sets).await, "write_query", "{intent}");
    }
}

#[tokio::test]
async fn an_affinity_chooses_the_server_and_never_the_action() {
    let (list, delete) = (("list_documents", "List the documents"), ("delete_documents", "Delete the documents"));
    let sets = [tools("north", &[list, delete]), tools("south", &[list]), tools("west", &[delete])];
    let index = filled(Watched::named("m").index(), &sets).await;
    for (near, first) in [("north", "north"), ("south", "south"), ("west", "")] {
        let search = Search::new(PROJECT, "I want to list the documents", sets.to_vec(), 5);
        let hits = index.search(search.with_affinities([(ServerName::new(near), 1.0)])).await.unwrap().hits;
        assert!(hits[0].tool.name() == "list_documents" && hits[0].server.as_str().starts_with(first), "{hits:?}");
    }
}

#[tokio::test]
async fn a_gist_chooses_the_server_only_where_no_word_does() {
    let list = [("list_documents", "List the documents")];
    let sets = [tools("north", &list), tools("south", &list)];
    let index = filled(Watched::named("m").index(), &sets).await;
    let gists = ["invoices, payments, ledger, tax returns", "doctors, patients, prescriptions, x-rays"];
    let vectors = MODEL.embed(EmbedRequest::urgent(gists.map(str::to_owned).into())).await.unwrap();
    let plain =
        |subject: &str| Search::new(PROJECT, format!("I want to list the {subject} documents"), sets.to_vec(), 5);
    let with_gists = |subject: &str, model: &str| {
        let gists =
            sets.iter().zip(&vectors).map(|(set, it)| (set.server().clone(), Embedding::new(model, it.clone()).into()));
        plain(subject).with_gists(gists)
    };
    let ranked = async |search: Search| -> Vec<_> {
        index.search(search).await.unwrap().hits.iter().map(|hit| (hit.server.to_string(), hit.relevance)).collect()
    };
    let first = async |subject: &str, model: &str, by_words: Option<&str>| {
        let affinities = by_words.map(|server| (ServerName::new(server), 1.0));
        ranked(with_gists(subject, model).with_affinities(affinities)).await.remove(0).0
    };
    assert_eq!([first("accounting", "m", None).await, first("hospital", "m", None).await], ["north", "south"]);
    assert_eq!(first("hospital", "m", Some("north")).await, "north");
    for subject in ["accounting", "hospital"] {
        assert_eq!(ranked(with_gists(subject, "another")).await, ranked(plain(subject)).await, "{subject}");
    }
}
