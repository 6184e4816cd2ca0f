//! Autoscalers that are refused, miss their workload, or fight over it.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use crate::kube::{Autoscaler, Location, PodSet, Resource, Selector, Unknown};
use crate::manifests::Object;
use crate::model::Model;
use crate::rules::near_miss::{looks_alike, may_share_namespace};
use crate::rules::{Findings, Severity};
use crate::spread::SelectorIndex;
use crate::systems::argo_cd::IgnoredReplicas;
use crate::systems::workloads::{self, ScaleTarget, size};
use crate::systems::{Kind, flagger};
use crate::wording::{count, did_you_mean};
use crate::yaml::path;

rules! {
    /// An autoscaler whose minimum is above its maximum.
    ///
    /// It is refused, so the workload keeps the number of Pods that it has. This often comes of an overlay that raises
    /// only the minimum.
    ///
    /// ```diff
    ///  kind: HorizontalPodAutoscaler
    ///  spec:
    ///    minReplicas: 6
    /// -  maxReplicas: 4
    /// +  maxReplicas: 12
    /// ```
    INVERTED = "autoscaler-floor-above-ceiling", Error;

    /// An autoscaler that does not find its workload.
    ///
    /// It is admitted and scales nothing, so a workload without `replicas` runs one Pod. This is an error if the target
    /// can never be scaled, as without its API group. It is a warning if the input has a workload of a like name that has
    /// no autoscaler, or the very one in another group or namespace. Otherwise it is a note, since the workload may be
    /// deployed from elsewhere.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  metadata: {name: prod-web}
    ///  spec:
    ///    template: {}
    ///  ---
    ///  kind: HorizontalPodAutoscaler
    ///  spec:
    /// -  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    /// +  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: prod-web}
    ///    maxReplicas: 9
    /// ```
    MISSES = "autoscaler-misses-target", Warning;

    /// Two autoscalers for the same Pods.
    ///
    /// Either both name one workload, or one workload's selector also selects the other's Pods. Kubernetes then stops
    /// both, and KEDA refuses the second. Autoscalers that are not known to be applied together get a note.
    ///
    /// ```diff
    ///  kind: HorizontalPodAutoscaler
    ///  spec:
    ///    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    ///    maxReplicas: 9
    /// ----
    /// -kind: ScaledObject
    /// -spec:
    /// -  scaleTargetRef: {name: web}
    /// ```
    RIVALS = "autoscaler-fights-another", Error;

    /// A workload that has both `replicas` and an autoscaler.
    ///
    /// Every apply sets the number back, and so removes the Pods that the autoscaler added. It is a warning if `replicas`
    /// is below the autoscaler's minimum, and otherwise a note. It does not hold where Argo CD is told to ignore the
    /// field. `replicas: 0` switches both off, and is left alone.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  metadata: {name: web}
    ///  spec:
    /// -  replicas: 1
    ///    template: {}
    ///  ---
    ///  kind: HorizontalPodAutoscaler
    ///  spec:
    ///    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    ///    minReplicas: 4
    ///    maxReplicas: 9
    /// ```
    RESET = "autoscaler-fights-replicas", Warning;
}

/// A HorizontalPodAutoscaler or a ScaledObject.
#[derive(Clone, Copy)]
struct Scaler<'a> {
    kind: Kind,
    object: Resource<'a>,
    target: ScaleTarget<'a>,
}

impl Scaler<'_> {
    fn title(&self) -> String {
        format!("{}/{}", self.kind.name(), self.object.name)
    }

    fn target_at(&self, field: &str) -> Location {
        self.object.id.at(path!["spec", "scaleTargetRef", field])
    }

    /// Only KEDA has a default.
    fn target_api_version(&self) -> &str {
        match self.target.api_version {
            "" if self.kind == Kind::ScaledObject => "apps/v1",
            written => written,
        }
    }

    /// The target is looked up by its group and kind, whatever the version.
    fn target_group(&self) -> &str {
        self.target_api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    /// Whether this is the HorizontalPodAutoscaler that KEDA made for `other`, or that it takes over.
    fn belongs_to(&self, other: &Scaler) -> bool {
        let root = other.object.root;
        let name = match root["spec"]["advanced"]["horizontalPodAutoscalerConfig"]["name"].str() {
            Some(name) => name.to_owned(),
            None => format!("keda-hpa-{}", other.object.name),
        };
        let transfer =
            &root["metadata"]["annotations"]["scaledobject.keda.sh/transfer-hpa-ownership"];
        let is_owned = !self.object.root["metadata"]["ownerReferences"].is_null();
        self.kind == Kind::HorizontalPodAutoscaler
            && other.kind == Kind::ScaledObject
            && self.object.name == name
            && (is_owned || transfer.text() == "true")
    }
}

