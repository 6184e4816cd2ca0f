//! `strew server` on what the real kustomize and Helm build, and in a real editor.

use serde_json::json;

use crate::support::deployed::deployment;
use crate::support::editor::{Editor, codes};
use crate::support::{Sandbox, each, project, run, text};

const MISSES: &str = "spread-selector-misses-own-pods";

fn patch(selected: &str) -> String {
    let whole = deployment("web", selected);
    let constraints = &whole[whole.find("      topologySpread").unwrap()..];
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  template:\n    spec:\n{constraints}"
    )
}

fn overlays() -> Sandbox {
    let whole = deployment("web", "web");
    Sandbox::repository(&[
        (
            "base/web.yaml",
            &whole[..whole.find("      topologySpread").unwrap()],
        ),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        (
            "test/kustomization.yaml",
            "resources: [../base]\nnamespace: test\n",
        ),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\npatches: [{path: spread.yaml}]\n",
        ),
        ("prod/spread.yaml", &patch("web")),
    ])
}

#[test]
fn neovim_with_the_manuals_lines_shows_the_fault_and_takes_the_fix() {
    let sandbox = overlays();
    let manual = std::fs::read_to_string(project("docs/editor.md")).unwrap();
    let (_, from_snippet) = manual.split_once("```lua\n").unwrap();
    std::fs::write(
        sandbox.outside("init.lua"),
        from_snippet.split("```").next().unwrap(),
    )
    .unwrap();
    let mut neovim = sandbox.command("nvim");
    for folder in [
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "XDG_STATE_HOME",
        "XDG_CACHE_HOME",
    ] {
        neovim.env(folder, sandbox.outside("home"));
    }
    neovim
        .args(["--headless", "-n", "-u"])
        .arg(sandbox.outside("init.lua"));
    let seen = run(neovim.arg("-l").arg(project("tests/hosts/neovim.lua")), "")
        .expect(0)
        .json();
    assert_eq!([&seen["code"], &seen["line"]], [&json!(MISSES), &json!(13)]);
    assert!(text(&seen["hover"]).contains("counts no Pod"), "{seen}");
    assert_eq!(text(&seen["fixed"]).trim(), "app: web");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_edit_of_a_patch_takes_one_build() {
    let sandbox = overlays();
    let mut editor = Editor::start(&sandbox, &["--verbose"], json!({}));
    editor.open("prod/spread.yaml", &patch("web"));
    let before = editor.log().len();
    assert_eq!(
        codes(&editor.change("prod/spread.yaml", &patch("wbe"))),
        [format!("{MISSES}:13")]
    );
    let log = editor.log().split_off(before);
    assert_eq!(log.matches("kustomize build").count(), 1, "{log}");
}

#[test]
fn an_unsaved_base_shows_in_the_patch_and_counts_in_the_trial_of_a_fix() {
    let sandbox = overlays();
    let mut editor = sandbox.editor();
    editor.open("prod/spread.yaml", &patch("web"));
    editor.open(
        "base/web.yaml",
        &sandbox
            .read("base/web.yaml")
            .replace("app: web", "app: shop"),
    );
    let found = editor.change("prod/spread.yaml", &patch("web"));
    assert_eq!(codes(&found), [format!("{MISSES}:13")]);
    let actions = editor.actions("prod/spread.yaml", &found[0]["range"], None);
    assert_eq!(
        editor.apply(&actions[0], "prod/spread.yaml", &patch("web")),
        patch("shop")
    );
}

#[test]
fn no_comment_is_offered_inside_an_inline_patch() {
    let sandbox = overlays();
    let inline = format!(
        "resources: [../base]\npatches:\n  - patch: |\n      {}",
        patch("wbe").replace('\n', "\n      ")
    );
    let mut editor = sandbox.editor();
    let found = editor.open("prod/kustomization.yaml", &inline);
    assert_eq!(codes(&found), [format!("{MISSES}:16")]);
    assert_eq!(
        each(&editor.actions("prod/kustomization.yaml", &found[0]["range"], None)).count(),
        0
    );
}

#[test]
fn unsaved_values_are_rendered_and_a_saved_helper_is_followed() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.chart("web", "");
    sandbox.edit(
        "web/templates/all.yaml",
        "{{ .Values.selected }}",
        "{{ include \"selected\" . }}",
    );
    sandbox.write(
        "web/templates/_all.tpl",
        "{{ define \"selected\" }}{{ .Values.selected }}{{ end }}",
    );
    let mut editor = sandbox.editor();
    let found = editor.open("web/values.yaml", "tag: wbe\nselected: wbe\n");
    assert_eq!(codes(&found), [format!("{MISSES}:2")]);
    sandbox.edit("web/templates/_all.tpl", "{{ .Values.selected }}", "web");
    editor.wait_for("web/values.yaml", |params| {
        params["diagnostics"] == json!([])
    });
}
