//! For each way in which placement escapes the rules, the gap that says so and how to close it.

use super::coverage::{Gap, PredictionTopic};
use crate::deployed::{BuildGap, BuildId, SourceSpan, Text};
use crate::gap::{Reason, Setting};
use crate::kube::{Location, ObjectId, PodSet, PodUnknown, Unknown, placement};
use crate::manifests::{
    Anchor, BuildStatus, Built, FileError, FileErrorKind, Manifests, Mentions, Object,
    PlacementSnippet, ResolvedSpan,
};
use crate::model::Model;
use crate::systems::{Kind, workloads};
use crate::yaml::{ProblemKind, Span, path};

const NAME_THE_FOLDER: &str = "name the folder that holds all of it, so that it is built";
const DO_NOT_ENCRYPT: &str = "have SOPS encrypt only what is secret, with `encrypted_regex`";
pub(super) const GIVE_THE_VALUE: &str = "give the value under `build.variables` in strew.yaml";

pub(super) fn gap(reason: Reason, anchor: Anchor, message: impl Into<String>, help: &str) -> Gap {
    Gap {
        settings: Vec::new(),
        is_left_over: false,
        reason,
        message: message.into(),
        help: help.into(),
        anchor,
        place: ResolvedSpan::default(),
        within: None,
        object: None,
        target: None,
        subjects: Vec::new(),
    }
}

/// What text that was not judged may bear on.
fn subjects_in(text: &str) -> Vec<PredictionTopic> {
    let mentions = Mentions::of(text);
    let mut subjects = Vec::new();
    if mentions.cellcast {
        subjects.push(PredictionTopic::Policies);
    }
    if !mentions.cellcast || mentions.spread || mentions.bindy || mentions.eck {
        subjects.push(PredictionTopic::Pods);
    }
    subjects
}

pub(super) fn of_file_error(manifests: &Manifests, file_error: &FileError) -> Option<Gap> {
    const EXCLUDE: &str = "or list it under `exclude` in strew.yaml";
    let file = file_error.file;
    let mut found = match &file_error.kind {
        FileErrorKind::Yaml(problem) => {
            let (reason, message) = match problem.kind {
                ProblemKind::Syntax => (Reason::Syntax, "this document does not parse"),
                ProblemKind::Limit => (
                    Reason::Unread,
                    "this file is past a limit, so the rest of it was not read",
                ),
                ProblemKind::DuplicateKey | ProblemKind::Dropped => return None,
            };
            let help = format!("mend it, {EXCLUDE}");
            gap(reason, Anchor::Text(file, problem.span), message, &help)
        }
        FileErrorKind::StrayLink => {
            let message = "this link leads out of the repository, or nowhere";
            let help = format!("name it on the command line, {EXCLUDE}");
            gap(
                Reason::Unread,
                Anchor::Text(file, Span::default()),
                message,
                &help,
            )
        }
        FileErrorKind::FileGap(unseen, span) => {
            let anchor = Anchor::Text(file, *span);
            match manifests.status_of_text(file, *span) {
                BuildStatus::Unbuilt(id) => in_unbuilt(manifests, id, anchor, "the placement here"),
                _ => gap(unseen.reason, anchor, &unseen.message, &unseen.help),
            }
        }
        FileErrorKind::PolicyOperation(span, _) => {
            let anchor = Anchor::Text(file, *span);
            let mut found = unapplied(manifests, file, *span, anchor, "this change to a policy");
            found.subjects = vec![PredictionTopic::Policies];
            return Some(found);
        }
        FileErrorKind::NotAnObject(_) | FileErrorKind::PolicyInTemplate(_) => return None,
    };
    found.subjects = subjects_in(&manifests.files[file].text);
    Some(found)
}

/// One for each thing that the build lacked.
pub(super) fn of_build(manifests: &Manifests, built: &Built) -> Vec<Gap> {
    let build = &built.build;
    let mut subjects = vec![PredictionTopic::Pods];
    let mut texts = build
        .layers
        .iter()
        .map(|layer| manifests.text_at(&layer.site));
    if !build.missing.is_empty() && texts.any(|text| Mentions::of(text).cellcast) {
        subjects.push(PredictionTopic::Policies);
    }
    let mut gaps = Vec::new();
    for missing in &build.missing {
        let anchor = manifests
            .anchor_of(&missing.site)
            .unwrap_or_else(|| built.declaration.clone());
        gaps.push(Gap {
            target: Some(build.target.clone()),
            subjects: subjects.clone(),
            within: Some(built.declaration.clone()),
            ..of_missing(missing, anchor, missing.message.clone())
        });
    }
    gaps
}

fn of_missing(missing: &BuildGap, anchor: Anchor, message: String) -> Gap {
    let found = gap(missing.reason, anchor, message, &missing.help);
    match (&missing.setting, missing.reason) {
        (Some(setting), _) => found.closed_by([Setting::clone(setting)]),
        (None, Reason::Placeholder) => found.closed_by(variables_in(&missing.message)),
        (None, Reason::BuildFailed) => found.closed_by(release_of_chart(&missing.site)),
        (None, _) => found,
    }
}

