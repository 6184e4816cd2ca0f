//! Starts programs. No other code may, and clippy holds that.
//!
//! A program comes only from an absolute folder of the `PATH`: a relative one would let a repository supply it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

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

/// Says in the log that a program has ended.
pub fn log_run(command: &Command, started: Instant) {
    let milliseconds = started.elapsed().as_millis();
    tracing::debug!("ran in {milliseconds} ms: {}", for_log(command));
}

/// A parameter's value may come from a Secret, and an address may hold a password.
fn for_log(command: &Command) -> String {
    let mut words = vec![command.get_program().to_string_lossy().into_owned()];
    for argument in command
        .get_args()
        .map(|argument| argument.to_string_lossy())
    {
        let parameter = argument
            .match_indices('=')
            .nth(1)
            .filter(|_| argument.starts_with("--set"));
        words.push(
            match (parameter, argument.find("://"), argument.rfind('@')) {
                (Some((value, _)), ..) => format!("{}=...", &argument[..value]),
                (_, Some(scheme), Some(host)) if scheme < host => {
                    format!("{}://...{}", &argument[..scheme], &argument[host..])
                }
                _ => argument.into_owned(),
            },
        );
    }
    words.join(" ")
}

/// The `PATH`, without its relative folders.
pub fn search_path() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    std::env::join_paths(folders).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_has_no_value_of_a_parameter_and_no_password() {
        let mut command = Program("helm".into()).command();
        command.args([
            "--set-literal=db.word=a=b",
            "--repo=https://me:word@charts.example",
            "--namespace=shop",
        ]);
        assert_eq!(
            for_log(&command),
            "helm --set-literal=db.word=... --repo=https://...@charts.example --namespace=shop"
        );
    }
}
