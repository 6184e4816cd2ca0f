//! A seeded property: a token that is planted in a Secret, and taken by any route, is in no report and not in the cache.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use fastrand::Rng;
use serde_json::json;

use crate::builds::{NEWER, sandbox};
use crate::support::deployed::deployment;
use crate::support::gitops::{helm_release, kustomization, source};
use crate::support::{Sandbox, pick};

const REPORTS: [&str; 14] = [
    "check --pedantic --verbose",
    "check --format=json",
    "check --format=sarif",
    "check --format=markdown",
    "check --format=github",
    "check --fix --diff",
    "targets",
    "targets --format=json",
    "spread --zones=a,b,c",
    "diff HEAD",
    "diff HEAD --format=json",
    "diff HEAD --format=markdown",
    "build",
    "render",
];

/// Each takes the value from a Secret to where a report would show it.
const ROUTES: [fn(&Sandbox, &mut Rng, &str); 7] = [
    substituted_into_a_selector,
    substituted_into_an_address,
    substituted_into_a_nameserver,
    given_to_a_chart,
    quoted_by_helm,
    copied_by_kustomize,
    written_with_a_mistake,
];

fn secret(random: &mut Rng, key: &str, value: &str) -> String {
    let (field, value) = match random.bool() {
        true => ("data", STANDARD.encode(value)),
        false => ("stringData", value.into()),
    };
    let head = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: settings, namespace: ops}";
    format!("{head}\n{field}:\n  {key}: {}\n", json!(value))
}

fn substitute(sandbox: &Sandbox, random: &mut Rng, value: &str, objects: &str) {
    let from = "postBuild: {substituteFrom: [{kind: Secret, name: settings}]}";
    let apps = kustomization("apps", "apps", from) + &secret(random, "TOKEN", value);
    sandbox.write("prod/apps.yaml", apps);
    sandbox.write("apps/all.yaml", objects);
}

fn substituted_into_a_selector(sandbox: &Sandbox, random: &mut Rng, value: &str) {
    substitute(sandbox, random, value, &deployment("web", "${TOKEN}"));
}

fn substituted_into_an_address(sandbox: &Sandbox, random: &mut Rng, value: &str) {
    let repository = source(
        "HelmRepository",
        "far",
        "url: https://charts.example/${TOKEN}",
    );
    let chart = "chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: far}}}";
    substitute(
        sandbox,
        random,
        value,
        &(repository + &helm_release("web", chart)),
    );
}

fn substituted_into_a_nameserver(sandbox: &Sandbox, random: &mut Rng, value: &str) {
    let cluster = "apiVersion: bindy.firestoned.io/v1beta1\nkind: Bind9Cluster\n\
        metadata: {name: edge, namespace: dns}\nspec:\n  primary: {replicas: 3}\n  \
        global: {bindcarConfig: {envVars: [{name: KEY, value: '${TOKEN}'}]}}\n";
    substitute(sandbox, random, value, cluster);
}

fn release(sandbox: &Sandbox, secret: &str, more: &str) {
    sandbox.chart("charts/web", "");
    let chart = "chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: own}}}";
    let spec = format!("{chart}\nvaluesFrom: [{{kind: Secret, name: settings{more}}}]");
    sandbox.write("prod/web.yaml", helm_release("web", &spec) + secret);
}

fn given_to_a_chart(sandbox: &Sandbox, random: &mut Rng, value: &str) {
    let values = format!("selected: {value}\n");
    release(sandbox, &secret(random, "values.yaml", &values), "");
}

fn quoted_by_helm(sandbox: &Sandbox, random: &mut Rng, value: &str) {
    let more = ", valuesKey: word, targetPath: word";
    release(sandbox, &secret(random, "word", value), more);
    let spelling = pick(random, &["quote", "b64enc", "upper", "toJson"]);
    let template = format!("{{{{ fail (.Values.word | {spelling}) }}}}");
    sandbox.write("charts/web/templates/notes.yaml", template);
}

