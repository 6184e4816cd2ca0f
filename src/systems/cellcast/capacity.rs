//! The hub's capacity dump. It lives in the hub's memory, so offline it is a separate input.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Hub;
use crate::kube::GoDuration;

/// What `GET /api/v1/capacity` answers.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(from = "Dump")]
#[schemars(with = "Dump")]
pub struct Capacity {
    reports: BTreeMap<String, CapacityReport>,
    /// The hub's staleness window, if the dump gives it.
    window: Option<GoDuration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
struct Dump {
    cells: Vec<CapacityReport>,
    staleness_window: Option<Json>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CapacityReport {
    cell: String,
    #[schemars(extend("format" = "date-time"))]
    observed_at: String,
    cpu_milli_allocatable: Option<i64>,
    cpu_milli_committed: Option<i64>,
    memory_bytes_allocatable: Option<i64>,
    memory_bytes_committed: Option<i64>,
    nodes: Option<i64>,
    pods: Option<i64>,
    pod_capacity: Option<i64>,
    /// The hub's own verdict: `Fresh`, or `Unknown` once the report is stale.
    health: Option<String>,
    #[serde(rename = "utilisation")]
    _utilisation: Option<f64>,
}

impl From<Dump> for Capacity {
    fn from(dump: Dump) -> Self {
        let (window, cells) = (dump.staleness_window, dump.cells.into_iter());
        Self {
            reports: cells.map(|report| (report.cell.clone(), report)).collect(),
            window: window.and_then(|window| window.as_str()?.parse().ok()),
        }
    }
}

/// How long before `now` the time in `text` was.
pub(super) fn age(text: &str, now: Timestamp) -> Option<GoDuration> {
    let nanoseconds = now.as_nanosecond() - text.parse::<Timestamp>().ok()?.as_nanosecond();
    Some(GoDuration(
        nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
    ))
}

impl Capacity {
    /// When the dump was taken, as near as it tells.
    pub fn newest(&self) -> Option<Timestamp> {
        self.reports
            .values()
            .filter_map(|report| report.observed_at.parse().ok())
            .max()
    }

    /// The larger of CPU and memory pressure, or why the cell cannot be ranked.
    pub(super) fn utilisation(&self, cell: &str, now: Timestamp, hub: &Hub) -> Result<f64, String> {
        let Some(report) = self.reports.get(cell) else {
            return Err("cell has not reported capacity".into());
        };
        // The dump does not say when it was taken, so the ages alone cannot show that every report is stale.
        if let Some(health) = &report.health
            && !health.eq_ignore_ascii_case("Fresh")
        {
            return Err(format!("the hub gives its capacity's health as {health}"));
        }
        let utilisation = report
            .utilisation()
            .ok_or("the hub would reject its report: a negative number, or nothing allocatable")?;
        let window = self.window.unwrap_or(hub.staleness);
        match age(&report.observed_at, now) {
            Some(age) if age <= window => Ok(utilisation),
            age => Err(format!(
                "its capacity report is {} old, past the window of {window}",
                age.unwrap_or_default()
            )),
        }
    }
}

impl CapacityReport {
    /// `None` if the hub would reject the report.
    fn utilisation(&self) -> Option<f64> {
        let cpu = [self.cpu_milli_committed, self.cpu_milli_allocatable];
        let memory = [self.memory_bytes_committed, self.memory_bytes_allocatable];
        let counts = [self.nodes, self.pods, self.pod_capacity];
        let mut numbers = cpu.iter().chain(&memory).chain(&counts).flatten();
        if numbers.any(|number| number.is_negative()) {
            return None;
        }
        let pressures = [cpu, memory].into_iter().filter_map(|[used, room]| {
            Some(used.unwrap_or(0) as f64 / room.filter(|room| *room > 0)? as f64)
        });
        pressures.reduce(f64::max)
    }
}
