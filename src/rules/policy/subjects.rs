//! Issuers and subjects that no token has.

use super::SubjectEntry;
use crate::rules::{Findings, Severity};
use crate::systems::cellcast::Hub;
use crate::systems::cellcast::subject::{
    GitHubSubject, Platform, SubjectContext, bare_issuer, is_git_ref, meant_issuer,
};
use crate::wording::{code_list, did_you_mean};

rules! {
    /// An issuer that the hub does not verify.
    ///
    /// Naming an issuer in a policy does not add it, and the comparison is exact: case, scheme and a trailing slash
    /// count. Without hub settings, only an issuer that no hub could take, or a slip for a well-known one, is reported.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    /// -    - issuer: https://token.actions.githubusercontent.com/
    /// +    - issuer: https://token.actions.githubusercontent.com
    ///        claims:
    ///          repository: acme/shop
    /// ```
    ISSUER = "policy-issuer-not-trusted", Error;

    /// A `*` in a subject or claim.
    ///
    /// There is no pattern matching, so it stands for itself and matches nobody.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    /// -      subject: "repo:acme/shop:*"
    /// +      claims:
    /// +        repository: acme/shop
    /// ```
    WILDCARD = "policy-wildcard", Error;

    /// A subject that does not have its platform's form.
    ///
    /// Owners can change the form, so this is a warning. A GitHub subject with an ID on only one of its two names is
    /// always wrong, and an error.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://gitlab.com
    /// -      subject: project_path:acme/shop:ref_type:branch:ref:refs/heads/main
    /// +      subject: project_path:acme/shop:ref_type:branch:ref:main
    /// ```
    FORMAT = "policy-subject-format", Warning;

    /// A Buildkite subject.
    ///
    /// It holds the commit, so it matches one commit at most.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://agent.buildkite.com
    /// -      subject: organization:acme:pipeline:shop:ref:refs/heads/main:commit:9f31c2e:step:deploy
    /// +      claims:
    /// +        organization_slug: acme
    /// +        pipeline_slug: shop
    /// +        build_branch: main
    /// ```
    BUILDKITE_SUBJECT = "policy-buildkite-subject", Warning;

    /// A GitHub subject without IDs.
    ///
    /// Repositories created, renamed or transferred after 15 July 2026 get `OWNER@ID/REPO@ID`, which this does not
    /// match. Which form a repository has cannot be known offline.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    subjects:
    ///      - issuer: https://token.actions.githubusercontent.com
    /// -      subject: repo:acme/shop:pull_request
    /// +      subject: repo:acme@41/shop@7001:pull_request
    /// ```
    LEGACY = "policy-legacy-subject", Note;
}

/// Why the hub does not verify an issuer, and what to do.
pub(super) fn untrusted(hub: &Hub, issuer: &str) -> Option<(String, String)> {
    let Some(issuers) = &hub.issuers else {
        if let Some(meant) = meant_issuer(issuer) {
            return Some((
                format!("no token has the issuer `{issuer}`"),
                help_for_near_issuer(meant),
            ));
        }
        if Hub::could_verify(issuer) {
            return None;
        }
        let help = "an issuer is an https URL with no query or fragment";
        return Some((format!("no hub can verify `{issuer}`"), help.into()));
    };
    if hub.provider(issuer).is_some() {
        return None;
    }
    let held = issuers.iter().map(|known| known.url.as_str());
    let help = match held
        .clone()
        .find(|known| bare_issuer(known) == bare_issuer(issuer))
    {
        Some(meant) => help_for_near_issuer(meant),
        None if issuers.is_empty() => {
            "it was started with no issuer; add one with its `--oidc-issuer` flag".into()
        }
        None => format!(
            "it was started with {}; only its `--oidc-issuer` flag adds one",
            code_list(held)
        ),
    };
    Some((format!("the hub does not verify `{issuer}`"), help))
}

fn help_for_near_issuer(meant: &str) -> String {
    did_you_mean(meant) + " The comparison is exact"
}

/// Returns whether it found a fault.
pub(super) fn check(entry: &SubjectEntry, findings: &mut Findings) -> bool {
    let faults = [
        issuer(entry, findings),
        wildcards(entry, findings),
        subject(entry, findings),
    ];
    faults.contains(&true)
}

fn issuer(entry: &SubjectEntry, findings: &mut Findings) -> bool {
    let Some((why, help)) = untrusted(&entry.registry.hub, &entry.caller.issuer) else {
        return false;
    };
    let message = format!("{why}, so this entry matches nobody");
    findings
        .report(&ISSUER, entry.at.then("issuer"), message)
        .help(help);
    true
}

fn wildcards(entry: &SubjectEntry, findings: &mut Findings) -> bool {
    let claims = entry.caller.claims.iter();
    let starred = claims.filter(|(_, value)| value.contains('*'));
    let mut places = Vec::from_iter(starred.map(|(key, _)| entry.claim_at(key)));
    if entry.caller.subject.contains('*') {
        places.push(entry.at.then("subject"));
    }
    for place in places {
        let message = "`*` is an ordinary character here, so this entry matches nobody";
        findings
            .report(&WILDCARD, place, message)
            .help("list each value, or leave out the part that varies by matching `claims`");
    }
    entry.caller.has_wildcard()
}

