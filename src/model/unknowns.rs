//! Which unknown values of a target a rule meets. It is decided here, once: `lint` makes a gap of each, and withholds
//! the findings that rest on one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Model;
use crate::kube::placement::{self, Bearing};
use crate::kube::{Location, ObjectId, PodSet, PodUnknown, Selector, Unknown};
use crate::manifests::{Manifests, Object};
use crate::systems::Kind;
use crate::yaml::Path;

/// The unknown values that bear on what the rules find, by object.
#[derive(Default)]
pub struct Unknowns(FxHashMap<ObjectId, Vec<Unknown>>);

impl Unknowns {
    pub fn of(&self, object: ObjectId) -> &[Unknown] {
        self.0.get(&object).map_or(&[], Vec::as_slice)
    }

    pub fn any_within(&self, place: &Location) -> bool {
        self.of(place.object)
            .iter()
            .any(|unknown| unknown.is_within(place))
    }
}

/// What the objects of a target look up in each other, by label and by name.
struct Lookups<'a> {
    label_keys: FxHashSet<&'a str>,
    /// The objects whose Pods have a label that is both unknown and selected.
    with_selected_label: FxHashSet<ObjectId>,
    /// The workloads that an autoscaler of the target may be meant for, under another spelling.
    may_be_scaled: FxHashSet<ObjectId>,
    lacks_a_claim: bool,
    has_several_namespaces: bool,
    /// There are nodes or quotas to hold requests against.
    has_limited_room: bool,
}

impl Model<'_> {
    /// Call it once the Pod sets and the budgets are all there.
    pub(super) fn add_unknowns(&mut self) {
        let manifests = self.manifests();
        let mut found = FxHashMap::default();
        for (id, _) in self.target.with_patches() {
            let unknowns = written_in(manifests, id);
            if !unknowns.is_empty() {
                found.insert(id, unknowns);
            }
        }
        if found.is_empty() {
            return;
        }
        let lookups = Lookups::of(self);
        for (id, unknowns) in &mut found {
            unknowns.retain(|unknown| lookups.meet(&manifests[*id], unknown));
        }
        let has_unknown_label = self
            .pods
            .iter()
            .map(|set| lookups.select_unknown_label(set));
        let has_unknown_label = Vec::from_iter(has_unknown_label);
        self.unknowns = Unknowns(found);
        for (set, has_unknown_label) in self.pods.iter_mut().zip(has_unknown_label) {
            add_doubts(set, &self.unknowns);
            if has_unknown_label {
                set.doubt(PodUnknown::PlaceholderInLabel);
            }
        }
    }
}

fn written_in(manifests: &Manifests, id: ObjectId) -> Vec<Unknown> {
    let (object, text) = (&manifests[id], &manifests.file_of(id).text);
    let may_have_any = text
        .get(object.root.span.range())
        .is_some_and(Unknown::marks);
    if !may_have_any {
        return Vec::new();
    }
    Unknown::all_in(&object.root, &id.at(Path::default()))
}

fn add_doubts(set: &mut PodSet, unknowns: &Unknowns) {
    for unknown in unknowns.of(set.at.object) {
        if set.written.iter().any(|(_, at)| unknown.is_within(at)) {
            set.doubt(PodUnknown::PlaceholderInRule);
        } else if placement::bearing(unknown.at.path.keys()) == Some(Bearing::Count) {
            set.doubt(PodUnknown::UnknownCount);
        }
    }
}

