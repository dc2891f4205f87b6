//! Version ranges in Helm's syntax, which is not Cargo's: a bare `1.2.3` means exactly that.

use std::{cmp::Ordering, fmt, str::FromStr};

use crate::{Version, text::as_string};

/// A range such as `>=1.2 <2`, `~1.4 || ^2` or `1.2 - 1.4`.
#[derive(Clone, PartialEq, Eq)]
pub struct Constraint {
    text: String,
    alternatives: Vec<Vec<VersionBound>>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a version range such as `>=1.2 <2`")]
pub struct InvalidConstraint(String);

#[derive(Clone, PartialEq, Eq)]
struct VersionBound {
    operator: BoundOperator,
    /// The version written, with zeros for the parts that were left out.
    bound: semver::Version,
    /// How many of major, minor and patch were written.
    parts: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BoundOperator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

const OPERATORS: [(&str, BoundOperator); 11] = [
    (">=", BoundOperator::AtLeast),
    ("=>", BoundOperator::AtLeast),
    ("<=", BoundOperator::AtMost),
    ("=<", BoundOperator::AtMost),
    ("!=", BoundOperator::NotEqual),
    ("~>", BoundOperator::Tilde),
    (">", BoundOperator::Above),
    ("<", BoundOperator::Below),
    ("=", BoundOperator::Equal),
    ("~", BoundOperator::Tilde),
    ("^", BoundOperator::Caret),
];

impl Constraint {
    /// As in Helm, a prerelease is in range only where the range names a prerelease.
    pub fn allows(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            (!version.is_prerelease() || all.iter().any(|each| !each.bound.pre.is_empty()))
                && all.iter().all(|each| each.allows(version.semver()))
        })
    }
}

impl VersionBound {
    fn parse(operator: BoundOperator, text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let written: Vec<&str> = core.split('.').collect();
        let is_wild = |part: &&str| matches!(*part, "x" | "X" | "*");
        let parts = written.iter().position(is_wild).unwrap_or(written.len());
        if written.len() > 3 || !written[parts..].iter().all(is_wild) {
            return None;
        }
        let part = |index: usize| if index < parts { written[index] } else { "0" };
        let bound = format!("{}.{}.{}{suffix}", part(0), part(1), part(2)).parse().ok()?;
        Some(Self { operator, bound, parts })
    }

    fn allows(&self, version: &semver::Version) -> bool {
        let numbers = |v: &semver::Version| [v.major, v.minor, v.patch];
        let (ours, theirs) = (numbers(&self.bound), numbers(version));
        let leading = |parts: usize| theirs[..parts].cmp(&ours[..parts]);
        let exact = version.cmp_precedence(&self.bound);
        let written = if self.parts == 3 { exact } else { leading(self.parts) };
        match self.operator {
            BoundOperator::Equal => written == Ordering::Equal,
            BoundOperator::NotEqual => written != Ordering::Equal,
            BoundOperator::Above => written == Ordering::Greater,
            BoundOperator::AtMost => written != Ordering::Greater,
            BoundOperator::AtLeast => exact.is_ge(),
            BoundOperator::Below => exact.is_lt(),
            BoundOperator::Tilde => exact.is_ge() && leading(self.parts.min(2)).is_eq(),
            BoundOperator::Caret => {
                let significant = ours.iter().position(|&n| n != 0).map_or(3, |index| index + 1);
                exact.is_ge() && leading(self.parts.min(significant)).is_eq()
            }
        }
    }
}

fn parse_alternative(text: &str) -> Option<Vec<VersionBound>> {
    let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty()).peekable();
    let mut all = Vec::new();
    while let Some(word) = words.next() {
        let prefixed =
            OPERATORS.iter().find_map(|(sign, op)| Some((*op, word.strip_prefix(sign)?)));
        match prefixed {
            Some((operator, "")) => all.push(VersionBound::parse(operator, words.next()?)?),
            Some((operator, version)) => all.push(VersionBound::parse(operator, version)?),
            None if words.next_if_eq(&"-").is_some() => {
                all.push(VersionBound::parse(BoundOperator::AtLeast, word)?);
                all.push(VersionBound::parse(BoundOperator::AtMost, words.next()?)?);
            }
            None => all.push(VersionBound::parse(BoundOperator::Equal, word)?),
        }
    }
    (!all.is_empty()).then_some(all)
}

impl FromStr for Constraint {
    type Err = InvalidConstraint;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let alternatives = text.split("||").map(parse_alternative).collect::<Option<_>>();
        let alternatives = alternatives.ok_or_else(|| InvalidConstraint(text.to_owned()))?;
        Ok(Self { text: text.to_owned(), alternatives })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

as_string!(Constraint, { "minLength": 1, "maxLength": 256 });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_mean_in_helm() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("1.2", "1.2.9", "1.3.0"),
            ("1.x", "1.9.0", "2.0.0"),
            (">=1.2 <2", "1.2.0", "2.0.0"),
            (">= 1.2, < 2", "1.9.9", "1.1.9"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1.2", "1.2.9", "1.3.0"),
            ("!=1.2.3", "1.2.4", "1.2.3"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            ("~1", "1.9.0", "2.0.0"),
            ("^1.2", "1.9.0", "2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            ("1.2 - 1.4", "1.4.9", "1.5.0"),
            ("~1.2 || >=v3", "3.1.0", "2.0.0"),
            ("*", "0.0.1", "1.0.0-rc.1"),
            (">=1.2", "1.3.0+build", "1.3.0-rc.1"),
            (">=1.2-0", "1.2.0-rc.1", "1.1.0"),
        ] {
            let constraint: Constraint = range.parse().unwrap();
            assert!(constraint.allows(&inside.parse().unwrap()), "{range} allows {inside}");
            assert!(!constraint.allows(&outside.parse().unwrap()), "{range} refuses {outside}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ">=", "1.2.3.4", "newest", ">=1 ||", "1.x.3", "1 -"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
