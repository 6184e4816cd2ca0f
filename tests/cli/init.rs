//! `strew init`

use crate::support::{Sandbox, each};

const SOURCE: &str = "\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: https://git.example/shop, ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec:
  path: ./
  sourceRef: {kind: GitRepository, name: flux-system}
";

const UNKNOWN_KIND: &str = "\
apiVersion: example.org/v1
kind: Cache
metadata: {name: sessions}
spec:
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
";

#[test]
fn it_writes_the_settings_for_the_gaps_and_changes_no_result() {
    let sandbox = Sandbox::repository(&[("cache.yaml", UNKNOWN_KIND)]);
    let before = sandbox.json(&["check"]);
    sandbox
        .strew(&["init"])
        .expect(0)
        .remarks("the settings for 1 of 1 place");
    let written = sandbox.read("strew.yaml");
    assert!(written.contains("# operators:\n"), "{written}");
    assert!(written.contains("kind: Cache"), "{written}");
    assert_eq!(sandbox.json(&["check"])["coverage"], before["coverage"]);
}

#[test]
fn the_common_settings_are_valid_once_their_comment_signs_go() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.strew(&["init"]).expect(0);
    let written = sandbox.read("strew.yaml");
    let settings = written
        .lines()
        .filter_map(|line| line.strip_prefix("# "))
        .filter(|line| !line.ends_with('.'));
    let settings = Vec::from_iter(settings).join("\n");
    assert!(settings.contains("require:"), "{settings}");
    sandbox.write("strew.yaml", settings);
    assert_eq!(each(&sandbox.json(&["check"])["findings"]).count(), 0);
}

#[test]
fn it_overwrites_nothing() {
    for name in ["strew.yaml", "strew.yml"] {
        let sandbox = Sandbox::repository(&[(name, "zones: [a]\n")]);
        sandbox
            .strew(&["init"])
            .expect(2)
            .remarks(&format!("there is a {name} already"));
        assert_eq!(sandbox.read(name), "zones: [a]\n");
    }
}

#[test]
fn it_says_where_flux_would_take_the_file_for_a_manifest() {
    let sandbox = Sandbox::repository(&[("flux-system/gotk-sync.yaml", SOURCE)]);
    sandbox.strew(&["init"]).expect(0).remarks(".sourceignore");
    assert!(sandbox.read("strew.yaml").contains("with `.github/`"));

    let ignoring = [
        ("flux-system/gotk-sync.yaml", SOURCE),
        (".sourceignore", "strew.yaml\n"),
    ];
    let run = Sandbox::repository(&ignoring).strew(&["init"]).expect(0);
    assert!(!run.stderr.contains(".sourceignore"), "{}", run.stderr);
}
