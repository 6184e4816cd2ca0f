//! Findings in what real kustomize and Helm build, at the line that a person must change.

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Sandbox, each, pick, text};

const ZONE: &str = "topology.kubernetes.io/zone";
const UNREACHED: &str = "build-setting-reaches-no-pod";

const BASE: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: main, image: web}]
";

const TEMPLATE: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels:
        app: web
    spec:
      containers: [{name: main, image: web}]
      {{- with .Values.spread }}
      topologySpreadConstraints:
        {{- toYaml . | nindent 8 }}
      {{- else }}
";

/// A constraint in block YAML, with the line that a finding must name marked `# here`.
#[derive(Clone, Copy, PartialEq)]
enum Constraint {
    Sound,
    WrongLabel,
    NoSkew,
}

impl Constraint {
    fn rule(self) -> &'static str {
        match self {
            Self::WrongLabel => "spread-selector-misses-own-pods",
            _ => "spread-invalid-constraint",
        }
    }

    fn lines(self, indent: usize, is_marked: bool) -> String {
        let mark = if is_marked { " # here" } else { "" };
        let (skew, label) = match self {
            Self::Sound => ("1".into(), "web".into()),
            Self::WrongLabel => ("1".into(), format!("wbe{mark}")),
            Self::NoSkew => (format!("0{mark}"), "web".into()),
        };
        let text = format!(
            "- maxSkew: {skew}\n  topologyKey: {ZONE}\n  whenUnsatisfiable: DoNotSchedule\n  labelSelector:\n    matchLabels:\n      app: {label}"
        );
        text.lines()
            .map(|line| format!("{}{line}\n", " ".repeat(indent)))
            .collect()
    }
}

/// What each of `count` layers writes. The last that writes has the fault, and earlier ones may have the very same.
fn plant(random: &mut Rng, count: usize) -> (Constraint, usize, Vec<Option<Constraint>>) {
    let fault = pick(random, &[Constraint::WrongLabel, Constraint::NoSkew]);
    let at = random.usize(..count);
    let mut layers: Vec<_> = (0..at)
        .map(|_| pick(random, &[None, Some(Constraint::Sound), Some(fault)]))
        .collect();
    layers.push(Some(fault));
    layers.resize(count, None);
    (fault, at, layers)
}

/// `rule file:line`, for each line that is marked.
fn marked(sandbox: &Sandbox, rule: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(sandbox.path(""))
        .into_iter()
        .map(Result::unwrap)
    {
        let name = entry
            .path()
            .strip_prefix(sandbox.path(""))
            .unwrap()
            .display()
            .to_string();
        if name.ends_with(".yaml") {
            let file = sandbox.read(&name);
            let lines = file
                .lines()
                .zip(1..)
                .filter(|(line, _)| line.ends_with("# here"));
            found.extend(lines.map(|(_, number)| format!("{rule} {name}:{number}")));
        }
    }
    found
}

fn merge_patch(constraint: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  template:\n    spec:\n      topologySpreadConstraints:\n{constraint}"
    )
}

fn write_overlay(sandbox: &Sandbox, level: usize, constraint: Option<String>, random: &mut Rng) {
    let mut kustomization = format!("resources: [../{}]\nnameSuffix: -n{level}\n", level - 1);
    let indented = |text: &str| {
        text.lines()
            .map(|line| format!("      {line}\n"))
            .collect::<String>()
    };
    if let Some(constraint) = constraint {
        let operation = format!(
            "- op: add\n  path: /spec/template/spec/topologySpreadConstraints\n  value:\n{constraint}"
        );
        let patch = if random.bool() {
            merge_patch(&constraint)
        } else {
            operation
        };
        kustomization += "patches:\n  - target: {kind: Deployment}\n";
        if random.bool() {
            kustomization += &format!("    patch: |\n{}", indented(&patch));
        } else {
            kustomization += "    path: patch.yaml\n";
            sandbox.write(&format!("{level}/patch.yaml"), patch);
        }
    }
    sandbox.write(&format!("{level}/kustomization.yaml"), kustomization);
}

