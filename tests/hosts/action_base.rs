//! The Action on a change: the summary of `strew diff`, and failing only on new findings.

use serde_json::{Value, json};

use crate::act::{Job, Runner, steps, workflow};
use crate::objects::{CLUSTER, open_policy};
use crate::support::Sandbox;
use crate::support::deployed::deployment;

/// A pull request as GitHub holds it. `main` had a fault when the branch left it, and has gained another since.
struct Pull {
    origin: Sandbox,
    event: Value,
}

impl Pull {
    fn that(change: impl Fn(&Sandbox)) -> Self {
        let origin = Sandbox::repository(&[("old.yaml", &open_policy("old"))]);
        origin.copy("fixtures/example/policies", "policies");
        // The open policies would fail its tests.
        std::fs::remove_file(origin.path("policies/tests.yaml")).unwrap();
        origin.write("edge.yaml", CLUSTER);
        origin.commit();
        let tip = || origin.git(&["rev-parse", "HEAD"]).trim().to_owned();
        let base = tip();
        origin.git(&["switch", "--quiet", "--create", "topic"]);
        change(&origin);
        origin.commit();
        let event = json!({"pull_request": {"base": {"sha": base}, "head": {"sha": tip()}}});
        origin.git(&["switch", "--quiet", "main"]);
        origin.write("later.yaml", open_policy("later"));
        origin.commit();
        origin.git(&["switch", "--quiet", "--create", "merge"]);
        origin.git(&["merge", "--quiet", "--no-edit", "topic"]);
        Self { origin, event }
    }

    fn adding_a_fault() -> Self {
        Self::that(|origin| origin.write("new.yaml", open_policy("new")))
    }

    fn clone(&self, flags: &[&str]) -> Sandbox {
        let clone = Sandbox::new();
        let url = format!("file://{}", self.origin.path("").display());
        clone.git(
            &[
                &["clone", "--quiet", "--single-branch"],
                flags,
                &[&url, "."],
            ]
            .concat(),
        );
        clone
    }

    /// What actions/checkout makes by default.
    fn checkout(&self) -> Sandbox {
        self.clone(&["--depth", "1", "--branch", "merge"])
    }

    fn runner(&self) -> Runner {
        Runner::on("pull_request", self.event.clone())
    }
}

fn only_new() -> Value {
    json!({"only-new": true})
}

#[test]
fn the_summary_says_what_a_pull_request_does_from_a_shallow_clone() {
    let pull = Pull::that(|origin| {
        origin.edit("policies/cells.yaml", "env: dev", "env: prod");
        origin.edit("edge.yaml", "maxSkew: 1", "maxSkew: 2");
    });
    let (checkout, runner) = (pull.checkout(), pull.runner());
    assert_eq!(checkout.git(&["rev-list", "--count", "--all"]), "1\n");
    let job = runner.run(&checkout, json!({"fail-on": "never"})).passes();
    let (diff, check) = job.summary().split_once("### strew check").unwrap();
    assert_eq!(
        diff.trim(),
        pull.origin
            .strew(&["diff", "main", "merge", "--format", "markdown"])
            .stdout
            .trim()
    );
    assert!(
        diff.contains("under policy shop-prod") && diff.contains("3 restarts"),
        "{diff}"
    );
    assert!(
        check.contains("old.yaml:7") && check.contains("later.yaml:7"),
        "{check}"
    );
    assert_eq!(runner.litter(), "");
}

