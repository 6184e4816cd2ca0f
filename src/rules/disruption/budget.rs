//! Disruption budgets that protect nothing, too little or too much.

use rustc_hash::FxHashMap;

use super::near_miss;
use crate::kube::{Budget, BudgetLimit, Controller, Location, PodSet, Selector, label};
use crate::model::Model;
use crate::rules::pod_labels::names;
use crate::rules::stray_keys::stray_key;
use crate::rules::{Findings, Severity};
use crate::spread::{Allowance, Cover, Evictions, Quorum, SelectorIndex};
use crate::wording::{count, list};

rules! {
    /// A budget that selects no Pod.
    ///
    /// It protects nothing, so a drain can evict every Pod at once. This is a warning if it has no selector, or if a
    /// workload without a budget is plainly the one meant: it has the budget's name, it has the labels itself but its
    /// Pods do not, or its Pods miss by a slip. Otherwise it is a note, since an operator or another repository may
    /// make the Pods. `--fix` corrects a value that is like the Pods' own.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  metadata: {name: web, labels: {app: web, team: shop}}
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: web}}
    ///  ---
    ///  kind: PodDisruptionBudget
    ///  spec:
    ///    maxUnavailable: 1
    /// -  selector: {matchLabels: {app: web, team: shop}}
    /// +  selector: {matchLabels: {app: web}}
    /// ```
    NO_POD = "budget-selects-no-pod", Warning;

    /// A budget that allows no eviction, so that a drain never ends.
    ///
    /// Percentages round up, and an autoscaled workload is judged at its floor. A budget with `maxUnavailable` or a
    /// percentage also allows none while it selects a Pod of a Job or a DaemonSet, since it cannot be computed. A budget
    /// that blocks a lone Pod is often meant, so it is a note, unless an autoscaler shows that more Pods were expected.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: web}}
    ///  ---
    ///  kind: PodDisruptionBudget
    ///  spec:
    /// -  minAvailable: 70%
    /// +  maxUnavailable: 1
    ///    selector: {matchLabels: {app: web}}
    /// ```
    BLOCKS = "budget-blocks-eviction", Warning;

    /// Two budgets that select one Pod.
    ///
    /// The API server refuses to evict such a Pod, however generous both are, and a drain fails. Budgets that are not
    /// known to be applied together get a note.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: shop, part: worker}}
    ///  ---
    ///  kind: PodDisruptionBudget
    ///  spec:
    ///    maxUnavailable: 1
    ///    selector: {matchLabels: {app: shop, part: worker}}
    /// ----
    /// -kind: PodDisruptionBudget
    /// -spec:
    /// -  maxUnavailable: 1
    /// -  selector: {matchLabels: {app: shop}}
    /// ```
    OVERLAP = "budget-overlap", Error;

    /// A budget that lets more voters go than a quorum can spare.
    ///
    /// A drain of several nodes can then stop the cluster. A cluster of one or two voters can spare none, and is left
    /// alone.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  metadata: {name: logs}
    ///  spec:
    ///    version: 8.19.4
    ///    podDisruptionBudget: {}
    ///    nodeSets: [{name: main, count: 3}]
    ///  ---
    ///  kind: PodDisruptionBudget
    ///  spec:
    /// -  minAvailable: 1
    /// +  minAvailable: 2
    ///    selector:
    ///      matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
    /// ```
    QUORUM = "budget-lets-quorum-go", Warning;
}

pub(super) fn check<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    if model.budgets.is_empty() {
        return;
    }
    let evictions = model.evictions(selectors);
    for cover in &evictions.covers {
        if cover.selected.is_empty() {
            no_pod(cover.budget, selectors, &evictions, findings);
        } else {
            blocks(cover, &evictions, findings);
        }
    }
    overlaps(&evictions, findings);
    for quorum in &model.quorums {
        lets_quorum_go(quorum, &evictions, findings);
    }
}

/// A field of a budget, or the budget if it has no such field of its own.
fn field(budget: &Budget, name: &str, findings: &Findings) -> Location {
    let at = budget.at.then(name);
    match findings.manifests.node(&at) {
        None if budget.made_for.is_some() => budget.at.clone(),
        _ => at,
    }
}

fn limit_at(budget: &Budget, findings: &Findings) -> Location {
    match budget.limit {
        BudgetLimit::MinAvailable(_) => field(budget, "minAvailable", findings),
        BudgetLimit::MaxUnavailable(_) => field(budget, "maxUnavailable", findings),
        BudgetLimit::Neither | BudgetLimit::Unknown => budget.at.clone(),
    }
}

