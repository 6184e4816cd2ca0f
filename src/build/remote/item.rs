//! One thing that `strew fetch` brings, and that the cache keeps.

use std::fmt;

use super::url;
use crate::build::versions::{TagRange, VersionRange, loose_version, whole_version};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    /// The version may be a range, a digest, an OCI tag, or empty for the latest.
    Chart {
        repository: String,
        name: String,
        version: String,
    },
    /// The files of one commit.
    Git {
        url: String,
        reference: Reference,
    },
    File(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    /// A branch, a tag, a commit or `HEAD`.
    Name(String),
    /// The highest tag in a range of versions.
    Range(TagRange),
}

impl Reference {
    /// With no name, the default branch.
    pub fn named(name: &str) -> Self {
        Self::Name(if name.is_empty() { "HEAD" } else { name }.into())
    }

    /// Argo CD's `targetRevision`, which is a range if it reads as one and not as a single version.
    pub fn named_or_range(text: &str, tag_prefix: &str) -> Self {
        if loose_version(text).is_some() || VersionRange::parse(text).is_none() {
            return Self::named(text);
        }
        Self::Range(TagRange {
            range: text.into(),
            prefix: tag_prefix.into(),
            needs_whole_versions: false,
        })
    }

    /// Whether it is a commit, or is spelt as a tag is.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Name(name) => {
                is_commit(name) || name.starts_with("refs/tags/") || whole_version(name).is_some()
            }
            Self::Range(_) => false,
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Range(range) => range.fmt(formatter),
        }
    }
}

pub fn is_commit(name: &str) -> bool {
    name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Item {
    /// Whether fetching it again should bring the same.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Chart { version: text, .. } => {
                text.starts_with("sha256:") || whole_version(text).is_some()
            }
            Self::Git { reference, .. } => reference.is_pinned(),
            Self::File(url) => url
                .split('/')
                .any(|it| whole_version(it).is_some() || is_commit(it)),
        }
    }

    /// Where it comes from, whatever the version. This is its key under `build.sources`.
    pub fn address(&self) -> String {
        url::without_credentials(&match self {
            Self::Chart {
                repository, name, ..
            } => format!("{}/{name}", repository.trim_end_matches('/')),
            Self::Git { url, .. } | Self::File(url) => url.clone(),
        })
    }

    /// What tells it from every other item.
    pub fn key(&self) -> String {
        match self {
            Self::Chart { .. } => format!("chart {self}"),
            Self::Git { .. } => format!("git {self}"),
            Self::File(_) => format!("file {self}"),
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let version = match self {
            Self::Chart { version, .. } => version.clone(),
            Self::Git { reference, .. } => reference.to_string(),
            Self::File(_) => String::new(),
        };
        formatter.write_str(format!("{} {version}", self.address()).trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_move_is_pinned() {
        let chart = |version: &str| Item::Chart {
            repository: "oci://charts.example".into(),
            name: "redis".into(),
            version: version.into(),
        };
        assert!(
            ["1.2.3", "v1.2.3-rc.1", "sha256:00"]
                .iter()
                .all(|it| chart(it).is_pinned())
        );
        assert!(
            !["1.x", "1.2", ">=1.2.3", "", "latest"]
                .iter()
                .any(|it| chart(it).is_pinned())
        );
        let is_pinned = |name| Reference::named(name).is_pinned();
        assert!(is_pinned("v1.4.0") && is_pinned("0a1b2c3") && is_pinned("refs/tags/first"));
        assert!(!is_pinned("main") && !is_pinned("") && !is_pinned("release-1.4"));
    }
}
