//! Cells that can never be placed on, and objects that the hub never sees.

use rustc_hash::FxHashMap;

use super::subjects::untrusted;
use crate::kube::ObjectId;
use crate::manifests::Object;
use crate::model::Model;
use crate::rules::Findings;
use crate::rules::stray_keys::stray_key;
use crate::systems::cellcast::spec::TrustProvider;
use crate::systems::cellcast::{Cell, Hub, Registry, record_name};
use crate::systems::{Kind, System};
use crate::wording::{did_you_mean, nearest};
use crate::yaml::path;

rules! {
    /// A cellcast object with no `spec`.
    ///
    /// The API server admits it, and it does nothing.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    /// +spec:
    /// +  subjects:
    /// +    - issuer: https://oidc.example
    /// +      subject: deployer
    /// +  permittedCells:
    /// +    matchLabels:
    /// +      env: dev
    /// ```
    NO_SPEC = "policy-no-spec", Warning;

    /// A cellcast object outside the hub's namespace.
    ///
    /// The hub reads one namespace. Without hub settings this is reported only when other objects are in
    /// `cellcast-system`.
    ///
    /// ```diff
    ///  kind: TrustConfig
    ///  metadata:
    ///    name: one
    /// -  namespace: apps
    /// +  namespace: hub
    ///  # file: strew.yaml
    ///  hub:
    ///    namespace: hub
    /// ```
    OUTSIDE = "policy-outside-hub-namespace", Warning;

    /// A flag with which the hub refuses to start.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      spec:
    ///        containers:
    ///          - image: cellcast-hub
    /// -          args: [--token-max-ttl=5m]
    /// +          args: [--token-max-ttl=15m]
    /// ```
    HUB_FLAG = "policy-hub-flag", Error;

    /// A cell with no `reporter`.
    ///
    /// Nobody may report its capacity, so it is never placed on.
    ///
    /// ```diff
    ///  kind: Cluster
    ///  spec:
    ///    endpoint: https://one.example
    ///    provider: eks
    ///    trustConfigRef:
    ///      name: one
    /// +  reporter:
    /// +    issuer: https://oidc.one.example
    /// +    subject: agent
    /// ```
    NO_REPORTER = "cell-no-reporter", Warning;

    /// A reporter whose issuer the hub does not verify.
    ///
    /// Its reports get 401, so the cell is never placed on. AKS issuers end in a slash; GitHub's does not.
    ///
    /// ```diff
    ///  kind: Cluster
    ///  spec:
    ///    endpoint: https://one.example
    ///    provider: aks
    ///    trustConfigRef:
    ///      name: one
    ///    reporter:
    /// -    issuer: https://oidc.one.example
    /// +    issuer: https://oidc.one.example/
    ///      subject: agent
    ///  # file: strew.yaml
    ///  hub:
    ///    issuers:
    ///      - url: https://oidc.one.example/
    ///        provider: generic
    /// ```
    REPORTER_NOT_TRUSTED = "cell-reporter-not-trusted", Warning;

    /// Two cells with the same reporter.
    ///
    /// Either agent can report for the other cell. Stock kubeadm and kind clusters all share one issuer.
    ///
    /// ```diff
    ///  kind: Cluster
    ///  spec:
    ///    endpoint: https://one.example
    ///    provider: eks
    ///    trustConfigRef:
    ///      name: t
    ///    reporter:
    ///      issuer: https://one.example
    ///      subject: agent
    ///  ---
    ///  kind: Cluster
    ///  spec:
    ///    endpoint: https://two.example
    ///    provider: eks
    ///    trustConfigRef:
    ///      name: t
    ///    reporter:
    /// -    issuer: https://one.example
    /// +    issuer: https://two.example
    ///      subject: agent
    /// ```
    SHARED_REPORTER = "cell-shared-reporter", Warning;

    /// A cell whose TrustConfig is missing, or uses the aws provider.
    ///
    /// The cell can be chosen, and then no credential is minted and no other cell is tried. A missing one is reported
    /// only when the input has some TrustConfig.
    ///
    /// ```diff
    ///  kind: Cluster
    ///  spec:
    ///    endpoint: https://one.example
    ///    provider: eks
    ///    trustConfigRef:
    ///      name: one
    ///  ---
    ///  kind: TrustConfig
    ///  metadata:
    ///    name: one
    ///  spec:
    /// -  provider: aws
    /// +  provider: kubernetes
    ///    credentialSource:
    ///      inCluster: true
    /// +  kubernetes:
    /// +    serviceAccountName: deployer
    /// +    namespace: apps
    /// ```
    CANNOT_MINT = "cell-cannot-mint", Warning;

    /// A WorkloadPlacement with a name of its own choosing.
    ///
    /// The hub looks a record up by a hash of its policy and workload, and ignores any other.
    ///
    /// ```diff
    ///  kind: WorkloadPlacement
    ///  metadata:
    /// -  name: ledger-api
    /// +  name: wp-463476d2bb42490f1c1822eeca7e0770
    ///  spec:
    ///    policy: ledger
    ///    workload: ledger-api
    ///    cell: one
    ///    lastPlacedAt: "2026-10-01T12:00:00Z"
    /// ```
    RECORD_NAME = "cell-record-ignored", Warning;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    without_spec(model, findings);
    outside_namespace(model, findings);
    for (at, why) in &model.hub_faults {
        let message = format!("the hub refuses to start: {why}");
        findings
            .report(&HUB_FLAG, at.clone(), message)
            .help("correct the flag, or the chart value that it comes from");
    }
    for registry in &model.registries {
        cells(registry, findings);
        records(registry, findings);
    }
}

