//! The Prometheus Operator: selectors that it completes, and shards that it pins to zones.

use super::super::constraints::select;
use super::super::draft::PodSetBuilder;
use super::super::made::Made;
use crate::kube::{LabelTest, Part, SelectorTerm, ZONE};

const ADDITIONAL: &str = "additionalLabelSelectors";
const SHARD: &str = "operator.prometheus.io/shard";

pub fn shard(draft: &mut PodSetBuilder, made: &mut Made) {
    draft.operated.extra_constraint_fields = &[ADDITIONAL];
    complete_selectors(draft, made);
    pin_to_zone(draft);
}

fn complete_selectors(draft: &mut PodSetBuilder, made: &mut Made) {
    let Some(list) = draft.field(Part::Constraints).map(|field| field.at.clone()) else {
        return;
    };
    let (layers, mut of_shard) = (&draft.row.labels, draft.set.labels.clone());
    of_shard.retain(|key, _| layers.iter().any(|layer| layer.set.contains_key(key)));
    let mut of_resource = of_shard.clone();
    of_resource.remove(SHARD);
    for (index, constraint) in draft.constraints().iter_mut().enumerate() {
        let Some(scope) = constraint[ADDITIONAL].scalar() else {
            continue;
        };
        let at = list.then(index);
        if !matches!(&*scope, "OnShard" | "OnResource") {
            let cause = format!("`{scope}` is not a value of `{ADDITIONAL}`");
            made.refuse(at.then(ADDITIONAL), cause, "use `OnShard` or `OnResource`");
        }
        let selector = &constraint["labelSelector"];
        if selector.is_map() && selector["matchLabels"].is_null() {
            let cause = format!("`{ADDITIONAL}` adds to `matchLabels`, which this selector lacks");
            let help = "give it a label under `matchLabels`, or remove the selector";
            made.refuse(at.then("labelSelector"), cause, help);
        }
        match &*scope {
            "OnShard" => select(constraint, &of_shard),
            _ => select(constraint, &of_resource),
        }
    }
}

fn pin_to_zone(draft: &mut PodSetBuilder) {
    let sharding = &draft.root()["spec"]["shardingStrategy"];
    let zones = sharding["topology"]["values"].scalars();
    if sharding["mode"].text() == "Topology" && !zones.is_empty() {
        let zone = zones[draft.shard.unwrap_or(0) % zones.len()].clone();
        draft.added_node_terms.push(SelectorTerm {
            key: ZONE.into(),
            test: LabelTest::Equals(zone),
        });
    }
}
