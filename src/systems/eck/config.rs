//! A NodeSet's `config`, in which dotted, nested and half-dotted keys are the same setting.

use crate::yaml::{Node, Path};

pub const ZONE_ATTRIBUTE: &str = "node.attr.zone";
pub const AWARENESS_ATTRIBUTES: &str = "cluster.routing.allocation.awareness.attributes";
/// ECK sets this attribute on every node, and lists it by default.
pub const HOST_ATTRIBUTE: &str = "k8s_node_name";

pub struct ElasticsearchSetting<'a> {
    /// Fully dotted.
    pub name: String,
    /// Below `config`.
    pub path: Path,
    pub value: &'a Node,
}

pub struct ElasticsearchConfig<'a>(pub Vec<ElasticsearchSetting<'a>>);

impl<'a> ElasticsearchConfig<'a> {
    pub fn of(node_set: &'a Node) -> Self {
        let mut settings = Vec::new();
        node_set["config"].walk(&mut Path::default(), &mut |path, value| {
            let leaf = value.entries().is_empty();
            if leaf && !path.steps().is_empty() {
                settings.push(ElasticsearchSetting {
                    name: path.keys().collect::<Vec<_>>().join("."),
                    path: path.clone(),
                    value,
                });
            }
            !leaf
        });
        Self(settings)
    }

    pub fn get(&self, name: &str) -> Option<&ElasticsearchSetting<'a>> {
        self.0.iter().find(|setting| setting.name == name)
    }

    /// Whether the user set this, or put something in its way. A null or `{}` above it is in nobody's way.
    pub fn overrides(&self, name: &str) -> bool {
        self.0.iter().any(|setting| {
            setting.name == name
                || is_below(&setting.name, name)
                || (is_below(name, &setting.name)
                    && !setting.value.is_null()
                    && !setting.value.is_map())
        })
    }

    /// A setting that is a list, or one string with commas.
    pub fn words(&self, name: &str) -> Option<Vec<String>> {
        let value = self.get(name)?.value;
        let mut words = Vec::new();
        for text in value.scalars().into_iter().chain(value.scalar()) {
            words.extend(text.split(',').map(|word| word.trim().to_owned()));
        }
        words.retain(|word| !word.is_empty());
        Some(words)
    }

    /// The attributes that shard copies are kept apart by.
    pub fn awareness(&self) -> Vec<String> {
        self.words(AWARENESS_ATTRIBUTES)
            .unwrap_or_else(|| vec![HOST_ATTRIBUTE.into()])
    }

    /// The `node.attr.*` settings, by attribute.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, &ElasticsearchSetting<'a>)> {
        self.0
            .iter()
            .filter_map(|setting| Some((setting.name.strip_prefix("node.attr.")?, setting)))
    }
}

fn is_below(inner: &str, outer: &str) -> bool {
    let rest = inner.strip_prefix(outer);
    rest.is_some_and(|rest| rest.starts_with('.'))
}
