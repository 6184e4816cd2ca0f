//! Which references each stand-in was taken for, so that `diff` can tell when one moves on and its stand-in does not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Remote;
use crate::build::files::RootedPath;
use crate::build::{BuildContext, Builder, lock};

/// By the folder that stands in.
#[derive(Clone, Default)]
pub struct StandIns(BTreeMap<PathBuf, StandInUses>);

#[derive(Clone, Default)]
struct StandInUses {
    /// How often each was asked for.
    references: BTreeMap<String, usize>,
    /// If it is a chart.
    version: Option<String>,
}

impl BuildContext {
    pub fn note_stand_in(&self, remote: &Remote, local: &RootedPath) {
        let reference = remote.readings().to_string();
        let chart = self.document_in(&local.join("Chart.yaml"));
        let mut all = lock(&self.remotes.stand_ins);
        let uses = all.0.entry(local.path.clone()).or_default();
        uses.version = chart["version"].scalar();
        *uses.references.entry(reference).or_default() += 1;
    }
}

impl Builder {
    /// Ask before any rebuild, which counts again.
    pub fn stand_ins(&self) -> StandIns {
        lock(&self.context.remotes.stand_ins).clone()
    }
}

impl StandIns {
    /// Each reference that gave way to another, with that one, while the stand-in for both kept its version.
    pub fn left_behind_since(&self, earlier: &Self) -> Vec<[String; 2]> {
        let mut changes = Vec::new();
        for (folder, now) in &self.0 {
            if let Some(before) = earlier.0.get(folder)
                && before.version == now.version
                && let (Some(old), Some(new)) = (before.more_than(now), now.more_than(before))
            {
                changes.push([old.clone(), new.clone()]);
            }
        }
        changes
    }
}

impl StandInUses {
    /// A reference that is asked for more often here.
    fn more_than(&self, other: &Self) -> Option<&String> {
        let mut references = self.references.iter();
        let found = references.find(|(name, times)| Some(*times) > other.references.get(*name));
        found.map(|(name, _)| name)
    }
}
