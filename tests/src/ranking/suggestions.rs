use navigator_core::contract;
use navigator_rank::RankSettings;
use navigator_store::MemoryStore;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

#[tokio::test]
async fn the_index_keeps_its_contract_with_and_without_a_model_and_a_store() {
    let store = Arc::new(MemoryStore::default());
    contract::tool_index(&HybridIndex::builder().build()).await;
    contract::tool_index(&Watched::named("m").index().vectors(store.clone()).lessons(store).build()).await;
}

#[tokio::test]
async fn a_tiny_catalog_is_ranked_by_meaning_and_nonsense_is_refused() {
    let sets = office();
    let index = filled(Watched::named("m").index(), &sets).await;
    assert_eq!(best(&index, "I want to open a new issue for a bug", &sets).await, "create_issue");
    assert_eq!(best(&index, "I want to get rid of an issue", &sets).await, "delete_issue");
    assert_eq!(best(&index, "I want to write something to the team channel", &sets[1..]).await, "post_message");
    for intent in ["I want to bake sourdough bread", "I want to walk my dog", "xq zzv kkj", "I want to", "?!"] {
        assert_eq!(best(&index, intent, &sets).await, "", "{intent}");
    }
}

#[tokio::test]
async fn a_sure_match_is_a_clear_winner_and_a_doubtful_one_is_weak() {
    let mut sets = office();
    sets.push(tools("talk", &[("post_message", "Post a message to a channel")]));
    let index = filled(Watched::named("m").index(), &sets).await;
    let sure = search(&index, "I want to delete an issue", &sets).await;
    assert!(sure.clear_winner && !sure.weak && !sure.words_only && sure.hits[0].relevance > 0.8, "{sure:?}");
    let tied = search(&index, "I want to post a message", &sets).await;
    assert!(!tied.clear_winner && !tied.weak, "{tied:?}");
    let doubtful = search(&index, "I want to measure how deep the shipping channel is", &sets).await;
    assert!(doubtful.weak && !doubtful.clear_winner && doubtful.hits[0].relevance < 0.5, "{doubtful:?}");
}

#[tokio::test]
async fn siblings_are_told_apart_by_verb_number_and_server() {
    let siblings = [
        ("get_secret", "Get a secret of the vault"),
        ("list_secrets", "List the secrets of the vault"),
        ("delete_secret", "Delete a secret of the vault"),
    ];
    let sets = [tools("alpha", &siblings), tools("omega", &siblings)];
    let index = filled(Watched::named("m").index(), &sets).await;
    assert_eq!(best(&index, "I want to see the secrets", &sets).await, "list_secrets");
    assert_eq!(best(&index, "I want to see a secret", &sets).await, "get_secret");
    assert_eq!(best(&index, "I want to drop a secret", &sets).await, "delete_secret");
    assert_eq!(search(&index, "I want to see a secret in Omega", &sets).await.hits[0].server.as_str(), "omega");
}

#[tokio::test]
async fn the_input_schema_is_part_of_a_tools_meaning() {
    let tool = |name, parameter: &str, about| {
        Tool::new(name, "Look it up", json!({"type": "object", "properties": {parameter: {"description": about}}}))
    };
    let both =
        [tool("lookup_1", "isbn", "The novel's title or author"), tool("lookup_2", "plate", "The vehicle's licence")];
    let sets = [Arc::new(ToolSet::new("desk", both))];
    let index = filled(Watched::named("m").index(), &sets).await;
    assert_eq!(best(&index, "look up a book", &sets).await, "lookup_1");
    assert_eq!(best(&index, "look up a car", &sets).await, "lookup_2");
}

#[tokio::test]
async fn odd_definitions_are_indexed_without_harm() {
    let deep = (0..100).fold(json!({}), |inner, _| json!({"properties": {"inner": inner}}));
    let odd = [
        Tool::new("___", "", json!(null)),
        Tool::new("huge", "é word ".repeat(200_000), deep),
        Tool::new(
            "wrong",
            "。",
            json!({"properties": {"a": 1, "b": {"enum": [null], "description": 2}}, "required": 3}),
        ),
        Tool::new("查询天气", "查询城市的天气预报。", json!({"properties": []})),
    ];
    let sets = [Arc::new(ToolSet::new("mcp-server", odd))];
    let index = filled(Watched::named("m").index(), &sets).await;
    assert_eq!(best(&index, "北京的天气", &sets).await, "查询天气");
}

#[tokio::test]
async fn words_find_a_tool_while_its_vector_is_pending() {
    let (model, sets) = (Watched::named("m"), office());
    let index = filled(model.index(), &sets[..1]).await;
    let gate = model.gate.lock().await;
    add(&index, PROJECT, &sets[1..]).await;
    assert_eq!(best(&index, "I want to post a message about an issue", &sets).await, "post_message");
    assert!(index.status().loading && index.status().pending > 0);
    drop(gate);
    index.settled().await;
    assert_eq!(index.status(), Default::default());
}

