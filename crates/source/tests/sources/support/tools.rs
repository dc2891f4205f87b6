//! The real `openssl`, `helm` and `cosign`, in a folder of their own.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use stanchion_source::FetchRequest;
use tempfile::TempDir;

use super::data;

pub struct Workbench(TempDir);

impl Workbench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The line is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", self.0.path());
        command.env("COSIGN_PASSWORD", "");
        command
    }

    /// Returns all that was printed.
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{line}: {printed}");
        printed
    }

    /// With these flags cosign asks no public service for anything.
    pub fn cosign(&self, verb: &str, key: &str, rest: &str) {
        let offline = "--yes --use-signing-config=false --tlog-upload=false";
        self.run(&format!("cosign {verb} --key {key}.key {offline} {rest}"));
    }

    /// Makes `NAME.key`, and returns the public key.
    pub fn key_pair(&self, name: &str) -> Vec<u8> {
        self.run(&format!("cosign generate-key-pair --output-key-prefix {name}"));
        self.read(&format!("{name}.pub"))
    }
}

/// A certificate for 127.0.0.1, and what must be trusted to accept it.
pub struct Identity {
    pub ca: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

const NEW: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
const SERVER: &str = "-subj /CN=server -keyout key.pem -out cert.pem \
    -addext subjectAltName=IP:127.0.0.1";

impl Identity {
    pub fn new() -> Self {
        let bench = Workbench::new();
        bench.run(&format!("{NEW} -subj /CN=ca -keyout ca.key -out ca.pem"));
        bench.run(&format!(
            "{NEW} {SERVER} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        ));
        Self {
            ca: bench.read("ca.pem"),
            certificate: bench.read("cert.pem"),
            key: bench.read("key.pem"),
        }
    }

    pub fn self_signed() -> Self {
        let bench = Workbench::new();
        bench.run(&format!("{NEW} {SERVER} -addext basicConstraints=CA:TRUE"));
        Self {
            ca: bench.read("cert.pem"),
            certificate: bench.read("cert.pem"),
            key: bench.read("key.pem"),
        }
    }

    pub fn trusted_by(&self, mut request: FetchRequest) -> FetchRequest {
        request.access.ca = data(&[("ca.crt", &self.ca)]);
        request
    }
}
