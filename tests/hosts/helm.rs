//! Helm 3 by flag and Helm 4 by plugin.

use crate::manual::{paste, snippet};
use crate::objects::{
    ZONED, assert_expanded, assert_quotes_bad_skew, assert_zone_is_served, refused, titles,
};
use crate::support::{Run, Sandbox, parse};

const DNS_ZONE: &str = "\
apiVersion: bindy.firestoned.io/v1beta1
kind: DNSZone
metadata: {name: example}
spec:
  zoneName: example.test
  soaRecord:
    primaryNs: ns.other.test.
    adminEmail: admin.other.test.
    serial: 1
    refresh: 3600
    retry: 600
    expire: 604800
    negativeTtl: 300
";

/// A chart beside a clone of strew, and one version of Helm.
struct Desk {
    sandbox: Sandbox,
    version: u8,
}

impl Desk {
    fn new(version: u8) -> Self {
        let desk = Self {
            sandbox: Sandbox::new(),
            version,
        };
        desk.sandbox.copy("fixtures/hosts/chart", "chart");
        desk.paste("helm version --short")
            .expect(0)
            .says(&format!("v{version}."));
        if version == 4 {
            desk.sandbox
                .copy("integrations/helm", "strew/integrations/helm");
            desk.paste(&snippet("# Helm 4, once\n")).expect(0);
        }
        desk
    }

    fn paste(&self, script: &str) -> Run {
        let alias = if self.version == 3 {
            "helm() { helm3 \"$@\"; }\n"
        } else {
            ""
        };
        let home = self.sandbox.path("helm").display().to_string();
        let homes = ["HELM_DATA_HOME", "HELM_CONFIG_HOME", "HELM_CACHE_HOME"]
            .map(|name| (name, home.as_str()));
        paste(
            &self.sandbox,
            &format!("unset HELM_PLUGINS\n{alias}{script}"),
            &homes,
        )
    }

    fn command(&self, flags: &str) -> String {
        format!(
            "{} {flags}",
            snippet(&format!("# Helm {}\n", self.version)).trim_end()
        )
    }

    fn template(&self, flags: &str) -> Run {
        self.paste(&self.command(flags))
    }
}

#[test]
fn helm_3_fails_at_the_faulty_line_and_expands_once_mended() {
    let desk = Desk::new(3);
    let failed =
        refused(desk.template("--set maxSkew=0")).says("(from dns/templates/cluster.yaml)");
    assert_quotes_bad_skew(&failed.stderr);
    let mended = desk
        .template("")
        .expect(0)
        .says("# Zones are added through the sidecar.");
    assert_expanded(&mended.stdout, &["ConfigMap/edge-zones"]);
}

#[test]
fn helm_4_fails_at_the_faulty_line_in_the_report_and_expands_once_mended() {
    let desk = Desk::new(4);
    refused(desk.template("--set maxSkew=0"));
    let report = desk.sandbox.read("strew-report.txt");
    assert_quotes_bad_skew(&report);
    assert!(
        report.contains("(from dns/templates/cluster.yaml)"),
        "{report}"
    );

    let mended = desk.template("").expect(0).stdout;
    assert_expanded(&mended, &["ConfigMap/edge-zones"]);
    assert!(!mended.contains("postrender"), "{mended}");
    assert!(!desk.sandbox.read("strew-report.txt").contains("error"));
}

#[test]
fn helm_4_shows_a_failure_on_the_terminal() {
    let desk = Desk::new(4);
    desk.sandbox
        .write("template.sh", desk.command("--set maxSkew=0 2>/dev/null"));
    let seen = desk
        .paste("script --quiet --return --command 'bash template.sh' /dev/null")
        .expect(1);
    assert_quotes_bad_skew(&seen.stdout);
}

#[test]
fn show_only_lists_generated_objects_under_their_template() {
    for desk in [3, 4].map(Desk::new) {
        assert_expanded(
            &desk
                .template("--show-only templates/cluster.yaml")
                .expect(0)
                .stdout,
            &[],
        );
        assert_eq!(
            titles(
                &desk
                    .template("--show-only templates/zones.yaml")
                    .expect(0)
                    .stdout
            ),
            ["ConfigMap/edge-zones"]
        );
    }
}

#[test]
fn the_namespace_is_left_to_helm() {
    for desk in [3, 4].map(Desk::new) {
        let objects = parse(
            &desk
                .template("--namespace dns --post-renderer-args=--namespace=dns")
                .expect(0)
                .stdout,
        );
        assert_eq!(objects.len(), 10);
        assert!(
            objects
                .iter()
                .all(|object| object["metadata"]["namespace"].is_null())
        );
    }
}

#[test]
fn a_chart_for_the_operator_is_refused_until_the_mode_is_stated() {
    for desk in [3, 4].map(Desk::new) {
        desk.sandbox.write("chart/templates/zone.yaml", DNS_ZONE);
        refused(desk.template(""));
        let kept = desk
            .template("--post-renderer-args=--bindy=operator")
            .expect(0)
            .stdout;
        assert_eq!(
            titles(&kept),
            [
                "Bind9Cluster/edge",
                "ConfigMap/edge-zones",
                "DNSZone/example"
            ]
        );
    }
}

#[test]
fn zones_are_compiled_on_request() {
    for desk in [3, 4].map(Desk::new) {
        desk.sandbox.write("chart/templates/cluster.yaml", ZONED);
        let flags = "--post-renderer-args=--compile-zones --post-renderer-args=--no-sidecar";
        assert_zone_is_served(&desk.template(flags).expect(0).stdout);
    }
}

#[test]
fn a_pipe_shows_the_findings_at_their_line_of_the_output() {
    for desk in [3, 4].map(Desk::new) {
        let pipe = snippet("# Helm 3 or 4, to see the findings\n");
        desk.paste(&pipe).expect(0).says("No findings");
        desk.sandbox
            .edit("chart/values.yaml", "maxSkew: 1", "maxSkew: 0");
        let line = assert_quotes_bad_skew(&desk.paste(&pipe).expect(1).stdout);
        let plain = desk.paste("helm template dns ./chart").expect(0).stdout;
        assert_eq!(
            plain.lines().nth(line - 1).map(str::trim),
            Some("maxSkew: 0")
        );
    }
}

#[test]
fn the_plugin_has_the_version_of_the_crate() {
    let listed = Desk::new(4).paste("helm plugin list").expect(0).stdout;
    let row: Vec<_> = listed
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .take(3)
        .collect();
    assert_eq!(row, ["strew", env!("CARGO_PKG_VERSION"), "postrenderer/v1"]);
}

#[test]
fn init_offers_a_release_for_a_chart_that_asks_for_values() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.chart("charts/web", "");
    sandbox.edit(
        "charts/web/templates/all.yaml",
        "{{ .Values.selected }}",
        "{{ required \"give a label\" .Values.label }}",
    );
    sandbox.strew(&["init"]).expect(0);
    let written = sandbox.read("strew.yaml");
    let (_, offered) = written.split_once("capitals.\n").unwrap();
    let (offered, _) = offered.split_once("\n\n").unwrap();
    let filled = offered.replace("# ", "").replace("NAME", "web");
    sandbox.write("strew.yaml", filled.replace("KEY: VALUE", "label: web"));
    sandbox.strew(&["check", "--fail-on-gaps"]).expect(0);
}
