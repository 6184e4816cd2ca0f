//! The generators of an ApplicationSet: those whose rows are written out, and those that combine others.

mod clusters;
mod git;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value as Json, json};

use super::fields::{unknown_generator_fields, unknown_selector_fields};
use super::row::{GeneratorRow, flatten};
use super::template::{SetSyntax, refusal};
use crate::build::first_document;
use crate::build::gitops::object::GitOpsObject;
use crate::build::gitops::resolver::Resolver;
use crate::build::template::MissingKey;
use crate::deployed::{BuildGap, BuildLayer, LayerRole, SourceSpan, Text};
use crate::gap::{Reason, Setting};
use crate::kube::{LabelSelector, LabelTest, Labels, Selector, SelectorTerm};
use crate::yaml::Node;

/// A matrix multiplies them.
const MAX_ROWS: usize = 5_000;
/// Argo CD allows a matrix or a merge within another, and no deeper.
const MAX_NESTING: usize = 2;

type Rows = Result<Vec<GeneratorRow>, BuildGap>;

pub struct Generators<'a> {
    resolver: &'a Resolver<'a>,
    set: &'a GitOpsObject,
    syntax: SetSyntax,
    nesting: usize,
    /// What makes the rows unsure, though there are some.
    pub doubts: Vec<BuildGap>,
}

impl<'a> Generators<'a> {
    pub fn new(resolver: &'a Resolver<'a>, set: &'a GitOpsObject, syntax: SetSyntax) -> Self {
        Self {
            resolver,
            set,
            syntax,
            nesting: 0,
            doubts: Vec::new(),
        }
    }

    pub fn rows(&mut self, generator: &Node) -> Rows {
        let mut kinds = Vec::from_iter(generator.entries());
        kinds.retain(|entry| entry.key != "selector" && !entry.value.is_null());
        if kinds.is_empty() {
            return Err(self.refused(generator, "a generator is empty"));
        }
        let mut rows = Vec::new();
        for entry in kinds {
            self.doubts
                .extend(unknown_generator_fields(self.set, entry));
            rows.extend(self.rows_of_kind(generator, &entry.key, &entry.value)?);
        }
        let terms = self.terms_of(&generator["selector"])?;
        if !terms.is_empty() {
            rows.retain(|row| all_hold(&terms, &flatten(&row.parameters)));
        }
        Ok(rows)
    }

    fn rows_of_kind(&mut self, generator: &Node, kind: &str, fields: &Node) -> Rows {
        match kind {
            "list" => self.list(fields),
            "git" => self.git(fields),
            "clusters" => self.clusters(generator, fields),
            "plugin" => self.plugin(generator, fields),
            "matrix" => self.nested(fields, Self::matrix),
            "merge" => self.nested(fields, Self::merge),
            other => {
                let message =
                    format!("the rows of a `{other}` generator are known only to Argo CD");
                let help = "list the releases under `build.releases`, and accept this gap with a suppression comment";
                Err(self.set.lacks(Reason::NotOffline, generator, message, help))
            }
        }
    }

    fn refused(&self, at: &Node, cause: &str) -> BuildGap {
        let message = format!("{} cannot be expanded: {cause}", self.set.title());
        self.set
            .lacks(Reason::BuildFailed, at, message, "mend the generator")
    }

    /// A selector's terms. Unlike those for labels, they may name any text, such as a URL.
    fn terms_of(&mut self, written: &Node) -> Result<Vec<SelectorTerm>, BuildGap> {
        self.doubts
            .extend(unknown_selector_fields(self.set, written));
        let selector = LabelSelector::read(written);
        let equal = Selector::of(selector.match_labels.as_ref().unwrap_or(&Labels::new()));
        let mut terms = equal.terms().to_vec();
        for expression in selector.match_expressions.iter().flatten() {
            let values = expression.values.as_deref().unwrap_or_default();
            terms.push(SelectorTerm {
                key: expression.key.clone(),
                test: LabelTest::new(&expression.operator, values)
                    .ok_or_else(|| self.refused(written, "a selector has an unknown operator"))?,
            });
        }
        Ok(terms)
    }

    /// A row whose parameters are written at `site`.
    fn row_at(&self, parameters: Json, site: &SourceSpan) -> GeneratorRow {
        let mut row = GeneratorRow::of(self.syntax.parameters(parameters));
        if let Text::File(path) = &site.text {
            if !self.resolver.context.is_of_revision(path) {
                return row;
            }
            if site.text != self.set.text {
                row.reads.push(path.clone());
            }
        }
        row.layers.push(BuildLayer {
            role: LayerRole::Element,
            site: site.clone(),
        });
        row
    }

    fn list(&self, fields: &Node) -> Rows {
        let mut rows = Vec::new();
        for element in fields["elements"].items() {
            if self.syntax == SetSyntax::Plain && !holds_only_strings(element) {
                let cause = "without `goTemplate`, each value of an element must be a string";
                return Err(self.refused(element, cause));
            }
            rows.push(self.row_at(element.data(), &self.set.site(element)));
        }
        let more = &fields["elementsYaml"];
        let elements = first_document(more.text()).map_err(|cause| self.refused(more, &cause))?;
        if !elements.is_null() && !elements.is_list() {
            return Err(self.refused(more, "`elementsYaml` is not a list"));
        }
        for element in elements.items() {
            rows.push(self.row_at(element.data(), &self.set.site(more)));
        }
        Ok(rows)
    }

