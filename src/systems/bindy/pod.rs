//! A nameserver's Pod spec. A null here means "leave the field out".
//!
//! It is hashed into the revision label, so changing it restarts every user's nameservers.

use serde_json::{Value as Json, json};

use super::{BindyOptions, Fleet, Server, named};

pub const DNS_PORT: i32 = 5353;
pub const RNDC_PORT: i32 = 9530;
pub const SERVICE_ACCOUNT: &str = "bind9";
pub(super) const KEYS_VOLUME: &str = "dnssec-keys";
pub(super) const KEYS_FOLDER: &str = "/var/cache/bind/keys";
/// Each Secret with TSIG keys is mounted below this, under its name.
pub(super) const TRANSFER_KEYS_FOLDER: &str = "/etc/bind/transfer-keys";
/// What Kubernetes gives a Pod to stop, if it does not ask.
const GRACE_SECONDS: i64 = 30;
pub const BUILT_IN_VOLUMES: [&str; 9] = [
    "zones",
    "cache",
    "rndc-key",
    "tmp",
    "named-conf",
    "named-conf-options",
    "named-conf-zones",
    "config",
    KEYS_VOLUME,
];
pub const BUILT_IN_ENV: [&str; 9] = [
    "BIND_ZONE_DIR",
    "API_PORT",
    "RUST_LOG",
    "BIND_ALLOWED_SERVICE_ACCOUNTS",
    "BIND_TOKEN_AUDIENCES",
    "TMPDIR",
    "RNDC_SECRET",
    "RNDC_ALGORITHM",
    "NSUPDATE_PORT",
];
/// The user and group `bind` in the official image.
const USER: i32 = 101;

pub(super) fn spec(fleet: &Fleet, server: &Server, options: &BindyOptions) -> Json {
    let mut spec = unplaced_spec(server, &fleet.config_map_name(), options);
    let spread = fleet.spread(server, options);
    if !spread.is_empty() {
        spec["topologySpreadConstraints"] = spread.iter().map(|rule| rule.to_json()).collect();
    }
    spec
}

pub(super) fn unplaced_spec(server: &Server, config_map: &str, options: &BindyOptions) -> Json {
    let image = server.setting(|pod| &pod.image);
    let pull_secrets = image.and_then(|image| image.image_pull_secrets.as_ref());
    let pull_secrets: Vec<_> = pull_secrets
        .into_iter()
        .flatten()
        .map(|name| json!({"name": name}))
        .collect();
    let mut containers = vec![bind9(server, options)];
    if options.has_sidecar() {
        containers.push(sidecar(server, options));
    }
    let mut spec = json!({
        "serviceAccountName": SERVICE_ACCOUNT,
        "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "imagePullSecrets": null,
        "topologySpreadConstraints": null,
    });
    if !pull_secrets.is_empty() {
        spec["imagePullSecrets"] = pull_secrets.into();
    }
    if let delay @ 1.. = options.serving().shutdown_seconds {
        spec["terminationGracePeriodSeconds"] = (GRACE_SECONDS + delay).into();
    }
    spec["containers"] = containers.into();
    spec["volumes"] = server.volumes(config_map, options).into();
    spec
}

/// Each file that a ConfigMap of the user's can supply: its volume, its key, and that ConfigMap.
fn replaceable<'a>(server: &Server<'a>) -> [(&'static str, &'static str, Option<&'a String>); 3] {
    let refs = server.setting(|pod| &pod.config_map_refs);
    let conf = refs.and_then(|refs| refs.named_conf.as_ref());
    let options = refs.and_then(|refs| refs.named_conf_options.as_ref());
    let zones = refs.and_then(|refs| refs.named_conf_zones.as_ref());
    [
        ("named-conf", named::CONF, conf),
        ("named-conf-options", named::OPTIONS, options),
        ("named-conf-zones", named::ZONES, zones),
    ]
}

impl Server<'_> {
    fn dnssec_volume(&self) -> Option<Json> {
        let signing = self.signing()?;
        match signing.keys_from.as_ref().map(|from| &from.secret_ref) {
            Some(Some(secret)) => Some(
                json!({"name": KEYS_VOLUME, "secret": {"secretName": secret.name, "defaultMode": 0o600}}),
            ),
            None if signing.auto_generate == Some(false) => None,
            _ => Some(json!({"name": KEYS_VOLUME, "emptyDir": {}})),
        }
    }

    pub fn volumes(&self, config_map: &str, options: &BindyOptions) -> Vec<Json> {
        let mut volumes = vec![
            json!({"name": "zones", "emptyDir": {}}),
            json!({"name": "cache", "emptyDir": {}}),
            json!({"name": "rndc-key", "secret": {"secretName": self.rndc_secret()}}),
        ];
        if options.has_sidecar() {
            volumes.push(json!({"name": "tmp", "emptyDir": {"medium": "Memory"}}));
        }
        for (volume, _, own) in replaceable(self) {
            if let Some(name) = own {
                volumes.push(from_config_map(volume, name));
            }
        }
        volumes.push(from_config_map("config", config_map));
        volumes.extend(self.dnssec_volume());
        for (index, secret) in self.transfer_secrets(options).into_iter().enumerate() {
            volumes.push(json!({"name": transfer_volume(index), "secret": {"secretName": secret}}));
        }
        let own = self.setting(|pod| &pod.volumes);
        volumes.extend(own.into_iter().flatten().cloned());
        volumes
    }
}

fn transfer_volume(index: usize) -> String {
    format!("bind9-transfer-key-{index}")
}

pub(super) fn mount(volume: &str, path: &str) -> Json {
    json!({"name": volume, "mountPath": path})
}

