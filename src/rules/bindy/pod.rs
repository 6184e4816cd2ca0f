//! Values that go into a nameserver's Pod.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::volumes::VOLUME;
use super::{BindyContext, refuse};
use crate::kube::{Location, Refusal, container, label};
use crate::rules::Findings;
use crate::systems::bindy::{
    BUILT_IN_ENV, BindyOptions, DNS_PORT, Fleet, PREFIX, RNDC_PORT, Server,
};
use crate::yaml::{Node, Path, path};

rules! {
    /// A value with which the Pod is refused, or cannot start.
    ///
    /// These are image references, pull policies, the sidecar's port, resources and variables, the names of Secrets and
    /// ConfigMaps, and RNDC key settings that the operator refuses.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    global:
    ///      bindcarConfig:
    /// -      port: 5353
    /// +      port: 9090
    /// ```
    VALUE = "bindy-pod-value", Error, stops_render;

    /// A member whose own `configMapRefs` hide the zones file that its cluster's `named.conf` includes.
    ///
    /// The block wins whole, so the file is not mounted and named exits.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata:
    ///    name: edge
    ///  spec:
    ///    configMapRefs:
    ///      namedConfZones: zones
    ///  ---
    ///  kind: Bind9Instance
    ///  spec:
    ///    clusterRef: edge
    ///    role: primary
    ///    configMapRefs:
    ///      namedConfOptions: own
    /// +    namedConfZones: zones
    /// ```
    ZONES_FILE = "bindy-zones-file-hidden", Error, stops_render;
}

/// Blocks whose keys are the user's own, or that other rules judge.
const OTHER_BLOCKS: [&str; 8] = [
    "volumes",
    "volumeMounts",
    "service",
    "serviceSpec",
    "labels",
    "acls",
    "storage",
    "persistentVolume",
];

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for spec in input.specs() {
        let root = &findings.manifests[spec.object].root["spec"];
        root.walk(&mut Path::default(), &mut |path, node| {
            if path.field() == "bindcarConfig" {
                sidecar(node, &spec.join(path), findings);
            } else if let Some(text) = node.str() {
                string(&spec, path, text, input.options, findings);
            }
            !OTHER_BLOCKS.contains(&path.field())
        });
    }
    for fleet in &input.fleets {
        for server in &fleet.servers {
            hidden_zones_file(fleet, server, findings);
        }
    }
}

fn sidecar(block: &Node, at: &Location, findings: &mut Findings) {
    let taken = [DNS_PORT, RNDC_PORT].map(i64::from);
    if let Some(port) = block["port"].int()
        && (!(1..=65535).contains(&port) || taken.contains(&port))
    {
        findings
            .report(
                &VALUE,
                at.then("port"),
                "the sidecar cannot listen on this port",
            )
            .help(format!(
                "use one from 1 to 65535 other than named's, {DNS_PORT} and {RNDC_PORT}"
            ));
    }
    for refusal in container::resource_refusals(&block["resources"]) {
        refuse(findings, &VALUE, &at.then("resources"), refusal);
    }
    if !block["resources"]["claims"].items().is_empty() {
        findings
            .report(
                &VALUE,
                at.join(&path!["resources", "claims"]),
                "the Pod has no resource claims to name",
            )
            .help("remove it");
    }
    let variables = block["envVars"].items();
    for (index, variable) in variables.iter().enumerate() {
        let name = variable["name"].text();
        let refusal = if BUILT_IN_ENV.contains(&name) {
            let message =
                format!("`{name}` is already set, and server-side apply refuses a second");
            Some(Refusal::new(
                path!["name"],
                message,
                "use the block's own field for it, or remove it",
            ))
        } else {
            container::variable_refusal(variable, &variables[..index])
        };
        if let Some(refusal) = refusal {
            let at = at.join(&path!["envVars", index]);
            refuse(findings, &VALUE, &at, refusal);
        }
    }
}

/// Judges one string of a spec by its field's name, wherever it stands.
fn string(
    spec: &Location,
    path: &Path,
    text: &str,
    options: &BindyOptions,
    findings: &mut Findings,
) {
    let keys: Vec<_> = path.keys().collect();
    if keys.ends_with(&["keysFrom", "secretRef", "name"]) && !text.starts_with(PREFIX) {
        findings
            .report(
                &VOLUME,
                spec.join(path),
                format!("`{text}` does not start with `{PREFIX}`"),
            )
            .help("rename the Secret");
    } else if keys.ends_with(&["algorithm"]) && text == "hmac-sha1" && !options.generates() {
        findings
            .report(
                &VALUE,
                spec.join(path),
                "the operator refuses to load a SHA-1 key",
            )
            .help("use `hmac-sha256`");
    } else if let Some((verdict, help)) = malformed(&keys, text) {
        findings
            .report(&VALUE, spec.join(path), format!("`{text}` {verdict}"))
            .help(help);
    }
}

fn malformed(keys: &[&str], text: &str) -> Option<(&'static str, &'static str)> {
    Some(match keys {
        ["version"] if !is_image_tag(text) => {
            ("is not an image tag", "write a tag such as \"9.18\"")
        }
        [.., "image"] if text.is_empty() || text.contains(char::is_whitespace) => {
            ("is not an image reference", "write `REGISTRY/NAME:TAG`")
        }
        [.., "imagePullPolicy"] if !matches!(text, "Always" | "IfNotPresent" | "Never") => (
            "is not a pull policy",
            "use `Always`, `IfNotPresent` or `Never`",
        ),
        ["configMapRefs", _]
        | [.., "imagePullSecrets"]
        | ["rndcSecretRefs", "name"]
        | [.., "secretRef" | "rndcSecretRef" | "metadata", "name"]
            if !label::is_subdomain(text) =>
        {
            (
                "cannot name an object",
                "use lower-case letters, digits, `-` and `.`",
            )
        }
        [.., "rndcKey", "rotateAfter"] if !is_rotation_period(text) => (
            "is not a rotation period",
            "write digits and `h`, `d` or `w`, from 1h to 8760h",
        ),
        _ => return None,
    })
}

fn is_image_tag(text: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\w[\w.-]*(@sha256:[0-9a-f]+)?$").expect("the pattern is valid")
    });
    TAG.is_match(text)
}

fn is_rotation_period(text: &str) -> bool {
    let hours = [("h", 1), ("d", 24), ("w", 168)]
        .into_iter()
        .find_map(|(unit, hours)| {
            text.strip_suffix(unit)?
                .parse::<u32>()
                .ok()?
                .checked_mul(hours)
        });
    hours.is_some_and(|hours| (1..=8760).contains(&hours))
}

fn hidden_zones_file(fleet: &Fleet, server: &Server, findings: &mut Findings) {
    let Some(refs) = server.setting(|pod| &pod.config_map_refs) else {
        return;
    };
    if fleet.includes_zones_file() && refs.named_conf_zones.is_none() && refs.named_conf.is_none() {
        let message = format!(
            "{} includes a zones file that this server does not mount",
            fleet.title()
        );
        findings
            .report(&ZONES_FILE, server.at().then("configMapRefs"), message)
            .help("repeat `namedConfZones` here");
    }
}
