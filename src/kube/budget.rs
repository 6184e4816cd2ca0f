//! PodDisruptionBudgets, written or made by an operator.

use super::{Amount, FolderScope, Location, Resource, Selector};
use crate::yaml::{Node, path};

#[derive(Clone, Debug, Default)]
pub struct Budget {
    /// Empty for one that an operator names.
    pub name: String,
    pub namespace: Option<String>,
    pub scope: FolderScope,
    /// The map that holds `selector` and the limit, or what the budget is generated from.
    pub at: Location,
    /// `None` if it is absent or invalid, and then it selects no Pod. An empty one selects the whole namespace.
    pub selector: Option<Selector>,
    pub limit: BudgetLimit,
    /// `None` if the user wrote the object. Otherwise what it is made for, such as `Bind9Cluster/edge`.
    pub made_for: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BudgetLimit {
    MinAvailable(Amount),
    MaxUnavailable(Amount),
    /// Neither field is set, which allows no eviction.
    Neither,
    /// A placeholder, what the API server refuses, or what an operator decides as it runs. It is not judged.
    #[default]
    Unknown,
}

impl BudgetLimit {
    /// From a map that has `minAvailable` or `maxUnavailable`.
    pub fn read(spec: &Node) -> Self {
        let (least, most) = (&spec["minAvailable"], &spec["maxUnavailable"]);
        match (least.is_null(), most.is_null()) {
            (true, true) => Self::Neither,
            (false, true) => budgeted(least).map_or(Self::Unknown, Self::MinAvailable),
            (true, false) => budgeted(most).map_or(Self::Unknown, Self::MaxUnavailable),
            (false, false) => Self::Unknown,
        }
    }
}

fn budgeted(node: &Node) -> Option<Amount> {
    Amount::read(node).filter(|amount| !matches!(amount, Amount::Percent(101..)))
}

impl Budget {
    pub fn read(object: Resource) -> Self {
        let spec = &object.root["spec"];
        Self {
            name: object.name.into(),
            namespace: object.namespace.map(String::from),
            scope: object.scope,
            at: object.id.at(path!["spec"]),
            selector: Selector::read(&spec["selector"]),
            limit: BudgetLimit::read(spec),
            made_for: None,
        }
    }

    /// What to call it in a message.
    pub fn describe(&self) -> String {
        match &self.made_for {
            Some(owner) if self.name.is_empty() => format!("the budget of {owner}"),
            Some(owner) => format!("the budget `{}` of {owner}", self.name),
            None => format!("PodDisruptionBudget/{}", self.name),
        }
    }
}