pub(super) fn read_only(volume: &str, path: &str) -> Json {
    json!({"name": volume, "mountPath": path, "readOnly": true})
}

fn from_config_map(volume: &str, name: &str) -> Json {
    json!({"name": volume, "configMap": {"name": name}})
}

fn file_mount(volume: &str, key: &str) -> Json {
    json!({"name": volume, "mountPath": format!("/etc/bind/{key}"), "subPath": key})
}

fn shared_mounts() -> [Json; 2] {
    [
        mount("cache", "/var/cache/bind"),
        read_only("rndc-key", "/etc/bind/keys"),
    ]
}

pub(super) fn security_context(read_only: Option<bool>) -> Json {
    json!({
        "runAsNonRoot": true,
        "runAsUser": USER,
        "runAsGroup": USER,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": read_only,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

fn port(name: &str, number: i32, protocol: &str) -> Json {
    json!({"name": name, "containerPort": number, "protocol": protocol})
}

fn bind9_mounts(server: &Server, options: &BindyOptions) -> Vec<Json> {
    let mut mounts = vec![mount("zones", "/etc/bind/zones")];
    mounts.extend(shared_mounts());
    for (volume, key, own) in replaceable(server) {
        if own.is_some() {
            mounts.push(file_mount(volume, key));
        } else if key != named::ZONES {
            mounts.push(file_mount("config", key));
        }
    }
    mounts.push(file_mount("config", named::RNDC));
    if server.dnssec_volume().is_some() {
        mounts.push(mount(KEYS_VOLUME, KEYS_FOLDER));
    }
    for (index, secret) in server.transfer_secrets(options).into_iter().enumerate() {
        let folder = format!("{TRANSFER_KEYS_FOLDER}/{secret}");
        mounts.push(read_only(&transfer_volume(index), &folder));
    }
    let own = server.setting(|pod| &pod.volume_mounts);
    mounts.extend(own.into_iter().flatten().cloned());
    mounts
}

fn probe(delay: i32, period: i32, timeout: i32) -> Json {
    json!({
        "tcpSocket": {"port": DNS_PORT},
        "initialDelaySeconds": delay,
        "periodSeconds": period,
        "timeoutSeconds": timeout,
        "failureThreshold": 3,
    })
}

fn bind9(server: &Server, options: &BindyOptions) -> Json {
    let image = server.setting(|pod| &pod.image);
    let mut container = json!({
        "name": "bind9",
        "image": image.and_then(|image| image.image.clone()).unwrap_or_else(|| format!("internetsystemsconsortium/bind9:{}", server.version())),
        "imagePullPolicy": image.and_then(|image| image.image_pull_policy.as_deref()).unwrap_or("IfNotPresent"),
        "command": ["named"],
        "args": ["-c", "/etc/bind/named.conf", "-g"],
        "env": [{"name": "TZ", "value": "UTC"}, {"name": "MALLOC_CONF", "value": "dirty_decay_ms:0,muzzy_decay_ms:0"}],
    });
    container["ports"] = vec![
        port("dns-tcp", DNS_PORT, "TCP"),
        port("dns-udp", DNS_PORT, "UDP"),
        port("rndc", RNDC_PORT, "TCP"),
    ]
    .into();
    container["livenessProbe"] = probe(30, 10, 5);
    container["readinessProbe"] = probe(10, 5, 3);
    container["securityContext"] = security_context(None);
    container["volumeMounts"] = bind9_mounts(server, options).into();
    container["resources"] = json!(options.serving().resources);
    if let delay @ 1.. = options.serving().shutdown_seconds {
        // named closes its port at once when it is stopped, before a Service has dropped the Pod.
        let command = ["sleep".into(), delay.to_string()];
        container["lifecycle"] = json!({"preStop": {"exec": {"command": command}}});
    }
    container
}

fn sidecar(server: &Server, options: &BindyOptions) -> Json {
    let given = server.sidecar(options);
    let (secret, operator) = (server.rndc_secret(), &options.operator_namespace);
    let values = [
        text("/var/cache/bind"),
        text(&server.sidecar_port(options).to_string()),
        text(given.log_level.as_deref().unwrap_or("info")),
        text(&format!("system:serviceaccount:{operator}:bindy")),
        text("bindcar"),
        text("/tmp"),
        from_secret(&secret, "secret"),
        from_secret(&secret, "algorithm"),
        text(&DNS_PORT.to_string()),
    ];
    let built_in = BUILT_IN_ENV
        .into_iter()
        .zip(values)
        .map(|(name, source)| Json::from_iter([("name", name.into()), source]));
    let mut container = json!({
        "name": "api",
        "image": given.image.as_deref().unwrap_or("ghcr.io/firestoned/bindcar:v0.7.2"),
        "imagePullPolicy": given.image_pull_policy.as_deref().unwrap_or("IfNotPresent"),
        "resources": given.resources,
    });
    container["env"] = built_in
        .chain(given.env_vars.iter().flatten().cloned())
        .collect();
    container["ports"] = vec![port("http", server.sidecar_port(options), "TCP")].into();
    container["securityContext"] = security_context(Some(true));
    container["volumeMounts"] = shared_mounts()
        .into_iter()
        .chain([file_mount("config", named::RNDC), mount("tmp", "/tmp")])
        .collect();
    container
}

fn text(value: &str) -> (&'static str, Json) {
    ("value", value.into())
}

fn from_secret(name: &str, key: &str) -> (&'static str, Json) {
    let reference = json!({"name": name, "key": key, "optional": false});
    ("valueFrom", json!({"secretKeyRef": reference}))
}
