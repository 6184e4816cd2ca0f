//! Claims that can never match.

use super::SubjectEntry;
use crate::rules::Findings;
use crate::systems::cellcast::Provider;
use crate::systems::cellcast::subject::{Platform, missed_form};
use crate::wording::{code_list, did_you_mean, nearest};

rules! {
    /// A claim that the hub drops before it matches.
    ///
    /// The github provider keeps `repository`, `ref`, `environment` and `job_workflow_ref`; buildkite keeps
    /// `organization_slug`, `pipeline_slug` and `build_branch`; generic keeps none. Where the provider is only inferred
    /// and another would keep the claim, this is a warning; for an issuer of no known platform, a note.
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
    /// -        repository_owner: acme
    /// +        repository: acme/shop
    /// ```
    DROPPED = "policy-claim-dropped", Error;

    /// A claim value in a form that the platform never sends.
    ///
    /// GitHub's `ref` starts with `refs/`, and its `repository` is `OWNER/REPO` with no IDs. Buildkite's `build_branch`
    /// is the bare name.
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
    ///          repository: acme/shop
    /// -        ref: main
    /// +        ref: refs/heads/main
    /// ```
    FORMAT = "policy-claim-format", Error;

    /// A claim that disagrees with the subject beside it.
    ///
    /// Case counts. And a job that uses an environment has that in its subject, not its ref or `pull_request`.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    /// -      subject: repo:acme@41/shop@7001:ref:refs/heads/main
    /// +      subject: repo:acme@41/shop@7001:environment:staging
    ///        claims:
    ///          environment: staging
    /// ```
    CONTRADICTION = "policy-claim-contradicts-subject", Warning;
}

/// Returns whether it found a fault.
pub(super) fn check(entry: &SubjectEntry, findings: &mut Findings) -> bool {
    let Some(provider) = entry.registry.hub.provider(&entry.caller.issuer) else {
        return false;
    };
    let mut is_faulty = false;
    for (key, value) in &entry.caller.claims {
        is_faulty |= if provider.claims().contains(&key.as_str()) {
            wrong_form(entry, key, value, findings)
        } else {
            dropped(entry, provider, key, findings)
        };
    }
    is_faulty || contradiction(entry, findings)
}

fn dropped(entry: &SubjectEntry, provider: Provider, key: &str, findings: &mut Findings) -> bool {
    let is_guessed = entry.registry.hub.issuers.is_none()
        && provider == Provider::Generic
        && (Provider::ALL.iter()).any(|other| other.claims().contains(&key));
    // Nothing is known of this issuer, so the claim is all there is to tell its provider by.
    let may_be_kept = is_guessed && Platform::of_issuer(&entry.caller.issuer).is_none();
    let help = match nearest(key, provider.claims().iter().copied()) {
        _ if may_be_kept => "that is sound if the hub gives this issuer another provider; say which under `hub.issuers` in strew.yaml".into(),
_ if key == "sub" => "write it as `subject`".into(),
        _ if provider == Provider::Generic => {
            "that provider keeps no claims; match the `subject`".into()
        }
        Some(near) if key.len() <= near.len() + 2 => did_you_mean(near),
        _ => format!("it keeps only {}", code_list(provider.claims())),
    };
    let message = format!(
        "the {} provider drops the claim `{key}`, so this entry matches nobody",
        provider.name()
    );
    findings
        .report(&DROPPED, entry.claim_at(key), message)
        .on_key()
        .warning_if(is_guessed)
        .note_if(may_be_kept)
        .help(help);
    !may_be_kept
}

fn wrong_form(entry: &SubjectEntry, key: &str, value: &str, findings: &mut Findings) -> bool {
    // A wildcard has a rule of its own.
    if value.contains('*') {
        return false;
    }
    let platform = Platform::of_issuer(&entry.caller.issuer);
    let Some(form) = platform.and_then(|platform| missed_form(platform, key, value)) else {
        return false;
    };
    let message = format!("no token has `{key}: {value}`, so this entry matches nobody");
    findings
        .report(&FORMAT, entry.claim_at(key), message)
        .help(format!("the form is `{form}`"));
    true
}

fn contradiction(entry: &SubjectEntry, findings: &mut Findings) -> bool {
    if entry.caller.has_wildcard() {
        return false;
    }
    let Some((key, why)) = entry.caller.contradiction() else {
        return false;
    };
    let message = format!("no token has both this subject and this `{key}`: {why}");
    findings
        .report(&CONTRADICTION, entry.claim_at(key), message)
        .related(&entry.at.then("subject"), "the subject")
        .help("make them agree, or keep only one");
    true
}
