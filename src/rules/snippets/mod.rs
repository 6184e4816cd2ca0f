//! Placement of which no Pod set was made: in an unknown kind, in the values of a chart that was not built, or in a
//! patch that was not applied.
//!
//! Only its shape is judged, by the checks for any Pod, and it stays a gap. A chart or an operator may complete it, so
//! nothing that is missing is a fault.

mod sample;

use sample::SnippetSample;

use super::near_miss;
use super::{Finding, Findings, Severity, refused, spread};
use crate::kube::{Location, ObjectId, Part, PodField, PodSet, Selector, label};
use crate::manifests::{Anchor, BuildStatus, Object};
use crate::model::Model;
use crate::yaml::{Path, path};

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let accounted = model.accounted();
    for (id, object) in model.target.with_patches() {
        // The rules for its kind read a patch of a workload.
        if object.snippets.is_empty() || object.kind.has_known_placement() || was_built(id, model) {
            continue;
        }
        for snippet in &object.snippets {
            if !accounted.holds(&id.at(snippet.path.clone()))
                && let Some(sample) = SnippetSample::of(id, object, snippet)
            {
                judge(&sample, object, model, findings);
            }
        }
    }
}

/// Whether a build took the object in, so that its placement is judged in what the build made.
fn was_built(id: ObjectId, model: &Model) -> bool {
    let manifests = model.manifests();
    !manifests[id].is_fragment() && manifests.status_as_input(id) == BuildStatus::Built
}

fn judge(sample: &SnippetSample, object: &Object, model: &Model, findings: &mut Findings) {
    let field = PodField {
        part: sample.part,
        node: &sample.node,
        at: sample.at.clone(),
    };
    let title = if object.name.is_empty() {
        "its workload".into()
    } else {
        object.title()
    };
    let set = PodSet {
        title: Some(title),
        at: sample.at.clone(),
        ..PodSet::default()
    };
    let set = set.with_fields(std::slice::from_ref(&field));
    let mut found = Findings::new(findings.manifests, None);
    refused::check_fragment(&field, &mut found);
    let node_keys = spread::NodeKeys::of(model.listed_nodes());
    spread::check_spelling(std::slice::from_ref(&set), &node_keys, &mut found);
    for finding in found.into_vec() {
        report(finding, sample, findings);
    }
    if sample.part == Part::Constraints && !object.is_fragment() {
        contradictions(&set, object, findings);
    }
}

/// Reports a finding about a sample where it is written, unless it is about something missing.
fn report(finding: Finding, sample: &SnippetSample, findings: &mut Findings) {
    let Some(at) = sample.written_at(&finding.path) else {
        return;
    };
    let fix = if at.path == finding.path {
        finding.fix
    } else {
        Vec::new()
    };
    let draft = findings.report(finding.rule, at, finding.message);
    let draft = draft.severity(finding.severity).help(finding.help).fix(fix);
    if matches!(finding.anchor, Anchor::Key(_)) {
        draft.on_key();
    }
}

/// The labels of the Pod template whose spec holds the constraints at `list`.
fn template_labels(list: &Location) -> Option<Location> {
    let mut template = list.path.clone();
    template.pop();
    let is_template = template.pop() == Some("spec".into()) && template != Path::default();
    is_template.then(|| list.object.at(template.join(&path!["metadata", "labels"])))
}

/// An operator may add labels to a template, but seldom changes one.
fn contradictions(set: &PodSet, object: &Object, findings: &mut Findings) {
    let Some(labels_at) = template_labels(&set.at) else {
        return;
    };
    let mut labels = label::read(findings.written(&labels_at));
    labels.retain(|_, value| label::value_fault(value).is_none());
    for constraint in &set.constraints {
        let mut terms = constraint.selector.iter().flat_map(Selector::terms);
        let Some(term) = terms.find(|term| {
            labels.contains_key(&term.key)
                && !term.holds(&labels)
                && !term.test.holds(Some(sample::STAND_IN))
        }) else {
            continue;
        };
        let (key, value) = (term.key.as_str(), &labels[&term.key]);
        let at = near_miss::place(term, &constraint.at.then("labelSelector"), findings);
        let message = format!(
            "`{term}` counts no Pod of {}, unless its operator changes that label",
            object.title()
        );
        findings
            .report(&spread::MISSES_OWN_PODS, at, message)
            .severity(Severity::Warning)
            .related(&labels_at.then(key), "the template sets this")
            .help(format!(
                "select `{key}: {value}`, or describe the kind under `operators` in strew.yaml"
            ));
    }
}
