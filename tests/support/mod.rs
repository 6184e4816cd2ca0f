//! Runs the built `strew`, and other programs, in a scratch folder.

#![allow(
    dead_code,
    clippy::unwrap_used,
    reason = "each test crate uses a part of this, and fails by panicking"
)]

pub mod agreement;
pub mod deployed;
pub mod editor;
pub mod generated;
pub mod gitops;
pub mod manual;
pub mod programs;
pub mod seeds;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::Value;

pub const STREW: &str = env!("CARGO_BIN_EXE_strew");

/// A path within the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    /// For what must not be among the files, such as the cache.
    outside: tempfile::TempDir,
    referee: Option<fn(&Sandbox)>,
}

#[derive(Debug)]
pub struct Run {
    /// -1 if a signal ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            outside: tempfile::tempdir().unwrap(),
            referee: None,
        }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files
            .iter()
            .for_each(|(path, text)| sandbox.write(path, text));
        sandbox
    }

    /// A git repository with these files committed on `main`.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::with(files);
        sandbox.git(&["init", "--quiet", "--initial-branch", "main"]);
        sandbox.commit();
        sandbox
    }

    /// Has a function look at the files before each run of strew.
    pub fn refereed_by(self, referee: fn(&Sandbox)) -> Self {
        Self {
            referee: Some(referee),
            ..self
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// A path that is the test's own, but not in the sandbox. The cache is `cache`.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.outside.path().join(path)
    }

    /// Gives strew a program under a name. From then on it finds only git and those that it was given.
    pub fn install(&self, name: &str, program: &Path) {
        let folder = self.outside("programs");
        programs::link(&folder, name, program);
        programs::link(&folder, "git", &programs::installed("git"));
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    /// Replaces the first `old`, which must be there.
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{path} has no {old}");
        self.write(path, self.read(path).replacen(old, new, 1));
    }

    /// Copies the contents of a folder of the project to `to`.
    pub fn copy(&self, from: &str, to: &str) {
        for entry in walkdir::WalkDir::new(project(from))
            .into_iter()
            .map(Result::unwrap)
            .filter(|it| it.file_type().is_file())
        {
            let target = self
                .path(to)
                .join(entry.path().strip_prefix(project(from)).unwrap());
            std::fs::create_dir_all(target.parent().unwrap()).unwrap();
            std::fs::copy(entry.path(), target).unwrap();
        }
    }

    /// The names in a folder, sorted.
    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(path)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    /// A program to run here, with the built `strew` first on PATH and none of the user's git or CI settings.
    pub fn command(&self, program: &str) -> Command {
        let installed = self.outside("programs");
        let others = if installed.exists() {
            vec![installed]
        } else {
            programs::search_path()
        };
        let folders = Path::new(STREW)
            .parent()
            .map(Path::to_owned)
            .into_iter()
            .chain(others);
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("PATH", std::env::join_paths(folders).unwrap());
        for name in [
            "GITHUB_ACTIONS",
            "NO_COLOR",
            "CLICOLOR_FORCE",
            "GIT_DIR",
            "GIT_INDEX_FILE",
            "GIT_WORK_TREE",
        ] {
            command.env_remove(name);
        }
        command
            .env("STREW_CACHE_DIR", self.outside("cache"))
            .env("GIT_CONFIG_GLOBAL", self.path("no-such-file"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
    }

    pub fn strew(&self, arguments: &[&str]) -> Run {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        if let Some(referee) = self.referee {
            referee(self);
        }
        run(self.command(STREW).args(arguments), input)
    }

    /// The JSON result of a command, whatever its exit status.
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.strew(&[arguments, &["--format", "json"]].concat())
            .json()
    }

    /// What `strew check` finds, as `rule file:line`.
    pub fn findings(&self, arguments: &[&str]) -> Vec<String> {
        let result = self.json(&[&["check"], arguments].concat());
        each(&result["findings"])
            .map(|it| format!("{} {}:{}", text(&it["rule"]), text(&it["file"]), it["line"]))
            .collect()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        run(self.command("git").args(arguments), "")
            .expect(0)
            .stdout
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "change"]);
    }
}

/// Runs a command to its end. A program that is missing fails the test.
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child =
        spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        // The program may end without reading.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run {
        status: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Run {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(
            self.status, status,
            "stdout:\n{}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// Asserts that strew understood its command line and ended by itself, whatever its verdict.
    #[track_caller]
    pub fn ran(self) -> Self {
        let is_usage_error = self.stderr.contains("try '--help'");
        assert!(
            (0..=2).contains(&self.status) && !is_usage_error,
            "status {}:\n{}",
            self.status,
            self.stderr
        );
        self
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} on standard output: {self:#?}"
        );
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn remarks(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} on standard error: {self:#?}"
        );
        self
    }

    /// Asserts that either stream holds `text`. It is for other programs: which stream strew uses is a contract.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }
}

#[track_caller]
pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("not a string: {value}"))
}

/// The objects of a YAML stream.
pub fn parse(stream: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(stream)
        .map(|document| Value::deserialize(document).unwrap());
    documents.filter(|document| !document.is_null()).collect()
}

pub fn pick<T: Clone>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}