/// A chart that fails by itself most often asks for values that its defaults lack.
fn release_of_chart(site: &SourceSpan) -> Option<Setting> {
    match &site.text {
        Text::File(path) if path.ends_with("Chart.yaml") => {
            Some(Setting::Chart(path.parent()?.into()))
        }
        _ => None,
    }
}

fn variables_in(text: &str) -> impl Iterator<Item = Setting> {
    Unknown::names_in(text).map(|name| Setting::Variable(name.into()))
}

/// For `what`, which only a build that failed could have shown.
fn in_unbuilt(manifests: &Manifests, build: BuildId, anchor: Anchor, what: &str) -> Gap {
    let built = &manifests[build];
    let message = format!(
        "{what} belongs to {}, which was not built in full",
        built.build.name
    );
    match built.build.missing.first() {
        Some(missing) => Gap {
            within: manifests.anchor_of(&missing.site),
            ..of_missing(missing, anchor, message)
        },
        None => gap(Reason::NotBuilt, anchor, message, NAME_THE_FOLDER),
    }
}

/// For `what` in a patch.
fn unapplied(manifests: &Manifests, file: usize, span: Span, anchor: Anchor, what: &str) -> Gap {
    match manifests.status_of_text(file, span) {
        BuildStatus::Unbuilt(build) => in_unbuilt(manifests, build, anchor, what),
        _ => gap(
            Reason::NotBuilt,
            anchor,
            format!("{what} is in a patch that was not applied"),
            "name the folder whose kustomization lists it; if none does, remove it or accept the gap with `# strew: ignore gap`",
        ),
    }
}

/// For `what` in an object that is judged as written, though a build may change it.
fn before_build(manifests: &Manifests, at: &Location, what: &str) -> Gap {
    let anchor = Anchor::Value(at.clone());
    if let BuildStatus::Unbuilt(build) = manifests.status_of_object(at.object) {
        let topic = PredictionTopic::of(&manifests[at.object]);
        return in_unbuilt(manifests, build, anchor, what).in_object(at.object, Some(topic));
    }
    // The user asked for the file and not for its kustomization, so a prediction about it stands.
    let message = format!("{what} is judged only as written, and a kustomization may change it");
    gap(Reason::NotBuilt, anchor, message, NAME_THE_FOLDER).in_object(at.object, None)
}

/// For a spread constraint or an affinity term of `set`. `None` if it was judged.
pub(super) fn of_rule(model: &Model, set: &PodSet, at: &Location) -> Option<Gap> {
    const WHAT: &str = "this rule";
    let manifests = model.manifests();
    let object = &manifests[at.object];
    // What an object of strew's own kinds generates is accounted for with the object.
    if object.unbuilt && !object.kind.is_ours() {
        return Some(before_build(manifests, at, WHAT));
    }
    if let Some((cause, help)) = unseen_by_operator(set) {
        let message = format!(
            "{WHAT} of {} is not judged in full, because of {cause}",
            set.describe()
        );
        let found = gap(Reason::NotOffline, Anchor::Value(at.clone()), message, help);
        return Some(found.in_object(at.object, Some(PredictionTopic::Pods)));
    }
    let unknowns = model.unknowns.of(at.object);
    let is_encrypted = unknowns
        .iter()
        .any(|own| Unknown::is_encrypted(&own.written));
    let message = if set.doubts.contains(&PodUnknown::UnknownCount) {
        format!(
            "the number of Pods of {} is not a number, so {WHAT} cannot be judged in full",
            set.describe()
        )
    } else if model.unknowns.any_within(at) || set.doubts.contains(&PodUnknown::PlaceholderInLabel)
    {
        let value = if is_encrypted {
            "an encrypted value"
        } else {
            "a `${...}` whose value is not known"
        };
        format!("{WHAT} of {} rests on {value}", set.describe())
    } else {
        return None;
    };
    let anchor = Anchor::Value(at.clone());
    let help = if is_encrypted {
        DO_NOT_ENCRYPT
    } else {
        GIVE_THE_VALUE
    };
    let found = gap(Reason::Placeholder, anchor, message, help);
    let found = found.closed_by(
        unknowns
            .iter()
            .flat_map(|unknown| variables_in(&unknown.written)),
    );
    Some(found.in_object(at.object, Some(PredictionTopic::Pods)))
}

/// What the set's operator knows and the input does not show, and how to show it.
fn unseen_by_operator(set: &PodSet) -> Option<(&'static str, &'static str)> {
    if set.hidden_by() == Some(workloads::APPLIED_IN_PART) {
        let help = "write its selector, its Pods' labels and its replicas too, or accept this gap with a suppression comment";
        return Some((workloads::APPLIED_IN_PART, help));
    }
    if let Some(cause) = set.hidden_by() {
        let help = "check it together with what it refers to, and write placement in its own fields and not in a patch";
        return Some((cause, help));
    }
    let help = "add what the value comes from, such as the namespace or a Gateway, or set the label under `operators` in strew.yaml";
    set.doubts
        .contains(&PodUnknown::UnknownLabel)
        .then_some((PodUnknown::UnknownLabel.cause(), help))
}

