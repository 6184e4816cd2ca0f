//! `strew diff`.

use serde_json::Value;

use crate::objects::{MAIN, OPEN_POLICY, example};
use crate::support::deployed::deployment;
use crate::support::gitops::kustomization;
use crate::support::{Sandbox, each, text};

/// The result for one edit of the example.
fn after(file: &str, old: &str, new: &str) -> Value {
    let sandbox = example();
    sandbox.edit(file, old, new);
    sandbox.json(&["diff", "HEAD"])
}

fn fields<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    each(list).map(|item| text(&item[field])).collect()
}

#[test]
fn relabelling_a_cell_opens_it_and_the_line_is_named() {
    let result = after("policies/cells.yaml", "env: dev", "env: prod");
    assert_eq!(fields(&result["access"], "change"), ["gained", "lost"]);
    let gain = &result["access"][0];
    assert_eq!(
        [&gain["caller"]["subject"], &gain["cell"], &gain["policy"]],
        [MAIN, "lab", "shop-prod"]
    );
    let line = example()
        .read("policies/cells.yaml")
        .lines()
        .position(|line| line.contains("env: dev"))
        .unwrap()
        + 1;
    assert!(
        gain["cause"]["file"] == "policies/cells.yaml" && gain["cause"]["line"] == line,
        "{gain}"
    );
}

#[test]
fn a_changed_lifetime_is_shown_as_the_hub_applies_it() {
    let result = after("policies/policies.yaml", "max: 30m", "max: 5h");
    assert_eq!(
        fields(&result["lifetimes"], "after"),
        ["default 15m0s, max 1h0m0s"]
    );
}

#[test]
fn an_option_restarts_the_nameservers_and_shows_once() {
    let sandbox = example();
    sandbox.edit("dns/edge.yaml", "spec:\n", "spec:\n  version: '9.20'\n");
    let restarts = sandbox.json(&["diff", "HEAD"])["restarts"].take();
    assert_eq!(
        fields(&restarts, "name"),
        ["edge-primary-0", "edge-primary-1", "edge-primary-2"]
    );
    assert_eq!(
        sandbox
            .strew(&["diff", "HEAD"])
            .expect(0)
            .stdout
            .matches("bind9:9.20")
            .count(),
        1
    );
}

#[test]
fn scaling_down_loses_an_address_and_restarts_nothing() {
    let result = after("dns/edge.yaml", "replicas: 3", "replicas: 2");
    assert_eq!(fields(&result["addresses"], "name"), ["edge-primary-2"]);
    assert_eq!(result["restarts"], Value::Array(Vec::new()));
}

#[test]
fn only_the_node_sets_that_change_restart() {
    let restarts =
        |new: &str| after("search/logs.yaml", "zoneAwareness: {}", new)["restarts"].take();
    assert_eq!(
        fields(&restarts("zoneAwareness: {zones: [a, b, c]}"), "name"),
        ["logs-es-main"]
    );
    assert_eq!(
        each(&restarts(
            "zoneAwareness: {topologyKey: topology.kubernetes.io/zone}"
        ))
        .count(),
        0
    );
    assert_eq!(
        each(&restarts("zoneAwareness: {}\n    - {name: more, count: 1}")).count(),
        0
    );
}

#[test]
fn opting_out_weakens_the_spread() {
    let result = after("search/logs.yaml", "      zoneAwareness: {}\n", "");
    assert_eq!(fields(&result["spread"], "change"), ["weaker"]);
}

#[test]
fn a_changed_selector_is_refused() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.copy("fixtures/monorepo/apps/shop/base", ".");
    sandbox.commit();
    sandbox.write(
        "deployment.yaml",
        sandbox
            .read("deployment.yaml")
            .replace("app: shop", "app: store"),
    );
    assert_eq!(
        fields(&sandbox.json(&["diff", "HEAD"])["refused"], "name"),
        ["shop"]
    );
}

#[test]
fn reformatting_and_moving_have_no_effect() {
    let sandbox = example();
    let objects = sandbox.json(&["render", "--all", "--bindy=operator"]);
    sandbox.git(&["rm", "-rq", "."]);
    for (at, object) in each(&objects["items"]).enumerate() {
        let mut sorted = object.clone();
        sorted.sort_all_objects();
        sandbox.write(&format!("moved/{}.json", 99 - at), sorted.to_string());
    }
    assert_eq!(
        sandbox.strew(&["diff", "HEAD"]).expect(0).stdout,
        "No effect on placement.\n"
    );
}

