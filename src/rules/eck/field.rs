//! `zoneAwareness` as it is written.

use std::collections::BTreeSet;

use crate::kube::{ObjectId, label};
use crate::rules::{FindingBuilder, Findings};
use crate::schema::ViolationKind;
use crate::systems::eck::{EckOptions, Elasticsearch, ZONE_AWARENESS};
use crate::wording::{code_list, did_you_mean, is_near, nearest};
use crate::yaml::{Node, Path, path};

rules! {
    /// A `zoneAwareness` that the CRD refuses, or from which no valid StatefulSet follows.
    ///
    /// It is a map with an optional `topologyKey` and an optional list of `zones`, which may be neither empty nor
    /// repeat a zone. It exists only in `v1`. Nothing is lowered past this error.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    /// -      zoneAwareness:
    /// -        zones: []
    /// +      zoneAwareness: {}
    /// ```
    INVALID = "eck-invalid-zone-awareness", Error;

    /// A `zoneAwareness` or `zones` with no value.
    ///
    /// Server-side apply refuses it. `kubectl apply` drops it, so a bare `zoneAwareness:` means off.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    /// -      zoneAwareness: null
    /// +      zoneAwareness: {}
    /// ```
    NULL = "eck-null-zone-awareness", Warning;

    /// Zone-aware NodeSets with different topology keys.
    ///
    /// All Pods share one init script, which would wait for both labels for ever. ECK refuses the resource, and nothing
    /// is lowered past this error.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    ///        zoneAwareness: {}
    ///      - name: warm
    ///        count: 3
    /// -      zoneAwareness:
    /// -        topologyKey: topology.kubernetes.io/region
    /// +      zoneAwareness: {}
    /// ```
    MIXED_KEYS = "eck-mixed-topology-keys", Error;
}

const FIELD: &str = "zoneAwareness";

/// Reports on the `zoneAwareness` fields of one resource.
struct AwarenessChecker<'a, 'b> {
    id: ObjectId,
    options: &'a EckOptions,
    findings: &'a mut Findings<'b>,
}

pub(super) fn check(id: ObjectId, options: &EckOptions, findings: &mut Findings) {
    let object = &findings.manifests[id];
    let spec = &object.root["spec"];
    let mut judge = AwarenessChecker {
        id,
        options,
        findings,
    };
    if let Some(key) = meant_as_field(spec) {
        let message = format!("`{FIELD}` is not a field of `spec`");
        judge
            .invalid(path!["spec", key], message, "write it in each NodeSet")
            .on_key();
    }
    for (index, node_set) in spec["nodeSets"].items().iter().enumerate() {
        let Some(key) = meant_as_field(node_set) else {
            continue;
        };
        let (at, written) = (path!["spec", "nodeSets", index, key], &node_set[key]);
        if key != FIELD {
            let message = format!("`{key}` is not a field of a NodeSet");
            judge.invalid(at, message, did_you_mean(FIELD)).on_key();
        } else if written.is_null() {
            let help = "write `zoneAwareness: {}`";
            judge.null(at, "so the NodeSet is not zone-aware", help);
        } else if object.version() != "v1" {
            let message = format!("`{}` has no `{FIELD}`", object.api_version);
            judge.invalid(at, message, "use `elasticsearch.k8s.elastic.co/v1`");
        } else {
            judge.shape(written, &at);
            judge.topology_key(&written["topologyKey"], at.then("topologyKey"));
            if let Some(zones) = written.entry("zones") {
                judge.zones(&zones.value, at.then("zones"));
            }
        }
    }
}

/// The key that is `zoneAwareness`, or a slip for it.
fn meant_as_field(node: &Node) -> Option<&str> {
    let mut keys = node.entries().iter().map(|entry| entry.key.as_str());
    keys.find(|key| is_near(key, FIELD, 2))
}