fn no_pod<'a>(
    budget: &'a Budget,
    selectors: &'a SelectorIndex<'a>,
    evictions: &Evictions,
    findings: &mut Findings,
) {
    if budget.made_for.is_some() || budget.limit == BudgetLimit::Unknown {
        return;
    }
    let (name, selector_at) = (budget.describe(), budget.at.then("selector"));
    let Some(selector) = &budget.selector else {
        if findings.written(&selector_at).is_null() {
            let message = format!("{name} has no `selector`, so it protects no Pod");
            findings
                .report(&NO_POD, selector_at, message)
                .help("select the Pods by their labels; `{}` selects the whole namespace");
        }
        return;
    };
    if selector.is_empty() {
        return;
    }
    if !findings.may_search() {
        let message =
            format!("{name} may protect nothing: `{selector}` selects no Pod of its namespace");
        findings
            .report(&NO_POD, selector_at, message)
            .severity(Severity::Note)
            .help("too many objects miss their Pods to search for each; check its folder alone");
        return;
    }
    search_for_meant(budget, selector, selectors, evictions, findings);
}

/// Reports a selector that selects no Pod, with the Pods that it was probably meant for.
fn search_for_meant<'a>(
    budget: &'a Budget,
    selector: &Selector,
    selectors: &'a SelectorIndex<'a>,
    evictions: &Evictions,
    findings: &mut Findings,
) {
    let (name, selector_at) = (budget.describe(), budget.at.then("selector"));
    let everywhere = selectors.selected_anywhere(&selector.without_per_pod_terms());
    let namespace = budget.namespace.as_deref();
    let neighbours = selectors.selected(namespace, budget.scope, &Selector::default());
    let may_be_beside = everywhere.iter().any(|at| {
        let theirs = selectors.sets[*at].namespace.as_deref();
        (theirs.is_none() || theirs != namespace)
            && near_miss::may_share_namespace(namespace, theirs)
    });
    let mut sets = neighbours.iter().map(|at| &selectors.sets[*at]);
    if may_be_beside || sets.any(|set| may_match(selector, set)) {
        return;
    }
    let message = format!("{name} protects nothing: `{selector}` selects no Pod");
    let manifests = findings.manifests;
    // What a build lacks may be the very Pods that a budget is for.
    if let Some(set) = unguarded(neighbours, evictions).find(|set| {
        is_named(budget, selector, set, findings)
            || (manifests.are_builds_complete() && is_slip(budget, selector, set))
    }) {
        return missed(budget, selector, set, message, findings);
    }
    let folder = manifests.file_of(budget.at.object).folder;
    let beside = unguarded(everywhere, evictions)
        .find(|set| manifests.file_of(set.at.object).folder == folder);
    if let Some(set) = beside.filter(|set| set.namespace != budget.namespace) {
        let namespace = set.namespace.as_deref().unwrap_or_default();
        findings
            .report(&NO_POD, selector_at, message + " in its namespace")
            .related(&set.labels_at, format!("these are in `{namespace}`"))
            .help(format!("move the budget to the namespace `{namespace}`"));
    } else {
        findings
            .report(&NO_POD, selector_at, message)
            .severity(Severity::Note)
            .help("that is sound if an operator or another repository makes those Pods");
    }
}

fn may_match(selector: &Selector, set: &PodSet) -> bool {
    !set.has_known_labels() || near_miss::failing(selector, set).is_empty()
}

/// Of the sets at these positions, those that could use a budget and have none.
fn unguarded<'a>(sets: Vec<usize>, evictions: &'a Evictions) -> impl Iterator<Item = &'a PodSet> {
    sets.into_iter()
        .filter(|at| evictions.budgets_of(*at).next().is_none())
        .map(|at| &evictions.sets[at])
        .filter(|set| set.is_replaced_on_eviction())
}

/// Whether the budget has the workload's name, or selects the labels that the workload has itself.
fn is_named(budget: &Budget, selector: &Selector, set: &PodSet, findings: &Findings) -> bool {
    let object = &findings.manifests[set.at.object];
    let name = budget.name.as_str();
    let stem = ["-pdb", "-budget"]
        .iter()
        .find_map(|end| name.strip_suffix(end));
    stem.unwrap_or(name) == object.name
        || selector.matches(&label::read(&object.root["metadata"]["labels"]))
}

