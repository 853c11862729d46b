//! The console's sign-in, forms and empty pages.

use axum::Router;
use navigator_core::{Instance, Project};
use navigator_server::admin::Admin;
use serde_json::json;

use super::{ADA, Operator};
use crate::engine::{invoke, user};
use crate::support::gateway::ADMIN_TOKEN;

#[tokio::test]
async fn a_sign_in_returns_to_its_page_and_holds_wherever_the_token_is_the_same() {
    let operator = Operator::new().await;
    invoke(&operator.navigator, &user(ADA), "tracker/list_issues", json!({})).await;
    assert_eq!(operator.send("GET /console", &[], "").await.headers()["location"], "console/overview");
    let form = operator.send("GET /console/users", &[], "").await;
    assert!(form.body().contains("Admin token") && !form.body().contains(ADA));
    assert!(form.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));

    let (origin, body) = ([("origin", "https://ops.example.com")], format!("action=sign-in&token={ADMIN_TOKEN}"));
    let signed_in = operator.send("POST /console/sessions?range=7d", &origin, &body).await;
    assert_eq!(signed_in.headers()["location"], "sessions?project=p&range=7d");
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap();
    assert!(
        ["HttpOnly", "SameSite=Lax", "Secure"].iter().all(|flag| cookie.contains(flag))
            && !cookie.contains(ADMIN_TOKEN)
    );

    let cookie = cookie.split(';').next().unwrap();
    for (token, opens) in [(ADMIN_TOKEN, true), ("another-token-0123456789", false)] {
        let routes = Router::new().nest(super::PREFIX, Admin::new(operator.navigator.clone(), token).unwrap().router());
        let replica = Operator { navigator: operator.navigator.clone(), routes };
        operator.navigator.flush().await;
        assert_eq!(replica.send("GET /console/users", &[("cookie", cookie)], "").await.body().contains(ADA), opens);
    }
}

#[tokio::test]
async fn a_form_works_only_from_the_console_and_its_own_sign_in() {
    let operator = Operator::new().await;
    operator.connect_chat(ADA).await;
    let (cookie, other, path) =
        (operator.sign_in().await, operator.sign_in().await, format!("/console/user?user={ADA}"));
    let page = operator.send(&format!("GET {path}"), &[("cookie", &cookie)], "").await.into_body();
    let token = page.split_once(r#"name="form" value=""#).unwrap().1.split('"').next().unwrap();
    for (cookie, site, token, works) in [
        (&*cookie, "same-origin", "", false),
        (&cookie, "same-site", token, false),
        (&other, "same-origin", token, false),
        ("", "same-origin", token, false),
        (&cookie, "same-origin", token, true),
    ] {
        let (headers, form) =
            ([("cookie", cookie), ("sec-fetch-site", site)], format!("action=disconnect&server=chat&form={token}"));
        assert_eq!(
            operator.send(&format!("POST {path}"), &headers, &form).await.status(),
            if works { 303 } else { 403 }
        );
        assert_eq!(operator.get(&format!("/users/{ADA}")).await["connections"][0]["connected"], !works);
    }
}

#[tokio::test]
async fn empty_pages_say_what_to_do_and_wrong_addresses_what_is_wrong() {
    let operator = Operator::new().await;
    operator.navigator.set_project(Project::new("new").instance(Instance::new("main"))).unwrap();
    for (page, status, advice) in [
        ("overview?project=new", 200, "navigator keys create"),
        ("sessions?project=new&user=ada", 200, "Clear them"),
        ("servers?project=new", 200, "[projects.new.servers."),
        ("users?project=new", 200, "x-user-email"),
        ("context?project=new", 200, "extraction.enabled"),
        ("try?project=new&intent=anything", 200, "No tool matches"),
        ("overview?project=gone", 404, "no project `gone`"),
        ("overview?range=always", 400, "`range` must be"),
        ("session?id=nothing", 404, "no session"),
        ("nothing", 404, "no such page"),
    ] {
        let response = operator.page(page).await;
        assert!(response.status() == status && response.body().contains(advice), "{page}: {}", response.status());
    }
    operator.navigator.set_projects(Vec::new()).unwrap();
    assert!(operator.page("overview").await.body().contains("No projects yet"));
}