impl AwarenessChecker<'_, '_> {
    fn invalid(
        &mut self,
        at: Path,
        message: String,
        help: impl Into<String>,
    ) -> FindingBuilder<'_> {
        self.findings
            .report(&INVALID, self.id.at(at), message)
            .help(help)
            .stops_render(self.options.lower)
    }

    fn null(&mut self, at: Path, effect: &str, help: &str) {
        let message = format!(
            "`{}` is null: server-side apply refuses it, and `kubectl apply` drops it, {effect}",
            at.field()
        );
        (self.findings.report(&NULL, self.id.at(at), message)).help(help);
    }

    fn shape(&mut self, written: &Node, at: &Path) {
        for violation in ZONE_AWARENESS.validate(written, at) {
            let is_slip = nearest(violation.path.field(), ["topologyKey", "zones"]).is_some();
            let help = match violation.breach {
                ViolationKind::WrongType if violation.path == *at => "write `zoneAwareness: {}`",
                ViolationKind::Limit => "leave it out to allow every zone",
                ViolationKind::UnknownField if !is_slip => {
                    "to change the skew or make it soft, write a constraint on the same key in `podTemplate`"
                }
                _ => &violation.help,
            };
            let draft = self.invalid(violation.path.clone(), violation.message, help);
            if violation.breach == ViolationKind::UnknownField {
                draft.on_key();
            }
        }
    }

    /// The CRD admits any text, and the StatefulSet that follows from it is refused.
    fn topology_key(&mut self, written: &Node, at: Path) {
        let key = written.text().trim();
        if !key.is_empty()
            && let Some(why) = label::key_fault(key)
        {
            let message = format!("`{key}` is not a label key, so the StatefulSet is refused");
            self.invalid(at, message, why);
        }
    }

    fn zones(&mut self, written: &Node, at: Path) {
        if written.is_null() {
            return self.null(
                at,
                "so every zone is allowed",
                "list the zones, or remove it",
            );
        }
        let mut seen = BTreeSet::new();
        for (index, zone) in written.items().iter().enumerate() {
            let Some(name) = zone.str() else {
                continue;
            };
            if let Some(why) = label::value_fault(name) {
                let message =
                    format!("`{name}` is not a label value, so the StatefulSet is refused");
                self.invalid(at.then(index), message, why);
            } else if !seen.insert(name) {
                let message = format!("`{name}` is listed twice");
                self.invalid(at.then(index), message, "list each zone once");
            }
        }
    }
}

/// Lowering adds to maps and lists. Where the user has something else, it would overwrite that.
pub(super) fn check_lowerable(
    search: &Elasticsearch,
    options: &EckOptions,
    findings: &mut Findings,
) {
    let spec = &search.spec;
    spec.written
        .walk(&mut Path::default(), &mut |path, written| {
            let Some(lowered) = spec.lowered.at(path).filter(|_| !written.is_null()) else {
                return false;
            };
            let (wanted, found) = (lowered.type_name(), written.type_name());
            if wanted != found {
                let message = format!("`{}` must be {wanted}, but it is {found}", path.field());
                findings
                    .report(&INVALID, search.id.at(path.clone()), message)
                    .help(format!(
                        "make it {wanted}: `zoneAwareness` adds its own entries there"
                    ))
                    .stops_render(options.lower);
            }
            wanted == found
        });
}

/// Returns whether they are mixed.
pub(super) fn mixed_keys(
    search: &Elasticsearch,
    options: &EckOptions,
    findings: &mut Findings,
) -> bool {
    let node_sets = search.node_sets();
    let keyed = node_sets
        .iter()
        .filter_map(|set| Some((set, &set.awareness.as_ref()?.key)));
    let keyed = Vec::from_iter(keyed);
    let keys = BTreeSet::from_iter(keyed.iter().map(|(_, key)| *key));
    if keys.len() < 2 {
        return false;
    }
    // A malformed key was read as the default one, and is already reported.
    let mut written = keyed
        .iter()
        .map(|(set, _)| set.written[FIELD]["topologyKey"].text().trim());
    if written.any(|key| !key.is_empty() && label::key_fault(key).is_some()) {
        return true;
    }
    let key_path = path![FIELD, "topologyKey"];
    for (set, key) in &keyed {
        let Some((other, other_key)) = keyed.iter().find(|(_, other)| other != key) else {
            continue;
        };
        let message = format!(
            "NodeSet {} uses `{key}`, but {} uses another key, so Pods would wait for ever for both labels",
            set.name, other.name
        );
        findings
            .report(&MIXED_KEYS, set.at.join(&key_path), message)
            .related(
                &other.at.join(&key_path),
                format!("this uses `{other_key}`"),
            )
            .help(format!("use one of {} for all NodeSets", code_list(&keys)))
            .stops_render(options.lower);
    }
    true
}
