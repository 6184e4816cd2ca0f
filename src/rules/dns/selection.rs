//! Which records are in a zone, and which zones are on a server.

use std::collections::BTreeMap;

use super::{DnsContext, DnsReporter, error_if};
use crate::kube::{Location, label};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::systems::Kind;
use crate::systems::bindy::dns::Name;
use crate::systems::bindy::spec::ServerRole;
use crate::systems::bindy::zones::{ALLOW_NAMESPACES, DnsZone, RecordObject, ServerId, Zones};
use crate::systems::bindy::{GROUP, TEACH_KUSTOMIZE};
use crate::wording::{did_you_mean, distance};
use crate::yaml::path;

rules! {
    /// A DNSZone that nothing will serve, because zones are not compiled and no operator is said to run.
    ///
    /// Compiling changes the Pods, so it must be asked for: pass `--compile-zones`, or set it in `strew.yaml`. If the
    /// Bindy operator runs, set `mode: operator` instead.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///  # file: strew.yaml
    /// +bindy:
    /// +  compileZones: true
    /// ```
    NOT_COMPILED = "dns-not-compiled", Warning;

    /// A record that no DNSZone selects.
    ///
    /// A zone takes the records that its `recordsFrom` selects, and only from its own namespace.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom:
    ///      - selector:
    ///          matchLabels: {zone: main}
    ///  ---
    ///  kind: ARecord
    ///  metadata:
    ///    name: www
    /// +  labels: {zone: main}
    ///  spec: {name: www, ipv4Addresses: [192.0.2.80]}
    /// ```
    NO_ZONE = "dns-record-in-no-zone", Warning;

    /// A record that two DNSZones select.
    ///
    /// It is compiled into both. Under the operator a record refers to one zone, and the two overwrite each other.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {matchLabels: {zone: com}}}]
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.org
    /// -  recordsFrom: [{selector: {}}]
    /// +  recordsFrom: [{selector: {matchLabels: {zone: org}}}]
    ///  ---
    ///  kind: ARecord
    ///  metadata: {name: www, labels: {zone: com}}
    ///  spec: {name: www, ipv4Addresses: [192.0.2.80]}
    /// ```
    TWO_ZONES = "dns-record-in-two-zones", Warning;

    /// A DNSZone that selects no server.
    ///
    /// `bind9InstancesFrom` matches the labels of Bind9Instances, not of Pods. A server in another namespace must allow
    /// the zone's in its annotation `bindy.firestoned.io/allow-zone-namespaces`. While zones are compiled and the input has
    /// servers, this is an error, and so is a `clusterRef` that names no cluster: the output would take the zone off them.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata: {name: edge}
    ///  spec:
    ///    primary: {replicas: 2}
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    bind9InstancesFrom:
    ///      - selector:
    /// -        matchLabels: {app: bind9}
    /// +        matchLabels: {bindy.firestoned.io/cluster: edge}
    ///  # file: strew.yaml
    ///  bindy: {compileZones: true}
    /// ```
    NO_SERVER = "dns-zone-on-no-server", Warning;

    /// A DNSZone that selects only secondaries.
    ///
    /// The operator fails such a zone.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata: {name: edge}
    ///  spec:
    ///    primary: {replicas: 1}
    ///    secondary: {replicas: 2}
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    bind9InstancesFrom:
    ///      - selector:
    /// -        matchLabels: {bindy.firestoned.io/role: secondary}
    /// +        matchLabels: {bindy.firestoned.io/cluster: edge}
    ///  # file: strew.yaml
    ///  bindy: {compileZones: true}
    /// ```
    NO_PRIMARY = "dns-zone-on-no-primary", Error;

    /// Two zones of one name, whatever its case.
    ///
    /// named exits if it is given both. On different servers this is a warning: the operator serves only the older one.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    /// -  zoneName: Example.com
    /// +  zoneName: example.org
    /// ```
    DUPLICATE = "dns-duplicate-zone", Error;
}

const ONE_HAS_NO_NAMESPACE: &str =
    "one of the two names no namespace: write it, or pass `--namespace`";

