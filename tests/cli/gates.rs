//! `check --since` and `diff --fail-on` pass only on what they saw.

use serde_json::json;

use crate::support::deployed::deployment;
use crate::support::gitops::{helm_release, object, source};
use crate::support::{Sandbox, each, text};

const SINCE: &[&str] = &["check", "--since", "HEAD"];
const WEAKER: &[&str] = &["diff", "HEAD", "--fail-on", "weaker"];
const ACCESS: &[&str] = &["diff", "HEAD", "--fail-on", "access"];
const OVERLAY: &str = "prod/kustomization.yaml";
const BUDGET: &str = "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}\n";

fn web() -> Sandbox {
    Sandbox::repository(&[("web.yaml", &deployment("web", "web"))])
}

/// It only lists its file, so no program is needed.
fn overlay() -> Sandbox {
    Sandbox::repository(&[
        (OVERLAY, "resources: [web.yaml]\n"),
        ("prod/web.yaml", &deployment("web", "web")),
    ])
}

fn statuses(sandbox: &Sandbox) -> [i32; 3] {
    [SINCE, WEAKER, ACCESS].map(|gate| sandbox.strew(gate).status)
}

/// Every gate fails on the change, and none on a later one that leaves it alone.
#[track_caller]
fn fails_once(sandbox: &Sandbox) {
    assert_eq!(statuses(sandbox), [1, 1, 1]);
    sandbox.commit();
    sandbox.write("till.yaml", deployment("till", "till"));
    assert_eq!(statuses(sandbox), [0, 0, 0]);
}

fn remote_release(version: &str) -> String {
    let chart = format!(
        "{{chart: cache, version: {version}, sourceRef: {{kind: HelmRepository, name: charts}}}}"
    );
    source("HelmRepository", "charts", "url: https://charts.example")
        + &helm_release("cache", &format!("chart: {{spec: {chart}}}"))
}

#[test]
fn a_build_that_breaks_fails_every_gate_and_says_which_way_is_open() {
    let sandbox = overlay();
    sandbox.edit(OVERLAY, "web.yaml", "web.yaml, absent.yaml");
    let run = sandbox.strew(SINCE).expect(1).remarks("absent.yaml");
    run.remarks("# strew: ignore gap");
    let run = sandbox.strew(WEAKER).expect(1);
    run.remarks("this was not computed").remarks("absent.yaml");
    fails_once(&sandbox);

    sandbox.edit(OVERLAY, ", absent.yaml", "");
    assert_eq!(statuses(&sandbox), [0, 0, 0], "mending it passes");
}

#[test]
fn a_comment_opens_check_unless_that_is_refused_and_never_opens_diff() {
    let sandbox = overlay();
    sandbox.write(
        OVERLAY,
        "resources: [web.yaml, absent.yaml] # strew: ignore gap\n",
    );
    assert_eq!(statuses(&sandbox), [0, 1, 1]);
    let run = sandbox.strew(&[SINCE, &["--no-suppress"]].concat());
    run.expect(1).remarks("the gap must be closed");
}

#[test]
fn whatever_takes_a_judged_workload_out_of_sight_fails() {
    let sandbox = overlay();
    sandbox.edit(OVERLAY, "resources", "kind: Component\nresources");
    fails_once(&sandbox);

    let sandbox = overlay();
    sandbox.write(OVERLAY, "resources: [https://git.example/web.git?ref=v1]\n");
    sandbox.git(&["rm", "--quiet", "prod/web.yaml"]);
    fails_once(&sandbox);

    for (old, new) in [
        ("replicas: 3", "replicas: ${PODS}"),
        ("apps/v1", "apps.example/v1"),
    ] {
        let sandbox = web();
        sandbox.edit("web.yaml", old, new);
        fails_once(&sandbox);
    }
}

#[test]
fn a_submodule_in_the_place_of_a_folder_fails_but_deleting_the_folder_passes() {
    let sandbox = overlay();
    sandbox.git(&["rm", "-r", "--quiet", "prod"]);
    assert_eq!(statuses(&sandbox), [0, 0, 0]);
    let link = format!("160000,{},prod", sandbox.git(&["rev-parse", "HEAD"]).trim());
    std::fs::create_dir(sandbox.path("prod")).unwrap();
    sandbox.git(&["update-index", "--add", "--cacheinfo", &link]);
    fails_once(&sandbox);
}

#[test]
fn a_release_that_is_not_fetched_may_come_and_go_but_not_change() {
    let sandbox = web();
    sandbox.write("cache.yaml", remote_release("1.0.0"));
    assert_eq!(statuses(&sandbox), [0, 0, 0]);
    sandbox.commit();

    let other = helm_release("other", "chartRef: {kind: OCIRepository, name: other}");
    sandbox.write(
        "cache.yaml",
        format!("# A remark.\n{}{other}", remote_release("1.0.0")),
    );
    assert_eq!(statuses(&sandbox), [0, 0, 0]);
    sandbox.write("cache.yaml", remote_release("2.0.0"));
    assert_eq!(statuses(&sandbox), [0, 1, 1]);
    sandbox.git(&["rm", "--force", "--quiet", "cache.yaml"]);
    assert_eq!(statuses(&sandbox), [0, 0, 0]);
}

