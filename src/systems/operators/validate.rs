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

/// For a mistake in no one field.
fn fail(cause: &str) -> RowCheck {
    Err((Path::default(), cause.into()))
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
    let mut ours = Kind::ALL.iter();
    if ours.any(|known| known.name() == kind && known.definition().group == group) {
        let cause = format!("strew reads {kind} itself, so no row can describe it");
        return Err((path!["kind"], cause));
    }
    if !label::is_subdomain(group) {
        let cause =
            format!("`{group}` is not an API group: write `apiVersion` without its version");
        return Err((path!["group"], cause));
    }
    if !kind.starts_with(|c: char| c.is_ascii_uppercase())
        || !kind.chars().all(|c| c.is_ascii_alphanumeric())
    {
        let cause = format!("`{kind}` is not a kind: write it as in the objects' `kind`");
        return Err((path!["kind"], cause));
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
            let name = part.keys().join(".");
            refuse(path!["fields", name.as_str()], field.fault())?;
        }
    }
    if let Some(budget) = &row.budget {
        optional_path(path!["budget", "from"], &budget.from)?;
        let fault = budget.name.as_ref().and_then(TextTemplate::fault);
        refuse(path!["budget", "name"], fault)?;
        if budget.from.is_none() && budget.max_unavailable.is_none() {
            let cause = "a budget needs `from` or `maxUnavailable`";
            return Err((path!["budget"], cause.into()));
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
        return fail(
            "a layer has just one of `from`, `set`, `unknown`, `perPod`, `perRevision`, `late` and `changing`",
        );
    }
    for (field, patterns) in [("keys", &layer.keys), ("except", &layer.except)] {
        let mut patterns = patterns.iter();
        if let Some(index) = patterns.position(|text| text.trim_end_matches('*').contains('*')) {
            let cause = "a `*` can stand only at the end";
            return Err((path![field, index], cause.into()));
        }
    }
    let filters = !layer.keys.is_empty() || !layer.except.is_empty() || layer.only.is_some();
    if filters && layer.from.is_none() {
        return fail("`keys`, `only` and `except` need `from`");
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
        let cause = format!("{name} is not known, so its row needs `pod`{hint}");
        return Err((path!["kind"], cause));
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

fn hides(earlier: &OperatorRow, row: &OperatorRow) -> bool {
    let mut conditions = earlier.when.iter();
    !earlier.only_adds_labels()
        && earlier.is_for(&row.group, &row.kind)
        && earlier.part == row.part
        && conditions.all(|(path, value)| row.when.get(path) == Some(value))
}

fn description(row: &OperatorRow, earlier: &[OperatorRow]) -> RowCheck {
    if earlier.iter().any(|other| hides(other, row)) {
        let cause = format!(
            "an earlier row for {} always holds first: give each a `part` or a `when`",
            row.kind
        );
        return Err((path!["kind"], cause));
    }
    if row.replicas.is_empty() && row.controller != Some(WorkloadKind::DaemonSet) {
        return fail("this row needs `replicas`, such as `[spec.replicas, 1]`");
    }
    if row.labels.is_empty() {
        return fail("this row needs `labels`: those that the operator gives its Pods");
    }
    if row.strategy.is_some() && row.controller.is_none() {
        let cause = "`strategy` needs a `controller`, whose default it changes";
        return Err((path!["strategy"], cause.into()));
    }
    selector(row)
}

fn selector(row: &OperatorRow) -> RowCheck {
    each_key("selector", &row.selector)?;
    for (index, key) in row.selector.iter().enumerate() {
        let mut layers = row.labels.iter();
        if !layers.any(|layer| layer.from.is_some() || layer.set.contains_key(key)) {
            let cause = format!("no layer of `labels` sets `{key}`");
            return Err((path!["selector", index], cause));
        }
    }
    let selects = row.fill_selector || row.default_spread.is_some() || row.budget.is_some();
    if selects && row.selector.is_empty() && row.keys_set_from(&Segment::Name).is_empty() {
        return fail("this row needs `selector`, since its operator selects the Pods");
    }
    Ok(())
}
