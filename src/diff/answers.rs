//! The DNS answers that change, and what keeps a changed zone from being served.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{EffectGate, Impact, Sides, TargetPair};
use crate::kube::ObjectId;
use crate::model::Model;
use crate::systems::bindy::dns::{Lookup, Name, Record, Rtype, Zone, distinct, name, type_name};
use crate::systems::bindy::spec::Signing;
use crate::systems::bindy::zones::{DnsZone, ServerId, SigningPolicy, WrittenZone};
use crate::systems::bindy::{Fleet, Server};
use crate::systems::{Kind, System};

/// The records of one name and type.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AnswerChange {
    pub target: Option<String>,
    pub zone: String,
    /// With its final dot.
    pub name: String,
    #[serde(rename = "type")]
    pub rtype: String,
    /// Null if there were none.
    pub before: Option<DnsAnswer>,
    pub after: Option<DnsAnswer>,
    /// The servers whose answer changes, if they are not all of the zone's.
    pub only_on: Vec<String>,
    /// Whether the question now goes unanswered: no alias, wildcard or delegation takes the records' place.
    pub is_lost: bool,
}

/// A zone whose signing starts, stops, or goes on with other keys.
#[derive(PartialEq, Serialize, JsonSchema)]
pub struct SigningChange {
    pub target: Option<String>,
    pub zone: String,
    /// Null if it was not signed.
    pub before: Option<ZoneKeys>,
    pub after: Option<ZoneKeys>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub struct ZoneKeys {
    /// As `NAMESPACE/NAME`. Null if each Pod makes its own keys.
    pub secret: Option<String>,
    /// Its number. Null under a policy that strew does not generate.
    pub algorithm: Option<u8>,
}

impl ZoneKeys {
    fn of(fleet: &Fleet, server: &Server, signing: Option<&Signing>) -> Self {
        let namespace = fleet.namespace.unwrap_or_default();
        Self {
            secret: server
                .key_secret()
                .map(|name| format!("{namespace}/{name}")),
            algorithm: signing.and_then(Signing::algorithm_number),
        }
    }

    fn of_written(zone: &WrittenZone, fleets: &[Fleet]) -> Option<Self> {
        let (policy, (fleet, server)) = (zone.policy()?, zone.servers[0].of(fleets));
        let signing = fleet
            .signing()
            .filter(|signing| signing.policy_name() == policy);
        Some(Self::of(fleet, server, signing))
    }

    /// Servers that disagree on the keys are a finding, so the first stands for all.
    fn of_declared(zone: &DnsZone, fleets: &[Fleet]) -> Option<Self> {
        let (fleet, server) = zone.servers().next()?.of(fleets);
        match zone.policy_on(fleet) {
            SigningPolicy::Unsigned => None,
            SigningPolicy::Signed(signing) => Some(Self::of(fleet, server, Some(signing))),
            SigningPolicy::Undefined(_) => Some(Self::of(fleet, server, None)),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Answer")]
pub struct DnsAnswer {
    pub ttl: u32,
    /// Each as in a zone file.
    pub data: Vec<String>,
}

/// A changed zone that outside secondaries may transfer, whose serial did not rise.
#[derive(PartialEq, Serialize, JsonSchema)]
pub struct StaleSerial {
    pub target: Option<String>,
    pub zone: String,
    pub before: u32,
    pub after: u32,
    /// Whether the zone is compiled. If so, `diff` exits 1.
    pub compiled: bool,
}

/// A changed hand-written zone, whose servers do not restart and so do not read it.
#[derive(Serialize, JsonSchema)]
pub struct NotLoaded {
    pub target: Option<String>,
    pub zone: String,
    pub servers: Vec<String>,
}

/// The same on both sides of the change.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ServerName {
    folder: Option<String>,
    namespace: String,
    /// Empty for the operator's servers, if they are not in the input.
    name: String,
}

impl ServerName {
    fn all(
        ids: impl Iterator<Item = ServerId>,
        fleets: &[Fleet],
        folders: &FxHashMap<ObjectId, String>,
    ) -> Vec<Self> {
        let servers = ids.map(|id| id.of(fleets));
        Vec::from_iter(servers.map(|(fleet, server)| Self {
            folder: folders.get(&server.source()).cloned(),
            namespace: fleet.namespace.unwrap_or_default().into(),
            name: server.name.clone(),
        }))
    }
}

struct Served<'a> {
    /// `None` if it is not in the input, or cannot be rendered.
    contents: Option<&'a Zone>,
    written: Option<&'a WrittenZone>,
    is_transferred: bool,
    keys: Option<ZoneKeys>,
}

impl Served<'_> {
    fn is_unsure(&self) -> bool {
        self.written.is_some() && self.contents.is_none_or(|zone| zone.is_partial)
    }
}

/// One side of a scope.
#[derive(Default)]
struct ZoneSide<'a> {
    servers: BTreeSet<ServerName>,
    zones: Vec<Served<'a>>,
    /// Positions in `zones`.
    by_apex: BTreeMap<&'a Name, BTreeMap<ServerName, usize>>,
}

