//! The entries of `generators` and `transformers`. Only kustomize's builtin ones are run, and they too name files.

use super::fields::{retain_items, value_of};
use super::references::is_inline;
use super::{Gathering, Home, site_in};
use crate::build::files::{File, Found, RootedPath};
use crate::build::remote::Remote;
use crate::deployed::kustomization::Kustomization;
use crate::deployed::{LayerRole, SourceSpan, Text};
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
pub(super) struct Plugin {
    pub fields: Node,
    pub text: Text,
}

impl Plugin {
    pub fn renders_a_chart(&self) -> bool {
        self.fields["apiVersion"].text() == "builtin"
            && self.fields["kind"].text() == "HelmChartInflationGenerator"
    }
}

impl Gathering<'_, '_> {
    /// Replaces an entry by one file with those of its plugins that may run. False if there are none.
    pub(super) fn keep_plugins(
        &mut self,
        home: &Home,
        entry: &mut Node,
        plugins: Vec<Plugin>,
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
        let file = File::new(vetted);
        let name = format!(".strew-{}.yaml", crate::wording::hex(&file.digest()[..8]));
        self.plan.job.files.insert(home.copy.join(&name), file);
        *entry = format!("./{name}").as_str().into();
        true
    }

    /// The entry may be a file, a folder or YAML.
    pub(super) fn read_plugins(
        &mut self,
        home: &Home,
        entry: &Node,
        text: &Text,
    ) -> Option<Vec<Plugin>> {
        let site = site_in(text, entry);
        if is_inline(entry.text()) {
            self.inputs.add_layer(LayerRole::Edits, site.clone());
            let mut plugins = self.parse_plugins(entry.text(), &site)?;
            for plugin in &mut plugins {
                plugin.fields.map_spans(&|_| site.span);
            }
            return Some(plugins);
        }
        let name = self.name_in(entry, text)?;
        match self.find(home, name, Remote::Base, &site)? {
            Found::Folder(folder) => self.read_plugin_folder(folder, &site),
            Found::File(place) => {
                let (path, file) = self.inputs.read(&place, &site)?;
                self.inputs
                    .add_layer(LayerRole::Edits, SourceSpan::file(&path));
                self.parse_plugins(&file.text(), &SourceSpan::file(&path))
            }
        }
    }

    /// A kustomization whose resources are plugins. If it edited them, it could give them any path or URL.
    fn read_plugin_folder(&mut self, folder: RootedPath, site: &SourceSpan) -> Option<Vec<Plugin>> {
        if !self.may_enter(&folder, site) {
            return None;
        }
        let part = self.written_part(&folder, site)?;
        if !Kustomization::new(&part.fields).only_lists()
            || !value_of(&part.fields, "components").items().is_empty()
        {
            let name = self.inputs.context.show(&folder.path);
            let message =
                format!("{name} edits the transformers that it lists, so they cannot be vetted");
            self.inputs.lack(
                Reason::NotOffline,
                message,
                "list their files directly",
                site,
            );
            self.inputs.is_blocked = true;
            return None;
        }
        self.parents.push((folder.path.clone(), None));
        let home = Home {
            copy: self.copy_of(&folder),
            folder,
        };
        let mut plugins = Vec::new();
        for field in ["resources", "bases"] {
            for entry in value_of(&part.fields, field).items() {
                plugins.extend(
                    self.read_plugins(&home, entry, &part.site.text)
                        .unwrap_or_default(),
                );
            }
        }
        self.parents.pop();
        Some(plugins)
    }

    fn parse_plugins(&mut self, text: &str, site: &SourceSpan) -> Option<Vec<Plugin>> {
        let mut plugins = Vec::new();
        for document in Documents::new(text) {
            let mut fields = match document.root {
                Ok(fields) => fields,
                Err(problem) => {
                    let cause = format!(
                        "a generator or transformer does not parse: {}",
                        problem.message
                    );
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
            plugins.extend(
                all.into_iter()
                    .filter(|fields| !fields.is_null())
                    .map(|fields| Plugin {
                        fields,
                        text: site.text.clone(),
                    }),
            );
        }
        Some(plugins)
    }

    /// Whether it may run. Its paths start from the kustomization that uses it.
    fn vet_plugin(&mut self, home: &Home, Plugin { fields, text }: &mut Plugin) -> bool {
        let kind = fields["kind"].text().to_owned();
        let is_builtin = fields["apiVersion"].text() == "builtin";
        match kind.as_str() {
            // KSOPS decrypts Secrets, and yields nothing else.
            "ksops" | "SopsSecretGenerator" => false,
            // kustomize does not take a quoted `<<` for an ordinary key, so it would not read what was vetted.
            _ if has_merge_key(fields) => self.leave_out(fields, text),
            _ if !is_builtin => self.leave_out(fields, text),
            "PatchTransformer" | "PatchJson6902Transformer" => self.patch(home, fields, text),
            "PatchStrategicMergeTransformer" => {
                retain_items(fields, "paths", |entry| {
                    self.patch_or_path(home, entry, text)
                });
                self.patch(home, fields, text)
            }
            "ReplacementTransformer" => {
                self.replacements_in(home, fields, text);
                true
            }
            "ValueAddTransformer" => self.file_in(home, fields, "targetFilePath", text, None),
            "ConfigMapGenerator" => self.generator(home, fields, "ConfigMap", text),
            "SecretGenerator" => self.generator(home, fields, "Secret", text),
            known if SELF_CONTAINED.contains(&known) => true,
            _ => self.leave_out(fields, text),
        }
    }

    fn leave_out(&mut self, fields: &Node, text: &Text) -> bool {
        let kind = fields["kind"].text();
        let message = format!(
            "{} was built without the plugin `{kind}`",
            self.inputs.spec.name
        );
        let help =
            "strew runs no plugin: build it yourself, and pipe the result to `strew check -`";
        self.inputs
            .lack(Reason::NotOffline, message, help, &site_in(text, fields));
        false
    }
}

fn has_merge_key(node: &Node) -> bool {
    node.items().iter().any(has_merge_key)
        || node
            .entries()
            .iter()
            .any(|entry| entry.key == "<<" || has_merge_key(&entry.value))
}
