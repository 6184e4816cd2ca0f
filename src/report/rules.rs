//! The rules as a list, one by one, and as the manual's pages.

use super::terminal::{row, table};
use crate::rules::{self, Rule};

const INTRODUCTION: &str = "\
# Rules

An **error** is certainly wrong or refused, a **warning** is probably not what was meant, and a **note** is advice that
`--pedantic` shows. [Configuration](configuration.md) says how to change a rule's severity or suppress a finding.

In each example the `-` lines trip the rule and the `+` lines mend it. The examples leave out what does not matter to
the rule, such as `apiVersion`, names and containers. `strew explain RULE` prints one rule. With `--format markdown`,
`strew explain` writes this page, and `strew explain spread` the page of that family.
";

/// Rules on one subject, which the first word of their names tells.
pub struct Family {
    title: &'static str,
    prefixes: &'static [&'static str],
    introduction: &'static str,
}

const FAMILIES: &[Family] = &[
    Family {
        title: "Topology spread",
        prefixes: &["spread"],
        introduction: "\
A topology spread constraint asks the scheduler to keep the Pods that its selector counts even across zones or nodes.
One that counts the wrong Pods, or names the wrong label, is accepted and spreads nothing. See [Spread](../spread.md).",
    },
    Family {
        title: "Pod affinity",
        prefixes: &["affinity"],
        introduction: "\
Affinity and anti-affinity terms draw a Pod towards other Pods or keep it away from them. These rules find terms that
are refused, that select no Pod, or that no placement can meet.",
    },
    Family {
        title: "Nodes",
        prefixes: &["node", "toleration"],
        introduction: "\
Node selectors, node affinity and tolerations choose the nodes on which a Pod may run. A mistake in them usually leaves
the Pod Pending. The rules that compare them with real nodes speak only when strew is told of the nodes.",
    },
    Family {
        title: "Quotas and volumes",
        prefixes: &["quota", "limit", "volume"],
        introduction: "\
A quota or a limit range can keep a Pod from being made at all, and a volume can keep it from the nodes that its own
rules allow. These rules speak only where the quota, the range, the volume or its class is in the input.",
    },
    Family {
        title: "Rollouts",
        prefixes: &["rollout"],
        introduction: "\
During a rolling update, old and new Pods run side by side. Placement that fits the steady state may leave no room for
the new Pod, and the rollout then waits for ever.",
    },
    Family {
        title: "Disruption budgets",
        prefixes: &["budget"],
        introduction: "\
A PodDisruptionBudget limits how many Pods a drain may evict at once. One that is too strict blocks node upgrades, and
one that selects the wrong Pods protects nothing.",
    },
    Family {
        title: "Autoscalers",
        prefixes: &["autoscaler"],
        introduction: "\
A HorizontalPodAutoscaler or a KEDA ScaledObject sets the number of a workload's Pods. One that misses its workload, or
shares it with something else that sets that number, leaves fewer Pods than were meant.",
    },
    Family {
        title: "Priority classes and webhooks",
        prefixes: &["priority", "webhook"],
        introduction: "\
A workload is admitted long before its Pods are. A Pod that admission refuses is never Pending: it does not exist.",
    },
    Family {
        title: "Services",
        prefixes: &["service"],
        introduction: "A Service sends traffic to the Pods that its selector matches, and to no others.",
    },
    Family {
        title: "Builds and operators",
        prefixes: &["build", "operator"],
        introduction: "\
Placement is often written in a kustomize patch, in Helm values or in an operator's resource, and reaches the Pods from
there. These rules find what is lost or changed on the way.",
    },
    Family {
        title: "Bindy nameservers",
        prefixes: &["bindy"],
        introduction: "\
Bindy describes BIND 9 nameservers as Kubernetes objects. These rules find what the API server or `named` would refuse,
and settings that would have no effect. See [Bindy](../bindy.md).",
    },
    Family {
        title: "DNS zones",
        prefixes: &["dns"],
        introduction: "\
Zones come from Bindy's DNSZone and record objects, or from zone files in a ConfigMap. These rules find zones that
would not load, records that nothing would serve, and answers that are probably not meant. The examples leave out
`soaRecord` where it does not matter.",
    },
    Family {
        title: "cellcast policies and cells",
        prefixes: &["policy", "cell"],
        introduction: "\
cellcast's hub decides which cluster, or cell, a CI job may deploy to. A PlacementPolicy names the callers and the cells
that they may reach. These rules find policies that admit too many callers or none, and cells that can take no
placement. See [Policies](../policies.md).",
    },
    Family {
        title: "Elasticsearch zone awareness",
        prefixes: &["eck"],
        introduction: "\
Elasticsearch keeps copies of a shard in different zones only if each of its nodes knows its zone. These rules judge how
that is set up under ECK, Elastic's operator: with `zoneAwareness`, or by hand. See [Elasticsearch](../elasticsearch.md).",
    },
    Family {
        title: "Schemas",
        prefixes: &["schema"],
        introduction: "\
These rules hold objects to the schemas that `strew schema` prints. They find what an API server would refuse, or would
drop without a word.",
    },
    Family {
        title: "Files and suppressions",
        prefixes: &["yaml"],
        introduction: "\
strew reads YAML as kubectl does. These rules find text that kubectl would refuse or lose, and suppressions that do
nothing.",
    },
];

