//! `strew check --fix`: shows a plan of fixes, or writes it to the files.

use super::folder::unified;
use super::write::Batch;
use crate::failure::{Failure, Result};
use crate::lint::fix::FixPlan;
use crate::wording::count;

pub fn diff(plan: &FixPlan) -> String {
    let rewrites = plan.rewrites();
    let diffs = rewrites
        .iter()
        .map(|(file, text)| unified(&file.name, Some(&file.text), Some(text)));
    diffs.collect()
}

pub fn summary(plan: &FixPlan, verb: &str) -> String {
    let files = plan
        .fixes
        .chunk_by(|a, b| a.file.name == b.file.name)
        .count();
    let mut text = format!(
        "{verb} {} in {}",
        count(plan.fixes.len(), "finding"),
        count(files, "file")
    );
    for (skip_reason, left) in &plan.left {
        text += &format!(
            "; left {} {}",
            count(*left, "finding"),
            skip_reason.describe()
        );
    }
    text + "\n"
}

pub fn write(plan: &FixPlan) -> Result<()> {
    let mut batch = Batch::new();
    for (file, text) in plan.rewrites() {
        let on_disk = crate::source::read_named(&file.path)?;
        match (
            file.encoding.encode(&file.text),
            file.encoding.encode(&text),
        ) {
            (Some(judged), Some(fixed)) if judged == on_disk => {
                batch.stage_only_copy(&file.path, &fixed)?
            }
            _ => {
                let message = format!(
                    "{} changed while it was being checked, so nothing was fixed",
                    file.name
                );
                return Err(Failure::new(message));
            }
        }
    }
    batch.commit()
}
