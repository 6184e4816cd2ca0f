//! Selectors that count the wrong Pods.

use serde_json::{Value as Json, json};

use super::{ConstraintContext, labelled};
use crate::kube::{
    LabelSelector, OperatorManaged, PER_POD_LABELS, POD_NAME, PodSet, REVISION_HASH, Selector,
    TEMPLATE_HASH, Term, Test, Unknown, label,
};
use crate::rules::near_miss;
use crate::rules::refused::is_tidy;
use crate::rules::{Findings, Severity};
use crate::wording::{count, list};
use crate::yaml::{Change, path};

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
    let ConstraintContext {
        set, constraint, ..
    } = subject;
    if set.has_final_labels() {
        selector(subject, findings);
        absent_keys(subject, findings);
    }
    let per_pod = |key: &String| {
        set.is_made_up(key)
            && (key == POD_NAME
                || set.has_per_pod_label(key)
                || (PER_POD_LABELS.contains(&key.as_str()) && alone(subject)))
    };
    if let Some(index) = constraint
        .label_keys
        .iter()
        .position(per_pod)
        .filter(|_| set.replicas > 1)
    {
        let message = format!(
            "this constraint spreads nothing: each Pod of {} counts only itself",
            set.describe()
        );
        findings
            .report(
                &PER_POD,
                constraint.at.join(&path!["matchLabelKeys", index]),
                message,
            )
            .related(&set.labels_at, labelled(subject.set))
            .help("remove this key");
    }
}

fn selector(subject: &ConstraintContext, findings: &mut Findings) {
    let constraint = subject.constraint;
    // Stray fields may be a selector at the wrong level, which is reported as that.
    let written = findings.manifests.node(&constraint.at);
    let tidy = written.filter(|node| node.is_map() && is_tidy(node));
    match (&constraint.selector, &constraint.counts) {
        (None, _) if tidy.is_some_and(|node| node["labelSelector"].is_null()) => {
            inert(subject, &ABSENT, "has no `labelSelector`", findings);
        }
        (Some(_), None) if tidy.is_some() => {
            let why = "has an empty `labelSelector`, for which the scheduler counts no Pod";
            inert(subject, &EMPTY, why, findings);
        }
        (Some(selector), Some(_)) if !selector.matches(&subject.set.labels) => {
            misses(subject, selector, findings);
        }
        _ => strangers(subject, findings),
    }
}

fn absent_keys(subject: &ConstraintContext, findings: &mut Findings) {
    let ConstraintContext {
        set, constraint, ..
    } = subject;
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
        findings
            .report(
                &ABSENT_KEY,
                constraint.at.join(&path!["matchLabelKeys", index]),
                message,
            )
            .help(help);
    }
}

fn alone(subject: &ConstraintContext) -> bool {
    subject
        .constraint
        .selector
        .as_ref()
        .is_some_and(|selector| subject.census.matching(subject.number, selector).len() <= 1)
}

/// The selector by which the controller finds its Pods.
pub(in crate::rules) fn own_selector(
    set: &PodSet,
    findings: &Findings,
) -> Option<(Json, Selector)> {
    if let Some(operator) = &set.operator {
        return operators_selector(set, operator);
    }
    let written = &findings.manifests[set.at.object].root["spec"]["selector"];
    let selector = LabelSelector::read(written)
        .compile()
        .ok()
        .filter(|selector| !selector.is_empty() && selector.matches(&set.labels))?;
    Some((serde_json::to_value(written).ok()?, selector))
}

fn operators_selector(set: &PodSet, operator: &OperatorManaged) -> Option<(Json, Selector)> {
    let mut labels = set.labels.clone();
    labels.retain(|key, _| operator.identity_keys.contains(key));
    if labels.is_empty() || operator.shares_rules || labels.keys().any(|key| set.is_made_up(key)) {
        return None;
    }
    let mut written = json!({"matchLabels": labels});
    if !operator.apart_from.is_empty() {
        let leave_out = |(key, value)| json!({"key": key, "operator": "NotIn", "values": [value]});
        written["matchExpressions"] = operator.apart_from.iter().map(leave_out).collect();
    }
    let selector = LabelSelector::read(&written.clone().into())
        .compile()
        .ok()?;
    Some((written, selector))
}

fn inert(
    subject: &ConstraintContext,
    rule: &'static crate::rules::Rule,
    why: &str,
    findings: &mut Findings,
) {
    let (set, own) = (subject.set, own_selector(subject.set, findings));
    let help = match &own {
        _ if set.is_single() => {
            "select a label that this Pod shares with those that it should be apart from".into()
        }
        Some((_, selector)) => format!("select `{selector}`"),
        None => "select the Pods by their labels".into(),
    };
    // A lone Pod is better spread among its siblings, and a key may not be in both places.
    let certain = |selector: &Selector| {
        !set.is_single()
            && !subject
                .constraint
                .label_keys
                .iter()
                .any(|key| selector.mentions(key))
    };
    let fix = own
        .filter(|(_, selector)| certain(selector))
        .map(|(json, _)| (subject.selector_at().path, Change::Set(json)));
    let message = format!(
        "this constraint of {} spreads nothing: it {why}",
        set.describe()
    );
    findings
        .report(rule, subject.selector_at(), message)
        .related(&set.labels_at, labelled(subject.set))
        .help(help)
        .fix(fix);
}

