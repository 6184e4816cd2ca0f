//! Whether a project is worse for some fixes, and which of them are to blame.

use std::cmp::Reverse;
use std::path::{Path as FilePath, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fix;
use crate::kube::{Identity, ObjectId, ZONE};
use crate::lint::explains::without_held_back;
use crate::lint::{Project, Purpose, Suppression, TargetSpec, examine};
use crate::manifests::{Manifests, Object, Provenance};
use crate::model::Model;
use crate::rules::{Finding, Severity};
use crate::spread::SelectorIndex;
use crate::yaml::{Path, Text};

/// Something that is worse, with what is known of where it comes from.
#[derive(Default)]
pub struct Regression {
    /// The files that wrote the object.
    files: Vec<PathBuf>,
    namespace: Option<Text>,
    /// Its kind and name.
    title: String,
}

/// What names an object before and after a fix: its build or file, and its identity.
type Name<'a> = (&'a str, Identity<'a>);

/// What names a finding before and after a fix: its rule, its object and its path.
type FindingKey<'a> = (&'static str, Option<Name<'a>>, &'a Path);

/// How a project stands with the rules, before anything is traced or silenced by a comment.
pub struct Baseline<'a> {
    project: &'a Project,
    findings: Vec<Finding>,
    gaps: usize,
}

impl<'a> Baseline<'a> {
    pub fn of(project: &'a Project) -> Self {
        let raw_findings = examine(project, Purpose::Check(Suppression::Obeyed));
        Self {
            project,
            // A finding that a fix brings into view is as new as one that it causes.
            findings: without_held_back(raw_findings.findings),
            gaps: raw_findings.coverage.gaps.len(),
        }
    }

    /// Whether a build that did not run may change what this file holds.
    pub fn is_blind_to(&self, file: &FilePath) -> bool {
        let manifests = &self.project.manifests;
        let Some(at) = manifests.file_at(file) else {
            return false;
        };
        let file = &manifests.files[at];
        let is_passed_on = file.is_listed && !file.may_be_rebuilt();
        !is_passed_on
            && manifests
                .builds_reading(at)
                .any(|built| !built.has_output())
    }

    /// All that is worse in `after`, which is this project with `fixes` made. They are for the objects of `judged`.
    pub fn harms(&self, after: &Baseline, fixes: &[Fix], judged: &Manifests) -> Vec<Regression> {
        let manifests = &after.project.manifests;
        let changed = self.changed_objects(after);
        let mut harmed = self.new_findings(after);
        harmed.extend(after.unmended(fixes, judged).map(Some));
        harmed.extend(self.changed_unasked(after, &changed).map(Some));
        harmed.extend(self.stranded(after, &changed).into_iter().map(Some));
        let mut harms: Vec<_> = harmed
            .into_iter()
            .map(|id| Regression::to(manifests, id))
            .collect();
        if harms.is_empty()
            && (after.gaps > self.gaps || after.objects().count() != self.objects().count())
        {
            harms.push(Regression::default());
        }
        harms
    }

    /// The whole objects.
    fn objects(&self) -> impl Iterator<Item = (Name<'a>, ObjectId)> {
        let manifests = &self.project.manifests;
        let ids = manifests.ids().filter(|id| !manifests[*id].is_fragment());
        ids.map(|id| (name(manifests, &manifests[id]), id))
    }

    /// Each object of `after` that differs, with what it was.
    fn changed_objects(&self, after: &Baseline) -> Vec<(ObjectId, Option<ObjectId>)> {
        // Copies of one object are told apart by their order.
        let mut earlier = FxHashMap::<_, Vec<_>>::default();
        for (name, id) in Vec::from_iter(self.objects()).into_iter().rev() {
            earlier.entry(name).or_default().push(id);
        }
        let files = self.project.manifests.files.iter();
        let texts = FxHashMap::from_iter(files.map(|file| (&file.name, &file.text)));
        let files = after.project.manifests.files.iter();
        let is_rewritten: Vec<_> = files
            .map(|file| texts.get(&file.name) != Some(&&file.text))
            .collect();
        let mut changed = Vec::new();
        for (name, id) in after.objects() {
            let object = &after.project.manifests[id];
            let was = earlier.get_mut(&name).and_then(Vec::pop);
            // A release that holds the fixed values differs as it should, and so does a hashed name.
            let may_differ = is_rewritten[object.file] && object.kind.has_known_placement();
            if may_differ
                && was
                    .is_none_or(|was| self.project.manifests[was].root.data() != object.root.data())
            {
                changed.push((id, was));
            }
        }
        changed
    }

