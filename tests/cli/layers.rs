//! The direction of imports in `src`, as ARCHITECTURE.md gives it.

use std::collections::BTreeSet;

use crate::support::project;

/// A module may import only those in earlier rows.
const LADDER: &[&[&str]] = &[
    &[
        "gap",
        "interrupt",
        "line_diff",
        "parallel",
        "paths",
        "severity",
        "wording",
    ],
    &["yaml"],
    &["failure", "secrets"],
    &["kube"],
    &["deployed", "schema", "spread"],
    &["systems"],
    &["config", "manifests"],
    &["model", "trace"],
    &["rules"],
    &["lint"],
    &["diff", "render"],
    &["report"],
    &["workspace"],
    &["cli"],
];

/// These stand beside the ladder. They import nothing above `kube` but `deployed`, and only `DRIVERS` import them.
const OUTSIDE_WORLD: [&str; 2] = ["source", "build"];
const DRIVERS: [&str; 2] = ["workspace", "cli"];

const ENTRY_POINTS: [&str; 3] = ["main.rs", "lib.rs", "fuzzing.rs"];

fn row(module: &str) -> usize {
    let row = LADDER.iter().position(|row| row.contains(&module));
    row.unwrap_or_else(|| panic!("`{module}` has no place on the ladder"))
}

fn may_import(module: &str, other: &str) -> bool {
    match (
        OUTSIDE_WORLD.contains(&module),
        OUTSIDE_WORLD.contains(&other),
    ) {
        (true, true) => module == "build",
        (true, false) => row(other) <= row("kube") || other == "deployed",
        (false, true) => DRIVERS.contains(&module),
        (false, false) => row(other) < row(module),
    }
}

/// Each file's path below `src`, its top module, and its code without the tests.
fn sources() -> Vec<(String, String, String)> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(project("src")) {
        let path = entry.unwrap().into_path();
        let name = path
            .strip_prefix(project("src"))
            .unwrap()
            .to_str()
            .unwrap()
            .replace('\\', "/");
        if name.ends_with(".rs") && !ENTRY_POINTS.contains(&&*name) && !name.ends_with("tests.rs") {
            let module = name.split(['/', '.']).next().unwrap().to_owned();
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned();
            found.push((name, module, code));
        }
    }
    assert!(found.len() > 100, "only {} files were read", found.len());
    found
}

/// The modules named after `crate::`, alone or in braces.
fn imports(code: &str) -> BTreeSet<&str> {
    let first_word = |text: &'_ str| {
        text.trim_start()
            .find(|c: char| !c.is_alphanumeric() && c != '_')
    };
    let mut found = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let items = match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        };
        for item in items {
            let word = item.trim_start();
            found.insert(&word[..first_word(item).unwrap_or(word.len())]);
        }
    }
    found.remove("");
    found
}

#[test]
fn a_module_imports_only_those_below_it() {
    let mut faults = Vec::new();
    for (file, module, code) in sources() {
        for other in imports(&code) {
            if other != module && !may_import(&module, other) {
                faults.push(format!("{file} imports {other}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_core_does_no_input_or_output() {
    let mut faults = Vec::new();
    for (file, module, code) in sources() {
        let is_core = !OUTSIDE_WORLD.contains(&&*module)
            && !DRIVERS.contains(&&*module)
            && module != "interrupt";
        let uses = [
            "std::fs",
            "std::env",
            "std::process",
            "TcpStream",
            "stdin()",
            "stdout()",
            "stderr()",
            ".exists()",
            ".is_dir()",
        ];
        for call in uses.iter().filter(|call| is_core && code.contains(**call)) {
            faults.push(format!("{file} uses {call}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::kube::label;\nuse crate::{rules, yaml};\nlet x = crate::cli::main();";
    assert_eq!(
        Vec::from_iter(imports(code)),
        ["cli", "kube", "rules", "yaml"]
    );
    assert!(
        !may_import("kube", "rules")
            && !may_import("rules", "source")
            && may_import("cli", "build")
    );
}
