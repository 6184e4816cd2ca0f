//! Versions and their ranges, as Masterminds/semver reads them for Helm, Flux and Argo CD.
//!
//! Cargo's ranges look alike and mean something else: a bare version, `!=` and pre-releases all differ.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use semver::{BuildMetadata, Prerelease, Version};

const VERSION: &str =
    r"v?([0-9xX*]+)(?:\.([0-9xX*]+))?(?:\.([0-9xX*]+))?(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?";

/// A comparison, and what parts it from the next.
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"^\s*(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*{VERSION}(\s*,|\s+|$)");
    Regex::new(&pattern).expect("the pattern is valid")
});
static HYPHEN_RANGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?<low>{VERSION})\s+-\s+(?<high>{VERSION})"))
        .expect("the pattern is valid")
});

/// A version that may begin with `v`, have leading zeros, and lack its last numbers: `v1.02` is 1.2.0.
pub fn loose_version(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts = [0_u64; 3];
    for (index, number) in numbers.split('.').enumerate() {
        *parts.get_mut(index)? = number.parse().ok()?;
    }
    let [major, minor, patch] = parts;
    format!("{major}.{minor}.{patch}{suffix}").parse().ok()
}

/// A version with all three numbers, which may begin with `v`.
pub fn whole_version(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}

/// Such as `1.x`, `>=1.2 <2 || ^3` or `1.0 - 1.5`.
#[derive(Debug)]
pub struct VersionRange {
    /// A version must pass every comparison of one of these.
    alternatives: Vec<Vec<VersionComparison>>,
}

impl VersionRange {
    /// `None` if Masterminds calls it an improper constraint.
    pub fn parse(text: &str) -> Option<Self> {
        let text = HYPHEN_RANGE.replace_all(text, ">=$low <=$high");
        let alternatives = text.split("||").map(comparisons).collect::<Option<_>>()?;
        Some(Self { alternatives })
    }

    /// A pre-release is only in an alternative that names some pre-release.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            (version.pre.is_empty() || all.iter().any(|one| !one.bound.pre.is_empty()))
                && all.iter().all(|one| one.passes(version))
        })
    }
}

fn comparisons(mut text: &str) -> Option<Vec<VersionComparison>> {
    let mut all = Vec::new();
    loop {
        let found = COMPARISON.captures(text)?;
        all.push(VersionComparison::new(&found)?);
        text = &text[found[0].len()..];
        if text.trim().is_empty() && !found[0].ends_with(',') {
            return Some(all);
        }
    }
}

#[derive(Debug)]
struct VersionComparison {
    operator: String,
    /// With zeros for the numbers that are left open.
    bound: Version,
    /// How many numbers are given: two in `1.4` and `1.4.x`, and none in `*`.
    given: usize,
}

impl VersionComparison {
    fn new(found: &Captures) -> Option<Self> {
        let written = (2..5).map_while(|group| Some(found.get(group)?.as_str()));
        let (mut numbers, mut given) = ([0; 3], 0);
        for number in written.take_while(|number| !matches!(*number, "x" | "X" | "*")) {
            numbers[given] = number.parse().ok()?;
            given += 1;
        }
        let [major, minor, patch] = numbers;
        let bound = Version {
            major,
            minor,
            patch,
            pre: Prerelease::new(found.get(5).map_or("", |pre| pre.as_str())).ok()?,
            build: BuildMetadata::EMPTY,
        };
        Some(Self {
            operator: found[1].into(),
            bound,
            given,
        })
    }

    fn passes(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.bound);
        match (self.operator.as_str(), self.given) {
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            (">", 0 | 3) => order.is_gt(),
            (">", given) => self.compare_first(given, version).is_gt(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", 1) => self.compare_first(1, version).is_le(),
            ("<=" | "=<", _) => self.compare_first(2, version).is_le(),
            ("!=", 1) => self.compare_first(1, version).is_ne(),
            ("!=", 2) => self.compare_first(2, version).is_ne() || version.pre != self.bound.pre,
            ("!=", _) => order.is_ne(),
            ("" | "=", 3) => order.is_eq(),
            _ => order.is_ge() && self.compare_first(self.fixed(), version).is_eq(),
        }
    }

    /// How many numbers may not rise under `^`, `~` or a wildcard.
    fn fixed(&self) -> usize {
        let Version {
            major,
            minor,
            patch,
            ..
        } = self.bound;
        match (self.operator == "^", self.given) {
            (_, 1) => 1,
            (true, _) if major > 0 => 1,
            (true, given) if minor > 0 || given == 2 => 2,
            (true, _) => 3,
            (false, 0 | 3) if [major, minor, patch] == [0; 3] => 0,
            (false, _) => 2,
        }
    }

    fn compare_first(&self, count: usize, version: &Version) -> Ordering {
        let [ours, theirs] = [version, &self.bound].map(|one| [one.major, one.minor, one.patch]);
        ours[..count].cmp(&theirs[..count])
    }
}

/// The highest of a repository's tags that is in a range.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagRange {
    pub range: String,
    /// Only tags that begin with this count, and their versions follow it.
    pub prefix: String,
    /// Flux passes over a tag such as `v1.2`, which Argo CD takes for 1.2.0.
    pub needs_whole_versions: bool,
}

impl TagRange {
    pub fn of_whole_versions(range: String) -> Self {
        Self {
            range,
            prefix: String::new(),
            needs_whole_versions: true,
        }
    }

    /// An error is the cause, on one line.
    pub fn highest<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Result<&'a str, String> {
        let range = VersionRange::parse(&self.range)
            .ok_or_else(|| format!("`{}` is not a range of versions", self.range))?;
        let versions = tags
            .into_iter()
            .filter_map(|tag| Some((self.version_of(tag)?, tag)));
        let highest = versions
            .filter(|(version, _)| range.contains(version))
            .max();
        let (_, tag) = highest.ok_or_else(|| format!("no tag is in the range `{self}`"))?;
        Ok(tag)
    }

    fn version_of(&self, tag: &str) -> Option<Version> {
        let version = tag.strip_prefix(&self.prefix)?;
        if self.needs_whole_versions {
            whole_version(version)
        } else {
            loose_version(version)
        }
    }
}

impl std::fmt::Display for TagRange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}{}", self.prefix, self.range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The live suite asks Helm for the same answers.
    #[test]
    fn ranges_hold_what_they_hold_for_masterminds() {
        for line in include_str!("../../fixtures/upstream/version-ranges.txt").lines() {
            let [range, version, expected] = Vec::from_iter(line.split(';'))[..] else {
                panic!("{line}");
            };
            let answer = VersionRange::parse(range)
                .zip(loose_version(version))
                .map_or("refused".into(), |(range, version)| {
                    range.contains(&version).to_string()
                });
            assert_eq!(answer, expected, "{line}");
        }
    }

    #[test]
    fn only_tags_of_the_right_form_count() {
        let tags = ["v1.0.0", "v1.3", "web/v1.2.0", "v2.0.0", "soon"];
        let mut wanted = TagRange {
            range: "1.x".into(),
            ..TagRange::default()
        };
        assert_eq!(wanted.highest(tags), Ok("v1.3"));
        wanted.needs_whole_versions = true;
        assert_eq!(wanted.highest(tags), Ok("v1.0.0"));
        wanted.prefix = "web/".into();
        assert_eq!(wanted.highest(tags), Ok("web/v1.2.0"));
    }
}
