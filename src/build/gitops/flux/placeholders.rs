//! A `${...}` that is left in a release's values.
//!
//! One that the chart only prints is met by the rules. But a chart may compute with one, or branch on it, and then
//! nothing in its output shows that it is not known.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Reconciliation;
use crate::build::files::RootedPath;
use crate::build::spec::{ReleaseSource, SourcedNode};
use crate::build::{BuildContext, first_document};
use crate::deployed::BuildGap;
use crate::kube::Unknown;
use crate::kube::placement::{self, Bearing};
use crate::yaml::{Node, Path};

/// A template's `eq` or `ne`, with the path of the value that it tests.
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\b(?:eq|ne) +(?:"[^"]*" +)?\(?\$?\.Values\.([\w.]+)"#)
        .expect("the pattern is valid")
});

impl Reconciliation<'_> {
    /// Adds a gap for each one in a layer of values that may decide what the chart renders.
    pub(super) fn note_placeholders(&mut self, release: &ReleaseSource, layer: &SourcedNode) {
        let mut values = layer.node.clone();
        if let Some(parsed) = layer.node.str().and_then(|text| first_document(text).ok()) {
            values = parsed;
            values.map_spans(&|_| layer.site.span);
        }
        let (context, title) = (self.resolver.context, &self.build.name);
        values.walk(&mut Path::default(), &mut |path, node| {
            if let Some(name) = Unknown::names_in(node.text()).next()
                && (is_named_as_decisive(path)
                    || (release.chart.iter()).any(|chart| is_switch(context, chart, path, node)))
            {
                let place = match path.steps() {
                    [] => format!("the values of {title} rest"),
                    _ => format!("`{path}` of {title} rests"),
                };
                let variable = Unknown::stand_in(name);
                let message = format!("{place} on `{variable}`, whose value is not known");
                let gap = BuildGap::for_variable(layer.part(node).site, message);
                self.build.missing.push(gap);
            }
            true
        });
    }
}

/// The fields of a Pod are printed as they are, but a count or a chart's own word for placement is not.
fn is_named_as_decisive(path: &Path) -> bool {
    let key = path.field();
    let is_printed = placement::field(key).is_some_and(|field| field.bears_on != Bearing::Count);
    path.steps().is_empty() || key == "enabled" || (placement::is_named_in(key) && !is_printed)
}

/// Whether the chart has `true` or `false` for it, or compares it with something.
fn is_switch(context: &BuildContext, chart: &RootedPath, path: &Path, value: &Node) -> bool {
    let is_whole = value.text().starts_with('$') && value.text().ends_with('}');
    if !is_whole {
        return false;
    }
    let defaults = context.document_in(&chart.join("values.yaml"));
    if defaults.at(path).and_then(Node::bool).is_some() {
        return true;
    }
    let (folder, path) = (chart.join("templates"), path.to_string());
    let names = context.files.below(&folder).unwrap_or_default();
    names.iter().any(|name| {
        let text = context.text_in(&folder.join(name));
        text.contains(&path) && COMPARISON.captures_iter(&text).any(|test| test[1] == path)
    })
}