fn copied_by_kustomize(sandbox: &Sandbox, _: &mut Rng, value: &str) {
    let field = "spec.template.spec.topologySpreadConstraints.0.labelSelector.matchLabels.app";
    let settings = json!({
        "resources": ["web.yaml"],
        "secretGenerator": [{"name": "settings", "envs": ["db.env"]}],
        "replacements": [{
            "source": {"kind": "Secret", "fieldPath": "data.TOKEN"},
            "targets": [{"select": {"kind": "Deployment"}, "fieldPaths": [field]}],
        }],
    });
    sandbox.write("prod/apps.yaml", kustomization("apps", "apps", ""));
    sandbox.write("apps/kustomization.yaml", settings.to_string());
    sandbox.write("apps/db.env", format!("TOKEN={value}\n"));
    sandbox.write("apps/web.yaml", deployment("web", "web"));
}

fn written_with_a_mistake(sandbox: &Sandbox, random: &mut Rng, value: &str) {
    let mistake = pick(
        random,
        &[
            "a: VALUE\n  a: b",
            "a: VALUE: b",
            "a: *VALUE",
            "a: !!int VALUE",
        ],
    );
    let text = deployment("web", "web") + &secret(random, "other", "");
    let mistake = mistake.replace("VALUE", value);
    sandbox.write("prod/web.yaml", format!("{text}  {mistake}\n"));
}

/// A value, and the part of it that no escape changes.
fn token(random: &mut Rng) -> (String, String) {
    let core: String = (0..random.usize(12..30))
        .map(|_| random.alphanumeric())
        .collect();
    let core = format!("t{core}7");
    let value = format!(
        "{}{core}{}",
        pick(random, &["", "ghp_", "a."]),
        pick(random, &["", "-x", "_y"])
    );
    (value, core)
}

fn assert_hidden(text: &str, (value, core): &(String, String), place: &str) {
    let encoded = STANDARD_NO_PAD.encode(value);
    for form in [core, &encoded] {
        let is_shown = text.to_lowercase().contains(&form.to_lowercase());
        assert!(!is_shown, "{place} shows {form}:\n{text}");
    }
}

#[test]
fn a_token_in_a_secret_reaches_no_report_and_not_the_cache() {
    let rounds = std::env::var("STREW_CASES").map_or(1, |text| text.parse().unwrap());
    for seed in 0..ROUTES.len() * rounds {
        let (mut random, sandbox) = (Rng::with_seed(seed as u64), sandbox(NEWER));
        let [old_token, token] = [(); 2].map(|()| token(&mut random));
        let route = ROUTES[seed % ROUTES.len()];
        sandbox.add_remote();
        sandbox.bootstrap("prod");
        // `diff` then sees a value that changes, and otherwise one that is new.
        if random.bool() {
            route(&sandbox, &mut random, &old_token.0);
        }
        sandbox.commit();
        route(&sandbox, &mut random, &token.0);

        let mut was_hidden = false;
        for report in REPORTS {
            let run = sandbox.strew(&Vec::from_iter(report.split(' '))).ran();
            let text = run.stdout + &run.stderr;
            for token in [&old_token, &token] {
                assert_hidden(&text, token, &format!("seed {seed}: `{report}`"));
            }
            was_hidden |= text.contains("***");
        }
        assert!(was_hidden, "seed {seed}: the token came near no report");
        for entry in walkdir::WalkDir::new(sandbox.outside("cache"))
            .into_iter()
            .flatten()
        {
            let bytes = std::fs::read(entry.path()).unwrap_or_default();
            let place = format!("seed {seed}: the cache");
            assert_hidden(&String::from_utf8_lossy(&bytes), &token, &place);
        }
    }
}

#[test]
fn a_value_that_is_also_written_in_the_open_garbles_no_report() {
    let sandbox = sandbox(NEWER);
    sandbox.add_remote();
    sandbox.bootstrap("prod");
    substitute(
        &sandbox,
        &mut Rng::with_seed(0),
        "postgres",
        &deployment("postgres", "${TOKEN}-x"),
    );
    sandbox
        .strew(&["check"])
        .expect(1)
        .prints("Deployment/postgres");
}