    fn plugin(&self, generator: &Node, fields: &Node) -> Rows {
        let name = fields["configMapRef"]["name"].text();
        let Some(stated) = self.resolver.context.options.settings.generators.get(name) else {
            let message = format!("the rows of the plugin `{name}` are known only to Argo CD");
            let help = format!("list them under `build.generators.{name}` in strew.yaml");
            return Err(self
                .set
                .lacks(Reason::NotOffline, generator, message, &help)
                .closed_by(Setting::Generator(name.into())));
        };
        let input = json!({"input": {"parameters": fields["input"]["parameters"]}});
        let mut rows = Vec::new();
        for written in stated {
            let mut row = self.row_at(written.parameters.clone(), &written.site);
            if self.syntax != SetSyntax::Plain {
                row.parameters.insert("generator".into(), input.clone());
            }
            rows.push(row);
        }
        self.with_values(rows, fields)
    }

    /// A generator's `values` are templates, filled from the rest of the row.
    fn with_values(&self, mut rows: Vec<GeneratorRow>, fields: &Node) -> Rows {
        let written = &fields["values"];
        if written.entries().is_empty() {
            return Ok(rows);
        }
        for row in &mut rows {
            let mut values = written.clone();
            let rendered = self.syntax.render_node(&mut values, row);
            rendered.map_err(|cause| refusal(self.set, written, &cause))?;
            row.parameters
                .extend(self.syntax.parameters(json!({"values": values})));
            row.string_maps.push("/values".into());
            row.layers
                .push(self.set.sourced(written).layer(LayerRole::Element));
        }
        Ok(rows)
    }

    fn nested(&mut self, fields: &Node, combine: fn(&mut Self, &Node) -> Rows) -> Rows {
        if self.nesting == MAX_NESTING {
            return Err(self.refused(fields, "its generators are nested too deeply"));
        }
        self.nesting += 1;
        let rows = combine(self, fields);
        self.nesting -= 1;
        rows
    }

    fn matrix(&mut self, fields: &Node) -> Rows {
        let [first, second] = fields["generators"].items() else {
            return Err(self.refused(fields, "a matrix takes exactly two generators"));
        };
        let mut rows = Vec::new();
        for left in self.rows(first)? {
            let mut filled = second.clone();
            self.fill(&mut filled, &left)
                .map_err(|cause| refusal(self.set, second, &cause))?;
            for right in self.rows(&filled)? {
                if self.syntax == SetSyntax::Plain && conflict(&left, &right) {
                    let cause = "both generators of a matrix set one parameter";
                    return Err(self.refused(fields, cause));
                }
                rows.push(right.overlay(&left));
            }
            if rows.len() > MAX_ROWS {
                let cause = format!("a matrix has more than {MAX_ROWS} rows");
                return Err(self.refused(fields, &cause));
            }
        }
        Ok(rows)
    }

    /// Puts a row of a matrix's first generator into its second. One of its `values` that needs the second's own
    /// parameters is left to be filled later.
    fn fill(&self, generator: &mut Node, row: &GeneratorRow) -> Result<(), String> {
        let strict = match self.syntax {
            SetSyntax::Plain => SetSyntax::Plain,
            SetSyntax::Go(_) => SetSyntax::Go(MissingKey::Error),
        };
        let mut values = Vec::new();
        for kind in ["git", "clusters", "plugin"] {
            if generator[kind]["values"].is_map() {
                values.push((kind, std::mem::take(generator.slot(kind).slot("values"))));
            }
        }
        self.syntax.render_node(generator, row)?;
        for (kind, mut filled) in values {
            for entry in filled.clone().entries() {
                if let Ok(text) = strict.render(entry.value.text(), row) {
                    filled.slot(&entry.key).value = crate::yaml::Value::Str(text.into());
                }
            }
            *generator.slot(kind).slot("values") = filled;
        }
        Ok(())
    }

    fn merge(&mut self, fields: &Node) -> Rows {
        let keys = fields["mergeKeys"].scalars();
        let generators = fields["generators"].items();
        if generators.len() < 2 || keys.is_empty() {
            return Err(self.refused(fields, "a merge needs two generators and `mergeKeys`"));
        }
        let mut rows = self.rows(&generators[0])?;
        let positions = self.positions_by_key(&rows, &keys, &generators[0])?;
        for generator in &generators[1..] {
            let overrides = self.rows(generator)?;
            for (key, at) in self.positions_by_key(&overrides, &keys, generator)? {
                if let Some(&position) = positions.get(&key) {
                    rows[position] = std::mem::take(&mut rows[position]).overlay(&overrides[at]);
                }
            }
        }
        Ok(rows)
    }

    fn positions_by_key(
        &self,
        rows: &[GeneratorRow],
        keys: &[String],
        generator: &Node,
    ) -> Result<HashMap<Vec<Option<Json>>, usize>, BuildGap> {
        let mut positions = HashMap::new();
        for (position, row) in rows.iter().enumerate() {
            let key = keys.iter().map(|key| row.parameters.get(key).cloned());
            if positions.insert(key.collect(), position).is_some() {
                return Err(self.refused(generator, "two rows have the same `mergeKeys`"));
            }
        }
        Ok(positions)
    }
}

fn all_hold(terms: &[SelectorTerm], labels: &BTreeMap<String, String>) -> bool {
    terms.iter().all(|term| term.holds(labels))
}

fn holds_only_strings(element: &Node) -> bool {
    let own = element.entries().iter();
    let own = own.filter(|entry| entry.key != "values" || !entry.value.is_map());
    let mut entries = own.chain(element["values"].entries());
    element["values"].str().is_none() && entries.all(|entry| entry.value.str().is_some())
}

fn conflict(left: &GeneratorRow, right: &GeneratorRow) -> bool {
    let (mut ours, theirs) = (left.parameters.iter(), &right.parameters);
    ours.any(|(key, value)| theirs.get(key).is_some_and(|other| other != value))
}
