//! `strew policy`, and the spellings of the three gravest faults.

use serde_json::{Value, json};

use crate::objects::{GITHUB, MAIN, OPEN_POLICY, example};
use crate::support::{Run, Sandbox, each, text};

fn assert_found(old: &str, spellings: &[&str], rule: &str) {
    for new in spellings {
        let policy = OPEN_POLICY
            .replace("example\n", "example\n      subject: deployer\n")
            .replace(old, new);
        let found = Sandbox::with(&[("policy.yaml", &policy)]).findings(&[]);
        assert!(
            found.len() == 1 && found[0].starts_with(rule),
            "{new}: {found:?}"
        );
    }
}

#[test]
fn an_issuer_only_subject_is_found_in_every_spelling() {
    assert_found(
        "subject: deployer",
        &[
            "",
            "subject: ''",
            "subject:",
            "claims: {}",
            "claims: {ref: ~}",
        ],
        "policy-issuer-only",
    );
}

#[test]
fn an_empty_selector_is_found_in_every_spelling() {
    let spellings = [
        "",
        "matchLabels: {}",
        "matchLabels: ~",
        "matchLabels: {env: }",
        "matchExpressions: []",
    ];
    assert_found(
        "matchLabels: {env: dev}",
        &spellings,
        "policy-empty-selector",
    );
}

#[test]
fn a_short_maximum_is_found_in_every_spelling() {
    let spellings = ["9m59s", "0.1h", "599999ms", "+5m", "1ns"]
        .map(|max| format!("spec:\n  tokenTTL: {{max: {max}}}"));
    assert_found(
        "spec:",
        &spellings.each_ref().map(String::as_str),
        "policy-ttl-max-below-floor",
    );
}

#[test]
fn status_shows_a_policy_that_selects_no_cell() {
    let sandbox = example();
    sandbox.edit("policies/policies.yaml", "env: dev", "env: deev");
    let table = sandbox.strew(&["policy", "status"]).expect(0).stdout;
    assert!(
        table
            .lines()
            .any(|row| row.starts_with("shop-preview") && row.contains("False")),
        "{table}"
    );
    sandbox.strew(&["check"]).expect(0).prints("env=dev");
}

#[test]
fn access_can_be_narrowed_to_a_cell() {
    let result = example().json(&["policy", "access", "--cell=lab"]);
    assert_eq!(
        Vec::from_iter(each(&result["access"]).map(|row| text(&row["policy"]))),
        ["shop-preview"]
    );
}

#[test]
fn a_failed_expectation_shows_both_sides_and_its_line() {
    let sandbox = example();
    sandbox
        .strew(&["policy", "test"])
        .expect(0)
        .prints("3 passed");
    sandbox.edit("policies/cells.yaml", "env: dev", "env: prod");
    sandbox
        .strew(&["policy", "test"])
        .expect(1)
        .prints("policies/tests.yaml:11")
        .prints("north, south")
        .prints("lab, north, south");
}

#[test]
fn a_new_way_into_production_fails_the_expectation() {
    let sandbox = example();
    sandbox.write("open.yaml", OPEN_POLICY.replace("env: dev", "env: prod"));
    sandbox
        .strew(&["policy", "test"])
        .expect(1)
        .prints("anyone at oidc.example");
}

#[test]
fn a_run_with_no_test_or_a_malformed_one_does_not_pass() {
    let sandbox = example();
    assert_ne!(sandbox.strew(&["policy", "test", "dns"]).status, 0);
    sandbox.edit("policies/tests.yaml", "reaches:", "reachs:");
    assert_ne!(
        sandbox.strew(&["policy", "test"]).remarks("reach").status,
        0
    );
}

#[test]
fn a_blank_subject_does_not_allow_everyone() {
    let sandbox = example();
    sandbox.edit(
        "policies/tests.yaml",
        "[*main]",
        "[{issuer: 'https://token.actions.githubusercontent.com', subject: ''}]",
    );
    sandbox
        .strew(&["policy", "test"])
        .expect(2)
        .remarks("would allow the whole issuer");
}

#[test]
fn a_github_subject_has_the_default_form_or_that_of_a_template() {
    for (context, findings) in [
        ("main", 1),
        ("pull_requests", 1),
        ("env:prod", 1),
        ("ref:refs/head/main", 1),
        ("ref:refs/tags/v1", 0),
        ("environment:prod", 0),
        (
            "workflow_ref:acme/shop/.github/workflows/a.yml@refs/heads/main",
            0,
        ),
    ] {
        let sandbox = example();
        sandbox.git(&["rm", "--quiet", "policies/tests.yaml"]);
        sandbox.edit("policies/policies.yaml", "ref:refs/heads/main", context);
        assert_eq!(
            sandbox.findings(&[]),
            vec!["policy-subject-format policies/policies.yaml:9"; findings],
            "{context}"
        );
    }
}

