//! Pods of which a majority must run, and the domains that can take that majority with them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Bounds, WorstCase};
use crate::kube::PodSet;

/// Sets are positions in the list of Pod sets, ascending.
#[derive(Clone, Debug, Default)]
pub struct Quorum {
    /// The cluster, such as `Elasticsearch/logs`.
    pub title: String,
    /// What one voter is called, such as `master-eligible node`.
    pub noun: String,
    /// The sets whose Pods vote. There must be one.
    pub voters: Vec<usize>,
    /// Those of them whose Pods cannot be elected.
    pub voting_only: Vec<usize>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Quorum")]
pub struct QuorumBounds {
    pub namespace: String,
    pub cluster: String,
    /// What one voter is called.
    pub voter: String,
    /// How many Pods vote.
    pub masters: usize,
    /// How many must survive.
    pub needed: usize,
    pub exact: bool,
    /// Whether that many outlive the loss of any one domain.
    pub survives: bool,
    /// The domains whose loss can leave fewer.
    pub lost_with: Vec<String>,
}

impl Quorum {
    pub fn size(&self, sets: &[PodSet]) -> usize {
        self.voters.iter().map(|at| sets[*at].replicas).sum()
    }

    pub fn electable(&self) -> Vec<usize> {
        let voters = self.voters.iter().copied();
        voters.filter(|at| !self.voting_only.contains(at)).collect()
    }

    pub fn needed(&self, sets: &[PodSet]) -> usize {
        self.size(sets) / 2 + 1
    }
}

impl WorstCase<'_, '_> {
    pub fn quorum(&self, quorum: &Quorum) -> QuorumBounds {
        let sets = self.selectors.sets;
        let (bounds, needed) = (self.bounds(&quorum.voters, false), quorum.needed(sets));
        let candidates = match quorum.voting_only.is_empty() {
            true => bounds.clone(),
            false => self.bounds(&quorum.electable(), false),
        };
        let mut lost_with = Vec::new();
        for outage in &bounds.outages {
            // Votes are of no use without a Pod to vote for.
            if outage.survivors < needed || survivors(&candidates, &outage.domain) == 0 {
                lost_with.push(outage.domain.clone());
            }
        }
        QuorumBounds {
            namespace: sets[quorum.voters[0]].namespace.clone().unwrap_or_default(),
            cluster: quorum.title.clone(),
            voter: quorum.noun.clone(),
            masters: quorum.size(sets),
            needed,
            exact: bounds.exact,
            survives: lost_with.is_empty() && !bounds.outages.is_empty(),
            lost_with,
        }
    }
}

fn survivors(bounds: &Bounds, domain: &str) -> usize {
    let outage = bounds.outages.iter().find(|outage| outage.domain == domain);
    outage.map_or(0, |outage| outage.survivors)
}
