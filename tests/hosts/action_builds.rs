//! The Action on what must be built: gaps, fetching and the cache.

use serde_json::json;

use crate::act::{Job, Runner, workflow};
use crate::release::SERVER;
use crate::support::{Sandbox, project};

const NO_SELECTOR: &str = "fixtures/spread/no-selector.yaml";

/// A kustomization of one file on the server.
fn remote(file: &str) -> String {
    format!("resources: [{SERVER}/{file}]\n")
}

#[test]
fn what_is_remote_is_a_gap_until_it_is_fetched_for_both_sides_and_then_it_is_kept() {
    let repository = Sandbox::repository(&[("shop/kustomization.yaml", &remote("old.yaml"))]);
    let base = repository.git(&["rev-parse", "HEAD"]);
    repository.write("shop/kustomization.yaml", remote("new.yaml"));
    repository.commit();
    let runner = Runner::on(
        "pull_request",
        json!({"pull_request": {"base": {"sha": base.trim()}}}),
    );
    let faulty = std::fs::read_to_string(project(NO_SELECTOR)).unwrap();
    runner.home.write("served/old.yaml", &faulty);
    runner.home.write("served/new.yaml", faulty + "# newer\n");
    // Each run has a new machine.
    let run = |inputs| {
        let machine = Sandbox::new();
        let mut command = runner.command(&repository, workflow(inputs));
        Job::of(command.env("STREW_CACHE_DIR", machine.path("cache")))
    };

    assert_eq!(run(json!({})).passes().output("gaps"), "1");
    run(json!({"fail-on-gaps": true})).fails();
    assert!(!runner.home.path("served.log").exists());

    let strict = json!({"fetch": true, "only-new": true, "fail-on-gaps": true, "fail-on-diff": "not-computed"});
    let job = run(strict).passes();
    assert_eq!((job.output("gaps"), job.output("errors")), ("0", "0"));
    assert_eq!(runner.litter(), "");

    std::fs::remove_dir_all(runner.home.path("served")).unwrap();
    let job = run(json!({})).fails();
    assert_eq!((job.output("gaps"), job.output("errors")), ("0", "1"));
    assert_eq!(run(json!({"cache": false})).passes().output("gaps"), "1");

    let job = run(json!({"cache": false, "fetch": true})).passes();
    assert!(
        job.summary()
            .contains("could not get all that the checkout needs"),
        "{}",
        job.text
    );
}

#[test]
fn a_runner_with_no_cache_service_still_gets_its_verdict() {
    let repository = Sandbox::repository(&[(
        "shop/kustomization.yaml",
        "resources: [app.yaml]\nnamePrefix: a-\n",
    )]);
    repository.write(
        "shop/app.yaml",
        std::fs::read(project(NO_SELECTOR)).unwrap(),
    );
    repository.commit();
    let runner = Runner::on_push();
    let job = Job::of(
        &mut runner.command_without_cache(&repository, workflow(json!({"fail-on": "never"}))),
    )
    .passes();
    assert_eq!(job.output("errors"), "1");
    assert_eq!(runner.litter(), "");
}

#[test]
fn a_pull_request_fetches_from_a_new_host_only_if_the_workflow_lists_it() {
    let repository = Sandbox::repository(&[("notes.txt", "")]);
    let base = repository.git(&["rev-parse", "HEAD"]);
    repository.write("shop/kustomization.yaml", remote("new.yaml"));
    repository.commit();
    let event = json!({"pull_request": {"base": {"sha": base.trim()}}});
    let runner = Runner::on("pull_request", event);
    let faulty = std::fs::read_to_string(project(NO_SELECTOR)).unwrap();
    runner.home.write("served/new.yaml", faulty);
    let run = |inputs| Job::of(&mut runner.command(&repository, workflow(inputs)));

    assert_eq!(run(json!({"fetch": true})).output("gaps"), "1");
    assert!(!runner.home.path("served.log").exists());
    let job = run(json!({"fetch": true, "hosts": "charts.example, 127.0.0.1"}));
    assert_eq!((job.output("gaps"), job.output("errors")), ("0", "1"));
}

#[test]
fn the_sarif_file_is_not_written_through_a_committed_link() {
    let repository = Sandbox::repository(&[]);
    repository.write("app.yaml", std::fs::read(project(NO_SELECTOR)).unwrap());
    std::os::unix::fs::symlink(repository.outside(""), repository.path("reports")).unwrap();
    repository.commit();
    let runner = Runner::on_push();
    let inputs = json!({"fail-on": "never", "sarif-file": "reports/strew.sarif"});
    let job = Job::of(&mut runner.command(&repository, workflow(inputs))).fails();
    assert!(
        job.summary().contains("leads through a link"),
        "{}",
        job.text
    );
    assert!(!repository.outside("strew.sarif").exists());
}
