//! What only the Bindy operator refuses.

use super::BindyContext;
use crate::kube::Location;
use crate::rules::Findings;
use crate::systems::bindy::PREFIX;
use crate::systems::bindy::dnssec::BUILT_IN_POLICIES;
use crate::systems::bindy::spec::{NamedOptions, RndcKey, ServerRole};
use crate::yaml::path;

rules! {
    /// A setting that newer versions of the Bindy operator refuse. Only in mode `operator`.
    ///
    /// These are keys from a Secret with a finite lifetime, an RNDC Secret whose name does not start with `bindy-`, and a
    /// policy named like one of named's own in another case.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    ///      rndcKey:
    /// -      secretRef: {name: rndc-key}
    /// +      secretRef: {name: bindy-rndc-key}
    ///  # file: strew.yaml
    ///  bindy: {mode: operator}
    /// ```
    REFUSES = "bindy-operator-refuses", Error;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    if input.options.generates() {
        return;
    }
    for cluster in &input.clusters {
        signing(&cluster.spec.global, &cluster.at(path!["global"]), findings);
        for role in ServerRole::BOTH {
            if let Some(spec) = cluster.spec.role(role) {
                rndc_key(&spec.rndc_key, &cluster.at(path![role.name()]), findings);
            }
        }
    }
    for instance in &input.instances {
        let spec = &instance.spec;
        signing(&spec.config, &instance.at(path!["config"]), findings);
        rndc_key(&spec.rndc_key, &instance.at(path![]), findings);
        if let (None, Some(secret)) = (&spec.rndc_key, &spec.rndc_secret_ref) {
            rndc_secret(&secret.name, &instance.at(path!["rndcSecretRef"]), findings);
        }
    }
}

fn signing(options: &Option<NamedOptions>, at: &Location, findings: &mut Findings) {
    let Some(signing) = options.as_ref().and_then(NamedOptions::signing) else {
        return;
    };
    let at = at.join(&path!["dnssec", "signing"]);
    let name = signing.policy_name();
    // In named's own spelling it is `bindy-named-value`.
    let mut built_in = BUILT_IN_POLICIES.iter();
    if built_in.any(|own| own.eq_ignore_ascii_case(name) && *own != name) {
        let message = format!("the operator takes `{name}` for one of named's built-in policies");
        findings
            .report(&REFUSES, at.then("policy"), message)
            .help("choose another name, or leave it out for `bindy`");
    }
    if signing.secret().is_some() {
        for field in signing.finite_lifetimes() {
            findings
                .report(
                    &REFUSES,
                    at.then(field),
                    "the operator refuses keys from a Secret with a finite lifetime",
                )
                .related(&at.then("keysFrom"), "the keys are shared")
                .help("write `unlimited`: else each Pod would make a successor of its own");
        }
    }
}

fn rndc_key(key: &Option<RndcKey>, owner: &Location, findings: &mut Findings) {
    if let Some(secret) = key.as_ref().and_then(|key| key.secret_ref.as_ref()) {
        rndc_secret(
            &secret.name,
            &owner.join(&path!["rndcKey", "secretRef"]),
            findings,
        );
    }
}

fn rndc_secret(name: &str, at: &Location, findings: &mut Findings) {
    if !name.starts_with(PREFIX) {
        let message = format!(
            "the operator refuses the RNDC Secret `{name}`: it does not start with `{PREFIX}`"
        );
        findings
            .report(&REFUSES, at.then("name"), message)
            .help("rename the Secret");
    }
}
