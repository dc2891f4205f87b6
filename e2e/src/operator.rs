//! A test's own `stanchion operator` process.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};

use crate::{eventually, lab};

pub struct Operator {
    id: String,
    name: String,
    folder: PathBuf,
    process: Mutex<Option<Child>>,
}

impl Operator {
    pub(crate) fn new(id: &str, name: &str, scratch: &Path) -> Self {
        let folder = scratch.join(name);
        for name in ["bin", "tmp"] {
            fs::create_dir_all(folder.join(name)).expect("a folder");
        }
        let operator = Self { id: id.into(), name: name.into(), folder, process: Mutex::default() };
        operator.count_runs_of("helm");
        operator.count_runs_of("kustomize");
        operator
    }

    /// Puts a wrapper script on the operator's `PATH`, which logs each run of `program`.
    fn count_runs_of(&self, program: &str) {
        let real =
            env::split_paths(&path()).map(|dir| dir.join(program)).find(|file| file.exists());
        let real = real.unwrap_or_else(|| panic!("{program} is not on PATH"));
        let runs = self.folder.join("renders");
        let text = format!(
            "#!/bin/sh\necho {program} \"$@\" >>'{}'\nexec '{}' \"$@\"\n",
            runs.display(),
            real.display()
        );
        let script = self.folder.join("bin").join(program);
        fs::write(&script, text).expect("a script");
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).expect("a script");
    }

    pub(crate) fn use_account(&self, server: &str, token: &str) {
        let authority = lab::authority();
        let cluster = serde_json::json!({
            "server": format!("https://{server}"),
            "certificate-authority": authority,
        });
        let kubeconfig = serde_json::json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "stanchion", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "stanchion"}}],
            "current-context": "lab",
        });
        fs::write(self.folder.join("kubeconfig"), kubeconfig.to_string()).expect("a kubeconfig");
    }

    fn process(&self) -> MutexGuard<'_, Option<Child>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a process, killing the one that runs.
    pub fn start(&self) {
        self.start_with(|_| {});
    }

    /// Like [`Operator::start`], with more arguments or another environment for this one process.
    pub fn start_with(&self, adjust: impl FnOnce(&mut Command)) {
        self.start_binary(&lab::binary(), adjust);
    }

    /// Like [`Operator::start_with`], for another release.
    pub fn start_binary(&self, binary: &Path, adjust: impl FnOnce(&mut Command)) {
        self.kill();
        let log = fs::File::options().create(true).append(true).open(self.folder.join("log"));
        let search = [self.folder.join("bin").into_os_string(), path()].join(":".as_ref());
        let id = &self.id;
        let mut command = Command::new(binary);
        command
            .args(["operator", "--namespace", &format!("{id}-system")])
            .args(["--watch-namespaces", &format!("{id}-system,{id}-tenant")])
            .env("KUBECONFIG", self.folder.join("kubeconfig"))
            .env("TMPDIR", self.folder.join("tmp"))
            .env("PATH", search)
            .env("NO_COLOR", "1")
            // Like a restarted container, each process takes over the Lease of the last at once.
            .env("POD_NAME", &self.name)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log.expect("a log file"));
        adjust(&mut command);
        *self.process() = Some(command.spawn().expect("the stanchion binary; is it built?"));
    }

    /// Starts a process for which the certificates in `file` are the system's roots.
    pub fn start_trusting(&self, file: &Path) {
        self.start_with(|command| {
            command.env("SSL_CERT_FILE", file).env_remove("SSL_CERT_DIR");
        });
    }

    /// Ends the process with SIGKILL, so that it cannot clean up.
    pub fn kill(&self) {
        if let Some(mut process) = self.process().take() {
            // Either call fails only if the process has ended already.
            process.kill().ok();
            process.wait().ok();
        }
    }

    /// Ends the process with SIGTERM, as the kubelet does.
    pub fn stop(&self) -> ExitStatus {
        let mut process = self.process().take().expect("a running operator");
        kill_process(Pid::from_child(&process), Signal::TERM).expect("a signal");
        process.wait().expect("its end")
    }

    /// Suspends the process with SIGSTOP, so that it hangs.
    pub fn freeze(&self) {
        let process = self.process();
        let process = process.as_ref().expect("a running operator");
        kill_process(Pid::from_child(process), Signal::STOP).expect("a signal");
    }

    #[track_caller]
    pub(crate) fn assert_not_crashed(&self) {
        let exit = self.process().as_mut().and_then(|process| process.try_wait().ok().flatten());
        assert!(exit.is_none(), "the operator ended by itself: {exit:?}");
    }

    /// All that this operator's processes have logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into()
    }

    /// The status and body of a page of a process that was started with `--listen=127.0.0.1:0`.
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut answer = String::new();
        eventually("the operator answers", || {
            let Some(port) = self.metrics_port() else { return false };
            TcpStream::connect(("127.0.0.1", port)).is_ok_and(|mut stream| {
                write!(stream, "GET {path} HTTP/1.0\r\n\r\n").is_ok()
                    && stream.read_to_string(&mut answer).is_ok()
            })
        });
        let (head, body) = answer.split_once("\r\n\r\n").expect("an HTTP answer");
        let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
        (status.expect("a status"), body.into())
    }

    /// The port that the latest process logged, once it listens.
    fn metrics_port(&self) -> Option<u16> {
        let log = self.log();
        let line = log.lines().rfind(|line| line.contains("serving probes and metrics"))?;
        let (_, rest) = line.split_once("127.0.0.1:")?;
        rest.split(['"', ' ']).next()?.parse().ok()
    }

    /// The command line of each run of helm or kustomize so far, but for `helm version`.
    pub fn renders(&self) -> Vec<String> {
        let runs = fs::read_to_string(self.folder.join("renders")).unwrap_or_default();
        runs.lines().filter(|run| !run.starts_with("helm version")).map(str::to_owned).collect()
    }

    pub fn pid(&self) -> u32 {
        self.process().as_ref().expect("a running operator").id()
    }

    /// The most memory that the running process has had resident, in MiB.
    pub fn peak_memory(&self) -> u64 {
        let pid = self.pid();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("its status");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("its peak");
        line.trim_end_matches("kB").trim().parse::<u64>().expect("a number") / 1024
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
    }
}

fn path() -> OsString {
    env::var_os("PATH").unwrap_or_default()
}
