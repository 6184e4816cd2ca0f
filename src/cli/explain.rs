//! `strew explain`

use clap::ValueEnum;

use super::{Outcome, console};
use crate::failure::{Failure, Result};
use crate::report;
use crate::rules::{self, Rule};
use crate::wording::{did_you_mean, nearest};

#[derive(clap::Args)]
pub struct Args {
    /// A rule's name, or `operators` for the kinds whose Pods are known. Without it, all rules are listed
    rule: Option<String>,
    /// How to print it. Markdown without a rule is the manual's rules page
    #[arg(long, default_value = "text")]
    format: ExplainFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum ExplainFormat {
    Text,
    Markdown,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let text = match (args.rule.as_deref(), args.format) {
        (Some("operators"), ExplainFormat::Text) => report::operators::text(),
        (Some("operators"), ExplainFormat::Markdown) => report::operators::markdown(),
        (Some(name), ExplainFormat::Text) => report::rules::text(find(name)?),
        (Some(name), ExplainFormat::Markdown) => report::rules::markdown(find(name)?),
        (None, ExplainFormat::Text) => report::rules::list(),
        (None, ExplainFormat::Markdown) => report::rules::page(),
    };
    console::emit(text)?;
    Ok(Outcome::Fine)
}

fn find(name: &str) -> Result<&'static Rule> {
    rules::find(name).ok_or_else(|| {
        let help = match nearest(name, rules::all().map(|rule| rule.name)) {
            Some(near) => did_you_mean(near),
            None => "`strew explain` lists them".into(),
        };
        Failure::new(format!("there is no rule `{name}`")).help(help)
    })
}
