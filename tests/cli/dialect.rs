//! `fixtures/dialect/kubectl.json` holds inputs, each with what kubectl 1.34.3 made of it.

use base64::Engine;
use serde_json::Value;

use crate::support::{Sandbox, each, project, text};

/// kubectl reads these, and our parser refuses them.
const REFUSED: [&str; 6] = [
    "flow/{a:}",
    "flow/[a:]",
    "flow/{a:, b}",
    "flow/tag touching comma",
    "escape/\\'",
    "key/600 two-byte chars",
];
/// kubectl loses a line here; strew keeps it, and warns.
const KEPT: &str = "newline/last line of 4096 bytes without final newline";

/// Numbers compare by value, as they do in JSON.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

#[test]
fn what_kubectl_reads_is_read_alike_and_what_it_refuses_gets_a_finding() {
    let cases: Value =
        serde_json::from_slice(&std::fs::read(project("fixtures/dialect/kubectl.json")).unwrap())
            .unwrap();
    let (sandbox, mut faults) = (Sandbox::new(), Vec::new());
    for case in each(&cases) {
        let decode = |bytes: &str| {
            base64::engine::general_purpose::STANDARD
                .decode(bytes)
                .unwrap()
        };
        sandbox.write(
            "in.yaml",
            case["yaml_base64"]
                .as_str()
                .map_or_else(|| text(&case["yaml"]).into(), decode),
        );
        let (name, run) = (
            text(&case["name"]),
            sandbox.strew(&["render", "--all", "--format=json", "in.yaml"]),
        );
        let agrees = match run.status {
            0 if name == KEPT => run.stderr.contains("yaml-dropped-content"),
            0 if case["refused"] == "error: no objects passed to patch" => {
                run.json()["items"] == Value::Array(Vec::new())
            }
            0 if case["refused"].is_string() => run.stderr.contains("yaml-not-an-object"),
            0 => same(&run.json()["items"], &case["kubectl"]),
            1 => run.stdout.is_empty() && (case["refused"].is_string() || REFUSED.contains(&name)),
            _ => false,
        };
        faults.extend((!agrees).then(|| format!("{name}: {} {}", case["yaml"], case["refused"])));
    }
    assert!(
        each(&cases).count() > 300 && faults.is_empty(),
        "{}",
        faults.join("\n")
    );
}

#[test]
fn a_syntax_error_names_the_character_that_was_typed_or_pasted() {
    let cases = [
        ("metadata:\n\tname: web\n", "2:1", "this is a tab"),
        ("```yaml\nkind: Pod\n```\n", "1:1", "a fence of Markdown"),
        (
            "apiVersion:\u{A0}v1\nkind: Pod\n",
            "1:12",
            "a no-break space",
        ),
    ];
    for (text, place, cause) in cases {
        let run = Sandbox::new().pipe(&["check", "-"], text);
        run.expect(1).prints(place).prints(cause);
    }
}
