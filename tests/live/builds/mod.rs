//! Builds with the real kustomize, kubectl, and Helm 3 and 4.

mod argo;
mod fetch;
mod flux;
mod flux_referee;
mod gates;
mod helm;
mod kustomize;
mod selection;
mod servers;
mod unrendered;
mod untrusted;

pub use flux_referee::judge_if_changed;

use crate::support::{Sandbox, each, programs, text};

/// One set of programs, as what strew looks for and what is installed.
type Programs = [(&'static str, &'static str); 2];

const NEWER: Programs = [("kustomize", "kustomize"), ("helm", "helm")];
const OLDER: Programs = [("kubectl", "kubectl"), ("helm", "helm3")];

/// An empty repository, in which strew finds only these programs and git.
fn sandbox(programs: Programs) -> Sandbox {
    let sandbox = Sandbox::repository(&[]);
    for (name, installed) in programs {
        sandbox.install(name, &programs::installed(installed));
    }
    sandbox
}

fn sandboxes() -> [Sandbox; 2] {
    [NEWER, OLDER].map(sandbox)
}

/// Each object whose constraint misses its own Pods, as `NAMESPACE/NAME`. Nothing may be left unjudged.
#[track_caller]
fn faulty(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let gaps = &sandbox.json(&[&["check"], arguments].concat())["coverage"]["gaps"];
    assert_eq!(each(gaps).count(), 0, "{gaps:#}");
    faulty_despite_gaps(sandbox, arguments)
}

fn faulty_despite_gaps(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let result = sandbox.json(&[&["check"], arguments].concat());
    let found = each(&result["findings"])
        .filter(|finding| finding["rule"] == "spread-selector-misses-own-pods");
    let title = |object: &serde_json::Value| {
        format!("{}/{}", text(&object["namespace"]), text(&object["name"]))
    };
    let mut objects = Vec::from_iter(found.map(|finding| title(&finding["object"])));
    objects.sort();
    objects
}
