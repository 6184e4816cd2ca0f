//! One thing that `strew fetch` brings, and that the cache keeps.

use std::fmt;

use super::url;
use crate::build::versions::{TagRange, VersionRange, loose_version, whole_version};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemoteItem {
    /// In a repository with an index. The version may be a range, or empty for the latest.
    Chart {
        repository: String,
        name: String,
        version: String,
    },
    /// The files of one commit.
    Git {
        url: String,
        reference: GitReference,
    },
    File(String),
    Oci(OciItem),
}

/// Something in an OCI registry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OciItem {
    pub url: String,
    /// A tag, a range, a digest, or empty for the highest version.
    pub version: String,
    /// A regular expression, which a tag must match to be in the range.
    pub tag_filter: String,
    pub content: OciContent,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OciContent {
    Chart,
    /// The files in the first layer of this type, or of any if it is empty.
    Artifact {
        media_type: String,
    },
}

impl OciItem {
    pub fn chart(url: &str, version: &str) -> Self {
        Self {
            url: url.trim_end_matches('/').into(),
            version: version.into(),
            tag_filter: String::new(),
            content: OciContent::Chart,
        }
    }

    /// The chart that a repository's index leads to, by an address that may end in `:TAG`.
    pub fn chart_in_index(address: &str, version: &str) -> Self {
        match address.rsplit_once(':') {
            Some((url, tag)) if !tag.contains('/') => Self::chart(url, tag),
            _ => Self::chart(address, version),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GitReference {
    /// A branch, a tag, a commit or `HEAD`.
    Name(String),
    /// The highest tag in a range of versions.
    Range(TagRange),
}

impl GitReference {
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

impl fmt::Display for GitReference {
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

impl RemoteItem {
    /// Whether fetching it again should bring the same.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Chart { version: text, .. } | Self::Oci(OciItem { version: text, .. }) => {
                text.contains("sha256:") || whole_version(text).is_some()
            }
            Self::Git { reference, .. } => reference.is_pinned(),
            Self::File(url) => url
                .split('/')
                .any(|part| whole_version(part).is_some() || (is_commit(part) && part.len() >= 40)),
        }
    }

    /// Where it comes from, whatever the version, and any password or token in that.
    fn address(&self) -> String {
        match self {
            Self::Chart {
                repository, name, ..
            } => format!("{}/{name}", repository.trim_end_matches('/')),
            Self::Git { url, .. } | Self::File(url) | Self::Oci(OciItem { url, .. }) => url.clone(),
        }
    }

    fn with_version(&self, address: &str) -> String {
        let version = match self {
            Self::Chart { version, .. } => version.clone(),
            // A tag spells a version's `+` as `_`.
            Self::Oci(oci) => format!("{} {}", oci.version.replace('_', "+"), oci.tag_filter),
            Self::Git { reference, .. } => reference.to_string(),
            Self::File(_) => String::new(),
        };
        format!("{address} {version}").trim_end().into()
    }

    /// What tells it from every other item.
    pub fn key(&self) -> String {
        let sort = match self {
            Self::Chart { .. } => "chart".into(),
            Self::Oci(oci) => match &oci.content {
                OciContent::Chart => "chart".into(),
                OciContent::Artifact { media_type } => format!("artifact {media_type}"),
            },
            Self::Git { .. } => "git".into(),
            Self::File(_) => String::from("file"),
        };
        format!("{sort} {}", self.with_version(&self.address()))
    }
}

impl fmt::Display for RemoteItem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.with_version(&url::without_credentials(&self.address())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_move_is_pinned() {
        let chart = |version: &str| RemoteItem::Chart {
            repository: "oci://charts.example".into(),
            name: "redis".into(),
            version: version.into(),
        };
        for version in ["1.2.3", "v1.2.3-rc.1", "sha256:00"] {
            assert!(chart(version).is_pinned(), "{version}");
        }
        for version in ["1.x", "1.2", ">=1.2.3", "", "latest"] {
            assert!(!chart(version).is_pinned(), "{version}");
        }
        let is_pinned = |name| GitReference::named(name).is_pinned();
        assert!(is_pinned("v1.4.0") && is_pinned("0a1b2c3") && is_pinned("refs/tags/first"));
        assert!(!is_pinned("main") && !is_pinned("") && !is_pinned("release-1.4"));
    }
}
