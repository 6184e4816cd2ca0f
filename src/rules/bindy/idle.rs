//! What is accepted, and does nothing.

use super::BindyContext;
use crate::kube::ObjectId;
use crate::rules::Findings;
use crate::systems::bindy::service::IGNORED;
use crate::systems::bindy::spec::ServerRole;
use crate::systems::bindy::{BindyOptions, Fleet};
use crate::wording::{code_list, is_near};
use crate::yaml::{Node, Path, path};

rules! {
    /// A field that is accepted and has no effect.
    ///
    /// Some are ignored by the operator too. Others, such as key rotation, only a running operator can act on.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    /// +  global:
    ///      allowTransfer: [10.0.0.0/8]
    /// ```
    NO_EFFECT = "bindy-no-effect", Warning;

    /// A role, or a whole cluster, with no `replicas` and no hand-written member.
    ///
    /// Absent means zero, although upstream's description says one.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    /// -  primary: {}
    /// +  primary:
    /// +    replicas: 2
    /// ```
    NO_REPLICAS = "bindy-no-replicas", Warning;

    /// Generated nameservers that have no zone and do not recurse.
    ///
    /// named starts, and refuses every query. Give it a DNSZone with `--compile-zones`, or declare a zone by hand.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    /// +  configMapRefs:
    /// +    namedConfZones: zones
    /// ```
    NO_ZONES = "bindy-no-zones", Warning;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for spec in input.specs() {
        idle_fields(spec.object, input.options, findings);
    }
    let serving = input.zones.serving_fleets();
    // A DNSZone that finds no server has a finding of its own, and is probably the one that was meant.
    let mut declared = input.zones.declared.iter();
    let has_stray_zone = declared.any(|zone| zone.servers().next().is_none());
    for (position, fleet) in input.fleets.iter().enumerate() {
        no_replicas(fleet, findings);
        settings_for_generated_pods(fleet, input.options, findings);
        zones_file_not_included(fleet, findings);
        if input.options.generates() && !serving.contains(&position) && !has_stray_zone {
            no_zones(fleet, findings);
        }
    }
}

fn idle_fields(id: ObjectId, options: &BindyOptions, findings: &mut Findings) {
    let spec = &findings.manifests[id].root["spec"];
    spec.walk(&mut Path::default(), &mut |path, node| {
        if node.is_null() {
            return true;
        }
        let Some(help) = why_idle(spec, path, node, options) else {
            return true;
        };
        let message = format!("`{}` has no effect here", path.field());
        findings
            .report(&NO_EFFECT, id.at(path!["spec"].join(path)), message)
            .on_key()
            .help(help);
        false
    });
}

fn settings_for_generated_pods(fleet: &Fleet, options: &BindyOptions, findings: &mut Findings) {
    let ignored = options.ignored_by_operator();
    if !ignored.is_empty() {
        let message = format!(
            "the operator makes the Pods of {} without {} of strew.yaml",
            fleet.title(),
            code_list(ignored)
        );
        findings
            .report(&NO_EFFECT, fleet.id.at(path!["metadata", "name"]), message)
            .help("remove that, or use mode `generate`");
    }
}

fn no_replicas(fleet: &Fleet, findings: &mut Findings) {
    let Some(cluster) = fleet.cluster else {
        return;
    };
    let has_no_role = cluster.spec.primary.is_none() && cluster.spec.secondary.is_none();
    for role in ServerRole::BOTH {
        let is_empty = match cluster.spec.role(role) {
            Some(block) => block.replicas.is_none() && fleet.with_role(role).next().is_none(),
            None => has_no_role && fleet.servers.is_empty() && role == ServerRole::Primary,
        };
        // A misspelt `replicas` is the schema's to report.
        let name = role.name();
        let block = &findings.manifests[fleet.id].root["spec"][name];
        let is_misspelt = block
            .entries()
            .iter()
            .any(|entry| is_near(&entry.key, "replicas", 2) && !entry.value.is_null());
        if is_empty && !is_misspelt {
            let message = format!(
                "{} gets no {name}: an absent `replicas` means 0",
                fleet.title()
            );
            findings
                .report(&NO_REPLICAS, cluster.at(path![name, "replicas"]), message)
                .help(format!("set `{name}.replicas`, to 0 if that is meant"));
        }
    }
}

fn zones_file_not_included(fleet: &Fleet, findings: &mut Findings) {
    if fleet.includes_zones_file() {
        return;
    }
    for server in &fleet.servers {
        let refs = server.setting(|pod| &pod.config_map_refs);
        if refs.is_some_and(|refs| refs.named_conf_zones.is_some() && refs.named_conf.is_none()) {
            let at = server.at().join(&path!["configMapRefs", "namedConfZones"]);
            findings
                .report(
                    &NO_EFFECT,
                    at,
                    "this zones file is mounted, but never included",
                )
                .help(format!("set `namedConfZones` on {} as well", fleet.title()));
        }
    }
}

