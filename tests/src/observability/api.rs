//! The admin API.

use std::time::{Duration, SystemTime};

use navigator_core::ports::Timestamp;
use navigator_core::{ErrorKind, ToolErrorKind};
use navigator_server::admin::Admin;
use serde_json::{Value, json};

use super::{ADA, BOB, Operator, each};
use crate::engine::{call, failure, invoke, user};

#[tokio::test(start_paused = true)]
async fn only_the_admin_token_opens_it_and_guessing_is_throttled() {
    let operator = Operator::new().await;
    let key = operator.ok("POST /keys", json!({})).await["key"].as_str().unwrap().to_owned();
    let bearer = format!("Bearer {key}");
    for line in ["GET /api/projects", "GET /api/openapi.json", "GET /api/nothing", "POST /api/status", "GET /metrics"] {
        for headers in
            [&[][..], &[("x-api-key", &*key)], &[("cookie", &operator.sign_in().await)], &[("authorization", &*bearer)]]
        {
            assert_eq!(operator.send(line, headers, "").await.status(), 401, "{line} with {headers:?}");
        }
    }
    let mut statuses = Vec::new();
    for _ in 0..6 {
        statuses.push(operator.send("GET /api/status", &[("authorization", "Bearer wrong")], "").await.status());
    }
    assert_eq!(statuses, [401, 401, 401, 401, 401, 429]);
    assert_eq!(operator.send("POST /console/overview", &[], "action=sign-in&token=wrong").await.status(), 429);
    assert_eq!(operator.with_token("GET /api/status", "").await.status(), 200);
    assert!(Admin::new(operator.navigator, "short").is_err());
}

#[tokio::test]
async fn bad_input_gets_an_error_that_names_the_cause() {
    let (operator, none) = (Operator::new().await, Value::Null);
    for (line, body, status, cause) in [
        ("GET /analytics?usr=ada", &none, 400, "usr"),
        ("GET /analytics?user=", &none, 400, "user"),
        ("GET /analytics?from=yesterday", &none, 400, "from"),
        ("GET /analytics?from=2030-01-02T00:00:00Z&to=2030-01-01T00:00:00Z", &none, 400, "later than"),
        ("GET /sessions?limit=0", &none, 400, "limit"),
        ("GET /sessions?cursor=made-up", &none, 400, "cursor"),
        ("GET /sessions/nothing", &none, 404, "no session"),
        ("GET /servers/nothing", &none, 404, "no server"),
        ("GET /nothing", &none, 404, "openapi.json"),
        ("GET x/analytics", &none, 404, "no project `px`"),
        ("PUT /analytics", &none, 405, "PUT"),
        ("POST /keys", &json!({"navigator": "other"}), 404, "no navigator"),
        ("POST /keys", &json!({"expires": "soon"}), 400, "expires"),
        ("POST /keys", &json!({"expires_at": "2001-01-01T00:00:00Z"}), 400, "past"),
        ("POST /keys?user=ada", &json!({}), 400, "user"),
        ("POST /keys", &json!({"label": "x".repeat(300_000)}), 413, "longer"),
        ("POST /suggestions", &json!({"intent": " "}), 400, "empty"),
        ("POST /servers/chat/links", &json!({}), 400, "each user"),
        ("PUT /servers/chat/credentials", &json!({"Authorization": "hush"}), 400, "each user"),
        ("PUT /servers/chat/credentials/ada", &json!({"Token": "hush"}), 400, "Authorization"),
        ("PUT /servers/chat/credentials/ada", &json!({"Authorization": ["hush"]}), 400, "string"),
        ("PUT /servers/chat/credentials/ada", &json!("hush"), 400, "object"),
    ] {
        let (got, answer) = operator.ask(line, body.clone()).await;
        let message = answer["error"]["message"].as_str().unwrap_or_default();
        assert!(got == status && message.contains(cause) && !message.contains("hush"), "{line}: {got} {answer}");
    }
    operator.get("/analytics?from=0001-01-01T00:00:00Z&to=9999-01-01T00:00:00Z").await;
}

#[tokio::test]
async fn analytics_count_calls_under_each_filter_and_beside_the_period_before() {
    let operator = Operator::new().await;
    let (navigator, ada) = (&operator.navigator, user(ADA));
    invoke(navigator, &user(BOB), "chat/send", json!({})).await;
    let middle = SystemTime::now() + Duration::from_micros(1);
    navigator.flush().await;
    navigator.suggest_tools(&ada, ["create an issue", "water the zucchini"], 3).await.unwrap();
    let calls = [call("tracker/create_issue", json!({"title": "One"})), call("tracker/create_issue", json!({}))];
    navigator.invoke_tools(&ada, calls).await.unwrap();

    let all = operator.get("/analytics").await;
    assert_eq!(["tool_calls", "errors", "sessions", "users"].map(|name| all[name].clone()), [3, 2, 2, 2]);
    assert_eq!(all["error_kinds"], json!({"invalid_parameters": 1, "authentication": 1}));
    assert_eq!(all["suggestions"], json!({"intents": 2, "followed": 1, "unmatched": 1}));
    assert_eq!(
        each(&operator.get("/analytics/unmatched-intents").await["intents"], "intent"),
        json!(["water the zucchini"])
    );
    for (filter, calls) in
        [("user=%20Ada@Example.com", 2), ("server=CHAT", 1), ("navigator=main", 3), ("navigator=x", 0)]
    {
        assert_eq!(operator.get(&format!("/analytics?{filter}")).await["tool_calls"], calls, "{filter}");
    }
    let (from, to) = (Timestamp::from(middle), Timestamp::from(middle + Duration::from_secs(3600)));
    let later = operator.get(&format!("/analytics?from={from}&to={to}")).await;
    assert_eq!((&later["tool_calls"], &later["previous"]["tool_calls"]), (&json!(2), &json!(1)));

    let first = operator.get("/sessions?limit=1&with_errors=true").await;
    let second = operator.get(&format!("/sessions?limit=1&cursor={}", first["next"].as_str().unwrap())).await;
    assert_eq!([&first, &second].map(|page| page["sessions"][0]["user"].clone()), [ADA, BOB]);
    let trace = operator.get(&format!("/sessions/{}", first["sessions"][0]["id"].as_str().unwrap())).await;
    let of_kind = |kind| trace["events"].as_array().unwrap().iter().filter(move |event| event["kind"] == kind);
    let batch = &of_kind("invoke_tools").next().unwrap()["id"];
    assert_eq!(of_kind("tool_call").map(|call| &call["batch"]).collect::<Vec<_>>(), [batch, batch]);
}

