//! Changes some fields of a document and no other byte.
//!
//! An edit is a guess from the spans. It is kept only if the new text reads back as the old data with just those
//! changes, so anchors, merges and odd layouts can make it give up but cannot make it do harm.

use serde_json::Value as Json;

use super::write::{is_risky, quote};
use super::{Documents, Entry, Node, Path, Span, Step};

#[derive(Clone, Debug, PartialEq)]
pub enum FieldChange {
    /// Gives the field this value, adding it to its map if need be.
    Set(Json),
    /// Takes the field out of its map.
    Remove,
    /// Gives the field another key.
    Rename(String),
}

/// `document` with all of `changes` made, or `None` if that cannot be done safely.
pub fn edit(document: &str, changes: &[&(Path, FieldChange)]) -> Option<String> {
    let root = read(document)?;
    let editor = Editor {
        text: document,
        json: document.trim_start().starts_with('{'),
    };
    // What lies below a key is changed before the key is renamed.
    let mut changes = changes.to_vec();
    changes.sort_by(|a, b| b.0.cmp(&a.0));
    changes.dedup();

    let (mut expected, mut splices) = (root.data(), Vec::new());
    for (path, change) in changes {
        let mut parent = path.clone();
        let last = parent.pop()?;
        splices.push(editor.splice(root.at(&parent)?, &last, change)?);
        change.make(&mut expected, path)?;
    }
    // Through an alias, two paths can lead to the same bytes.
    splices.sort();
    splices.dedup();

    let (mut edited, mut copied) = (String::new(), 0);
    for (span, replacement) in splices {
        edited.push_str(document.get(copied..span.start as usize)?);
        edited.push_str(&replacement);
        copied = span.end as usize;
    }
    edited.push_str(document.get(copied..)?);
    let keeps_comments = edited.matches('#').count() >= document.matches('#').count();
    (keeps_comments && read(&edited)?.data() == expected).then_some(edited)
}

/// A text that is one document, and loses nothing.
fn read(text: &str) -> Option<Node> {
    let mut documents = Documents::new(text);
    let first = documents.next()?;
    if !first.losses.is_empty() || documents.next().is_some() {
        return None;
    }
    first.root.ok()
}

impl FieldChange {
    /// Makes it in plain data. `None` if `path` leads nowhere.
    pub fn make(&self, data: &mut Json, path: &Path) -> Option<()> {
        let (last, above) = path.steps().split_last()?;
        let parent = above.iter().try_fold(data, |json, step| match step {
            Step::Key(key) => json.get_mut(key.as_str()),
            Step::Index(index) => json.get_mut(index),
        })?;
        match (last, self) {
            (Step::Index(index), Self::Set(value)) => *parent.get_mut(index)? = value.clone(),
            (Step::Index(_), _) => return None,
            (Step::Key(key), Self::Set(value)) => {
                parent
                    .as_object_mut()?
                    .insert(key.to_string(), value.clone());
            }
            (Step::Key(key), Self::Remove) => {
                parent.as_object_mut()?.remove(key.as_str());
            }
            (Step::Key(key), Self::Rename(name)) => {
                let value = parent.as_object_mut()?.remove(key.as_str())?;
                parent.as_object_mut()?.insert(name.clone(), value);
            }
        }
        Some(())
    }

    /// Whether `root` is, at `path`, as this would leave it.
    pub fn is_made(&self, root: &Node, path: &Path) -> bool {
        match self {
            Self::Set(value) => root.at(path).is_some_and(|node| node.data() == *value),
            Self::Remove | Self::Rename(_) => root.at(path).is_none(),
        }
    }
}

struct Editor<'a> {
    text: &'a str,
    json: bool,
}

