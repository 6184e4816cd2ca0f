//! Lists and maps.

use std::collections::BTreeMap;

use super::{Called, bounded};
use crate::build::template::GoValue::{self, Bool, Int, Int64, List, Nil, Str};

use crate::build::template::{MAX_NESTING, MapType};

pub const NAMES: &str = "len index list tuple first last rest initial append push prepend concat reverse uniq without \
    has compact slice dict get set unset hasKey pluck keys values pick omit dig merge mergeOverwrite deepCopy";

pub fn call(name: &str, arguments: &[GoValue]) -> Called {
    match lists(name, arguments)? {
        Some(result) => Ok(Some(result)),
        None => maps(name, arguments),
    }
}

fn lists(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        ("len", [Str(text)]) => Int(text.len() as i64),
        ("len", [List(items)]) => Int(items.len() as i64),
        ("len", [GoValue::Map(map)]) => Int(map.entries.borrow().len() as i64),
        ("index", [collection, keys @ ..]) if *collection != Nil => {
            keys.iter().try_fold(collection.clone(), index)?
        }
        ("list" | "tuple", _) => List(arguments.into()),
        ("first", [List(items)]) => items.first().cloned().unwrap_or(Nil),
        ("last", [List(items)]) => items.last().cloned().unwrap_or(Nil),
        ("rest", [List(items)]) => items.iter().skip(1).cloned().collect(),
        ("initial", [List(items)]) => List(items[..items.len().saturating_sub(1)].into()),
        ("append" | "push", [List(items), item]) => items.iter().chain([item]).cloned().collect(),
        ("prepend", [List(items), item]) => [item].into_iter().chain(&**items).cloned().collect(),
        ("concat", _) => return Ok(concat(arguments)),
        ("reverse", [List(items)]) => items.iter().rev().cloned().collect(),
        ("uniq", [List(items)]) => {
            bounded(items.len(), items.len())?;
            let firsts =
                (items.iter().enumerate()).filter(|(at, item)| !items[..*at].contains(item));
            firsts.map(|(_, item)| item.clone()).collect()
        }
        ("without", [List(items), unwanted @ ..]) => {
            let kept = items.iter().filter(|item| !unwanted.contains(item));
            kept.cloned().collect()
        }
        ("has", [item, List(items)]) => Bool(items.contains(item)),
        ("has", [_, Nil]) => Bool(false),
        ("compact", [List(items)]) => {
            let kept = items.iter().filter(|item| item.truth() != Some(false));
            kept.cloned().collect()
        }
        ("slice", [List(items), ..]) if items.is_empty() => Nil,
        ("slice", [List(items), bounds @ ..]) => return Ok(slice(items, bounds)),
        _ => return Ok(None),
    }))
}

fn maps(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        ("dict", _) => dict(arguments),
        ("get", [map, Str(key)]) if is_dict(map) => map.get(key).unwrap_or("".into()),
        ("hasKey", [map, Str(key)]) if is_dict(map) => Bool(map.get(key).is_some()),
        ("set", [_, key, _]) if key.unknown_name().is_some() => {
            return Err("the key to set is not known".into());
        }
        ("set", [map @ GoValue::Map(_), Str(key), value]) if is_dict(map) => {
            map.set(key, value.clone());
            map.clone()
        }
        ("unset", [whole @ GoValue::Map(map), Str(key)]) if is_dict(whole) => {
            map.entries.borrow_mut().remove(&**key);
            whole.clone()
        }
        ("pluck", [Str(key), maps @ ..]) if maps.iter().all(is_dict) => {
            maps.iter().filter_map(|map| map.get(key)).collect()
        }
        // Go gives these two in any order, and so in this one too.
        ("keys", maps) if maps.iter().all(is_dict) => {
            let keys = maps.iter().flat_map(|map| entries(map).into_keys());
            keys.collect()
        }
        ("values", [map]) if is_dict(map) => entries(map).into_values().collect(),
        ("pick" | "omit", [map, keys @ ..]) if is_dict(map) => {
            let mut kept = entries(map);
            kept.retain(|key, _| keys.contains(&key.as_str().into()) == (name == "pick"));
            GoValue::map(MapType::OfAny, kept)
        }
        ("dig", [keys @ .., default, map]) if !keys.is_empty() => {
            return Ok(dig(keys, default, map));
        }
        ("merge" | "mergeOverwrite", [first, others @ ..]) if arguments.iter().all(is_dict) => {
            let map = match first {
                Nil => dict(&[]),
                map => map.clone(),
            };
            for other in others {
                merge(&map, other, name == "mergeOverwrite", 0)?;
            }
            map
        }
        ("deepCopy", [value]) if *value != Nil => value.deep_copy(),
        _ => return Ok(None),
    }))
}

