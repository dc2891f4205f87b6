//! Runs `helm` or `kustomize`, and kills it if it passes a limit.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{self, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use stanchion_api::{Fault, Reason};

use super::{RenderSandbox, ScratchDir, usage};
use crate::fault::{out_of_memory, render_failed};

/// A program can fill only a few MiB of memory between two polls.
const POLL_INTERVAL: Duration = Duration::from_millis(4);
const THREADS: u32 = 2;
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";
const MAX_STDERR: u64 = 4 << 20;

/// A program to run in a scratch folder, with no environment but what is given here.
#[derive(Default)]
pub struct Invocation<'a> {
    pub program: &'static str,
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, OsString)>,
    pub stdin: &'a [u8],
}

pub struct ProcessOutput {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub enum ProcessError {
    /// The program exited with an error, and wrote this to stderr.
    Exited(String),
    /// The time ran out while the program used no CPU, as when it waits for the API server.
    Idle(Fault),
    /// The program could not start, passed a limit, or was killed.
    Stopped(Fault),
}

impl From<Fault> for ProcessError {
    fn from(fault: Fault) -> Self {
        Self::Stopped(fault)
    }
}

impl RenderSandbox {
    pub fn run(
        &self,
        scratch: &ScratchDir,
        invocation: &Invocation,
    ) -> Result<ProcessOutput, ProcessError> {
        let started = Instant::now();
        let result = self.run_to_end(scratch, invocation);
        // Only fixed words are logged: arguments, output and faults may all quote a secret.
        let outcome = match &result {
            Ok(_) => "succeeded",
            Err(ProcessError::Exited(_)) => "failed",
            Err(ProcessError::Idle(_)) => "timed out while idle",
            Err(ProcessError::Stopped(_)) => "stopped",
        };
        let (program, duration) = (invocation.program, started.elapsed());
        tracing::debug!(program, ?duration, outcome, "a render subprocess ended");
        result
    }

    /// If memory runs short beside other renders, runs the program again exclusively.
    fn run_to_end(
        &self,
        scratch: &ScratchDir,
        invocation: &Invocation,
    ) -> Result<ProcessOutput, ProcessError> {
        let status = loop {
            if let Some(status) = self.run_once(scratch, invocation)? {
                break status;
            }
            if self.state().permit.is_exclusive() {
                return Err(out_of_memory().into());
            }
            scratch.remove(STDOUT)?;
            scratch.remove(STDERR)?;
            self.run_exclusively();
        };
        let stderr = String::from_utf8_lossy(&scratch.read(STDERR)?).into_owned();
        match status.code() {
            Some(0) => Ok(ProcessOutput { stdout: self.collect(scratch, STDOUT)?, stderr }),
            Some(_) => Err(ProcessError::Exited(stderr)),
            None => Err(ProcessError::Stopped(Reason::RenderFailed.persistent(format!(
                "{} was ended from outside ({status}); check the operator's memory limit",
                invocation.program
            )))),
        }
    }

    /// `None` if the program was stopped because the operator and its subprocesses together ran
    /// short of memory.
    fn run_once(
        &self,
        scratch: &ScratchDir,
        invocation: &Invocation,
    ) -> Result<Option<ExitStatus>, ProcessError> {
        let program = invocation.program;
        let mut child = Command::new(locate(program)?)
            .args(&invocation.arguments)
            .current_dir(scratch.path(""))
            .env_clear()
            .env("HOME", scratch.path("home"))
            .env("TMPDIR", scratch.path(""))
            .env("GOMAXPROCS", THREADS.to_string())
            // Go then collects its garbage before that alone reaches the limit.
            .env("GOMEMLIMIT", (self.limits.memory / 4 * 3).to_string())
            .envs(invocation.environment.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(scratch.create(STDOUT)?)
            .stderr(scratch.create(STDERR)?)
            .process_group(0)
            .spawn()
            .map_err(|error| cannot_run(program, &error))?;
        usage::confine(Pid::from_child(&child), self.limits.time * (THREADS + 1));

        let stdin = child.stdin.take();
        let status = thread::scope(|scope| {
            let mut group = ProcessGroup(child);
            // A write error is ignored: a program that stops reading reports the cause itself.
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(invocation.stdin)));
            self.supervise(&mut group.0, scratch, program)
        });
        self.state().permit.record_subprocess_memory(0);
        status
    }

