//! What is wrong with a file, and where.

use std::fmt;

use serde::Serialize;

use crate::output::{BOLD, RED, YELLOW};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub severity: ProblemSeverity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProblemSeverity {
    Error,
    Warning,
}

/// In the form that editors can jump to.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, severity, message } = self;
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let (style, word) = match severity {
            ProblemSeverity::Error => (RED, "error"),
            ProblemSeverity::Warning => (YELLOW, "warning"),
        };
        write!(f, "{BOLD}{file}{line}:{BOLD:#} {style}{word}:{style:#} {message}")
    }
}

/// "did you mean ...?", if one of `known` is close to what was typed.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    closest_match(typed, known).map(|word| format!("did you mean {word}?"))
}

/// The word of `known` that `typed` is probably a misspelling of.
pub fn closest_match<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let typed = plain(typed.get(..typed.floor_char_boundary(100))?);
    let scored = known.into_iter().map(|word| (strsim::osa_distance(&typed, &plain(word)), word));
    let (distance, word) = scored.min()?;
    (distance <= typed.len().div_ceil(4)).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_gets_a_suggestion() {
        let suggest = |typed| did_you_mean(typed, ["dependsOn", "version", "wait"]);
        assert_eq!(suggest("depends_on").as_deref(), Some("did you mean dependsOn?"));
        assert_eq!(suggest("verison").as_deref(), Some("did you mean version?"));
        assert_eq!(suggest("path"), None);
    }
}
