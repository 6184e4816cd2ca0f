//! Small objects that the tests start from.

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
