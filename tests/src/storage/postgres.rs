//! What is particular to a server.

use navigator_core::ErrorKind;
use navigator_core::ports::{CredentialStore as _, EventSink as _, History as _, HistoryFilter};
use navigator_store::SqlStore;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{KEY, account, keyring, sample, stored_token, token};
use crate::support::postgres::{Database, Server};

#[tokio::test]
#[ignore = "needs tests/run"]
async fn fails_while_the_server_is_down_and_recovers_by_itself() {
    let server = Server::create();
    let store = SqlStore::postgres(&server.url, keyring(&[KEY])).await.unwrap();
    store.put_credential(&account("ada"), &token("kept")).await.unwrap();
    server.crash();
    let events = sample::events();
    let (read, recorded) = tokio::join!(stored_token(&store, "ada"), store.record(&events));
    assert_eq!([read.unwrap_err().kind(), recorded.unwrap_err().kind()], [ErrorKind::Unavailable; 2]);

    server.start();
    assert_eq!(stored_token(&store, "ada").await.unwrap().as_deref(), Some("kept"));
    store.record(&events).await.unwrap();

    // This time the pools still hold connections to the server that is gone.
    server.crash();
    server.start();
    assert_eq!(stored_token(&store, "ada").await.unwrap().as_deref(), Some("kept"));
    assert_eq!(store.overview(&HistoryFilter::new("acme")).await.unwrap().totals.tool_calls, 3);
}

#[tokio::test]
#[ignore = "needs tests/run"]
async fn a_connection_that_falls_silent_is_given_up_and_replaced() {
    let database = Database::create();
    let mut url = url::Url::parse(database.url.expose()).unwrap();
    let server = url.socket_addrs(|| None).unwrap()[0];
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let silence = CancellationToken::new();
    let silenced = silence.clone();
    let _relay = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut relays = tokio::task::JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            // Only the connections that are open when it falls go silent.
            let silenced = if silenced.is_cancelled() { CancellationToken::new() } else { silenced.clone() };
            relays.spawn(async move {
                let mut server = TcpStream::connect(server).await.unwrap();
                if silenced.run_until_cancelled(tokio::io::copy_bidirectional(&mut client, &mut server)).await.is_none()
                {
                    std::future::pending::<()>().await;
                }
            });
        }
    }));
    let store = SqlStore::postgres(&url.as_str().into(), keyring(&[KEY])).await.unwrap();
    // Enough at once to open every connection of the pool.
    let (ada, kept) = (account("ada"), token("kept"));
    futures::future::try_join_all((0..64).map(|_| store.put_credential(&ada, &kept))).await.unwrap();

    silence.cancel();
    for attempt in futures::future::join_all((0..64).map(|_| stored_token(&store, "ada"))).await {
        assert!(attempt.is_ok() || attempt.is_err_and(|error| error.kind() == ErrorKind::Unavailable));
    }
    for _ in 0..20 {
        if let Ok(found) = stored_token(&store, "ada").await {
            return assert_eq!(found.as_deref(), Some("kept"));
        }
    }
    panic!("the store never recovered");
}

#[tokio::test]
async fn no_error_holds_the_password() {
    // It accepts, and hangs up.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let _server = AbortOnDropHandle::new(tokio::spawn(async move { while listener.accept().await.is_ok() {} }));
    for (url, kind) in [
        (format!("postgres://navigator:hunter2@{address}/navigator"), ErrorKind::Unavailable),
        (format!("postgres://navigator:hunter2@{address}/navigator?sslmode=hunter2"), ErrorKind::InvalidInput),
        (format!("postgres://navigator:hunter2/hunter2@{address}/navigator"), ErrorKind::InvalidInput),
        (format!("mysql://navigator:hunter2@{address}/navigator"), ErrorKind::InvalidInput),
        ("password=hunter2".to_owned(), ErrorKind::InvalidInput),
    ] {
        let error = SqlStore::postgres(&url.into(), keyring(&[KEY])).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains("PostgreSQL") && !format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}
