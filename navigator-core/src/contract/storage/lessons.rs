use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::{awkward_names, moment, new_project};
use crate::ports::{Embedding, Lesson, LessonBounds, LessonStore};
use crate::{ProjectId, UserId};

/// The suite of [`LessonStore`].
pub async fn lesson_store(store: &dyn LessonStore) {
    keeps_a_lesson_whole(store).await;
    keeps_the_newest_within_the_bounds(store).await;
    reports_each_change(store).await;
    misses_no_change_among_racing_writers(store).await;
}

const ROOMY: LessonBounds = LessonBounds { per_tool: 100, per_user: 100 };

/// A lesson whose intent and time are both its number.
fn lesson(project: &ProjectId, tool: &str, user: Option<&str>, number: u64) -> Lesson {
    Lesson { at: moment(number), ..Lesson::new(project, "Wiki", tool, user.map(UserId::new), number.to_string()) }
}

/// Asks for the changes since a revision and moves it on, as a replica does.
async fn poll(store: &dyn LessonStore, project: &ProjectId, revision: &mut u64) -> BTreeMap<String, Vec<Lesson>> {
    let changes = store.changes(project, *revision).await.unwrap();
    *revision = changes.revision;
    changes.tools.into_iter().map(|changed| (changed.tool, changed.lessons)).collect()
}

fn only(tool: &str, lessons: &[&Lesson]) -> BTreeMap<String, Vec<Lesson>> {
    BTreeMap::from([(tool.to_owned(), lessons.iter().copied().cloned().collect())])
}

async fn keeps_a_lesson_whole(store: &dyn LessonStore) {
    let project = new_project();
    let awkward = |name: String| Lesson {
        intent: name.clone(),
        embedding: Some(Embedding::new(&name, [0.25, -1.0 / 3.0])),
        ..lesson(&project, &name, Some(&name), 1)
    };
    let lessons: Vec<_> = awkward_names().into_iter().map(awkward).collect();
    store.add_lessons(&[], ROOMY).await.unwrap();
    store.add_lessons(&lessons, ROOMY).await.unwrap();
    let by_tool = lessons.into_iter().map(|lesson| (lesson.tool.clone(), vec![lesson])).collect();
    assert_eq!(poll(store, &project, &mut 0).await, by_tool);
    assert_eq!(store.changes(&new_project(), 0).await.unwrap().tools, [], "nothing crosses projects");
}

async fn keeps_the_newest_within_the_bounds(store: &dyn LessonStore) {
    let (project, bounds) = (new_project(), LessonBounds::new(4, 2));
    let users = [Some("bob"), Some("bob"), None, Some("ada"), Some("ada"), Some("ada"), Some("ada")];
    let taught: Vec<_> = (0..).zip(users).map(|(number, user)| lesson(&project, "search", user, number)).collect();
    store.add_lessons(&taught, bounds).await.unwrap();
    let kept = only("search", &[&taught[1], &taught[2], &taught[5], &taught[6]]);
    assert_eq!(poll(store, &project, &mut 0).await, kept, "one user's surplus pushes out nobody else's lessons");

    let again = Lesson { at: moment(9), embedding: Some(Embedding::new("model", [1.0])), ..taught[1].clone() };
    store.add_lessons(&[again.clone(), again.clone()], bounds).await.unwrap();
    let kept = only("search", &[&taught[2], &taught[5], &taught[6], &again]);
    assert_eq!(poll(store, &project, &mut 0).await, kept, "a lesson that is added again replaces itself");
}

async fn reports_each_change(store: &dyn LessonStore) {
    let (project, revision) = (new_project(), &mut 0);
    let (adas, bobs) = (lesson(&project, "search", Some("ada"), 1), lesson(&project, "create", Some("bob"), 2));
    let foreign = lesson(&new_project(), "search", Some("ada"), 3);
    store.add_lessons(&[adas.clone(), foreign.clone()], ROOMY).await.unwrap();
    assert_eq!(poll(store, &project, revision).await, only("search", &[&adas]));
    assert!(poll(store, &project, revision).await.is_empty(), "nothing has changed since");
    store.add_lessons(std::slice::from_ref(&bobs), ROOMY).await.unwrap();
    assert_eq!(poll(store, &project, revision).await, only("create", &[&bobs]));

    store.delete_lessons(&project, adas.user.as_ref()).await.unwrap();
    assert_eq!(poll(store, &project, revision).await, only("search", &[]), "a tool that lost its lessons has changed");
    let embedded = [adas, bobs].map(|lesson| Lesson { embedding: Some(Embedding::new("model", [1.0])), ..lesson });
    store.update_embeddings(&embedded).await.unwrap();
    let all = poll(store, &project, &mut 0).await.into_values().flatten();
    assert_eq!(Vec::from_iter(all), embedded[1..], "an embedding does not bring an erased lesson back");

    store.delete_lessons(&project, None).await.unwrap();
    assert_eq!(poll(store, &project, revision).await["create"], []);
    assert_eq!(poll(store, &foreign.project, &mut 0).await, only("search", &[&foreign]));
}

async fn misses_no_change_among_racing_writers(store: &dyn LessonStore) {
    let project = new_project();
    let lessons: Vec<_> = (0..16).map(|number| [lesson(&project, &format!("tool {number}"), None, number)]).collect();
    let (mut seen, mut revision) = (BTreeMap::new(), 0);
    let reading = async {
        for _ in 0..32 {
            seen.extend(poll(store, &project, &mut revision).await);
            tokio::task::yield_now().await;
        }
    };
    tokio::join!(try_join_all(lessons.iter().map(|lesson| store.add_lessons(lesson, ROOMY))), reading).0.unwrap();
    seen.extend(poll(store, &project, &mut revision).await);
    assert_eq!(seen.len(), lessons.len(), "a replica that polls meanwhile hears of every tool");
}
