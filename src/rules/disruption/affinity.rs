//! Pod affinity and anti-affinity terms that select the wrong Pods, or that leave too little room.

use super::{describe_limit, domain_noun, limit_severity, near_miss, rewritten};
use crate::kube::{
    Controller, Direction, Location, PodSet, PodTerm, Selector, SelectorTerm, Unknown,
};
use crate::model::Model;
use crate::rules::pod_labels::{names, own_selector, telling_label};
use crate::rules::stray_keys::is_tidy;
use crate::rules::{Findings, Severity};
use crate::spread::SelectorIndex;
use crate::wording::count;
use crate::yaml::FieldChange;

rules! {
    /// An affinity or anti-affinity term that selects no Pod.
    ///
    /// Kubernetes accepts a stale label, the wrong namespaces or no selector at all, and then keeps nothing apart. This
    /// is a warning if the term nearly selects the workload's own Pods, or if nothing else keeps its replicas apart.
    /// Otherwise it is a note, as are a list of other programs and an affinity to Pods that are not in the input: they
    /// are often deployed from elsewhere. `--fix` adds a missing selector, and corrects a value that is like the Pods' own.
    ///
    /// ```diff
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: prod-db}}
    ///      spec:
    ///        affinity:
    ///          podAntiAffinity:
    ///            requiredDuringSchedulingIgnoredDuringExecution:
    ///            - topologyKey: kubernetes.io/hostname
    /// -            labelSelector: {matchLabels: {app: db}}
    /// +            labelSelector: {matchLabels: {app: prod-db}}
    /// ```
    NO_POD = "affinity-selects-no-pod", Warning;

    /// An anti-affinity to the workload's own Pods that also repels another workload.
    ///
    /// A required term works both ways, so whichever comes last can stay Pending. It is left alone if the other
    /// workload repels this one too, or if the selector names it by a value of its own. A preferred term is a note.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      metadata: {labels: {stack: shop, part: front}}
    ///  ---
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {stack: shop, part: db}}
    ///      spec:
    ///        affinity:
    ///          podAntiAffinity:
    ///            requiredDuringSchedulingIgnoredDuringExecution:
    ///            - topologyKey: kubernetes.io/hostname
    /// -            labelSelector: {matchLabels: {stack: shop}}
    /// +            labelSelector: {matchLabels: {stack: shop, part: db}}
    /// ```
    STRANGERS = "affinity-repels-strangers", Warning;

    /// More Pods than a required anti-affinity has domains for.
    ///
    /// Each domain takes one Pod, and the rest stay Pending. The domains are those of the known nodes, or else those
    /// that the node rules list, or else `zones` in `strew.yaml`. It is an error if the node rules allow too few for
    /// the least number of Pods.
    ///
    /// ```diff
    ///  kind: StatefulSet
    ///  metadata: {name: db}
    ///  spec:
    ///    template:
    ///      metadata: {labels: {app: db}}
    ///      spec:
    ///        nodeSelector: {topology.kubernetes.io/zone: north-1}
    ///        affinity:
    ///          podAntiAffinity:
    ///            requiredDuringSchedulingIgnoredDuringExecution:
    /// -          - topologyKey: topology.kubernetes.io/zone
    /// +          - topologyKey: kubernetes.io/hostname
    ///              labelSelector: {matchLabels: {app: db}}
    ///  ---
    ///  kind: HorizontalPodAutoscaler
    ///  spec:
    ///    scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
    ///    maxReplicas: 5
    /// ```
    OUTGROWN = "affinity-outgrown", Warning;
}

/// One term of one Pod set.
pub(super) struct TermContext<'a> {
    pub selectors: &'a SelectorIndex<'a>,
    pub number: usize,
    pub set: &'a PodSet,
    pub term: &'a PodTerm,
}

pub(super) fn check<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    at: usize,
    findings: &mut Findings,
) {
    let set = &selectors.sets[at];
    if set.terms.is_empty() || set.replicas == 0 || !set.has_known_labels() {
        return;
    }
    for term in &set.terms {
        let subject = TermContext {
            selectors,
            number: at,
            set,
            term,
        };
        if rewritten::check(&subject, findings) {
            continue;
        }
        match &term.written {
            None => no_selector(&subject, findings),
            Some(_) if term.selects(set, set) && term.direction == Direction::Toward => {}
            Some(selector) if term.selects(set, set) => {
                outgrown(&subject, model, findings);
                strangers(&subject, selector, findings);
            }
            Some(selector) => no_pod(&subject, selector, findings),
        }
    }
}

