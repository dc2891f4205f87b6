//! Runs a program under watch.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{self, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use stanchion_api::{Fault, Reason};

use super::{Scratch, Workshop, out_of_memory, usage};
use crate::refuse;

/// A program can fill only a few MiB of memory between two looks.
const LOOK_EVERY: Duration = Duration::from_millis(4);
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

pub struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub enum Failure {
    /// The program gave up, with these words.
    Said(String),
    /// The time ran out while it was waiting, not working.
    Idle(Fault),
    Stopped(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Stopped(fault)
    }
}

impl Workshop {
    pub fn run(&self, scratch: &Scratch, invocation: &Invocation) -> Result<Finished, Failure> {
        let status = loop {
            if let Some(status) = self.run_once(scratch, invocation)? {
                break status;
            }
            if self.standing().place.is_alone() {
                return Err(out_of_memory().into());
            }
            [STDOUT, STDERR].into_iter().try_for_each(|name| scratch.remove(name))?;
            self.go_on_alone();
        };
        let stderr = String::from_utf8_lossy(&scratch.read(STDERR)?).into_owned();
        match status.code() {
            Some(0) => Ok(Finished { stdout: self.collect(scratch, STDOUT)?, stderr }),
            Some(_) => Err(Failure::Said(stderr)),
            None => Err(Failure::Stopped(Reason::RenderFailed.persistent(format!(
                "{} was ended from outside ({status}); check the operator's memory limit",
                invocation.program
            )))),
        }
    }

    /// `None` if the program was stopped because the operator and its subprocesses together ran
    /// short of memory.
    fn run_once(
        &self,
        scratch: &Scratch,
        invocation: &Invocation,
    ) -> Result<Option<ExitStatus>, Failure> {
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
            let mut group = Group(child);
            // A program that stops reading says why by itself.
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(invocation.stdin)));
            self.watch(&mut group.0, scratch, program)
        });
        self.standing().place.note_subprocess(0);
        status
    }

    fn watch(
        &self,
        child: &mut Child,
        scratch: &Scratch,
        program: &str,
    ) -> Result<Option<ExitStatus>, Failure> {
        let (pid, limits) = (Pid::from_child(child), self.limits);
        let mut work_at_half_time = None;
        loop {
            let status = child.try_wait().map_err(|error| cannot_run(program, &error))?;
            if scratch.size(STDOUT) + scratch.size_of_output() > limits.bytes as u64 {
                return Err(limits.too_large().into());
            }
            if scratch.size(STDERR) > MAX_STDERR {
                let (size, mend) = (MAX_STDERR >> 20, "run it by hand to read them");
                return Err(
                    refuse(format!("{program} wrote over {size} MiB of errors; {mend}")).into()
                );
            }
            if status.is_some() {
                return Ok(status);
            }
            let used = usage::memory(pid).unwrap_or(0);
            self.standing().place.note_subprocess(used);
            if used > limits.memory {
                return Err(Failure::Stopped(refuse(format!(
                    "{program} took over {} MiB of memory and was stopped; \
                     look for a runaway loop in the package, or split it",
                    limits.memory >> 20
                ))));
            }
            if !self.has_free(0) {
                return Ok(None);
            }
            if work_at_half_time.is_none() && self.elapsed() > limits.time / 2 {
                work_at_half_time = usage::processor_time(pid);
            }
            if let Err(fault) = self.check_time() {
                let is_idle = work_at_half_time
                    .zip(usage::processor_time(pid))
                    .is_some_and(|(then, now)| now.saturating_sub(then) < limits.time / 100);
                return Err(if is_idle { Failure::Idle(fault) } else { Failure::Stopped(fault) });
            }
            thread::sleep(LOOK_EVERY);
        }
    }
}

/// A subprocess and its children, which end when this is dropped.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // Once the leader has been waited for, its number may be someone else's.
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
    use crate::Limits;

    /// Helm writes a subchart's `crds/` once for each alias, so its memory limit bounds no file.
    #[test]
    fn a_program_is_stopped_as_soon_as_its_files_pass_the_limit() {
        let limits = Limits { bytes: 1000, time: Duration::from_secs(10), ..Limits::default() };
        let (wanted, scratch) = (Arc::new(()), Scratch::new().unwrap());
        let workshop = Workshop::open(limits, &Arc::default(), Arc::downgrade(&wanted));
        scratch.create_folder("out").unwrap();
        let arguments = ["-c", "while :; do echo more >>out/a; done"].map(String::from).into();
        let writer = Invocation { program: "sh", arguments, ..Invocation::default() };
        let Err(Failure::Stopped(fault)) = workshop.run(&scratch, &writer) else { panic!() };
        assert_eq!(fault.message, limits.too_large().message);
    }
}
