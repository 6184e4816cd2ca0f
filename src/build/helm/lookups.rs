//! Whether placement rests on `lookup`, which finds nothing offline.

use super::calls;
use super::varying::{has_call, rewrite};
use crate::build::archive;
use crate::build::inputs::BuildInputs;
use crate::build::job::{Job, Stop};
use crate::gap::Reason;
use crate::kube::placement::{self, Evidence};
use crate::source::files::FileBytes;
use crate::source::has_extension;
use crate::yaml::{Documents, Path};

/// Ends a stream whose placement would be another on a cluster. So the cache keeps that fact with it.
pub(super) const RESTS_ON_LOOKUP: &str = "\n# This rests on lookup.\n";

/// An object with the fields that templates most often ask for. The call's own four arguments become two more.
const FOUND: &str = "dict `data` (dict) `spec` (dict) `status` (dict) `metadata` (dict `labels` (dict) `annotations` (dict)) `items` (list (dict))";

/// Takes that fact out of what Helm printed, and makes it a gap.
pub fn note_lookups(inputs: &mut BuildInputs, stream: String) -> String {
    let Some(printed) = stream.strip_suffix(RESTS_ON_LOOKUP) else {
        return stream;
    };
    let spec = inputs.spec;
    let message = format!(
        "the placement of {} rests on `lookup`, which finds nothing offline",
        spec.name
    );
    let help = "let a value decide it, or accept this gap with a suppression comment";
    inputs.lack(Reason::NotOffline, message, help, &spec.declared);
    printed.into()
}

/// Renders a copy in which every lookup finds something.
pub(super) fn decide_placement(
    job: &Job,
    stream: &str,
    render: impl Fn(&Job) -> Result<String, Stop>,
) -> bool {
    let job = &with_dependencies_unpacked(job);
    if !has_call(job, |name| name == "lookup") {
        return false;
    }
    let finding = rewrite(job, "lookup", |template| {
        calls::replace(template, "lookup", FOUND)
    });
    match render(&finding) {
        Ok(other) => placement_of(&other) != placement_of(stream),
        // The chart wants more of what it finds, so all that is left to go by is where the calls stand.
        Err(_) => job.files.values().any(|file| {
            let text = file.text();
            calls::calls_any(&text, |name| name == "lookup") && placement::is_named_in(&text)
        }),
    }
}

/// Helm reads a dependency's folder as it does its archive, and only in a folder can a template be changed.
fn with_dependencies_unpacked(job: &Job) -> Job {
    let mut job = job.clone();
    let archives = job.files.extract_if(.., |path, _| {
        has_extension(path, &["tgz"]) && path.parent().is_some_and(|up| up.ends_with("charts"))
    });
    for (path, packed) in Vec::from_iter(archives) {
        let folder = path.with_extension("");
        // Helm has read it already.
        for (name, bytes) in archive::files_in(&packed.bytes, 1).unwrap_or_default() {
            job.files.insert(folder.join(name), FileBytes::new(bytes));
        }
    }
    job
}

/// Each field with its value, in an order that does not depend on the objects' names, which may be random.
fn placement_of(stream: &str) -> Vec<String> {
    let mut found = Vec::new();
    for root in Documents::new(stream).filter_map(|document| document.root.ok()) {
        root["spec"].walk(&mut Path::default(), &mut |path, node| {
            let field = placement::field(path.field());
            let is_placement = field.is_some_and(|field| field.evidence >= Evidence::Placement);
            if is_placement {
                found.push(format!("{path}: {}", node.data()));
            }
            !is_placement
        });
    }
    found.sort();
    found
}
