//! Where the spread rules and their fixes must tell a fault from what only looks like one.

use serde_json::{Value, json};

use crate::objects::workload;
use crate::support::{Sandbox, each, text};

const ZONE: &str = "topology.kubernetes.io/zone";

fn sandbox(objects: &[Value]) -> Sandbox {
    Sandbox::with(&[(
        "all.json",
        &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )])
}

fn rules(objects: &[Value]) -> Vec<String> {
    sandbox(objects)
        .findings(&[])
        .iter()
        .map(|it| it.replace("spread-", "").replace(" all.json:1", ""))
        .collect()
}

fn pod(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

fn constraint(workload: &mut Value) -> &mut Value {
    &mut pod(workload)["topologySpreadConstraints"][0]
}

/// One Pod that counts only itself.
fn member(name: &str) -> Value {
    workload(
        name,
        1,
        json!({"fleet": "f", "member": name}),
        json!({"member": name}),
    )
}

#[test]
fn look_alikes_are_siblings_unless_something_tells_them_apart() {
    let labelled = |name: &str, key: &str, value: &str| {
        let mut it = member(name);
        it["spec"]["template"]["metadata"]["labels"][key] = value.into();
        it
    };
    let pinned = |name: &str| {
        let mut it = member(name);
        pod(&mut it)["nodeSelector"] = json!({ZONE: name});
        it
    };
    let instance = "app.kubernetes.io/instance";
    for (pair, findings) in [
        (["ns-0", "ns-1"].map(member), 2),
        (
            ["ns-0", "ns-1"].map(|name| labelled(name, instance, name)),
            2,
        ),
        (
            ["team-a", "team-b"].map(|team| labelled(&format!("{team}-cache"), instance, team)),
            0,
        ),
        (
            ["14", "16"].map(|version| labelled(&format!("pg-{version}"), "version", version)),
            0,
        ),
        (["web-pr-101", "web-pr-102"].map(member), 0),
        (["s3-exporter", "r53-exporter"].map(member), 0),
        (["ns-0", "ns-1"].map(pinned), 0),
    ] {
        assert_eq!(
            rules(&pair),
            vec!["siblings-count-only-themselves"; findings],
            "{}",
            pair[0]
        );
    }
}

#[test]
fn a_shared_selector_that_a_key_narrows_to_one_pod_is_the_same_fault() {
    let keyed = ["ns-0", "ns-1"].map(|name| {
        let mut it = workload(
            name,
            1,
            json!({"fleet": "f", "member": name}),
            json!({"fleet": "f"}),
        );
        constraint(&mut it)["matchLabelKeys"] = json!(["member"]);
        it
    });
    assert_eq!(rules(&keyed), ["siblings-count-only-themselves"; 2]);
}

#[test]
fn siblings_pinned_to_a_zone_each_meet_min_domains_together() {
    let pinned = |zones: [&str; 3]| {
        [0, 1, 2].map(|at| {
            let mut it = workload(
                &format!("ns-{at}"),
                1,
                json!({"fleet": "f"}),
                json!({"fleet": "f"}),
            );
            pod(&mut it)["nodeSelector"] = json!({ZONE: zones[at]});
            constraint(&mut it)["minDomains"] = 3.into();
            it
        })
    };
    assert!(rules(&pinned(["a", "b", "c"])).is_empty());
    assert_eq!(rules(&pinned(["a"; 3])), ["min-domains-unreachable"; 3]);
}

#[test]
fn only_a_slip_for_a_key_of_kubernetes_is_misspelt() {
    for (key, findings) in [
        ("k3s.io/hostname", 0),
        ("topology.kubernetes/zone", 1),
        ("topology.beta.kubernetes.io/zone", 1),
    ] {
        let mut web = workload("web", 3, json!({"app": "web"}), json!({"app": "web"}));
        constraint(&mut web)["topologyKey"] = key.into();
        assert_eq!(rules(&[web]), vec!["misspelt-key"; findings], "{key}");
    }
}

#[test]
fn a_placeholder_silences_only_what_rests_on_it() {
    let labels = json!({"app": "web", "version": "${VERSION}"});
    assert!(rules(&[workload("web", 3, labels.clone(), json!({"version": "v1"}))]).is_empty());
    assert!(rules(&[workload("web", 3, labels.clone(), json!({"app": "${APP}"}))]).is_empty());
    assert_eq!(
        rules(&[workload("web", 3, labels, json!({"app": "shop"}))]),
        ["selector-misses-own-pods"]
    );
}

/// The rules that are broken, and the reasons of the gaps.
fn findings_and_gaps(objects: &[Value]) -> [Vec<String>; 2] {
    let result = sandbox(objects).json(&["check"]);
    [
        (&result["findings"], "rule"),
        (&result["coverage"]["gaps"], "reason"),
    ]
    .map(|(list, key)| {
        each(list)
            .map(|entry| text(&entry[key]).to_owned())
            .collect()
    })
}

#[test]
fn an_unknown_value_is_a_gap_just_where_a_rule_meets_it() {
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}});
    let nameservers = json!({"apiVersion": "bindy.firestoned.io/v1beta1", "kind": "Bind9Cluster",
        "metadata": {"name": "edge"}, "spec": {"primary": {"replicas": 2}, "global": {"allowQuery": ["10.0.0.0/8"]}}});
    let mut web = workload(
        "web",
        3,
        json!({"app": "web", "version": "1"}),
        json!({"app": "web"}),
    );
    pod(&mut web)["nodeSelector"] = json!({"disk": "ssd"});
    web["spec"]["selector"] = json!({"matchLabels": {"app": "web"}});
    for (object, pointer, is_met) in [
        (&web, "/spec/replicas", true),
        (&web, "/spec/template/spec/nodeSelector/disk", true),
        (&web, "/spec/template/metadata/labels/app", true),
        (&web, "/spec/template/metadata/labels/version", false),
        (&web, "/metadata/name", false),
        (&budget, "/spec/maxUnavailable", true),
        (&budget, "/kind", true),
        (&nameservers, "/spec/global/allowQuery/0", true),
    ] {
        let mut object = object.clone();
        *object.pointer_mut(pointer).unwrap() = json!("${VALUE}");
        let [findings, gaps] = findings_and_gaps(&[object]);
        assert_eq!(findings, [""; 0], "{pointer}");
        assert_eq!(gaps, vec!["placeholder"; usize::from(is_met)], "{pointer}");
    }
}

