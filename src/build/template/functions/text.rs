//! Strings, paths, regular expressions and encodings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex_lite::{NoExpand, Regex};
use sha2::{Digest, Sha256};

use super::{Called, bounded};
use crate::build::template::GoValue::{self, Int, List, Nil, Str};
use crate::build::template::{MapType, format};
use crate::wording::hex;

pub const NAMES: &str = "print println printf toString toStrings quote squote cat join sortAlpha upper lower title kebabcase snakecase \
    nospace trim trimAll trimPrefix trimSuffix contains hasPrefix hasSuffix replace repeat trunc substr indent \
    nindent plural split splitn splitList base dir clean ext isAbs regexMatch regexFind regexFindAll regexSplit \
    regexReplaceAll regexReplaceAllLiteral b64enc b64dec sha256sum toJson toRawJson toPrettyJson fromJson";

pub fn call(name: &str, arguments: &[GoValue]) -> Called {
    for family in [printing, editing, paths, patterns, encodings] {
        if let Some(result) = family(name, arguments)? {
            return Ok(Some(result));
        }
    }
    Ok(None)
}

fn printing(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        ("print", _) => format::print(arguments).into(),
        ("println", _) => {
            let words: Vec<_> = arguments.iter().map(GoValue::to_string).collect();
            (words.join(" ") + "\n").into()
        }
        ("printf", [Str(format), rest @ ..]) => format::printf(format, rest)?.into(),
        ("toString", [value]) => value.to_string().into(),
        ("toStrings", [list]) => strings(list).into_iter().collect(),
        ("quote", _) => words(arguments, format::quote),
        ("squote", _) => words(arguments, |word| format!("'{word}'")),
        ("cat", _) => words(arguments, str::to_owned),
        ("join", [Str(separator), list]) => {
            let parts = strings(list);
            bounded(parts.len(), separator.len())?;
            parts.join(separator).into()
        }
        ("sortAlpha", [list]) if *list != Nil => {
            let mut parts = strings(list);
            parts.sort();
            parts.into_iter().collect()
        }
        _ => return Ok(None),
    }))
}

fn editing(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        ("upper", [Str(text)]) => map_letters(text, char::to_uppercase).into(),
        ("lower", [Str(text)]) => map_letters(text, char::to_lowercase).into(),
        ("title", [Str(text)]) if text.is_ascii() => title(text).into(),
        ("nospace", [Str(text)]) if text.is_ascii() => text.replace(char::is_whitespace, "").into(),
        ("kebabcase", [Str(text)]) if is_lower_case(text) => text.replace(['_', ' '], "-").into(),
        ("snakecase", [Str(text)]) if is_lower_case(text) => text.replace(['-', ' '], "_").into(),
        ("trim", [Str(text)]) => text.trim().into(),
        ("trimAll", [Str(set), Str(text)]) => text.trim_matches(|c| set.contains(c)).into(),
        ("trimPrefix", [Str(cut), Str(text)]) => text.strip_prefix(&**cut).unwrap_or(text).into(),
        ("trimSuffix", [Str(cut), Str(text)]) => text.strip_suffix(&**cut).unwrap_or(text).into(),
        ("contains", [Str(part), Str(text)]) => text.contains(&**part).into(),
        ("hasPrefix", [Str(part), Str(text)]) => text.starts_with(&**part).into(),
        ("hasSuffix", [Str(part), Str(text)]) => text.ends_with(&**part).into(),
        ("replace", [Str(old), Str(new), Str(text)]) => {
            bounded(text.matches(&**old).count(), new.len())?;
            text.replace(&**old, new).into()
        }
        ("repeat", [Int(count @ 0..), Str(text)]) => {
            bounded(*count as usize, text.len())?;
            text.repeat(*count as usize).into()
        }
        ("trunc", [Int(length @ 0..), Str(text)]) => substring(text, 0, *length)?,
        ("trunc", [Int(length), Str(text)]) => substring(text, text.len() as i64 + length, -1)?,
        ("substr", [Int(start), Int(end), Str(text)]) => substring(text, *start, *end)?,
        ("indent", [Int(width @ 0..), Str(text)]) => indent(*width, text)?.into(),
        ("nindent", [Int(width @ 0..), Str(text)]) => format!("\n{}", indent(*width, text)?).into(),
        ("plural", [one @ Str(_), Str(_), Int(1)]) => one.clone(),
        ("plural", [Str(_), many @ Str(_), Int(_)]) => many.clone(),
        ("splitList", [Str(separator), Str(text)]) => split(separator, text).into_iter().collect(),
        ("split", [Str(separator), Str(text)]) => numbered(split(separator, text)),
        ("splitn", [Str(separator), Int(most @ 1..), Str(text)]) if !separator.is_empty() => {
            numbered(text.splitn(*most as usize, &**separator).collect())
        }
        _ => return Ok(None),
    }))
}

fn paths(name: &str, arguments: &[GoValue]) -> Called {
    let [Str(path)] = arguments else {
        return Ok(None);
    };
    let (folder, file) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
    Ok(Some(match name {
        "base" if path.is_empty() => ".".into(),
        "base" => path
            .rsplit('/')
            .find(|part| !part.is_empty())
            .unwrap_or("/")
            .into(),
        "dir" => clean(folder).into(),
        "clean" => clean(path).into(),
        "ext" => file.rfind('.').map_or("", |at| &file[at..]).into(),
        "isAbs" => path.starts_with('/').into(),
        _ => return Ok(None),
    }))
}

