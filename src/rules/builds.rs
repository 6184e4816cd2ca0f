//! Rules about what goes into a build, and does not come out of it.

use super::{Finding, Findings, Severity};
use crate::deployed::LayerRole;
use crate::manifests::SnippetShape;
use crate::trace::{Arrival, PlacementSetting, Tracer};
use crate::yaml::Node;

rules! {
    /// Placement in a patch or in a chart's values that no built object has.
    ///
    /// Helm ignores a value that its chart does not read. kustomize drops a patch whose `target` matches nothing, and a
    /// spread constraint that lacks `topologyKey` or `whenUnsatisfiable`, since it merges constraints by the two together.
    /// Neither says a word. A value that later values replace is not reported. It is a note if `enabled: false` stands above
    /// the setting, or if a later patch may replace it.
    UNREACHED = "build-setting-reaches-no-pod", Warning;
}

pub fn check(tracer: Tracer) -> Vec<Finding> {
    let mut findings = Findings::new(tracer.manifests(), None);
    let settings = tracer.doubtful_settings();
    for of_snippet in settings.chunk_by(|a, b| std::ptr::eq(a.snippet, b.snippet)) {
        let arrivals = of_snippet
            .iter()
            .map(|setting| (tracer.arrival(setting), setting));
        if let Some((arrival, setting)) = arrivals.min_by_key(|(arrival, _)| *arrival) {
            report(tracer, setting, arrival, of_snippet.len(), &mut findings);
        }
    }
    findings.into_vec()
}

/// `setting` fared worst of the `doubtful` ones in its snippet.
fn report(
    tracer: Tracer,
    setting: &PlacementSetting,
    arrival: Arrival,
    doubtful: usize,
    findings: &mut Findings,
) {
    let (build, layer) = setting.takers[0];
    let role = tracer.role(build, layer);
    let (severity, label) = match arrival {
        Arrival::Arrived | Arrival::Replaced => return,
        Arrival::Lost if role == LayerRole::Patch => (Severity::Warning, "kustomize drops this"),
        Arrival::Lost => (Severity::Warning, "the chart does not use this"),
        Arrival::SwitchOnly => (Severity::Note, "the chart has a budget, with another count"),
        Arrival::SwitchedOff => (Severity::Note, "`enabled: false` stands above this"),
        Arrival::MayBeReplaced => (Severity::Note, "a later layer may replace this"),
        Arrival::Unknown => (Severity::Note, "the build may have rewritten this"),
    };
    let shape = setting.snippet.shape;
    let message = format!(
        "{} reaches no Pod of {}",
        name(shape),
        tracer[build].build.name
    );
    let snippet_at = setting.object.at(setting.snippet.path.clone());
    let siblings = tracer
        .node(&snippet_at)
        .map_or(0, |node| node.items().len());
    let is_whole_key = role == LayerRole::Values && doubtful >= siblings;
    let at = if is_whole_key {
        snippet_at
    } else {
        setting.at.clone()
    };
    let finding = findings.report(&UNREACHED, at, message).severity(severity);
    let finding = finding.label(label).help(help(role, shape, setting.node));
    if is_whole_key {
        finding.on_key();
    }
}

fn name(shape: SnippetShape) -> &'static str {
    match shape {
        SnippetShape::Affinity => "this affinity term",
        SnippetShape::Budget => "this disruption budget",
        _ => "this spread constraint",
    }
}

fn help(role: LayerRole, shape: SnippetShape, setting: &Node) -> &'static str {
    let lacks_merge_key = ["topologyKey", "whenUnsatisfiable"]
        .iter()
        .any(|key| setting[key].is_null());
    match role {
        LayerRole::Patch if shape == SnippetShape::Constraints && lacks_merge_key => {
            "give both `topologyKey` and `whenUnsatisfiable`: kustomize merges constraints by the two together"
        }
        LayerRole::Patch => {
            "check that the patch's `target` matches the workload, and that the workload's own constraints are complete"
        }
        _ => {
            "look in the chart's values.yaml for the key that it reads, and for a switch that turns it on"
        }
    }
}
