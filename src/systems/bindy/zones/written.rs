//! The zones that are declared by hand, in the ConfigMaps under `configMapRefs`.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::net::Ipv4Addr;

use rustc_hash::FxBuildHasher;

use super::ServerId;
use super::mounted::{ConfigMaps, Mounted, MountedFile};
use crate::kube::{Location, Unknown};
use crate::systems::bindy::dns::declarations::{self, ConfStatement};
use crate::systems::bindy::dns::{Fault, FaultKind, Name, Zone, name, zone_file};
use crate::systems::bindy::{Fleet, named};

#[derive(Default)]
pub struct WrittenZones {
    pub zones: Vec<WrittenZone>,
    pub others: Vec<OtherZone>,
    /// The files of declarations that cannot be read for an unknown value in them.
    pub with_placeholder: Vec<Location>,
    /// The `view` statements, whose zones are not read.
    pub views: Vec<Location>,
    pub faults: Vec<Fault>,
}

/// A zone of another type, such as a secondary, which has no file to judge.
pub struct OtherZone {
    pub apex: Name,
    pub declared_at: Location,
    pub servers: Vec<ServerId>,
}

/// A primary zone.
pub struct WrittenZone {
    pub apex: Name,
    pub declaration: ConfStatement,
    pub declared_at: Location,
    /// All of one fleet, and with the same files.
    pub servers: Vec<ServerId>,
    /// `None` if its file is not in the input.
    pub contents: Option<Zone>,
    /// The lines of its file that strew does not follow, each with what it is.
    pub unread: Vec<(Location, &'static str)>,
    /// Why its file is certainly not there.
    pub missing: Option<String>,
    pub is_in_read_only_folder: bool,
    /// The user's own options, which strew does not read, may define policies or loosen named's checks.
    pub has_own_options: bool,
    /// The policies that are defined beside it.
    pub policies: Vec<String>,
    /// A hash of what its records do not show: its declaration, and its file if that was only partly read.
    pub fingerprint: u64,
}

impl WrittenZones {
    pub(super) fn read(config_maps: &ConfigMaps, fleets: &[Fleet]) -> Self {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for id in ServerId::all(fleets) {
            let server = id.of(fleets).1;
            if server.setting(|pod| &pod.config_map_refs).is_none() {
                continue;
            }
            let own = server.instance.filter(|instance| {
                let pod = &instance.spec.pod;
                pod.config_map_refs.is_some()
                    || pod.volumes.is_some()
                    || pod.volume_mounts.is_some()
            });
            alike
                .entry((id.fleet, own.map(|instance| instance.id)))
                .or_default()
                .push(id);
        }
        let mut written = Self::default();
        for servers in alike.values() {
            let (fleet, server) = servers[0].of(fleets);
            let mounted = Mounted {
                config_maps,
                fleet,
                server,
            };
            written.add_servers(&mounted, servers);
        }
        written
    }

    fn add_servers(&mut self, mounted: &Mounted, servers: &[ServerId]) {
        let Some(refs) = mounted.server.setting(|pod| &pod.config_map_refs) else {
            return;
        };
        let mut statements = Vec::new();
        for (key, name) in [
            (named::CONF, &refs.named_conf),
            (named::ZONES, &refs.named_conf_zones),
        ] {
            if let Some(name) = name
                && let MountedFile::Text(text, at) =
                    mounted.config_maps.key(mounted.fleet, name, key)
            {
                statements.extend(self.statements(text, &at));
            }
        }
        let includes = defined(&statements, &["include"]);
        let has_own_options =
            refs.replaces_options() || includes.iter().any(|path| !path.ends_with(".key"));
        let policies = defined(&statements, &["dnssec-policy"]);
        let server_lists = defined(&statements, &SERVER_LISTS);
        let lists = (!has_own_options).then_some(&server_lists[..]);

        for (declaration, declared_at) in statements {
            if declaration.is("view") && !self.views.contains(&declared_at) {
                self.views.push(declared_at.clone());
            }
            let Some(apex) = zone_name(&declaration) else {
                continue;
            };
            if let Some((statement, why, help)) = slip(&declaration, lists) {
                let mut file = declared_at.clone();
                file.path.pop();
                self.refuse(file.then(statement.line), &why, help);
            }
            let servers = servers.to_vec();
            if !is_primary(&declaration) {
                self.others.push(OtherZone {
                    apex,
                    declared_at,
                    servers,
                });
                continue;
            }
            let mut zone = WrittenZone {
                apex,
                fingerprint: FxBuildHasher.hash_one(declaration.all_words()),
                declaration,
                declared_at,
                servers,
                contents: None,
                unread: Vec::new(),
                missing: None,
                is_in_read_only_folder: false,
                has_own_options,
                policies: policies.clone(),
            };
            self.faults.extend(zone.load(mounted));
            self.zones.push(zone);
        }
    }

