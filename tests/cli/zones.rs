//! Compiled zones: what is rendered, what stops it, and what `diff` says of a change.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Sandbox, each, parse, text};

const GROUP: &str = "apiVersion: bindy.firestoned.io/v1beta1";

fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/zones", "");
    sandbox
}

fn committed(sandbox: Sandbox) -> Sandbox {
    sandbox.git(&["init", "--quiet"]);
    sandbox.commit();
    sandbox
}

/// A record of the example's zone.
fn record(rtype: &str, name: &str, spec: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: dns, labels: {{zone: example.test}}}}");
    format!("---\n{GROUP}\nkind: {rtype}Record\nmetadata: {metadata}\nspec: {spec}\n")
}

fn rendered(sandbox: &Sandbox) -> Vec<Value> {
    parse(&sandbox.strew(&["render", "--all"]).expect(0).stdout)
}

fn templates(objects: &[Value]) -> BTreeMap<String, Value> {
    let deployments = objects.iter().filter(|it| it["kind"] == "Deployment");
    deployments
        .map(|it| {
            (
                text(&it["metadata"]["name"]).into(),
                it["spec"]["template"].clone(),
            )
        })
        .collect()
}

fn file<'a>(objects: &'a [Value], name: &str) -> &'a str {
    objects
        .iter()
        .find_map(|it| it["data"][name].as_str())
        .unwrap()
}

fn rules(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let result = sandbox.json(&[&["check"], flags].concat());
    each(&result["findings"])
        .map(|it| format!("{} {}", text(&it["severity"]), text(&it["rule"])))
        .collect()
}

fn stream(sandbox: &Sandbox) -> String {
    sandbox.read("servers.yaml") + "---\n" + &sandbox.read("example.yaml")
}

#[test]
fn the_example_has_no_finding_and_each_server_keeps_its_address() {
    let sandbox = example();
    assert_eq!(rules(&sandbox, &[]), [""; 0]);
    let objects = rendered(&sandbox);
    assert!(
        objects
            .iter()
            .all(|it| !text(&it["apiVersion"]).contains("bindy"))
    );
    let addresses: Vec<_> = objects
        .iter()
        .filter_map(|it| it["spec"]["loadBalancerIP"].as_str())
        .collect();
    assert_eq!(addresses, ["192.0.2.1", "192.0.2.2", "192.0.2.3"]);
}

#[test]
fn upgrading_strew_restarts_no_server_of_compiled_zones() {
    let sandbox = example();
    let revision = || {
        templates(&rendered(&sandbox))["ns1"]["metadata"]["labels"]["strew.dev/revision"].clone()
    };
    let unsigned = revision();
    let signing = "spec:\n  global: {dnssec: {signing: {enabled: true, keysFrom: {secretRef: {name: bindy-keys}}}}}\n";
    sandbox.edit("servers.yaml", "spec:\n", signing);
    assert_eq!([unsigned, revision()], ["efee98981f", "13ff0476ba"]);
}

#[test]
fn the_order_and_spelling_of_records_change_nothing() {
    let sandbox = example();
    let first = record(
        "AAAA",
        "one",
        "{name: Host, ipv6Addresses: ['2001:DB8:0::2', '2001:db8::1']}",
    );
    let second = record(
        "AAAA",
        "two",
        "{name: host, ipv6Addresses: ['2001:db8::2']}",
    );
    sandbox.write("more.yaml", format!("{first}{second}"));
    let before = rendered(&sandbox);
    sandbox.write(
        "more.yaml",
        record(
            "AAAA",
            "other",
            "{name: host, ipv6Addresses: ['2001:db8::1', '2001:db8::2']}",
        ),
    );
    assert_eq!(before, rendered(&sandbox));
}

