//! Every rule's example: the `-` side trips it, and the `+` side is a near miss.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Sandbox, each, text};

/// These cannot be shown in a text, and have tests of their own.
const WITHOUT_EXAMPLE: &[&str] = &[
    "yaml-stray-link",
    "build-setting-reaches-no-pod",
    "build-stray-file",
    "bindy-mode-unstated",
    "build-function-refuses",
    "bindy-config-map-size",
    "dns-record-set-too-large",
    "dns-too-large-to-apply",
];

fn api_version(kind: &str) -> &'static str {
    match kind {
        "Bind9Cluster" | "Bind9Instance" | "ClusterBind9Provider" => "bindy.firestoned.io/v1beta1",
        "PlacementPolicy" | "Cluster" | "TrustConfig" | "WorkloadPlacement" => {
            "cellcast.io/v1beta1"
        }
        "Elasticsearch" => "elasticsearch.k8s.elastic.co/v1",
        "Deployment" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "PodDisruptionBudget" => "policy/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v2",
        "ScaledObject" => "keda.sh/v1alpha1",
        "StorageClass" => "storage.k8s.io/v1",
        "PriorityClass" => "scheduling.k8s.io/v1",
        "ValidatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
        _ if kind == "DNSZone" || kind.ends_with("Record") => "bindy.firestoned.io/v1beta1",
        _ => "v1",
    }
}

const SOA: &str = "soaRecord: {primaryNs: ns.example.net., adminEmail: hostmaster.example.net., serial: 1, \
                   refresh: 3600, retry: 600, expire: 604800, negativeTtl: 300}";

/// Adds what the examples leave out.
fn complete(file: &str) -> String {
    let document = |(at, document): (usize, &str)| {
        let field = |name: &str| document.lines().find_map(|line| line.strip_prefix(name));
        let mut whole = String::new();
        if let Some(kind) = field("kind: ") {
            whole.extend(
                field("apiVersion:")
                    .is_none()
                    .then(|| format!("apiVersion: {}\n", api_version(kind))),
            );
            whole.extend(
                field("metadata:")
                    .is_none()
                    .then(|| format!("metadata: {{name: example{at}}}\n")),
            );
        }
        if field("kind: ") == Some("DNSZone") && !document.contains("soaRecord") {
            let with_soa = document
                .replace("spec:\n", &format!("spec:\n  {SOA}\n"))
                .replace("spec: {", &format!("spec: {{{SOA}, "));
            return whole + &with_soa;
        }
        whole + document
    };
    Vec::from_iter(file.split("---\n").enumerate().map(document)).join("---\n")
}

fn rules_found(example: &str, side: char, path: &str) -> Vec<String> {
    let (mut files, mut name) = (BTreeMap::<_, String>::new(), "input.yaml");
    for line in example
        .lines()
        .filter(|line| line.starts_with([' ', side]))
        .map(|line| &line[1..])
    {
        match line.strip_prefix("# file: ") {
            Some(next) => name = next,
            None => files.entry(name).or_default().extend([line, "\n"]),
        }
    }
    let sandbox = Sandbox::new();
    files
        .iter()
        .for_each(|(name, file)| sandbox.write(name, complete(file)));
    each(&sandbox.json(&["check", "--pedantic", path])["findings"])
        .map(|it| text(&it["rule"]).into())
        .collect()
}

/// The pages that the index of rules links to, one after another.
fn family_pages() -> String {
    let sandbox = Sandbox::new();
    let index = sandbox.strew(&["explain", "--format", "markdown"]).stdout;
    let mut pages = String::new();
    for rest in index.split("](rules/").skip(1) {
        let (family, _) = rest.split_once(".md").unwrap();
        let arguments = ["explain", family, "--format", "markdown"];
        pages += &sandbox.strew(&arguments).expect(0).stdout;
    }
    pages
}

#[test]
fn each_example_trips_its_rule_until_it_is_mended() {
    let page = family_pages();
    let (mut faults, mut without) = (Vec::new(), Vec::new());
    for section in page.split("\n## ").skip(1) {
        let rule = section.lines().next().unwrap();
        let Some(example) = section
            .split("```diff\n")
            .nth(1)
            .and_then(|rest| rest.split("```").next())
        else {
            without.push(rule);
            continue;
        };
        let path = if rule == "yaml-not-an-object" {
            "input.yaml"
        } else {
            "."
        };
        let (bad, good) = (
            rules_found(example, '-', path),
            rules_found(example, '+', path),
        );
        // One mistake gives one finding, so mending it takes away no other rule's.
        let mut mended = Vec::from_iter(bad.iter().filter(|found| !good.contains(found)));
        mended.dedup();
        if mended != [rule]
            || good
                .iter()
                .any(|found| found.starts_with("schema-") || found.starts_with("yaml-"))
        {
            faults.push(format!("{rule}: {bad:?}, then {good:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(
        BTreeSet::from_iter(without),
        BTreeSet::from_iter(WITHOUT_EXAMPLE.iter().copied())
    );
}

#[test]
fn the_page_has_every_rule_in_one_family() {
    let sandbox = Sandbox::new();
    let page = family_pages();
    let list = sandbox.strew(&["explain"]).expect(0).stdout;
    for rule in list.lines().filter_map(|line| line.split(' ').next()) {
        assert_eq!(
            page.matches(&format!("\n## {rule}\n")).count(),
            1,
            "{rule} needs a family in src/report/rules.rs"
        );
    }
}

#[test]
fn a_kinds_fields_are_explained_with_their_limits() {
    Sandbox::new()
        .strew(&["explain", "Bind9Cluster"])
        .expect(0)
        .prints("spec.primary.replicas (integer; ");
}

#[test]
fn a_misspelt_rule_gets_a_suggestion() {
    Sandbox::new()
        .strew(&["explain", "policy-isuer-only"])
        .expect(2)
        .remarks("did you mean `policy-issuer-only`?");
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new()
            .strew(&["completions", shell])
            .expect(0)
            .prints("post-render");
    }
}
