//! A folder in the cache for one download, and the programs that run in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::cannot_write;
use super::retry::{self, Attempt};
use crate::build::process::{self, Limits};
use crate::build::remote::store::Store;
use crate::interrupt::Delay;
use crate::source::Program;

const TIME_LIMIT: Duration = Duration::from_secs(600);
/// How git, curl, ssh and Helm word a connection that broke off.
const BROKEN_OFF: [&str; 4] = [
    "connection reset",
    "early eof",
    "unexpected eof",
    "unexpected disconnect",
];

/// Empty at first, and removed afterwards, even after Ctrl-C.
pub struct Workplace {
    folder: TempDir,
    /// Dropped last.
    delay: Delay,
}

impl Workplace {
    pub fn new(store: &Store) -> Result<Self, String> {
        let delay = Delay::begin();
        let folder = store.workplace().map_err(cannot_write)?;
        Ok(Self { folder, delay })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn new_folder(&self, name: &str) -> Result<PathBuf, String> {
        let folder = self.path().join(name);
        std::fs::create_dir(&folder).map_err(cannot_write)?;
        Ok(folder)
    }

    /// What the program prints. `prepare` gives it its arguments, for each attempt.
    pub fn run(&self, name: &str, prepare: impl Fn(&mut Command)) -> Result<String, String> {
        let program = Program::find(name).map_err(|error| error.to_string())?;
        retry::with_back_off(|| {
            let mut command = program.command();
            prepare(command.current_dir(self.path()));
            match self.output(name, command) {
                Err(words) if may_pass(&words) => Attempt::MayPass(Err(words), None),
                outcome => Attempt::Final(outcome),
            }
        })
    }

    fn output(&self, name: &str, command: Command) -> Result<String, String> {
        let limits = Limits {
            time: TIME_LIMIT,
            ..Limits::default()
        };
        let finished = process::run(command, limits, &self.delay)
            .map_err(|cause| format!("{name} {cause}"))?;
        if finished.status.success() {
            return Ok(String::from_utf8_lossy(&finished.stdout).into());
        }
        let words = String::from_utf8_lossy(&finished.stderr);
        Err(format!("{name}: {}", words.trim().replace("Error: ", "")))
    }
}

fn may_pass(words: &str) -> bool {
    let words = words.to_lowercase();
    let mut statuses = words
        .split_whitespace()
        .filter_map(|word| word.parse().ok());
    statuses.any(retry::is_passing_status) || BROKEN_OFF.iter().any(|sign| words.contains(sign))
}