#[test]
fn a_fault_in_any_layer_of_an_overlay_is_found_at_its_line() {
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let (fault, at, layers) = plant(&mut random, 4);
        let lines = |level: usize| layers[level].map(|constraint| constraint.lines(8, level == at));
        let sandbox = Sandbox::with(&[("0/kustomization.yaml", "resources: [web.yaml]")]);
        let own = lines(0).map(|lines| format!("      topologySpreadConstraints:\n{lines}"));
        sandbox.write("0/web.yaml", BASE.to_owned() + &own.unwrap_or_default());
        for level in 1..layers.len() {
            write_overlay(&sandbox, level, lines(level), &mut random);
        }
        assert_eq!(
            sandbox.findings(&[]),
            marked(&sandbox, fault.rule()),
            "seed {seed}"
        );
    }
}

fn chart(own: &str) -> Sandbox {
    Sandbox::with(&[
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0",
        ),
        (
            "chart/templates/web.yaml",
            &format!("{TEMPLATE}      topologySpreadConstraints:\n{own}      {{{{- end }}}}\n"),
        ),
        (
            "strew.yaml",
            "build: {releases: [{name: web, chart: chart, values: [all.yaml, prod.yaml]}]}",
        ),
        ("all.yaml", "{}"),
        ("prod.yaml", "{}"),
    ])
}

#[test]
fn a_fault_in_any_layer_of_a_release_is_found_at_its_line() {
    for seed in 0..16 {
        let (fault, at, layers) = plant(&mut Rng::with_seed(seed), 4);
        let sandbox = chart(&layers[0].unwrap_or(Constraint::Sound).lines(8, at == 0));
        for (file, level) in ["chart/values.yaml", "all.yaml", "prod.yaml"]
            .into_iter()
            .zip(1..)
        {
            let spread = layers[level]
                .map(|constraint| format!("spread:\n{}", constraint.lines(2, level == at)));
            // The same values under another key are no writer.
            sandbox.write(
                file,
                spread.unwrap_or_default() + "unused: {app: wbe, maxSkew: 0}\n",
            );
        }
        assert_eq!(
            sandbox.findings(&[]),
            marked(&sandbox, fault.rule()),
            "seed {seed}"
        );
    }
}

fn shared_base(constraint: &str) -> Sandbox {
    Sandbox::with(&[
        (
            "base/web.yaml",
            &format!("{BASE}      topologySpreadConstraints:\n{constraint}"),
        ),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        (
            "dev/kustomization.yaml",
            "resources: [../base]\nnamePrefix: dev-",
        ),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\nnamePrefix: prod-",
        ),
    ])
}

#[test]
fn a_fault_that_builds_share_is_one_finding_that_names_them() {
    let sandbox = shared_base(&Constraint::WrongLabel.lines(8, true));
    let result = sandbox.json(&["check"]);
    let [finding] = &Vec::from_iter(each(&result["findings"]))[..] else {
        panic!("{result}");
    };
    assert_eq!(
        Vec::from_iter(each(&finding["targets"]).map(text)),
        ["dev", "prod"]
    );
    assert_eq!(
        (&finding["target"], &finding["approximate"]),
        (&Value::Null, &Value::Bool(false))
    );
    let labels = &finding["related"][0];
    assert_eq!(
        (text(&labels["file"]), labels["line"].as_u64()),
        ("base/web.yaml", Some(10))
    );
}

#[test]
fn a_comment_on_the_traced_line_suppresses_and_a_fix_lands_there() {
    let sandbox = shared_base(&Constraint::WrongLabel.lines(8, true));
    sandbox.edit(
        "base/web.yaml",
        "# here",
        "# strew: ignore spread-selector-misses-own-pods",
    );
    assert_eq!(sandbox.findings(&[]), [""; 0]);

    let sandbox = shared_base(&Constraint::WrongLabel.lines(8, false));
    sandbox.strew(&["check", "--fix"]).expect(0);
    assert!(
        sandbox
            .read("base/web.yaml")
            .ends_with(&Constraint::Sound.lines(8, false))
    );
}

