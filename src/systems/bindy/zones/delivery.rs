//! Brings compiled zones to a fleet's Pods: the ConfigMaps that hold them, and what each Pod needs to serve them.
//!
//! A ConfigMap is named after a hash of its text and never changes, so a changed zone is a changed Pod template.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::files::{self, CompiledFile, Declaration, FOLDER, WRITABLE_FOLDER};
use super::{DnsZone, SigningPolicy, Zones};
use crate::parallel;
use crate::systems::bindy::dns::{Name, Zone};
use crate::systems::bindy::pod::{self, KEYS_FOLDER, KEYS_VOLUME, read_only};
use crate::systems::bindy::{DNS_PORT, Fleet, Server};

const ZONES_VOLUME: &str = "compiled-zones";
const SECRET_VOLUME: &str = "dnssec-keys-source";
/// The volumes that a Pod gains.
pub const VOLUMES: [&str; 2] = [ZONES_VOLUME, SECRET_VOLUME];

const SCRIPTS: [(&str, &str); 2] = [
    ("copy-keys.sh", include_str!("copy-keys.sh")),
    ("ready.sh", include_str!("ready.sh")),
];

/// Only servers that sign have these, so that a change to them restarts no other. Each runs one of those above.
const SIGNING_SCRIPTS: [(&str, &str); 2] = [
    ("prepare-keys.sh", include_str!("prepare-keys.sh")),
    ("keys-ready.sh", include_str!("keys-ready.sh")),
];

/// About how many bytes a zone adds to the JSON of a Deployment.
pub fn pod_overhead(fleet: &Fleet, apex: &Name, is_signed: bool) -> usize {
    const SOURCE: usize = 44;
    const MOUNT: usize = 100;
    let name = files::stem(apex).len();
    let mount = if is_signed { MOUNT + 2 * name } else { 0 };
    SOURCE + fleet.name.len() + name + mount
}

pub struct ConfigMap {
    pub name: String,
    pub data: BTreeMap<String, String>,
}

pub struct Delivery {
    pub config_maps: Vec<ConfigMap>,
    /// One for each set of zones that a server has.
    bundles: Vec<Bundle>,
    /// For each server, a position in `bundles`.
    bundle_of: Vec<usize>,
}

/// What one server mounts.
pub struct Bundle {
    config_maps: Vec<String>,
    zones: usize,
    signed_files: Vec<String>,
}

struct Compiled<'a> {
    declaration: Declaration<'a>,
    config_maps: Vec<ConfigMap>,
}

impl Delivery {
    /// One for each fleet, if it serves a DNSZone.
    pub fn for_fleets(zones: &Zones, fleets: &[Fleet]) -> Vec<Option<Self>> {
        let mut served = vec![Vec::new(); fleets.len()];
        for zone in &zones.declared {
            let Some(contents) = &zone.contents else {
                continue;
            };
            let servers: Vec<_> = zone.servers().collect();
            for same_fleet in servers.chunk_by(|a, b| a.fleet == b.fleet) {
                let positions: Vec<_> = same_fleet.iter().map(|id| id.server).collect();
                served[same_fleet[0].fleet].push((zone, contents, positions));
            }
        }
        let mut deliveries = Vec::new();
        for (fleet, mut served) in fleets.iter().zip(served) {
            served.sort_by_key(|(_, contents, _)| &contents.apex);
            deliveries.push((!served.is_empty()).then(|| Self::new(fleet, &served)));
        }
        deliveries
    }

    /// Each zone comes with the positions of its servers in the fleet.
    fn new(fleet: &Fleet, served: &[(&DnsZone, &Zone, Vec<usize>)]) -> Self {
        let compiled = parallel::flat_map(served.len(), served, |(zone, contents, _)| {
            [compile(fleet, zone, contents)]
        });
        let mut zones_of = vec![Vec::new(); fleet.servers.len()];
        for (number, (.., servers)) in served.iter().enumerate() {
            for server in servers {
                zones_of[*server].push(number);
            }
        }
        let mut delivery = Self {
            config_maps: Vec::new(),
            bundles: Vec::new(),
            bundle_of: Vec::new(),
        };
        let mut known = BTreeMap::new();
        for numbers in &zones_of {
            let position = *known.entry(numbers).or_insert_with(|| {
                let zones: Vec<_> = numbers.iter().map(|number| &compiled[*number]).collect();
                delivery.add_bundle(fleet, &zones)
            });
            delivery.bundle_of.push(position);
        }
        let zone_maps = compiled.into_iter().flat_map(|zone| zone.config_maps);
        delivery.config_maps.extend(zone_maps);
        delivery
    }

    /// Returns its position.
    fn add_bundle(&mut self, fleet: &Fleet, zones: &[&Compiled]) -> usize {
        let declarations: Vec<_> = zones.iter().map(|zone| zone.declaration).collect();
        let signed = declarations.iter().filter(|zone| zone.policy.is_some());
        let signed_files = Vec::from_iter(signed.map(|zone| files::zone_file_name(zone.apex)));
        let mut scripts = SCRIPTS.to_vec();
        if !signed_files.is_empty() {
            scripts.extend(SIGNING_SCRIPTS);
        }
        let mut own = Vec::new();
        for (index, file) in files::declarations(&declarations).into_iter().enumerate() {
            let scripts = if index == 0 { &scripts[..] } else { &[] };
            let prefix = format!("{}-zones", fleet.name);
            own.push(ConfigMap::new(&prefix, file, scripts));
        }
        let mounted = own
            .iter()
            .chain(zones.iter().flat_map(|zone| &zone.config_maps));
        self.bundles.push(Bundle {
            config_maps: mounted.map(|map| map.name.clone()).collect(),
            zones: zones.len(),
            signed_files,
        });
        // Two long lists of declarations can end in the same part.
        own.retain(|map| self.config_maps.iter().all(|known| known.name != map.name));
        self.config_maps.extend(own);
        self.bundles.len() - 1
    }

