//! The real kustomize or Helm behind a name on the `PATH`, which may be a launcher such as mise's or asdf's.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use super::process::{self, Limits};
use crate::interrupt::Delay;
use crate::source::{self, Program};

/// Those that keep a folder of `shims`, and answer `which NAME`.
const VERSION_MANAGERS: [&str; 2] = ["mise", "asdf"];

pub struct Installed {
    pub program: Program,
    /// The one that builds.
    pub subcommand: &'static str,
    /// Changes when the real program is replaced.
    pub identity: String,
    /// It is a launcher that cannot find the real program without the user's environment.
    needs_environment: bool,
}

impl Installed {
    pub fn find(name: &str, subcommand: &'static str) -> Option<Self> {
        let on_path = Program::find(name).ok()?;
        let program = behind_shim(name, &on_path).unwrap_or(on_path);
        let file = fs::metadata(program.path()).ok()?;
        let mut installed = Self {
            identity: format!("{name} {} {:?}", file.len(), file.modified().ok()?),
            program,
            subcommand,
            needs_environment: false,
        };
        if is_launcher(name, installed.program.path()) {
            let mut version = installed.version(name);
            if version.is_none() {
                installed.needs_environment = true;
                version = installed.version(name);
                installed.needs_environment = version.is_some();
            }
            installed.identity += &version.unwrap_or_default();
        }
        Some(installed)
    }

    /// With no PATH kustomize finds no git, and with an empty home Helm finds no plugin and no cluster.
    pub fn confine(&self, command: &mut Command, home: &Path) {
        if self.needs_environment {
            let names = std::env::vars_os().map(|(name, _)| name);
            for name in names.filter(|name| steers_a_build(name)) {
                command.env_remove(name);
            }
            command.env("KUBECONFIG", home.join("none"));
            command.envs(["CACHE", "CONFIG", "DATA"].map(|of| (format!("HELM_{of}_HOME"), home)));
        } else {
            command.env_clear().env("HOME", home);
        }
        command.env("TMPDIR", home).env("HELM_PLUGINS", home);
    }

    /// What it says of itself, when it is started as for a build.
    fn version(&self, name: &str) -> Option<String> {
        let delay = Delay::begin();
        let home = tempfile::tempdir().ok()?;
        let mut command = self.program.command();
        command.arg("version").current_dir(&home);
        if name == "kubectl" {
            command.arg("--client");
        }
        self.confine(&mut command, home.path());
        answer(command, &delay)
    }
}

fn steers_a_build(variable: &OsStr) -> bool {
    let name = variable.to_string_lossy();
    ["HELM_", "KUBE", "KUSTOMIZE_"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// The version that the working folder asks for, unless that is a file of the repository's. Then the user's default.
fn behind_shim(name: &str, shim: &Program) -> Option<Program> {
    let folder = shim.path().parent().filter(|up| up.ends_with("shims"))?;
    let cwd = fs::canonicalize(".").ok()?;
    let repository = source::repository_root(&cwd);
    let manager = version_manager(shim, folder)?;
    for place in [&cwd, folder] {
        let mut which = manager.command();
        which.args(["which", name]).current_dir(place);
        let Some(path) = answer(which, &Delay::begin()) else {
            continue;
        };
        let real = fs::canonicalize(path.trim()).ok()?;
        let content = repository.as_ref().unwrap_or(&cwd);
        if !real.starts_with(content) || folder.starts_with(content) {
            return Program::at(Path::new(path.trim()));
        }
    }
    None
}

/// mise's shims are links to it. asdf's are scripts.
fn version_manager(shim: &Program, folder: &Path) -> Option<Program> {
    let target = fs::canonicalize(shim.path()).ok()?;
    if VERSION_MANAGERS.iter().any(|name| target.ends_with(name)) {
        return Program::at(&target);
    }
    let mut names = VERSION_MANAGERS;
    names.sort_by_key(|name| !folder.to_string_lossy().contains(name));
    names.iter().find_map(|name| Program::find(name).ok())
}

/// A script, or one program that goes by many names.
#[expect(clippy::disallowed_methods, reason = "the path is from the PATH")]
fn is_launcher(name: &str, path: &Path) -> bool {
    let mut start = [0; 2];
    let read = fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    let real = fs::canonicalize(path).unwrap_or_default();
    (read.is_ok() && start == *b"#!") || real.file_stem().is_none_or(|stem| stem != name)
}

fn answer(command: Command, delay: &Delay) -> Option<String> {
    let finished = process::run(command, Limits::default(), delay).ok()?;
    let text = String::from_utf8_lossy(&finished.stdout);
    finished.status.success().then(|| text.into())
}
