//! Tests, comparisons and defaults.

use std::cmp::Ordering;

use super::Called;
use crate::build::template::GoValue::{self, Bool, Float, Int, Int64, List, Nil, Str};
use crate::build::template::MapType;
use crate::build::versions::{VersionRange, loose_version};

pub const NAMES: &str = "and or not eq ne lt le gt ge empty default coalesce ternary all any fail deepEqual kindOf kindIs semverCompare";

pub fn call(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        // The earlier arguments did not decide.
        ("and" | "or", [.., last]) => last.clone(),
        ("not" | "empty", [value]) => Bool(!is_set(value)),
        ("eq", [left, others @ ..]) if !others.is_empty() => Bool(equals_any(left, others)?),
        ("ne", [left, right]) => Bool(!equals(left, right)?),
        ("lt", [left, right]) => Bool(order(left, right)?.is_lt()),
        ("le", [left, right]) => Bool(order(left, right)?.is_le()),
        ("gt", [left, right]) => Bool(order(left, right)?.is_gt()),
        ("ge", [left, right]) => Bool(order(left, right)?.is_ge()),
        ("default", [_, given, ..]) if is_set(given) => given.clone(),
        ("default", [default, ..]) => default.clone(),
        ("coalesce", _) => arguments
            .iter()
            .find(|value| is_set(value))
            .cloned()
            .unwrap_or(Nil),
        ("ternary", [chosen, _, Bool(true)] | [_, chosen, Bool(false)]) => chosen.clone(),
        ("all", _) => Bool(arguments.iter().all(is_set)),
        ("any", _) => Bool(arguments.iter().any(is_set)),
        ("fail", [Str(message)]) => return Err(message.to_string()),
        ("deepEqual", [left, right]) => Bool(left == right),
        ("kindOf", [value]) => value.kind().into(),
        ("kindIs", [Str(kind), value]) => Bool(**kind == *value.kind()),
        ("typeOf", [value]) => return Ok(type_of(value).map(GoValue::from)),
        ("typeIs", [Str(name), List(_)]) if !name.starts_with("[]") => Bool(false),
        ("typeIs", [Str(name), value]) => {
            return Ok(type_of(value).map(|found| Bool(found == &**name)));
        }
        ("semverCompare", [Str(range), Str(version)]) => {
            let range = VersionRange::parse(range).ok_or("`semverCompare` is given no range")?;
            let version = loose_version(version).ok_or("`semverCompare` is given no version")?;
            Bool(range.contains(&version))
        }
        _ => return Ok(None),
    }))
}

/// An unknown value counts, so that it is what `default` and its kin pass on.
fn is_set(value: &GoValue) -> bool {
    value.truth() != Some(false)
}

/// `None` for a list or a struct, whose Go types strew does not keep.
fn type_of(value: &GoValue) -> Option<&'static str> {
    match value {
        Nil => Some("<nil>"),
        List(_) => None,
        GoValue::Map(map) => match map.go_type {
            MapType::OfAny => Some("map[string]interface {}"),
            MapType::OfStrings => Some("map[string]string"),
            MapType::Struct => None,
        },
        scalar => Some(scalar.kind()),
    }
}

fn equals_any(left: &GoValue, others: &[GoValue]) -> Result<bool, String> {
    for other in others {
        if equals(left, other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn equals(left: &GoValue, right: &GoValue) -> Result<bool, String> {
    match (left, right) {
        (Nil, _) | (_, Nil) | (Bool(_), Bool(_)) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &GoValue, right: &GoValue) -> Result<Ordering, String> {
    match (left, right) {
        (Int(left) | Int64(left), Int(right) | Int64(right)) => Ok(left.cmp(right)),
        (Float(left), Float(right)) => left.partial_cmp(right).ok_or("NaN has no order".into()),
        (Str(left), Str(right)) => Ok(left.cmp(right)),
        _ => Err(format!(
            "Go does not compare {} with {}",
            left.kind(),
            right.kind()
        )),
    }
}
