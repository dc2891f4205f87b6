//! The totals over all test binaries, and the closing lines that report them.

use std::fmt;

use super::libtest;

#[derive(Default)]
pub struct TestSummary {
    pub passed: usize,
    failed: usize,
    /// The names of the failed tests, or of a binary that ended without giving them.
    failures: Vec<String>,
    skipped: Vec<String>,
}

impl TestSummary {
    pub fn add_skipped(&mut self, source: &str, name: &str, reason: &str) {
        self.skipped.push(format!("{name} ({source}): {reason}"));
    }

    /// Adds one run of a test binary that was asked to run `selected` tests. Whatever libtest does
    /// not count as passed has failed, which covers a binary that crashes.
    pub fn add_run(&mut self, source: &str, selected: usize, exited_ok: bool, output: &str) {
        // Only the last line counts: a failed test may print the output of another test binary.
        let Some(counts) = output.trim_end().lines().last().and_then(libtest::counts) else {
            self.failed += selected;
            self.failures.push(format!("{source} ended with no result for its {selected} tests"));
            return;
        };
        self.passed += counts.passed;
        self.failed += selected.saturating_sub(counts.passed);
        if counts.failed > 0 {
            let names = libtest::failed_tests(output);
            self.failures.extend(names.iter().map(|name| format!("{name} ({source})")));
        } else if !exited_ok || counts.passed != selected {
            self.failures.push(format!("{source} did not finish its {selected} tests cleanly"));
        }
    }

    /// Adds the output of `cargo test --doc`, which has result lines for each crate.
    pub fn add_doctests(&mut self, exited_ok: bool, output: &str) {
        for counts in output.lines().filter_map(libtest::counts) {
            self.passed += counts.passed;
            self.failed += counts.failed;
        }
        for name in libtest::ignore_reasons(output).keys() {
            self.add_skipped("doctest", name, "marked `ignore`");
        }
        if !exited_ok {
            self.failures.push("doctests".into());
        }
    }

    pub fn is_success(&self) -> bool {
        self.failed == 0 && self.failures.is_empty() && !self.is_empty()
    }

    fn is_empty(&self) -> bool {
        self.passed + self.failed + self.skipped.len() == 0
    }
}

impl fmt::Display for TestSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for test in &self.skipped {
            writeln!(f, "Skipped: {test}")?;
        }
        for failure in &self.failures {
            writeln!(f, "Failed: {failure}")?;
        }
        if self.is_empty() {
            writeln!(f, "No test matches the filter.")?;
        }
        let verdict = if self.is_success() { "ok" } else { "FAILED" };
        let (passed, failed, skipped) = (self.passed, self.failed, self.skipped.len());
        write!(f, "Tests {verdict}: {passed} passed, {failed} failed, {skipped} skipped.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(passed: usize, failed: usize) -> String {
        let verdict = if failed == 0 { "ok" } else { "FAILED" };
        format!(
            "\ntest result: {verdict}. {passed} passed; {failed} failed; 0 ignored; 0 measured; \
             7 filtered out; finished in 0.10s\n\n"
        )
    }

    #[test]
    fn totals_cover_all_binaries_and_name_each_skipped_test() {
        let mut summary = TestSummary::default();
        summary.add_run("a.rs", 2, true, &result(2, 0));
        summary.add_skipped("b.rs", "pods", "needs a node");
        summary.add_run("b.rs", 10, true, &result(10, 0));
        let ignored = "test a.rs - (line 3) ... ignored\n";
        summary.add_doctests(true, &format!("{ignored}{}{}", result(1, 0), result(0, 0)));
        assert!(summary.is_success());
        assert_eq!(
            summary.to_string(),
            "Skipped: pods (b.rs): needs a node\n\
             Skipped: a.rs - (line 3) (doctest): marked `ignore`\n\
             Tests ok: 13 passed, 0 failed, 2 skipped."
        );
    }

    #[test]
    fn what_a_failed_test_prints_is_not_counted() {
        let inner = format!("\nfailures:\n    inner\n{}", result(40, 1));
        let output = format!(
            "\nfailures:\n\n---- x stdout ----\n{inner}\nfailures:\n    x\n{}",
            result(2, 1)
        );
        let mut summary = TestSummary::default();
        summary.add_run("a.rs", 3, false, &output);
        assert!(!summary.is_success());
        assert_eq!(
            summary.to_string(),
            "Failed: x (a.rs)\nTests FAILED: 2 passed, 1 failed, 0 skipped."
        );
    }

    #[test]
    fn a_binary_that_crashes_or_leaves_tests_out_fails() {
        for (exited_ok, output, totals) in [
            (false, "test a ... ok\n".to_owned(), "0 passed, 3 failed"),
            (true, "test a ... ok\n".to_owned(), "0 passed, 3 failed"),
            (true, result(2, 0), "2 passed, 1 failed"),
            (false, result(3, 0), "3 passed, 0 failed"),
        ] {
            let mut summary = TestSummary::default();
            summary.add_run("a.rs", 3, exited_ok, &output);
            let text = summary.to_string();
            assert!(text.starts_with("Failed: a.rs "), "{text}");
            assert!(text.ends_with(&format!("Tests FAILED: {totals}, 0 skipped.")), "{text}");
        }
    }

    #[test]
    fn doctests_that_do_not_build_fail_the_run() {
        let mut summary = TestSummary::default();
        summary.add_doctests(false, &result(1, 0));
        assert!(!summary.is_success());
    }

    #[test]
    fn a_filter_that_matches_nothing_is_not_a_success() {
        let mut summary = TestSummary::default();
        summary.add_doctests(true, &result(0, 0));
        assert!(!summary.is_success());
        assert_eq!(
            summary.to_string(),
            "No test matches the filter.\nTests FAILED: 0 passed, 0 failed, 0 skipped."
        );
    }
}