/// A kind that a newer operator may serve.
pub(super) fn unknown_kinds(model: &Model, findings: &mut Findings) {
    for (id, object) in model.target.objects() {
        if object.kind == Kind::Other && object.meant.is_none() && object.group() == GROUP {
            let message = format!(
                "nothing serves {}: strew cannot compile this kind",
                object.title()
            );
            findings
                .report(&NOT_COMPILED, id.at(path!["kind"]), message)
                .help("write it as a `Record` of `strew.dev/v1`, which can have any type");
        }
    }
}

pub(super) fn check(input: &DnsContext, reporter: &mut DnsReporter) {
    if input.options.generates() && !input.options.compiles() {
        not_compiled(input, reporter);
    } else {
        for zone in input
            .zones
            .declared
            .iter()
            .filter(|zone| !zone.has_invalid_selector())
        {
            servers(zone, input, reporter);
        }
    }
    records(input, reporter);
    duplicates(input, reporter);
}

fn not_compiled(input: &DnsContext, reporter: &mut DnsReporter) {
    let zones = input.zones.declared.iter().map(|zone| zone.object.id);
    // A zone speaks for its records. With no zone, the first record does.
    let mut ids: Vec<_> = zones.collect();
    if ids.is_empty() {
        ids.extend(input.zones.records.first().map(|record| record.id));
    }
    for id in ids {
        let title = reporter.findings.manifests[id].title();
        let message = format!("nothing serves {title}: zones are not compiled");
        (reporter.findings)
            .report(&NOT_COMPILED, id.at(path!["kind"]), message)
            .help("set `bindy: {compileZones: true}` in strew.yaml, or `bindy: {mode: operator}` if the Bindy operator runs");
    }
}

fn servers(zone: &DnsZone, input: &DnsContext, reporter: &mut DnsReporter) {
    let spec = &zone.object.spec;
    let field = match (&spec.instances_from, &spec.cluster_ref) {
        (None, Some(_)) => "clusterRef",
        _ => "bind9InstancesFrom",
    };
    let at = zone.object.at(path![field]);
    if input.options.compiles() && unknown_cluster(zone, input, reporter) {
        return;
    }
    let mut servers = zone.servers().map(|id| id.of(input.fleets).1).peekable();
    let Some(&first) = servers.peek() else {
        return no_server(zone, at, input, reporter);
    };
    if servers.all(|server| server.role != ServerRole::Primary) {
        let message = format!("{} selects no primary", zone.title());
        reporter
            .report(&NO_PRIMARY, at, message)
            .related(&first.at(), "it selects secondaries alone")
            .help("select the primaries too");
    }
}

fn no_server(zone: &DnsZone, at: Location, input: &DnsContext, reporter: &mut DnsReporter) {
    let (title, severity) = (zone.title(), error_if(input.options.compiles()));
    if let Some(withheld) = zone.chosen.first() {
        let (fleet, server) = withheld.id.of(input.fleets);
        let message = format!(
            "no server serves {title}: {} is in another namespace",
            fleet.title()
        );
        let help = match (&zone.object.namespace, fleet.namespace) {
            (Some(own), Some(_)) => format!(
                "move the zone there, or annotate that object with `{ALLOW_NAMESPACES}: \"{own}\"`"
            ),
            _ => ONE_HAS_NO_NAMESPACE.into(),
        };
        reporter
            .report_as(severity, &NO_SERVER, at, message)
            .related(
                &server.source().at(path!["metadata", "name"]),
                "it does not allow the zone's",
            )
            .help(help);
    } else if let Some(example) = nearest_server(zone, input) {
        let server = example.of(input.fleets).1;
        let labels = label::show(&server.instance_labels());
        reporter
            .report_as(
                severity,
                &NO_SERVER,
                at,
                format!("{title} selects no server"),
            )
            .related(&server.at(), "a server that it does not select")
            .help(format!(
                "select by the labels of the Bind9Instance; {} has {labels}",
                server.name
            ));
    } else if input.options.compiles() {
        // With the operator, the servers may well be deployed from elsewhere.
        reporter
            .report(
                &NO_SERVER,
                at,
                format!("no server serves {title}: the input has none"),
            )
            .help("add the file of its Bind9Cluster to the input");
    }
}

