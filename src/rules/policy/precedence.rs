//! Policies that compete for a caller. Exactly one governs; there is no union and no second try.

use crate::rules::{Findings, Rule};
use crate::systems::cellcast::{EntryId, Registry};

rules! {
    /// An entry that never governs, because another policy wins all of its callers.
    ///
    /// An entry scores one for a subject and one for each claim, so two claims outrank an exact subject. Of equal scores
    /// the first name wins.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  metadata:
    ///    name: deploy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    ///        claims:
    ///          repository: acme/shop
    ///          ref: refs/heads/main
    ///  ---
    ///  kind: PlacementPolicy
    ///  metadata:
    ///    name: smoke
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: qa
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    /// -      subject: repo:acme@41/shop@7001:ref:refs/heads/main
    /// +      subject: repo:acme@41/shop@7001:ref:refs/heads/qa
    /// ```
    SHADOWED = "policy-shadowed", Warning;

    /// Two policies that match some caller equally well.
    ///
    /// The first name wins, and the hub says so only in its log. Renaming a policy would change who reaches what.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  metadata:
    ///    name: main
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    ///        claims:
    ///          repository: acme/shop
    ///          ref: refs/heads/main
    ///  ---
    ///  kind: PlacementPolicy
    ///  metadata:
    ///    name: qa
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: qa
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    ///        claims:
    ///          repository: acme/shop
    ///          environment: qa
    /// +        ref: refs/heads/main
    /// ```
    TIED = "policy-tied", Warning;
}

pub(super) fn check(registry: &Registry, findings: &mut Findings) {
    for loser in registry.entry_ids() {
        let lost = registry.policies[loser.0].name();
        if let Some(winner) = registry.shadowed_by(loser) {
            let won = registry.policies[winner.0].name();
            let message =
                format!("this entry of {lost} never governs: {won} matches the same callers");
            report(registry, &SHADOWED, [loser, winner], message, findings);
        } else if let Some(winner) = registry.loses_tie_to(loser) {
            let won = registry.policies[winner.0].name();
            let message =
                format!("a caller that matches both {lost} and {won} is governed by {won}");
            report(registry, &TIED, [loser, winner], message, findings);
        }
    }
}

fn report(
    registry: &Registry,
    rule: &'static Rule,
    [loser, winner]: [EntryId; 2],
    message: String,
    findings: &mut Findings,
) {
    let [own, theirs] = [loser, winner].map(|id| registry.entry(id).specificity());
    let why = if own == theirs {
        format!("both score {own}, and its name comes first")
    } else {
        format!("it scores {theirs} against {own}")
    };
    findings
        .report(rule, registry.entry_at(loser), message)
        .related(&registry.entry_at(winner), format!("this wins: {why}"))
        .help(
            "one caller gets one policy: merge the two, or make this entry tell its callers apart",
        );
}
