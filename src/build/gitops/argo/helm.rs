//! What Argo CD tells Helm.

use std::collections::HashSet;

use super::environment::with_environment;
use super::source::{self, ArgoSource, SourceFiles};
use super::sources_of;
use crate::build::files::{RootedPath, Unreadable};
use crate::build::gitops::object::GitOpsObject;
use crate::build::gitops::resolver::Resolver;
use crate::build::globs::GlobDialect;
use crate::build::helm::encrypted_values;
use crate::build::matching::is_glob;
use crate::build::remote::{Remote, url};
use crate::build::spec::{BuildSource, BuildSpec, ReleaseSource, SourcedNode, Values};
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::paths::normalise;
use crate::yaml::Value;

/// Without a `place` nothing is built, but the values still become layers.
pub fn add(
    resolver: &Resolver,
    object: &GitOpsObject,
    settings: &ArgoSource,
    place: Option<SourceFiles>,
    build_spec: &mut BuildSpec,
) {
    let name = settings.stated("helm", "releaseName");
    let name = name.unwrap_or_else(|| object.name().into());
    let namespace = (settings.stated("helm", "namespace")).or(build_spec.namespace.clone());
    let chart = place.as_ref().map(|place| place.folder.clone());
    let mut helm = ArgoRelease {
        resolver,
        object,

        settings,
        place,
        release: ReleaseSource {
            kube_version: settings.stated("helm", "kubeVersion"),
            api_versions: settings.get("helm", "apiVersions").scalars(),
            ..ReleaseSource::new(chart, name, namespace)
        },
        build_spec,
    };
    helm.require_lists();
    helm.add_value_files();
    helm.add_inline_values();
    helm.add_parameters();
    helm.add_file_parameters();
    helm.build_spec
        .sources
        .push(BuildSource::Release(helm.release));
}

struct ArgoRelease<'a> {
    resolver: &'a Resolver<'a>,
    object: &'a GitOpsObject,

    settings: &'a ArgoSource,
    place: Option<SourceFiles>,
    release: ReleaseSource,
    build_spec: &'a mut BuildSpec,
}