impl TermContext<'_> {
    pub fn selector_at(&self) -> Location {
        self.term.at.then("labelSelector")
    }

    /// Whether an operator adds the term, or the API server refuses it, so that its selector is not for the user to mend.
    fn is_unwritten_or_stray(&self, findings: &Findings) -> bool {
        const FIELDS: [&str; 6] = [
            "topologyKey",
            "labelSelector",
            "namespaces",
            "namespaceSelector",
            "matchLabelKeys",
            "mismatchLabelKeys",
        ];
        let written = findings.written(&self.term.at);
        self.term.key.is_empty() || written["topologyKey"].is_null() || !is_tidy(written, &FIELDS)
    }

    /// Whether it has several Pods, and no rule that keeps them apart.
    fn is_left_together(&self) -> bool {
        let set = self.set;
        let has_several = set.replicas > 1 || set.autoscaler.is_some();
        has_several
            && set.is_replaced_on_eviction()
            && !shuns(set, set)
            && !set
                .constraints
                .iter()
                .any(|constraint| constraint.counts(&set.labels))
    }

    /// Whether the term, with this selector, selects a set with Pods or without, as far as the files tell.
    pub fn may_select_a_pod(&self, selector: &Selector) -> bool {
        let TermContext { set, term, .. } = self;
        let selector = selector.without_per_pod_terms();
        let own = (set.namespace.as_deref(), set.scope);
        let found = self.selectors.selected(own.0, own.1, &selector);
        if term.namespaces.is_own() && !found.is_empty() {
            return true;
        }
        let anywhere = self.selectors.selected_anywhere(&selector).into_iter();
        anywhere.map(|at| &self.selectors.sets[at]).any(|other| {
            let is_unnamed = set.namespace.is_none() || other.namespace.is_none();
            (is_unnamed && term.namespaces.is_own())
                || term.namespaces.reach(own.0, other.namespace.as_deref())
        })
    }

    fn effect(&self) -> &'static str {
        match (self.term.direction, self.term.required) {
            (Direction::Away, _) => "it keeps nothing apart",
            (Direction::Toward, true) => "its Pods stay Pending until there is one",
            (Direction::Toward, false) => "it does nothing",
        }
    }
}

fn no_selector(subject: &TermContext, findings: &mut Findings) {
    let TermContext { set, term, .. } = subject;
    let is_absent = findings.written(&subject.selector_at()).is_null();
    let has_keys = !term.label_keys.is_empty() || !term.mismatch_keys.is_empty();
    if !is_absent || has_keys || subject.is_unwritten_or_stray(findings) {
        return;
    }
    let (mut help, mut fix) = ("select the Pods by their labels".to_owned(), None);
    if term.direction == Direction::Away
        && !set.is_single()
        && let Some((written, selector)) = own_selector(set, findings)
    {
        help = format!("select `{selector}`");
        fix = Some((subject.selector_at().path, FieldChange::Set(written)));
    }
    let effect = match (term.direction, term.required) {
        (Direction::Toward, true) => "its Pods stay Pending",
        _ => subject.effect(),
    };
    let (noun, name) = (term.noun(), set.describe());
    let message = format!("this {noun} of {name} has no `labelSelector`, so {effect}");
    findings
        .report(&NO_POD, subject.selector_at(), message)
        .with_labels_of(set)
        .help(help)
        .fix(fix);
}

fn no_pod(subject: &TermContext, selector: &Selector, findings: &mut Findings) {
    let TermContext { set, term, .. } = subject;
    // It is about other tenants or revisions, which come and go.
    if !term.mismatch_keys.is_empty() || subject.is_unwritten_or_stray(findings) {
        return;
    }
    if subject.may_select_a_pod(selector) {
        return;
    }
    let failing = near_miss::failing(selector, set);
    let Some(first) = failing.first() else {
        return wrong_namespaces(subject, findings);
    };
    let is_away = term.direction == Direction::Away;
    let is_near = is_away && is_near_miss(selector, &failing, set);
    // A list of several names, none like the Pods' own, is meant for other programs.
    let lists_others = !is_near && first.test.values().is_some_and(|names| names.len() > 1);
    let is_left_together = is_away && !lists_others && subject.is_left_together();
    let at = near_miss::place(first, &subject.selector_at(), findings);
    let mut fix = None;
    // With another rule in place, this one may be meant for a namesake that is deployed from elsewhere.
    if is_left_together
        && failing.len() == 1
        && set.may_identify(&first.key)
        && near_miss::has_like_ending(first, set)
    {
        fix = near_miss::correction(first, &at, set);
    }
    let (noun, name, effect) = (term.noun(), set.describe(), subject.effect());
    let message = format!("this {noun} of {name} selects no Pod with `{selector}`, so {effect}");
    let draft = findings
        .report(&NO_POD, at, message)
        .label("no Pod matches this");
    if is_near || is_left_together {
        draft
            .with_labels_of(set)
            .help(near_miss::advice(first, set))
            .fix(fix);
    } else {
        draft
            .severity(Severity::Note)
            .help("that is sound if those Pods are deployed from elsewhere");
    }
}

/// Whether the Pods pass all but one of three or more tests, or each test that they fail looks like a slip.
fn is_near_miss(selector: &Selector, failing: &[&SelectorTerm], set: &PodSet) -> bool {
    let holding = selector.terms().len() - failing.len();
    let wants_a_value = failing.iter().all(|term| term.test.values().is_some());
    let are_slips = failing.iter().all(|term| {
        let is_stale_key = term.test.values().is_some() && !set.labels.contains_key(&term.key);
        near_miss::has_like_value(term, set)
            || near_miss::renamed_key(term, set).is_some()
            || (holding > 0 && is_stale_key)
    });
    (failing.len() == 1 && holding >= 2 && wants_a_value) || are_slips
}