    fn supervise(
        &self,
        child: &mut Child,
        scratch: &ScratchDir,
        program: &str,
    ) -> Result<Option<ExitStatus>, ProcessError> {
        let (pid, limits) = (Pid::from_child(child), self.limits);
        let mut cpu_at_half_time = None;
        loop {
            let status = child.try_wait().map_err(|error| cannot_run(program, &error))?;
            if scratch.size(STDOUT) + scratch.size_of_output() > limits.bytes as u64 {
                return Err(limits.too_large().into());
            }
            if scratch.size(STDERR) > MAX_STDERR {
                let (size, advice) = (MAX_STDERR >> 20, "run it by hand to read them");
                return Err(render_failed(format!(
                    "{program} wrote over {size} MiB of errors; {advice}"
                ))
                .into());
            }
            if status.is_some() {
                return Ok(status);
            }
            let used = usage::memory(pid).unwrap_or(0);
            self.state().permit.record_subprocess_memory(used);
            if used > limits.memory {
                return Err(ProcessError::Stopped(render_failed(format!(
                    "{program} took over {} MiB of memory and was stopped; \
                     look for a runaway loop in the package, or split it",
                    limits.memory >> 20
                ))));
            }
            if !self.has_free(0) {
                return Ok(None);
            }
            if cpu_at_half_time.is_none() && self.elapsed() > limits.time / 2 {
                cpu_at_half_time = usage::processor_time(pid);
            }
            if let Err(fault) = self.check_time() {
                let is_idle = match (cpu_at_half_time, usage::processor_time(pid)) {
                    (Some(then), Some(now)) => now.saturating_sub(then) < limits.time / 100,
                    _ => false,
                };
                return Err(if is_idle {
                    ProcessError::Idle(fault)
                } else {
                    ProcessError::Stopped(fault)
                });
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

/// A subprocess and its children, which end when this is dropped.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Once the child has been waited for, its process ID may belong to another process.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}

/// The subprocess gets no `PATH`, so that it cannot find `git` or anything else to run.
fn locate(program: &str) -> Result<PathBuf, Fault> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter_map(|folder| path::absolute(folder.join(program)).ok())
        .find(|path| path.is_file())
        .ok_or_else(|| {
            Reason::RenderFailed.persistent(format!("{program} is not on PATH; install it"))
        })
}

fn cannot_run(program: &str, error: &io::Error) -> Fault {
    Reason::RenderFailed
        .persistent(format!("cannot run {program}: {error}; check how it is installed"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::RenderLimits;

    /// Helm writes a subchart's `crds/` once for each alias, so its memory limit bounds no file.
    #[test]
    fn a_program_is_stopped_as_soon_as_its_files_pass_the_limit() {
        let limits =
            RenderLimits { bytes: 1000, time: Duration::from_secs(10), ..RenderLimits::default() };
        let (caller, scratch) = (Arc::new(()), ScratchDir::new().unwrap());
        let sandbox = RenderSandbox::open(limits, &Arc::default(), Arc::downgrade(&caller));
        scratch.create_output_folder("out").unwrap();
        let arguments = ["-c", "while :; do echo more >>out/a; done"].map(String::from).into();
        let writer = Invocation { program: "sh", arguments, ..Invocation::default() };
        let Err(ProcessError::Stopped(fault)) = sandbox.run(&scratch, &writer) else { panic!() };
        assert_eq!(fault.message, limits.too_large().message);
    }
}