#[test]
fn a_record_rolls_only_the_servers_of_its_zone() {
    let sandbox = example();
    let other = sandbox
        .read("example.yaml")
        .replace("example.test", "other.test")
        .replace("  name: example\n", "  name: other\n");
    sandbox.write(
        "other.yaml",
        other.split("---").next().unwrap().replace(
            "clusterRef: edge",
            "bind9InstancesFrom: [{selector: {matchLabels: {extra: zone}}}]",
        ),
    );
    sandbox.edit(
        "servers.yaml",
        "  name: ns2\n",
        "  name: ns2\n  labels: {extra: zone}\n",
    );
    let before = templates(&rendered(&sandbox));
    sandbox.edit("other.yaml", "192.0.2.3", "192.0.2.4");
    let after = templates(&rendered(&sandbox));
    let changed: Vec<_> = before
        .keys()
        .filter(|name| before[*name] != after[*name])
        .collect();
    assert_eq!(changed, ["ns2"]);
    // These members no longer share a revision, so none may count only its own.
    assert!(
        after
            .values()
            .all(|it| it["spec"]["topologySpreadConstraints"][0]["matchLabelKeys"].is_null())
    );
}

#[test]
fn members_that_differ_only_in_their_address_roll_evenly() {
    let sandbox = example();
    let revisions = || {
        let mut all = Vec::new();
        for template in templates(&rendered(&sandbox)).values() {
            assert_eq!(
                template["spec"]["topologySpreadConstraints"][0]["matchLabelKeys"][0],
                "strew.dev/revision"
            );
            all.push(template["metadata"]["labels"]["strew.dev/revision"].clone());
        }
        all.dedup();
        all
    };
    let before = revisions();
    sandbox.edit("example.yaml", "192.0.2.80", "192.0.2.81");
    let after = revisions();
    assert_eq!((before.len(), after.len()), (1, 1));
    assert_ne!(before, after);
}

#[test]
fn no_text_in_a_record_adds_a_line() {
    let sandbox = example();
    let lines = || {
        file(&rendered(&sandbox), "example.test.zone")
            .lines()
            .count()
    };
    let before = lines();
    let attack = r#""x\"\n$INCLUDE /etc/passwd\n""#;
    let text = record("TXT", "t", &format!("{{name: t, text: [{attack}]}}"));
    sandbox.write(
        "more.yaml",
        text + &record(
            "CAA",
            "c",
            &format!("{{name: c, flags: 0, tag: issue, value: {attack}}}"),
        ),
    );
    assert_eq!(lines(), before + 2);
    for (rtype, spec) in [
        ("TXT", format!("{{name: {attack}, text: [a]}}")),
        ("CNAME", format!("{{name: c, target: {attack}}}")),
        ("A", format!("{{name: a, ipv4Addresses: [{attack}]}}")),
        (
            "CAA",
            format!("{{name: c, flags: 0, tag: {attack}, value: a}}"),
        ),
    ] {
        sandbox.write("more.yaml", record(rtype, "bad", &spec));
        assert_eq!(sandbox.strew(&["render"]).expect(1).stdout, "");
    }
}

#[test]
fn one_slip_in_a_record_is_one_finding() {
    let sandbox = example();
    let many: Vec<_> = (0..101).map(|last| format!("192.0.2.{last}")).collect();
    for (rtype, spec, rule) in [
        (
            "A",
            "{name: a, ipv4Address: 192.0.2.1}",
            "schema-unknown-field",
        ),
        (
            "CNAME",
            "{nmae: a, target: www.example.test.}",
            "schema-unknown-field",
        ),
        ("CNAME", "{name: a}", "schema-missing-field"),
        (
            "A",
            "{name: 5, ipv4Addresses: [192.0.2.1]}",
            "schema-wrong-type",
        ),
        ("A", "{name: a, ipv4Addresses: []}", "dns-record-data"),
        (
            "A",
            "{name: a, ttl: -1, ipv4Addresses: [192.0.2.1]}",
            "dns-record-data",
        ),
        (
            "A",
            &format!("{{name: a, ipv4Addresses: {many:?}}}"),
            "dns-record-set-too-large",
        ),
        ("TXT", "{name: a, text: []}", "dns-record-data"),
        (
            "MX",
            "{name: a, priority: 70000, mailServer: www.example.test.}",
            "dns-record-data",
        ),
        (
            "CNAME",
            "{name: '@', target: www.example.test.}",
            "dns-cname-conflict",
        ),
        (
            "CNAME",
            "{name: '*.dev', target: a.dev.example.test.}",
            "dns-cname-loop",
        ),
        (
            "A",
            "{name: ns1, ttl: 60, ipv4Addresses: [192.0.2.1]}",
            "dns-ttl-mismatch",
        ),
    ] {
        sandbox.write("more.yaml", record(rtype, "slip", spec));
        assert_eq!(rules(&sandbox, &[]), [format!("error {rule}")], "{spec}");
    }
}

