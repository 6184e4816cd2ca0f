//! Small objects that the tests start from.

use serde_json::{Value, json};

use crate::support::Sandbox;

pub const GITHUB: &str = "https://token.actions.githubusercontent.com";
pub const MAIN: &str = "repo:acme@41/shop@7001:ref:refs/heads/main";

/// Line 6 is a subject that names only an issuer.
pub const OPEN_POLICY: &str = "apiVersion: cellcast.io/v1beta1
kind: PlacementPolicy
metadata: {name: open}
spec:
  subjects:
    - issuer: https://oidc.example
  permittedCells: {matchLabels: {env: dev}}
";

pub fn cluster(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: bindy.firestoned.io/v1beta1\nkind: Bind9Cluster\nmetadata: {{name: {name}, namespace: dns}}\nspec: {spec}\n"
    )
}

/// `fixtures/example`, committed.
pub fn example() -> Sandbox {
    let sandbox = Sandbox::repository(&[]);
    sandbox.copy("fixtures/example", ".");
    sandbox.commit();
    sandbox
}

/// A Deployment with one hard constraint on the zone.
pub fn workload(name: &str, replicas: usize, labels: Value, counted: Value) -> Value {
    let constraint = json!({"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": counted}});
    let container = json!({"name": "main", "image": format!("registry.example/{name}:1")});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"replicas": replicas,
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container], "topologySpreadConstraints": [constraint]}}}})
}
