//! The files that a rendered Pod mounts, laid out in a scratch folder, and BIND's own programs run on them.

use std::net::{Ipv4Addr, UdpSocket};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::daemon::{Daemon, eventually, free_port};
use crate::support::{Run, Sandbox, each, run, text};

const OPTIONS: &str = "etc/bind/named.conf.options";

/// Where the Pod has its files.
const FOLDERS: [&str; 3] = ["/etc/bind", "/var/cache/bind", "/data"];

/// File names and texts.
type Files = Vec<(String, String)>;

pub struct Nameserver {
    named: Option<Daemon>,
    root: Sandbox,
    pod: Value,
    /// The folders that a kubelet would not let named write to, and what each held at first.
    read_only: Vec<(String, Vec<String>)>,
    port: u16,
}

impl Nameserver {
    /// Does a kubelet's work for the container `bind9` and any init container, but runs none. Absolute paths are moved
    /// below the scratch folder. A Secret that is not among the objects is taken to be the RNDC key, made as the manual
    /// says.
    pub fn mount(deployment: &Value, objects: &[Value]) -> Self {
        let pod = &deployment["spec"]["template"]["spec"];
        let mut server = Self {
            named: None,
            root: Sandbox::new(),
            pod: pod.clone(),
            read_only: Vec::new(),
            port: free_port(),
        };
        let is_near = |object: &&Value| {
            object["metadata"]["namespace"] == deployment["metadata"]["namespace"]
        };
        let objects: Vec<_> = objects.iter().filter(is_near).collect();
        let containers = server
            .init_containers()
            .into_iter()
            .chain([pod["containers"][0].clone()]);
        for container in containers {
            for mount in each(&container["volumeMounts"]) {
                let volume = each(&pod["volumes"])
                    .find(|it| it["name"] == mount["name"])
                    .unwrap();
                server.lay_out(mount, volume, &objects);
            }
        }
        server
    }