#[test]
fn only_new_fails_on_what_the_pull_request_adds_and_passes_once_that_is_mended() {
    let pull = Pull::adding_a_fault();
    let job = pull.runner().run(&pull.checkout(), only_new()).fails();
    assert_eq!(job.annotations("error"), ["policy-issuer-only new.yaml:7"]);
    assert_eq!(job.counts()[0], "1");
    assert!(
        job.summary().contains("Only findings that"),
        "{}",
        job.summary()
    );

    let pull = Pull::that(|origin| {
        origin.write(
            "new.yaml",
            open_policy("new").replace("- issuer", "- subject: shop\n    issuer"),
        );
        origin.git(&["mv", "old.yaml", "moved.yaml"]);
    });
    assert_eq!(
        pull.runner()
            .run(&pull.checkout(), only_new())
            .passes()
            .counts()[0],
        "0"
    );
    assert_eq!(
        pull.runner()
            .run(&pull.checkout(), json!({}))
            .fails()
            .counts()[0],
        "2"
    );
}

/// A pull request that makes one change to a sound overlay and a sound workload.
fn change_to_sound_files(change: impl Fn(&Sandbox)) -> (Sandbox, Runner) {
    let repository = Sandbox::repository(&[
        ("prod/kustomization.yaml", "resources: [web.yaml]\n"),
        ("prod/web.yaml", &deployment("web", "web")),
        ("till.yaml", &deployment("till", "till")),
    ]);
    let base = repository.git(&["rev-parse", "HEAD"]);
    change(&repository);
    repository.commit();
    let event = json!({"pull_request": {"base": {"sha": base.trim()}}});
    (repository, Runner::on("pull_request", event))
}

#[test]
fn with_no_inputs_a_pull_request_cannot_break_a_build_or_silence_its_own_fault() {
    let (repository, runner) = change_to_sound_files(|repository| {
        repository.edit(
            "prod/kustomization.yaml",
            "web.yaml",
            "web.yaml, absent.yaml",
        );
    });
    let job = runner.run(&repository, json!({})).fails();
    assert!(
        job.summary().contains("out of strew's sight"),
        "{}",
        job.summary()
    );
    runner
        .run(&repository, json!({"fail-on": "never"}))
        .passes();

    let unknown_base = json!({"pull_request": {"base": {"sha": "1".repeat(40)}}});
    let job = Runner::on("pull_request", unknown_base)
        .run(&repository, json!({}))
        .fails();
    assert!(
        job.summary().contains("every gap counts as new"),
        "{}",
        job.summary()
    );

    let (repository, runner) = change_to_sound_files(|repository| {
        repository.write("till.yaml", deployment("till", "other"));
        repository.write("strew.yaml", "exclude: [till.yaml]\n");
    });
    let job = runner.run(&repository, json!({})).fails();
    assert!(
        job.summary().contains("a change of their own"),
        "{}",
        job.summary()
    );
}

#[test]
fn with_no_inputs_a_pull_request_may_loosen_the_settings_alone() {
    let (repository, runner) = change_to_sound_files(|repository| {
        repository.write("strew.yaml", "exclude: [till.yaml]\n");
    });
    let job = runner.run(&repository, json!({})).passes();
    assert!(job.summary().contains("is excluded"), "{}", job.summary());
}

#[test]
fn a_full_clone_of_the_head_gets_its_base_and_stays_full() {
    let mut pull = Pull::adding_a_fault();
    pull.event["pull_request"]["base"]["sha"] =
        json!(pull.origin.git(&["rev-parse", "main"]).trim());
    let runner = pull.runner();
    let job = runner
        .run(&pull.clone(&["--branch", "topic"]), only_new())
        .fails();
    assert_eq!(job.annotations("error"), ["policy-issuer-only new.yaml:7"]);
    assert!(
        !job.summary().contains("later.yaml"),
        "what main gained is no part of the change:\n{}",
        job.summary()
    );
    assert_eq!(
        runner
            .home
            .git(&["-C", "kept", "rev-parse", "--is-shallow-repository"]),
        "false\n"
    );
}

