//! The volumes and mounts that a user adds to a nameserver's Pod.

use std::collections::BTreeSet;

use super::{BindyContext, refuse};
use crate::kube::{Location, Refusal, container, label};
use crate::rules::Findings;
use crate::systems::bindy::{BUILT_IN_VOLUMES, BindyOptions, PREFIX, Server};
use crate::yaml::{Node, path};

rules! {
    /// A volume or mount outside Bindy's allow-list, or one that the API server refuses.
    ///
    /// A volume is an `emptyDir`, or a Secret, ConfigMap or claim whose name starts with `bindy-`; so is a Secret of
    /// DNSSEC keys. A mount lies below `/data/` or `/var/log/bind/`, holds no `..`, and names a volume.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    volumes:
    ///      - name: files
    ///        configMap:
    /// -        name: zone-files
    /// +        name: bindy-zone-files
    /// ```
    VOLUME = "bindy-volume", Error, stops_render;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for at in input.specs() {
        let spec = &findings.manifests[at.object].root["spec"];
        each_item(spec, &at, "volumes", volume_refusals, findings);
        each_item(spec, &at, "volumeMounts", mount_refusals, findings);
    }
    for server in input.fleets.iter().flat_map(|fleet| &fleet.servers) {
        unknown_volumes(server, input.options, findings);
    }
}

/// `judge` gets an item, and the names or paths that earlier ones have taken.
fn each_item<'a>(
    spec: &'a Node,
    at: &Location,
    list: &str,
    judge: fn(&'a Node, &mut BTreeSet<&'a str>) -> Vec<Refusal>,
    findings: &mut Findings,
) {
    let mut taken = BTreeSet::new();
    for (index, item) in spec[list].items().iter().enumerate() {
        let at = at.join(&path![list, index]);
        for refusal in judge(item, &mut taken) {
            refuse(findings, &VOLUME, &at, refusal).rests_on(at.path.clone());
        }
    }
}

fn volume_refusals<'a>(volume: &'a Node, names: &mut BTreeSet<&'a str>) -> Vec<Refusal> {
    let (name, mut refusals) = (volume["name"].text(), Vec::new());
    if BUILT_IN_VOLUMES.contains(&name) || !label::is_dns_label(name) || !names.insert(name) {
        let message = format!("the volume name `{name}` is taken or malformed");
        refusals.push(Refusal::new(
            path!["name"],
            message,
            "choose another, of lower-case letters, digits and `-`",
        ));
    }
    let mut sources = Vec::from_iter(volume.entries().iter().map(|entry| entry.key.as_str()));
    // A patch's directives start with `$`.
    sources.retain(|key| *key != "name" && !key.starts_with('$') && !volume[*key].is_null());
    for source in &sources {
        for mut refusal in container::volume_source_refusals(&volume[*source]) {
            refusal.path = path![*source].join(&refusal.path);
            refusals.push(refusal);
        }
    }
    refusals.extend(forbidden_source(volume, &sources));
    refusals
}

fn forbidden_source(volume: &Node, sources: &[&str]) -> Option<Refusal> {
    let field = match sources {
        ["emptyDir"] => return None,
        ["secret"] => "secretName",
        ["configMap"] => "name",
        ["persistentVolumeClaim"] => "claimName",
        _ => {
            let message = format!(
                "the volume `{}` has a source that is not allowed",
                volume["name"].text()
            );
            let help =
                "use exactly one of `emptyDir`, `secret`, `configMap` and `persistentVolumeClaim`";
            return Some(Refusal::new(path![], message, help));
        }
    };
    let referred = volume[sources[0]][field].text();
    if referred.starts_with(PREFIX) {
        return None;
    }
    let message = format!("`{referred}` does not start with `{PREFIX}`");
    let help = "rename it: the prefix keeps other objects of the namespace out of the Pod";
    Some(Refusal::new(path![sources[0], field], message, help))
}

fn mount_refusals<'a>(mount: &'a Node, paths: &mut BTreeSet<&'a str>) -> Vec<Refusal> {
    let (path, mut refusals) = (mount["mountPath"].text(), container::mount_refusals(mount));
    let is_allowed = path.starts_with("/data/") || path.starts_with("/var/log/bind/");
    if !is_allowed || !paths.insert(path) {
        let message = format!("nothing may be mounted at `{path}`");
        refusals.push(Refusal::new(
            path!["mountPath"],
            message,
            "use a path of its own below `/data/` or `/var/log/bind/`",
        ));
    }
    for field in ["mountPath", "subPath", "subPathExpr"] {
        if mount[field].text().contains("..") {
            refusals.push(Refusal::new(
                path![field],
                format!("`{field}` leaves its folder"),
                "write it without `..`",
            ));
        }
    }
    refusals
}

/// This depends on which level's lists win.
fn unknown_volumes(server: &Server, options: &BindyOptions, findings: &mut Findings) {
    let Some(mounts) = server.setting(|pod| &pod.volume_mounts) else {
        return;
    };
    let volumes = server.volumes("", options);
    for (index, mount) in mounts.iter().enumerate() {
        if volumes.iter().all(|volume| volume["name"] != mount["name"]) {
            let at = server.setting_at("volumeMounts", |pod| &pod.volume_mounts);
            let message = format!(
                "there is no volume `{}`",
                mount["name"].as_str().unwrap_or_default()
            );
            findings
                .report(&VOLUME, at.join(&path![index, "name"]), message)
                .help("add it under `volumes`; an instance's list replaces its cluster's");
        }
    }
}
