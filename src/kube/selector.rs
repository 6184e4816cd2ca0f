//! Label selectors: as written, and in a form that cannot be invalid.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::PER_POD_LABELS;
use super::label::{self, Labels};
use crate::yaml::{Node, Path, path};

/// A label selector. All of its terms must hold.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    /// Labels that must be present with exactly these values.
    pub match_labels: Option<Labels>,
    /// Further tests on labels.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub match_expressions: Option<Vec<SelectorExpression>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
}]))]
pub struct SelectorExpression {
    /// The label to test.
    pub key: String,
    /// How to test it. NotIn also holds where the label is missing.
    #[schemars(extend("enum" = OPERATORS))]
    pub operator: String,
    /// The values for In and NotIn.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub values: Option<Vec<String>>,
}

const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

/// What is wrong with a selector, and where in it.
#[derive(Clone, Debug)]
pub struct SelectorFault {
    pub path: Path,
    pub cause: String,
}

impl LabelSelector {
    /// Reads what it can; judging the shape is the schema's job.
    pub fn read(node: &Node) -> Self {
        let expressions = node["matchExpressions"].items().iter();
        Self {
            match_labels: Some(label::read(&node["matchLabels"])),
            match_expressions: Some(expressions.map(SelectorExpression::read).collect()),
        }
    }

    pub fn compile(&self) -> Result<Selector, Vec<SelectorFault>> {
        let (mut terms, mut faults) = (Vec::new(), Vec::new());
        for (key, value) in self.match_labels.iter().flatten() {
            for cause in [not_a_key(key), not_a_value(value)].into_iter().flatten() {
                let path = path!["matchLabels", key.as_str()];
                faults.push(SelectorFault { path, cause });
            }
            terms.push(SelectorTerm::equals(key, value));
        }
        for (index, expression) in self.match_expressions.iter().flatten().enumerate() {
            for (below, cause) in expression.faults() {
                let path = path!["matchExpressions", index].join(&below);
                faults.push(SelectorFault { path, cause });
            }
            if let Some(test) = expression.test() {
                let key = expression.key.clone();
                terms.push(SelectorTerm { key, test });
            }
        }
        if faults.is_empty() {
            Ok(Selector::new(terms))
        } else {
            Err(faults)
        }
    }
}

impl SelectorExpression {
    fn read(item: &Node) -> Self {
        Self {
            key: item["key"].text().into(),
            operator: item["operator"].text().into(),
            values: Some(item["values"].scalars()),
        }
    }

    fn test(&self) -> Option<LabelTest> {
        LabelTest::new(&self.operator, self.values.as_deref().unwrap_or_default())
    }

    fn faults(&self) -> Vec<(Path, String)> {
        let values = self.values.as_deref().unwrap_or_default();
        let mut faults = Vec::from_iter(not_a_key(&self.key).map(|cause| (path!["key"], cause)));
        for (at, value) in values.iter().enumerate() {
            faults.extend(not_a_value(value).map(|cause| (path!["values", at], cause)));
        }
        let (field, why) = match (self.test(), values.is_empty()) {
            (None, _) => (
                "operator",
                "the operators are In, NotIn, Exists and DoesNotExist",
            ),
            (Some(LabelTest::In(_) | LabelTest::NotIn(_)), true) => {
                ("values", "it needs at least one value")
            }
            (Some(LabelTest::Exists | LabelTest::Absent), false) => {
                ("values", "it takes no values")
            }
            _ => return faults,
        };
        let cause = format!("`{}` is not valid here: {why}", self.operator);
        faults.push((path![field], cause));
        faults
    }
}

fn not_a_key(key: &str) -> Option<String> {
    label::key_fault(key).map(|why| format!("`{key}` is not a label key: {why}"))
}

fn not_a_value(value: &str) -> Option<String> {
    label::value_fault(value).map(|why| format!("`{value}` is not a label value: {why}"))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LabelTest {
    Equals(String),
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Exists,
    Absent,
}

impl LabelTest {
    pub fn new(operator: &str, values: &[String]) -> Option<Self> {
        match operator {
            "In" => Some(Self::In(values.iter().cloned().collect())),
            "NotIn" => Some(Self::NotIn(values.iter().cloned().collect())),
            "Exists" => Some(Self::Exists),
            "DoesNotExist" => Some(Self::Absent),
            _ => None,
        }
    }

    pub fn holds(&self, value: Option<&str>) -> bool {
        match self {
            Self::Equals(wanted) => value == Some(wanted),
            Self::In(values) => value.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Self::Exists => value.is_some(),
            Self::Absent => value.is_none(),
        }
    }

    /// The only values that pass, if they can be listed.
    pub fn values(&self) -> Option<Vec<&str>> {
        match self {
            Self::Equals(value) => Some(vec![value]),
            Self::In(values) => Some(values.iter().map(String::as_str).collect()),
            _ => None,
        }
    }

    /// The values that pass all of `tests`, or `None` if there is no end to them.
    pub fn common_values<'a>(tests: &[&'a LabelTest]) -> Option<Vec<&'a str>> {
        let mut values = tests.iter().find_map(|test| {
            if **test == LabelTest::Absent {
                Some(Vec::new())
            } else {
                test.values()
            }
        })?;
        values.retain(|value| tests.iter().all(|test| test.holds(Some(value))));
        Some(values)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SelectorTerm {
    pub key: String,
    pub test: LabelTest,
}

impl SelectorTerm {
    pub fn equals(key: &str, value: &str) -> Self {
        Self {
            key: key.into(),
            test: LabelTest::Equals(value.into()),
        }
    }

