//! How strew runs kustomize and Helm. Shell scripts stand in for them, to show what they are given.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use crate::support::deployed::deployment;
use crate::support::{STREW, Sandbox, run};

/// Two overlays, and a kustomize that runs `script` with `$LOG` set.
fn overlays(script: &str) -> Sandbox {
    let sandbox = Sandbox::repository(&[
        ("a/web.yaml", &deployment("web", "web")),
        (
            "a/kustomization.yaml",
            "namespace: a\nresources: [web.yaml]\n",
        ),
        ("b/web.yaml", &deployment("web", "web")),
        (
            "b/kustomization.yaml",
            "namespace: b\nresources: [web.yaml]\n",
        ),
    ]);
    sandbox.install_script(
        "kustomize",
        &format!(
            "[ $1 = version ] && exit\nLOG='{}'\n{script}",
            sandbox.outside("log").display()
        ),
    );
    sandbox
}

/// What was logged since the last call, in order.
fn logged(sandbox: &Sandbox) -> Vec<String> {
    let log = std::fs::read_to_string(sandbox.outside("log")).unwrap_or_default();
    std::fs::write(sandbox.outside("log"), "").unwrap();
    let mut lines = Vec::from_iter(log.lines().map(String::from));
    lines.sort();
    lines
}

const COUNTING: &str = "echo \"${2##*/}\" >>\"$LOG\"";

#[test]
fn only_what_changed_is_built_again() {
    let sandbox = overlays(COUNTING);
    let built = |arguments: &[&str]| {
        assert_eq!(sandbox.builds(arguments), ["a: built", "b: built"]);
        logged(&sandbox).join(" ")
    };
    assert_eq!(built(&["--no-cache"]), "a b");
    assert!(!sandbox.outside("cache").exists());
    assert_eq!(built(&[]), "a b");
    assert_eq!(built(&[]), "");
    sandbox.edit("b/web.yaml", "replicas: 3", "replicas: 4");
    assert_eq!(built(&[]), "b");
    assert_eq!(built(&["--rev", "HEAD"]), "");
    assert_eq!(built(&["--no-cache"]), "a b");

    for entry in std::fs::read_dir(sandbox.outside("cache/shareable/builds")).unwrap() {
        std::fs::write(entry.unwrap().path(), "+kind: Damaged").unwrap();
    }
    assert_eq!(built(&[]), "a b");
    let script = std::fs::read_to_string(sandbox.outside("kustomize")).unwrap();
    sandbox.install_script("kustomize", &format!("{script}# another version"));
    assert_eq!(built(&[]), "a b");
}

#[test]
fn a_cache_that_cannot_be_written_stops_nothing() {
    let sandbox = overlays(COUNTING);
    std::fs::write(sandbox.outside("cache"), "a file").unwrap();
    assert_eq!(sandbox.builds(&[]), ["a: built", "b: built"]);
}

#[test]
fn no_program_runs_when_builds_are_off() {
    let sandbox = overlays(COUNTING);
    sandbox.strew(&["check", "--no-build"]).expect(0);
    sandbox.write("strew.yaml", "build: {enabled: false}\n");
    sandbox.strew(&["check"]).expect(0).prints("not built");
    assert!(logged(&sandbox).is_empty());
}

#[test]
fn a_program_gets_none_of_the_environment_and_only_its_own_inputs() {
    let sandbox =
        overlays("{ echo \"token=$TOKEN\"; echo repository/*; echo repository/a/*; } >>\"$LOG\"");
    sandbox.write("a/notes.txt", "not an input");
    run(
        sandbox
            .command(STREW)
            .args(["targets", "a"])
            .env("TOKEN", "secret"),
        "",
    )
    .expect(0);
    assert_eq!(
        logged(&sandbox),
        [
            "repository/a",
            "repository/a/kustomization.yaml repository/a/web.yaml",
            "token="
        ]
    );
}

#[test]
fn a_repository_cannot_supply_the_program_through_a_relative_path() {
    let sandbox = overlays(COUNTING);
    std::fs::rename(
        sandbox.outside("programs/kustomize"),
        sandbox.path("kustomize"),
    )
    .unwrap();
    let path = format!(".::{}", sandbox.outside("programs").display());
    run(sandbox.command(STREW).arg("targets").env("PATH", path), "")
        .prints("kustomize is not on the PATH");
    assert!(logged(&sandbox).is_empty());
}

#[test]
fn a_failure_is_quoted_without_the_values_of_secrets() {
    let sandbox = overlays(
        "case $2 in */a) echo \"Error: $PWD/repository/a: bad swordfish opensesame\" >&2; exit 1; esac",
    );
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {word: b3BlbnNlc2FtZQ==}\n";
    sandbox.write("a/secret.yaml", secret);
    sandbox.write(
        "a/kustomization.yaml",
        "resources: [web.yaml, secret.yaml]\nsecretGenerator: [{name: b, literals: [word=swordfish]}]\n",
    );
    for _cold_and_warm in 0..2 {
        sandbox
            .strew(&["targets"])
            .expect(0)
            .prints("kustomize cannot build a: a: bad *** ***\n")
            .prints("b  0 objects built");
    }
}

#[test]
fn a_signal_ends_the_programs_and_removes_the_copy() {
    for (name, number) in [("HUP", 1), ("INT", 2), ("TERM", 15)] {
        let sandbox = overlays("echo \"$$ $PWD\" >>\"$LOG\"; while :; do :; done");
        let mut strew = sandbox
            .command(STREW)
            .args(["check", "a"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let started = loop {
            match std::fs::read_to_string(sandbox.outside("log")) {
                Ok(line) if line.ends_with('\n') => break line,
                _ => std::thread::sleep(Duration::from_millis(10)),
            }
            assert!(strew.try_wait().unwrap().is_none(), "strew ended by itself");
        };
        let (child, copy) = started.trim_end().split_once(' ').unwrap();
        let kill = |words: String| {
            run(
                sandbox
                    .command("/bin/sh")
                    .args(["-c", &format!("kill {words}")]),
                "",
            )
            .status
        };
        assert_eq!(kill(format!("-{name} {}", strew.id())), 0);
        assert_eq!(strew.wait().unwrap().signal(), Some(number));
        assert_ne!(kill(format!("-0 {child}")), 0);
        assert!(!Path::new(copy).parent().unwrap().exists());
    }
}
