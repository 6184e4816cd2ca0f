//! The ways out of the private copy. Each is first shown to be open to the program by itself.
//!
//! strew is given no `unshare` here, so that it is the vetting that is tested, and not the empty network.

mod secrets;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{NEWER, faulty, sandbox, sandboxes};
use crate::support::deployed::deployment;
use crate::support::{STREW, Sandbox, programs, run};

/// Answers every request on loopback with 404, and counts them.
struct Listener {
    url: String,
    requests: Arc<AtomicUsize>,
}

impl Listener {
    fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for mut stream in socket.incoming().flatten() {
                counter.fetch_add(1, Ordering::SeqCst);
                let _ = stream.read(&mut [0; 4096]);
                let _ = stream.write_all(
                    b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                );
            }
        });
        Self { url, requests }
    }

    /// Whether it was asked anything since the last call.
    fn was_asked(&self) -> bool {
        self.requests.swap(0, Ordering::SeqCst) > 0
    }
}

fn by_itself(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> String {
    let mut command = sandbox.command(program);
    run(
        command.args(arguments).env("HOME", sandbox.outside("home")),
        "",
    )
    .stdout
}

fn inline_plugin(field: &str, kind: &str, settings: &str) -> String {
    let plugin = format!("apiVersion: builtin\nkind: {kind}\nmetadata: {{name: a}}\n{settings}\n");
    format!("{field}: [{}]", serde_json::Value::from(plugin))
}

/// Kustomizations that read `PLACE`.
fn references() -> Vec<String> {
    let fields = [
        "bases: [PLACE]",
        "generators: [PLACE]",
        "transformers: [PLACE]",
        "validators: [PLACE]",
        "configurations: [PLACE]",
        "crds: [PLACE]",
        "openapi: {path: PLACE}",
        "patches: [{path: PLACE}]",
        "PATCHES: [{PATH: PLACE}]",
        "patche\u{17F}: [{path: PLACE}]",
        "patchesStrategicMerge: [PLACE]",
        "patchesJson6902: [{path: PLACE, target: {kind: Deployment, name: web}}]",
        "replacements: [{path: PLACE}]",
        "configMapGenerator: [{name: a, files: [key=PLACE]}]",
        "configMapGenerator: [{name: a, env: PLACE}]",
        "secretGenerator: [{name: a, envs: [PLACE]}]",
        "helmCharts: [{name: web, valuesFile: PLACE, valuesInline: {a: 1}}]",
        "helmCharts: [{name: web, additionalValuesFiles: [PLACE]}]",
        "helmCharts: [{name: other, repo: PLACE, version: 1.0.0}]",
    ];
    let plugins = [
        inline_plugin("transformers", "PatchTransformer", "path: PLACE"),
        inline_plugin(
            "transformers",
            "PatchStrategicMergeTransformer",
            "paths: [PLACE]",
        ),
        inline_plugin(
            "transformers",
            "ReplacementTransformer",
            "replacements: [{path: PLACE}]",
        ),
        inline_plugin(
            "transformers",
            "ValueAddTransformer",
            "targetFilePath: PLACE",
        ),
        inline_plugin(
            "generators",
            "HelmChartInflationGenerator",
            "name: web\nvaluesFile: PLACE",
        ),
        inline_plugin(
            "generators",
            "HelmChartInflationGenerator",
            "name: other\nrepo: PLACE\nversion: 1.0.0",
        ),
        inline_plugin("generators", "ConfigMapGenerator", "files: [key=PLACE]"),
    ];
    fields
        .map(String::from)
        .into_iter()
        .chain(plugins)
        .collect()
}

#[test]
fn no_field_of_a_kustomization_reaches_the_network() {
    let (sandbox, listener) = (sandbox(NEWER), Listener::start());
    sandbox.write("prod/web.yaml", deployment("web", "web"));
    sandbox.chart("prod/charts/web", "");
    let url = format!("{}/a.yaml", listener.url);
    let capitals = format!("patches: [{{path: {}}}]", url.to_uppercase());
    for fields in references()
        .iter()
        .map(|fields| fields.replace("PLACE", &url))
        .chain([capitals])
    {
        sandbox.write(
            "prod/kustomization.yaml",
            format!("namespace: a\nresources: [web.yaml]\n{fields}\n"),
        );
        by_itself(&sandbox, "kustomize", &["build", "--enable-helm", "prod"]);
        assert!(
            listener.was_asked(),
            "kustomize by itself makes no request for {fields}"
        );
        let builds = sandbox.builds(&["prod"]);
        assert!(!listener.was_asked(), "{fields}");
        assert!(
            builds[0].contains("not-fetched") || fields.starts_with("validators"),
            "{fields}: {builds:?}"
        );
    }
}

#[test]
fn a_folder_cannot_give_its_transformers_a_url() {
    let (sandbox, listener) = (sandbox(NEWER), Listener::start());
    let plugin = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\n";
    let edit = format!(
        "[{{\"op\": \"add\", \"path\": \"/path\", \"value\": \"{}\"}}]",
        listener.url
    );
    sandbox.write("prod/web.yaml", deployment("web", "web"));
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [web.yaml]\ntransformers: [plugins]\n",
    );
    sandbox.write("prod/plugins/a.yaml", plugin);
    let patches = format!("patches: [{{target: {{name: a}}, patch: '{edit}'}}]");
    sandbox.write(
        "prod/plugins/kustomization.yaml",
        format!("resources: [a.yaml]\n{patches}\n"),
    );
    by_itself(&sandbox, "kustomize", &["build", "prod"]);
    assert!(listener.was_asked());
    assert_eq!(
        sandbox.builds(&[]),
        ["prod: unbuilt, not-offline prod/kustomization.yaml:2"]
    );
    assert!(!listener.was_asked());
}

