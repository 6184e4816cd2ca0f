//! What ends a command with status 2: wrong usage, bad configuration or failed I/O.

use std::fmt::Display;
use std::path::Path;

use crate::yaml::{Lines, Span};

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub help: Option<String>,
    /// The file's name, and the line from 1.
    pub place: Option<(String, usize)>,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
            place: None,
        }
    }

    /// "cannot read PATH: cause"
    pub fn io(verb: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// "FILE:LINE:COLUMN: cause"
    pub fn at(name: &str, text: &str, span: Span, cause: impl Display) -> Self {
        let (line, column) = Lines::new(text).position(text, span.start as usize);
        Self {
            place: Some((name.into(), line)),
            ..Self::new(format!("{name}:{line}:{column}: {cause}"))
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()).filter(|help| !help.is_empty()),
            ..self
        }
    }
}