    pub fn holds(&self, labels: &Labels) -> bool {
        self.test.holds(labels.get(&self.key).map(String::as_str))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector(Vec<SelectorTerm>);

impl Selector {
    pub fn new(mut terms: Vec<SelectorTerm>) -> Self {
        terms.sort();
        terms.dedup();
        terms.shrink_to_fit();
        Self(terms)
    }

    /// `None` if it is absent or invalid.
    pub fn read(node: &Node) -> Option<Self> {
        if !node.is_map() {
            return None;
        }
        LabelSelector::read(node).compile().ok()
    }

    pub fn of(labels: &Labels) -> Self {
        let terms = labels
            .iter()
            .map(|(key, value)| SelectorTerm::equals(key, value));
        Self(terms.collect())
    }

    pub fn terms(&self) -> &[SelectorTerm] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|term| term.holds(labels))
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.0.iter().any(|term| term.key == key)
    }

    /// Whether it looks at a label that differs between the Pods of one workload.
    pub fn tells_pods_apart(&self) -> bool {
        PER_POD_LABELS.iter().any(|key| self.mentions(key))
    }

    pub fn without_per_pod_terms(&self) -> Self {
        self.without(|term| PER_POD_LABELS.contains(&term.key.as_str()))
    }

    pub fn without(&self, is_dropped: impl Fn(&SelectorTerm) -> bool) -> Self {
        let kept = self.0.iter().filter(|term| !is_dropped(term));
        Self(kept.cloned().collect())
    }

    /// This selector, also testing each of `keys` that `labels` has against its value there.
    pub fn with(&self, keys: &[String], labels: &Labels, test: fn(String) -> LabelTest) -> Self {
        let more = keys.iter().filter_map(|key| {
            Some(SelectorTerm {
                key: key.clone(),
                test: test(labels.get(key)?.clone()),
            })
        });
        Self::new(self.0.iter().cloned().chain(more).collect())
    }

    /// A key whose tests no label can pass together.
    pub fn contradiction(&self) -> Option<&str> {
        let mut by_key = self.0.chunk_by(|a, b| a.key == b.key);
        let impossible = by_key.find(|terms| {
            let tests = Vec::from_iter(terms.iter().map(|term| &term.test));
            tests.iter().any(|test| !test.holds(None))
                && LabelTest::common_values(&tests).is_some_and(|values| values.is_empty())
        })?;
        Some(&impossible[0].key)
    }
}

fn joined(values: &BTreeSet<String>) -> String {
    Vec::from_iter(values.clone()).join(",")
}

impl fmt::Display for SelectorTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.test {
            LabelTest::Equals(value) => write!(f, "{key}={value}"),
            LabelTest::In(values) => write!(f, "{key} in ({})", joined(values)),
            LabelTest::NotIn(values) => write!(f, "{key} notin ({})", joined(values)),
            LabelTest::Exists => f.write_str(key),
            LabelTest::Absent => write!(f, "!{key}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(SelectorTerm::to_string)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

/// The syntax of `kubectl get --selector`.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_list = false;
        let pieces = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        pieces
            .map(|piece| parse_term(piece.trim()))
            .collect::<Result<_, _>>()
            .map(Self::new)
    }
}

fn parse_value(text: &str) -> Result<String, String> {
    not_a_value(text.trim()).map_or(Ok(text.trim().into()), Err)
}

fn parse_term(text: &str) -> Result<SelectorTerm, String> {
    let (key, test) =
        if let Some((head, list)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            let values = list.split(',').map(parse_value).collect::<Result<_, _>>()?;
            match head.trim_end().rsplit_once(' ') {
                Some((key, "in")) => (key, LabelTest::In(values)),
                Some((key, "notin")) => (key, LabelTest::NotIn(values)),
                _ => {
                    return Err(format!(
                        "`{text}` must read `KEY in (A,B)` or `KEY notin (A,B)`"
                    ));
                }
            }
        } else if let Some((key, unwanted)) = text.split_once("!=") {
            (key, LabelTest::NotIn([parse_value(unwanted)?].into()))
        } else if let Some((key, wanted)) = text.split_once("==").or(text.split_once('=')) {
            (key, LabelTest::Equals(parse_value(wanted)?))
        } else {
            text.strip_prefix('!')
                .map_or((text, LabelTest::Exists), |key| (key, LabelTest::Absent))
        };
    let key = key.trim().to_owned();
    not_a_key(&key).map_or(Ok(SelectorTerm { key, test }), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selector(text: &str) -> Selector {
        text.parse().unwrap()
    }

    #[test]
    fn prints_terms_and_values_in_order() {
        let parsed = selector("region in (z, a), pci != x, !gpu, env==prod, b");
        assert_eq!(
            parsed.to_string(),
            "b,env=prod,!gpu,pci notin (x),region in (a,z)"
        );
        assert!(parsed.matches(&label::from([("b", ""), ("env", "prod"), ("region", "a")])));
        assert!(!parsed.matches(&label::from([
            ("b", ""),
            ("env", "prod"),
            ("region", "a"),
            ("pci", "x")
        ])));
    }

    #[test]
    fn refuses_malformed_text() {
        for text in ["", "a=b,", "env=prod*", "a within (b)", "a in (b", "=x"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn finds_terms_that_exclude_each_other() {
        for text in ["a=1,a=2", "a,!a", "a in (1,2),a notin (1,2)", "a=1,!a"] {
            assert_eq!(selector(text).contradiction(), Some("a"), "{text}");
        }
        for text in ["a=1,b=2", "!a,a!=1", "a in (1,2),a!=1", "a,a!=1"] {
            assert_eq!(selector(text).contradiction(), None, "{text}");
        }
    }
}
