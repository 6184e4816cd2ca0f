//! Entries that let in more than was meant.

use super::SubjectEntry;
use crate::rules::Findings;
use crate::rules::stray_keys::{help_for_stray, stray_key};
use crate::systems::cellcast::subject::{
    BUILDKITE, GITHUB, GitHubSubject, Platform, SubjectContext,
};
use crate::systems::cellcast::{Lane, Provider, names_production};
use crate::wording::code_list;
use crate::yaml::{Entry, Node, path};

rules! {
    /// A subject that names only an issuer.
    ///
    /// It admits every token that the issuer signs: on a CI platform, every repository there. An empty `subject`, empty
    /// `claims`, a null that `kubectl apply` drops and a misspelt key all come to the same.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    /// +      claims:
    /// +        repository: acme/shop
    /// ```
    ISSUER_ONLY = "policy-issuer-only", Error;

    /// Claims that do not say whose pipeline it is.
    ///
    /// Anyone on GitHub can name a branch `main` or an environment `prod`, and anyone on Buildkite can name a pipeline.
    /// `job_workflow_ref` alone is a warning: it names the workflow that is called, not who calls it. So is an entry on
    /// an issuer that serves a single enterprise.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    ///        claims:
    ///          ref: refs/heads/main
    /// +        repository: acme/shop
    /// ```
    NO_TENANT = "policy-no-tenant", Error;

    /// Pull requests, or any branch of a repository, that can reach production.
    ///
    /// Production means cells whose `env` or `environment` label is `prod` or `production`. A cell is named only if a
    /// placement on it would succeed today.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: prod
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    ///        claims:
    ///          repository: acme/shop
    /// +        ref: refs/heads/main
    /// ```
    UNREVIEWED = "policy-unreviewed-reaches-production", Warning;
}

pub(super) fn check(entry: &SubjectEntry, findings: &mut Findings) {
    let caller = entry.caller;
    if caller.specificity() == 0 {
        return issuer_only(entry, findings);
    }
    let provider = entry.registry.hub.provider(&caller.issuer);
    let Some(tenant) = provider.and_then(Provider::tenant_claim) else {
        return;
    };
    if caller.subject.is_empty() && caller.claim(tenant).is_none() {
        no_tenant(entry, tenant, findings);
    } else {
        unreviewed(entry, findings);
    }
}

fn no_tenant(entry: &SubjectEntry, tenant: &str, findings: &mut Findings) {
    let caller = entry.caller;
    let is_public = [GITHUB, BUILDKITE].contains(&caller.issuer.as_str());
    let message = format!(
        "this admits {}, if it presents {}",
        Platform::audience(Platform::of_issuer(&caller.issuer)),
        code_list(caller.claims.keys())
    );
    findings
        .report(&NO_TENANT, entry.at.then("claims"), message)
        .label("anyone can produce these values")
        .warning_if(!is_public || caller.claim("job_workflow_ref").is_some())
        .help(format!("add the `{tenant}` claim, or a `subject`"));
}

fn help_for_issuer_only(entry: &SubjectEntry, written: &Node) -> String {
    if let Some(stray) = stray_key(written, &["issuer", "subject", "claims"]) {
        return help_for_stray(stray, ["subject", "claims"], "a claim goes under `claims`");
    }
    for Entry { key, value, .. } in written.entries() {
        if value.is_null() || value.entries().iter().any(|claim| claim.value.is_null()) {
            return format!("`kubectl apply` drops the null in `{key}`; give it a value");
        }
    }
    let provider = entry.registry.hub.provider(&entry.caller.issuer);
    match provider.and_then(Provider::tenant_claim) {
        Some(claim) => format!("name a `subject`, or a `claims` entry such as `{claim}`"),
        None => "name a `subject`".into(),
    }
}

fn issuer_only(entry: &SubjectEntry, findings: &mut Findings) {
    let help = help_for_issuer_only(entry, findings.written(&entry.at));
    let audience = Platform::audience(Platform::of_issuer(&entry.caller.issuer));
    findings
        .report(
            &ISSUER_ONLY,
            entry.at.clone(),
            format!("policy {} admits {audience}", entry.policy.name()),
        )
        .label("only the issuer is matched")
        .help(help)
        .covers();
}

fn unreviewed(entry: &SubjectEntry, findings: &mut Findings) {
    let (caller, policy) = (entry.caller, entry.policy);
    let pinned = ["ref", "environment", "job_workflow_ref", "build_branch"]
        .iter()
        .any(|key| caller.claim(key).is_some());
    let (field, who) = match GitHubSubject::parse(&caller.subject) {
        Some(subject) if subject.context == SubjectContext::PullRequest => {
            ("subject", "pull requests")
        }
        None if caller.subject.is_empty() && !pinned => {
            ("claims", "all branches and pull requests")
        }
        _ => return,
    };
    let Some(what) = production_in_reach(entry) else {
        return;
    };
    if (entry.id).is_some_and(|id| entry.registry.shadowed_by(id).is_some()) {
        return;
    }
    let message = format!("{who} can deploy to {what} under policy {}", policy.name());
    findings
        .report(&UNREVIEWED, entry.at.then(field), message)
        .related(&policy.object.at(path!["permittedCells"]), "these cells")
        .help("match a protected branch or environment, and give other runs a policy with other cells");
}

/// A production cell that the policy reaches today, or else those that its selector asks for.
fn production_in_reach(entry: &SubjectEntry) -> Option<String> {
    let (registry, policy) = (entry.registry, entry.policy);
    for &lane in policy.lanes() {
        let mut cells = policy.permitted.in_lane(lane).production.iter();
        if let Some(&at) = cells.find(|at| registry.skip_reason(policy, **at, lane).is_none()) {
            let name = &registry.cells[at].name;
            return Some(match lane {
                Lane::Live => format!("the production cell {name}"),
                Lane::Dark => format!("the dark production cell {name}"),
            });
        }
    }
    let asks_for_production = policy.selector.as_ref().is_ok_and(names_production);
    asks_for_production.then(|| "production cells".into())
}