impl<'a> ZoneSide<'a> {
    fn new(
        model: &'a Model,
        folders: &FxHashMap<ObjectId, String>,
        broken: &BTreeSet<ObjectId>,
    ) -> Self {
        let options = &model.config.bindy;
        let fleets = model.bindy.fleets(options).0;

        let mut side = Self {
            servers: BTreeSet::from_iter(ServerName::all(ServerId::all(&fleets), &fleets, folders)),
            ..Self::default()
        };
        for zone in &model.zones.written.zones {
            let served = Served {
                contents: zone.contents.as_ref(),
                written: Some(zone),
                is_transferred: zone.allows_transfers(&fleets[zone.servers[0].fleet]),
                keys: ZoneKeys::of_written(zone, &fleets),
            };
            let servers = ServerName::all(zone.servers.iter().copied(), &fleets, folders);
            side.add(&zone.apex, served, servers);
        }
        if options.generates() && !options.compiles() {
            return side;
        }
        for zone in &model.zones.declared {
            let Some(contents) = &zone.contents else {
                continue;
            };
            let mut servers = ServerName::all(zone.servers(), &fleets, folders);
            if servers.is_empty() && fleets.is_empty() && !options.generates() {
                let folder = folders.get(&zone.object.id).cloned();
                servers.push(ServerName {
                    folder,
                    ..ServerName::default()
                });
            }
            let is_broken = !broken.is_empty() && !zone.sources(&model.zones).is_disjoint(broken);
            let served = Served {
                contents: (!is_broken).then_some(contents),
                written: None,
                // The operator raises the serial itself.
                is_transferred: options.compiles()
                    && zone.servers().any(|id| fleets[id.fleet].allows_transfers()),
                keys: ZoneKeys::of_declared(zone, &fleets),
            };
            side.add(&contents.apex, served, servers);
        }
        side
    }

    fn add(&mut self, apex: &'a Name, zone: Served<'a>, servers: Vec<ServerName>) {
        let at = self.zones.len();
        for server in servers {
            self.by_apex.entry(apex).or_default().insert(server, at);
        }
        self.zones.push(zone);
    }
}

/// `broken` are the objects with errors that stop `render`. `impact` must have the restarts already.
pub(super) fn compare(scope: &TargetPair, broken: &Sides<BTreeSet<ObjectId>>, impact: &mut Impact) {
    let models = scope.models.each();
    if scope.blind.bindy {
        return;
    }
    not_read(scope, impact);
    if models.base.zones.is_empty() && models.head.zones.is_empty() {
        return;
    }
    not_compiled(scope, impact);
    let sides = (models.zip(scope.pairing.0.each()).zip(broken.each()))
        .map(|((model, folders), broken)| ZoneSide::new(model, folders, broken));
    let Sides { base, head } = &sides;
    let staying = base.servers.intersection(&head.servers).collect();
    for apex in BTreeSet::from_iter(base.by_apex.keys().chain(head.by_apex.keys())) {
        let groups = group_servers(apex, sides.each());
        for (&(folder, base, head), servers) in &groups {
            let positions = Sides { base, head };
            let change = ZoneChange {
                target: folder.clone().or(scope.target.clone()),
                apex,
                zones: Sides::from_fn(|side| Some(&sides[side].zones[positions[side]?])),
                servers,
                is_on_all: groups.keys().filter(|(other, ..)| *other == folder).count() == 1,
                staying: &staying,
            };
            change.report(impact);
        }
    }
}

/// Nothing serves such objects here, but an operator that the configuration does not mention may.
fn not_compiled(scope: &TargetPair, impact: &mut Impact) {
    let options = &scope.models.head.config.bindy;
    if options.generates()
        && !options.compiles()
        && scope.changes_any(|object| object.kind.system() == System::Zones)
    {
        let why = "nothing serves them without `--compile-zones` or `--bindy operator`";
        impact.cannot("the answers of DNSZones", why);
    }
}