/// Returns whether `clusterRef` names none of the input's clusters.
fn unknown_cluster(zone: &DnsZone, input: &DnsContext, reporter: &mut DnsReporter) -> bool {
    let name = zone.object.spec.cluster_ref.as_deref().unwrap_or_default();
    let clusters = input.fleets.iter().filter_map(|fleet| fleet.cluster);
    if name.is_empty() || clusters.clone().any(|cluster| cluster.name == name) {
        return false;
    }
    let renamed = clusters.clone().find(|cluster| cluster.name.contains(name));
    let Some(nearest) =
        renamed.or_else(|| clusters.min_by_key(|cluster| distance(name, &cluster.name)))
    else {
        return false;
    };
    let help = match renamed {
        Some(_) => format!(
            "write `{}`; if kustomize renames the cluster, {TEACH_KUSTOMIZE}",
            nearest.name
        ),
        None => did_you_mean(&nearest.name),
    };
    let message = format!("there is no cluster `{name}` to serve {}", zone.title());
    reporter
        .report_as(
            Severity::Error,
            &NO_SERVER,
            zone.object.at(path!["clusterRef"]),
            message,
        )
        .related(&nearest.name_at(), "a cluster that there is")
        .help(help);
    true
}

fn nearest_server(zone: &DnsZone, input: &DnsContext) -> Option<ServerId> {
    let namespace = zone.object.namespace.as_deref();
    ServerId::all(input.fleets).min_by_key(|id| input.fleets[id.fleet].namespace != namespace)
}

fn records(input: &DnsContext, reporter: &mut DnsReporter) {
    let zones = input.zones;
    let mut first_zone: Vec<Option<&DnsZone>> = vec![None; zones.records.len()];
    for zone in &zones.declared {
        let mut shared = Vec::new();
        for &number in &zone.records {
            let first = *first_zone[number].get_or_insert(zone);
            if are_rivals(first, zone)
                && !first
                    .object
                    .spec
                    .zone_name
                    .eq_ignore_ascii_case(&zone.object.spec.zone_name)
            {
                shared.push((first, &zones.records[number]));
            }
        }
        // One selector that is too wide catches many records.
        if let Some((first, record)) = shared.first() {
            let title = reporter.findings.manifests[record.id].title();
            let more = match shared.len() - 1 {
                0 => String::new(),
                others => format!("; it shares {} records in all", others + 1),
            };
            let message = format!(
                "{} selects {title}, and so does {}{more}",
                zone.title(),
                first.title()
            );
            reporter
                .report(&TWO_ZONES, zone.object.at(path!["recordsFrom"]), message)
                .related(&first.object.at(path!["recordsFrom"]), "the other zone")
                .related(&record.id.at(path!["metadata", "labels"]), "the record")
                .help("narrow one of the selectors, or give each zone a record of its own");
        }
    }
    if zones.declared.iter().any(DnsZone::has_invalid_selector) {
        return;
    }
    for (record, zone) in zones.records.iter().zip(first_zone) {
        if zone.is_none() {
            in_no_zone(record, input, reporter);
        }
    }
}

/// Whether they are two objects that are applied together, not copies of one.
fn are_rivals(a: &DnsZone, b: &DnsZone) -> bool {
    let (a, b) = (&a.object, &b.object);
    (&a.namespace, &a.name) != (&b.namespace, &b.name)
        && a.scope.sees(b.scope)
        && b.scope.sees(a.scope)
}

