//! `strew fetch`, against servers that each test starts.

mod secure;

use super::servers::{Web, git_server, registry};
use super::{NEWER, faulty, sandbox, sandboxes};
use crate::support::deployed::deployment;
use crate::support::gitops::{application, helm_release, kustomization, source};
use crate::support::{Run, STREW, Sandbox, programs, run};

/// Runs a program whose settings, and so credentials, are the test's own.
fn as_user(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Run {
    let mut command = sandbox.command(program);
    for name in [
        "HOME",
        "HELM_CONFIG_HOME",
        "HELM_CACHE_HOME",
        "HELM_DATA_HOME",
        "DOCKER_CONFIG",
    ] {
        command.env(name, sandbox.outside("home"));
    }
    if sandbox.outside("ca.pem").exists() {
        command.envs(
            ["SSL_CERT_FILE", "GIT_SSL_CAINFO"].map(|name| (name, sandbox.outside("ca.pem"))),
        );
    }
    let ssh = format!("ssh -F {}", sandbox.outside("ssh_config").display());
    command
        .env("GIT_SSH_COMMAND", ssh)
        .env("NO_PROXY", "127.0.0.1")
        .env("no_proxy", "127.0.0.1");
    run(command.args(arguments), "")
}

fn fetch(sandbox: &Sandbox, arguments: &[&str]) -> Run {
    as_user(sandbox, STREW, &[&["fetch"], arguments].concat())
}

/// Packs a version of the chart `name` into `folder`. Its constraint selects `app: SELECTED`.
fn pack(maker: &Sandbox, folder: &str, [name, version, selected]: [&str; 3]) {
    maker.chart(name, "");
    maker.write(
        &format!("{name}/values.yaml"),
        format!("selected: {selected}\n"),
    );
    as_user(
        maker,
        "helm",
        &[
            "package",
            name,
            "--version",
            version,
            "--destination",
            folder,
        ],
    )
    .expect(0);
}

fn index(maker: &Sandbox, folder: &str) {
    as_user(maker, "helm", &["repo", "index", folder]).expect(0);
}

fn release_from(url: &str, chart: &str, version: &str) -> String {
    let spec = format!(
        "chart: {{spec: {{chart: {chart}, version: '{version}', sourceRef: {{kind: HelmRepository, name: {chart}}}}}}}"
    );
    source("HelmRepository", chart, &format!("url: {url}")) + &helm_release(chart, &spec)
}

#[test]
fn only_fetch_asks_a_chart_repository_and_it_asks_again_only_for_a_range() {
    for sandbox in sandboxes() {
        let maker = super::sandbox(NEWER);
        let web = Web::start(&maker.path("served"));
        pack(&maker, "served", ["web", "1.0.0", "wbe"]);
        index(&maker, "served");
        sandbox.write("web.yaml", release_from(&web.url, "web", "1.0.0"));
        sandbox.commit();
        sandbox.write("web.yaml", release_from(&web.url, "web", "1.x"));
        assert_eq!(sandbox.gap_reasons(), ["not-fetched"]);
        assert!(web.asked().is_empty());

        fetch(&sandbox, &[]).expect(0).says("1 fetched");
        fetch(&sandbox, &["--rev", "HEAD"])
            .expect(0)
            .says("1 fetched");
        web.asked();
        fetch(&sandbox, &["--rev", "HEAD"])
            .expect(0)
            .says("1 already in the cache");
        assert_eq!(faulty(&sandbox, &["--no-cache"]), ["ops/web"]);
        assert!(web.asked().is_empty());

        pack(&maker, "served", ["web", "1.1.0", "web"]);
        index(&maker, "served");
        fetch(&sandbox, &[]).expect(0);
        assert!(faulty(&sandbox, &[]).is_empty());
        assert_eq!(faulty(&sandbox, &["--rev", "HEAD"]), ["ops/web"]);
    }
}

#[test]
fn a_failure_is_named_the_rest_is_fetched_and_no_password_goes_over_plain_http() {
    for sandbox in sandboxes() {
        let maker = super::sandbox(NEWER);
        let web = Web::start(&maker.path("served"));
        let private = format!("{}/private", web.url);
        pack(&maker, "served/private", ["web", "1.0.0", "web"]);
        index(&maker, "served/private");
        maker.write("served/db.yaml", deployment("db", "bd"));
        sandbox.write("web.yaml", release_from(&private, "web", "1.0.0"));
        sandbox.write(
            "db/kustomization.yaml",
            format!("namespace: shop\nresources: [{}/db.yaml]\n", web.url),
        );

        let failed = fetch(&sandbox, &[])
            .expect(1)
            .says("1 fetched, 0 already in the cache, 1 failed");
        failed
            .says(&format!("cannot fetch {private}/web 1.0.0"))
            .says("401");
        assert_eq!(sandbox.gap_reasons(), ["not-fetched"]);

        let add = [
            "repo",
            "add",
            "mine",
            &private,
            "--username=user",
            "--password=word",
        ];
        as_user(&sandbox, "helm", &add).expect(0);
        web.asked();
        fetch(&sandbox, &[])
            .expect(1)
            .says("no password is sent over plain HTTP");
        assert!(!web.asked().concat().contains("as user"));
        assert_eq!(super::faulty_despite_gaps(&sandbox, &[]), ["shop/db"]);
    }
}

#[test]
fn a_chart_comes_from_a_registry_by_tag_range_or_digest() {
    let maker = sandbox(NEWER);
    let (_registry, url) = registry(&maker);
    let push = |version, selected| {
        pack(&maker, ".", ["web", version, selected]);
        let archive = format!("web-{version}.tgz");
        let pushed = as_user(
            &maker,
            "helm",
            &["push", "--plain-http", &archive, &format!("{url}/charts")],
        )
        .expect(0);
        let words = pushed.stdout + &pushed.stderr;
        words
            .split_whitespace()
            .find(|word| word.starts_with("sha256:"))
            .unwrap()
            .to_owned()
    };
    let digest = push("1.0.0+a", "wbe");
    push("1.1.0", "web");
    for sandbox in sandboxes() {
        let pins = [
            ("tag: 1.0.0_a".into(), 1),
            ("semver: '>=1'".into(), 0),
            (format!("tag: 1.1.0, digest: '{digest}'"), 1),
        ];
        for (pin, faults) in pins {
            let repository = source(
                "OCIRepository",
                "web",
                &format!("url: {url}/charts/web\nref: {{{pin}}}"),
            );
            sandbox.write(
                "web.yaml",
                repository + &helm_release("web", "chartRef: {kind: OCIRepository, name: web}"),
            );
            fetch(&sandbox, &[]).expect(0).says("1 fetched");
            assert_eq!(faulty(&sandbox, &[]).len(), faults, "{pin}");
        }
        let host = url.trim_start_matches("oci://");
        let chart =
            format!("source: {{repoURL: '{host}/charts', chart: web, targetRevision: 1.0.0+a}}");
        sandbox.write("web.yaml", application("web", &chart));
        assert_eq!(
            faulty(&sandbox, &[]),
            ["shop/web"],
            "Flux has fetched the same"
        );
    }
}

#[test]
fn an_applications_oci_source_is_a_chart_or_an_artifact() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let (_registry, url) = registry(&maker);
    pack(&maker, "packed", ["web", "1.0.0", "wbe"]);
    let push = ["push", "packed/web-1.0.0.tgz", &url, "--plain-http"];
    as_user(&maker, "helm", &push).expect(0);
    maker.write("plain/db.yaml", deployment("db", "bd"));
    let address = format!("{url}/db:1.0.0");
    let push = [
        "push",
        "artifact",
        &address,
        "--path=plain",
        "--source=test",
        "--revision=1",
        "--insecure-registry",
    ];
    maker.install("flux", &programs::installed("flux"));
    as_user(&maker, "flux", &push).expect(0);
    for name in ["web", "db"] {
        let source = format!("source: {{repoURL: '{url}/{name}', path: ., targetRevision: 1.0.0}}");
        sandbox.write("application.yaml", application(name, &source));
        fetch(&sandbox, &[]).expect(0).says("1 fetched");
        assert_eq!(faulty(&sandbox, &[]), [format!("shop/{name}")]);
    }
}