    fn init_containers(&self) -> Vec<Value> {
        self.pod["initContainers"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    fn lay_out(&mut self, mount: &Value, volume: &Value, objects: &[&Value]) {
        let at = text(&mount["mountPath"]).trim_start_matches('/');
        let files = self.files(volume, objects);
        if let Some((_, content)) = files.iter().find(|(name, _)| mount["subPath"] == *name) {
            return self.root.write(at, self.moved(content));
        }
        std::fs::create_dir_all(self.root.path(at)).unwrap();
        if mount["subPath"].is_string() {
            return;
        }
        for (name, content) in &files {
            self.root
                .write(&format!("{at}/{name}"), self.moved(content));
        }
        if !volume["emptyDir"].is_object() {
            self.read_only.push((at.into(), self.root.list(at)));
        }
    }

    fn files(&self, volume: &Value, objects: &[&Value]) -> Files {
        let data = |kind: &str, name: &Value, field: &str| -> Option<Files> {
            let object = objects
                .iter()
                .find(|it| it["kind"] == kind && it["metadata"]["name"] == *name)?;
            let entries = object[field].as_object()?.iter();
            Some(
                entries
                    .map(|(key, value)| (key.clone(), text(value).into()))
                    .collect(),
            )
        };
        if let Some(sources) = volume["projected"]["sources"].as_array() {
            sources
                .iter()
                .flat_map(|source| self.files(source, objects))
                .collect()
        } else if let Some(source) = volume.get("configMap") {
            data("ConfigMap", &source["name"], "data").unwrap_or_else(|| panic!("no {source}"))
        } else if let Some(source) = volume.get("secret") {
            data("Secret", &source["secretName"], "stringData").unwrap_or_else(|| {
                let mut keygen = self.root.command("tsig-keygen");
                let key = run(keygen.args(["-a", "hmac-sha256", "bindy-operator"]), "");
                vec![("rndc.key".into(), key.expect(0).stdout)]
            })
        } else {
            Files::new()
        }
    }

    fn moved(&self, content: &str) -> String {
        FOLDERS.iter().fold(content.into(), |content, folder| {
            let below = self.root.path(&folder[1..]);
            content.replace(&format!("\"{folder}"), &format!("\"{}", below.display()))
        })
    }

    /// A container's or a probe's command line.
    fn command(&self, owner: &Value) -> Command {
        let arguments = owner["args"].as_array().into_iter().flatten();
        let mut words = each(&owner["command"]).chain(arguments).map(text);
        let mut command = self.root.command(words.next().unwrap());
        for word in words {
            match word.strip_prefix('/') {
                Some(path) => command.arg(self.root.path(path)),
                None => command.arg(word),
            };
        }
        command
    }

    /// Runs the Pod's one init container.
    pub fn initialise(&self) -> Run {
        run(&mut self.command(&self.init_containers()[0]), "")
    }

    /// Runs the readiness probe once.
    pub fn probe(&self) -> Run {
        run(
            &mut self.command(&self.pod["containers"][0]["readinessProbe"]["exec"]),
            "",
        )
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        eventually("the Pod is ready", || {
            let probe = self.probe();
            assert!(!probe.stderr.contains("named "), "{}", probe.stderr);
            (probe.status == 0).then_some(())
        });
    }

    /// Runs any init container, starts named, and waits for the readiness probe.
    #[track_caller]
    pub fn serve(&mut self) {
        if !self.init_containers().is_empty() {
            self.initialise().expect(0);
        }
        self.start().unwrap();
        self.wait_until_ready();
    }

    /// Runs the hook that comes before named is told to stop.
    pub fn before_stop(&self) -> Run {
        let hook = &self.pod["containers"][0]["lifecycle"]["preStop"]["exec"];
        run(&mut self.command(hook), "")
    }

    pub fn log(&self) -> String {
        self.named.as_ref().unwrap().log()
    }

    /// The scratch folder lets named write anywhere, which a Pod would not.
    #[track_caller]
    pub fn assert_wrote_nothing_read_only(&self) {
        for (folder, names) in &self.read_only {
            assert_eq!(&self.root.list(folder), names, "{folder}");
        }
    }

    /// Damages a mounted file.
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        self.root.edit(path, old, new);
    }

    /// For values that strew does not render.
    pub fn edit_options(&self, old: &str, new: &str) {
        self.root.edit(OPTIONS, old, new);
    }

    /// What `named-checkconf` says, with the zones loaded too.
    pub fn check(&self) -> Run {
        run(
            self.root
                .command("named-checkconf")
                .args(["-z", "etc/bind/named.conf"]),
            "",
        )
    }

    /// Starts named on free ports. The error is its log.
    pub fn start(&mut self) -> Result<(), String> {
        // With these it has no reason to send anything but answers.
        let options = self.root.read(OPTIONS);
        for needed in [
            "listen-on port 5353 { 127.0.0.1; };",
            "listen-on-v6 port 5353 { none; };",
            "recursion no;",
            "dnssec-validation no;",
        ] {
            assert!(
                options.contains(needed),
                "named must stay on loopback, and needs `{needed}`"
            );
        }
        self.edit_options("options {", "options { notify no;");
        self.edit_options(
            "listen-on port 5353",
            &format!("listen-on port {}", self.port),
        );
        let control = format!("port {}", free_port());
        self.root.edit("etc/bind/named.conf", "port 9530", &control);
        self.root.write(
            "etc/bind/rndc.conf",
            self.root
                .read("etc/bind/rndc.conf")
                .replace("port 9530", &control),
        );
        let mut command = self.command(&self.pod["containers"][0]);
        let named = self.named.insert(Daemon::start(
            command.args(["-n", "1"]),
            self.root.path("log"),
        ));
        eventually("named runs or ends", || match named.has_ended() {
            true => Some(Err(named.log())),
            false => named
                .log()
                .lines()
                .any(|line| line.ends_with(" running"))
                .then_some(Ok(())),
        })
    }

    pub fn dig(&self, question: &str) -> Run {
        let server = format!("-r @127.0.0.1 -p {} +timeout=20 +norecurse", self.port);
        run(
            self.root
                .command("dig")
                .args(server.split(' '))
                .args(question.split(' ')),
            "",
        )
        .expect(0)
    }

    /// Asks for a zone's SOA record over UDP many times at once, and counts the answers that are not truncated.
    pub fn whole_answers_to_burst(&self, zone: &str, times: usize) -> usize {
        const ONE_QUESTION: [u8; 12] = [0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        const ROOT_SOA_IN: [u8; 5] = [0, 0, 6, 0, 1];
        const TRUNCATED: u8 = 2;
        let mut query = ONE_QUESTION.to_vec();
        for label in zone.split('.') {
            query.push(label.len().try_into().unwrap());
            query.extend(label.bytes());
        }
        query.extend(ROOT_SOA_IN);
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        socket.connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(3)))
            .unwrap();
        for _ in 0..times {
            socket.send(&query).unwrap();
        }
        let (mut whole, mut answer) = (0, [0; 512]);
        while whole < times && socket.recv(&mut answer).is_ok() {
            whole += usize::from(answer[2] & TRUNCATED == 0);
        }
        whole
    }

    /// Validates an answer, trusting nothing but `anchor`: a `trust-anchors` statement for `zone`.
    pub fn delv(&self, anchor: &str, zone: &str, question: &str) -> Run {
        self.root.write("anchor", anchor);
        let line = format!(
            "@127.0.0.1 -p {} -a anchor +root={zone} {question}",
            self.port
        );
        run(self.root.command("delv").args(line.split(' ')), "")
    }

    pub fn rndc(&self, command: &str) -> Run {
        run(
            self.root
                .command("rndc")
                .args(["-c", "etc/bind/rndc.conf", command]),
            "",
        )
    }
}
