//! `strew fetch` over HTTPS and SSH: credentials, where they go, and which hosts are asked.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{as_user, fetch, index, pack, release_from};
use crate::builds::servers::{Web, ssh_server};
use crate::builds::{NEWER, faulty, faulty_despite_gaps, sandbox};
use crate::support::deployed::deployment;
use crate::support::gitops::{helm_release, source};
use crate::support::{Sandbox, each, programs};

/// A repository whose `base` has a fault, served as `app.git` and `private.git`.
fn upstream() -> Sandbox {
    let maker = sandbox(NEWER);
    maker.write("base/kustomization.yaml", "resources: [web.yaml]\n");
    maker.write("base/web.yaml", deployment("web", "wbe"));
    maker.commit();
    for name in ["served/app.git", "served/private.git"] {
        maker.git(&["clone", "--quiet", "--bare", ".", name]);
    }
    maker
}

fn use_resource(sandbox: &Sandbox, address: &str) {
    let text = format!("namespace: shop\nresources: ['{address}']\n");
    sandbox.write("kustomization.yaml", text);
}

fn write_home(sandbox: &Sandbox, name: &str, text: &str) {
    std::fs::create_dir_all(sandbox.outside("home")).unwrap();
    std::fs::write(sandbox.outside("home").join(name), text).unwrap();
}

/// How many copies the Action would keep to itself, and how many it would save.
fn private_and_public(sandbox: &Sandbox) -> [usize; 2] {
    ["cache/remote", "cache/shareable/remote"]
        .map(|folder| std::fs::read_dir(sandbox.outside(folder)).map_or(0, Iterator::count))
}

fn saw_password(web: &Web) -> bool {
    web.asked().iter().any(|line| line.ends_with("as user"))
}

#[test]
fn gits_password_goes_only_over_https_and_what_it_opens_is_private() {
    let (maker, sandbox) = (upstream(), sandbox(NEWER));
    let secure = Web::with_tls(&sandbox, &maker.path("served"));
    let plain = Web::start(&maker.path("served"));
    write_home(
        &sandbox,
        ".netrc",
        "machine 127.0.0.1 login user password word\n",
    );
    for (name, kept) in [("app", [0, 1]), ("private", [1, 1])] {
        use_resource(
            &sandbox,
            &format!("{}/{name}.git//base?ref=main", secure.url),
        );
        fetch(&sandbox, &[]).expect(0);
        assert_eq!(faulty(&sandbox, &[]), ["shop/web"]);
        assert_eq!(private_and_public(&sandbox), kept);
    }

    let moved = format!(
        "{}/private.git/info/refs?service=git-upload-pack",
        plain.url
    );
    maker.write("served/old.git/info/refs.moved", moved);
    for repository in [
        format!("{}/private.git", plain.url),
        format!("http://user:word@{}/private.git", plain.host()),
        format!("{}/old.git", secure.url),
    ] {
        use_resource(&sandbox, &format!("{repository}//base?ref=main"));
        fetch(&sandbox, &[]).expect(1);
        assert!(!saw_password(&plain), "{repository}");
    }
}

#[test]
fn a_base_comes_over_ssh_from_an_allowed_host_and_is_private() {
    let (maker, sandbox) = (upstream(), sandbox(NEWER));
    let (_server, host) = ssh_server(&sandbox);
    sandbox.install("ssh", &programs::installed("ssh"));
    let repository = maker.path("served/app.git");
    let address = format!("ssh://git@{host}{}//base?ref=main", repository.display());
    use_resource(&sandbox, &address);
    fetch(&sandbox, &["--hosts=git.example"])
        .expect(1)
        .remarks("is not among the hosts");
    fetch(&sandbox, &["--hosts", &host]).expect(0);
    assert_eq!(faulty(&sandbox, &[]), ["shop/web"]);
    assert_eq!(private_and_public(&sandbox), [1, 0]);
}

