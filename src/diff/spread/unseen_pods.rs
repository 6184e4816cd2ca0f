//! Budgets that select no Pod in the input, and so may guard those of a build that strew could not see.

use std::collections::BTreeSet;

use super::Comparison;
use crate::diff::{EffectGate, Impact, Side, Sides};
use crate::kube::{Amount, Budget, BudgetLimit};
use crate::spread::Evictions;

impl Comparison<'_> {
    pub(super) fn budgets_of_unseen_pods(&self, evictions: &Sides<Evictions>, impact: &mut Impact) {
        if !self.keeps_unseen_builds() {
            return;
        }
        for before in &self.scope.models.base.budgets {
            let mut later = self.scope.models.head.budgets.iter();
            let after = later
                .find(|after| (&after.namespace, &after.name) == (&before.namespace, &before.name));
            if after.is_some_and(|after| is_as_strict(before, after))
                || self.selects_a_pod(Side::Base, before, evictions)
                || after.is_some_and(|after| self.selects_a_pod(Side::Head, after, evictions))
            {
                continue;
            }
            let what = format!("the change to {}", before.describe());
            let why = "it may guard the Pods of a build that was not made in full; `strew targets` says why";
            impact.cannot_tell(&[EffectGate::Weaker], what, why);
        }
    }

    /// Whether there are builds whose Pods are not known, and the change removes none. A budget may go with its release.
    fn keeps_unseen_builds(&self) -> bool {
        let unseen = self.scope.models.each().map(|model| {
            let builds = model.manifests().builds.iter();
            let lacking = builds.filter(|built| built.lacks_objects() && !built.build.is_left_over);
            BTreeSet::from_iter(lacking.map(|built| &built.build.name))
        });
        !self.scope.models.head.target.is_whole
            && !unseen.base.is_empty()
            && unseen.base.is_subset(&unseen.head)
    }

    fn selects_a_pod(&self, side: Side, budget: &Budget, evictions: &Sides<Evictions>) -> bool {
        let sets = 0..self.scope.models[side].pods.len();
        let mut covers = sets.flat_map(|set| evictions[side].budgets_of(set));
        covers.any(|cover| cover.budget.at == budget.at)
    }
}

/// Whatever the number of Pods is.
fn is_as_strict(before: &Budget, after: &Budget) -> bool {
    let keeps_as_many = match (before.limit, after.limit) {
        (BudgetLimit::MinAvailable(before), BudgetLimit::MinAvailable(after)) => {
            is_at_most(before, after)
        }
        (BudgetLimit::MaxUnavailable(before), BudgetLimit::MaxUnavailable(after)) => {
            is_at_most(after, before)
        }
        (before, after) => before == after,
    };
    keeps_as_many && before.selector == after.selector
}

fn is_at_most(amount: Amount, most: Amount) -> bool {
    match (amount, most) {
        (Amount::Pods(amount), Amount::Pods(most))
        | (Amount::Percent(amount), Amount::Percent(most)) => amount <= most,
        _ => false,
    }
}