fn wrong_namespaces(subject: &TermContext, findings: &mut Findings) {
    let TermContext { set, term, .. } = subject;
    let listed = &term.namespaces.listed;
    let Some(own) = &set.namespace else { return };
    if term.namespaces.is_own() || listed.iter().chain([own]).any(|name| Unknown::marks(name)) {
        return;
    }
    let field = if listed.is_empty() {
        "namespaceSelector"
    } else {
        "namespaces"
    };
    let (noun, name, effect) = (term.noun(), set.describe(), subject.effect());
    let message =
        format!("this {noun} of {name} leaves out its own namespace, `{own}`, so {effect}");
    findings
        .report(&NO_POD, term.at.then(field), message)
        .note_if(term.direction == Direction::Toward)
        .help(format!("remove `{field}`, or include `{own}`"));
}

fn strangers(subject: &TermContext, selector: &Selector, findings: &mut Findings) {
    let TermContext {
        set,
        term,
        selectors,
        ..
    } = subject;
    // A selector that names no value asks for a domain to itself.
    let names_a_value = selector
        .terms()
        .iter()
        .any(|term| term.test.values().is_some());
    if !names_a_value || subject.is_unwritten_or_stray(findings) {
        return;
    }
    let selected = selectors.selected_by(subject.number, term).into_iter();
    let others = selected.map(|at| &selectors.sets[at]);
    let strangers: Vec<_> = others
        .filter(|other| is_stranger(other, set, selector))
        .collect();
    let Some(first) = strangers.first() else {
        return;
    };
    let help = match telling_label(set, &[], &strangers) {
        Some(label) => format!("also select `{label}`"),
        None => "give these Pods a label of their own, and select it".into(),
    };
    let effect = match term.required {
        true => "then cannot",
        false => "would then rather not",
    };
    let message = format!(
        "`{selector}` also selects {}, which {} share a {} with {}",
        names(strangers.iter().copied()),
        effect,
        domain_noun(&term.key),
        set.describe()
    );
    // A lone Pod has no replica to be apart from, so the others are what its term is for.
    let is_grave = term.required
        && !set.is_single()
        && !strangers
            .iter()
            .all(|stranger| stranger.runs_to_completion());
    findings
        .report(&STRANGERS, subject.selector_at(), message)
        .note_if(!is_grave)
        .holds_back(is_grave.then_some(&set.at))
        .related(&first.labels_at, "these are selected too")
        .help(help);
}

/// Whether `other` is selected by a label that it merely shares with `set`, and does not repel it in turn.
fn is_stranger(other: &PodSet, set: &PodSet, selector: &Selector) -> bool {
    let mut keys = selector.terms().iter().map(|term| &term.key);
    keys.all(|key| other.labels.get(key) == set.labels.get(key))
        && !shuns(other, set)
        && other.has_known_labels()
        && !other.is_transient
        && (set.title.is_none() || other.title != set.title)
}

/// Whether the set has an anti-affinity, required or preferred, to the Pods of `other`.
fn shuns(set: &PodSet, other: &PodSet) -> bool {
    let mut terms = set.terms.iter();
    terms.any(|term| term.direction == Direction::Away && term.selects(set, other))
}

fn outgrown(subject: &TermContext, model: &Model, findings: &mut Findings) {
    let TermContext { set, term, .. } = subject;
    let is_per_pod = term
        .selector
        .as_ref()
        .is_some_and(Selector::tells_pods_apart);
    if !term.required || is_per_pod || !set.has_known_count() || set.node_rules.is_bound() {
        return;
    }
    if set.controller == Controller::DaemonSet || set.runs_to_completion() {
        return;
    }
    let Some(domains) = model.domain_limit(set, &term.key) else {
        return;
    };
    let (room, name) = (domains.names().len(), set.describe());
    let limit = format!(
        "its anti-affinity allows only one for each {}, in {}",
        domain_noun(&term.key),
        describe_limit(&domains)
    );
    let soften = "or use a spread constraint, which lets Pods share a domain";
    if set.replicas > room {
        // On known nodes the search says so, with all else that binds.
        if !model.nodes_for(set).is_empty() {
            return;
        }
        let (pending, pods) = (set.replicas - room, count(set.replicas, "Pod"));
        let message = format!("{pending} of {pods} of {name} stay Pending: {limit}");
        findings
            .report(&OUTGROWN, term.at.then("topologyKey"), message)
            .severity(limit_severity(&domains))
            .holds_back([&set.at])
            .help(format!("make the term preferred, {soften}"));
        return;
    }
    if let Some(autoscaler) = &set.autoscaler
        && let Some(most) = autoscaler.most.filter(|most| *most > room)
    {
        let message = format!("the autoscaler may ask for {most} Pods of {name}, but {limit}");
        findings
            .report(&OUTGROWN, autoscaler.most_at.clone(), message)
            .related(&term.at.then("topologyKey"), "one Pod in each")
            .help(format!("lower it to {room}, {soften}"));
    }
}
