//! Starts programs. No other code may, and clippy holds that.
//!
//! A program comes only from an absolute folder of the `PATH`: a relative one would let a repository supply it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// An installed program.
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    pub fn find(name: &str) -> io::Result<Self> {
        Self::find_in(name, search_path())
    }

    /// The program at an absolute path, such as the one that a launcher stands for.
    pub fn at(path: &Path) -> Option<Self> {
        let folder = path.parent().filter(|folder| folder.is_absolute())?;
        Self::find_in(path.file_name()?.to_str()?, folder.into()).ok()
    }

    fn find_in(name: &str, folders: OsString) -> io::Result<Self> {
        let found = which::which_in_global(name, Some(folders)).ok();
        match found.and_then(|mut paths| paths.find(|path| path.is_absolute())) {
            Some(path) => Ok(Self(path)),
            None => Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("{name} is not on the PATH"),
            )),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What the program starts in its turn comes from the same folders.
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0);
        command.env("PATH", search_path());
        command
    }
}

/// The `PATH`, without its relative folders.
pub fn search_path() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    std::env::join_paths(folders).unwrap_or_default()
}
