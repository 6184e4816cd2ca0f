//! The user's own ConfigMaps, where the input has them.

use std::collections::BTreeSet;

use super::BindyContext;
use crate::kube::{Location, Resource};
use crate::rules::{Findings, Severity};
use crate::systems::bindy::zones::json_size;
use crate::systems::bindy::zones::mounted::MountedFile;
use crate::systems::bindy::{Fleet, Server, TEACH_KUSTOMIZE, named};
use crate::yaml::path;

rules! {
    /// A ConfigMap under `configMapRefs` that lacks the key which the Pod mounts.
    ///
    /// The keys are `named.conf`, `named.conf.options` and `named.conf.zones`. Without its key the Pod gets an empty
    /// folder in place of the file, and named does not start.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 2}
    ///    configMapRefs: {namedConfZones: zones}
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: zones}
    ///  data:
    /// -  zones.conf: |
    /// +  named.conf.zones: |
    ///      zone "example.com" { type secondary; primaries { 192.0.2.1; }; };
    /// ```
    KEY = "bindy-config-map-key", Warning;

    /// A ConfigMap that kustomize renames, while the Bindy object that mounts it keeps the old name.
    ///
    /// A generator adds a hash to a name, and `namePrefix` and `nameSuffix` add their text. kustomize knows none of Bindy's
    /// references until `configurations` lists the output of `strew schema --format kustomize`.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 2}
    /// -  configMapRefs: {namedConfZones: zones}
    /// +  configMapRefs: {namedConfZones: zones-7g2hk4m9tb}
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: zones-7g2hk4m9tb}
    ///  data:
    ///    named.conf.zones: |
    ///      zone "example.com" { type secondary; primaries { 192.0.2.1; }; };
    /// ```
    RENAMED = "bindy-config-map-renamed", Error, stops_render;

    /// A mounted ConfigMap that is too large.
    ///
    /// The API server refuses more than 1 MiB of data, which is an error. A client-side `kubectl apply` refuses more than
    /// 256 KiB. Compiled zones are split to fit.
    SIZE = "bindy-config-map-size", Warning;
}

const MOST_DATA: usize = 1 << 20;
const MOST_TO_APPLY: usize = 256 << 10;

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    let (mut judged, mut measured) = (BTreeSet::new(), BTreeSet::new());
    for fleet in &input.fleets {
        for server in &fleet.servers {
            for reference in references(server) {
                if judged.insert((fleet.namespace, reference.at.clone())) {
                    judge(&reference, fleet, input, findings);
                }
                if let Some(map) = input.zones.config_maps.find(fleet, reference.name)
                    && measured.insert(map.id)
                {
                    size(map, findings);
                }
            }
        }
    }
}

/// A field that names a ConfigMap which the Pod mounts.
struct ConfigMapReference<'a> {
    name: &'a str,
    at: Location,
    /// The one file that is mounted, if it is not the whole.
    key: Option<&'static str>,
}

fn references<'a>(server: &Server<'a>) -> Vec<ConfigMapReference<'a>> {
    let mut references = Vec::new();
    if let Some(refs) = server.setting(|pod| &pod.config_map_refs) {
        let block = server.setting_at("configMapRefs", |pod| &pod.config_map_refs);
        for (field, key, name) in [
            ("namedConf", named::CONF, &refs.named_conf),
            ("namedConfOptions", named::OPTIONS, &refs.named_conf_options),
            ("namedConfZones", named::ZONES, &refs.named_conf_zones),
        ] {
            if let Some(name) = name {
                let (at, key) = (block.then(field), Some(key));
                references.push(ConfigMapReference { name, at, key });
            }
        }
    }
    let volumes = server.setting(|pod| &pod.volumes).into_iter().flatten();
    for (index, volume) in volumes.enumerate() {
        if let Some(name) = volume["configMap"]["name"].as_str() {
            let list = server.setting_at("volumes", |pod| &pod.volumes);
            let at = list.join(&path![index, "configMap", "name"]);
            references.push(ConfigMapReference {
                name,
                at,
                key: None,
            });
        }
    }
    references
}

fn judge(
    reference: &ConfigMapReference,
    fleet: &Fleet,
    input: &BindyContext,
    findings: &mut Findings,
) {
    let config_maps = &input.zones.config_maps;
    let (name, at) = (reference.name, reference.at.clone());
    if let [Resource { name: renamed, .. }, ..] =
        config_maps.renamed(fleet.namespace, name, fleet.name)[..]
        && !input.options.is_function
    {
        let message = format!(
            "the Pod does not start: ConfigMap/{name} is renamed to {renamed}, but not here"
        );
        findings
            .report(&RENAMED, at.clone(), message)
            .help(TEACH_KUSTOMIZE);
    }
    if let Some(key) = reference.key
        && let MountedFile::Absent(why) = config_maps.key(fleet, name, key)
    {
        findings
            .report(&KEY, at, format!("named does not start: {why}"))
            .help(format!("put the file under the key `{key}`"));
    }
}

fn size(map: Resource, findings: &mut Findings) {
    let entries = map.root["data"].entries().iter();
    let texts = entries.map(|entry| entry.value.text());
    let bytes: usize = texts.clone().map(str::len).sum();
    let (severity, limit, help) = if bytes > MOST_DATA {
        (
            Severity::Error,
            "the API server takes 1 MiB",
            "split it with `$INCLUDE`, or compile the zones from DNSZones",
        )
    } else if texts.map(json_size).sum::<usize>() > MOST_TO_APPLY {
        (
            Severity::Warning,
            "a client-side apply takes 256 KiB once they are escaped",
            "apply it with `--server-side`, or split it",
        )
    } else {
        return;
    };
    let message = format!("ConfigMap/{} holds {bytes} bytes, and {limit}", map.name);
    findings
        .report(&SIZE, map.id.at(path!["metadata", "name"]), message)
        .severity(severity)
        .help(help);
}
