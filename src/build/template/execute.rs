//! Runs a parsed template, within limits of work, depth and output.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::functions::{self, Looks};
use super::parse::{GoItem, GoStatement, GoTerm, Operand, Pipeline, parse};
use super::value::{Map, MapType};
use super::{
    Dialect, GoValue, MAX_BYTES, MAX_NESTING, MissingKey, OutputPiece, Rendered, TemplateError,
    Undecided,
};

/// A step is an item, a turn of a loop, or a node or 64 bytes of a value that a function is given.
const MAX_STEPS: usize = 2_000_000;
/// How deeply blocks, brackets and included templates may nest, all together.
const MAX_DEPTH: usize = 2 * MAX_NESTING;

type Outcome<T> = Result<T, String>;

#[derive(PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Continue,
}

pub fn execute(
    items: &[GoItem],
    dot: &GoValue,
    definitions: HashMap<String, Rc<[GoItem]>>,
    dialect: &dyn Dialect,
) -> Result<Rendered, TemplateError> {
    let mut execution = Execution {
        dialect,
        definitions,
        variables: vec![("$".into(), dot.clone())],
        output: Rendered::default(),
        at: 0..0,
        is_included: false,
        depth: 0,
        steps: 0,
        changed_maps: Vec::new(),
    };
    let outcome = execution.items(items, dot);
    // `set` can tie maps into a cycle, or into a chain too long to be dropped by recursion.
    for map in &execution.changed_maps {
        map.entries.take();
    }
    let at = execution.at;
    outcome.map_err(|message| TemplateError { message, at })?;
    Ok(execution.output)
}

struct Execution<'a> {
    dialect: &'a dyn Dialect,
    definitions: HashMap<String, Rc<[GoItem]>>,
    variables: Vec<(String, GoValue)>,
    output: Rendered,
    /// The item of the outermost template that is being run.
    at: Range<usize>,
    is_included: bool,
    depth: usize,
    steps: usize,
    changed_maps: Vec<Rc<Map>>,
}