#[test]
fn helms_password_stays_with_its_repository_whose_index_is_read_once() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let [charts, mirror] = [(); 2].map(|()| Web::with_tls(&sandbox, &maker.path("served")));
    let repository = format!("{}/private", charts.url);
    for name in ["db", "web"] {
        pack(&maker, "served/private", [name, "1.2.0", "wrong"]);
        sandbox.write(
            &format!("{name}.yaml"),
            release_from(&repository, name, "1.x"),
        );
    }
    index(&maker, "served/private");
    fetch(&sandbox, &[]).expect(1).remarks("401");

    let login = ["--username=user", "--password=word"];
    let add = [&["repo", "add", "mine", &repository], &login[..]].concat();
    as_user(&sandbox, "helm", &add).expect(0);
    pack(&maker, "served", ["db", "1.2.0", "wrong"]);
    let moved = format!("{}/db-1.2.0.tgz", mirror.url);
    maker.write("served/private/db-1.2.0.tgz.moved", moved);
    maker.write("served/private/web-1.2.0.tgz.busy", "");
    charts.asked();
    fetch(&sandbox, &[]).expect(0).prints("2 fetched");
    let asked = charts.asked();
    assert_eq!(
        asked.iter().filter(|line| line.contains("index")).count(),
        1
    );
    assert_eq!(mirror.asked(), ["/db-1.2.0.tgz"]);
    assert_eq!(faulty(&sandbox, &[]), ["ops/db", "ops/web"]);
    assert_eq!(private_and_public(&sandbox), [2, 0]);
    sandbox
        .strew(&["targets"])
        .prints("/private/web 1.x as 1.2.0 sha256:");

    // A copy that cannot be refreshed is still judged, but is a gap.
    fetch(&sandbox, &["--hosts", charts.host()]).expect(1);
    assert!(mirror.asked().is_empty());
    assert_eq!(sandbox.gap_reasons(), ["not-fetched"]);
    assert_eq!(faulty_despite_gaps(&sandbox, &[]).len(), 2);
}

#[test]
fn a_repository_with_its_own_authority_is_left_to_helm() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let charts = Web::with_tls(&maker, &maker.path("served"));
    pack(&maker, "served", ["web", "1.2.0", "wbe"]);
    index(&maker, "served");
    sandbox.write("web.yaml", release_from(&charts.url, "web", "1.x"));
    fetch(&sandbox, &[]).expect(1).remarks("certificate");
    let authority = format!("--ca-file={}", maker.outside("ca.pem").display());
    as_user(
        &sandbox,
        "helm",
        &["repo", "add", "mine", &charts.url, &authority],
    )
    .expect(0);
    fetch(&sandbox, &[]).expect(0);
    assert_eq!(faulty(&sandbox, &[]), ["ops/web"]);
    sandbox.strew(&["targets"]).prints("1.x as 1.2.0 sha256:");
}

/// Lays a chart out as a registry serves it, under a tag.
fn publish(maker: &Sandbox, name: &str, tag: &str) {
    pack(maker, ".", ["web", "1.0.0", "wbe"]);
    let archive = std::fs::read(maker.path("web-1.0.0.tgz")).unwrap();
    let hash = Sha256::digest(&archive).into_iter();
    let digest = format!(
        "sha256:{}",
        String::from_iter(hash.map(|byte| format!("{byte:02x}")))
    );
    let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest});
    maker.write(&format!("served/v2/{name}/blobs/{digest}"), archive);
    let manifest = json!({"layers": [layer]}).to_string();
    maker.write(&format!("served/v2/{name}/manifests/{tag}"), manifest);
}

fn use_chart(sandbox: &Sandbox, registry: &Web, name: &str, pin: &str) {
    let spec = format!("url: oci://{}/{name}\nref: {{{pin}}}", registry.host());
    let release = helm_release("web", "chartRef: {kind: OCIRepository, name: web}");
    sandbox.write("web.yaml", source("OCIRepository", "web", &spec) + &release);
}

#[test]
fn a_range_is_resolved_over_every_page_of_tags() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let registry = Web::with_tls(&sandbox, &maker.path("served"));
    publish(&maker, "open", "1.10.0");
    let list = "/v2/open/tags/list";
    let back = format!("<{list}?n=1>; rel=\"prev\"");
    for (query, tag, link) in [
        ("", "1.2.0", format!("<{list}?last=a>; rel=\"next\"")),
        (
            "?last=a",
            "2.0.0",
            format!("{back}, <{}{list}?last=b>; rel=next", registry.url),
        ),
        ("?last=b", "1.10.0", back.clone()),
    ] {
        maker.write(
            &format!("served{list}{query}"),
            json!({"tags": [tag]}).to_string(),
        );
        maker.write(&format!("served{list}{query}.link"), link);
    }
    use_chart(&sandbox, &registry, "open", "semver: 1.x");
    fetch(&sandbox, &[]).expect(0);
    sandbox.strew(&["targets"]).prints("1.x as 1.10.0 sha256:");
}

