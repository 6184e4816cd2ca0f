//! Where a node attribute gets its value.

use std::collections::{BTreeMap, BTreeSet};

use crate::kube::{HOSTNAME, Location, NodeRules};
use crate::rules::Findings;
use crate::systems::eck::config::{ElasticsearchConfig, ElasticsearchSetting};
use crate::systems::eck::{
    DOWNWARD_LABELS, EckOptions, Elasticsearch, MAIN_CONTAINER, NodeSet, OWN_ENV,
};
use crate::yaml::{Node, path};

rules! {
    /// A node attribute read from a Pod annotation that nothing sets.
    ///
    /// Its value is empty. The operator copies only the node labels that `eck.k8s.elastic.co/downward-node-labels` lists.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    /// +metadata:
    /// +  name: logs
    /// +  annotations:
    /// +    eck.k8s.elastic.co/downward-node-labels: topology.kubernetes.io/zone
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        config:
    ///          node.attr.zone: "${ZONE}"
    ///        podTemplate:
    ///          spec:
    ///            containers:
    ///              - name: elasticsearch
    ///                env:
    ///                  - name: ZONE
    ///                    valueFrom:
    ///                      fieldRef:
    ///                        fieldPath: "metadata.annotations['topology.kubernetes.io/zone']"
    /// ```
    ANNOTATION_UNSET = "eck-annotation-never-set", Error;

    /// A node attribute that uses a variable which the container does not have.
    ///
    /// Elasticsearch does not start. Before ECK 2.5, with `secureSettings`, the keystore's init container needs the
    /// variable too. It is a note if `envFrom` may supply it.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        zoneAwareness: {}
    ///        config:
    /// -        node.attr.zone: "${AZ}"
    /// +        node.attr.zone: "${ZONE}"
    /// ```
    UNDEFINED = "eck-undefined-variable", Error;

    /// A node attribute that is null, empty, or a variable without braces.
    ///
    /// `$ZONE` is the same text on every node, and a null stops Elasticsearch. A tool that substitutes variables may
    /// have blanked `${ZONE}`.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        zoneAwareness: {}
    ///        config:
    /// -        node.attr.zone: $ZONE
    /// +        node.attr.zone: "${ZONE}"
    /// ```
    VALUE = "eck-attribute-value", Error;

    /// A node attribute read from a Pod label that only nodes have.
    ///
    /// Its value is empty, unless the cluster copies topology labels to Pods. ECK copies them to annotations.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        zoneAwareness: {}
    /// -      podTemplate:
    /// -        spec:
    /// -          containers:
    /// -            - name: elasticsearch
    /// -              env:
    /// -                - name: ZONE
    /// -                  valueFrom:
    /// -                    fieldRef:
    /// -                      fieldPath: "metadata.labels['topology.kubernetes.io/zone']"
    /// ```
    FROM_LABEL = "eck-zone-from-pod-label", Warning;

    /// A fixed zone on a NodeSet that may run in several.
    ///
    /// Nodes report a zone that they are not in, so the copies of a shard can share a real one.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    /// -      zoneAwareness: {}
    /// +      zoneAwareness:
    /// +        zones: [north-1]
    ///        config:
    ///          node.attr.zone: north-1
    /// ```
    FIXED = "eck-fixed-zone", Warning;

    /// One setting spelt twice, such as dotted and nested.
    ///
    /// ECK then fails at random to load the configuration, even if the values are equal.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        config:
    ///          node.attr.rack: a
    /// -        node:
    /// -          attr:
    /// -            rack: a
    /// ```
    TWICE = "eck-setting-spelt-twice", Error;
}

/// The `${NAME}` in a text, each with whether it has a default.
fn variables(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let inner = text
        .split("${")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    // A name with dots is another setting.
    inner
        .map(|inner| {
            inner
                .split_once(':')
                .map_or((inner, false), |(name, _)| (name, true))
        })
        .filter(|(name, _)| !name.contains('.'))
}

/// A container's variable, and where it is.
fn variable<'a>(
    node_set: &NodeSet<'a>,
    list: &str,
    container: &str,
    name: &str,
) -> Option<(&'a Node, Location)> {
    let containers = node_set.lowered["podTemplate"]["spec"][list].items();
    let at = containers
        .iter()
        .position(|written| written["name"].text() == container)?;
    let variables = containers[at]["env"].items();
    let index = variables
        .iter()
        .rposition(|written| written["name"].text() == name)?;
    let path = path!["podTemplate", "spec", list, at, "env", index];
    Some((&variables[index], node_set.at.join(&path)))
}

