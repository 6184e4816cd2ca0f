//! One run of kustomize or Helm: in a private copy, with a bare environment, and with no network where that can be had.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::cache::{Cache, CacheKey};
use super::files::FileBytes;
use super::launcher::Installed;
use super::process::{self, Finished, Limits};
use super::{BuildOptions, helm, kustomize};
use crate::interrupt::Delay;
use crate::source::Program;

/// Has `unshare` start a program in an empty network namespace.
const NO_NETWORK: [&str; 3] = ["--map-root-user", "--net", "--"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Kustomize,
    Helm,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kustomize => "kustomize",
            Self::Helm => "helm",
        }
    }
}

/// All that decides what a program prints.
#[derive(Clone)]
pub struct Job {
    pub tool: Tool,
    /// Those after the subcommand.
    pub arguments: Vec<String>,
    /// The private copy, by relative path. It has no links.
    pub files: BTreeMap<PathBuf, Arc<FileBytes>>,
    pub time_zone: &'static str,
}

impl Job {
    pub fn new(tool: Tool) -> Self {
        Self {
            tool,
            arguments: Vec::new(),
            files: BTreeMap::new(),
            time_zone: "UTC",
        }
    }

    fn key(&self, installed: &Installed) -> CacheKey {
        let mut hash = Sha256::new();

        add_part(&mut hash, env!("CARGO_PKG_VERSION").as_bytes());
        add_part(&mut hash, installed.identity.as_bytes());
        add_part(&mut hash, &self.arguments.len().to_le_bytes());
        for argument in &self.arguments {
            add_part(&mut hash, argument.as_bytes());
        }
        for (path, file) in &self.files {
            add_part(&mut hash, path.as_os_str().as_encoded_bytes());
            add_part(&mut hash, file.digest());
        }
        hash.finalize().into()
    }

    #[expect(clippy::disallowed_methods, reason = "the folder is private")]
    fn copy_to(&self, folder: &Path) -> io::Result<()> {
        for (path, file) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, &file.bytes)?;
        }
        Ok(())
    }
}

/// Why a job gave no objects.
pub enum Stop {
    NotInstalled,
    /// The program found fault with its input, in these words, and would again.
    Refused(String),
    /// It passed a limit, or could not be run. This completes a sentence that begins with its name.
    Broke(String),
}

pub struct Runner {
    limits: Limits,
    cache: Option<Cache>,
    kustomize: OnceLock<Option<Installed>>,
    helm: OnceLock<Option<Installed>>,
    unshare: OnceLock<Option<Program>>,
}

impl Runner {
    pub fn new(options: &BuildOptions) -> Self {
        let folder = options.cache_folder.as_ref().filter(|_| !options.no_cache);
        Self {
            limits: Limits {
                time: options.time_limit.unwrap_or(Limits::default().time),
                ..Limits::default()
            },
            cache: folder.map(|folder| Cache::new(folder.join("shareable/builds"))),
            kustomize: OnceLock::new(),
            helm: OnceLock::new(),
            unshare: OnceLock::new(),
        }
    }

