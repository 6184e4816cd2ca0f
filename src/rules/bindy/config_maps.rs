//! The user's own ConfigMaps, where the input has them.

use std::collections::BTreeSet;

use super::BindyContext;
use crate::kube::Resource;
use crate::rules::{Findings, Severity};
use crate::systems::bindy::zones::json_size;
use crate::systems::bindy::zones::mounted::Found;
use crate::systems::bindy::{Fleet, Server, named};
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

    /// A mounted ConfigMap that is too large.
    ///
    /// The API server refuses more than 1 MiB of data, which is an error. A client-side `kubectl apply` refuses more than
    /// 256 KiB. Compiled zones are split to fit.
    SIZE = "bindy-config-map-size", Warning;
}

const MOST_DATA: usize = 1 << 20;
const MOST_TO_APPLY: usize = 256 << 10;

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    let mut measured = BTreeSet::new();
    for fleet in &input.fleets {
        for server in &fleet.servers {
            let mut names = keys(fleet, server, input, findings);
            let volumes = server.setting(|pod| &pod.volumes).into_iter().flatten();
            names.extend(volumes.filter_map(|volume| volume["configMap"]["name"].as_str()));
            for name in names {
                if let Some(map) = input.zones.config_maps.find(fleet, name)
                    && measured.insert(map.id)
                {
                    size(map, findings);
                }
            }
        }
    }
}

/// Returns the names of the ConfigMaps under `configMapRefs`.
fn keys<'a>(
    fleet: &Fleet,
    server: &Server<'a>,
    input: &BindyContext,
    findings: &mut Findings,
) -> Vec<&'a str> {
    let Some(refs) = server.setting(|pod| &pod.config_map_refs) else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for (field, key, name) in [
        ("namedConf", named::CONF, &refs.named_conf),
        ("namedConfOptions", named::OPTIONS, &refs.named_conf_options),
        ("namedConfZones", named::ZONES, &refs.named_conf_zones),
    ] {
        let Some(name) = name else { continue };
        names.push(name.as_str());
        if let Found::Absent(why) = input.zones.config_maps.key(fleet, name, key) {
            let at = server.setting_at("configMapRefs", |pod| &pod.config_map_refs);
            findings
                .report(&KEY, at.then(field), format!("named does not start: {why}"))
                .help(format!("put the file under the key `{key}`"));
        }
    }
    names
}

fn size(map: Resource, findings: &mut Findings) {
    let texts = || {
        map.root["data"]
            .entries()
            .iter()
            .map(|entry| entry.value.text())
    };
    let bytes: usize = texts().map(str::len).sum();
    let (severity, limit, help) = if bytes > MOST_DATA {
        (
            Severity::Error,
            "the API server takes 1 MiB",
            "split it with `$INCLUDE`, or compile the zones from DNSZones",
        )
    } else if texts().map(json_size).sum::<usize>() > MOST_TO_APPLY {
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
