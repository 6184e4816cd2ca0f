//! The quorums that users declare on their own workloads.

use super::Model;
use crate::spread::Quorum;

pub const QUORUM_ANNOTATION: &str = "strew.dev/quorum";
pub const MAJORITY: &str = "majority";

impl Model<'_> {
    /// Call it once the Pod sets, and the quorums that operators are known for, are all there.
    pub(super) fn add_declared_quorums(&mut self) {
        for (at, set) in self.pods.iter().enumerate() {
            let declared = self.target.manifests[set.at.object].annotation(QUORUM_ANNOTATION);
            if declared == Some(MAJORITY)
                && set.replicas > 0
                && !self
                    .quorums
                    .iter()
                    .any(|quorum| quorum.voters.contains(&at))
            {
                self.quorums.push(Quorum {
                    title: set.id(),
                    noun: "Pod".into(),
                    voters: vec![at],
                    voting_only: Vec::new(),
                });
            }
        }
    }
}
