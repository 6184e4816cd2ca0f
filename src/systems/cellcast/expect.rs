//! Policy tests: expectations about access, kept in git beside the policies. This file reads them; `verify` runs them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Caller, HubRefusal, schemas};
use crate::kube::{GoDuration, Location, ObjectId, Selector};
use crate::yaml::{Node, Path, path};

/// Expectations that `strew policy test` checks.
#[derive(Deserialize, JsonSchema)]
pub struct TestSpec {
    /// Each has `caller` with `reaches`, `neverReaches`, `refused`, `policy` or `tokenTTL`; or `cells` with `onlyReachedBy` or `neverReachedBy`.
    #[schemars(length(min = 1))]
    tests: Vec<WrittenTest>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WrittenTest {
    /// What it shows.
    #[schemars(length(min = 1))]
    name: String,
    /// Who asks. The claims that a GitHub or Buildkite subject implies are added.
    caller: Option<Caller>,
    /// Whether it asks for a DARK cell.
    dark: Option<bool>,
    /// Exactly the cells that it can be placed on.
    reaches: Option<Vec<String>>,
    /// Cells that are closed to it, whatever further claims it has and whether or not it asks for a DARK cell.
    #[schemars(length(min = 1))]
    never_reaches: Option<Vec<String>>,
    /// How it is refused.
    refused: Option<HubRefusal>,
    /// The policy that governs it.
    policy: Option<String>,
    /// How long its credential lasts, on every cell that it reaches.
    #[serde(rename = "tokenTTL")]
    token_ttl: Option<WrittenLifetime>,
    /// A label selector over cells, such as `env=prod`.
    cells: Option<String>,
    /// Every caller that reaches one of those cells must match one of these.
    only_reached_by: Option<Vec<Caller>>,
    /// No caller that matches one of these may reach any of those cells.
    #[schemars(length(min = 1))]
    never_reached_by: Option<Vec<Caller>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WrittenLifetime {
    /// What it gets when it asks for nothing. A Go duration, such as 15m.
    default: Option<String>,
    /// The most that it can get.
    max: Option<String>,
    /// A limit that the maximum may reach, but not pass.
    at_most: Option<String>,
}

pub struct PolicyTestCase {
    pub name: String,
    pub at: Location,
    pub(super) expectation: Expectation,
}

pub(super) enum Expectation {
    Caller(OfCaller),
    Cells(OfCells),
}

pub(super) struct OfCaller {
    pub caller: Caller,
    pub dark: bool,
    pub reaches: Option<Vec<String>>,
    pub never_reaches: Option<Vec<String>>,
    pub refused: Option<HubRefusal>,
    pub policy: Option<String>,
    pub lifetime: Option<ExpectedLifetime>,
}

pub(super) struct OfCells {
    pub selector: Selector,
    pub only_reached_by: Option<Vec<Caller>>,
    pub never_reached_by: Vec<Caller>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ExpectedLifetime {
    pub default: Option<GoDuration>,
    pub max: Option<GoDuration>,
    pub at_most: Option<GoDuration>,
}

/// Why something under `tests` is no test.
pub struct Malformed {
    pub at: Location,
    pub why: String,
}

/// A `Malformed`, with its path below the test.
type TestError = (Path, String);

/// The tests of one PolicyTest object.
pub fn read(id: ObjectId, root: &Node) -> Vec<Result<PolicyTestCase, Malformed>> {
    let spec: Option<TestSpec> = schemas::TEST.spec.read_lenient(&root["spec"]);
    let both = (spec.into_iter().flat_map(|spec| spec.tests)).zip(root["spec"]["tests"].items());
    let tests = both.enumerate().map(|(index, (written, node))| {
        let (name, at) = (written.name.clone(), id.at(path!["spec", "tests", index]));
        match written.expectation(node) {
            Ok(expectation) => Ok(PolicyTestCase {
                name,
                at,
                expectation,
            }),
            Err((path, why)) => Err(Malformed {
                at: at.join(&path),
                why,
            }),
        }
    });
    tests.collect()
}

impl WrittenTest {
    fn expectation(self, node: &Node) -> Result<Expectation, TestError> {
        let is_about_caller = self.reaches.is_some()
            || self.never_reaches.is_some()
            || self.refused.is_some()
            || self.policy.is_some()
            || self.token_ttl.is_some();
        let is_about_cells = self.only_reached_by.is_some() || self.never_reached_by.is_some();
        match (self.caller.clone(), self.cells.clone()) {
            (Some(caller), None) if is_about_caller && !is_about_cells => {
                self.of_caller(caller).map(Expectation::Caller)
            }
            (None, Some(cells)) if is_about_cells && !is_about_caller && self.dark.is_none() => {
                self.of_cells(&cells, node).map(Expectation::Cells)
            }
            _ => {
                let why = "it needs `caller` with `reaches`, `neverReaches`, `refused`, `policy` or `tokenTTL`; or `cells` with `onlyReachedBy` or `neverReachedBy`";
                Err((Path::default(), why.into()))
            }
        }
    }

    fn of_caller(self, caller: Caller) -> Result<OfCaller, TestError> {
        let successes = [
            ("reaches", self.reaches.is_some()),
            ("tokenTTL", self.token_ttl.is_some()),
        ];
        for (field, is_expected) in successes {
            if is_expected && self.refused.is_some() {
                let why = format!("it cannot expect both `{field}` and `refused`");
                return Err((Path::default(), why));
            }
        }
        Ok(OfCaller {
            caller,
            dark: self.dark == Some(true),
            reaches: self.reaches,
            never_reaches: self.never_reaches,
            refused: self.refused,
            policy: self.policy,
            lifetime: self.token_ttl.map(WrittenLifetime::parse).transpose()?,
        })
    }

    fn of_cells(self, cells: &str, node: &Node) -> Result<OfCells, TestError> {
        // Left out, a subject stands for any. One that is only empty must not.
        for (index, listed) in node["onlyReachedBy"].items().iter().enumerate() {
            if listed.entry("subject").is_some() && listed["subject"].text().is_empty() {
                let why = "an empty `subject` under `onlyReachedBy` would allow the whole issuer";
                return Err((path!["onlyReachedBy", index, "subject"], why.into()));
            }
        }
        Ok(OfCells {
            selector: cells.parse().map_err(|why| (path!["cells"], why))?,
            only_reached_by: self.only_reached_by,
            never_reached_by: self.never_reached_by.unwrap_or_default(),
        })
    }
}

impl WrittenLifetime {
    fn parse(self) -> Result<ExpectedLifetime, TestError> {
        if self.default.is_none() && self.max.is_none() && self.at_most.is_none() {
            let why = "`tokenTTL` needs `default`, `max` or `atMost`";
            return Err((path!["tokenTTL"], why.into()));
        }

        Ok(ExpectedLifetime {
            default: duration("default", self.default)?,
            max: duration("max", self.max)?,
            at_most: duration("atMost", self.at_most)?,
        })
    }
}

fn duration(field: &str, text: Option<String>) -> Result<Option<GoDuration>, TestError> {
    let parsed = text.map(|text| text.parse()).transpose();
    parsed.map_err(|why| (path!["tokenTTL", field], why))
}
