//! A web server, an OCI registry, and servers for git's own protocol and for SSH, each on loopback.

mod web;

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

pub use web::Web;

use crate::harness::{Daemon, free_port};
use crate::support::{Sandbox, programs, run};

fn listening(command: &mut Command, sandbox: &Sandbox, port: u16) -> Daemon {
    let mut daemon = Daemon::start(command, sandbox.outside(&format!("{port}.log")));
    daemon.wait_until("it listens", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    daemon
}

/// An empty registry, and its address.
pub fn registry(sandbox: &Sandbox) -> (Daemon, String) {
    let (port, data) = (free_port(), sandbox.outside("registry"));
    let settings = format!(
        "version: 0.1\nhttp: {{addr: '127.0.0.1:{port}'}}\nstorage: {{filesystem: {{rootdirectory: '{}'}}}}\n",
        data.display()
    );
    std::fs::write(sandbox.outside("registry.yaml"), settings).unwrap();
    let mut command = Command::new("docker-registry");
    command.arg("serve").arg(sandbox.outside("registry.yaml"));
    (
        listening(&mut command, sandbox, port),
        format!("oci://127.0.0.1:{port}"),
    )
}

/// A server for the sandbox's repository, and the repository's address.
pub fn git_server(sandbox: &Sandbox) -> (Daemon, String) {
    let port = free_port();
    // `git daemon` would start this as a child, which ending `git` would leave running.
    let mut command =
        Command::new(Path::new(sandbox.git(&["--exec-path"]).trim()).join("git-daemon"));
    std::os::unix::fs::symlink(sandbox.path(".git"), sandbox.outside("app.git")).unwrap();
    command.args([
        "--export-all",
        "--listen=127.0.0.1",
        &format!("--port={port}"),
    ]);
    command.arg(format!("--base-path={}", sandbox.outside("").display()));
    (
        listening(&mut command, sandbox, port),
        format!("git://127.0.0.1:{port}/app.git"),
    )
}

/// OpenSSH, and its address. It admits the user `git`, with the key that the settings `ssh_config` name.
pub fn ssh_server(sandbox: &Sandbox) -> (Daemon, String) {
    // The account exists only in the server's own namespaces, where it is not root, so it needs no other account.
    const START: &str = r#"mount --bind passwd /etc/passwd &&
        exec unshare --user --map-user=1000 --map-group=1000 "$0" -D -e -f "$PWD/sshd_config""#;
    let (port, top) = (free_port(), sandbox.outside(""));
    let folder = top.display();
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", "key"]);
    run(keygen.current_dir(&top), "").expect(0);
    let git = programs::installed("git");
    let path = git.parent().unwrap().display();
    let server = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {folder}/key\nAuthorizedKeysFile {folder}/key.pub\n\
        StrictModes no\nPidFile none\nSetEnv PATH={path}\n"
    );
    let client = format!(
        "IdentityFile {folder}/key\nUserKnownHostsFile {folder}/known_hosts\nIdentityAgent none\n"
    );
    let key = std::fs::read_to_string(top.join("key.pub")).unwrap();
    for (name, text) in [
        ("passwd", format!("git::1000:1000::{folder}:/bin/sh\n")),
        ("known_hosts", format!("[127.0.0.1]:{port} {key}")),
        ("sshd_config", server),
        ("ssh_config", client),
    ] {
        std::fs::write(top.join(name), text).unwrap();
    }
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", START]);
    command.arg(programs::installed("sshd")).current_dir(&top);
    (
        listening(&mut command, sandbox, port),
        format!("127.0.0.1:{port}"),
    )
}
