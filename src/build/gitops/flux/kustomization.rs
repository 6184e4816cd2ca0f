//! A Flux Kustomization: a folder, edits to its kustomization, and variables.

use std::path::{Path, PathBuf};

use super::data::is_optional;
use super::folder::{self, FolderListing};
use super::source::{self, SourceRef};
use super::source_ignore::{IGNORE_FILE, SourceIgnore};
use super::{Reconciliation, add_common_labels, patches_and_images};
use crate::build::BuildContext;
use crate::build::files::{Files, RootedPath};
use crate::build::gitops::object::{GitOpsObject, carry};
use crate::build::gitops::variables::{AbsentVariables, PostBuild};
use crate::build::spec::{BuildSource, BuildStep, KustomizeSource, SourcedNode};
use crate::deployed::{BuildGap, LayerRole, SourceSpan, Text};
use crate::gap::Reason;
use crate::yaml::{Node, Span, Value};

/// With the value `Ignore`, as a label or an annotation, it keeps an object from the cluster.
const APPLY_POLICY: &str = "kustomize.toolkit.fluxcd.io/ssa";

impl Reconciliation<'_> {
    pub(super) fn kustomization(&mut self) {
        let object = self.object;
        if let Err(missing) = self.add_folder() {
            self.build.missing.push(missing);
            for patch in object.spec()["patches"].items() {
                let patch = object.sourced(&patch["patch"]);
                self.build.layers.push(patch.layer(LayerRole::Patch));
            }
            return;
        }
        let variables = self.variables();
        if !variables.layers.is_empty() {
            self.build.steps.push(BuildStep::Substitute(variables));
        }
        self.build.steps.push(BuildStep::LeaveOut {
            word: APPLY_POLICY,
            is_left_out: is_never_applied,
        });
    }

    fn add_folder(&mut self) -> Result<(), BuildGap> {
        let (resolver, spec) = (self.resolver, self.object.spec());
        let source = SourceRef::new(resolver, self.object, &spec["sourceRef"]);
        let artifact = self.use_artifact(source, spec["path"].text())?;
        let files = resolver.context.files.including(&self.build.inclusions);
        let named = artifact.join(spec["path"].text());
        // If it cannot be read, the build says why.
        let folder = files.folder(&named).unwrap_or(named);
        let in_work_tree = files.in_work_tree(&folder.path);
        if resolver.context.is_of_revision(&in_work_tree) {
            self.build.root = in_work_tree;
        }
        let ignore = artifact.ignore;
        let is_bare = files.folder(&folder).is_ok() && folder::is_bare(&files, &ignore, &folder);
        let source = KustomizeSource {
            edits: vec![self.object.sourced(&edits(&files, spec, &folder))],
            listing: is_bare.then(|| self.list(&files, &ignore, &folder)),
            folder,
        };
        self.build.sources.push(BuildSource::Kustomization(source));
        self.build.source_ignore = Some(ignore);
        Ok(())
    }

    fn list(&mut self, files: &Files, ignore: &SourceIgnore, folder: &RootedPath) -> Vec<PathBuf> {
        let mut listed = FolderListing::default();
        listed.add_folder(files, ignore, folder);
        for (file, span) in &listed.strays {
            self.add_stray(file, *span);
        }
        let (name, path) = (self.build.name.clone(), &self.object.spec()["path"]);
        if let Some(twin) = listed.twin {
            let message = format!("Flux refuses all of {name}, since its folder has {twin} twice");
            self.lack(Reason::BuildFailed, path, message, "remove or rename one");
        }
        if listed.resources.is_empty() && ignore.drops(files, &folder.path.join("any.yaml")) {
            let message = format!("the source of {name} leaves out its `path`");
            self.lack(Reason::BuildFailed, path, message, SourceIgnore::HELP);
        }
        listed.resources
    }

    /// The rest of the folder is still built, so that its faults show before this one is mended.
    fn add_stray(&mut self, file: &Path, span: Span) {
        let mut site = self.build.declared.clone();
        if self.resolver.context.is_of_revision(file) {
            (site.text, site.span) = (Text::File(file.into()), span);
            self.build.stray_files.push(site.clone());
            self.build.reads.push(file.into());
        }
        let (name, file) = (&self.build.name, self.resolver.context.show(file));
        let message = format!("Flux refuses all of {name}, since {file} is no Kubernetes object");
        let help = format!("move the file, or name it in `{IGNORE_FILE}`");
        let gap = BuildGap::new(Reason::BuildFailed, site, message, &help);
        self.build.missing.push(gap);
    }

    /// It has no layers if Flux substitutes nothing.
    fn variables(&mut self) -> PostBuild {
        let object = self.object;
        let post_build = &object.spec()["postBuild"];
        let (mut layers, mut absent) = (Vec::new(), None);
        for reference in post_build["substituteFrom"].items() {
            match self.read_data(reference) {
                Some(data) if data.entries.node.entries().is_empty() => {}
                Some(data) => layers.push(data.entries),
                None => {
                    absent = Some(AbsentVariables {
                        name: source::key(reference),
                        site: object.site(reference),
                        layers_before: layers.len(),
                    });
                    if !is_optional(reference) {
                        layers.push(written_at(object.site(reference), Value::Null));
                    }
                }
            }
        }
        if !post_build["substitute"].entries().is_empty() {
            layers.push(object.sourced(&post_build["substitute"]));
        }
        if layers.is_empty() && post_build["substituteStrategy"].text() == "Always" {
            layers.push(written_at(object.site(post_build), Value::Map(Vec::new())));
        }
        for entry in layers.iter().flat_map(|layer| layer.node.entries()) {
            if !is_variable_name(&entry.key) {
                let (title, name) = (object.title(), &entry.key);
                let message =
                    format!("Flux refuses all of {title}, since `{name}` is no name of a variable");
                let help = "use only letters, digits and `_`, and begin with no digit";
                self.lack(Reason::BuildFailed, post_build, message, help);
            }
        }
        PostBuild { layers, absent }
    }
}

