//! Pods of a snapshot that are no longer where their rules would put them.

use super::node_fit::node_rules_at;
use crate::kube::{Location, PodSet, ZONE};
use crate::model::Model;
use crate::rules::Findings;
use crate::rules::domains::domain_noun;
use crate::spread::{PodDrift, SelectorIndex};
use crate::wording::count;

rules! {
    /// Pods in a dump of a cluster that have drifted from their rule.
    ///
    /// The scheduler applies a rule once, when it places a Pod. Nodes that come later, a rollout, a scale-down or a
    /// changed label can leave the Pods beyond their `maxSkew`, together under an anti-affinity, or on a node that they
    /// no longer select, and nothing moves them back. Under a soft rule this is a note.
    ///
    /// ```diff
    ///  kind: Node
    ///  status: {}
    ///  metadata: {name: one, labels: {disk: slow}}
    ///  ---
    ///  kind: Node
    ///  status: {}
    ///  metadata: {name: two, labels: {disk: fast}}
    ///  ---
    ///  kind: Pod
    ///  spec:
    ///    nodeSelector: {disk: fast}
    /// -  nodeName: one
    /// +  nodeName: two
    ///  status: {phase: Running}
    /// ```
    DRIFTED = "spread-pods-drifted", Warning;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let Some(snapshot) = model.topology(&[], ZONE).snapshot() else {
        return;
    };
    let selectors = SelectorIndex::new(&snapshot.sets);
    let mut owners = vec![None; snapshot.workloads.len()];
    for set in &model.pods {
        for workload in &set.observed {
            owners[*workload] = Some(set);
        }
    }
    for (at, workload) in snapshot.workloads.iter().enumerate() {
        if let Some(drift) = snapshot.drift(&selectors, at) {
            // The owner's template is what a person can change. Without it, a Pod shows the rule.
            let set = owners[at].unwrap_or(&snapshot.sets[workload.sets[0]]);
            report(&workload.title(), set, &drift, findings);
        }
    }
}

fn report(name: &str, set: &PodSet, drift: &PodDrift, findings: &mut Findings) {
    let cause = match drift {
        PodDrift::Skew {
            constraint,
            fullest,
            emptiest,
        } => format!(
            "{} `{}` has {} and `{}` has {}, beyond `maxSkew: {}`",
            domain_noun(&constraint.key),
            fullest.0,
            count(fullest.1, "Pod"),
            emptiest.0,
            emptiest.1,
            constraint.max_skew
        ),
        PodDrift::Together {
            term,
            domain: (domain, pods),
        } => {
            let noun = domain_noun(&term.key);
            format!("{noun} `{domain}` has {pods} Pods that its anti-affinity keeps apart")
        }
        PodDrift::Unselected(node) => {
            format!("a Pod is on `{}`, which it does not select", node.name)
        }
    };
    let message = format!("{name} has drifted from its rule: {cause}");
    findings
        .report(&DRIFTED, rule_at(set, drift).clone(), message)
        .note_if(matches!(drift, PodDrift::Skew { constraint, .. } if !constraint.hard))
        .help(
            "evict the Pods that are out of place, one at a time, so that they are scheduled anew",
        );
}

fn rule_at<'a>(set: &'a PodSet, drift: &PodDrift) -> &'a Location {
    let found = match drift {
        PodDrift::Skew { constraint, .. } => {
            let mut own = set.constraints.iter();
            own.find(|own| own.key == constraint.key && own.hard == constraint.hard)
                .map(|own| &own.at)
        }
        PodDrift::Together { term, .. } => set
            .anti_affinities()
            .find(|own| own.key == term.key)
            .map(|own| &own.at),
        PodDrift::Unselected(_) => node_rules_at(set),
    };
    found.unwrap_or(&set.at)
}
