//! A target's cellcast objects, as the hub reads them.

use super::Model;
use crate::kube::{ObjectId, Resource};
use crate::manifests::{Provenance, Target};
use crate::systems::Kind;
use crate::systems::cellcast::{self, Hub, HubDiscovery};

/// Settings that are `configured` win over the flags of a hub in the target.
pub fn discover_hub(target: &Target, configured: Option<&Hub>) -> HubDiscovery {
    let resources = cellcast::HubResources {
        deployments: resources(target, Kind::Deployment),
        policies: resources(target, Kind::PlacementPolicy),
        cells: resources(target, Kind::Cluster),
        trusts: resources(target, Kind::TrustConfig),
        records: resources(target, Kind::WorkloadPlacement),
    };
    cellcast::discover(&resources, configured, |deployment| {
        let mut patches = target.patches.iter().map(|id| &target.manifests[*id]);
        patches.any(|patch| patch.kind == Kind::Deployment && patch.name == deployment.name)
    })
}

impl<'a> Model<'a> {
    pub fn stated_namespace(&self, id: ObjectId) -> Option<&'a str> {
        stated_namespace(&self.target, id)
    }
}

/// The object's namespace, unless strew made that up for a release that names none.
fn stated_namespace<'a>(target: &Target<'a>, id: ObjectId) -> Option<&'a str> {
    let object = &target.manifests[id];
    if let Provenance::Built(build) = object.provenance {
        let build = &target.manifests[build].build;
        if build.is_namespace_assumed && build.namespace.as_deref() == object.namespace.as_deref() {
            return None;
        }
    }
    object.namespace.as_deref()
}

fn resources<'a>(target: &Target<'a>, kind: Kind) -> Vec<Resource<'a>> {
    let stated = target.resources(kind).map(|resource| Resource {
        namespace: stated_namespace(target, resource.id),
        ..resource
    });
    stated.collect()
}
