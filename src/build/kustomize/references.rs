//! Every field of a kustomization that names a file, a folder or a URL.
//!
//! Each function copies what is named and rewrites the name. One that gives `false` or `None` has noted why it could
//! not, and the entry is dropped.

use std::path::Path;
use std::sync::Arc;

use super::fields::{is_empty, is_field, retain_items, value_of, values_of_mut};
use super::{Gathering, PathOrigin};
use crate::build::files::{FileBytes, ResolvedPath, RootedPath};
use crate::build::gitops::SourceIgnore;
use crate::build::remote::{self, Remote};
use crate::deployed::kustomization::Kustomization;
use crate::deployed::{LayerRole, SourceSpan};
use crate::gap::Reason;

use crate::source;
use crate::wording::hex;
use crate::yaml::{Documents, Node, Value};

impl Gathering<'_, '_> {
    pub(super) fn resources(&mut self, home: &PathOrigin, fields: &mut Node) {
        for field in ["resources", "bases"] {
            retain_items(fields, field, |entry| self.resource(home, entry).is_some());
        }
        for field in ["configurations", "crds"] {
            retain_items(fields, field, |entry| {
                self.file(home, entry, None).is_some()
            });
        }
        for schema in values_of_mut(fields, "openapi") {
            if !self.file_in(home, schema, "path", None) {
                schema.retain(|key| !is_field(key, "path"));
            }
        }
    }

    pub(super) fn components(&mut self, home: &PathOrigin, fields: &mut Node) {
        retain_items(fields, "components", |entry| {
            self.resource(home, entry).is_some()
        });
    }

    pub(super) fn generators(&mut self, home: &PathOrigin, fields: &mut Node) {
        for (field, kind) in [
            ("configMapGenerator", "ConfigMap"),
            ("secretGenerator", "Secret"),
        ] {
            retain_items(fields, field, |generator| {
                self.generator(home, generator, kind)
            });
        }
        let (mut charts, mut functions) = (Vec::new(), Vec::new());
        retain_items(fields, "generators", |entry| {
            let mut plugins = self.read_plugins(home, entry).unwrap_or_default();
            charts.extend(plugins.extract_if(.., |plugin| plugin.renders_a_chart()));
            functions.extend(plugins.extract_if(.., |plugin| plugin.is_strew()));
            self.keep_plugins(home, entry, plugins)
        });
        for chart in charts {
            self.chart_generator(home, fields, &chart);
        }
        for function in functions {
            self.function_as_generator(home, fields, function);
        }
    }

    pub(super) fn patches(&mut self, home: &PathOrigin, fields: &mut Node) {
        retain_items(fields, "patchesStrategicMerge", |entry| {
            self.patch_or_path(home, entry)
        });
        retain_items(fields, "patches", |entry| self.patch(home, entry));
    }

    pub(super) fn json_patches(&mut self, home: &PathOrigin, fields: &mut Node) {
        retain_items(fields, "patchesJson6902", |entry| self.patch(home, entry));
    }

    pub(super) fn replacements(&mut self, home: &PathOrigin, owner: &mut Node) {
        retain_items(owner, "replacements", |entry| {
            self.file_in(home, entry, "path", Some(LayerRole::Edits))
        });
    }

    pub(super) fn transformers(&mut self, home: &PathOrigin, fields: &mut Node) {
        self.functions_of_components(home, fields);
        let is_component = Kustomization::new(fields).is_component();
        // kustomize runs those that are written inline before those in files.
        for list in values_of_mut(fields, "transformers").filter(|list| list.is_list()) {
            list.list().sort_by_key(|entry| !is_inline(entry.text()));
        }
        retain_items(fields, "transformers", |entry| {
            let plugins = self.read_plugins(home, entry).unwrap_or_default();
            let plugins = self.before_function(home, is_component, plugins);
            self.keep_plugins(home, entry, plugins)
        });
        // A validator changes no object.
        fields.retain(|key| !is_field(key, "validators"));
    }

