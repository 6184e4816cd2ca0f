//! The `git` generator: a row for each folder, or for each object in a file.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Generators, Rows};
use crate::build::files::RootedPath;
use crate::build::first_document;
use crate::build::gitops::argo::dialect::normalize;
use crate::build::gitops::argo::row::{GeneratorRow, Parameters};
use crate::build::gitops::argo::source;
use crate::build::gitops::argo::template::SetSyntax;
use crate::build::gitops::object::stated;
use crate::build::globs::{GlobDialect, GoGlob};
use crate::deployed::{BuildGap, SourceSpan, Text};
use crate::paths::show;
use crate::yaml::Node;

impl Generators<'_> {
    pub(super) fn git(&mut self, fields: &Node) -> Rows {
        let mut entries = fields["directories"].items().iter();
        if let Some(entry) = entries
            .find(|entry| GoGlob::new(entry["path"].text(), GlobDialect::PathMatch).is_none())
        {
            return Err(self.refused(entry, "this `path` is no glob"));
        }
        // A misspelt field has its gap already.
        let is_empty =
            fields["directories"].items().is_empty() && fields["files"].items().is_empty();
        if is_empty && self.doubts.is_empty() {
            return Err(self.refused(fields, "a `git` generator needs `directories` or `files`"));
        }
        let checkout = source::check_out(self.resolver, self.set, fields, &fields["revision"])?;
        self.doubts.extend(checkout.doubt);
        let root = &checkout.root;
        let mut rows = Vec::new();
        for folder in self.folders(root, &fields["directories"]) {
            rows.push(GeneratorRow::of(
                self.path_parameters(fields, &folder, None),
            ));
        }
        // Argo CD reads `files` only where there are no `directories`.
        if fields["directories"].items().is_empty() {
            for name in self.files(root, &fields["files"])? {
                rows.extend(self.rows_of_file(fields, root, &name)?);
            }
        }
        self.with_values(rows, fields)
    }

    fn folders(&self, root: &RootedPath, entries: &Node) -> BTreeSet<String> {
        let files = &self.resolver.context.files;
        let mut folders = BTreeSet::new();
        for pattern in patterns(entries, false) {
            for place in self.resolver.context.expand(root, pattern) {
                let name = show(place.path.strip_prefix(&root.path).unwrap_or(&place.path));
                let is_hidden = name.split('/').any(|part| part.starts_with('.'));
                let is_folder = !files.is_link(&place.path) && files.folder(&place).is_ok();
                if is_folder && !is_hidden && is_match(pattern, GlobDialect::PathMatch, &name) {
                    folders.insert(name);
                }
            }
        }
        for pattern in patterns(entries, true) {
            folders.retain(|name| !is_match(pattern, GlobDialect::PathMatch, name));
        }
        folders
    }

    fn files(&self, root: &RootedPath, entries: &Node) -> Result<BTreeSet<String>, BuildGap> {
        let context = self.resolver.context;
        let mut names = BTreeSet::new();
        for pattern in patterns(entries, false) {
            let pattern = pattern.trim_start_matches("./");
            let found = context.files_matching(root, pattern, GlobDialect::GitPathspec);
            names.extend(
                found.map_err(|cause| self.refused(entries, &format!("{pattern} {cause}")))?,
            );
        }
        for pattern in patterns(entries, true) {
            let pattern = pattern.trim_start_matches("./");
            names.retain(|name| !is_match(pattern, GlobDialect::GitPathspec, name));
        }
        Ok(names)
    }

    fn rows_of_file(&self, fields: &Node, root: &RootedPath, name: &str) -> Rows {
        let (path, file) = (self.resolver.context.files.read(&root.join(name)))
            .map_err(|cause| self.refused(fields, &format!("{name} {cause}")))?;
        let content = first_document(&file.text())
            .map_err(|cause| self.refused(fields, &format!("{name} does not parse: {cause}")))?;
        let objects = if content.is_list() {
            content.items()
        } else {
            std::slice::from_ref(&content)
        };
        let (folder, file_name) = name.rsplit_once('/').unwrap_or((".", name));
        let mut rows = Vec::new();
        for object in objects {
            if !object.is_map() && !object.is_null() {
                return Err(self.refused(fields, &format!("{name} holds {}", object.type_name())));
            }
            let site = SourceSpan {
                text: Text::File(path.clone()),
                span: object.span,
            };
            let mut row = self.row_at(object.data(), &site);
            row.parameters
                .extend(self.path_parameters(fields, folder, Some(file_name)));
            rows.push(row);
        }
        Ok(rows)
    }

    fn path_parameters(&self, fields: &Node, folder: &str, file: Option<&str>) -> Parameters {
        let segments: Vec<_> = folder.split('/').collect();
        let basename = segments.last().copied().unwrap_or_default();
        let mut about = json!({"basename": basename, "basenameNormalized": normalize(basename)});
        if let Some(file) = file {
            about["filename"] = file.into();
            about["filenameNormalized"] = normalize(file).into();
        }
        let mut parameters = json!({});
        if self.syntax == SetSyntax::Plain {
            parameters = self.syntax.parameters(json!({"path": about})).into();
            for (index, segment) in segments.iter().enumerate() {
                parameters[format!("path[{index}]")] = (*segment).into();
            }
            parameters["path"] = folder.into();
        } else {
            about["segments"] = segments.into();
            about["path"] = folder.into();
            parameters["path"] = about;
        }
        self.syntax
            .parameters(match stated(&fields["pathParamPrefix"]) {
                Some(prefix) => json!({prefix: parameters}),
                None => parameters,
            })
    }
}

fn patterns(entries: &Node, excluding: bool) -> impl Iterator<Item = &str> {
    let entries = entries.items().iter();
    entries
        .filter(move |entry| (entry["exclude"].bool() == Some(true)) == excluding)
        .map(|entry| entry["path"].text())
}

fn is_match(pattern: &str, dialect: GlobDialect, name: &str) -> bool {
    GoGlob::new(pattern, dialect).is_some_and(|glob| glob.is_match(name))
}
