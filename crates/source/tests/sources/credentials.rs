use serde_json::json;
use stanchion_model::Digest;
use stanchion_source::FetchRequest;

use crate::support::*;

fn with_token(mut request: FetchRequest) -> FetchRequest {
    request.access.credentials = data(&[("token", "t")]);
    request
}

fn chart_request(repository: String) -> FetchRequest {
    with_token(FetchRequest {
        digest: Some(Digest::of(chart("1.0.0"))),
        ..helm(repository, "shop")
    })
}

#[tokio::test]
async fn every_form_of_login_is_sent() {
    let server = Server::plain().await;
    let mut request = pinned(server.put("/a.yaml", YAML), YAML);
    let docker = json!({"auths": {server.address.to_string(): {"auth": &BASIC[6..]}}});
    for secret in [
        data(&[("username", "me"), ("password", PASSWORD)]),
        data(&[(".dockerconfigjson", docker.to_string())]),
        data(&[("token", "t")]),
    ] {
        request.access.credentials = secret;
        fetch(&request).await.unwrap();
    }
    fetch(&pinned(format!("http://me:hush%2Dhush@{}/a.yaml", server.address), YAML)).await.unwrap();
    assert_eq!(server.logins(), [BASIC, BASIC, "Bearer t", BASIC]);
}

#[tokio::test]
async fn a_login_follows_a_redirect_on_its_host_but_never_away_or_back() {
    let (home, away) = (Server::plain().await, Server::plain().await);
    home.redirect("/second", &away.redirect("/third", &home.put("/last", YAML)));
    fetch(&with_token(pinned(home.redirect("/first", "/second"), YAML))).await.unwrap();
    assert_eq!(home.logins(), ["Bearer t", "Bearer t", "none"]);
    assert_eq!(away.logins(), ["none"]);
}

#[tokio::test]
async fn a_login_goes_to_a_chart_url_only_on_the_repositorys_host() {
    let (home, away, archive) = (Server::plain().await, Server::plain().await, chart("1.0.0"));
    for server in [&home, &away] {
        home.put("/index.yaml", index("1.0.0", &server.put("/shop.tgz", &archive), &archive));
        fetch(&chart_request(home.url(""))).await.unwrap();
    }
    assert_eq!(home.logins(), ["Bearer t"; 3]);
    assert_eq!(away.logins(), ["none"]);
}

#[tokio::test]
async fn a_mirror_gets_the_login_only_if_it_belongs_to_the_same_owner() {
    let (origin, copy) = (Server::plain().await, Server::plain().await);
    copy.put("/copy/a.yaml", YAML);
    let address = format!("http://me:hush@{}/a.yaml?key=hush", origin.address);
    let mut request = with_token(pinned(address, YAML));
    request.mirrors = vec![mirror(&origin.url(""), &copy.url("/copy"))];
    for reach in [true, false] {
        request.credentials_reach_mirrors = reach;
        fetch(&request).await.unwrap();
    }
    assert_eq!(copy.logins(), ["Bearer t", "none"]);
    assert_eq!(copy.targets(), ["/copy/a.yaml?key=hush", "/copy/a.yaml"]);
    assert!(origin.targets().is_empty());
}

#[tokio::test]
async fn a_tenants_mirror_that_ends_inside_the_query_does_not_match() {
    let (origin, copy) = (Server::plain().await, Server::plain().await);
    let address = origin.put("/a.yaml", YAML);
    let mirrors = vec![mirror(&format!("{address}?key="), &copy.url("/"))];
    let request = pinned(format!("{address}?key=hush"), YAML);
    fetch(&FetchRequest { mirrors, credentials_reach_mirrors: false, ..request }).await.unwrap();
    assert!(copy.targets().is_empty());
    assert_eq!(origin.targets(), ["/a.yaml?key=hush"]);
}

#[tokio::test]
async fn a_tenants_mirror_cannot_aim_the_operators_login_at_another_path_of_the_source() {
    let (origin, tenant, archive) = (Server::plain().await, Server::plain().await, chart("1.0.0"));
    let private = origin.put("/private/shop.tgz", &archive);
    tenant.put("/index.yaml", index("1.0.0", &private, &archive));
    origin.put("/charts/index.yaml", index("1.0.0", "shop.tgz", &archive));
    for redirection in [
        mirror(&origin.url("/charts"), &tenant.url("")),
        mirror(&origin.url("/charts/shop.tgz"), &private),
    ] {
        let request = chart_request(origin.url("/charts"));
        let mirrors = vec![redirection];
        fetch(&FetchRequest { mirrors, credentials_reach_mirrors: false, ..request })
            .await
            .unwrap();
    }
    assert_eq!(origin.targets(), ["/private/shop.tgz", "/charts/index.yaml", "/private/shop.tgz"]);
    assert_eq!(origin.logins(), ["none", "Bearer t", "none"]);
}
