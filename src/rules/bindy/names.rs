//! Names, references and the labels that selectors rest on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::BindyContext;
use crate::kube::{FolderScope, Located, ObjectId, label};
use crate::model::Model;
use crate::rules::{Findings, error_if};
use crate::systems::bindy::spec::{ClusterSpec, InstanceSpec, ServerRole};
use crate::systems::bindy::{
    CLUSTER_LABEL, Fleet, MANAGED_BY_LABEL, ROLE_LABEL, TEACH_KUSTOMIZE, names,
};
use crate::systems::{Kind, System};
use crate::wording::{did_you_mean, nearest};
use crate::yaml::path;

rules! {
    /// A name from which no valid Service can be made.
    ///
    /// A server's name must start with a letter, hold no dot and have at most 63 characters. A cluster's servers add
    /// `-primary-N` or `-secondary-N` to its name.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata:
    /// -  name: dns.prod
    /// +  name: dns-prod
    ///  spec:
    ///    primary:
    ///      replicas: 2
    /// ```
    NAME = "bindy-name", Error, stops_render;

    /// Two objects that would generate the same name, or a generated name that the input already uses.
    ///
    /// One would overwrite the other.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata:
    ///    name: edge
    ///  spec:
    ///    primary:
    ///      replicas: 2
    ///  ---
    ///  kind: Bind9Instance
    ///  metadata:
    /// -  name: edge-primary-1
    /// +  name: edge-extra
    ///  spec:
    ///    clusterRef: edge
    ///    role: primary
    /// ```
    COLLISION = "bindy-name-collision", Error, stops_render;

    /// A `clusterRef` that names no Bind9Cluster in the namespace and no ClusterBind9Provider.
    ///
    /// The Pod would mount a ConfigMap that nothing makes. The cluster may be in files that were not read, so this is a
    /// warning; but `render` cannot do without it, so in a whole target or on standard input it is an error.
    ///
    /// ```diff
    ///  kind: Bind9Instance
    ///  spec:
    /// -  clusterRef: edge
    /// +  clusterRef: ""
    ///    role: primary
    /// ```
    UNRESOLVED = "bindy-unresolved-cluster", Warning;

    /// A `bindy.firestoned.io/` label that contradicts the object.
    ///
    /// Selectors are made from these labels, so a wrong one takes a Pod out of its own set.
    ///
    /// ```diff
    ///  kind: Bind9Instance
    ///  metadata:
    ///    name: ns1
    ///    labels:
    /// -    bindy.firestoned.io/role: secondary
    /// +    bindy.firestoned.io/role: primary
    ///  spec:
    ///    clusterRef: ""
    ///    role: primary
    /// ```
    LABEL = "bindy-reserved-label", Error, stops_render;
}

pub(super) fn check(
    model: &Model,
    input: &BindyContext,
    dangling: &[&Located<InstanceSpec>],
    findings: &mut Findings,
) {
    for cluster in &model.bindy.clusters {
        name(
            cluster,
            names::fault(&cluster.name, Some(&cluster.spec)),
            findings,
        );
        provider_namespace(cluster, findings);
        role_labels(cluster, findings);
    }
    for instance in &model.bindy.instances {
        name(instance, names::fault(&instance.name, None), findings);
        instance_role_label(instance, findings);
    }
    // A cluster under the wrong `apiVersion` has a finding of its own, which stops `render` too.
    let objects = model.target.objects().map(|(_, object)| object);
    let misfiled =
        objects.filter(|object| object.meant.is_some() && object.meant_for() == System::Bindy);
    let misfiled: FxHashSet<_> = misfiled.map(|object| object.name.as_str()).collect();
    for instance in dangling {
        if !misfiled.contains(instance.spec.cluster_ref.as_str()) {
            unresolved(instance, model, findings);
        }
    }
    let makers = generated_twice(input, findings);
    if !makers.is_empty() {
        also_written(model, &makers, findings);
    }
}

fn provider_namespace(cluster: &Located<ClusterSpec>, findings: &mut Findings) {
    let object = &findings.manifests[cluster.id];
    let namespace = object.root["spec"]["namespace"].text();
    if object.kind == Kind::ClusterBind9Provider
        && !namespace.is_empty()
        && !label::is_dns_label(namespace)
    {
        findings
            .report(
                &NAME,
                cluster.at(path!["namespace"]),
                format!("`{namespace}` cannot name a namespace"),
            )
            .help("use up to 63 lower-case letters, digits and `-`");
    }
}

fn role_labels(cluster: &Located<ClusterSpec>, findings: &mut Findings) {
    for role in ServerRole::BOTH {
        let Some(labels) = cluster
            .spec
            .role(role)
            .and_then(|block| block.labels.as_ref())
        else {
            continue;
        };
        for (key, own) in [
            (ROLE_LABEL, role.name()),
            (CLUSTER_LABEL, &cluster.name),
            (MANAGED_BY_LABEL, "Bind9Cluster"),
        ] {
            if labels.get(key).is_some_and(|given| given != own) {
                let at = cluster.at(path![role.name(), "labels", key]);
                findings
                    .report(&LABEL, at, format!("this overwrites `{key}: {own}`"))
                    .help("remove it");
            }
        }
    }
}

