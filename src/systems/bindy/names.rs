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
    let last_server = |role| Some(server(name, role, cluster?.replicas(role).checked_sub(1)?));
    let longest = ServerRole::BOTH
        .into_iter()
        .filter_map(last_server)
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

/// They apply on creation only, so that an object stored earlier can still lose its finalizers and be deleted.
pub fn admission_rules(instance: bool) -> Json {
    let rule = |test: String, message: &str| json!({"rule": format!("oldSelf.hasValue() || {test}"), "optionalOldSelf": true, "message": message});
    let fits = |suffix: usize| format!("size(self.metadata.name) <= {}", LONGEST - suffix);
    let service_name = "self.metadata.name.matches('^[a-z][-a-z0-9]*$')";
    let syntax = "the name must start with a letter and hold no dot, as it names Services";
    let mut rules = vec![rule(fits(0), "the name is longer than 63 characters")];
    if instance {
        rules.push(rule(service_name.into(), syntax));
        return rules.into();
    }
    let at_most = |role: ServerRole, count: usize| {
        format!(
            "!has(self.spec.{0}) || !has(self.spec.{0}.replicas) || self.spec.{0}.replicas <= {count}",
            role.name()
        )
    };
    for role in ServerRole::BOTH {
        let suffix = server("", role, 0).len();
        let test = format!(
            "{} || (self.spec.{}.replicas <= 10 ? {} : {})",
            at_most(role, 0),
            role.name(),
            fits(suffix),
            fits(suffix + 1)
        );
        rules.push(rule(
            test,
            &format!(
                "the name leaves no room for `-{}-N` within 63 characters",
                role.name()
            ),
        ));
    }
    rules.push(rule(
        format!(
            "(({}) && ({})) || {service_name}",
            at_most(ServerRole::Primary, 0),
            at_most(ServerRole::Secondary, 0)
        ),
        syntax,
    ));
    rules.into()
}
