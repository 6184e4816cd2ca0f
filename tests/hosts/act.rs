//! Runs a workflow under act, with no network but a server on loopback, and reads back what GitHub would show.

use std::process::Command;

use serde_json::{Value, json};

use crate::manual::snippet;
use crate::release::{SERVER, serving};
use crate::support::{Sandbox, project, run, text};

/// The folder that the Action's repository and act's own files are in, apart from the checked repository.
pub struct Runner {
    pub home: Sandbox,
    event: &'static str,
}

pub struct Job {
    pub passed: bool,
    log: Vec<Value>,
    /// The log as people see it.
    pub text: String,
}

/// The manual's first workflow, with these inputs to the Action.
pub fn workflow(inputs: Value) -> Value {
    let mut workflow: Value =
        serde_yaml::from_str(&snippet("# .github/workflows/strew.yml\n")).unwrap();
    workflow["jobs"]["strew"]["steps"][1]["with"] = inputs;
    workflow
}

pub fn steps(workflow: &mut Value) -> &mut Vec<Value> {
    workflow["jobs"]["strew"]["steps"].as_array_mut().unwrap()
}

const CACHE_ACTION: &str = "actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae";

/// Like the real one, it takes the key itself, or else the newest that starts with `restore-keys`.
const RESTORE: &str = r#"found=$(ls -dt "$STORE/$KEY" ${PREFIX:+"$STORE/$PREFIX"*} 2>/dev/null | head -n 1) || true
if [[ -n $found ]]; then
  mkdir -p "$FOLDER" && cp -a "$found/." "$FOLDER" && echo "key=${found##*/}" >>"$GITHUB_OUTPUT"
fi"#;
/// Like the real one, it refuses a key that it has.
const SAVE: &str = r#"mkdir -p "$STORE" && mkdir "$STORE/$KEY" && cp -R "$FOLDER/." "$STORE/$KEY""#;

/// The folder `store` stands in for GitHub's cache.
fn cache_action(home: &Sandbox, script: &str) -> Value {
    let env = json!({
        "STORE": home.path("store"),
        "KEY": "${{ inputs.key }}",
        "PREFIX": "${{ inputs.restore-keys }}",
        "FOLDER": "${{ inputs.path }}",
    });
    json!({
        "name": "cache",
        "inputs": {"path": {"required": true}, "key": {"required": true}, "restore-keys": {"default": ""}},
        "outputs": {
            "cache-hit": {"value": "${{ steps.only.outputs.key == inputs.key }}"},
            "cache-matched-key": {"value": "${{ steps.only.outputs.key }}"},
        },
        "runs": {"using": "composite", "steps": [{"id": "only", "shell": "bash", "env": env, "run": script}]},
    })
}

impl Runner {
    pub fn on(event: &'static str, payload: Value) -> Self {
        let home = Sandbox::with(&[("event.json", &payload.to_string())]);
        home.copy("integrations", "strew/integrations");
        std::fs::copy(project("action.yml"), home.path("strew/action.yml")).unwrap();
        home.write(
            "actions-cache/restore/action.yml",
            cache_action(&home, RESTORE).to_string(),
        );
        home.write(
            "actions-cache/save/action.yml",
            cache_action(&home, SAVE).to_string(),
        );
        Self { home, event }
    }

    pub fn on_push() -> Self {
        Self::on("push", json!({"ref": "refs/heads/main"}))
    }

    /// Leaves a copy of the workspace, as the job ends, in `kept/`.
    pub fn command(&self, repository: &Sandbox, workflow: Value) -> Command {
        let mut command = self.command_without_cache(repository, workflow);
        command.args(self.serving(CACHE_ACTION, "actions-cache"));
        command
    }

