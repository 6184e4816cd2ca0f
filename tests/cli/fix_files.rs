//! What writing does to a file's mode, owner and links, and to its folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, getgroups, kill_process};

use crate::fix::{fixture, offers};
use crate::support::{STREW, Sandbox, run};

fn faulty() -> Sandbox {
    Sandbox::with(&[("app.yaml", &fixture("no-selector"))])
}

#[test]
fn the_mode_owner_and_group_are_kept() {
    let sandbox = faulty();
    let path = sandbox.path("app.yaml");
    // Only the superuser can give a file away. Others can give it to one of their groups.
    let group = getgroups().unwrap().last().map(|group| group.as_raw());
    chown(&path, Some(1234), Some(1234))
        .or_else(|_| chown(&path, None, group))
        .unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    let rights = || {
        fs::metadata(&path)
            .map(|file| (file.uid(), file.gid(), file.mode()))
            .unwrap()
    };
    let before = rights();
    sandbox
        .strew(&["check", "--fix"])
        .expect(0)
        .remarks("fixed 1 finding");
    assert_eq!(rights(), before);
}

#[test]
fn every_name_of_a_file_gets_the_fix() {
    let sandbox = faulty();
    fs::hard_link(sandbox.path("app.yaml"), sandbox.path("hard")).unwrap();
    symlink("app.yaml", sandbox.path("soft.yaml")).unwrap();
    sandbox.strew(&["check", "--fix", "soft.yaml"]).expect(0);
    assert!(sandbox.path("soft.yaml").is_symlink());
    assert!(sandbox.read("hard").contains("labelSelector"));
    assert_eq!(sandbox.read("hard"), sandbox.read("app.yaml"));
    assert_eq!(sandbox.list("."), ["app.yaml", "hard", "soft.yaml"]);
}

#[test]
fn a_read_only_file_is_left_and_the_rest_are_fixed() {
    let sandbox = faulty();
    sandbox.write("other.yaml", fixture("deprecated-key"));
    fs::set_permissions(sandbox.path("app.yaml"), Permissions::from_mode(0o444)).unwrap();
    assert_eq!(offers(&sandbox), 1);
    sandbox
        .strew(&["check", "--fix"])
        .remarks("fixed 1 finding in 1 file; left 1 finding whose file is read-only");
    assert_eq!(sandbox.read("app.yaml"), fixture("no-selector"));
}

#[test]
fn a_sparse_checkout_is_fixed_where_it_is_on_the_disk() {
    let sandbox = Sandbox::repository(&[
        ("app.yaml", &fixture("no-selector")),
        ("far/app.yaml", &fixture("deprecated-key")),
    ]);
    sandbox.git(&["sparse-checkout", "set", "near"]);
    sandbox
        .strew(&["check", "--fix"])
        .remarks("fixed 1 finding in 1 file; left 1 finding whose file is not on the disk");
    assert!(!sandbox.path("far").exists());
}

/// Sends Ctrl-C as soon as a staged file shows in `folder`, and tells whether that is what ended the command.
fn interrupt(sandbox: &Sandbox, arguments: &[&str], folder: &str) -> bool {
    let mut command = sandbox.command(STREW);
    let mut child = command
        .args(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let is_staging = || {
        sandbox
            .list(folder)
            .iter()
            .any(|name| name.starts_with(".strew-") && name != ".strew-sources")
    };
    while child.try_wait().unwrap().is_none() {
        if is_staging() {
            kill_process(Pid::from_child(&child), Signal::INT).unwrap();
            break;
        }
    }
    let status = child.wait().unwrap();
    assert!(!is_staging());
    status.signal() == Some(Signal::INT.as_raw())
}

#[test]
fn ctrl_c_leaves_all_files_fixed_or_none() {
    let is_interrupted = |_| {
        let sandbox = Sandbox::new();
        for number in 0..200 {
            sandbox.write(
                &format!("{number}.yaml"),
                fixture("no-selector").replace("ledger", &format!("app{number}")),
            );
        }
        let is_interrupted = interrupt(&sandbox, &["check", "--fix"], ".");
        assert!([0, 200].contains(&offers(&sandbox)));
        is_interrupted
    };
    assert!(
        (0..20).any(is_interrupted),
        "no signal landed among the writes"
    );
}

#[test]
fn ctrl_c_leaves_a_rendered_folder_whole_or_as_it_was() {
    let cluster = "apiVersion: bindy.firestoned.io/v1beta1\nkind: Bind9Cluster\nmetadata: {name: edge, namespace: dns}\n\
                   spec: {primary: {replicas: 100}}\n";
    let is_interrupted = |_| {
        let sandbox = Sandbox::with(&[("edge.yaml", cluster), ("out/notes", "")]);
        let is_interrupted = interrupt(&sandbox, &["render", "--out", "out"], "out");
        if sandbox.list("out") != ["notes"] {
            sandbox
                .strew(&["render", "--out", "out", "--check"])
                .expect(0);
        }
        is_interrupted
    };
    assert!(
        (0..20).any(is_interrupted),
        "no signal landed among the writes"
    );
}

#[test]
fn an_output_can_be_standard_output_or_a_pipe() {
    let sandbox = faulty();
    let shell = |script: &str| run(sandbox.command("sh").args(["-c", script]), "");
    let piped = shell("strew check --output counts=/dev/stdout")
        .expect(1)
        .stdout;
    assert!(
        piped.starts_with("errors=1\n") && piped.contains("spreads nothing"),
        "{piped}"
    );
    shell("strew check --output counts=/dev/stdout >all.txt").expect(1);
    assert_eq!(sandbox.read("all.txt"), piped);

    shell("mkfifo pipe; cat pipe >got.txt & strew check --output counts=pipe --output json=/dev/null; wait; test -p pipe").expect(0);
    assert!(sandbox.read("got.txt").starts_with("errors=1\n"));
    let refused = sandbox
        .strew(&["check", "--output", "counts=."])
        .expect(2)
        .remarks("is a directory");
    assert_eq!(refused.stdout, "");
}