impl<'a> Lookups<'a> {
    fn of(model: &'a Model) -> Self {
        let mut lookups = Self {
            label_keys: selected_keys(model),
            with_selected_label: FxHashSet::default(),
            may_be_scaled: FxHashSet::default(),
            lacks_a_claim: false,
            has_several_namespaces: has_several_namespaces(model),
            has_limited_room: !model.listed_nodes().is_empty()
                || model.target.of_kind(Kind::ResourceQuota).next().is_some(),
        };
        let scalers = [Kind::HorizontalPodAutoscaler, Kind::ScaledObject];
        let scalers = scalers.iter().flat_map(|kind| model.target.of_kind(*kind));
        let scaled = model.pods.iter().filter(|set| set.autoscaler.is_some());
        let has_idle_scaler = scalers.count() > scaled.count();
        for set in &model.pods {
            if lookups.select_unknown_label(set) {
                lookups.with_selected_label.insert(set.at.object);
            }
            if has_idle_scaler && set.autoscaler.is_none() {
                lookups.may_be_scaled.insert(set.at.object);
            }
            lookups.lacks_a_claim |= set.claims.iter().any(|claim| claim.volume.is_none());
        }
        lookups
    }

    fn select_unknown_label(&self, set: &PodSet) -> bool {
        set.labels.iter().any(|(key, value)| {
            (Unknown::marks(key) && !self.label_keys.is_empty())
                || (Unknown::marks(value)
                    && self.label_keys.contains(key.as_str())
                    && !set.is_made_up(key))
        })
    }

    fn meet(&self, object: &Object, unknown: &Unknown) -> bool {
        let keys = Vec::from_iter(unknown.at.path.keys());
        let has_selected_label = self.with_selected_label.contains(&unknown.at.object);
        let makes_pods = object.kind.workload().is_some()
            || matches!(object.kind, Kind::Operated | Kind::Elasticsearch);
        match keys[..] {
            // It may be any kind. Placement that was found by its shape has a gap already.
            ["apiVersion" | "kind"] => object.snippets.is_empty(),
            _ if !object.kind.definition().is_read => false,
            ["status", ..] | ["metadata", "annotations", ..] => false,
            // The schema's rules read every field.
            _ if object.kind.definition().schema.is_some() => true,
            ["metadata", "namespace"] => self.has_several_namespaces,
            ["metadata", "name"] => match object.kind {
                Kind::PersistentVolumeClaim => self.lacks_a_claim,
                // An operator labels its Pods with the name.
                Kind::Operated | Kind::Elasticsearch if has_selected_label => true,
                _ => self.may_be_scaled.contains(&unknown.at.object),
            },
            ["metadata", "labels", ..] if !matches!(object.kind, Kind::Pod | Kind::Node) => false,
            [.., "requests", _] => makes_pods && self.has_limited_room,
            ["spec", "selector", ..] if makes_pods => false,
            // It may be any field.
            [.., "spec", key] if Unknown::marks(key) => true,
            [.., "labels", key] if makes_pods => {
                has_selected_label && (self.label_keys.contains(key) || Unknown::marks(key))
            }
            _ => placement::bearing(keys).is_some(),
        }
    }
}

/// The labels that any selector of the target tests.
fn selected_keys<'a>(model: &'a Model) -> FxHashSet<&'a str> {
    let mut selectors = Vec::<&Selector>::new();
    for set in &model.pods {
        selectors.extend(
            set.constraints
                .iter()
                .flat_map(|constraint| &constraint.counts),
        );
        selectors.extend(set.terms.iter().flat_map(|term| &term.selector));
    }
    selectors.extend(model.budgets.iter().flat_map(|budget| &budget.selector));
    selectors.extend(
        model
            .config
            .require
            .iter()
            .map(|requirement| &requirement.selector),
    );
    let terms = selectors.into_iter().flat_map(Selector::terms);
    let mut keys = FxHashSet::from_iter(terms.map(|term| term.key.as_str()));
    for service in model.target.resources(Kind::Service) {
        let labels = service.root["spec"]["selector"].entries();
        keys.extend(labels.iter().map(|label| label.key.as_str()));
    }
    keys
}

/// Objects that all have the same unknown namespace meet each other, whichever it turns out to be.
fn has_several_namespaces(model: &Model) -> bool {
    let read = model.target.objects().map(|(_, object)| object);
    let read = read.filter(|object| object.kind.definition().is_read);
    let mut namespaces = read.filter_map(|object| object.namespace.as_deref());
    let first = namespaces.next();
    namespaces.any(|other| Some(other) != first)
}
