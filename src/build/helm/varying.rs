//! Output that differs from run to run: random strings, certificates, dates, and the order of `keys`.
//!
//! What is judged is Helm's own render of the untouched chart. Changed copies are rendered only to learn which of its
//! values vary, and those are replaced by a fixed word. So they are never reported as a change, and are the same with
//! and without the cache.

use rustc_hash::FxHashMap;

use super::{calls, lookups};
use crate::build::files::FileBytes;
use crate::build::job::{Job, Stop};
use crate::kube::Unknown;
use crate::source::has_extension;
use crate::yaml::{self, Document, Documents, Node, Value};

/// Valid in a name, a label and, as base64, in a Secret.
const VARIES: &str = "variable";

/// The beginnings of the names of the template functions whose results vary.
const FUNCTIONS: [&str; 16] = [
    "randA",
    "randB",
    "randI",
    "randN",
    "uuidv4",
    "shuffle",
    "genCA",
    "genPrivateKey",
    "genSelfSigned",
    "genSigned",
    "htpasswd",
    "bcrypt",
    "encryptAES",
    "now",
    "ago",
    "values",
];

/// What Helm prints, less what varies.
pub fn steady_output(
    job: &Job,
    render: impl Fn(&Job) -> Result<String, Stop>,
) -> Result<String, Stop> {
    let mut stream = render(job)?;
    for variant in variants(job) {
        let other = render(&variant).or_else(|_| render(job))?;
        if other != stream {
            stream = mask_stream(&stream, &other);
        }
    }
    if lookups::decide_placement(job, &stream, render) {
        stream += lookups::RESTS_ON_LOOKUP;
    }
    Ok(stream)
}

/// Copies of the job whose output differs from its own wherever that can vary.
fn variants(job: &Job) -> Vec<Job> {
    if has_call(job, |name| name == "keys") {
        // A second run would often list a few keys in the same order by chance, but not in both of these.
        let in_order = ["sortAlpha|reverse", "sortAlpha"]
            .map(|order| rewrite(job, "keys", |template| calls::pipe(template, "keys", order)));
        return in_order.iter().map(at_another_time).collect();
    }
    let has_archive = job.files.keys().any(|path| has_extension(path, &["tgz"]));
    if has_archive
        || has_call(job, |name| {
            FUNCTIONS.iter().any(|start| name.starts_with(start))
        })
    {
        return vec![at_another_time(job)];
    }
    Vec::new()
}

pub(super) fn has_call(job: &Job, is_wanted: impl Fn(&str) -> bool) -> bool {
    job.files.values().any(|file| {
        let text = str::from_utf8(&file.bytes).unwrap_or_default();
        text.contains("{{") && calls::calls_any(text, &is_wanted)
    })
}

/// Two runs are usually within one second, and may draw one number, so the second is given another of each. An
/// archive's templates cannot be changed, and see only another zone.
fn at_another_time(job: &Job) -> Job {
    let long_ago = "(toDate `2006-01-02T15:04:05` `2001-02-03T04:05:06`)";
    let job = rewrite(job, "now", |template| {
        calls::replace(template, "now", long_ago)
    });
    Job {
        time_zone: "Pacific/Chatham",
        ..rewrite(&job, "randInt", |template| {
            calls::replace(template, "randInt", "max")
        })
    }
}

/// The job, with a change to each file that has `word` in it. Values and other files can be templates too.
pub(super) fn rewrite(job: &Job, word: &str, change: impl Fn(&str) -> String) -> Job {
    let mut job = job.clone();
    for file in job.files.values_mut() {
        let text = str::from_utf8(&file.bytes).unwrap_or_default();
        if text.contains(word) && text.contains("{{") {
            *file = FileBytes::new(change(text));
        }
    }
    job
}

