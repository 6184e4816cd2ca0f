//! `strew build`, and that a command builds only what it is asked about.

use super::{NEWER, faulty, sandbox};
use crate::support::deployed::deployment;
use crate::support::{Sandbox, parse, programs};

/// Three applications, each a base and an overlay, and a kustomize that notes each of its runs.
fn overlays() -> Sandbox {
    let sandbox = Sandbox::repository(&[]);
    for name in ["cart", "shop", "web"] {
        sandbox.write(&format!("{name}/base/all.yaml"), deployment(name, name));
        sandbox.write(
            &format!("{name}/base/kustomization.yaml"),
            "resources: [all.yaml]\n",
        );
        sandbox.write(
            &format!("{name}/prod/kustomization.yaml"),
            "resources: [../base]\nnamespace: prod\n",
        );
    }
    let (log, kustomize) = (sandbox.outside("runs"), programs::installed("kustomize"));
    let script = format!(
        "echo \"$*\" >>'{}'; exec '{}' \"$@\"",
        log.display(),
        kustomize.display()
    );
    sandbox.install_script("kustomize", &script);
    sandbox
}

/// The folder of each run of kustomize that `check` makes.
fn runs(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    std::fs::write(sandbox.outside("runs"), "").unwrap();
    sandbox
        .strew(&[&["check", "--no-cache"], arguments].concat())
        .ran();
    let log = std::fs::read_to_string(sandbox.outside("runs")).unwrap();
    let folders = log
        .lines()
        .filter_map(|line| line.strip_prefix("build ./repository/"));
    folders.map(String::from).collect()
}

#[test]
fn a_target_builds_no_other() {
    assert_eq!(runs(&overlays(), &["--target", "shop/prod"]), ["shop/prod"]);
}

#[test]
fn a_fix_is_tried_on_the_builds_that_read_its_file_and_only_if_it_is_offered() {
    let sandbox = overlays();
    sandbox.write("shop/base/all.yaml", deployment("shop", "old"));
    let mut tried = runs(&sandbox, &["shop/base"]);
    tried.dedup();
    assert_eq!(tried, ["shop/prod"]);
    assert_eq!(
        sandbox.json(&["check", "shop/base"])["findings"][0]["fixable"],
        true
    );
    assert!(runs(&sandbox, &["shop/base", "--format", "github"]).is_empty());
}

#[test]
fn a_build_that_declares_the_target_is_made_though_it_is_in_another() {
    let sandbox = sandbox(NEWER);
    sandbox.git(&["remote", "add", "origin", "https://git.example/self.git"]);
    sandbox.chart("charts/web", "");
    sandbox.write(
        "hub/app.yaml",
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\nspec:\n  destination: {name: prod, namespace: shop}\n  source: {repoURL: 'https://git.example/self.git', path: charts/web, helm: {valuesObject: {selected: old}}}\n",
    );
    sandbox.write(
        "hub/kustomization.yaml",
        "resources: [app.yaml]\nnamespace: argocd\n",
    );
    assert_eq!(faulty(&sandbox, &["--target", "prod"]), ["shop/web"]);
}

#[test]
fn the_log_says_what_was_found_and_what_was_skipped() {
    overlays()
        .strew(&["check", "--verbose", "--target", "shop/prod"])
        .remarks("found shop/prod, for the target shop/prod: a kustomization that nothing lists")
        .remarks("skipped web/prod: its target is not asked for");
}

#[test]
fn the_log_has_each_program_with_its_time_each_cache_hit_and_each_skipped_file() {
    let sandbox = overlays();
    sandbox.write("theme.yaml", "colour: green\n");
    let first = sandbox
        .strew(&["check", "--verbose"])
        .remarks("skipped theme.yaml: it holds no");
    for program in ["git", "kustomize build ./repository/web/prod"] {
        let mut lines = first.stderr.lines();
        assert!(
            lines.any(|line| line.contains(" ms: ") && line.contains(program)),
            "{}",
            first.stderr
        );
    }
    let second = sandbox.strew(&["check", "--verbose"]);
    assert!(
        !second.stderr.contains("kustomize build"),
        "{}",
        second.stderr
    );
    second.remarks("build{name=web/prod}: the cache has what kustomize prints");
}

#[test]
fn build_asks_for_one_of_several_targets() {
    let sandbox = overlays();
    let refused = sandbox.strew(&["build"]).expect(2).remarks("`shop/prod`");
    assert_eq!(refused.stdout, "");
    let objects = parse(
        &sandbox
            .strew(&["build", "--target", "web/prod"])
            .expect(0)
            .stdout,
    );
    assert_eq!(objects.len(), 1);
    assert_eq!(objects[0]["metadata"]["name"], "web");
}

#[test]
fn build_prints_every_kind_with_its_namespace_and_no_secret_value() {
    let sandbox = sandbox(NEWER);
    sandbox.write(
        "keys/Chart.yaml",
        "apiVersion: v2\nname: keys\nversion: 1.0.0\n",
    );
    sandbox.write(
        "keys/templates/all.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {word: swordfish}\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\n",
    );
    let printed = sandbox.strew(&["build", "-n", "shop"]).expect(0).stdout;
    let objects = parse(&printed);
    assert!(!printed.contains("swordfish") && objects[0]["stringData"]["word"].is_string());
    assert_eq!(objects[0]["metadata"]["namespace"], "shop");
    assert_eq!(objects[1]["metadata"], serde_json::json!({"name": "a"}));
}

#[test]
fn build_fails_if_its_output_is_not_whole() {
    let sandbox = overlays();
    sandbox.edit("web/prod/kustomization.yaml", "../base", "../bse");
    sandbox
        .strew(&["build", "web/prod"])
        .expect(1)
        .remarks("does not exist");
}
