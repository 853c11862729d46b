use futures::future::try_join_all;
use serde_json::json;

use super::{awkward_names, long_ago, moment, new_project};
use crate::ports::{Example, ExampleQuery, ExampleStore};
use crate::{ProjectId, UserId};

/// The suite of [`ExampleStore`].
pub async fn example_store(store: &dyn ExampleStore) {
    keeps_an_example_whole(store).await;
    keeps_the_newest_of_each_user(store).await;
    removes_only_what_is_named(store).await;
}

fn call(project: &ProjectId, server: &str, user: Option<&str>) -> ExampleQuery {
    ExampleQuery::new(project, server, "search", user.map(UserId::new))
}

/// An example whose parameters and time are both its number.
fn example(call: &ExampleQuery, number: u64) -> Example {
    Example::new(call.clone(), json!({"number": number}), "found", moment(number))
}

async fn numbers(store: &dyn ExampleStore, query: &ExampleQuery) -> Vec<u64> {
    store.examples(query).await.unwrap().iter().filter_map(|example| example.parameters["number"].as_u64()).collect()
}

async fn keeps_an_example_whole(store: &dyn ExampleStore) {
    let project = new_project();
    store.add_examples(&[]).await.unwrap();
    for (number, name) in (0..).zip(awkward_names()) {
        let query = ExampleQuery::new(&project, "Wiki", &name, Some(name.as_str().into()));
        let parameters = json!({"z": u64::MAX, "a": i64::MIN, "m": [0.1, name]});
        let mut example = Example::new(query.clone(), parameters, name, moment(number));
        example.private = number % 2 == 0;
        store.add_examples(std::slice::from_ref(&example)).await.unwrap();
        for user in [query.user.clone(), None] {
            let found = store.examples(&ExampleQuery { user, server: "WIKI".into(), ..query.clone() }).await.unwrap();
            assert_eq!(found, std::slice::from_ref(&example));
            assert_eq!(found[0].parameters.to_string(), example.parameters.to_string(), "keys keep their order");
        }
    }
}

async fn keeps_the_newest_of_each_user(store: &dyn ExampleStore) {
    let project = new_project();
    let [ada, bob, nobody] = [Some("ada"), Some("bob"), None].map(|user| call(&project, "wiki", user));
    let batches: Vec<_> = (1..=8).map(|number| [example(&ada, number), example(&bob, 20 + number)]).collect();
    try_join_all(batches.iter().map(|batch| store.add_examples(batch))).await.unwrap();
    store.add_examples(&[example(&nobody, 30), example(&nobody, 30)]).await.unwrap();
    assert_eq!(numbers(store, &ada).await, [8, 7, 6, 5, 4, 30, 28, 27, 26, 25], "a user's own come first");
    assert_eq!(numbers(store, &nobody).await, [30, 28, 27, 26, 25, 24]);

    let repeated = Example { at: moment(40), result: "newer".into(), ..example(&ada, 5) };
    store.add_examples(std::slice::from_ref(&repeated)).await.unwrap();
    assert_eq!(numbers(store, &ada).await[..5], [5, 8, 7, 6, 4], "the same parameters replace the older example");
    assert_eq!(store.examples(&ada).await.unwrap()[0], repeated);
    store.delete_examples(&project, None, bob.user.as_ref()).await.unwrap();
    store.purge_examples(long_ago(0)).await.unwrap();
    assert_eq!(numbers(store, &nobody).await, [30, 5, 8, 7, 6, 4]);
}

async fn removes_only_what_is_named(store: &dyn ExampleStore) {
    let (project, ada) = (new_project(), UserId::new("ada"));
    let foreign = call(&new_project(), "wiki", Some("ada"));
    let [wiki, chat] = ["wiki", "chat"].map(|server| call(&project, server, Some("ada")));
    let aged = |number| Example { at: long_ago(number), ..example(&wiki, number) };
    let others = example(&call(&project, "wiki", Some("Ada")), 3);
    store.add_examples(&[aged(1), aged(2), others, example(&chat, 4), example(&foreign, 5)]).await.unwrap();
    store.purge_examples(long_ago(2)).await.unwrap();
    assert_eq!(numbers(store, &wiki).await, [2, 3], "a purge removes what is older than its time");
    store.delete_examples(&project, Some(&"Wiki".into()), Some(&ada)).await.unwrap();
    assert_eq!((numbers(store, &wiki).await, numbers(store, &chat).await), (vec![3], vec![4]));
    store.delete_examples(&project, Some(&"wiki".into()), None).await.unwrap();
    assert_eq!((numbers(store, &wiki).await, numbers(store, &chat).await), (vec![], vec![4]));
    store.delete_examples(&project, None, None).await.unwrap();
    assert_eq!((numbers(store, &chat).await, numbers(store, &foreign).await), (vec![], vec![5]));
}
