//! How much memory this process may take, and how much of that is free.
//!
//! Use is measured, not added up, so that the installed renders and the watches count too. Only
//! Linux reports it.

use std::{env, fmt::Display, fs, process, sync::LazyLock};

const VARIABLE: &str = "STANCHION_MEMORY_LIMIT";
/// The limit of the container in `install.yaml`.
const DEFAULT: u64 = 512 << 20;
/// A container's own limit, under cgroup v2 and v1.
const CGROUP_FILES: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

/// In bytes.
pub fn limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        if let Ok(text) = env::var(VARIABLE) {
            match parse(&text) {
                Some(limit) => return limit,
                None => tracing::warn!("{VARIABLE} is ignored; write it as 768Mi, 2Gi or bytes"),
            }
        }
        container_limit().unwrap_or(DEFAULT)
    });
    *LIMIT
}

/// The cgroup's limit is meant for this process only if it is the container's main process.
fn container_limit() -> Option<u64> {
    if process::id() != 1 {
        return None;
    }
    CGROUP_FILES.iter().find_map(|file| parse(&fs::read_to_string(file).ok()?))
}

fn parse(text: &str) -> Option<u64> {
    let text = text.trim();
    if text == "max" {
        return Some(u64::MAX);
    }
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let unit = match unit {
        "" => 1,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(unit)
}

/// The bytes left for packages, renders and subprocesses. An eighth of the limit is held back for
/// program code, and for what grows between two measurements.
pub fn free() -> u64 {
    (limit() - limit() / 8).saturating_sub(used_by("self").unwrap_or(0))
}

/// A process's bytes in memory that are not its own file, which the kernel can drop at any time.
pub fn used_by(pid: impl Display) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let sizes = status.lines().filter_map(|line| {
        let size = line.strip_prefix("RssAnon:").or_else(|| line.strip_prefix("VmSwap:"))?;
        size.split_whitespace().next()?.parse::<u64>().ok()
    });
    Some(sizes.sum::<u64>() << 10)
}

/// Ends a sentence that starts with what did not fit.
pub fn shortage() -> String {
    format!(
        "does not fit in what is left of the memory limit of {} MiB; \
         make it smaller, or raise that limit (outside a pod, with {VARIABLE})",
        limit() >> 20
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_as_a_pod_or_a_cgroup_writes_it() {
        let read = ["768Mi", "2Gi", "536870912\n", "max\n", "2G", "Mi", ""].map(parse);
        let valid = [768 << 20, 2 << 30, 512 << 20, u64::MAX].map(Some);
        assert_eq!((&read[..4], &read[4..]), (&valid[..], &[None; 3][..]));
    }
}