#[test]
fn an_unknown_operator_permits_nothing() {
    let sandbox = example();
    let expression = "matchExpressions: [{key: env, operator: in, values: [prod]}]";
    sandbox.edit(
        "policies/policies.yaml",
        "matchLabels:\n      env: prod",
        expression,
    );
    assert_eq!(
        sandbox.findings(&[]),
        [
            "schema-unknown-value policies/policies.yaml:11",
            "policy-test-failed policies/tests.yaml:11"
        ]
    );
    assert_eq!(
        sandbox.json(&["policy", "access"])["access"][1]["refusal"],
        "MintFailed"
    );
}

#[test]
fn a_trust_config_that_the_hub_does_not_see_mints_nothing() {
    let sandbox = example();
    let cells = sandbox.read("policies/cells.yaml");
    sandbox.write(
        "policies/cells.yaml",
        cells.replace(
            "cellcast-system\nspec:\n  provider: k",
            "other\nspec:\n  provider: k",
        ),
    );
    sandbox.write("strew.yaml", "hub: {namespace: cellcast-system}");
    sandbox
        .strew(&["policy", "test"])
        .expect(1)
        .prints("refused: MintFailed");
}

/// A policy for the example's hub, with one entry.
fn policy(name: &str, entry: &Value, env: &str) -> String {
    let spec = json!({"subjects": [entry], "permittedCells": {"matchLabels": {"env": env}}});
    let object = json!({"apiVersion": "cellcast.io/v1beta1", "kind": "PlacementPolicy", "metadata": {"name": name}, "spec": spec});
    format!("---\n{object}\n")
}

/// Runs one test, in place of the example's.
fn run_test(sandbox: &Sandbox, mut test: Value) -> Run {
    test["name"] = "it holds".into();
    let object = json!({"apiVersion": "strew.dev/v1", "kind": "PolicyTest", "metadata": {"name": "one"}, "spec": {"tests": [test]}});
    sandbox.write("policies/tests.yaml", object.to_string());
    sandbox.strew(&["policy", "test"])
}

#[test]
fn every_command_adds_the_claims_that_a_subject_implies() {
    for (issuer, subject, claims) in [
        (
            GITHUB,
            "repo:acme/till:ref:refs/heads/main",
            json!({"repository": "acme/till"}),
        ),
        (
            GITHUB,
            "repo:acme/till:environment:qa:job_workflow_ref:acme/ci/a.yml@refs/heads/main",
            json!({"repository": "acme/till", "environment": "qa"}),
        ),
        (
            "https://agent.buildkite.com",
            "organization:acme:pipeline:till:ref:refs/heads/main:commit:9f:step:go",
            json!({"organization_slug": "acme", "build_branch": "main"}),
        ),
    ] {
        let sandbox = example();
        let entry = json!({"issuer": issuer, "claims": claims});
        sandbox.write("till.yaml", policy("till", &entry, "dev"));
        let ask = |command: [&str; 2]| {
            sandbox.json(&[&command[..], &["--issuer", issuer, "--subject", subject]].concat())
        };
        assert_eq!(
            ask(["place", "--workload=till"])["cell"],
            "lab",
            "{subject}"
        );
        assert_eq!(
            ask(["policy", "access"])["access"][0]["cells"][0]["cell"],
            "lab"
        );
        let caller = json!({"issuer": issuer, "subject": subject});
        run_test(&sandbox, json!({"caller": caller, "reaches": ["lab"]})).expect(0);
    }
}

#[test]
fn every_command_gives_the_same_refusal_when_all_cells_are_blocked() {
    let sandbox = example();
    sandbox.edit("policies/policies.yaml", "max: 30m", "max: 5m");
    let flags = ["--issuer", GITHUB, "--subject", MAIN];
    let ask = |command: [&str; 2]| sandbox.json(&[&command[..], &flags].concat());
    assert_eq!(ask(["place", "--workload=shop"])["refusal"], "MintFailed");
    assert_eq!(
        ask(["policy", "access"])["access"][0]["refusal"],
        "MintFailed"
    );
    let caller = json!({"issuer": GITHUB, "subject": MAIN});
    run_test(&sandbox, json!({"caller": caller, "refused": "MintFailed"})).expect(0);
}

