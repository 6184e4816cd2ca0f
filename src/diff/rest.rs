//! The subtraction: whatever differs between the two sides, could bear on placement, and is explained by no other effect.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::fields::{self, FieldValue, NamedFields};
use super::{Cause, ChangeKind, EffectGate, Impact, Named, Side, Sides, TargetPair};
use crate::kube::placement::Bearing;
use crate::kube::{ObjectId, PodSet};
use crate::manifests::{BuildStatus, Manifests, Object};
use crate::systems::{Kind, System};
use crate::trace::Tracer;
use crate::yaml::path;

/// A change of placement by which no bound that strew computes gets weaker or stronger.
#[derive(Serialize, JsonSchema)]
pub struct PlacementChange {
    pub change: ChangeKind,
    #[serde(flatten)]
    pub object: Named,
    pub cause: Cause,
}

/// The differences in one scope, from which each effect takes what it explains.
pub(super) struct Rest<'a> {
    scope: &'a TargetPair<'a>,
    objects: Vec<ChangedObject>,
    /// On the side after the change.
    changed: FxHashSet<ObjectId>,
    /// The namespaces whose quotas or limits changed. `None` stands for all of them.
    surroundings: BTreeSet<Option<&'a str>>,
    explained: Sides<BTreeSet<(ObjectId, Option<Bearing>)>>,
    causes: BTreeSet<(Side, Option<String>, Option<usize>)>,
}

struct ChangedObject {
    ids: Sides<Option<ObjectId>>,
    fields: Sides<NamedFields>,
}

impl<'a> Rest<'a> {
    pub fn of(scope: &'a TargetPair<'a>) -> Self {
        let mut pairs = BTreeMap::<_, Sides<Option<ObjectId>>>::new();
        for side in Side::BOTH {
            let mut copies = BTreeMap::<_, usize>::new();
            let objects = scope.models[side].target.objects();
            for (id, _) in objects.filter(|(_, object)| may_bear_on_pods(object)) {
                let identity = scope.identity_of(side, id);
                let copy = copies.entry(identity.clone()).or_default();
                *copy += 1;
                pairs.entry((identity, *copy)).or_default()[side] = Some(id);
            }
        }
        let mut rest = Self {
            scope,
            objects: Vec::new(),
            changed: FxHashSet::default(),
            surroundings: BTreeSet::new(),
            explained: Sides::default(),
            causes: BTreeSet::new(),
        };
        pairs.into_values().for_each(|ids| rest.compare(ids));
        rest
    }