#[test]
fn an_alias_does_not_dangle_where_a_wildcard_a_delegation_or_another_zone_answers() {
    let sandbox = example();
    let aliases = ["a.wild", "a.sub", "ns1.child"].iter().enumerate();
    let aliases: String = aliases
        .map(|(n, target)| {
            record(
                "CNAME",
                &format!("c{n}"),
                &format!("{{name: c{n}, target: {target}.example.test.}}"),
            )
        })
        .collect();
    sandbox.write("aliases.yaml", aliases);
    assert_eq!(rules(&sandbox, &[]), ["warning dns-dangling-cname"; 3]);
    let child = sandbox
        .read("example.yaml")
        .replace("example.test", "child.example.test")
        .replace("  name: example\n", "  name: child\n");
    sandbox.write("child.yaml", child.split("---").next().unwrap());
    let wildcard = record("A", "wild", "{name: '*.wild', ipv4Addresses: [192.0.2.9]}");
    sandbox.write(
        "more.yaml",
        wildcard + &record("NS", "sub", "{name: sub, nameserver: ns.example.net.}"),
    );
    assert_eq!(rules(&sandbox, &[]), [""; 0]);
}

#[test]
fn a_server_takes_a_zone_of_another_namespace_only_if_it_allows_that() {
    let sandbox = example();
    sandbox.write(
        "example.yaml",
        sandbox
            .read("example.yaml")
            .replace("namespace: dns", "namespace: shop"),
    );
    assert_eq!(rules(&sandbox, &[]), ["error dns-zone-on-no-server"]);
    let allow =
        "  name: edge\n  annotations: {bindy.firestoned.io/allow-zone-namespaces: 'blog, shop'}\n";
    sandbox.edit("servers.yaml", "  name: edge\n", allow);
    assert_eq!(rules(&sandbox, &[]), [""; 0]);
    assert!(
        rendered(&sandbox)
            .iter()
            .all(|it| it["metadata"]["namespace"] == "dns")
    );
}

#[test]
fn what_cannot_validate_is_not_compiled() {
    let keys = "keysFrom: {secretRef: {name: bindy-keys}}";
    for (signing, zone, rule) in [
        ("autoGenerate: true".into(), "", "dns-keys-differ"),
        (format!("{keys}, zskLifetime: 90d"), "", "dns-keys-differ"),
        (keys.into(), "dnssecPolicy: other", "dns-not-signed"),
        (keys.into(), "ttl: 86401", "dns-not-signed"),
    ] {
        let sandbox = example();
        let global =
            format!("spec:\n  global: {{dnssec: {{signing: {{enabled: true, {signing}}}}}}}\n");
        sandbox.edit("servers.yaml", "spec:\n", &global);
        sandbox.edit("example.yaml", "spec:\n", &format!("spec:\n  {zone}\n"));
        assert_eq!(
            rules(&sandbox, &[]),
            [format!("error {rule}")],
            "{signing} {zone}"
        );
        sandbox.strew(&["render"]).expect(1);
    }
}

