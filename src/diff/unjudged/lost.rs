//! The gaps that stand where something was judged before the change. `check --since` and `diff` fail on these.

use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::builds::{Twins, has_failed};
use super::{ChangedFiles, JudgedSide};
use crate::deployed::{BuildGap, LayerRole, Text};
use crate::diff::{Side, Sides};
use crate::gap::Reason;
use crate::lint::{Gap, PredictionTopic};
use crate::manifests::{Built, Manifests, Object};
use crate::systems::Kind;
use crate::trace::Tracer;
use crate::yaml::Documents;

/// The lists of a kustomization or a chart whose items bring objects of their own, and change no others.
const ADDING_LISTS: [&str; 4] = ["resources", "bases", "helmCharts", "dependencies"];

/// Of these gaps of the head. An old gap is not among them, nor that of a new deployment.
pub fn newly_unjudged<'g>(
    sides: Sides<JudgedSide>,
    gaps: impl IntoIterator<Item = &'g Gap>,
) -> Vec<&'g Gap> {
    let mut gaps = gaps.into_iter().peekable();
    if gaps.peek().is_none() {
        return Vec::new();
    }
    let earlier = Earlier::new(sides.base);
    let of_builds = lost_in_builds(sides.map(|side| side.project.tracer()), &earlier);
    let objects = sides.head.manifests().objects.iter();
    let present = FxHashSet::from_iter(objects.map(|object| (object.kind, name_of(object))));
    let lost = gaps.filter(|gap| match sides.head.object_of(gap) {
        _ if gap.reason == Reason::Unused => false,
        _ if gap.within.is_some() => of_builds.contains(gap.message.as_str()),
        Some(object) => earlier.judged_object(gap, object, &present),
        None => earlier.judged_file(&sides.head.manifests().files[gap.place.file].path),
    });
    lost.collect()
}

/// Whether the base had this gap of the head too, and the change touches nothing behind it.
pub fn is_old_gap(sides: Sides<JudgedSide>, gap: &Gap) -> bool {
    let manifests = sides.head.manifests();
    let files = ChangedFiles::new(sides);
    let read = gap.builds(manifests).flat_map(|built| &built.build.reads);
    let mut behind = read
        .filter_map(|path| manifests.file_at(path))
        .chain([gap.place.file]);
    sides.base.gaps().any(|old| old.message == gap.message)
        && !behind.any(|file| files.holds(Side::Head, &manifests.files[file]))
}

/// A namespace and a name.
type ObjectName<'a> = (Option<&'a str>, &'a str);

fn name_of(object: &Object) -> ObjectName<'_> {
    (object.namespace.as_deref(), &object.name)
}

fn is_judged_kind(object: &Object) -> bool {
    let is_read = PredictionTopic::Pods.includes(object)
        || object.kind.is_ours()
        || matches!(object.kind, Kind::PodDisruptionBudget | Kind::PolicyTest);
    is_read && !object.is_fragment()
}

/// What the base judged.
struct Earlier<'a> {
    /// Those with no gap.
    objects: FxHashSet<(Kind, ObjectName<'a>)>,
    /// Those that hold such objects, or declare or go into a build of them.
    files: BTreeSet<&'a Path>,
    targets: FxHashSet<&'a str>,
}

impl<'a> Earlier<'a> {
    fn new(base: JudgedSide<'a>) -> Self {
        let manifests = base.manifests();
        let (mut objects, mut files) = (FxHashSet::default(), BTreeSet::new());
        for object in &manifests.objects {
            if is_judged_kind(object) && !object.unbuilt {
                objects.insert((object.kind, name_of(object)));
                files.insert(manifests.files[object.file].path.as_path());
            }
        }
        for built in manifests.builds.iter().filter(|built| built.has_output()) {
            let mut yielded = built.objects.iter();
            if yielded.any(|id| is_judged_kind(&manifests[*id])) {
                files.extend(built.build.reads.iter().map(|path| path.as_path()));
                files.insert(declaring_file(base.project.tracer(), built));
            }
        }
        for gap in base.gaps().filter(|gap| gap.reason != Reason::Unused) {
            match base.object_of(gap) {
                Some(object) => drop(objects.remove(&(object.kind, name_of(object)))),
                None if gap.within.is_none() => {
                    files.remove(manifests.files[gap.place.file].path.as_path());
                }
                None => {}
            }
        }
        files.remove(Path::new(""));
        let built = manifests.builds.iter().map(|built| built.key().0);
        let declared = base.project.config.targets.keys().map(String::as_str);
        Self {
            objects,
            files,
            targets: built.chain(declared).collect(),
        }
    }

