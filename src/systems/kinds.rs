//! The one table of kinds. A kind matches on its group too: other projects also have a `Cluster`.

use super::bindy::zones::schemas as zones;
use super::workloads::WorkloadShape;
use super::{bindy, cellcast, eck, karpenter};
use crate::kube::Controller;
use crate::kube::immutable::{self, Immutable};
use crate::schema::{Names, Schema};

/// All that strew knows of a kind, beyond what the rules make of its fields.
pub struct Definition {
    pub group: &'static str,
    /// The versions that are served, the current one first. With none, any will do.
    pub versions: &'static [&'static str],
    pub cluster_scoped: bool,
    pub system: System,
    /// What `check` validates its objects against, and `strew schema` prints.
    pub schema: Option<&'static Schema>,
    /// How it makes Pods, if one Pod template says it all.
    pub pods: Option<WorkloadShape>,
    /// The fields that an update cannot change.
    pub immutable: &'static [Immutable],
    /// Whether a rule reads its fields. Otherwise only its name is kept.
    pub is_read: bool,
}

/// Who serves a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum System {
    Kubernetes,
    /// The kinds that stand for nameservers.
    Bindy,
    /// Bindy's DNSZone and record kinds.
    Zones,
    Cellcast,
    Eck,
    /// Read by strew, and never applied.
    Strew,
    /// Read by kustomize, and never applied.
    Kustomize,
    Other,
}

/// Declares `Kind`, with a variant for each row. A row's name is the object's `kind`.
macro_rules! kinds {
    ($($name:ident => $definition:expr,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($name,)+
            /// A kind that a row of `operators` describes.
            Operated,
            /// Any kind that has no row.
            Other,
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Self::$name),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)+
                    Self::Operated | Self::Other => "",
                }
            }

            pub fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$name => {
                        static ROW: Definition = $definition;
                        &ROW
                    })+
                    Self::Operated => &OPERATED,
                    Self::Other => &OTHER,
                }
            }
        }
    };
}

kinds! {
    Bind9Cluster => nameservers(&bindy::schemas::CLUSTER),
    Bind9Instance => nameservers(&bindy::schemas::INSTANCE),
    ClusterBind9Provider => Definition { cluster_scoped: true, ..nameservers(&bindy::schemas::PROVIDER) },

    DNSZone => zone_data(&zones::ZONE),
    ARecord => zone_data(&zones::A),
    AAAARecord => zone_data(&zones::AAAA),
    CAARecord => zone_data(&zones::CAA),
    CNAMERecord => zone_data(&zones::CNAME),
    MXRecord => zone_data(&zones::MX),
    NSRecord => zone_data(&zones::NS),
    PTRRecord => zone_data(&zones::PTR),
    SRVRecord => zone_data(&zones::SRV),
    TXTRecord => zone_data(&zones::TXT),
    Record => Definition { group: "strew.dev", versions: &["v1"], ..zone_data(&zones::ANY_TYPE) },

    PlacementPolicy => hub(&cellcast::schemas::POLICY),
    Cluster => hub(&cellcast::schemas::CELL),
    TrustConfig => hub(&cellcast::schemas::TRUST),
    WorkloadPlacement => hub(&cellcast::schemas::PLACEMENT).with_immutable(cellcast::schemas::PLACEMENT_IMMUTABLE),
    PolicyTest => Definition {
        versions: &["v1"],
        system: System::Strew,
        schema: Some(&cellcast::schemas::TEST),
        ..group("strew.dev")
    },

    Elasticsearch => Definition { versions: &["v1", "v1beta1"], system: System::Eck, ..group(eck::GROUP) },

    Deployment => workload("apps", Controller::Deployment, TEMPLATE).with_immutable(immutable::CONTROLLER),
    StatefulSet => workload("apps", Controller::StatefulSet, TEMPLATE).with_immutable(immutable::STATEFUL_SET),
    ReplicaSet => workload("apps", Controller::ReplicaSet, TEMPLATE).with_immutable(immutable::CONTROLLER),
    DaemonSet => workload("apps", Controller::DaemonSet, TEMPLATE).with_immutable(immutable::CONTROLLER),
    Job => workload("batch", Controller::Job, TEMPLATE),
    CronJob => workload("batch", Controller::CronJob, &["spec", "jobTemplate", "spec", "template"]),
    Pod => Definition { versions: &["v1"], ..workload("", Controller::Pod, &[]) },

    Node => Definition { cluster_scoped: true, ..CORE },
    Service => CORE.with_immutable(immutable::SERVICE),
    ConfigMap => Definition { is_read: false, ..CORE },
    ServiceAccount => Definition { is_read: false, ..CORE },
    PersistentVolumeClaim => CORE,
    PersistentVolume => Definition { cluster_scoped: true, ..CORE },
    StorageClass => Definition { cluster_scoped: true, ..group("storage.k8s.io") },
    Namespace => Definition { cluster_scoped: true, ..CORE },
    ResourceQuota => CORE,
    LimitRange => CORE,
    PriorityClass => Definition { cluster_scoped: true, ..group("scheduling.k8s.io") },
    RuntimeClass => Definition { cluster_scoped: true, ..group("node.k8s.io") },
    PodDisruptionBudget => group("policy"),
    HorizontalPodAutoscaler => group("autoscaling"),
    ScaledObject => other("keda.sh"),
    NodePool => Definition { cluster_scoped: true, ..other(karpenter::GROUP) },
    Canary => other("flagger.app"),
    ValidatingWebhookConfiguration => WEBHOOKS,
    MutatingWebhookConfiguration => WEBHOOKS,
    PodTemplate => CORE,
    Gateway => other(GATEWAY_GROUP),
    GatewayClass => Definition { cluster_scoped: true, ..other(GATEWAY_GROUP) },

    Kustomization => Definition { system: System::Kustomize, is_read: false, ..group(KUSTOMIZE_GROUP) },
}

