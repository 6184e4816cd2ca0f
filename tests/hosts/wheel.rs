//! The wheel, made by maturin and installed by pip.

use serde_json::{Value, json};

use crate::manual::{paste, snippet};
use crate::objects::{CLUSTER, assert_expanded};
use crate::release::{PROGRAM, write_script};
use crate::source::{path_without, publish};
use crate::support::{Sandbox, each, run};

/// A cargo that reports the program under test as what it has compiled, and is the real one in all else.
fn cargo_that_compiles_nothing(home: &Sandbox) -> std::path::PathBuf {
    let mut metadata = home.command(env!("CARGO"));
    metadata
        .current_dir(home.path("source"))
        .args(["metadata", "--no-deps", "--format-version=1"]);
    let package: Value = run(&mut metadata, "").expect(0).json()["packages"][0].take();
    let target = each(&package["targets"]).find(|target| target["kind"][0] == "bin");
    let program = home.path("compiled/strew");
    let artifact = json!({
        "reason": "compiler-artifact",
        "package_id": package["id"],
        "manifest_path": package["manifest_path"],
        "target": target,
        "profile": {"opt_level": "0", "debuginfo": 0, "debug_assertions": true, "overflow_checks": true, "test": false},
        "features": [],
        "filenames": [program],
        "executable": program,
        "fresh": true,
    });
    let script = format!(
        "case $1 in rustc | build) ;; *) exec '{}' \"$@\" ;; esac\ncp '{}' '{}'\necho '{artifact}'",
        env!("CARGO"),
        PROGRAM.display(),
        program.display()
    );
    write_script(&home.path("compiled/cargo"), &script);
    home.path("compiled/cargo")
}

#[test]
fn it_installs_into_a_fresh_virtual_environment_and_needs_nothing_of_the_checkout() {
    let (home, elsewhere) = (Sandbox::new(), Sandbox::with(&[("edge.yaml", CLUSTER)]));
    publish(&home, &home.path("source"));
    let mut maturin = home.command("maturin");
    maturin
        .current_dir(home.path("source"))
        .args(["build", "--compression-method", "stored", "--out"])
        .arg(elsewhere.path(""));
    maturin
        .env("CARGO", cargo_that_compiles_nothing(&home))
        .env("CARGO_TARGET_DIR", home.path("target"));
    run(&mut maturin, "").expect(0);
    drop(home);
    let wheel = &elsewhere.list(".")[1];
    assert!(
        wheel.starts_with(concat!(
            "strew-",
            env!("CARGO_PKG_VERSION"),
            "-py3-none-manylinux"
        )),
        "{wheel}"
    );

    let tools = Sandbox::new();
    let path = path_without(&tools, &["strew", "cargo"]);
    let (environment, install) = (tools.path("environment"), snippet("pip install"));
    let script = format!(
        "python3 -m venv \"$VENV\"\n. \"$VENV/bin/activate\"\n{{ {install} }} >&2\nstrew render"
    );
    let variables = [
        ("PATH", path.to_str().unwrap()),
        ("VENV", environment.to_str().unwrap()),
        ("PIP_NO_INDEX", "1"),
    ];
    assert_expanded(
        &paste(&elsewhere, &script, &variables).expect(0).stdout,
        &[],
    );
}
