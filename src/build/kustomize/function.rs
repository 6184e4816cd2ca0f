//! strew's own function within a build. kustomize is never allowed to start a program, so the build is made in stages.
//!
//! Each stage builds what the function would be given, and has this process expand that. A wrapping kustomization then
//! puts the result in the place of its sources, so kustomize itself applies all that comes later.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::plugins::Plugin;
use super::references::reference;
use super::{Gathering, Home, Part, Plan, site_in};
use crate::build::files::File;
use crate::build::inputs::BuildInputs;
use crate::build::job::Job;
use crate::deployed::function::{
    FunctionCall, FunctionOutcome, FunctionOutput, FunctionRun, exec_of,
};
use crate::deployed::kustomization::{FieldUse, Kustomization};
use crate::deployed::{LayerRole, SourceSpan};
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
    Transformer {
        /// The folder whose build it is given.
        input: PathBuf,
        wrapper: PathBuf,
        /// The transformers that are listed after it.
        later: Vec<Node>,
    },
    /// Its settings are its one object. What it generates goes into this file.
    Generator(PathBuf),
}

impl Plugin {
    pub(super) fn is_strew(&self) -> bool {
        exec_of(&self.fields)["path"].text().rsplit('/').next() == Some("strew")
    }

    fn call(self, home: &Home) -> FunctionCall {
        FunctionCall {
            site: site_in(&self.text, &self.fields),
            settings: self.fields,
            folder: home.folder.path.clone(),
        }
    }
}

impl Gathering<'_, '_> {
    pub(super) fn function_as_generator(&mut self, home: &Home, part: &mut Part, plugin: Plugin) {
        if plugin.fields["kind"].text() == "ConfigMap" {
            return;
        }
        let whole_text = SourceSpan {
            text: plugin.text.clone(),
            span: yaml::Span::default(),
        };
        self.inputs.add_layer(LayerRole::Resources, whole_text);
        self.inputs.is_relevant = true;
        let name = format!(".strew-{}-{GENERATED}", self.plan.stages.len());
        let file = home.copy.join(name);
        let resources = part.fields.slot("resources").list();
        resources.push(reference(home, &file));
        self.plan.stages.push(FunctionStage {
            has_sequel: self.parents.len() > 1 || edits_generated_objects(part),
            call: plugin.call(home),
            form: FunctionForm::Generator(file),
        });
    }

    /// A Component is no kustomization that can be built by itself, so its function waits for the one that lists it.
    pub(super) fn functions_of_components(&mut self, home: &Home, part: &Part) {
        if Kustomization::new(&part.fields).is_component() {
            return;
        }
        for plugin in std::mem::take(&mut self.waiting_functions) {
            if edits_generated_objects(part) {
                let message = format!(
                    "{} was built with strew's function after this kustomization's edits, not before them",
                    self.inputs.spec.name
                );
                let help = "list the function here, under `transformers`, and not in a Component";
                self.inputs
                    .lack(Reason::NotOffline, message, help, &part.site);
            }
            self.function_as_transformer(home, plugin);
        }
    }

    /// Takes strew's function out of a list of transformers, with all that come after it, and returns the rest.
    pub(super) fn before_function(
        &mut self,
        home: &Home,
        is_component: bool,
        plugins: Vec<Plugin>,
    ) -> Vec<Plugin> {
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

    fn function_as_transformer(&mut self, home: &Home, plugin: Plugin) {
        let wrapper = PathBuf::from(format!("function-{}", self.plan.stages.len()));
        let input = self.wrapper.replace(wrapper.clone());
        self.plan.stages.push(FunctionStage {
            call: plugin.call(home),
            form: FunctionForm::Transformer {
                input: input.unwrap_or_else(|| home.copy.clone()),
                wrapper,
                later: Vec::new(),
            },
            has_sequel: self.parents.len() > 1,
        });
    }

    fn after_function(&mut self, home: &Home, wrapper: PathBuf, plugin: Plugin) {
        let wrapper = Home {
            folder: home.folder.clone(),
            copy: wrapper,
        };
        let mut entry = Node::default();
        if self.keep_plugins(&wrapper, &mut entry, vec![plugin])
            && let Some(stage) = self.plan.stages.last_mut()
            && let FunctionForm::Transformer { later, .. } = &mut stage.form
        {
            later.push(entry);
            stage.has_sequel = true;
        }
    }
}

fn edits_generated_objects(part: &Part) -> bool {
    let kustomization = Kustomization::new(&part.fields);
    let mut later = kustomization.entries(&[FieldUse::Patches, FieldUse::TransformerPlugins]);
    kustomization.has_own_edits() || later.next().is_some()
}

impl Plan {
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
            let expansion = answer.ok().filter(|_| !stops_here);
            match (&stage.form, expansion) {
                (FunctionForm::Generator(_), None) if !is_final => return Some(input),
                (FunctionForm::Generator(file), expansion) => {
                    let made = expansion.filter(|expansion| !expansion.replaced.is_empty());
                    let text = made.map_or(input, |expansion| expansion.generated);
                    self.job.files.insert(file.clone(), File::new(text));
                }
                (FunctionForm::Transformer { .. }, None) => return Some(input),
                (
                    FunctionForm::Transformer {
                        input,
                        wrapper,
                        later,
                    },
                    Some(expansion),
                ) => {
                    wrap(&mut self.job, wrapper, input, later, expansion);
                }
            }
        }
        inputs.run(&self.job)
    }
}

impl FunctionStage {
    fn input(&self, whole: &Job, inputs: &mut BuildInputs) -> Option<String> {
        let FunctionForm::Transformer { input, .. } = &self.form else {
            return Some(yaml::write(&self.call.settings));
        };
        let mut job = whole.clone();
        job.arguments = vec![format!("./{}", source::show(input))];
        for (path, file) in &mut job.files {
            if let Some(text) = without_final_steps(path, file) {
                *file = File::new(text);
            }
        }
        inputs.run(&job)
    }
}

/// kustomize adds hashes to names, and follows renamed objects, only at the end of a build, after every function.
fn without_final_steps(path: &Path, file: &File) -> Option<String> {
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

fn wrap(job: &mut Job, wrapper: &Path, input: &Path, later: &[Node], expansion: FunctionOutput) {
    let mut removals = Vec::new();
    for mut identity in expansion.replaced {
        *identity.slot("$patch") = "delete".into();
        removals.push(json!({"patch": yaml::write(&identity)}));
    }
    let kept =
        json!({"resources": [format!("../../{}", source::show(input))], "patches": removals});
    let mut whole = Node::from(json!({"resources": [KEPT, GENERATED]}));
    whole.slot("transformers").list().extend_from_slice(later);
    for (path, text) in [
        (
            wrapper.join(KEPT).join(KUSTOMIZATION),
            yaml::write(&kept.into()),
        ),
        (wrapper.join(KUSTOMIZATION), yaml::write(&whole)),
        (wrapper.join(GENERATED), expansion.generated),
    ] {
        job.files.insert(path, File::new(text));
    }
}
