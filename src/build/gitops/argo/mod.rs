//! Argo CD's Applications and ApplicationSets.

mod generators;
mod helm;
mod set;
mod source;
mod sprig;
mod template;

use std::path::PathBuf;

use globset::{GlobBuilder, GlobMatcher};
pub use set::application_set;

use super::estate::Resolver;
use super::object::{Kind, Object, stated};
use super::written::IN_CLUSTER;
use crate::build::recipe::BuildSpec;
use crate::build::remote::url;
use crate::yaml::Node;

pub fn application(estate: &Resolver, object: &Object) -> BuildSpec {
    let mut recipe = object.recipe("an Argo CD Application");
    let destination = &object.spec()["destination"];
    recipe.namespace = stated(&destination["namespace"]);
    if let Some(cluster) = other_cluster(destination) {
        recipe.target = cluster;
    }
    for written in sources_of(object.spec()) {
        source::add(estate, object, written, &mut recipe);
    }
    recipe
}

/// The destination's name or address, unless it is the cluster that the Application is in.
fn other_cluster(destination: &Node) -> Option<String> {
    if let Some(name) = stated(&destination["name"]) {
        return Some(name).filter(|name| name != IN_CLUSTER);
    }
    let server = url::without_credentials(&stated(&destination["server"])?);
    let server = server.trim_start_matches("https://").trim_end_matches('/');
    Some(server.to_owned()).filter(|server| !server.starts_with("kubernetes.default"))
}

/// Those in the spec of an Application.
pub fn sources_of(spec: &Node) -> &[Node] {
    let single = [&spec["sourceHydrator"]["drySource"], &spec["source"]];
    match (
        spec["sources"].items(),
        single.into_iter().find(|it| it.is_map()),
    ) {
        ([], Some(single)) => std::slice::from_ref(single),
        (several, _) => several,
    }
}

/// The folders of this repository that an Application names, or that every Application of a set does.
pub fn local_folders(estate: &Resolver, object: &Object) -> Vec<PathBuf> {
    let spec = match object.kind {
        Kind::ApplicationSet => &object.spec()["template"]["spec"],
        _ => object.spec(),
    };
    let context = estate.context;
    let folder = |source: &Node| {
        let url = source["repoURL"].text();
        let own = || estate.is_this_repository(url).then(|| context.top.clone());
        let root = context.stand_in(url).or_else(own)?;
        let folder = root.join(source["path"].str()?.trim_start_matches('/'));
        Some(context.files.folder(&folder).ok()?.path)
    };
    let mut folders: Vec<_> = sources_of(spec).iter().filter_map(folder).collect();
    if object.kind == Kind::ApplicationSet {
        let applications = set::expand(estate, object).applications;
        let sources = applications
            .iter()
            .flat_map(|it| sources_of(it.object.spec()));
        folders.extend(sources.filter_map(folder));
    }
    folders
}

/// With `crosses_folders`, `*` matches `/` too.
fn glob(pattern: &str, crosses_folders: bool) -> Option<GlobMatcher> {
    let mut builder = GlobBuilder::new(pattern);
    Some(
        builder
            .literal_separator(!crosses_folders)
            .build()
            .ok()?
            .compile_matcher(),
    )
}

const GLOB_MARKS: [char; 4] = ['*', '?', '[', '{'];

/// A pattern cut after the folders that it names outright.
fn split_pattern(pattern: &str) -> (&str, &str) {
    let literal = pattern.split(GLOB_MARKS).next().unwrap_or_default();
    pattern.split_at(literal.rfind('/').map_or(0, |at| at + 1))
}