/// A budget for `web-cache` may be for an operator's Pods, which are not seen. One for `prod-web` is for `web`.
fn is_slip(budget: &Budget, selector: &Selector, set: &PodSet) -> bool {
    let failing = near_miss::failing(selector, set);
    let holds_otherwise = failing.len() < selector.terms().len();
    let is_namesake = budget.name.starts_with(&set.name);
    failing.iter().all(|term| {
        let is_stale_key = holds_otherwise && !set.labels.contains_key(&term.key);
        let is_wrong_key = is_stale_key || near_miss::renamed_key(term, set).is_some();
        (is_namesake && is_wrong_key) || near_miss::has_like_ending(term, set)
    })
}

fn missed(
    budget: &Budget,
    selector: &Selector,
    set: &PodSet,
    message: String,
    findings: &mut Findings,
) {
    let failing = near_miss::failing(selector, set);
    let Some(first) = failing.first() else { return };
    let at = near_miss::place(first, &budget.at.then("selector"), findings);
    let mut fix = None;
    if failing.len() == 1
        && budget.name.starts_with(&set.name)
        && near_miss::has_like_ending(first, set)
    {
        fix = near_miss::correction(first, &at, set);
    }
    let message = format!("{message}, and misses {}", set.describe());
    findings
        .report(&NO_POD, at, message)
        .label("no Pod matches this")
        .with_labels_of(set)
        .help(near_miss::advice(first, set))
        .fix(fix);
}

fn blocks(cover: &Cover, evictions: &Evictions, findings: &mut Findings) {
    const FIELDS: [&str; 4] = [
        "selector",
        "unhealthyPodEvictionPolicy",
        "minAvailable",
        "maxUnavailable",
    ];
    let guarded = evictions.guarded(cover);
    // A stray field may be the limit, misspelt.
    let may_be_misspelt = cover.budget.limit == BudgetLimit::Neither
        && stray_key(findings.written(&cover.budget.at), &FIELDS).is_some();
    if guarded.is_empty() || may_be_misspelt {
        return;
    }
    match evictions.allowance(cover) {
        Allowance::Uncomputable(at) => {
            uncomputable(cover.budget, &evictions.sets[at], &guarded, findings)
        }
        Allowance::Counted { ready, needed } if ready <= needed => {
            allows_none(cover.budget, &guarded, [ready, needed], findings);
        }
        Allowance::Counted { .. } | Allowance::Unknown => {}
    }
}

fn uncomputable(budget: &Budget, stranger: &PodSet, guarded: &[&PodSet], findings: &mut Findings) {
    let when = match stranger.is_transient {
        true => "while that runs, ",
        false => "",
    };
    let message = format!(
        "{} also selects {}, which has no `replicas` to count, so {when}no Pod of {} can be evicted",
        budget.describe(),
        stranger.describe(),
        names(guarded.iter().copied())
    );
    let help = match stranger.controller {
        Controller::DaemonSet => {
            "select a label that its Pods lack, or use a number for `minAvailable`"
        }
        _ => {
            "add `{key: batch.kubernetes.io/job-name, operator: DoesNotExist}` to `matchExpressions`"
        }
    };
    let at = field(budget, "selector", findings);
    findings
        .report(&BLOCKS, at, message)
        .note_if(stranger.is_transient)
        .related(&stranger.labels_at, "these are selected too")
        .help(help);
}

fn allows_none(
    budget: &Budget,
    guarded: &[&PodSet],
    [ready, needed]: [usize; 2],
    findings: &mut Findings,
) {
    let scaled = guarded.iter().find_map(|set| {
        let autoscaler = set.autoscaler.as_ref();
        autoscaler.filter(|autoscaler| autoscaler.most.is_none_or(|most| most > set.replicas))
    });
    let pods = count(ready, "Pod");
    let is_partial = ready < guarded.iter().map(|set| set.replicas).sum()
        && matches!(budget.limit, BudgetLimit::MaxUnavailable(_));
    let cause = match budget.limit {
        BudgetLimit::Neither => "it sets neither `minAvailable` nor `maxUnavailable`".into(),
        _ if is_partial => {
            format!("it needs {needed} of all the replicas, but selects only {pods}")
        }
        _ if scaled.is_some() => format!("it needs {needed}, and the autoscaler may leave {pods}"),
        _ => format!("it needs {needed} of {pods}"),
    };
    let message = format!(
        "{} allows no eviction of {}, so a drain never ends: {cause}",
        budget.describe(),
        names(guarded.iter().copied())
    );
    let is_lone = ready == 1 && scaled.is_none() && !is_partial;
    let help = match budget.limit {
        _ if is_lone => "unless that is meant, run two Pods, or set `maxUnavailable: 1`",
        BudgetLimit::MinAvailable(_) if scaled.is_some() => {
            "use `maxUnavailable: 1` instead, or raise the autoscaler's minimum"
        }
        BudgetLimit::MinAvailable(_) => "use `maxUnavailable: 1` instead, or run more Pods",
        _ if is_partial => "select every Pod of the workload: the budget expects them all",
        _ => "set `maxUnavailable: 1`",
    };
    let operator = guarded[0]
        .operator
        .as_ref()
        .filter(|_| budget.made_for.is_some());
    if is_lone && operator.is_some_and(|operator| operator.budget_is_meant) {
        return;
    }
    let help = operator
        .and_then(|operator| operator.help_for_budget)
        .unwrap_or(help);
    let at = limit_at(budget, findings);
    let draft = findings
        .report(&BLOCKS, at, message)
        .note_if(is_lone)
        .help(help);
    if let Some(autoscaler) = scaled {
        draft.related(&autoscaler.least_at, "the autoscaler's minimum");
    }
}

