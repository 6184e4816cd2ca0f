//! Rules about Bind9Cluster, ClusterBind9Provider and Bind9Instance.

mod config_maps;
mod exposure;
mod function;
mod idle;
mod keys;
mod mode;
mod named;
mod names;
mod operator;
mod placement;
mod pod;
mod service;
mod volumes;

pub use mode::guard_operator;

use serde::de::DeserializeOwned;

use super::{FindingBuilder, Findings, Rule, patches_of};
use crate::kube::{FolderScope, Located, Location, Refusal};
use crate::model::{Model, typed};
use crate::systems::Kind;
use crate::systems::bindy::spec::{ClusterSpec, InstanceSpec};
use crate::systems::bindy::zones::Zones;
use crate::systems::bindy::{BindyOptions, Fleet};
use crate::yaml::path;

pub(super) fn families() -> [&'static [&'static Rule]; 13] {
    [
        mode::RULES,
        function::RULES,
        placement::RULES,
        names::RULES,
        named::RULES,
        volumes::RULES,
        pod::RULES,
        service::RULES,
        exposure::RULES,
        keys::RULES,
        config_maps::RULES,
        operator::RULES,
        idle::RULES,
    ]
}

/// What the rules of this folder read.
struct BindyContext<'a> {
    /// With patches, whose fields are judged too.
    clusters: Vec<&'a Located<ClusterSpec>>,
    instances: Vec<&'a Located<InstanceSpec>>,
    fleets: Vec<Fleet<'a>>,
    zones: &'a Zones<'a>,
    options: &'a BindyOptions,
}

impl BindyContext<'_> {
    /// The `spec` of each cluster and instance.
    fn specs(&self) -> impl Iterator<Item = Location> {
        let clusters = self.clusters.iter().map(|cluster| cluster.at(path![]));
        clusters.chain(self.instances.iter().map(|instance| instance.at(path![])))
    }
}

/// Reports what is refused in the block at `at`.
fn refuse<'f>(
    findings: &'f mut Findings,
    rule: &'static Rule,
    at: &Location,
    refusal: Refusal,
) -> FindingBuilder<'f> {
    findings
        .report(rule, at.join(&refusal.path), refusal.message)
        .help(refusal.help)
}

fn patch_specs<T: DeserializeOwned>(model: &Model, kinds: &[Kind]) -> Vec<Located<T>> {
    let patches = patches_of(model, kinds).into_iter();
    Vec::from_iter(patches.filter_map(|id| typed(&model.target, id, FolderScope::default())))
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let clusters = patch_specs(model, &[Kind::Bind9Cluster, Kind::ClusterBind9Provider]);
    let instances = patch_specs(model, &[Kind::Bind9Instance]);
    let options = &model.config.bindy;
    let (fleets, dangling) = model.bindy.fleets(options);
    let input = BindyContext {
        clusters: model.bindy.clusters.iter().chain(&clusters).collect(),
        instances: model.bindy.instances.iter().chain(&instances).collect(),
        fleets,
        zones: &model.zones,
        options,
    };
    mode::check(model, findings);
    function::check(model, findings);
    names::check(model, &input, &dangling, findings);
    for check in [
        placement::check,
        named::check,
        volumes::check,
        pod::check,
        service::check,
        exposure::check,
        keys::check,
        config_maps::check,
        operator::check,
        idle::check,
    ] {
        check(&input, findings);
    }
}
