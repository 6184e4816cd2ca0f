//! `permittedCells`.

use std::collections::BTreeSet;

use crate::kube::{LabelTest, Location, Selector};
use crate::rules::Findings;
use crate::rules::stray_keys::{SELECTOR_FIELDS, help_for_stray, stray_key};
use crate::systems::cellcast::{HubPolicy, Lane, Registry};
use crate::wording::{code_list, count, distance};
use crate::yaml::{Node, Path, path};

rules! {
    /// A selector with no terms.
    ///
    /// It permits every cell, also those that are registered later. Empty parts, nulls that `kubectl apply` drops and
    /// labels outside `matchLabels` all come to the same.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    /// -  permittedCells: {}
    /// +  permittedCells:
    /// +    matchLabels:
    /// +      env: dev
    /// ```
    EMPTY = "policy-empty-selector", Error;

    /// A selector that only excludes.
    ///
    /// `NotIn` and `DoesNotExist` hold for a cell with no labels, so every new cell is permitted until it is labelled.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchExpressions:
    ///        - key: env
    /// -        operator: NotIn
    /// -        values: [prod]
    /// +        operator: In
    /// +        values: [dev, qa]
    /// ```
    NEGATIVE = "policy-negative-selector", Warning;

    /// A selector that is malformed, or whose terms exclude each other.
    ///
    /// Every caller that the policy governs is refused.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    /// -      env: dev*
    /// +      env: dev
    /// ```
    INVALID = "policy-invalid-selector", Error;

    /// A selector that matches none of the cells in the input.
    ///
    /// Usually a label is misspelt. Not reported when the input has no cell at all.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    /// -      env: stagign
    /// +      env: staging
    ///  ---
    ///  kind: Cluster
    ///  metadata:
    ///    name: one
    ///    labels:
    ///      env: staging
    ///  spec:
    ///    endpoint: https://one.example
    ///    provider: eks
    ///    trustConfigRef:
    ///      name: one
    /// ```
    NO_CELL = "policy-selects-no-cell", Warning;

    /// A policy whose cells are all DRAINING, or DARK without `allowDarkTargeting`.
    ///
    /// The hub calls it ready, and refuses every placement.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    ///        env: qa
    /// +  allowDarkTargeting: true
    ///  ---
    ///  kind: Cluster
    ///  metadata:
    ///    name: one
    ///    labels:
    ///      env: qa
    ///  spec:
    ///    endpoint: https://one.example
    ///    provider: eks
    ///    trustConfigRef:
    ///      name: one
    ///    state: DARK
    /// ```
    NO_ELIGIBLE_CELL = "policy-no-eligible-cell", Warning;
}

fn selector_at(policy: &HubPolicy) -> Location {
    policy.object.at(path!["permittedCells"])
}

/// What holds of a patch too.
pub(super) fn check_terms(policy: &HubPolicy, findings: &mut Findings) {
    let at = selector_at(policy);
    for fault in policy.selector.as_ref().err().into_iter().flatten() {
        // An unknown or missing operator is the schema's to report.
        let term = Path::from(Vec::from_iter(fault.path.steps().iter().take(2).cloned()));
        let operator = findings.manifests.node(&at.join(&term).then("operator"));
        if fault.path.keys().next() == Some("matchLabels")
            || operator.is_some_and(|node| LabelTest::new(node.text(), &[]).is_some())
        {
            findings
                .report(&INVALID, at.join(&fault.path), &fault.cause)
                .help("mend it: until then every placement under this policy fails");
        }
    }
    if let Ok(selector) = &policy.selector
        && let Some(key) = selector.contradiction()
    {
        let message = format!("no cell can pass all the terms on `{key}`");
        findings
            .report(&INVALID, at, message)
            .help("terms are ANDed; list alternatives in one `In`");
    }
}

