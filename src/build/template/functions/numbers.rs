//! Conversions and arithmetic.

use super::{Called, bounded};
use crate::build::template::GoValue::{self, Bool, Float, Int, Int64, Str};

pub const NAMES: &str =
    "int int64 atoi float64 floor ceil add add1 sub mul div mod max biggest min until untilStep";

pub fn call(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        ("int", [value]) => Int(integer(value)?),
        ("int64", [value]) => Int64(integer(value)?),
        ("atoi", [Str(text)]) => Int(text.parse().unwrap_or(0)),
        ("float64", [value]) => Float(float(value)),
        ("floor", [value]) => Float(float(value).floor()),
        ("ceil", [value]) => Float(float(value).ceil()),
        ("add1", [value]) => Int64(integer(value)?.wrapping_add(1)),
        ("add", [_, ..]) => fold(arguments, i64::checked_add)?,
        ("sub", [_, _]) => fold(arguments, i64::checked_sub)?,
        ("mul", [_, ..]) => fold(arguments, i64::checked_mul)?,
        ("div", [_, _]) => fold(arguments, i64::checked_div)?,
        ("mod", [_, _]) => fold(arguments, i64::checked_rem)?,
        ("max" | "biggest", [_, ..]) => fold(arguments, |left, right| Some(left.max(right)))?,
        ("min", [_, ..]) => fold(arguments, |left, right| Some(left.min(right)))?,
        ("until", [Int(stop)]) => count(0, *stop, stop.signum())?,
        ("untilStep", [Int(start), Int(stop), Int(step)]) => count(*start, *stop, *step)?,
        _ => return Ok(None),
    }))
}

/// In Go's syntax, where a leading zero means octal.
pub fn parse_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = unsigned.replace('_', "").to_ascii_lowercase();
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits.as_str()),
        _ => (10, digits.as_str()),
    };
    let size = i64::from_str_radix(digits, radix).ok()?;
    let is_sound =
        !digits.starts_with(['+', '-']) && unsigned.split('_').all(|part| !part.is_empty());
    is_sound.then(|| if text.starts_with('-') { -size } else { size })
}

/// What is no number is 0.
fn integer(value: &GoValue) -> Result<i64, String> {
    let Str(text) = value else {
        return Ok(match value {
            Int(number) | Int64(number) => *number,
            other => float(other) as i64,
        });
    };
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.trim_matches('0').is_empty() {
        return Ok(parse_integer(whole).unwrap_or(0));
    }
    if text.parse::<f64>().is_ok() {
        return Err("versions of Sprig differ over a string with a fraction".into());
    }
    Ok(0)
}

fn float(value: &GoValue) -> f64 {
    match value {
        Int(number) | Int64(number) => *number as f64,
        Float(number) => *number,
        Str(text) => text.parse().unwrap_or(0.0),
        Bool(true) => 1.0,
        _ => 0.0,
    }
}

fn fold(arguments: &[GoValue], operation: fn(i64, i64) -> Option<i64>) -> Result<GoValue, String> {
    let mut result = integer(&arguments[0])?;
    for argument in &arguments[1..] {
        result = operation(result, integer(argument)?).ok_or("it divides by zero, or overflows")?;
    }
    Ok(Int64(result))
}

fn count(start: i64, stop: i64, step: i64) -> Result<GoValue, String> {
    let mut numbers = Vec::new();
    let mut next = start;
    while (step > 0 && next < stop) || (step < 0 && next > stop) {
        bounded(numbers.len(), size_of::<GoValue>())?;
        numbers.push(Int(next));
        next = next.saturating_add(step);
    }
    Ok(numbers.into_iter().collect())
}
