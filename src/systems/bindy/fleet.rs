//! Which nameservers the objects ask for, and which level each of their settings comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::acl::AclEntry;
use super::named::minor_version;
use super::spec::{
    ClusterSpec, ConfigMapRefs, InstanceSpec, NamedOptions, PodSettings, ProviderSpec, RoleSpec,
    ServerRole, Sidecar, Signing,
};
use super::zones::ALLOW_NAMESPACES;
use super::{BindyOptions, CLUSTER_LABEL, MANAGED_BY_LABEL, RESTART, ROLE_LABEL, names, pod};
use crate::kube::{FolderScope, Labels, Located, Location, ObjectId, label};
use crate::yaml::path;

#[derive(Default)]
pub struct Specs {
    /// Bind9Clusters, and providers as the clusters that they stand for.
    pub clusters: Vec<Located<ClusterSpec>>,
    /// Each provider's `spec.namespace`.
    providers: BTreeMap<ObjectId, Option<String>>,
    pub instances: Vec<Located<InstanceSpec>>,
}

/// The servers that share one ConfigMap: a cluster in one namespace, or an instance that stands alone.
pub struct Fleet<'a> {
    pub id: ObjectId,
    pub kind: &'static str,
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    pub scope: FolderScope,
    pub cluster: Option<&'a Located<ClusterSpec>>,
    pub servers: Vec<Server<'a>>,
    /// By role, counted once the members have joined.
    pods: OnceLock<BTreeMap<ServerRole, usize>>,
    /// The roles whose Pods all have one revision.
    uniform_roles: OnceLock<Vec<ServerRole>>,
}

/// One Deployment and Service. It has a cluster, an instance, or as a hand-written member both.
#[derive(Clone)]
pub struct Server<'a> {
    pub name: String,
    pub role: ServerRole,
    pub replicas: usize,
    pub cluster: Option<&'a Located<ClusterSpec>>,
    pub instance: Option<&'a Located<InstanceSpec>>,
}

impl Specs {
    pub fn add_provider(&mut self, provider: Located<ProviderSpec>) {
        let namespace = provider.spec.namespace.clone();
        let namespace = namespace.filter(|name| !name.is_empty());
        self.providers.insert(provider.id, namespace);
        self.clusters.push(provider.map(|spec| spec.cluster));
    }

    /// The fleets, and the instances whose `clusterRef` names nothing.
    pub fn fleets<'a>(
        &'a self,
        options: &'a BindyOptions,
    ) -> (Vec<Fleet<'a>>, Vec<&'a Located<InstanceSpec>>) {
        let mut fleets = self.fleets_of_clusters(options);
        let mut by_name = BTreeMap::<_, Vec<usize>>::new();
        for (position, fleet) in fleets.iter().enumerate() {
            let copies = by_name.entry((fleet.namespace, fleet.name)).or_default();
            copies.push(position);
        }
        let mut dangling = Vec::new();
        for instance in &self.instances {
            let cluster = instance.spec.cluster_ref.as_str();
            if cluster.is_empty() {
                fleets.push(Fleet::of_instance(instance));
            } else if let Some(copies) = by_name.get(&(instance.namespace.as_deref(), cluster)) {
                // If every copy is in another overlay, there is no telling which one is meant.
                let mut copies = copies.iter().copied();
                if let Some(at) = copies.find(|at| instance.scope.sees(fleets[*at].scope)) {
                    let member = Server::of_instance(instance, fleets[at].cluster);
                    fleets[at].servers.push(member);
                }
            } else {
                dangling.push(instance);
            }
        }
        (fleets, dangling)
    }

    /// Without their members. A provider has one in each namespace where an instance refers to it.
    fn fleets_of_clusters<'a>(&'a self, options: &'a BindyOptions) -> Vec<Fleet<'a>> {
        let mut referrers = BTreeMap::<&str, BTreeSet<Option<&str>>>::new();
        for instance in &self.instances {
            let namespaces = referrers.entry(&instance.spec.cluster_ref).or_default();
            namespaces.insert(instance.namespace.as_deref());
        }
        let mut fleets = Vec::new();
        for cluster in &self.clusters {
            let Some(own) = self.providers.get(&cluster.id) else {
                let namespace = cluster.namespace.as_deref();
                fleets.push(Fleet::of_cluster("Bind9Cluster", cluster, namespace));
                continue;
            };
            let fallback =
                BTreeSet::from([Some(own.as_deref().unwrap_or(&options.operator_namespace))]);
            for namespace in referrers.get(cluster.name.as_str()).unwrap_or(&fallback) {
                fleets.push(Fleet::of_cluster(
                    "ClusterBind9Provider",
                    cluster,
                    *namespace,
                ));
            }
        }
        fleets
    }
}

