//! The TSIG keys that address match lists name.

use super::BindyContext;
use crate::rules::Findings;
use crate::systems::bindy::acl::AclEntry;
use crate::systems::bindy::dns::declarations::{self, ConfStatement};
use crate::systems::bindy::zones::mounted::MountedFile;
use crate::systems::bindy::{Fleet, Server, named};
use crate::yaml::path;

rules! {
    /// A list that names a TSIG key which none of the server's files defines.
    ///
    /// named starts, and answers each request that is signed with the key with BADKEY. Put the output of `tsig-keygen NAME`
    /// under `rndc.key` in a Secret, list that in `rndcSecretRefs`, and set `bindy.transferKeys`.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 2}
    /// +  rndcSecretRefs: [{name: bindy-transfer}]
    ///    global:
    ///      allowTransfer: [key outside]
    ///  # file: strew.yaml
    ///  bindy: {transferKeys: true}
    /// ```
    UNDEFINED = "bindy-undefined-key", Warning;
}

/// The name of the RNDC key, which every server has.
const RNDC_KEY: &str = "bindy-operator";

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for fleet in &input.fleets {
        for (field, entries) in fleet
            .named_options()
            .iter()
            .flat_map(|options| options.acls())
        {
            for (index, text) in entries.iter().enumerate() {
                let entry = text.parse::<AclEntry>().ok();
                let Some(key) = entry.as_ref().and_then(AclEntry::key) else {
                    continue;
                };
                if fleet
                    .servers
                    .iter()
                    .all(|server| may_have(key, fleet, server, input))
                {
                    continue;
                }
                let at = fleet.options_at().join(&path![field, index]);
                let help = if input.options.generates() && fleet.cluster.is_some() {
                    "list its Secret under `rndcSecretRefs`, and set `bindy: {transferKeys: true}` in strew.yaml"
                } else {
                    "mount its Secret, and `include` the file from `configMapRefs.namedConfZones`"
                };
                findings
                    .report(
                        &UNDEFINED,
                        at,
                        format!("no file of named's defines the key `{key}`"),
                    )
                    .help(help);
            }
        }
    }
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.trim_end_matches('.')
        .eq_ignore_ascii_case(other.trim_end_matches('.'))
}

fn may_have(key: &str, fleet: &Fleet, server: &Server, input: &BindyContext) -> bool {
    if is_same_name(key, RNDC_KEY) || !server.transfer_secrets(input.options).is_empty() {
        return true;
    }
    let Some(refs) = server.setting(|pod| &pod.config_map_refs) else {
        return false;
    };
    if refs.replaces_options() {
        return true;
    }
    let Some(name) = &refs.named_conf_zones else {
        return false;
    };
    let MountedFile::Text(text, _) = input.zones.config_maps.key(fleet, name, named::ZONES) else {
        return true;
    };
    match declarations::read(text) {
        Ok(statements) => statements
            .iter()
            .any(|statement| may_define(statement, key)),
        Err(_) => true,
    }
}

fn may_define(statement: &ConfStatement, key: &str) -> bool {
    statement.is("include")
        || (statement.is("key")
            && statement
                .value()
                .is_some_and(|name| is_same_name(name, key)))
}
