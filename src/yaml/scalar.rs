//! What an unquoted or tagged scalar means to kubectl: YAML 1.1, as its Go library reads it.

use base64::Engine;

use super::{Text, Value};

const CORE_TAG: &str = "tag:yaml.org,2002:";

/// A scalar before it becomes JSON. Keys tell these apart; values do not.
#[derive(Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Unsigned(u64),
    Float(f64),
    Str(Text),
}

impl Scalar {
    #[inline]
    pub fn untagged(text: &str, plain: bool) -> Self {
        if plain && let Some(resolved) = resolve(text) {
            return resolved;
        }
        Self::Str(text.into())
    }

    pub fn read(text: &str, plain: bool, tag: Option<&str>) -> Result<Self, String> {
        let Some(tag) = tag else {
            return Ok(Self::untagged(text, plain));
        };
        match (
            tag.strip_prefix(CORE_TAG).unwrap_or_default(),
            resolve(text),
        ) {
            ("binary", _) => base64::engine::general_purpose::STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .map(|bytes| Self::Str(Text::from_utf8_lossy(&bytes)))
                .map_err(|_| "this `!!binary` value is not base64".into()),
            ("null", Some(found @ Self::Null))
            | ("bool", Some(found @ Self::Bool(_)))
            | ("int", Some(found @ (Self::Int(_) | Self::Unsigned(_))))
            | ("float", Some(found @ Self::Float(_))) => Ok(found),
            ("float", Some(Self::Int(number))) => Ok(Self::Float(number as f64)),
            (name @ ("null" | "bool" | "int" | "float"), _) => {
                Err(format!("this value is not a `!!{name}`"))
            }
            _ => Ok(Self::Str(text.into())),
        }
    }

    #[inline]
    pub fn into_value(self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Int(number) => Value::Int(number),
            Self::Unsigned(number) => Value::Float(number as f64),
            Self::Float(number) if number.is_finite() => float(number),
            Self::Float(_) => return Err("JSON has no infinity or NaN; quote this value".into()),
            Self::Str(text) => Value::Str(text),
        })
    }

    #[inline]
    pub fn into_key(self) -> Result<Text, String> {
        Ok(match self {
            Self::Str(text) => text,
            Self::Bool(truth) => truth.to_string().into(),
            Self::Int(number) => number.to_string().into(),
            Self::Float(number) => float_key(number as f32).into(),
            Self::Null => return Err("a key cannot be null".into()),
            Self::Unsigned(_) => return Err("this key is too large a number; quote it".into()),
        })
    }
}

pub(super) fn is_merge_key(text: &str, plain: bool, tag: Option<&str>) -> bool {
    text == "<<"
        && tag.map_or(plain, |tag| {
            tag == "!" || tag.strip_prefix(CORE_TAG) == Some("merge")
        })
}

/// A whole float passes through JSON as an integer: `port: 80.0` is admitted.
pub(super) fn float(number: f64) -> Value {
    let whole = (number.fract() == 0.0 && number.abs() < 1e19)
        .then(|| number.to_string().parse().ok())
        .flatten();
    whole.map_or(Value::Float(number), Value::Int)
}

/// The meaning of a plain scalar, or `None` if it is a string.
pub(super) fn resolve(text: &str) -> Option<Scalar> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Scalar::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Scalar::Bool(false)
        }
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        _ => match text.as_bytes()[0] {
            b'.' if underscores_join_digits(text) => decimal(&text.replace('_', ""))?,
            b'+' | b'-' | b'0'..=b'9' if text.contains('_') => number(&text.replace('_', ""))?,
            b'+' | b'-' | b'0'..=b'9' => number(text)?,
            _ => return None,
        },
    })
}

fn underscores_join_digits(text: &str) -> bool {
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

fn number(text: &str) -> Option<Scalar> {
    integer(text).or_else(|| decimal(text)).or_else(|| {
        i64::from_str_radix(text.strip_prefix("0b")?, 2)
            .ok()
            .map(Scalar::Int)
    })
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') {
        -i128::from(size)
    } else {
        i128::from(size)
    };
    i64::try_from(signed)
        .ok()
        .map(Scalar::Int)
        .or((unsigned.len() == text.len()).then_some(Scalar::Unsigned(size)))
}

fn decimal(text: &str) -> Option<Scalar> {
    // Rust's grammar is the same as Go's, but for the words `inf` and `nan`, which are not finite.
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .map(Scalar::Float)
}

/// Go's shortest `%g` of a 32-bit float.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if number.is_nan() => ".nan".into(),
        None => if number < 0.0 { "-.inf" } else { ".inf" }.into(),
    }
}