impl<'a> Fleet<'a> {
    fn of_cluster(
        kind: &'static str,
        cluster: &'a Located<ClusterSpec>,
        namespace: Option<&'a str>,
    ) -> Self {
        let mut servers = Vec::new();
        for role in ServerRole::BOTH {
            servers.extend((0..cluster.spec.replicas(role)).map(|index| Server {
                name: names::server(&cluster.name, role, index),
                role,
                replicas: 1,
                cluster: Some(cluster),
                instance: None,
            }));
        }
        Self {
            id: cluster.id,
            kind,
            name: &cluster.name,
            namespace,
            scope: cluster.scope,
            cluster: Some(cluster),
            servers,
            pods: OnceLock::new(),
            uniform_roles: OnceLock::new(),
        }
    }

    fn of_instance(instance: &'a Located<InstanceSpec>) -> Self {
        Self {
            id: instance.id,
            kind: "Bind9Instance",
            name: &instance.name,
            namespace: instance.namespace.as_deref(),
            scope: instance.scope,
            cluster: None,
            servers: vec![Server::of_instance(instance, None)],
            pods: OnceLock::new(),
            uniform_roles: OnceLock::new(),
        }
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }

    pub fn with_role(&self, role: ServerRole) -> impl Iterator<Item = &Server<'a>> {
        self.servers
            .iter()
            .filter(move |server| server.role == role)
    }

    pub fn pods(&self, role: ServerRole) -> usize {
        let counted = self.pods.get_or_init(|| {
            ServerRole::BOTH
                .map(|role| (role, self.count_pods(role)))
                .into()
        });
        counted[&role]
    }

    fn count_pods(&self, role: ServerRole) -> usize {
        let servers = self.with_role(role);
        let distinct = BTreeMap::from_iter(servers.map(|server| (&server.name, server.replicas)));
        distinct.values().sum()
    }

    /// Whether the role's Pods all have one revision label, now and after any change that keeps this true.
    ///
    /// A cluster's own servers do. So do members that are alike but for their Services, which is how each gets a
    /// fixed address. That counts only with compiled zones, since it changes the Pods.
    pub fn shares_revision(&self, role: ServerRole, options: &BindyOptions) -> bool {
        let roles = ServerRole::BOTH.into_iter();
        let uniform = roles.filter(|role| self.is_uniform(*role, options));
        let uniform = self.uniform_roles.get_or_init(|| uniform.collect());
        uniform.contains(&role)
    }

    fn is_uniform(&self, role: ServerRole, options: &BindyOptions) -> bool {
        if self.with_role(role).all(|server| server.instance.is_none()) {
            return true;
        }
        let servers = self.with_role(role);
        let mut traits = servers.map(|server| server.revision_traits(options));
        options.compiles()
            && (traits.next().flatten())
                .is_some_and(|first| traits.all(|other| other.as_ref() == Some(&first)))
    }

    /// The instance, if it stands alone.
    pub fn alone(&self) -> Option<&Server<'a>> {
        self.servers.first().filter(|_| self.cluster.is_none())
    }

    pub fn named_options(&self) -> Option<&'a NamedOptions> {
        self.cluster.map_or_else(
            || self.alone()?.instance?.spec.config.as_ref(),
            |cluster| cluster.spec.global.as_ref(),
        )
    }

    /// The block that defines the servers' DNSSEC policy.
    pub fn signing(&self) -> Option<&'a Signing> {
        self.named_options()?.signing()
    }

    /// Where `named_options` are, or would be.
    pub fn options_at(&self) -> Location {
        let block = if self.cluster.is_some() {
            "global"
        } else {
            "config"
        };
        self.id.at(path!["spec", block])
    }

    pub fn allows_transfers(&self) -> bool {
        let lists = self.named_options().into_iter();
        let entries = lists.flat_map(|global| global.allow_transfer.iter().flatten());
        entries
            .filter_map(|entry| entry.parse().ok())
            .any(|entry: AclEntry| entry.admits_someone())
    }

    /// The Secrets whose TSIG keys the generated `named.conf` includes.
    pub fn transfer_secrets(&self, options: &BindyOptions) -> BTreeSet<&'a str> {
        transfer_secrets(self.cluster, options)
    }

    /// The references that shape the generated ConfigMap.
    pub fn config_map_refs(&self) -> Option<&'a ConfigMapRefs> {
        self.cluster.map_or_else(
            || self.alone()?.setting(|pod| &pod.config_map_refs),
            |cluster| cluster.spec.pod.config_map_refs.as_ref(),
        )
    }

    /// Whether the generated `named.conf` includes a hand-written `named.conf.zones`.
    pub fn includes_zones_file(&self) -> bool {
        self.config_map_refs()
            .is_some_and(|refs| refs.named_conf_zones.is_some())
    }

    pub fn config_map_name(&self) -> String {
        format!("{}-config", self.name)
    }

    pub fn budget_name(&self, role: ServerRole) -> Option<String> {
        (self.pods(role) >= 2).then(|| format!("{}-{}-pdb", self.name, role.name()))
    }
}

