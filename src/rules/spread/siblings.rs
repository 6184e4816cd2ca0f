//! One-Pod siblings, and what rollouts do to a spread.

use std::collections::{BTreeMap, BTreeSet};

use super::{ConstraintContext, holds_revision, subjects};
use crate::kube::{Controller, PodSet, Selector, TEMPLATE_HASH, label, marks_a_rollout};
use crate::rules::Findings;
use crate::spread::{SelectorIndex, Tally};
use crate::wording::list;
use crate::yaml::{FieldChange, Node};

rules! {
    /// Look-alike workloads of one Pod each, whose selectors count only their own Pod.
    ///
    /// A set of one is always even, so all can share a domain. Workloads are look-alikes if their names and images differ
    /// only in a number or letter, or if their containers are the same; and no label marks them as different
    /// components, releases or versions. Those that are pinned to a domain, or repel each other there, are left alone.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: ns-0
    ///    labels:
    ///      fleet: ns
    ///      member: ns-0
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    /// -          member: ns-0
    /// +          fleet: ns
    ///  ---
    ///  kind: Pod
    ///  metadata:
    ///    name: ns-1
    ///    labels:
    ///      fleet: ns
    ///      member: ns-1
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    /// -          member: ns-1
    /// +          fleet: ns
    /// ```
    ONLY_ITSELF = "spread-siblings-count-only-themselves", Warning;

    /// `pod-template-hash` in the `matchLabelKeys` of one-Pod siblings.
    ///
    /// It differs for each Deployment, so it narrows every set to one Pod. It is the right key only for a Deployment
    /// with several Pods. `--fix` removes it.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      metadata:
    ///        labels:
    ///          fleet: ns
    ///      spec:
    ///        topologySpreadConstraints:
    ///          - maxSkew: 1
    ///            topologyKey: rack
    ///            whenUnsatisfiable: DoNotSchedule
    ///            labelSelector:
    ///              matchLabels:
    ///                fleet: ns
    /// -          matchLabelKeys: [pod-template-hash]
    ///  ---
    ///  kind: Pod
    ///  metadata:
    ///    name: ns-1
    ///    labels:
    ///      fleet: ns
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    ///            fleet: ns
    /// ```
    TEMPLATE_HASH_ACROSS = "spread-template-hash-across-siblings", Warning;

    /// A spread that a rollout can undo.
    ///
    /// While new Pods start, the old ones still count, so a zone can end up empty even under a hard rule. Key the
    /// constraint by a label that the new Pods share, or do not surge.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata:
    ///        labels:
    ///          app: web
    ///      spec:
    ///        topologySpreadConstraints:
    ///          - maxSkew: 1
    ///            topologyKey: rack
    ///            whenUnsatisfiable: DoNotSchedule
    ///            labelSelector:
    ///              matchLabels:
    ///                app: web
    /// +          matchLabelKeys: [pod-template-hash]
    /// ```
    ROLLOUT = "spread-rollout-skew", Note;
}

/// A written workload that runs one Pod, and whose labels are final.
fn may_be_sibling(set: &PodSet) -> bool {
    set.replicas == 1
        && set.is_single()
        && set.has_final_labels()
        && set.has_whole_template()
        && !set.runs_to_completion()
}

pub(super) fn check(subject: &ConstraintContext, findings: &mut Findings) {
    let Some((tally, selector)) = subject.tally().zip(subject.constraint.selector.as_ref()) else {
        return;
    };
    hash_across_siblings(subject, selector, findings);
    if subject.set.controller != Controller::DaemonSet {
        rollout_skew(subject, tally, selector, findings);
    }
}

fn hash_across_siblings(subject: &ConstraintContext, selector: &Selector, findings: &mut Findings) {
    let (set, selectors, keys) = (
        subject.set,
        subject.selectors,
        &subject.constraint.label_keys,
    );
    let hash = keys
        .iter()
        .position(|key| set.is_made_up(key) && holds_revision(key, set));
    let Some(index) = hash.filter(|_| may_be_sibling(set) && !selector.is_empty()) else {
        return;
    };
    let mut siblings = selectors.matching(subject.number, selector);
    siblings.retain(|at| *at != subject.number && subject.is_counted_by(&selectors.sets[*at]));
    if !siblings.iter().any(|at| selectors.sets[*at].replicas == 1) {
        return;
    }
    let (at, key) = (subject.constraint.at.then("matchLabelKeys"), &keys[index]);
    let rest = Vec::from_iter(keys.iter().filter(|other| *other != key).cloned());
    let change = match rest.is_empty() {
        true => FieldChange::Remove,
        false => FieldChange::Set(rest.into()),
    };
    let message = format!(
        "`{key}` narrows `{selector}` to the one Pod of {}, leaving out {}",
        set.id(),
        list(siblings.iter().map(|at| selectors.sets[*at].id()))
    );
    findings
        .report(&TEMPLATE_HASH_ACROSS, at.then(index), message)
        .with_labels_of(set)
        .help("remove it; to stay even through rollouts, key by a revision label that all siblings share")
        .fix([(at.path, change)]);
}

