//! Values that only the deploying machine knows. Each is unknown where it lands, and a gap if placement may rest on it.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::lacks;
use super::reader::{ContentKind, StateReader};
use crate::build::spec::SourcedNode;
use crate::build::template::{edit_strings, unknown};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::{Reason, Setting};
use crate::kube::placement;
use crate::yaml::{Node, Path, Value};

/// What `name` stands for is not known, and `what` rests on it.
pub fn gap(name: &str, what: &str, site: &SourceSpan) -> BuildGap {
    let message = format!("{what} rests on `{name}`, which is not known offline");
    let help = "if it is an environment variable, give it under `build.variables` in strew.yaml; \
                else accept this gap with a suppression comment";
    lacks(Reason::Placeholder, site, message, help).closed_by(Setting::Variable(name.into()))
}

pub fn require_known(text: &str, what: &str, site: &SourceSpan) -> Result<(), BuildGap> {
    match unknown::name_in(text) {
        Some(name) => Err(gap(name, what, site)),
        None => Ok(()),
    }
}

/// Whether a value under these keys may decide placement, or switch a part of a chart on.
pub fn may_place(keys: &str) -> bool {
    placement::is_named_in(keys) || keys.contains("enabled")
}

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:secret)?ref\+(\w+)://[^+\n]*\+?").expect("the pattern is valid")
});

pub fn has_reference(text: &str) -> bool {
    text.contains("ref+") && REFERENCE.is_match(text)
}

/// Makes each `ref+SCHEME://...` an unknown value.
pub fn mark_references(node: &mut Node) {
    replace_strings(node, |text| {
        has_reference(text).then(|| REFERENCE.replace_all(text, mark_reference).into())
    });
}

/// Makes each scalar an unknown value that is named for its key.
pub fn forget_scalars(node: &mut Node, key: &str) {
    match &mut node.value {
        Value::List(items) => {
            for item in items {
                forget_scalars(item, key);
            }
        }
        Value::Map(entries) => {
            for entry in entries {
                forget_scalars(&mut entry.value, &entry.key);
            }
        }
        scalar => *scalar = Value::Str(unknown::mark(key).into()),
    }
}

/// Makes values fit for a chart. A chart may compute with an unknown one, so that no rule would meet it.
pub fn settle(reader: &mut StateReader, values: &mut SourcedNode, keys_above: &str) {
    mark_references(&mut values.node);
    values.node.walk(&mut Path::default(), &mut |path, node| {
        if let Some(name) = unknown::name_in(node.text()) {
            let keys = Vec::from_iter(path.keys()).join(".");
            if may_place(&format!("{keys_above}.{keys}")) || placement::is_named_in(node.text()) {
                reader.add_gap(gap(name, "this value", &values.part(node).site));
            }
        }
        true
    });
    replace_strings(&mut values.node, |text| {
        unknown::name_in(text).map(|_| unknown::with_stand_ins(text))
    });
}

fn replace_strings(node: &mut Node, edit: impl Fn(&str) -> Option<String>) {
    let Ok(()) = edit_strings::<Infallible>(node, &mut |text, _| Ok(edit(text)));
}

fn mark_reference(found: &Captures) -> String {
    unknown::mark(&format!("ref_{}", &found[1]))
}

/// Whether a block of a template, whose condition is unknown, may write placement or choose releases or files.
pub fn block_matters(text: &str, block: Range<usize>, content: ContentKind) -> bool {
    static OPAQUE: LazyLock<Regex> = LazyLock::new(|| {
        let functions = "include|template|tpl|readFile|toYaml|toJson|set|unset|merge|mergeOverwrite|break|continue";
        Regex::new(&format!(r"\{{\{{[^}}]*\b({functions})\b")).expect("the pattern is valid")
    });
    let lines = lines_above(text, block.clone());
    if content == ContentKind::State {
        let mut harmless = ["helmDefaults:", "repositories:", "hooks:"].into_iter();
        if harmless.any(|key| depth_under(&lines, key).is_some()) {
            return false;
        }
        // The first line is the block's own, and the second may be an entry of the list.
        let is_inline_value = depth_under(&lines, "values:").is_some_and(|depth| depth > 1);
        let in_release = depth_under(&lines, "releases:").or(depth_under(&lines, "templates:"));
        if !is_inline_value || in_release.is_none() {
            return true;
        }
    }
    let written = &text[block];
    // Any value of an environment may be passed on to any field.
    content == ContentKind::EnvironmentValues
        || OPAQUE.is_match(written)
        || may_place(written)
        || lines.iter().any(|line| may_place(line))
}

/// The first line of YAML in a block, and then each line that it is indented under.
fn lines_above(text: &str, block: Range<usize>) -> Vec<&str> {
    let start = text[..block.start].rfind('\n').map_or(0, |at| at + 1);
    let first = text[start..block.end].lines().find(|line| is_yaml(line));
    let earlier = text[..start].lines().rev().filter(|line| is_yaml(line));
    let (mut lines, mut depth) = (Vec::new(), usize::MAX);
    for line in first.into_iter().chain(earlier) {
        let content = line.trim_start();
        // A dash may stand in its key's column.
        let indent = line.len() - content.len() + usize::from(content.starts_with("- "));
        if indent < depth {
            lines.push(content);
            depth = indent;
        }
    }
    lines
}

fn depth_under(lines: &[&str], key: &str) -> Option<usize> {
    lines.iter().position(|line| line.starts_with(key))
}

fn is_yaml(line: &str) -> bool {
    let content = line.trim_start();
    !content.is_empty() && !content.starts_with('#') && !content.starts_with("{{")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_matters_by_what_it_holds_and_where_it_stands() {
        let release = "releases:\n- name: a\n  values:\n";
        for (before, inside, content, matters) in [
            ("ingress:\n", "  host: a", ContentKind::ChartValues, false),
            ("ingress:\n", "replicas: 2", ContentKind::ChartValues, true),
            (
                "affinity:\n  a:\n    b: 1\n",
                "  c: 2",
                ContentKind::ChartValues,
                true,
            ),
            (
                "affinity:\n  a: 1\n",
                "host: a",
                ContentKind::ChartValues,
                false,
            ),
            ("", "{{ include `a` . }}", ContentKind::ChartValues, true),
            ("helmDefaults:\n", "  wait: true", ContentKind::State, false),
            ("releases:\n", "- name: a", ContentKind::State, true),
            (release, "  - a.yaml", ContentKind::State, true),
            (
                &format!("{release}  - ingress:\n"),
                "      host: a",
                ContentKind::State,
                false,
            ),
        ] {
            let text = format!("{before}{{{{ if env `A` }}}}\n{inside}\n{{{{ end }}}}");
            assert_eq!(
                block_matters(&text, before.len()..text.len(), content),
                matters,
                "{text}"
            );
        }
    }
}