impl<'a> Server<'a> {
    fn of_instance(
        instance: &'a Located<InstanceSpec>,
        cluster: Option<&'a Located<ClusterSpec>>,
    ) -> Self {
        Self {
            name: instance.name.clone(),
            role: instance.spec.role,
            replicas: instance.spec.pods(),
            cluster,
            instance: Some(instance),
        }
    }

    /// The same server without its name, which is all that siblings' Pods differ in.
    pub(super) fn nameless(&self) -> Self {
        Self {
            name: String::new(),
            ..self.clone()
        }
    }

    /// All that a member's revision depends on, beyond its cluster: its containers, its restarts, and what zones select
    /// it by. `None` if it is no member, or has a placement of its own.
    fn revision_traits(&self, options: &BindyOptions) -> Option<impl PartialEq> {
        let instance = self
            .instance
            .filter(|instance| instance.spec.placement.is_none())?;
        let annotations = [RESTART, ALLOW_NAMESPACES].map(|key| instance.annotations.get(key));
        let pod = pod::unplaced_spec(&self.nameless(), "", options);
        Some((pod, annotations, &instance.labels))
    }

    /// The object that asks for this server.
    pub fn source(&self) -> ObjectId {
        self.instance
            .map(|instance| instance.id)
            .or(self.cluster.map(|cluster| cluster.id))
            .unwrap_or_default()
    }

    /// The block of that object that asks for it.
    pub fn at(&self) -> Location {
        self.source().at(if self.instance.is_some() {
            path!["spec"]
        } else {
            path!["spec", self.role.name()]
        })
    }

