//! Exact versions.

use std::{fmt, str::FromStr};

use crate::text::as_string;

/// An exact SemVer version. A leading `v` is accepted and means the same version.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(semver::Version);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an exact version such as 1.2.3")]
pub struct InvalidVersion(String);

impl Version {
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }

    /// Reads an API server's version, without its vendor suffix: `v1.31.2-eks-7f9249a` is 1.31.2.
    pub fn of_kubernetes(git_version: &str) -> Result<Self, InvalidVersion> {
        git_version.split(['-', '+']).next().unwrap_or_default().parse()
    }

    /// Reads a chart's version as Helm does: `52.4` is 52.4.0, and `2024.01.15` is 2024.1.15.
    pub fn of_chart(text: &str) -> Result<Self, InvalidVersion> {
        let invalid = || InvalidVersion(text.to_owned());
        let bare = text.strip_prefix('v').unwrap_or(text);
        let (numbers, suffix) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
        let mut parts = [0_u64; 3];
        for (position, number) in numbers.split('.').enumerate() {
            *parts.get_mut(position).ok_or_else(invalid)? =
                number.parse().map_err(|_| invalid())?;
        }
        let [major, minor, patch] = parts;
        format!("{major}.{minor}.{patch}{suffix}").parse().map_err(|_| invalid())
    }

    /// Whether this is `wanted`, or else a build of it, as 1.2.3+a is of 1.2.3.
    pub fn satisfies(&self, wanted: &Self) -> bool {
        self == wanted || (wanted.0.build.is_empty() && self.0.cmp_precedence(&wanted.0).is_eq())
    }

    pub fn major(&self) -> u64 {
        self.0.major
    }

    pub fn minor(&self) -> u64 {
        self.0.minor
    }

    pub fn patch(&self) -> u64 {
        self.0.patch
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    pub(crate) fn semver(&self) -> &semver::Version {
        &self.0
    }
}

impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        bare.parse().map(Self).map_err(|_| InvalidVersion(text.to_owned()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

as_string!(Version, {
    "maxLength": 128,
    "pattern": r"^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$"
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_v_is_the_same_version() {
        assert_eq!("v1.2.3".parse::<Version>().unwrap(), Version::new(1, 2, 3));
    }

    #[test]
    fn ranges_and_short_forms_are_refused() {
        for text in ["1.2", "latest", "^1.2.3", "1.2.x", ""] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_charts_version_may_be_short_or_padded_with_zeros() {
        for (text, version) in [
            ("52.4", "52.4.0"),
            ("v7", "7.0.0"),
            ("1.10", "1.10.0"),
            ("2024.01.15", "2024.1.15"),
            ("v1.02-rc.1+a-b", "1.2.0-rc.1+a-b"),
        ] {
            assert_eq!(Version::of_chart(text).unwrap().to_string(), version);
        }
        for text in ["", "v", "1.", "1..2", "1.2.3.4", "1.2.x", "-1", "1.+2", "1.2-", "latest"] {
            assert!(Version::of_chart(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_build_satisfies_only_itself_and_the_version_without_one() {
        for (listed, wanted, satisfies) in [
            ("1.2.3+a", "1.2.3", true),
            ("1.2.3+a", "1.2.3+a", true),
            ("1.2.3+a", "1.2.3+b", false),
            ("1.2.3", "1.2.3+a", false),
            ("1.2.3-rc.1", "1.2.3", false),
        ] {
            let [listed, wanted] = [listed, wanted].map(|text| text.parse::<Version>().unwrap());
            assert_eq!(listed.satisfies(&wanted), satisfies, "{listed} for {wanted}");
        }
    }

    #[test]
    fn a_vendor_suffix_is_not_a_prerelease() {
        for text in ["v1.31.2-eks-7f9249a", "v1.31.2+k3s1"] {
            assert_eq!(Version::of_kubernetes(text).unwrap(), Version::new(1, 31, 2));
        }
    }
}
