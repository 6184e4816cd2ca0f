//! One placement, in the hub's order: caller, policy, permission, state, capacity, stickiness or score, mint.

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::capacity::age;
use super::decision::{CandidateCell, Confidence, Decision, HubRefusal, Stage, Ttl};
use super::eligibility::Rejection;
use super::spec::PlacementStrategy;
use super::{Caller, Capacity, Cell, HubPolicy, Lane, Presented, Registry};
use crate::kube::GoDuration;
use crate::wording::hex;

pub struct PlacementRequest<'a> {
    pub presented: &'a Presented,
    pub workload: &'a str,
    pub lane: Lane,
    pub ttl: Option<&'a str>,
    pub capacity: Option<&'a Capacity>,
    /// The time that the user gave.
    pub time: Option<Timestamp>,
    /// The time to use if nothing else gives one.
    pub clock: Timestamp,
}

type Refused = (HubRefusal, String);

/// The only name under which the hub looks for a workload's record.
pub fn record_name(policy: &str, workload: &str) -> String {
    let digest = Sha256::digest(format!("{policy}\0{workload}"));
    format!("wp-{}", hex(&digest[..16]))
}

impl PlacementRequest<'_> {
    fn dumped_at(&self) -> Option<Timestamp> {
        self.capacity.and_then(Capacity::newest)
    }

    fn lifetime(&self) -> Result<Option<GoDuration>, String> {
        /// The hub takes a body of 4 KiB, and the workload's name is nearly all of it.
        const LONGEST_WORKLOAD: usize = 4096;
        if self.workload.is_empty() {
            return Err("the workload's name is empty".into());
        }
        if self.workload.len() > LONGEST_WORKLOAD {
            return Err("the request is larger than 4 KiB".into());
        }
        let Some(text) = self.ttl.filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let asked: GoDuration = text.parse()?;
        if !asked.is_positive() {
            return Err("the TTL must be above zero".into());
        }
        Ok(Some(asked))
    }
}

impl Registry {
    pub fn place(&self, request: &PlacementRequest) -> Decision {
        let mut decision = Decision::default();
        let now = (request.time.or(request.dumped_at())).unwrap_or(request.clock);
        if let Err((refusal, reason)) = self.decide(request, now, &mut decision) {
            (decision.refusal, decision.reason) = (Some(refusal), Some(reason));
        }
        if let (None, Some(dumped_at)) = (request.time, request.dumped_at()) {
            let note = format!("the time is taken to be that of the newest report, {dumped_at}");
            decision.assumptions.push(note);
        }
        let notes = [
            self.implied_claims_note(request.presented),
            self.hub.assumption(),
        ];
        decision.assumptions.extend(notes.into_iter().flatten());
        decision
    }

    /// The cells where a request under this policy succeeds once they have reported; or how `place` refuses it.
    pub fn prospects(&self, policy: &HubPolicy, lane: Lane) -> Result<Vec<usize>, HubRefusal> {
        allow(policy, lane)
            .and_then(|()| admitted(policy, &self.candidates(policy, lane, |_| Ok(None))))
            .and_then(|admitted| self.mintable(policy, &admitted))
            .map_err(|(refusal, _)| refusal)
    }

    fn decide(
        &self,
        request: &PlacementRequest,
        now: Timestamp,
        decision: &mut Decision,
    ) -> Result<(), Refused> {
        let identity = &*decision
            .identity
            .insert(self.authenticate(request.presented)?);
        let lifetime = (request.lifetime()).map_err(|why| (HubRefusal::InvalidRequest, why))?;
        let Some(policy) = self.policy_of(identity) else {
            let why = "no placement policy permits this caller";
            return Err((HubRefusal::NoPolicy, why.into()));
        };
        decision.policy = Some(policy.name().into());
        decision.strategy = Some(policy.strategy());
        allow(policy, request.lane)?;

        decision.candidates =
            self.candidates(policy, request.lane, |cell| match request.capacity {
                Some(capacity) => capacity.utilisation(&cell.name, now, &self.hub).map(Some),
                None => Ok(None),
            });
        let admitted = admitted(policy, &decision.candidates)?;
        decision.confidence = Some(confidence(request, &decision.candidates));
        decision.previous_cell = self.remembered(policy, request, now);
        let chosen = choose(policy, request, &admitted, decision);

        // No other cell is tried. With none chosen, the mint is sure to fail only if it fails for all.
        let tried = chosen.map_or(admitted, |at| vec![at]);
        let mintable = self.mintable(policy, &tried)?;
        decision.credentials = (mintable.iter())
            .map(|at| self.credential(&self.cells[*at]))
            .collect();
        if let Some(at) = chosen {
            decision.candidates[at].chosen = true;
            decision.cell = Some(self.cells[at].name.clone());
            decision.ttl = Some(self.grant(policy, &self.cells[at], lifetime));
        }
        decision.assumptions = self.placement_notes(policy, request, &tried, decision);
        Ok(())
    }

