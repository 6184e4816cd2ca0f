//! What the API server refuses in a container's resources, variables and mounts, and in a volume's source.

use super::resources::is_resource;
use super::{Refusal, quantity};
use crate::yaml::{Node, Path, path};

pub fn resource_refusals(block: &Node) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for side in ["requests", "limits"] {
        for entry in block[side].entries() {
            let name = entry.key.as_str();
            if let Some(text) = entry.value.scalar()
                && let Some((message, help)) = resource_fault(name, &text, &block["limits"][name])
            {
                refusals.push(Refusal::new(path![side, name], message, help));
            }
        }
    }
    refusals
}

fn resource_fault(name: &str, text: &str, limit: &Node) -> Option<(String, &'static str)> {
    /// Two spellings of one size, such as `1` and `1000m`, may differ by this much in floating point.
    const ROUNDING: f64 = 1e-12;
    if !is_resource(name) {
        return Some((
            format!("`{name}` is not a resource"),
            "use `cpu`, `memory` or `ephemeral-storage`",
        ));
    }
    let Some(size) = quantity(text) else {
        return Some((
            format!("`{text}` is not a quantity"),
            "write one such as `250m` or `128Mi`",
        ));
    };
    if size > quantity(&limit.scalar()?)? * (1.0 + ROUNDING) {
        return Some((
            format!("the request for `{name}` is above its limit"),
            "lower the request, or raise the limit",
        ));
    }
    None
}

/// The first fault of a variable that comes after `earlier`.
pub fn variable_refusal(variable: &Node, earlier: &[Node]) -> Option<Refusal> {
    let name = variable["name"].str()?;
    let is_printable = name.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if name.is_empty() || !is_printable || name.contains('=') {
        let message = format!("`{name}` cannot name a variable");
        return Some(Refusal::new(
            path!["name"],
            message,
            "give it a name in printable ASCII, without `=`",
        ));
    }
    if earlier.iter().any(|other| other["name"].text() == name) {
        let message = format!("`{name}` is already set, and server-side apply refuses a second");
        return Some(Refusal::new(path!["name"], message, "keep one of the two"));
    }
    let source = &variable["valueFrom"];
    let sources = source
        .entries()
        .iter()
        .filter(|entry| !entry.value.is_null());
    if source.is_map() && (sources.count() != 1 || !variable["value"].text().is_empty()) {
        let message = format!("`{name}` needs exactly one source");
        return Some(Refusal::new(
            path!["valueFrom"],
            message,
            "give it a `value`, or one key under `valueFrom`",
        ));
    }
    None
}

/// For a container that is not privileged.
pub fn mount_refusals(mount: &Node) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if !mount["subPath"].text().is_empty() && !mount["subPathExpr"].text().is_empty() {
        refusals.push(Refusal::new(
            path!["subPathExpr"],
            "this mount has a `subPath` too",
            "keep one of the two",
        ));
    }
    if !matches!(
        mount["mountPropagation"].str(),
        None | Some("None" | "HostToContainer")
    ) {
        let message = "an unprivileged container cannot have this propagation";
        refusals.push(Refusal::new(
            path!["mountPropagation"],
            message,
            "use `None` or `HostToContainer`",
        ));
    }
    for field in ["subPath", "subPathExpr"] {
        if mount[field].text().starts_with('/') {
            let message = format!("`{field}` leaves its folder");
            refusals.push(Refusal::new(
                path![field],
                message,
                "write it without a leading `/`",
            ));
        }
    }
    refusals
}

/// The sizes, file modes and file names within a volume's source.
pub fn volume_source_refusals(source: &Node) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if let Some(size) = source["sizeLimit"]
        .str()
        .filter(|size| quantity(size).is_none())
    {
        let message = format!("`{size}` is not a quantity");
        refusals.push(Refusal::new(
            path!["sizeLimit"],
            message,
            "write one such as `128Mi`",
        ));
    }
    refusals.extend(mode_refusal(&source["defaultMode"], path!["defaultMode"]));
    for (index, item) in source["items"].items().iter().enumerate() {
        refusals.extend(mode_refusal(&item["mode"], path!["items", index, "mode"]));
        let file = item["path"].text();
        let leaves = file.starts_with('/')
            || file.starts_with("..")
            || file.split('/').any(|step| step == "..");
        if file.is_empty() || leaves {
            let message = format!("`{file}` is not a path within the volume");
            refusals.push(Refusal::new(
                path!["items", index, "path"],
                message,
                "write a relative path without `..`",
            ));
        }
    }
    refusals
}

fn mode_refusal(mode: &Node, path: Path) -> Option<Refusal> {
    let mode = mode.int().filter(|mode| !(0..=0o777).contains(mode))?;
    let help = "write it in octal with a leading zero, as in `0644`";
    Some(Refusal::new(
        path,
        format!("{mode} is not a file mode"),
        help,
    ))
}
