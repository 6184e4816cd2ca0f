//! Whether a cell can take a policy's placement. Every command and rule asks here, so that they agree.

use std::fmt;

use super::ttl::Tier;
use super::{Cell, HubPolicy, Registry};
use crate::kube::Selector;

/// A cell's `spec.state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellState {
    Live,
    Dark,
    Draining,
    /// A word that the hub does not know.
    Unknown,
}

/// What a request asks for: a LIVE cell, or with `--dark` a DARK one. Neither gets the other's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Live,
    Dark,
}

/// Why the hub passes over a cell, whatever its load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    NotPermitted,
    InState(CellState),
    NoReporter,
    ReporterNotVerified,
}

/// The cells that a selector picks, as ascending positions in the registry. Policies with one selector share them.
#[derive(Default)]
pub struct Permitted {
    pub cells: Vec<usize>,
    live: InLane,
    dark: InLane,
}

#[derive(Default)]
pub struct InLane {
    pub cells: Vec<usize>,
    /// Those that are labelled as production.
    pub production: Vec<usize>,
    /// The tier with the shortest lifetimes.
    pub strictest: Option<Tier>,
}

impl Lane {
    pub fn of(dark: bool) -> Self {
        if dark { Self::Dark } else { Self::Live }
    }
}

impl CellState {
    fn lane(self) -> Option<Lane> {
        match self {
            Self::Live => Some(Lane::Live),
            Self::Dark => Some(Lane::Dark),
            Self::Draining | Self::Unknown => None,
        }
    }
}

impl Cell {
    pub fn state(&self) -> CellState {
        match self.spec.state.as_deref() {
            None | Some("LIVE") => CellState::Live,
            Some("DARK") => CellState::Dark,
            Some("DRAINING") => CellState::Draining,
            Some(_) => CellState::Unknown,
        }
    }

    pub fn tier(&self) -> Tier {
        Tier::of(self.labels.get("env").map(String::as_str))
    }
}

impl Permitted {
    pub(super) fn new(picked: Vec<usize>, all: &[Cell]) -> Self {
        let mut permitted = Self::default();
        for &at in &picked {
            let cell = &all[at];
            let lane = match cell.state().lane() {
                Some(Lane::Live) => &mut permitted.live,
                Some(Lane::Dark) => &mut permitted.dark,
                None => continue,
            };
            lane.cells.push(at);
            lane.strictest = lane.strictest.max(Some(cell.tier()));
            if (cell.labels.iter()).any(|(key, value)| is_production(key, value)) {
                lane.production.push(at);
            }
        }
        permitted.cells = picked;
        permitted
    }

    pub fn in_lane(&self, lane: Lane) -> &InLane {
        match lane {
            Lane::Live => &self.live,
            Lane::Dark => &self.dark,
        }
    }
}

fn is_production(key: &str, value: &str) -> bool {
    matches!(key, "env" | "environment") && matches!(value, "prod" | "production")
}

/// Whether a selector asks for cells that are labelled as production.
pub fn names_production(selector: &Selector) -> bool {
    selector.terms().iter().any(|term| {
        let values = term.test.values().unwrap_or_default();
        values.iter().any(|value| is_production(&term.key, value))
    })
}

impl HubPolicy {
    /// The kinds of request that it allows.
    pub fn lanes(&self) -> &'static [Lane] {
        if self.object.spec.allow_dark_targeting == Some(true) {
            &[Lane::Live, Lane::Dark]
        } else {
            &[Lane::Live]
        }
    }

    /// The cells that it permits, and that are in a state to take one of its requests.
    pub fn open_cells(&self) -> impl Iterator<Item = (usize, Lane)> {
        self.lanes().iter().flat_map(|&lane| {
            let cells = self.permitted.in_lane(lane).cells.iter();
            cells.map(move |&at| (at, lane))
        })
    }
}

impl Registry {
    /// The positions of the cells that are open to a policy, or will be when their drain ends.
    pub fn cells_in_prospect(&self, policy: &HubPolicy) -> impl Iterator<Item = usize> {
        policy.permitted.cells.iter().copied().filter(|at| {
            let lane = self.cells[*at].state().lane();
            lane.is_none_or(|lane| policy.lanes().contains(&lane))
        })
    }

    /// The first of the hub's filters that the cell at this position fails, short of a stale report.
    pub fn rejection(&self, policy: &HubPolicy, at: usize, lane: Lane) -> Option<Rejection> {
        let (cell, permitted) = (&self.cells[at], &policy.permitted);
        if permitted.cells.binary_search(&at).is_err() {
            return Some(Rejection::NotPermitted);
        }
        if permitted.in_lane(lane).cells.binary_search(&at).is_err() {
            return Some(Rejection::InState(cell.state()));
        }
        self.never_reports(cell)
    }

    /// Why the hub never has this cell's capacity.
    pub fn never_reports(&self, cell: &Cell) -> Option<Rejection> {
        match &cell.spec.reporter {
            None => Some(Rejection::NoReporter),
            Some(reporter) if self.hub.provider(&reporter.issuer).is_none() => {
                Some(Rejection::ReporterNotVerified)
            }
            Some(_) => None,
        }
    }

    /// Why a placement on this cell fails, however idle the cell is.
    pub fn skip_reason(&self, policy: &HubPolicy, at: usize, lane: Lane) -> Option<String> {
        match self.rejection(policy, at, lane) {
            Some(rejection) => Some(rejection.to_string()),
            None => self.mint_failure(policy, &self.cells[at]),
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotPermitted => "cell is not permitted by this caller's policy",
            Self::InState(CellState::Live) => {
                "cell is LIVE, and a dark request takes only DARK cells"
            }
            Self::InState(CellState::Dark) => "cell is DARK, and the request is not",
            Self::InState(CellState::Draining) => "cell is DRAINING",
            Self::InState(CellState::Unknown) => "cell is in a state that the hub does not know",
            Self::NoReporter => "cell has no reporter, so it never has capacity",
            Self::ReporterNotVerified => {
                "the hub does not verify its reporter, so it never has capacity"
            }
        })
    }
}
