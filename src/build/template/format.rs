//! Values as Go's `fmt` prints them.

use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::GoValue;

/// `%v`.
impl fmt::Display for GoValue {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nil => formatter.write_str("<nil>"),
            Self::Bool(truth) => write!(formatter, "{truth}"),
            Self::Int(number) | Self::Int64(number) => write!(formatter, "{number}"),
            Self::Float(number) => formatter.write_str(&float(*number)),
            Self::Str(text) => formatter.write_str(text),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(formatter, "[{}]", items.join(" "))
            }
            Self::Map(map) => {
                let entries = map.entries.borrow();
                let entries = entries.iter().map(|(key, value)| format!("{key}:{value}"));
                write!(formatter, "map[{}]", Vec::from_iter(entries).join(" "))
            }
        }
    }
}

/// From a million up, and below a ten-thousandth, a float has an exponent.
fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => number.to_string(),
    }
}

/// `%q`.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        let code = letter as u32;
        match "\"\\\u{7}\u{8}\u{c}\n\r\t\u{b}".find(letter) {
            Some(at) => quoted.extend(["\\", &"\"\\abfnrtv"[at..=at]]),
            None if letter.is_ascii_control() => quoted += &format!("\\x{code:02x}"),
            None if letter.is_control() || (letter.is_whitespace() && letter != ' ') => {
                quoted += &format!("\\u{code:04x}");
            }
            None => quoted.push(letter),
        }
    }
    quoted + "\""
}

/// `print`, which puts a space between two values if neither is a string.
pub fn print(arguments: &[GoValue]) -> String {
    let mut text = String::new();
    let mut follows_string = true;
    for argument in arguments {
        let is_string = matches!(argument, GoValue::Str(_));
        if !is_string && !follows_string {
            text.push(' ');
        }
        text.push_str(&argument.to_string());
        follows_string = is_string;
    }
    text
}

/// `printf`, with the verbs and flags that configuration uses. Any other is an error.
pub fn printf(format: &str, arguments: &[GoValue]) -> Result<String, String> {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)%([-0]?)(\d{0,3})(?:\.(\d{1,2}))?(.?)").expect("the pattern is valid")
    });
    let mut arguments = arguments.iter();
    let (mut text, mut copied) = (String::new(), 0);
    for directive in DIRECTIVE.captures_iter(format) {
        let whole = directive.get(0).map_or(0..0, |found| found.range());
        text.push_str(&format[copied..whole.start]);
        copied = whole.end;
        if &directive[0] == "%%" {
            text.push('%');
            continue;
        }
        let argument = arguments.next().ok_or("`printf` lacks an argument")?;
        let precision = directive
            .get(3)
            .and_then(|digits| digits.as_str().parse().ok());
        let width = directive[2].parse().unwrap_or(0);
        let printed = verb(&directive[4], precision, argument)
            .filter(|printed| width == 0 || !printed.starts_with(['%', '-', '[']))
            .ok_or_else(|| format!("strew does not compute `{}` here", &directive[0]))?;
        text.push_str(&match &directive[1] {
            "-" => format!("{printed:<width$}"),
            "0" => format!("{printed:0>width$}"),
            _ => format!("{printed:>width$}"),
        });
    }
    if arguments.next().is_some() {
        return Err("`printf` has an argument too many".into());
    }
    Ok(text + &format[copied..])
}

fn verb(verb: &str, precision: Option<usize>, value: &GoValue) -> Option<String> {
    use GoValue::{Bool, Float, Int, Int64, List, Map, Nil, Str};
    Some(match (verb, precision, value) {
        ("f", _, Float(number)) => format!("{number:.*}", precision.unwrap_or(6)),
        (_, Some(_), _) => return None,
        ("v", _, _) | ("s", _, Str(_)) | ("d", _, Int(_) | Int64(_)) | ("t", _, Bool(_)) => {
            value.to_string()
        }
        ("q", _, Str(text)) => quote(text),
        ("s", _, List(items)) if items.iter().all(|item| matches!(item, Str(_))) => {
            value.to_string()
        }
        (_, _, List(_) | Map(_)) | ("q", _, Int(_) | Int64(_)) => return None,
        ("s" | "d" | "t" | "q" | "f", _, Nil) => format!("%!{verb}(<nil>)"),
        ("s" | "d" | "t" | "q" | "f", ..) => format!("%!{verb}({}={value})", value.kind()),
        _ => return None,
    })
}
