//! PolicyTest objects.

use crate::manifests::Target;
use crate::model::Model;
use crate::rules::{Finding, Findings};
use crate::systems::Kind;
use crate::systems::cellcast::{Registry, expect, verify};

rules! {
    /// An item of a PolicyTest that is no test.
    ///
    /// It expects nothing, expects two things that exclude each other, or has a selector or a lifetime that cannot be
    /// read. `strew policy test` refuses to run it.
    ///
    /// ```diff
    ///  apiVersion: strew.dev/v1
    ///  kind: PolicyTest
    ///  spec:
    ///    tests:
    ///    - name: the deployer reaches the lab
    ///      caller:
    ///        issuer: https://oidc.example
    ///        subject: deployer
    /// +    reaches: [lab]
    /// ```
    MALFORMED = "policy-test-malformed", Error;

    /// A PolicyTest whose expectation does not hold.
    ///
    /// A test in the folder of an overlay or a chart is held to what is built from that folder, and any other to every
    /// target that has policies. Without any policy in the input, no test is run.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  metadata:
    ///    name: deploys
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    /// -      subject: intruder
    /// +      subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///  ---
    ///  apiVersion: strew.dev/v1
    ///  kind: PolicyTest
    ///  spec:
    ///    tests:
    ///    - name: the deployer has its policy
    ///      caller:
    ///        issuer: https://oidc.example
    ///        subject: deployer
    ///      policy: deploys
    /// ```
    FAILED = "policy-test-failed", Error;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for (id, _) in model.target.of_kind(Kind::PolicyTest) {
        let tests = expect::read(id, &model.manifests()[id].root);
        for malformed in tests.into_iter().filter_map(Result::err) {
            let message = format!("this is no test: {}", malformed.why);
            findings
                .report(&MALFORMED, malformed.at.clone(), message)
                .help("until it is mended or removed, `strew policy test` runs no test")
                .rests_on(malformed.at.path);
        }
    }
}

/// Runs the tests of `hub` on what `registry` holds.
pub fn run(hub: &Target, registry: &Registry) -> Vec<Finding> {
    let mut tests = Vec::new();
    for (id, _) in hub.of_kind(Kind::PolicyTest) {
        tests.extend(
            expect::read(id, &hub.manifests[id].root)
                .into_iter()
                .flatten(),
        );
    }
    let mut findings = Findings::new(hub.manifests, hub.name);
    for (test, miss) in tests.iter().zip(verify::run(registry, &tests)) {
        let Some(miss) = miss else {
            continue;
        };
        let actual = miss.actual.replace('\n', "; ");
        let message = format!("the test `{}` fails: {actual}", test.name);
        findings
            .report(&FAILED, miss.at, message)
            .label(format!("expected: {}", miss.expected))
            .help("mend the policy or the cell; if the change is meant, change the test with it")
            .rests_on(test.at.path.clone());
    }
    findings.into_vec()
}