fn subject(entry: &SubjectEntry, findings: &mut Findings) -> bool {
    let subject = &entry.caller.subject;
    if subject.is_empty() || subject.contains('*') {
        return false;
    }
    let at = entry.at.then("subject");
    let issued_by = Platform::of_issuer(&entry.caller.issuer);
    let written_for = Platform::of_subject(subject);
    if let (Some(issuer), Some(other)) = (issued_by, written_for)
        && issuer != other
    {
        let message = format!("this is a {other} subject, under a {issuer} issuer");
        findings
            .report(&FORMAT, at, message)
            .help("copy `sub` from a real token, or correct the issuer");
        return true;
    }
    if issued_by == Some(Platform::Buildkite) {
        let message = "a Buildkite subject changes with every commit";
        findings.report(&BUILDKITE_SUBJECT, at, message).help(
            "match the claims `organization_slug`, `pipeline_slug` and `build_branch` instead",
        );
        return true;
    }
    let platform = written_for.or(issued_by);
    if platform.is_some() && subject.trim() != subject {
        let message = "no token has this subject: it starts or ends with white space";
        findings
            .report(&FORMAT, at, message)
            .help("remove the white space; the comparison is exact");
        return true;
    }
    let Some((severity, why, form)) = platform.and_then(|platform| malformed(platform, subject))
    else {
        return false;
    };
    let message = match severity {
        Severity::Error => format!("no token has this subject: {why}"),
        _ => format!("no token has this subject by default: {why}"),
    };
    findings
        .report(&FORMAT, at, message)
        .severity(severity)
        .help(format!("the form is `{form}`"));
    true
}

const NOT_THE_FORM: &str = "it does not have the platform's form";

/// How sure the fault is, what it is, and the right form.
fn malformed(platform: Platform, subject: &str) -> Option<(Severity, &'static str, &'static str)> {
    const GITHUB: &str = "repo:OWNER@ID/REPO@ID:ref:refs/heads/BRANCH";
    const GITLAB: &str = "project_path:GROUP/PROJECT:ref_type:branch:ref:main";
    const KUBERNETES: &str = "system:serviceaccount:NAMESPACE:NAME";
    let parts = Vec::from_iter(subject.split(':'));
    let (why, form) = match platform {
        Platform::GitHub
            if GitHubSubject::parse(subject).is_some_and(|parsed| !parsed.has_sound_ids()) =>
        {
            let why = "both names need a numeric ID, or neither";
            return Some((Severity::Error, why, GITHUB));
        }
        Platform::GitHub => (github_fault(subject)?, GITHUB),
        Platform::GitLab => (gitlab_fault(&parts)?, GITLAB),
        Platform::Kubernetes if !matches!(parts[..], ["system", "serviceaccount", _, _]) => {
            (NOT_THE_FORM, KUBERNETES)
        }
        Platform::Kubernetes | Platform::Buildkite => return None,
    };
    Some((Severity::Warning, why, form))
}

fn github_fault(subject: &str) -> Option<&'static str> {
    match GitHubSubject::parse(subject).map(|parsed| parsed.context) {
        Some(SubjectContext::Ref(name)) if !is_git_ref(name) => {
            Some("a ref starts with `refs/heads/` or `refs/tags/`")
        }
        Some(SubjectContext::Environment("")) => Some(NOT_THE_FORM),
        Some(SubjectContext::Other(rest)) if !is_custom(rest) => Some(NOT_THE_FORM),
        None if !is_custom(subject) => Some(NOT_THE_FORM),
        _ => None,
    }
}

fn gitlab_fault(parts: &[&str]) -> Option<&'static str> {
    match parts {
        [.., "ref", name] if name.starts_with("refs/") => Some("GitLab's ref is the bare name"),
        ["project_path", _, "ref_type", "branch" | "tag", "ref", _] => None,
        [_] | ["project_path", _] | ["project_path", _, "ref_type", _, "ref", _] => {
            Some(NOT_THE_FORM)
        }
        _ => None,
    }
}

/// Whether the text starts as a custom GitHub template does: with the name of a claim, or the default context.
fn is_custom(text: &str) -> bool {
    const CLAIMS: [&str; 14] = [
        "actor",
        "base_ref",
        "check_run",
        "enterprise",
        "environment",
        "event_name",
        "head_ref",
        "job_workflow",
        "ref",
        "repo_property",
        "repository",
        "run",
        "sha",
        "workflow",
    ];
    let Some((name, _)) = text.split_once(':') else {
        return false;
    };
    let mut endings = CLAIMS.iter().filter_map(|claim| name.strip_prefix(claim));
    endings.any(|rest| rest.is_empty() || rest.starts_with('_'))
        || matches!(name, "pull_request" | "runner_environment")
}

pub(super) fn legacy(entry: &SubjectEntry, findings: &mut Findings) {
    let hosted = Platform::of_issuer(&entry.caller.issuer) == Some(Platform::GitHub)
        && !entry.caller.issuer.ends_with("/_services/token");
    if hosted
        && !entry.caller.subject.contains(['@', '*'])
        && GitHubSubject::parse(&entry.caller.subject).is_some()
    {
        findings
            .report(
                &LEGACY,
                entry.at.then("subject"),
                "this does not match a repository that was created, renamed or transferred after 15 July 2026",
            )
            .help("copy `sub` from a real token; the `repository` claim is the same in both forms");
    }
}
