//! Whether the placement in a patch or in values comes out of the builds that take it in.
//!
//! A setting that is plainly in the output has arrived. Any other is marked, and the marker is looked for.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::candidates::{LayerValue, is_pattern, is_secret};
use super::marked::MarkerQuery;
use super::{FieldId, MarkedBuild, Tracer};
use crate::deployed::{BuildId, LayerRole};
use crate::kube::{Location, ObjectId};
use crate::manifests::{Built, Manifests, PlacementSnippet, SnippetShape};
use crate::systems::Kind;
use crate::yaml::{Node, Path, Span};

/// The fields that are given a marker.
const MARKED: [&str; 4] = ["maxSkew", "topologyKey", "minAvailable", "maxUnavailable"];

/// The fields by which a setting is known in the output.
const TELLING: [&str; 6] = [
    "maxSkew",
    "topologyKey",
    "minAvailable",
    "maxUnavailable",
    "whenUnsatisfiable",
    "minDomains",
];

/// One constraint, affinity term or budget, in a user's patch or values.
pub struct PlacementSetting<'a> {
    pub object: ObjectId,
    pub snippet: &'a PlacementSnippet,
    pub at: Location,
    pub node: &'a Node,
    /// The builds that take it in, each with the position of the layer that holds it. There is at least one.
    pub takers: Vec<(BuildId, usize)>,
}

/// What became of a setting. Of several builds' answers, the greatest holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrival {
    Lost,
    /// It is a budget whose count is not in the output, though its switch may have turned one on.
    SwitchOnly,
    /// It is not in the output, and `enabled: false` stands above it.
    SwitchedOff,
    /// It is not in the output, and a later layer may have changed or removed it on purpose.
    MayBeReplaced,
    /// It is not in the output as written, and no marked build tells more.
    Unknown,
    /// Later values write the same key.
    Replaced,
    Arrived,
}

