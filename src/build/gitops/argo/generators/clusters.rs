//! The `clusters` generator: a row for each cluster that Argo CD knows.

use serde_json::json;

use super::{Generators, Rows, all_hold};
use crate::build::gitops::argo::clusters::{self, ArgoCluster, LOCAL_SERVER};
use crate::build::gitops::argo::dialect::normalize;
use crate::build::gitops::argo::row::GeneratorRow;
use crate::build::gitops::clusters::IN_CLUSTER;

use crate::gap::{Reason, Setting};
use crate::yaml::Node;

impl Generators<'_> {
    pub(super) fn clusters(&mut self, generator: &Node, fields: &Node) -> Rows {
        let terms = self.terms_of(&fields["selector"])?;
        let mut chosen = clusters::known_to(self.resolver, self.set);
        chosen.retain(|cluster| all_hold(&terms, &cluster.labels));
        self.doubt_clusters(generator, &chosen);
        chosen.retain(ArgoCluster::is_readable);
        let mut rows: Vec<_> = chosen.iter().map(|cluster| self.row_of(cluster)).collect();
        // Argo CD's own cluster needs no Secret, and then has no labels to be selected by.
        if terms.is_empty() && !chosen.iter().any(|cluster| cluster.server == LOCAL_SERVER) {
            let local = json!({"name": IN_CLUSTER, "nameNormalized": IN_CLUSTER, "server": LOCAL_SERVER, "project": ""});
            rows.push(GeneratorRow::of(self.syntax.parameters(local)));
        }
        let rows = self.with_values(rows, fields)?;
        if fields["flatList"].bool() == Some(true) {
            return Ok(vec![flat_list(rows)]);
        }
        Ok(rows)
    }

    /// Clusters are often added by a command. Only strew.yaml can say that there are no others.
    fn doubt_clusters(&mut self, generator: &Node, chosen: &[ArgoCluster]) {
        if !self.resolver.context.options.settings.clusters.is_empty() {
            return;
        }
        let message = if chosen.is_empty() {
            "no file names a cluster that this generator selects"
        } else if !chosen.iter().all(ArgoCluster::is_readable) {
            "the Secret of a cluster that this generator selects cannot be read"
        } else {
            return;
        };
        let help = "list the clusters under `build.clusters` in strew.yaml";
        let gap = (self.set).lacks(Reason::NotOffline, generator, message.into(), help);
        self.doubts.push(gap.closed_by(Setting::Cluster));
    }

    fn row_of(&self, cluster: &ArgoCluster) -> GeneratorRow {
        let mut parameters = json!({
            "name": cluster.name, "nameNormalized": normalize(&cluster.name), "server": cluster.server,
            "project": cluster.project, "metadata": {"labels": cluster.labels},
        });
        if !cluster.annotations.is_empty() {
            parameters["metadata"]["annotations"] = json!(cluster.annotations);
        }
        let mut row = match &cluster.site {
            Some(site) => self.row_at(parameters, site),
            None => GeneratorRow::of(self.syntax.parameters(parameters)),
        };
        row.reads.extend(cluster.file.clone());
        row.string_maps = vec!["/metadata/labels".into(), "/metadata/annotations".into()];
        row
    }
}

/// One row that has the others under `clusters`.
fn flat_list(rows: Vec<GeneratorRow>) -> GeneratorRow {
    let mut list = GeneratorRow::default();
    let mut clusters = Vec::new();
    for (index, row) in rows.into_iter().enumerate() {
        let pointers = row.string_maps.iter();
        list.string_maps
            .extend(pointers.map(|pointer| format!("/clusters/{index}{pointer}")));
        list.layers.extend(row.layers);
        list.reads.extend(row.reads);
        clusters.push(row.parameters);
    }
    list.parameters.insert("clusters".into(), clusters.into());
    list
}
