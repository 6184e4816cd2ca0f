//! Where a volume lets its Pod run.

use super::{Location, NodeRules, Resource, ZONE};
use crate::yaml::{Node, path};

/// The nodes from which a volume can be used.
#[derive(Clone, Debug)]
pub struct VolumeReach {
    pub nodes: NodeRules,
    /// `PersistentVolume/pages` or `StorageClass/fast`
    pub owner: String,
    pub at: Location,
}

/// What a storage class's driver makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// A disk in one zone, attached to one node at a time.
    ZonalDisk,
    FileShare,
    Unknown,
}

impl Driver {
    /// By the name of a provisioner.
    pub fn named(name: &str) -> Self {
        match name {
            "ebs.csi.aws.com"
            | "ebs.csi.eks.amazonaws.com"
            | "pd.csi.storage.gke.io"
            | "disk.csi.azure.com"
            | "cinder.csi.openstack.org"
            | "kubernetes.io/aws-ebs"
            | "kubernetes.io/gce-pd"
            | "kubernetes.io/azure-disk"
            | "kubernetes.io/cinder" => Self::ZonalDisk,
            "efs.csi.aws.com"
            | "fsx.csi.aws.com"
            | "filestore.csi.storage.gke.io"
            | "file.csi.azure.com"
            | "kubernetes.io/azure-file"
            | "nfs.csi.k8s.io"
            | "smb.csi.k8s.io"
            | "k8s-sigs.io/nfs-subdir-external-provisioner" => Self::FileShare,
            // Rook puts its namespace before the name.
            _ if name.ends_with("cephfs.csi.ceph.com") => Self::FileShare,
            _ => Self::Unknown,
        }
    }
}

impl VolumeReach {
    /// By a PersistentVolume's node affinity, and by its zone label.
    pub fn of_volume(volume: Resource) -> Vec<Self> {
        let mut limits = Vec::new();
        let terms = volume.root["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].items();
        if !terms.is_empty() {
            limits.push((NodeRules::of_terms(terms), path!["spec", "nodeAffinity"]));
        }
        if let Some(zones) = volume.root["metadata"]["labels"][ZONE].str() {
            let zones = zones.split("__").map(String::from).collect();
            let nodes = NodeRules::of_listed_values([vec![(ZONE.into(), zones)]]);
            limits.push((nodes, path!["metadata", "labels", ZONE]));
        }
        let reach = limits.into_iter().map(|(nodes, path)| Self {
            nodes,
            owner: format!("PersistentVolume/{}", volume.name),
            at: volume.id.at(path),
        });
        reach.collect()
    }

    /// By a StorageClass's `allowedTopologies`.
    pub fn of_class(class: Resource) -> Option<Self> {
        let terms = class.root["allowedTopologies"].items();
        if terms.is_empty() {
            return None;
        }
        Some(Self {
            nodes: NodeRules::of_listed_values(terms.iter().map(listed_values)),
            owner: format!("StorageClass/{}", class.name),
            at: class.id.at(path!["allowedTopologies"]),
        })
    }
}

fn listed_values(term: &Node) -> Vec<(String, Vec<String>)> {
    let expressions = term["matchLabelExpressions"].items().iter();
    expressions
        .map(|listed| (listed["key"].text().into(), listed["values"].scalars()))
        .collect()
}
