//! Who can reach which cell, after precedence between policies.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::subject::meant_issuer;
use super::{Caller, Cell, Credential, Hub, HubPolicy, HubRefusal, Lane, Presented, Registry};
use crate::wording::count;

/// Overlaps grow with the square of the entries, and none reaches a cell that one of its entries does not.
const MOST_OVERLAPS: usize = 1000;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Access")]
pub struct AccessRow {
    pub caller: Caller,
    /// The policy that governs.
    pub policy: Option<String>,
    pub cells: Vec<ReachableCell>,
    /// How a request is refused, if there is no cell or every cell is blocked.
    pub refusal: Option<HubRefusal>,
}

/// A cell that the policy permits, in a state to take the caller's placements.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Reach")]
pub struct ReachableCell {
    pub cell: String,
    /// Only a request with `--dark` reaches it.
    pub dark: bool,
    /// Why a placement there would still fail today.
    pub blocked: Option<String>,
}

/// The callers that a table of access is about.
pub enum Callers<'a> {
    All,
    OfIssuer(&'a str),
    One(&'a Presented),
}

#[derive(Serialize, JsonSchema)]
pub struct AccessTable {
    pub access: Vec<AccessRow>,
    /// For each cell above, what a credential for it is good for.
    pub credentials: Vec<Credential>,
    pub assumptions: Vec<String>,
}

/// The cells that a table of access is about. With `None`, callers that reach no cell are listed too.
pub type Cells<'a> = Option<&'a dyn Fn(&Cell) -> bool>;

impl Registry {
    pub fn access_table(&self, callers: Callers, cells: Cells) -> AccessTable {
        let mut assumptions = Vec::from_iter(self.hub.assumption());
        let mut access = match callers {
            Callers::All => self.listing(None, cells, &mut assumptions),
            Callers::OfIssuer(issuer) => self.listing(Some(issuer), cells, &mut assumptions),
            Callers::One(presented) => {
                assumptions.extend(self.implied_claims_note(presented));
                vec![self.access_of(presented, cells)]
            }
        };
        if cells.is_some() {
            access.retain(|row| !row.cells.is_empty());
        }
        let reached = access.iter().flat_map(|row| &row.cells);
        let credentials = BTreeSet::from_iter(reached.map(|reach| &reach.cell))
            .into_iter()
            .filter_map(|name| Some(self.credential(self.cell(name)?)))
            .collect();
        AccessTable {
            access,
            credentials,
            assumptions,
        }
    }

    /// The kinds of caller that the policies tell apart: one for each entry, and one where two policies' entries overlap.
    fn listing(
        &self,
        issuer: Option<&str>,
        cells: Cells,
        notes: &mut Vec<String>,
    ) -> Vec<AccessRow> {
        let entries = self.entry_ids().map(|id| self.entry(id));
        let (likely, unlikely): (Vec<_>, Vec<_>) = entries
            .filter(|entry| entry.is_of(issuer))
            .partition(|entry| self.is_likely(entry));
        if !unlikely.is_empty() {
            notes.push(format!(
                "left out: {} that no real token is likely to match; `strew check` says why",
                count(unlikely.len(), "entry")
            ));
        }
        let mut overlaps = self
            .contested()
            .filter(|caller| caller.is_of(issuer) && self.is_likely(caller));
        let callers: BTreeSet<_> = (likely.into_iter().cloned())
            .chain(overlaps.by_ref().take(MOST_OVERLAPS))
            .map(|caller| self.as_real(caller))
            .collect();
        if overlaps.next().is_some() {
            notes.push(format!(
                "only the first {MOST_OVERLAPS} overlaps of two entries are listed; each of the others gets the cells of a listed entry, and `--issuer` with `--claim` asks about any one"
            ));
        }
        let rows = callers.into_iter().map(|caller| self.access(caller, cells));
        rows.collect()
    }

    fn access_of(&self, presented: &Presented, cells: Cells) -> AccessRow {
        match self.authenticate(presented) {
            Ok(identity) => self.access(identity, cells),
            Err((refusal, _)) => {
                // The hub reads no claim of a token that it refuses, and some are private.
                let mut caller = presented.caller().clone();
                caller.claims.clear();
                AccessRow::refused(caller, refusal)
            }
        }
    }

    fn access(&self, identity: Caller, wanted: Cells) -> AccessRow {
        let Some(at) = self.governing_policy(&identity) else {
            return AccessRow::refused(identity, HubRefusal::NoPolicy);
        };
        let policy = &self.policies[at];
        let mut open = Vec::from_iter(policy.open_cells());
        open.retain(|(at, _)| wanted.is_none_or(|wanted| wanted(&self.cells[*at])));
        open.sort();
        let cells = open.into_iter().map(|(at, lane)| ReachableCell {
            cell: self.cells[at].name.clone(),
            dark: lane == Lane::Dark,
            blocked: self.skip_reason(policy, at, lane),
        });
        AccessRow {
            caller: identity,
            policy: Some(policy.name().into()),
            cells: cells.collect(),
            refusal: self.refusal_in_every_lane(policy),
        }
    }

    /// How a plain request is refused, unless some request can succeed.
    fn refusal_in_every_lane(&self, policy: &HubPolicy) -> Option<HubRefusal> {
        let mut open = policy.open_cells();
        if open.any(|(at, lane)| self.skip_reason(policy, at, lane).is_none()) {
            return None;
        }
        self.prospects(policy, Lane::Live).err()
    }

    /// Whether some token can match this entry, as far as the hub's settings and the platform's formats tell.
    pub fn can_match(&self, entry: &Caller) -> bool {
        let Some(provider) = self.hub.provider(&entry.issuer) else {
            return false;
        };
        let mut keys = entry.claims.keys();
        keys.all(|key| provider.claims().contains(&key.as_str()))
            && Hub::could_verify(&entry.issuer)
            && entry.can_exist()
    }

    /// As `can_match`, but false too for what takes a custom subject template or an issuer with a well-known one's look.
    /// A listing leaves those out. A gate must not, since whoever owns a repository can set its template.
    fn is_likely(&self, entry: &Caller) -> bool {
        let is_slip = self.hub.issuers.is_none() && meant_issuer(&entry.issuer).is_some();
        self.can_match(entry)
            && !is_slip
            && !entry.has_wildcard()
            && entry.contradiction().is_none()
    }

    /// The caller with the claims that its subject implies, if they change who governs it: no real token lacks them.
    pub fn as_real(&self, caller: Caller) -> Caller {
        match self.hub.authenticate(&caller.in_full()) {
            Some(full) if self.governing_policy(&full) != self.governing_policy(&caller) => full,
            _ => caller,
        }
    }

    /// One caller for each entry that a token can match. An entry that governs anyone governs this least caller of its
    /// own, so every way to a cell is the way of one of these.
    pub fn least_callers(&self) -> BTreeSet<Caller> {
        let entries = self.entry_ids().map(|id| self.entry(id));
        entries
            .filter(|entry| self.can_match(entry))
            .map(|entry| self.as_real(entry.clone()))
            .collect()
    }

    /// The policy that governs a caller with the claims that it has here.
    pub fn policy_of(&self, caller: &Caller) -> Option<&HubPolicy> {
        Some(&self.policies[self.governing_policy(&self.hub.authenticate(caller)?)?])
    }

    fn governing_policy(&self, identity: &Caller) -> Option<usize> {
        self.governing(identity).map(|(policy, _)| policy)
    }
}

impl AccessRow {
    fn refused(caller: Caller, refusal: HubRefusal) -> Self {
        Self {
            caller,
            policy: None,
            cells: Vec::new(),
            refusal: Some(refusal),
        }
    }
}
