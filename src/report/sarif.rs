//! SARIF 2.1.0, as GitHub code scanning reads it.

use serde_json::{Value as Json, json};

use super::json::{CheckResult, LineRegion};
use crate::lint::result::{FindingRecord, GapRecord};
use crate::rules::{self, Rule};

/// Code scanning refuses a run with more.
const MOST_RESULTS: usize = 25_000;

pub fn log(check: &CheckResult) -> String {
    let findings = check.gravest_first().into_iter().take(MOST_RESULTS);
    let gaps = check.coverage.gaps.iter().take(MOST_RESULTS);
    let driver = json!({
        "name": "strew",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": Json::from_iter(rules::all().map(rule)),
    });
    let invocation = json!({
        "executionSuccessful": true,
        "toolExecutionNotifications": Json::from_iter(gaps.map(notification)),
    });
    super::pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "invocations": [invocation],
            "properties": {"judged": check.coverage.judged, "gaps": check.coverage.gaps.len()},
            "columnKind": "unicodeCodePoints",
            "results": Json::from_iter(findings.map(result)),
        }],
    }))
}

fn result(finding: &FindingRecord) -> Json {
    let related = finding.related.iter().enumerate().map(|(id, related)| {
        json!({
            "id": id,
            "message": {"text": text(&related.message)},
            "physicalLocation": location(&related.region),
        })
    });
    json!({
        "ruleId": finding.rule.name,
        "ruleIndex": rules::all().position(|rule| rule.is(finding.rule)),
        "level": finding.severity.name(),
        "message": {"text": text(&format!("{}\nhelp: {}", finding.message, finding.help))},
        "locations": [{"physicalLocation": location(&finding.region)}],
        "relatedLocations": Json::from_iter(related),
    })
}

/// A gap is no result. SARIF's word for what a tool could not analyse is a notification.
fn notification(gap: &GapRecord) -> Json {
    json!({
        "descriptor": {"id": gap.reason.name()},
        "level": "warning",
        "message": {"text": text(&format!("{}\nhelp: {}", gap.message, gap.help))},
        "locations": [{"physicalLocation": location(&gap.region)}],
    })
}

/// In a SARIF message `[a](b)` is a link, and a single brace starts a placeholder.
fn text(message: &str) -> String {
    message
        .replace("](", "] (")
        .replace('{', "{{")
        .replace('}', "}}")
}

fn rule(rule: &Rule) -> Json {
    let all = rule.text();
    let prose = all.split("```").next().unwrap_or_default();
    let prose = Vec::from_iter(prose.split_whitespace()).join(" ");
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": prose},
        "help": {"text": all, "markdown": all},
        "defaultConfiguration": {"level": rule.severity.name()},
    })
}

fn encode(byte: u8) -> String {
    if byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
        char::from(byte).to_string()
    } else {
        format!("%{byte:02X}")
    }
}

fn location(region: &LineRegion) -> Json {
    json!({
        "artifactLocation": {"uri": region.repository_path.bytes().map(encode).collect::<String>()},
        "region": {
            "startLine": region.line,
            "startColumn": region.column,
            "endLine": region.end_line,
            "endColumn": region.end_column,
        },
    })
}
