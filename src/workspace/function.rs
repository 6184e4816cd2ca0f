//! The settings of `post-render`, whether flags or a kustomization give them, and the same function within a build.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;
use serde_json::json;

use super::{Listing, Opened, Request, configuration};
use crate::build;
use crate::config::{Config, ConfigOverrides, Generation};
use crate::deployed::BuildId;
use crate::deployed::function::{FunctionCall, FunctionOutput, exec_of};
use crate::failure::{Failure, Result};
use crate::kube::label;
use crate::lint::{self, Project, Purpose};
use crate::manifests::{Keep, Manifests};
use crate::severity::FailOn;
use crate::source::files::Files;
use crate::source::{Input, Tree};
use crate::wording::code_list;
use crate::yaml::Node;
use crate::{render, yaml};

const SWITCHES: [&str; 4] = [
    "no-sidecar",
    "no-service-account",
    "compile-zones",
    "lower-zone-awareness",
];
const KEYS_WITH_VALUES: [&str; 4] = ["bindy", "namespace", "fail-on", Config::FILE];

/// Of two values for one setting, the first holds.
#[derive(Default)]
pub struct FunctionSettings {
    pub overrides: ConfigOverrides,
    pub namespace: Option<String>,
    pub fail_on: Option<FailOn>,
    pub config: Config,
    /// `config` is the file that `--config` names, which nothing adds to.
    pub is_config_named: bool,
}

impl FunctionSettings {
    /// Adds what kustomize passes as `functionConfig`. It starts the function in `folder`.
    pub fn configure(&mut self, settings: &Node, folder: &Path) -> Result<()> {
        self.overrides.is_function = true;
        if settings["kind"].text() != "ConfigMap" {
            return Ok(());
        }
        for entry in settings["data"].entries() {
            let value = entry.value.scalar().unwrap_or_default();
            if entry.key != Config::FILE {
                self.set(&entry.key, &value)?;
                continue;
            }
            let given =
                configuration::parse("the function's strew.yaml", &value, vec![folder.into()])?;
            if !self.is_config_named {
                self.config = configuration::overlay(std::mem::take(&mut self.config), given)?;
            }
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let flags = &mut self.overrides;
        let switch = match key {
            "no-sidecar" => &mut flags.no_sidecar,
            "no-service-account" => &mut flags.no_service_account,
            "compile-zones" => &mut flags.compile_zones,
            "lower-zone-awareness" => &mut flags.lower_zone_awareness,
            "bindy" => return choose(&mut flags.bindy, key, value),
            "fail-on" => return choose(&mut self.fail_on, key, value),
            "namespace" if label::is_dns_label(value) => {
                self.namespace.get_or_insert(value.into());
                return Ok(());
            }
            "namespace" => {
                let why = "a namespace has up to 63 lower-case letters, digits and `-`";
                return Err(invalid(key, why));
            }
            _ => {
                let keys = code_list([KEYS_WITH_VALUES, SWITCHES].concat());
                return Err(
                    invalid(key, "there is no such key").help(format!("the keys are {keys}"))
                );
            }
        };
        let is_on = value.parse::<bool>();
        *switch |= is_on.or(Err(invalid(key, "it must be \"true\" or \"false\"")))?;
        Ok(())
    }

    /// Those that a kustomization gives: the arguments under `exec`, then the data.
    fn of_call(call: &FunctionCall, tree: &Tree, nearest: &Config) -> Result<Self> {
        let mut settings = Self {
            config: nearest.clone(),
            ..Self::default()
        };
        for (flag, value) in flags(exec_of(&call.settings)["args"].scalars()) {
            match flag.as_str() {
                "config" => {
                    settings.config = read_config(tree, &call.folder, &value)?;
                    settings.is_config_named = true;
                }
                "report" | "color" | "quiet" | "verbose" => {}
                _ => settings.set(&flag, &value)?,
            }
        }
        settings.configure(&call.settings, &call.folder)?;
        Ok(settings)
    }

    pub fn fail_on(&self) -> FailOn {
        self.fail_on.unwrap_or(FailOn::Error)
    }

    /// Reads a stream whole, as it is written.
    pub fn read(self, tree: Tree, input: Input) -> Result<Project> {
        let request = Request {
            keep: Keep::Documents,
            namespace: self.namespace,
            ..Request::default()
        };
        let config = self.overrides.apply(self.config);
        let workspace = request.read(Opened { tree, config }, Listing::of_stream(input))?;
        Ok(workspace.project)
    }
}

fn invalid(key: &str, why: &str) -> Failure {
    Failure::new(format!("`{key}` in the function's configuration: {why}"))
}

fn choose<T: ValueEnum>(setting: &mut Option<T>, key: &str, value: &str) -> Result<()> {
    setting.get_or_insert(T::from_str(value, false).map_err(|why| invalid(key, &why))?);
    Ok(())
}

/// Each flag's long name, with its value.
fn flags(arguments: Vec<String>) -> Vec<(String, String)> {
    let mut words = arguments.into_iter().filter(|word| word != "post-render");
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let flag = match word.as_str() {
            "-n" => "namespace",
            "-q" => "quiet",
            "-v" => "verbose",
            long => long.trim_start_matches("--"),
        };
        let is_switch = SWITCHES.contains(&flag) || matches!(flag, "quiet" | "verbose");
        flags.push(match flag.split_once('=') {
            Some((flag, value)) => (flag.into(), value.into()),
            None if is_switch => (flag.into(), "true".into()),
            None => (flag.into(), words.next().unwrap_or_default()),
        });
    }
    flags
}

