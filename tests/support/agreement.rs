//! Six ways in which the commands must agree with each other, on generated repositories.
//!
//! Each takes the layouts to draw from and a number of cases, so that those which need kustomize or Helm can run apart.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::generated::{CHART, Layout, NAMESPACE, Repository, STORAGE_CLASS, ZONE, deployment};
use super::seeds::{cases, is_replay};
use super::{Sandbox, each, pick, text};

/// A finding's rule, severity and object.
type Summary = (String, String, String);

fn summaries(result: &Value) -> BTreeSet<Summary> {
    each(&result["findings"])
        .map(|finding| {
            let [rule, severity] = ["rule", "severity"].map(|key| text(&finding[key]).to_owned());
            let object = &finding["object"];
            (
                rule,
                severity,
                format!("{}/{}", object["kind"], object["name"]),
            )
        })
        .collect()
}

fn check_prod(sandbox: &Sandbox) -> Value {
    sandbox.json(&["check", "--pedantic", "--target", "prod"])
}

fn spread_prod(sandbox: &Sandbox) -> Value {
    sandbox.json(&["spread", "--target", "prod"])
}

fn survives(sandbox: &Sandbox, pods: u8) -> bool {
    let run = sandbox.strew(&["spread", "--target", "prod", "--survive", &pods.to_string()]);
    run.ran().status == 0
}

/// What `spread` says of a group, in the terms of one side of `diff`.
fn bounds(spread: &Value, workloads: &Value) -> Option<Value> {
    let group = each(&spread["groups"]).find(|group| group["workloads"] == *workloads)?;
    let survivors = each(&group["outages"]).filter_map(|outage| outage["survivors"].as_u64());
    Some(json!([
        group["pods"],
        group["mostInOneDomain"],
        survivors.min().unwrap_or(0),
        group["pending"]["max"]
    ]))
}

#[track_caller]
fn assert_varied(count: usize, what: &str) {
    assert!(count > 0 || is_replay(), "no case had {what}");
}

pub fn each_side_of_diff_is_what_spread_says(layouts: &[Layout], number: u64) {
    let mut compared = 0;
    for (seed, mut random) in cases(number) {
        let mut repository = Repository::new(&mut random, layouts);
        let sandbox = repository.committed();
        let before = spread_prod(&sandbox);
        repository.prod[0] = deployment(&mut random, "web");
        repository.write(&sandbox);
        let after = spread_prod(&sandbox);

        let diff = sandbox.json(&["diff", "HEAD", "--target", "prod"]);
        for change in each(&diff["spread"]).filter(|change| change["topologyKey"] == ZONE) {
            for (side, spread) in [(&change["before"], &before), (&change["after"], &after)] {
                if let Some(bounds) = bounds(spread, &change["workloads"]) {
                    let said = json!([
                        side["pods"],
                        side["mostInOneDomain"],
                        side["survivors"],
                        side["pending"]
                    ]);
                    assert_eq!(said, bounds, "seed {seed}: {change:#}");
                    compared += 1;
                }
            }
        }
        let web = json!(["Deployment/web"]);
        if bounds(&before, &web) != bounds(&after, &web) {
            let said = sandbox.strew(&["diff", "HEAD", "--target", "prod"]).stdout;
            assert!(!said.contains("No effect"), "seed {seed}: {said}");
        }
    }
    assert_varied(compared, "a change of spread");
}

pub fn require_is_unmet_just_where_survive_fails(layouts: &[Layout], number: u64) {
    let mut outcomes = BTreeSet::new();
    for (seed, mut random) in cases(number) {
        let mut repository = Repository::new(&mut random, layouts);
        let pods = random.u8(1..3);
        repository.settings["require"] = json!([{"survive": pods}]);
        let sandbox = repository.committed();
        let findings = &check_prod(&sandbox)["findings"];
        // `spread` speaks of Pods placed afresh, so what a rollout or a scale-down can undo later is met.
        let is_met = each(findings)
            .filter(|finding| finding["rule"] == "spread-requirement-unmet")
            .all(|finding| text(&finding["message"]).contains("and does at first"));
        assert_eq!(
            is_met,
            survives(&sandbox, pods),
            "seed {seed}: {findings:#}"
        );
        outcomes.insert(is_met);
    }
    assert_varied(outcomes.len() - 1, "the other outcome");
}

pub fn sources_their_output_and_post_render_get_the_same_findings(layouts: &[Layout], number: u64) {
    let mut found = 0;
    for (seed, mut random) in cases(number) {
        let sandbox = Repository::new(&mut random, layouts).committed();
        let of_sources = summaries(&check_prod(&sandbox));
        let built = sandbox
            .strew(&["build", "--target", "prod"])
            .expect(0)
            .stdout;
        let checked = sandbox.pipe(&["check", "--pedantic", "--format", "json", "-"], &built);
        assert_eq!(of_sources, summaries(&checked.json()), "seed {seed}");

        let deployed = sandbox.pipe(&["post-render"], &built);
        assert_eq!(deployed.status, checked.status, "seed {seed}");
        for (rule, severity, _) in of_sources
            .iter()
            .filter(|(_, severity, _)| severity != "note")
        {
            let heading = format!("{severity}[{rule}]");
            assert!(
                deployed.stderr.contains(&heading),
                "seed {seed}: no {heading} in {}",
                deployed.stderr
            );
            found += 1;
        }
    }
    assert_varied(found, "a finding");
}

