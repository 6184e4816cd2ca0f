//! `strew explain`

use clap::ValueEnum;

use super::{Outcome, console};
use crate::failure::{Failure, Result};
use crate::report;
use crate::report::rules::Family;
use crate::rules::{self, Rule};
use crate::schema::{Names, Schema};
use crate::systems::Kind;
use crate::wording::{did_you_mean, nearest};

#[derive(clap::Args)]
pub struct Args {
    /// A rule; the first word of a family of rules, such as `budget`; a kind, such as `Bind9Cluster`, for its
    /// fields; or `operators`, for the kinds whose Pods are known. Without it, all rules are listed
    #[arg(value_name = "NAME")]
    name: Option<String>,
    /// How to print it. Markdown gives the manual's page
    #[arg(long, default_value = "text")]
    format: ExplainFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum ExplainFormat {
    Text,
    Markdown,
}

/// What there is to explain.
enum Topic {
    AllRules,
    Family(&'static Family),
    Rule(&'static Rule),
    Operators,
    Kind(Names, &'static Schema),
}

pub fn run(args: &Args) -> Result<Outcome> {
    let topic = args.name.as_deref().map_or(Ok(Topic::AllRules), find)?;
    console::emit(match args.format {
        ExplainFormat::Text => text(topic),
        ExplainFormat::Markdown => markdown(topic),
    })?;
    Ok(Outcome::Fine)
}

fn text(topic: Topic) -> String {
    match topic {
        Topic::AllRules => report::rules::list(rules::all()),
        Topic::Family(family) => report::rules::list(family.rules()),
        Topic::Rule(rule) => report::rules::text(rule),
        Topic::Operators => report::operators::text(),
        Topic::Kind(_, schema) => report::fields::text(schema),
    }
}

fn markdown(topic: Topic) -> String {
    match topic {
        Topic::AllRules => report::rules::index(),
        Topic::Family(family) => family.page(),
        Topic::Rule(rule) => report::rules::markdown(rule),
        Topic::Operators => report::operators::markdown(),
        Topic::Kind(names, schema) => report::fields::markdown(names, schema),
    }
}

fn find(name: &str) -> Result<Topic> {
    if name == "operators" {
        return Ok(Topic::Operators);
    }
    if let Some(rule) = rules::find(name) {
        return Ok(Topic::Rule(rule));
    }
    if let Some(family) = Family::find(name) {
        return Ok(Topic::Family(family));
    }
    if let Some((names, schema)) =
        Kind::with_schemas().find(|(names, _)| names.kind.eq_ignore_ascii_case(name))
    {
        return Ok(Topic::Kind(names, schema));
    }
    let kinds = Kind::with_schemas().map(|(names, _)| names.kind);
    let help = match nearest(name, rules::all().map(|rule| rule.name).chain(kinds)) {
        Some(near) => did_you_mean(near),
        None => "`strew explain` lists them".into(),
    };
    Err(Failure::new(format!("there is no rule `{name}`")).help(help))
}
