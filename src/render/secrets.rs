//! The Secrets that the generated Pods mount, and that nothing makes.

use std::collections::BTreeSet;

use crate::model::Model;

/// Each as `namespace/name`.
#[derive(Default)]
pub struct NeededSecrets {
    pub rndc: BTreeSet<String>,
    pub dnssec: BTreeSet<String>,
    pub transfer: BTreeSet<String>,
}

pub fn secrets(model: &Model) -> NeededSecrets {
    let mut secrets = NeededSecrets::default();
    if !model.config.bindy.generates() {
        return secrets;
    }
    let objects = model.target.objects().map(|(_, object)| object);
    let written = objects.filter(|object| object.kind_name == "Secret");
    let present = BTreeSet::from_iter(
        written.map(|secret| qualified(secret.namespace.as_deref(), &secret.name)),
    );
    for fleet in model.bindy.fleets(&model.config.bindy).0 {
        for name in fleet.transfer_secrets(&model.config.bindy) {
            secrets.transfer.insert(qualified(fleet.namespace, name));
        }
        for server in &fleet.servers {
            secrets
                .rndc
                .insert(qualified(fleet.namespace, &server.rndc_secret()));
            if let Some(name) = server.key_secret() {
                secrets.dnssec.insert(qualified(fleet.namespace, name));
            }
        }
    }
    for names in [
        &mut secrets.rndc,
        &mut secrets.dnssec,
        &mut secrets.transfer,
    ] {
        names.retain(|name| !present.contains(name));
    }
    secrets
}

fn qualified(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or(name.into(), |namespace| format!("{namespace}/{name}"))
}
