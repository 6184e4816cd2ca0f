//! The Action's verdict, inputs and outputs.

use serde_json::{Value, json};

use crate::act::{Job, Runner, steps, workflow};
use crate::manual::snippet;
use crate::objects::{CLUSTER, ZONES, open_policy};
use crate::support::Sandbox;

const NO_ZONES: &str = "  configMapRefs:\n    namedConfZones: edge-zones\n";

#[test]
fn with_no_inputs_it_fails_at_the_faulty_line_and_passes_once_mended() {
    let repository = Sandbox::repository(&[(
        "dns/edge.yaml",
        &CLUSTER.replace("maxSkew: 1", "maxSkew: 0"),
    )]);
    let runner = Runner::on_push();
    let job = runner.run(&repository, json!({})).fails();
    assert_eq!(
        job.annotations("error"),
        ["bindy-invalid-max-skew dns/edge.yaml:12"]
    );
    assert_eq!(job.counts(), ["1", "0", "0"]);
    assert!(
        job.summary().contains("| error | dns/edge.yaml:12 |"),
        "{}",
        job.summary()
    );
    assert!(!job.summary().contains("strew diff"));
    assert_eq!(runner.litter(), "");

    repository.edit("dns/edge.yaml", "maxSkew: 0", "maxSkew: 1");
    repository.commit();
    let job = runner.run(&repository, json!({})).passes();
    assert_eq!(job.counts(), ["0", "0", "0"]);
    assert!(
        job.annotations("error").is_empty() && job.annotations("warning").is_empty(),
        "{}",
        job.text
    );
    assert!(
        job.summary().contains("No findings in 1 file"),
        "{}",
        job.summary()
    );
}

#[test]
fn it_also_runs_from_a_folder_of_the_workspace() {
    let repository = Sandbox::repository(&[("policy.yaml", &open_policy("shop"))]);
    repository.copy("integrations", "vendor/strew/integrations");
    let runner = Runner::on_push();
    repository.write(
        "vendor/strew/action.yml",
        runner.home.read("strew/action.yml"),
    );
    let mut workflow = workflow(json!({}));
    steps(&mut workflow)[1]["uses"] = json!("./vendor/strew");
    let job = Job::of(&mut runner.command(&repository, workflow)).fails();
    assert_eq!(
        job.annotations("error"),
        ["policy-issuer-only policy.yaml:7"]
    );
}

#[test]
fn paths_and_config_choose_what_is_judged() {
    let repository = Sandbox::repository(&[
        ("a/policy.yaml", &open_policy("a")),
        ("b c/policy.yaml", &open_policy("b")),
        ("d/policy.yaml", &open_policy("d")),
        ("ci/lenient.yaml", "rules: {policy-issuer-only: warning}\n"),
    ]);
    let job = Runner::on_push().run(
        &repository,
        json!({"paths": "a\r\n\n  b c  \n", "config": "ci/lenient.yaml"}),
    );
    assert_eq!(
        job.annotations("warning"),
        [
            "policy-issuer-only a/policy.yaml:7",
            "policy-issuer-only b c/policy.yaml:7"
        ]
    );
    assert_eq!(job.passes().counts(), ["0", "2", "0"]);
}

#[test]
fn fail_on_and_no_suppress_decide_the_verdict() {
    let suppressed = open_policy("shop").replace(
        "  - issuer",
        "  # strew: ignore policy-issuer-only\n  - issuer",
    );
    let repository = Sandbox::repository(&[
        ("policy.yaml", &suppressed),
        ("edge.yaml", &CLUSTER.replace(NO_ZONES, "")),
    ]);
    let run = |inputs: Value| Runner::on_push().run(&repository, inputs);
    assert_eq!(run(json!({})).passes().counts(), ["0", "1", "1"]);
    assert_eq!(
        run(json!({"fail-on": "warning"})).fails().counts(),
        ["0", "1", "1"]
    );
    assert_eq!(
        run(json!({"no-suppress": true})).fails().counts(),
        ["1", "1", "0"]
    );
    assert_eq!(
        run(json!({"no-suppress": true, "fail-on": "never"}))
            .passes()
            .counts(),
        ["1", "1", "0"]
    );
}

#[test]
fn a_wrong_input_fails_even_with_fail_on_never() {
    let repository = Sandbox::repository(&[("edge.yaml", CLUSTER)]);
    for (name, value, reason) in [
        (
            "fail-on",
            "errors",
            "fail-on must be error, warning or never",
        ),
        ("no-suppress", "yes", "no-suppress must be true or false"),
        ("fail-on-gaps", "1", "fail-on-gaps must be true or false"),
        ("fetch", "yes", "fetch must be true or false"),
        (
            "fail-on-diff",
            "access, restart",
            "fail-on-diff takes access, restarts",
        ),
        ("only-new", "1", "only-new must be true or false"),
        (
            "render-args",
            "--all",
            "render-args needs the input rendered",
        ),
        ("paths", "missing", "cannot read missing"),
        ("config", "missing.yaml", "cannot read missing.yaml"),
        (
            "sarif-file",
            "edge.yaml/below",
            "SARIF file could not be written",
        ),
    ] {
        let mut inputs = json!({"fail-on": "never"});
        inputs[name] = json!(value);
        let job = Runner::on_push().run(&repository, inputs).fails();
        assert_eq!(job.annotations("error").len(), 1, "{}", job.text);
        assert!(
            job.summary().contains(reason) && job.text.contains(reason),
            "{}",
            job.text
        );
    }
}

