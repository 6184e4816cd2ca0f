//! The inputs of a ResourceSet: its own, and those of the ResourceSetInputProviders that it names.

use serde_json::{Value as Json, json};

use super::Reconciliation;
use crate::build::gitops::object::GitOpsObject;
use crate::build::gitops::resolver::Resolver;

use crate::build::template::unknown;
use crate::deployed::LayerRole;
use crate::gap::Reason;
use crate::kube::{LabelSelector, label};
use crate::yaml::Node;

const PROVIDER: &str = "ResourceSetInputProvider";
/// The operator refuses more.
const MAX_PERMUTATIONS: usize = 10_000;
const HELP: &str = "accept this gap with a suppression comment, or write the inputs under `inputs`";

impl<'a> Reconciliation<'a> {
    /// One row for each time that the resources are filled in.
    pub(super) fn input_rows(&mut self) -> Vec<Json> {
        let (set, spec) = (self.object, self.object.spec());
        let own = spec["inputs"].items().iter();
        let mut lists = vec![(set, Vec::from_iter(own.map(|input| row(set, input))))];
        for provider in self.providers() {
            let defaults = provider.sourced(&provider.spec()["defaultValues"]);
            self.build.reads.extend(provider.file());
            self.build.layers.push(defaults.layer(LayerRole::Element));
            lists.push((provider, vec![row(provider, &defaults.node)]));
        }
        lists.retain(|(_, rows)| !rows.is_empty());
        if lists.is_empty() && spec["inputsFrom"].items().is_empty() {
            return vec![json!({})];
        }
        if spec["inputStrategy"]["name"].text() != "Permute" {
            return lists.into_iter().flat_map(|(_, rows)| rows).collect();
        }
        if spec["inputs"].items().len() > MAX_PERMUTATIONS {
            let message = format!("{} has more than {MAX_PERMUTATIONS} inputs", set.title());
            self.lack(Reason::BuildFailed, &spec["inputs"], message, "split it");
        }
        // Each permutation has a row of every provider, so one that is missing spoils them all.
        if !self.build.missing.is_empty() || lists.is_empty() {
            return Vec::new();
        }
        permutations(&lists)
    }

    /// Those whose inputs are in a file, by name. Any other is a gap.
    fn providers(&mut self) -> Vec<&'a GitOpsObject> {
        let (set, mut known) = (self.object, Vec::new());
        for reference in set.spec()["inputsFrom"].items() {
            let found = named_by(self.resolver, set, reference);
            if found.is_empty() {
                self.lack_inputs(
                    reference,
                    &format!("a {PROVIDER} that is not in this repository"),
                );
            }
            for provider in found {
                match provider.spec()["type"].text() {
                    "Static" => known.push(provider),
                    service => self.lack_inputs(
                        reference,
                        &format!("{}, which asks {service}", provider.title()),
                    ),
                }
            }
        }
        known.sort_by_key(|provider| provider.name());
        known.dedup_by_key(|provider| provider.name());
        known
    }

    fn lack_inputs(&mut self, reference: &Node, provider: &str) {
        let message = format!("{} takes inputs from {provider}", self.build.name);
        self.lack(Reason::NotOffline, reference, message, HELP);
    }
}

/// The `id` is a hash of what only the cluster has.
fn row(owner: &GitOpsObject, input: &Node) -> Json {
    let mut row = json!({"id": unknown::mark("id")});
    for entry in input.entries() {
        row[entry.key.as_str()] = entry.value.data();
    }
    row["provider"] = json!({
        "apiVersion": owner.root["apiVersion"], "kind": owner.kind_name(),
        "name": owner.name(), "namespace": owner.namespace,
    });
    row
}

fn named_by<'e>(
    resolver: &'e Resolver,
    set: &GitOpsObject,
    reference: &Node,
) -> Vec<&'e GitOpsObject> {
    if let Some(name) = reference["name"].str() {
        let by_name = json!({"kind": PROVIDER, "name": name}).into();
        return resolver.find(set, &by_name).into_iter().collect();
    }
    let Ok(selector) = LabelSelector::read(&reference["selector"]).compile() else {
        return Vec::new();
    };
    let mut providers = resolver.objects_of_kind(set, PROVIDER);
    providers.retain(|provider| {
        let namespaces = provider.namespace.as_ref().zip(set.namespace.as_ref());
        namespaces.is_none_or(|(theirs, ours)| theirs == ours)
            && selector.matches(&label::read(&provider.root["metadata"]["labels"]))
    });
    providers
}

/// In each, every provider's row stands under that provider's name.
fn permutations(lists: &[(&GitOpsObject, Vec<Json>)]) -> Vec<Json> {
    let mut combined = vec![json!({"id": unknown::mark("id")})];
    for (owner, rows) in lists {
        let words = owner.name().split(['-', '.']);
        let key = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        let mut longer = Vec::new();
        for start in &combined {
            for row in rows {
                let mut permutation = start.clone();
                permutation[&key] = row.clone();
                longer.push(permutation);
            }
        }
        combined = longer;
    }
    combined
}
