//! Strimzi: a node pool's roles and what it takes from its Kafka; racks; and budgets that count Pods.

use super::super::draft::{PodSetBuilder, has_content};
use super::super::format::OperatorRow;
use super::super::made::{Made, OperatorFault, Voter};
use super::super::source::{OperatorResource, TargetObjects};
use crate::kube::{
    Amount, Budget, BudgetLimit, LabelTest, NodeRules, ObjectId, Part, PodField, PodUnknown,
    Resource, SelectorTerm,
};
use crate::systems::workloads::size;
use crate::yaml::{Node, Path, path};

const GROUP: &str = "kafka.strimzi.io";
const CLUSTER: &str = "strimzi.io/cluster";
const NAME: &str = "strimzi.io/name";
const BROKER: &str = "strimzi.io/broker-role";
const CONTROLLER: &str = "strimzi.io/controller-role";

pub fn connect(draft: &mut PodSetBuilder, made: &mut Made) {
    standalone(draft, &path!["spec"], made);
}

pub fn brokers_without_pools(draft: &mut PodSetBuilder, made: &mut Made) {
    standalone(draft, &path!["spec", "kafka"], made);
}

/// `section` holds the `rack` and the `template`.
fn standalone(draft: &mut PodSetBuilder, section: &Path, made: &mut Made) {
    let resource = draft.source.resource;
    refuse_own_prefix(draft, made);
    require_rack(draft, resource, section);
    let pods = draft.set.has_known_count().then_some(draft.set.replicas);
    draft.budget = Some(budget(draft, resource, section, pods));
}

pub fn has_pools<'a>(kafka: Resource<'a>, neighbours: &TargetObjects<'a>) -> bool {
    kafka.root["metadata"]["annotations"]["strimzi.io/node-pools"].text() == "enabled"
        || !pools_of(kafka, kafka.name, neighbours).is_empty()
}

fn cluster_of(pool: Resource<'_>) -> &str {
    pool.root["metadata"]["labels"][CLUSTER].text()
}

fn pools_of<'a>(
    viewer: Resource<'a>,
    cluster: &str,
    neighbours: &TargetObjects<'a>,
) -> Vec<Resource<'a>> {
    let mut pools = neighbours.of_kind(viewer, GROUP, "KafkaNodePool");
    pools.retain(|pool| pool.namespace == viewer.namespace && cluster_of(*pool) == cluster);
    pools
}

pub fn pool<'a>(
    row: &'a OperatorRow,
    pool: Resource<'a>,
    neighbours: &TargetObjects<'a>,
    made: &mut Made,
) -> PodSetBuilder<'a> {
    let cluster = cluster_of(pool);
    let kafka = neighbours.named(pool, GROUP, "Kafka", cluster);
    let mut pools = pools_of(pool, cluster, neighbours);
    // A repository may hold one Kafka of this name for each of several clusters.
    let kafka_id = kafka.map(|kafka| kafka.id);
    pools.retain(|other| {
        neighbours
            .named(*other, GROUP, "Kafka", cluster)
            .map(|kafka| kafka.id)
            == kafka_id
    });
    let inherits = pool.root["spec"]["template"]["pod"].is_null();
    let source = match kafka {
        Some(kafka) if inherits => OperatorResource::borrowing(
            pool,
            path!["spec", "template", "pod"],
            kafka,
            shared_template(),
        ),
        _ => OperatorResource::own(pool),
    };
    let mut draft = PodSetBuilder::new(row, &source, None, None);
    draft.operated.help_for_budget =
        Some("unless Strimzi's Drain Cleaner moves these Pods, set `maxUnavailable: 1`");
    let is_broker = take_roles(&mut draft, cluster, kafka_id);
    refuse_own_prefix(&draft, made);
    let Some(kafka) = kafka else {
        if inherits {
            draft
                .set
                .doubt(PodUnknown::Hidden("a Kafka that is not in the input"));
        }
        return draft;
    };
    let section = path!["spec", "kafka"];
    if is_broker {
        require_rack(&mut draft, kafka, &section);
    }
    if inherits {
        share_with_other_pools(&mut draft, pools.len());
    } else {
        report_hidden_rules(&draft, kafka, made);
    }
    // All the pools have one budget.
    if pools.first().is_some_and(|first| first.id == pool.id) {
        let sizes = pools.iter().map(|own| size(&own.root["spec"]["replicas"]));
        let pods: Option<usize> = sizes.sum();
        let pods = pods.filter(|_| !has_drain_cleaner(pool, neighbours));
        draft.budget = Some(Budget {
            made_for: Some(format!("Kafka/{cluster}")),
            ..budget(&draft, kafka, &section, pods)
        });
    }
    draft
}

/// The Drain Cleaner has the operator move the Pods that a budget holds, so such a budget blocks no drain.
fn has_drain_cleaner<'a>(viewer: Resource<'a>, neighbours: &TargetObjects<'a>) -> bool {
    let deployments = neighbours.of_kind(viewer, "apps", "Deployment");
    deployments
        .iter()
        .any(|resource| resource.name.ends_with("drain-cleaner"))
}

fn shared_template() -> Path {
    path!["spec", "kafka", "template", "pod"]
}

