//! Reads the statements of a hand-written `named.conf`, far enough to find its zones.

/// Words, then perhaps blocks, then a `;`.
#[derive(Clone, Debug, Default)]
pub struct ConfStatement {
    /// From 0.
    pub line: usize,
    /// Without their quotes.
    pub words: Vec<String>,
    pub block: Vec<ConfStatement>,
}

impl ConfStatement {
    pub fn is(&self, keyword: &str) -> bool {
        self.keyword().eq_ignore_ascii_case(keyword)
    }

    pub fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    /// The first statement in the block with one of these keywords.
    pub fn find(&self, keywords: &[&str]) -> Option<&Self> {
        self.block.iter().find(|inner| inner.is_any(keywords))
    }

    pub fn keyword(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// The word after the keyword.
    pub fn value(&self) -> Option<&str> {
        self.words.get(1).map(String::as_str)
    }

    /// Its words, and those of all statements within it.
    pub fn all_words(&self) -> Vec<&str> {
        let own = self.words.iter().map(String::as_str);
        own.chain(self.block.iter().flat_map(Self::all_words))
            .collect()
    }

    /// The value of a statement in the block.
    pub fn option(&self, keyword: &str) -> Option<&str> {
        self.find(&[keyword])?.value()
    }
}

/// A line, and what is wrong in it.
pub type ConfSyntaxError = (usize, &'static str);

const MISSING_SEMICOLON: &str = "a `;` is missing";
/// named's own statements nest a few levels at most.
const DEEPEST: usize = 32;

pub fn read(text: &str) -> Result<Vec<ConfStatement>, ConfSyntaxError> {
    let mut reader = DeclarationReader {
        rest: text,
        line: 0,
    };
    reader.statements(0)
}

enum ConfToken<'a> {
    Word(&'a str),
    Open,
    Close,
    End,
}

struct DeclarationReader<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> DeclarationReader<'a> {
    fn statements(&mut self, depth: usize) -> Result<Vec<ConfStatement>, ConfSyntaxError> {
        let (mut statements, opened_at) = (Vec::new(), self.line);
        let mut current: Option<ConfStatement> = None;
        let mut closed_at = None;
        loop {
            let token = self.token()?;
            let fresh = ConfStatement {
                line: self.line,
                ..ConfStatement::default()
            };
            match (token, &current, closed_at) {
                // Options of other statements may follow a block, but nothing follows a zone's.
                (Some(ConfToken::Word(_)), Some(zone), Some(line))
                    if zone.is("zone") && depth == 0 =>
                {
                    return Err((line, MISSING_SEMICOLON));
                }
                (Some(ConfToken::Word(word)), ..) => {
                    current.get_or_insert(fresh).words.push(word.into());
                }
                (Some(ConfToken::Open), ..) if depth == DEEPEST => {
                    return Err((self.line, "the blocks are nested too deeply"));
                }
                (Some(ConfToken::Open), ..) => {
                    let statement = current.get_or_insert(fresh);
                    statement.block.extend(self.statements(depth + 1)?);
                    closed_at = Some(self.line);
                }
                (Some(ConfToken::End), ..) => {
                    statements.extend(current.take());
                    closed_at = None;
                }
                (Some(ConfToken::Close) | None, Some(unended), _) => {
                    return Err((closed_at.unwrap_or(unended.line), MISSING_SEMICOLON));
                }
                (Some(ConfToken::Close), ..) if depth == 0 => {
                    return Err((self.line, "this `}` closes nothing"));
                }
                (None, ..) if depth > 0 => return Err((opened_at, "a `{` is never closed")),
                (Some(ConfToken::Close) | None, ..) => return Ok(statements),
            }
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn skip_blanks_and_comments(&mut self) -> Result<(), ConfSyntaxError> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let end = comment.find("*/");
                self.take(end.ok_or((self.line, "a comment is never closed"))? + 4);
            } else {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<Option<ConfToken<'a>>, ConfSyntaxError> {
        self.skip_blanks_and_comments()?;
        let rest = self.rest;
        let (token, length) = match rest.chars().next() {
            None => return Ok(None),
            Some('{') => (ConfToken::Open, 1),
            Some('}') => (ConfToken::Close, 1),
            Some(';') => (ConfToken::End, 1),
            Some('"') => {
                let end = rest[1..].find('"');
                let length = end.ok_or((self.line, "a `\"` is never closed"))?;
                (ConfToken::Word(&rest[1..=length]), length + 2)
            }
            Some(_) => {
                let end = rest.find(|c: char| c.is_whitespace() || "{};\"#".contains(c));
                let length = end.unwrap_or(rest.len());
                (ConfToken::Word(&rest[..length]), length)
            }
        };
        self.take(length);
        Ok(Some(token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_zones_among_comments_and_nested_blocks() {
        let text = "# zone \"no\" {\n/* } */ zone \"a.test\" IN {\n  allow-query { !{ any; }; }; // }\n  file \"/a;b\";\n};\n";
        let statements = read(text).unwrap();
        assert_eq!(statements.len(), 1);
        assert_eq!(
            (statements[0].line, statements[0].value()),
            (1, Some("a.test"))
        );
        assert_eq!(statements[0].option("file"), Some("/a;b"));
    }

    #[test]
    fn names_the_line_of_a_slip() {
        for (text, line) in [
            ("zone a {\n type primary;\n}\nzone b { };", 2),
            ("zone a {\n type primary\n};", 1),
            ("\nzone a {\n type primary;", 1),
            ("zone a { };\n};", 1),
        ] {
            assert_eq!(read(text).unwrap_err().0, line, "{text}");
        }
    }
}
