//! Runs policy tests. A test that guards nothing fails, so that a renamed cell or label cannot switch it off.

use std::collections::BTreeSet;

use super::expect::{Expectation, ExpectedLifetime, OfCaller, OfCells, PolicyTestCase};
use super::{Caller, Cell, HubPolicy, HubRefusal, Lane, Presented, Registry};
use crate::kube::Location;
use crate::wording::list;

/// How many callers a failure names.
const MOST_INTRUDERS: usize = 20;

/// An expectation that does not hold.
pub struct Miss {
    pub at: Location,
    pub expected: String,
    pub actual: String,
}

type Verdict = Result<(), Miss>;

struct Run<'a> {
    registry: &'a Registry,
    test: &'a PolicyTestCase,
}

/// For each test, its first expectation that does not hold.
pub fn run(registry: &Registry, tests: &[PolicyTestCase]) -> Vec<Option<Miss>> {
    let everyone = registry.least_callers();
    let verdicts = tests.iter().map(|test| {
        let run = Run { registry, test };
        match &test.expectation {
            Expectation::Caller(wanted) => run.of_caller(wanted),
            Expectation::Cells(wanted) => run.of_cells(wanted, &everyone),
        }
    });
    verdicts.map(Result::err).collect()
}

impl Run<'_> {
    fn miss(&self, field: &str, expected: String, actual: impl Into<String>) -> Verdict {
        Err(Miss {
            at: self.test.at.then(field),
            expected,
            actual: actual.into(),
        })
    }

    fn of_caller(&self, wanted: &OfCaller) -> Verdict {
        let (policy, outcome) = self.ask(wanted);
        let cells = outcome.as_deref().unwrap_or_default();
        let reached = BTreeSet::from_iter(cells.iter().map(|cell| cell.name.as_str()));
        let refusal = outcome.as_ref().err().copied();
        let mut actual = refusal.map_or(reaches(&reached), |why| format!("refused: {why}"));
        if let Some(policy) = policy {
            actual += &format!(" under policy {}", policy.name());
        }

        if let Some(names) = &wanted.reaches {
            let names = BTreeSet::from_iter(names.iter().map(String::as_str));
            if names != reached {
                return self.miss("reaches", reaches(&names), actual);
            }
        }
        if let Some(expected) = wanted.refused
            && refusal != Some(expected)
        {
            return self.miss("refused", format!("refused: {expected}"), actual);
        }
        if let Some(name) = &wanted.policy
            && policy.map(HubPolicy::name) != Some(name)
        {
            return self.miss("policy", format!("under policy {name}"), actual);
        }
        if let Some(lifetime) = wanted.lifetime {
            match (policy, &outcome) {
                (Some(policy), Ok(cells)) => self.lasts(lifetime, policy, cells)?,
                _ => return self.miss("tokenTTL", lifetime.in_words(), actual),
            }
        }
        match &wanted.never_reaches {
            Some(names) => self.never_reaches(&wanted.caller, names),
            None => Ok(()),
        }
    }

    /// The governing policy, and the cells that `place` could pick or its refusal.
    fn ask(&self, wanted: &OfCaller) -> (Option<&HubPolicy>, Result<Vec<&Cell>, HubRefusal>) {
        let registry = self.registry;
        let identity = match registry.authenticate(&Presented::Described(wanted.caller.clone())) {
            Ok(identity) => identity,
            Err((refusal, _)) => return (None, Err(refusal)),
        };
        let Some(policy) = registry.policy_of(&identity) else {
            return (None, Err(HubRefusal::NoPolicy));
        };
        let positions = registry.prospects(policy, Lane::of(wanted.dark));
        let cells = positions.map(|all| all.into_iter().map(|at| &registry.cells[at]).collect());
        (Some(policy), cells)
    }

    fn lasts(&self, wanted: ExpectedLifetime, policy: &HubPolicy, cells: &[&Cell]) -> Verdict {
        for cell in cells {
            let bounds = self.registry.ttl(policy, cell);
            let holds = wanted
                .default
                .is_none_or(|default| default == bounds.grant(None))
                && wanted.max.is_none_or(|max| max == bounds.max)
                && wanted.at_most.is_none_or(|most| most >= bounds.max);
            if !holds {
                let actual = format!("{bounds} on {} under policy {}", cell.name, policy.name());
                return self.miss("tokenTTL", wanted.in_words(), actual);
            }
        }
        Ok(())
    }

    fn never_reaches(&self, caller: &Caller, names: &[String]) -> Verdict {
        let expected = format!("never reaches {}", list(names));
        if let Some(unknown) = names.iter().find(|name| self.registry.cell(name).is_none()) {
            let actual = format!("there is no cell {unknown}, so this test guards nothing");
            return self.miss("neverReaches", expected, actual);
        }
        let cells = self.registry.cells.iter();
        let guarded = Vec::from_iter(cells.map(|cell| names.contains(&cell.name)));
        let callers = self.with_any_claims(caller);
        self.keeps_out("neverReaches", expected, callers, &guarded)
    }

    fn of_cells(&self, wanted: &OfCells, everyone: &BTreeSet<Caller>) -> Verdict {
        let (selector, cells) = (&wanted.selector, self.registry.cells.iter());
        let guarded = Vec::from_iter(cells.map(|cell| selector.matches(&cell.labels)));
        if !guarded.contains(&true) {
            let actual = "there is none, so this test guards nothing";
            return self.miss("cells", format!("a cell with {selector}"), actual);
        }
        if let Some(allowed) = &wanted.only_reached_by {
            let strangers = everyone.iter().filter(|caller| {
                let full = caller.in_full();
                !allowed.iter().any(|listed| listed.admits(&full))
            });
            let expected = format!("only the listed callers reach {selector}");
            self.keeps_out("onlyReachedBy", expected, strangers.cloned(), &guarded)?;
        }
        for caller in &wanted.never_reached_by {
            let expected = format!("{caller} never reaches {selector}");
            let callers = self.with_any_claims(caller);
            self.keeps_out("neverReachedBy", expected, callers, &guarded)?;
        }
        Ok(())
    }

    /// For each entry that a token with all of this caller's fields could match, the least such token.
    fn with_any_claims(&self, caller: &Caller) -> BTreeSet<Caller> {
        let overlaps = self.registry.overlaps(caller);
        overlaps.map(|both| self.registry.as_real(both)).collect()
    }

    /// A cell that is only blocked or draining today counts as reached: mending it must not open it unnoticed.
    fn keeps_out(
        &self,
        field: &str,
        expected: String,
        callers: impl IntoIterator<Item = Caller>,
        guarded: &[bool],
    ) -> Verdict {
        let (mut lines, mut intruders) = (Vec::new(), 0);
        for caller in callers {
            let Some(policy) = self.registry.policy_of(&caller) else {
                continue;
            };
            let open = self.registry.cells_in_prospect(policy);
            let open = open.filter(|at| guarded[*at]);
            let mut cells = open.map(|at| &self.registry.cells[at].name).peekable();
            if cells.peek().is_none() {
                continue;
            }
            intruders += 1;
            if intruders <= MOST_INTRUDERS {
                let (cells, name) = (list(cells), policy.name());
                lines.push(format!("{caller} reaches {cells} under policy {name}"));
            }
        }
        if intruders == 0 {
            return Ok(());
        }
        if intruders > MOST_INTRUDERS {
            lines.push(format!("and {} more", intruders - MOST_INTRUDERS));
        }
        self.miss(field, expected, lines.join("\n"))
    }
}

fn reaches(cells: &BTreeSet<&str>) -> String {
    let names = Vec::from_iter(cells.iter().copied());
    format!("reaches [{}]", names.join(", "))
}

impl ExpectedLifetime {
    fn in_words(self) -> String {
        let parts = [
            ("default", self.default),
            ("max", self.max),
            ("at most", self.at_most),
        ];
        let parts = parts.into_iter();
        list(parts.filter_map(|(name, value)| Some(format!("{name} {}", value?))))
    }
}