impl Execution<'_> {
    fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(format!("it takes more than {MAX_STEPS} steps"));
        }
        Ok(())
    }

    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    fn items(&mut self, items: &[GoItem], dot: &GoValue) -> Outcome<Flow> {
        self.spend(1 + items.len())?;
        for item in items {
            if !self.is_included {
                self.at = item.at.clone();
            }
            let flow = self.nested(|execution| execution.item(item, dot))?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn item(&mut self, item: &GoItem, dot: &GoValue) -> Outcome<Flow> {
        match &item.statement {
            GoStatement::Text(text) => self.write(text, true)?,
            GoStatement::Action(pipeline) => {
                let value = self.pipeline(pipeline, dot)?;
                if pipeline.variables.is_empty() {
                    self.print(&value)?;
                }
            }
            GoStatement::Template(name, pipeline) => {
                let data = match pipeline {
                    Some(pipeline) => self.pipeline(pipeline, dot)?,
                    None => GoValue::Nil,
                };
                let text = self.include(name, &data)?;
                self.write(&text, false)?;
            }
            GoStatement::Break => return Ok(Flow::Break),
            GoStatement::Continue => return Ok(Flow::Continue),
            block => return self.block(block, dot),
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, value: &GoValue) -> Outcome<()> {
        self.inspect(value, 0)?;
        match value {
            GoValue::Nil => self.write("<no value>", false),
            _ => self.write(&value.to_string(), false),
        }
    }

    fn write(&mut self, text: &str, is_literal: bool) -> Outcome<()> {
        self.spend(text.len() / 64)?;
        let start = self.output.text.len();
        if start + text.len() > MAX_BYTES {
            return Err(format!("it yields more than {} MiB", MAX_BYTES >> 20));
        }
        if !self.is_included && !text.is_empty() {
            self.output.pieces.push(OutputPiece {
                start,
                source: self.at.clone(),
                is_literal,
            });
        }
        self.output.text.push_str(text);
        Ok(())
    }

    fn block(&mut self, block: &GoStatement, dot: &GoValue) -> Outcome<Flow> {
        let (scope, at) = (self.variables.len(), self.at.clone());
        let mut unknown = None;
        let flow = match block {
            GoStatement::Choice {
                sets_dot,
                branches,
                otherwise,
            } => match self.first_true(branches, dot, &mut unknown)? {
                Some((body, value)) => self.items(body, if *sets_dot { &value } else { dot })?,
                None => self.items(otherwise, dot)?,
            },
            GoStatement::Range {
                pipeline,
                body,
                otherwise,
            } => {
                let mut collection = self.commands(pipeline, dot)?;
                if collection.truth().is_none() {
                    unknown = Some(std::mem::replace(&mut collection, GoValue::Nil));
                }
                if self.repeat(pipeline, &collection, body)? {
                    Flow::Next
                } else {
                    self.bind(pipeline, &[collection.clone(), collection])?;
                    self.items(otherwise, dot)?
                }
            }
            _ => Flow::Next,
        };
        self.variables.truncate(scope);
        if let Some(unknown) = unknown {
            self.forget_effects(block, &unknown)?;
            let name = unknown.unknown_name().unwrap_or_default().into();
            self.output.undecided.push(Undecided { at, name });
        }
        Ok(flow)
    }

    fn first_true<'b>(
        &mut self,
        branches: &'b [(Pipeline, Vec<GoItem>)],
        dot: &GoValue,
        unknown: &mut Option<GoValue>,
    ) -> Outcome<Option<(&'b [GoItem], GoValue)>> {
        for (pipeline, body) in branches {
            let value = self.pipeline(pipeline, dot)?;
            match value.truth() {
                Some(true) => return Ok(Some((body, value))),
                Some(false) => {}
                None => *unknown = Some(value),
            }
        }
        Ok(None)
    }

    /// Makes unknown each variable that an undecided block may assign to.
    fn forget_effects(&mut self, statement: &GoStatement, unknown: &GoValue) -> Outcome<()> {
        self.spend(1)?;
        let inner: Vec<&GoItem> = match statement {
            GoStatement::Choice {
                branches,
                otherwise,
                ..
            } => {
                let bodies = branches.iter().flat_map(|(_, body)| body);
                bodies.chain(otherwise).collect()
            }
            GoStatement::Range {
                body, otherwise, ..
            } => body.iter().chain(otherwise).collect(),
            GoStatement::Action(pipeline) if pipeline.assigns => {
                if let Some(variable) = self.variable(&pipeline.variables[0]) {
                    *variable = unknown.clone();
                }
                Vec::new()
            }
            _ => Vec::new(),
        };
        for item in inner {
            self.forget_effects(&item.statement, unknown)?;
        }
        Ok(())
    }

    /// Runs the body for each element, and says whether there was one.
    fn repeat(
        &mut self,
        pipeline: &Pipeline,
        collection: &GoValue,
        body: &[GoItem],
    ) -> Outcome<bool> {
        let elements: Box<dyn Iterator<Item = [GoValue; 2]>> = match collection {
            GoValue::Nil => Box::new(std::iter::empty()),
            GoValue::List(items) => {
                Box::new((items.iter().zip(0..)).map(|(item, at)| [GoValue::Int(at), item.clone()]))
            }
            GoValue::Map(map) if map.go_type != MapType::Struct => {
                let entries = map.entries.borrow().clone();
                self.spend(entries.len())?;
                Box::new(entries.into_iter().map(|(key, value)| [key.into(), value]))
            }
            GoValue::Int(count) if pipeline.variables.len() < 2 => {
                Box::new((0..*count).map(|at| [GoValue::Nil, GoValue::Int(at)]))
            }
            GoValue::Int64(count) if pipeline.variables.len() < 2 => {
                Box::new((0..*count).map(|at| [GoValue::Nil, GoValue::Int64(at)]))
            }
            other => return Err(format!("`range` cannot go over a {}", other.kind())),
        };
        let (scope, mut has_run) = (self.variables.len(), false);
        for element in elements {
            has_run = true;
            self.bind(pipeline, &element)?;
            let flow = self.items(body, &element[1])?;
            self.variables.truncate(scope);
            if flow == Flow::Break {
                break;
            }
        }
        Ok(has_run)
    }

    fn variable(&mut self, name: &str) -> Option<&mut GoValue> {
        let mut variables = self.variables.iter_mut().rev();
        let (_, value) = variables.find(|(known, _)| known == name)?;
        Some(value)
    }

    /// Gives a pipeline's variables the last of these values.
    fn bind(&mut self, pipeline: &Pipeline, values: &[GoValue]) -> Outcome<()> {
        for (name, value) in pipeline.variables.iter().rev().zip(values.iter().rev()) {
            if pipeline.assigns {
                *self.variable(name).ok_or_else(|| undefined(name))? = value.clone();
            } else {
                self.variables.push((name.clone(), value.clone()));
            }
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &GoValue) -> Outcome<GoValue> {
        let value = self.commands(pipeline, dot)?;
        self.bind(pipeline, std::slice::from_ref(&value))?;
        Ok(value)
    }

    fn commands(&mut self, pipeline: &Pipeline, dot: &GoValue) -> Outcome<GoValue> {
        let mut piped = None;
        for command in &pipeline.commands {
            self.spend(command.len())?;
            let (first, operands) = (&command[0], &command[1..]);
            piped = Some(match &first.term {
                GoTerm::Function(name) if first.fields.is_empty() => {
                    self.command(name, operands, piped, dot)?
                }
                GoTerm::Constant(GoValue::Nil) => return Err("`nil` is not a command".into()),
                _ if operands.is_empty() && piped.is_none() => self.operand(first, dot)?,
                _ => return Err("only a function takes arguments".into()),
            });
        }
        Ok(piped.unwrap_or(GoValue::Nil))
    }

    fn command(
        &mut self,
        name: &str,
        operands: &[Operand],
        piped: Option<GoValue>,
        dot: &GoValue,
    ) -> Outcome<GoValue> {
        let mut arguments = Vec::new();
        for operand in operands {
            let value = self.operand(operand, dot)?;
            // These two evaluate no more than they need.
            if matches!(name, "and" | "or") && value.truth() != Some(name == "and") {
                return Ok(value);
            }
            // A field that holds nil has a type, and it is not that of a map.
            let is_typed_nil = value == GoValue::Nil
                && !operand.fields.is_empty()
                && self.dialect.missing_key() != MissingKey::Invalid;
            if is_typed_nil && functions::wants_map(name, arguments.len()) {
                return Err(format!("`{name}` is given nil for a map"));
            }
            arguments.push(value);
        }
        arguments.extend(piped);
        self.call(name, &arguments)
    }

    fn operand(&mut self, operand: &Operand, dot: &GoValue) -> Outcome<GoValue> {
        let value = match &operand.term {
            GoTerm::Constant(value) => value.clone(),
            GoTerm::Dot => dot.clone(),
            GoTerm::Variable(name) => self.variable(name).ok_or_else(|| undefined(name))?.clone(),
            GoTerm::Function(name) => self.call(name, &[])?,
            GoTerm::Group(pipeline) => {
                self.nested(|execution| execution.pipeline(pipeline, dot))?
            }
        };
        self.fields(value, &operand.fields)
    }

    fn fields(&self, mut value: GoValue, names: &[String]) -> Outcome<GoValue> {
        let missing_key = self.dialect.missing_key();
        let forgives = matches!(missing_key, MissingKey::Invalid | MissingKey::Zero);
        if value.truth().is_none() || (value == GoValue::Nil && forgives) {
            return Ok(value);
        }
        for name in names {
            let go_type = match &value {
                GoValue::Map(map) => map.go_type,
                _ if value.truth().is_none() => break,
                GoValue::Nil => return Err(format!("`.{name}` is looked for in nil")),
                other => return Err(format!("`.{name}` is looked for in a {}", other.kind())),
            };
            value = match (value.get(name), missing_key, go_type) {
                (Some(found), ..) => found,
                (_, MissingKey::Error, _) | (_, _, MapType::Struct) => {
                    return Err(format!("there is no key `{name}`"));
                }
                (_, MissingKey::Invalid, _) => return Ok(GoValue::Nil),
                (_, MissingKey::Zero, MapType::OfStrings) => "".into(),
                (_, MissingKey::Zero, MapType::OfAny) => GoValue::Nil,
                (_, MissingKey::Unknown, _) => GoValue::unknown(name),
            };
        }
        Ok(value)
    }

    fn call(&mut self, name: &str, arguments: &[GoValue]) -> Outcome<GoValue> {
        let name = functions::plain_name(name);
        let looks = functions::looks(&name);
        let mut unknown = None;
        for argument in arguments {
            let found = match looks {
                Looks::AtKeys => argument.unknown_name().map(GoValue::unknown),
                _ => self.inspect(argument, 0)?,
            };
            unknown = unknown.or(found);
        }
        if let Some(unknown) = unknown.filter(|_| looks != Looks::Nowhere) {
            return Ok(unknown);
        }
        if let (true, [GoValue::Map(map), ..]) = (functions::changes_map(&name), arguments) {
            self.changed_maps.push(map.clone());
        }
        let result = match (name.as_str(), arguments) {
            ("include", [GoValue::Str(name), data]) => self.include(name, data)?.into(),
            ("tpl", [GoValue::Str(text), data]) => {
                let template = parse(text, self.dialect).map_err(|error| error.message)?;
                self.definitions.extend(template.definitions);
                self.capture(&template.items, data)?.into()
            }
            _ => functions::call(&name, arguments, self.dialect)?,
        };
        match &result {
            GoValue::Str(text) => self.spend(text.len() / 64)?,
            GoValue::List(items) => self.spend(items.len())?,
            _ => {}
        }
        Ok(result)
    }

    /// Pays for all of a value, refuses one that nests too deeply, and gives the first unknown in it.
    fn inspect(&mut self, value: &GoValue, depth: usize) -> Outcome<Option<GoValue>> {
        if depth > MAX_NESTING {
            return Err(format!("a value is nested more than {MAX_NESTING} deep"));
        }
        self.spend(1)?;
        let mut unknown = value.unknown_name().map(GoValue::unknown);
        match value {
            GoValue::Str(text) => self.spend(text.len() / 64)?,
            GoValue::List(items) => {
                for item in items.iter() {
                    unknown = unknown.or(self.inspect(item, depth + 1)?);
                }
            }
            GoValue::Map(map) => {
                for (key, item) in map.entries.borrow().iter() {
                    self.spend(key.len() / 64)?;
                    unknown = unknown.or(self.inspect(item, depth + 1)?);
                }
            }
            _ => {}
        }
        Ok(unknown)
    }

    fn include(&mut self, name: &str, data: &GoValue) -> Outcome<String> {
        let items = self.definitions.get(name).cloned();
        let items = items.ok_or_else(|| format!("the template `{name}` is not defined"))?;
        self.capture(&items, data)
    }

    /// What another template prints. It has variables of its own.
    fn capture(&mut self, items: &[GoItem], data: &GoValue) -> Outcome<String> {
        let variables = std::mem::replace(&mut self.variables, vec![("$".into(), data.clone())]);
        let text = std::mem::take(&mut self.output.text);
        let was_included = std::mem::replace(&mut self.is_included, true);
        self.items(items, data)?;
        (self.variables, self.is_included) = (variables, was_included);
        Ok(std::mem::replace(&mut self.output.text, text))
    }
}

fn undefined(name: &str) -> String {
    format!("the variable `{name}` is not defined")
}
