use axum::http::StatusCode;
use stanchion_api::{Reason, Retry};
use stanchion_model::Digest;
use stanchion_source::FetchRequest;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::support::*;

#[tokio::test]
async fn a_file_arrives_with_the_digest_of_its_bytes_as_served() {
    let server = Server::plain().await;
    for (name, body) in [("a.yaml", YAML.into()), ("download", gzip(YAML))] {
        let package = fetch(&pinned(server.put(&format!("/{name}"), &body), &body)).await.unwrap();
        assert_eq!((package.digest, text(&package, name)), (Digest::of(body), YAML));
    }
}

#[tokio::test]
async fn other_bytes_are_refused_with_both_digests() {
    let server = Server::plain().await;
    let request = pinned(server.put("/a.yaml", "changed"), YAML);
    let message = fails(&request, Reason::DigestMismatch, Retry::Never).await;
    for part in [&Digest::of("changed").to_string(), &Digest::of(YAML).to_string(), "set `digest`"]
    {
        assert!(message.contains(part), "{message}");
    }
}

#[tokio::test]
async fn plain_http_without_a_digest_is_refused_unsent_even_after_a_redirect() {
    let identity = Identity::new();
    let (plain, secure) = (Server::plain().await, Server::tls(&identity).await);
    let target = plain.put("/a.yaml", YAML);
    for address in [secure.redirect("/a.yaml", &target), target] {
        assert!(refused(&identity.trusted_by(url(address))).await.contains("`digest`"));
    }
    assert!(plain.targets().is_empty());
}

#[tokio::test]
async fn only_what_can_pass_by_itself_is_retried_soon_and_no_message_quotes_a_secret() {
    let server = Server::plain().await;
    for (code, retry) in [
        (401, Retry::Later),
        (403, Retry::Later),
        (404, Retry::Later),
        (429, Retry::Soon),
        (503, Retry::Soon),
    ] {
        server.on("/a.yaml", move |_| (StatusCode::from_u16(code).unwrap(), "hush"));
        let request = pinned(format!("http://me:hush@{}/a.yaml?key=hush", server.address), YAML);
        let message = fails(&request, Reason::SourceUnavailable, retry).await;
        assert!(
            message.contains(&format!("{} answered {code}", server.url("/a.yaml"))),
            "{message}"
        );
        assert!(!message.contains("hush"), "{message}");
    }
}

/// Answers one request with `head`, and then `mebibytes` of body.
async fn raw_server(head: &'static str, mebibytes: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/a.yaml?key=hush", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await?;
        assert!(stream.read(&mut [0; 4096]).await? > 0);
        stream.write_all(head.as_bytes()).await?;
        for _ in 0..mebibytes {
            stream.write_all(&vec![b'#'; 1 << 20]).await?;
        }
        std::io::Result::Ok(())
    });
    url
}

#[tokio::test]
async fn a_connection_that_breaks_off_is_transient() {
    for head in ["", "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nshort"] {
        let request = pinned(raw_server(head, 0).await, YAML);
        let message = fails(&request, Reason::SourceUnavailable, Retry::Soon).await;
        assert!(!message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn a_download_over_the_limit_is_refused_whether_announced_or_not() {
    let announced = raw_server("HTTP/1.1 200 OK\r\ncontent-length: 67108865\r\n\r\n", 0).await;
    for url in [announced, raw_server("HTTP/1.1 200 OK\r\n\r\n", 100).await] {
        assert!(refused(&pinned(url, YAML)).await.contains("64 MiB"));
    }
}

#[tokio::test]
async fn a_redirect_may_neither_loop_nor_leave_http() {
    let server = Server::plain().await;
    let endless = pinned(server.redirect("/loop", "/loop"), YAML);
    assert!(fails(&endless, Reason::SourceUnavailable, Retry::Later).await.contains("redirects"));
    refused(&pinned(server.redirect("/ftp", &format!("ftp://{}/a", server.address)), YAML)).await;
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_where_it_is_named() {
    for identity in [Identity::new(), Identity::self_signed()] {
        let server = Server::tls(&identity).await;
        let request = url(server.put("/a.yaml", YAML));
        fetch(&identity.trusted_by(request.clone())).await.unwrap();

        let other_name = url(format!("https://localhost:{}/a.yaml", server.address.port()));
        let other_ca = Identity::self_signed().trusted_by(request.clone());
        for request in [request, other_ca, identity.trusted_by(other_name)] {
            let message = fails(&request, Reason::SourceUnavailable, Retry::Later).await;
            assert!(message.contains("caSecretRef"), "{message}");
        }
    }
}

#[tokio::test]
async fn the_mirrors_ca_vouches_for_a_mirror_and_never_for_the_source() {
    let identity = Identity::new();
    let server = Server::tls(&identity).await;
    let direct = url(server.put("/a.yaml", YAML));
    let mirrors = vec![mirror(&server.url("/origin"), &server.url(""))];
    let mirrored = FetchRequest { mirrors: mirrors.clone(), ..url(server.url("/origin/a.yaml")) };
    let message = fails(&mirrored, Reason::SourceUnavailable, Retry::Later).await;
    assert!(message.contains("`mirrors.caSecretRef`"), "{message}");

    let with_ca = |mut request: FetchRequest, pem: &[u8]| {
        request.access.mirror_ca = data(&[("ca.crt", pem)]);
        request
    };
    fetch(&with_ca(mirrored.clone(), identity.ca.as_ref())).await.unwrap();
    let direct = with_ca(FetchRequest { mirrors, ..direct }, identity.ca.as_ref());
    let message = fails(&direct, Reason::SourceUnavailable, Retry::Later).await;
    assert!(message.contains("`caSecretRef`"), "{message}");

    let message = fails(&with_ca(mirrored, b"not PEM"), Reason::InvalidSpec, Retry::Never).await;
    assert!(message.contains("`mirrors.caSecretRef`"), "{message}");
}

#[tokio::test]
async fn a_ca_secret_without_a_certificate_is_refused() {
    let mut request = url(Server::plain().await.url("/a.yaml"));
    request.access.ca = data(&[("ca.crt", "not PEM")]);
    assert!(fails(&request, Reason::InvalidSpec, Retry::Never).await.contains("ca.crt"));
}

#[tokio::test]
async fn a_providers_metadata_comes_from_beside_its_components_and_obeys_its_pin() {
    let server = Server::plain().await;
    let components = pinned(server.put("/v1/components.yaml", YAML), YAML);
    let mut request = FetchRequest { with_metadata: true, ..components };
    let message = fails(&request, Reason::SourceUnavailable, Retry::Later).await;
    assert!(message.contains("/v1/metadata.yaml"), "{message}");

    server.put("/v1/metadata.yaml", "releaseSeries: []");
    assert_eq!(fetch(&request).await.unwrap().metadata.unwrap(), b"releaseSeries: []");
    request.metadata_digest = Some(Digest::of("earlier"));
    assert!(fails(&request, Reason::DigestMismatch, Retry::Never).await.contains("metadata.yaml"));
}
