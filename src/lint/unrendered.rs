//! Placement in the repository's own charts that no build renders. Nothing deploys it, but one switch would.

use std::collections::BTreeMap;
use std::path::Path;

use super::gaps::gap;
use super::{Gap, Project};
use crate::deployed::LayerRole;
use crate::gap::Reason;
use crate::kube::placement::{TOPOLOGY_KEY, first_mention};
use crate::manifests::{
    Anchor, Built, File, HELM_SOURCE, Manifests, PlacementSnippet, SnippetShape,
};
use crate::trace::yields_any_of;
use crate::yaml::{Node, Span};

const HELP: &str = "turn it on in a file of values beside the chart, such as `ci/all-values.yaml`";
const BUDGET: &str = "kind: PodDisruptionBudget";
/// The words by which a template, and its output, tell one sort of rule from another.
const SECTIONS: [&str; 3] = [
    "topologySpreadConstraints",
    "requiredDuringScheduling",
    "preferredDuringScheduling",
];

/// A build that reads a file, and the position of that layer.
type Reader<'a> = (&'a Built, usize);

pub(super) fn gaps(project: &Project) -> Vec<Gap> {
    let manifests = &project.manifests;
    let mut found = Vec::new();
    for (file, readers) in own_layers(project, LayerRole::Template) {
        if let Some(at) = first_unrendered(manifests, &manifests.files[file], &readers) {
            let message = "this placement is off in every build of its chart";
            let anchor = Anchor::Text(file, Span::new(at, at));
            found.push(gap(Reason::Unused, anchor, message, HELP));
        }
    }
    let defaults = own_layers(project, LayerRole::Defaults);
    for (id, values) in manifests.ids().zip(manifests.written()) {
        let Some(readers) = defaults.get(&values.file) else {
            continue;
        };
        for snippet in &values.snippets {
            let node = values.root.at(&snippet.path).unwrap_or(&values.root);
            if !readers
                .iter()
                .any(|reader| is_used(manifests, *reader, snippet, node))
            {
                let what = snippet.shape.describe();
                let message = format!("{what} is in values that no build of its chart uses");
                let anchor = Anchor::Key(id.at(snippet.path.clone()));
                found.push(gap(Reason::Unused, anchor, message, HELP));
            }
        }
    }
    found
}

/// The files of own charts that have this role, with their builds. A file whose builds did not all run in full has
/// those builds' gaps.
fn own_layers(project: &Project, role: LayerRole) -> BTreeMap<usize, Vec<Reader<'_>>> {
    let manifests = &project.manifests;
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for built in &manifests.builds {
        for (index, layer) in built.build.layers.iter().enumerate() {
            if layer.role == role
                && let Some(file) = manifests.file_with(&layer.site)
            {
                files.entry(file).or_default().push((built, index));
            }
        }
    }
    files.retain(|file, readers| {
        let file = &manifests.files[*file];
        file.is_asked_for
            && readers
                .iter()
                .all(|(built, _)| built.is_complete() && built.stream.is_some())
            && !is_vendored(project, &file.path, readers[0].0)
    });
    files
}

/// A subchart under `charts`, or a stand-in for a remote chart.
fn is_vendored(project: &Project, file: &Path, built: &Built) -> bool {
    let mut stand_ins = project.config.build.sources.values();
    let settings_folder = project.config.build.file.as_deref().and_then(Path::parent);
    let is_subchart = file.ancestors().any(|folder| {
        let parent_chart = folder.with_file_name("Chart.yaml");
        folder.ends_with("charts") && built.build.reads.binary_search(&parent_chart).is_ok()
    });
    is_subchart
        || stand_ins.any(|folder| file.starts_with(folder) && Some(&**folder) != settings_folder)
}

/// Where a template first writes out a budget or a rule that is in no output of it.
fn first_unrendered(manifests: &Manifests, template: &File, readers: &[Reader]) -> Option<usize> {
    first_mention(&template.text, &[TOPOLOGY_KEY, BUDGET])?;
    let streams = readers.iter().filter_map(|(built, _)| built.stream);
    let outputs =
        streams.flat_map(|stream| output_of(&manifests.files[stream].text, &template.path));
    let outputs = Vec::from_iter(outputs);
    let (mut start, mut section, mut is_in_comment) = (0, "", false);
    for line in template.text.split_inclusive('\n') {
        let content = line.split('#').next().unwrap_or_default();
        is_in_comment |= content.contains("/*") && content.contains("{{");
        let mut named = SECTIONS.iter().filter(|word| content.contains(**word));
        section = named.next_back().copied().unwrap_or(section);
        if let Some((at, signs)) = signs_in(content, section).filter(|_| !is_in_comment)
            && !outputs
                .iter()
                .any(|output| signs.iter().all(|sign| output.contains(sign)))
        {
            return Some(start + at);
        }
        is_in_comment &= !line.contains("*/");
        start += line.len();
    }
    None
}

/// If the line writes out a budget or a topology key: where, and the words that its output would have.
fn signs_in<'a>(line: &'a str, section: &'a str) -> Option<(usize, [&'a str; 3])> {
    if let Some(at) = line.find(BUDGET) {
        return Some((at, [BUDGET, "", ""]));
    }
    let (before, after) = line.split_once(TOPOLOGY_KEY)?;
    let value = after.strip_prefix(':')?.split(['{', '}', ',']).next()?;
    let value = value.trim().trim_matches(['"', '\'']);
    Some((before.len(), [TOPOLOGY_KEY, section, value]))
}

/// The documents that Helm says came from a template. A file of helpers may go into any, and a post-renderer drops
/// what Helm says.
fn output_of<'a>(stream: &'a str, template: &Path) -> Vec<&'a str> {
    let name = template.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with('_') || !stream.contains(HELM_SOURCE) {
        return vec![stream];
    }
    let mut documents = Vec::from_iter(stream.split(HELM_SOURCE));
    documents.retain(|document| {
        let source = document.lines().next().unwrap_or_default();
        let below_chart = source.rfind("templates/").map(|at| &source[at..]);
        below_chart.is_some_and(|path| template.ends_with(path))
    });
    documents
}

/// Whether a chart's default comes out of a build, or later values of that build replace it.
fn is_used(
    manifests: &Manifests,
    (built, layer): Reader,
    snippet: &PlacementSnippet,
    node: &Node,
) -> bool {
    let is_replaced = built.build.layers[layer + 1..].iter().any(|later| {
        let text = manifests.text_at(&later.site);
        matches!(
            later.role,
            LayerRole::Defaults | LayerRole::Values | LayerRole::Parameters
        ) && (snippet.path.keys().all(|key| text.contains(key)) || removes_affinity(text, snippet))
    });
    let stream = built.stream.map_or("", |file| &manifests.files[file].text);
    is_replaced
        || match snippet.shape {
            SnippetShape::Budget => stream.contains(BUDGET),
            SnippetShape::Opaque => stream.contains(TOPOLOGY_KEY),
            _ => yields_any_of(manifests, built, node),
        }
}

fn removes_affinity(values: &str, snippet: &PlacementSnippet) -> bool {
    snippet.shape == SnippetShape::Affinity && values.contains("affinity: null")
}
