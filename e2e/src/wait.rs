//! Assertions over time.

use std::fmt::Display;
use std::thread::sleep;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(150);

/// The default is long, as only a failing test waits it out. `E2E_PATIENCE` overrides it.
fn timeout_seconds() -> u64 {
    std::env::var("E2E_PATIENCE").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(120)
}

/// Waits until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    eventually_within(timeout_seconds(), what, holds);
}

/// Like [`eventually`], for a test that asserts how soon `holds` becomes true.
#[track_caller]
pub fn eventually_within(seconds: u64, what: &str, mut holds: impl FnMut() -> bool) {
    poll(seconds, what, || if holds() { Ok(()) } else { Err("not so") });
}

/// Waits for a value. An error says what was seen instead, and the last one is shown on failure.
#[track_caller]
pub(crate) fn until<T, E: Display>(what: &str, check: impl FnMut() -> Result<T, E>) -> T {
    poll(timeout_seconds(), what, check)
}

#[track_caller]
fn poll<T, E: Display>(seconds: u64, what: &str, mut check: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(seen) if start.elapsed().as_secs() >= seconds => {
                panic!("waited {seconds} s for this: {what}\nlast seen: {seen}")
            }
            Err(_) => sleep(POLL),
        }
    }
}

/// Checks that `holds` is true now and for the next `seconds`.
#[track_caller]
pub fn stays(seconds: u64, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        assert!(holds(), "no longer so after {:.1?}: {what}", start.elapsed());
        if start.elapsed().as_secs() >= seconds {
            return;
        }
        sleep(POLL);
    }
}

/// Checks that `text` holds each of `parts`.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in: {text}");
    }
}