fn in_no_zone(record: &RecordObject, input: &DnsContext, reporter: &mut DnsReporter) {
    let zones = &input.zones.declared;
    let near = zones
        .iter()
        .find(|zone| zone.object.namespace.as_deref() == record.namespace);
    let mut elsewhere = None;
    if near.is_none() && reporter.findings.may_search() {
        elsewhere = zones.iter().find(|zone| {
            let mut selectors = zone.record_selectors.iter();
            selectors.any(|selector| selector.matches(&record.labels))
        });
    }
    let (zone, note, help) = match (near, elsewhere) {
        (Some(zone), _) => (
            Some(zone),
            "this does not select it",
            "give the record the labels that its zone selects",
        ),
        (None, Some(zone)) if zone.object.namespace.is_none() || record.namespace.is_none() => {
            (Some(zone), "this would select it", ONE_HAS_NO_NAMESPACE)
        }
        (None, Some(zone)) => (
            Some(zone),
            "this would select it, but is in another namespace",
            "move the record into the zone's namespace",
        ),
        // With the operator, the zone may well be deployed from elsewhere.
        (None, None) if !input.options.compiles() => return,
        (None, None) => (
            None,
            "",
            "add its DNSZone to the input, in the same namespace",
        ),
    };
    let message = format!(
        "{} is in no zone",
        reporter.findings.manifests[record.id].title()
    );
    let draft = reporter
        .report(&NO_ZONE, record.id.at(path!["metadata", "name"]), message)
        .help(help);
    if let Some(zone) = zone {
        draft.related(&zone.object.at(path!["recordsFrom"]), note);
    }
}

/// A zone as its servers are told of it.
struct ZoneDeclaration<'a> {
    at: Location,
    servers: Vec<ServerId>,
    /// `None` for a zone that is declared by hand.
    object: Option<&'a DnsZone>,
}

fn declarations<'a>(zones: &'a Zones) -> BTreeMap<&'a Name, Vec<ZoneDeclaration<'a>>> {
    let mut by_apex = BTreeMap::<_, Vec<_>>::new();
    let primaries = zones
        .written
        .zones
        .iter()
        .map(|zone| (&zone.apex, &zone.declared_at, &zone.servers));
    let others = zones
        .written
        .others
        .iter()
        .map(|zone| (&zone.apex, &zone.declared_at, &zone.servers));
    for (apex, at, servers) in primaries.chain(others) {
        by_apex.entry(apex).or_default().push(ZoneDeclaration {
            at: at.clone(),
            servers: servers.clone(),
            object: None,
        });
    }
    for zone in &zones.declared {
        if let Some(contents) = &zone.contents {
            by_apex
                .entry(&contents.apex)
                .or_default()
                .push(ZoneDeclaration {
                    at: zone.object.at(path!["zoneName"]),
                    servers: zone.servers().collect(),
                    object: Some(zone),
                });
        }
    }
    by_apex
}

fn duplicates(input: &DnsContext, reporter: &mut DnsReporter) {
    // Until zones are compiled, a DNSZone may stand beside the hand-written zone that it is to replace.
    let is_served = input.options.compiles() || !input.options.generates();
    for (apex, all) in &declarations(input.zones) {
        for (index, later) in all.iter().enumerate() {
            let clashes = all[..index]
                .iter()
                .filter_map(|first| Some((clash(first, later, is_served)?, first)));
            let Some((severity, first)) = clashes.max_by_key(|(severity, _)| *severity) else {
                continue;
            };
            let (message, help) = if severity == Severity::Error {
                (
                    format!("the zone {apex} is declared twice on one server"),
                    "keep one of the two",
                )
            } else {
                (
                    format!("two DNSZones are named {apex}"),
                    "keep one, unless their servers are meant to answer differently",
                )
            };
            reporter
                .report_as(severity, &DUPLICATE, later.at.clone(), message)
                .related(&first.at, "first here")
                .help(help);
        }
    }
}

fn clash(
    first: &ZoneDeclaration,
    later: &ZoneDeclaration,
    objects_are_served: bool,
) -> Option<Severity> {
    let share_a_server = first
        .servers
        .iter()
        .any(|id| later.servers.binary_search(id).is_ok());
    match (first.object, later.object) {
        (Some(a), Some(b)) if !are_rivals(a, b) => None,
        (None, Some(_)) if !objects_are_served => None,
        _ if share_a_server => Some(Severity::Error),
        (Some(_), Some(_)) => Some(Severity::Warning),
        _ => None,
    }
}
