//! What is shown over a constraint or a workload: the Pods that it counts, and its worst case by zone.

use std::collections::BTreeSet;

use crate::kube::{Location, PodSet, ZONE};
use crate::lint::{Project, TargetSpec};
use crate::manifests::Anchor;
use crate::model::Model;
use crate::report::spread;
use crate::report::terminal::line;
use crate::spread::{Group, SelectorIndex};
use crate::wording::{count, list};
use crate::yaml::{Documents, Span, path};

/// A base may be in hundreds of overlays.
const MOST_TARGETS: usize = 3;

/// A place in a written file.
struct Cursor<'a> {
    project: &'a Project,
    file: usize,
    /// The line that it is on.
    line: Span,
    document: Span,
}

/// Plain text, for each target that the place goes into. `None` if it bears on no Pod.
pub fn pods_at(project: &Project, file: usize, offset: usize) -> Option<String> {
    let cursor = Cursor::new(project, file, offset)?;
    let mut targets = cursor.targets().into_iter();
    let described = targets
        .by_ref()
        .filter_map(|target| cursor.describe(&project.model(project.cluster_of(&target))));
    let mut text: String = described.take(MOST_TARGETS).collect();
    if targets.len() > 0 {
        text += &format!(
            "{} this file too; `strew spread` shows all.\n",
            match targets.len() {
                1 => "1 more target reads".into(),
                more => format!("{more} more targets read"),
            }
        );
    }
    (!text.is_empty()).then_some(text)
}

impl<'a> Cursor<'a> {
    fn new(project: &'a Project, file: usize, offset: usize) -> Option<Self> {
        let written = &project.manifests.files[file];
        let line = written
            .lines()
            .range(&written.text, written.lines().line(offset));
        let mut documents = Documents::new(&written.text).map(|document| document.span);
        Some(Self {
            project,
            file,
            line: Span::new(line.start, line.end),
            document: documents.find(|document| document.holds(line.start))?,
        })
    }

    fn targets(&self) -> Vec<TargetSpec<'a>> {
        let manifests = &self.project.manifests;
        let edited = [manifests.files[self.file].path.as_os_str()]
            .into_iter()
            .collect();
        let built = self.project.reach(&edited, None).targets;
        let mut targets = self.project.target_specs();
        targets.retain(|target| {
            target
                .builds
                .iter()
                .any(|id| built.contains(&manifests[*id].build.target))
                || target
                    .loose
                    .iter()
                    .any(|id| manifests[*id].file == self.file)
        });
        targets
    }

    /// Whether the text that wrote this value meets these bytes of the cursor's file.
    fn is_written_in(&self, at: &Location, bytes: Span) -> bool {
        let place = self.project.tracer().locate(&Anchor::Value(at.clone()));
        place.file == self.file && place.span.start <= bytes.end && bytes.start < place.span.end
    }

    /// Whether the cursor's document writes the workload, or its count or one of its constraints.
    fn is_over_workload(&self, set: &PodSet) -> bool {
        let fields = [path!["metadata", "name"], path!["spec", "replicas"]]
            .map(|path| set.at.object.at(path));
        let mut places = fields
            .iter()
            .chain(set.constraints.iter().map(|constraint| &constraint.at));
        places.any(|at| self.is_written_in(at, self.document))
    }

    fn describe(&self, model: &Model) -> Option<String> {
        let shown = Vec::from_iter(
            (0..model.pods.len()).filter(|at| self.is_over_workload(&model.pods[*at])),
        );
        if shown.is_empty() {
            return None;
        }
        let index = SelectorIndex::new(&model.pods);
        let mut text = String::new();
        for members in index.groups() {
            let own = Vec::from_iter(members.iter().copied().filter(|at| shown.contains(at)));
            if !own.is_empty() {
                text.extend(self.counts(&index, &own));
                text += &worst_case(model, &index, &members);
            }
        }
        Some(text)
    }

    /// A sentence for the constraint under the cursor, or else for each that these sets have.
    fn counts(&self, index: &SelectorIndex, sets: &[usize]) -> BTreeSet<String> {
        let (mut all, mut under_cursor) = (BTreeSet::new(), BTreeSet::new());
        for &set in sets {
            for (position, constraint) in index.sets[set].constraints.iter().enumerate() {
                let counted = index
                    .tally(set, position)
                    .map_or(&[][..], |tally| &tally.counted);
                let sentence = format!(
                    "The constraint on {} counts {}.",
                    constraint.key,
                    pods(index, counted)
                );
                if self.is_written_in(&constraint.at, self.line) {
                    under_cursor.insert(line(&sentence) + "\n\n");
                }
                all.insert(line(&sentence) + "\n\n");
            }
        }
        if under_cursor.is_empty() {
            all
        } else {
            under_cursor
        }
    }
}

fn pods(index: &SelectorIndex, counted: &[usize]) -> String {
    let sets = Vec::from_iter(counted.iter().map(|at| &index.sets[*at]));
    if sets.is_empty() {
        return "no Pod".into();
    }
    let total = count(sets.iter().map(|set| set.replicas).sum(), "Pod");
    let each = Vec::from_iter(
        sets.iter()
            .map(|set| format!("{} of {}", set.replicas, set.id())),
    );
    format!("{total}: {}", list(&each))
}

fn worst_case<'a>(model: &'a Model, index: &'a SelectorIndex<'a>, members: &[usize]) -> String {
    let topology = model.topology(&model.sets(members), ZONE);
    let group = Group {
        target: model.target.name.map(String::from),
        ..topology
            .worst_case(index)
            .group(members, &model.evictions(index))
    };
    let mut text = spread::group(&group, ZONE, None);
    if topology.is_guessed() {
        text += "  These zones are assumed. Give yours under `zones` or `nodes` in strew.yaml.\n\n";
    }
    text
}
