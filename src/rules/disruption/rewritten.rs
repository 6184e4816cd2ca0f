//! Affinity terms whose selectors a kustomize label has changed.

use super::affinity::TermContext;
use crate::deployed::{BuildId, LayerRole};
use crate::kube::{Direction, LabelTest, Selector, label};
use crate::manifests::{Manifests, Object, Provenance};
use crate::rules::Findings;

rules! {
    /// A term about another workload that a kustomize label has rewritten.
    ///
    /// `commonLabels`, and `labels` with `includeSelectors`, set the label in every `matchLabels` of an affinity. A term
    /// that named another workload then selects the Pod's own, or none. `matchExpressions` is left as it is. Where
    /// only the output is seen, the sign is a lone Pod without a volume whose required affinity selects just itself.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      metadata: {labels: {app: web}}
    ///      spec:
    ///        affinity:
    ///          podAffinity:
    ///            requiredDuringSchedulingIgnoredDuringExecution:
    ///            - topologyKey: kubernetes.io/hostname
    ///              labelSelector:
    /// -              matchLabels: {app: web}
    /// +              matchExpressions: [{key: app, operator: In, values: [cache]}]
    /// ```
    REWRITTEN = "affinity-rewritten-by-label", Warning;
}

const HELP: &str = "write the selector as `matchExpressions`, which kustomize leaves alone, or set `includeSelectors: false`";

/// Returns whether it has reported the term.
pub(super) fn check(subject: &TermContext, findings: &mut Findings) -> bool {
    let Some(built) = &subject.term.written else {
        return false;
    };
    match written_selector(subject, findings.manifests) {
        Some(written) => changed(subject, &written, built, findings),
        None => follows_only_itself(subject, findings),
    }
}

/// The selector as it stands in the resource that a build started from, if a label of the build's has changed it and
/// it was about other Pods.
fn written_selector(
    TermContext { set, term, .. }: &TermContext,
    manifests: &Manifests,
) -> Option<Selector> {
    let built = &manifests[term.at.object];
    let Provenance::Built(build) = built.provenance else {
        return None;
    };
    let source = source_of(built, build, manifests)?;
    let selector = &source.root.at(&term.at.path)?["labelSelector"];
    let own_labels = label::read(source.root.at(&set.labels_at.path)?);
    let written = Selector::read(selector)?;
    if !selector["matchLabels"].is_map() || written.matches(&own_labels) {
        return None;
    }
    let before = label::read(&selector["matchLabels"]);
    let after = label::read(&manifests.node(&term.at)?["labelSelector"]["matchLabels"]);
    let is_changed_by_build = after.iter().any(|(key, value)| {
        let layers = manifests[build].build.layers.iter();
        let mut edits = layers.filter(|layer| layer.role == LayerRole::Edits);
        before.get(key) != Some(value)
            && set.labels.get(key) == Some(value)
            && edits.any(|layer| manifests.text_at(&layer.site).contains(key.as_str()))
    });
    is_changed_by_build.then_some(written)
}

/// A build may add to a name at either end, so it is the resource with the longest name that fits.
fn source_of<'a>(built: &Object, build: BuildId, manifests: &'a Manifests) -> Option<&'a Object> {
    let layers = manifests[build].build.layers.iter();
    let resources = layers.filter(|layer| layer.role == LayerRole::Resources);
    let written = manifests.written();
    resources
        .filter_map(|layer| manifests.file_with(&layer.site))
        .flat_map(|file| {
            let first = written.partition_point(|object| object.file < file);
            written[first..]
                .iter()
                .take_while(move |object| object.file == file)
        })
        .filter(|object| object.kind == built.kind && built.name.contains(object.name.as_str()))
        .max_by_key(|object| object.name.len())
}

fn changed(
    subject: &TermContext,
    written: &Selector,
    built: &Selector,
    findings: &mut Findings,
) -> bool {
    let TermContext { set, term, .. } = subject;
    let effect = if term.selects(set, set) {
        "which selects its own Pods"
    } else if subject.may_select_a_pod(written) && !subject.may_select_a_pod(built) {
        "which selects no Pod"
    } else {
        return false;
    };
    let message = format!(
        "a label of the kustomization turns this {} of {} from `{written}` into `{built}`, {effect}",
        term.noun(),
        set.describe()
    );
    findings
        .report(&REWRITTEN, subject.selector_at(), message)
        .with_labels_of(set)
        .help(HELP);
    true
}

fn follows_only_itself(subject: &TermContext, findings: &mut Findings) -> bool {
    let TermContext { set, term, .. } = subject;
    let is_lone = set.is_single() && set.is_replaced_on_eviction() && set.has_whole_template();
    if term.direction != Direction::Toward || !is_lone || !term.selects(set, set) {
        return false;
    }
    // kustomize rewrites no expression, and an operator may follow Pods that it makes itself.
    let mut tests = term.written.iter().flat_map(Selector::terms);
    if !term.required || !tests.any(|test| matches!(test.test, LabelTest::Equals(_))) {
        return false;
    }
    // Such a term may be meant to keep the Pod's successor on the node that has the volume.
    let mut volumes = findings.written(&set.at)["volumes"].items().iter();
    let has_volume = !set.claims.is_empty() || volumes.any(|volume| volume["hostPath"].is_map());
    if subject.selectors.selected_by(subject.number, term) != [subject.number] {
        return false;
    }
    let message = format!(
        "this affinity selects only the one Pod of {}, so it follows nothing; a kustomize label may have rewritten it",
        set.describe()
    );
    findings
        .report(&REWRITTEN, subject.selector_at(), message)
        .note_if(has_volume)
        .with_labels_of(set)
        .help(HELP);
    true
}