    /// `server` is a position in the fleet.
    pub fn bundle(&self, server: usize) -> &Bundle {
        &self.bundles[self.bundle_of[server]]
    }
}

fn compile<'a>(fleet: &Fleet<'a>, zone: &'a DnsZone, contents: &'a Zone) -> Compiled<'a> {
    let policy = match zone.policy_on(fleet) {
        SigningPolicy::Signed(signing) => Some(signing.policy_name()),
        SigningPolicy::Unsigned | SigningPolicy::Undefined(_) => None,
    };
    let stem = files::stem(&contents.apex).replace('.', "-");
    let prefix = format!("{}-zone-{stem}", fleet.name);
    let files = files::zone(contents).into_iter();
    Compiled {
        declaration: Declaration {
            apex: &contents.apex,
            policy,
            is_transferred: fleet.allows_transfers(),
        },
        config_maps: files
            .map(|file| ConfigMap::new(&prefix, file, &[]))
            .collect(),
    }
}

impl ConfigMap {
    /// Whether a server runs lines of it with `${...}`, which Flux's substitution would blank.
    pub fn has_signing_scripts(&self) -> bool {
        self.data.contains_key(SIGNING_SCRIPTS[0].0)
    }

    fn new(prefix: &str, file: CompiledFile, scripts: &[(&str, &str)]) -> Self {
        let mut data = BTreeMap::from([(file.name, file.text)]);
        for (name, text) in scripts {
            // git may check the scripts out with other line ends.
            data.insert((*name).into(), text.replace("\r\n", "\n"));
        }
        let whole: String = data
            .iter()
            .map(|(key, text)| format!("{key}\0{text}\0"))
            .collect();
        Self {
            name: format!("{prefix}-{}", files::short_hash(&whole)),
            data,
        }
    }
}

impl Bundle {
    pub fn hash(&self) -> String {
        files::short_hash(&self.config_maps.join("\0"))
    }

    /// Adds the zones to the spec of a Pod that has none.
    pub fn equip(&self, spec: &mut Json, fleet: &Fleet, server: &Server) {
        let names = self.config_maps.iter();
        let sources = Json::from_iter(names.map(|name| json!({"configMap": {"name": name}})));
        let volume = json!({"name": ZONES_VOLUME, "projected": {"sources": sources}});
        push(&mut spec["volumes"], volume);

        let (init_script, probe_script) = if self.signed_files.is_empty() {
            ("copy-keys.sh", "ready.sh")
        } else {
            ("prepare-keys.sh", "keys-ready.sh")
        };
        let named = &mut spec["containers"][0];
        push(&mut named["volumeMounts"], read_only(ZONES_VOLUME, FOLDER));
        for file in &self.signed_files {
            let mut mount = read_only(ZONES_VOLUME, &format!("{WRITABLE_FOLDER}/{file}"));
            mount["subPath"] = file.as_str().into();
            push(&mut named["volumeMounts"], mount);
        }
        // Readiness asks through rndc, so the port needs a test of its own. It is open only once all zones are read.
        named["startupProbe"] =
            json!({"tcpSocket": {"port": DNS_PORT}, "periodSeconds": 2, "failureThreshold": 150});
        named["readinessProbe"] = json!({
            "exec": {"command": ["sh", format!("{FOLDER}/{probe_script}")]},
            "periodSeconds": 5,
            "timeoutSeconds": 10 + self.zones / 2,
            "failureThreshold": 3,
        });
        if let (Some(signing), Some(secret)) = (fleet.signing(), server.key_secret()) {
            let algorithm = signing.algorithm_number().unwrap_or_default();
            supply_keys(spec, secret, init_script, algorithm);
        }
    }
}

/// named writes each key's state beside it, so the keys are copied out of the Secret, into memory.
fn supply_keys(spec: &mut Json, secret: &str, script: &str, algorithm: u8) {
    for volume in spec["volumes"].as_array_mut().into_iter().flatten() {
        if volume["name"] == KEYS_VOLUME {
            *volume = json!({"name": KEYS_VOLUME, "emptyDir": {"medium": "Memory"}});
        }
    }
    let source = json!({"secretName": secret, "defaultMode": 0o440});
    push(
        &mut spec["volumes"],
        json!({"name": SECRET_VOLUME, "secret": source}),
    );
    let named = &spec["containers"][0];
    spec["initContainers"] = json!([{
        "name": "dnssec-keys-init",
        "image": named["image"],
        "imagePullPolicy": named["imagePullPolicy"],
        "command": ["sh", format!("{FOLDER}/{script}"), format!("{algorithm:03}")],
        "resources": named["resources"],
        "securityContext": pod::security_context(Some(true)),
        "volumeMounts": [
            read_only(ZONES_VOLUME, FOLDER),
            read_only(SECRET_VOLUME, "/etc/bind/dnssec-keys"),
            pod::mount(KEYS_VOLUME, KEYS_FOLDER),
        ],
    }]);
}

fn push(list: &mut Json, item: Json) {
    if let Some(items) = list.as_array_mut() {
        items.push(item);
    }
}