#[test]
fn without_the_flag_zones_change_no_byte_and_stop_only_a_deploy() {
    let sandbox = example();
    sandbox.write("strew.yaml", "");
    sandbox.edit(
        "example.yaml",
        "ipv4Addresses: [192.0.2.80]",
        "ipv4Address: 999.1.1.1",
    );
    let with_zones = sandbox
        .strew(&["render"])
        .expect(0)
        .remarks("warning[dns-not-compiled]");
    assert_eq!(
        with_zones.stdout,
        sandbox.strew(&["render", "servers.yaml"]).stdout
    );
    for mode in ["generate", "operator"] {
        let arguments = ["post-render", "--bindy", mode];
        sandbox.pipe(&arguments, stream(&sandbox)).expect(1);
        let passed = sandbox.pipe(&arguments, stream(&example())).expect(0);
        assert!(passed.stdout.ends_with(&example().read("example.yaml")));
    }
}

#[test]
fn post_render_guards_the_operator_until_zones_are_compiled() {
    let (sandbox, stream) = (Sandbox::new(), stream(&example()));
    sandbox
        .pipe(&["post-render"], &stream)
        .expect(1)
        .remarks("bindy-mode-unstated");
    let filtered = sandbox
        .pipe(&["post-render", "--compile-zones", "--no-sidecar"], &stream)
        .expect(0);
    assert_eq!(parse(&filtered.stdout), rendered(&example()));

    let data = serde_json::json!({"compile-zones": "true", "no-sidecar": "true"});
    let list = serde_json::json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": parse(&stream),
        "functionConfig": {"apiVersion": "v1", "kind": "ConfigMap", "data": data}});
    let answer = parse(
        &sandbox
            .pipe(&["post-render"], list.to_string())
            .expect(0)
            .stdout,
    );
    assert_eq!(answer[0]["items"], Value::from(rendered(&example())));
}

#[test]
fn the_operator_supplies_addresses_only_to_a_zone_that_lists_no_nameservers() {
    let sandbox = example();
    let zone = sandbox.read("example.yaml");
    let (listed, end) = (
        zone.find("  nameServers:").unwrap(),
        zone.find("  recordsFrom:").unwrap(),
    );
    sandbox.write("example.yaml", [&zone[..listed], &zone[end..]].concat());
    let about_addresses = |flags: &[&str]| {
        rules(&sandbox, flags)
            .into_iter()
            .filter(|it| it.ends_with("nameserver-address"))
            .collect::<Vec<_>>()
    };
    assert_eq!(about_addresses(&[]), ["error dns-nameserver-address"]);
    assert_eq!(about_addresses(&["--bindy", "operator"]), [""; 0]);
    sandbox.write(
        "example.yaml",
        zone.replace("      ipv4Address: 192.0.2.2\n", ""),
    );
    assert_eq!(
        about_addresses(&["--bindy", "operator"]),
        ["warning dns-nameserver-address"]
    );
}

#[test]
fn the_operator_ignores_case_in_keywords_and_merges_the_sidecar_by_field() {
    let cluster = |global: &str| {
        format!(
            "{GROUP}\nkind: Bind9Cluster\nmetadata: {{name: edge}}\nspec: {{primary: {{replicas: 0}}, global: {global}}}\n"
        )
    };
    let operator = ["--bindy", "operator"];
    for (signing, expected) in [
        (
            "kskLifetime: Unlimited, keysFrom: {secretRef: {name: bindy-keys}}",
            &[][..],
        ),
        ("policy: Default", &["error bindy-operator-refuses"]),
        (
            "kskLifetime: 90d, keysFrom: {secretRef: {name: bindy-keys}}",
            &["error bindy-operator-refuses"],
        ),
    ] {
        let input = cluster(&format!(
            "{{dnssec: {{signing: {{enabled: true, {signing}}}}}}}"
        ));
        let sandbox = Sandbox::with(&[("edge.yaml", &input)]);
        assert_eq!(rules(&sandbox, &operator), expected, "{signing}");
        sandbox
            .pipe(&["post-render", "--bindy", "operator"], input)
            .expect(i32::from(!expected.is_empty()));
    }
    let member = format!(
        "---\n{GROUP}\nkind: Bind9Instance\nmetadata: {{name: ns1}}\nspec: {{clusterRef: edge, role: primary, bindcarConfig: {{port: 9090}}}}\n"
    );
    let sandbox = Sandbox::repository(&[(
        "edge.yaml",
        &(cluster("{bindcarConfig: {logLevel: info}}") + &member),
    )]);
    sandbox.edit("edge.yaml", "info", "debug");
    let restarts =
        |mode| each(&sandbox.json(&["diff", "HEAD", "--bindy", mode])["restarts"]).count();
    assert_eq!((restarts("operator"), restarts("generate")), (1, 0));
}