pub const KUSTOMIZE_GROUP: &str = "kustomize.config.k8s.io";

pub(super) const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

const TEMPLATE: &[&str] = &["spec", "template"];

const CORE: Definition = Definition {
    versions: &["v1"],
    ..group("")
};

const WEBHOOKS: Definition = Definition {
    cluster_scoped: true,
    ..group("admissionregistration.k8s.io")
};

static OPERATED: Definition = other("");

static OTHER: Definition = Definition {
    system: System::Other,
    is_read: false,
    ..group("")
};

const fn group(group: &'static str) -> Definition {
    Definition {
        group,
        versions: &[],
        cluster_scoped: false,
        system: System::Kubernetes,
        schema: None,
        pods: None,
        immutable: &[],
        is_read: true,
    }
}

/// A kind of another project's.
const fn other(name: &'static str) -> Definition {
    Definition {
        system: System::Other,
        ..group(name)
    }
}

const fn workload(
    name: &'static str,
    controller: Controller,
    template: &'static [&'static str],
) -> Definition {
    Definition {
        pods: Some(WorkloadShape {
            controller,
            template,
        }),
        ..group(name)
    }
}

const fn nameservers(schema: &'static Schema) -> Definition {
    Definition {
        versions: &["v1beta1"],
        system: System::Bindy,
        schema: Some(schema),
        ..group(bindy::GROUP)
    }
}

const fn zone_data(schema: &'static Schema) -> Definition {
    Definition {
        system: System::Zones,
        ..nameservers(schema)
    }
}

const fn hub(schema: &'static Schema) -> Definition {
    Definition {
        versions: &["v1beta1", "v1alpha1"],
        system: System::Cellcast,
        schema: Some(schema),
        ..group(cellcast::GROUP)
    }
}

impl Definition {
    const fn with_immutable(self, immutable: &'static [Immutable]) -> Self {
        Self { immutable, ..self }
    }
}

impl System {
    /// Whether `render` replaces its objects, so that a fault in one stops it.
    pub fn is_rendered(self, options: &bindy::BindyOptions) -> bool {
        self == Self::Bindy || (self == Self::Zones && options.compiles())
    }
}

impl Kind {
    pub fn system(self) -> System {
        self.definition().system
    }

    pub fn workload(self) -> Option<WorkloadShape> {
        self.definition().pods
    }

    /// Whether strew defines what the kind's fields mean. They are the kinds of Bindy, cellcast and ECK.
    pub fn is_ours(self) -> bool {
        matches!(
            self.system(),
            System::Bindy | System::Zones | System::Cellcast | System::Eck
        )
    }

    /// Whether its row says where its placement stands, so that there is no need to search it.
    pub fn has_known_placement(self) -> bool {
        self.workload().is_some() || self.is_ours() || self.definition().schema.is_some()
    }

    pub fn names(self) -> Names {
        let definition = self.definition();
        Names {
            group: definition.group,
            kind: self.name(),
            versions: definition.versions,
            cluster_scoped: definition.cluster_scoped,
        }
    }

    /// The kinds that have a schema, each with it.
    pub fn with_schemas() -> impl Iterator<Item = (Names, &'static Schema)> {
        Self::ALL
            .iter()
            .filter_map(|kind| Some((kind.names(), kind.definition().schema?)))
    }
}
