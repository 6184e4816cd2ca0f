//! The entries of `generators` and `transformers`. Only kustomize's builtin ones are run, and they too name files.

use super::fields::{retain_items, value_of};
use super::references::is_inline;
use super::{Gathering, PathOrigin};
use crate::build::files::{FileBytes, ResolvedPath};
use crate::build::remote::Remote;
use crate::deployed::kustomization::{FieldUse, Kustomization};
use crate::deployed::{LayerRole, SourceSpan};
use crate::gap::Reason;
use crate::yaml::{self, Documents, Node};

/// The builtin plugins that name no file.
const SELF_CONTAINED: [&str; 12] = [
    "AnnotationsTransformer",
    "HashTransformer",
    "IAMPolicyGenerator",
    "ImageTagTransformer",
    "LabelTransformer",
    "NamespaceTransformer",
    "PrefixSuffixTransformer",
    "PrefixTransformer",
    "ReplicaCountTransformer",
    "SortOrderTransformer",
    "SuffixTransformer",
    "LegacyOrderTransformer",
];

/// The settings of one plugin.
pub(super) struct KustomizePlugin {
    pub fields: Node,
    pub site: SourceSpan,
}

impl KustomizePlugin {
    pub fn renders_a_chart(&self) -> bool {
        self.fields["apiVersion"].text() == "builtin"
            && self.fields["kind"].text() == "HelmChartInflationGenerator"
    }
}

impl Gathering<'_, '_> {
    /// Replaces an entry by one file with those of its plugins that may run. False if there are none.
    pub(super) fn keep_plugins(
        &mut self,
        home: &PathOrigin,
        entry: &mut Node,
        plugins: Vec<KustomizePlugin>,
    ) -> bool {
        let mut vetted = String::new();
        for mut plugin in plugins {
            if self.vet_plugin(home, &mut plugin) {
                vetted.push_str("---\n");
                vetted.push_str(&yaml::write(&plugin.fields));
            }
        }
        if vetted.is_empty() {
            return false;
        }
        let file = FileBytes::new(vetted);
        let name = format!(".strew-{}.yaml", crate::wording::hex(&file.digest()[..8]));
        self.plan.job.files.insert(home.copy.join(&name), file);
        *entry = format!("./{name}").as_str().into();
        true
    }

    /// The entry may be a file, a folder or YAML.
    pub(super) fn read_plugins(
        &mut self,
        home: &PathOrigin,
        entry: &Node,
    ) -> Option<Vec<KustomizePlugin>> {
        let site = home.site_of(entry);
        if is_inline(entry.text()) {
            self.inputs.add_layer(LayerRole::Edits, site.clone());
            let mut plugins = self.parse_plugins(entry.text(), &site)?;
            for plugin in &mut plugins {
                plugin.fields.map_spans(&|_| site.span);
                plugin.site.span = site.span;
            }
            return Some(plugins);
        }
        match self.find(home, entry, Remote::Base)? {
            ResolvedPath::Folder(folder) => {
                let copy = self.copy_of(&folder);
                self.read_plugin_folder(&PathOrigin { folder, copy, site })
            }
            ResolvedPath::File(place) => {
                let (path, file) = self.inputs.read(&place, &site)?;
                let site = SourceSpan::file(&path);
                self.inputs.add_layer(LayerRole::Edits, site.clone());
                self.parse_plugins(&file.text(), &site)
            }
        }
    }

    /// A kustomization whose resources are plugins. If it edited them, it could give them any path or URL.
    fn read_plugin_folder(&mut self, home: &PathOrigin) -> Option<Vec<KustomizePlugin>> {
        if !self.may_enter(home) {
            return None;
        }
        let part = self.written_part(home)?;
        let kustomization = Kustomization::new(&part.node);
        if !kustomization.only_lists() || !value_of(&part.node, "components").items().is_empty() {
            let name = self.inputs.context.show(&home.folder.path);
            let message =
                format!("{name} edits the transformers that it lists, so they cannot be vetted");
            let help = "list their files directly";
            (self.inputs).lack(Reason::NotOffline, message, help, &home.site);
            self.inputs.is_blocked = true;
            return None;
        }
        self.parents.push((home.folder.path.clone(), None));
        let (home, mut plugins) = (home.at(&part.site), Vec::new());
        for entry in kustomization.entries(&[FieldUse::Resources]) {
            plugins.extend(self.read_plugins(&home, entry).unwrap_or_default());
        }
        self.parents.pop();
        Some(plugins)
    }

    fn parse_plugins(&mut self, text: &str, site: &SourceSpan) -> Option<Vec<KustomizePlugin>> {
        let mut plugins = Vec::new();
        for document in Documents::new(text) {
            let mut fields = match document.root {
                Ok(fields) => fields,
                Err(problem) => {
                    let problem = problem.message;
                    let cause = format!("a generator or transformer does not parse: {problem}");
                    self.inputs.refuse(cause, "mend its syntax", site);
                    return None;
                }
            };
            if site.span.range().is_empty() {
                self.inputs.overrides.replace_in(&site.text, &mut fields);
            }
            let all = match fields["kind"].text() {
                "List" => fields["items"].items().to_vec(),
                _ => vec![fields],
            };
            for fields in all.into_iter().filter(|fields| !fields.is_null()) {
                let site = site.text.at(&fields);
                plugins.push(KustomizePlugin { fields, site });
            }
        }
        Some(plugins)
    }

    /// Whether it may run. Its paths start from the kustomization that uses it.
    fn vet_plugin(
        &mut self,
        home: &PathOrigin,
        KustomizePlugin { fields, site }: &mut KustomizePlugin,
    ) -> bool {
        let home = &home.at(site);
        let kind = fields["kind"].text().to_owned();
        let is_builtin = fields["apiVersion"].text() == "builtin";
        match kind.as_str() {
            // KSOPS decrypts Secrets, and yields nothing else.
            "ksops" | "SopsSecretGenerator" => false,
            // kustomize does not take a quoted `<<` for an ordinary key, so it would not read what was vetted.
            _ if has_merge_key(fields) => self.leave_out(&kind, site),
            _ if !is_builtin => self.leave_out(&kind, site),
            "PatchTransformer" | "PatchJson6902Transformer" => self.patch(home, fields),
            "PatchStrategicMergeTransformer" => {
                retain_items(fields, "paths", |entry| self.patch_or_path(home, entry));
                self.patch(home, fields)
            }
            "ReplacementTransformer" => {
                self.replacements(home, fields);
                true
            }
            "ValueAddTransformer" => self.file_in(home, fields, "targetFilePath", None),
            "ConfigMapGenerator" => self.generator(home, fields, "ConfigMap"),
            "SecretGenerator" => self.generator(home, fields, "Secret"),
            known if SELF_CONTAINED.contains(&known) => true,
            _ => self.leave_out(&kind, site),
        }
    }

    fn leave_out(&mut self, kind: &str, site: &SourceSpan) -> bool {
        let name = &self.inputs.spec.name;
        let message = format!("{name} was built without the plugin `{kind}`");
        let help =
            "strew runs no plugin: build it yourself, and pipe the result to `strew check -`";
        self.inputs.lack(Reason::NotOffline, message, help, site);
        false
    }
}

fn has_merge_key(node: &Node) -> bool {
    let mut entries = node.entries().iter();
    node.items().iter().any(has_merge_key)
        || entries.any(|entry| entry.key == "<<" || has_merge_key(&entry.value))
}