#[test]
fn a_change_cannot_silence_itself() {
    let relabel = |silence: &dyn Fn(&Sandbox)| {
        let sandbox = example();
        sandbox.edit("policies/cells.yaml", "env: dev", "env: prod");
        sandbox.write("policies/open.yaml", OPEN_POLICY);
        silence(&sandbox);
        let result = sandbox.json(&["diff", "HEAD"]);
        assert_eq!(each(&result["silenced"]).count(), 1, "{result}");
        assert!(
            fields(&result["access"], "cell").contains(&"lab"),
            "{result}"
        );
        assert!(
            fields(&result["findings"]["new"], "rule").contains(&"policy-issuer-only"),
            "{result}"
        );
    };
    relabel(&|sandbox| sandbox.write("strew.yaml", "exclude: [policies]"));
    relabel(&|sandbox| sandbox.write("strew.yaml", "rules: {policy-issuer-only: ignore}"));
    relabel(&|sandbox| {
        sandbox.edit(
            "policies/open.yaml",
            "example\n",
            "example # strew: ignore policy-issuer-only\n",
        )
    });
}

#[test]
fn a_finding_in_an_untouched_file_is_new_and_then_mended() {
    let sandbox = example();
    sandbox.edit("policies/cells.yaml", "env: dev", "env: test");
    sandbox.commit();
    for (revisions, side) in [(["HEAD~", "HEAD"], "new"), (["HEAD", "HEAD~"], "mended")] {
        let result = sandbox.json(&["diff", revisions[0], revisions[1]]);
        assert_eq!(
            fields(&result["findings"][side], "file"),
            ["policies/policies.yaml"]
        );
    }
}

#[test]
fn a_base_that_does_not_parse_is_not_taken_for_empty() {
    let sandbox = example();
    sandbox.edit("policies/cells.yaml", "env: dev", "env: [dev");
    sandbox.commit();
    sandbox.edit("policies/cells.yaml", "env: [dev", "env: dev");
    let run = sandbox
        .strew(&["diff", "HEAD"])
        .expect(0)
        .prints("does not parse on the base side");
    assert!(!run.stdout.contains("gains"), "{}", run.stdout);
}

#[test]
fn a_shallow_clone_is_told_how_to_fetch_the_base() {
    let (origin, clone) = (example(), Sandbox::new());
    let base = origin.git(&["rev-parse", "HEAD"]);
    origin.commit();
    clone.git(&[
        "clone",
        "--quiet",
        "--depth=1",
        &format!("file://{}", origin.path("").display()),
        ".",
    ]);
    let refusal = clone.strew(&["diff", base.trim()]).expect(2).stderr;
    let command = refusal
        .split('`')
        .find_map(|part| part.strip_prefix("git "))
        .unwrap();
    clone.git(&Vec::from_iter(command.split(' ')));
    clone
        .strew(&["diff", base.trim()])
        .expect(0)
        .prints("No effect");
}

#[test]
fn markdown_is_escaped_and_cut_to_size() {
    let sandbox = example();
    let policy = |at: usize| {
        let subject = format!("example\n      subject: '</details>@all [{at}](x) `'\n");
        format!(
            "---\n{}",
            OPEN_POLICY
                .replace("name: open", &format!("name: p{at}"))
                .replace("example\n", &subject)
        )
    };
    sandbox.write("many.yaml", (0..600).map(policy).collect::<String>());
    let page = sandbox
        .strew(&["diff", "HEAD", "--format=markdown"])
        .expect(0)
        .prints("left out for size")
        .stdout;
    assert!(
        page.len() < 65_536 && !page.contains("](x)"),
        "{}",
        &page[..2000]
    );
    assert_eq!(
        page.matches("<details").count(),
        page.matches("</details>").count()
    );
}

#[test]
fn a_claim_that_the_subject_implies_changes_nothing() {
    let result = after(
        "policies/policies.yaml",
        "heads/main\n",
        "heads/main\n      claims: {repository: acme/shop}\n",
    );
    assert!(
        fields(&result["access"], "cell").is_empty(),
        "{}",
        result["access"]
    );
}

#[test]
fn a_stray_namespace_hides_no_change() {
    let sandbox = example();
    for file in ["policies/cells.yaml", "policies/policies.yaml"] {
        sandbox.write(
            file,
            sandbox
                .read(file)
                .replace("namespace: cellcast-system", "namespace: hub"),
        );
    }
    sandbox.write(
        "stray.yaml",
        sandbox
            .read("policies/policies.yaml")
            .replace("namespace: hub", "namespace: cellcast-system"),
    );
    sandbox.commit();
    sandbox.edit("policies/cells.yaml", "env: dev", "env: prod");
    assert_eq!(
        fields(&sandbox.json(&["diff", "HEAD"])["access"], "change"),
        ["gained", "lost"]
    );
}