#[test]
fn an_image_changes_nothing_beside_an_old_gap() {
    let unknown = deployment("web", "web").replace("replicas: 3", "replicas: ${PODS}");
    let sandbox = Sandbox::repository(&[("web.yaml", &unknown)]);
    sandbox.edit("web.yaml", "main:1", "main:2");
    sandbox.strew(WEAKER).expect(0).prints("No effect");
    sandbox.edit("web.yaml", "maxSkew: 1", "maxSkew: 2");
    sandbox.strew(WEAKER).expect(1);
}

#[test]
fn a_change_cannot_loosen_the_setting_that_its_own_fault_breaks() {
    let (broken, soft) = (
        deployment("web", "other"),
        deployment("web", "web").replace("DoNotSchedule", "ScheduleAnyway"),
    );
    for (before, after, faulty) in [
        ("{}", "exclude: [web.yaml]", &broken),
        (
            "{}",
            "rules: {spread-selector-misses-own-pods: warning}",
            &broken,
        ),
        (
            "require: [{survive: 2}]",
            "require: [{spread: soft}]",
            &soft,
        ),
    ] {
        for (file, flags) in [("strew.yaml", &[][..]), ("ci.yaml", &["--config=ci.yaml"])] {
            let sandbox = web();
            sandbox.write(file, before);
            sandbox.commit();
            sandbox.write("web.yaml", faulty);
            sandbox.write(file, after);
            sandbox.strew(&[&["check"], flags].concat()).expect(0);
            let since = [SINCE, flags].concat();
            sandbox
                .strew(&since)
                .expect(1)
                .remarks("a change of their own");

            sandbox.write(file, before);
            sandbox.commit();
            sandbox.write(file, after);
            sandbox.strew(&since).expect(0).remarks("hides 1 finding");
            sandbox
                .strew(&[WEAKER, flags].concat())
                .expect(0)
                .prints("hiding 1 finding");
        }
    }
}

#[test]
fn a_budget_that_is_removed_or_loosened_is_weaker() {
    let sandbox = web();
    sandbox.write("budget.yaml", BUDGET);
    sandbox
        .strew(WEAKER)
        .expect(0)
        .prints("stronger: Deployment/web");
    sandbox.commit();
    for (limit, status) in [
        ("maxUnavailable: 2", 1),
        ("minAvailable: 1", 1),
        ("minAvailable: 2", 0),
    ] {
        sandbox.write("budget.yaml", BUDGET.replace("maxUnavailable: 1", limit));
        let run = sandbox.strew(WEAKER).expect(status);
        assert!(!run.stdout.contains("No effect"), "{limit}");
    }
    sandbox.git(&["rm", "--force", "--quiet", "budget.yaml"]);
    let changes = sandbox.json(WEAKER)["disruptions"].take();
    assert_eq!(
        changes[0]["atOnce"],
        json!({"before": {"down": 1, "pods": 3}, "after": {"down": 3, "pods": 3}})
    );
}

#[test]
fn loosening_a_budget_that_allowed_no_eviction_mends_it() {
    let sandbox = web();
    sandbox.write(
        "budget.yaml",
        BUDGET.replace("maxUnavailable: 1", "maxUnavailable: 0"),
    );
    sandbox.commit();
    sandbox.write("budget.yaml", BUDGET);
    sandbox
        .strew(WEAKER)
        .expect(0)
        .prints("stronger: Deployment/web");
}

#[test]
fn a_rollout_is_weaker_only_once_it_takes_every_pod_down() {
    for (strategy, status) in [
        ("{type: Recreate}", 1),
        ("{rollingUpdate: {maxUnavailable: 100%}}", 1),
        ("{rollingUpdate: {maxUnavailable: 1}}", 0),
    ] {
        let sandbox = web();
        sandbox.edit(
            "web.yaml",
            "  replicas",
            &format!("  strategy: {strategy}\n  replicas"),
        );
        sandbox
            .strew(WEAKER)
            .expect(status)
            .prints("Deployment/web");
    }
}

#[test]
fn a_node_rule_is_listed_and_is_weaker_only_if_fewer_pods_come_back() {
    let spread = deployment("web", "web");
    let (free, _) = spread.split_once("      topologySpread").unwrap();
    let sandbox = Sandbox::repository(&[("web.yaml", free)]);
    sandbox.write(
        "web.yaml",
        format!("{free}      nodeSelector: {{capacity: spot}}\n"),
    );
    sandbox
        .strew(WEAKER)
        .expect(0)
        .prints("`nodeSelector` is added (web.yaml:18)");
    sandbox.write(
        "web.yaml",
        format!("{free}      nodeSelector: {{topology.kubernetes.io/zone: a}}\n"),
    );
    sandbox
        .strew(WEAKER)
        .expect(1)
        .prints("running again after a loss 3 to 0");
}

