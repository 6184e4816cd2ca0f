//! A target's Elasticsearch resources, with the Pods and the quorum of each.

use crate::kube::{PodSet, PodUnknown};
use crate::manifests::Target;
use crate::spread::Quorum;
use crate::systems::Kind;
use crate::systems::eck::{self, Elasticsearch};

pub(super) fn all_in<'a>(target: &Target<'a>) -> Vec<Elasticsearch<'a>> {
    let mut all = Vec::new();
    for search in target.resources(Kind::Elasticsearch) {
        let (written, lowered) = (search.root, eck::lower(search.root));
        all.push(search.with_spec(eck::Forms { written, lowered }));
    }
    all
}

pub(super) fn add_pods(
    search: &Elasticsearch,
    target: &Target,
    pods: &mut Vec<PodSet>,
    quorums: &mut Vec<Quorum>,
) {
    let mut masters = Quorum {
        title: search.title(),
        noun: "master-eligible node".into(),
        ..Quorum::default()
    };
    for node_set in search.node_sets() {
        let mut set = search.pod_set(&node_set);
        if target.manifests[search.id].unbuilt {
            set.doubt(PodUnknown::Unbuilt);
        }
        let roles = eck::Roles::of(&eck::config::ElasticsearchConfig::of(node_set.written));
        if set.replicas > 0 && roles.has("master") {
            masters.voters.push(pods.len());
            if roles.has("voting_only") {
                masters.voting_only.push(pods.len());
            }
        }
        pods.push(set);
    }
    if !masters.voters.is_empty() {
        quorums.push(masters);
    }
}
