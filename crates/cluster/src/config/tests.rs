use serde_json::json;

use super::*;

fn merged(folder: &Path, files: &[(&str, &str)]) -> Result<Config, String> {
    let mut paths = Vec::new();
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        paths.push(path);
    }
    let kubeconfig = MergedKubeconfig::read(&paths)?;
    Config::of_context(&kubeconfig, kubeconfig.current_context().unwrap_or_default())
}

#[test]
fn the_first_file_with_a_name_wins_and_its_paths_are_relative_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let first = "current-context: ''\nclusters: null\nusers:\n\
        - {name: broken, user: {token: [1]}}\n\
        - {name: u, user: {tokenFile: t, client-key: '', exec: {command: ./login, env: null}}}";
    let second = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n\
        clusters: [{name: k, cluster: {server: 'h:6443', certificate-authority: ca}}]\n\
        users: [{name: u, user: {token: loser}}]";
    let files = [("empty", ""), ("a/config", first), ("b/config", second)];
    let Config { server, namespace, cluster, user, .. } = merged(folder.path(), &files).unwrap();

    assert_eq!((server.as_str(), &*namespace), ("https://h:6443/", "default"));
    assert_eq!(cluster.certificate_authority, Some(folder.path().join("b/ca")));
    assert_eq!((user.token, user.client_key), (None, None));
    assert_eq!(user.token_file, Some(folder.path().join("a/t")));
    assert_eq!(user.exec.unwrap().command, folder.path().join("a/login"));
}

#[test]
fn a_mistake_is_named_and_no_value_is_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let head = "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n";
    let cluster = "clusters: [{name: k, cluster: {server: 'https://h'}}]\n";
    for (rest, expected) in [
        (String::new(), "no cluster `k`"),
        ("clusters: [{name: k, cluster: {server: 'ftp://u:31337@h'}}]".into(), "`server`"),
        (format!("{cluster}users: [{{name: u, user: {{token: 31337}}}}]"), "user `u`"),
        (format!("{cluster}users: [{{name: u, user: {{token: '31337}}}}]"), "line "),
    ] {
        let error = merged(folder.path(), &[("config", &format!("{head}{rest}"))]).err().unwrap();
        assert!(error.contains(expected) && !error.contains("31337"), "{error}");
    }
}

#[test]
fn a_servers_path_and_ipv6_address_are_kept() {
    for (server, expected) in [
        ("https://rancher.test/k8s/clusters/c-1/", "https://rancher.test/k8s/clusters/c-1/api"),
        ("https://[fd00::1]:6443", "https://[fd00::1]:6443/api"),
        ("[fd00::1]", "https://[fd00::1]/api"),
    ] {
        let config = Config::of_document(json!({
            "contexts": [{"name": "c", "context": {"cluster": "k"}}],
            "clusters": [{"name": "k", "cluster": {"server": server}}],
        }));
        assert_eq!(config.unwrap().url_of("/api"), expected);
    }
}

#[test]
fn a_pods_service_host_may_be_of_either_family() {
    let account = tempfile::tempdir().unwrap();
    fs::write(account.path().join("namespace"), "system").unwrap();
    for (host, expected) in [
        ("10.96.0.1", "https://10.96.0.1/api"),
        ("fd00:10:96::1", "https://[fd00:10:96::1]/api"),
        ("[fd00:10:96::1]", "https://[fd00:10:96::1]/api"),
    ] {
        let config = Config::in_cluster(host, "443", account.path()).unwrap();
        assert_eq!((&*config.url_of("/api"), &*config.namespace), (expected, "system"));
    }
}
