//! What depends on the process: its environment and its memory. Each test here starts a copy of
//! itself, which makes the fetch.

use std::{env, fs};

use stanchion_api::Source;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::Command,
};

use crate::support::*;

const ORDER: &str = "STANCHION_TEST_FETCH";

/// In the copy, makes the fetch and prints its outcome and the growth of peak memory.
async fn is_the_copy() -> bool {
    let Ok(order) = env::var(ORDER) else { return false };
    let (source, digest, ca) = serde_json::from_str::<(Source, _, _)>(&order).unwrap();
    let mut request = request(source);
    (request.digest, request.access.ca) = (digest, ca);
    let before = peak_kibibytes();
    let outcome = fetch(&request).await.map_or_else(|fault| fault.to_string(), |p| listing(&p));
    println!("\noutcome {outcome}\ngrowth {}", (peak_kibibytes() - before) / 1024);
    true
}

fn peak_kibibytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

/// The outcome of a fetch with only these variables set, and the mebibytes that it took.
async fn fetch_with(
    variables: &[(&str, &str)],
    request: &stanchion_source::FetchRequest,
) -> (String, u64) {
    let order = serde_json::to_string(&(&request.source, request.digest, &request.access.ca));
    let test = std::thread::current().name().unwrap().to_owned();
    let mut copy = Command::new(env::current_exe().unwrap());
    copy.args([&test, "--exact", "--nocapture"]).env_clear().envs(variables.iter().copied());
    let output = copy.env(ORDER, order.unwrap()).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    let field = |name| printed.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    (field("outcome ").into(), field("growth ").parse().unwrap())
}

#[tokio::test]
async fn a_private_ca_adds_to_the_systems_roots_and_works_where_there_are_none() {
    if is_the_copy().await {
        return;
    }
    let (public, private, bench) = (Identity::new(), Identity::self_signed(), Workbench::new());
    let (far, near) = (Server::tls(&public).await, Server::tls(&private).await);
    let through_both = private.trusted_by(url(near.redirect("/far.yaml", &far.put("/a", YAML))));
    let only_private = private.trusted_by(url(near.put("/near.yaml", YAML)));
    let plain = pinned(Server::plain().await.put("/plain.yaml", YAML), YAML);
    let roots = bench.path("roots.pem");
    let system = [("SSL_CERT_FILE", roots.to_str().unwrap())];

    bench.write("roots.pem", &public.ca);
    assert_eq!(fetch_with(&system, &through_both).await.0, "manifests: far.yaml");
    bench.write("roots.pem", "");
    assert!(fetch_with(&system, &through_both).await.0.contains("not trusted"));
    assert_eq!(fetch_with(&system, &only_private).await.0, "manifests: near.yaml");
    assert_eq!(fetch_with(&system, &plain).await.0, "manifests: plain.yaml");
}

#[tokio::test]
async fn https_is_tunnelled_through_the_proxy() {
    if is_the_copy().await {
        return;
    }
    let identity = Identity::new();
    let server = Server::tls(&identity).await;
    let request = identity.trusted_by(url(server.put("/a.yaml", YAML)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("http://me:{PASSWORD}@{}", listener.local_addr().unwrap());
    let tunnel = tokio::spawn(async move {
        let mut client = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while client.read_line(&mut head).await.unwrap() > 2 {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut upstream = TcpStream::connect(server.address).await.unwrap();
        copy_bidirectional(&mut client, &mut upstream).await.ok();
        head
    });
    assert_eq!(fetch_with(&[("HTTPS_PROXY", &proxy)], &request).await.0, "manifests: a.yaml");
    let head = tokio::time::timeout(std::time::Duration::from_secs(10), tunnel).await;
    let head = head.expect("the proxy was not used").unwrap();
    assert!(head.starts_with("CONNECT 127.0.0.1:") && head.contains(BASIC), "{head}");
}

#[tokio::test]
async fn http_goes_to_the_proxy_unless_the_host_is_exempt() {
    if is_the_copy().await {
        return;
    }
    let (proxy, server) = (Server::plain().await, Server::plain().await);
    proxy.put("/a.yaml", YAML);
    let request = pinned(server.put("/a.yaml", YAML), YAML);
    for exempt in ["10.0.0.0/8", "127.0.0.0/8"] {
        let variables = [("http_proxy", &*proxy.url("")), ("NO_PROXY", exempt)];
        assert_eq!(fetch_with(&variables, &request).await.0, "manifests: a.yaml");
        assert_eq!(proxy.targets(), [server.url("/a.yaml")]);
    }
    assert_eq!(server.targets(), ["/a.yaml"]);
}

#[tokio::test]
async fn neither_a_large_index_nor_a_bomb_is_held_in_memory() {
    if is_the_copy().await {
        return;
    }
    let (server, archive) = (Server::plain().await, chart("1.0.0"));
    server.put("/shop.tgz", &archive);
    let words = "word ".repeat(200);
    let older = (0..30_000).map(|n| format!("  - version: 0.{n}.0\n    description: {words}\n"));
    let large = index("1.0.0", "shop.tgz", &archive) + &older.collect::<String>();
    assert!(large.len() > 29 << 20);
    server.put("/index.yaml", large);
    let mut request = helm(server.url(""), "shop");
    request.digest = Some(stanchion_model::Digest::of(&archive));
    let (outcome, growth) = fetch_with(&[], &request).await;
    assert!(outcome == CHART && growth < 20, "{outcome} in {growth} MiB");

    let bomb = gzip(vec![b' '; 1 << 20]).repeat(1000);
    let (outcome, growth) = fetch_with(&[], &pinned(server.put("/a.gz", &bomb), &bomb)).await;
    assert!(outcome.contains("256 MiB") && growth < 20, "{outcome} in {growth} MiB");
}