fn ours<'a>(model: &Model<'a>) -> impl Iterator<Item = (ObjectId, &'a Object)> {
    let objects = model.target.objects();
    objects.filter(|(_, object)| object.kind.system() == System::Cellcast)
}

fn without_spec(model: &Model, findings: &mut Findings) {
    for (id, object) in ours(model) {
        // Any other key is a misspelt `spec`, which the schema reports. So it does a record with none.
        let stray = stray_key(&object.root, &["apiVersion", "kind", "metadata", "status"]);
        if stray.is_none() && object.kind != Kind::WorkloadPlacement {
            let message = format!("{} has no `spec`, so it does nothing", object.title());
            findings
                .report(&NO_SPEC, id.at(path!["metadata", "name"]), message)
                .help("add one, or remove the object");
        }
    }
}

fn outside_namespace(model: &Model, findings: &mut Findings) {
    let hub = &model.registry().hub;
    // Any other namespace of a hub that is not known is only a guess.
    if !hub.known && hub.namespace != Hub::default().namespace {
        return;
    }
    for (id, object) in ours(model) {
        if model
            .stated_namespace(id)
            .is_some_and(|name| name != hub.namespace)
        {
            let message = format!(
                "the hub reads only `{}`, so it never sees {}",
                hub.namespace,
                object.title()
            );
            findings
                .report(&OUTSIDE, id.at(path!["metadata", "namespace"]), message)
                .help("move it there, or set `hub.namespace` in strew.yaml");
        }
    }
}

fn cells(registry: &Registry, findings: &mut Findings) {
    let mut first_with = FxHashMap::default();
    for cell in &registry.cells {
        let mut shared_with = None;
        if let Some(reporter) = &cell.spec.reporter {
            let first = *first_with.entry(reporter).or_insert(cell);
            let are_together = cell.scope.sees(first.scope) && first.scope.sees(cell.scope);
            if first.name != cell.name && are_together {
                shared_with = Some(first);
            }
        }
        reporter(registry, cell, shared_with, findings);
        trust(registry, cell, findings);
    }
}

fn records(registry: &Registry, findings: &mut Findings) {
    for record in &registry.records {
        let expected = record_name(&record.spec.policy, &record.spec.workload);
        if record.name != expected {
            let message = "the hub ignores a record with this name";
            findings
                .report(&RECORD_NAME, record.name_at(), message)
                .help(format!("name it `{expected}`"));
        }
    }
}

fn reporter(registry: &Registry, cell: &Cell, shared_with: Option<&Cell>, findings: &mut Findings) {
    let never = format!("cell {} is never placed on", cell.name);
    let Some(reporter) = &cell.spec.reporter else {
        findings
            .report(
                &NO_REPORTER,
                cell.at(path!["reporter"]),
                format!("{never}: it has no reporter, and so no capacity"),
            )
            .help("add `reporter` with the issuer and subject of its agent");
        return;
    };
    // Any other scheme is the schema's to report.
    if reporter.issuer.starts_with("https://")
        && let Some((why, help)) = untrusted(&registry.hub, &reporter.issuer)
    {
        findings
            .report(
                &REPORTER_NOT_TRUSTED,
                cell.at(path!["reporter", "issuer"]),
                format!("{never}: {why}"),
            )
            .help(help);
    }
    if let Some(other) = shared_with {
        findings
            .report(
                &SHARED_REPORTER,
                cell.at(path!["reporter"]),
                format!(
                    "the agents of {} and {} can report for each other",
                    other.name, cell.name
                ),
            )
            .related(&other.at(path!["reporter"]), "the same reporter")
            .help("give each cell's agent its own issuer or service account");
    }
}

fn trust(registry: &Registry, cell: &Cell, findings: &mut Findings) {
    let name = &cell.spec.trust_config_ref.name;
    let (why, help) = match registry.trusts.get(name) {
        Some(copies)
            if copies
                .iter()
                .all(|trust| trust.spec.provider == TrustProvider::Aws) =>
        {
            (
                "uses aws, which is not implemented",
                "use the kubernetes provider".into(),
            )
        }
        None if !registry.trusts.is_empty() && !name.is_empty() => {
            let near = findings
                .may_search()
                .then(|| nearest(name, registry.trusts.keys().map(String::as_str)))
                .flatten();
            (
                "is not in the input",
                near.map_or("add it in the hub's namespace".into(), did_you_mean),
            )
        }
        _ => return,
    };
    let message = format!(
        "no credential can be minted for cell {}: the TrustConfig `{name}` {why}",
        cell.name
    );
    findings
        .report(
            &CANNOT_MINT,
            cell.at(path!["trustConfigRef", "name"]),
            message,
        )
        .help(help);
}
