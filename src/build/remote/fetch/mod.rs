//! Brings items into the cache. This is the only code that uses the network, and only `strew fetch` calls it.
//!
//! Helm and git run with the user's own environment, so that they find the user's credentials. What they are told
//! comes from a repository, and so is never given where it could be a flag, or name a file of this machine.

#![expect(clippy::disallowed_methods, reason = "the paths are in the cache")]

mod chart;
mod file;
mod git;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::store::{Kept, Store};
use super::{Item, RemoteRef, url};
use crate::build::Options;
use crate::build::process::{self, Limits};
use crate::build::secrets::Secrets;
use crate::interrupt::Delay;
use crate::source::Program;

const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetched {
    Now,
    /// It cannot have changed, and the cache has it.
    Earlier,
}

pub struct Fetcher {
    store: Store,
    repositories: chart::Repositories,
}

impl Fetcher {
    /// `None` if there is no folder for the cache.
    pub fn from_environment() -> Option<Self> {
        let options = Options::from_environment(Default::default());
        Some(Self {
            store: Store::new(options.cache_folder.as_ref()?),
            repositories: chart::Repositories::default(),
        })
    }

    /// An error is the cause, on one line. An earlier copy is then kept.
    pub fn fetch(&self, want: &RemoteRef) -> Result<Fetched, String> {
        let is_kept = |item: &Item| matches!(self.store.get(item), Kept::Whole(_));
        if want.0.iter().any(|item| item.is_pinned() && is_kept(item)) {
            return Ok(Fetched::Earlier);
        }
        let delay = Delay::begin();
        let mut causes = Vec::new();
        for item in &want.0 {
            match self.download(item, &delay) {
                Ok(()) => return Ok(Fetched::Now),
                Err(cause) => causes.push(cause),
            }
        }
        if delay.is_interrupted() {
            drop(delay);
            // The last thread to clean up ends the process.
            loop {
                std::thread::park();
            }
        }
        let words = url::without_credentials(&causes.join("; "));
        Err(Secrets::default().quote(&words))
    }

    fn download(&self, item: &Item, delay: &Delay) -> Result<(), String> {
        let workplace = self.store.workplace().map_err(cannot_write)?;
        let run = Run {
            folder: workplace.path(),
            delay,
        };
        let copy = match item {
            Item::Chart {
                repository,
                name,
                version,
            } => chart::pull(&run, &self.repositories, repository, name, version)?,
            Item::Git { url, reference } => git::check_out(&run, url, reference)?,
            Item::File(url) => file::get(&run, url)?,
        };
        self.store.put(item, &copy).map_err(cannot_write)
    }
}

fn cannot_write(error: std::io::Error) -> String {
    format!("cannot write to the cache: {error}")
}

/// One download.
struct Run<'a> {
    /// Empty at first, and removed afterwards.
    folder: &'a Path,
    delay: &'a Delay,
}

impl Run<'_> {
    fn command(&self, program: &str) -> Result<Command, String> {
        let program = Program::find(program).map_err(|error| error.to_string())?;
        let mut command = program.command();
        command.current_dir(self.folder);
        Ok(command)
    }

    /// What the program prints.
    fn output(&self, program: &str, command: Command) -> Result<String, String> {
        let limits = Limits {
            time: TIME_LIMIT,
            ..Limits::default()
        };
        let finished = process::run(command, limits, self.delay)
            .map_err(|cause| format!("{program} {cause}"))?;
        if finished.status.success() {
            return Ok(String::from_utf8_lossy(&finished.stdout).into());
        }
        let words = String::from_utf8_lossy(&finished.stderr);
        Err(format!(
            "{program}: {}",
            words.trim().replace("Error: ", "")
        ))
    }

    fn new_folder(&self, name: &str) -> Result<PathBuf, String> {
        let folder = self.folder.join(name);
        std::fs::create_dir(&folder).map_err(cannot_write)?;
        Ok(folder)
    }
}