#[tokio::test]
async fn a_key_is_shown_once_keeps_to_its_user_and_ends_when_revoked() {
    let operator = Operator::new().await;
    let request = json!({"user": " Ada@example.com", "label": "laptop", "expires_at": "2999-01-01T00:00:00Z"});
    let mut made = operator.ok("POST /keys", request).await;
    let key = made.as_object_mut().unwrap().shift_remove("key").unwrap();
    let open =
        async |user| operator.navigator.authenticate(key.as_str().unwrap(), user).await.map_err(|error| error.kind());
    assert_eq!(open(None).await, Ok(user(ADA)));
    assert_eq!(open(Some(BOB.into())).await, Err(ErrorKind::Denied));
    let listed = operator.get("/keys").await["keys"].take();
    assert!(!listed.to_string().contains(key.as_str().unwrap()));
    assert_eq!(
        ["id", "label", "expires_at"].map(|name| &listed[0][name]),
        ["id", "label", "expires_at"].map(|name| &made[name])
    );

    let revoke = format!("DELETE /keys/{}", made["id"].as_str().unwrap());
    assert_eq!(operator.ask(&revoke, Value::Null).await.0, 204);
    assert_eq!(open(None).await, Err(ErrorKind::NotFound));
    assert_eq!(operator.ask(&revoke, Value::Null).await.0, 404);
}

#[tokio::test]
async fn credentials_of_both_levels_take_effect_on_the_next_call() {
    let operator = Operator::new().await;
    for (path, target) in [("chat/credentials/Ada@Example.com", "chat/send"), ("crm/credentials", "crm/send")] {
        operator.ok(&format!("PUT /servers/{path}"), json!({"Authorization": "a-token"})).await;
        assert!(invoke(&operator.navigator, &user(ADA), target, json!({})).await.ok);
        assert_eq!(operator.get("/users/ADA@example.com").await["connections"][0]["connected"], target == "chat/send");
        for revoked in [true, false] {
            assert_eq!(operator.ok(&format!("DELETE /servers/{path}"), Value::Null).await["revoked"], revoked);
        }
        assert_eq!(
            failure(&operator.navigator, &user(ADA), target, json!({})).await.kind,
            ToolErrorKind::Authentication
        );
    }
}

#[tokio::test]
async fn each_user_is_listed_once_whether_active_or_only_connected() {
    let operator = Operator::new().await;
    for name in ["a", "c", "d", "e"] {
        operator.connect_chat(name).await;
    }
    for name in ["d", "b", "a"] {
        invoke(&operator.navigator, &user(name), "tracker/list_issues", json!({})).await;
    }
    for limit in 1..=6 {
        let (mut users, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(query) = cursor {
            let page = operator.get(&format!("/users?limit={limit}{query}")).await;
            assert!(page["users"].as_array().unwrap().len() <= limit);
            users.extend(page["users"].as_array().unwrap().clone());
            cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
        }
        assert_eq!(each(&json!(users), "user"), json!(["a", "b", "d", "c", "e"]), "in pages of {limit}");
        assert_eq!(each(&json!(users), "credentials"), json!([["chat"], [], ["chat"], ["chat"], ["chat"]]));
    }
}

#[tokio::test]
async fn trying_an_intent_sees_what_the_user_would_and_records_nothing() {
    let operator = Operator::new().await;
    operator.connect_chat(ADA).await;
    let found = async |user| operator.ok("POST /suggestions", json!({"intent": "send a message", "user": user})).await;
    assert_eq!(each(&found(ADA).await["tools"], "server_name"), json!(["chat"]));
    assert!(found(BOB).await["note"].as_str().unwrap().contains("not connected yet: chat"));
    let totals = operator.get("/analytics").await;
    assert_eq!([&totals["sessions"], &totals["suggestions"]["intents"]], [0, 0]);
}

#[tokio::test]
async fn an_apps_own_user_ids_are_exact() {
    let mut operator = Operator::new().await;
    let admin = Admin::new(operator.navigator.clone(), super::ADMIN_TOKEN).unwrap();
    operator.routes = axum::Router::new().nest(super::PREFIX, admin.router());
    for id in ["U024BE7LH", "u024be7lh"] {
        operator.ok(&format!("PUT /servers/chat/credentials/{id}"), json!({"Authorization": "a-token"})).await;
    }
    operator.ok("DELETE /users/U024BE7LH", Value::Null).await;
    let left = operator.navigator.accounts(&"p".into()).await.unwrap();
    assert_eq!(left, [navigator_core::Account::user("p", "chat", "u024be7lh")]);
}