fn rollout_skew(
    subject: &ConstraintContext,
    tally: &Tally,
    selector: &Selector,
    findings: &mut Findings,
) {
    let set = subject.set;
    let on_key = set
        .constraints
        .iter()
        .filter(|other| other.key == subject.constraint.key);
    let tells_revisions_apart = on_key.flat_map(|other| &other.label_keys).any(|key| {
        (set.labels.contains_key(key) && marks_a_rollout(key)) || set.is_foreign_revision(key)
    });
    if !set.surges() || tells_revisions_apart || tally.pods <= 1 || set.replicas == 0 {
        return;
    }
    let revision = set.revision_key().unwrap_or(TEMPLATE_HASH);
    let operator = set.operator.as_ref();
    let help = match operator.and_then(|operator| operator.help_for_rollouts) {
        Some(help) => help,
        _ if tally.counted.len() > 1 && set.replicas == 1 => {
            "add a revision label that all siblings share to `matchLabelKeys`, or set `maxSurge: 0`; never `pod-template-hash`"
        }
        _ => &format!("add `matchLabelKeys: [{revision}]`"),
    };
    let message = format!(
        "a rollout can leave {} uneven: `{selector}` counts the old Pods with the new",
        set.describe()
    );
    findings
        .report(&ROLLOUT, subject.selector_at(), message)
        .with_labels_of(set)
        .help(help);
}

/// The first of the `matchLabelKeys` whose value is written on the Pods.
fn written_key<'a>(subject: &ConstraintContext<'a>) -> Option<&'a String> {
    let (set, mut keys) = (subject.set, subject.constraint.label_keys.iter());
    keys.find(|key| set.labels.contains_key(*key) && !set.is_made_up(key))
}

/// The text with its ordinals blanked: `ns-0`, `ns1` and `ns-b` are alike, but `api-v1` and `api-v2` are not.
fn without_ordinals(text: &str) -> String {
    let words = text.split(['-', '.', '_', '/']);
    let before = [""].into_iter().chain(words.clone());
    let blanked = words
        .zip(before)
        .map(|(word, before)| word_without_ordinal(word, before));
    Vec::from_iter(blanked).join("-")
}

fn word_without_ordinal(word: &str, before: &str) -> String {
    let letters = word.trim_matches(|c: char| c.is_ascii_digit());
    match letters.len() {
        // A version, a pull request, or a name such as `s3`.
        _ if before == "pr" || word.starts_with("pr") && letters == "pr" => word.to_owned(),
        _ if word.len() > 1 && word.starts_with('v') && letters == "v" => word.to_owned(),
        1 if word.len() > 1 && word.starts_with(letters) => letters.to_owned(),
        0 | 1 => String::new(),
        _ => letters.to_owned(),
    }
}

type Marks<'a> = Vec<(&'a String, &'a String)>;

/// Two ways to be alike. Workloads are siblings if either is the same for both.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Resemblance<'a> {
    /// All without their ordinals.
    Name {
        name: String,
        repositories: Vec<String>,
        roles: Vec<(&'a String, String)>,
        variants: Marks<'a>,
    },
    Content {
        images: Vec<&'a str>,
        containers: Vec<String>,
        marks: Marks<'a>,
    },
}

