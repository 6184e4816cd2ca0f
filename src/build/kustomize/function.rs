//! strew's own function within a build. kustomize is never allowed to start a program, so the build is made in stages.
//!
//! Each stage builds what the function would be given, and has this process expand that. A wrapping kustomization then
//! puts the result in the place of its sources, so kustomize itself applies all that comes later.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::plugins::KustomizePlugin;
use super::{Gathering, KustomizePlan, PathOrigin};
use crate::build::files::FileBytes;
use crate::build::inputs::BuildInputs;
use crate::build::job::Job;
use crate::deployed::LayerRole;
use crate::deployed::function::{
    FunctionCall, FunctionOutcome, FunctionOutput, FunctionRun, exec_of,
};
use crate::deployed::kustomization::{FieldUse, Kustomization};
use crate::gap::Reason;
use crate::source;
use crate::yaml::{self, Node};

const KUSTOMIZATION: &str = "kustomization.yaml";
const GENERATED: &str = "generated.yaml";
/// Within a wrapper: what the function was given, less what it replaced.
const KEPT: &str = "kept";

pub(super) struct FunctionStage {
    call: FunctionCall,
    form: FunctionForm,
    /// Some kustomization changes the objects after it.
    has_sequel: bool,
}

enum FunctionForm {
    Transformer(FunctionWrapper),
    /// Its settings are its one object. What it generates goes into this file.
    Generator(PathBuf),
}

/// The kustomization that puts what the function makes in the place of what it is given.
struct FunctionWrapper {
    folder: PathBuf,
    /// The folder whose build the function is given.
    input: PathBuf,
    /// The transformers that are listed after the function.
    later: Vec<Node>,
}

impl KustomizePlugin {
    pub(super) fn is_strew(&self) -> bool {
        exec_of(&self.fields)["path"].text().rsplit('/').next() == Some("strew")
    }

    fn call(self, home: &PathOrigin) -> FunctionCall {
        FunctionCall {
            site: self.site,
            settings: self.fields,
            folder: home.folder.path.clone(),
        }
    }
}

impl Gathering<'_, '_> {
    pub(super) fn function_as_generator(
        &mut self,
        home: &PathOrigin,
        fields: &mut Node,
        plugin: KustomizePlugin,
    ) {
        if plugin.fields["kind"].text() == "ConfigMap" {
            return;
        }
        let whole_text = plugin.site.text.at(&Node::default());
        self.inputs.add_layer(LayerRole::Resources, whole_text);
        self.inputs.is_relevant = true;
        let name = format!(".strew-{}-{GENERATED}", self.plan.stages.len());
        let file = home.copy.join(name);
        let resources = fields.slot("resources").list();
        resources.push(home.reference(&file));
        self.plan.stages.push(FunctionStage {
            has_sequel: self.parents.len() > 1 || edits_generated_objects(fields),
            call: plugin.call(home),
            form: FunctionForm::Generator(file),
        });
    }

    /// A Component is no kustomization that can be built by itself, so its function waits for the one that lists it.
    pub(super) fn functions_of_components(&mut self, home: &PathOrigin, fields: &Node) {
        if Kustomization::new(fields).is_component() {
            return;
        }
        for plugin in std::mem::take(&mut self.waiting_functions) {
            if edits_generated_objects(fields) {
                let message = format!(
                    "{} was built with strew's function after this kustomization's edits, not before them",
                    self.inputs.spec.name
                );
                let help = "list the function here, under `transformers`, and not in a Component";
                self.inputs
                    .lack(Reason::NotOffline, message, help, &home.site);
            }
            self.function_as_transformer(home, plugin);
        }
    }

    /// Takes strew's function out of a list of transformers, with all that come after it, and returns the rest.
    pub(super) fn before_function(
        &mut self,
        home: &PathOrigin,
        is_component: bool,
        plugins: Vec<KustomizePlugin>,
    ) -> Vec<KustomizePlugin> {
        let mut before = Vec::new();
        for plugin in plugins {
            match (plugin.is_strew(), self.wrapper.clone()) {
                (true, _) if is_component => self.waiting_functions.push(plugin),
                (true, _) => self.function_as_transformer(home, plugin),
                (false, Some(wrapper)) => self.after_function(home, wrapper, plugin),
                (false, None) => before.push(plugin),
            }
        }
        before
    }

    fn function_as_transformer(&mut self, home: &PathOrigin, plugin: KustomizePlugin) {
        let wrapper = PathBuf::from(format!("function-{}", self.plan.stages.len()));
        let input = self.wrapper.replace(wrapper.clone());
        self.plan.stages.push(FunctionStage {
            call: plugin.call(home),
            form: FunctionForm::Transformer(FunctionWrapper {
                folder: wrapper,
                input: input.unwrap_or_else(|| home.copy.clone()),
                later: Vec::new(),
            }),
            has_sequel: self.parents.len() > 1,
        });
    }

