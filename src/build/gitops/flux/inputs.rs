//! The inputs of a ResourceSet: its own, and those of the ResourceSetInputProviders that it names.

use serde_json::{Value as Json, json};

use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::GitOpsObject;
use crate::build::spec::BuildSpec;
use crate::build::template::unknown;
use crate::deployed::{LayerRole, Text};
use crate::gap::Reason;
use crate::kube::{LabelSelector, label};
use crate::yaml::Node;

const PROVIDER: &str = "ResourceSetInputProvider";
/// The operator refuses more.
const MAX_PERMUTATIONS: usize = 10_000;
const HELP: &str = "accept this gap with a suppression comment, or write the inputs under `inputs`";

/// One row for each time that the resources are filled in. The build spec learns what was read, and what is missing.
pub fn rows(estate: &Resolver, set: &GitOpsObject, build_spec: &mut BuildSpec) -> Vec<Json> {
    let spec = set.spec();
    let own = spec["inputs"].items().iter();
    let mut lists = vec![(set, Vec::from_iter(own.map(|input| row(set, input))))];
    for provider in providers(estate, set, build_spec) {
        let defaults = &provider.spec()["defaultValues"];
        if let Text::File(path) = &provider.text {
            build_spec.reads.push(path.clone());
        }
        build_spec
            .layers
            .push(provider.piece(defaults).layer(LayerRole::Element));
        lists.push((provider, vec![row(provider, defaults)]));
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
        let gap = set.lacks(Reason::BuildFailed, &spec["inputs"], message, "split it");
        build_spec.missing.push(gap);
    }
    // Each permutation has a row of every provider, so one that is missing spoils them all.
    if !build_spec.missing.is_empty() || lists.is_empty() {
        return Vec::new();
    }
    permutations(&lists)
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

/// Those whose inputs are in a file, by name. Any other is a gap.
fn providers<'e>(
    estate: &'e Resolver,
    set: &GitOpsObject,
    build_spec: &mut BuildSpec,
) -> Vec<&'e GitOpsObject> {
    let mut known = Vec::new();
    for reference in set.spec()["inputsFrom"].items() {
        let mut causes = Vec::new();
        let found = named_by(estate, set, reference);
        if found.is_empty() {
            causes.push(format!("a {PROVIDER} that is not in this repository"));
        }
        for provider in found {
            match provider.spec()["type"].text() {
                "Static" => known.push(provider),
                service => causes.push(format!("{}, which asks {service}", provider.title())),
            }
        }
        for cause in causes {
            let message = format!("{} takes inputs from {cause}", set.title());
            let gap = set.lacks(Reason::NotOffline, reference, message, HELP);
            build_spec.missing.push(gap);
        }
    }
    known.sort_by_key(|provider| provider.name());
    known.dedup_by_key(|provider| provider.name());
    known
}

fn named_by<'e>(
    estate: &'e Resolver,
    set: &GitOpsObject,
    reference: &Node,
) -> Vec<&'e GitOpsObject> {
    if let Some(name) = reference["name"].str() {
        let by_name = json!({"kind": PROVIDER, "name": name}).into();
        return estate.find(set, &by_name).into_iter().collect();
    }
    let Ok(selector) = LabelSelector::read(&reference["selector"]).compile() else {
        return Vec::new();
    };
    let mut providers = estate.objects_of_kind(set, PROVIDER);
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
        let words = owner
            .name()
            .split(['-', '.'])
            .filter(|word| !word.is_empty());
        let key = Vec::from_iter(words).join("_");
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