/// The key in `metadata.MAP['KEY']`.
fn reads<'a>(variable: &'a Node, map: &str) -> Option<&'a str> {
    variable["valueFrom"]["fieldRef"]["fieldPath"]
        .text()
        .strip_prefix("metadata.")?
        .strip_prefix(map)?
        .strip_prefix("['")?
        .strip_suffix("']")
}

/// The annotations that an attribute's value comes from.
pub(super) fn sources<'a>(node_set: &NodeSet<'a>, setting: &ElasticsearchSetting) -> Vec<&'a str> {
    variables(setting.value.text())
        .filter_map(|(name, _)| variable(node_set, "containers", MAIN_CONTAINER, name))
        .filter_map(|(variable, _)| reads(variable, "annotations"))
        .collect()
}

/// Of the labels that the Pods wait for, those that stand for the zone.
pub(super) fn zone_labels<'a>(search: &'a Elasticsearch) -> BTreeSet<&'a str> {
    let mut read = Vec::new();
    for node_set in &search.node_sets() {
        for (_, setting) in ElasticsearchConfig::of(node_set.lowered).attributes() {
            read.extend(sources(node_set, setting));
        }
    }
    let mut labels = BTreeSet::from_iter(search.downward_labels());
    labels.retain(|label| read.contains(label) || (read.is_empty() && label.ends_with("zone")));
    labels
}

/// A value that is the same on every Pod, and where it is written.
type Literal = (String, Location);

/// Reports on the settings of one NodeSet.
struct AttributeChecker<'a, 'b> {
    search: &'a Elasticsearch<'a>,
    node_set: &'a NodeSet<'a>,
    options: &'a EckOptions,
    findings: &'a mut Findings<'b>,
}

pub(super) fn check(search: &Elasticsearch, options: &EckOptions, findings: &mut Findings) {
    for node_set in &search.node_sets() {
        let config = ElasticsearchConfig::of(node_set.lowered);
        let mut judge = AttributeChecker {
            search,
            node_set,
            options,
            findings,
        };
        judge.spelt_twice(&config);
        for (attribute, setting) in config.attributes() {
            if let Some(literal) = judge.value(attribute, setting)
                && names_a_zone(attribute)
            {
                judge.fixed_zone(literal);
            }
        }
    }
}

/// The name in `$NAME` or `$(NAME)`, neither of which Elasticsearch expands.
fn bare_variable(text: &str) -> Option<&str> {
    let mut after_dollars = text.split('$').skip(1);
    let rest = after_dollars
        .find(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '('))?;
    let mut words = rest
        .trim_start_matches('(')
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.next()
}

/// As `zone` and `aws_availability_zone` do, and `timezone` and `security_zone` do not.
pub(super) fn names_a_zone(attribute: &str) -> bool {
    const BESIDE: [&str; 14] = [
        "availability",
        "failure",
        "fault",
        "topology",
        "cloud",
        "k8s",
        "kubernetes",
        "node",
        "aws",
        "gcp",
        "gce",
        "azure",
        "id",
        "name",
    ];
    let rest = attribute.to_lowercase().replacen("zone", "_", 1);
    rest.len() != attribute.len()
        && rest
            .split(['_', '-', '.'])
            .all(|word| word.is_empty() || BESIDE.contains(&word))
}

/// Whether the Pods are held to one zone or host, or to nodes whose label names this zone.
fn is_pinned(node_set: &NodeSet, zone: &str) -> bool {
    let rules = NodeRules::read(&node_set.lowered["podTemplate"]["spec"]);
    let awareness = node_set.awareness.as_ref();
    rules.keys().any(|key| {
        let Some(values) = rules.values(key).filter(|values| values.len() <= 1) else {
            return false;
        };
        names_a_zone(key.rsplit('/').next().unwrap_or(key))
            || key == HOSTNAME
            || awareness.is_some_and(|awareness| awareness.key == key)
            || values
                .iter()
                .all(|value| format!("-{value}-").contains(&format!("-{zone}-")))
    })
}

impl AttributeChecker<'_, '_> {
    fn at(&self, setting: &ElasticsearchSetting) -> Location {
        self.node_set.at.then("config").join(&setting.path)
    }

    fn spelt_twice(&mut self, config: &ElasticsearchConfig) {
        let mut first = BTreeMap::new();
        for setting in &config.0 {
            let earlier = *first.entry(&setting.name).or_insert(setting);
            if earlier.path != setting.path {
                let (at, earlier) = (self.at(setting), self.at(earlier));
                self.findings
                    .report(&TWICE, at, format!("`{}` is set twice", setting.name))
                    .related(&earlier, "also here")
                    .help("keep one spelling");
            }
        }
    }

