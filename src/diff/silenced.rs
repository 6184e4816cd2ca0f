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

/// The title of the object that a directive stands in.
fn owner(manifests: &Manifests, directive: &Directive) -> Option<(String, Option<String>)> {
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
    Some((
        object.title(),
        object.namespace.as_ref().map(ToString::to_string),
    ))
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
    let is_of_line = |directive: &Directive| matches!(directive.scope, SuppressionScope::Line(..));
    let mut stock = FxHashMap::<_, usize>::default();
    for directive in directives(base) {
        let key = (
            directive.rule,
            owner(base, &directive),
            is_of_line(&directive),
        );
        *stock.entry(key).or_default() += 1;
    }
    let mut found = Vec::new();
    for directive in directives(head) {
        let owner = owner(head, &directive);
        let key = (directive.rule, owner.clone(), is_of_line(&directive));
        if let Some(left @ 1..) = stock.get_mut(&key) {
            *left -= 1;
            continue;
        }
        let mut what = format!("`{}` is suppressed", directive.rule);
        if let Some((title, _)) = owner {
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
    let has_changed = |name: &&String| match name.as_str() {
        "exclude" | "rules" => false,
        "targets" => configs.map(targets).differ(),
        name => written.map(|sections| &sections[name]).differ(),
    };
    let changed = names.into_iter().filter(has_changed);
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