/// By kind and name.
type ObjectsByName<'a> = FxHashMap<(&'a str, &'a str), Vec<&'a Object>>;

pub(super) fn check<'a>(model: &'a Model, selectors: &SelectorIndex<'a>, findings: &mut Findings) {
    let scalers = scalers(model);
    if scalers.is_empty() {
        return;
    }
    let mut by_name = ObjectsByName::default();
    for (_, object) in model.target.objects() {
        let key = (object.kind_name.as_str(), object.name.as_str());
        by_name.entry(key).or_default().push(object);
    }
    for scaler in &scalers {
        inverted(scaler, findings);
        if !scaler.object.root["spec"]["scaleTargetRef"].is_null() && !unscalable(scaler, findings)
        {
            look_up_target(scaler, &by_name, model, findings);
        }
    }
    same_target(&scalers, findings);
    let manifests = model.manifests();
    // This reads the objects of all targets, and few need it.
    let ignored =
        LazyCell::new(|| IgnoredReplicas::in_all(manifests.ids().map(|id| &*manifests[id].root)));
    for (at, set) in model.pods.iter().enumerate() {
        if let Some(autoscaler) = &set.autoscaler
            && set.has_whole_template()
        {
            shared_pods(at, selectors, findings);
            if let Some(written) = applied_replicas(&manifests[set.at.object], autoscaler) {
                reset_by_apply(set, autoscaler, written, &ignored, findings);
            }
        }
    }
}

fn scalers<'a>(model: &Model<'a>) -> Vec<Scaler<'a>> {
    let mut scalers = Vec::new();
    for kind in [Kind::HorizontalPodAutoscaler, Kind::ScaledObject] {
        for object in model.target.resources(kind) {
            let target = ScaleTarget::of(object.root);
            scalers.push(Scaler {
                kind,
                object,
                target,
            });
        }
    }
    scalers
}

fn inverted(scaler: &Scaler, findings: &mut Findings) {
    let Some(limits) = workloads::autoscaler(scaler.kind, scaler.object) else {
        return;
    };
    if let Some(most) = limits.most.filter(|most| limits.least > *most) {
        let message = format!(
            "{} is refused: its minimum of {} is above its maximum of {most}",
            scaler.title(),
            limits.least
        );
        findings
            .report(&INVERTED, limits.least_at, message)
            .related(&limits.most_at, "the maximum")
            .help("raise the maximum, or lower the minimum");
    }
}

/// Returns whether it has said that no such target can be scaled.
fn unscalable(scaler: &Scaler, findings: &mut Findings) -> bool {
    let (kind, api_version) = (scaler.target.kind, scaler.target_api_version());
    let unserved = format!("no {kind} is served as `{api_version}`");
    let (field, cause, help) = match (scaler.target_group(), kind) {
        _ if scaler.target.name.is_empty() => (
            "name",
            "its target has no `name`".into(),
            "name the workload",
        ),
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => {
            return false;
        }
        // The group of every custom kind has a dot.
        (group, _) if group.contains('.') => return false,
        (_, "DaemonSet" | "Job" | "CronJob" | "Pod" | "Service") => (
            "kind",
            format!("a {kind} has no `replicas`"),
            "remove the autoscaler",
        ),
        _ if api_version.is_empty() => (
            "apiVersion",
            "its target has no `apiVersion`".into(),
            "give the workload's own, such as `apps/v1`",
        ),
        (_, "Deployment" | "StatefulSet" | "ReplicaSet") => {
            ("apiVersion", unserved, "use `apps/v1`")
        }
        _ => (
            "kind",
            unserved,
            "give the workload's own `apiVersion` and `kind`",
        ),
    };
    let message = format!("{} scales nothing: {cause}", scaler.title());
    findings
        .report(&MISSES, scaler.target_at(field), message)
        .severity(Severity::Error)
        .rests_on(path!["spec", "scaleTargetRef"])
        .help(help);
    true
}