/// For a value that a rule meets.
pub(super) fn of_unknown(object: &Object, unknown: &Unknown) -> Gap {
    let (value, help) = match Unknown::is_encrypted(&unknown.written) {
        true => ("an encrypted value".into(), DO_NOT_ENCRYPT),
        false => (format!("`{}`", unknown.written), GIVE_THE_VALUE),
    };
    let message = format!(
        "{value} in {} is not known, so what depends on it is not judged",
        object.title()
    );
    let subject = PredictionTopic::of(object);
    let bears_on_prediction = subject == PredictionTopic::Policies
        || object.kind.definition().schema.is_none()
        || placement::bearing(unknown.at.path.keys()).is_some();
    let anchor = Anchor::Value(unknown.at.clone());
    gap(Reason::Placeholder, anchor, message, help)
        .closed_by(variables_in(&unknown.written))
        .in_object(unknown.at.object, bears_on_prediction.then_some(subject))
}

/// For a budget, or an object of one of strew's kinds. `None` if it was judged.
pub(super) fn of_object(manifests: &Manifests, id: ObjectId) -> Option<Gap> {
    let object = &manifests[id];
    let at = id.at(path!["kind"]);
    if object.is_fragment() {
        let what = format!("this part of {}", object.title());
        let found = in_fragment(manifests, id, Anchor::Value(at), &what);
        return Some(found.in_object(id, Some(PredictionTopic::of(object))));
    }
    if object.unbuilt {
        return Some(before_build(manifests, &at, &object.title()));
    }
    None
}

/// For placement that was found by its shape. `None` if a build took it in, and it is judged there.
pub(super) fn of_snippet(
    manifests: &Manifests,
    id: ObjectId,
    snippet: &PlacementSnippet,
) -> Option<Gap> {
    let object = &manifests[id];
    let anchor = Anchor::Key(id.at(snippet.path.clone()));
    let what = snippet.shape.describe();
    let found = if object.is_fragment() {
        in_fragment(manifests, id, anchor, what)
    } else {
        match manifests.status_as_input(id) {
            BuildStatus::Built => return None,
            BuildStatus::Unbuilt(build) => in_unbuilt(manifests, build, anchor, what),
            BuildStatus::Loose => in_other_kind(object, anchor, what),
        }
    };
    Some(found.in_object(id, Some(PredictionTopic::Pods)))
}

fn in_fragment(manifests: &Manifests, id: ObjectId, anchor: Anchor, what: &str) -> Gap {
    let object = &manifests[id];
    let is_patch = !object.kind_name.is_empty() || object.root.is_list();
    match manifests.status_of_object(id) {
        BuildStatus::Unbuilt(build) => in_unbuilt(manifests, build, anchor, what),
        _ if is_patch => unapplied(manifests, object.file, object.root.span, anchor, what),
        _ => gap(
            Reason::Unused,
            anchor,
            format!("{what} is in values that no build reads"),
            "list the chart and its values under `build.releases` in strew.yaml, or the file under `exclude`",
        )
        .closed_by([Setting::Release(manifests.files[object.file].path.clone())]),
    }
}

fn in_other_kind(object: &Object, anchor: Anchor, what: &str) -> Gap {
    let group = object.group();
    let asks_for_a_build = group.ends_with(".toolkit.fluxcd.io")
        || (group == "argoproj.io" && object.kind_name.starts_with("Application"));
    if asks_for_a_build {
        let message = format!("{what} is in {}, which was not built", object.title());
        return gap(Reason::NotBuilt, anchor, message, NAME_THE_FOLDER);
    }
    if object.kind == Kind::Operated {
        let message = format!(
            "{what} is in {}, but reaches none of the Pods that strew knows it to have",
            object.title()
        );
        let help = "check where it stands; if it is for other Pods, describe them as a `part` under `operators` in strew.yaml";
        return gap(Reason::UnknownKind, anchor, message, help);
    }
    let (api_version, kind) = (&object.api_version, &object.kind_name);
    let message = format!("{what} is in {kind} of {api_version}, whose Pods strew does not know");
    let mut workloads = Kind::ALL.iter().filter(|known| known.workload().is_some());
    let meant = workloads.find(|known| known.name().eq_ignore_ascii_case(kind));
    let Some(known) = meant.filter(|_| !group.contains('.')) else {
        let help = "describe the kind under `operators` in strew.yaml";
        let (group, kind) = (group.into(), kind.to_string());
        return gap(Reason::UnknownKind, anchor, message, help)
            .closed_by([Setting::Operator { group, kind }]);
    };
    let api_version = [known.definition().group, "v1"].join("/");
    let (api_version, kind) = (api_version.trim_start_matches('/'), known.name());
    let help = format!("write `apiVersion: {api_version}` and `kind: {kind}`");
    gap(Reason::UnknownKind, anchor, message, &help)
}