fn is_variable_name(name: &str) -> bool {
    let mut bytes = name.bytes();
    bytes.all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && name.starts_with(|first: char| !first.is_ascii_digit())
}

fn written_at(site: SourceSpan, value: Value) -> SourcedNode {
    let span = site.span;
    SourcedNode::new(site.text, Node { value, span })
}

fn is_never_applied(object: &Node) -> bool {
    let policies = ["labels", "annotations"].map(|field| &object["metadata"][field][APPLY_POLICY]);
    (policies.iter()).any(|policy| policy.text().eq_ignore_ascii_case("Ignore"))
}

/// What Flux writes into the folder's kustomization.
fn edits(files: &Files, spec: &Node, folder: &RootedPath) -> Node {
    let mut fields = patches_and_images(spec);
    carry(&mut fields, "namespace", &spec["targetNamespace"]);
    carry(&mut fields, "namePrefix", &spec["namePrefix"]);
    carry(&mut fields, "nameSuffix", &spec["nameSuffix"]);
    let skips_missing = spec["ignoreMissingComponents"].bool() == Some(true);
    for component in spec["components"].items() {
        if !skips_missing || files.resolve(&folder.join(component.text())).is_ok() {
            fields.slot("components").list().push(component.clone());
        }
    }
    add_common_labels(&mut fields, spec);
    fields
}

/// Gives a Kustomization that deploys itself the spec that it then has. `flux bootstrap` writes it to a file that is
/// not to be edited, so changes to it are patches in the kustomization beside that file.
pub fn apply_own_patches(context: &BuildContext, object: &mut GitOpsObject) {
    let beside = object.origin.parent().unwrap_or(&object.origin);
    let folder = context.top.join(beside);
    let file = context.files.kustomization_in(&folder);
    if file.is_some_and(|file| context.text_in(&file).contains("patches")) {
        let mut trial = object.build_spec("");
        trial.sources.push(BuildSource::kustomization(folder));
        // If this fails, so does the build of the folder that holds it, which says why.
        let _ = object.take_spec_from(context, &trial, object.root.span);
    }
}