    /// The caller as the hub reads it.
    pub fn authenticate(&self, presented: &Presented) -> Result<Caller, Refused> {
        self.verify(presented)
            .map_err(|why| (HubRefusal::Unauthenticated, why))
    }

    fn verify(&self, presented: &Presented) -> Result<Caller, String> {
        let Some(identity) = self.hub.authenticate(&presented.in_full()) else {
            let issuer = &presented.caller().issuer;
            return Err(format!("the hub does not verify the issuer \"{issuer}\""));
        };
        match (presented, &self.hub.audience) {
            (Presented::Token { .. }, _) if identity.subject.is_empty() => {
                Err("the token has no subject".into())
            }
            (Presented::Token { audiences, .. }, Some(ours)) if !audiences.contains(ours) => Err(
                format!("the token is not for the hub's audience, \"{ours}\""),
            ),
            _ => Ok(identity),
        }
    }

    /// A row for each cell. `load` gives its utilisation, if that is known, or why it cannot be ranked.
    fn candidates(
        &self,
        policy: &HubPolicy,
        lane: Lane,
        load: impl Fn(&Cell) -> Result<Option<f64>, String>,
    ) -> Vec<CandidateCell> {
        let rows = self.cells.iter().enumerate().map(|(at, cell)| {
            let load = match self.never_reports(cell) {
                Some(_) => Ok(None),
                None => load(cell),
            };
            let (stage, reason) = match (self.rejection(policy, at, lane), &load) {
                (Some(rejection), _) => (stage_of(rejection), rejection.to_string()),
                (None, Err(why)) => (Stage::Capacity, why.clone()),
                (None, Ok(_)) => (Stage::Admitted, String::new()),
            };
            CandidateCell {
                cell: cell.name.clone(),
                admitted: stage == Stage::Admitted,
                stage,
                reason,
                utilisation: load.ok().flatten(),
                chosen: false,
            }
        });
        rows.collect()
    }

    fn remembered(
        &self,
        policy: &HubPolicy,
        request: &PlacementRequest,
        now: Timestamp,
    ) -> Option<String> {
        if !policy.is_sticky() || request.lane == Lane::Dark {
            return None;
        }
        let name = record_name(policy.name(), request.workload);
        let record = &self.records.iter().find(|record| record.name == name)?.spec;
        let agrees = record.policy == policy.name() && record.workload == request.workload;
        let is_fresh = age(&record.last_placed_at, now)? < self.hub.expiry;
        (agrees && is_fresh).then(|| record.cell.clone())
    }

    /// Those of these cells for which a credential can be minted, if there are any.
    fn mintable(&self, policy: &HubPolicy, cells: &[usize]) -> Result<Vec<usize>, Refused> {
        let (mut mintable, mut failures) = (Vec::new(), Vec::new());
        for &at in cells {
            match self.mint_note(policy, at) {
                Some(failure) => failures.push(failure),
                None => mintable.push(at),
            }
        }
        match failures.into_iter().next() {
            Some(first) if mintable.is_empty() => Err((HubRefusal::MintFailed, first)),
            _ => Ok(mintable),
        }
    }

    fn mint_note(&self, policy: &HubPolicy, at: usize) -> Option<String> {
        let cell = &self.cells[at];
        let why = self.mint_failure(policy, cell)?;
        Some(format!(
            "no credential can be minted for {}: {why}",
            cell.name
        ))
    }

    fn grant(&self, policy: &HubPolicy, cell: &Cell, requested: Option<GoDuration>) -> Ttl {
        let bounds = self.ttl(policy, cell);
        Ttl {
            granted: bounds.grant(requested).to_string(),
            default: bounds.default.to_string(),
            max: bounds.max.to_string(),
            requested: requested.map(|asked| asked.to_string()).unwrap_or_default(),
            clamped: requested.is_some_and(|asked| asked > bounds.max),
        }
    }

