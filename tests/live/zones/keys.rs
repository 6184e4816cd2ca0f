//! DNSSEC keys that are made and rolled by the manual's own commands.

use serde_json::{Value, json};

use super::{COMPILE, cluster, record, servers, zone};
use crate::harness::{Nameserver, merged, render, yaml};
use crate::support::{Sandbox, project, run};

pub const ZONE: &str = "example.test";

/// The block of docs/zones.md that starts with this comment.
pub fn commands(title: &str) -> String {
    let manual = std::fs::read_to_string(project("docs/zones.md")).unwrap();
    let (_, rest) = manual.split_once(&format!("```sh\n# {title}\n")).unwrap();
    rest.split("```").next().unwrap().into()
}

/// A folder of keys, and the shell that a person works in.
pub struct Keys {
    folder: Sandbox,
    /// Each that was printed, in order.
    pub ds_records: Vec<String>,
}

impl Keys {
    /// The first keys, by the manual's commands as `edit` leaves them.
    pub fn make(edit: impl Fn(&str) -> String) -> Self {
        let mut keys = Self {
            folder: Sandbox::with(&[("variables", "")]),
            ds_records: Vec::new(),
        };
        keys.run(&edit(&commands("Make the first keys")).replace("$(mktemp -d)", "."));
        keys
    }

    pub fn run(&mut self, script: &str) {
        let script =
            format!(". ./variables\n{script}\necho \"ksk=$ksk zsk=$zsk new=$new\" >variables");
        let printed = run(self.folder.command("sh").args(["-ec", &script]), "").expect(0);
        let records = printed.stdout.lines().filter(|line| line.contains(" DS "));
        self.ds_records.extend(records.map(String::from));
    }

    /// The tag of the key that a shell variable names.
    pub fn tag(&self, variable: &str) -> u16 {
        let variables = self.folder.read("variables");
        let mut assignments = variables.split_whitespace();
        let own = assignments.find(|word| word.starts_with(variable)).unwrap();
        own.rsplit('+').next().unwrap().parse().unwrap()
    }

    /// The Secret as the manual stores it.
    pub fn secret(&self) -> Value {
        let script = commands("Store the keys").replace("kubectl ", "true ");
        run(self.folder.command("sh").args(["-ec", &script]), "").expect(0);
        let mut secret = yaml("{apiVersion: v1, kind: Secret, metadata: {namespace: dns}}");
        secret["metadata"]["name"] = "bindy-dnssec-keys".into();
        for name in self.folder.list("secret") {
            assert!(!name.contains('+'), "a Secret cannot hold {name}");
            secret["stringData"][&name] = self.folder.read(&format!("secret/{name}")).into();
        }
        secret
    }

    /// For a validator that trusts the DS records at these positions, and nothing else.
    pub fn anchor(&self, positions: &[usize]) -> String {
        let mut anchors = String::new();
        for position in positions {
            let fields: Vec<_> = self.ds_records[*position].split_whitespace().collect();
            let [owner, "IN", "DS", tag, algorithm, digest_type, digest] = fields[..] else {
                panic!("no DS record: {fields:?}");
            };
            anchors += &format!("{owner} static-ds {tag} {algorithm} {digest_type} \"{digest}\"; ");
        }
        format!("trust-anchors {{ {anchors}}};")
    }

    /// Servers that sign `ZONE`, which has hosts from `h0` on, and leave `plain.test` unsigned.
    pub fn servers(&self, options: &str, hosts: usize) -> Vec<Nameserver> {
        let mut plain = zone("plain.test");
        plain["spec"]["dnssecPolicy"] = "none".into();
        let mut objects = vec![signing_cluster(options), zone(ZONE), plain, self.secret()];
        for number in 0..hosts {
            let spec = json!({"name": format!("h{number}"), "ipv4Addresses": ["192.0.2.1"]});
            objects.push(record(ZONE, number, "A", spec));
        }
        servers(&render(&objects, COMPILE))
    }
}

pub fn signing_cluster(options: &str) -> Value {
    let signing = yaml("{enabled: true, keysFrom: {secretRef: {name: bindy-dnssec-keys}}}");
    cluster(&json!({"global": {"dnssec": {"signing": merged(&signing, &yaml(options))}}}))
}
