//! Remote dependencies that are not at hand.
//!
//! Helm refuses a chart that lacks one, even one that the values turn off. So an empty chart takes its place, and
//! prints a mark by which to tell whether the real one would have been rendered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use crate::build::files::FileBytes;
use crate::build::job::Job;
use crate::deployed::BuildGap;
use crate::wording::hex;

#[derive(Clone)]
pub struct Absent {
    pub missing: BuildGap,
    mark: String,
    /// Until Helm shows otherwise, it is taken to be.
    is_used: Option<bool>,
}

impl Absent {
    /// Puts the empty chart among a job's files, at `to`.
    pub fn new(
        files: &mut BTreeMap<PathBuf, Arc<FileBytes>>,
        to: &Path,
        name: &str,
        range: &str,
        missing: BuildGap,
    ) -> Self {
        let identity = FileBytes::new(format!("{name} {range} {}", to.display()));
        let mark = format!("# absent-{}", hex(&identity.digest()[..8]));
        let about = json!({"apiVersion": "v2", "name": name, "version": lowest_version(range)});
        files.insert(to.join("Chart.yaml"), FileBytes::new(about.to_string()));
        files.insert(
            to.join("templates/mark.yaml"),
            FileBytes::new(mark.as_str()),
        );
        Self {
            missing,
            mark,
            is_used: None,
        }
    }

    /// Looks for the mark in what a job printed.
    pub fn observe(&mut self, job: &Job, stream: &str) {
        if job
            .files
            .values()
            .any(|file| file.bytes == self.mark.as_bytes())
        {
            self.is_used = Some(self.is_used == Some(true) || stream.contains(&self.mark));
        }
    }

    pub fn is_turned_off(&self) -> bool {
        self.is_used == Some(false)
    }
}

/// The first version that a range names. If the range does not hold it, Helm renders the chart whatever the values say.
fn lowest_version(range: &str) -> String {
    let from_first_digit = range.trim_start_matches(|c: char| !c.is_ascii_digit());
    let version = from_first_digit
        .split([' ', ',', '|'])
        .next()
        .unwrap_or_default();
    let (numbers, suffix) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let mut numbers = numbers
        .split('.')
        .map(|number| number.parse::<u64>().unwrap_or(0));
    let [major, minor, patch] = [(); 3].map(|()| numbers.next().unwrap_or(0));
    format!("{major}.{minor}.{patch}{suffix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_empty_chart_has_a_version_in_the_range() {
        let versions = ["4.35.1", "2.x.x", "^1.2", ">=1.0.0-0 <2", "v3.*", "*"].map(lowest_version);
        assert_eq!(
            versions,
            ["4.35.1", "2.0.0", "1.2.0", "1.0.0-0", "3.0.0", "0.0.0"]
        );
    }
}