#[test]
fn a_kustomization_reads_no_folder_or_repository_outside() {
    let sandbox = sandbox(NEWER);
    let elsewhere = Sandbox::repository(&[
        ("kustomization.yaml", "resources: [web.yaml]\n"),
        ("web.yaml", &deployment("hidden", "wrong")),
    ]);
    let folder = elsewhere.path("");
    let name = folder.file_name().unwrap().display();
    sandbox.write("prod/kustomization.yaml", "");
    std::os::unix::fs::symlink(&folder, sandbox.path("prod/link")).unwrap();
    for entry in [
        format!("../../{name}"),
        "link".into(),
        format!("file://{}?submodules=false", folder.display()),
    ] {
        sandbox.write(
            "prod/kustomization.yaml",
            format!("namespace: a\nresources: ['{entry}']\n"),
        );
        assert!(
            by_itself(&sandbox, "kustomize", &["build", "prod"]).contains("hidden"),
            "{entry}"
        );
        let check = sandbox.strew(&["check", "--fail-on-gaps"]).expect(1);
        assert!(!check.stdout.contains("hidden"), "{entry}");
    }
}

#[test]
fn no_plugin_or_function_runs() {
    let sandbox = sandbox(NEWER);
    let mark = sandbox.outside("ran");
    sandbox.install_script("function", &format!(": >'{}'", mark.display()));
    let function = format!(
        "apiVersion: example.com/v1\nkind: Mark\nmetadata:\n  name: a\n  annotations:\n    config.kubernetes.io/function: 'exec: {{path: {}}}'\n",
        sandbox.outside("function").display()
    );
    sandbox.write("prod/function.yaml", function);
    sandbox.write("prod/web.yaml", deployment("web", "web"));
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [web.yaml]\ntransformers: [function.yaml]\n",
    );
    assert_eq!(
        sandbox.builds(&[]),
        ["prod: built, not-offline prod/function.yaml:1"]
    );
    assert!(!mark.exists());
    by_itself(
        &sandbox,
        "kustomize",
        &["build", "--enable-alpha-plugins", "--enable-exec", "prod"],
    );
    assert!(mark.exists());
}

