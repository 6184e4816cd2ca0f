//! Selectors that count the wrong Pods.

use super::{ConstraintContext, holds_revision};
use crate::kube::{
    LabelTest, PER_POD_LABELS, POD_NAME, PodSet, REVISION_HASH, Selector, SelectorTerm,
    TEMPLATE_HASH, Unknown, label,
};
use crate::rules::pod_labels::{labelled, names, own_selector, telling_label};
use crate::rules::refused::CONSTRAINT_FIELDS;
use crate::rules::stray_keys::is_tidy;
use crate::rules::{Findings, Rule, Severity, near_miss};
use crate::wording::{count, list};
use crate::yaml::{FieldChange, Path, path};

rules! {
    /// A constraint with no `labelSelector`.
    ///
    /// It counts no Pod, so it spreads nothing. `--fix` copies the selector of a workload that has several Pods.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: web
    ///    labels:
    ///      app: web
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    /// +      labelSelector:
    /// +        matchLabels:
    /// +          app: web
    /// ```
    ABSENT = "spread-no-selector", Error;

    /// A constraint whose `labelSelector` is empty.
    ///
    /// It reads as "every Pod", but the scheduler counts none. `--fix` copies the selector of a workload that has
    /// several Pods.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: web
    ///    labels:
    ///      app: web
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    /// -      labelSelector: {}
    /// +      labelSelector:
    /// +        matchLabels:
    /// +          app: web
    /// ```
    EMPTY = "spread-empty-selector", Error;

    /// A selector that does not match the Pods that it is written on.
    ///
    /// Placing one of them changes no count, so all can land in one domain. `--fix` corrects
    /// the values, if the selector matches no other workload and the Pods have each key.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: web
    ///    labels:
    ///      app: web
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    /// -          app: prod-web
    /// +          app: web
    /// ```
    MISSES = "spread-selector-misses-own-pods", Error;

    /// A selector that also counts Pods that do not count it back.
    ///
    /// The sum can look even while the Pods that matter share a domain.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: proxy
    ///    labels:
    ///      stack: vault
    ///      part: proxy
    ///  ---
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata:
    ///        labels:
    ///          stack: vault
    ///          part: db
    ///      spec:
    ///        topologySpreadConstraints:
    ///          - maxSkew: 1
    ///            topologyKey: rack
    ///            whenUnsatisfiable: DoNotSchedule
    ///            labelSelector:
    ///              matchLabels:
    /// -              stack: vault
    /// +              part: db
    /// ```
    STRANGERS = "spread-selector-counts-strangers", Warning;

    /// `matchLabelKeys` with a label that differs on every Pod of a StatefulSet or an indexed Job.
    ///
    /// Each Pod then counts only itself.
    ///
    /// ```diff
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata:
    ///        labels:
    ///          app: db
    ///      spec:
    ///        topologySpreadConstraints:
    ///          - maxSkew: 1
    ///            topologyKey: rack
    ///            whenUnsatisfiable: DoNotSchedule
    ///            labelSelector:
    ///              matchLabels:
    ///                app: db
    /// -          matchLabelKeys: [statefulset.kubernetes.io/pod-name]
    /// +          matchLabelKeys: [controller-revision-hash]
    /// ```
    PER_POD = "spread-key-differs-per-pod", Warning;

    /// `matchLabelKeys` with a label that the Pods do not have.
    ///
    /// The key is ignored. Each controller marks revisions in its own way: a Deployment with `pod-template-hash`, and a
    /// StatefulSet or a DaemonSet with `controller-revision-hash`.
    ///
    /// ```diff
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: db}}
    ///      spec:
    ///        topologySpreadConstraints:
    ///        - maxSkew: 1
    ///          topologyKey: rack
    ///          whenUnsatisfiable: DoNotSchedule
    ///          labelSelector: {matchLabels: {app: db}}
    /// -        matchLabelKeys: [pod-template-hash]
    /// +        matchLabelKeys: [controller-revision-hash]
    /// ```
    ABSENT_KEY = "spread-label-key-not-on-pods", Note;
}

pub(super) fn check(subject: &ConstraintContext, findings: &mut Findings) {
    let (set, constraint) = (subject.set, subject.constraint);
    if set.has_final_labels() {
        selector(subject, findings);
        absent_keys(subject, findings);
    }
    let mut keys = constraint.label_keys.iter();
    if set.replicas > 1
        && let Some(index) = keys.position(|key| differs_per_pod(subject, key))
    {
        let message = format!(
            "this constraint spreads nothing: each Pod of {} counts only itself",
            set.describe()
        );
        let at = constraint.at.join(&path!["matchLabelKeys", index]);
        findings
            .report(&PER_POD, at, message)
            .with_labels_of(set)
            .help("remove this key");
    }
}