/// Whether Go would pass it as a `map[string]any`.
fn is_dict(value: &GoValue) -> bool {
    match value {
        GoValue::Map(map) => map.go_type == MapType::OfAny,
        other => *other == Nil,
    }
}

fn entries(map: &GoValue) -> BTreeMap<String, GoValue> {
    match map {
        GoValue::Map(map) => map.entries.borrow().clone(),
        _ => BTreeMap::new(),
    }
}

/// A missing key is no error here, whatever `missingkey` says.
fn index(collection: GoValue, key: &GoValue) -> Result<GoValue, String> {
    let found = match (&collection, key) {
        (List(items), Int(at) | Int64(at)) => items.get(*at as usize).cloned(),
        (GoValue::Map(map), Str(key)) => match map.go_type {
            MapType::OfAny => Some(collection.get(key).unwrap_or(Nil)),
            MapType::OfStrings => Some(collection.get(key).unwrap_or("".into())),
            MapType::Struct => None,
        },
        _ if collection.truth().is_none() => Some(collection.clone()),
        _ => None,
    };
    found.ok_or_else(|| format!("`index` finds no `{key}` in a {}", collection.kind()))
}

fn concat(lists: &[GoValue]) -> Option<GoValue> {
    let mut all = Vec::new();
    for list in lists {
        let List(items) = list else {
            return None;
        };
        all.extend(items.iter().cloned());
    }
    Some(List(all.into()))
}

fn slice(items: &[GoValue], bounds: &[GoValue]) -> Option<GoValue> {
    let start = bounds.first().map_or(Some(0), position)?;
    let end = bounds.get(1).map_or(Some(items.len()), position)?;
    Some(List(items.get(start..end)?.into()))
}

fn position(bound: &GoValue) -> Option<usize> {
    match bound {
        Int(number) | Int64(number) => usize::try_from(*number).ok(),
        GoValue::Float(number) if *number >= 0.0 => Some(*number as usize),
        _ => None,
    }
}

fn dict(arguments: &[GoValue]) -> GoValue {
    if let Some(name) = arguments.iter().step_by(2).find_map(GoValue::unknown_name) {
        return GoValue::unknown(name);
    }
    let entries = arguments.chunks(2).map(|pair| {
        let value = pair.get(1).cloned().unwrap_or("".into());
        (pair[0].to_string(), value)
    });
    GoValue::map(MapType::OfAny, entries)
}

/// Each step must be a map, even a nil one is refused.
fn dig(keys: &[GoValue], default: &GoValue, map: &GoValue) -> Option<GoValue> {
    let mut found = map.clone();
    for key in keys {
        if found.truth().is_none() {
            break;
        }
        let (Str(key), true) = (key, is_dict(&found) && found != Nil) else {
            return None;
        };
        match found.get(key) {
            Some(inner) => found = inner,
            None => return Some(default.clone()),
        }
    }
    Some(found)
}

/// mergo's, which changes maps in place: without `overwrites` it fills what is missing or empty, even `false`.
fn merge(into: &GoValue, from: &GoValue, overwrites: bool, depth: usize) -> Result<(), String> {
    if depth > MAX_NESTING {
        return Err(format!("a value is nested more than {MAX_NESTING} deep"));
    }
    for (key, new) in entries(from) {
        let old = into.get(&key).unwrap_or(Nil);
        let is_empty = old.truth() == Some(false);
        let replaces = match (&old, &new) {
            (_, Nil) => overwrites,
            (GoValue::Map(_), GoValue::Map(_)) => {
                merge(&old, &new, overwrites, depth + 1)?;
                false
            }
            _ => overwrites || is_empty,
        };
        if replaces {
            into.set(&key, new);
        }
    }
    Ok(())
}
