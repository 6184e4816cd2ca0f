//! Globs, as each Go library that Helm, Flux, Argo CD and helmfile use reads them. No two agree.

use std::iter::Peekable;
use std::str::Chars;

use regex_lite::{Regex, escape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobDialect {
    /// `path.Match` and `filepath.Match`: `*` stays in a folder, `[^a]` negates, and `**` and braces mean nothing.
    PathMatch,
    /// Flux's `${name#pattern}`: as `PathMatch`, but `*` and `?` match `/`.
    Envsubst,
    /// gobwas/glob with no separator: `*` crosses folders, `[!a]` negates, and `{a,b}` is either.
    Gobwas,
    /// bmatcuk/doublestar: `*` stays in a folder, `**/` is any folders or none, and `{a,b}` is either.
    Doublestar,
    /// `git ls-files`: `*` crosses folders, braces mean nothing, and a folder's name takes all that is in it.
    GitPathspec,
}

impl GlobDialect {
    fn any_character(self) -> &'static str {
        match self {
            Self::PathMatch | Self::Doublestar => "[^/]",
            Self::Envsubst | Self::Gobwas | Self::GitPathspec => ".",
        }
    }

    fn negates(self, mark: char) -> bool {
        match self {
            Self::PathMatch | Self::Envsubst => mark == '^',
            Self::Gobwas => mark == '!',
            Self::Doublestar | Self::GitPathspec => matches!(mark, '^' | '!'),
        }
    }

    fn has_braces(self) -> bool {
        matches!(self, Self::Gobwas | Self::Doublestar)
    }
}

#[derive(Clone, Debug)]
pub struct GoGlob(Regex);

impl GoGlob {
    /// `None` if the pattern is malformed.
    pub fn new(pattern: &str, dialect: GlobDialect) -> Option<Self> {
        let mut expression = translate(pattern, dialect)?;
        if dialect == GlobDialect::GitPathspec {
            expression += &format!("|{}/.*", escape(pattern.trim_end_matches('/')));
        }
        Regex::new(&format!("(?s)^(?:{expression})$"))
            .ok()
            .map(Self)
    }

    /// Whether it matches all of a text, in which `/` parts folders.
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

fn translate(pattern: &str, dialect: GlobDialect) -> Option<String> {
    let mut rest = pattern.chars().peekable();
    let mut expression = String::new();
    let mut open_braces = 0;
    while let Some(letter) = rest.next() {
        match letter {
            '*' => {
                let starts_name = expression.is_empty() || expression.ends_with(['/', ':', '|']);
                let is_double = rest.next_if_eq(&'*').is_some();
                if dialect == GlobDialect::Doublestar && is_double && starts_name {
                    add_double_star(&mut rest, &mut expression);
                } else {
                    expression += dialect.any_character();
                    expression.push('*');
                }
            }
            '?' => expression += dialect.any_character(),
            '[' => expression += &class(&mut rest, dialect)?,
            '\\' => expression += &literal(rest.next()?),
            '{' if dialect.has_braces() => {
                open_braces += 1;
                expression += "(?:";
            }
            ',' if open_braces > 0 => expression.push('|'),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                expression.push(')');
            }
            '/' => expression.push('/'),
            other => expression += &literal(other),
        }
    }
    (open_braces == 0).then_some(expression)
}

/// What `**` means at the start of a name, which depends on what follows it.
fn add_double_star(rest: &mut Peekable<Chars>, expression: &mut String) {
    if rest.next_if_eq(&'/').is_some() {
        *expression += "(?:.*/)?";
    } else if rest.peek().is_some() {
        *expression += "[^/]*";
    } else if expression.pop().is_some() {
        *expression += "(?:/.*)?";
    } else {
        *expression += ".*";
    }
}

/// What follows a `[`, up to its `]`.
fn class(rest: &mut Peekable<Chars>, dialect: GlobDialect) -> Option<String> {
    let is_negated = rest.next_if(|mark| dialect.negates(*mark)).is_some();
    let mut members = String::new();
    loop {
        let low = class_member(rest, dialect)?;
        let is_range =
            rest.peek() == Some(&'-') && (is_strict(dialect) || rest.clone().nth(1) != Some(']'));
        let mut high = low;
        if is_range {
            rest.next();
            high = class_member(rest, dialect)?;
        }
        if low <= high {
            members += &format!("{}-{}", literal(low), literal(high));
        }
        if rest.next_if_eq(&']').is_some() {
            break;
        }
    }
    Some(match (members.is_empty(), is_negated) {
        (true, true) => ".".into(),
        (true, false) => r"[^\s\S]".into(),
        (false, true) => format!("[^{members}]"),
        (false, false) => format!("[{members}]"),
    })
}

/// Go's own matcher wants `-` and `]` escaped wherever they stand for themselves.
fn is_strict(dialect: GlobDialect) -> bool {
    matches!(dialect, GlobDialect::PathMatch | GlobDialect::Envsubst)
}

fn class_member(rest: &mut Peekable<Chars>, dialect: GlobDialect) -> Option<char> {
    match rest.next()? {
        '\\' => rest.next(),
        '-' | ']' if is_strict(dialect) => None,
        letter => Some(letter),
    }
}

fn literal(letter: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(letter))
}

#[cfg(test)]
mod tests {
    use super::GlobDialect::*;
    use super::*;

    #[test]
    fn each_dialect_has_its_own_meaning() {
        let dialects = [PathMatch, Envsubst, Gobwas, Doublestar, GitPathspec];
        for (pattern, text, expected) in [
            ("*.yaml", "a.yaml", "yyyyy"),
            ("*.yaml", "a/b.yaml", "nyyny"),
            ("a?b", "a/b", "nyyny"),
            ("**/a", "a", "nnnyn"),
            ("**/a", "x/y/a", "nyyyy"),
            ("a/**", "a", "nnnyn"),
            ("{x/,}a", "a", "nnyyn"),
            ("{a}", "{a}", "yynny"),
            ("[^a]", "b", "yynyy"),
            ("[!a]", "b", "nnyyy"),
            ("[a-c].\\*", "b.*", "yyyyy"),
            ("apps", "apps/a.yaml", "nnnny"),
            ("a.b", "axb", "nnnnn"),
            ("[a", "a", "-----"),
        ] {
            let answers = dialects.map(|dialect| match GoGlob::new(pattern, dialect) {
                Some(glob) if glob.is_match(text) => 'y',
                Some(_) => 'n',
                None => '-',
            });
            assert_eq!(String::from_iter(answers), expected, "{pattern} on {text}");
        }
    }
}
