//! Placement in an environment's values reaches no chart unless a template passes it on. What none does is a gap.

use std::collections::{BTreeMap, HashSet};

use super::lacks;
use super::spec::of_gaps;
use crate::build::BuildContext;
use crate::build::spec::{BuildSource, BuildSpec, BuildStep, SourcedNode, Values};
use crate::deployed::Text;
use crate::gap::Reason;
use crate::kube::placement::TOPOLOGY_KEY;
use crate::secrets::scalars_in;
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
    let mut gaps = BTreeMap::<_, Vec<_>>::new();
    let mut seen = HashSet::new();
    for rule in rules.iter().filter(|rule| seen.insert(&rule.site)) {
        let mut scalars = HashSet::new();
        add_scalars(&rule.node, &mut scalars);
        if let Text::File(path) = &rule.site.text
            && context.is_of_revision(path)
            && !given.iter().any(|given| scalars.is_subset(given))
        {
            let message = "this rule is in an environment's values, and no template passes it on to a release";
            let help = "pass it on in a release's `values`, or remove it";
            let gap = lacks(Reason::Unused, &rule.site, message, help);
            gaps.entry(path).or_default().push(gap);
        }
    }
    let gaps = gaps.into_iter();
    Vec::from_iter(gaps.filter_map(|(path, gaps)| of_gaps(context, path, gaps)))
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
    let roots = Documents::new(text).filter_map(|document| document.root.ok());
    scalars.extend(roots.flat_map(|root| scalars_in(&root)));
}

/// Some charts take their rules as a string of YAML.
fn add_scalars(root: &Node, scalars: &mut HashSet<String>) {
    for scalar in scalars_in(root) {
        if scalar.contains(TOPOLOGY_KEY) {
            add_scalars_of_text(&scalar, scalars);
        }
        scalars.insert(scalar);
    }
}