    /// An object of an unknown kind may have taken the place of a known one with its name.
    fn judged_object(
        &self,
        gap: &Gap,
        object: &Object,
        present: &FxHashSet<(Kind, ObjectName)>,
    ) -> bool {
        let is_in_new_target = gap
            .target
            .as_deref()
            .is_some_and(|name| !self.targets.contains(name));
        if object.is_fragment() || is_in_new_target {
            return false;
        }
        if object.kind != Kind::Other {
            return self.objects.contains(&(object.kind, name_of(object)));
        }
        let kinds = Kind::ALL.iter().chain([&Kind::Operated]);
        let mut namesakes = kinds.map(|kind| (*kind, name_of(object)));
        namesakes.any(|namesake| self.objects.contains(&namesake) && !present.contains(&namesake))
    }

    /// The path may have been a folder.
    fn judged_file(&self, path: &Path) -> bool {
        let next = self.files.range(path..).next();
        !path.as_os_str().is_empty() && next.is_some_and(|file| file.starts_with(path))
    }
}

/// The messages of the gaps.
fn lost_in_builds<'a>(tracers: Sides<Tracer<'a>>, earlier: &Earlier) -> FxHashSet<&'a str> {
    let manifests = tracers.map(|tracer| tracer.manifests());
    let twins = Twins::new(manifests);
    let before = manifests.base.builds.iter();
    let gone = Vec::from_iter(before.filter(|built| twins.of(Side::Base, built).is_none()));
    let mut lost = FxHashSet::default();
    for built in &manifests.head.builds {
        if built.build.missing.is_empty() {
            continue;
        }
        let twin = twins.of(Side::Head, built).or_else(|| {
            let file = declaring_file(tracers.head, built);
            let mut renamed = gone.iter().copied();
            renamed.find(|old| declaring_file(tracers.base, old) == file)
        });
        let gaps = match twin {
            Some(base) => lost_since(manifests, Sides { base, head: built }),
            None => lost_in_new(manifests.head, built, &gone, earlier),
        };
        lost.extend(gaps.into_iter().map(|missing| missing.message.as_str()));
    }
    lost
}

fn declaring_file<'a>(tracer: Tracer<'a>, built: &Built) -> &'a Path {
    &tracer.manifests().files[tracer.locate(&built.declaration).file].path
}

fn lost_since<'a>(manifests: Sides<&Manifests>, builds: Sides<&'a Built>) -> Vec<&'a BuildGap> {
    let Sides { base, head } = builds;
    let mut lost = Vec::from_iter(&head.build.missing);
    if !base.has_output() {
        lost.retain(|missing| missing.reason == Reason::BuildFailed && !has_failed(base));
    } else if head.has_output() {
        let keeps_its_objects = keeps_its_objects(manifests, builds);
        lost.retain(|missing| {
            let mut earlier = base.build.missing.iter();
            let is_new = earlier.all(|earlier| earlier.message != missing.message)
                && head.lacking(missing.reason).count() > base.lacking(missing.reason).count();
            is_new && !(keeps_its_objects && only_adds(manifests.head, missing))
        });
    }
    lost
}

/// A new deployment is only a gap, unless it is broken or takes over what was judged by itself.
fn lost_in_new<'a>(
    manifests: &Manifests,
    built: &'a Built,
    gone: &[&Built],
    earlier: &Earlier,
) -> Vec<&'a BuildGap> {
    if built.has_output() || built.build.is_left_over {
        return Vec::new();
    }
    let takes_over = built.build.layers.iter().any(|layer| {
        let (Text::File(path), LayerRole::Resources | LayerRole::Template) =
            (&layer.site.text, layer.role)
        else {
            return false;
        };
        let file = manifests.file_at(path).into_iter();
        let mut readers = file.flat_map(|file| manifests.builds_reading(file));
        earlier.judged_file(path) && !readers.any(Built::has_output)
    });
    // A chart may need values that no file gives it, and a broken build may only have moved.
    let is_broken = has_failed(built)
        && !built.build.is_namespace_assumed
        && !gone.iter().any(|old| has_failed(old));
    let missing = built.build.missing.iter();
    missing.filter(|_| takes_over || is_broken).collect()
}

fn keeps_its_objects(manifests: Sides<&Manifests>, builds: Sides<&Built>) -> bool {
    let judged = Sides::from_fn(|side| {
        let objects = builds[side].objects.iter().map(|id| &manifests[side][*id]);
        let judged = objects.filter(|object| is_judged_kind(object));
        FxHashSet::from_iter(judged.map(Object::identity))
    });
    judged.base.is_subset(&judged.head)
}

/// Whether what is missing is one more base or chart, which is a new deployment.
fn only_adds(manifests: &Manifests, missing: &BuildGap) -> bool {
    let Some(file) = manifests.file_with(&missing.site) else {
        return false;
    };
    let offset = missing.site.span.start as usize;
    let documents = Documents::new(&manifests.files[file].text);
    let mut roots = documents.filter_map(|document| document.root.ok());
    missing.reason == Reason::NotFetched
        && roots.any(|root| ADDING_LISTS.iter().any(|key| root[key].span.holds(offset)))
}
