#[path = "../../tests/support/values.rs"]
mod values;

use fastrand::Rng;
use serde_json::json;

use super::invariants::{assert_reads_safely, assert_shortcut_agrees, assert_writes_back};
use super::*;
use values::{text, value};

#[test]
fn what_is_written_reads_back_unchanged() {
    for seed in 0..4000 {
        assert_writes_back(&json!({"value": value(&mut Rng::with_seed(seed), 3)}).into());
    }
}

#[test]
fn any_text_is_read_or_refused_with_true_spans() {
    for seed in 0..20_000 {
        assert_reads_safely(&text(&mut Rng::with_seed(seed), 12));
    }
}

const MANIFEST: &str = r#"# A comment.
kind: Pod
"metadata":
  labels: {a: b, 'c': [1, -2, "x y"], d: {}}   # another
  empty:
  note: |
    first
      second

    # third

spec:
- name: a b  # c
  args:
    - --flag=http://x#y
    - |-
      é
    - 'off'
  1: 0x1F
-   other: ~
"#;

#[test]
fn the_shortcut_reads_what_the_full_parser_reads_or_gives_up() {
    assert!(assert_shortcut_agrees(MANIFEST));
    let mut read = 0;
    for seed in 0..30_000 {
        let (mut random, mut mutant) = (Rng::with_seed(seed), MANIFEST.to_owned());
        for _ in 0..random.usize(1..4) {
            let start = mutant.floor_char_boundary(random.usize(..=mutant.len()));
            let end = mutant.floor_char_boundary(start + [0, 0, 1, 2, 30][random.usize(..5)]);
            mutant.replace_range(start..end, &text(&mut random, 1));
        }
        read += usize::from(assert_shortcut_agrees(&mutant));
    }
    assert!(read > 3000, "{read}");
}

#[test]
fn spans_cover_keys_and_values_after_wide_characters() {
    let source = "é: [😀, \"two\"]\nblock: |\n  text\n\n";
    let root = parse_one(source).unwrap();
    assert_eq!(root.locate(&path!["é", 1], false).of(source), "\"two\"");
    assert_eq!(root.locate(&path!["block"], true).of(source), "block");
    assert_eq!(root["block"].span.of(source), "|\n  text");
    assert_eq!(
        Lines::new(source).position(source, source.find('"').unwrap()),
        (1, 8)
    );
}

#[test]
fn an_edit_changes_only_its_own_bytes() {
    let set = |source: &str| {
        edit(
            source,
            &[&(path!["a", "b"], FieldChange::Set("off".into()))],
        )
    };
    assert_eq!(
        set("a:  # why\r\n  b: old  # so\r\n").unwrap(),
        "a:  # why\r\n  b: \"off\"  # so\r\n"
    );
    assert_eq!(set("a: {b: 'old'}\n").unwrap(), "a: {b: 'off'}\n");
    assert_eq!(
        set("a:\n  c: 1 # so\nd: 2\n").unwrap(),
        "a:\n  c: 1 # so\n  b: \"off\"\nd: 2\n"
    );
}

#[test]
fn an_edit_gives_up_where_an_alias_would_change_too() {
    let source = "a: &shared {b: old}\nother: *shared\n";
    assert_eq!(
        edit(
            source,
            &[&(path!["a", "b"], FieldChange::Set("new".into()))]
        ),
        None
    );
}

#[test]
fn a_first_character_that_starts_like_a_byte_order_mark_is_text() {
    assert_eq!(
        parse_one("\u{FF21}: &full 1\n").unwrap()["\u{FF21}"].int(),
        Some(1)
    );
    assert!(assert_shortcut_agrees("\u{FFFD}+: Z\n"));
}
