//! `check --fix`.

use crate::objects::OPEN_POLICY;
use crate::support::{Sandbox, each, project};

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(project(&format!("fixtures/spread/{name}.yaml"))).unwrap()
}

/// How many findings `check` says that `--fix` can mend.
pub fn offers(sandbox: &Sandbox) -> usize {
    each(&sandbox.json(&["check"])["findings"])
        .filter(|finding| finding["fixable"] == true)
        .count()
}

#[test]
fn only_the_faulty_bytes_change() {
    for (name, old, new) in [
        (
            "selector-matches-nothing",
            "{app: staging-atlas-tiles}",
            "{app: tiles}",
        ),
        (
            "misspelt-key",
            "Key: topology.kubernetes.io/hostname",
            "Key: kubernetes.io/hostname",
        ),
        (
            "deprecated-key",
            "Key: failure-domain.beta.kubernetes.io/zone",
            "Key: topology.kubernetes.io/zone",
        ),
        (
            "empty-selector",
            "labelSelector: {}",
            "labelSelector:\n            matchLabels:\n              app: parcel",
        ),
        (
            "siblings-template-hash",
            "          matchLabelKeys: [pod-template-hash]\n",
            "",
        ),
    ] {
        // kubectl reads only the first document of a file whose lines end in CR alone.
        let endings = if fixture(name).contains("\n---") {
            2
        } else {
            3
        };
        for ending in ["\n", "\r\n", "\r"].into_iter().take(endings) {
            let sandbox = Sandbox::with(&[("app.yaml", &fixture(name).replace('\n', ending))]);
            sandbox
                .strew(&["check", "--fix"])
                .expect(0)
                .prints("No findings");
            assert_eq!(
                sandbox.read("app.yaml"),
                fixture(name).replace(old, new).replace('\n', ending)
            );
            assert_eq!(sandbox.list("."), ["app.yaml"]);
        }
    }
}

#[test]
fn the_encoding_is_kept() {
    let utf16 = |text: &str| {
        Vec::from_iter(
            format!("\u{FEFF}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let (sandbox, text) = (Sandbox::new(), fixture("selector-matches-nothing"));
    sandbox.write("app.yaml", utf16(&text));
    sandbox.strew(&["check", "--fix"]).expect(0);
    assert_eq!(
        std::fs::read(sandbox.path("app.yaml")).unwrap(),
        utf16(&text.replace("{app: staging-atlas-tiles}", "{app: tiles}"))
    );
}

#[test]
fn the_diff_shows_the_fix_and_writes_nothing() {
    let sandbox = Sandbox::with(&[("app.yaml", &fixture("no-selector"))]);
    sandbox
        .strew(&["check", "--fix", "--diff"])
        .expect(1)
        .prints("--- a/app.yaml")
        .prints("+              app: ledger");
    assert_eq!(sandbox.read("app.yaml"), fixture("no-selector"));
}

#[test]
fn a_policy_is_never_edited() {
    let policy = OPEN_POLICY.replace(
        "example\n",
        "example\n      claims: {workflow: x, ref: main}\n  tokenTTL: {max: 5m}\n",
    );
    let policy = policy.replace("matchLabels", "matchLables");
    let sandbox = Sandbox::with(&[("policy.yaml", &policy)]);
    sandbox
        .strew(&["check", "--fix"])
        .expect(1)
        .remarks("fixed 0 findings");
    assert_eq!(sandbox.read("policy.yaml"), policy);
}

#[test]
fn a_value_that_an_alias_shares_is_left() {
    let shared = fixture("selector-matches-nothing").replace("{app: staging", "&it {app: staging")
        + "other: *it\n";
    let sandbox = Sandbox::with(&[("app.yaml", &shared)]);
    assert_eq!(offers(&sandbox), 0);
    sandbox
        .strew(&["check", "--fix"])
        .expect(1)
        .remarks("left 1 finding");
    assert_eq!(sandbox.read("app.yaml"), shared);
}

#[test]
fn only_the_work_tree_can_be_fixed() {
    let sandbox = Sandbox::repository(&[("app.yaml", &fixture("no-selector"))]);
    for source in ["--staged", "--rev=HEAD", "-"] {
        sandbox.strew(&["check", "--fix", source]).expect(2);
    }
    assert_eq!(sandbox.read("app.yaml"), fixture("no-selector"));
}

#[test]
fn new_lines_end_as_their_neighbours_do() {
    let plain = Sandbox::with(&[("app.yaml", &fixture("no-selector"))]);
    let mixed = Sandbox::with(&[(
        "app.yaml",
        &format!("# pasted\r\n{}", fixture("no-selector")),
    )]);
    for sandbox in [&plain, &mixed] {
        sandbox
            .strew(&["check", "--fix"])
            .expect(0)
            .remarks("fixed 1 finding");
    }
    assert_eq!(
        mixed.read("app.yaml"),
        format!("# pasted\r\n{}", plain.read("app.yaml"))
    );
}

/// Six Pods under a rule with no selector.
fn unselected(name: &str, when_unsatisfiable: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, namespace: shop}}
spec:
  replicas: 6
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: main, image: main}}]
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: {when_unsatisfiable}
"
    )
}

