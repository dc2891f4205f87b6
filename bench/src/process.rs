//! Memory and processor time, from /proc. Inside a lab, that shows the lab's processes alone.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use stanchion_e2e::Operator;

use crate::figures::Figures;

/// How long an operator is left alone before its memory counts as that at rest.
const SETTLE: Duration = Duration::from_secs(30);
const SAMPLE_EVERY: Duration = Duration::from_millis(5);

/// A field of a process's status, in MiB. One that has ended has none.
fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    line.and_then(|number| number.trim().parse::<f64>().ok()).unwrap_or_default() / 1024.0
}

pub fn resident_at_rest(operator: &Operator) -> f64 {
    thread::sleep(SETTLE);
    resident(operator)
}

pub fn resident(operator: &Operator) -> f64 {
    let resident = memory(operator.pid(), "VmRSS:");
    assert!(resident > 0.0, "the operator has ended");
    resident
}

/// The fields of a process's `stat` line that are used here.
struct Stat {
    pid: u32,
    name: String,
    parent: u32,
    /// Processor seconds of its own, and of the children that it has waited for.
    own: f64,
    children: f64,
}

fn all() -> impl Iterator<Item = Stat> {
    let ticks = rustix::param::clock_ticks_per_second() as f64;
    fs::read_dir("/proc").expect("/proc").filter_map(move |entry| {
        let pid: u32 = entry.ok()?.file_name().to_str()?.parse().ok()?;
        let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = line.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let seconds = |at: usize| {
            Some((fields[at].parse::<f64>().ok()? + fields[at + 1].parse::<f64>().ok()?) / ticks)
        };
        let parent = fields[1].parse().ok()?;
        Some(Stat { pid, name: name.into(), parent, own: seconds(11)?, children: seconds(13)? })
    })
}

/// The most that the operator and its subprocesses had resident together while `work` ran, in MiB.
/// Pages that they share count once for each.
pub fn peak_with_children(operator: &Operator, work: impl FnOnce()) -> f64 {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (pid, done) = (operator.pid(), AtomicBool::new(false));
    thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut peak = 0.0_f64;
            while !done.load(Ordering::Relaxed) {
                let processes = all().filter(|each| each.pid == pid || each.parent == pid);
                peak = peak.max(processes.map(|each| memory(each.pid, "VmRSS:")).sum());
                thread::sleep(SAMPLE_EVERY);
            }
            peak
        });
        {
            // Dropped in a panic too, or the scope would wait for ever.
            let _stop = Stop(&done);
            work();
        }
        sampler.join().expect("a sampler")
    })
}

/// Processor seconds so far: the control plane's, the installer's own, and its subprocesses'.
pub struct Usage([f64; 3]);

impl Usage {
    /// This process is the installer of the raw apply, and the parent of helmfile.
    pub fn now() -> Self {
        let mut sums = [0.0; 3];
        for each in all() {
            if each.name == "etcd" || each.name.starts_with("kube-") {
                sums[0] += each.own;
            } else if each.name.starts_with("stanchion") {
                sums[1] += each.own;
                sums[2] += each.children;
            }
        }
        Self(sums)
    }

    pub fn note_since(&self, figures: &mut Figures, stage: &str) {
        let parts = ["control plane", "installer", "Helm and helmfile"];
        for ((part, now), before) in parts.iter().zip(Self::now().0).zip(self.0) {
            figures.note(format!("{stage}: CPU of {part}, s"), now - before);
        }
    }
}
