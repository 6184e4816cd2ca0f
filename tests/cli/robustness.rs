//! Hostile files and a hostile machine.

mod safety;

use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use crate::objects::{OPEN_POLICY, cluster, example};
use crate::support::{Run, STREW, Sandbox, run};

fn limited(sandbox: &Sandbox, limits: &str, arguments: &[&str]) -> Run {
    let script = format!("{limits} && exec strew \"$@\"");
    run(
        sandbox
            .command("sh")
            .args(["-c", &script, "sh"])
            .args(arguments)
            .env("RAYON_NUM_THREADS", "2"),
        "",
    )
}

/// Checks one file in 1 GiB of memory and two minutes of processor time.
#[cfg(target_os = "linux")]
fn capped(text: &str) -> Run {
    limited(
        &Sandbox::with(&[("in.yaml", text)]),
        "ulimit -v 1048576 && ulimit -t 120",
        &["check", "in.yaml"],
    )
}

#[cfg(target_os = "linux")]
#[test]
fn input_past_a_limit_is_refused_by_its_name() {
    let laughs: String = (0..40)
        .map(|at| format!("a{}: &a{0} [*a{at}, *a{at}, *a{at}]\n", at + 1))
        .collect();
    let merges: String = (0..40)
        .map(|at| format!("a{}: &a{0} {{<<: *a{at}, k{at}: *a{at}}}\n", at + 1))
        .collect();
    let indented: String = (0..300).map(|depth| format!("{:depth$}a:\n", "")).collect();
    for (text, limit) in [
        (format!("a0: &a0 x\n{laughs}"), "500000 nodes"),
        (format!("a0: &a0 {{a: b}}\n{merges}"), "500000 nodes"),
        (
            format!(
                "a: &a {}\nb: [{}]\n",
                "x".repeat(1 << 20),
                "*a,".repeat(5000)
            ),
            "32 MiB",
        ),
        ("[".repeat(1_000_000), "256"),
        ("- ".repeat(1_000_000), "256"),
        (
            format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)),
            "256",
        ),
        (indented, "256"),
        ("#".repeat((64 << 20) + 1), "64 MiB"),
    ] {
        let run = capped(&text).expect(1).prints("yaml-limit").prints(limit);
        assert!(run.stdout.len() < 2000, "{}", run.stdout);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn input_within_the_limits_is_read_whatever_its_shape() {
    let keys: String = (0..100_000).map(|at| format!("  k{at}: v\n")).collect();
    for before in [
        format!(
            "apiVersion: v1\nkind: ConfigMap\ndata:\n  a: {}\n",
            "x".repeat(8 << 20)
        ),
        format!("apiVersion: v1\nkind: ConfigMap\ndata:\n{keys}"),
        format!(
            "apiVersion: v1\nkind: Pod\nspec: {}{}\n",
            "[".repeat(255),
            "]".repeat(255)
        ),
        "---\na: 1\n".repeat(1_000_000),
    ] {
        capped(&format!("{before}---\n{OPEN_POLICY}"))
            .expect(1)
            .prints("policy-issuer-only")
            .prints("1 error");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_absurd_replica_count_costs_nothing() {
    capped(&cluster("edge", "{primary: {replicas: 2000000000}}"))
        .expect(1)
        .prints("schema-limit");
}

#[test]
fn links_that_loop_or_leave_the_repository_are_not_followed() {
    let outside = Sandbox::with(&[("secret.yaml", OPEN_POLICY)]);
    for sandbox in [Sandbox::new(), Sandbox::repository(&[])] {
        symlink(".", sandbox.path("again")).unwrap();
        symlink("loop.yaml", sandbox.path("loop.yaml")).unwrap();
        symlink(outside.path("secret.yaml"), sandbox.path("out.yaml")).unwrap();
        symlink(outside.path(""), sandbox.path("folder")).unwrap();
        let expected = ["yaml-stray-link loop.yaml:1", "yaml-stray-link out.yaml:1"];
        assert_eq!(sandbox.findings(&[]), expected);
        assert_eq!(
            sandbox.findings(&["out.yaml"]),
            ["policy-issuer-only out.yaml:6"]
        );
        if sandbox.path(".git").exists() {
            sandbox.commit();
            assert_eq!(sandbox.findings(&["--rev", "HEAD"]), expected);
        }
    }
}

#[test]
fn an_unreadable_file_fails_the_run() {
    let sandbox = Sandbox::with(&[("files/policy.yaml", OPEN_POLICY)]);
    let set_mode = |path: &str, mode| {
        std::fs::set_permissions(sandbox.path(path), PermissionsExt::from_mode(mode)).unwrap()
    };
    set_mode("files/policy.yaml", 0o000);
    let mut command = sandbox.command(STREW);
    if sandbox.path("").metadata().unwrap().uid() == 0 {
        // Root reads anything, so a copy runs as nobody.
        run(sandbox.command("cp").args([STREW, "strew"]), "").expect(0);
        ["", "files", "strew"]
            .into_iter()
            .for_each(|path| set_mode(path, 0o755));
        command = sandbox.command(sandbox.path("strew").to_str().unwrap());
        command.uid(65534);
    }
    let run = run(command.args(["check", "files"]), "")
        .expect(2)
        .remarks("files/policy.yaml: Permission denied");
    assert_eq!(run.stdout, "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_still_read() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::repository(&[]);
    std::fs::write(
        sandbox
            .path("")
            .join(std::ffi::OsStr::from_bytes(b"caf\xE9.yaml")),
        OPEN_POLICY,
    )
    .unwrap();
    sandbox.commit();
    for arguments in [&[][..], &["--rev", "HEAD"], &["--staged"]] {
        assert_eq!(
            sandbox.findings(arguments),
            ["policy-issuer-only caf\u{FFFD}.yaml:6"]
        );
    }
}

#[test]
fn a_binary_file_or_a_pipe_is_skipped_in_a_folder() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    sandbox.write(
        "image.yaml",
        Vec::from_iter((0..100_000).map(|_| random.u8(..))),
    );
    run(sandbox.command("mkfifo").arg("pipe.yaml"), "").expect(0);
    sandbox
        .strew(&["check"])
        .expect(0)
        .prints("2 files skipped");
    sandbox
        .strew(&["check", "image.yaml"])
        .expect(1)
        .prints("yaml-syntax");
}

/// A limit on the size of a file fails a write half way, as a full disk does.
const FULL_DISK: &str = "trap '' XFSZ && ulimit -f 2";

#[test]
fn a_full_disk_leaves_every_file_as_it_was() {
    let sandbox = example();
    let fixable = std::fs::read_to_string(crate::support::project(
        "fixtures/spread/selector-matches-nothing.yaml",
    ));
    sandbox.write(
        "apps/tiles.yaml",
        fixable.unwrap() + &"# longer than the limit\n".repeat(200),
    );
    std::fs::create_dir(sandbox.path("rendered")).unwrap();
    limited(
        &sandbox,
        FULL_DISK,
        &["render", "dns", "--out", "rendered/new"],
    )
    .expect(2)
    .remarks("File too large");
    assert!(sandbox.list("rendered").is_empty());

    sandbox
        .strew(&["render", "dns", "--out", "rendered"])
        .expect(0);
    sandbox.edit(
        "dns/edge.yaml",
        "replicas: 3",
        "replicas: 2\n  global: {recursion: true}",
    );
    sandbox.commit();
    limited(&sandbox, FULL_DISK, &["render", "dns", "--out", "rendered"])
        .expect(2)
        .remarks("File too large");
    limited(&sandbox, FULL_DISK, &["check", "--fix", "apps"])
        .expect(2)
        .remarks("File too large");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn no_terminal_escape_gets_through() {
    let sandbox = example();
    let hostile = r#""\e[2J\e]0;x\a\u009b\r\u202e""#;
    for file in [
        "policies/policies.yaml",
        "policies/cells.yaml",
        "policies/tests.yaml",
        "search/logs.yaml",
    ] {
        let mut text = sandbox.read(file);
        for field in [
            "name: shop-prod",
            "name: north",
            "name: main\n",
            "name: nobody else reaches production",
            "env: dev",
        ] {
            text = text.replace(
                field,
                &format!("{}: {hostile}\n", field.split(':').next().unwrap()),
            );
        }
        sandbox.write(
            file,
            text.replace("repo:acme@41/shop@7001:pull_request", hostile),
        );
    }
    sandbox.write(
        "\x1B[31m.yaml",
        OPEN_POLICY.replace("issuer:", "issuer: # \x1B[2J\n       "),
    );
    let place = [
        "place",
        "--workload=\x1B",
        "--issuer",
        crate::objects::GITHUB,
        "--explain",
        "--subject",
    ];
    for command in [
        &["check", "--pedantic"][..],
        &["check", "--format=markdown"],
        &["check", "--format=github"],
        &["check", "\x1B[2J"],
        &["render"],
        &["spread", "--zones=a,b"],
        &["policy", "status"],
        &["policy", "access"],
        &["policy", "access", "--format=mermaid"],
        &["policy", "test"],
        &[&place[..], &[crate::objects::MAIN]].concat(),
        &[&place[..], &["\x1B[2J"]].concat(),
        &["diff", "HEAD"],
        &["diff", "HEAD", "--format=markdown"],
    ] {
        let run = sandbox.strew(command).ran();
        let output = run.stdout + &run.stderr;
        assert!(!output.is_empty(), "{command:?}");
        assert!(
            !output.contains(['\x1B', '\x07', '\r', '\u{9B}', '\u{202E}']),
            "{command:?}: {output:?}"
        );
    }
}

#[test]
fn json_keeps_the_data_and_escapes_what_would_be_obeyed() {
    let policy =
        crate::objects::OPEN_POLICY.replacen("name: ", "name: \"##ODD\", generateName: ", 1);
    let sandbox = Sandbox::with(&[("in.yaml", &policy.replace("ODD", r"[error]\u009b\u202e"))]);
    let run = sandbox.strew(&["check", "--format=json"]).expect(1);
    assert!(
        run.stdout.is_ascii() && !run.stdout.contains("##["),
        "{}",
        run.stdout
    );
    assert_eq!(
        run.json()["findings"][0]["object"]["name"],
        "##[error]\u{9b}\u{202e}"
    );
}