#[test]
fn access_lists_no_caller_that_cannot_exist() {
    let branch = "repo:acme/till:ref:refs/heads/main";
    for entry in [
        json!({"issuer": GITHUB, "subject": branch, "claims": {"repository": "acme/other"}}),
        json!({"issuer": GITHUB, "subject": branch, "claims": {"environment": "prod"}}),
        json!({"issuer": GITHUB, "subject": "repo:acme/till:*"}),
        json!({"issuer": GITHUB, "subject": "repo:acme@41/till:pull_request"}),
        json!({"issuer": GITHUB, "claims": {"repository": "acme/till", "ref": "main"}}),
        json!({"issuer": format!("{GITHUB}/"), "claims": {"repository": "acme/till"}}),
    ] {
        let sandbox = example();
        sandbox.write("till.yaml", policy("till", &entry, "dev"));
        let result = sandbox.json(&["policy", "access"]);
        assert_eq!(
            result["access"],
            example().json(&["policy", "access"])["access"],
            "{entry}"
        );
        assert!(
            result["assumptions"]
                .to_string()
                .contains("left out: 1 entry"),
            "{entry}"
        );
    }
}

#[test]
fn a_rule_names_only_a_cell_that_the_policy_reaches() {
    let sandbox = example();
    let message = || {
        let result = sandbox.json(&["check"]);
        let mut findings = each(&result["findings"]);
        let found = findings.find(|it| it["rule"] == "policy-unreviewed-reaches-production");
        found
            .map(|it| text(&it["message"]).to_owned())
            .unwrap_or_default()
    };
    let entry = json!({"issuer": GITHUB, "subject": "repo:acme@41/till@7:pull_request"});
    sandbox.write("till.yaml", policy("till", &entry, "prod"));
    assert!(
        message().contains("the production cell north"),
        "{}",
        message()
    );

    sandbox.edit(
        "policies/cells.yaml",
        "  provider: generic",
        "  state: DARK\n  provider: generic",
    );
    assert!(
        message().contains("the production cell south"),
        "{}",
        message()
    );

    sandbox.write("first.yaml", policy("first", &entry, "dev"));
    assert_eq!(message(), "");
}

#[test]
fn a_test_can_hold_a_token_to_a_lifetime() {
    let sandbox = example();
    let run = |lifetime: Value| {
        let caller = json!({"issuer": GITHUB, "subject": MAIN});
        run_test(&sandbox, json!({"caller": caller, "tokenTTL": lifetime}))
    };
    run(json!({"default": "15m", "max": "0.5h", "atMost": "1h"})).expect(0);
    for wrong in [
        json!({"default": "10m"}),
        json!({"max": "1h"}),
        json!({"atMost": "29m"}),
    ] {
        run(wrong)
            .expect(1)
            .prints("default 15m0s, max 30m0s on north");
    }
    run(json!({"max": "1d"}))
        .expect(2)
        .remarks("this is no test");
    assert_eq!(
        sandbox.findings(&[]),
        ["policy-test-malformed policies/tests.yaml:1"]
    );
}

#[test]
fn a_test_can_keep_a_caller_out_whatever_else_its_token_says() {
    let sandbox = example();
    let caller = json!({"issuer": GITHUB, "subject": "repo:acme@41/shop@7001:pull_request"});
    let by_name = json!({"caller": caller, "neverReaches": ["north"]});
    let by_label = json!({"cells": "env=prod", "neverReachedBy": [caller]});
    for test in [&by_name, &by_label] {
        run_test(&sandbox, test.clone()).expect(0);
    }
    let claims =
        json!({"repository": "acme/shop", "job_workflow_ref": "acme/ci/a.yml@refs/heads/main"});
    let entry = json!({"issuer": GITHUB, "claims": claims});
    sandbox.write("shared.yaml", policy("shared", &entry, "prod"));
    for test in [by_name, by_label] {
        run_test(&sandbox, test)
            .expect(1)
            .prints("under policy shared");
    }
    let misspelt = json!({"caller": caller, "neverReaches": ["nort"]});
    run_test(&sandbox, misspelt)
        .expect(1)
        .prints("guards nothing");
}

#[test]
fn many_overlaps_give_one_finding_for_each_entry_and_a_table_of_bounded_size() {
    let by_claim = |name: String, key: &str, value: String| {
        policy(
            &name,
            &json!({"issuer": GITHUB, "claims": {key: value}}),
            "dev",
        )
    };
    let repositories =
        (0..60).map(|n| by_claim(format!("r{n}"), "repository", format!("acme/r{n}")));
    let workflows = (0..60).map(|n| {
        by_claim(
            format!("w{n}"),
            "job_workflow_ref",
            format!("acme/ci/w{n}.yml@main"),
        )
    });
    let policies = String::from_iter(repositories.chain(workflows));
    let sandbox = Sandbox::with(&[("policies.yaml", &policies)]);
    let findings = sandbox.findings(&[]);
    assert_eq!(
        findings
            .iter()
            .filter(|it| it.starts_with("policy-tied"))
            .count(),
        60
    );

    let table = sandbox.json(&["policy", "access"]);
    assert_eq!(each(&table["access"]).count(), 120 + 1000);
    assert!(
        table["assumptions"]
            .to_string()
            .contains("first 1000 overlaps")
    );
}
