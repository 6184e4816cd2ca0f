//! A Flux HelmRelease: a chart, a stack of values, and post-renderers.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::data::{Data, is_optional};
use super::{add_common_labels, patches_and_images, source};
use crate::build::files::RootedPath;
use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::{Object, stated};
use crate::build::recipe::{BuildSpec, Release, Source, SourcedNode, Step, Values};
use crate::build::remote::Remote;
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::wording::hex;
use crate::yaml::Node;

/// Parts of the names of values that may decide how many Pods there are, or where they go.
const PLACEMENT: [&str; 9] = [
    "topology",
    "spread",
    "affinity",
    "nodeselector",
    "toleration",
    "disruption",
    "pdb",
    "replicas",
    "replicacount",
];
/// Stands for one value that only the cluster has, so that a chart which requires it still renders.
const UNKNOWN: &str = "not-known-offline";

struct Chart {
    folder: RootedPath,
    /// Its `valuesFiles`.
    defaults: Vec<RootedPath>,
}

pub fn release(estate: &Resolver, object: &Object) -> BuildSpec {
    let spec = object.spec();
    let mut recipe = super::recipe(object, "a Flux HelmRelease");
    recipe.namespace = stated(&spec["targetNamespace"]).or(object.namespace.clone());
    let mut release = Release::new(None, release_name(object), recipe.namespace.clone());
    match chart(estate, object, &mut recipe) {
        Ok(_) if release.name.contains("${") => {
            let message = format!("the release's name, `{}`, is not known", release.name);
            let help = "give the value under `build.variables` in strew.yaml";
            recipe
                .missing
                .push(object.lacks(Reason::Placeholder, &object.root, message, help));
        }
        Ok(chart) => (release.chart, release.defaults) = (Some(chart.folder), chart.defaults),
        // The chart is what the user must supply first.
        Err(missing) => recipe.missing.insert(0, missing),
    }
    for reference in spec["valuesFrom"].items() {
        add_values_from(estate, object, reference, &mut release, &mut recipe);
    }
    if spec["values"].is_map() {
        release
            .values
            .push(Values::Inline(object.piece(&spec["values"])));
    }
    recipe.sources.push(Source::Release(release));
    let renderers = spec["postRenderers"].items().iter();
    let mut steps: Vec<_> = renderers
        .map(|it| patches_and_images(&it["kustomize"]))
        .collect();
    let mut labels = spec["commonMetadata"].clone();
    labels.retain(|_| false);
    add_common_labels(&mut labels, spec);
    steps.push(labels);
    steps.retain(|fields| !fields.entries().is_empty());
    recipe.steps.extend(
        steps
            .iter()
            .map(|fields| Step::Kustomize(object.piece(fields))),
    );
    recipe
}

fn release_name(object: &Object) -> String {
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
        Some(start) if name.len() > 53 && !name.contains("${") => {
            format!("{start}-{}", hex(&Sha256::digest(&name)[..6]))
        }
        _ => name,
    }
}

fn chart(estate: &Resolver, object: &Object, recipe: &mut BuildSpec) -> Result<Chart, BuildGap> {
    let reference = &object.spec()["chartRef"];
    if reference.is_null() {
        return described(estate, object, &object.spec()["chart"]["spec"], recipe);
    }
    let plain = |folder| Chart {
        folder,
        defaults: Vec::new(),
    };
    let is_mapped = estate.context.stand_in(&source::key(reference)).is_some();
    match estate.find(object, reference).filter(|_| !is_mapped) {
        Some(found) if found.kind_name() == "HelmChart" => {
            let found = Object {
                lineage: object.lineage.clone(),
                ..found.clone()
            };
            let at_reference = |missing| BuildGap {
                site: object.site(reference),
                ..missing
            };
            described(estate, &found, found.spec(), recipe).map_err(at_reference)
        }
        Some(found) if found.kind_name() == "OCIRepository" => {
            let pin = &found.spec()["ref"];
            let version = ["digest", "semver", "tag"]
                .iter()
                .find_map(|it| stated(&pin[it]));
            // A tag cannot hold a `+`.
            let version = version.map_or("latest".into(), |version| version.replace('_', "+"));
            let remote = Remote::chart_at(found.spec()["url"].text(), version);
            estate
                .context
                .find_remote(&remote, &object.site(reference))
                .map(plain)
        }
        _ => source::artifact(estate, object, reference, "Chart.yaml")
            .map(|it| plain(it.checkout.root)),
    }
}

