use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Fake, names};

#[tokio::test]
async fn one_list_is_read_from_every_shape() {
    for shape in [
        json!([{"name": "Oslo"}, {"name": "Lima"}]),
        json!({"data": {"depots": {"edges": [{"node": {"name": "Oslo"}}, {"node": {"name": "Lima"}}]}}}),
        json!({"results": [{"id": 1, "fields": {"summary": "Oslo"}}, {"id": 2, "properties": {"Name": {"title": [{"plain_text": "Lima"}]}}}]}),
        json!({"Oslo": {"size": 1}, "Lima": {"size": 2}}),
        json!({"result": "[\"Oslo\", \"Lima\"]"}),
        "Found 2 depots:\n```json\n[{\"depot_name\": \"Oslo\"}, {\"depot_name\": \"Lima\"}]\n```".into(),
        "{\"name\": \"Oslo\"}\n{\"name\": \"Lima\"}".into(),
        "[{'name': 'Oslo', 'open': True}, {'name': 'Lima', 'open': None}]".into(),
        "| Name | Size |\n|---|---|\n| Oslo | 1 |\n| Lima | 2 |".into(),
        "ID,Name,Note\n1,Oslo,\"cold, dark\"\n2,Lima,dry".into(),
        "Name: Oslo\nSize: 1\n\nName: Lima\nSize: 2".into(),
        "1. **Oslo**\n   Size: 1\n   Open: yes\n2. **Lima**\n   Size: 2\n   Open: no".into(),
        "Depots:\n- Oslo (id: 1)\n- Lima (id: 2)".into(),
        "Oslo: cold\nLima: dry".into(),
        "* Oslo\n  Lima".into(),
    ] {
        let card = Fake::new("s").answering("list_depots", shape.clone()).card().await;
        assert_eq!(card.entities[0], ("depots".into(), vec!["Oslo".into(), "Lima".into()]), "{shape}");
    }
}

#[tokio::test]
async fn git_logs_give_commits_authors_and_dates() {
    for log in [
        "Commit history:\nCommit: 9fceb02d0ae5\nAuthor: Ada Byrne\nDate: 2026-03-09 10:00:00+00:00\nMessage: Fix rounding\n\nMore.\n",
        "Commit: '9fceb02d0ae5'\nAuthor: <git.Actor \"Ada Byrne <a@example.com>\">\nDate: 2026-03-09 10:00:00+00:00\nMessage: 'Fix rounding\\n'",
        "commit 9fceb02d0ae5 (HEAD)\nAuthor: Ada Byrne <a@example.com>\nDate:   Mon Mar 9 10:00:00 2026 +0000\n\n    Fix rounding\n\n    Note: more",
    ] {
        let card = Fake::new("git").answering("git_log", log.into()).card().await;
        assert_eq!(
            (names(&card, "commits"), names(&card, "people")),
            (&["Fix rounding".into()][..], &["Ada Byrne".into()][..])
        );
        assert!(card.coverage.contains("2026-03-09"), "{}", card.coverage);
    }
}

#[tokio::test]
async fn records_that_name_their_own_kind_are_grouped_by_it() {
    let graph = json!({
        "entities": [{"name": "Ada Byrne", "entityType": "person"}, {"name": "Ledger", "entityType": "service"}],
        "relations": [{"from": "Ledger", "to": "Ada Byrne", "relationType": "pages"}],
    });
    let card = Fake::new("memory").answering("read_graph", graph).card().await;
    assert_eq!((names(&card, "people"), names(&card, "services")), (&["Ada Byrne".into()][..], &["Ledger".into()][..]));
}

#[tokio::test]
async fn people_go_by_their_names_and_not_by_their_titles() {
    let contacts =
        json!([{"name": "Ada Byrne", "title": "Buyer"}, {"firstName": "Tomas", "lastName": "Novak", "title": "Buyer"}]);
    let card = Fake::new("crm").answering("list_contacts", contacts).card().await;
    assert_eq!(names(&card, "contacts"), ["Ada Byrne", "Tomas Novak"]);
}

#[tokio::test]
async fn no_response_panics_or_makes_a_large_card() {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"name\"",
        "\"path\":",
        ":",
        ",",
        "\n",
        "\n    ",
        "'",
        "|",
        "é",
        "日本語",
        "- ",
        "# ",
        "[DIR] ",
        "/",
        "commit abcdef12",
        "Date: ",
        "2026-",
        "1e999",
        "AB-1 ",
        " ",
        "\"",
        "Name: ",
        "İ",
        "\0",
        "<",
        "1.",
        "{\"name\":\"x\"}",
    ];
    let mut random = StdRng::seed_from_u64(5);
    let mut texts: Vec<String> = (0..400)
        .map(|_| (0..random.random_range(0..40)).map(|_| *pieces.choose(&mut random).unwrap()).collect())
        .collect();
    texts.extend(["[".repeat(100_000), "word ".repeat(50_000), "line\n".repeat(50_000)]);
    texts
        .push(Value::from_iter((0..400).map(|n| json!({"title": format!("{n} {}", "long ".repeat(100))}))).to_string());
    for (text, tool) in texts.into_iter().zip(["list_files", "list_notes", "get_note"].into_iter().cycle()) {
        if let Ok(card) = Fake::new("s").answering(tool, text.into()).explore(None).await {
            let shown = card.shown(&"s".into(), card.written_at);
            assert!(serde_json::to_string(&shown).unwrap().len() < 4000);
        }
    }
}