#[test]
fn a_label_that_an_overlay_sets_is_the_other_side_of_the_mistake() {
    let sandbox = shared_base(&Constraint::Sound.lines(8, false));
    sandbox.write("prod/kustomization.yaml", "resources: [../base]\nlabels:\n  - includeTemplates: true\n    pairs:\n      app: prod-web\n");
    let result = sandbox.json(&["check"]);
    let finding = each(&result["findings"])
        .find(|it| it["rule"] == "spread-selector-misses-own-pods")
        .unwrap();
    let label = &finding["related"][0];
    assert_eq!(
        (text(&label["file"]), label["line"].as_u64()),
        ("prod/kustomization.yaml", Some(5))
    );
}

#[test]
fn a_constraint_that_kustomize_drops_reaches_no_pod() {
    let sandbox = shared_base(&Constraint::Sound.lines(8, false));
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [../base]\npatches: [{path: patch.yaml}]",
    );
    sandbox.write(
        "prod/patch.yaml",
        merge_patch(&format!(
            "        - {{topologyKey: {ZONE}, maxSkew: 2}} # here\n"
        )),
    );
    assert_eq!(sandbox.findings(&[]), marked(&sandbox, UNREACHED));
    sandbox.edit(
        "prod/patch.yaml",
        "maxSkew: 2",
        "maxSkew: 2, whenUnsatisfiable: DoNotSchedule",
    );
    assert_eq!(sandbox.findings(&[]), [""; 0]);
}

#[test]
fn values_that_the_chart_does_not_read_reach_no_pod() {
    let soft = Constraint::Sound
        .lines(4, false)
        .replace("DoNotSchedule", "ScheduleAnyway");
    let sandbox = chart(&Constraint::Sound.lines(8, false));
    sandbox.write(
        "prod.yaml",
        format!("worker:\n  topologySpreadConstraints: # here\n{soft}"),
    );
    assert_eq!(sandbox.findings(&[]), marked(&sandbox, UNREACHED));

    sandbox.edit("prod.yaml", "worker:\n", "worker:\n  enabled: false\n");
    assert_eq!(sandbox.findings(&[]), [""; 0]);

    sandbox.write("all.yaml", format!("spread:\n{soft}"));
    sandbox.write("prod.yaml", "spread: []");
    assert_eq!(sandbox.findings(&[]), [""; 0]);
}

#[test]
fn only_later_values_of_the_same_key_excuse_a_setting() {
    let sandbox = chart(&Constraint::Sound.lines(8, false));
    let soft = Constraint::Sound
        .lines(4, false)
        .replace("DoNotSchedule", "ScheduleAnyway");
    sandbox.write(
        "all.yaml",
        format!("worker:\n  topologySpreadConstraints: # here\n{soft}"),
    );
    for unrelated in [
        "metrics: {enabled: false}",
        "cron: {topologySpreadConstraints: []}",
    ] {
        sandbox.write("prod.yaml", unrelated);
        assert_eq!(
            sandbox.findings(&[]),
            marked(&sandbox, UNREACHED),
            "{unrelated}"
        );
    }
    sandbox.write("prod.yaml", "worker: {enabled: false}");
    assert_eq!(sandbox.findings(&[]), [""; 0]);
    sandbox
        .strew(&["check", "--pedantic"])
        .says(&format!("note[{UNREACHED}]"));

    sandbox.write("prod.yaml", "worker: null");
    assert!(
        !sandbox
            .strew(&["check", "--pedantic"])
            .stdout
            .contains(UNREACHED)
    );
}

#[test]
fn of_two_equal_settings_the_one_that_the_chart_ignores_is_found() {
    let sandbox = chart(&Constraint::Sound.lines(8, false));
    let rule = Constraint::Sound.lines(2, false);
    sandbox.write(
        "prod.yaml",
        format!("spread:\n{rule}workerSpread: # here\n{rule}"),
    );
    assert_eq!(sandbox.findings(&[]), marked(&sandbox, UNREACHED));
}

