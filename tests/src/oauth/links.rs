//! Who can use a link, for what, and for how long.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;
use navigator_core::{Account, Auth, AuthField, AuthLevel, Instance, Owner, Project, Result, Server};
use navigator_server::connect::{BrowserIdentity, Identify, Visit, Visitor};
use navigator_store::MemoryStore;

use super::browser::Browser;
use super::deployment::{ALICE, BOB, Deployment, Options, browser, caller};
use super::provider::Provider;

async fn start() -> (Provider, Deployment) {
    let provider = Provider::start().await;
    let deployment = Deployment::start(provider.server(|_| {})).await;
    (provider, deployment)
}

/// Presses Connect and consents, and returns the callback without visiting it.
async fn consent(browser: &mut Browser, link: &str) -> url::Url {
    let to_provider = browser.press(link, "notes", "connect", &[]).await.redirect().unwrap();
    browser.get(to_provider).await.redirect().unwrap()
}

async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn the_call_after_connecting_works_and_the_call_after_disconnecting_does_not() {
    let (_provider, deployment) = start().await;
    let (link, mut alice) = (deployment.refusal_link(ALICE).await, browser(ALICE));
    assert!(!link.contains("alice"));

    assert!(alice.connect(&link, "notes").await.text().contains("notes is connected"));
    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
    deployment.refusal_link(BOB).await;

    alice.press(&link, "notes", "disconnect", &[]).await;
    deployment.refusal_link(ALICE).await;
}

#[tokio::test]
async fn a_bare_url_that_answers_with_a_challenge_can_be_connected() {
    let provider = Provider::start().await;
    let deployment = Deployment::start(Server::http("notes", format!("{}/mcp", provider.url))).await;
    browser(ALICE).connect(&deployment.refusal_link(ALICE).await, "notes").await;
    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
}

#[tokio::test]
async fn a_hundred_users_at_once_each_reach_the_server_as_themselves() {
    let (provider, deployment) = start().await;
    let users: Vec<_> = (0..100).map(|n| format!("user-{n}@example.com")).collect();

    futures::future::join_all(users.iter().map(|user| deployment.connect(user))).await;
    let answers = futures::future::join_all(users.iter().map(|user| deployment.whoami(user))).await;

    assert_eq!(answers.into_iter().map(Result::unwrap).collect::<Vec<_>>(), users);
    assert_eq!(provider.script().registrations.len(), 1);
}

#[tokio::test]
async fn a_link_opened_by_another_user_connects_nothing() {
    let (provider, deployment) = start().await;
    let link = deployment.link(ALICE).await;

    assert!(browser(BOB).get(&link).await.text().contains("for someone else"));
    assert!(Browser::new().get(&link).await.text().contains("not signed in"));
    let mut appended = browser(ALICE);
    appended.headers.append(super::provider::USER_HEADER, BOB.parse().unwrap());
    assert_eq!(appended.get(&link).await.status, StatusCode::FORBIDDEN);

    // On a shared computer, Bob finds Alice's form, and then her consent screen, still open.
    let mut shared = browser(ALICE);
    let page = shared.get(&link).await;
    let callback = consent(&mut shared, &link).await;
    shared.headers = browser(BOB).headers;
    let form = [("form_token", page.form_token()), ("server", "notes"), ("action", "connect")];
    assert_eq!(shared.post(&link, &form).await.status, StatusCode::FORBIDDEN);
    assert_eq!(shared.get(callback).await.status, StatusCode::FORBIDDEN);

    assert!(provider.script().token_requests.is_empty());
    assert!(!deployment.is_connected(ALICE).await && !deployment.is_connected(BOB).await);
}

#[tokio::test]
async fn a_consent_screen_sent_to_another_browser_connects_nothing() {
    let provider = Provider::start().await;
    let options = Options { identity: BrowserIdentity::unverified(), ..Options::default() };
    let deployment = Deployment::with(provider.server(|_| {}), options).await;
    let to_provider = browser(BOB).press(&deployment.link(BOB).await, "notes", "connect", &[]).await.redirect();

    let mut alice = browser(ALICE);
    let callback = alice.get(to_provider.unwrap()).await.redirect().unwrap();

    assert_eq!(alice.get(callback).await.status, StatusCode::BAD_REQUEST);
    assert!(provider.script().token_requests.is_empty());
}

#[tokio::test]
async fn an_altered_replayed_or_expired_state_is_refused() {
    let (provider, deployment) = start().await;
    let (link, mut alice) = (deployment.link(ALICE).await, browser(ALICE));
    let callback = consent(&mut alice, &link).await.to_string();

    for altered in [format!("{callback}x"), callback.replace("state=", "state=x"), callback.replace("state=", "s=")] {
        assert_eq!(alice.get(altered).await.status, StatusCode::BAD_REQUEST);
    }
    assert_eq!(alice.get(&callback).await.status, StatusCode::SEE_OTHER);
    assert_eq!(alice.get(&callback).await.status, StatusCode::BAD_REQUEST);

    let late = consent(&mut alice, &link).await;
    pass(Duration::from_secs(11 * 60)).await;
    assert_eq!(alice.get(late).await.status, StatusCode::BAD_REQUEST);
    assert_eq!(provider.script().token_requests.len(), 1);
}