#[test]
fn a_login_comes_from_the_credential_helper_that_docker_would_ask() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let registry = Web::with_tls(&sandbox, &maker.path("served"));
    let host = registry.host();
    publish(&maker, "private", "stable");
    use_chart(&sandbox, &registry, "private", "tag: stable");
    let login = r#"{"Username": "user", "Secret": "word"}"#;
    let knowing = format!(r#"read -r server; [ "$1 $server" = "get {host}" ] && echo '{login}'"#);
    sandbox.install_script("docker-credential-knowing", &knowing);
    sandbox.install_script("docker-credential-empty", "echo not found; exit 1");
    let stored = json!({host: {"auth": "dXNlcjp3b3Jk"}});
    for (settings, status) in [
        (json!({"credsStore": "knowing"}), 0),
        (
            json!({"credsStore": "empty", "credHelpers": {host: "knowing"}}),
            0,
        ),
        (json!({"credsStore": "empty", "auths": stored}), 0),
        (json!({"credHelpers": {"other.example": "knowing"}}), 1),
        (json!({"credsStore": "not-installed"}), 1),
    ] {
        write_home(&sandbox, "config.json", &settings.to_string());
        let fetched = fetch(&sandbox, &[]).expect(status);
        assert_eq!(saw_password(&registry), status == 0, "{settings}");
        assert_eq!(fetched.stderr.contains("401"), status == 1, "{fetched:?}");
    }
}

#[test]
fn a_registry_gets_the_users_login_only_when_it_refuses_others() {
    let (maker, sandbox) = (sandbox(NEWER), sandbox(NEWER));
    let registry = Web::with_tls(&sandbox, &maker.path("served"));
    let logins = json!({"auths": {registry.host(): {"auth": "dXNlcjp3b3Jk"}}});
    write_home(&sandbox, "config.json", &logins.to_string());
    for (name, needs_login, kept) in [("open", false, [0, 1]), ("private", true, [1, 1])] {
        publish(&maker, name, "stable");
        use_chart(&sandbox, &registry, name, "tag: stable");
        fetch(&sandbox, &[]).expect(0);
        assert_eq!(faulty(&sandbox, &[]), ["ops/web"]);
        assert_eq!(saw_password(&registry), needs_login);
        assert_eq!(private_and_public(&sandbox), kept);
    }
}

#[test]
fn a_change_can_use_only_the_hosts_that_its_base_needs() {
    let (maker, sandbox) = (upstream(), sandbox(NEWER));
    let [named, mirror, other] = [(); 3].map(|()| Web::with_tls(&sandbox, &maker.path("served")));
    maker.write("served/old.yaml.moved", format!("{}/web.yaml", mirror.url));
    maker.write("served/new.yaml.moved", format!("{}/web.yaml", mirror.url));
    maker.write("served/web.yaml", deployment("web", "web"));
    let moved = format!("{}/app.git/info/refs?service=git-upload-pack", other.url);
    maker.write("served/old.git/info/refs.moved", moved);
    use_resource(&sandbox, &format!("{}/old.yaml", named.url));
    sandbox.write("ci.yaml", "{}");
    sandbox.commit();
    let flags = ["--hosts-of=HEAD", "--config=ci.yaml"];

    use_resource(&sandbox, &format!("{}/new.yaml", named.url));
    fetch(&sandbox, &flags).expect(0).prints("2 fetched");
    for address in [
        format!("{}/web.yaml", other.url),
        format!("{}/app.git//base?ref=main", other.url),
        format!("{}/old.git//base?ref=main", named.url),
    ] {
        use_resource(&sandbox, &address);
        fetch(&sandbox, &flags)
            .expect(1)
            .remarks("is not among the hosts");
        assert_eq!(other.asked(), [""; 0], "{address}");
    }
    let added = format!("--hosts={}", other.host());
    fetch(&sandbox, &[&flags[..], &[&added]].concat()).expect(0);
    let targets = sandbox.json(&["targets"]);
    let fetched = &targets["targets"][0]["builds"][0]["fetched"];
    let commit = maker.git(&["rev-parse", "HEAD"]);
    assert!(
        each(fetched).any(|copy| copy["digest"] == commit.trim()),
        "{targets:#}"
    );
}