    fn after_function(&mut self, home: &PathOrigin, wrapper: PathBuf, plugin: KustomizePlugin) {
        let wrapper = PathOrigin {
            copy: wrapper,
            ..home.clone()
        };
        let mut entry = Node::default();
        if self.keep_plugins(&wrapper, &mut entry, vec![plugin])
            && let Some(stage) = self.plan.stages.last_mut()
            && let FunctionForm::Transformer(wrapper) = &mut stage.form
        {
            wrapper.later.push(entry);
            stage.has_sequel = true;
        }
    }
}

fn edits_generated_objects(fields: &Node) -> bool {
    let kustomization = Kustomization::new(fields);
    let mut later = kustomization.entries(&[FieldUse::Patches, FieldUse::TransformerPlugins]);
    kustomization.has_own_edits() || later.next().is_some()
}

impl KustomizePlan {
    /// Where nothing follows the last function, this yields what that is given: the model makes the same of it, and
    /// knows where each Pod and zone comes from.
    pub(super) fn run_in_stages(mut self, inputs: &mut BuildInputs) -> Option<String> {
        let stages = std::mem::take(&mut self.stages);
        for (position, stage) in stages.iter().enumerate() {
            let is_final =
                position + 1 == stages.len() && !stage.has_sequel && inputs.spec.steps.is_empty();
            let stops_here = (is_final && !inputs.context.options.expands_every_function)
                || inputs.spec.function_input == Some(inputs.functions.len());
            let input = stage.input(&self.job, inputs)?;
            let answer = (inputs.context.options.function.0)(&stage.call, &input);
            let outcome = match &answer {
                Err(reason) => FunctionOutcome::Refused(reason.clone()),
                Ok(expansion) if stops_here || expansion.replaced.is_empty() => {
                    FunctionOutcome::Passed
                }
                Ok(_) => FunctionOutcome::Expanded,
            };
            let call = stage.call.clone();
            inputs.functions.push(FunctionRun { call, outcome });
            match (&stage.form, answer.ok().filter(|_| !stops_here)) {
                (FunctionForm::Generator(file), output) if output.is_some() || is_final => {
                    let made = output.filter(|output| !output.replaced.is_empty());
                    let text = made.map_or(input, |output| output.generated);
                    self.job.files.insert(file.clone(), FileBytes::new(text));
                }
                (FunctionForm::Transformer(wrapper), Some(output)) => {
                    wrapper.write(&mut self.job, output)
                }
                _ => return Some(input),
            }
        }
        inputs.run(&self.job)
    }
}

impl FunctionStage {
    fn input(&self, whole: &Job, inputs: &mut BuildInputs) -> Option<String> {
        let FunctionForm::Transformer(wrapper) = &self.form else {
            return Some(yaml::write(&self.call.settings));
        };
        let mut job = whole.clone();
        job.arguments = vec![format!("./{}", source::show(&wrapper.input))];
        for (path, file) in &mut job.files {
            if let Some(text) = without_final_steps(path, file) {
                *file = FileBytes::new(text);
            }
        }
        inputs.run(&job)
    }
}

/// kustomize adds hashes to names, and follows renamed objects, only at the end of a build, after every function.
fn without_final_steps(path: &Path, file: &FileBytes) -> Option<String> {
    let text = file.text();
    if path.ends_with(KUSTOMIZATION) {
        let mut fields = yaml::parse_one(&text).ok()?;
        let options = fields.slot("generatorOptions");
        *options.slot("disableNameSuffixHash") = json!(true).into();
        return Some(yaml::write(&fields));
    }
    if !text.contains("nameReference") {
        return None;
    }
    let mut configuration = yaml::parse_one(&text).ok()?;
    configuration.entry("nameReference")?;
    configuration.retain(|key| key != "nameReference");
    Some(yaml::write(&configuration))
}

impl FunctionWrapper {
    fn write(&self, job: &mut Job, output: FunctionOutput) {
        let mut removals = Vec::new();
        for mut identity in output.replaced {
            *identity.slot("$patch") = "delete".into();
            removals.push(json!({"patch": yaml::write(&identity)}));
        }
        let input = format!("../../{}", source::show(&self.input));
        let kept = Node::from(json!({"resources": [input], "patches": removals}));
        let mut whole = Node::from(json!({"resources": [KEPT, GENERATED]}));
        whole.slot("transformers").list().clone_from(&self.later);
        for (path, text) in [
            (Path::new(KEPT).join(KUSTOMIZATION), yaml::write(&kept)),
            (KUSTOMIZATION.into(), yaml::write(&whole)),
            (GENERATED.into(), output.generated),
        ] {
            job.files
                .insert(self.folder.join(path), FileBytes::new(text));
        }
    }
}