    fn manifests(&self) -> Sides<&'a Manifests> {
        self.scope.models.each().map(|model| model.manifests())
    }

    fn compare(&mut self, ids: Sides<Option<ObjectId>>) {
        let manifests = self.manifests();
        let objects = Sides::from_fn(|side| ids[side].map(|id| &manifests[side][id]));
        let texts = Sides::from_fn(|side| {
            let object = objects[side]?;
            Some(
                object
                    .root
                    .span
                    .of(&manifests[side].files[object.file].text),
            )
        });
        if !texts.differ() && texts.head != Some("") {
            return;
        }
        let fields = objects.map(|object| object.map(fields::of).unwrap_or_default());
        if NamedFields::differences(fields.each()).is_empty() {
            return;
        }
        for object in objects.both().into_iter().flatten() {
            if fields::is_surroundings(object.kind) || object.kind == Kind::PersistentVolumeClaim {
                self.surroundings.insert(object.namespace.as_deref());
            }
        }
        self.changed.extend(ids.head);
        self.objects.push(ChangedObject { ids, fields });
    }

    /// Whether a field of the set's own object changed.
    pub fn touches(&self, set: &PodSet) -> bool {
        self.changed.contains(&set.at.object)
    }

    /// Whether something changed that decides where the set's Pods fit, such as a quota or a volume.
    pub fn surrounds(&self, set: &PodSet) -> bool {
        self.surroundings.contains(&None) || self.surroundings.contains(&set.namespace.as_deref())
    }

    /// An effect accounts for the object's fields with this bearing, or with none, for all of it.
    pub fn explain(&mut self, side: Side, id: ObjectId, bearing: Option<Bearing>) {
        self.explained[side].insert((id, bearing));
    }

    /// An effect accounts for this line.
    pub fn explain_line(&mut self, cause: &Cause) {
        self.causes
            .insert((cause.side, cause.file.clone(), cause.line));
    }

    fn is_explained(&self, side: Side, id: ObjectId, bearing: Option<Bearing>) -> bool {
        let explained = &self.explained[side];
        explained.contains(&(id, None)) || explained.contains(&(id, bearing))
    }

    pub fn report(mut self, impact: &mut Impact) {
        let mut told = Sides::<BTreeSet<ObjectId>>::default();
        for object in std::mem::take(&mut self.objects) {
            match (object.ids.base, object.ids.head) {
                (Some(base), Some(head)) => {
                    self.report_fields(Sides { base, head }, object.fields.each(), impact);
                    told.head.insert(head);
                }
                (Some(id), None) => self.report_lone(Side::Base, id, impact),
                (None, Some(id)) => self.report_lone(Side::Head, id, impact),
                (None, None) => {}
            }
        }
        self.report_sets(told, impact);
    }

    fn report_fields(
        &self,
        ids: Sides<ObjectId>,
        fields: Sides<&NamedFields>,
        impact: &mut Impact,
    ) {
        let manifests = self.manifests();
        let object = &manifests.head[ids.head];
        if object.kind == Kind::Other {
            return self.report_unknown_kind(ids.head, fields, impact);
        }
        for versions in NamedFields::differences(fields) {
            let bearing = versions
                .head
                .or(versions.base)
                .and_then(|field| field.bearing);
            if self.is_explained(Side::Head, ids.head, bearing) {
                continue;
            }
            let Some(cause) = field_cause(self.scope.tracers, ids, versions) else {
                continue;
            };
            let line = (cause.side, cause.file.clone(), cause.line);
            if !self.causes.contains(&line) {
                self.push(Side::Head, ids.head, ChangeKind::Changed, cause, impact);
            }
        }
    }

    /// One that holds a rule is a gap, and one that asks for a build is judged by that.
    fn may_be_unknown_workload(&self, side: Side, id: ObjectId) -> bool {
        let manifests = self.manifests()[side];
        let object = &manifests[id];
        object.kind == Kind::Other
            && object.snippets.is_empty()
            && manifests.status_as_input(id) == BuildStatus::Loose
    }

    fn report_unknown_kind(&self, id: ObjectId, fields: Sides<&NamedFields>, impact: &mut Impact) {
        if !self.may_be_unknown_workload(Side::Head, id) {
            return;
        }
        let object = &self.manifests().head[id];
        let differences = NamedFields::differences(fields).into_iter();
        let changed = differences.filter_map(|versions| versions.head.or(versions.base));
        let names =
            crate::wording::code_list(BTreeSet::from_iter(changed.map(|field| field.path.field())));
        impact.cannot_tell(
            &[EffectGate::Weaker],
            format!("the change to {names} of {}", object.title()),
            format!(
                "strew does not know the Pods of {} of {}; describe the kind under `operators` in strew.yaml",
                object.kind_name, object.api_version
            ),
        );
    }

    /// A workload that comes or goes is told by its Pod sets.
    fn report_lone(&self, side: Side, id: ObjectId, impact: &mut Impact) {
        let kind = self.manifests()[side][id].kind;
        let is_lost_claim = kind == Kind::PersistentVolumeClaim && side == Side::Base;
        if fields::is_all_placement(kind) || is_lost_claim || self.may_be_unknown_workload(side, id)
        {
            self.push_lone(side, id, "it", impact);
        }
    }

    fn push_lone(&self, side: Side, id: ObjectId, subject: &str, impact: &mut Impact) {
        if self.is_explained(side, id, None) || self.scope.is_partial[side.other()] {
            return;
        }
        let cause = Cause::lone(self.scope.tracers, side, id, subject);
        self.push(side, id, ChangeKind::only_on(side), cause, impact);
    }

    /// Labels, and what an operator makes of fields that have no row in the table.
    fn report_sets(&self, mut told: Sides<BTreeSet<ObjectId>>, impact: &mut Impact) {
        let sets = Sides::from_fn(|side| {
            let all = self.scope.models[side].pods.iter();
            BTreeMap::from_iter(all.map(|set| (self.scope.key_of(side, set), set)))
        });
        for side in [Side::Head, Side::Base] {
            for (key, set) in &sets[side] {
                let (id, twin) = (set.at.object, sets[side.other()].get(key));
                let is_same = twin
                    .is_some_and(|twin| side == Side::Base || self.scope.places_alike(set, twin));
                let is_told = self.is_explained(side, id, Some(Bearing::Count));
                if is_same || is_told || set.is_transient || !told[side].insert(id) {
                    continue;
                }
                match twin {
                    Some(twin) => self.push_changed_set(Sides::new(twin, set), impact),
                    None if self.is_generated(side, id) => {}
                    None if set.operator.is_some() => self.push_lone(side, id, &set.id(), impact),
                    None => self.push_lone(side, id, "it", impact),
                }
            }
        }
    }

    /// The generated objects tell which nameservers come and go.
    fn is_generated(&self, side: Side, id: ObjectId) -> bool {
        let model = &self.scope.models[side];
        model.manifests()[id].kind.system() == System::Bindy && model.config.bindy.generates()
    }

    fn push_changed_set(&self, sets: Sides<&PodSet>, impact: &mut Impact) {
        let (tracers, ids) = (self.scope.tracers, sets.map(|set| set.at.object));
        let (path, what) = if sets.base.replicas != sets.head.replicas {
            let Sides { base, head } = sets.map(|set| set.replicas);
            let what = format!("the Pods of {} go from {base} to {head}", sets.head.id());
            (path!["spec"], what)
        } else if self.scope.selected_labels(sets.base) != self.scope.selected_labels(sets.head) {
            let what = "a label that a selector names changed".into();
            (sets.head.labels_at.path.clone(), what)
        } else {
            let what = format!("the rules of {} changed", sets.head.id());
            (path!["spec"], what)
        };
        let cause = Cause::differing(tracers, ids, &path, what.clone());
        let cause = cause.unwrap_or_else(|| Cause::nowhere(&what));
        self.push(Side::Head, ids.head, ChangeKind::Changed, cause, impact);
    }

    fn push(
        &self,
        side: Side,
        id: ObjectId,
        change: ChangeKind,
        cause: Cause,
        impact: &mut Impact,
    ) {
        let object = self
            .scope
            .name_of(side, id, &self.manifests()[side][id].root);
        impact.placement.push(PlacementChange {
            change,
            object,
            cause,
        });
    }
}

