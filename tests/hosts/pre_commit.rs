//! The hooks, installed by pre-commit and run by `git commit`.

use std::process::Command;

use crate::manual::{URL, snippet};
use crate::objects::{CLUSTER, ZONED, assert_expanded, assert_zone_is_served};
use crate::source::{Builder, publish};
use crate::support::{Run, Sandbox, run};

const MEMBER: &str = "apiVersion: bindy.firestoned.io/v1beta1\nkind: Bind9Instance\nmetadata: {name: spare, namespace: dns}\n\
                      spec:\n  clusterRef: edge\n  role: secondary\n";

struct Desk {
    repository: Sandbox,
    home: Sandbox,
    builder: Option<Builder>,
}

impl Desk {
    /// The manual's configuration, changed by `adapt`, in a repository with these files already committed.
    fn new(
        builder: Option<Builder>,
        files: &[(&str, &str)],
        adapt: impl Fn(String) -> String,
    ) -> Self {
        let home = Sandbox::new();
        publish(&home, &home.path("strew"));
        let config = adapt(
            snippet("# .pre-commit-config.yaml\n")
                .replace(URL, home.path("strew").to_str().unwrap()),
        );
        let repository =
            Sandbox::repository(&[files, &[(".pre-commit-config.yaml", &config)]].concat());
        let desk = Self {
            repository,
            home,
            builder,
        };
        run(desk.command("pre-commit").arg("install"), "").expect(0);
        desk
    }

    /// Only `strew-system`, with these arguments.
    fn checking(files: &[(&str, &str)], arguments: &str) -> Self {
        Self::new(None, files, |config| {
            format!(
                "{}- id: strew-system\n        args: [{arguments}]\n",
                config.split_once("- id:").unwrap().0
            )
        })
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.repository.command(program);
        // pre-commit builds without the lock file. Offline, a new release of a dependency cannot change the result.
        command
            .env("PRE_COMMIT_HOME", self.home.path("cache"))
            .env("CARGO_NET_OFFLINE", "true")
            .env_remove("SKIP");
        if let Some(builder) = &self.builder {
            builder.equip(&self.home, &mut command);
        }
        command
    }

    fn commit(&self, flags: &[&str]) -> Run {
        run(
            self.command("git")
                .args(["commit", "--message", "change"])
                .args(flags),
            "",
        )
    }

    fn stage(&self, file: &str, text: &str) {
        self.repository.write(file, text);
        self.repository.git(&["add", file]);
    }

    /// A fault stops the commit, then a stale folder does, and the third try goes through with the right objects.
    fn goes_from_fault_to_commit(&self) {
        self.stage(
            "dns/edge.yaml",
            &CLUSTER.replace("maxSkew: 1", "maxSkew: 0"),
        );
        self.commit(&[])
            .expect(1)
            .says("error[bindy-invalid-max-skew]")
            .says("[dns/edge.yaml:12:20]");
        assert!(!self.repository.path("rendered").exists());

        self.stage("dns/edge.yaml", CLUSTER);
        self.commit(&[]).expect(1).says("rendered was out of date");
        self.commit(&[]).expect(1).says("rendered was out of date");
        self.repository.git(&["add", "rendered"]);
        self.commit(&[]).expect(0);
        assert_expanded(&self.committed_output(), &[]);
    }

    /// The rendered folder of the last commit, as one stream.
    fn committed_output(&self) -> String {
        let committed = |file: &String| {
            self.repository
                .git(&["show", &format!("HEAD:rendered/{file}")])
        };
        let mut files = self.repository.list("rendered");
        files.retain(|file| file.ends_with(".yaml"));
        Vec::from_iter(files.iter().map(committed)).join("---\n")
    }
}

#[test]
fn the_hooks_that_pre_commit_builds_stop_a_fault_and_keep_the_folder() {
    Desk::new(Some(Builder::wait()), &[], |config| {
        config.replace("-prebuilt", "")
    })
    .goes_from_fault_to_commit();
}

