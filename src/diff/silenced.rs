//! Ways in which a change quiets the checks on itself.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::{Sides, settings};
use crate::config::Config;
use crate::lint::Project;
use crate::lint::suppress::{Directive, SuppressionScope, directives};
use crate::manifests::Manifests;
use crate::rules;
use crate::yaml::Text;

#[derive(Serialize, JsonSchema)]
pub struct Silenced {
    pub kind: Silencing,
    pub what: String,
    pub file: Option<String>,
    pub line: Option<usize>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Silencing {
    Suppression,
    Exclusion,
    Severity,
    Configuration,
}

/// The title and namespace of the object that a directive stands in.
type Owner = (String, Option<Text>);

fn owner(manifests: &Manifests, directive: &Directive) -> Option<Owner> {
    let object = match directive.scope {
        SuppressionScope::Object(id) => &manifests[id],
        SuppressionScope::Line(_, start) => {
            let after = manifests.written().partition_point(|object| {
                (object.file, object.root.span.end) < (directive.file, start)
            });
            manifests
                .written()
                .get(after)
                .filter(|object| object.file == directive.file)?
        }
    };
    Some((object.title(), object.namespace.clone()))
}

/// What a directive is known by on both sides: its rule, its owner, and whether it is a comment.
fn key<'a>(manifests: &Manifests, directive: &Directive<'a>) -> (&'a str, Option<Owner>, bool) {
    let is_comment = matches!(directive.scope, SuppressionScope::Line(..));
    (directive.rule, owner(manifests, directive), is_comment)
}

pub(super) fn between(projects: Sides<&Project>) -> Vec<Silenced> {
    let manifests = projects.map(|project| &project.manifests);
    let mut found = suppressions(manifests);
    let old = BTreeSet::from_iter(&manifests.base.skipped_policies);
    for name in &manifests.head.skipped_policies {
        if !old.contains(name) {
            found.push(Silenced {
                kind: Silencing::Exclusion,
                what: "a file that names a policy says that strew generated it, so it is not read"
                    .into(),
                file: Some(name.clone()),
                line: Some(1),
            });
        }
    }
    let configs = projects.map(|project| &project.config);
    let file = configs.head.name.as_ref().or(configs.base.name.as_ref());
    for (kind, changes) in [
        (Silencing::Exclusion, exclusions(configs)),
        (Silencing::Severity, severities(configs)),
        (Silencing::Configuration, sections(configs)),
    ] {
        found.extend(changes.into_iter().map(|what| Silenced {
            kind,
            what,
            file: file.cloned(),
            line: None,
        }));
    }
    found
}

fn suppressions(Sides { base, head }: Sides<&Manifests>) -> Vec<Silenced> {
    let mut stock = FxHashMap::<_, usize>::default();
    for directive in directives(base) {
        *stock.entry(key(base, &directive)).or_default() += 1;
    }
    let mut found = Vec::new();
    for directive in directives(head) {
        let key = key(head, &directive);
        if let Some(left @ 1..) = stock.get_mut(&key) {
            *left -= 1;
            continue;
        }
        let mut what = format!("`{}` is suppressed", directive.rule);
        if let (_, Some((title, _)), _) = key {
            what += &format!(" in {title}");
        }
        let file = &head.files[directive.file];
        found.push(Silenced {
            kind: Silencing::Suppression,
            what,
            file: Some(file.name.clone()),
            line: Some(file.position(directive.span.start).0),
        });
    }
    found
}

fn exclusions(Sides { base, head }: Sides<&Config>) -> Vec<String> {
    let patterns = head.exclude.patterns.iter();
    patterns
        .filter(|pattern| !base.exclude.patterns.contains(pattern))
        .map(|pattern| format!("`{pattern}` is excluded"))
        .collect()
}

fn severities(configs: Sides<&Config>) -> Vec<String> {
    let mut lowered = Vec::new();
    for rule in rules::all() {
        let severity = configs.map(|config| settings::severity(config, rule));
        if severity.head < severity.base {
            let [from, to] =
                (severity.both()).map(|level| level.map_or("ignore", rules::Severity::name));
            lowered.push(format!("`{}` is lowered from {from} to {to}", rule.name));
        }
    }
    lowered
}

/// Any other section, so that one which is added later is not passed over.
fn sections(configs: Sides<&Config>) -> Vec<String> {
    let written = configs.map(|config| &config.written);
    let all = written.both().into_iter().filter_map(Json::as_object);
    let names = BTreeSet::from_iter(all.flat_map(|sections| sections.keys()));
    let changed = names.into_iter().filter(|name| match name.as_str() {
        "exclude" | "rules" => false,
        "targets" => configs.map(targets).differ(),
        name => written.map(|sections| &sections[name]).differ(),
    });
    changed
        .map(|name| format!("the `{name}` settings changed"))
        .collect()
}

/// The order of a target's patterns means nothing.
fn targets(config: &Config) -> Vec<(&String, BTreeSet<&String>)> {
    let targets = config.targets.iter();
    targets
        .map(|(name, globs)| (name, globs.patterns.iter().collect()))
        .collect()
}
