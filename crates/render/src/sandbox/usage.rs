//! What a subprocess uses, as Linux reports it. Elsewhere, only time and output are limited.

use std::{fs, time::Duration};

use rustix::process::Pid;

/// Bytes in memory.
///
/// This is polled because no resource limit stands in for it: Go reserves far more address space
/// than it uses, and maps its heap over that reservation.
pub fn memory(pid: Pid) -> Option<usize> {
    stanchion_source::memory::used_by(pid.as_raw_nonzero()).map(|bytes| bytes as usize)
}

pub fn processor_time(pid: Pid) -> Option<Duration> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let hundredths: u64 = user_and_system.filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    Some(Duration::from_millis(hundredths * 10))
}

/// Has the kernel end a loop that outlives the operator, and kill the subprocess first when memory
/// runs out. Both only back up the sandbox's polling, so a failure is ignored.
#[cfg(target_os = "linux")]
pub fn confine(pid: Pid, processor_time: Duration) {
    use rustix::process::{Resource, Rlimit, prlimit};

    let seconds = Some(processor_time.as_secs().max(1));
    let _ = prlimit(Some(pid), Resource::Cpu, Rlimit { current: seconds, maximum: seconds });
    let _ = fs::write(format!("/proc/{}/oom_score_adj", pid.as_raw_nonzero()), "1000");
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_: Pid, _: Duration) {}