fn look_up_target(
    scaler: &Scaler,
    by_name: &ObjectsByName,
    model: &Model,
    findings: &mut Findings,
) {
    let ScaleTarget { kind, name, .. } = scaler.target;
    let mut namesakes = by_name.get(&(kind, name)).cloned().unwrap_or_default();
    namesakes
        .retain(|object| may_share_namespace(object.namespace.as_deref(), scaler.object.namespace));
    let group = scaler.target_group();
    let is_made_by_flagger =
        flagger::original_name(name).is_some_and(|name| by_name.contains_key(&(kind, name)));
    if is_made_by_flagger || namesakes.iter().any(|object| object.group() == group) {
        return;
    }
    match namesakes.first() {
        Some(namesake) => in_other_group(scaler, namesake, findings),
        // Objects of other kinds are not read, so nothing shows that one is missing.
        None if matches!(group, "" | "apps") || model.config.operators.describes(group, kind) => {
            missing(scaler, model, findings)
        }
        None => {}
    }
}

fn in_other_group(scaler: &Scaler, namesake: &Object, findings: &mut Findings) {
    let message = format!(
        "{} scales nothing here: {} is not in the group `{}`",
        scaler.title(),
        namesake.title(),
        scaler.target_group()
    );
    findings
        .report(&MISSES, scaler.target_at("apiVersion"), message)
        .note_if(Unknown::marks(&namesake.api_version))
        .help(did_you_mean(&namesake.api_version));
}

fn missing(scaler: &Scaler, model: &Model, findings: &mut Findings) {
    let ScaleTarget { kind, name, .. } = scaler.target;
    let message = format!(
        "{} scales nothing here: there is no {kind}/{name}",
        scaler.title()
    );
    let mut meant = None;
    if findings.may_search() {
        meant = model
            .pods
            .iter()
            .find(|set| is_meant_by(set, scaler, findings));
    }
    let Some(set) = meant else {
        findings
            .report(&MISSES, scaler.target_at("name"), message)
            .severity(Severity::Note)
            .help("that is sound if an operator or another repository makes it");
        return;
    };
    let manifests = model.manifests();
    let workload = &manifests[set.at.object];
    let (field, help) = match &set.namespace {
        Some(other) if Some(other.as_str()) != scaler.object.namespace => (
            "name",
            format!("move the autoscaler to the namespace `{other}`"),
        ),
        _ if set.name == name => ("kind", did_you_mean(&workload.kind_name)),
        _ => ("name", did_you_mean(&set.name)),
    };
    let is_all_seen = manifests.has_settled([set.at.object, scaler.object.id]);
    let named_at = set.at.object.at(path!["metadata", "name"]);
    findings
        .report(&MISSES, scaler.target_at(field), message)
        .note_if(!is_all_seen)
        .related(&named_at, format!("{} has no autoscaler", set.id()))
        .help(help);
}

fn is_meant_by(set: &PodSet, scaler: &Scaler, findings: &Findings) -> bool {
    let is_free =
        set.autoscaler.is_none() && set.has_whole_template() && set.is_replaced_on_eviction();
    if !is_free || !set.scope.sees(scaler.object.scope) {
        return false;
    }
    let (target, manifests) = (scaler.target, findings.manifests);
    let is_of_its_kind = manifests[set.at.object].kind_name == target.kind;
    if set.namespace.as_deref() != scaler.object.namespace {
        let is_beside =
            manifests.file_of(set.at.object).folder == manifests.file_of(scaler.object.id).folder;
        is_beside && is_of_its_kind && set.name == target.name
    } else if set.name == target.name {
        matches!(target.kind, "Deployment" | "StatefulSet")
    } else {
        is_of_its_kind && looks_alike(&set.name, target.name)
    }
}

