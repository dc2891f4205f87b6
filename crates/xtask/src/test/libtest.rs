//! Reads what Rust's test harness prints. Its JSON format is not stable.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};

pub const LIST: &[&str] = &["--list"];

/// `--list` does not show why a test is ignored. With `--bench`, libtest runs no test, and prints
/// each as ignored, with its reason.
pub const LIST_IGNORED: &[&str] = &["--ignored", "--bench", "--color=never"];

/// The numbers of a `test result:` line.
pub struct LibtestCounts {
    pub passed: usize,
    pub failed: usize,
}

/// Runs `command`, showing its standard output and also returning it.
pub fn run_and_record(command: &mut Command) -> Result<(ExitStatus, String)> {
    let mut child = command.stdout(Stdio::piped()).spawn().context("cannot start the tests")?;
    let mut output = String::new();
    for line in BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned() + "\n";
        print!("{line}");
        output += &line;
    }
    Ok((child.wait()?, output))
}

/// The names in the output of `LIST`.
pub fn listed_tests(output: &str) -> Vec<String> {
    output.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect()
}

/// The name and reason of each test that `output` shows as ignored. A reason may be empty.
pub fn ignore_reasons(output: &str) -> BTreeMap<String, String> {
    let mut reasons = BTreeMap::new();
    for line in output.lines().filter_map(|line| line.strip_prefix("test ")) {
        if let Some((name, reason)) = line.split_once(" ... ignored") {
            let name = name.trim_end().trim_end_matches(" - should panic");
            reasons.insert(name.to_owned(), reason.trim_start_matches(", ").to_owned());
        }
    }
    reasons
}

pub fn counts(line: &str) -> Option<LibtestCounts> {
    let (_, numbers) = line.strip_prefix("test result: ")?.split_once(". ")?;
    let count = |label| numbers.split("; ").find_map(|part| part.strip_suffix(label)?.parse().ok());
    Some(LibtestCounts { passed: count(" passed")?, failed: count(" failed")? })
}

/// The names under the last `failures:` heading. What a failed test printed comes before it.
pub fn failed_tests(output: &str) -> Vec<&str> {
    let Some((_, list)) = output.rsplit_once("\nfailures:\n") else { return Vec::new() };
    list.lines().map_while(|line| line.strip_prefix("    ")).collect()
}
