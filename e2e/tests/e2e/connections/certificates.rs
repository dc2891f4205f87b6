//! Client certificates, and servers' certificates and addresses.

use std::fs;

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::*;

/// Runs a shell script beside the kubeconfig.
fn shell(t: &Test, script: &str) -> String {
    let folder = t.write("kube/script", script).with_file_name("");
    lab::run(Command::new("sh").args(["-e", "script"]).current_dir(folder), "").expect(script)
}

fn read(t: &Test, name: &str) -> String {
    fs::read_to_string(t.path("kube").join(name)).expect(name)
}

/// Has the lab's CA sign `client.key` as an administrator's certificate of X.509 version 1.
fn sign_version_1(t: &Test) {
    let config = format!(
        "[ca]\ndefault_ca=lab\n[lab]\ndatabase=index\nnew_certs_dir=.\nserial=serial\npolicy=any\n\
         certificate={0}/ca.crt\nprivate_key={0}/ca.key\ndefault_md=sha256\n\
         [any]\norganizationName=supplied\ncommonName=supplied\n",
        lab::folder().display()
    );
    t.write("kube/ca.cnf", &config);
    let printed = shell(
        t,
        "openssl req -new -key client.key -subj /CN=admin/O=system:masters -out request
         : >index; echo 01 >serial
         openssl ca -batch -config ca.cnf -days 1 -in request -out client.crt
         openssl x509 -in client.crt -noout -text",
    );
    // From 3.2 on, OpenSSL issues only version 3.
    if !printed.contains("Version: 1") {
        lab::print_uncaptured("this OpenSSL cannot issue X.509 version 1; testing version 3");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_version_1_client_certificate_works_with_each_form_of_key_and_for_a_spoke() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let spoke = &spokes[0];
    spoke.kubectl(&t, "create namespace $APP", "");
    spoke.kubectl(&t, PROBE_SECRET, "");
    let server = json!({"server": format!("https://{}", spoke.address())});
    let files = json!({"client-certificate": "client.crt", "client-key": "client.key"});
    write_kubeconfig(&t, server.clone(), files);
    for new_key in [
        "genrsa -traditional 2048",
        "genpkey -algorithm RSA",
        "genpkey -algorithm ED25519",
        "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384",
        // This one begins with a block of EC PARAMETERS.
        "ecparam -genkey -name prime256v1",
    ] {
        shell(&t, &format!("openssl {new_key} >client.key"));
        sign_version_1(&t);
        assert_both_reach(&t, &[]);
    }
    let (certificate, key) = (read(&t, "client.crt"), read(&t, "client.key"));
    shell(&t, "openssl ecparam -genkey -name prime256v1 >client.key");
    assert_both_fail(&t, &["the client key is not that of the client certificate"]);

    let status = json!({"clientCertificateData": certificate, "clientKeyData": key});
    write_kubeconfig(&t, server, json!({"exec": write_program(&t, status)}));
    assert_both_reach(&t, &[]);

    let [certificate, key] = [certificate, key].map(|pem| BASE64_STANDARD.encode(pem));
    let user = json!({"client-certificate-data": certificate, "client-key-data": key});
    let over_ipv6 = kubeconfig(&spoke.address().replace(&lab::ip(), "[::1]"), user)
        .replace(r#""server":"#, r#""tls-server-name":"kubernetes.default.svc","server":"#);
    t.source("app", "1.0.0", &config_map("settings", "blue"));
    let spec = register_spoke(&t, &over_ipv6).with(json!({"components": [inline("app", "1.0.0")]}));
    t.install_in("$SYSTEM", "platform", spec).await_ready();
    assert_eq!(spoke.value(&t, "settings"), "blue");
}

#[test]
#[ignore = "needs a cluster"]
fn a_gateway_on_ipv6_with_a_path_and_a_self_signed_ca_is_reached_and_verified() {
    let t = Test::new();
    t.kubectl(PROBE_SECRET);
    shell(
        &t,
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gateway \
         -addext subjectAltName=IP:::1,DNS:gateway.test -keyout own.key -out own.crt",
    );
    let gateway = Gateway::start("::1", &t.path("kube/own.crt"), &t.path("kube/own.key"));
    let use_gateway = |fields: Value| {
        let mut cluster = json!({"server": gateway.url() + "/", "certificate-authority-data": ""});
        cluster.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        write_kubeconfig(&t, cluster, admin());
    };

    use_gateway(json!({"certificate-authority": "own.crt"}));
    assert_both_reach(&t, &[]);
    assert_helm_reaches(&t, json!({}), &[]);
    use_gateway(json!({"certificate-authority": "own.crt", "tls-server-name": "gateway.test"}));
    assert_both_reach(&t, &[]);
    use_gateway(json!({"certificate-authority": "own.crt", "tls-server-name": "other.test"}));
    assert_both_fail(&t, &["certificate", "other.test"]);
    use_gateway(json!({"certificate-authority": lab::authority()}));
    assert_both_fail(&t, &["certificate"]);
    use_gateway(json!({"insecure-skip-tls-verify": true}));
    assert_both_reach(&t, &[]);

    // With no CA, the system's roots count.
    use_gateway(json!({}));
    assert_both_fail(&t, &["certificate"]);
    assert_both_reach(&t, &[("SSL_CERT_FILE", &t.path("kube/own.crt").to_string_lossy())]);

    // The server's own certificate in place of its CA's.
    let leaf = lab::folder().join("api.crt");
    let cluster = json!({"certificate-authority-data": "", "certificate-authority": leaf});
    write_kubeconfig(&t, cluster, admin());
    assert_both_reach(&t, &[]);
}
