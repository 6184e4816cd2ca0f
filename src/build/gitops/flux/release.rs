//! A Flux HelmRelease: a chart, a stack of values, and post-renderers.

use sha2::{Digest, Sha256};

use super::{add_common_labels, patches_and_images, source, values};
use crate::build::files::RootedPath;
use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::remote::{OciContent, Remote};
use crate::build::spec::{BuildSource, BuildSpec, BuildStep, ReleaseSource};
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::wording::hex;
use crate::yaml::Node;

struct ReleaseChart {
    folder: RootedPath,
    /// Its `valuesFiles`.
    defaults: Vec<RootedPath>,
}

pub fn release(estate: &Resolver, object: &GitOpsObject) -> BuildSpec {
    let spec = object.spec();
    let mut build_spec = super::build_spec(object, "a Flux HelmRelease");
    build_spec.namespace = stated(&spec["targetNamespace"]).or(object.namespace.clone());
    let mut release = ReleaseSource::new(None, release_name(object), build_spec.namespace.clone());
    match chart(estate, object, &mut build_spec) {
        Ok(_) if Unknown::marks(&release.name) => {
            let message = format!("the release's name, `{}`, is not known", release.name);
            let help = "give the value under `build.variables` in strew.yaml";
            build_spec
                .missing
                .push(object.lacks(Reason::Placeholder, &object.root, message, help));
        }
        Ok(chart) => (release.chart, release.defaults) = (Some(chart.folder), chart.defaults),
        // The chart is what the user must supply first.
        Err(missing) => build_spec.missing.insert(0, missing),
    }
    values::add(estate, object, &mut release, &mut build_spec);
    build_spec.sources.push(BuildSource::Release(release));
    let renderers = spec["postRenderers"].items().iter();
    let mut steps: Vec<_> = renderers
        .map(|renderer| patches_and_images(&renderer["kustomize"]))
        .collect();
    let mut labels = spec["commonMetadata"].clone();
    labels.retain(|_| false);
    add_common_labels(&mut labels, spec);
    steps.push(labels);
    steps.retain(|fields| !fields.entries().is_empty());
    build_spec.steps.extend(
        steps
            .iter()
            .map(|fields| BuildStep::Kustomize(object.piece(fields))),
    );
    build_spec
}

fn release_name(object: &GitOpsObject) -> String {
    let spec = object.spec();
    let name = match (
        stated(&spec["releaseName"]),
        stated(&spec["targetNamespace"]),
    ) {
        (Some(name), _) => name,
        (None, Some(namespace)) => format!("{namespace}-{}", object.name()),
        (None, None) => object.name().into(),
    };
    match name.get(..40) {
        Some(start) if name.len() > 53 && !Unknown::marks(&name) => {
            format!("{start}-{}", hex(&Sha256::digest(&name)[..6]))
        }
        _ => name,
    }
}

fn chart(
    estate: &Resolver,
    object: &GitOpsObject,
    build_spec: &mut BuildSpec,
) -> Result<ReleaseChart, BuildGap> {
    let reference = &object.spec()["chartRef"];
    if reference.is_null() {
        return described(estate, object, &object.spec()["chart"]["spec"], build_spec);
    }
    if !object.spec()["chart"].is_null() {
        let message = format!(
            "{} has both `chart` and `chartRef`, which the API server refuses",
            object.title()
        );
        return Err(object.lacks(
            Reason::BuildFailed,
            reference,
            message,
            "remove one of them",
        ));
    }
    let plain = |folder| ReleaseChart {
        folder,
        defaults: Vec::new(),
    };
    let is_mapped = estate.context.stand_in(&source::key(reference)).is_some();
    match estate.find(object, reference).filter(|_| !is_mapped) {
        Some(found) if found.kind_name() == "HelmChart" => {
            let found = GitOpsObject {
                lineage: object.lineage.clone(),
                ..found.clone()
            };
            let at_reference = |missing| BuildGap {
                site: object.site(reference),
                ..missing
            };
            described(estate, &found, found.spec(), build_spec).map_err(at_reference)
        }
        Some(found) if found.kind_name() == "OCIRepository" => {
            build_spec.missing.extend(found.doubts.clone());
            let remote = source::in_registry(found, OciContent::Chart);
            estate
                .context
                .find_remote(&remote, &object.site(reference))
                .map(plain)
        }
        _ => {
            let artifact = source::artifact(estate, object, reference, "Chart.yaml")?;
            build_spec.missing.extend(artifact.doubts);
            Ok(plain(artifact.checkout.root))
        }
    }
}

/// The chart that the spec of a HelmChart in `owner` describes.
fn described(
    estate: &Resolver,
    owner: &GitOpsObject,
    spec: &Node,
    build_spec: &mut BuildSpec,
) -> Result<ReleaseChart, BuildGap> {
    let (reference, name) = (&spec["sourceRef"], spec["chart"].text());
    let (folder, top) = if reference["kind"].text() == "HelmRepository" {
        let folder = in_repository(estate, owner, spec)?;
        (folder.clone(), folder)
    } else {
        let artifact = source::artifact(estate, owner, reference, name)?;
        build_spec.missing.extend(artifact.doubts);
        build_spec.inclusions = artifact.inclusions;
        (artifact.checkout.join(name), artifact.checkout.root)
    };
    let names = stated(&spec["valuesFile"])
        .into_iter()
        .chain(spec["valuesFiles"].scalars());
    let mut defaults: Vec<_> = names
        .map(|name| top.join(name.trim_start_matches('/')))
        .collect();
    if spec["ignoreMissingValuesFiles"].bool() == Some(true) {
        defaults.retain(|file| estate.context.files.is_file(file));
    }
    Ok(ReleaseChart { folder, defaults })
}

fn in_repository(
    estate: &Resolver,
    owner: &GitOpsObject,
    spec: &Node,
) -> Result<RootedPath, BuildGap> {
    let (context, reference) = (estate.context, &spec["sourceRef"]);
    let chart_in = |repository: &str| Remote::Chart {
        repository: repository.into(),
        name: spec["chart"].text().into(),
        version: stated(&spec["version"])
            .filter(|version| version != "*")
            .unwrap_or_default(),
    };
    if let Some(folder) = context.stand_in_for(&chart_in(&source::key(reference))) {
        return Ok(folder);
    }
    let repository = estate.find(owner, reference);
    let repository = repository.ok_or_else(|| source::undefined(owner, reference))?;
    context.find_remote(
        &chart_in(repository.spec()["url"].text()),
        &owner.site(spec),
    )
}
