//! What a release tells its chart: `values`, `secrets` and `set`.

use serde_json::json;

use super::environment::tolerates_missing_files;
use super::reader::{ContentKind, StateReader, TextFile};
use super::release::HelmfileRelease;
use super::{refused, unknowns};
use crate::build::helm::encrypted_values;
use crate::build::spec::{ReleaseSource, SourcedNode, Values};
use crate::build::template::{edit_strings, unknown};
use crate::deployed::BuildGap;
use crate::kube::Unknown;
use crate::yaml::{Node, Value};

impl HelmfileRelease<'_> {
    /// Goes on after an entry that fails, so that the others still become layers, and gives the first failure.
    pub fn add_values(
        &self,
        reader: &mut StateReader,
        release: &mut ReleaseSource,
    ) -> Result<(), BuildGap> {
        let mut outcome = Ok(());
        for field in ["valuesTemplate", "values"] {
            for entry in self.fields.items(field) {
                match self.values_of(reader, entry, field == "valuesTemplate") {
                    Ok(values) => release.values.extend(values),
                    Err(gap) => outcome = outcome.and(Err(gap)),
                }
            }
        }
        for entry in self.fields.items("secrets") {
            self.note_secrets(reader, &entry);
        }
        for field in ["setTemplate", "set", "setString"] {
            for entry in self.fields.items(field) {
                release
                    .parameters
                    .extend(self.parameter(reader, entry, field)?);
            }
        }
        outcome
    }

    fn values_of(
        &self,
        reader: &mut StateReader,
        mut entry: SourcedNode,
        is_template: bool,
    ) -> Result<Vec<Values>, BuildGap> {
        if entry.node.is_map() {
            if is_template {
                self.render_strings(reader, &mut entry)?;
            }
            unknowns::settle(reader, &mut entry, "");
            return Ok(vec![Values::Inline(entry)]);
        }
        let Some(file) = self.file_named(reader, &entry)? else {
            return Ok(Vec::new());
        };
        if Unknown::is_encrypted(&file.text)
            || !(file.is_template() || unknowns::has_reference(&file.text))
        {
            return Ok(vec![Values::File(file.place)]);
        }
        let mut maps = self.maps_in(reader, &file)?;
        if maps.is_empty() {
            maps.push(SourcedNode {
                site: file.site(file.whole()),
                node: json!({}).into(),
            });
        }
        Ok(maps.into_iter().map(Values::Inline).collect())
    }

    /// The maps in a file of values or patches, each with all of the file for its place.
    pub fn maps_in(
        &self,
        reader: &mut StateReader,
        file: &TextFile,
    ) -> Result<Vec<SourcedNode>, BuildGap> {
        let mut maps = reader.maps_in(file, ContentKind::ChartValues, &self.data)?;
        for map in &mut maps {
            map.site = file.site(file.whole());
            unknowns::settle(reader, map, "");
        }
        Ok(maps)
    }

    /// The one file that an entry names. `None` if it is missing, and may be.
    pub fn file_named(
        &self,
        reader: &mut StateReader,
        entry: &SourcedNode,
    ) -> Result<Option<TextFile>, BuildGap> {
        if entry.node.str().is_none() {
            return Err(refused(&entry.site, "this entry must be a path or a map"));
        }
        let name = self.fields.text("valuesPathPrefix") + &self.render(reader, entry)?;
        let may_be_missing = tolerates_missing_files(&[&self.fields, &self.state.fields]);
        match &reader.files_named(&self.state.folder, &name, &entry.site, may_be_missing)?[..] {
            [] => Ok(None),
            [place] => reader.read(place, &entry.site).map(Some),
            _ => Err(refused(
                &entry.site,
                "a glob in a release may match only one file",
            )),
        }
    }

    /// Secrets that are missing, and may be, are as likely to be kept out of git as not to exist.
    fn note_secrets(&self, reader: &mut StateReader, entry: &SourcedNode) {
        let name = self
            .render(reader, entry)
            .unwrap_or_else(|_| entry.node.text().into());
        let name = unknown::with_stand_ins(&name);
        reader.add_gap(encrypted_values(&name, entry.site.clone()));
    }

    fn render_strings(
        &self,
        reader: &mut StateReader,
        map: &mut SourcedNode,
    ) -> Result<(), BuildGap> {
        let mut site = map.site.clone();
        edit_strings(&mut map.node, &mut |text, span| {
            site.span = span;
            let rendered = reader.render_text(text, &site, &self.state.folder, &self.data);
            rendered.map(Some)
        })
    }

    /// An entry of `set` as a list of one parameter. `None` if it has no value, since helmfile then passes no flag.
    fn parameter(
        &self,
        reader: &mut StateReader,
        mut entry: SourcedNode,
        field: &str,
    ) -> Result<Option<SourcedNode>, BuildGap> {
        if field == "setTemplate" {
            self.render_strings(reader, &mut entry)?;
        }
        let name = entry.node["name"].text().to_owned();
        unknowns::require_known(&name, "the name of this value", &entry.site)?;
        let value = entry.node["value"].scalar().unwrap_or_default();
        let is_file = value.is_empty() && !entry.node["file"].text().is_empty();
        if is_file {
            entry.node.slot("value").value = Value::Str(self.content_of(reader, &entry).into());
        }
        unknowns::settle(reader, &mut entry, &name);
        let items = entry.node["values"].scalars();
        let text = entry.node["value"].scalar().unwrap_or_default();
        let text = if is_file {
            text
        } else if !text.is_empty() {
            escape(&text)
        } else if !items.is_empty() {
            format!(
                "{{{}}}",
                Vec::from_iter(items.iter().map(|item| escape(item))).join(",")
            )
        } else {
            return Ok(None);
        };
        entry.node.slot("value").value = Value::Str(text.into());
        entry.node.slot("name").value = Value::Str(escape(&name).into());
        entry.node.slot("json").value = Value::Bool(is_file);
        entry.node.slot("forceString").value = Value::Bool(field == "setString");
        let mut list = Node::default();
        list.list().push(entry.node);
        Ok(Some(SourcedNode {
            site: entry.site,
            node: list,
        }))
    }

    /// That of the `file` of an entry of `set`, which is often a key that is not in git.
    fn content_of(&self, reader: &mut StateReader, entry: &SourcedNode) -> String {
        let place = self.state.folder.join(entry.node["file"].text());
        match reader.read(&place, &entry.site) {
            Ok(file) => file.text,
            Err(_) => unknown::mark("file"),
        }
    }
}

fn escape(text: &str) -> String {
    text.replace('{', "\\{")
        .replace('}', "\\}")
        .replace(',', "\\,")
}