#[test]
fn diff_lists_the_answers_and_restarts_and_fails_on_a_serial_that_secondaries_need() {
    let sandbox = committed(example());
    sandbox.edit("example.yaml", "192.0.2.80", "192.0.2.81");
    let impact = sandbox
        .strew(&["diff", "HEAD", "--format", "json"])
        .expect(0)
        .json();
    let answer = serde_json::json!([{"target": null, "zone": "example.test", "name": "www.example.test.", "type": "A", "onlyOn": [], "isLost": false, "targets": [],
        "before": {"ttl": 300, "data": ["192.0.2.80"]}, "after": {"ttl": 300, "data": ["192.0.2.81"]}}]);
    assert_eq!(impact["answers"], answer);
    let reasons: Vec<_> = each(&impact["restarts"])
        .map(|it| text(&it["why"]))
        .collect();
    assert_eq!(reasons, ["the zones changed"; 3]);

    sandbox.edit(
        "servers.yaml",
        "spec:\n",
        "spec:\n  global: {allowTransfer: [192.0.2.200]}\n",
    );
    sandbox.commit();
    sandbox.edit("example.yaml", "192.0.2.81", "192.0.2.82");
    sandbox
        .strew(&["diff", "HEAD"])
        .expect(1)
        .prints("its serial stays 1");
    sandbox.edit("example.yaml", "serial: 1", "serial: 3000000000");
    sandbox
        .strew(&["diff", "HEAD"])
        .expect(1)
        .prints("does not count as higher");
    sandbox.edit("example.yaml", "serial: 3000000000", "serial: 2");
    sandbox.strew(&["diff", "HEAD"]).expect(0);
}

#[test]
fn a_server_that_is_added_or_renamed_changes_no_answer() {
    let sandbox = committed(example());
    sandbox.write(
        "servers.yaml",
        sandbox
            .read("servers.yaml")
            .replace("name: ns", "name: server"),
    );
    assert_eq!(each(&sandbox.json(&["diff", "HEAD"])["answers"]).count(), 0);
    sandbox.commit();
    sandbox.edit(
        "servers.yaml",
        "  primary:\n",
        "  secondary: {replicas: 1}\n  primary:\n",
    );
    assert_eq!(each(&sandbox.json(&["diff", "HEAD"])["answers"]).count(), 0);
}

#[test]
fn a_hand_written_zone_is_judged_line_by_line_and_needs_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/example/dns", "");
    let sandbox = committed(sandbox);
    sandbox.edit("zones.yaml", "192.0.2.80", "192.0.2.81");
    let not_loaded = || each(&sandbox.json(&["diff", "HEAD"])["notLoaded"]).count();
    assert_eq!(not_loaded(), 1);
    sandbox.edit(
        "edge.yaml",
        "  name: edge\n",
        "  name: edge\n  annotations: {strew.dev/restart: now}\n",
    );
    assert_eq!(not_loaded(), 0);

    sandbox.edit("zones.yaml", "192.0.2.81", "192.0.2.810");
    assert_eq!(sandbox.findings(&[]), ["dns-syntax zones.yaml:24"]);
    sandbox.write(
        "zones.yaml",
        sandbox.read("zones.yaml").replace('\n', "\r\n"),
    );
    assert_eq!(sandbox.findings(&[]), ["dns-syntax zones.yaml:24"]);
    sandbox
        .strew(&["render"])
        .expect(0)
        .remarks("warning[dns-syntax]");
    sandbox.strew(&["render", "--compile-zones"]).expect(1);
}

