//! The syntax of Go's templates.

use std::ops::Range;
use std::rc::Rc;

use super::{Dialect, GoValue, MAX_NESTING, TemplateError, functions};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub struct GoTemplate {
    pub items: Vec<GoItem>,
    pub definitions: Vec<(String, Rc<[GoItem]>)>,
}

pub struct GoItem {
    pub statement: GoStatement,
    /// For a block, all of it.
    pub at: Range<usize>,
}

pub enum GoStatement {
    Text(String),
    Action(Pipeline),
    /// An `if` or a `with`, and each `else if` or `else with`.
    Choice {
        sets_dot: bool,
        branches: Vec<(Pipeline, Vec<GoItem>)>,
        otherwise: Vec<GoItem>,
    },
    Range {
        pipeline: Pipeline,
        body: Vec<GoItem>,
        otherwise: Vec<GoItem>,
    },
    Template(String, Option<Pipeline>),
    Break,
    Continue,
}

#[derive(Default)]
pub struct Pipeline {
    pub variables: Vec<String>,
    /// With `=`, and not `:=`.
    pub assigns: bool,
    pub commands: Vec<Vec<Operand>>,
}

pub struct Operand {
    pub term: GoTerm,
    pub fields: Vec<String>,
}

pub enum GoTerm {
    Constant(GoValue),
    Dot,
    Variable(String),
    Function(String),
    Group(Pipeline),
}

/// What ends a list of items.
#[derive(PartialEq, Eq)]
enum Ending {
    Input,
    End,
    /// The rest of its action is still to be read.
    Else,
}

type Parsed<T> = Result<T, String>;

pub fn parse(text: &str, dialect: &dyn Dialect) -> Result<GoTemplate, TemplateError> {
    let mut parser = Parser {
        text,
        rest: text,
        dialect,
        action: 0..0,
        depth: 0,
        loops: 0,
        variables: vec!["$".into()],
        definitions: Vec::new(),
    };
    let message = match parser.items() {
        Ok((items, Ending::Input)) => {
            let definitions = parser.definitions;
            return Ok(GoTemplate { items, definitions });
        }
        Ok(_) => "an `end` or an `else` belongs to no block".into(),
        Err(message) => message,
    };
    let at = parser.action.start..parser.offset();
    Err(TemplateError { message, at })
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    dialect: &'a dyn Dialect,
    /// The last action that was begun. Its end is that of the last that was closed.
    action: Range<usize>,
    depth: usize,
    /// How many `range` blocks are open.
    loops: usize,
    variables: Vec<String>,
    definitions: Vec<(String, Rc<[GoItem]>)>,
}

