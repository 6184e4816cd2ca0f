//! `post-render` on a stream of documents.

use fastrand::Rng;

use crate::manifests::*;
use crate::support::{Run, Sandbox, parse, project, run};

fn post_render(flags: &[&str], stream: &str) -> Run {
    Sandbox::new().pipe(&[&["post-render"], flags].concat(), stream)
}

/// A document that is not strew's, in a style that rewriting would change.
fn bystander(rng: &mut Rng, number: usize) -> String {
    const FIELDS: [&str; 11] = [
        "mode: 0700 # octal",
        "switch: off",
        "big: 12345678901234567890123",
        "quoted:   'it''s'",
        "escaped: \"\\u00e9\\t\"",
        "wide: żółw 🐢",
        "flow: {a: [1,2 , 3],\n    b: ~}",
        "first: &anchor {a: 1}\n  second: *anchor",
        "kept: |+\n    ---\n    kind: Bind9Cluster\n",
        "folded: >-\n    one\n    two",
        "trailing: space   ",
    ];
    let text = match rng.u8(..6) {
        0 => "# Only a comment.\n\n".into(),
        1 => format!(
            "# A list.\napiVersion: v1\nkind: List\nitems:\n- {{apiVersion: v1, kind: Secret, metadata: {{name: s{number}}}}}\n"
        ),
        _ => {
            let fields: String = FIELDS
                .iter()
                .filter(|_| rng.bool())
                .map(|field| format!("  {field}\n"))
                .collect();
            format!(
                "kind: Thing\n\napiVersion:  example.com/v1\nmetadata: {{name: t{number}}}\nspec:\n{fields}"
            )
        }
    };
    if rng.u8(..4) == 0 {
        text.replace('\n', "\r\n")
    } else {
        text
    }
}

#[test]
fn every_other_byte_passes_through_and_the_generated_objects_stand_in_place() {
    let generated = post_render(&[], CLUSTER).expect(0).stdout;
    assert_eq!(titles(&parse(&generated)), GENERATED);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let separator = |rng: &mut Rng| {
            rng.choice(["---\n", "---\r\n", "--- # next\n", "---  \n", "---\n---\n"])
                .unwrap()
        };
        let mut before = rng
            .choice(["", "---\n", "\u{FEFF}", "# Head.\n---\n"])
            .unwrap()
            .to_owned();
        (0..rng.usize(..4)).for_each(|number| before += &(bystander(rng, number) + separator(rng)));
        let mut after: String = (4..rng.usize(4..8))
            .map(|number| separator(rng).to_owned() + &bystander(rng, number))
            .collect();
        if rng.bool() {
            after.truncate(after.trim_end().len());
        }
        let stream = format!("{before}{CLUSTER}{after}");
        assert_eq!(
            post_render(&[], &stream).expect(0).stdout,
            format!("{before}{generated}{after}"),
            "seed {seed}"
        );
        assert_eq!(
            post_render(&["--bindy", "operator"], &stream)
                .expect(0)
                .stdout,
            stream,
            "seed {seed}"
        );
    }
}

#[test]
fn its_own_output_passes_through_and_gives_way_to_its_source() {
    let once = post_render(&[], CLUSTER).expect(0).stdout;
    assert_eq!(post_render(&[], &once).expect(0).stdout, once);
    assert_eq!(
        parse(
            &post_render(&[], &format!("{once}---\n{CLUSTER}"))
                .expect(0)
                .stdout
        ),
        parse(&once)
    );
}

#[test]
fn the_other_items_of_a_list_are_kept() {
    let secret = serde_json::json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"on": "off"}});
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": [secret, parse(CLUSTER)[0]]});
    let from_json = post_render(&[], &list.to_string()).expect(0).json()["items"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(
        (&from_json[0], titles(&from_json[1..])),
        (&secret, GENERATED.map(String::from).to_vec())
    );
    assert_eq!(
        parse(
            &post_render(&[], &format!("# YAML\n{list}\n"))
                .expect(0)
                .stdout
        ),
        from_json
    );
}

#[test]
fn a_failure_leaves_standard_output_empty() {
    for (flags, fault, status, reason) in [
        (&[][..], open_policy(), 1, "error[policy-issuer-only]"),
        (
            &["--fail-on", "warning"],
            with_warnings(1),
            1,
            "warning[yaml-duplicate-key]",
        ),
        (
            &["--fail-on", "never"],
            "a: [\n".into(),
            1,
            "error[yaml-syntax]",
        ),
        (
            &["--fail-on", "never"],
            CLUSTER.replace("edge\n", "Edge\n"),
            1,
            "`Edge` cannot name an object",
        ),
        (
            &["--config", "missing.yaml"],
            POLICY.into(),
            2,
            "cannot read missing.yaml",
        ),
        (
            &["--report", "missing/report.txt"],
            POLICY.into(),
            2,
            "cannot write missing/report.txt",
        ),
    ] {
        assert_eq!(
            post_render(flags, &format!("{CLUSTER}---\n{fault}"))
                .expect(status)
                .remarks(reason)
                .stdout,
            ""
        );
    }
}