#[test]
fn a_rendered_folder_must_be_up_to_date() {
    let repository = Sandbox::repository(&[("edge.yaml", CLUSTER), ("zones.yaml", ZONES)]);
    let (runner, inputs) = (
        Runner::on_push(),
        json!({"rendered": "out", "render-args": "--all\n--no-sidecar\n"}),
    );
    let render = || {
        repository
            .strew(&["render", "--out", "out", "--all", "--no-sidecar"])
            .expect(0)
    };
    render();
    repository.edit("edge.yaml", "replicas: 3", "replicas: 4");
    repository.commit();
    let job = runner.run(&repository, inputs.clone()).fails();
    assert!(
        job.annotations("error")[0].contains("out of date"),
        "{}",
        job.text
    );
    assert!(
        job.summary()
            .contains("\n    +++ b/out/dns_deployment_edge-primary-3.yaml\n"),
        "{}",
        job.summary()
    );
    assert_eq!(runner.litter(), "");

    render();
    runner.run(&repository, inputs.clone()).passes();

    repository.edit("edge.yaml", "maxSkew: 1", "maxSkew: 0");
    let job = runner
        .run(&repository, json!({"rendered": "out", "fail-on": "never"}))
        .fails();
    assert!(
        job.annotations("error")[1].contains("could not be verified"),
        "{}",
        job.text
    );
}

#[test]
fn the_scanning_workflow_uploads_old_findings_too_even_when_it_fails() {
    let repository =
        Sandbox::repository(&[("edge.yaml", CLUSTER), ("old.yaml", &open_policy("old"))]);
    let before = repository.git(&["rev-parse", "HEAD"]);
    repository.write("new.yaml", open_policy("new"));
    repository.strew(&["render", "--out", "rendered"]).expect(0);
    repository.commit();

    let runner = Runner::on(
        "push",
        json!({"ref": "refs/heads/main", "before": before.trim()}),
    );
    let upload = json!({"name": "upload", "inputs": {"sarif_file": {}, "category": {}}, "runs": {"using": "composite", "steps": [{
        "shell": "bash",
        "env": {"FROM": "${{ inputs.sarif_file }}", "TO": runner.home.path("uploaded")},
        "run": r#"cp "$FROM" "$TO""#,
    }]}});
    runner
        .home
        .write("codeql/upload-sarif/action.yml", upload.to_string());
    let mut command = runner.command(
        &repository,
        serde_yaml::from_str(&snippet("# .github/workflows/scan.yml\n")).unwrap(),
    );
    let uploader = "github/codeql-action@8aad20d150bbac5944a9f9d289da16a4b0d87c1e";
    let job = Job::of(command.args(runner.serving(uploader, "codeql"))).fails();
    assert_eq!(job.annotations("error"), ["policy-issuer-only new.yaml:7"]);
    assert_eq!(
        runner.home.read("uploaded"),
        repository
            .strew(&["check", "--format", "sarif"])
            .expect(1)
            .says("old.yaml")
            .stdout
    );
    assert_eq!(runner.litter(), "?? strew.sarif\n");
}

#[test]
fn a_flood_of_findings_keeps_within_what_github_shows() {
    // Markdown needs six bytes for each bar.
    let flood: String = (0..150)
        .map(|number| format!("  ? x{number}{}\n  : 1\n", "|".repeat(1500)))
        .collect();
    let repository =
        Sandbox::repository(&[("edge.yaml", &CLUSTER.replace("replicas: 3", "replicas: 5"))]);
    let base = repository.git(&["rev-parse", "HEAD"]);
    repository.write(
        "flood.yaml",
        open_policy("shop").replace("- issuer", "- subject: shop\n    issuer") + &flood,
    );
    repository.commit();

    let runner = Runner::on(
        "pull_request",
        json!({"pull_request": {"base": {"sha": base.trim()}}}),
    );
    let job = runner.run(&repository, json!({"rendered": "out"})).fails();
    assert_eq!(
        (job.annotations("error").len(), job.counts()[0]),
        (10, "150")
    );
    let summary = job.summary();
    assert!(
        (900_000..1 << 20).contains(&summary.len()),
        "{}",
        summary.len()
    );
    for part in [
        "items left out for size",
        "more findings left out for size",
        "Lines left out for size",
        "out of date",
    ] {
        assert!(summary.contains(part), "{part}");
    }
}
