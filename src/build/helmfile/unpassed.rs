//! Placement in an environment's values reaches no chart unless a template passes it on. What none does is a gap.

use std::collections::HashSet;

use super::lacks;
use super::spec::STATE;
use crate::build::BuildContext;
use crate::build::spec::{BuildSource, BuildSpec, BuildStep, SourcedNode, Values};
use crate::deployed::Text;
use crate::gap::Reason;
use crate::kube::placement::TOPOLOGY_KEY;
use crate::yaml::{Documents, Node, Path};

/// The constraints and the terms of Pod affinities in some values, each with its path.
pub fn rules_in(values: &SourcedNode) -> Vec<(Path, SourcedNode)> {
    let mut rules = Vec::new();
    values.node.walk(&mut Path::default(), &mut |path, node| {
        if node[TOPOLOGY_KEY].str().is_some() && node.entries().len() > 1 {
            rules.push((path.clone(), values.part(node)));
        }
        true
    });
    rules
}

/// One build spec, with nothing to build, for each file that has such a rule. A template may pass one on field by field,
/// so it counts as passed if one release is given all of its scalars.
pub fn specs(
    context: &BuildContext,
    rules: &[&SourcedNode],
    releases: &[BuildSpec],
) -> Vec<BuildSpec> {
    if rules.is_empty() {
        return Vec::new();
    }
    let given = Vec::from_iter(releases.iter().map(scalars_given));
    let mut specs: Vec<BuildSpec> = Vec::new();
    let mut seen = HashSet::new();
    for rule in rules.iter().filter(|rule| seen.insert(&rule.site)) {
        let mut scalars = HashSet::new();
        add_scalars(&rule.node, &mut scalars);
        let Text::File(path) = &rule.site.text else {
            continue;
        };
        if !context.is_of_revision(path) || given.iter().any(|given| scalars.is_subset(given)) {
            continue;
        }
        let message =
            "this rule is in an environment's values, and no template passes it on to a release";
        let help = "pass it on in a release's `values`, or remove it";
        let gap = lacks(Reason::Unused, &rule.site, message, help);
        match specs.iter_mut().find(|spec| spec.root == *path) {
            Some(spec) => spec.missing.push(gap),
            None => specs.push(BuildSpec {
                missing: vec![gap],
                ..BuildSpec::new(context.show(path), path.clone(), STATE, rule.site.clone())
            }),
        }
    }
    specs
}

/// Those in all that a template may have written for a release.
fn scalars_given(spec: &BuildSpec) -> HashSet<String> {
    let mut scalars = HashSet::new();
    for source in &spec.sources {
        match source {
            BuildSource::Release(release) => {
                for values in &release.values {
                    if let Values::Inline(values) = values {
                        add_scalars(&values.node, &mut scalars);
                    }
                }
                for parameters in &release.parameters {
                    add_scalars(&parameters.node, &mut scalars);
                }
            }
            BuildSource::Rendered(stream) => add_scalars_of_text(stream, &mut scalars),
            BuildSource::Kustomization(_) | BuildSource::Files(_) => {}
        }
    }
    for step in &spec.steps {
        if let BuildStep::Kustomize(fields) = step {
            add_scalars(&fields.node, &mut scalars);
        }
    }
    scalars
}

fn add_scalars_of_text(text: &str, scalars: &mut HashSet<String>) {
    for root in Documents::new(text).filter_map(|document| document.root.ok()) {
        root.walk(&mut Path::default(), &mut |_, node| {
            scalars.extend(node.scalar());
            true
        });
    }
}

/// Some charts take their rules as a string of YAML.
fn add_scalars(root: &Node, scalars: &mut HashSet<String>) {
    root.walk(&mut Path::default(), &mut |_, node| {
        scalars.extend(node.scalar());
        if node.text().contains(TOPOLOGY_KEY) {
            add_scalars_of_text(node.text(), scalars);
        }
        true
    });
}
