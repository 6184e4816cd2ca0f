//! Placement in a chart of the repository's own that no build renders.

use super::{NEWER, sandbox};
use crate::support::{Sandbox, each, text};

const BUDGET: &str = "{{ if .Values.budget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
{{ end }}
";

fn gaps(sandbox: &Sandbox) -> Vec<String> {
    let result = sandbox.json(&["check"]);
    let gaps = each(&result["coverage"]["gaps"]);
    gaps.map(|gap| format!("{}:{}", text(&gap["file"]), gap["line"]))
        .collect()
}

#[test]
fn a_template_that_is_off_in_every_build_is_a_gap_that_hides_no_pod() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("web", "");
    sandbox.write("web/templates/budget.yaml", BUDGET);
    assert_eq!(gaps(&sandbox), ["web/templates/budget.yaml:3"]);
    let survive = ["spread", "--zones=a,b,c", "--survive=2"];
    sandbox.strew(&survive).expect(0);
    sandbox.write("web/ci/all-values.yaml", "budget: true\n");
    assert!(gaps(&sandbox).is_empty());
}

#[test]
fn a_subchart_and_a_comment_are_no_gap() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("web", "");
    sandbox.chart("web/charts/db", "");
    sandbox.write("web/charts/db/templates/budget.yaml", BUDGET);
    sandbox.write("web/templates/_help.tpl", "{{/*\ntopologyKey: rack\n*/}}\n");
    assert!(gaps(&sandbox).is_empty());
}

#[test]
fn a_default_that_no_build_uses_is_a_gap_unless_later_values_replace_it() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("web", "");
    let worker = "worker:\n  topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname}]\n";
    sandbox.write("web/values.yaml", format!("selected: web\n{worker}"));
    assert_eq!(gaps(&sandbox), ["web/values.yaml:3"]);
    sandbox.write("prod.yaml", "worker: {topologySpreadConstraints: []}\n");
    let releases = "build: {releases: [{name: web, chart: web, values: [prod.yaml]}]}\n";
    sandbox.write("strew.yaml", releases);
    assert!(gaps(&sandbox).is_empty());
}