/// The documents of `first`, in the order of `second`, less what differs between the two.
fn mask_stream(first: &str, second: &str) -> String {
    let others = Vec::from_iter(Documents::new(second));
    let positions: FxHashMap<_, _> = others.iter().map(identity).zip(0..).collect();
    let mut documents = Vec::new();
    for (own_position, document) in Documents::new(first).enumerate() {
        let position = match others.get(own_position) {
            Some(other) if identity(other) == identity(&document) => own_position,
            _ => *positions.get(&identity(&document)).unwrap_or(&own_position),
        };
        let text = document.span.of(first);
        let other = others
            .get(position)
            .filter(|other| other.span.of(second) != text);
        let masked = match (document.root, other.map(|other| &other.root)) {
            (Ok(root), Some(Ok(other))) => mask_document(text, root, other),
            _ => text.into(),
        };
        documents.push((position, format!("---\n{masked}")));
    }
    documents.sort_by_key(|(position, _)| *position);
    documents.into_iter().map(|(_, text)| text).collect()
}

/// An object's kind, namespace and name.
fn identity(document: &Document) -> Option<[String; 3]> {
    let root = document.root.as_ref().ok()?;
    let metadata = &root["metadata"];
    Some([&root["kind"], &metadata["namespace"], &metadata["name"]].map(|node| node.text().into()))
}

fn mask_document(text: &str, mut root: Node, other: &Node) -> String {
    if root["kind"].text() == other["kind"].text() {
        mask(&mut root, other);
    }
    let mut lines = text.split_inclusive('\n');
    let source = lines.find(|line| line.starts_with("# Source:"));
    source.unwrap_or_default().to_owned() + &yaml::write(&root)
}

fn mask(node: &mut Node, other: &Node) {
    match (&mut node.value, &other.value) {
        (Value::Str(text), _) if *text == Unknown::stand_in(VARIES) => {}
        (Value::Map(entries), Value::Map(_)) => {
            entries.retain(|entry| other.entry(&entry.key).is_some());
            entries.sort_by(|a, b| a.key.cmp(&b.key));
            for entry in entries {
                mask(&mut entry.value, &other[entry.key.as_str()]);
            }
        }
        (Value::List(items), Value::List(others)) => mask_list(items, others),
        (Value::Str(text), Value::Str(other)) => *text = mask_text(text, other).into(),
        // Random digits are a number one time, and a string the next.
        (Value::Str(_), _) | (_, Value::Str(_)) => node.value = Value::Str(VARIES.into()),
        _ => {
            if node.data() != other.data() {
                node.value = Value::Str(Unknown::stand_in(VARIES).into());
            }
        }
    }
}

fn mask_list(items: &mut [Node], others: &[Node]) {
    let [mut ours, mut theirs] = [&*items, others]
        .map(|nodes| Vec::from_iter(nodes.iter().map(|node| node.data().to_string())));
    if ours == theirs {
        return;
    }
    ours.sort();
    theirs.sort();
    if ours == theirs {
        items.sort_by_cached_key(|item| item.data().to_string());
        return;
    }
    for (item, other) in items.iter_mut().zip(others) {
        mask(item, other);
    }
}

/// Keeps the words that do not vary, so that `migrate-x7f2k` and `seed-9qq1z` still have different names.
fn mask_text(text: &str, other: &str) -> String {
    if text == other {
        return text.into();
    }

    let pairs = text.split('-').zip(other.split('-'));
    // Part of a date may be equal by chance.
    let steady = pairs.take_while(|(ours, theirs)| {
        ours == theirs && ours.contains(|c: char| !c.is_ascii_digit())
    });
    let mut words: Vec<_> = steady.map(|(word, _)| word).collect();
    words.push(VARIES);
    words.join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_pairs_of_runs_give_one_result() {
        let run = |suffix, keys| {
            format!("---\n# Source: a\nkind: Job\nname: seed-{suffix}\nkeys: {keys}\nreplicas: 3\n")
        };
        let masked = mask_stream(&run("x7f2k", "[b, a]"), &run("9qq1z", "[a, b]"));
        assert_eq!(
            masked,
            mask_stream(&run("aaaaa", "[a, b]"), &run("aaaab", "[b, a]"))
        );
        assert!(
            masked.contains("# Source: a\n")
                && masked.contains("name: seed-variable\nreplicas: 3\n")
        );
    }
}