fn misses(subject: &ConstraintContext, selector: &Selector, findings: &mut Findings) {
    let set = subject.set;

    // A hash that was pasted from a running Pod, or the name of one Pod of several.
    let is_pasted = |term: &Term| {
        matches!(term.test, Test::Equals(_))
            && (term.key == TEMPLATE_HASH
                || term.key == REVISION_HASH
                || set.revision_key() == Some(&term.key)
                || ((term.key == POD_NAME || set.has_per_pod_label(&term.key)) && set.replicas > 1))
    };
    let failing: Vec<_> = selector
        .terms()
        .iter()
        .filter(|term| !term.holds(&set.labels) && (!set.is_made_up(&term.key) || is_pasted(term)))
        .filter(|term| {
            !set.labels
                .get(&term.key)
                .is_some_and(|value| Unknown::marks(value))
        })
        .collect();
    let Some(first) = failing.first() else { return };
    let manifests = findings.manifests;
    let place = |term: &Term| near_miss::place(term, &subject.selector_at(), manifests);
    if set.is_made_up(&first.key) {
        let message = format!(
            "`{first}` holds for at most one Pod or one revision of {}",
            set.describe()
        );
        findings
            .report(&MISSES, place(first), message)
            .severity(Severity::Warning)
            .related(&set.labels_at, labelled(subject.set))
            .help("remove this term; to count each revision apart, name the label under `matchLabelKeys`");
        return;
    }
    let others = subject.census.matching(subject.number, selector);
    // Siblings would each count only themselves, and a NodeSet's role labels are shared with other NodeSets.
    let is_shared = set.is_single()
        && subject
            .census
            .tally(subject.number, subject.index)
            .is_some_and(|tally| tally.holders.len() > 1);
    let is_certain = |term: &Term| {
        others.is_empty()
            && !is_shared
            && !set.is_made_up(&term.key)
            && set.may_identify(&term.key)
            && set.excuse_for(term).is_none()
    };
    let mend = |term: &&Term| {
        let value = set
            .labels
            .get(&term.key)
            .filter(|_| matches!(term.test, Test::Equals(_)) && is_certain(term))?;
        Some((place(term).path, Change::Set(value.as_str().into())))
    };
    let (fix, at) = (
        failing
            .iter()
            .map(mend)
            .collect::<Option<Vec<_>>>()
            .unwrap_or_default(),
        place(first),
    );
    let (labels_at, help) = match set.labels.get(&first.key) {
        Some(_) if is_shared => (
            set.labels_at.then(first.key.as_str()),
            "select a label that all the siblings have".into(),
        ),
        Some(value) if set.has_whole_template() => (
            set.labels_at.then(first.key.as_str()),
            format!("select `{}: {value}`", first.key),
        ),
        Some(value) => (
            set.labels_at.clone(),
            format!("select `{}: {value}`", first.key),
        ),
        None => (
            set.labels_at.clone(),
            format!(
                "select a label that the Pods have, or give them `{}`",
                first.key
            ),
        ),
    };
    let excuses: Option<Vec<_>> = failing.iter().map(|term| set.excuse_for(term)).collect();
    let own = own_selector(set, findings).filter(|_| {
        set.is_of_a_row() && !set.has_whole_template() && !set.may_identify(&first.key)
    });
    let (severity, help) = match (excuses, own) {
        (Some(excuses), _) => (Severity::Warning, excuses[0].help.clone()),
        (None, Some((_, own))) => (Severity::Error, format!("select `{own}`")),
        (None, None) => (Severity::Error, help),
    };
    let label = if others.is_empty() {
        "no Pod matches this".into()
    } else {
        format!(
            "this counts {}",
            list(others.iter().map(|at| subject.census.sets[*at].id()))
        )
    };
    let message = format!(
        "this constraint spreads nothing: `{selector}` counts no Pod of {}",
        set.describe()
    );
    findings
        .report(&MISSES, at, message)
        .severity(severity)
        .label(label)
        .related(&labels_at, labelled(subject.set))
        .help(help)
        .fix(fix);
}

fn strangers(subject: &ConstraintContext, findings: &mut Findings) {
    let ConstraintContext {
        set,
        constraint,
        census,
        ..
    } = subject;

    let Some((tally, selector)) = subject.tally().zip(constraint.selector.as_ref()) else {
        return;
    };
    let others = tally.others.iter().map(|at| &census.sets[*at]);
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
    let telling = set.known_labels().find(|(key, value)| {
        let has = |other: &PodSet| other.labels.get(*key) == Some(value);
        let keeps_siblings =
            !set.is_single() || tally.holders.iter().all(|at| has(&census.sets[*at]));
        keeps_siblings && !strangers.iter().any(|other| has(other))
    });
    let own_help = set
        .operator
        .as_ref()
        .and_then(|operator| operator.help_for_strangers.clone());
    let help = own_help.unwrap_or_else(|| {
        let narrow = match telling {
            Some((key, value)) => format!("also select `{key}: {value}`"),
            None => "give these Pods a label of their own and select it".into(),
        };
        narrow + ", or give the others the same constraint"
    });
    let names = list(
        strangers
            .iter()
            .map(|other| other.describe())
            .collect::<std::collections::BTreeSet<_>>(),
    );
    let message = format!(
        "`{selector}` also counts {} of {names}, so {} can be uneven while the sum is even",
        count(pods, "Pod"),
        set.describe()
    );
    findings
        .report(&STRANGERS, subject.selector_at(), message)
        .related(&set.labels_at, labelled(subject.set))
        .related(&first.labels_at, "these are counted too")
        .help(help);
}
