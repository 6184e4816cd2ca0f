//! Colour, workflow commands in text, and readers that go away.

use std::process::Stdio;

use crate::manifests::*;
use crate::support::{STREW, Sandbox, run};

#[test]
fn colour_needs_a_terminal_or_forcing_and_no_color_wins() {
    let sandbox = Sandbox::new();
    for (environment, coloured) in [
        (&[][..], false),
        (&[("CLICOLOR_FORCE", "1")], true),
        (&[("CLICOLOR_FORCE", "")], false),
        (&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")], false),
        (&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "")], true),
    ] {
        for arguments in [&["check", "-"][..], &["post-render"]] {
            let run = run(
                sandbox
                    .command(STREW)
                    .args(arguments)
                    .envs(environment.iter().copied()),
                open_policy(),
            );
            assert_eq!(
                (run.stdout + &run.stderr).contains('\x1b'),
                coloured,
                "{arguments:?} {environment:?}"
            );
        }
    }
}

#[test]
fn what_is_for_programs_is_never_coloured() {
    let sandbox = Sandbox::with(&[("p.yaml", &with_unknown_keys(["\x1b[31m".into()]))]);
    for format in ["json", "sarif", "github", "markdown"] {
        let output = run(
            sandbox
                .command(STREW)
                .args(["check", "--format", format])
                .env("CLICOLOR_FORCE", "1"),
            "",
        );
        assert!(
            !output.expect(1).prints("31m").stdout.contains('\x1b'),
            "{format}"
        );
    }
}

#[test]
#[cfg(unix)]
fn in_a_workflow_no_text_becomes_a_command() {
    let key = "x\n::notice::a\r::notice::b ##[notice]c";
    let sandbox = Sandbox::repository(&[("edge.yaml", CLUSTER)]);
    sandbox.write("::notice::d.yaml", with_unknown_keys([key.into()]));
    sandbox.write(
        "notes.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: |\n    ::notice::e\n    f\n",
    );
    sandbox
        .strew(&["render", "--all", "--out", "out"])
        .expect(0);
    sandbox.edit("notes.yaml", "    f\n", "    ##[notice]g\n");
    let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
    for arguments in [
        &["check"][..],
        &["check", "##[notice]missing"],
        &["diff", "HEAD"],
        &["policy", "status"],
        &["render", "--all", "--out", "out", "--check"],
    ] {
        let has_command = |environment: &[(&str, &str)]| {
            let run = run(
                sandbox
                    .command(STREW)
                    .args(arguments)
                    .envs(environment.iter().copied()),
                "",
            );
            (run.stdout + &run.stderr)
                .split(['\n', '\r'])
                .any(is_command)
        };
        assert!(
            has_command(&[]),
            "outside a workflow the text is shown as it is: {arguments:?}"
        );
        assert!(!has_command(&[("GITHUB_ACTIONS", "true")]), "{arguments:?}");
    }
}

#[test]
fn in_a_workflow_manifests_keep_their_bytes() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  hosts: |\n    ::1 localhost ##[a]\n";
    let sandbox = Sandbox::new();
    assert_eq!(
        run(
            sandbox
                .command(STREW)
                .arg("post-render")
                .env("GITHUB_ACTIONS", "true"),
            secret
        )
        .expect(0)
        .stdout,
        secret
    );
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let sandbox = Sandbox::with(&[
        ("p.yaml", &open_policy()),
        ("good.yaml", &POLICY.replace("shop", "good")),
    ]);
    let checks = ["text", "json", "sarif", "github", "markdown"]
        .map(|format| (format!("check --format {format}"), 1));
    let others = [
        "render --all",
        "post-render",
        "schema",
        "explain",
        "completions bash",
    ]
    .map(|line| (line.to_owned(), 0));
    for (line, status) in checks.into_iter().chain(others) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(STREW);
        command
            .args(line.split(' '))
            .stdin(std::fs::File::open(sandbox.path("good.yaml")).unwrap());
        let output = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (
                output.status.code(),
                String::from_utf8_lossy(&output.stderr)
            ),
            (Some(status), "".into()),
            "{line}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let sandbox = Sandbox::with(&[("edge.yaml", CLUSTER)]);
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let output = sandbox
        .command(STREW)
        .arg("render")
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"));
}
