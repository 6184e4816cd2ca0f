//! kubectl's dialect of YAML and JSON: bytes in, trees with spans out, and back.
//!
//! Knows nothing of Kubernetes objects, and never panics on input.

mod decode;
mod edit;
mod events;
mod json;
mod lines;
mod merge;
mod node;
mod path;
mod scalar;
mod schemas;
mod shortcut;
mod size;
mod stream;
mod write;
mod write_json;

pub use decode::{Encoding, decode};
pub use edit::{FieldChange, edit};
pub use events::is_parser_panic;
pub use json::top_level_keys;
pub use lines::{Lines, locate_line};
pub use merge::Null;
pub use node::{Entry, Node, Span, Text, Value};
pub(crate) use path::path;
pub use path::{Path, Step};
pub use size::size_limit;
pub use stream::{Document, Documents, Problem, ProblemKind, parse_one};
pub use write::write;
pub use write_json::write_json;

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 64 << 20;
/// The largest dump of a cluster. An offset into it, decoded, must fit a `Span`.
pub const MAX_DUMP_BYTES: usize = 1536 << 20;
/// The deepest nesting of lists and maps.
pub const MAX_DEPTH: usize = 256;
/// How many nodes the anchors and aliases of one file may copy.
pub const MAX_ALIAS_NODES: usize = 500_000;
/// How many bytes of text they may copy.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

#[cfg(any(test, feature = "fuzzing"))]
pub mod invariants;
#[cfg(test)]
mod tests;