#[test]
fn fetch_goes_on_until_what_it_brought_needs_nothing_more() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let web = Web::start(&maker.path("served"));
    let (_server, url) = git_server(&maker);
    pack(&maker, "served", ["db", "1.0.0", "bd"]);
    index(&maker, "served");
    maker.chart(
        "charts/web",
        &format!(
            "dependencies: [{{name: db, version: 1.x, repository: '{}'}}]\n",
            web.url
        ),
    );
    let chart = "chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: own}}}";
    maker.write("apps/web.yaml", helm_release("web", chart));
    maker.commit();
    maker.git(&["tag", "v1.2.0"]);
    maker.git(&["rm", "--quiet", "-r", "apps"]);
    maker.commit();
    maker.git(&["tag", "v2.0.0"]);

    let repository = source(
        "GitRepository",
        "own",
        &format!("url: {url}\nref: {{semver: 1.x}}"),
    );
    sandbox.write("prod.yaml", repository + &kustomization("apps", "apps", ""));
    fetch(&sandbox, &[]).expect(0).says("2 fetched");
    assert_eq!(faulty(&sandbox, &[]), ["ops/db"]);
}

#[test]
fn a_base_comes_from_git_by_branch_tag_or_commit_and_a_damaged_copy_is_a_gap() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let (_server, url) = git_server(&maker);
    maker.write("base/kustomization.yaml", "resources: [web.yaml]\n");
    maker.write("base/web.yaml", deployment("web", "wbe"));
    maker.commit();
    maker.git(&["tag", "--annotate", "--message=first", "v1.0.0"]);
    let commit = maker.git(&["rev-parse", "HEAD"]);
    maker.write("base/web.yaml", deployment("web", "web"));
    maker.commit();
    for (reference, faults) in [
        ("main", 0),
        (commit.trim(), 1),
        (&commit[..9], 1),
        ("v1.0.0", 1),
    ] {
        let entry = format!("{url}//base?ref={reference}");
        sandbox.write(
            "kustomization.yaml",
            format!("namespace: shop\nresources: ['{entry}']\n"),
        );
        fetch(&sandbox, &[]).expect(0).says("1 fetched");
        assert_eq!(faulty(&sandbox, &[]).len(), faults, "{reference}");
    }

    for found in walkdir::WalkDir::new(sandbox.outside("cache"))
        .into_iter()
        .flatten()
    {
        if found.file_name() == "web.yaml" {
            std::fs::write(found.path(), "").unwrap();
        }
    }
    sandbox
        .strew(&["check", "--pedantic"])
        .says("is damaged in the cache");
    fetch(&sandbox, &[]).expect(0).says("1 fetched");
    assert_eq!(faulty(&sandbox, &[]), ["shop/web"]);
}

#[test]
fn a_repository_cannot_have_fetch_read_this_machine_or_run_a_command() {
    let (other, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let (folder, mark) = (other.path(""), other.path("ran"));
    let (folder, mark) = (folder.display(), mark.display());
    for url in [
        format!("file://{folder}"),
        folder.to_string(),
        format!("ext::touch {mark}"),
        format!("--upload-pack=touch {mark}"),
    ] {
        let repository = source(
            "GitRepository",
            "own",
            &format!("url: '{url}'\nref: {{branch: main}}"),
        );
        sandbox.write("prod.yaml", repository + &kustomization("apps", "./", ""));
        fetch(&sandbox, &[]).expect(1).says("1 failed");
    }
    sandbox.write(
        "prod.yaml",
        release_from(&format!("file://{folder}"), "web", "1.0.0"),
    );
    fetch(&sandbox, &[])
        .expect(1)
        .says("not an HTTP or OCI repository");
    assert!(!other.path("ran").exists());
}