impl<'a> Tracer<'a> {
    /// Those that are not plainly in the output of any build that takes them in.
    pub fn doubtful_settings(&self) -> Vec<PlacementSetting<'a>> {
        let mut settings = Vec::new();
        if self.builds.is_empty() {
            return settings;
        }
        for id in self.ids() {
            for snippet in &self.manifests[id].snippets {
                self.add_settings(id, snippet, &mut settings);
            }
        }
        let mut copies = FxHashMap::<_, usize>::default();
        for setting in &settings {
            for (build, _) in &setting.takers {
                *copies.entry((*build, setting.text())).or_default() += 1;
            }
        }
        settings.retain(|setting| {
            !setting.takers.iter().any(|&(build, layer)| {
                // A chart may read one of two equal settings, and a budget is too plain to tell from another.
                let is_ambiguous = self.role(build, layer) == LayerRole::Values
                    && (setting.snippet.shape == SnippetShape::Budget
                        || copies[&(build, setting.text())] > 1);
                !is_ambiguous && self.is_in_output(build, setting.node)
            })
        });
        settings
    }

    fn add_settings(
        &self,
        object: ObjectId,
        snippet: &'a PlacementSnippet,
        settings: &mut Vec<PlacementSetting<'a>>,
    ) {
        let at = object.at(snippet.path.clone());
        let Some(root) = self.manifests.node(&at) else {
            return;
        };
        let takers = Vec::from_iter(self.layers_holding(self[object].file, root.span));
        let are_judged = takers.iter().all(|&(build, layer)| {
            self[build].is_complete()
                && self[build].stream.is_some()
                && matches!(
                    self.role(build, layer),
                    LayerRole::Patch | LayerRole::Values
                )
        });
        if takers.is_empty() || !are_judged || snippet.shape == SnippetShape::Opaque {
            return;
        }
        for (path, node) in placement_maps(root) {
            if node.entry("$patch").is_none() {
                settings.push(PlacementSetting {
                    object,
                    snippet,
                    at: at.join(&path),
                    node,
                    takers: takers.clone(),
                });
            }
        }
    }

    pub fn role(&self, build: BuildId, layer: usize) -> LayerRole {
        self[build].build.layers[layer].role
    }

    fn is_in_output(&self, build: BuildId, setting: &Node) -> bool {
        let objects = self.objects_in_stream(&self[build]).iter();
        objects
            .flat_map(|object| placement_maps(&object.root))
            .any(|(_, built)| has_all(built, setting))
    }

    /// The marked builds that tell what became of the doubtful settings.
    pub fn marked_builds_for_settings(&self) -> Vec<MarkedBuild> {
        let mut by_build = BTreeMap::<BuildId, BTreeMap<_, _>>::new();
        for setting in self.doubtful_settings() {
            for &(build, layer) in &setting.takers {
                for source in self.fields_to_mark(&setting, build, layer) {
                    let is_number = self.field(source.id).is_number;
                    let marked = by_build.entry(build).or_default();
                    marked.insert(source.id, (source, is_number));
                }
            }
        }
        by_build
            .into_iter()
            .map(|(build, marked)| self.mark(build, marked, MarkerQuery::Arrivals))
            .collect()
    }

    /// kustomize merges constraints by their topology key, so a patch keeps that if it has a skew to mark.
    fn fields_to_mark(
        &self,
        setting: &PlacementSetting,
        build: BuildId,
        layer: usize,
    ) -> Vec<LayerValue> {
        let (file, role) = (self[setting.object].file, self.role(build, layer));
        let keys: &[&str] = match role {
            LayerRole::Patch if !setting.node["maxSkew"].is_null() => &["maxSkew"],
            _ => &MARKED,
        };
        let outline = self.outline(file);
        let holder = outline.holding(setting.node.span);
        // A map with one entry has the same bytes as that entry, which is then the holder.
        let below = holder.into_iter().flat_map(|holder| outline.below(holder));
        let mut marked = Vec::new();
        for field in holder.into_iter().chain(below) {
            let id = FieldId { file, field };
            let key = self.field(id).key().filter(|key| keys.contains(key));
            let value = key.and_then(|key| setting.node[key].scalar());
            if value.is_some_and(|value| !value.is_empty() && value == self.field(id).text()) {
                marked.push(LayerValue { id, role, layer });
            }
        }
        marked
    }

    pub fn arrival(&self, setting: &PlacementSetting) -> Arrival {
        let each = setting.takers.iter();
        each.map(|&(build, layer)| self.arrival_in(setting, build, layer))
            .max()
            .unwrap_or(Arrival::Lost)
    }

    fn arrival_in(&self, setting: &PlacementSetting, build: BuildId, layer: usize) -> Arrival {
        let marked = self.fields_to_mark(setting, build, layer);
        let mut arrival = match self.role(build, layer) {
            LayerRole::Patch => self.status_of_patch(setting, build, layer),
            _ if marked.is_empty() => Arrival::Unknown,
            _ if self.may_switch_budget_on(setting, build) => Arrival::SwitchOnly,
            _ => Arrival::Lost,
        };
        for source in marked {
            let shown = match self.traces.arrivals.get(&(build, source.id)) {
                Some(Some(true)) => return Arrival::Arrived,
                Some(Some(false)) => Arrival::Lost,
                Some(None) | None => Arrival::Unknown,
            };
            arrival = arrival.max(shown);
            if source.role == LayerRole::Values {
                arrival = arrival.max(self.status_of_value(build, source));
            }
        }
        arrival
    }

    fn may_switch_budget_on(&self, setting: &PlacementSetting, build: BuildId) -> bool {
        let mut entries = setting.node.entries().iter();
        let mut objects = self.objects_in_stream(&self[build]).iter();
        setting.snippet.shape == SnippetShape::Budget
            && entries.any(|entry| entry.value.bool() == Some(true))
            && objects.any(|object| object.kind == Kind::PodDisruptionBudget)
    }

    /// For a patch whose marker did not come out. Only kustomize knows what a later layer does, so this goes by words.
    fn status_of_patch(&self, setting: &PlacementSetting, build: BuildId, layer: usize) -> Arrival {
        let field = match setting.snippet.shape {
            SnippetShape::Affinity => "ffinity",
            SnippetShape::Budget => setting.snippet.path.field(),
            _ => "topologySpreadConstraints",
        };
        let words = [field, "$patch", "replacements", "PatchTransformer"];
        let may_replace = self[build].build.layers[layer + 1..].iter().any(|later| {
            let lines = self.text_at(&later.site).lines();
            let mut contents = lines.filter_map(|line| line.split('#').next());
            matches!(later.role, LayerRole::Patch | LayerRole::Edits)
                && contents.any(|content| words.iter().any(|word| content.contains(word)))
        });
        if may_replace {
            Arrival::MayBeReplaced
        } else {
            Arrival::Lost
        }
    }

    /// For a value whose marker did not come out: what the release's other values say of its key, and of those above.
    fn status_of_value(&self, build: BuildId, source: LayerValue) -> Arrival {
        let keys = self.values_path(build, source);
        let mut switches = FxHashMap::default();
        for &other in &self.sources(build).settings {
            let Some((other_keys, value)) = self.given_value(build, other) else {
                continue;
            };
            if other.layer > source.layer && value != "{}" && keys.starts_with(&other_keys) {
                return Arrival::Replaced;
            }
            if let Some((&"enabled", above)) = other_keys.split_last()
                && keys.starts_with(above)
            {
                switches.insert(above.len(), value);
            }
        }
        if self.has_later_secret(build, source.layer) {
            Arrival::MayBeReplaced
        } else if switches.values().any(|value| *value == "false") {
            Arrival::SwitchedOff
        } else {
            Arrival::Lost
        }
    }

    /// The keys and the value that this field gives the chart, in values or as a parameter.
    fn given_value(&self, build: BuildId, source: LayerValue) -> Option<(Vec<&str>, &str)> {
        let field = self.field(source.id);
        let text = field.value.as_deref()?;
        match source.role {
            LayerRole::Values => {
                let keys = self.values_path(build, source);
                (!keys.is_empty()).then_some((keys, text))
            }
            LayerRole::Parameters if field.key() == Some("name") => {
                let keys = text.split('[').next()?.split('.').collect();
                let outline = self.outline(source.id.file);
                Some((keys, outline.text_at(field.parent?, &["value"])))
            }
            _ => None,
        }
    }

    /// The keys from the top of the layer's values to this field, or to the first list above it: Helm replaces a list
    /// whole.
    fn values_path(&self, build: BuildId, source: LayerValue) -> Vec<&str> {
        let top = self[build].build.layers[source.layer].site.span;
        let fields = Vec::from_iter(self.lineage(source.id)).into_iter().rev();
        let below_top = fields
            .skip_while(|field| top != Span::default() && field.span != top)
            .skip(1);
        below_top.map_while(|field| field.key()).collect()
    }

    /// Values from a Secret are never traced into.
    fn has_later_secret(&self, build: BuildId, layer: usize) -> bool {
        self[build].build.layers[layer + 1..].iter().any(|later| {
            let outline = self.file_with(&later.site).map(|file| self.outline(file));
            outline.is_some_and(|outline| {
                let field = outline.holding(later.site.span);
                field.is_some_and(|field| is_secret(outline, field))
            })
        })
    }
}