pub(super) fn check(registry: &Registry, policy: &HubPolicy, findings: &mut Findings) {
    check_terms(policy, findings);
    let Ok(selector) = &policy.selector else {
        return;
    };
    if selector.contradiction().is_some() {
        return;
    }
    let selects_a_cell = !policy.permitted.cells.is_empty();
    if selector.is_empty() {
        empty(policy, findings);
    } else if !selects_a_cell && !registry.cells.is_empty() && !registry.has_unknown_cell() {
        no_cell(registry, policy, selector, findings);
    } else if selector.terms().iter().all(|term| term.test.holds(None)) {
        let message = format!("`{selector}` permits every cell that is not labelled otherwise");
        findings
            .report(&NEGATIVE, selector_at(policy), message)
            .help("name the cells that are permitted, with `matchLabels` or `In`");
    } else if selects_a_cell && policy.open_cells().next().is_none() && !registry.has_unknown_cell()
    {
        no_eligible_cell(policy, findings);
    }
}

fn empty(policy: &HubPolicy, findings: &mut Findings) {
    let at = selector_at(policy);
    // Anything but a map is the schema's to report.
    let Some(written) = findings.manifests.node(&at).filter(|node| node.is_map()) else {
        return;
    };
    let name = policy.name();
    let message = format!("policy {name} permits every cell, now and in future");
    findings
        .report(&EMPTY, at, message)
        .label("this selects everything")
        .help(help_for_empty(written))
        .covers();
}

fn help_for_empty(written: &Node) -> String {
    if let Some(stray) = stray_key(written, &SELECTOR_FIELDS) {
        return help_for_stray(stray, SELECTOR_FIELDS, "a label goes under `matchLabels`");
    }
    if written["matchLabels"].entries().is_empty() {
        "select the cells by label, such as `matchLabels: {env: dev}`".into()
    } else {
        "`kubectl apply` drops a label whose value is null; give it one".into()
    }
}

fn no_cell(registry: &Registry, policy: &HubPolicy, selector: &Selector, findings: &mut Findings) {
    let mut at = selector_at(policy);
    let mut help = "some cell has each label, but none has them all".into();
    if let Some((key, advice)) = nearest_label(registry, selector, findings) {
        let label = at.join(&path!["matchLabels", key]);
        if findings.manifests.node(&label).is_some() {
            at = label;
        }
        help = advice;
    }
    let name = policy.name();
    let message =
        format!("`{selector}` matches no cell, so policy {name} refuses all of its callers");
    findings.report(&NO_CELL, at, message).help(help);
}

fn no_eligible_cell(policy: &HubPolicy, findings: &mut Findings) {
    let help = if policy.permitted.in_lane(Lane::Dark).cells.is_empty() {
        "make a cell LIVE, or widen the selector"
    } else {
        "set `allowDarkTargeting: true`, or make a cell LIVE"
    };
    let message = format!(
        "policy {} permits {}, but none takes its placements",
        policy.name(),
        count(policy.permitted.cells.len(), "cell")
    );
    findings
        .report(&NO_ELIGIBLE_CELL, selector_at(policy), message)
        .help(help);
}

/// A term that no cell passes, and the label that comes nearest to it.
fn nearest_label<'a>(
    registry: &Registry,
    selector: &'a Selector,
    findings: &mut Findings,
) -> Option<(&'a str, String)> {
    let term = selector
        .terms()
        .iter()
        .find(|term| !registry.cells.iter().any(|cell| term.holds(&cell.labels)))?;
    if !findings.may_search() {
        return Some((&term.key, format!("every cell fails `{term}`")));
    }
    let labels = BTreeSet::from_iter(registry.cells.iter().flat_map(|cell| &cell.labels));
    let wanted = term.test.values().unwrap_or_default();
    let nearest = labels.iter().copied().min_by_key(|(key, value)| {
        let to_values = wanted.iter().map(|wanted| distance(wanted, value));
        2 * distance(key, &term.key) + to_values.min().unwrap_or(0)
    });
    let help = match nearest {
        _ if term.test.holds(None) => format!("every cell fails `{term}`"),
        Some((key, value)) => {
            let of_key = labels.iter().filter(|(other, _)| *other == key);
            let others = code_list(of_key.map(|(_, value)| value));
            format!(
                "the nearest label is `{key}={value}`; the cells' values for `{key}` are {others}"
            )
        }
        None => "the cells have no labels".into(),
    };
    Some((&term.key, help))
}
