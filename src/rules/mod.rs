//! The rules. Each file declares its own, with the text that `strew explain`, SARIF and the manual all show.
//!
//! A rule reads a `Model` and reports places. It does no I/O, and knows nothing of suppression or output formats.

macro_rules! stops_render {
    () => {
        false
    };
    (stops_render) => {
        true
    };
}

/// Declares a file's rules: `IDENT = "name", Severity;` with `, stops_render` if nothing can be generated past it.
///
/// The doc comment is a one-line summary, then why and what to do, then a `diff` block from a bad example to a good
/// one. A test checks both sides, after adding `apiVersion` and a name where they are left out.
macro_rules! rules {
    ($($(#[doc = $doc:literal])+ $ident:ident = $name:literal, $severity:ident $(, $stops:ident)?;)+) => {
        $(pub static $ident: $crate::rules::Rule = $crate::rules::Rule {
            name: $name,
            severity: $crate::rules::Severity::$severity,
            stops_render: stops_render!($($stops)?),
            doc: concat!($($doc, "\n"),+),
        };)+
        pub(in $crate::rules) static RULES: &[&$crate::rules::Rule] = &[$(&$ident),+];
    };
}

mod bindy;
mod builds;
mod disruption;
mod dns;
mod domains;
mod eck;
mod files;
mod finding;
mod near_miss;
mod node_labels;
mod node_patches;
mod operators;
mod outages;
mod pod_labels;
mod policy;
mod refused;
mod schema;
mod snippets;
mod spread;
mod stray_files;
mod stray_keys;
pub mod suppression;

pub use crate::severity::{Level, Severity};
pub use bindy::guard_operator;
pub use builds::check as check_builds;
pub use files::check as check_files;
pub use finding::{Finding, FindingBuilder, Findings, Links};
pub use policy::run_tests as check_policy_tests;
pub use stray_files::check as check_stray_files;

use crate::kube::ObjectId;
use crate::model::Model;
use crate::parallel;
use crate::spread::SelectorIndex;
use crate::systems::Kind;

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    pub stops_render: bool,
    doc: &'static str,
}

impl Rule {
    pub fn is(&self, other: &Rule) -> bool {
        self.name == other.name
    }

    pub fn summary(&self) -> &'static str {
        self.doc.lines().next().unwrap_or_default().trim()
    }

    /// All of its text, in Markdown.
    pub fn text(&self) -> String {
        self.doc
            .lines()
            .map(|line| line.strip_prefix(' ').unwrap_or(line))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    let general = [
        files::RULES,
        suppression::RULES,
        schema::RULES,
        builds::RULES,
        stray_files::RULES,
        node_patches::RULES,
    ];
    general
        .into_iter()
        .chain(bindy::families())
        .chain(dns::families())
        .chain(policy::families())
        .chain(spread::families())
        .chain(disruption::families())
        .chain(outages::families())
        .chain(refused::families())
        .chain([operators::RULES])
        .chain(eck::families())
        .flatten()
        .copied()
}

pub fn find(name: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.name == name)
}

/// Whether the rule is about a file's text, whatever its objects' kinds.
pub fn is_about_text(rule: &Rule) -> bool {
    files::RULES.iter().any(|known| known.is(rule))
}

/// Whether the rule only stands in for a build that did not run.
pub fn is_about_unbuilt(name: &str) -> bool {
    policy::unseen::RULES.iter().any(|rule| rule.name == name)
}

/// Every rule about the objects of one view.
pub fn check(model: &Model) -> Vec<Finding> {
    // The rules that take longest start first, and of all those are the ones about Pods.
    let of_objects = [
        refused::check,
        schema::check,
        bindy::check,
        dns::check,
        eck::check,
        files::check_copies,
        policy::check,
        operators::check,
        snippets::check,
        node_patches::check,
    ];
    let size = model.target.members.len();
    let (of_pods, mut findings) =
        parallel::both(size, || check_pods(model), || run(model, &of_objects));
    findings.extend(of_pods);
    findings
}

fn check_pods(model: &Model) -> Vec<Finding> {
    let selectors = SelectorIndex::new(&model.pods);
    let (mut findings, of_selectors) = parallel::both(
        model.pods.len(),
        || {
            collect(model, |findings| {
                check_scheduling(model, &selectors, findings)
            })
        },
        || {
            collect(model, |findings| {
                disruption::check(model, &selectors, findings);
                outages::check(model, &selectors, findings)
            })
        },
    );
    findings.extend(of_selectors);
    findings
}

/// The rules about where Pods go.
fn check_scheduling<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    spread::check(model, selectors, findings);
    disruption::check_placement(model, selectors, findings);
}

/// Only those that `render` reports.
pub fn check_sources(model: &Model) -> Vec<Finding> {
    run(
        model,
        &[
            schema::check,
            files::check_copies,
            bindy::check,
            dns::check,
            eck::check,
        ],
    )
}

type Family = fn(&Model, &mut Findings);

fn run(model: &Model, families: &[Family]) -> Vec<Finding> {
    parallel::flat_map(model.target.members.len(), families, |check| {
        collect(model, |findings| check(model, findings))
    })
}

fn collect(model: &Model, check: impl FnOnce(&mut Findings)) -> Vec<Finding> {
    let mut findings = Findings::new(model.manifests(), model.target.name);
    check(&mut findings);
    findings.into_vec()
}

/// The patches of these kinds that no build has applied.
fn patches_of(model: &Model, kinds: &[Kind]) -> Vec<ObjectId> {
    let mut patches = model.target.patches.clone();
    patches.retain(|id| kinds.contains(&model.manifests()[*id].kind));
    patches
}

/// An error, or else a warning.
fn error_if(is_certain: bool) -> Severity {
    match is_certain {
        true => Severity::Error,
        false => Severity::Warning,
    }
}