    /// What the program prints, from the cache if it is there.
    pub fn run(&self, job: &Job) -> Result<String, Stop> {
        let installed = self.installed(job.tool).ok_or(Stop::NotInstalled)?;
        let key = job.key(installed);
        let kept = self.cache.as_ref().and_then(|cache| cache.get(&key));
        if let Some(mut kept) = kept
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.is_empty())
        {
            tracing::debug!("the cache has what {} prints", job.tool.name());
            return match kept.remove(0) {
                '+' => Ok(kept),
                _ => Err(Stop::Refused(kept)),
            };
        }
        let delay = Delay::begin();
        let outcome = match job.tool {
            Tool::Kustomize => self.execute(installed, job, &delay),
            Tool::Helm => helm::steady_output(job, |job| self.execute(installed, job, &delay)),
        };
        if delay.is_interrupted() {
            drop(delay);
            // The last thread to clean up ends the process.
            loop {
                std::thread::park();
            }
        }
        match (&self.cache, &outcome) {
            (Some(cache), Ok(stream)) => cache.put(&key, format!("+{stream}").as_bytes()),
            (Some(cache), Err(Stop::Refused(words))) => {
                cache.put(&key, format!("-{words}").as_bytes())
            }
            _ => {}
        }
        outcome
    }

    fn execute(&self, installed: &Installed, job: &Job, delay: &Delay) -> Result<String, Stop> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let private = builder.prefix("strew-").tempdir().map_err(no_copy)?;
        let top = fs::canonicalize(private.path()).map_err(no_copy)?;
        let (copy, home) = (top.join("copy"), top.join("home"));
        fs::create_dir(&home)
            .and_then(|()| job.copy_to(&copy))
            .map_err(no_copy)?;

        let mut command = self.without_network(&installed.program);
        command
            .arg(installed.subcommand)
            .args(&job.arguments)
            .current_dir(&copy);
        installed.confine(&mut command, &home);
        command.env("TZ", job.time_zone);
        // The builds already fill the cores, and most end before collecting garbage would be of use.
        command.envs([
            ("GOMAXPROCS", "1"),
            ("GOGC", "off"),
            ("GOMEMLIMIT", "400MiB"),
        ]);
        let finished = process::run(command, self.limits, delay).map_err(Stop::Broke)?;
        interpret(finished, &copy)
    }

    fn without_network(&self, program: &Program) -> Command {
        let Some(unshare) = self.unshare.get_or_init(working_unshare) else {
            return program.command();
        };
        let mut command = unshare.command();
        command.args(NO_NETWORK).arg(program.path());
        command
    }

    fn installed(&self, tool: Tool) -> Option<&Installed> {
        let found = match tool {
            Tool::Helm => self
                .helm
                .get_or_init(|| Installed::find("helm", "template")),
            Tool::Kustomize => self.kustomize.get_or_init(|| {
                Installed::find("kustomize", "build")
                    .or_else(|| Installed::find("kubectl", "kustomize"))
            }),
        };
        found.as_ref()
    }
}

/// `unshare`, if the system lets it make a namespace.
fn working_unshare() -> Option<Program> {
    let unshare = Program::find("unshare").ok()?;
    let mut trial = unshare.command();
    trial.args(NO_NETWORK).arg(unshare.path()).arg("--version");
    let status = trial.stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.ok()?.success().then_some(unshare)
}

fn interpret(finished: Finished, copy: &Path) -> Result<String, Stop> {
    if finished.status.success() {
        return Ok(String::from_utf8_lossy(&finished.stdout).into());
    }
    let words = String::from_utf8_lossy(&finished.stderr)
        .replace(&format!("{}/{}/", copy.display(), kustomize::OWN), "")
        .replace(&format!("{}/", copy.display()), "");
    if let (Some(1), Some(error)) = (finished.status.code(), error_in(&words)) {
        return Err(Stop::Refused(error));
    }
    if words.contains("out of memory") || words.contains("cannot allocate memory") {
        let limit = Limits::default().memory_bytes >> 30;
        return Err(Stop::Broke(format!(
            "needed more than the limit of {limit} GiB of memory"
        )));
    }
    let first = words.lines().find(|line| !line.trim().is_empty());
    let said = first.map(|line| format!(": {line}")).unwrap_or_default();
    Err(Stop::Broke(format!("ended with {}{said}", finished.status)))
}

/// The error, without the warnings before it and the advice on flags after it.
fn error_in(words: &str) -> Option<String> {
    // Some builds of kubectl log it as a field, in quotes or angle brackets.
    if let Some((_, quoted)) = words.split_once("\"command failed\" err=") {
        let unquoted = serde_json::from_str(quoted);
        return Some(unquoted.unwrap_or_else(|_| quoted.trim().trim_matches(['<', '>']).into()));
    }
    let mut lines = words
        .lines()
        .skip_while(|line| !line.starts_with("Error:") && !line.starts_with("error:"));
    let mut error = vec![&lines.next()?["error:".len()..]];
    error.extend(lines.filter(|line| !line.starts_with("Use --debug")));
    Some(error.join("\n"))
}

/// With its length, so that two lists of parts never run together alike.
fn add_part(hash: &mut Sha256, part: &[u8]) {
    hash.update((part.len() as u64).to_le_bytes());
    hash.update(part);
}

fn no_copy(error: io::Error) -> Stop {
    Stop::Broke(format!("could not be given its private copy: {error}"))
}