fn differs_per_pod(subject: &ConstraintContext, key: &str) -> bool {
    subject.set.is_made_up(key)
        && (key == POD_NAME
            || subject.set.has_per_pod_label(key)
            || (PER_POD_LABELS.contains(&key) && alone(subject)))
}

fn selector(subject: &ConstraintContext, findings: &mut Findings) {
    let constraint = subject.constraint;
    match (&constraint.selector, &constraint.counts) {
        (None, _)
            if findings.written(&subject.selector_at()).is_null()
                && is_well_formed(subject, findings) =>
        {
            inert(subject, &ABSENT, "has no `labelSelector`", findings);
        }
        (Some(_), None) if is_well_formed(subject, findings) => {
            let why = "has an empty `labelSelector`, for which the scheduler counts no Pod";
            inert(subject, &EMPTY, why, findings);
        }
        (Some(selector), Some(_)) if !selector.matches(&subject.set.labels) => {
            misses(subject, selector, findings);
        }
        _ => strangers(subject, findings),
    }
}

/// Stray fields may be a selector at the wrong level, which is reported as that.
fn is_well_formed(subject: &ConstraintContext, findings: &Findings) -> bool {
    let written = findings.written(&subject.constraint.at);
    written.is_map() && is_tidy(written, &CONSTRAINT_FIELDS)
}

fn absent_keys(subject: &ConstraintContext, findings: &mut Findings) {
    let (set, constraint) = (subject.set, subject.constraint);
    for (index, key) in constraint.label_keys.iter().enumerate() {
        if set.labels.contains_key(key)
            || set.is_foreign_revision(key)
            || label::key_fault(key).is_some()
        {
            continue;
        }
        let is_revision = [TEMPLATE_HASH, REVISION_HASH].contains(&key.as_str());
        let help = match set.revision_key() {
            Some(own) if is_revision => format!("these Pods' revision is in `{own}`"),
            _ => "remove it, or give the Pods this label".into(),
        };
        let message = format!(
            "the Pods of {} have no label `{key}`, so this key does nothing",
            set.describe()
        );
        let at = constraint.at.join(&path!["matchLabelKeys", index]);
        findings.report(&ABSENT_KEY, at, message).help(help);
    }
}

fn alone(subject: &ConstraintContext) -> bool {
    subject
        .constraint
        .selector
        .as_ref()
        .is_some_and(|selector| subject.selectors.matching(subject.number, selector).len() <= 1)
}

fn inert(subject: &ConstraintContext, rule: &'static Rule, why: &str, findings: &mut Findings) {
    let (set, own) = (subject.set, own_selector(subject.set, findings));
    let help = match &own {
        _ if set.is_single() => {
            "select a label that this Pod shares with those that it should be apart from".into()
        }
        Some((_, selector)) => format!("select `{selector}`"),
        None => "select the Pods by their labels".into(),
    };
    // A lone Pod is better spread among its siblings, and a key may not be in both places.
    let keys = &subject.constraint.label_keys;
    let fix = own
        .filter(|(_, selector)| !set.is_single() && !keys.iter().any(|key| selector.mentions(key)))
        .map(|(json, _)| (subject.selector_at().path, FieldChange::Set(json)));
    let message = format!(
        "this constraint of {} spreads nothing: it {why}",
        set.describe()
    );
    findings
        .report(rule, subject.selector_at(), message)
        .with_labels_of(set)
        .help(help)
        .fix(fix);
}

fn misses(subject: &ConstraintContext, selector: &Selector, findings: &mut Findings) {
    let (set, terms) = (subject.set, selector.terms().iter());
    let failing = Vec::from_iter(terms.filter(|term| surely_fails(term, set)));
    let Some(first) = failing.first() else { return };
    let at = near_miss::place(first, &subject.selector_at(), findings);
    if set.is_made_up(&first.key) {
        let message = format!(
            "`{first}` holds for at most one Pod or one revision of {}",
            set.describe()
        );
        findings
            .report(&MISSES, at, message)
            .severity(Severity::Warning)
            .with_labels_of(set)
            .help("remove this term; to count each revision apart, name the label under `matchLabelKeys`");
        return;
    }
    let others = subject.selectors.matching(subject.number, selector);
    let mut fix = None;
    if others.is_empty() && !is_shared_by_siblings(subject) {
        fix = failing
            .iter()
            .map(|term| correction(subject, term, findings))
            .collect::<Option<Vec<_>>>();
    }
    let label = match others.is_empty() {
        true => "no Pod matches this".into(),
        false => format!(
            "this counts {}",
            list(others.iter().map(|at| subject.selectors.sets[*at].id()))
        ),
    };
    let mut labels_at = set.labels_at.clone();
    if set.labels.contains_key(&first.key)
        && (is_shared_by_siblings(subject) || set.has_whole_template())
    {
        labels_at.path.push(first.key.as_str());
    }
    let excuses: Option<Vec<_>> = failing.iter().map(|term| set.excuse_for(term)).collect();
    let help = match &excuses {
        Some(excuses) => excuses[0].help.clone(),
        None => help_for_miss(subject, &first.key, findings),
    };
    let message = format!(
        "this constraint spreads nothing: `{selector}` counts no Pod of {}",
        set.describe()
    );
    findings
        .report(&MISSES, at, message)
        .warning_if(excuses.is_some())
        .label(label)
        .related(&labels_at, labelled(set))
        .help(help)
        .fix(fix.unwrap_or_default());
}