fn patterns(name: &str, arguments: &[GoValue]) -> Called {
    let (true, [Str(pattern), Str(text), rest @ ..]) = (name.starts_with("regex"), arguments)
    else {
        return Ok(None);
    };
    // Go folds the case of every letter, and this crate only that of ASCII.
    if pattern.contains("(?i") && !(pattern.is_ascii() && text.is_ascii()) {
        return Ok(Some(GoValue::unknown(name)));
    }
    let pattern = Regex::new(pattern).map_err(|error| error.to_string())?;

    Ok(Some(match (name, rest) {
        ("regexMatch", []) => pattern.is_match(text).into(),
        ("regexFind", []) => pattern.find(text).map_or("", |found| found.as_str()).into(),
        ("regexFindAll", [Int(count)]) => {
            let found = pattern.find_iter(text).take(most(count));
            found.map(|found| found.as_str()).collect()
        }
        // Go has rules of its own for a separator that is empty.
        ("regexSplit", [Int(count)]) if pattern.find_iter(text).all(|found| !found.is_empty()) => {
            pattern.splitn(text, most(count)).collect()
        }
        ("regexReplaceAll", [Str(new)]) => {
            bounded(text.len() + 1, new.len())?;
            pattern.replace_all(text, &**new).into_owned().into()
        }
        ("regexReplaceAllLiteral", [Str(new)]) => {
            bounded(text.len() + 1, new.len())?;
            pattern.replace_all(text, NoExpand(new)).into_owned().into()
        }
        _ => return Ok(None),
    }))
}

fn encodings(name: &str, arguments: &[GoValue]) -> Called {
    Ok(Some(match (name, arguments) {
        ("b64enc", [Str(text)]) => STANDARD.encode(&**text).into(),
        ("b64dec", [Str(text)]) => {
            let bytes = STANDARD.decode(&**text).ok();
            let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            decoded.map_or_else(|| GoValue::unknown(name), GoValue::from)
        }
        ("sha256sum", [Str(text)]) => hex(&Sha256::digest(&**text)).into(),
        ("toRawJson", [value]) => value.to_json().to_string().into(),
        ("toJson", [value]) => for_html(&value.to_json().to_string()),
        ("toPrettyJson", [value]) => for_html(&format!("{:#}", value.to_json())),
        ("fromJson", [Str(text)]) => {
            serde_json::from_str(text).map_or(Nil, |json| GoValue::from_json(&json))
        }
        _ => return Ok(None),
    }))
}

/// A negative count is no limit.
fn most(count: &i64) -> usize {
    usize::try_from(*count).unwrap_or(usize::MAX)
}

/// Go's JSON has these escaped.
fn for_html(json: &str) -> GoValue {
    let json = json.replace('<', "\\u003c").replace('>', "\\u003e");
    json.replace('&', "\\u0026").into()
}

/// Those that are not nil, with spaces between them.
fn words(arguments: &[GoValue], dress: fn(&str) -> String) -> GoValue {
    let present = arguments.iter().filter(|argument| **argument != Nil);
    let words: Vec<_> = present.map(|word| dress(&word.to_string())).collect();
    words.join(" ").into()
}

/// A list's items without its nils. Anything else is a list of one.
fn strings(list: &GoValue) -> Vec<String> {
    let items = match list {
        List(items) => items,
        other => std::slice::from_ref(other),
    };
    let present = items.iter().filter(|item| **item != Nil);
    present.map(GoValue::to_string).collect()
}

/// Go changes case letter by letter, so `ß` stays.
fn map_letters<I: ExactSizeIterator<Item = char>>(text: &str, change: fn(char) -> I) -> String {
    let changed = text.chars().map(|letter| match change(letter) {
        mut one if one.len() == 1 => one.next().unwrap_or(letter),
        _ => letter,
    });
    changed.collect()
}

/// Sprig finds words in capitals and digits too, by rules that change between its versions.
fn is_lower_case(text: &str) -> bool {
    text.chars()
        .all(|letter| letter.is_ascii_lowercase() || "-_ ".contains(letter))
}

fn title(text: &str) -> String {
    let words = text.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words
        .map(|word| word[..1].to_ascii_uppercase() + &word[1..])
        .collect()
}

/// By bytes. An end that is negative or too great is the text's.
fn substring(text: &str, start: i64, end: i64) -> Result<GoValue, String> {
    let end = usize::try_from(end).map_or(text.len(), |end| end.min(text.len()));
    let part = text.get(start.max(0) as usize..end);
    Ok(part
        .ok_or("a string is cut outside it, or within a letter")?
        .into())
}

fn indent(width: i64, text: &str) -> Result<String, String> {
    bounded(text.split('\n').count(), width as usize)?;
    let margin = " ".repeat(width as usize);
    Ok(margin.clone() + &text.replace('\n', &format!("\n{margin}")))
}

/// An empty separator gives the letters.
fn split<'a>(separator: &str, text: &'a str) -> Vec<&'a str> {
    let parts = text.split(separator);
    parts
        .filter(|part| !separator.is_empty() || !part.is_empty())
        .collect()
}

fn numbered(parts: Vec<&str>) -> GoValue {
    let parts = parts.into_iter().enumerate();
    let entries = parts.map(|(index, part)| (format!("_{index}"), part.into()));
    GoValue::map(MapType::OfStrings, entries)
}

/// Go's `path.Clean`.
fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if root == "/" => {}
            _ => parts.push(part),
        }
    }
    if parts.is_empty() && root.is_empty() {
        return ".".into();
    }
    format!("{root}{}", parts.join("/"))
}