/// Returns whether the pool's nodes are brokers.
fn take_roles(draft: &mut PodSetBuilder, cluster: &str, kafka: Option<ObjectId>) -> bool {
    let roles = draft.root()["spec"]["roles"].scalars();
    let is_broker = roles.iter().any(|role| role == "broker");
    let is_controller = roles.iter().any(|role| role == "controller");
    for (key, has_role) in [(BROKER, is_broker), (CONTROLLER, is_controller)] {
        draft.set.labels.insert(key.into(), has_role.to_string());
    }
    if cluster.is_empty() {
        return is_broker;
    }
    // Pools with the same roles are siblings: one for each zone is a usual layout.
    let nodes = match (is_broker, is_controller) {
        (true, false) => "brokers",
        (false, true) => "controllers",
        _ => "nodes",
    };
    draft.set.title = Some(format!("the {nodes} of Kafka/{cluster}"));
    if is_controller {
        draft.voter = Some(Voter {
            cluster: format!("Kafka/{cluster}"),
            noun: "controller",
            resource: kafka,
        });
    }
    is_broker
}

/// A selector in the Kafka's template serves every pool that has no template, so it cannot name one of them.
fn share_with_other_pools(draft: &mut PodSetBuilder, pools: usize) {
    draft.operated.identity_keys = vec![NAME.into()];
    if pools < 2 {
        return;
    }
    draft.operated.shares_rules = true;
    let help = format!(
        "every pool with no `template.pod` gets this constraint: select `{NAME}`, and list `{CONTROLLER}` under `matchLabelKeys`"
    );
    for key in [
        BROKER,
        CONTROLLER,
        "strimzi.io/pool-name",
        "strimzi.io/controller-name",
    ] {
        draft.excuse(key, &help);
    }
}

/// A pool's `template.pod` replaces the Kafka's whole.
fn report_hidden_rules(draft: &PodSetBuilder, kafka: Resource, made: &mut Made) {
    let shared_at = kafka.id.at(shared_template());
    let Some(shared) = kafka.root.at(&shared_at.path) else {
        return;
    };
    let own = &draft.root()["spec"]["template"]["pod"];
    if let Some(lost) = PodField::all_in(shared, &shared_at)
        .into_iter()
        .find(|field| is_lost(field, draft, own))
    {
        let fault = OperatorFault::Hides {
            owner: format!("Kafka/{}", kafka.name),
            part: lost.part,
            hidden: lost.at,
        };
        made.faults.push((draft.set.at.clone(), fault));
    }
    made.settled.push(shared_at);
}

fn keeps_apart(part: Part) -> bool {
    matches!(part, Part::Constraints | Part::PodAntiAffinity)
}

/// Whether a pool's own template, `own`, hides this field of the shared one and puts nothing like it in its place.
fn is_lost(field: &PodField, draft: &PodSetBuilder, own: &Node) -> bool {
    if !has_content(field.node) {
        return false;
    }
    if !keeps_apart(field.part) {
        return draft.fields.is_empty();
    }
    let node_rules = NodeRules::read(own);
    let constraints = field.node.items();
    let is_moot = !constraints.is_empty()
        && constraints.iter().all(|constraint| {
            let domains = node_rules.values(constraint["topologyKey"].text());
            domains.is_some_and(|domains| domains.len() == 1)
        });
    !is_moot && !draft.fields.iter().any(|own| keeps_apart(own.part))
}

fn refuse_own_prefix(draft: &PodSetBuilder, made: &mut Made) {
    let path = draft.row.pod[0].path().join(&path!["metadata", "labels"]);
    for entry in draft.source.get(&path).map_or(&[][..], Node::entries) {
        if entry.key.starts_with("strimzi.io/") {
            let at = draft.source.at(&path.then(entry.key.as_str()));
            let cause = format!("Strimzi keeps `{}` for itself", entry.key);
            let help = "use a key that does not start with `strimzi.io/`";
            made.refuse(at, cause, help);
        }
    }
}

fn require_rack(draft: &mut PodSetBuilder, owner: Resource, section: &Path) {
    let key = owner.root.at(&section.join(&path!["rack", "topologyKey"]));
    if let Some(key) = key.and_then(|key| key.str()) {
        draft.added_node_terms.push(SelectorTerm {
            key: key.into(),
            test: LabelTest::Exists,
        });
    }
}

/// Strimzi turns `maxUnavailable` into a `minAvailable`, from the number of Pods if that is known.
fn budget(draft: &PodSetBuilder, owner: Resource, section: &Path, pods: Option<usize>) -> Budget {
    let path = section.join(&path!["template", "podDisruptionBudget"]);
    let unavailable = match owner.root.at(&path.then("maxUnavailable")) {
        Some(written) if !written.is_null() => size(written),
        _ => Some(1),
    };
    let limit = match pods.zip(unavailable) {
        Some((pods, unavailable)) => {
            BudgetLimit::MinAvailable(Amount::Pods(pods.saturating_sub(unavailable)))
        }
        None => BudgetLimit::Unknown,
    };
    Budget {
        name: draft.set.labels.get(NAME).cloned().unwrap_or_default(),
        ..draft.new_budget(owner.id.at(path), draft.selector_of([CLUSTER, NAME]), limit)
    }
}