fn instance_role_label(instance: &Located<InstanceSpec>, findings: &mut Findings) {
    let role = instance.spec.role.name();
    // A misspelt role was read as another.
    let is_known = findings.manifests[instance.id].root["spec"]["role"].text() == role;
    if is_known
        && instance
            .labels
            .get(ROLE_LABEL)
            .is_some_and(|label| label != role)
    {
        let at = instance.id.at(path!["metadata", "labels", ROLE_LABEL]);
        findings
            .report(
                &LABEL,
                at,
                format!("this label takes the Pod out of the {role} set"),
            )
            .related(&instance.at(path!["role"]), "its role")
            .help(format!("make it `{role}`"));
    }
}

fn unresolved(instance: &Located<InstanceSpec>, model: &Model, findings: &mut Findings) {
    let wanted = &instance.spec.cluster_ref;
    let clusters = if findings.may_search() {
        &model.bindy.clusters[..]
    } else {
        &[]
    };
    let help = if let Some(elsewhere) = clusters.iter().find(|cluster| cluster.name == *wanted) {
        let home = match &elsewhere.namespace {
            Some(name) => format!("the namespace `{name}`"),
            None => "no namespace".into(),
        };
        format!("Bind9Cluster/{wanted} is in {home}; a cluster serves only its own")
    } else if let Some(renamed) = clusters
        .iter()
        .find(|cluster| cluster.name.contains(wanted))
    {
        format!(
            "write `{}`; if kustomize renames the cluster, {TEACH_KUSTOMIZE}",
            renamed.name
        )
    } else if let Some(near) = nearest(wanted, clusters.iter().map(|cluster| cluster.name.as_str()))
    {
        did_you_mean(near)
    } else {
        "add the cluster's file to the input, or use `clusterRef: \"\"` for a server that stands alone".into()
    };
    let message = format!("no cluster or provider is named `{wanted}`");
    let generates = model.config.bindy.generates();
    findings
        .report(&UNRESOLVED, instance.at(path!["clusterRef"]), message)
        .severity(error_if(generates && model.target.is_whole))
        .help(help)
        .stops_render(generates);
}

fn name<T>(object: &Located<T>, fault: Option<String>, findings: &mut Findings) {
    // A name that no object can have is the schema's to report.
    if let Some(why) = fault.filter(|_| label::is_subdomain(&object.name)) {
        findings
            .report(&NAME, object.name_at(), why)
            .help("choose a short name of lower-case letters, digits and `-`");
    }
}

/// An object that something is generated from.
#[derive(Clone, Copy)]
struct NameSource {
    id: ObjectId,
    scope: FolderScope,
}

/// By the namespace, kind and name of what they generate. A Deployment stands for its Service too.
type NameSources<'a> = FxHashMap<(Option<&'a str>, Kind, String), Vec<NameSource>>;

fn generated_names(fleet: &Fleet) -> Vec<(Kind, String, NameSource)> {
    let (id, scope) = (fleet.id, fleet.scope);
    let own = NameSource { id, scope };
    let mut names = vec![(Kind::ConfigMap, fleet.config_map_name(), own)];
    for server in &fleet.servers {
        let id = server.source();
        let scope = server.instance.map_or(scope, |own| own.scope);
        names.push((
            Kind::Deployment,
            server.name.clone(),
            NameSource { id, scope },
        ));
    }
    for name in ServerRole::BOTH
        .into_iter()
        .filter_map(|role| fleet.budget_name(role))
    {
        names.push((Kind::PodDisruptionBudget, name, own));
    }
    names
}

fn generated_twice<'a>(input: &BindyContext<'a>, findings: &mut Findings) -> NameSources<'a> {
    let (manifests, mut makers) = (findings.manifests, NameSources::default());
    for fleet in &input.fleets {
        for (kind, name, maker) in generated_names(fleet) {
            let others = makers.entry((fleet.namespace, kind, name)).or_default();
            // Copies of one object are `yaml-duplicate-object`, or in different overlays.
            let rival = others.iter().find(|other| {
                maker.scope.sees(other.scope)
                    && other.scope.sees(maker.scope)
                    && manifests[other.id].identity() != manifests[maker.id].identity()
            });
            if let Some(rival) = rival {
                let [own, other] = [maker.id, rival.id].map(|id| manifests[id].title());
                let at = maker.id.at(path!["metadata", "name"]);
                findings
                    .report(
                        &COLLISION,
                        at,
                        format!("{own} generates the same names as {other}"),
                    )
                    .related(&rival.id.at(path!["metadata", "name"]), "this one")
                    .help("rename one of them");
            }
            others.push(maker);
        }
    }
    makers
}

fn also_written(model: &Model, makers: &NameSources, findings: &mut Findings) {
    let manifests = model.manifests();
    for &(id, scope) in &model.target.members {
        let object = &manifests[id];
        let kind = match object.kind {
            Kind::Service => Kind::Deployment,
            Kind::Deployment | Kind::ConfigMap | Kind::PodDisruptionBudget => object.kind,
            _ => continue,
        };
        let key = (object.namespace.as_deref(), kind, object.name.to_string());
        let near = makers.get(&key).into_iter().flatten().find(|maker| {
            let are_unique = !maker.scope.repeated && !scope.repeated;
            maker.scope.folder == scope.folder || (object.namespace.is_some() && are_unique)
        });
        if let Some(maker) = near {
            let definer = match manifests.file_of(id).build {
                Some(build) => &manifests[build].build.name,
                None => &manifests.file_of(id).name,
            };
            let message = format!(
                "this generates {}, which {definer} also defines",
                object.title()
            );
            findings
                .report(&COLLISION, maker.id.at(path!["metadata", "name"]), message)
                .help("rename or remove one of them");
        }
    }
}
