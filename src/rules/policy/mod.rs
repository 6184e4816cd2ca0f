//! Rules about cellcast objects.

mod cells;
mod claims;
mod expectations;
mod precedence;
mod reach;
mod selector;
mod subjects;
mod ttl;
pub(super) mod unseen;

pub use expectations::run as run_tests;

use super::{Findings, Rule, patches_of};
use crate::kube::{FolderScope, Location};
use crate::model::{Model, typed};
use crate::systems::Kind;
use crate::systems::cellcast::{Caller, EntryId, HubPolicy, Registry};
use crate::yaml::path;

pub(super) fn families() -> [&'static [&'static Rule]; 9] {
    [
        reach::RULES,
        subjects::RULES,
        claims::RULES,
        precedence::RULES,
        selector::RULES,
        ttl::RULES,
        unseen::RULES,
        cells::RULES,
        expectations::RULES,
    ]
}

/// One entry of a policy's `subjects`.
struct SubjectEntry<'a> {
    registry: &'a Registry,
    policy: &'a HubPolicy,
    caller: &'a Caller,
    /// `None` for an entry of a patch, which the registry does not hold.
    id: Option<EntryId>,
    at: Location,
}

impl SubjectEntry<'_> {
    fn claim_at(&self, key: &str) -> Location {
        self.at.join(&path!["claims", key])
    }
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for registry in &model.registries {
        for (at, policy) in registry.policies.iter().enumerate() {
            entries(registry, policy, Some(at), findings);
            selector::check(registry, policy, findings);
            ttl::check(registry, policy, findings);
        }
        precedence::check(registry, findings);
    }
    for id in patches_of(model, &[Kind::PlacementPolicy]) {
        unseen::nulls(id, findings);
        if let Some(patch) = typed(&model.target, id, FolderScope::default()).map(HubPolicy::new) {
            entries(model.registry(), &patch, None, findings);
            selector::check_terms(&patch, findings);
            ttl::check(model.registry(), &patch, findings);
        }
    }
    cells::check(model, findings);
    expectations::check(model, findings);
}

fn entries(registry: &Registry, policy: &HubPolicy, at: Option<usize>, findings: &mut Findings) {
    for (index, caller) in policy.entries.iter().enumerate() {
        // Without an issuer the entry is the schema's to report.
        if caller.issuer.is_empty() {
            continue;
        }
        let entry = SubjectEntry {
            registry,
            policy,
            caller,
            id: at.map(|at| (at, index)),
            at: policy.object.at(path!["subjects", index]),
        };
        let has_faulty_subject = subjects::check(&entry, findings);
        let has_faulty_claim = claims::check(&entry, findings);
        // An entry that matches nobody lets nobody in.
        let matches_nobody = has_faulty_subject || has_faulty_claim;
        if !matches_nobody || caller.specificity() == 0 {
            reach::check(&entry, findings);
        }
        subjects::legacy(&entry, findings);
    }
}
