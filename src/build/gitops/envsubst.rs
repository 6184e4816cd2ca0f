//! The syntax and the operators of `${...}`, as Flux has them. They look like a shell's, and differ in many corners.

use crate::build::globs::{GlobDialect, GoGlob};
use crate::yaml::MAX_FILE_BYTES;

/// How far expressions may nest.
const MAX_DEPTH: usize = 16;
/// Trimming tries a glob on every prefix of a value.
const LONGEST_TRIMMED: usize = 4096;

/// One `${...}`.
pub struct Expression<'a> {
    pub written: &'a str,
    pub name: &'a str,
    operator: &'a str,
    pub arguments: Vec<Argument<'a>>,
}

pub enum Argument<'a> {
    Text(String),
    Nested(Expression<'a>),
}

impl<'a> Expression<'a> {
    /// The one that a text begins with. `None` if Flux cannot parse it.
    pub fn parse(text: &'a str) -> Option<Self> {
        EnvsubstParser { rest: text }.expression(0)
    }

    /// Whether its arguments stand in for a value that is unset or empty.
    pub fn has_default(&self) -> bool {
        matches!(self.operator, "=" | ":=" | ":-" | ":+" | ":?")
    }

    /// What it yields for this value of its variable. `None` if that would take too long, or stop Flux.
    pub fn apply(&self, value: &str, arguments: &[String]) -> Option<String> {
        let longest = arguments.iter().map(String::len).max().unwrap_or(0);
        if value.len().saturating_mul(longest) > MAX_FILE_BYTES {
            return None;
        }
        let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
        Some(match (self.operator, arguments) {
            ("#", []) => value.len().to_string(),
            ("^", _) => first.to_uppercase() + others,
            (",", _) => first.to_lowercase() + others,
            ("^^", _) => value.to_uppercase(),
            (",,", _) => value.to_lowercase(),
            (":", [start, length @ ..]) => substring(value, start, length.first())?.into(),
            ("#" | "##", [pattern]) => trim_start(value, pattern, self.operator == "##")?.into(),
            // Flux reverses the pattern too, which breaks any class in it.
            ("%" | "%%", [pattern]) => {
                let is_greedy = self.operator == "%%";
                reversed(trim_start(&reversed(value), &reversed(pattern), is_greedy)?)
            }
            ("/", [old, new @ ..]) => value.replacen(old, &new.concat(), 1),
            ("//", [old, new @ ..]) => value.replace(old, &new.concat()),
            ("/#", [old, new]) if value.starts_with(old) => value.replacen(old, new, 1),
            ("/%", [old, new]) if value.ends_with(old) => {
                format!("{}{new}", &value[..value.len() - old.len()])
            }
            _ => value.into(),
        })
    }
}

/// Offsets count bytes. One that is no plain number, even by a space, leaves the value whole.
fn substring<'a>(value: &'a str, start: &str, length: Option<&String>) -> Option<&'a str> {
    let length = length.map_or(Ok(isize::MAX), |length| length.parse());
    let (Ok(start), Ok(length)) = (start.parse::<isize>(), length) else {
        return Some(value);
    };
    let start = usize::try_from(start).unwrap_or(value.len().saturating_add_signed(start));
    let end = start.saturating_add_signed(length);
    value.get(start.min(value.len())..end.min(value.len()))
}

/// Takes off the shortest or the longest start that matches and is not empty.
fn trim_start<'a>(value: &'a str, pattern: &str, is_greedy: bool) -> Option<&'a str> {
    if value.len() > LONGEST_TRIMMED {
        return None;
    }
    let Some(glob) = GoGlob::new(pattern, GlobDialect::Envsubst) else {
        return Some(value);
    };
    let cuts = (1..=value.len()).filter_map(|at| value.split_at_checked(at));
    let mut matching = cuts.filter(|(start, _)| glob.is_match(start));
    let cut = if is_greedy {
        matching.next_back()
    } else {
        matching.next()
    };
    Some(cut.map_or(value, |(_, rest)| rest))
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

struct EnvsubstParser<'a> {
    rest: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Escapes {
    None,
    /// `\/`, `\\` and `$$`, each for its second character.
    InReplacement,
}

impl<'a> EnvsubstParser<'a> {
    fn expression(&mut self, depth: usize) -> Option<Expression<'a>> {
        let start = self.rest;
        self.take_one_of(&["${"]).filter(|_| depth <= MAX_DEPTH)?;
        let length_mark = self.take_one_of(&["#"]);
        let name = self.name()?;
        let operator = length_mark.or_else(|| self.operator()).unwrap_or_default();
        let arguments = match length_mark {
            Some(_) => Vec::new(),
            None => self.arguments(operator, depth)?,
        };
        self.take_one_of(&["}"])?;
        Some(Expression {
            written: &start[..start.len() - self.rest.len()],
            name,
            operator,
            arguments,
        })
    }

    fn name(&mut self) -> Option<&'a str> {
        let end = (self.rest).find(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let length = end.unwrap_or(self.rest.len());
        Some(self.take(length)).filter(|name| !name.is_empty())
    }

    fn operator(&mut self) -> Option<&'a str> {
        self.take_one_of(&[
            ":=", ":-", ":+", ":?", ":", "=", "^^", ",,", "^,", ",^", "^", ",", "//", "/#", "/%",
            "/", "##", "#", "%%", "%",
        ])
    }

    fn arguments(&mut self, operator: &str, depth: usize) -> Option<Vec<Argument<'a>>> {
        let mut arguments = Vec::new();
        match operator {
            "=" | ":=" | ":-" | ":+" | ":?" => {
                while !self.rest.starts_with('}') {
                    arguments.push(self.argument(&['}'], Escapes::None, depth)?);
                }
            }
            ":" => {
                arguments.push(self.argument(&[':', '}'], Escapes::None, depth)?);
                if self.separator(':').is_some() {
                    arguments.push(self.argument(&['}'], Escapes::None, depth)?);
                }
            }
            "#" | "##" | "%" | "%%" => {
                arguments.push(self.argument(&['}'], Escapes::None, depth)?);
            }
            // Only a slash ends the first argument, even one that stands lines past the brace.
            "/" | "//" | "/#" | "/%" => {
                arguments.push(self.argument(&['/'], Escapes::InReplacement, depth)?);
                self.separator('/')?;
                if !self.rest.starts_with('}') {
                    arguments.push(self.argument(&['}'], Escapes::InReplacement, depth)?);
                }
            }
            _ => {}
        }
        Some(arguments)
    }

    /// Some text or one expression, but never both.
    fn argument(&mut self, ends: &[char], escapes: Escapes, depth: usize) -> Option<Argument<'a>> {
        if self.rest.starts_with("${") {
            return self.expression(depth + 1).map(Argument::Nested);
        }
        let mut text = String::new();
        while let Some(letter) = self.rest.chars().next() {
            if escapes == Escapes::InReplacement
                && let Some(escape) = self.take_one_of(&["\\/", "\\\\", "$$"])
            {
                text += &escape[1..];
            } else if ends.contains(&letter) || self.rest.starts_with("${") {
                break;
            } else {
                text += self.take(letter.len_utf8());
            }
        }
        (!text.is_empty()).then_some(Argument::Text(text))
    }

    /// Several in a row count as one.
    fn separator(&mut self, mark: char) -> Option<()> {
        self.rest = self.rest.strip_prefix(mark)?.trim_start_matches(mark);
        Some(())
    }

    fn take_one_of(&mut self, words: &[&str]) -> Option<&'a str> {
        let word = words.iter().find(|word| self.rest.starts_with(**word))?;
        Some(self.take(word.len()))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}
