use navigator_core::ports::{Lesson, LessonBounds, LessonChanges, LessonStore};
use navigator_core::{ProjectId, UserId};
use navigator_rank::RankSettings;
use navigator_store::MemoryStore;

use super::*;

const FIRE: &str = "I want to see what is on fire";

fn teach(index: &HybridIndex, user: &str, intent: &str) {
    index.learn(Lesson::new(PROJECT, "chat", "post_message", Some(UserId::new(user)), intent));
}

async fn stored(store: &MemoryStore) -> Vec<Lesson> {
    store.changes(&PROJECT.into(), 0).await.unwrap().tools.into_iter().flat_map(|tool| tool.lessons).collect()
}

#[tokio::test]
async fn a_lesson_carries_over_to_similar_intents_and_leaves_others_alone() {
    let sets = office();
    let index = filled(Watched::named("m").index(), &sets).await;
    let similar = "I want to alert the on-call engineers";
    assert_ne!(best(&index, similar, &sets).await, "post_message");
    for intent in ["I want to page the engineer on call", "I want to wake up the on-call team"] {
        teach(&index, "ann", intent);
    }
    index.settled().await;
    assert_eq!(best(&index, similar, &sets).await, "post_message");
    assert_eq!(best(&index, "I want to create an issue", &sets).await, "create_issue");
    assert_eq!(best(&index, "I want to bake sourdough bread", &sets).await, "");
}

#[tokio::test]
async fn of_two_servers_with_the_same_tool_the_one_in_use_leads_unless_the_other_is_named() {
    let post = [("post_message", "Post a message to a channel")];
    let sets = [tools("board", &post), tools("chat", &post)];
    let index = filled(Watched::named("m").index(), &sets).await;
    for intent in ["send a message to the team", "post an update in the channel", "write a message to a colleague"] {
        teach(&index, "ann", &format!("I want to {intent}"));
    }
    index.settled().await;
    let leader = async |intent| search(&index, intent, &sets).await.hits[0].server.to_string();
    assert_eq!(leader("I want to post a note for the team").await, "chat");
    assert_eq!(leader("I want to send a message to a channel").await, "chat");
    assert_eq!(leader("I want to post a message on the board").await, "board");
}

#[tokio::test]
async fn lessons_survive_a_shutdown_and_are_embedded_once_for_each_model() {
    let (store, sets) = (Arc::new(MemoryStore::default()), office());
    let first = filled(HybridIndex::builder().lessons(store.clone()), &sets).await;
    teach(&first, "ann", FIRE);
    first.shutdown().await;
    for (name, embeds) in [("m", true), ("m", false), ("another", true)] {
        let model = Watched::named(name);
        let index = filled(model.index().vectors(store.clone()).lessons(store.clone()), &sets).await;
        assert_eq!(model.take_texts().iter().any(|text| text == FIRE), embeds);
        assert_eq!(best(&index, "I want to know what is on fire", &sets).await, "post_message");
    }
}

#[tokio::test]
async fn replicas_learn_and_forget_together() {
    let (store, sets) = (Arc::new(MemoryStore::default()), office());
    let replica = async || filled(Watched::named("m").index().lessons(store.clone()), &sets).await;
    let (one, other) = (replica().await, replica().await);
    teach(&one, "ann", FIRE);
    until(async || best(&other, FIRE, &sets).await == "post_message").await;
    other.forget(&PROJECT.into(), Some(&UserId::new("ann"))).await.unwrap();
    until(async || best(&one, FIRE, &sets).await != "post_message").await;
    teach(&one, "ann", FIRE);
    until(async || best(&other, FIRE, &sets).await == "post_message").await;
}

#[tokio::test]
async fn repeats_and_a_flood_from_one_user_cost_little_and_push_out_nobody_else() {
    let (model, store, sets) = (Watched::named("m"), Arc::new(MemoryStore::default()), office());
    let index = filled(model.index().lessons(store.clone()), &sets).await;
    model.take_texts();
    for number in 0..3000 {
        teach(&index, "ann", FIRE);
        teach(&index, "bob", &format!("I want to say {number}"));
        teach(&index, "cat", " ");
    }
    index.settled().await;
    let kept = 1 + RankSettings::default().lessons_per_user;
    assert_eq!((stored(&store).await.len(), model.take_texts().len()), (kept, kept));
    assert_eq!(best(&index, FIRE, &sets).await, "post_message");
    teach(&index, "ann", FIRE);
    assert_eq!(index.status().pending, 0);
}

#[tokio::test]
async fn an_intent_that_everyone_uses_is_kept_twice_and_outlasts_one_erasure() {
    let (store, sets) = (Arc::new(MemoryStore::default()), office());
    let index = filled(Watched::named("m").index().lessons(store.clone()), &sets).await;
    for user in ["ann", "ben", "cy", "di"] {
        teach(&index, user, FIRE);
        index.settled().await;
    }
    assert_eq!(stored(&store).await.len(), 2);
    index.forget(&PROJECT.into(), Some(&UserId::new("ann"))).await.unwrap();
    assert_eq!(best(&index, FIRE, &sets).await, "post_message");
}

#[tokio::test]
async fn the_bounds_hold_without_a_store_too() {
    let (mut settings, sets) = (RankSettings::default(), office());
    (settings.lessons_per_tool, settings.lessons_per_user) = (3, 2);
    let index = filled(HybridIndex::builder().settings(settings), &sets).await;
    let lessons = [("ann", "apple"), ("bob", "birch"), ("bob", "beech"), ("bob", "balsa"), ("cat", "cedar")];
    for (user, intent) in lessons {
        teach(&index, user, intent);
        index.settled().await;
    }
    for ((_, intent), known) in lessons.into_iter().zip([false, false, true, true, true]) {
        assert_eq!(best(&index, intent, &sets).await == "post_message", known, "{intent}");
    }
}

/// A store whose writes can be made to fail.
#[derive(Default)]
struct Flaky {
    store: MemoryStore,
    down: AtomicBool,
    refused: AtomicBool,
}

#[async_trait]
impl LessonStore for Flaky {
    async fn add_lessons(&self, lessons: &[Lesson], bounds: LessonBounds) -> Result<()> {
        if self.down.load(Ordering::SeqCst) {
            self.refused.store(true, Ordering::SeqCst);
            return Err(Error::unavailable("the database is down"));
        }
        self.store.add_lessons(lessons, bounds).await
    }

    async fn update_embeddings(&self, lessons: &[Lesson]) -> Result<()> {
        self.store.update_embeddings(lessons).await
    }

    async fn changes(&self, project: &ProjectId, revision: u64) -> Result<LessonChanges> {
        self.store.changes(project, revision).await
    }

    async fn delete_lessons(&self, project: &ProjectId, user: Option<&UserId>) -> Result<()> {
        self.store.delete_lessons(project, user).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_lesson_waits_for_a_store_that_is_down() {
    let (flaky, sets) = (Arc::new(Flaky { down: true.into(), ..Flaky::default() }), office());
    let index = filled(HybridIndex::builder().lessons(flaky.clone()), &sets).await;
    teach(&index, "ann", FIRE);
    until(async || flaky.refused.load(Ordering::SeqCst)).await;
    flaky.down.store(false, Ordering::SeqCst);
    index.settled().await;
    assert_eq!(stored(&flaky.store).await[0].intent, FIRE);
}