#[test]
fn a_release_name_is_no_flag() {
    let listener = Listener::start();
    for sandbox in sandboxes() {
        sandbox.chart("prod/charts/web", "");
        let flag = format!("--values={}/a.yaml", listener.url);
        by_itself(&sandbox, "helm", &["template", &flag, "prod/charts/web"]);
        assert!(listener.was_asked());
        let fields = format!(
            "helmGlobals: {{configHome: .}}\nhelmCharts: [{{name: web, releaseName: '{flag}'}}]\n"
        );
        sandbox.write("prod/kustomization.yaml", fields);
        assert_eq!(
            sandbox.builds(&[]),
            ["prod: unbuilt, build-failed prod/kustomization.yaml:1"]
        );
        assert!(!listener.was_asked());
    }
}

#[test]
fn a_chart_reaches_neither_the_network_nor_a_file_outside() {
    let listener = Listener::start();
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        std::fs::write(sandbox.outside("private"), "hidden").unwrap();
        std::os::unix::fs::symlink(sandbox.outside("private"), sandbox.path("web/link")).unwrap();
        let selected = "web{{ .Files.Get \"link\" }}{{ getHostByName \"localhost\" }}";
        sandbox.write("web/templates/all.yaml", deployment("web", selected));
        assert!(by_itself(&sandbox, "helm", &["template", "web"]).contains("webhidden"));

        sandbox.write(
            "web/values.schema.json",
            format!("{{\"$ref\": \"{}/a.json\"}}", listener.url),
        );
        by_itself(&sandbox, "helm", &["template", "web"]);
        assert!(listener.was_asked());
        assert!(faulty(&sandbox, &[]).is_empty());
        assert!(!listener.was_asked());
    }
}

#[test]
fn a_chart_cannot_print_or_allocate_without_bound() {
    for (template, cause) in [
        (
            "# {{ repeat 70000000 \"x\" }}\nkind: Pod",
            "printed more than the limit of 64 MiB",
        ),
        (
            "kind: Pod\n# {{ repeat 3000000000 \"x\" | len }}",
            "more than the limit of 2 GiB of memory",
        ),
    ] {
        let sandbox = sandbox(NEWER);
        sandbox.chart("web", "");
        sandbox.write("web/templates/large.yaml", template);
        sandbox.strew(&["check"]).expect(0).says(cause);
    }
}

#[test]
fn a_chart_that_never_ends_is_ended_and_the_others_are_built() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("endless", "");
    sandbox.chart("web", "");
    let loops = "{{ $all := until 9999 }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}";
    sandbox.write("endless/templates/loops.yaml", loops);
    run(
        sandbox
            .command(STREW)
            .arg("targets")
            .env("STREW_BUILD_SECONDS", "3"),
        "",
    )
    .expect(0)
    .says("endless was not built, since helm ran past the limit of 3 seconds")
    .says("web  1 object built");
}

#[test]
fn where_unshare_is_allowed_a_program_has_a_network_of_its_own() {
    let sandbox = Sandbox::with(&[
        ("web.yaml", &deployment("web", "web")),
        (
            "kustomization.yaml",
            "namespace: a\nresources: [web.yaml]\n",
        ),
    ]);
    let (unshare, seen) = (programs::installed("unshare"), sandbox.outside("seen"));
    sandbox.install("unshare", &unshare);
    let readlink = programs::installed("readlink");
    sandbox.install_script(
        "kustomize",
        &format!(
            "{} /proc/self/ns/net >'{}'",
            readlink.display(),
            seen.display()
        ),
    );
    assert_eq!(sandbox.builds(&[]), ["kustomization.yaml: built"]);
    let is_allowed = run(
        std::process::Command::new(unshare).args(["--map-root-user", "--net", "true"]),
        "",
    )
    .status
        == 0;
    let ours = std::fs::read_link("/proc/self/ns/net").unwrap();
    let is_apart = std::fs::read_to_string(seen).unwrap().trim() != ours.to_str().unwrap();
    assert_eq!(is_apart, is_allowed);
}
