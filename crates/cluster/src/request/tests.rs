use std::{
    fs,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::Router;
use http::{HeaderMap, StatusCode};
use serde_json::json;
use tokio::{net::TcpListener, sync::Semaphore, task::JoinSet};

use super::*;
use crate::{Config, ProxyVariables};

async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn config(server: &str, user: Value) -> Config {
    Config::of_document(json!({
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": user}],
    }))
    .unwrap()
}

async fn connect(server: &str, user: Value) -> Result<Cluster, String> {
    Cluster::connect(config(server, user), ProxyVariables::default()).await
}

async fn get(cluster: &Cluster) -> Result<String, Error> {
    let body = cluster.send_raw(ApiRequest::get("/")).await?;
    Ok(String::from_utf8_lossy(&body).into())
}

/// Answers with the token, unless that is the one in the mutex.
async fn token_server() -> (String, Arc<Mutex<&'static str>>) {
    let revoked = Arc::new(Mutex::new(""));
    let shared = revoked.clone();
    let answer = async move |headers: HeaderMap| {
        let token = headers["authorization"].to_str().unwrap().replace("Bearer ", "");
        if token == *shared.lock().unwrap() { Err(StatusCode::UNAUTHORIZED) } else { Ok(token) }
    };
    (serve(Router::new().fallback(answer)).await, revoked)
}

fn program(script: &str) -> Value {
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script],
        "installHint": "See the wiki.",
    }})
}

/// Its token is the number of its runs.
fn counting_program(folder: &Path, expires: &str) -> Value {
    let runs = folder.join(expires).display().to_string();
    program(&format!(
        "echo >>'{runs}'; echo \"{{apiVersion: client.authentication.k8s.io/v1, \
         status: {{token: '$(($(wc -l <'{runs}')))', expirationTimestamp: '{expires}'}}}}\""
    ))
}

#[tokio::test]
async fn a_program_is_run_again_only_when_its_token_expires_or_is_refused() {
    let (folder, (server, revoked)) = (tempfile::tempdir().unwrap(), token_server().await);
    let lasting = counting_program(folder.path(), "2999-01-01T00:00:00Z");
    let cluster = connect(&server, lasting).await.unwrap();
    assert_eq!([get(&cluster).await.unwrap(), get(&cluster).await.unwrap()], ["1", "1"]);
    *revoked.lock().unwrap() = "1";
    let (first, second) = tokio::join!(get(&cluster), get(&cluster));
    assert_eq!([first.unwrap(), second.unwrap()], ["2", "2"]);

    let expired = counting_program(folder.path(), "2001-01-01T00:00:00+02:00");
    let cluster = connect(&server, expired).await.unwrap();
    assert_eq!([get(&cluster).await.unwrap(), get(&cluster).await.unwrap()], ["2", "3"]);
}

#[tokio::test]
async fn a_program_that_gives_nothing_is_explained_and_never_quoted() {
    let answer = |rest| format!("echo '{{apiVersion: client.authentication.k8s.io/{rest}}}'");
    for (script, expected) in [
        ("echo hunter2; exit 3".to_owned(), "sh failed (exit status: 3)\nSee the wiki."),
        ("echo hunter2".to_owned(), "printed no ExecCredential"),
        (answer("v1alpha1, status: {token: hunter2}"), "another `apiVersion`"),
        (answer("v1, status: {token: x, expirationTimestamp: hunter2}"), "malformed"),
        (answer("v1, status: {token: \"\"}"), "neither a token nor"),
        (answer("v1, status: {clientCertificateData: hunter2}"), "has no key"),
    ] {
        let error = connect("https://localhost", program(&script)).await.err().unwrap();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_token_file_is_read_again_after_a_401_and_outlasts_its_removal() {
    let (folder, (server, revoked)) = (tempfile::tempdir().unwrap(), token_server().await);
    let file = folder.path().join("token");
    fs::write(&file, "old\n").unwrap();
    let cluster = connect(&server, json!({"tokenFile": file})).await.unwrap();
    fs::write(&file, "new\n").unwrap();
    assert_eq!(get(&cluster).await.unwrap(), "old");
    *revoked.lock().unwrap() = "old";
    assert_eq!(get(&cluster).await.unwrap(), "new");

    fs::remove_file(&file).unwrap();
    *revoked.lock().unwrap() = "new";
    assert_eq!(get(&cluster).await.unwrap_err().code(), Some(401));
    *revoked.lock().unwrap() = "";
    assert_eq!(get(&cluster).await.unwrap(), "new");
}

#[tokio::test]
async fn an_account_gets_none_of_the_kubeconfigs_impersonation() {
    let answer = async |headers: HeaderMap| {
        let own = headers.iter().filter(|(name, _)| name.as_str().starts_with("impersonate-"));
        let mut lines: Vec<_> = own.map(|(name, value)| format!("{name}={value:?}")).collect();
        lines.sort();
        lines.join(" ").replace("impersonate-", "").replace('"', "")
    };
    let user = json!({"as": "me", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}});
    let cluster = connect(&serve(Router::new().fallback(answer)).await, user).await.unwrap();
    assert_eq!(get(&cluster).await.unwrap(), "extra-x%2fy=z group=a group=b user=me");
    let account = cluster.impersonate("team", "deployer");
    assert_eq!(get(&account).await.unwrap(), "user=system:serviceaccount:team:deployer");
}

/// The guard here refuses loopback, so that a broken one reaches only this test.
#[tokio::test]
async fn a_name_is_refused_for_the_addresses_that_it_resolves_to() {
    let server = serve(Router::new()).await;
    let refuses = |host: &str| ["127.0.0.1", "::1"].contains(&host);
    let config = Config { refuses, ..config(&server, json!({})) };
    let cluster = Cluster::connect(config, ProxyVariables::default()).await.unwrap();
    assert!(get(&cluster).await.unwrap_err().to_string().contains("reserved address"));
}

#[tokio::test]
async fn five_seats_serve_every_request_with_few_refusals_and_slow_no_other_account() {
    let (seats, refusals) = (Arc::new(Semaphore::new(5)), Arc::new(AtomicUsize::new(0)));
    let counter = refusals.clone();
    let answer = async move || {
        let Ok(_seat) = seats.try_acquire() else {
            counter.fetch_add(1, SeqCst);
            return Err((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]));
        };
        sleep(Duration::from_millis(10)).await;
        Ok("done")
    };
    let hub = connect(&serve(Router::new().fallback(answer)).await, json!({})).await.unwrap();
    let (began, mut lanes) = (Instant::now(), JoinSet::new());
    for _ in 0..16 {
        let account = hub.impersonate("team", "busy");
        lanes.spawn(async move {
            for _ in 0..10 {
                assert_eq!(get(&account).await.unwrap(), "done");
            }
        });
    }
    let busy = hub.impersonate("team", "busy");
    lanes.join_all().await;

    assert!((1..=32).contains(&refusals.load(SeqCst)), "{refusals:?}");
    assert!(began.elapsed() >= Duration::from_secs(1), "Retry-After was not waited out");
    assert!(busy.was_throttled_since(began));
    assert!(!hub.impersonate("team", "idle").was_throttled_since(began));
}