    pub fn role_spec(&self) -> Option<&'a RoleSpec> {
        self.cluster?.spec.role(self.role)
    }

    /// The first level that sets it wins whole.
    pub fn setting<T>(&self, pick: impl Fn(&'a PodSettings) -> &'a Option<T>) -> Option<&'a T> {
        let own = self
            .instance
            .and_then(|instance| pick(&instance.spec.pod).as_ref());
        own.or_else(|| pick(&self.cluster?.spec.pod).as_ref())
    }

    /// Where `setting` finds the field.
    pub fn setting_at<T: 'a>(
        &self,
        field: &str,
        pick: impl Fn(&'a PodSettings) -> &'a Option<T>,
    ) -> Location {
        let own = self
            .instance
            .filter(|instance| pick(&instance.spec.pod).is_some())
            .map(|instance| instance.id);
        own.or(self.cluster.map(|cluster| cluster.id))
            .unwrap_or(self.source())
            .at(path!["spec", field])
    }

    pub fn version(&self) -> &'a str {
        let own = self
            .instance
            .and_then(|instance| instance.spec.version.as_deref());
        own.or_else(|| self.cluster?.spec.version.as_deref())
            .unwrap_or("9.18")
    }

    pub fn has_own_image(&self) -> bool {
        self.setting(|pod| &pod.image)
            .is_some_and(|image| image.image.is_some())
    }

    /// Whether its BIND is at least 9.`minor`. `None` if its image does not say.
    pub fn runs_at_least(&self, minor: u32) -> Option<bool> {
        if self.has_own_image() {
            return None;
        }
        Some(minor_version(self.version())? >= minor)
    }

    /// The instance's block wins whole, but the operator merges it with the cluster's field by field.
    pub fn sidecar(&self, options: &BindyOptions) -> Sidecar {
        let own = self
            .instance
            .and_then(|instance| instance.spec.bindcar_config.as_ref());
        let shared = self
            .cluster
            .and_then(|cluster| cluster.spec.global.as_ref()?.bindcar_config.as_ref());
        if options.generates() {
            return own.or(shared).cloned().unwrap_or_default();
        }
        shared
            .into_iter()
            .chain(own)
            .fold(Sidecar::default(), Sidecar::overlaid)
    }

    pub fn sidecar_port(&self, options: &BindyOptions) -> i32 {
        self.sidecar(options).port.unwrap_or(8080)
    }

    /// The block that decides the DNSSEC key volume.
    pub fn signing(&self) -> Option<&'a Signing> {
        self.own_signing()
            .or_else(|| self.cluster?.spec.global.as_ref()?.signing())
    }

    fn own_signing(&self) -> Option<&'a Signing> {
        self.instance?.spec.config.as_ref()?.signing()
    }

    /// The Secret with its DNSSEC keys.
    pub fn key_secret(&self) -> Option<&'a str> {
        self.signing()?.secret()
    }

    /// Where `signing` is, or would be.
    pub fn signing_at(&self, fleet: &Fleet) -> Location {
        let options = match self.instance {
            Some(instance) if self.own_signing().is_some() => instance.at(path!["config"]),
            _ => fleet.options_at(),
        };
        options.join(&path!["dnssec", "signing"])
    }

    /// The Secrets whose TSIG keys it loads.
    pub fn transfer_secrets(&self, options: &BindyOptions) -> BTreeSet<&'a str> {
        transfer_secrets(self.cluster, options)
    }

    pub fn rndc_secret(&self) -> String {
        let default = format!("{}-rndc-key", self.name);
        self.named_rndc_secret().cloned().unwrap_or(default)
    }

    fn named_rndc_secret(&self) -> Option<&'a String> {
        let own = self.instance.and_then(|own| own.spec.rndc_key.as_ref());
        let Some(key) = own.or_else(|| self.role_spec()?.rndc_key.as_ref()) else {
            return Some(&self.instance?.spec.rndc_secret_ref.as_ref()?.name);
        };
        match &key.secret_ref {
            Some(secret) => Some(&secret.name),
            None => Some(&key.secret.as_ref()?.metadata.name),
        }
    }

    /// The Deployment's selector. It is immutable, so this set must never change.
    pub fn selector(&self) -> Labels {
        let (manager, role) = match self.instance {
            Some(instance) => (
                instance
                    .labels
                    .get(MANAGED_BY_LABEL)
                    .map_or("Bind9Instance", String::as_str),
                instance.labels.get(ROLE_LABEL).map(String::as_str),
            ),
            None => ("Bind9Cluster", Some(self.role.name())),
        };
        let mut labels = label::from([
            ("app", "bind9"),
            ("instance", &self.name),
            ("app.kubernetes.io/name", "bind9"),
            ("app.kubernetes.io/instance", &self.name),
            ("app.kubernetes.io/component", "dns-server"),
            ("app.kubernetes.io/part-of", "bindy"),
            ("app.kubernetes.io/managed-by", manager),
        ]);
        if let Some(role) = role {
            labels.insert(ROLE_LABEL.into(), role.into());
        }
        labels
    }

    /// The labels of its Bind9Instance, or of the one that the operator would make. A DNSZone selects by these.
    pub fn instance_labels(&self) -> Labels {
        if let Some(instance) = self.instance {
            return instance.labels.clone();
        }
        let cluster = self.cluster.map_or("", |cluster| &cluster.name);
        let mut labels = label::from([
            (CLUSTER_LABEL, cluster),
            (ROLE_LABEL, self.role.name()),
            (MANAGED_BY_LABEL, "Bind9Cluster"),
            ("app.kubernetes.io/part-of", "bindy"),
        ]);
        let own = self.role_spec().and_then(|role| role.labels.clone());
        labels.extend(own.unwrap_or_default());
        labels
    }

    /// The Pods' labels, but for the revision.
    pub fn pod_labels(&self) -> Labels {
        let mut labels = self.selector();
        if let Some(cluster) = self.cluster {
            labels.insert(CLUSTER_LABEL.into(), cluster.name.clone());
        }
        labels
            .entry(ROLE_LABEL.into())
            .or_insert_with(|| self.role.name().into());
        labels
    }
}

/// A malformed name is an error that stops rendering; it is never written.
fn transfer_secrets<'a>(
    cluster: Option<&'a Located<ClusterSpec>>,
    options: &BindyOptions,
) -> BTreeSet<&'a str> {
    let Some(cluster) = cluster.filter(|_| options.serving().transfer_keys) else {
        return BTreeSet::new();
    };
    let secrets = cluster.spec.rndc_secret_refs.iter().flatten();
    let names = secrets.map(|secret| secret.name.as_str());
    names.filter(|name| label::is_subdomain(name)).collect()
}