#[test]
fn a_zone_whose_declaration_is_not_known_does_not_pass_the_gate_on_answers() {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/example/dns", "");
    sandbox.edit("zones.yaml", "zone \"", "zone \"${SITE}.");
    let sandbox = committed(sandbox);
    sandbox.edit("zones.yaml", "192.0.2.80", "192.0.2.81");
    let run = sandbox.strew(&["diff", "HEAD", "--fail-on", "dns"]);
    run.expect(1).prints("the answers of hand-written zones");
}

#[test]
fn what_is_too_large_to_apply_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/example/dns", "");
    let zones = sandbox.read("zones.yaml");
    for (lines, severity) in [(300, "warning"), (1100, "error")] {
        sandbox.write(
            "zones.yaml",
            zones.clone() + &format!("    ;{}\n", "x".repeat(1000)).repeat(lines),
        );
        assert_eq!(
            rules(&sandbox, &[]),
            [format!("{severity} bindy-config-map-size")]
        );
    }
    let sandbox = example();
    sandbox.write(
        "more.yaml",
        record(
            "TXT",
            "t",
            &format!("{{name: t, text: ['{}']}}", "<".repeat(50_000)),
        ),
    );
    assert_eq!(rules(&sandbox, &[]), ["warning dns-too-large-to-apply"]);
}

#[test]
fn the_crds_of_zones_come_only_on_request() {
    let count = |flags: &[&str]| {
        parse(
            &Sandbox::new()
                .strew(&[&["schema"], flags].concat())
                .expect(0)
                .stdout,
        )
        .len()
    };
    assert_eq!((count(&[]), count(&["--dns-zones"])), (7, 17));
}

#[test]
fn a_slip_in_a_declaration_is_found_at_its_line() {
    let secondary = "    };\n    zone other.test { type secondary; primaries { PRIMARY; }; };\n";
    for (old, new, expected) in [
        (
            "type primary;",
            "type primary",
            &["dns-syntax zones.yaml:9"][..],
        ),
        (
            "/data/zones/example",
            "/data/zones/other",
            &["dns-zone-file-missing zones.yaml:8"],
        ),
        (
            "    };\n",
            &secondary.replace("PRIMARY", "edge-primary-0.dns.svc"),
            &["dns-syntax zones.yaml:12"],
        ),
        (
            "    };\n",
            &secondary.replace("PRIMARY", "192.0.2.1 port 53"),
            &[],
        ),
        (
            "    };\n",
            &secondary
                .replace("PRIMARY", "::1")
                .replace("other", "Example"),
            &["dns-duplicate-zone zones.yaml:12"],
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy("fixtures/example/dns", "");
        sandbox.edit("zones.yaml", old, new);
        assert_eq!(sandbox.findings(&[]), expected, "{new}");
    }
}

#[test]
fn a_policy_that_no_hand_written_zone_names_signs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/example/dns", "");
    sandbox.edit(
        "edge.yaml",
        "spec:\n",
        "spec:\n  global: {dnssec: {signing: {enabled: true}}}\n",
    );
    assert_eq!(rules(&sandbox, &[]), ["warning dns-not-signed"]);
}

#[test]
fn a_kind_that_cannot_be_compiled_is_named() {
    let sandbox = example();
    sandbox.write("more.yaml", record("HTTPS", "web", "{name: a}"));
    assert_eq!(rules(&sandbox, &[]), ["warning dns-not-compiled"]);
    sandbox.edit("more.yaml", "HTTPSRecord", "MXrecord");
    let result = sandbox.json(&["check"]);
    assert_eq!(result["findings"][0]["help"], "did you mean `MXRecord`?");
}

