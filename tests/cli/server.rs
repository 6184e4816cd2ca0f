//! `strew server`, on files that need no build.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::deployed::deployment;
use crate::support::editor::{Editor, codes};
use crate::support::{Sandbox, each, text};

const MISSES: &str = "spread-selector-misses-own-pods:24";
const NONE: [&str; 0] = [];

fn sound() -> String {
    deployment("web", "web")
}

fn faulty() -> String {
    deployment("web", "wbe")
}

fn repository() -> Sandbox {
    Sandbox::repository(&[("web.yaml", &sound())])
}

fn has_none(params: &Value) -> bool {
    params["diagnostics"] == json!([])
}

#[test]
fn unsaved_text_is_judged_and_nothing_is_written() {
    let sandbox = repository();
    let mut editor = sandbox.editor();
    let found = editor.open("web.yaml", &faulty());
    assert_eq!(codes(&found), [MISSES]);
    let (diagnostic, related) = (&found[0], &found[0]["relatedInformation"][0]["location"]);
    assert_eq!(
        (&diagnostic["severity"], text(&diagnostic["source"])),
        (&json!(1), "strew")
    );
    assert!(text(&diagnostic["message"]).contains("\nhelp: "));
    assert!(
        text(&diagnostic["codeDescription"]["href"]).contains("spread-selector-misses-own-pods")
    );
    assert_eq!(
        (text(&related["uri"]), &related["range"]["start"]["line"]),
        (&*editor.uri("web.yaml"), &json!(12))
    );

    editor.tell(
        "textDocument/didClose",
        json!({"textDocument": {"uri": editor.uri("web.yaml")}}),
    );
    editor.wait_for("web.yaml", has_none);
    editor.ask("shutdown", Value::Null).unwrap();
    assert_eq!(editor.exit(), 0);
    assert_eq!(sandbox.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn it_publishes_what_check_finds_in_files_that_are_not_open() {
    let sandbox = Sandbox::repository(&[("a b/café.yaml", &faulty())]);
    let found = sandbox.editor().wait_for("a b/café.yaml", |_| true);
    assert_eq!(codes(&found), [MISSES]);
    let finding = &sandbox.json(&["check"])["findings"][0];
    assert_eq!(
        text(&found[0]["message"]),
        format!(
            "{}\nhelp: {}",
            text(&finding["message"]),
            text(&finding["help"])
        )
    );
}

#[test]
fn a_file_that_was_never_saved_is_judged() {
    let sandbox = repository();
    assert_eq!(
        codes(&sandbox.editor().open("new.yaml", &deployment("new", "old"))),
        [MISSES]
    );
}

#[test]
fn the_fix_and_the_suppression_each_clear_the_finding() {
    let sandbox = repository();
    let mut editor = sandbox.editor();
    let range = editor.open("web.yaml", &faulty())[0]["range"].take();
    let actions = editor.actions("web.yaml", &range, None);
    assert_eq!(each(&actions).count(), 2, "{actions:#}");
    assert_eq!(editor.apply(&actions[0], "web.yaml", &faulty()), sound());
    let all = editor.actions("web.yaml", &range, Some("source.fixAll"));
    assert_eq!(editor.apply(&all[0], "web.yaml", &faulty()), sound());

    let suppressed = editor.apply(&actions[1], "web.yaml", &faulty());
    assert!(suppressed.contains("              # strew: ignore spread-selector-misses-own-pods\n"));
    assert_eq!(codes(&editor.change("web.yaml", &suppressed)), NONE);
}

#[test]
fn a_gap_is_a_hint_that_can_be_accepted() {
    let sandbox = repository();
    sandbox.write("kustomization.yaml", "resources: [web.yaml]\n");
    let mut editor = sandbox.editor();
    let kustomization = "resources: [web.yaml]\nnamePrefix: prod-\n";
    let found = editor.open("kustomization.yaml", kustomization);
    assert_eq!(codes(&found), ["program-missing:1"]);
    assert_eq!(found[0]["severity"], 4);
    let actions = editor.actions("kustomization.yaml", &found[0]["range"], None);
    let accepted = editor.apply(&actions[0], "kustomization.yaml", kustomization);
    assert_eq!(codes(&editor.change("kustomization.yaml", &accepted)), NONE);
}

#[test]
fn a_hover_has_the_counted_pods_and_the_worst_case() {
    let sandbox = repository();
    sandbox.write("strew.yaml", "zones: [east, north, west]\n");
    let mut editor = sandbox.editor();
    editor.open("web.yaml", &sound());
    for line in [3, 19] {
        let hover = editor.hover("web.yaml", line);
        assert!(
            hover.contains("counts 3 Pods: 3 of Deployment/web"),
            "{hover}"
        );
        assert!(
            hover.contains("Up to 1 in one domain") && hover.contains("north"),
            "{hover}"
        );
    }
    editor.type_in("web.yaml", &faulty());
    let hover = editor.hover("web.yaml", 23);
    assert!(
        hover.contains("counts no Pod") && hover.contains("Up to 3 in one domain"),
        "{hover}"
    );
    assert!(
        hover.contains("**spread-selector-misses-own-pods**"),
        "{hover}"
    );
    assert_eq!(editor.hover("strew.yaml", 0), "");
}

#[test]
fn changes_on_disk_are_followed_without_a_word_from_the_editor() {
    let sandbox = repository();
    let mut editor = sandbox.editor();
    editor.open("web.yaml", &sound());
    sandbox.write("shop/cart.yaml", deployment("cart", "old"));
    assert_eq!(
        codes(&editor.wait_for("shop/cart.yaml", |_| true)),
        [MISSES]
    );
    sandbox.write("strew.yaml", "exclude: [shop]\n");
    editor.wait_for("shop/cart.yaml", has_none);
}

#[test]
fn unsaved_settings_count_and_broken_ones_are_shown() {
    let sandbox = Sandbox::repository(&[("web.yaml", &faulty()), ("strew.yaml", "{}\n")]);
    let mut editor = sandbox.editor();
    editor.open("web.yaml", &faulty());
    let broken = editor.open("strew.yaml", "exclude: []\nrulez: {}\n");
    assert_eq!(codes(&broken), ["none:2"]);
    let unjudged = editor.change("web.yaml", &faulty());
    assert!(text(&unjudged[0]["message"]).starts_with("nothing is judged: strew.yaml:2"));

    editor.type_in(
        "strew.yaml",
        "rules: {spread-selector-misses-own-pods: warning}\n",
    );
    let lowered = editor.change("web.yaml", &faulty());
    assert_eq!(
        (codes(&lowered), &lowered[0]["severity"]),
        (vec![MISSES.into()], &json!(2))
    );
}

#[test]
fn columns_are_counted_as_the_client_asks() {
    let line = "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {a: 'é😀'}}, spec: {topologySpreadConstraints: [{maxSkew: 0}]}}\n";
    let before = &line[..line.find("{maxSkew").unwrap()];
    let sandbox = repository();
    for (offered, column) in [
        (json!(["utf-8", "utf-16"]), before.len()),
        (json!(["utf-16"]), before.encode_utf16().count()),
        (json!(["utf-7", "utf-32"]), before.chars().count()),
        (Value::Null, before.encode_utf16().count()),
    ] {
        let mut editor = Editor::start(
            &sandbox,
            &[],
            json!({"general": {"positionEncodings": offered}}),
        );
        let found = editor.open("web.yaml", line);
        assert!(
            each(&found).any(|found| found["range"]["start"]["character"] == column),
            "{offered}: {found:#}"
        );
    }
}

#[test]
fn a_keystroke_parses_only_the_unsaved_files() {
    let sandbox = repository();
    for name in ["cart", "shop"] {
        sandbox.write(&format!("{name}.yaml"), deployment(name, name));
    }
    let mut editor = Editor::start(&sandbox, &["--verbose"], json!({}));
    editor.open("web.yaml", &sound());
    let before = editor.log().len();
    assert_eq!(codes(&editor.change("web.yaml", &faulty())), [MISSES]);
    let log = editor.log().split_off(before);
    assert!(
        log.contains("parsing 1 of 3 files") && !log.contains("parsing 3"),
        "{log}"
    );
}

#[test]
fn a_burst_of_keystrokes_is_not_judged_one_by_one() {
    let many: String = (0..100)
        .map(|number| deployment(&format!("w{number}"), "old") + "---\n")
        .collect();
    let sandbox = Sandbox::repository(&[("web.yaml", &sound()), ("many.yaml", &many)]);
    let mut editor = sandbox.editor();
    editor.open("web.yaml", &sound());
    editor.published.clear();
    for number in 0..100 {
        editor.type_in("web.yaml", &deployment("web", &format!("v{number}")));
    }
    assert_eq!(codes(&editor.change("web.yaml", &sound())), NONE);
    assert!(editor.published.len() < 50, "{}", editor.published.len());
}

#[test]
fn half_typed_text_gets_what_check_says_of_it() {
    let sandbox = repository();
    let saved = Sandbox::new();
    let mut editor = sandbox.editor();
    editor.open("web.yaml", &sound());
    let mut random = Rng::with_seed(1);
    for _ in 0..40 {
        let mut typed = faulty();
        typed.truncate(random.usize(..typed.len()));
        let stray = random
            .choice(["", "[", "\"", "&a *", "\t", "😀", "\r", "{{", "\0"])
            .unwrap();
        typed.insert_str(random.usize(..=typed.len()), stray);
        let found = editor.change("web.yaml", &typed);
        saved.write("web.yaml", &typed);
        let result = saved.json(&["check"]);
        let expected = each(&result["findings"]).chain(each(&result["coverage"]["gaps"]));
        assert_eq!(
            each(&found).count(),
            expected.count(),
            "{typed:?}: {found:#}"
        );
        let everywhere =
            json!({"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}});
        editor.actions("web.yaml", &everywhere, None);
        editor.hover("web.yaml", random.usize(..30));
    }
    assert_eq!(editor.log(), "");
}

#[test]
fn what_it_does_not_understand_does_not_end_it() {
    let sandbox = repository();
    let mut editor = sandbox.editor();
    editor.tell("textDocument/didOpen", json!({"textDocument": 1}));
    let nameless =
        json!({"uri": "untitled:1", "languageId": "yaml", "version": 1, "text": faulty()});
    editor.tell("textDocument/didOpen", json!({"textDocument": nameless}));
    assert_eq!(
        editor
            .ask("textDocument/rename", json!({}))
            .unwrap_err()
            .code,
        -32601
    );
    assert_eq!(
        editor
            .ask("textDocument/hover", json!({}))
            .unwrap_err()
            .code,
        -32602
    );
    assert_eq!(codes(&editor.open("web.yaml", &faulty())), [MISSES]);
    assert_eq!(editor.exit(), 1, "there was no shutdown");
}

#[test]
fn without_an_editor_it_says_what_it_is_for() {
    Sandbox::new()
        .pipe(&["server"], "hello\n")
        .expect(2)
        .remarks("Language Server Protocol");
}

#[test]
fn a_file_outside_the_folder_is_not_left_looking_clean() {
    let sandbox = repository();
    let mut editor = sandbox.editor();
    let found = editor.open("../elsewhere.yaml", &faulty());
    assert_eq!(found[0]["severity"], 4);
    assert!(text(&found[0]["message"]).starts_with("not judged: this file is outside "));
}

#[test]
fn a_uri_with_bare_brackets_is_understood() {
    let sandbox = repository();
    let mut editor = sandbox.editor();
    editor.type_in("[new].yaml", &deployment("new", "old"));
    let found = editor.wait_for("%5Bnew%5D.yaml", |_| true);
    assert_eq!(codes(&found), [MISSES]);
}

#[test]
fn settings_that_appear_above_the_folder_are_followed() {
    let sandbox = Sandbox::repository(&[("apps/web.yaml", &faulty())]);
    let mut editor = Editor::start_in(&sandbox, "apps", &[], json!({}));
    editor.wait_for("apps/web.yaml", |params| !has_none(params));
    sandbox.write(
        "strew.yaml",
        "rules: {spread-selector-misses-own-pods: ignore}\n",
    );
    editor.wait_for("apps/web.yaml", has_none);
}
