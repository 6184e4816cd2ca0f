//! The CRDs of `strew schema` on a real API server, and `strew check` beside them.

mod case;
mod generated;
mod written;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{ControlPlane, assert_none, errors, eventually, merged, path, yaml};
use crate::support::{Sandbox, each, project, text};
use case::{Case, KINDS, NAMESPACE, exemplar};

fn printed() -> String {
    Sandbox::new().strew(&["schema"]).expect(0).stdout
}

fn definitions() -> Vec<Value> {
    serde_yaml::Deserializer::from_str(&printed())
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

/// Client-side apply keeps a copy of each CRD in an annotation, so it also shows that they are small enough.
fn install(plane: &ControlPlane, crds: &str) {
    plane.namespace(NAMESPACE, "privileged");
    plane
        .kubectl("apply --warnings-as-errors --filename -", crds)
        .expect(0);
    for crd in definitions() {
        let (spec, plural) = (&crd["spec"], &crd["spec"]["names"]["plural"]);
        for version in each(&spec["versions"]) {
            let root = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
            let is_listed = || {
                plane.exists(&root)
                    && each(&plane.get(&root)["resources"]).any(|it| it["name"] == *plural)
            };
            eventually("the kind is served", || {
                (is_listed() && plane.exists(&format!("{root}/{}", text(plural)))).then_some(())
            });
        }
    }
}

/// Every case on which the API server is not as expected, or `check` is not as the API server. Also the refusals.
fn judge(plane: &ControlPlane, cases: &[Case]) -> (Vec<String>, String) {
    let found = errors(
        cases
            .iter()
            .flat_map(|case| [&case.object, &case.valid_twin]),
    );
    let (mut wrong, mut refusals) = (Vec::new(), String::new());
    for (case, found) in cases.iter().zip(found.chunks(2)) {
        let (errors, twin_errors, what) = (&found[0], &found[1], &case.what);
        // Server-side apply is the stricter: it does not drop a null.
        match plane.try_apply(&case.object) {
            Ok(_) if !case.is_valid => wrong.push(format!("{what}: admitted")),
            Ok(_) if errors.iter().any(|error| error.starts_with("schema-")) => {
                wrong.push(format!("{what}: admitted, but {errors:?}"))
            }
            Ok(_) => {}
            Err(why) if case.is_valid => wrong.push(format!("{what}: {why}")),
            // An error that the twin has too is about something else.
            Err(why) if errors.iter().all(|error| twin_errors.contains(error)) => {
                wrong.push(format!("{what}: check misses: {why}"))
            }
            Err(why) => refusals += &why,
        }
    }
    (wrong, refusals)
}

/// The messages of the CEL rules, but for those on changes, which `check` never sees.
fn rule_messages(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(rule)
            if rule
                .get("rule")
                .is_some_and(|it| it.is_string() && it != "self == oldSelf") =>
        {
            vec![text(&rule["message"])]
        }
        Value::Object(fields) => fields.values().flat_map(rule_messages).collect(),
        Value::Array(items) => items.iter().flat_map(rule_messages).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn check_agrees_with_the_api_server_at_and_past_every_limit() {
    let (plane, crds) = (ControlPlane::start(), definitions());
    install(&plane, &printed());
    assert_eq!(crds.len(), KINDS.len());
    let (mut wrong, mut seen) = (Vec::new(), Default::default());
    for crd in &crds {
        let kind = text(&crd["spec"]["names"]["kind"]);
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let mut cases = generated::cases(kind, &schema["properties"]["spec"], &mut seen);
        assert!(cases.len() > 20, "{kind} has {} cases", cases.len());
        cases.extend(written::cases(kind));
        let (disagreements, refusals) = judge(&plane, &cases);
        wrong.extend(disagreements);
        let untried = rule_messages(schema)
            .into_iter()
            .filter(|message| !refusals.contains(message));
        wrong.extend(untried.map(|message| format!("{kind}: no case is refused with `{message}`")));
    }
    assert_none(&wrong);
}

#[test]
fn the_api_server_fills_in_defaults_serves_old_versions_and_judges_changes() {
    let plane = ControlPlane::start();
    install(&plane, &printed());

    let nulls = merged(
        &exemplar("PlacementPolicy"),
        &yaml("spec: {strategy: null, allowDarkTargeting: null, stickiness: null}"),
    );
    for stored in [plane.try_apply(&nulls), plane.try_create(&nulls)].map(Result::unwrap) {
        let spec = &stored["spec"];
        let filled = json!([
            spec["strategy"],
            spec["allowDarkTargeting"],
            spec["stickiness"]
        ]);
        assert_eq!(filled, yaml("[LeastLoaded, false, {mode: Preferred}]"));
    }

    let policy = path(
        &plane
            .apply(&merged(
                &exemplar("PlacementPolicy"),
                &yaml("spec: {tokenTTL: {max: 1h}}"),
            ))
            .unwrap(),
    );
    assert!(
        plane
            .patch(&policy, &yaml("spec: {tokenTTL: {max: 5m}}"))
            .unwrap_err()
            .contains("less than 10m")
    );

    let old = merged(
        &exemplar("Cluster"),
        &yaml("apiVersion: cellcast.io/v1alpha1"),
    );
    plane
        .kubectl("apply --filename -", &old.to_string())
        .expect(0)
        .says("use cellcast.io/v1beta1");

    let record = path(&plane.apply(&exemplar("WorkloadPlacement")).unwrap());
    plane.patch(&record, &yaml("spec: {cell: other}")).unwrap();
    for field in ["policy", "workload"] {
        let refusal = plane
            .patch(&record, &json!({"spec": {field: "other"}}))
            .unwrap_err();
        assert!(
            refusal.contains(&format!("{field} is immutable")),
            "{refusal}"
        );
    }
}

#[test]
fn an_invalid_object_stored_before_the_limits_can_be_deleted() {
    let (plane, mut lenient) = (ControlPlane::start(), definitions());
    for version in lenient
        .iter_mut()
        .flat_map(|crd| crd["spec"]["versions"].as_array_mut().unwrap())
    {
        version["schema"] =
            yaml("openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}");
    }
    install(
        &plane,
        &json!({"apiVersion": "v1", "kind": "List", "items": lenient}).to_string(),
    );
    let mut stored = Vec::new();
    for (index, case) in KINDS
        .into_iter()
        .flat_map(written::cases)
        .filter(|case| !case.is_valid)
        .enumerate()
    {
        let mut object = case.object;
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .entry("finalizers")
            .or_insert(json!(["example.test/hold"]));
        // The name may be the very fault, so it keeps its length and its start.
        let name = text(&object["metadata"]["name"]);
        object["metadata"]["name"] = format!("{}{index:03}", &name[..name.len() - 3]).into();
        // What is wrong with the metadata is refused under any CRD.
        stored.extend(plane.apply(&object).is_ok().then_some((case.what, object)));
    }

    install(&plane, &printed());
    for kind in KINDS {
        assert!(
            stored.iter().any(|(_, object)| object["kind"] == kind),
            "no {kind} is stored"
        );
        let probe = merged(&exemplar(kind), &yaml("spec: {unknown: 1}"));
        eventually("the limits apply", || plane.try_apply(&probe).err());
    }
    let mut stuck = Vec::new();
    for (what, object) in &stored {
        plane.delete(&path(object));
        assert_eq!(
            each(&plane.get(&path(object))["metadata"]["finalizers"]).count(),
            1
        );
        match plane.patch(&path(object), &yaml("metadata: {finalizers: null}")) {
            Ok(_) => assert!(
                !plane.exists(&path(object)) && plane.try_apply(object).is_err(),
                "{what}"
            ),
            Err(why) => stuck.push(format!("{what}: {why}")),
        }
    }
    assert_none(&stuck);
}

/// The arguments of kubectl in the manual's command.
fn manuals_install() -> String {
    let manual = std::fs::read_to_string(project("docs/bindy.md")).unwrap();
    let (_, rest) = manual.split_once("strew schema | kubectl ").unwrap();
    rest.lines().next().unwrap().into()
}

#[test]
fn the_manuals_command_fails_where_upstreams_crds_are_installed() {
    let plane = ControlPlane::start();
    let mut upstream = definitions();
    for crd in &mut upstream {
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["properties"]["spec"]["properties"]["newer"] = json!({"type": "string"});
    }
    let ways = [
        "apply",
        "apply --server-side",
        "create",
        "create --field-manager helm",
    ];
    let (installed, others) = upstream.split_at(ways.len());
    for (crd, way) in installed.iter().zip(ways) {
        let arguments = format!("{way} --filename -");
        plane.kubectl(&arguments, &crd.to_string()).expect(0);
    }

    let refused = plane.kubectl(&manuals_install(), &printed()).expect(1);
    assert_eq!(refused.stderr.matches("Apply failed").count(), ways.len());
    for crd in installed {
        assert!(plane.get(&path(crd)).to_string().contains("\"newer\""));
        plane.delete(&path(crd));
        eventually("the CRD is gone", || {
            (!plane.exists(&path(crd))).then_some(())
        });
    }
    assert!(others.iter().all(|crd| plane.exists(&path(crd))));
    // Where they are not, it installs, and upgrades what it installed.
    let older = printed().replace("Has no effect", "Is idle");
    plane.kubectl(&manuals_install(), &older).expect(0);
    plane.kubectl(&manuals_install(), &printed()).expect(0);
}
