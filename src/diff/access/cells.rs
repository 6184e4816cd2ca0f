//! Cells that stay, but whose credential is good for something else, or whose capacity someone else reports.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Governed, HubChange};
use crate::diff::{Cause, Impact, Side, Sides};
use crate::kube::Located;
use crate::systems::cellcast::spec::{CellReporter, TrustSpec};
use crate::systems::cellcast::{Caller, Cell, Credential};
use crate::wording::list;
use crate::yaml::{Path, path};

#[derive(Serialize, JsonSchema)]
pub struct CredentialChange {
    pub cell: String,
    /// The policies under which some caller reaches the cell after the change.
    pub policies: Vec<String>,
    pub before: Credential,
    pub after: Credential,
    /// One for each part that changed.
    pub causes: Vec<Cause>,
    /// The hub can mint it, and some caller may get it.
    #[serde(rename = "issued")]
    pub is_issued: bool,
    pub target: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ReporterChange {
    pub cell: String,
    /// Null if there was none, or the hub did not verify it. The cell then has no capacity, and is never placed on.
    pub before: Option<Caller>,
    pub after: Option<Caller>,
    pub cause: Cause,
    pub target: Option<String>,
}

/// A part of a TrustConfig that decides what its tokens are good for.
struct TrustPart {
    name: &'static str,
    path: &'static [&'static str],
    /// Its value in words.
    read: fn(&TrustSpec) -> String,
}

const TRUST_PARTS: [TrustPart; 5] = [
    TrustPart {
        name: "provider",
        path: &["provider"],
        read: |trust| trust.provider.to_string(),
    },
    TrustPart {
        name: "source of the hub's own credential",
        path: &["credentialSource"],
        read: |trust| trust.credential_source.to_string(),
    },
    TrustPart {
        name: "service account",
        path: &["kubernetes", "serviceAccountName"],
        read: |trust| {
            let account = trust.kubernetes.as_ref();
            account.map_or("none", |account| &account.name).into()
        },
    },
    TrustPart {
        name: "namespace",
        path: &["kubernetes", "namespace"],
        read: |trust| {
            let account = trust.kubernetes.as_ref();
            account.map_or("none", |account| &account.namespace).into()
        },
    },
    TrustPart {
        name: "audience",
        path: &["kubernetes", "audiences"],
        read: |trust| {
            let account = trust.kubernetes.as_ref();
            let mut audiences = account
                .and_then(|account| account.audiences.clone())
                .unwrap_or_default();
            audiences.sort();
            if audiences.is_empty() {
                "the cell's API server".into()
            } else {
                audiences.join(", ")
            }
        },
    },
];