#[test]
fn a_base_that_cannot_be_fetched_is_said_and_hides_no_finding() {
    let pull = Pull::adding_a_fault();
    let checkout = pull.checkout();
    checkout.git(&["remote", "remove", "origin"]);
    let job = pull.runner().run(&checkout, only_new()).fails();
    assert_eq!(job.counts()[0], "3");
    assert!(
        job.annotations("warning")
            .iter()
            .any(|it| it.contains("could not be fetched")),
        "{}",
        job.text
    );
    assert!(
        job.summary().contains("every finding counts as new")
            && job.summary().contains("fetch-depth: 0")
    );

    let job = pull
        .runner()
        .run(&checkout, json!({"paths": "edge.yaml"}))
        .passes();
    assert!(
        job.summary().contains("there is no summary of the change"),
        "{}",
        job.summary()
    );
}

#[test]
fn a_change_that_mends_the_configuration_can_pass() {
    let repository = Sandbox::repository(&[("edge.yaml", CLUSTER), ("strew.yaml", "exclud: []\n")]);
    let base = repository.git(&["rev-parse", "HEAD"]);
    repository.write("strew.yaml", "exclude: []\n");
    repository.commit();
    let runner = Runner::on(
        "pull_request",
        json!({"pull_request": {"base": {"sha": base.trim()}}}),
    );
    let job = runner.run(&repository, only_new()).passes();
    assert!(
        job.summary().contains("could not run") && job.summary().contains("exclud"),
        "{}",
        job.summary()
    );
}

#[test]
fn other_events_have_their_own_base_or_none() {
    let pull = Pull::adding_a_fault();
    let (checkout, main) = (pull.checkout(), pull.origin.git(&["rev-parse", "main"]));
    for (event, payload, errors) in [
        (
            "push",
            json!({"ref": "refs/heads/main", "before": main.trim()}),
            "1",
        ),
        (
            "merge_group",
            json!({"merge_group": {"base_sha": main.trim()}}),
            "1",
        ),
        (
            "push",
            json!({"ref": "refs/heads/main", "before": "0".repeat(40)}),
            "3",
        ),
        ("pull_request_target", pull.event.clone(), "3"),
    ] {
        let mut workflow = workflow(only_new());
        workflow["on"] = json!(event);
        let job = Job::of(&mut Runner::on(event, payload).command(&checkout, workflow)).fails();
        assert_eq!(job.counts()[0], errors, "{event}");
        assert_eq!(
            job.summary().contains("This event has no base commit"),
            errors == "3",
            "{event}"
        );
    }
}

#[test]
fn fail_on_diff_fails_on_the_effects_that_it_names_and_on_a_change_that_it_cannot_see() {
    let pull = Pull::that(|origin| origin.edit("edge.yaml", "maxSkew: 1", "maxSkew: 2"));
    let run = |checkout: &Sandbox, effects: &str| {
        pull.runner().run(
            checkout,
            json!({"fail-on": "never", "fail-on-diff": effects}),
        )
    };
    let checkout = pull.checkout();
    run(&checkout, "access").passes();
    let job = run(&checkout, "access, restarts").fails();
    assert!(
        job.summary().contains("3 restarts") && job.summary().contains("fail-on-diff names"),
        "{}",
        job.summary()
    );

    checkout.git(&["remote", "remove", "origin"]);
    let job = run(&checkout, "access").fails();
    assert!(
        job.summary().contains("a change that was not compared"),
        "{}",
        job.summary()
    );
}

#[test]
fn the_checkout_may_have_a_path() {
    let pull = Pull::adding_a_fault();
    let origin = format!("file://{}", pull.origin.path("").display());
    for paths in ["app", "app/new.yaml\napp/old.yaml", "."] {
        let mut workflow = workflow(json!({"only-new": true, "paths": paths}));
        // act's own checkout takes no path. This is what the real one runs.
        steps(&mut workflow)[0] = json!({"env": {"ORIGIN": origin}, "run": r#"git clone --depth 1 --branch merge "$ORIGIN" app"#});
        let job = Job::of(&mut pull.runner().command(&pull.checkout(), workflow)).fails();
        assert_eq!(
            job.annotations("error"),
            ["policy-issuer-only new.yaml:7"],
            "{}",
            job.text
        );
    }
}
