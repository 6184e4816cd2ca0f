//! `--select` and `--ignore`

use crate::lint::Diagnostic;
use crate::rules::{self, Rule, Severity};
use crate::wording::{did_you_mean, nearest};

#[derive(clap::Args)]
#[group(skip)]
pub struct RuleSelection {
    /// Report only the rules with these names or prefixes, such as spread-,budget-overlap
    #[arg(long, value_name = "RULES", value_delimiter = ',', value_parser = name_or_prefix)]
    select: Vec<String>,
    /// Do not report the rules with these names or prefixes
    #[arg(long, value_name = "RULES", value_delimiter = ',', value_parser = name_or_prefix)]
    ignore: Vec<String>,
}

impl RuleSelection {
    /// A note counts only with `--pedantic`, or if `--select` gives its rule's whole name.
    pub fn includes(&self, finding: &Diagnostic, pedantic: bool) -> bool {
        let rule = finding.rule;
        let is_named = self.select.iter().any(|word| word == rule.name);
        let is_selected =
            self.select.is_empty() || self.select.iter().any(|word| stands_for(word, rule));
        (pedantic || is_named || finding.severity > Severity::Note)
            && is_selected
            && !self.ignore.iter().any(|word| stands_for(word, rule))
    }

    pub fn shows(&self, finding: &Diagnostic, pedantic: bool) -> bool {
        !finding.suppressed && self.includes(finding, pedantic)
    }

    /// Whether any note can be shown.
    pub fn wants_notes(&self, pedantic: bool) -> bool {
        pedantic || self.select.iter().any(|word| rules::find(word).is_some())
    }
}

/// A rule's whole name stands for it alone, even where it starts another's.
fn stands_for(word: &str, rule: &Rule) -> bool {
    word == rule.name || (rule.name.starts_with(word) && rules::find(word).is_none())
}

fn name_or_prefix(text: &str) -> Result<String, String> {
    let word = text.trim();
    if !word.is_empty() && rules::all().any(|rule| rule.name.starts_with(word)) {
        return Ok(word.into());
    }
    let help = match nearest(word, rules::all().map(|rule| rule.name)) {
        Some(near) => did_you_mean(near),
        None => "`strew explain` lists them".into(),
    };
    Err(format!("no rule's name starts with it; {help}"))
}
