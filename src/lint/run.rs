//! Which rules run for a command, and which of their findings count.

use std::collections::BTreeMap;

use super::coverage::{self, Coverage, PredictionTopic};
use super::triage::{Suppression, triage};
use super::unknowns::rests_on_unknown;
use super::{Diagnostic, Project, gaps, policies, suppress, unrendered};

use crate::manifests::{Anchor, Object};
use crate::model::Model;
use crate::parallel;
use crate::rules::{self, Finding, Level, Severity};
use crate::systems::{Kind, System};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Every rule, on every target.
    Check(Suppression),
    /// Only what bears on the generated objects.
    Render(&'a Model<'a>),
    /// Every rule, on a stream that is about to be deployed.
    PostRender(&'a Model<'a>),
    /// What bears on a prediction that is made from these models.
    Predict(&'a [Model<'a>], PredictionTopic),
}

/// What the rules report and what they leave out, before anything is located or triaged.
#[derive(Default)]
pub struct RawFindings {
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
}

pub struct LintResult {
    /// Sorted by place. Silenced findings stay in the list, marked.
    pub findings: Vec<Diagnostic>,
    pub coverage: Coverage,
}

pub fn run(project: &Project, purpose: Purpose) -> LintResult {
    examine(project, purpose).conclude(project, purpose)
}

pub fn examine(project: &Project, purpose: Purpose) -> RawFindings {
    let mut all = of_files(project);
    match purpose {
        Purpose::Check(_) => {
            let size = project.manifests.objects.len();
            let hub_parts = project.hub_parts();
            let each = parallel::flat_map(size, &project.target_specs(), |target_spec| {
                let mut model = project.model(project.target_of(target_spec));
                policies::lend(&hub_parts, &mut model);
                let raw_findings = of_model(&model);
                parallel::discard((model.pods, model.budgets, model.registries, model.bindy));
                [raw_findings]
            });
            each.into_iter().for_each(|one| all.add(one));
            all.add(policies::run_tests(project, &hub_parts));
            if !project.selects_builds() {
                all.findings.extend(rules::check_builds(project.tracer()));
                all.coverage.gaps.extend(unrendered::gaps(project));
            }
        }
        Purpose::Render(model) => all
            .findings
            .extend(for_output(model, rules::check_sources(model))),
        Purpose::PostRender(model) => {
            all.findings.extend(for_output(model, rules::check(model)));
            all.findings.extend(rules::guard_operator(model));
        }
        Purpose::Predict(models, _) => models.iter().for_each(|model| all.add(of_model(model))),
    }
    all
}

fn of_model(model: &Model) -> RawFindings {
    let size = model.target.members.len();
    let (mut findings, coverage) =
        parallel::both(size, || rules::check(model), || coverage::of_model(model));
    findings.retain(|finding| !rests_on_unknown(model, finding));
    RawFindings { findings, coverage }
}

/// Nothing can be generated from a value that is not known, so what stops `render` stays.
fn for_output(model: &Model, mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| finding.stops_render || !rests_on_unknown(model, finding));
    findings
}

/// What concerns files and builds, and no one target's objects.
fn of_files(project: &Project) -> RawFindings {
    let manifests = &project.manifests;
    let mut builds = Vec::from_iter(&manifests.builds);
    let mut file_errors = Vec::from_iter(&manifests.file_errors);
    if let Some(name) = project.target.as_ref().filter(|_| project.selects_builds()) {
        builds.retain(|built| built.build.target == *name);
        file_errors.retain(|file_error| {
            manifests
                .builds_reading(file_error.file)
                .any(|built| built.build.target == *name)
        });
    }
    let mut coverage = Coverage::default();
    for file_error in &file_errors {
        coverage
            .gaps
            .extend(gaps::of_file_error(manifests, file_error));
    }
    for built in &builds {
        coverage.gaps.extend(gaps::of_build(manifests, built));
    }
    let mut findings = rules::check_files(manifests, file_errors.into_iter());
    findings.extend(rules::check_stray_files(manifests, builds.into_iter()));
    RawFindings { findings, coverage }
}

