//! The mistakes in a row that its schema cannot see.

use super::format::{Conditions, LabelLayer, Number, OperatorRow, WorkloadKind};
use super::syntax::{FieldPath, Segment, TextTemplate};
use crate::kube::{Part, label};
use crate::systems::Kind;
use crate::wording::nearest;
use crate::yaml::{Path, path};

/// The place of a mistake, and its cause.
pub type RowCheck<T = ()> = Result<T, (Path, String)>;

fn refuse(at: Path, fault: Option<String>) -> RowCheck {
    fault.map_or(Ok(()), |cause| Err((at, cause)))
}

fn within(at: Path, checked: RowCheck) -> RowCheck {
    checked.map_err(|(path, cause)| (at.join(&path), cause))
}

/// `rows` are the user's. Those that only add labels need a row among them or among `shipped` to add to.
pub(super) fn rows(rows: &[OperatorRow], shipped: &[OperatorRow]) -> RowCheck {
    for (index, row) in rows.iter().enumerate() {
        within(path![index], names(row))?;
        within(path![index], paths(row))?;
        for (at, one) in row.labels.iter().enumerate() {
            within(path![index, "labels", at], layer(one))?;
        }
        let checked = match row.only_adds_labels() {
            true => addition(row, rows.iter().chain(shipped)),
            false => description(row, &rows[..index]),
        };
        within(path![index], checked)?;
    }
    Ok(())
}

fn names(row: &OperatorRow) -> RowCheck {
    let OperatorRow { group, kind, .. } = row;
    let is_ours = |known: &Kind| known.name() == kind && known.definition().group == group;
    if Kind::ALL.iter().any(is_ours) {
        return Err((
            path!["kind"],
            format!("strew reads {kind} itself, so no row can describe it"),
        ));
    }
    if !label::is_subdomain(group) {
        let cause =
            format!("`{group}` is not an API group: write `apiVersion` without its version");
        return Err((path!["group"], cause));
    }
    if !kind.starts_with(|c: char| c.is_ascii_uppercase())
        || !kind.chars().all(|c| c.is_ascii_alphanumeric())
    {
        return Err((
            path!["kind"],
            format!("`{kind}` is not a kind: write it as in the objects' `kind`"),
        ));
    }
    Ok(())
}

fn paths(row: &OperatorRow) -> RowCheck {
    each_path("pod", &row.pod)?;
    each_path("silentIf", &row.silent_if)?;
    optional_path(path!["each"], &row.each)?;
    optional_path(path!["autoscaler"], &row.autoscaler)?;
    optional_path(path!["strategy"], &row.strategy)?;
    numbers("replicas", &row.replicas)?;
    numbers("shards", &row.shards)?;
    conditions(path!["when"], &row.when)?;
    for part in Part::ALL {
        if let Some(field) = row.fields.of(part).filter(|field| !field.text().is_empty()) {
            refuse(
                path!["fields", part.keys().join(".").as_str()],
                field.fault(),
            )?;
        }
    }
    if let Some(budget) = &row.budget {
        optional_path(path!["budget", "from"], &budget.from)?;
        refuse(
            path!["budget", "name"],
            budget.name.as_ref().and_then(TextTemplate::fault),
        )?;
        if budget.from.is_none() && budget.max_unavailable.is_none() {
            return Err((
                path!["budget"],
                "a budget needs `from` or `maxUnavailable`".into(),
            ));
        }
    }
    if let Some(spread) = &row.default_spread {
        within(path!["defaultSpread"], each_key("keys", &spread.keys))?;
        conditions(path!["defaultSpread", "unless"], &spread.unless)?;
    }
    Ok(())
}

fn each_path(field: &str, paths: &[FieldPath]) -> RowCheck {
    for (index, path) in paths.iter().enumerate() {
        refuse(path![field, index], path.fault())?;
    }
    Ok(())
}

fn optional_path(at: Path, path: &Option<FieldPath>) -> RowCheck {
    refuse(at, path.as_ref().and_then(FieldPath::fault))
}

fn conditions(at: Path, conditions: &Conditions) -> RowCheck {
    for path in conditions.keys() {
        refuse(at.then(path.text()), path.fault())?;
    }
    Ok(())
}

fn numbers(field: &str, numbers: &[Number]) -> RowCheck {
    for (index, number) in numbers.iter().enumerate() {
        let fault = match number {
            Number::Field(path) if path.text().parse::<i64>().is_ok() => {
                Some("write a number without quotes".into())
            }
            Number::Field(path) => path.fault(),
            Number::Fixed(..0) => Some("a number of Pods cannot be negative".into()),
            Number::Fixed(_) if index + 1 < numbers.len() => {
                Some("a number is the default, so it must come last".into())
            }
            Number::Fixed(_) => None,
        };
        refuse(path![field, index], fault)?;
    }
    Ok(())
}

fn key_fault(key: &str) -> Option<String> {
    label::key_fault(key).map(|why| format!("`{key}` is not a label key: {why}"))
}

fn each_key(field: &str, keys: &[String]) -> RowCheck {
    for (index, key) in keys.iter().enumerate() {
        refuse(path![field, index], key_fault(key))?;
    }
    Ok(())
}