    fn value(&mut self, attribute: &str, setting: &ElasticsearchSetting) -> Option<Literal> {
        let (text, at) = (setting.value.scalar().unwrap_or_default(), self.at(setting));
        if let Some(name) = bare_variable(&text) {
            let message =
                format!("`{text}` is not expanded, so every node has the same `{attribute}`");
            (self.findings.report(&VALUE, at, message)).help(format!("write `${{{name}}}`"));
            return None;
        }
        if text.is_empty() && !setting.value.is_list() {
            self.findings
                .report(&VALUE, at, format!("`{}` has no value", setting.name))
                .help("write `${ZONE}`, and keep it from tools that substitute variables");
            return None;
        }
        if !text.contains("${") {
            return Some((text, at));
        }
        let mut literal = None;
        for (name, has_default) in variables(&text) {
            if !has_default {
                self.defined(name, &at);
            }
            literal = self.source(name);
        }
        literal
    }

    fn fixed_zone(&mut self, (zone, at): Literal) {
        if is_pinned(self.node_set, &zone) {
            return;
        }
        let message = format!(
            "every node of NodeSet {} reports `{zone}`, but may run in any of several zones",
            self.node_set.name
        );
        self.findings
            .report(&FIXED, at, message)
            .help("pin the NodeSet to that zone, or let `zoneAwareness` set the attribute");
    }

    /// Whether a container gets variables that are not written.
    fn has_env_from(&self, list: &str, container: &str) -> bool {
        let mut all = self.node_set.lowered["podTemplate"]["spec"][list]
            .items()
            .iter();
        all.any(|written| {
            written["name"].text() == container && !written["envFrom"].items().is_empty()
        })
    }

    fn defined(&mut self, name: &str, used_at: &Location) {
        const KEYSTORE: &str = "elastic-internal-init-keystore";
        if OWN_ENV.contains(&name) || name == "HOSTNAME" {
            return;
        }
        let secure_settings = self.search.spec.written["spec"]["secureSettings"].items();
        let keystore_needs_it = !secure_settings.is_empty() && self.options.is_before((2, 5));
        let (may_get_it, mut message, help);
        if variable(self.node_set, "containers", MAIN_CONTAINER, name).is_none() {
            may_get_it = self.has_env_from("containers", MAIN_CONTAINER);
            message = format!(
                "the container `{MAIN_CONTAINER}` has no variable `{name}`, so Elasticsearch does not start"
            );
            help = "add it to that container's `env`, or use `zoneAwareness`".into();
        } else if keystore_needs_it
            && variable(self.node_set, "initContainers", KEYSTORE, name).is_none()
        {
            may_get_it = self.has_env_from("initContainers", KEYSTORE);
            message = format!(
                "before ECK 2.5 the keystore's init container does not inherit `{name}`, and fails"
            );
            help = format!("define it on the init container `{KEYSTORE}` too");
        } else {
            return;
        }
        if may_get_it {
            message += ", unless `envFrom` supplies it";
        }
        self.findings
            .report(&UNDEFINED, used_at.clone(), message)
            .note_if(may_get_it)
            .help(help);
    }

    /// Judges where a variable gets its value.
    fn source(&mut self, name: &str) -> Option<Literal> {
        let (variable, at) = variable(self.node_set, "containers", MAIN_CONTAINER, name)?;
        if let Some(key) = reads(variable, "annotations") {
            let path = path!["podTemplate", "metadata", "annotations", key];
            if let Some(own) = self.node_set.lowered.at(&path).and_then(Node::scalar) {
                return Some((own, self.node_set.at.join(&path)));
            }
            if !self.search.downward_labels().contains(&key) {
                let message =
                    format!("`{name}` is always empty: nothing sets the Pod annotation `{key}`");
                let help = format!("list `{key}` in the resource's annotation `{DOWNWARD_LABELS}`");
                (self.findings.report(&ANNOTATION_UNSET, at, message)).help(help);
            }
            return None;
        }
        if let Some(key) = reads(variable, "labels")
            && !self.search.pod_set(self.node_set).labels.contains_key(key)
        {
            let message = format!("`{name}` is empty: the Pods have no label `{key}`");
            let help = format!(
                "read `metadata.annotations['{key}']`, and list the label in `{DOWNWARD_LABELS}`"
            );
            self.findings.report(&FROM_LABEL, at, message).help(help);
            return None;
        }
        let value = variable["value"].scalar()?;
        (!value.contains("$(")).then(|| (value, at.then("value")))
    }
}