#[test]
fn a_budget_is_not_excused_by_another_in_the_same_release() {
    let sandbox = chart(&Constraint::Sound.lines(8, false));
    sandbox.write(
        "chart/templates/budget.yaml",
        "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec:\n  maxUnavailable: {{ .Values.pdb.maxUnavailable }}\n  selector: {matchLabels: {app: web}}\n",
    );
    sandbox.write(
        "prod.yaml",
        "pdb: {maxUnavailable: 1}\nworker:\n  pdb: # here\n    maxUnavailable: 1\n",
    );
    assert_eq!(sandbox.findings(&[]), marked(&sandbox, UNREACHED));
}

#[test]
fn a_budget_that_is_rendered_is_no_warning() {
    let sandbox = chart(&Constraint::Sound.lines(8, false));
    sandbox.write(
        "chart/templates/budget.yaml",
        "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec:\n  maxUnavailable: {{ .Values.pdb.maxUnavailable | default 1 }}\n  selector: {matchLabels: {app: web}}\n",
    );
    sandbox.write("prod.yaml", "---\npdb:\n  maxUnavailable: 1\n");
    assert!(
        !sandbox
            .strew(&["check", "--pedantic"])
            .stdout
            .contains(UNREACHED)
    );

    sandbox.write("prod.yaml", "pdb:\n  enabled: true\n  minAvailable: 1\n");
    assert_eq!(sandbox.findings(&[]), [""; 0]);
    sandbox
        .strew(&["check", "--pedantic"])
        .says("with another count");
}

#[test]
fn a_patch_that_a_later_one_overrides_is_at_most_a_note() {
    let sandbox = shared_base(&Constraint::Sound.lines(8, false));
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [../base]\npatches: [{path: 2.yaml}, {path: 3.yaml}]",
    );
    for skew in ["2", "3"] {
        let constraint = Constraint::Sound
            .lines(8, false)
            .replace("maxSkew: 1", &format!("maxSkew: {skew}"));
        sandbox.write(&format!("prod/{skew}.yaml"), merge_patch(&constraint));
    }
    assert_eq!(sandbox.findings(&[]), [""; 0]);
    sandbox
        .strew(&["check", "--pedantic"])
        .says("a later layer may replace this");
}

#[test]
fn a_string_for_tpl_is_traced_to_its_line() {
    let template = format!(
        "{BASE}      topologySpreadConstraints:\n        {{{{- tpl .Values.spread . | nindent 8 }}}}\n"
    );
    let sandbox = chart_with(&[("web.yaml", &template)]);
    let rule = Constraint::WrongLabel.rule();
    let selecting = |label: &str| {
        let lines = Constraint::WrongLabel.lines(2, true).replace("wbe", label);
        format!("spread: |\n  {{{{- if true }}}}\n{lines}  {{{{- end }}}}\n")
    };
    for label in ["wbe", "{{ .Chart.Name }}-old", "'{{ .Release.Namespace }}'"] {
        sandbox.write(
            "chart/values.yaml",
            selecting(label) + "unused: {app: wbe}\n",
        );
        assert_eq!(sandbox.findings(&[]), marked(&sandbox, rule), "{label}");
        assert_eq!(
            sandbox.json(&["check"])["findings"][0]["approximate"],
            false
        );
    }
    let through = selecting("{{ .Values.team }}").replace(" # here", "");
    sandbox.write("chart/values.yaml", through + "team: wbe # here\n");
    assert_eq!(sandbox.findings(&[]), marked(&sandbox, rule));
}

#[test]
fn values_in_a_chart_that_no_release_uses_are_a_gap() {
    let sandbox = chart(&Constraint::Sound.lines(8, false));
    sandbox.write(
        "chart/values-prod.yaml",
        format!("spread:\n{}", Constraint::WrongLabel.lines(2, false)),
    );
    let gaps = &sandbox.json(&["check"])["coverage"]["gaps"];
    assert_eq!(
        Vec::from_iter(each(gaps).map(|gap| text(&gap["file"]))),
        ["chart/values-prod.yaml"]
    );
}

