//! The Secrets that the generated Pods mount, and that nothing makes.

use std::collections::BTreeSet;

use crate::model::Model;

/// Each as `namespace/name`.
#[derive(Default)]
pub struct KnownSecrets {
    pub rndc: BTreeSet<String>,
    pub dnssec: BTreeSet<String>,
    pub transfer: BTreeSet<String>,
}

pub fn secrets(model: &Model) -> KnownSecrets {
    let mut secrets = KnownSecrets::default();
    if !model.config.bindy.generates() {
        return secrets;
    }
    let written = model
        .target
        .objects()
        .filter(|(_, it)| it.kind_name == "Secret");
    let present: BTreeSet<_> = written
        .map(|(_, it)| (it.namespace.as_deref(), it.name.as_str()))
        .collect();
    for fleet in model.bindy.fleets(&model.config.bindy).0 {
        let need = |list: &mut BTreeSet<String>, name: &str| {
            if !present.contains(&(fleet.namespace, name)) {
                list.insert(
                    fleet
                        .namespace
                        .map_or(name.into(), |namespace| format!("{namespace}/{name}")),
                );
            }
        };
        for name in fleet.transfer_secrets(&model.config.bindy) {
            need(&mut secrets.transfer, name);
        }
        for server in &fleet.servers {
            need(&mut secrets.rndc, &server.rndc_secret());
            if let Some(name) = server.key_secret() {
                need(&mut secrets.dnssec, name);
            }
        }
    }
    secrets
}