#[test]
fn a_flag_of_the_hub_is_named_by_its_line_and_a_broken_hub_is_not_computed() {
    let sandbox = example();
    let hub = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: hub, namespace: cellcast-system}\n\
        spec: {template: {spec: {containers: [{name: hub, image: cellcast-hub, args: [\n  --oidc-audience=a,\n  \
        '--oidc-issuer=https://token.actions.githubusercontent.com=github',\n  --token-max-ttl=1h]}]}}}\n";
    sandbox.write("hub.yaml", hub);
    sandbox.commit();
    sandbox.edit("hub.yaml", "=1h", "=20m");
    sandbox
        .strew(&["diff", "HEAD"])
        .prints("the hub's ceiling changed (hub.yaml:7)");
    sandbox.edit("hub.yaml", "]}]}}}", "");
    let result = sandbox.json(&["diff", "HEAD"]);
    assert!(
        fields(&result["notComputed"], "what").contains(&"access"),
        "{result}"
    );
    assert!(
        fields(&result["findings"]["mended"], "rule").is_empty(),
        "{result}"
    );
}

#[test]
fn a_fault_is_neither_mended_by_breaking_its_file_nor_new_in_the_folder_that_it_moved_to() {
    let sandbox = Sandbox::repository(&[("old/open.yaml", OPEN_POLICY)]);
    sandbox.git(&["mv", "old", "new"]);
    sandbox
        .strew(&["check", "--since", "HEAD", "new"])
        .expect(0);
    sandbox.commit();
    sandbox.write("new/open.yaml", format!("{OPEN_POLICY}a: [\n"));
    assert!(
        fields(
            &sandbox.json(&["diff", "HEAD"])["findings"]["mended"],
            "rule"
        )
        .is_empty()
    );
}

#[test]
fn the_fixed_fields_of_a_stateful_set_are_refused() {
    let set =
        "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\nspec:\n  serviceName: db\n";
    let sandbox = Sandbox::repository(&[("db.yaml", set)]);
    for (changed, refused) in [
        (set.replace("serviceName: db", "serviceName: other"), 1),
        (
            format!("{set}  volumeClaimTemplates: [{{metadata: {{name: data}}}}]"),
            1,
        ),
        (format!("{set}  podManagementPolicy: Parallel"), 1),
        (format!("{set}  podManagementPolicy: OrderedReady"), 0),
    ] {
        sandbox.write("db.yaml", &changed);
        assert_eq!(
            each(&sandbox.json(&["diff", "HEAD"])["refused"]).count(),
            refused,
            "{changed}"
        );
    }
}

#[test]
fn every_restart_is_named_however_many_there_are() {
    let sandbox = example();
    sandbox.edit("dns/edge.yaml", "replicas: 3", "replicas: 15");
    sandbox.commit();
    sandbox.edit("dns/edge.yaml", "spec:\n", "spec:\n  version: '9.20'\n");
    let report = sandbox.strew(&["diff", "HEAD"]).stdout;
    assert_eq!(
        report
            .split("Generated objects")
            .next()
            .unwrap()
            .matches("edge-primary-")
            .count(),
        15,
        "{report}"
    );
}

#[test]
fn a_left_over_target_that_comes_or_goes_is_set_apart_in_one_line() {
    let sandbox = Sandbox::repository(&[
        (
            "clusters/prod/apps.yaml",
            &kustomization("apps", "apps", ""),
        ),
        ("apps/web.yaml", &deployment("web", "web")),
    ]);
    sandbox.bootstrap("clusters/prod");
    sandbox.commit();
    sandbox.write("spare/kustomization.yaml", "resources: [cart.yaml]\n");
    sandbox.write("spare/cart.yaml", deployment("cart", "cart"));
    let run = sandbox
        .strew(&["diff", "HEAD"])
        .prints("No effect on placement.");
    run.prints("Left over, as nothing deploys them: 1 target new (spare).");
    sandbox.commit();

    std::fs::rename(sandbox.path("spare"), sandbox.path("extra")).unwrap();
    sandbox.edit("extra/cart.yaml", "replicas: 3", "replicas: 2");
    sandbox
        .strew(&["diff", "HEAD", "--fail-on", "weaker"])
        .expect(1);

    std::fs::remove_dir_all(sandbox.path("extra")).unwrap();
    sandbox
        .strew(&["diff", "HEAD", "--format", "markdown"])
        .prints("1 target gone");
}
