//! The command line behind a proxy.

use super::*;

/// The lab has no DNS, so only the proxy reaches this name of the API server's certificate.
const HIDDEN: &str = "kubernetes.default.svc:443";

#[test]
#[ignore = "needs a cluster"]
fn proxy_url_works_with_each_protocol_and_a_login() {
    let (t, proxy) = (Test::new(), ForwardProxy::start());
    t.kubectl(PROBE_SECRET);
    let use_proxy = |url: String, server: &str| {
        let server = format!("https://{server}");
        write_kubeconfig(&t, json!({"server": server, "proxy-url": url}), admin());
    };
    for scheme in ["http", "https", "socks5"] {
        use_proxy(proxy.url(scheme), HIDDEN);
        assert_both_reach(&t, &[("NO_PROXY", "*")]);
        assert_eq!(proxy.take_targets(), [HIDDEN]);

        use_proxy(format!("{scheme}://me:hunter2@{}", proxy.address), HIDDEN);
        let error = assert_both_fail(&t, &[&format!("through the proxy {}", proxy.address)]);
        assert!(!error.contains("hunter2"), "{error}");
    }
    for scheme in ["http", "socks5"] {
        let cluster = json!({
            "server": "https://[::1]:1", "proxy-url": proxy.url(scheme), "tls-server-name": lab::ip(),
        });
        write_kubeconfig(&t, cluster, admin());
        assert_both_reach(&t, &[]);
        assert_eq!(proxy.take_targets(), ["[::1]:1"]);
    }
    use_proxy(proxy.url("socks5"), HIDDEN);
    assert_helm_reaches(&t, json!({}), &[]);
}

#[test]
#[ignore = "needs a cluster"]
fn the_environment_sends_the_same_servers_through_the_proxy_as_for_kubectl() {
    let (t, proxy) = (Test::new(), ForwardProxy::start());
    t.kubectl(PROBE_SECRET);
    let (url, lab) = (proxy.url("http"), lab::api_server());
    let (bare, socks) = (url.replace("http://", ""), proxy.url("socks5"));
    let upper = ("HTTPS_PROXY", &*url);
    let cases: [(&str, &[_], bool); 12] = [
        (&lab, &[upper], true),
        (&lab, &[("HTTPS_PROXY", ""), ("https_proxy", &bare)], true),
        (&lab, &[("HTTPS_PROXY", &socks)], true),
        (&lab, &[("HTTP_PROXY", &url), ("ALL_PROXY", &url)], false),
        (&lab, &[upper, ("no_proxy", "example.com, 10.200.0.0/16")], false),
        (&lab, &[upper, ("NO_PROXY", "10.201.0.0/16"), ("no_proxy", "*")], true),
        (&lab, &[upper, ("NO_PROXY", &lab)], false),
        (&lab, &[upper, ("NO_PROXY", "10.200.0.1:443,10.*,<local>")], true),
        ("127.0.0.1:6443", &[upper], false),
        (HIDDEN, &[upper, ("NO_PROXY", "fault.svc,.kubernetes.default.svc")], true),
        (HIDDEN, &[upper, ("NO_PROXY", "default.svc:6443")], true),
        (HIDDEN, &[upper, ("NO_PROXY", "10.0.0.0/8")], true),
    ];
    for (server, variables, is_proxied) in cases {
        write_kubeconfig(&t, json!({"server": format!("https://{server}")}), admin());
        for client in [probe_with_kubectl, probe] {
            client(&t, variables).unwrap();
            assert_eq!(!proxy.take_targets().is_empty(), is_proxied, "{server} {variables:?}");
        }
    }

    // A spoke is reached as its hub is.
    write_kubeconfig(&t, json!({}), admin());
    assert_helm_reaches(&t, register_spoke(&t, &kubeconfig(HIDDEN, admin())), &[upper]);
    assert_eq!(proxy.take_targets(), [&*lab, HIDDEN]);
}