#[test]
fn a_soft_rule_with_a_wrong_key_hides_no_rollout_that_hangs() {
    let mut web = workload("web", 3, json!({"app": "web"}), json!({"app": "web"}));
    constraint(&mut web)["topologyKey"] = json!("topology.kubernetes.io/zones");
    constraint(&mut web)["whenUnsatisfiable"] = json!("ScheduleAnyway");
    let term = json!({"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": {"app": "web"}}});
    pod(&mut web)["affinity"] =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let [mut findings, _] = findings_and_gaps(&[web]);
    findings.sort();
    assert_eq!(findings, ["rollout-cannot-finish", "spread-misspelt-key"]);
}

#[test]
fn only_a_clouds_own_annotation_makes_an_open_resolver_internal() {
    for (key, value, is_internal) in [
        (
            "service.beta.kubernetes.io/azure-load-balancer-internal",
            "true",
            true,
        ),
        (
            "service.beta.kubernetes.io/aws-load-balancer-scheme",
            "internal",
            true,
        ),
        ("networking.gke.io/load-balancer-type", "Internal", true),
        (
            "external-dns.alpha.kubernetes.io/internal-hostname",
            "ns.example",
            false,
        ),
        ("team", "internal", false),
    ] {
        let service = json!({"annotations": {key: value}, "spec": {"type": "LoadBalancer"}});
        let cluster = json!({"apiVersion": "bindy.firestoned.io/v1beta1", "kind": "Bind9Cluster", "metadata": {"name": "edge"},
            "spec": {"primary": {"replicas": 2, "service": service}, "global": {"recursion": true, "allowQuery": ["any"]}}});
        let [findings, _] = findings_and_gaps(&[cluster]);
        let is_open = findings.contains(&"bindy-open-to-everyone".to_owned());
        assert_eq!(is_open, !is_internal, "{key}");
    }
}

#[test]
fn a_pasted_hash_is_found() {
    let web = workload(
        "web",
        3,
        json!({"app": "web"}),
        json!({"app": "web", "pod-template-hash": "5d4f8c7b9"}),
    );
    assert_eq!(rules(&[web]), ["selector-misses-own-pods"]);
}

#[test]
fn no_fix_trades_one_fault_for_another() {
    let siblings = ["ns-0", "ns-1"]
        .map(|name| workload(name, 1, json!({"member": name}), json!({"member": "ns"})));
    let mut twice = workload("web", 3, json!({"app": "web"}), json!({"app": "web"}));
    let keys = [
        "failure-domain.beta.kubernetes.io/zone",
        "topology.kubernetes.io/zones",
    ]
    .map(|key| {
        constraint(&mut twice)["topologyKey"] = key.into();
        constraint(&mut twice).clone()
    });
    pod(&mut twice)["topologySpreadConstraints"] = json!(keys);
    let node_set =
        json!({"name": "a", "count": 3, "zoneAwareness": {"topologyKey": keys[0]["topologyKey"]}});
    let search = json!({"apiVersion": "elasticsearch.k8s.elastic.co/v1", "kind": "Elasticsearch",
        "metadata": {"name": "logs"}, "spec": {"version": "8.19.4", "nodeSets": [node_set]}});
    for objects in [&siblings[..], &[twice], &[search]] {
        assert!(!rules(objects).is_empty());
        sandbox(objects)
            .strew(&["check", "--fix"])
            .remarks("fixed 0 findings");
    }
}

#[test]
fn what_cannot_be_promised_fails_the_gate() {
    let gate = |object: &Value| {
        sandbox(std::slice::from_ref(object))
            .strew(&["spread", "--zones=a,b,c", "--survive=2"])
            .status
    };
    let mut job = workload("work", 3, json!({"app": "work"}), json!({"app": "work"}));
    (job["apiVersion"], job["kind"]) = ("batch/v1".into(), "Job".into());
    job["spec"] = json!({"parallelism": 3, "completions": 3, "completionMode": "Indexed", "template": job["spec"]["template"]});
    assert_eq!(gate(&job), 0);

    let mut unknown_skew = job.clone();
    constraint(&mut unknown_skew)["maxSkew"] = "${SKEW}".into();
    constraint(&mut job)["matchLabelKeys"] = json!(["batch.kubernetes.io/job-completion-index"]);
    assert_eq!([gate(&unknown_skew), gate(&job)], [1, 1]);
    assert_eq!(rules(&[job]), ["key-differs-per-pod"]);
}