#[test]
fn a_fix_that_would_strand_pods_is_neither_offered_nor_made_and_the_others_are() {
    let node = |zone: &str, taints: &str| {
        format!(
            "---\napiVersion: v1\nkind: Node\nstatus: {{}}\nmetadata: {{name: {zone}, labels: {{topology.kubernetes.io/zone: {zone}}}}}\n\
             spec: {{taints: [{taints}]}}\n"
        )
    };
    let nodes = node("a", "") + &node("b", "") + &node("c", "{key: gpu, effect: NoSchedule}");
    let (hard, soft) = (
        unselected("web", "DoNotSchedule"),
        unselected("till", "ScheduleAnyway"),
    );
    let sandbox = Sandbox::with(&[
        ("nodes.yaml", &nodes),
        ("app.yaml", &format!("{hard}---\n{soft}")),
    ]);
    assert_eq!(offers(&sandbox), 1);
    sandbox
        .strew(&["check", "--fix"])
        .expect(1)
        .remarks("fixed 1 finding in 1 file; left 1 finding whose fix would leave Pods Pending");
    let fixed = sandbox.read("app.yaml");
    assert!(
        fixed.starts_with(&format!("{hard}---\n{soft}        labelSelector:")),
        "{fixed}"
    );

    sandbox.edit("nodes.yaml", "{key: gpu, effect: NoSchedule}", "");
    sandbox
        .strew(&["check", "--fix"])
        .remarks("fixed 1 finding in 1 file\n");
}

#[test]
fn a_list_is_fixed_but_for_the_item_that_would_lose_a_comment() {
    let item = |number: usize| {
        let mut text = unselected(&format!("web{number}"), "ScheduleAnyway");
        if number == 17 {
            text += "        labelSelector: {\n          # to do\n          }\n";
        }
        format!("- {}\n", text.trim_end().replace('\n', "\n  "))
    };
    let list = format!(
        "apiVersion: v1\nkind: List\nitems:\n{}",
        String::from_iter((0..40).map(item))
    );
    let sandbox = Sandbox::with(&[("list.yaml", &list)]);
    assert_eq!(offers(&sandbox), 39);
    sandbox
        .strew(&["check", "--fix"])
        .remarks("fixed 39 findings in 1 file; left 1 finding that an anchor, a comment");
    assert_eq!(sandbox.findings(&[]).len(), 1);
    assert!(sandbox.read("list.yaml").contains("# to do"));
}

#[test]
fn what_an_overlay_may_change_is_left_if_the_overlay_cannot_be_built() {
    let sandbox = Sandbox::with(&[
        ("base/app.yaml", &fixture("selector-matches-nothing")),
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\ncommonLabels: {env: prod}\n",
        ),
    ]);
    for path in [".", "base", "base/app.yaml"] {
        sandbox
            .strew(&["check", "--fix", path])
            .remarks("fixed 0 findings");
    }
    assert_eq!(
        sandbox.read("base/app.yaml"),
        fixture("selector-matches-nothing")
    );
}