fn no_zones(fleet: &Fleet, findings: &mut Findings) {
    let mut refs = fleet
        .servers
        .iter()
        .filter_map(|server| server.setting(|pod| &pod.config_map_refs));
    let has_own_conf = refs.any(|refs| refs.replaces_options());
    let is_resolver = fleet
        .named_options()
        .is_some_and(|options| options.recursion == Some(true));
    if fleet.servers.is_empty() || fleet.includes_zones_file() || has_own_conf || is_resolver {
        return;
    }
    let message = format!(
        "{} has no zones, so its servers refuse every query",
        fleet.title()
    );
    findings
        .report(&NO_ZONES, fleet.id.at(path!["metadata", "name"]), message)
        .rests_on(path!["spec"])
        .help("add a DNSZone and pass `--compile-zones`, or declare zones with `configMapRefs.namedConfZones`; if the Bindy operator runs, set `bindy: {mode: operator}` in strew.yaml");
}

/// What to do instead, if the field at `path` does nothing.
fn why_idle(spec: &Node, path: &Path, node: &Node, options: &BindyOptions) -> Option<&'static str> {
    let generating = options.generates();
    let keys: Vec<_> = path.keys().collect();
    let member = !spec["clusterRef"].text().is_empty();
    Some(match keys[..] {
        ["acls"] => "write the addresses into `allowQuery` or `allowTransfer`",
        ["primary" | "secondary", "allowTransfer"] => {
            "use `global.allowTransfer`: the roles share one configuration"
        }
        ["rndcSecretRefs"] if !options.serving().transfer_keys => {
            "for TSIG keys, set `bindy: {transferKeys: true}` in strew.yaml, in mode `generate`; for the RNDC key, use `rndcKey.secretRef` on the role"
        }
        [
            "primary" | "secondary" | "global" | "config",
            "rndcSecretRef",
        ] => "use `rndcKey.secretRef` on the role or instance",
        ["rndcSecretRef"] if spec["rndcKey"].is_map() => "remove it: `rndcKey` wins",
        ["primaryServers"] => "name the primaries in the zone's own declaration",
        ["storage"] => "use `volumes` and `volumeMounts`",
        ["version"] if spec["image"]["image"].str().is_some() => {
            "remove it: `image.image` is the whole reference"
        }
        ["config", "bindcarConfig"] => "move it up beside `config`",
        ["config", field]
            if member && (field != "dnssec" || node["signing"]["enabled"].bool() != Some(true)) =>
        {
            "set it under the cluster's `global`: members share that configuration"
        }
        ["config", "dnssec", "validation"] | ["config", "dnssec", "signing", _]
            if member && !matches!(path.field(), "enabled" | "keysFrom" | "autoGenerate") =>
        {
            "set it under the cluster's `global`: a member's own `signing` only mounts its keys"
        }
        [
            "global" | "config",
            "recursion" | "allowQuery" | "allowTransfer" | "forwarders" | "listenOn" | "listenOnV6"
            | "rateLimit",
        ] if spec["configMapRefs"]["namedConfOptions"].str().is_some() => {
            "write it into the ConfigMap that `namedConfOptions` names, which replaces the generated options"
        }
        [.., "signing", "nsec3Salt"] | [.., "keysFrom", "secretRef", "namespace"] => "remove it",
        [.., "signing", "exportToSecret"] if node.bool() == Some(true) => {
            "remove it: keys are never exported"
        }
        [.., "keysFrom", "persistentVolume"] => {
            "use `keysFrom.secretRef`: no claim is mounted, and the keys are lost with the Pod"
        }
        [.., "secretRef" | "rndcSecretRef", "keyNameKey"] if node.text() != "key-name" => {
            "remove it: the Secret's keys have fixed names"
        }
        [.., "secretRef" | "rndcSecretRef", "secretKey"] if node.text() != "secret" => {
            "remove it: the Secret's keys have fixed names"
        }
        [.., "rndcKey", "secret", "data" | "stringData"]
        | [
            ..,
            "rndcKey",
            "secret",
            "metadata",
            "labels" | "annotations",
        ] => "remove it: only the Secret's name is used",
        [.., "service", "spec", field] | [.., "serviceSpec", field] if IGNORED.contains(&field) => {
            "remove it: it is dropped from the Service"
        }
        [.., "bindcarConfig", "serviceSpec"] if !options.keeps_sidecar_overlay() => {
            "pass `--compile-zones`, which keeps it without the sidecar, or use the role's `service.spec`"
        }
        [.., "rndcKey", "autoRotate"] if generating && node.bool() == Some(true) => {
            "rotate the Secret yourself: only the operator does it"
        }
        [.., "bindcarConfig", "tls"] if generating => {
            "remove it: the generated sidecar serves plain HTTP"
        }
        _ => return None,
    })
}