/// Declarations that cannot be read may name the zone in any ConfigMap.
fn not_read(scope: &TargetPair, impact: &mut Impact) {
    let written = scope.models.each().map(|model| &model.zones.written);
    let why = if written.any(|zones| !zones.with_placeholder.is_empty()) {
        "their declarations hold a `${...}` whose value is not known; give it under `build.variables` in strew.yaml"
    } else if written.any(|zones| !zones.views.is_empty()) {
        "strew does not follow a `view`"
    } else {
        return;
    };
    if scope.changes_any(|object| object.kind == Kind::ConfigMap) {
        impact.cannot_tell(&[EffectGate::Dns], "the answers of hand-written zones", why);
    }
}

/// A folder, and the zone's position on each side.
type Versions<'a> = (&'a Option<String>, Option<usize>, Option<usize>);

/// The servers of a zone, by which version of it they have before and after.
fn group_servers<'a>(
    apex: &Name,
    sides: Sides<&'a ZoneSide>,
) -> BTreeMap<Versions<'a>, Vec<&'a ServerName>> {
    let served = sides.map(|side| side.by_apex.get(apex));
    let servers = BTreeSet::from_iter(served.both().into_iter().flatten().flat_map(BTreeMap::keys));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let (mut came, mut went) = (Vec::new(), Vec::new());
    for server in servers {
        match served.map(|side| side?.get(server).copied()).both() {
            [None, Some(head)] if !sides.base.servers.contains(server) => came.push((server, head)),
            [Some(base), None] if !sides.head.servers.contains(server) => went.push((server, base)),
            [base, head] => groups
                .entry((&server.folder, base, head))
                .or_default()
                .push(server),
        }
    }
    // A server that comes or goes changes no answer while a sibling stays.
    let settled: BTreeSet<_> = groups.keys().map(|(folder, ..)| *folder).collect();
    came.retain(|(server, _)| !settled.contains(&server.folder));
    went.retain(|(server, _)| !settled.contains(&server.folder));
    for (server, head) in &came {
        let replaced = went.iter().find(|(old, _)| old.folder == server.folder);
        let key = (&server.folder, replaced.map(|(_, base)| *base), Some(*head));
        groups.entry(key).or_default().push(*server);
    }
    for (server, base) in went {
        if came.iter().all(|(new, _)| new.folder != server.folder) {
            let key = (&server.folder, Some(base), None);
            groups.entry(key).or_default().push(server);
        }
    }
    groups
}

struct ZoneChange<'a> {
    target: Option<String>,
    apex: &'a Name,
    /// `None` on a side where these servers do not have it.
    zones: Sides<Option<&'a Served<'a>>>,
    servers: &'a [&'a ServerName],
    is_on_all: bool,
    /// The servers that run both before and after the change.
    staying: &'a BTreeSet<&'a ServerName>,
}