#[tokio::test]
async fn a_code_that_arrives_at_another_providers_callback_is_not_redeemed() {
    let (provider, deployment) = start().await;
    let mut alice = browser(ALICE);
    let mut callback = consent(&mut alice, &deployment.link(ALICE).await).await;
    callback.path_segments_mut().unwrap().pop().push("0123456789abcdef");

    assert!(alice.get(callback).await.text().contains("did not come from the authorization server"));
    assert!(provider.script().token_requests.is_empty());
}

#[tokio::test]
async fn an_altered_replayed_or_expired_link_is_refused() {
    let (_provider, deployment) = start().await;
    let (link, mut alice) = (deployment.link(ALICE).await, browser(ALICE));
    for altered in [format!("{link}A"), link[..link.len() - 1].to_owned()] {
        assert_eq!(alice.get(altered).await.status, StatusCode::NOT_FOUND);
    }

    assert_eq!(browser(ALICE).get(&link).await.status, StatusCode::OK, "a preview uses nothing up");
    alice.connect(&link, "notes").await;
    assert_eq!(browser(ALICE).get(&link).await.status, StatusCode::NOT_FOUND);
    assert_eq!(alice.get(&link).await.status, StatusCode::OK);

    pass(Duration::from_secs(31 * 60)).await;
    assert_eq!(alice.get(&link).await.status, StatusCode::NOT_FOUND);
}

#[tokio::test]
async fn a_link_is_given_again_until_it_is_used_or_ages() {
    let (_provider, deployment) = start().await;
    let first = deployment.link(ALICE).await;
    assert_eq!(deployment.refusal_link(ALICE).await, first);
    assert_ne!(deployment.link(BOB).await, first);

    pass(Duration::from_secs(11 * 60)).await;
    let second = deployment.link(ALICE).await;
    assert_ne!(second, first);
    browser(ALICE).connect(&second, "notes").await;
    assert_ne!(deployment.link(ALICE).await, second);
}

#[tokio::test]
async fn a_projects_link_connects_it_for_everyone_once() {
    let provider = Provider::start().await;
    let mut server = provider.server(|_| {});
    server.auth.as_mut().unwrap().level = AuthLevel::Project;
    let deployment = Deployment::start(server).await;
    let link = deployment.links.for_account(&Account::new("acme", "notes", Owner::Project)).await.unwrap();

    let mut bob = browser(BOB);
    assert!(bob.connect(&link, "notes").await.text().contains("used up"));

    assert_eq!(deployment.whoami(ALICE).await.unwrap(), BOB);
    assert_eq!(bob.get(&link).await.status, StatusCode::NOT_FOUND);
}

#[tokio::test]
async fn a_link_made_on_one_replica_is_finished_on_another() {
    let (provider, store) = (Provider::start().await, Arc::new(MemoryStore::new()));
    let one = Deployment::with(provider.server(|_| {}), Options { store: store.clone(), ..Options::default() }).await;
    let options = Options { store, public_url: Some(one.url.clone()), ..Options::default() };
    let other = Deployment::with(provider.server(|_| {}), options).await;

    let mut alice = browser(ALICE);
    let callback = consent(&mut alice, &one.link(ALICE).await).await;
    alice.get(callback.as_str().replace(&one.url, &other.url)).await;

    assert_eq!(other.whoami(ALICE).await.unwrap(), ALICE);
}

#[tokio::test]
async fn a_replica_offers_a_bare_url_that_has_challenged_only_another() {
    let (provider, store) = (Provider::start().await, Arc::new(MemoryStore::new()));
    provider.script().lists_for_anyone = true;
    let server = Server::http("notes", format!("{}/mcp", provider.url));
    let serves_pages = Deployment::with(server.clone(), Options { store: store.clone(), ..Options::default() }).await;
    let options = Options { store, public_url: Some(serves_pages.url.clone()), ..Options::default() };
    let serves_calls = Deployment::with(server, options).await;

    let page = browser(ALICE).connect(&serves_calls.refusal_link(ALICE).await, "notes").await;

    assert!(page.text().contains("notes is connected"));
    assert_eq!(serves_pages.whoami(ALICE).await.unwrap(), ALICE);
}

#[tokio::test]
async fn tokens_are_not_kept_for_a_server_that_moved_during_consent() {
    let ((provider, deployment), elsewhere) = (start().await, Provider::start().await);
    let mut alice = browser(ALICE);
    let callback = consent(&mut alice, &deployment.link(ALICE).await).await;

    deployment.replace(elsewhere.server(|_| {}));

    assert!(alice.get(callback).await.text().contains("address changed"));
    assert!(provider.script().token_requests.is_empty() && !deployment.is_connected(ALICE).await);
}

