//! Which references each stand-in was taken for, so that `diff` can tell when one moves on and its stand-in does not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Remote, RemoteRef};
use crate::build::files::RootedPath;
use crate::build::{BuildContext, Builder, first_document, lock};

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
        let items = remote.readings().into_iter().map(|(item, _)| item);
        let reference = RemoteRef(items.collect()).to_string();
        let chart = self.files.read(&local.join("Chart.yaml")).ok();
        let about = chart.and_then(|(_, file)| first_document(&file.text()).ok());
        let mut all = lock(&self.remotes.stand_ins);
        let uses = all.0.entry(local.path.clone()).or_default();
        uses.version = about.and_then(|about| about["version"].scalar());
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
            let Some(before) = earlier
                .0
                .get(folder)
                .filter(|before| before.version == now.version)
            else {
                continue;
            };
            if let (Some(old), Some(new)) = (before.more_than(now), now.more_than(before)) {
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