fn overlaps(evictions: &Evictions, findings: &mut Findings) {
    let mut pairs = Vec::<([&Budget; 2], Vec<&PodSet>)>::new();
    let mut positions = FxHashMap::default();
    for (at, set) in evictions.sets.iter().enumerate() {
        if !set.is_replaced_on_eviction() || !set.has_known_labels() {
            continue;
        }
        if let Some(pair) = evictions.overlap(at) {
            let identity = pair.map(|budget| (&budget.at, &budget.name));
            let position = *positions.entry(identity).or_insert(pairs.len());
            if position == pairs.len() {
                pairs.push((pair, Vec::new()));
            }
            pairs[position].1.push(set);
        }
    }
    for (mut pair, sets) in pairs {
        // The one to change is the user's, and of two the wider.
        pair.sort_by_key(|budget| {
            let terms = budget.selector.as_ref().map(|own| own.terms().len());
            (budget.made_for.is_some(), terms)
        });
        let [wider, other] = pair;
        let message = format!(
            "{} and {} both select {}, and a Pod with two budgets cannot be evicted",
            wider.describe(),
            other.describe(),
            names(sets)
        );
        let is_generated = other.made_for.is_some();
        let are_together = is_generated || wider.scope.folder == other.scope.folder;
        let other_does = match is_generated {
            true => "this makes a budget too",
            false => "this selects them too",
        };
        let at = field(wider, "selector", findings);
        let other_at = field(other, "selector", findings);
        findings
            .report(&OVERLAP, at, message)
            .note_if(!are_together)
            .related(&other_at, other_does)
            .help("narrow this selector, or remove one of the budgets");
    }
}

fn lets_quorum_go(quorum: &Quorum, evictions: &Evictions, findings: &mut Findings) {
    let size = quorum.size(evictions.sets);
    let spare = size.saturating_sub(quorum.needed(evictions.sets));
    if spare == 0
        || quorum
            .voters
            .iter()
            .any(|at| evictions.overlap(*at).is_some())
    {
        return;
    }
    let mut covers: Vec<&Cover> = Vec::new();
    for cover in quorum
        .voters
        .iter()
        .flat_map(|at| evictions.budgets_of(*at))
    {
        if !covers.iter().any(|seen| std::ptr::eq(*seen, cover)) {
            covers.push(cover);
        }
    }
    let each = covers
        .iter()
        .map(|cover| (voters_let_go(cover, quorum, evictions), cover));
    let let_go: usize = each.clone().map(|(voters, _)| voters).sum();
    let Some((_, loosest)) = each.max_by_key(|(voters, _)| *voters) else {
        return;
    };
    if let_go > spare {
        let subject = match covers.len() {
            1 => format!("{} lets", loosest.budget.describe()),
            _ => format!(
                "{} together let",
                list(covers.iter().map(|cover| cover.budget.describe()))
            ),
        };
        let message = format!(
            "{subject} {let_go} of {} of {} go at once, and its quorum can spare {spare}",
            count(size, &quorum.noun),
            quorum.title
        );
        let at = limit_at(loosest.budget, findings);
        findings.report(&QUORUM, at, message).help(format!(
            "cover them with one budget that has `maxUnavailable: {spare}`"
        ));
    }
}

fn voters_let_go(cover: &Cover, quorum: &Quorum, evictions: &Evictions) -> usize {
    let selected = quorum.voters.iter().filter_map(|at| cover.of_set(*at));
    let allowed = evictions.allowance(cover).evictions().unwrap_or(0);
    allowed.min(selected.map(|selected| selected.pods).sum())
}