    /// A file of objects, or a folder with a kustomization.
    fn resource(&mut self, home: &PathOrigin, entry: &mut Node) -> Option<()> {
        let site = home.site_of(entry);
        match self.find(home, entry, Remote::Base)? {
            ResolvedPath::Folder(folder) => {
                let copy = self.folder(folder, None, &[], &site);
                *entry = home.reference(&copy);
            }
            ResolvedPath::File(place) => {
                let (path, file) = self.inputs.read(&place, &site)?;
                self.inputs
                    .add_file_layer(LayerRole::Resources, &path, &file);
                self.note_dropped_documents(&path, &file);
                *entry = self.put(home, &place, file.clone());
                self.plan.resources.push((path, file));
            }
        }
        Some(())
    }

    /// kustomize reads only the first document of a UTF-16 file, and says nothing.
    fn note_dropped_documents(&mut self, path: &Path, file: &FileBytes) {
        if !matches!(file.bytes[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
            return;
        }
        let text = file.text();
        let mut documents = Documents::new(&text).skip(1);
        if documents.any(|document| !document.root.is_ok_and(|root| root.is_null())) {
            let name = self.inputs.context.show(path);
            let message =
                format!("{name} is UTF-16, of which kustomize reads only the first document");
            let (help, site) = ("save it as UTF-8", SourceSpan::file(path));
            self.inputs.lack(Reason::Unread, message, help, &site);
        }
    }

    /// A mapping with a `path`, or with the patch itself.
    pub(super) fn patch(&mut self, home: &PathOrigin, entry: &mut Node) -> bool {
        for field in ["patch", "patches", "jsonOp"] {
            self.inline_patch(home, value_of(entry, field));
        }
        self.file_in(home, entry, "path", Some(LayerRole::Patch))
    }

    pub(super) fn patch_or_path(&mut self, home: &PathOrigin, entry: &mut Node) -> bool {
        if !is_inline(entry.text()) {
            return self.file(home, entry, Some(LayerRole::Patch)).is_some();
        }
        self.inline_patch(home, entry);
        // kustomize takes what does not parse for a path, and what starts with a line break for no URL.
        entry.value = Value::Str(format!("\n{}", entry.text()).into());
        true
    }

    fn inline_patch(&mut self, home: &PathOrigin, patch: &Node) {
        if let Some(patch_text) = patch.str() {
            self.inputs.add_layer(LayerRole::Patch, home.site_of(patch));
            self.inputs.consider(patch_text);
        }
    }

    pub(super) fn generator(
        &mut self,
        home: &PathOrigin,
        generator: &mut Node,
        kind: &str,
    ) -> bool {
        self.inputs.is_relevant |= self.inputs.context.is_relevant_kind(kind);
        // No finding may be traced into a Secret.
        let role = (kind != "Secret").then_some(LayerRole::Data);
        if role.is_none() {
            self.inputs
                .secrets
                .add_scalars(value_of(generator, "literals"));
        }
        retain_items(generator, "files", |entry| {
            self.keyed_file(home, entry, role).is_some()
        });
        retain_items(generator, "envs", |entry| {
            self.data_file(home, entry, role).is_some()
        });
        values_of_mut(generator, "env")
            .all(|entry| is_empty(entry) || self.data_file(home, entry, role).is_some())
    }

    /// `KEY=PATH`, or a path whose last part is the key.
    fn keyed_file(
        &mut self,
        home: &PathOrigin,
        entry: &mut Node,
        role: Option<LayerRole>,
    ) -> Option<()> {
        let written = self.name_in(home, entry)?.to_owned();
        let base_name = written.rsplit('/').next().unwrap_or_default();
        let (key, name) = written.split_once('=').unwrap_or((base_name, &written));
        entry.value = Value::Str(name.into());
        self.data_file(home, entry, role)?;
        *entry = format!("{key}={}", entry.text()).as_str().into();
        Some(())
    }

    /// One with no role is a Secret's.
    fn data_file(
        &mut self,
        home: &PathOrigin,
        entry: &mut Node,
        role: Option<LayerRole>,
    ) -> Option<()> {
        let file = self.file(home, entry, role)?;
        if role.is_none() {
            self.inputs.secrets.add(&file.text());
        }
        Some(())
    }

    /// The file that a field of a mapping names, if it names one.
    pub(super) fn file_in(
        &mut self,
        home: &PathOrigin,
        owner: &mut Node,
        field: &str,
        role: Option<LayerRole>,
    ) -> bool {
        values_of_mut(owner, field)
            .all(|entry| entry.text().is_empty() || self.file(home, entry, role).is_some())
    }

    fn file(
        &mut self,
        home: &PathOrigin,
        entry: &mut Node,
        role: Option<LayerRole>,
    ) -> Option<Arc<FileBytes>> {
        let (ResolvedPath::File(place) | ResolvedPath::Folder(place)) =
            self.find(home, entry, Remote::File)?;
        let (path, file) = self.inputs.read(&place, &home.site_of(entry))?;
        if let Some(role) = role {
            self.inputs.add_file_layer(role, &path, &file);
        }
        if role == Some(LayerRole::Patch) {
            self.note_dropped_documents(&path, &file);
        }
        *entry = self.put(home, &place, file.clone());
        Some(file)
    }

    /// The path or URL in an entry. kustomize refuses anything else, even a number.
    fn name_in<'n>(&mut self, home: &PathOrigin, entry: &'n Node) -> Option<&'n str> {
        let name = entry.str().filter(|name| !name.is_empty());
        if name.is_none() {
            let cause = match entry.str() {
                Some(_) => "an entry is empty, where kustomize wants a path".into(),
                None => format!(
                    "an entry is {}, where kustomize wants a path",
                    entry.type_name()
                ),
            };
            let help = "write the path as a string";
            self.inputs.refuse(cause, help, &home.site_of(entry));
        }
        name
    }

    /// What a name stands for: something local, or else the local copy of something remote.
    pub(super) fn find(
        &mut self,
        home: &PathOrigin,
        entry: &Node,
        remote: fn(String) -> Remote,
    ) -> Option<ResolvedPath> {
        let (name, site) = (self.name_in(home, entry)?, &home.site_of(entry));
        let files = &self.inputs.context.files;
        let mut place = home.folder.join(name);
        if remote::is_remote(name) && files.resolve(&place).is_err() {
            place = self.inputs.find_remote(&remote(name.into()), site)?;
        }
        self.note_if_dropped(&place, site);
        let found = files.resolve(&place);
        found
            .map_err(|cause| self.inputs.cannot_read(&place, &cause, site))
            .ok()
    }

    /// Flux would not find what its source leaves out. It is still built, so that its faults show meanwhile.
    fn note_if_dropped(&mut self, place: &RootedPath, site: &SourceSpan) {
        let (context, spec) = (self.inputs.context, self.inputs.spec);
        let Some(ignore) = &spec.source_ignore else {
            return;
        };
        let files = &context.files;
        let file = files.kustomization_in(place).unwrap_or(place.clone());
        if !ignore.drops(files, &file.path) || !files.is_file(&file) {
            return;
        }
        let path = source::normalise(&file.path);
        // What stands in for a remote base is no part of the source.
        let mut stand_ins = context.options.settings.sources.values();
        if !stand_ins.any(|folder| path.starts_with(folder) && !ignore.top().starts_with(folder)) {
            let (name, path) = (&spec.name, context.show(&path));
            let message = format!("Flux cannot build {name}, since its source leaves out {path}");
            self.inputs
                .lack(Reason::BuildFailed, message, SourceIgnore::HELP, site);
        }
    }

    /// Puts a file below the kustomization that names it, and gives its name from there. So kustomize can keep its own
    /// rule that it reads no other files, although Flux and many users turn that off.
    pub(super) fn put(
        &mut self,
        home: &PathOrigin,
        place: &RootedPath,
        file: Arc<FileBytes>,
    ) -> Node {
        let mut copy = self.copy_of(place);
        let is_taken =
            (self.plan.job.files.get(&copy)).is_some_and(|other| other.bytes != file.bytes);
        if is_taken || !copy.starts_with(&home.copy) || source::is_kustomization(&copy) {
            let folder = home
                .copy
                .join(format!(".strew-{}", hex(&file.digest()[..8])));
            copy = folder.join(copy.file_name().unwrap_or_default());
        }
        self.plan.job.files.insert(copy.clone(), file);
        home.reference(&copy)
    }
}

/// Whether an entry that may be either is YAML, and not a path or a URL.
pub(super) fn is_inline(entry: &str) -> bool {
    entry.trim().contains('\n') || entry.trim_start().starts_with('{')
}