fn resemblances<'a>(set: &'a PodSet, pod: &'a Node) -> [Resemblance<'a>; 2] {
    const ROLE: [&str; 7] = [
        "app",
        "name",
        "k8s-app",
        "component",
        "role",
        "tier",
        "part",
    ];
    const VARIANT: [&str; 11] = [
        "instance",
        "release",
        "version",
        "track",
        "color",
        "colour",
        "slot",
        "env",
        "environment",
        "tenant",
        "customer",
    ];
    let (roles, variants) = (labels_named(set, &ROLE), labels_named(set, &VARIANT));
    let containers = pod["containers"].items();
    let images = Vec::from_iter(containers.iter().map(|container| container["image"].text()));
    let repositories = images.iter().map(|image| {
        image
            .rsplit_once(':')
            .map_or(*image, |(repository, _)| repository)
    });
    let by_name = Resemblance::Name {
        name: without_ordinals(&set.name),
        repositories: repositories.map(without_ordinals).collect(),
        roles: roles
            .iter()
            .map(|(key, value)| (*key, without_ordinals(value)))
            .collect(),
        variants: variants
            .iter()
            .copied()
            .filter(|(key, value)| is_shared_variant(set, key, value))
            .collect(),
    };
    let settings = containers
        .iter()
        .map(|container| container.data().to_string());
    let mut marks = [roles, variants].concat();
    marks.retain(|(key, value)| !(key.ends_with("instance") && **value == set.name));
    let by_content = Resemblance::Content {
        images,
        containers: settings.map(|text| text.replace(&set.name, "")).collect(),
        marks,
    };
    [by_name, by_content]
}

/// The labels with one of these names, under any prefix.
fn labels_named<'a>(set: &'a PodSet, names: &[&str]) -> Marks<'a> {
    set.known_labels()
        .filter(|(key, _)| names.contains(&key.rsplit('/').next().unwrap_or_default()))
        .collect()
}

/// A sibling may have its own `instance` or `slot`. Helm's `instance` is the release, with which the name starts.
fn is_shared_variant(set: &PodSet, key: &str, value: &str) -> bool {
    match key.rsplit('/').next() {
        Some("instance") => set.name.starts_with(&format!("{value}-")),
        other => other != Some("slot"),
    }
}

fn counts_only_itself(subject: &ConstraintContext) -> bool {
    let Some(selector) = &subject.constraint.selector else {
        return false;
    };
    may_be_sibling(subject.set)
        && subject.tally().is_some_and(|tally| tally.pods == 1)
        && (selector.is_empty()
            || written_key(subject).is_some()
            || subject.selectors.matching(subject.number, selector).len() == 1)
}

fn is_held_apart(subject: &ConstraintContext) -> bool {
    let (set, key) = (subject.set, &subject.constraint.key);
    let domains = set.node_rules.values(key);
    domains.is_some_and(|domains| domains.len() == 1) || set.repels_on(key, set)
}

pub(super) fn look_alikes<'a>(selectors: &'a SelectorIndex<'a>, findings: &mut Findings) {
    let lonely: Vec<_> = subjects(selectors)
        .filter(|subject| counts_only_itself(subject) && !is_held_apart(subject))
        .collect();
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for subject in &lonely {
        let set = subject.set;
        let Some(pod) = findings.manifests.node(&set.at) else {
            continue;
        };
        let is_local = set.namespace.is_none() || set.scope.repeated;
        let region = (&set.namespace, is_local.then_some(set.scope.folder));
        for resemblance in resemblances(set, pod) {
            let family = (region, set.controller, &subject.constraint.key, resemblance);
            families.entry(family).or_default().push(subject);
        }
    }
    let mut reported = BTreeSet::new();
    for ((.., resemblance), family) in &families {
        if family
            .iter()
            .all(|member| member.number == family[0].number)
        {
            continue;
        }
        let mut shared = Vec::from_iter(family[0].set.known_labels());
        for member in family {
            shared.retain(|(key, value)| member.set.labels.get(*key) == Some(value));
        }
        let help = match resemblance {
            _ if !shared.is_empty() => format!("select what they share: `{}`", label::show(shared)),
            Resemblance::Name { .. } => "give them all one label, and select that".into(),
            Resemblance::Content { .. } => continue,
        };
        let names = list(BTreeSet::from_iter(
            family.iter().map(|member| &member.set.name),
        ));
        for subject in family {
            if reported.insert((subject.number, subject.index)) {
                only_itself(subject, &names, &help, findings);
            }
        }
    }
}

fn only_itself(subject: &ConstraintContext, names: &str, help: &str, findings: &mut Findings) {
    let (selector, help) = match written_key(subject) {
        Some(key) => (
            &subject.constraint.counts,
            format!("{help}, with no `{key}` under `matchLabelKeys`"),
        ),
        None => (&subject.constraint.selector, help.into()),
    };
    let message = format!(
        "`{}` counts only the one Pod of {}, so {names} can all share a domain",
        selector.clone().unwrap_or_default(),
        subject.set.id()
    );
    findings
        .report(&ONLY_ITSELF, subject.selector_at(), message)
        .with_labels_of(subject.set)
        .help(help);
}