impl ZoneChange<'_> {
    fn report(&self, impact: &mut Impact) {
        let written = self.zones.map(|zone| zone?.written);
        let is_rewritten = written.map(|zone| Some(zone?.fingerprint)).differ();
        let present = Vec::from_iter(self.zones.both().into_iter().flatten());
        let is_known = present.iter().all(|zone| zone.contents.is_some());
        let has_changed = is_known && self.answers(impact);
        if is_rewritten && present.iter().any(|zone| zone.is_unsure()) {
            let why = "its file is not in the input, or has lines that strew does not read";
            impact.cannot(format!("all the answers of the zone {}", self.apex), why);
        }
        self.signing(impact);
        if has_changed {
            self.serial(impact);
        }
        if is_rewritten || (has_changed && written.head.is_some()) {
            self.not_loaded(impact);
        }
    }

    /// Returns whether any differs.
    fn answers(&self, impact: &mut Impact) -> bool {
        let zones = self.zones.map(|zone| zone?.contents);
        let Sides { mut base, head } = zones.map(answers_of);
        if let [Some(before), Some(after)] = zones.both() {
            base.extend(answered_by_wildcard(before, after));
        }
        let mut only_on = Vec::new();
        if !self.is_on_all {
            only_on.extend(self.servers.iter().map(|server| server.name.clone()));
        }
        let questions: BTreeSet<_> = base.keys().chain(head.keys()).collect();
        let mut has_changed = false;
        for question in questions {
            let (before, after) = (base.get(question), head.get(question));

            if before != after {
                has_changed = true;
                impact.answers.push(AnswerChange {
                    target: self.target.clone(),
                    zone: self.apex.to_string(),
                    name: question.0.fmt_with_dot().to_string(),
                    rtype: type_name(question.1),
                    before: before.cloned(),
                    after: after.cloned(),
                    only_on: only_on.clone(),
                    is_lost: after.is_none()
                        && !zones
                            .head
                            .is_some_and(|zone| answers(zone, &question.0, question.1)),
                });
            }
        }
        has_changed
    }

    fn signing(&self, impact: &mut Impact) {
        let [Some(before), Some(after)] = self.zones.both() else {
            return;
        };
        let change = SigningChange {
            target: self.target.clone(),
            zone: self.apex.to_string(),
            before: before.keys.clone(),
            after: after.keys.clone(),
        };
        if before.keys != after.keys && impact.signing.iter().all(|known| known.effect != change) {
            impact.signing.push(change);
        }
    }

    fn serial(&self, impact: &mut Impact) {
        let serials = self.zones.map(|zone| {
            let zone = zone.filter(|zone| zone.is_transferred)?;
            Some(zone.contents?.soa()?.0.serial())
        });
        let [Some(before), Some(after)] = serials.both() else {
            return;
        };
        // Serials wrap around, so one that leaps by more than half their range looks lower.
        if after > before {
            return;
        }
        let stale = StaleSerial {
            target: self.target.clone(),
            zone: self.apex.to_string(),
            before: before.into_int(),
            after: after.into_int(),
            compiled: self.zones.head.is_some_and(|zone| zone.written.is_none()),
        };
        if impact.serials.iter().all(|known| known.effect != stale) {
            impact.serials.push(stale);
        }
    }

    fn not_loaded(&self, impact: &mut Impact) {
        let mut unaware = self.servers.to_vec();
        unaware.retain(|server| self.staying.contains(*server));
        for restarted in impact.restarts.iter().map(|restart| &restart.object) {
            if restarted.target == self.target {
                unaware.retain(|server| {
                    (&server.namespace, &server.name) != (&restarted.namespace, &restarted.name)
                });
            }
        }
        let servers = Vec::from_iter(unaware.iter().map(|server| server.name.clone()));
        if !servers.is_empty() {
            impact.not_loaded.push(NotLoaded {
                target: self.target.clone(),
                zone: self.apex.to_string(),
                servers,
            });
        }
    }
}

type Answers = BTreeMap<(Name, Rtype), DnsAnswer>;

impl DnsAnswer {
    fn of(set: &[Record]) -> Self {
        Self {
            ttl: set[0].ttl,
            data: distinct(set)
                .map(|record| record.data.to_string())
                .collect(),
        }
    }
}

fn answers_of(zone: Option<&Zone>) -> Answers {
    let sets = zone.into_iter().flat_map(Zone::sets);
    sets.map(|set| ((set[0].owner.clone(), set[0].rtype()), DnsAnswer::of(set)))
        .collect()
}

/// What a wildcard answered for the hosts that exist only after the change, which takes them out of its reach.
fn answered_by_wildcard(before: &Zone, after: &Zone) -> Answers {
    let mut hidden = Answers::new();
    for node in after
        .nodes()
        .filter(|node| before.at(&node[0].owner).is_empty())
    {
        let names = name::lineage(&node[0].owner).take_while(|above| before.holds(above));
        for host in names.filter(|host| name::is_host(host) && before.at(host).is_empty()) {
            let Lookup::Found(records) = before.look_up(&host) else {
                continue;
            };
            for set in records.chunk_by(|a, b| a.rtype() == b.rtype()) {
                hidden.insert((host.clone(), set[0].rtype()), DnsAnswer::of(set));
            }
        }
    }
    hidden
}

/// Whether a client that asks gets records, or is sent on.
fn answers(zone: &Zone, name: &Name, rtype: Rtype) -> bool {
    match zone.look_up(name) {
        Lookup::Found(records) => records.iter().any(|record| {
            [rtype, Rtype::CNAME].contains(&record.rtype())
                || (rtype == Rtype::CNAME && record.is_address())
        }),
        // The DS records of a delegation are this zone's to answer.
        Lookup::Referred => rtype != Rtype::DS,
        Lookup::Nothing => false,
    }
}

impl std::fmt::Display for DnsAnswer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} (TTL {})", self.data.join(", "), self.ttl)
    }
}