    /// The built objects that changed in a way that none of their own findings asks for. A patch that merges on a
    /// renamed key does that, and so does a base that is wrong in one overlay and right in another.
    fn changed_unasked(
        &self,
        after: &Baseline,
        changed: &[(ObjectId, Option<ObjectId>)],
    ) -> impl Iterator<Item = ObjectId> {
        let mut asked = FxHashMap::<_, Vec<_>>::default();
        for finding in &self.findings {
            asked
                .entry(finding.object)
                .or_default()
                .extend(&finding.fix);
        }
        changed.iter().filter_map(move |&(id, was)| {
            let object = &after.project.manifests[id];
            if object.provenance == Provenance::Written {
                return None;
            }
            let Some(was) = was else {
                return Some(id);
            };
            let mut expected = self.project.manifests[was].root.data();
            for (path, change) in asked.get(&Some(was)).into_iter().flatten() {
                if change.is_made(&object.root, path) {
                    change.make(&mut expected, path);
                }
            }
            (expected != object.root.data()).then_some(id)
        })
    }

    fn severity(&self, finding: &Finding) -> Option<Severity> {
        match self.project.config.rules.get(finding.rule.name) {
            Some(level) => level.severity(),
            None => Some(finding.severity),
        }
    }

    /// The objects of those warnings and errors of `after` that were not there before, or were less grave.
    fn new_findings(&self, after: &Baseline) -> Vec<Option<ObjectId>> {
        let mut earlier = FxHashMap::<_, Vec<_>>::default();
        for finding in &self.findings {
            let alike = earlier
                .entry(key(&self.project.manifests, finding))
                .or_default();
            alike.push(self.severity(finding));
        }
        let later = after.findings.iter();
        let mut later = Vec::from_iter(later.map(|finding| (after.severity(finding), finding)));
        later.retain(|(severity, _)| *severity > Some(Severity::Note));
        later.sort_by_key(|(severity, _)| Reverse(*severity));
        let mut new = Vec::new();
        for (severity, finding) in later {
            let alike = earlier
                .entry(key(&after.project.manifests, finding))
                .or_default();
            match alike.iter().position(|was| *was >= severity) {
                Some(at) => drop(alike.swap_remove(at)),
                None => new.push(finding.object),
            }
        }
        new
    }

    /// The objects that still have a finding that one of `fixes` is for.
    fn unmended(&self, fixes: &[Fix], judged: &Manifests) -> impl Iterator<Item = ObjectId> {
        let meant: FxHashSet<_> = fixes.iter().map(|fix| key_of_fix(judged, fix)).collect();
        let fixable = self
            .findings
            .iter()
            .filter(|finding| !finding.fix.is_empty());
        let left = fixable.filter(|finding| meant.contains(&key(&self.project.manifests, finding)));
        Vec::from_iter(left.filter_map(|finding| finding.object)).into_iter()
    }

    /// The changed workloads whose groups can leave more Pods Pending than they could.
    fn stranded(
        &self,
        after: &Baseline,
        changed: &[(ObjectId, Option<ObjectId>)],
    ) -> Vec<ObjectId> {
        let changed: FxHashSet<_> = changed.iter().map(|(id, _)| *id).collect();
        let mut stranded = Vec::new();
        let target_specs = self.project.target_specs();
        for (earlier, later) in target_specs.iter().zip(&after.project.target_specs()) {
            let objects = later.objects(&after.project.manifests);
            if after.project.knows_nodes() && objects.iter().any(|id| changed.contains(id)) {
                let (was, is) = (self.model(earlier), after.model(later));
                stranded.extend(more_pending(&was, &is, &changed));
            }
        }
        stranded
    }

