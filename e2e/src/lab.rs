//! The cluster that `cargo xtask` started, and the files around the tests.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const NO_CLUSTER: &str = "this test needs a cluster: run `cargo xtask test`";

/// The cluster's folder. Only its kubeconfig is ever used, so no test can reach a user's cluster.
pub fn folder() -> PathBuf {
    env::var_os("LAB_DIR").expect(NO_CLUSTER).into()
}

/// The address at which both processes and pods reach the servers of a test.
pub fn ip() -> String {
    env::var("LAB_IP").expect(NO_CLUSTER)
}

/// The API server's address and port.
pub fn api_server() -> String {
    format!("{}:6443", ip())
}

/// The certificate of the authority that signed those of the lab's servers.
pub fn authority() -> PathBuf {
    folder().join("ca.crt")
}

/// The administrator's bearer token.
pub fn admin_token() -> String {
    let tokens = std::fs::read_to_string(folder().join("tokens.csv")).expect("the lab's tokens");
    tokens.split(',').next().unwrap_or_default().to_owned()
}

/// The root of the checkout.
pub fn checkout() -> PathBuf {
    let package = env::var_os("CARGO_MANIFEST_DIR");
    Path::new(&package.unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into())).join("..")
}

/// The program under test: `STANCHION_BIN`, or else the one built beside this test.
pub fn binary() -> PathBuf {
    env::var_os("STANCHION_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let test = env::current_exe().expect("the test's own path");
        test.ancestors().nth(2).expect("a target folder").join("stanchion")
    })
}

/// Fails at once if no pod can run. Otherwise the test would wait for one until its timeout.
#[track_caller]
pub fn require_node() {
    let has_node = env::var_os("LAB_NODE").is_some_and(|value| !value.is_empty());
    assert!(has_node, "this test needs a node: run `cargo xtask test` as root");
}

/// The folder of chart archives that `STANCHION_CHARTS` names.
#[track_caller]
pub fn charts() -> PathBuf {
    checkout().join(required_variable("STANCHION_CHARTS"))
}

/// The last release's binary, which `STANCHION_RELEASED_BIN` names.
#[track_caller]
pub fn released_binary() -> PathBuf {
    checkout().join(required_variable("STANCHION_RELEASED_BIN"))
}

#[track_caller]
fn required_variable(name: &str) -> String {
    let value = env::var(name).unwrap_or_default();
    assert!(!value.is_empty(), "this test needs {name}, which is not set");
    value
}

/// Prints a line even if the test passes, when libtest hides what `eprintln!` wrote.
pub fn print_uncaptured(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).expect("standard error");
}

/// A file of the optional folder `../shared/upstream`.
pub fn upstream(path: &str) -> String {
    let content = std::fs::read_to_string(checkout().join("../shared/upstream").join(path));
    content.unwrap_or_else(|error| panic!("this test needs ../shared/upstream/{path}: {error}"))
}

/// Runs a command with `input`. Returns standard output, or on failure all that it printed.
pub fn run(command: &mut Command, input: &str) -> Result<String, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("{command:?}: {error}"))?;
    let mut pipe = child.stdin.take().expect("a pipe");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input.as_bytes()));
        child.wait_with_output().expect("a child to wait for")
    });
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() { Ok(out.into()) } else { Err(format!("{out}{err}")) }
}
