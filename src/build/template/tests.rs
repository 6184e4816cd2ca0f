//! What Helm cannot referee: unknown values, places and limits. `tests/hosts/templates.rs` compares the rest.

use serde_json::json;

use super::*;

struct Strict;

impl Dialect for Strict {
    fn has_function(&self, name: &str) -> bool {
        is_among(name, "env include")
    }

    fn call(&self, _: &str, arguments: &[GoValue]) -> Result<Option<GoValue>, String> {
        Ok(Some(GoValue::unknown(&arguments[0].to_string())))
    }

    fn missing_key(&self) -> MissingKey {
        MissingKey::Error
    }
}

fn render(text: &str) -> Result<Rendered, TemplateError> {
    let dot = GoValue::from_yaml(&json!({"name": "web", "pods": 3}));
    Engine::new(&Strict).render(text, &dot)
}

#[test]
fn what_rests_on_an_unknown_value_is_unknown() {
    for (text, expected) in [
        (
            r#"{{ printf "%s.%s" .name (env "A") | quote }}"#,
            r#""web.${A}""#,
        ),
        (r#"{{ env "A" | default "b" }}"#, "${A}"),
        (
            r#"{{ env "A" | upper }} {{ eq (env "A") "b" }}"#,
            "${A} ${A}",
        ),
        (
            r#"{{ ternary 1 2 (env "A") }} {{ add 1 (env "A") }}"#,
            "${A} ${A}",
        ),
        (
            r#"{{ and false (env "A") }} {{ or .pods (env "A") }}"#,
            "false 3",
        ),
        (r#"{{ (dict "a" (env "A") "b" 1).b }}"#, "1"),
        (
            r#"{{ $a := 1 }}{{ if env "A" }}{{ $a = 2 }}{{ end }}{{ $a }}"#,
            "${A}",
        ),
        ("{{ now | date `2006` }}", "${now}"),
        ("{{ regexMatch `(?i)É` `é` }}", "${regexMatch}"),
    ] {
        let rendered = render(text).expect(text).text;
        assert_eq!(unknown::with_stand_ins(&rendered), expected, "{text}");
    }
}

#[test]
fn a_block_on_an_unknown_condition_is_undecided() {
    let block = r#"{{ if env "A" }}yes{{ else }}no{{ end }}"#;
    let text = format!("a: {block}\n");
    let rendered = render(&text).expect("it renders");
    assert_eq!(rendered.text, "a: no\n");
    let [Undecided { at, name }] = &rendered.undecided[..] else {
        panic!("{:?}", rendered.undecided);
    };
    assert_eq!((&text[at.clone()], name.as_str()), (block, "A"));
}

#[test]
fn each_byte_of_the_output_knows_its_place() {
    let text = "{{- if true }}\nname: {{ .name }}-1\n{{- end }}\npods: 3\n";
    let rendered = render(text).expect("it renders");
    for (output, source) in [
        ("web-1", "{{ .name }}-1"),
        ("eb", "{{ .name }}"),
        ("pods", "pods"),
    ] {
        let start = rendered.text.find(output).expect(output);
        assert_eq!(
            &text[rendered.source_of(start..start + output.len())],
            source
        );
    }
    let text = "a: 1\nb: {{ .absent }}\n";
    let error = render(text).expect_err("a key is missing");
    assert_eq!(&text[error.at], "{{ .absent }}");
}

#[test]
fn what_would_take_without_end_is_refused() {
    let brackets = format!("{{{{ {}1{} }}}}", "(".repeat(20_000), ")".repeat(20_000));
    let blocks = "{{ if 1 }}".repeat(20_000);
    for (text, cause) in [
        (brackets.as_str(), "nested"),
        (&blocks, "nested"),
        (
            r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ template "a" }}"#,
            "nested",
        ),
        (r#"{{ $a := dict }}{{ set $a "a" $a }}"#, "nested"),
        (
            "{{ $a := list }}{{ range 999 }}{{ $a = list $a }}{{ end }}",
            "nested",
        ),
        (
            "{{ range 9999 }}{{ range 9999 }}{{ end }}{{ end }}",
            "steps",
        ),
        ("{{ repeat 99999999999 `a` }}", "MiB"),
        (
            "{{ $a := `a` }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}",
            "steps",
        ),
    ] {
        let message = render(text).expect_err(cause).message;
        assert!(message.contains(cause), "{message}");
    }
}