impl<'a> HubChange<'a> {
    fn kept_cells(&self) -> impl Iterator<Item = Sides<&'a Cell>> {
        self.registries.head.cells.iter().filter_map(|head| {
            let base = self.registries.base.cell(&head.name)?;
            Some(Sides { base, head })
        })
    }

    pub(super) fn credentials(&self, callers: &[Governed], impact: &mut Impact) {
        let registry = self.registries.head;
        let governing = callers.iter().filter_map(|governed| governed.policies.head);
        let governing = BTreeMap::from_iter(governing.map(|policy| (policy.name(), policy)));
        for cells in self.kept_cells() {
            let mut causes = self.endpoint_causes(cells);
            causes.extend(self.trust_causes(cells));
            if causes.is_empty() {
                continue;
            }
            let name = &cells.head.name;
            let policies = governing.values().filter(|policy| {
                (policy.open_cells()).any(|(at, _)| registry.cells[at].name == *name)
            });
            let policies = Vec::from_iter(policies.map(|policy| policy.name().to_owned()));
            // With no policy in the input, they are kept somewhere else.
            let has_callers = !policies.is_empty() || registry.policies.is_empty();
            impact.credentials.push(CredentialChange {
                cell: name.clone(),
                policies,
                before: self.registries.base.credential(cells.base),
                after: registry.credential(cells.head),
                causes,
                is_issued: has_callers && registry.trust_failure(cells.head).is_none(),
                target: self.target.clone(),
            });
        }
    }

    fn in_cell(&self, cells: Sides<&Cell>, field: &str, what: String) -> Option<Cause> {
        let ids = cells.map(|cell| cell.id);
        Cause::differing(self.tracers, ids, &path!["spec", field], what)
    }

    fn endpoint_causes(&self, cells: Sides<&Cell>) -> Vec<Cause> {
        let mut causes = Vec::new();
        let endpoints = cells.map(|cell| &cell.spec.endpoint);
        if endpoints.differ() {
            let mut what = format!(
                "the endpoint was {} and is {}",
                endpoints.base, endpoints.head
            );
            let owners = self.registries.head.cells.iter().filter(|other| {
                other.name != cells.head.name && other.spec.endpoint == *endpoints.head
            });
            let owners = list(owners.map(|other| &other.name));
            if !owners.is_empty() {
                what += &format!(", which is that of the cell {owners}");
            }
            causes.extend(self.in_cell(cells, "endpoint", what));
        }
        if cells.map(|cell| &cell.spec.ca_bundle).differ() {
            let what = "the authority that vouches for the endpoint changed".into();
            causes.extend(self.in_cell(cells, "caBundle", what));
        }
        causes
    }

    /// A TrustConfig that is only renamed changes nothing.
    fn trust_causes(&self, cells: Sides<&Cell>) -> Vec<Cause> {
        let names = cells.map(|cell| &cell.spec.trust_config_ref.name);
        let trusts = Sides::from_fn(|side| self.registries[side].trust(cells[side]));
        let changes = trusts.transpose().map(changed_parts);
        if names.differ() {
            let mut what = format!("the TrustConfig was {} and is {}", names.base, names.head);
            match changes {
                Some(changes) if changes.is_empty() => return Vec::new(),
                Some(changes) => {
                    what += &format!(", so {}", list(changes.iter().map(|change| &change.1)))
                }
                None => {}
            }
            return Vec::from_iter(self.in_cell(cells, "trustConfigRef", what));
        }
        let (side, lone) = match trusts.both() {
            [Some(base), Some(head)] => {
                let (ids, changes) = (Sides::new(base.id, head.id), changes.into_iter().flatten());
                return changes
                    .filter_map(|(path, what)| Cause::differing(self.tracers, ids, &path, what))
                    .collect();
            }
            [Some(old), None] => (Side::Base, old),
            [None, Some(new)] => (Side::Head, new),
            [None, None] => return Vec::new(),
        };
        let subject = format!("the TrustConfig {}", lone.name);
        vec![Cause::lone(self.tracers, side, lone.id, &subject)]
    }

    pub(super) fn reporters(&self, impact: &mut Impact) {
        for cells in self.kept_cells() {
            let reporters = Sides::from_fn(|side| {
                let reports = self.registries[side].never_reports(cells[side]).is_none();
                cells[side].spec.reporter.as_ref().filter(|_| reports)
            });
            if !reporters.differ() {
                continue;
            }

            let what = format!("`reporter` of the cell {} changed", cells.head.name);
            let cause = self.in_cell(cells, "reporter", what);
            impact.reporters.push(ReporterChange {
                cell: cells.head.name.clone(),
                before: reporters.base.map(caller),
                after: reporters.head.map(caller),
                cause: cause.unwrap_or_else(|| self.hub_cause("the hub's issuers changed")),
                target: self.target.clone(),
            });
        }
    }
}

fn caller(reporter: &CellReporter) -> Caller {
    Caller {
        issuer: reporter.issuer.clone(),
        subject: reporter.subject.clone(),
        ..Caller::default()
    }
}

/// Where each is, and how it changed.
fn changed_parts(trusts: Sides<&Located<TrustSpec>>) -> Vec<(Path, String)> {
    let mut changed = Vec::new();
    for part in &TRUST_PARTS {
        let values = trusts.map(|trust| (part.read)(&trust.spec));
        if values.differ() {
            let path = (part.path.iter()).fold(path!["spec"], |path, key| path.then(*key));
            let what = format!(
                "the {} was {} and is {}",
                part.name, values.base, values.head
            );
            changed.push((path, what));
        }
    }
    changed
}
