//! Why placement in the input was not judged. Whoever meets such placement names one of these, and `lint` counts them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Builds are turned off, or this command does not build.
    NotBuilt,
    /// The program that the build needs is not installed.
    ProgramMissing,
    /// The program refused the input, or passed a limit.
    BuildFailed,
    /// A chart, base or repository that is not in the cache.
    NotFetched,
    /// Something that only the cluster or a plugin can supply.
    NotOffline,
    /// A `${...}` whose value is in no file.
    Placeholder,
    /// Values, a template or a patch that no build reads.
    Unused,
    /// A kind whose Pods strew does not know.
    UnknownKind,
    /// A document that does not parse.
    Syntax,
    /// A file whose content strew could not get, as behind a git filter.
    Unread,
}

impl Reason {
    pub const ALL: [Reason; 10] = [
        Self::NotBuilt,
        Self::ProgramMissing,
        Self::BuildFailed,
        Self::NotFetched,
        Self::NotOffline,
        Self::Placeholder,
        Self::Unused,
        Self::UnknownKind,
        Self::Syntax,
        Self::Unread,
    ];

    /// As JSON and suppression comments have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NotBuilt => "not-built",
            Self::ProgramMissing => "program-missing",
            Self::BuildFailed => "build-failed",
            Self::NotFetched => "not-fetched",
            Self::NotOffline => "not-offline",
            Self::Placeholder => "placeholder",
            Self::Unused => "unused",
            Self::UnknownKind => "unknown-kind",
            Self::Syntax => "syntax",
            Self::Unread => "unread",
        }
    }

    /// Completes "Not judged: 3 places (...)".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::NotBuilt => "not built",
            Self::ProgramMissing => "a program is missing",
            Self::BuildFailed => "a build failed",
            Self::NotFetched => "not fetched",
            Self::NotOffline => "not known offline",
            Self::Placeholder => "behind a placeholder",
            Self::Unused => "no build reads it",
            Self::UnknownKind => "in an unknown kind",
            Self::Syntax => "it does not parse",
            Self::Unread => "not read",
        }
    }
}

/// An entry of strew.yaml that closes a gap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    /// A stand-in for the source with this address, or with this kind and name.
    Source(String),
    /// The files at hand, for every revision of this address.
    OwnSource(String),
    Variable(String),
    /// A release with this file of values.
    Release(PathBuf),
    /// A release of the chart in this folder, with the values that it asks for.
    Chart(PathBuf),
    Cluster,
    /// The rows of the plugin generator with this ConfigMap.
    Generator(String),
    Operator {
        group: String,
        kind: String,
    },
}
