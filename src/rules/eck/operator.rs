//! What depends on the operator's version and flags.

use crate::kube::Location;
use crate::rules::Findings;
use crate::systems::eck::{Awareness, DOWNWARD_LABELS, EckOptions, Elasticsearch, downward_labels};
use crate::yaml::path;

rules! {
    /// A node label that the operator's `--exposed-node-labels` does not allow.
    ///
    /// ECK refuses the resource. Its chart allows only `topology.kubernetes.io/` and the deprecated prefix. An empty list
    /// allows any key in `zoneAwareness`, and none in the annotation, which lowering writes.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    ///        zoneAwareness:
    ///          topologyKey: example.com/hall
    ///  # file: strew.yaml
    /// +eck:
    /// +  exposedNodeLabels: ["example.com/hall"]
    /// ```
    NOT_EXPOSED = "eck-label-not-exposed", Error;

    /// Something that the configured version of ECK does not support.
    ///
    /// `zoneAwareness` came with 3.4, and the annotation that its lowered form needs with 2.0. Before 3.4, spaces and
    /// blank entries in that annotation count as part of a label.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    ///        zoneAwareness: {}
    ///  # file: strew.yaml
    ///  eck:
    ///    version: 2.16.1
    /// +  lowerZoneAwareness: true
    /// ```
    VERSION = "eck-version", Error;
}

pub(super) fn check(search: &Elasticsearch, options: &EckOptions, findings: &mut Findings) {
    let annotation = (search.id).at(path!["metadata", "annotations", DOWNWARD_LABELS]);
    for label in downward_labels(search.spec.written) {
        if !options.exposes(label) {
            not_exposed(label, annotation.clone(), findings);
        }
    }
    let mut is_rewritten = false;
    for node_set in search.node_sets() {
        let Some(Awareness { key, .. }) = &node_set.awareness else {
            continue;
        };
        let at = node_set.at.then("zoneAwareness");
        // An empty list allows every key in the field, but none in the annotation that it is lowered to.
        if !options.exposes(key) && (options.lower || !options.exposes_nothing()) {
            not_exposed(key, at.then("topologyKey"), findings);
        }
        field_version(at, options, findings);
        is_rewritten = options.lower;
    }
    if !is_rewritten {
        annotation_version(search, annotation, options, findings);
    }
}

fn not_exposed(label: &str, at: Location, findings: &mut Findings) {
    let message = format!("the operator does not expose `{label}`, and refuses the resource");
    findings.report(&NOT_EXPOSED, at, message).help(
        "allow it in the operator's `--exposed-node-labels`, and list that under `eck.exposedNodeLabels` in strew.yaml",
    );
}

fn field_version(at: Location, options: &EckOptions, findings: &mut Findings) {
    if options.is_before((2, 0)) {
        let message = "ECK before 2.0 cannot copy node labels to Pods";
        findings
            .report(&VERSION, at, message)
            .help("upgrade the operator");
    } else if options.is_before((3, 4)) && !options.lower {
        let message = "ECK before 3.4 refuses `zoneAwareness`, or silently drops it";
        let help = "render it with `--lower-zone-awareness`, and tell `check` with that flag or `eck.lowerZoneAwareness`";
        findings.report(&VERSION, at, message).on_key().help(help);
    }
}

fn annotation_version(
    search: &Elasticsearch,
    at: Location,
    options: &EckOptions,
    findings: &mut Findings,
) {
    let text = (search.annotations.get(DOWNWARD_LABELS)).map_or("", |text| text.trim());
    if text.is_empty() {
        return;
    }
    let is_untidy = text
        .split(',')
        .any(|entry| entry.is_empty() || entry.trim() != entry);
    if options.is_before((2, 0)) {
        let message = "ECK before 2.0 ignores this annotation";
        findings
            .report(&VERSION, at, message)
            .help("upgrade the operator");
    } else if options.is_before((3, 4)) && is_untidy {
        let message = "ECK before 3.4 does not trim these entries, so it refuses them or the Pods wait for ever";
        let tidy = downward_labels(search.spec.written).join(",");
        findings
            .report(&VERSION, at, message)
            .help(format!("write `{tidy}`"));
    }
}