fn same_target(scalers: &[Scaler], findings: &mut Findings) {
    let mut earlier = FxHashMap::<_, Vec<&Scaler>>::default();
    for scaler in scalers
        .iter()
        .filter(|scaler| !scaler.target.name.is_empty())
    {
        let ScaleTarget { kind, name, .. } = scaler.target;
        let others = earlier
            .entry((scaler.object.namespace, kind, name))
            .or_default();
        let rival = others.iter().find(|other| {
            other.object.scope.sees(scaler.object.scope)
                && other.title() != scaler.title()
                && !other.belongs_to(scaler)
        });
        if let Some(rival) = rival {
            let message = format!(
                "{} and {} both scale {kind}/{name}, so neither can",
                rival.title(),
                scaler.title()
            );
            let are_together = rival.object.scope.folder == scaler.object.scope.folder;
            findings
                .report(&RIVALS, scaler.target_at("name"), message)
                .note_if(!are_together)
                .related(&rival.target_at("name"), "this scales it too")
                .help("keep one, and give it the metrics of both");
        }
        others.push(scaler);
    }
}

/// An autoscaler takes for its own all the Pods that its workload's selector selects.
fn shared_pods<'a>(at: usize, selectors: &SelectorIndex<'a>, findings: &mut Findings) {
    let set = &selectors.sets[at];
    let rivals = scaled_sets_selected_by(at, selectors, findings);
    // Of two that select each other, only the later is reported.
    let rival = rivals.into_iter().find(|other| {
        *other < at || !scaled_sets_selected_by(*other, selectors, findings).contains(&at)
    });
    let Some(rival) = rival.map(|other| &selectors.sets[other]) else {
        return;
    };
    let message = format!(
        "the selector of {} also selects the Pods of {}, so neither's autoscaler scales",
        set.id(),
        rival.id()
    );
    let are_together = set.scope.folder == rival.scope.folder;
    findings
        .report(&RIVALS, set.at.object.at(path!["spec", "selector"]), message)
        .note_if(!are_together)
        .related(&rival.labels_at, "these are selected too")
        .help("select a label that only its own Pods have; a workload must be made anew to change its selector");
}

fn scaled_sets_selected_by(
    at: usize,
    selectors: &SelectorIndex,
    findings: &Findings,
) -> Vec<usize> {
    let set = &selectors.sets[at];
    let written = &findings.manifests[set.at.object].root["spec"]["selector"];
    let selector = Selector::read(written).unwrap_or_default();
    // An operator narrows the selector of its own kind by labels that are not written.
    if selector.is_empty() || set.operator.is_some() {
        return Vec::new();
    }
    let mut selected = selectors.matching(at, &selector);
    selected.retain(|other| *other != at && selectors.sets[*other].autoscaler.is_some());
    selected
}

/// The workload's `replicas`, if applying it can remove Pods that the autoscaler has added.
fn applied_replicas(workload: &Object, autoscaler: &Autoscaler) -> Option<usize> {
    let written = size(&workload.root["spec"]["replicas"])?;
    // In an object from a cluster, the number is the autoscaler's own.
    let is_stored = !workload.root["metadata"]["uid"].is_null()
        || !workload.root["status"]["replicas"].is_null();
    let removes_pods = written > 0 && autoscaler.most.is_none_or(|most| written < most);
    (removes_pods && !is_stored).then_some(written)
}

fn reset_by_apply(
    set: &PodSet,
    autoscaler: &Autoscaler,
    written: usize,
    ignored: &IgnoredReplicas,
    findings: &mut Findings,
) {
    let workload = &findings.manifests[set.at.object];
    if ignored.names(&workload.kind_name, &workload.name) {
        return;
    }
    let (name, pods) = (set.id(), count(written, "Pod"));
    let is_below_floor = written < autoscaler.least;
    let message = match is_below_floor {
        true => format!(
            "every apply cuts {name} to {pods}, though its autoscaler's minimum is {}",
            autoscaler.least
        ),
        false => {
            format!("every apply sets {name} back to {pods}, however many its autoscaler has added")
        }
    };
    let may_be_ignored = ignored.may_cover(&workload.kind_name);
    let help = match may_be_ignored {
        true => "that is sound if the Application that ignores `replicas` deploys it",
        false => "remove `replicas`",
    };
    findings
        .report(&RESET, set.at.object.at(path!["spec", "replicas"]), message)
        .note_if(may_be_ignored || !is_below_floor)
        .related(&autoscaler.least_at, "the autoscaler's minimum")
        .help(help);
}