#[test]
fn the_dns_gate_fails_only_when_a_question_goes_unanswered_or_keys_change() {
    const SIGNED: &str = "spec:\n  global: {dnssec: {signing: {enabled: true, keysFrom: {secretRef: {name: bindy-keys}}}}}\n";
    const HOST: &str = "spec:\n  name: www\n";
    let sandbox = committed(example());
    sandbox.edit("servers.yaml", "spec:\n", SIGNED);
    sandbox.commit();
    for (file, old, new, status, said) in [
        ("example.yaml", "192.0.2.80", "192.0.2.81", 0, "192.0.2.81"),
        (
            "example.yaml",
            HOST,
            "spec:\n  name: ww\n",
            1,
            "- www.example.test. A",
        ),
        (
            "example.yaml",
            HOST,
            "spec:\n  name: '*'\n",
            0,
            "*.example.test. A",
        ),
        (
            "servers.yaml",
            "enabled: true",
            "enabled: false",
            1,
            "is no longer signed",
        ),
        (
            "servers.yaml",
            "bindy-keys",
            "bindy-other",
            1,
            "another Secret",
        ),
        (
            "servers.yaml",
            "name: ns3",
            "name: ns4",
            0,
            "Nameservers to prune",
        ),
    ] {
        sandbox.edit(file, old, new);
        let diff = sandbox.strew(&["diff", "HEAD", "--fail-on", "dns"]);
        diff.expect(status).prints(said);
        sandbox.git(&["checkout", "--quiet", "."]);
    }
}

#[test]
fn a_name_that_comes_to_hide_a_wildcard_is_a_lost_answer() {
    let sandbox = committed(example());
    sandbox.edit(
        "example.yaml",
        "spec:\n  name: www\n",
        "spec:\n  name: '*'\n",
    );
    sandbox.commit();
    let challenge = "name: _acme-challenge.till\n  text: [token]";
    sandbox.edit(
        "example.yaml",
        "name: \"@\"\n  text: [v=spf1 mx -all]",
        challenge,
    );
    let result = sandbox.json(&["diff", "HEAD"]);
    let lost = each(&result["answers"]).filter(|answer| answer["isLost"] == true);
    let names: Vec<_> = lost.map(|answer| text(&answer["name"])).collect();
    assert_eq!(names, ["example.test.", "till.example.test."]);
}

#[test]
fn settings_for_production_are_refused_at_their_line_and_named_where_the_operator_ignores_them() {
    let sandbox = example();
    for (setting, cause) in [
        ("shutdownDelay: 1500ms", "not whole seconds"),
        ("shutdownDelay: 2h", "not whole seconds"),
        ("resources: {request: {cpu: 1}}", "request"),
        ("resources: {requests: {cpu: 2}, limits: {cpu: 1}}", "limit"),
    ] {
        sandbox.write("strew.yaml", format!("bindy:\n  {setting}\n"));
        let refused = sandbox.strew(&["render"]).expect(2);
        refused.remarks("strew.yaml:2:").remarks(cause);
    }
    sandbox.write("strew.yaml", "bindy: {mode: operator, queryLog: false}");
    sandbox.strew(&["check"]).prints("without `bindy.queryLog`");
}

#[test]
fn data_that_only_named_can_judge_is_a_gap() {
    let sandbox = example();
    let record = "apiVersion: strew.dev/v1\nkind: Record\nmetadata: {name: here, namespace: dns, labels: {zone: example.test}}\n\
                  spec: {name: here, type: LOC, data: [52 22 23 N 4 53 32 E 2m]}\n";
    sandbox.write("here.yaml", record);
    sandbox
        .strew(&["render"])
        .expect(0)
        .prints("IN LOC 52 22 23 N");
    let gaps = sandbox.strew(&["check", "--fail-on-gaps"]).expect(1);
    gaps.prints("here.yaml:4").prints("LOC record");
}