/// The chart that the spec of a HelmChart in `owner` describes.
fn described(
    estate: &Resolver,
    owner: &Object,
    spec: &Node,
    recipe: &mut BuildSpec,
) -> Result<Chart, BuildGap> {
    let (reference, name) = (&spec["sourceRef"], spec["chart"].text());
    let (folder, top) = if reference["kind"].text() == "HelmRepository" {
        let folder = in_repository(estate, owner, spec)?;
        (folder.clone(), folder)
    } else {
        let checkout = source::artifact(estate, owner, reference, name)?.checkout;
        recipe.missing.extend(checkout.doubt.clone());
        (checkout.join(name), checkout.root)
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
    Ok(Chart { folder, defaults })
}

fn in_repository(estate: &Resolver, owner: &Object, spec: &Node) -> Result<RootedPath, BuildGap> {
    let (context, reference) = (estate.context, &spec["sourceRef"]);
    let chart_in = |repository: &str| Remote::Chart {
        repository: repository.into(),
        name: spec["chart"].text().into(),
        version: stated(&spec["version"])
            .filter(|it| it != "*")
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

fn add_values_from(
    estate: &Resolver,
    object: &Object,
    reference: &Node,
    release: &mut Release,
    recipe: &mut BuildSpec,
) {
    let key = stated(&reference["valuesKey"]).unwrap_or_else(|| "values.yaml".into());
    let found = Data::find(estate, object, reference, recipe).and_then(|data| data.get(&key));
    if found.is_none() && is_optional(reference) {
        return;
    }
    let path = stated(&reference["targetPath"]);
    let may_place = path.as_ref().is_none_or(|path| {
        let path = path.to_lowercase();
        PLACEMENT.iter().any(|word| path.contains(word))
    });
    let mut lack = |why: &str, help| {
        let message = format!(
            "`{key}` of {} {why}, and may decide placement",
            source::key(reference)
        );
        recipe
            .missing
            .push(object.lacks(Reason::NotOffline, reference, message, help));
    };
    let accept = "keep placement in plain values, and accept this gap with a suppression comment";
    match (found, path) {
        (Some(value), None) if !value.node.is_null() => release.values.push(Values::Inline(value)),
        (Some(value), Some(path)) if !value.node.is_null() => {
            let inline = path
                .split('.')
                .fold(&object.spec()["values"], |node, key| &node[key]);
            if may_place && !inline.is_null() {
                lack(
                    "sets a path that `values` sets too",
                    "set it in one place only",
                );
            }
            release.parameters.push(parameter(&path, value, reference));
        }
        (_, Some(path)) if !may_place => {
            let mut unknown = object.piece(reference);
            unknown.node = UNKNOWN.into();
            release
                .parameters
                .push(parameter(&path, unknown, reference));
        }
        (Some(_), _) => lack("is encrypted", accept),
        (None, _) => lack("is not in this repository", accept),
    }
}

/// As Flux reads it: like `--set`, but quotes around the value make it a string.
fn parameter(path: &str, value: SourcedNode, reference: &Node) -> SourcedNode {
    let (text, literal) = (value.node.text(), reference["literal"].bool() == Some(true));
    let mut quotes = ['"', '\''].into_iter().filter(|_| !literal);
    let unquoted = quotes.find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    let parameter = json!([{
        "name": path, "value": unquoted.unwrap_or(text), "forceString": unquoted.is_some(), "literal": literal,
    }]);
    SourcedNode {
        site: value.site,
        node: parameter.into(),
    }
}