fn layer(layer: &LabelLayer) -> RowCheck {
    optional_path(path!["from"], &layer.from)?;
    optional_path(path!["only"], &layer.only)?;
    each_path("changing", &layer.changing)?;
    for (key, value) in &layer.set {
        refuse(path!["set", key.as_str()], key_fault(key).or(value.fault()))?;
    }
    let mut sorts = vec![
        layer.from.is_some(),
        !layer.set.is_empty(),
        !layer.changing.is_empty(),
    ];
    for (field, keys) in layer.made_up_keys() {
        each_key(field, keys)?;
        sorts.push(!keys.is_empty());
    }
    if sorts.iter().filter(|is_given| **is_given).count() != 1 {
        let cause = "a layer has just one of `from`, `set`, `unknown`, `perPod`, `perRevision`, `late` and `changing`";
        return Err((Path::default(), cause.into()));
    }
    for (field, patterns) in [("keys", &layer.keys), ("except", &layer.except)] {
        if let Some(index) = patterns
            .iter()
            .position(|pattern| pattern.trim_end_matches('*').contains('*'))
        {
            return Err((
                path![field, index],
                "a `*` can stand only at the end".into(),
            ));
        }
    }
    let filters = !layer.keys.is_empty() || !layer.except.is_empty() || layer.only.is_some();
    if filters && layer.from.is_none() {
        return Err((
            Path::default(),
            "`keys`, `only` and `except` need `from`".into(),
        ));
    }
    Ok(())
}

fn addition<'a>(row: &OperatorRow, all: impl Iterator<Item = &'a OperatorRow>) -> RowCheck {
    let described: Vec<_> = all.filter(|other| !other.only_adds_labels()).collect();
    let OperatorRow { group, kind, .. } = row;
    if !described.iter().any(|other| other.is_for(group, kind)) {
        let names: Vec<_> = described
            .iter()
            .map(|other| format!("{}/{}", other.group, other.kind))
            .collect();
        let name = format!("{group}/{kind}");
        let of_same_kind = names
            .iter()
            .find(|name| name.ends_with(&format!("/{kind}")));
        let near = of_same_kind
            .map(String::as_str)
            .or(nearest(&name, names.iter().map(String::as_str)));
        let hint = near.map_or(String::new(), |near| format!("; or did you mean {near}?"));
        return Err((
            path!["kind"],
            format!("{name} is not known, so its row needs `pod`{hint}"),
        ));
    }
    if !described.iter().any(|other| row.adds_to(other)) {
        let part = row.part.as_deref().unwrap_or_default();
        return Err((path!["part"], format!("{kind} has no part `{part}`")));
    }
    let labels_alone = OperatorRow {
        group: group.clone(),
        kind: kind.clone(),
        part: row.part.clone(),
        labels: row.labels.clone(),
        ..OperatorRow::default()
    };
    if row.labels.is_empty() || *row != labels_alone {
        let cause =
            format!("a row without `pod` adds `labels` to {kind}, and can set nothing else");
        return Err((Path::default(), cause));
    }
    Ok(())
}

fn description(row: &OperatorRow, earlier: &[OperatorRow]) -> RowCheck {
    let hides = |other: &OperatorRow| {
        let holds_too = other
            .when
            .iter()
            .all(|(path, value)| row.when.get(path) == Some(value));
        !other.only_adds_labels()
            && other.is_for(&row.group, &row.kind)
            && other.part == row.part
            && holds_too
    };
    if earlier.iter().any(hides) {
        let cause = format!(
            "an earlier row for {} always holds first: give each a `part` or a `when`",
            row.kind
        );
        return Err((path!["kind"], cause));
    }
    if row.replicas.is_empty() && row.controller != Some(WorkloadKind::DaemonSet) {
        return Err((
            Path::default(),
            "this row needs `replicas`, such as `[spec.replicas, 1]`".into(),
        ));
    }
    if row.labels.is_empty() {
        return Err((
            Path::default(),
            "this row needs `labels`: those that the operator gives its Pods".into(),
        ));
    }
    if row.strategy.is_some() && row.controller.is_none() {
        return Err((
            path!["strategy"],
            "`strategy` needs a `controller`, whose default it changes".into(),
        ));
    }
    selector(row)
}

fn selector(row: &OperatorRow) -> RowCheck {
    each_key("selector", &row.selector)?;
    let may_be_set = |key: &String| {
        row.labels
            .iter()
            .any(|label| label.from.is_some() || label.set.contains_key(key))
    };
    if let Some(index) = row.selector.iter().position(|key| !may_be_set(key)) {
        let cause = format!("no layer of `labels` sets `{}`", row.selector[index]);
        return Err((path!["selector", index], cause));
    }
    let selects = row.fill_selector || row.default_spread.is_some() || row.budget.is_some();
    if selects && row.selector.is_empty() && row.keys_set_from(&Segment::Name).is_empty() {
        let cause = "this row needs `selector`, since its operator selects the Pods";
        return Err((Path::default(), cause.into()));
    }
    Ok(())
}