pub fn a_new_name_or_an_unrelated_line_removes_no_finding(layouts: &[Layout], number: u64) {
    let mut found = 0;
    for (seed, mut random) in cases(number) {
        let repository = Repository::new(&mut random, layouts);
        let sandbox = repository.committed();
        let before = summaries(&check_prod(&sandbox));
        let class = pick(&mut random, &["nfs", "local-path", "high-iops-profile"]);
        let comment = pick(
            &mut random,
            &[
                "enabled: false",
                "kind: CustomResourceDefinition",
                "${UNSET}",
            ],
        );
        for (path, text) in repository.files() {
            let mut text = text
                .replace(STORAGE_CLASS, class)
                .replace(NAMESPACE, "test")
                .replace(CHART, "example");
            if path.ends_with("values.yaml") {
                text += "metrics: {enabled: false}\n";
            }
            let text = text.replace(
                "\nmetadata:\n",
                "\nmetadata:\n  annotations: {note: '${UNSET}'}\n",
            );
            sandbox.write(&path, format!("# {comment}\n{text}"));
        }
        let after = summaries(&check_prod(&sandbox));
        for (rule, _, object) in &before {
            let is_kept = after
                .iter()
                .any(|kept| kept.0 == *rule && kept.2 == *object);
            assert!(
                is_kept,
                "seed {seed}: {rule} of {object} is gone from {after:#?}"
            );
        }
        found += before.len();
    }
    assert_varied(found, "a finding");
}

/// The JSON pointer of each scalar.
fn scalars(value: &Value, pointer: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| (key.replace('/', "~1"), child))
            .collect(),
        Value::Array(items) => (0..)
            .map(|index: usize| index.to_string())
            .zip(items)
            .collect(),
        _ => return vec![pointer.into()],
    };
    let children = children.into_iter();
    children
        .flat_map(|(step, child)| scalars(child, &format!("{pointer}/{step}")))
        .collect()
}

pub fn a_placeholder_changes_nothing_or_adds_a_gap(layouts: &[Layout], number: u64) {
    let mut with_gap = 0;
    for (seed, mut random) in cases(number) {
        let repository = Repository::new(&mut random, layouts);
        let sandbox = repository.committed();
        let (findings, spread) = (summaries(&check_prod(&sandbox)), spread_prod(&sandbox));
        let had_survived = survives(&sandbox, 2);
        for _ in 0..3 {
            let mut changed = repository.clone();
            let object = &mut changed.prod[random.usize(..repository.prod.len())];
            let pointer = pick(&mut random, &scalars(object, ""));
            let context = format!("seed {seed}: {pointer} of {}", object["kind"]);
            *object.pointer_mut(&pointer).unwrap() = json!("${VALUE}");
            changed.write(&sandbox);

            let after = check_prod(&sandbox);
            if each(&after["coverage"]["gaps"]).next().is_some() {
                assert!(had_survived || !survives(&sandbox, 2), "{context}");
                with_gap += 1;
            } else if pointer != "/metadata/name" {
                assert_eq!(summaries(&after), findings, "{context}");
                assert_eq!(
                    spread_prod(&sandbox)["groups"]
                        .to_string()
                        .replace("${VALUE}", NAMESPACE),
                    spread["groups"].to_string(),
                    "{context}"
                );
            } else {
                assert_eq!(summaries(&after).len(), findings.len(), "{context}");
            }
        }
    }
    assert_varied(with_gap, "a gap");
}

pub fn the_cache_a_target_and_a_path_change_no_finding(layouts: &[Layout], number: u64) {
    let mut found = 0;
    for (seed, mut random) in cases(number) {
        let sandbox = Repository::new(&mut random, layouts).committed();
        let afresh = findings_in_prod(&sandbox, &[]);
        for arguments in [&[][..], &["--no-cache"], &["--target", "prod"], &["prod"]] {
            assert_eq!(
                findings_in_prod(&sandbox, arguments),
                afresh,
                "seed {seed}: {arguments:?}"
            );
        }
        found += afresh.len();
    }
    assert_varied(found, "a finding");
}

fn findings_in_prod(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let result = sandbox.json(&[&["check", "--pedantic"], arguments].concat());
    each(&result["findings"])
        .filter(|finding| text(&finding["file"]).starts_with("prod/"))
        .map(|finding| {
            json!(["rule", "severity", "file", "line", "message"].map(|key| &finding[key]))
        })
        .collect()
}
