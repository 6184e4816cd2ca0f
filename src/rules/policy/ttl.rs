//! `tokenTTL`.

use crate::kube::{GoDuration, Location};
use crate::rules::Findings;
use crate::systems::cellcast::ttl::{FLOOR, Tier};
use crate::systems::cellcast::{Hub, HubPolicy, Registry};
use crate::yaml::path;

rules! {
    /// A `tokenTTL.max` under ten minutes.
    ///
    /// Kubernetes mints no shorter token, so the policy admits placements and can never mint for them. The hub's dry
    /// run does not notice.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    tokenTTL:
    /// -    max: 5m
    /// +    max: 10m
    /// ```
    BELOW_FLOOR = "policy-ttl-max-below-floor", Error;

    /// A lifetime that is not a Go duration.
    ///
    /// Upstream's CRD admits it, and the hub cannot decode the policy. The units are `h`, `m`, `s` and smaller.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    ///        env: dev
    ///    tokenTTL:
    /// -    max: 30min
    /// +    max: 30m
    /// ```
    INVALID = "policy-ttl-invalid", Error;

    /// A lifetime that the hub changes without a word.
    ///
    /// Zero and negatives mean unset. `max` is lowered to the hub's ceiling, `default` to `max`, and a grant is raised to
    /// ten minutes. Without `max`, the cell's `env` label sets it: 1h for dev, 30m for staging, else 15m.
    ///
    /// ```diff
    ///  kind: PlacementPolicy
    ///  spec:
    ///    subjects:
    ///      - issuer: https://oidc.example
    ///        subject: deployer
    ///    permittedCells:
    ///      matchLabels:
    ///        env: prod
    ///    tokenTTL:
    ///      default: 45m
    /// +    max: 45m
    /// ```
    CHANGED = "policy-ttl-changed", Warning;
}

pub(super) fn check(registry: &Registry, policy: &HubPolicy, findings: &mut Findings) {
    let Some(written) = &policy.object.spec.token_ttl else {
        return;
    };
    let default_reads = reads(policy, "default", written.default.as_deref(), findings);
    let max_reads = reads(policy, "max", written.max.as_deref(), findings);
    if let Some(max) = policy.ttl.max {
        check_max(&registry.hub, policy, max, findings);
        if max < FLOOR {
            return;
        }
    }
    if let Some(default) = policy.ttl.default
        && default_reads
        && max_reads
    {
        check_default(&registry.hub, policy, default, findings);
    }
}

fn field_at(policy: &HubPolicy, field: &str) -> Location {
    policy.object.at(path!["tokenTTL", field])
}

/// Returns whether the hub can decode the field.
fn reads(policy: &HubPolicy, field: &str, text: Option<&str>, findings: &mut Findings) -> bool {
    match text.map(str::parse::<GoDuration>) {
        Some(Err(why)) => {
            findings
                .report(&INVALID, field_at(policy, field), why)
                .covers()
                .help("the units are `h`, `m` and `s`; a day is `24h`");
            return false;
        }
        Some(Ok(duration)) if !duration.is_positive() => {
            let message = format!("`{field}` is not above zero, so the hub treats it as unset");
            findings
                .report(&CHANGED, field_at(policy, field), message)
                .help("remove it, or give a lifetime");
        }
        _ => {}
    }
    true
}

fn check_max(hub: &Hub, policy: &HubPolicy, max: GoDuration, findings: &mut Findings) {
    if max < FLOOR {
        let message = format!(
            "policy {} can never mint a credential: {max} is below Kubernetes' floor of 10m",
            policy.name()
        );
        findings
            .report(&BELOW_FLOOR, field_at(policy, "max"), message)
            .help("use `10m` or more");
    } else if hub.known && max > hub.max_ttl {
        let message = format!("the hub lowers {max} to its own ceiling, {}", hub.max_ttl);
        findings
            .report(&CHANGED, field_at(policy, "max"), message)
            .help("a policy cannot raise the hub's `--token-max-ttl`");
    }
}

fn check_default(hub: &Hub, policy: &HubPolicy, default: GoDuration, findings: &mut Findings) {
    if default < FLOOR {
        let message = format!("the hub raises {default} to Kubernetes' floor of 10m");
        findings
            .report(&CHANGED, field_at(policy, "default"), message)
            .help("use `10m` or more");
    }
    let (tier, help) = if policy.ttl.max.is_some() {
        // With a `max` of its own, every tier gives the same.
        (Tier::Production, "keep `default` at or below `max`")
    } else if let Some(tier) = strictest_tier(policy)
        && !findings.manifests[policy.object.id].is_fragment()
    {
        let help = "set `max` too: without it, the cell's `env` label sets the maximum";
        (tier, help)
    } else {
        return;
    };
    let ceiling = if hub.known {
        hub.max_ttl
    } else {
        GoDuration(i64::MAX)
    };
    let max = policy.ttl.bounds(tier, ceiling).max;
    if max < default {
        let message = format!("the hub lowers {default} to the maximum, {max}");
        findings
            .report(&CHANGED, field_at(policy, "default"), message)
            .help(help);
    }
}

/// Of the cells that are open to the policy; or with none in the input, of those that its selector names.
fn strictest_tier(policy: &HubPolicy) -> Option<Tier> {
    let lanes = policy.lanes().iter();
    let of_cells = lanes.filter_map(|lane| policy.permitted.in_lane(*lane).strictest);
    if let Some(tier) = of_cells.max() {
        return Some(tier);
    }
    let terms = policy.selector.as_ref().ok()?.terms().iter();
    terms
        .filter(|term| term.key == "env")
        .filter_map(|term| term.test.values())
        .flatten()
        .map(|value| Tier::of(Some(value)))
        .max()
}