fn surely_fails(term: &SelectorTerm, set: &PodSet) -> bool {
    let is_unknown = set
        .labels
        .get(&term.key)
        .is_some_and(|value| Unknown::marks(value));
    !term.holds(&set.labels) && !is_unknown && (!set.is_made_up(&term.key) || is_pasted(term, set))
}

/// Whether it wants a hash that was pasted from a running Pod, or the name of one Pod of several.
fn is_pasted(term: &SelectorTerm, set: &PodSet) -> bool {
    let is_per_pod = term.key == POD_NAME || set.has_per_pod_label(&term.key);
    matches!(term.test, LabelTest::Equals(_))
        && (holds_revision(&term.key, set) || (is_per_pod && set.replicas > 1))
}

/// Such siblings would each count only themselves if they selected their own labels.
fn is_shared_by_siblings(subject: &ConstraintContext) -> bool {
    let tally = subject.selectors.tally(subject.number, subject.index);
    subject.set.is_single() && tally.is_some_and(|tally| tally.holders.len() > 1)
}

fn correction(
    subject: &ConstraintContext,
    term: &SelectorTerm,
    findings: &Findings,
) -> Option<(Path, FieldChange)> {
    let set = subject.set;
    // A NodeSet's role labels are shared with other NodeSets, and so identify none.
    let is_certain = matches!(term.test, LabelTest::Equals(_))
        && !set.is_made_up(&term.key)
        && set.may_identify(&term.key)
        && set.excuse_for(term).is_none();
    let at = near_miss::place(term, &subject.selector_at(), findings);
    near_miss::correction(term, &at, set).filter(|_| is_certain)
}

fn help_for_miss(subject: &ConstraintContext, key: &str, findings: &Findings) -> String {
    let set = subject.set;
    if set.is_of_a_row()
        && !set.has_whole_template()
        && !set.may_identify(key)
        && let Some((_, own)) = own_selector(set, findings)
    {
        return format!("select `{own}`");
    }
    match set.labels.get(key) {
        Some(_) if is_shared_by_siblings(subject) => {
            "select a label that all the siblings have".into()
        }
        Some(value) => format!("select `{key}: {value}`"),
        None => format!("select a label that the Pods have, or give them `{key}`"),
    }
}

fn strangers(subject: &ConstraintContext, findings: &mut Findings) {
    let (set, constraint, selectors) = (subject.set, subject.constraint, subject.selectors);
    let Some((tally, selector)) = subject.tally().zip(constraint.selector.as_ref()) else {
        return;
    };
    let others = tally.others.iter().map(|at| &selectors.sets[*at]);
    let strangers: Vec<_> = others
        .filter(|other| {
            !subject.is_counted_by(other)
                && other.has_final_labels()
                && (set.title.is_none() || other.title != set.title)
        })
        .collect();
    let pods: usize = strangers.iter().map(|other| other.replicas).sum();
    let Some(first) = strangers
        .first()
        .filter(|_| tally.pods - pods > 1 || set.may_grow())
    else {
        return;
    };
    let holders = tally.holders.iter().map(|at| &selectors.sets[*at]);
    let siblings = Vec::from_iter(holders.filter(|_| set.is_single()));
    let own_help = set
        .operator
        .as_ref()
        .and_then(|operator| operator.help_for_strangers.clone());
    let help = own_help.unwrap_or_else(|| {
        let narrow = match telling_label(set, &siblings, &strangers) {
            Some(label) => format!("also select `{label}`"),
            None => "give these Pods a label of their own and select it".into(),
        };
        narrow + ", or give the others the same constraint"
    });
    let message = format!(
        "`{selector}` also counts {} of {}, so {} can be uneven while the sum is even",
        count(pods, "Pod"),
        names(strangers.iter().copied()),
        set.describe()
    );
    findings
        .report(&STRANGERS, subject.selector_at(), message)
        .with_labels_of(set)
        .related(&first.labels_at, "these are counted too")
        .help(help);
}
