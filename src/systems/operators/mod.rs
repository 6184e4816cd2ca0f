//! The Pods that other operators make. An operator is a row of data, with a named function where data will not do.
//!
//! This turns resources into Pod sets, budgets and quorums. It judges nothing: the rules for workloads do that.

mod builtin;
mod constraints;
mod draft;
mod format;
mod labels;
mod made;
mod source;
mod syntax;
mod validate;

use std::sync::LazyLock;

use serde::Deserialize;

pub use format::OperatorRow;
pub use made::{Made, OperatorFault, Voter};
pub use source::TargetObjects;

use source::OperatorResource;

use crate::kube::Resource;
use crate::yaml;

/// One operator's rows, and the source that they were read from.
#[derive(Deserialize)]
pub struct OperatorProject {
    pub name: String,
    pub repository: String,
    /// The last release before `commit`.
    pub version: String,
    pub commit: String,
    pub operators: Vec<OperatorRow>,
}

pub static PROJECTS: LazyLock<Vec<OperatorProject>> = LazyLock::new(|| {
    let mut shipped = yaml::parse_one(include_str!("shipped.yaml"))
        .expect("the shipped rows parse")
        .data();
    drop_nulls(&mut shipped);
    serde_json::from_value(shipped["projects"].take()).expect("the shipped rows have the format")
});

static SHIPPED: LazyLock<Vec<OperatorRow>> = LazyLock::new(|| {
    let rows = PROJECTS
        .iter()
        .flat_map(|project| project.operators.clone());
    rows.map(|row| OperatorRow {
        is_shipped: true,
        ..row
    })
    .collect()
});

/// A null takes back a key that a row has merged from another.
fn drop_nulls(json: &mut serde_json::Value) {
    match json {
        serde_json::Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        serde_json::Value::Object(entries) => {
            entries.retain(|_, value| !value.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// The user's rows, then the shipped ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operators {
    /// `None` if the user has none.
    rows: Option<Vec<OperatorRow>>,
}

impl Operators {
    /// A mistake comes with its path below `operators`.
    pub fn with(own: Vec<OperatorRow>) -> validate::RowCheck<Self> {
        if own.is_empty() {
            return Ok(Self::default());
        }
        validate::rows(&own, &SHIPPED)?;
        let (additions, mut rows): (Vec<_>, Vec<_>) =
            own.into_iter().partition(OperatorRow::only_adds_labels);
        rows.extend(SHIPPED.iter().cloned());
        for addition in &additions {
            for row in rows.iter_mut().filter(|row| addition.adds_to(row)) {
                row.labels.extend(addition.labels.iter().cloned());
            }
        }
        Ok(Self { rows: Some(rows) })
    }

    pub fn rows(&self) -> &[OperatorRow] {
        self.rows.as_deref().unwrap_or_else(|| &SHIPPED)
    }

    pub fn describes(&self, group: &str, kind: &str) -> bool {
        self.rows().iter().any(|row| row.is_for(group, kind))
    }

    /// Whether an autoscaler that is aimed at the kind changes its `replicas`. One for a sharded kind changes its shards.
    pub fn scales_replicas(&self, group: &str, kind: &str) -> bool {
        let mut rows = self.rows().iter().filter(|row| row.is_for(group, kind));
        rows.all(|row| row.shards.is_empty())
    }

    /// Adds all that the operator makes of one resource.
    pub fn make<'a>(
        &'a self,
        group: &str,
        kind: &str,
        resource: Resource<'a>,
        neighbours: &TargetObjects<'a>,
        made: &mut Made,
    ) {
        let mut served = Vec::new();
        for row in self.rows().iter().filter(|row| row.is_for(group, kind)) {
            let sources = match &row.each {
                Some(each) => OperatorResource::items(resource, each.path()),
                None => vec![OperatorResource::own(resource)],
            };
            for source in sources {
                let part = (&row.part, source.item_name.clone());
                if !served.contains(&part) && format::all_hold(&row.when, &source) {
                    served.push(part);
                    builtin::make(row, &source, neighbours, made);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Nulls, Shape};

    #[test]
    fn the_shipped_rows_are_what_a_user_could_write() {
        let root = yaml::parse_one(include_str!("shipped.yaml")).unwrap();
        let shape = Shape::of::<OperatorRow>(Nulls::Allowed);
        for row in root["projects"]
            .items()
            .iter()
            .flat_map(|item| item["operators"].items())
        {
            let mut data = row.data();
            drop_nulls(&mut data);
            let violations = shape.validate(&data.into(), &yaml::Path::default());
            assert!(
                violations.is_empty(),
                "{}: {violations:?}",
                row["kind"].text()
            );
        }
        assert_eq!(validate::rows(&SHIPPED, &[]), Ok(()));
    }
}