/// A Service has a selector too, but places nothing.
fn may_bear_on_pods(object: &Object) -> bool {
    let has_other_effects = matches!(
        object.kind.system(),
        System::Cellcast | System::Strew | System::Zones
    );
    !object.root.is_null() && !has_other_effects && object.kind != Kind::Service
}

fn field_cause(
    tracers: Sides<Tracer>,
    ids: Sides<ObjectId>,
    versions: Sides<Option<&FieldValue>>,
) -> Option<Cause> {
    let (side, field) = match versions.head {
        Some(field) => (Side::Head, field),
        None => (Side::Base, versions.base?),
    };
    let name = field.path.field();
    let written = Sides::from_fn(|side| {
        let path = &versions[side].unwrap_or(field).path;
        tracers[side][ids[side]].root.at(path)
    });
    let what = match written.both() {
        [Some(before), Some(after)] => match before.int().zip(after.int()) {
            Some((before, after)) => format!("`{name}` goes from {before} to {after}"),
            None => format!("`{name}` changed"),
        },
        [None, _] => format!("`{name}` is added"),
        [_, None] => format!("`{name}` is removed"),
    };
    let has_moved = versions
        .base
        .is_some_and(|earlier| earlier.path != field.path);
    if has_moved {
        let at = ids[side].at(field.path.clone());
        return Some(Cause::at(tracers, side, &at, what));
    }
    Cause::differing(tracers, ids, &field.path, what)
}
