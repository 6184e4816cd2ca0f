//! One change cannot both bring a fault and silence it through `strew.yaml`, so gates also apply the base's checks.

use std::collections::BTreeMap;

use super::Sides;
use crate::config::Config;
use crate::rules::{self, Level, Rule, Severity};

/// The sections of `strew.yaml` in which the change leaves out something that the base checks.
pub fn loosened(configs: Sides<&Config>) -> Vec<&'static str> {
    let Sides { base, head } = configs;
    let mut excluded = head.exclude.patterns.iter();
    let sections = [
        (
            "exclude",
            excluded.any(|pattern| !base.exclude.patterns.contains(pattern)),
        ),
        (
            "rules",
            rules::all().any(|rule| severity(head, rule) < severity(base, rule)),
        ),
        ("require", !dropped_requirements(configs).is_empty()),
        ("build.enabled", base.build.enabled && !head.build.enabled),
    ];
    let changed = sections.into_iter().filter(|(_, is_looser)| *is_looser);
    changed.map(|(name, _)| name).collect()
}

/// The head's settings, with the checks of both sides. What both exclude is for the listing to tell.
pub fn with_checks_of_both(configs: Sides<&Config>) -> Config {
    let mut config = configs.head.clone();
    config.rules = stricter_levels(configs);
    config.build.enabled |= configs.base.build.enabled;
    for position in dropped_requirements(configs) {
        config.require.push(configs.base.require[position].clone());
    }
    config
}

/// Gives `config` the settings of `earlier` by which a change could hide a fault.
pub fn take_checks(config: &mut Config, earlier: Config) {
    if let Some(written) = config.written.as_object_mut() {
        for section in ["require", "hub"] {
            written.insert(section.into(), earlier.written[section].clone());
        }
    }
    config.exclude = earlier.exclude;
    config.rules = earlier.rules;
    config.require = earlier.require;
    config.hub = earlier.hub;
    config.build.enabled = earlier.build.enabled;
}

/// Each rule is as grave as the stricter side has it.
pub(super) fn stricter_levels(configs: Sides<&Config>) -> BTreeMap<String, Level> {
    let mut levels = BTreeMap::new();
    for rule in rules::all() {
        let gravity = configs.map(|config| {
            let has_default = !config.rules.contains_key(rule.name);
            (severity(config, rule), has_default)
        });
        let stricter = if gravity.base > gravity.head {
            configs.base
        } else {
            configs.head
        };
        if let Some(level) = stricter.rules.get(rule.name) {
            levels.insert(rule.name.to_owned(), *level);
        }
    }
    levels
}

/// `None` if the rule is ignored.
pub(super) fn severity(config: &Config, rule: &Rule) -> Option<Severity> {
    let level = config.rules.get(rule.name);
    level.map_or(Some(rule.severity), |level| level.severity())
}

/// The positions of those of the base that the head does not have word for word.
fn dropped_requirements(configs: Sides<&Config>) -> Vec<usize> {
    let written = configs.map(|config| {
        let list = config.written["require"].as_array();
        list.map(Vec::as_slice).unwrap_or_default()
    });
    let positions = 0..written.base.len();
    positions
        .filter(|at| !written.head.contains(&written.base[*at]))
        .collect()
}