    fn model(&self, target_spec: &TargetSpec<'a>) -> Model<'a> {
        self.project.model(self.project.cluster_of(target_spec))
    }
}

fn more_pending(before: &Model, after: &Model, changed: &FxHashSet<ObjectId>) -> Vec<ObjectId> {
    // No fix adds or removes a Pod set, so a set has one position in both.
    if after.listed_nodes().is_empty() || before.pods.len() != after.pods.len() {
        return Vec::new();
    }
    let selector_indexes = [before, after].map(|model| SelectorIndex::new(&model.pods));
    let mut stranded = Vec::new();
    for members in selector_indexes[1].groups() {
        let owners = members.iter().map(|at| after.pods[*at].at.object);
        let owners: Vec<_> = owners.filter(|id| changed.contains(id)).collect();
        if owners.is_empty() {
            continue;
        }
        let topology = after.topology(&after.sets(&members), ZONE);
        if topology.nodes().is_none() {
            continue;
        }
        let [was, is] = selector_indexes.each_ref().map(|selectors| {
            topology
                .worst_case(selectors)
                .bounds_by_rules(&members, false)
                .pending
        });
        if is.max > was.max || is.min > was.min {
            stranded.extend(owners);
        }
    }
    stranded
}

fn name<'a>(manifests: &'a Manifests, object: &'a Object) -> Name<'a> {
    (&manifests.files[object.file].name, object.identity())
}

fn key<'a>(manifests: &'a Manifests, finding: &'a Finding) -> FindingKey<'a> {
    let object = finding.object.map(|id| name(manifests, &manifests[id]));
    (finding.rule.name, object, &finding.path)
}

fn key_of_fix<'a>(manifests: &'a Manifests, fix: &'a Fix) -> FindingKey<'a> {
    let object = Some(name(manifests, fix.object));
    (fix.finding.rule.name, object, &fix.finding.path)
}

impl Regression {
    fn to(manifests: &Manifests, id: Option<ObjectId>) -> Self {
        let Some(object) = id.map(|id| &manifests[id]) else {
            return Self::default();
        };
        let mut files = vec![manifests.files[object.file].path.clone()];
        let mut build = manifests.files[object.file].build;
        while let Some(built) = build.map(|id| &manifests[id]) {
            files.extend(built.build.reads.iter().cloned());
            build = built.parent;
        }
        Self {
            files,
            namespace: object.namespace.clone(),
            title: object.title(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Blame {
    /// It is one of several suspects.
    Shared,
    Sole,
}

/// The suspects for each harm, by their findings' positions. Every harm has at least one.
pub(super) fn blame(harms: &[Regression], fixes: &[Fix]) -> FxHashMap<usize, Blame> {
    let mut by_file = FxHashMap::<_, Vec<_>>::default();
    let mut by_object = FxHashMap::<_, Vec<_>>::default();
    for fix in fixes {
        by_file
            .entry(&fix.file.path)
            .or_default()
            .push(fix.position);
        let object = (&fix.file.path, &fix.object.namespace, fix.object.title());
        by_object.entry(object).or_default().push(fix.position);
    }
    let mut blamed = FxHashMap::default();
    for harm in harms {
        let own = harm
            .files
            .iter()
            .filter_map(|file| by_object.get(&(file, &harm.namespace, harm.title.clone())));
        let mut suspects: Vec<usize> = own.flatten().copied().collect();
        if suspects.is_empty() {
            let in_files = harm.files.iter().filter_map(|file| by_file.get(file));
            suspects.extend(in_files.flatten());
        }
        if suspects.is_empty() {
            let near = fixes
                .iter()
                .filter(|fix| fix.object.namespace == harm.namespace);
            suspects.extend(near.map(|fix| fix.position));
        }
        if suspects.is_empty() {
            suspects.extend(fixes.iter().map(|fix| fix.position));
        }
        let share = if suspects.len() == 1 {
            Blame::Sole
        } else {
            Blame::Shared
        };
        for position in suspects {
            let blame = blamed.entry(position).or_insert(share);
            *blame = share.max(*blame);
        }
    }
    blamed
}
