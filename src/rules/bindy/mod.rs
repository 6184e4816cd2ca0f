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

use super::{FindingBuilder, Findings, Rule};
use crate::kube::FolderScope;
use crate::kube::Located;
use crate::kube::{Location, Refusal};
use crate::model::{Model, typed};
use crate::systems::Kind;
use crate::systems::bindy::spec::{ClusterSpec, InstanceSpec};
use crate::systems::bindy::zones::Zones;
use crate::systems::bindy::{Fleet, Options};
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
    options: &'a Options,
}

impl BindyContext<'_> {
    /// The `spec` of each cluster and instance.
    fn specs(&self) -> impl Iterator<Item = Location> {
        let clusters = self.clusters.iter().map(|it| it.at(path![]));
        clusters.chain(self.instances.iter().map(|it| it.at(path![])))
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

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let patches = |kinds: &'static [Kind]| {
        model
            .target
            .patches
            .iter()
            .filter(move |id| kinds.contains(&model.manifests()[**id].kind))
    };
    let clusters: Vec<_> = patches(&[Kind::Bind9Cluster, Kind::ClusterBind9Provider])
        .filter_map(|id| typed(&model.target, *id, FolderScope::default()))
        .collect();
    let instances: Vec<_> = patches(&[Kind::Bind9Instance])
        .filter_map(|id| typed(&model.target, *id, FolderScope::default()))
        .collect();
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
