//! Quorums that one zone can take with it.

use crate::kube::ZONE;
use crate::model::Model;
use crate::rules::Findings;
use crate::spread::{Basis, Quorum, SelectorIndex};
use crate::wording::{count, list};

rules! {
    /// A quorum that the loss of one zone can take with it.
    ///
    /// The zones are those that `strew spread` counts on, or else those that the voters' node rules list.
    /// No rule can keep a majority out of each of two zones; that takes three.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    version: 8.19.4
    ///    nodeSets:
    ///    - name: main
    ///      count: 3
    ///      zoneAwareness:
    /// -      zones: [a, b]
    /// +      zones: [a, b, c]
    /// ```
    QUORUM = "spread-quorum-lost-with-zone", Note;
}

pub(super) fn check(
    quorum: &Quorum,
    model: &Model,
    selectors: &SelectorIndex,
    findings: &mut Findings,
) {
    let sets = model.sets(&quorum.voters);
    let topology = model.topology(&sets, ZONE);
    if quorum.size(selectors.sets) < 2 || topology.basis() == Basis::Assumed {
        return;
    }
    let bounds = topology.worst_case(selectors).quorum(quorum);
    if bounds.exact && !bounds.lost_with.is_empty() {
        let message = format!(
            "{} needs {} of {}, and can lose that quorum with any of: {}",
            quorum.title,
            bounds.needed,
            count(bounds.masters, &quorum.noun),
            list(&bounds.lost_with)
        );
        findings
            .report(&QUORUM, sets[0].labels_at.clone(), message)
            .unless_held_back(sets.iter().map(|set| &set.at))
            .help("spread three or more voters over three zones, by a hard rule");
    }
}