impl Editor<'_> {
    fn splice(&self, parent: &Node, last: &Step, change: &FieldChange) -> Option<(Span, String)> {
        let key = match (last, change) {
            (Step::Key(key), _) => key,
            (Step::Index(index), FieldChange::Set(value)) => {
                return Some(self.replace(parent.items().get(*index)?.span, value));
            }
            (Step::Index(_), _) => return None,
        };
        let flow = parent.span.of(self.text).starts_with('{');
        match (parent.entry(key), change) {
            (Some(entry), FieldChange::Rename(name)) => {
                Some(self.replace(entry.key_span, &name.as_str().into()))
            }
            (Some(entry), FieldChange::Remove) => Some(self.remove(parent, entry, flow)),
            (Some(entry), FieldChange::Set(value)) => {
                let (key, old) = (entry.key_span, entry.value.span);
                Some(if value.is_object() && !flow {
                    (
                        Span {
                            end: old.end,
                            ..key
                        },
                        self.block(&entry.key, value, &self.new_line(key)),
                    )
                } else {
                    self.replace(old, value)
                })
            }
            (None, FieldChange::Set(value)) => {
                let previous = parent.entries().last()?;
                let end = previous.value.span.end as usize;
                if flow {
                    return Some((
                        Span::new(end, end),
                        format!(", {}: {}", self.string(key), self.flow(value)),
                    ));
                }
                let (end, new_line) = (self.line_end(end), self.new_line(previous.key_span));
                let added = self.block(key, value, &new_line);
                Some((Span::new(end, end), new_line + &added))
            }
            (None, _) => None,
        }
    }

    /// A new value in the quotes of the old one.
    fn replace(&self, old: Span, value: &Json) -> (Span, String) {
        let text = match (old.of(self.text).chars().next(), value.as_str()) {
            (Some('"'), Some(text)) => quote(text),
            (Some('\''), Some(text)) => format!("'{}'", text.replace('\'', "''")),
            (None, _) => format!(" {}", self.flow(value)),
            _ => self.flow(value),
        };
        (old, text)
    }

    fn remove(&self, parent: &Node, entry: &Entry, flow: bool) -> (Span, String) {
        let (start, end) = (entry.key_span.start as usize, entry.value.span.end as usize);
        let before = self.text[..start].trim_end_matches(' ');
        if !flow && before.ends_with(['\r', '\n']) {
            let after = self.text[end..].trim_start_matches([' ', '\t']);
            return match after
                .strip_prefix("\r\n")
                .or(after.strip_prefix(['\r', '\n']))
            {
                Some(next) => (
                    Span::new(before.len(), self.text.len() - next.len()),
                    String::new(),
                ),
                None => (
                    Span::new(start, self.text.len() - after.len()),
                    String::new(),
                ),
            };
        }
        let next = parent
            .entries()
            .iter()
            .map(|other| other.key_span.start as usize)
            .find(|&other| other > start);
        let previous = parent
            .entries()
            .iter()
            .map(|other| other.value.span.end as usize)
            .rfind(|&other| other <= start);
        (
            next.map_or(Span::new(previous.unwrap_or(start), end), |next| {
                Span::new(start, next)
            }),
            String::new(),
        )
    }

    fn line_end(&self, from: usize) -> usize {
        self.text[from..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |at| from + at)
    }

    /// What starts a line below `key` at its column. A file may mix line ends, so this is the end of the key's own
    /// line, or of the one before if that is the last.
    fn new_line(&self, key: Span) -> String {
        let (before, after) = self.text.split_at(key.start as usize);
        let line_start = before.rfind(['\r', '\n']).map_or(0, |end| end + 1);
        let own = &after[after.find(['\r', '\n']).unwrap_or(after.len())..];
        let end = ["\r\n", "\r"].into_iter().find(|end| match own {
            "" => before[..line_start].ends_with(end),
            _ => own.starts_with(end),
        });
        end.unwrap_or("\n").to_owned() + &" ".repeat(before[line_start..].chars().count())
    }

    fn block(&self, key: &str, value: &Json, new_line: &str) -> String {
        let Some(map) = value.as_object().filter(|map| !map.is_empty()) else {
            return format!("{}: {}", self.string(key), self.flow(value));
        };
        let deeper = format!("{new_line}  ");
        let lines = map
            .iter()
            .map(|(key, value)| deeper.clone() + &self.block(key, value, &deeper));
        format!("{}:{}", self.string(key), lines.collect::<String>())
    }

    fn flow(&self, value: &Json) -> String {
        match value {
            Json::String(text) => self.string(text),
            Json::Array(items) => {
                format!(
                    "[{}]",
                    items
                        .iter()
                        .map(|item| self.flow(item))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Json::Object(map) => {
                let pairs = map
                    .iter()
                    .map(|(key, value)| format!("{}: {}", self.string(key), self.flow(value)));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
            }
            other => other.to_string(),
        }
    }

    fn string(&self, text: &str) -> String {
        let word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
        if word && !self.json && !is_risky(text) {
            text.into()
        } else {
            quote(text)
        }
    }
}