impl<'a> Parser<'a> {
    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest.starts_with(token);
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches(SPACE);
    }

    fn next_word(&self) -> &'a str {
        let mut words = self.rest.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap_or_default()
    }

    fn word(&mut self) -> &'a str {
        self.take(self.next_word().len())
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_space();
        self.next_word() == keyword && self.eat(keyword)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn items(&mut self) -> Parsed<(Vec<GoItem>, Ending)> {
        let mut items = Vec::new();
        while self.text_before_action(&mut items) {
            let start = self.action.start;
            if self.eat("/*") {
                let length = self.rest.find("*/").ok_or("a comment is not closed")?;
                self.take(length + 2);
                self.close()?;
            } else if self.keyword("end") {
                self.close()?;
                return Ok((items, Ending::End));
            } else if self.keyword("else") {
                return Ok((items, Ending::Else));
            } else if self.keyword("define") {
                let name = self.name()?;
                self.definition(name)?;
            } else {
                let statement = self.nested(Self::statement)?;
                let at = start..self.action.end;
                items.push(GoItem { statement, at });
            }
        }
        Ok((items, Ending::Input))
    }

    /// Adds the text up to the next action, and opens that if there is one.
    fn text_before_action(&mut self, items: &mut Vec<GoItem>) -> bool {
        let start = self.offset();
        let [open, _] = self.dialect.delimiters();
        let mut text = self.take(self.rest.find(open).unwrap_or(self.rest.len()));
        let action_start = self.offset();
        let has_action = self.eat(open);
        if has_action {
            self.action.start = action_start;
        }
        let after_dash = self.rest.strip_prefix('-');
        if after_dash.is_some_and(|rest| rest.starts_with(SPACE)) {
            text = text.trim_end_matches(SPACE);
            self.take(2);
        }
        if !text.is_empty() {
            items.push(GoItem {
                statement: GoStatement::Text(text.into()),
                at: start..start + text.len(),
            });
        }
        has_action
    }

    fn close(&mut self) -> Parsed<()> {
        self.skip_space();
        let [_, close] = self.dialect.delimiters();
        let trims = self.text[..self.offset()].ends_with(SPACE) && self.eat("-");
        if !self.eat(close) {
            return Err(self.unexpected());
        }
        self.action.end = self.offset();
        if trims {
            self.skip_space();
        }
        Ok(())
    }

    fn unexpected(&self) -> String {
        match self.rest.chars().next() {
            Some(letter) => format!("`{letter}` is not expected in this action"),
            None => "an action is not closed".into(),
        }
    }

    fn statement(&mut self) -> Parsed<GoStatement> {
        for keyword in ["if", "with"] {
            if self.keyword(keyword) {
                return self.choice(keyword);
            }
        }
        if self.keyword("range") {
            return self.range();
        }
        if self.keyword("block") {
            let (name, pipeline) = (self.name()?, self.pipeline(1)?);
            self.definition(name.clone())?;
            return Ok(GoStatement::Template(name, Some(pipeline)));
        }
        let statement = if self.keyword("template") {
            let name = self.name()?;
            let has_data = !self.is_at_pipeline_end();
            GoStatement::Template(name, has_data.then(|| self.pipeline(1)).transpose()?)
        } else if self.loops > 0 && self.keyword("break") {
            GoStatement::Break
        } else if self.loops > 0 && self.keyword("continue") {
            GoStatement::Continue
        } else {
            GoStatement::Action(self.pipeline(1)?)
        };
        self.close()?;
        Ok(statement)
    }

    fn choice(&mut self, keyword: &str) -> Parsed<GoStatement> {
        let scope = self.variables.len();
        let mut branches = Vec::new();
        let otherwise = loop {
            let pipeline = self.pipeline(1)?;
            self.close()?;
            let (body, ending) = self.items()?;
            branches.push((pipeline, body));
            if ending != Ending::Else || !self.keyword(keyword) {
                break self.otherwise(ending)?;
            }
        };
        self.variables.truncate(scope);
        Ok(GoStatement::Choice {
            sets_dot: keyword == "with",
            branches,
            otherwise,
        })
    }

    fn range(&mut self) -> Parsed<GoStatement> {
        let scope = self.variables.len();
        let pipeline = self.pipeline(2)?;
        self.close()?;
        self.loops += 1;
        let (body, ending) = self.items()?;
        self.loops -= 1;
        let otherwise = self.otherwise(ending)?;
        self.variables.truncate(scope);
        Ok(GoStatement::Range {
            pipeline,
            body,
            otherwise,
        })
    }

    fn otherwise(&mut self, ending: Ending) -> Parsed<Vec<GoItem>> {
        match ending {
            Ending::End => Ok(Vec::new()),
            Ending::Else => self.body(),
            Ending::Input => Err("a block has no `end`".into()),
        }
    }

    /// Closes the action, and reads up to the `end`.
    fn body(&mut self) -> Parsed<Vec<GoItem>> {
        self.close()?;
        match self.items()? {
            (items, Ending::End) => Ok(items),
            _ => Err("a block has no `end`".into()),
        }
    }

    fn definition(&mut self, name: String) -> Parsed<()> {
        let variables = std::mem::replace(&mut self.variables, vec!["$".into()]);
        let loops = std::mem::take(&mut self.loops);
        let body = self.nested(Self::body)?;
        (self.variables, self.loops) = (variables, loops);
        self.definitions.push((name, body.into()));
        Ok(())
    }

    fn name(&mut self) -> Parsed<String> {
        self.skip_space();
        match self.term()? {
            GoTerm::Constant(GoValue::Str(name)) => Ok(name.to_string()),
            _ => Err("the name of a template must be in quotes".into()),
        }
    }

    fn is_at_pipeline_end(&mut self) -> bool {
        self.skip_space();
        let [_, close] = self.dialect.delimiters();
        let after_dash = self.rest.strip_prefix('-').unwrap_or(self.rest);
        after_dash.starts_with(close) || self.rest.starts_with(')')
    }

    fn pipeline(&mut self, most_variables: usize) -> Parsed<Pipeline> {
        let mut pipeline = self.declaration(most_variables);
        while !self.is_at_pipeline_end() {
            pipeline.commands.push(self.command()?);
            self.eat("|");
        }
        if pipeline.commands.is_empty() {
            return Err("a value is missing".into());
        }
        if !pipeline.assigns {
            self.variables.extend(pipeline.variables.iter().cloned());
        }
        Ok(pipeline)
    }

    /// A pipeline with no commands yet: `$a :=`, `$a, $b :=`, `$a =`, or nothing.
    fn declaration(&mut self, most_variables: usize) -> Pipeline {
        self.skip_space();
        let start = self.rest;
        let mut pipeline = Pipeline::default();
        while pipeline.variables.len() < most_variables && self.eat("$") {
            pipeline.variables.push(format!("${}", self.word()));
            self.skip_space();
            pipeline.assigns = self.eat("=");
            if pipeline.assigns || self.eat(":=") {
                return pipeline;
            }
            if !self.eat(",") {
                break;
            }
            self.skip_space();
        }
        self.rest = start;
        Pipeline::default()
    }

    fn command(&mut self) -> Parsed<Vec<Operand>> {
        let mut operands = Vec::new();
        loop {
            operands.push(self.operand()?);
            let has_space = self.rest.starts_with(SPACE);
            if self.is_at_pipeline_end() || self.rest.starts_with('|') {
                return Ok(operands);
            }
            if !has_space {
                return Err(self.unexpected());
            }
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let term = if self.is_at_field() {
            GoTerm::Dot
        } else {
            self.term()?
        };
        let mut fields = Vec::new();
        while self.is_at_field() {
            self.take(1);
            fields.push(self.word().into());
        }
        Ok(Operand { term, fields })
    }

    fn is_at_field(&self) -> bool {
        let after_dot = self.rest.strip_prefix('.').unwrap_or_default();
        after_dot.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
    }

    fn term(&mut self) -> Parsed<GoTerm> {
        let unsigned = self.rest.trim_start_matches(['+', '-', '.']);
        if unsigned.starts_with(|letter: char| letter.is_ascii_digit()) {
            return self.number().map(GoTerm::Constant);
        }
        if self.eat(".") {
            return Ok(GoTerm::Dot);
        }
        if self.eat("\"") {
            return Ok(GoTerm::Constant(self.quoted()?.into()));
        }
        if self.eat("'") {
            return self.character().map(GoTerm::Constant);
        }
        if self.eat("`") {
            let length = self.rest.find('`').ok_or("a string is not closed")?;
            let text = self.take(length).replace('\r', "");
            self.take(1);
            return Ok(GoTerm::Constant(text.into()));
        }
        if self.eat("(") {
            let pipeline = self.nested(|parser| parser.pipeline(1))?;
            if !self.eat(")") {
                return Err("a bracket is not closed".into());
            }
            return Ok(GoTerm::Group(pipeline));
        }
        if self.eat("$") {
            let name = format!("${}", self.word());
            if !self.variables.contains(&name) {
                return Err(format!("the variable `{name}` is not defined"));
            }
            return Ok(GoTerm::Variable(name));
        }
        match self.word() {
            "" => Err(self.unexpected()),
            "nil" => Ok(GoTerm::Constant(GoValue::Nil)),
            word @ ("true" | "false") => Ok(GoTerm::Constant((word == "true").into())),
            name if functions::exists(name, self.dialect) => Ok(GoTerm::Function(name.into())),
            name => Err(format!("the function `{name}` is not defined")),
        }
    }

    fn number(&mut self) -> Parsed<GoValue> {
        let end = (self.rest).find(|c: char| !c.is_ascii_alphanumeric() && !"+-._".contains(c));
        let text = self.take(end.unwrap_or(self.rest.len()));
        if let Some(whole) = functions::parse_integer(text) {
            return Ok(GoValue::Int(whole));
        }
        let float = text.parse().ok().filter(|_| text.contains(['.', 'e', 'E']));
        float
            .map(GoValue::Float)
            .ok_or_else(|| format!("`{text}` is not a number that strew reads"))
    }

    /// The rest of a letter in single quotes, which is a number.
    fn character(&mut self) -> Parsed<GoValue> {
        let (letter, _) = self.rest.split_once('\'').unwrap_or_default();
        let code = letter.parse::<char>().ok().filter(|code| *code != '\\');
        let code = code.ok_or("single quotes hold one letter; a string takes double quotes")?;
        self.take(letter.len() + 1);
        Ok(GoValue::Int(u32::from(code).into()))
    }

    /// The rest of a string in double quotes.
    fn quoted(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            let length = self.rest.find(['"', '\\', '\n']);
            text.push_str(self.take(length.ok_or("a string is not closed")?));
            match self.take(1) {
                "\"" => return Ok(text),
                "\\" => text.push(self.escape().ok_or("a string has an unknown escape")?),
                _ => return Err("a string is not closed".into()),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.take(letter.len_utf8());
        let digits = match letter {
            '"' | '\\' => return Some(letter),
            'n' => return Some('\n'),
            'r' => return Some('\r'),
            't' => return Some('\t'),
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ => return None,
        };
        let code = u32::from_str_radix(self.rest.get(..digits)?, 16).ok()?;
        self.take(digits);
        // `\x` is one byte, which is no character beyond ASCII.
        char::from_u32(code).filter(|found| letter != 'x' || found.is_ascii())
    }
}
