//! The hub's settings as its container's command line gives them, and the flags that would stop it from starting.

use super::hub::{Hub, HubFault};
use crate::kube::{GoDuration, Unknown};
use crate::yaml::{Node, Path, path};

const PROGRAM: &str = "cellcast-hub";
const ISSUER: &str = "oidc-issuer";

struct Flag {
    /// The word that holds its value.
    at: Path,
    name: String,
    value: String,
}

struct Flags(Vec<Flag>);

pub fn runs_hub(container: &Node) -> bool {
    let program = container["command"].items().first();
    program
        .into_iter()
        .chain([&container["image"]])
        .any(|word| {
            let name = word.text().rsplit('/').next().unwrap_or_default();
            name.split([':', '@']).next() == Some(PROGRAM)
        })
}

/// The hub that a container runs, if it runs one, with each flag that would stop it.
pub(super) fn read(container: &Node, own_namespace: Option<&str>) -> Option<(Hub, Vec<HubFault>)> {
    if !runs_hub(container) {
        return None;
    }
    let flags = Flags::of(container);
    let mut hub = Hub {
        known: true,
        issuers: Some(Vec::new()),
        ..Hub::default()
    };
    let (mut faults, mut knows_issuers) = (Vec::new(), !flags.0.is_empty());
    for flag in flags.effective() {
        let mut is_taken = !flag.is_filled_in_later();
        if is_taken && let Err(cause) = hub.set(&flag.name, &flag.value) {
            faults.push((flag.at.clone(), cause));
            is_taken = false;
        }
        // The hub does not start with a faulty issuer, so what it would verify says nothing about a policy.
        if flag.name == ISSUER && !is_taken {
            knows_issuers = false;
        }
    }
    if !knows_issuers {
        hub.issuers = None;
    }
    // A variable there is the Pod's own namespace, by way of the downward API.
    if let Some(own) = own_namespace
        && flags
            .last("namespace")
            .is_some_and(Flag::is_filled_in_later)
    {
        hub.namespace = own.into();
    }
    for (flag, cause) in flags.conflicts(&hub) {
        faults.push((flag.at.clone(), cause.into()));
    }
    Some((hub, faults))
}

impl Flag {
    /// What Kubernetes or a later tool fills in cannot be known here.
    fn is_filled_in_later(&self) -> bool {
        self.value.contains("$(") || Unknown::marks(&self.value)
    }
}

impl Flags {
    /// Both `--name=value` and `--name value`.
    fn of(container: &Node) -> Self {
        let mut words = Vec::new();
        for list in ["command", "args"] {
            for (index, word) in container[list].items().iter().enumerate() {
                words.push((path![list, index], word.scalar().unwrap_or_default()));
            }
        }
        let (mut words, mut flags) = (words.into_iter().peekable(), Vec::new());
        while let Some((at, word)) = words.next() {
            let Some(flag) = word.strip_prefix("--") else {
                continue;
            };
            if let Some((name, value)) = flag.split_once('=') {
                let (name, value) = (name.into(), value.into());
                flags.push(Flag { at, name, value });
            } else if let Some((at, value)) = words.next_if(|(_, next)| !next.starts_with("--")) {
                let name = flag.into();
                flags.push(Flag { at, name, value });
            }
        }
        Self(flags)
    }

    fn last(&self, name: &str) -> Option<&Flag> {
        self.0.iter().rfind(|flag| flag.name == name)
    }

    /// Issuers add up. Of any other flag, the last one counts.
    fn effective(&self) -> impl Iterator<Item = &Flag> {
        self.0.iter().filter(|flag| {
            flag.name == ISSUER || self.last(&flag.name).is_some_and(|last| last.at == flag.at)
        })
    }

    /// Flags that are each valid, but not together.
    fn conflicts(&self, hub: &Hub) -> Vec<(&Flag, &'static str)> {
        let mut faults = Vec::new();

        if let Some(issuer) = self.last(ISSUER)
            && (self.last("oidc-audience")).is_none_or(|flag| flag.value.is_empty())
        {
            faults.push((issuer, "issuers are set, but `--oidc-audience` is not"));
        }

        let retention = self.last("capacity-retention");
        let kept_for = retention.map_or(Some(GoDuration::hours(1)), |flag| flag.value.parse().ok());
        if let Some(flag) = retention.or(self.last("capacity-staleness"))
            && kept_for.is_some_and(|time| time < hub.staleness)
        {
            faults.push((flag, "capacity is forgotten before it is stale"));
        }

        let is_limited = (self.last("placement-rate-limit"))
            .is_none_or(|flag| flag.value.parse::<f64>().is_ok_and(|rate| rate > 0.0));
        if let Some(burst) = self.last("placement-burst")
            && is_limited
            && burst.value.parse::<i64>().is_ok_and(|burst| burst < 1)
        {
            faults.push((burst, "the burst must be at least 1 while a rate is set"));
        }
        faults
    }
}
