//! The fields of an Application that strew knows. No Argo CD referees strew, so any other is a gap.

use super::sources_of;
use crate::build::gitops::object::Object;
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;
use crate::yaml::Node;

const SPEC: &str = "source sources sourceHydrator destination project syncPolicy ignoreDifferences info revisionHistoryLimit";
const DESTINATION: &str = "server name namespace";
const SOURCE: &str =
    "repoURL path targetRevision tagPrefix chart ref name helm kustomize directory plugin";
const HELM: &str = "valueFiles parameters releaseName values fileParameters version passCredentials \
    ignoreMissingValueFiles skipCrds valuesObject namespace kubeVersion apiVersions skipTests skipSchemaValidation";
const KUSTOMIZE: &str = "namePrefix nameSuffix images commonLabels version commonAnnotations forceCommonLabels \
    forceCommonAnnotations namespace commonAnnotationsEnvsubst replicas patches components ignoreMissingComponents \
    labelWithoutSelector kubeVersion apiVersions labelIncludeTemplates";
const DIRECTORY: &str = "recurse jsonnet exclude include";

pub fn unknown_fields(application: &Object) -> Vec<BuildGap> {
    let spec = application.spec();
    let mut maps: Vec<(&Node, &str)> = vec![(spec, SPEC), (&spec["destination"], DESTINATION)];
    for source in sources_of(spec) {
        maps.extend([
            (source, SOURCE),
            (&source["helm"], HELM),
            (&source["kustomize"], KUSTOMIZE),
            (&source["directory"], DIRECTORY),
        ]);
    }
    let mut gaps = Vec::new();
    for (map, known) in maps {
        for entry in map.entries() {
            if known.split(' ').any(|field| field == entry.key) {
                continue;
            }
            gaps.push(BuildGap {
                reason: Reason::NotOffline,
                message: format!(
                    "strew does not know what `{}` does here in an Application, and built it without",
                    entry.key
                ),
                help: "mend the field's name or place, or accept this gap with a suppression comment".into(),
                site: SourceSpan {
                    text: application.text.clone(),
                    span: entry.key_span,
                },
            });
        }
    }
    gaps
}