#[test]
fn a_value_that_no_line_holds_is_said_to_be_placed_approximately() {
    let selector = r#"dict (print "kubernetes.io/" "arch") (print "x86" "_64")"#;
    let spec = format!(r#"dict (print "node" "Selector") ({selector}) | toJson"#);
    let pod =
        format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec: {{{{ {spec} }}}}\n");
    let sandbox = Sandbox::with(&[
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        ),
        ("chart/templates/pod.yaml", &pod),
    ]);
    sandbox
        .strew(&["check"])
        .expect(1)
        .prints("this place is approximate");
    assert_eq!(sandbox.json(&["check"])["findings"][0]["approximate"], true);
}

fn chart_with(templates: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(&[(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    )]);
    for (name, template) in templates {
        sandbox.write(&format!("chart/templates/{name}"), template);
    }
    sandbox
}

#[test]
fn templates_that_print_only_comments_do_not_lose_the_trace() {
    let sandbox = chart_with(&[("web.yaml", &format!("{TEMPLATE}      {{{{- end }}}}\n"))]);
    let fault = Constraint::WrongLabel;
    sandbox.write(
        "chart/values.yaml",
        format!("spread:\n{}", fault.lines(2, true)),
    );
    for number in 0..40 {
        sandbox.write(&format!("chart/templates/off-{number}.yaml"), "# Off.\n");
    }
    assert_eq!(sandbox.findings(&[]), marked(&sandbox, fault.rule()));
}

#[test]
fn a_map_from_a_helper_is_shown_in_the_template_that_includes_it() {
    let helpers = "{{/*\nThe labels.\n*/}}\n{{- define \"labels\" -}}\napp: {{ .Release.Name }}\n{{- end }}\n";
    let service = "apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  ports: [{port: 80, targetPort: 8080}]
  selector: # here
    {{- include \"labels\" . | nindent 4 }}
";
    let worker = BASE
        .replace("name: web", "name: worker")
        .replace("image: web", "image: worker");
    let server = BASE.replace("image: web", "image: web, ports: [{containerPort: 8080}]");
    let sandbox = chart_with(&[
        ("_helpers.tpl", helpers),
        ("service.yaml", service),
        ("server.yaml", &server),
        ("worker.yaml", &worker),
    ]);
    assert_eq!(
        sandbox.findings(&[]),
        marked(&sandbox, "service-selects-sibling")
    );
}

#[test]
fn a_key_that_no_layer_writes_is_shown_in_the_template() {
    let pod = "apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers: [{name: main, image: web}]
  affinity: # here
    {{- dict \"Values\" .Values | toYaml | nindent 4 }}
";
    let sandbox = chart_with(&[("pod.yaml", pod)]);
    sandbox.write("chart/values.yaml", "size: large\n");
    assert_eq!(
        sandbox.findings(&[]),
        marked(&sandbox, "affinity-wrong-level")
    );
}

#[test]
fn the_wrong_map_under_affinity_is_one_finding_in_the_template() {
    let template = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers: [{name: web, image: web}]\n  \
                    affinity:\n    {{- toYaml $ | nindent 4 }}\n";
    let sandbox = Sandbox::repository(&[
        (
            "web/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        ),
        ("web/values.yaml", "image: {name: web}\n"),
        ("web/values-prod.yaml", "image: {name: shop}\nsize: large\n"),
        ("web/templates/pod.yaml", template),
    ]);
    assert_eq!(
        sandbox.findings(&[]),
        ["affinity-wrong-level web/templates/pod.yaml:7"]
    );
}

#[test]
fn a_build_that_fails_on_its_values_is_a_gap_in_those_values() {
    let sandbox = Sandbox::repository(&[("README.md", "")]);
    sandbox.chart("web", "");
    sandbox.write("web/values.yaml", "size: 1\nselected: a: b\n");
    assert_eq!(
        sandbox.builds(&[]),
        ["web: unbuilt, build-failed web/values.yaml:2"]
    );
}