impl RawFindings {
    fn add(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.coverage.judged += other.coverage.judged;
        self.coverage.gaps.extend(other.coverage.gaps);
    }

    /// Leaves out the notes that no setting raises and no suppression names, since tracing each has its cost.
    pub fn drop_notes(&mut self, project: &Project) {
        let directives = suppress::directives(&project.manifests);
        let named: FxHashSet<_> = directives.iter().map(|directive| directive.rule).collect();
        self.findings.retain(|finding| {
            let rule = finding.rule.name;
            finding.severity > Severity::Note
                || named.contains(rule)
                || project.config.rules.contains_key(rule)
        });
    }

    /// The places of the findings, and those related to them.
    pub fn anchors(&self) -> impl Iterator<Item = &Anchor> {
        self.findings.iter().flat_map(|finding| {
            let related = finding.related.iter().map(|(anchor, _)| anchor);
            related.chain([&finding.anchor])
        })
    }

    pub fn conclude(self, project: &Project, purpose: Purpose) -> LintResult {
        let suppression = match purpose {
            Purpose::Check(Suppression::Audited) if project.selects_builds() => Suppression::Obeyed,
            Purpose::Check(suppression) => suppression,
            Purpose::PostRender(_) => Suppression::Audited,
            Purpose::Render(_) | Purpose::Predict(..) => Suppression::Obeyed,
        };
        let mut verdict = self.triage(project, &project.config.rules, suppression);
        match purpose {
            Purpose::Check(_) | Purpose::PostRender(_) => {}
            Purpose::Render(_) => verdict.keep_for_render(project),
            Purpose::Predict(_, subject) => verdict.keep_about(project, subject),
        }
        if matches!(purpose, Purpose::Render(_) | Purpose::PostRender(_)) {
            verdict.harden();
        }
        verdict
    }

    /// With `levels` in place of the project's own.
    pub fn triage(
        self,
        project: &Project,
        levels: &BTreeMap<String, Level>,
        suppression: Suppression,
    ) -> LintResult {
        let mut coverage = self.coverage.located(project);
        let mut directives = suppress::Directives::new(project.tracer());
        if suppression != Suppression::Ignored {
            coverage.accept(|gap| directives.accepts(gap));
        }
        let findings = triage(
            project.tracer(),
            levels,
            suppression,
            directives,
            self.findings,
        );
        LintResult { findings, coverage }
    }
}

impl Project {
    /// Whether `render` makes something of this object.
    pub fn renders(&self, object: &Object) -> bool {
        object.meant_for().is_rendered(&self.config.bindy)
            || (object.kind == Kind::Elasticsearch && self.config.eck.lower)
    }
}

impl LintResult {
    fn keep_for_render(&mut self, project: &Project) {
        self.findings.retain_mut(|finding| {
            let object = finding.object.map(|id| &project.manifests[id]);
            if finding.stops_render
                || rules::is_about_text(finding.rule)
                || object.is_some_and(|object| project.renders(object))
            {
                return true;
            }
            // Zones that are not compiled stop nothing, but the nameservers are of no use without them.
            finding.severity = finding.severity.min(Severity::Warning);
            object.is_some_and(|object| {
                object.meant_for() == System::Zones || object.kind == Kind::ConfigMap
            })
        });
    }

    /// What is a warning while the input may be partial is an error once the output depends on it.
    fn harden(&mut self) {
        for finding in &mut self.findings {
            if finding.stops_render {
                (finding.severity, finding.suppressed) = (Severity::Error, false);
            }
        }
    }

    fn keep_about(&mut self, project: &Project, subject: PredictionTopic) {
        self.findings.retain(|finding| {
            finding
                .object
                .is_none_or(|id| subject.includes(&project.manifests[id]))
        });
        self.coverage
            .gaps
            .retain(|gap| gap.subjects.contains(&subject));
    }
}
