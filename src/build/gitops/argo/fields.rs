//! The fields of an Application and of a generator that strew knows. No Argo CD referees strew, so any other is a gap.

use super::sources_of;
use crate::build::gitops::object::GitOpsObject;
use crate::build::template::is_among;
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::yaml::{Entry, Node};

const SPEC: &str = "source sources sourceHydrator destination project syncPolicy ignoreDifferences info revisionHistoryLimit";
const DESTINATION: &str = "server name namespace";
const SOURCE: &str =
    "repoURL path targetRevision tagPrefix chart ref name helm kustomize directory plugin";
const HELM: &str = "valueFiles parameters releaseName values fileParameters version passCredentials \
    ignoreMissingValueFiles skipCrds valuesObject namespace kubeVersion apiVersions skipTests skipSchemaValidation";
const PARAMETER: &str = "name value forceString";
const KUSTOMIZE: &str = "namePrefix nameSuffix images commonLabels version commonAnnotations forceCommonLabels \
    forceCommonAnnotations namespace commonAnnotationsEnvsubst replicas patches components ignoreMissingComponents \
    labelWithoutSelector kubeVersion apiVersions labelIncludeTemplates";
const DIRECTORY: &str = "recurse jsonnet exclude include";

pub fn unknown_fields(application: &GitOpsObject) -> Vec<BuildGap> {
    let spec = application.spec();
    let mut maps: Vec<(&Node, &str)> = vec![(spec, SPEC), (&spec["destination"], DESTINATION)];
    for source in sources_of(spec) {
        maps.extend([
            (source, SOURCE),
            (&source["helm"], HELM),
            (&source["kustomize"], KUSTOMIZE),
            (&source["directory"], DIRECTORY),
        ]);
        let parameters = source["helm"]["parameters"].items().iter();
        maps.extend(parameters.map(|parameter| (parameter, PARAMETER)));
    }
    let gaps = maps
        .into_iter()
        .flat_map(|(map, known)| beyond(application, map, known));
    gaps.collect()
}

/// `generator` is its kind, with its fields.
pub fn unknown_generator_fields(set: &GitOpsObject, generator: &Entry) -> Vec<BuildGap> {
    let known = match generator.key.as_str() {
        "list" => "elements elementsYaml template",
        "git" => {
            "repoURL revision directories files pathParamPrefix requeueAfterSeconds values template"
        }
        "clusters" => "selector flatList values template",
        "plugin" => "configMapRef input requeueAfterSeconds values template",
        "matrix" | "merge" => "generators mergeKeys template",
        _ => return Vec::new(),
    };
    beyond(set, &generator.value, known)
}

pub fn unknown_selector_fields(set: &GitOpsObject, selector: &Node) -> Vec<BuildGap> {
    beyond(set, selector, "matchLabels matchExpressions")
}

/// `known` has the fields, with spaces between them.
fn beyond(object: &GitOpsObject, map: &Node, known: &str) -> Vec<BuildGap> {
    let entries = map.entries().iter();
    let unknown = entries.filter(|entry| !is_among(&entry.key, known));
    let gaps = unknown.map(|Entry { key, key_span, .. }| {
        let message = format!("strew knows no field `{key}` here, and went on without it");
        let help = "mend the field's name or place, or accept this gap with a suppression comment";
        let mut gap = object.lacks(Reason::NotOffline, map, message, help);
        gap.site.span = *key_span;
        gap
    });
    gaps.collect()
}