impl PlacementSetting<'_> {
    fn text(&self) -> String {
        self.node.data().to_string()
    }
}

/// Whether a build's objects have any of the constraints or terms at or below a node.
pub fn yields_any_of(manifests: &Manifests, built: &Built, root: &Node) -> bool {
    let settings = placement_maps(root);
    let objects = manifests.objects_in_stream(built).iter();
    let mut yielded = objects.flat_map(|object| placement_maps(&object.root));
    yielded.any(|(_, built)| settings.iter().any(|(_, setting)| has_all(built, setting)))
}

/// The constraints, affinity terms and budgets at or below a node.
fn placement_maps(root: &Node) -> Vec<(Path, &Node)> {
    let mut found = Vec::new();
    root.walk(&mut Path::default(), &mut |path, node| {
        let is_one = TELLING.iter().any(|field| !node[*field].is_null());
        if is_one {
            found.push((path.clone(), node));
        }
        !is_one && !matches!(path.field(), "containers" | "volumes")
    });
    found
}

/// Whether the built map has each value of the setting, but for those that are filled in on the way.
fn has_all(built: &Node, setting: &Node) -> bool {
    let built_labels = &built["labelSelector"]["matchLabels"];
    let mut labels = setting["labelSelector"]["matchLabels"].entries().iter();
    TELLING
        .iter()
        .all(|field| is_kept(&setting[*field], &built[*field]))
        && labels.all(|label| is_kept(&label.value, &built_labels[label.key.as_str()]))
}

fn is_kept(written: &Node, built: &Node) -> bool {
    match written.scalar() {
        Some(value) if is_pattern(&value) => !built.is_null(),
        Some(value) => built.scalar() == Some(value),
        None => true,
    }
}