    /// What a successful placement rests on.
    fn placement_notes(
        &self,
        policy: &HubPolicy,
        request: &PlacementRequest,
        tried: &[usize],
        decision: &Decision,
    ) -> Vec<String> {
        let mut notes = Vec::new();
        if request.capacity.is_none() {
            notes.push("without --capacity, each cell that has a reporter is taken to have reported, and none is ranked".into());
        }
        let rows = &decision.candidates;
        let is_scored = rows.iter().filter(|row| row.admitted).count() > 1
            && rows.iter().all(|row| row.stage != Stage::Stickiness);
        if is_scored && policy.strategy() == PlacementStrategy::RoundRobin {
            notes.push("the hub's RoundRobin turn cannot be known, and any admitted cell may be next; a named cell is its first turn".into());
        }
        for failure in tried.iter().filter_map(|at| self.mint_note(policy, *at)) {
            notes.push(format!("{failure}; the request fails if the hub picks it"));
        }
        if self.lacks_trusts {
            notes.push("the input has no TrustConfig, so each is taken to work".into());
        }
        notes
    }

    /// Says so where claims that the user did not give decide the policy.
    pub(super) fn implied_claims_note(&self, presented: &Presented) -> Option<String> {
        let Presented::Described(described) = presented else {
            return None;
        };
        let full = described.in_full();
        let [as_given, in_full] = [described, &full].map(|caller| self.policy_of(caller));
        if as_given.map(HubPolicy::name) == in_full.map(HubPolicy::name) {
            return None;
        }
        let implied = described.implied_claims().into_iter();
        let claims = Vec::from_iter(implied.map(|(key, value)| format!("{key}={value}")));
        Some(format!(
            "a real token with this subject also has {}, which decides the policy",
            claims.join(" ")
        ))
    }
}

/// The refusals that need no look at a cell.
fn allow(policy: &HubPolicy, lane: Lane) -> Result<(), Refused> {
    let name = policy.name();
    if !policy.lanes().contains(&lane) {
        let why = format!("policy {name} does not allow dark targeting");
        return Err((HubRefusal::DarkNotPermitted, why));
    }
    if let Err(faults) = &policy.selector
        && let Some(fault) = faults.first()
    {
        let why = format!("the selector of policy {name} is invalid: {}", fault.cause);
        return Err((HubRefusal::MintFailed, why));
    }
    Ok(())
}

fn stage_of(rejection: Rejection) -> Stage {
    match rejection {
        Rejection::NotPermitted => Stage::Permission,
        Rejection::InState(_) => Stage::State,
        Rejection::NoReporter | Rejection::ReporterNotVerified => Stage::Capacity,
    }
}

/// The positions of the admitted rows. With none, the furthest that any cell got names the refusal.
fn admitted(policy: &HubPolicy, rows: &[CandidateCell]) -> Result<Vec<usize>, Refused> {
    let admitted = Vec::from_iter((0..rows.len()).filter(|at| rows[*at].admitted));
    if !admitted.is_empty() {
        return Ok(admitted);
    }
    Err(match rows.iter().map(|row| row.stage).max() {
        Some(Stage::Capacity) => (
            HubRefusal::CapacityUnknown,
            "no permitted, eligible cell has fresh capacity".into(),
        ),
        Some(Stage::State) => (
            HubRefusal::NoEligibleCells,
            "no permitted cell is in a state to take this placement".into(),
        ),
        _ => (
            HubRefusal::NoPermittedCells,
            format!("policy {} permits no registered cell", policy.name()),
        ),
    })
}

fn confidence(request: &PlacementRequest, rows: &[CandidateCell]) -> Confidence {
    if rows.iter().any(|row| row.stage == Stage::Capacity) {
        Confidence::Degraded
    } else if request.capacity.is_some() {
        Confidence::High
    } else {
        Confidence::Unknown
    }
}

/// The remembered cell if it is admitted, or else the strategy's pick. `None` if only capacity could tell.
fn choose(
    policy: &HubPolicy,
    request: &PlacementRequest,
    admitted: &[usize],
    decision: &mut Decision,
) -> Option<usize> {
    let rows = &mut decision.candidates;
    let previous = decision.previous_cell.as_ref();
    if let Some(&at) = admitted
        .iter()
        .find(|at| Some(&rows[**at].cell) == previous)
    {
        rows[at].stage = Stage::Stickiness;
        rows[at].reason = "the workload was placed here last time".into();
        return Some(at);
    }
    if request.capacity.is_none() && admitted.len() > 1 {
        return None;
    }
    let loads = admitted
        .iter()
        .map(|&at| (at, rows[at].utilisation.unwrap_or_default()));
    match policy.strategy() {
        PlacementStrategy::RoundRobin => admitted.first().copied(),
        PlacementStrategy::LeastLoaded => Some(loads.min_by(|a, b| a.1.total_cmp(&b.1))?.0),
    }
}
