//! The flags that choose what is said and how, and the help.

use crate::support::deployed::deployment;
use crate::support::{Sandbox, run};

const FAULTS: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  strategy: {type: Rolling}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
";

const STRATEGY: &str = "rollout-invalid-strategy web.yaml:6";
const SELECTOR: &str = "spread-no-selector web.yaml:12";

fn faulty() -> Sandbox {
    Sandbox::with(&[("web.yaml", FAULTS)])
}

#[test]
fn select_keeps_and_ignore_drops_rules_by_name_or_prefix() {
    let sandbox = faulty();
    assert_eq!(sandbox.findings(&[]), [STRATEGY, SELECTOR]);
    assert_eq!(sandbox.findings(&["--select", "spread-"]), [SELECTOR]);
    assert_eq!(sandbox.findings(&["--ignore", "spread-"]), [STRATEGY]);
    let both = [
        "--select",
        "spread,rollout",
        "--ignore",
        "spread-no-selector",
    ];
    assert_eq!(sandbox.findings(&both), [STRATEGY]);
    sandbox.strew(&["check", "--select", "budget-"]).expect(0);
}

#[test]
fn a_selection_that_matches_no_rule_is_wrong_usage() {
    let run = faulty().strew(&["check", "--ignore", "spread-no-selecter"]);
    assert_eq!(run.status, 2);
    run.remarks("spread-no-selector");
}

#[test]
fn quiet_prints_the_findings_and_nothing_else() {
    let sandbox = faulty();
    let loud = sandbox.strew(&["check"]).expect(1);
    let quiet = sandbox.strew(&["check", "--quiet"]).expect(1);
    assert_eq!(loud.stdout, quiet.stdout + "2 errors in 1 file\n");

    sandbox.copy("fixtures/example", "example");
    for command in [&["check"][..], &["render", "--out", "out"]] {
        let run = sandbox.strew(&[command, &["example", "-q"]].concat());
        assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "", ""));
    }
}

#[test]
fn color_wins_over_the_environment() {
    let sandbox = faulty();
    for (variable, choice) in [("NO_COLOR", "always"), ("CLICOLOR_FORCE", "never")] {
        let mut command = sandbox.command("strew");
        command
            .env(variable, "1")
            .args(["check", "--color", choice]);
        let is_coloured = run(&mut command, "").stdout.contains('\u{1b}');
        assert_eq!(is_coloured, choice == "always");
    }
}

#[test]
fn help_fits_groups_its_flags_and_has_an_example() {
    for command in ["check", "render", "spread", "diff", "place", "policy test"] {
        let words = Vec::from_iter(command.split(' ').chain(["--help"]));
        let help = Sandbox::new().strew(&words).expect(0).stdout;
        assert!(help.lines().all(|line| line.len() <= 100), "{help}");
        assert!(help.contains("\nWhat to read:\n"), "{help}");
        assert!(help.contains(&format!("strew {command}")), "{help}");
        let generates = !matches!(command, "place" | "policy test");
        assert_eq!(help.contains("--no-sidecar"), generates, "{help}");
    }
}

#[test]
fn quiet_still_says_what_was_not_judged() {
    let sandbox = Sandbox::with(&[("web.yaml", &deployment("web", "${APP}"))]);
    let run = sandbox
        .strew(&["check", "-q"])
        .expect(0)
        .prints("Not judged");
    assert!(!run.stdout.contains("No findings"), "{}", run.stdout);
}

#[test]
fn a_note_is_shown_if_its_rule_is_selected_by_name() {
    let sandbox = Sandbox::new();
    let fixture = crate::support::project("fixtures/spread/rollout-skew.yaml");
    sandbox.write("kiosk.yaml", std::fs::read(fixture).unwrap());
    assert_eq!(sandbox.findings(&["--select", "spread-"]), [""; 0]);
    assert_eq!(
        sandbox.findings(&["--select", "spread-rollout-skew"]).len(),
        1
    );
}
