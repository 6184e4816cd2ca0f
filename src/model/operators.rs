//! The Pod sets, budgets and quorums that operators make of a target's resources.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Model;
use super::workloads::WorkloadRefs;
use crate::config::Config;
use crate::kube::{Budget, Location, ObjectId, PodSet, PodUnknown};
use crate::manifests::{Object, Target};
use crate::spread::Quorum;
use crate::systems::Kind;
use crate::systems::operators::{Made, TargetObjects, Voter};

/// Moves the sets to `pods`, from which it takes the workloads that only lend their templates. So nothing may yet refer
/// to a set by its position.
pub(super) fn add_pods(made: &mut Made, pods: &mut Vec<PodSet>, quorums: &mut Vec<Quorum>) {
    let lenders: FxHashSet<_> = made.lenders.iter().collect();
    pods.retain(|set| !lenders.contains(&set.at.object));
    let mut positions = FxHashMap::default();
    for (set, voter) in made.sets.drain(..) {
        if let Some(Voter {
            cluster,
            noun,
            resource,
        }) = voter.filter(|_| set.replicas > 0)
        {
            let folder = resource.is_none().then_some(set.scope.folder);
            let key = (cluster.clone(), set.namespace.clone(), resource, folder);
            let at = *positions.entry(key).or_insert(quorums.len());
            if at == quorums.len() {
                quorums.push(Quorum {
                    title: cluster,
                    noun: noun.into(),
                    ..Quorum::default()
                });
            }
            quorums[at].voters.push(pods.len());
        }
        pods.push(set);
    }
}

/// A dump of a cluster holds both a resource and what its operator made of it. Each Pod and budget must count once: the
/// Pods as the resource's, and the budget as it really is. A written budget with the name of the operator's is
/// that one object too.
pub(super) fn drop_copies(
    target: &Target,
    made: &mut Made,
    pods: &mut Vec<PodSet>,
    budgets: &[Budget],
) {
    if made.sets.is_empty() {
        return;
    }
    let mut by_owner = FxHashMap::<_, Vec<_>>::default();
    for (set, _) in &made.sets {
        by_owner
            .entry((set.namespace.clone(), resource_of(&set.id())))
            .or_default()
            .push(set);
    }
    pods.retain(|copy| {
        let mut owners = owners(&target.manifests[copy.at.object]);
        !owners.any(|owner| {
            by_owner
                .get(&owner)
                .is_some_and(|sets| sets.iter().any(|set| set.identifies(&copy.labels)))
        })
    });
    let written = budgets.iter().filter(|budget| budget.made_for.is_none());
    let named = written.clone().filter(|budget| !budget.name.is_empty());
    let names: FxHashSet<_> = named
        .map(|budget| (&budget.namespace, &budget.name))
        .collect();
    let have_one: FxHashSet<_> = written
        .flat_map(|set| owners(&target.manifests[set.at.object]))
        .collect();
    made.budgets.retain(|budget| {
        let owner = resource_of(budget.made_for.as_deref().unwrap_or_default());
        !have_one.contains(&(budget.namespace.clone(), owner))
            && !names.contains(&(&budget.namespace, &budget.name))
    });
}

/// `Prometheus/main` for `Prometheus/main (shard 1)`.
fn resource_of(id: &str) -> String {
    id.split(' ').next().unwrap_or_default().into()
}

/// Each as its namespace and `Kind/name`.
fn owners(object: &Object) -> impl Iterator<Item = (Option<String>, String)> {
    let references = object.root["metadata"]["ownerReferences"].items().iter();
    references.map(|reference| {
        let title = format!("{}/{}", reference["kind"].text(), reference["name"].text());
        (object.namespace.as_deref().map(String::from), title)
    })
}

impl Model<'_> {
    /// The placement that the model accounts for, in the objects that were searched for it.
    pub fn accounted(&self) -> Accounted<'_> {
        let of_sets = self
            .pods
            .iter()
            .flat_map(|set| &set.written)
            .map(|(_, at)| at);
        let of_budgets = self.budgets.iter().map(|budget| &budget.at);
        let of_faults = self.operator_faults.iter().map(|(at, _)| at);
        let mut places = FxHashMap::<_, Vec<_>>::default();
        for at in of_sets
            .chain(of_budgets)
            .chain(of_faults)
            .chain(&self.settled)
        {
            if !self.manifests()[at.object].snippets.is_empty() {
                places.entry(at.object).or_default().push(at);
            }
        }
        Accounted(places)
    }
}

pub struct Accounted<'a>(FxHashMap<ObjectId, Vec<&'a Location>>);

impl Accounted<'_> {
    pub fn holds(&self, place: &Location) -> bool {
        let mut above = self.0.get(&place.object).into_iter().flatten();
        above.any(|at| place.path.starts_with(&at.path))
    }
}

pub(super) fn make(target: &Target, config: &Config) -> Made {
    let mut made = Made::default();
    let resources: Vec<_> = target.of_kind(Kind::Operated).collect();
    if resources.is_empty() {
        return made;
    }
    let mut neighbours = TargetObjects::default();
    for &(id, scope) in &target.members {
        let object = &target.manifests[id];
        neighbours.add(
            object.group(),
            &object.kind_name,
            target.resource(id, scope),
        );
    }
    let (operators, references) = (&config.operators, WorkloadRefs::of(target));
    for (id, scope) in resources {
        let (object, first) = (&target.manifests[id], made.sets.len());
        let (group, kind) = (object.group(), object.kind_name.as_str());
        operators.make(
            group,
            kind,
            target.resource(id, scope),
            &neighbours,
            &mut made,
        );
        for (set, _) in &mut made.sets[first..] {
            // An autoscaler aims at the resource's main Pods, which have no name of a part.
            if operators.scales_replicas(group, kind) && set.id() == object.title() {
                references.scale(set, kind);
            }
            references.find_claims(set);
            if object.unbuilt || target.manifests[set.at.object].unbuilt {
                set.doubt(PodUnknown::Unbuilt);
            }
        }
    }
    made
}