#[test]
fn a_workload_of_one_pod_is_listed_when_it_comes_or_goes() {
    let sandbox = web();
    sandbox.write(
        "lone.yaml",
        deployment("lone", "lone").replace("replicas: 3", "replicas: 1"),
    );
    let result = sandbox.json(WEAKER);
    let listed =
        each(&result["placement"]).map(|change| [text(&change["change"]), text(&change["name"])]);
    assert_eq!(Vec::from_iter(listed), [["added", "lone"]]);
}

#[test]
fn the_count_of_an_unknown_kind_is_not_computed() {
    let broker = |spec| object("queues.example/v1", "Broker", "mail", spec);
    let sandbox = Sandbox::repository(&[("broker.yaml", &broker("replicas: 3\nimage: a"))]);
    sandbox.write("broker.yaml", broker("replicas: 3\nimage: b"));
    sandbox.strew(WEAKER).expect(0).prints("No effect");
    sandbox.write("broker.yaml", broker("replicas: 1\nimage: a"));
    sandbox
        .strew(WEAKER)
        .expect(1)
        .prints("`replicas` of Broker/mail");
}

#[test]
fn a_new_version_of_a_source_that_is_not_at_hand_is_not_computed() {
    let tagged = |tag, interval| {
        source(
            "OCIRepository",
            "web",
            &format!("url: oci://charts.example/web\nref: {{tag: {tag}}}\ninterval: {interval}"),
        )
    };
    let release = helm_release("web", "chartRef: {kind: OCIRepository, name: web}");
    let sandbox = Sandbox::repository(&[
        ("source.yaml", &tagged("1.0.0", "1m")),
        ("release.yaml", &release),
    ]);
    sandbox.write("source.yaml", tagged("1.0.0", "5m"));
    sandbox.strew(WEAKER).expect(0).prints("No effect");
    sandbox.write("source.yaml", tagged("2.0.0", "1m"));
    let result = sandbox
        .strew(&[WEAKER, &["--format=json"]].concat())
        .expect(1)
        .json();
    let entries = each(&result["notComputed"]).map(|entry| text(&entry["what"]));
    assert_eq!(Vec::from_iter(entries), ["the change to source.yaml"]);
}

#[test]
fn scaling_to_zero_is_weaker_and_no_removal() {
    let sandbox = web();
    sandbox.edit("web.yaml", "replicas: 3", "replicas: 0");
    let run = sandbox
        .strew(WEAKER)
        .expect(1)
        .prints("Pods 3 to 0")
        .prints("web.yaml:6");
    assert!(!run.stdout.contains("removed"), "{}", run.stdout);
}

#[test]
fn a_count_in_an_unknown_kind_is_listed_when_new_and_not_computed_when_changed() {
    let sandbox = web();
    sandbox.write(
        "db.yaml",
        object("example.io/v1", "Database", "db", "instances: 3"),
    );
    sandbox.strew(WEAKER).expect(0).prints("added: Database/db");
    sandbox.commit();
    sandbox.edit("db.yaml", "instances: 3", "instances: 1");
    sandbox
        .strew(WEAKER)
        .expect(1)
        .prints("the change to `instances`");
}

#[test]
fn a_limit_counts_only_where_it_stands_for_the_request() {
    let sandbox = web();
    let resources =
        "main:1\n          resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}";
    sandbox.edit("web.yaml", "main:1", resources);
    sandbox.commit();
    sandbox.edit("web.yaml", "cpu: 2", "cpu: 4");
    sandbox.strew(WEAKER).prints("No effect");
    sandbox.edit("web.yaml", "1Gi", "64Gi");
    sandbox.strew(WEAKER).prints("`memory` changed");
}

#[test]
fn the_node_selector_of_a_namespace_is_placement() {
    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n";
    let sandbox = Sandbox::repository(&[("shop.yaml", namespace)]);
    let selector = "  annotations: {scheduler.alpha.kubernetes.io/node-selector: disk=ssd}\n";
    sandbox.write("shop.yaml", [namespace, selector].concat());
    sandbox.strew(WEAKER).prints("node-selector` is added");
}

#[test]
fn a_budget_that_may_guard_an_unfetched_release_can_only_get_stricter_or_go_with_it() {
    let sandbox = Sandbox::repository(&[
        ("cache.yaml", &remote_release("1.0.0")),
        ("budget.yaml", BUDGET),
    ]);
    sandbox.edit("budget.yaml", "maxUnavailable: 1", "maxUnavailable: 2");
    sandbox
        .strew(WEAKER)
        .expect(1)
        .prints("it may guard the Pods");
    sandbox.commit();
    sandbox.write("budget.yaml", BUDGET);
    sandbox.strew(WEAKER).expect(0);
    sandbox.git(&["rm", "--force", "--quiet", "budget.yaml"]);
    sandbox.strew(WEAKER).expect(1);
    sandbox.git(&["rm", "--quiet", "cache.yaml"]);
    sandbox.strew(WEAKER).expect(0);
}