#[test]
fn findings_below_the_bar_go_to_standard_error_only() {
    let run = post_render(&["--fail-on", "never"], &open_policy()).expect(0);
    assert_eq!(run.stdout, open_policy());
    assert!(
        run.stderr.contains("error[policy-issuer-only]") && run.stderr.contains("<stdin>:6:5"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_stream_with_no_object_is_refused() {
    for stream in [
        "",
        "\n",
        "# A comment.\n---\n",
        "stray text\n",
        "apiVersion: v1\nkind: List\nitems: []\n",
    ] {
        assert_eq!(
            post_render(&[], stream)
                .expect(2)
                .remarks("holds no object")
                .stdout,
            ""
        );
    }
}

#[test]
fn the_report_holds_the_latest_findings_or_failure_without_colour() {
    let sandbox = Sandbox::new();
    let report = |stream: &str, status| {
        let mut command = sandbox.command(crate::support::STREW);
        run(
            command
                .args(["post-render", "--report", "report.txt"])
                .env("CLICOLOR_FORCE", "1"),
            stream,
        )
        .expect(status);
        sandbox.read("report.txt")
    };
    assert!(report(&open_policy(), 1).starts_with("error[policy-issuer-only]"));
    assert!(report("", 2).contains("holds no object"));
    assert_eq!(report(POLICY, 0), "");
}

#[test]
fn a_kind_that_only_the_operator_serves_needs_the_mode_stated() {
    let zone = "apiVersion: bindy.firestoned.io/v1beta1\nkind: DNSZone\nmetadata: {name: example}\n\
        spec: {zoneName: example.test, soaRecord: {primaryNs: ns.other.test., adminEmail: admin.other.test., \
        serial: 1, refresh: 3600, retry: 600, expire: 604800, negativeTtl: 300}}\n";
    let stream = format!("{CLUSTER}---\n{zone}");
    let silenced = stream.replace(
        "{name: example}",
        "{name: example, annotations: {strew.dev/ignore: bindy-mode-unstated}}",
    );
    for stream in [&stream, &silenced] {
        assert_eq!(
            post_render(&["--fail-on", "never"], stream)
                .expect(1)
                .remarks("error[bindy-mode-unstated]")
                .stdout,
            ""
        );
    }
    assert_eq!(
        post_render(&["--bindy", "operator"], &stream)
            .expect(0)
            .stdout,
        stream
    );
    let generated = post_render(&["--bindy", "generate"], &stream)
        .expect(0)
        .stdout;
    assert_eq!(
        titles(&parse(&generated)),
        [&GENERATED[..], &["DNSZone/example"]].concat()
    );
}

#[test]
fn operator_mode_still_checks() {
    let faulty = CLUSTER.replace("replicas", "replcas");
    assert_eq!(
        post_render(&["--bindy", "operator"], &faulty)
            .expect(1)
            .remarks("error[schema-unknown-field]")
            .stdout,
        ""
    );
}

#[test]
fn the_nearest_configuration_is_read_and_yields_to_flags() {
    let sandbox = Sandbox::with(&[("strew.yaml", "bindy: {mode: operator}\n")]);
    let kept = sandbox.pipe(&["post-render"], CLUSTER).expect(0);
    assert_eq!(kept.stdout, CLUSTER);
    let generated = sandbox.pipe(&["post-render", "--bindy", "generate"], CLUSTER);
    assert_eq!(titles(&parse(&generated.expect(0).stdout)), GENERATED);
}

#[test]
fn generated_objects_name_a_namespace_only_if_their_parent_does() {
    for (stream, namespace) in [
        (CLUSTER.into(), None),
        (
            CLUSTER.replace("edge\n", "edge\n  namespace: dns\n"),
            Some("dns"),
        ),
    ] {
        let objects = parse(
            &post_render(&["--namespace", "release"], &stream)
                .expect(0)
                .stdout,
        );
        assert_eq!(
            Vec::from_iter(
                objects
                    .iter()
                    .map(|it| it["metadata"]["namespace"].as_str())
            ),
            [namespace; 7]
        );
    }
}

#[test]
fn the_marks_of_both_helms_reach_generated_objects_and_findings() {
    let helm_3 = post_render(
        &[],
        &format!("---\n# Source: c/t.yaml\n{}", cluster_without_zones()),
    )
    .expect(0);
    assert_eq!(
        helm_3
            .remarks("(from c/t.yaml)")
            .stdout
            .matches("---\n# Source: c/t.yaml\n")
            .count(),
        7
    );

    let key = "postrenderer.helm.sh/postrender-filename";
    let marked = cluster_without_zones().replace(
        "metadata:\n",
        &format!("metadata:\n  annotations: {{{key}: c/t.yaml}}\n"),
    );
    let objects = parse(
        &post_render(&[], &marked)
            .expect(0)
            .remarks("(from c/t.yaml)")
            .stdout,
    );
    assert_eq!(
        Vec::from_iter(objects.iter().map(|it| &it["metadata"]["annotations"][key])),
        ["c/t.yaml"; 7]
    );
}

#[test]
fn zone_awareness_is_lowered_only_when_asked() {
    let search = std::fs::read_to_string(project("fixtures/example/search/logs.yaml")).unwrap();
    assert_eq!(post_render(&[], &search).expect(0).stdout, search);
    let lowered = post_render(&["--lower-zone-awareness"], &search)
        .expect(0)
        .stdout;
    assert!(
        lowered.contains("topologySpreadConstraints") && !lowered.contains("zoneAwareness"),
        "{lowered}"
    );
}
