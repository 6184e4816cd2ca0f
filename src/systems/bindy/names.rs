//! The limits on names that follow from the Services made of them: once for `check`, once in CEL for the CRDs.

use serde_json::{Value as Json, json};

use super::spec::{ClusterSpec, ServerRole};
use crate::kube::label;

/// A Service name and a label value are both this long at most.
const LONGEST: usize = 63;

pub fn server(cluster: &str, role: ServerRole, index: usize) -> String {
    format!("{cluster}-{}-{index}", role.name())
}

/// Why an instance, or with `cluster` a cluster, cannot have this name.
pub fn fault(name: &str, cluster: Option<&ClusterSpec>) -> Option<String> {
    let longest = ServerRole::BOTH
        .into_iter()
        .filter_map(|role| Some(server(name, role, cluster?.replicas(role).checked_sub(1)?)))
        .max_by_key(String::len);
    let service = longest.as_deref().or(cluster.is_none().then_some(name));
    match service {
        Some(service) if service.len() > LONGEST => {
            let room = LONGEST - (service.len() - name.len());
            Some(format!(
                "the Service `{service}` would be longer than {LONGEST} characters; this name can have {room}"
            ))
        }
        Some(service)
            if !label::is_dns_label(service)
                || !service.starts_with(|c: char| c.is_ascii_lowercase()) =>
        {
            Some(format!(
                "the Service `{service}` would be refused: its name must start with a letter and hold no dot"
            ))
        }
        _ if name.len() > LONGEST => Some(format!(
            "this name becomes a label value, which holds at most {LONGEST} characters"
        )),
        _ => None,
    }
}

const IS_SERVICE_NAME: &str = "self.metadata.name.matches('^[a-z][-a-z0-9]*$')";
const BAD_SYNTAX: &str = "the name must start with a letter and hold no dot, as it names Services";
const TOO_LONG: &str = "the name is longer than 63 characters";

/// It applies on creation only, so that an object stored earlier can still lose its finalizers and be deleted.
fn rule(test: &str, message: &str) -> Json {
    json!({"rule": format!("oldSelf.hasValue() || {test}"), "optionalOldSelf": true, "message": message})
}

fn fits(suffix: usize) -> String {
    format!("size(self.metadata.name) <= {}", LONGEST - suffix)
}

fn has_none(role: ServerRole) -> String {
    let block = format!("self.spec.{}", role.name());
    format!("!has({block}) || !has({block}.replicas) || {block}.replicas <= 0")
}

pub fn instance_rules() -> Json {
    json!([rule(&fits(0), TOO_LONG), rule(IS_SERVICE_NAME, BAD_SYNTAX)])
}

pub fn cluster_rules() -> Json {
    let mut rules = vec![rule(&fits(0), TOO_LONG)];
    for role in ServerRole::BOTH {
        let (name, none, suffix) = (role.name(), has_none(role), server("", role, 0).len());
        let (few, many) = (fits(suffix), fits(suffix + 1));
        let test = format!("{none} || (self.spec.{name}.replicas <= 10 ? {few} : {many})");
        let message = format!("the name leaves no room for `-{name}-N` within 63 characters");
        rules.push(rule(&test, &message));
    }
    let [no_primary, no_secondary] = [ServerRole::Primary, ServerRole::Secondary].map(has_none);
    let test = format!("(({no_primary}) && ({no_secondary})) || {IS_SERVICE_NAME}");
    rules.push(rule(&test, BAD_SYNTAX));
    rules.into()
}