#[tokio::test]
async fn nothing_is_embedded_twice_until_the_model_changes() {
    let (model, store, sets) = (Watched::named("m"), Arc::new(MemoryStore::default()), office());
    let index = filled(model.index().vectors(store.clone()), &sets).await;
    let ranking = search(&index, "file a bug", &sets).await;
    let embedded = model.take_texts().len();

    search(&index, "file a bug", &sets).await;
    add(&index, "second", &sets).await;
    index.settled().await;
    let restarted = filled(model.index().vectors(store.clone()), &sets).await;
    assert_eq!(model.take_texts(), [""; 0]);
    let relevances = |ranking: Ranking| ranking.hits.iter().map(|hit| hit.relevance).collect::<Vec<_>>();
    assert_eq!(relevances(search(&restarted, "file a bug", &sets).await), relevances(ranking));

    let other = Watched::named("another");
    filled(other.index().vectors(store), &sets).await;
    assert_eq!(other.take_texts().len(), embedded - 1);
}

#[tokio::test]
async fn without_its_model_the_index_ranks_by_words_says_why_and_recovers() {
    let (model, sets) = (Watched::named("m"), office());
    model.down.store(true, Ordering::SeqCst);
    let index = filled(model.index(), &sets).await;
    assert_eq!((index.status().loading, index.status().degraded.as_deref()), (false, Some("switched off")));
    let ranking = search(&index, "I want to delete an issue", &sets).await;
    assert!(ranking.words_only && ranking.hits[0].tool.name() == "delete_issue");
    assert_eq!(best(&index, "I want to bake sourdough bread", &sets).await, "");

    model.down.store(false, Ordering::SeqCst);
    until(async || index.status() == Default::default()).await;
    assert!(!search(&index, "I want to delete an issue", &sets).await.words_only);

    model.down.store(true, Ordering::SeqCst);
    assert_eq!(best(&index, "I want to post a message", &sets).await, "post_message");
    assert!(index.status().degraded.is_some());
}

#[tokio::test]
async fn a_text_that_the_model_refuses_holds_up_nothing_else() {
    let mut sets = office();
    sets.push(tools("kitchen", &[("indigestible", "Serve indigestible soup")]));
    let index = filled(Watched::named("m").index(), &sets).await;
    assert_eq!(best(&index, "serve soup", &sets).await, "indigestible");
    assert!(search(&index, "indigestible soup", &sets).await.words_only);
    assert_eq!(index.status(), Default::default());
}

#[tokio::test]
async fn another_projects_words_do_not_move_a_score() {
    let sets = office();
    let index = filled(HybridIndex::builder(), &sets).await;
    let before = search(&index, "create an issue", &sets).await.hits[0].relevance;
    add(&index, "other", &[tools("more", &[("issue_a", "An issue"), ("create_b", "Create an issue")])]).await;
    assert_eq!(search(&index, "create an issue", &sets).await.hits[0].relevance, before);
}

/// Gives the texts that hold one number one random vector: far more tools than the real model could embed in a test.
struct Numbered;

#[async_trait]
impl Embedder for Numbered {
    fn model(&self) -> &str {
        "numbered"
    }

    async fn embed(&self, request: EmbedRequest) -> Result<Vec<Vec<f32>>> {
        let vector = |text: &String| {
            let number = text.split(|it: char| !it.is_ascii_digit()).find_map(|it| it.parse().ok()).unwrap();
            let mut random = StdRng::seed_from_u64(number);
            (0..8).map(|_| random.random_range(-1.0..1.0)).collect()
        };
        Ok(request.texts.iter().map(vector).collect())
    }
}

#[tokio::test]
async fn the_graph_agrees_with_the_scan_through_removals_and_additions() {
    let server = |first: usize| {
        let tools = (first * 50..first * 50 + 50).map(|number| Tool::new(format!("t{number}"), "", json!({})));
        Arc::new(ToolSet::new("bulk", tools))
    };
    let sets: Vec<_> = (0..10).map(server).collect();
    let builder = |limit| {
        let mut settings = RankSettings::default();
        settings.exact_scan_limit = limit;
        HybridIndex::builder().embedder(Arc::new(Numbered)).settings(settings)
    };
    let (graph, scan) = (filled(builder(100), &sets[..8]).await, filled(builder(usize::MAX), &sets).await);
    let agree = async |within: &[Arc<ToolSet>]| {
        let mut same = 0;
        for intent in (10_000..10_040).map(|number| number.to_string()) {
            let (near, nearest) =
                (search(&graph, &intent, within).await.hits, search(&scan, &intent, within).await.hits);
            same += nearest.iter().filter(|hit| near.iter().any(|it| it.tool == hit.tool)).count();
        }
        assert!(same >= 196, "{same} of 200");
    };
    agree(&sets[..8]).await;
    agree(&sets[..1]).await;
    for (removed, added) in [(0..2, 8..10), (2..6, 0..0)] {
        for set in &sets[removed.clone()] {
            graph.remove(&PROJECT.into(), set).await.unwrap();
        }
        add(&graph, PROJECT, &sets[added]).await;
        graph.settled().await;
        agree(&sets[removed.end..]).await;
    }
}

#[test]
fn wrong_settings_are_named() {
    let check = |table| {
        let settings: RankSettings = serde_json::from_value(table).map_err(|error| error.to_string())?;
        settings.validate().map_err(|error| error.to_string())
    };
    assert_eq!(check(json!({})), Ok(()));
    assert_eq!(check(json!({"words_weight": -1})).unwrap_err(), "`words_weight` is -1, but must be from 0 to 100");
    assert!(check(json!({"floor": 0.9})).unwrap_err().contains("(the threshold)"));
    assert!(check(json!({"flor": 0.2})).unwrap_err().contains("unknown field `flor`"));
    assert!(check(json!({"text_weight": 0, "bootstrap_weight": 0})).is_err());
}