#[tokio::test]
async fn a_link_offers_only_what_its_navigator_may_use() {
    let (provider, deployment) = start().await;
    let mut hidden = provider.server(|_| {});
    hidden.name = "payroll".into();
    let project = Project::new("acme").server(provider.server(|_| {})).server(hidden);
    deployment.navigator.set_project(project.instance(Instance::new("agent").deny("payroll"))).unwrap();
    let (link, mut alice) = (deployment.link(ALICE).await, browser(ALICE));

    assert!(!alice.get(&link).await.html.contains("payroll"));
    assert_eq!(alice.press(&link, "payroll", "connect", &[]).await.status, StatusCode::NOT_FOUND);
}

#[tokio::test]
async fn a_form_saves_a_value_and_refuses_one_that_would_add_a_header() {
    let provider = Provider::start().await;
    provider.script().access_tokens.insert("pasted".into(), [("user".into(), ALICE.into())].into());
    let server = Server::http("notes", format!("{}/mcp", provider.url)).auth(Auth::user().field(AuthField::bearer()));
    let deployment = Deployment::start(server).await;
    let (link, mut alice) = (deployment.link(ALICE).await, browser(ALICE));

    let refused = alice.press(&link, "notes", "save", &[("field.Authorization", "pasted\r\nX-Admin: 1")]).await;
    assert_eq!(refused.status, StatusCode::UNPROCESSABLE_ENTITY);
    assert!(refused.text().contains("line break") && !refused.html.contains("pasted"));

    alice.press(&link, "notes", "save", &[("field.Authorization", " pasted\n")]).await;
    assert_eq!(deployment.whoami(ALICE).await.unwrap(), ALICE);
    assert!(!alice.get(&link).await.html.contains("pasted"));
}

#[tokio::test]
async fn a_form_from_elsewhere_changes_nothing() {
    let (_provider, deployment) = start().await;
    deployment.connect(ALICE).await;
    let (link, mut alice) = (deployment.link(ALICE).await, browser(ALICE));
    let (own, foreign) = (alice.get(&link).await, browser(ALICE).get(&link).await);
    let form = |token| [("form_token", token), ("server", "notes"), ("action", "disconnect")];

    for token in ["", foreign.form_token()] {
        assert_eq!(alice.post(&link, &form(token)).await.status, StatusCode::FORBIDDEN);
    }
    alice.headers.insert("sec-fetch-site", "same-site".parse().unwrap());
    assert_eq!(alice.post(&link, &form(own.form_token())).await.status, StatusCode::FORBIDDEN);
    assert!(deployment.is_connected(ALICE).await);
}

#[tokio::test]
async fn pages_are_not_framed_cached_or_referred_to_and_names_stay_text() {
    let provider = Provider::start().await;
    let mut server = provider.server(|_| {});
    server.name = r#""><script>"#.into();
    let deployment = Deployment::start(server).await;
    let link = deployment.link(ALICE).await;

    for url in [format!("{link}?changed=%3Cscript%3E"), format!("{link}x")] {
        let page = browser(ALICE).get(url).await;
        let header = |name: &str| page.headers[name].to_str().unwrap();
        assert!(header("content-security-policy").contains("frame-ancestors 'none'"));
        assert_eq!((header("referrer-policy"), header("cache-control")), ("no-referrer", "no-store"));
        assert!(header("set-cookie").contains("HttpOnly; SameSite=Lax"));
        assert!(!page.html.contains("<script"));
    }
}

#[tokio::test]
async fn an_app_says_who_is_at_the_browser() {
    struct Sessions;

    #[async_trait]
    impl Identify for Sessions {
        async fn identify(&self, visit: Visit<'_>) -> Result<Visitor> {
            Ok(match visit.request.headers.get("x-app-user") {
                Some(user) => Visitor::User(user.to_str().unwrap().into()),
                None => Visitor::SignIn(format!("http://localhost/{}/login?next={}", visit.project, visit.return_to)),
            })
        }
    }

    let provider = Provider::start().await;
    let options = Options { identity: BrowserIdentity::hook(Sessions), ..Options::default() };
    let deployment = Deployment::with(provider.server(|_| {}), options).await;
    let (link, mut visitor) = (deployment.links.for_user(&caller("User7")).await.unwrap(), Browser::new());

    let login = visitor.get(&link).await.redirect().unwrap();
    assert_eq!(login.as_str(), format!("http://localhost/acme/login?next={link}"));
    for (user, status) in [("User7", StatusCode::OK), ("user7", StatusCode::FORBIDDEN)] {
        visitor.headers.insert("x-app-user", user.parse().unwrap());
        assert_eq!(visitor.get(&link).await.status, status);
    }
}
