//! strew's Go templates, refereed by Helm, which has the same `text/template` and the same Sprig.

use std::collections::HashMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::gitops::OWN_URL;
use crate::support::{Run, Sandbox, each, parse, project, run, text};

/// Helm takes this out of what it prints.
const NO_VALUE: &str = "<no value>";

/// What strew makes of each template, which names the cluster of an ApplicationSet. A gap has no entry.
fn filled_by_strew(templates: &[&str], row: &Value) -> HashMap<usize, String> {
    let mut sets = String::new();
    for (index, template) in templates.iter().enumerate() {
        let set = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": format!("set-{index}")},
            "spec": {
                "goTemplate": true, "goTemplateOptions": ["missingkey=zero"],
                "generators": [{"list": {"elements": [row]}}],
                "template": {"metadata": {"name": format!("n{index}")}, "spec": {
                    "destination": {"name": format!("[{template}]")}, "source": {"repoURL": OWN_URL, "path": "app"},
                }},
            },
        });
        sets += &format!("---\n{set}\n");
    }
    let sandbox = Sandbox::repository(&[("sets.yaml", &sets), ("app/empty.yaml", "")]);
    sandbox.add_remote();
    let mut filled = HashMap::new();
    for target in each(&sandbox.json(&["targets"])["targets"]) {
        for build in each(&target["builds"]) {
            if let Some(index) = text(&build["name"]).strip_prefix("Application/n") {
                filled.insert(
                    index.parse().unwrap(),
                    text(&target["name"]).replace(NO_VALUE, ""),
                );
            }
        }
    }
    filled
}

/// One run, which prints a document with the `index` and the `text` of each.
fn helm(templates: &[(usize, &str)], row: &Value) -> Run {
    let sandbox = Sandbox::with(&[(
        "Chart.yaml",
        "{apiVersion: v2, name: referee, version: 1.0.0}",
    )]);
    sandbox.write("values.yaml", json!({"row": row}).to_string());
    for (index, template) in templates {
        sandbox.write(
            &format!("templates/{index}.yaml"),
            format!(
                "{{{{ define `{index}` }}}}[{template}]{{{{ end }}}}index: {index}\n\
                 text: {{{{ include `{index}` .Values.row | toRawJson }}}}\n"
            ),
        );
    }
    run(sandbox.command("helm").args(["template", "."]), "")
}

#[test]
fn a_template_yields_what_it_yields_in_helm_or_is_a_gap() {
    let row =
        serde_json::from_slice(&fs::read(project("fixtures/templates/row.json")).unwrap()).unwrap();
    let file = fs::read_to_string(project("fixtures/templates/expressions.txt")).unwrap();
    let lines = Vec::from_iter(
        file.lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#')),
    );
    let templates = Vec::from_iter(lines.iter().map(|line| line.trim_start_matches("gap ")));
    let filled = filled_by_strew(&templates, &row);
    let (answered, declined): (Vec<_>, Vec<_>) =
        (templates.iter().copied().enumerate()).partition(|(index, _)| filled.contains_key(index));

    let mut wrong = Vec::new();
    for template in declined {
        let line = lines[template.0];
        if (helm(&[template], &row).status == 0) != line.starts_with("gap ") {
            wrong.push(format!(
                "{line}: strew has a gap, and Helm disagrees with the list"
            ));
        }
    }
    let answers = parse(&helm(&answered, &row).expect(0).stdout);
    assert_eq!(answers.len(), answered.len());
    for answer in answers {
        let index = answer["index"].as_u64().unwrap() as usize;
        let (line, ours, theirs) = (lines[index], &filled[&index], text(&answer["text"]));
        if ours != theirs || line.starts_with("gap ") {
            wrong.push(format!("{line}: strew gives {ours:?}, and Helm {theirs:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