#[test]
fn the_system_hooks_stop_a_fault_and_keep_the_folder_and_empty_it() {
    let desk = Desk::new(None, &[], |config| {
        config
            .replace("-prebuilt", "-system")
            .replace("        args: [--out, rendered]\n", "")
    });
    desk.goes_from_fault_to_commit();

    desk.repository.git(&["rm", "--quiet", "dns/edge.yaml"]);
    desk.commit(&[]).expect(1).says("has no object");
    desk.stage(
        "dns.yaml",
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: dns}\n",
    );
    desk.commit(&[]).expect(1).says("rendered was out of date");
    desk.commit(&["--all"]).expect(0);
    assert_eq!(
        desk.repository.git(&["ls-files"]),
        ".pre-commit-config.yaml\ndns.yaml\nrendered/.strew-sources\n"
    );
}

#[test]
fn zones_are_compiled_on_request() {
    let desk = Desk::new(None, &[], |config| {
        let arguments = "rendered, --compile-zones, --no-sidecar]";
        config
            .replace("-prebuilt", "-system")
            .replace("rendered]", arguments)
    });
    desk.stage("dns.yaml", ZONED);
    desk.commit(&[]).expect(1).says("rendered was out of date");
    desk.repository.git(&["add", "rendered"]);
    desk.commit(&[]).expect(0);
    assert_zone_is_served(&desk.committed_output());
}

#[test]
fn a_commit_that_only_deletes_a_file_is_judged_by_what_it_breaks_elsewhere() {
    let desk = Desk::checking(
        &[("edge.yaml", CLUSTER), ("spare.yaml", MEMBER)],
        "--fail-on, warning",
    );
    desk.commit(&["--allow-empty"]).expect(0).says("Passed");
    desk.repository.git(&["rm", "--quiet", "edge.yaml"]);
    desk.commit(&[])
        .expect(1)
        .says("bindy-unresolved-cluster")
        .says("[spare.yaml:5:15]");
}

#[test]
fn only_what_is_staged_counts() {
    let (desk, faulty) = (
        Desk::checking(&[], ""),
        CLUSTER.replace("maxSkew: 1", "maxSkew: 0"),
    );
    desk.stage("edge.yaml", &faulty);
    desk.repository.write("edge.yaml", CLUSTER);
    desk.commit(&[]).expect(1).says("[edge.yaml:12:20]");

    desk.stage("edge.yaml", CLUSTER);
    desk.repository.write("edge.yaml", &faulty);
    desk.repository.write("untracked.yaml", &faulty);
    desk.commit(&[]).expect(0).says("Passed");

    // Each of these commits from an index of its own.
    desk.commit(&["--all"]).expect(1).says("[edge.yaml:12:20]");
    desk.commit(&["edge.yaml"])
        .expect(1)
        .says("[edge.yaml:12:20]");
}

#[test]
fn a_commit_of_any_file_that_a_build_reads_is_judged_by_what_the_index_builds() {
    let template = r#"apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: main}]
      topologySpreadConstraints:
      - maxSkew: {{ .Values.skew }}
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: {{ include "app" . }}}}
"#;
    let relabel = "resources: [web.yaml]
configMapGenerator: [{name: names, envs: [names.env]}]
replacements:
- source: {kind: ConfigMap, fieldPath: data.APP}
  targets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.topologySpreadConstraints.0.labelSelector.matchLabels.app]}]
";
    let plain = template
        .replace("{{ .Values.skew }}", "1")
        .replace(r#"{{ include "app" . }}"#, "web");
    let files = [
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        ),
        ("chart/values.yaml", "skew: 1\n"),
        (
            "chart/templates/_names.tpl",
            r#"{{ define "app" }}web{{ end }}"#,
        ),
        ("chart/templates/web.yaml", template),
        ("overlay/kustomization.yaml", relabel),
        ("overlay/names.env", "APP=web\n"),
        ("overlay/web.yaml", &plain),
    ];
    let desk = Desk::checking(&files, "");
    for (file, right, wrong) in [
        ("chart/values.yaml", "1", "0"),
        ("chart/templates/_names.tpl", "web", "old"),
        ("overlay/names.env", "web", "old"),
        ("overlay/kustomization.yaml", "data.APP", "kind"),
    ] {
        let text = desk.repository.read(file);
        desk.stage(file, &text.replace(right, wrong));
        desk.repository.write(file, &text);
        desk.commit(&[]).expect(1).says("error[spread-");
        desk.stage(file, &text);
    }
    desk.commit(&["--allow-empty"]).expect(0);
}
