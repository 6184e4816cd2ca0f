//! What `check` and `diff --fail-on access` hold policies to.

use crate::objects::example;
use crate::support::{Sandbox, each, text};

const CELLS: &str = "policies/cells.yaml";
const POLICIES: &str = "policies/policies.yaml";
const TESTS: &str = "policies/tests.yaml";
const ACCESS: &[&str] = &["diff", "HEAD", "--fail-on=access"];
const DEV: &str = "matchLabels:\n      env: dev";

fn one_of(values: &str) -> String {
    format!("matchExpressions: [{{key: env, operator: In, values: [{values}]}}]")
}

fn failed_tests(sandbox: &Sandbox) -> Vec<String> {
    let mut findings = sandbox.findings(&[]);
    findings.retain(|finding| finding.starts_with("policy-test-failed"));
    findings
}

#[test]
fn check_runs_the_tests_that_it_reads_with_a_policy() {
    let sandbox = example();
    assert!(failed_tests(&sandbox).is_empty());
    sandbox.edit(TESTS, "reaches: [north, south]", "reaches: [north]");
    assert_eq!(
        failed_tests(&sandbox),
        [format!("policy-test-failed {TESTS}:11")]
    );
    sandbox.strew(&["check"]).expect(1);
    sandbox.strew(&["check", TESTS]).expect(0);
}

#[test]
fn a_test_in_the_folder_of_an_overlay_binds_it_alone_and_any_other_binds_all() {
    let (example, sandbox) = (example(), Sandbox::repository(&[]));
    for overlay in ["dev", "prod"] {
        sandbox.write(
            &format!("{overlay}/kustomization.yaml"),
            "resources: [hub.yaml]\n",
        );
        let hub = format!("{}---\n{}", example.read(CELLS), example.read(POLICIES));
        sandbox.write(&format!("{overlay}/hub.yaml"), hub);
    }
    sandbox.edit("dev/hub.yaml", "env: prod", "env: dev");
    sandbox.write("prod/tests.yaml", example.read(TESTS));
    assert!(failed_tests(&sandbox).is_empty());
    sandbox.strew(&["policy", "test"]).expect(0);

    std::fs::rename(sandbox.path("prod/tests.yaml"), sandbox.path("tests.yaml")).unwrap();
    let result = sandbox.json(&["check"]);
    let targets = each(&result["findings"]).map(|finding| text(&finding["target"]));
    assert_eq!(Vec::from_iter(targets), ["dev"]);
    sandbox
        .strew(&["policy", "test"])
        .expect(1)
        .prints("(in dev)");
    sandbox
        .strew(&["policy", "test", "--target=prod"])
        .expect(0);
}

#[test]
fn a_test_whose_overlay_was_not_built_does_not_pass_unrun() {
    let sandbox = Sandbox::with(&[
        (
            "prod/kustomization.yaml",
            "resources: ['https://git.example/access.git?ref=v1']\n",
        ),
        ("prod/tests.yaml", &example().read(TESTS)),
    ]);
    sandbox
        .strew(&["check"])
        .expect(1)
        .remarks("these tests were not run");
    sandbox
        .strew(&["policy", "test"])
        .expect(1)
        .remarks("was not built");
}

#[test]
fn a_selector_is_held_to_cells_that_another_target_has() {
    let sandbox = example();
    sandbox.write("hub/kustomization.yaml", "resources: [policies.yaml]\n");
    sandbox.git(&["mv", POLICIES, "hub"]);
    sandbox.git(&["rm", "--quiet", TESTS]);
    sandbox.strew(&["check", "--fail-on=warning"]).expect(0);
    sandbox.edit("hub/policies.yaml", "env: dev", "env: dve");
    sandbox.strew(&["check"]).prints("policy-selects-no-cell");
}

#[test]
fn a_cell_that_is_draining_today_counts_as_gained() {
    let sandbox = example();
    let draining = sandbox.read(CELLS).replace(
        "  provider: generic",
        "  provider: generic\n  state: DRAINING",
    );
    sandbox.write(CELLS, draining);
    sandbox.commit();
    sandbox.edit(POLICIES, DEV, &one_of("dev, prod"));
    sandbox
        .strew(ACCESS)
        .expect(1)
        .prints("north, south, once LIVE");
    let run = sandbox.strew(&["policy", "test"]).expect(1);
    run.prints("FAIL  nobody else reaches production");
}

#[test]
fn labels_that_no_cell_has_yet_count_as_gained_and_a_respelt_selector_does_not() {
    let sandbox = example();
    sandbox.edit(POLICIES, DEV, &one_of("dev"));
    sandbox.strew(ACCESS).expect(0).prints("No effect");
    sandbox.edit(POLICIES, "[dev]", "[dev, payments]");
    sandbox
        .strew(ACCESS)
        .expect(1)
        .prints("gains any new cell with");
    sandbox.commit();
    sandbox.edit(POLICIES, "[dev, payments]", "[dev]");
    sandbox.strew(ACCESS).expect(0);
}

#[test]
fn pointing_the_hub_elsewhere_hides_no_gain() {
    let sandbox = example();
    sandbox.write("strew.yaml", "hub: {namespace: cellcast-system}\n");
    sandbox.commit();
    sandbox.write("strew.yaml", "hub: {namespace: elsewhere}\n");
    sandbox
        .strew(ACCESS)
        .expect(1)
        .remarks("the `hub` settings");
    sandbox.edit(POLICIES, "env: dev", "env: prod");
    sandbox.strew(ACCESS).expect(1).prints("gains north, south");
}

#[test]
fn a_policy_that_was_not_built_fails_check_until_its_gap_is_accepted() {
    let sandbox = example();
    let overlay = "resources: [policies.yaml]\nnamePrefix: eu-\n";
    sandbox.write("hub/kustomization.yaml", overlay);
    sandbox.git(&["mv", POLICIES, "hub"]);
    sandbox.git(&["rm", "--quiet", TESTS]);
    sandbox.commit();
    let run = sandbox.strew(&["check", "--no-build"]).expect(1);
    run.remarks("a policy that was not judged cannot pass");
    sandbox
        .strew(&["check", "--no-build", "--fail-on=never"])
        .expect(0);

    let since = ["check", "--no-build", "--since=HEAD"];
    sandbox.strew(&since).expect(0);
    sandbox.edit("hub/kustomization.yaml", "eu-", "us-");
    sandbox.strew(&since).expect(1);
    sandbox.strew(&[ACCESS, &["--no-build"]].concat()).expect(1);

    sandbox.write(
        "hub/kustomization.yaml",
        format!("# strew: ignore gap\n{overlay}"),
    );
    sandbox.strew(&["check", "--no-build"]).expect(0);
}

#[test]
fn a_value_that_the_cluster_supplies_is_a_gap_that_passes() {
    let sandbox = example();
    sandbox.edit(POLICIES, "env: dev", "env: ${LOW}");
    sandbox.edit(POLICIES, "max: 30m", "max: ${LONGEST}");
    sandbox.strew(&["check", "--fail-on=warning"]).expect(0);
    sandbox.strew(&["check", "--fail-on-gaps"]).expect(1);
    sandbox.strew(ACCESS).expect(1);
}
