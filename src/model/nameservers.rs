//! A target's nameservers, with their zones, Pods and budgets.

use super::all_typed;
use crate::kube::{Budget, PodSet};
use crate::manifests::Target;
use crate::systems::bindy::zones::Zones;
use crate::systems::bindy::zones::mounted::ConfigMaps;
use crate::systems::bindy::{BindyOptions, Fleet, Specs};
use crate::systems::{Kind, System};

pub(super) struct Nameservers<'a> {
    pub specs: Specs,
    pub zones: Zones<'a>,
    pub pods: Vec<PodSet>,
    pub budgets: Vec<Budget>,
}

impl<'a> Nameservers<'a> {
    pub fn of(target: &Target<'a>, options: &BindyOptions) -> Self {
        let mut specs = Specs::default();
        specs.clusters = all_typed(target, Kind::Bind9Cluster);
        specs.instances = all_typed(target, Kind::Bind9Instance);
        for provider in all_typed(target, Kind::ClusterBind9Provider) {
            specs.add_provider(provider);
        }
        let (fleets, _) = specs.fleets(options);
        let mut pods = Vec::with_capacity(fleets.iter().map(|fleet| fleet.servers.len()).sum());
        pods.extend(fleets.iter().flat_map(|fleet| fleet.pod_sets(options)));
        let budgets = fleets.iter().flat_map(|fleet| fleet.budgets(options));
        Self {
            pods,
            budgets: budgets.collect(),
            zones: zones(target, &fleets),
            specs,
        }
    }
}

fn zones<'a>(target: &Target<'a>, fleets: &[Fleet]) -> Zones<'a> {
    let manifests = target.manifests;
    // What a patch that was not built makes of a ConfigMap is not known.
    let patches = target.patches.iter().map(|id| &manifests[*id]);
    let patched: Vec<_> = patches
        .filter(|object| object.kind == Kind::ConfigMap)
        .map(|object| object.name.as_str())
        .collect();
    let members = target.members.iter();
    let objects = members.filter(|(id, _)| manifests[*id].kind.system() == System::Zones);
    let objects = Vec::from_iter(objects.map(|&(id, scope)| target.resource(id, scope)));
    if objects.is_empty() && fleets.is_empty() {
        return Zones::default();
    }
    let config_maps = target.resources(Kind::ConfigMap);
    let config_maps = config_maps.filter(|map| !patched.contains(&map.name));
    Zones::new(&objects, ConfigMaps::new(config_maps.collect()), fleets)
}
