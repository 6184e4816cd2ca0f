//! What real Helm is told of `build.releases`, and of an Application's files of values.

use serde_json::{Value, json};

use crate::support::gitops::{OWN_URL, application};
use crate::support::{Sandbox, parse, text};

const SEALED: &str = "size: ENC[AES256_GCM,data:Mw==,iv:aXY=,tag:dGFn,type:int]\n";

fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::repository(files);
    sandbox.copy("fixtures/helmfile/charts/echo", "echo");
    sandbox.add_remote();
    sandbox
}

fn values(sandbox: &Sandbox) -> Value {
    let objects = parse(&sandbox.strew(&["build"]).ran().stdout);
    serde_json::from_str(text(&objects[0]["data"]["values"])).unwrap()
}

#[test]
fn a_release_stacks_globs_in_order_and_then_sets_values_of_any_type() {
    let settings = r#"build:
  releases:
    - name: web
      chart: echo
      values: ["envs/*/web.yaml"]
      set: {size: 5, "list[1]": "a,b", 'labels.example\.com/tier': "1", map: {a: [true]}}
"#;
    let sandbox = repository(&[
        ("strew.yaml", settings),
        ("envs/a/web.yaml", "{size: 1, last: a, list: [kept]}"),
        ("envs/b/web.yaml", "last: b"),
    ]);
    let expected = json!({
        "size": 5, "last": "b", "list": ["kept", "a,b"], "labels": {"example.com/tier": "1"}, "map": {"a": [true]},
    });
    assert_eq!(values(&sandbox), expected);
    sandbox.edit("strew.yaml", "envs/*", "sites/*");
    assert_eq!(
        sandbox.builds(&[]),
        ["web: unbuilt, build-failed strew.yaml:3"]
    );
}

#[test]
fn encrypted_values_are_left_out_and_a_glob_skips_what_is_named() {
    let names = "[b.yaml, '**/?.yaml', 'secrets://absent.yaml', sealed.yaml]";
    let source =
        format!("source: {{repoURL: '{OWN_URL}', path: echo, helm: {{valueFiles: {names}}}}}");
    let sandbox = repository(&[
        ("app.yaml", &application("web", &source)),
        ("echo/a/a.yaml", "deep: wins"),
        ("echo/a.yaml", "{size: 1, deep: loses}"),
        ("echo/b.yaml", "size: 2"),
        ("echo/sealed.yaml", SEALED),
    ]);
    assert_eq!(values(&sandbox), json!({"size": 1, "deep": "wins"}));
    assert_eq!(sandbox.gap_reasons(), ["not-offline"; 2]);
}