    pub fn command_without_cache(&self, repository: &Sandbox, mut workflow: Value) -> Command {
        let keep = r#"rm -rf "$KEPT" && cp -a . "$KEPT""#;
        steps(&mut workflow)
            .push(json!({"if": "always()", "env": {"KEPT": self.home.path("kept")}, "run": keep}));
        self.home
            .write("workflow.yml", serde_yaml::to_string(&workflow).unwrap());
        let mut command = serving(repository, &self.home.path("served"), "act");
        command.args([
            self.event,
            "--json",
            "--no-cache-server",
            "--env",
            &format!("GITHUB_SERVER_URL={SERVER}"),
        ]);
        command.args([
            "-P",
            "ubuntu-latest=-self-hosted",
            "--secret",
            "GITHUB_TOKEN=none",
        ]);
        command
            .arg("--workflows")
            .arg(self.home.path("workflow.yml"));
        command.arg("--eventpath").arg(self.home.path("event.json"));
        command.args(self.serving("OWNER/strew@v0.1.0", "strew"));
        command
            .env("XDG_CACHE_HOME", self.home.path("cache"))
            .env("XDG_CONFIG_HOME", self.home.path("config"));
        command
    }

    /// The flags that make a folder stand for a repository on GitHub.
    pub fn serving(&self, repository: &str, folder: &str) -> [String; 2] {
        [
            "--local-repository".into(),
            format!("{repository}={}", self.home.path(folder).display()),
        ]
    }

    pub fn run(&self, repository: &Sandbox, inputs: Value) -> Job {
        Job::of(&mut self.command(repository, workflow(inputs)))
    }

    /// What `git status` said of the workspace when the job ended.
    pub fn litter(&self) -> String {
        self.home.git(&[
            "-C",
            "kept",
            "status",
            "--porcelain",
            "--ignored",
            "--untracked-files=all",
        ])
    }
}

impl Job {
    pub fn of(command: &mut Command) -> Self {
        let run = run(command, "");
        let log: Vec<Value> = run
            .stdout
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let text = log
            .iter()
            .filter(|entry| entry["command"] != "summary")
            .map(|entry| text(&entry["msg"]).trim_end().to_owned() + "\n")
            .collect::<String>();
        assert!(
            log.iter().any(|entry| entry["jobResult"].is_string()),
            "no job ran:\n{text}\n{}",
            run.stderr
        );
        Self {
            passed: run.status == 0,
            log,
            text,
        }
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        assert!(self.passed, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(!self.passed, "{}", self.text);
        self
    }

    /// The workflow commands of one name that act obeyed.
    pub fn commands<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
        self.log
            .iter()
            .filter(move |entry| entry["command"] == name)
    }

    /// The name of every workflow command that act saw in a step's output, in order.
    pub fn printed_commands(&self) -> Vec<&str> {
        self.log
            .iter()
            .filter(|entry| entry["raw"].is_string())
            .map(|entry| text(&entry["command"]))
            .collect()
    }

    /// `rule file:line` for a finding, and the message for the Action's own words.
    pub fn annotations(&self, level: &str) -> Vec<String> {
        let describe = |entry: &Value| match &entry["kvPairs"] {
            pairs if pairs["file"].is_null() => text(&entry["arg"]).to_owned(),
            pairs => format!(
                "{} {}:{}",
                text(&pairs["title"]),
                text(&pairs["file"]),
                text(&pairs["line"])
            ),
        };
        self.commands(level).map(describe).collect()
    }

    pub fn summary(&self) -> &str {
        text(
            &self
                .commands("summary")
                .next()
                .unwrap_or_else(|| panic!("no summary:\n{}", self.text))["content"],
        )
    }

    /// The Action's outputs `errors`, `warnings` and `suppressed`.
    pub fn counts(&self) -> [&str; 3] {
        ["errors", "warnings", "suppressed"].map(|name| self.output(name))
    }

    pub fn output(&self, name: &str) -> &str {
        let of_action = |entry: &&Value| {
            entry["stepID"]
                .as_array()
                .is_some_and(|path| path.len() == 1)
        };
        let set = self
            .commands("set-output")
            .filter(of_action)
            .rfind(|entry| entry["name"] == name);
        text(&set.unwrap_or_else(|| panic!("no output {name}:\n{}", self.text))["arg"])
    }
}