impl ArgoRelease<'_> {
    fn require_lists(&mut self) {
        for field in ["valueFiles", "parameters", "fileParameters"] {
            let written = self.settings.get("helm", field);
            if !written.is_null() && !written.is_list() {
                self.refuse(
                    format!("`{field}` is {}", written.type_name()),
                    "make it a list",
                );
            }
        }
    }

    /// A glob leaves out the files that are listed by name, and those that an earlier one gave.
    fn add_value_files(&mut self) {
        let files = &self.resolver.context.files;
        let skips_missing = self.settings.is_on("helm", "ignoreMissingValueFiles");
        let mut lists = Vec::new();
        for entry in self.settings.get("helm", "valueFiles").items() {
            if is_for_helm_secrets(entry.text()) {
                let missing = encrypted_values(entry.text(), self.object.site(entry));
                self.build_spec.missing.push(missing);
            } else {
                lists.push((is_glob(entry.text()), self.files_named(entry.text())));
            }
        }
        let named = lists.iter().filter(|(is_glob, _)| !is_glob);
        let named = named.flat_map(|(_, places)| places);
        let mut taken: HashSet<_> = named.map(|place| normalise(&place.path)).collect();
        for (is_glob, mut places) in lists {
            places.retain(|place| !is_glob || taken.insert(normalise(&place.path)));
            places.retain(|place| {
                let is_missing = matches!(
                    files.resolve(place),
                    Err(Unreadable::Absent | Unreadable::Ignored)
                );
                !(skips_missing && is_missing)
            });
            self.release
                .values
                .extend(places.into_iter().map(Values::File));
        }
    }

    /// `values` is not read at all if there is a `valuesObject`.
    fn add_inline_values(&mut self) {
        let mut pieces = self.settings.all("helm", "valuesObject");
        if pieces.is_empty() {
            pieces.extend(self.settings.all("helm", "values").pop());
        }
        for sourced in pieces {
            if !self.leaves_out_as_encrypted(&sourced) {
                self.release.values.push(Values::Inline(sourced));
            }
        }
    }

    fn add_parameters(&mut self) {
        let Some(mut sourced) = self.settings.all("helm", "parameters").pop() else {
            return;
        };
        if self.leaves_out_as_encrypted(&sourced) {
            return;
        }
        for parameter in sourced.node.list() {
            let value = self.with_environment(&parameter["value"].scalar().unwrap_or_default());
            parameter.slot("value").value = Value::Str(with_commas_escaped(&value).into());
        }
        self.release.parameters.push(sourced);
    }

    fn leaves_out_as_encrypted(&mut self, values: &SourcedNode) -> bool {
        let is_left_out = Unknown::is_encrypted(&values.node.data().to_string());
        if is_left_out {
            let gap = encrypted_values(&self.object.title(), values.site.clone());
            self.build_spec.missing.push(gap);
        }
        is_left_out
    }

    fn add_file_parameters(&mut self) {
        let Some(SourcedNode { site, node }) = self.settings.all("helm", "fileParameters").pop()
        else {
            return;
        };
        let context = self.resolver.context;
        let mut parameters = Vec::new();
        for entry in node.items() {
            for place in self.files_named(entry["path"].text()) {
                match context.files.read(&place) {
                    Ok((path, file)) => {
                        self.build_spec.note_read(context, path);
                        parameters.push(serde_json::json!({"name": entry["name"], "value": file.text(), "literal": true}));
                    }
                    Err(cause) => self.refuse(
                        format!("{} {cause}", entry["path"].text()),
                        "correct the path",
                    ),
                }
            }
        }
        let node = serde_json::Value::from(parameters).into();
        self.release.parameters.push(SourcedNode { site, node });
    }

    /// The files that a path, a glob or a URL stands for. If they cannot be had, the release is not built.
    fn files_named(&mut self, name: &str) -> Vec<RootedPath> {
        let found = self.start_of(name).map_err(|missing| self.lack(missing));
        let Ok(Some((start, path))) = found else {
            return Vec::new();
        };
        if path.is_empty() {
            return vec![start];
        }
        let mut names = Vec::new();
        if is_glob(&path) {
            match (self.resolver.context).files_matching(&start, &path, GlobDialect::Doublestar) {
                Ok(found) => names = found,
                Err(cause) => self.refuse(format!("{path} {cause}"), "correct the pattern"),
            }
        }
        if names.is_empty() {
            names.push(path);
        }
        names.iter().map(|name| start.join(name)).collect()
    }

    /// Where a name starts from, and the rest of it. `None` if that is not at hand, which has been noted.
    fn start_of(&mut self, name: &str) -> Result<Option<(RootedPath, String)>, BuildGap> {
        let (first, rest) = name.split_once('/').unwrap_or((name, ""));
        let mut sources = sources_of(self.object.spec()).iter();
        if let Some(other) = sources.find(|one| first.strip_prefix('$') == Some(one["ref"].text()))
        {
            let checkout =
                source::check_out(self.resolver, self.object, other, &other["targetRevision"])?;
            if let Some(doubt) = checkout.doubt {
                self.note(doubt);
            }
            return Ok(Some((checkout.root, self.with_environment(rest))));
        }
        if first.starts_with('$') && !self.object.spec()["sources"].items().is_empty() {
            self.refuse(
                format!("no source has the `ref` that {name} begins with"),
                "correct the name, or add the source",
            );
            return Ok(None);
        }
        let name = self.with_environment(name);
        if url::is_http(&name) {
            let site = self.object.site(self.settings.written());
            let file = (self.resolver.context).find_remote(&Remote::File(name), &site)?;
            return Ok(Some((file, String::new())));
        }
        if let Some((scheme, _)) = name.split_once("://") {
            let message = format!("only a plugin of Helm can read values from `{scheme}://`");
            return Err(self.gap(Reason::NotOffline, message, source::PIPE_IT));
        }
        let Some(SourceFiles { root, folder }) = &self.place else {
            return Ok(None);
        };
        Ok(Some(match name.strip_prefix('/') {
            Some(from_top) => (root.clone(), from_top.into()),
            None => (folder.clone(), name),
        }))
    }

    fn refuse(&mut self, cause: String, help: &str) {
        let message = format!("{} cannot be built: {cause}", self.build_spec.name);
        self.lack(self.gap(Reason::BuildFailed, message, help));
    }

    fn gap(&self, reason: Reason, message: String, help: &str) -> BuildGap {
        (self.object).lacks(reason, self.settings.written(), message, help)
    }

    fn note(&mut self, gap: BuildGap) {
        let gaps = &mut self.build_spec.missing;
        if !gaps.iter().any(|known| known.message == gap.message) {
            gaps.push(gap);
        }
    }

    /// Without some of its values, a release would mislead.
    fn lack(&mut self, missing: BuildGap) {
        self.note(missing);
        self.release
            .forgo_chart(self.resolver.context, self.build_spec);
    }

    fn with_environment(&self, text: &str) -> String {
        with_environment(text, self.object, self.settings.written())
    }
}

/// Whether it has a scheme of the plugin helm-secrets, such as `secrets://` or `secrets+age-import://`.
fn is_for_helm_secrets(name: &str) -> bool {
    let scheme = name.split_once("://").unwrap_or_default().0;
    matches!(
        scheme.split('+').next(),
        Some("secret" | "secrets" | "sops")
    )
}

/// Helm splits a value at commas, which Argo CD allows only in a list such as `{a,b}`.
fn with_commas_escaped(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.into();
    }
    value.replace("\\,", ",").replace(',', "\\,")
}
