//! The commands that read files: validate, plan, render, lock, mirror, outdated and catalog.

mod files;
mod lock;
mod mirror;
mod plan;
mod plan_settings;
mod removals;
mod render;
mod routes;

use std::{path::Path, process::Command};

use stanchion_e2e::*;

/// How a command ended.
struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the stanchion binary");
        let [out, err] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
        Self { code: output.status.code().expect("an exit code"), out, err }
    }

    /// Standard output.
    #[track_caller]
    fn exits(self, code: i32) -> String {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self.out
    }

    /// All that a failure printed.
    #[track_caller]
    fn refusal(self) -> String {
        let err = self.err.clone();
        self.exits(1) + &err
    }

    #[track_caller]
    fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code)).expect("JSON")
    }
}

/// Runs `stanchion` in a folder, with no cluster to reach.
fn offline(folder: &Path, arguments: &str) -> Ran {
    let mut command = Command::new(lab::binary());
    command.args(arguments.split_whitespace()).current_dir(folder);
    Ran::of(command.env("KUBECONFIG", folder.join("no-such-kubeconfig")))
}

/// Runs `stanchion` in the test's scratch folder, trusting the lab's servers.
fn online(t: &Test, arguments: &str) -> Ran {
    let mut command =
        t.command(lab::binary(), &format!("{arguments} --operator-namespace $SYSTEM"));
    command.env("SSL_CERT_FILE", lab::authority()).env_remove("SSL_CERT_DIR");
    Ran::of(command.current_dir(t.path("")))
}

fn resource(kind: &str, name: &str, spec: Value) -> String {
    manifest("stanchion.dev/v1alpha1", kind, name, json!({"spec": spec}))
}

fn installation(spec: Value) -> String {
    resource("Installation", "platform", spec)
}

/// The ConfigMap that [`inline`] looks for.
fn source(name: &str, version: &str, manifests: &str) -> String {
    let data = json!({"data": {"manifests.yaml": manifests}});
    manifest("v1", "ConfigMap", &format!("{name}-{version}"), data)
}

fn secret(name: &str, key: &str, value: &str) -> String {
    manifest("v1", "Secret", name, json!({"stringData": {key: value}}))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