/// A line for each rule.
pub fn list(rules: impl Iterator<Item = &'static Rule>) -> String {
    let rows: Vec<_> = rules
        .map(|rule| row![rule.name, rule.severity.name(), rule.summary()])
        .collect();
    table(&rows)
}

pub fn text(rule: &Rule) -> String {
    let without_fences = rule.text().replace("```diff\n", "").replace("\n```", "");
    format!("{} ({})\n\n{without_fences}\n", rule.name, severity(rule))
}

pub fn markdown(rule: &Rule) -> String {
    format!(
        "## {}\n\nSeverity: {}.\n\n{}\n",
        rule.name,
        severity(rule),
        rule.text()
    )
}

/// The manual's index of the families.
pub fn index() -> String {
    let mut page = format!("{INTRODUCTION}\n| Family | Names | Rules |\n|---|---|---|\n");
    for family in FAMILIES {
        page += &family.index_row();
    }
    page
}

impl Family {
    /// By the first word of its rules' names, with or without the hyphen.
    pub fn find(word: &str) -> Option<&'static Self> {
        let prefix = word.strip_suffix('-').unwrap_or(word);
        FAMILIES
            .iter()
            .find(|family| family.prefixes.contains(&prefix))
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        let prefixes = self.prefixes;
        rules::all().filter(move |rule| {
            rule.name
                .split_once('-')
                .is_some_and(|(prefix, _)| prefixes.contains(&prefix))
        })
    }

    fn index_row(&self) -> String {
        let names: Vec<_> = self
            .prefixes
            .iter()
            .map(|prefix| format!("`{prefix}-`"))
            .collect();
        format!(
            "| [{}](rules/{}.md) | {} | {} |\n",
            self.title,
            self.prefixes[0],
            names.join(", "),
            self.rules().count()
        )
    }

    /// Its page of the manual: an index of its rules, then each.
    pub fn page(&self) -> String {
        let mut page = format!("# Rules: {}\n\n{}\n\n", self.title, self.introduction);
        page += "| Rule | Severity | Finds |\n|---|---|---|\n";
        for rule in self.rules() {
            let (name, severity, summary) = (rule.name, rule.severity.name(), rule.summary());
            page += &format!("| [{name}](#{name}) | {severity} | {summary} |\n");
        }
        for rule in self.rules() {
            page.push('\n');
            page += &markdown(rule);
        }
        page
    }
}

fn severity(rule: &Rule) -> String {
    let name = rule.severity.name();
    if rule.stops_render {
        format!("{name}; stops `render`, and cannot be suppressed")
    } else {
        name.into()
    }
}
