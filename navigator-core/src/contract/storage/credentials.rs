use std::collections::BTreeSet;

use futures::future::join_all;

use super::{awkward_names, moment, new_project, sole_winner};
use crate::ports::CredentialStore;
use crate::{Account, Credential, OAuthGrant, Owner};

/// The suite of [`CredentialStore`].
pub async fn credential_store(store: &dyn CredentialStore) {
    keeps_a_credential_whole(store).await;
    keeps_accounts_apart(store).await;
    swaps_only_what_is_unchanged(store).await;
    calls_no_changed_credential_unchanged(store).await;
}

fn token(value: &str) -> Credential {
    Credential::new("https://crm.example.com").with_field("token", value)
}

async fn read(store: &dyn CredentialStore, account: &Account) -> Option<Credential> {
    store.credential(account).await.unwrap().map(|stored| stored.credential)
}

async fn version(store: &dyn CredentialStore, account: &Account) -> u64 {
    store.credential(account).await.unwrap().expect("the credential is stored").version
}

async fn keeps_a_credential_whole(store: &dyn CredentialStore) {
    let account = Account::user(new_project(), "CRM", "ada");
    assert_eq!(read(store, &account).await, None);
    assert!(!store.delete_credential(&account).await.unwrap(), "there was nothing to delete");
    let mut grant = OAuthGrant::new("access");
    (grant.refresh_token, grant.issuer) = (Some("refresh".into()), Some("{}".into()));
    (grant.issued_at, grant.expires_at, grant.scopes) = (moment(1), Some(moment(2)), vec!["read".into()]);
    let credential = token("a\0\"é").with_oauth(grant);
    store.put_credential(&account, &token("first")).await.unwrap();
    store.put_credential(&account, &credential).await.unwrap();
    let respelled = Account::user(&account.project, "crm", "ada");
    assert_eq!(read(store, &respelled).await, Some(credential), "a server's name matches without letter case");
    assert!(store.delete_credential(&respelled).await.unwrap());
    assert_eq!(read(store, &account).await, None);
    assert_eq!(store.accounts(&account.project).await.unwrap(), []);
}

async fn keeps_accounts_apart(store: &dyn CredentialStore) {
    let project = new_project();
    let mut accounts: BTreeSet<_> =
        awkward_names().into_iter().map(|user| Account::user(&project, "crm", user)).collect();
    accounts.extend(awkward_names().into_iter().map(|server| Account::new(&project, server, Owner::Project)));
    accounts.insert(Account::new(&project, "crm", Owner::Project));
    let foreign = Account::user(new_project(), "crm", "ada");
    let stored: Vec<_> = accounts.iter().chain([&foreign]).map(|account| (account, token("value"))).collect();
    for (account, credential) in &stored {
        store.put_credential(account, credential).await.unwrap();
    }
    let absent = Account::user(&project, "crm", "nobody at all");
    let wanted: Vec<_> =
        stored.iter().flat_map(|(account, it)| [(*account, Some(it)), (&absent, None), (*account, Some(it))]).collect();
    for (found, (_, credential)) in
        join_all(wanted.iter().map(|(account, _)| read(store, account))).await.iter().zip(&wanted)
    {
        assert_eq!(found.as_ref(), *credential, "reads that are made at once each get their own account's credential");
    }
    for (account, credential) in stored {
        assert_eq!(read(store, account).await, Some(credential), "each account has its own credential");
    }
    let mut listed = store.accounts(&project).await.unwrap();
    listed.sort();
    assert_eq!(listed, Vec::from_iter(accounts), "a project lists its own accounts, exactly as they were named");
}

async fn swaps_only_what_is_unchanged(store: &dyn CredentialStore) {
    let account = Account::user(new_project(), "crm", "ada");
    store.put_credential(&account, &token("first")).await.unwrap();
    let first = version(store, &account).await;
    let rivals: Vec<_> = (0..8).map(|_| token("refreshed")).collect();
    let winner = sole_winner("swaps", |number| store.swap_credential(&account, first, &rivals[number])).await;
    assert_eq!(read(store, &account).await.as_ref(), Some(&rivals[winner]));

    let second = version(store, &account).await;
    store.delete_credential(&account).await.unwrap();
    assert!(!store.swap_credential(&account, second, &token("late")).await.unwrap(), "a swap creates nothing");
    assert_eq!(read(store, &account).await, None);
    store.put_credential(&account, &token("again")).await.unwrap();
    let third = version(store, &account).await;
    assert!(third != first && third != second, "a version does not come back after a delete");
    store.put_credential(&account, &token("by hand")).await.unwrap();
    assert!(!store.swap_credential(&account, third, &token("late")).await.unwrap(), "a put changes the version");
}

async fn calls_no_changed_credential_unchanged(store: &dyn CredentialStore) {
    let (project, mut known) = (new_project(), Vec::new());
    for user in ["kept", "replaced", "swapped", "deleted"] {
        let account = Account::user(&project, "crm", user);
        store.put_credential(&account, &token("first")).await.unwrap();
        known.push((account.clone(), version(store, &account).await));
    }
    store.put_credential(&known[1].0, &token("second")).await.unwrap();
    assert!(store.swap_credential(&known[2].0, known[2].1, &token("second")).await.unwrap());
    assert!(store.delete_credential(&known[3].0).await.unwrap());
    for (project, server) in [(new_project(), "crm"), (project, "mail")] {
        known.push((Account::user(project, server, "kept"), known[0].1));
    }
    let unchanged = store.unchanged_credentials(&known).await.unwrap();
    assert_eq!(unchanged[1..], [false; 5], "only an account's present version may be called unchanged");
}
