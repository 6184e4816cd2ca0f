//! Argo CD's Applications and ApplicationSets.

mod clusters;
mod dialect;
mod environment;
mod fields;
mod generators;
mod helm;
mod kustomize;
mod row;
mod set;
mod source;
mod template;

use std::cell::OnceCell;
use std::path::PathBuf;

pub use dialect::slugify;
pub use set::application_set;

use super::object::{GitOpsKind, GitOpsObject, stated};
use super::resolver::Resolver;
use crate::build::files::RootedPath;
use crate::build::spec::{BuildSpec, BuildStep};
use crate::yaml::Node;
use clusters::ArgoCluster;

const HOOK: &str = "argocd.argoproj.io/hook";

pub fn application(resolver: &Resolver, object: &GitOpsObject) -> BuildSpec {
    application_among(resolver, object, &OnceCell::new())
}

fn application_among(
    resolver: &Resolver,
    object: &GitOpsObject,
    known: &OnceCell<Vec<ArgoCluster>>,
) -> BuildSpec {
    let mut build_spec = object.build_spec("an Argo CD Application");
    build_spec.namespace = stated(&object.spec()["destination"]["namespace"]);
    if let Some(cluster) = clusters::destination_of(resolver, object, known) {
        build_spec.target = cluster;
    }
    for written in sources_of(object.spec()) {
        source::add(resolver, object, written, &mut build_spec);
    }
    build_spec.missing.extend(fields::unknown_fields(object));
    build_spec.steps.push(BuildStep::LeaveOut {
        word: HOOK,
        is_left_out: is_skipped,
    });
    build_spec
}

fn is_skipped(object: &Node) -> bool {
    object["metadata"]["annotations"][HOOK].text().trim() == "Skip"
}

/// Those in the spec of an Application.
pub fn sources_of(spec: &Node) -> &[Node] {
    let single = [&spec["sourceHydrator"]["drySource"], &spec["source"]];
    match (
        spec["sources"].items(),
        single.into_iter().find(|source| source.is_map()),
    ) {
        ([], Some(single)) => std::slice::from_ref(single),
        (several, _) => several,
    }
}

/// The folders of this repository that an Application names, or that the Applications of a set do.
pub fn local_folders(resolver: &Resolver, object: &GitOpsObject) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if object.kind == GitOpsKind::ApplicationSet {
        add_local_folders(resolver, &object.spec()["template"]["spec"], &mut folders);
        for generated in set::expand(resolver, object).applications {
            add_local_folders(resolver, generated.object.spec(), &mut folders);
        }
    } else {
        add_local_folders(resolver, object.spec(), &mut folders);
    }
    folders.sort();
    folders.dedup();
    folders
}

fn add_local_folders(resolver: &Resolver, spec: &Node, folders: &mut Vec<PathBuf>) {
    for source in sources_of(spec) {
        if let (Some(root), Some(path)) = (local_root(resolver, source), source["path"].str()) {
            let folder = root.join(path.trim_start_matches('/'));
            folders.extend(
                resolver
                    .context
                    .files
                    .folder(&folder)
                    .map(|found| found.path),
            );
        }
    }
}

/// The top of a source's repository, if that is this one or has a stand-in.
fn local_root(resolver: &Resolver, source: &Node) -> Option<RootedPath> {
    let (context, url) = (resolver.context, source["repoURL"].text());
    let stand_in = context.stand_in(url);
    stand_in.or_else(|| {
        resolver
            .is_this_repository(url)
            .then(|| context.top.clone())
    })
}