fn read_config(tree: &Tree, folder: &Path, name: &str) -> Result<Config> {
    let place = tree.rooted(&folder.join(name), folder);
    let read = Files::new(tree.clone()).read(&place);
    let (path, file) = read.map_err(|cause| Failure::new(format!("{name} {cause}")))?;
    configuration::parse(
        name,
        &file.text(),
        vec![path.parent().unwrap_or(folder).into()],
    )
}

/// What `post-render` does when kustomize starts it.
pub(super) fn for_builds(tree: &Tree, config: &Config) -> build::Function {
    let (tree, config) = (tree.clone(), config.clone());
    build::Function(Arc::new(move |call: &FunctionCall, input: &str| {
        expand(call, input, &tree, &config).map_err(|failure| failure.message)
    }))
}

fn expand(
    call: &FunctionCall,
    input: &str,
    tree: &Tree,
    config: &Config,
) -> Result<FunctionOutput> {
    let settings = FunctionSettings::of_call(call, tree, config)?;
    let fail_on = settings.fail_on();
    let project = settings.read(tree.clone(), Input::stream(input.as_bytes())?)?;
    let model = project.whole();
    let findings = lint::run(&project, Purpose::PostRender(&model)).findings;
    if let Some(finding) = findings
        .iter()
        .find(|finding| finding.stops_output(fail_on))
    {
        let (rule, message) = (finding.rule.name, &finding.message);
        return Err(Failure::new(format!("{message} [{rule}]")));
    }
    let replaced = render::replacements(&model, |made, parent| {
        format!("---\n{}", yaml::write(&render::for_kustomize(made, parent)))
    });
    let mut expansion = FunctionOutput::default();
    for (id, documents) in replaced {
        expansion
            .replaced
            .push(identity(&project.manifests[id].root));
        expansion.generated.extend(documents);
    }
    Ok(expansion)
}

fn identity(object: &Node) -> Node {
    let mut metadata = object["metadata"].clone();
    metadata.retain(|key| key == "name" || key == "namespace");
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata}).into()
}

/// For each build that lists the function, what that generates by. `flags` win over it.
pub(super) fn generations(
    manifests: &Manifests,
    tree: &Tree,
    config: &Config,
    flags: &ConfigOverrides,
) -> BTreeMap<BuildId, Generation> {
    let mut generations = BTreeMap::new();
    for (position, built) in manifests.builds.iter().enumerate() {
        // Settings that cannot be read are the function's reason to refuse, which is a finding.
        if let Some(run) = built.build.functions.last()
            && let Ok(settings) = FunctionSettings::of_call(&run.call, tree, config)
        {
            let config = flags.apply(settings.overrides.apply(settings.config));
            generations.insert(BuildId(position), Generation::new(config));
        }
    }
    generations
}