    fn refuse(&mut self, at: Location, why: &str, help: &str) {
        let message = format!("named does not start: {why}");
        self.faults.push(FaultKind::Syntax.at(at, message, help));
    }

    fn statements(&mut self, text: &str, at: &Location) -> Vec<(ConfStatement, Location)> {
        match declarations::read(text) {
            // A placeholder's braces read as a block.
            _ if Unknown::marks(text) => {
                self.with_placeholder.push(at.clone());
                Vec::new()
            }
            Ok(statements) => statements
                .into_iter()
                .map(|statement| (statement.clone(), at.then(statement.line)))
                .collect(),
            Err((line, why)) => {
                let help = "end each statement with `;`, also after a `}`";
                self.refuse(at.then(line), why, help);
                Vec::new()
            }
        }
    }
}

/// The keywords of a list of servers, at the top or within a zone.
const SERVER_LISTS: [&str; 3] = ["primaries", "masters", "remote-servers"];

/// The values of the statements with one of these keywords.
fn defined(statements: &[(ConfStatement, Location)], keywords: &[&str]) -> Vec<String> {
    let named = statements.iter().filter(|(own, _)| own.is_any(keywords));
    named
        .filter_map(|(own, _)| own.value().map(String::from))
        .collect()
}

/// `None` unless it declares a zone of the class IN.
fn zone_name(statement: &ConfStatement) -> Option<Name> {
    let is_internet = statement
        .words
        .get(2)
        .is_none_or(|class| class.eq_ignore_ascii_case("in"));
    if !statement.is("zone") || !is_internet {
        return None;
    }
    name::absolute(statement.value()?).ok()
}

fn is_primary(zone: &ConfStatement) -> bool {
    let kind = zone.option("type").unwrap_or_default();
    kind.eq_ignore_ascii_case("primary") || kind.eq_ignore_ascii_case("master")
}

/// The first thing in a zone's declaration with which named does not start, with the cause and the help. `lists` are
/// the names of all lists of servers, if they are known.
fn slip<'a>(
    zone: &'a ConfStatement,
    lists: Option<&[String]>,
) -> Option<(&'a ConfStatement, String, &'static str)> {
    for option in &zone.block {
        if option.is_any(&["type", "file", "notify"]) && option.words.len() > 2 {
            let why = "a `;` is missing".into();
            return Some((option, why, "end each statement with `;`"));
        }
    }
    if is_primary(zone) && zone.find(&["file", "database", "dlz"]).is_none() {
        let why = "this primary zone has no `file`".into();
        return Some((zone, why, "name its zone file"));
    }
    let (lists, mut primaries) = (lists?, zone.find(&SERVER_LISTS)?.block.iter());
    let host = primaries.find(|server| {
        let is_address =
            server.keyword().contains(':') || server.keyword().parse::<Ipv4Addr>().is_ok();
        !is_address && !lists.iter().any(|name| server.is(name))
    })?;
    let why = format!("`{}` is not an address", host.keyword());
    let help = "write the primary's fixed IP address: named looks no name up";
    Some((host, why, help))
}

impl WrittenZone {
    fn load(&mut self, mounted: &Mounted) -> Vec<Fault> {
        let file = self.declaration.option("file");
        // The user's own options may move the working folder.
        let Some(path) = file.filter(|path| path.starts_with('/') || !self.has_own_options) else {
            return Vec::new();
        };
        self.is_in_read_only_folder = mounted.is_in_read_only_folder(path);
        match mounted.file(path) {
            MountedFile::Text(text, at) => {
                let read = zone_file::read(&self.apex, (text, at), None, &|path| match mounted
                    .file(path)
                {
                    MountedFile::Text(text, at) => Some((text, at)),
                    MountedFile::Absent(_) | MountedFile::Unknown => None,
                });
                let contents = Zone::new(self.apex.clone(), read.records, read.is_partial);
                self.unread = read.unread;
                if contents.is_partial {
                    self.fingerprint = FxBuildHasher.hash_one((self.fingerprint, text));
                }
                self.contents = Some(contents);
                return read.faults;
            }
            MountedFile::Absent(why) => {
                self.missing = Some(format!("{path} does not exist: {why}"))
            }
            MountedFile::Unknown => {}
        }
        Vec::new()
    }

    /// The policy that signs it.
    pub fn policy(&self) -> Option<&str> {
        self.declaration
            .option("dnssec-policy")
            .filter(|name| *name != "none")
    }

    pub fn allows_transfers(&self, fleet: &Fleet) -> bool {
        match self.declaration.find(&["allow-transfer"]) {
            Some(list) => list.block.iter().any(|entry| !entry.is("none")),
            None => fleet.allows_transfers(),
        }
    }
}
