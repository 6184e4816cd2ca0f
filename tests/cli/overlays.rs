//! Where kustomize and Helm cannot run `check` must allow for what they may do, and `diff` must say what it cannot see.

use serde_json::json;

use crate::objects::{example, workload};
use crate::support::{Sandbox, each, text};

#[test]
fn a_label_that_an_unbuilt_overlay_may_supply_is_no_fault() {
    let web = workload(
        "web",
        3,
        json!({"app": "web"}),
        json!({"app": "web", "env": "prod"}),
    )
    .to_string();
    let add = r#"[{op: add, path: /spec/template/metadata/labels/env, value: prod}]"#;
    for (step, faults) in [
        (String::new(), 1),
        (
            "labels: [{pairs: {env: prod}, includeTemplates: true}]".into(),
            0,
        ),
        ("commonLabels: {env: dev}".into(), 0),
        ("transformers: [labels.yaml]".into(), 0),
        (
            format!("patches: [{{target: {{kind: Deployment, name: web}}, patch: '{add}'}}]"),
            0,
        ),
    ] {
        let sandbox = Sandbox::with(&[
            ("base/web.yaml", &web),
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            (
                "prod/kustomization.yaml",
                &format!("resources: [../base]\n{step}"),
            ),
        ]);
        assert_eq!(sandbox.findings(&[]).len(), faults, "{step}");
    }
}

#[test]
fn a_key_in_a_patch_is_judged() {
    let patch = workload("web", 3, json!({}), json!({"app": "web"}))
        .to_string()
        .replace("/zone", "/zones");
    let sandbox = Sandbox::with(&[
        ("patch.yaml", &patch),
        ("kustomization.yaml", "patches: [{path: patch.yaml}]"),
    ]);
    assert_eq!(sandbox.findings(&[]), ["spread-misspelt-key patch.yaml:1"]);
}

#[test]
fn a_patch_that_no_kustomization_lists_is_a_gap_and_no_fault() {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("fixtures/shop", "shop");
    let commented_out = "resources: [../base]\n# patches: [{path: spread.yaml}]\n";
    let unparsable = "patches:\n\t- path: spread.yaml\n";
    for kustomization in [commented_out, unparsable] {
        sandbox.write("shop/prod/kustomization.yaml", kustomization);
        assert_eq!(sandbox.findings(&[]), [""; 0]);
        let gaps = &sandbox.json(&["check"])["coverage"]["gaps"];
        assert!(each(gaps).any(|gap| gap["file"] == "shop/prod/spread.yaml"));
    }
}

fn not_computed(sandbox: &Sandbox) -> Vec<String> {
    each(&sandbox.json(&["diff", "HEAD"])["notComputed"])
        .map(|it| text(&it["what"]).into())
        .collect()
}

#[test]
fn a_changed_input_of_a_build_that_did_not_run_is_named_once() {
    let web = workload("web", 3, json!({"app": "web"}), json!({"app": "web"})).to_string();
    for (file, old, new) in [
        ("base/web.yaml", "web:1", "web:2"),
        ("prod/patch.yaml", "\"maxSkew\":1", "\"maxSkew\":2"),
        (
            "prod/kustomization.yaml",
            "patches:",
            "replicas: [{name: web, count: 1}]\npatches:",
        ),
        (
            "prod/kustomization.yaml",
            "patches:",
            "commonLabels: {app: shop}\npatches:",
        ),
    ] {
        let sandbox = Sandbox::repository(&[
            ("base/web.yaml", &web),
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            ("prod/patch.yaml", &web),
            (
                "prod/kustomization.yaml",
                "resources: [../base]\npatches: [{path: patch.yaml}]",
            ),
            ("other.yaml", &web.replace("web", "other")),
        ]);
        sandbox.edit("other.yaml", "other:1", "other:2");
        assert_eq!(not_computed(&sandbox), [""; 0]);
        sandbox.edit(file, old, new);
        assert_eq!(not_computed(&sandbox), [format!("the change to {file}")]);
    }
}

#[test]
fn a_patch_that_did_not_change_still_hides_who_reaches_a_changed_cell() {
    let sandbox = example();
    let patch = "[{op: replace, path: /spec/permittedCells/matchLabels/env, value: qa}]";
    sandbox.write(
        "policies/kustomization.yaml",
        format!("resources: [cells.yaml, policies.yaml]\npatches: [{{target: {{kind: PlacementPolicy}}, patch: '{patch}'}}]"),
    );
    sandbox.commit();
    assert!(not_computed(&sandbox).is_empty());
    sandbox.edit("policies/cells.yaml", "env: dev", "env: qa");
    assert_eq!(
        not_computed(&sandbox),
        ["the change to policies/cells.yaml"]
    );
}

#[test]
fn a_chart_that_makes_policies_is_not_computed_when_its_values_change() {
    let template = (
        "chart/templates/policy.yaml",
        "kind: PlacementPolicy\nspec: {{ .Values.spec }}\n",
    );
    let sandbox = Sandbox::repository(&[
        ("chart/Chart.yaml", "name: a"),
        ("chart/values.yaml", "spec: a"),
        template,
    ]);
    assert!(not_computed(&sandbox).is_empty());
    sandbox.write("chart/values.yaml", "spec: b");
    assert_eq!(not_computed(&sandbox), ["the change to chart/values.yaml"]);
}

#[test]
fn renaming_overlays_has_no_effect() {
    let sandbox = Sandbox::repository(&[]);
    ["dev", "prod"]
        .iter()
        .for_each(|folder| sandbox.copy("fixtures/example/policies", folder));
    sandbox.edit("dev/policies.yaml", "env: prod", "env: dev");
    sandbox.commit();
    sandbox.git(&["mv", "dev", "test"]);
    sandbox.git(&["mv", "prod", "live"]);
    assert_eq!(
        sandbox.strew(&["diff", "HEAD"]).stdout,
        "No effect on placement.\n"
    );
}

#[test]
fn render_says_that_it_applies_no_patch() {
    let sandbox = example();
    sandbox.write(
        "more.yaml",
        sandbox
            .read("dns/edge.yaml")
            .replace("replicas: 3", "replicas: 5"),
    );
    sandbox.write("kustomization.yaml", "patches: [{path: more.yaml}]");
    let unbuilt = sandbox.strew(&["render"]).expect(2);
    assert_eq!(unbuilt.remarks("`--no-build` renders").stdout, "");
    let run = sandbox
        .strew(&["render", "--no-build"])
        .expect(0)
        .remarks("the kustomize patch at more.yaml:2 is not applied");
    assert_eq!(run.stdout.matches("kind: Deployment").count(), 3);
}
