//! The rule about Node objects that do not describe a cluster.

use super::Findings;
use crate::model::{Model, is_node_patch};
use crate::systems::Kind;
use crate::yaml::path;

rules! {
    /// A Node object with no `status` and no hostname label.
    ///
    /// It only adds labels or taints to one node, so Pods are not judged on it as they are on a dump of the cluster's nodes.
    /// Under `nodes` in strew.yaml, or with `--nodes`, every Node counts.
    ///
    /// ```diff
    ///  kind: Node
    ///  metadata:
    ///    name: worker-7
    ///    labels:
    ///      duty: render
    /// +    kubernetes.io/hostname: worker-7
    /// ```
    ONLY_A_PATCH = "node-only-a-patch", Note;
}

pub fn check(model: &Model, findings: &mut Findings) {
    for (id, _) in model.target.of_kind(Kind::Node) {
        let node = &model.manifests()[id];
        if is_node_patch(node) && !node.name.is_empty() {
            let message = format!(
                "{} is only a patch, so no Pod is judged on it",
                node.title()
            );
            findings
                .report(&ONLY_A_PATCH, id.at(path!["metadata", "name"]), message)
                .help("if these are all the cluster's nodes, name their file under `nodes` in strew.yaml");
        }
    }
}
