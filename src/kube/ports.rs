//! What a Pod holds that another cannot: ports of its node, and volume claims.

use std::fmt;

use super::{Location, Resource};
use crate::yaml::{Node, path};

#[derive(Clone, Debug)]
pub struct HostPort {
    /// The `hostPort`, or under `hostNetwork` the `containerPort`.
    pub at: Location,
    pub number: i64,
    pub protocol: String,
    /// `None` for every address of the node.
    pub address: Option<String>,
}

/// The containers that run as long as the Pod does, each with its list and its position there.
pub fn lasting_containers(pod: &Node) -> impl Iterator<Item = (&'static str, usize, &Node)> {
    let sidecars = containers_in(pod, "initContainers")
        .filter(|(.., container)| container["restartPolicy"].text() == "Always");
    containers_in(pod, "containers").chain(sidecars)
}

fn containers_in<'a>(
    pod: &'a Node,
    list: &'static str,
) -> impl Iterator<Item = (&'static str, usize, &'a Node)> {
    let containers = pod[list].items().iter().enumerate();
    containers.map(move |(index, container)| (list, index, container))
}

impl HostPort {
    /// Those of the Pod spec at `at`.
    pub fn read_all(pod: &Node, at: &Location) -> Vec<Self> {
        let on_host_network = pod["hostNetwork"].bool() == Some(true);
        let mut ports = Vec::new();
        for (list, index, container) in lasting_containers(pod) {
            for (position, port) in container["ports"].items().iter().enumerate() {
                let field = match port["hostPort"].int() {
                    Some(number) if number != 0 => "hostPort",
                    _ if on_host_network => "containerPort",
                    _ => continue,
                };
                let Some(number) = port[field].int() else {
                    continue;
                };
                let address = match port["hostIP"].text() {
                    "" | "0.0.0.0" => None,
                    address => Some(address.into()),
                };
                ports.push(Self {
                    at: at.join(&path![list, index, "ports", position, field]),
                    number,
                    protocol: port["protocol"].str().unwrap_or("TCP").into(),
                    address,
                });
            }
        }
        ports
    }

    /// Whether two Pods with these ports cannot share a node, whatever their namespaces.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.number, &self.protocol) == (other.number, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.protocol.as_str() {
            "TCP" => write!(f, "{}", self.number),
            protocol => write!(f, "{}/{protocol}", self.number),
        }
    }
}

/// A PersistentVolumeClaim that every Pod of a set mounts.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The `claimName`.
    pub at: Location,
    pub name: String,
    /// `None` if the PersistentVolumeClaim is not in the input.
    pub volume: Option<Volume>,
}

/// What a PersistentVolumeClaim asks for.
#[derive(Clone, Debug)]
pub struct Volume {
    /// The `accessModes`.
    pub at: Location,
    pub access: AccessMode,
    /// It may be a disk that moves from node to node. A local volume draws its Pods to its node instead, and a file
    /// share is mounted anywhere, whatever the mode says.
    pub is_attached: bool,
    /// Its provisioner is not known, but its class is named like one whose volumes are not attached.
    pub seems_detached: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessMode {
    /// `ReadWriteOncePod`
    OnePod,
    /// `ReadWriteOnce`
    OneNode,
    Many,
}

impl Volume {
    pub fn read(object: Resource) -> Self {
        let spec = &object.root["spec"];
        let access = match spec["accessModes"].items() {
            [only] if only.text() == "ReadWriteOncePod" => AccessMode::OnePod,
            [only] if only.text() == "ReadWriteOnce" => AccessMode::OneNode,
            _ => AccessMode::Many,
        };
        Self {
            at: object.id.at(path!["spec", "accessModes"]),
            access,
            is_attached: true,
            seems_detached: spec["storageClassName"].str().is_some_and(suggests_no_disk),
        }
    }
}

/// Whether a storage class is named like a local volume or a file share.
fn suggests_no_disk(class: &str) -> bool {
    const STARTS: [&str; 12] = [
        "local",
        "host",
        "lvm",
        "topolvm",
        "manual",
        "nfs",
        "efs",
        "smb",
        "cifs",
        "file",
        "azurefile",
        "cephfs",
    ];
    let mut words = class.split(['-', '.']);
    // The empty class asks for a volume that was made by hand, which is most often NFS or a host path.
    class.is_empty() || words.any(|word| STARTS.iter().any(|start| word.starts_with(start)))
}

impl Claim {
    /// Those of the Pod spec at `at`.
    pub fn read_all(pod: &Node, at: &Location) -> Vec<Self> {
        let mut claims = Vec::new();
        for (index, volume) in pod["volumes"].items().iter().enumerate() {
            if let Some(name) = volume["persistentVolumeClaim"]["claimName"].str() {
                claims.push(Self {
                    at: at.join(&path![
                        "volumes",
                        index,
                        "persistentVolumeClaim",
                        "claimName"
                    ]),
                    name: name.into(),
                    volume: None,
                });
            }
        }
        claims
    }
}
