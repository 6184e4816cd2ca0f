//! An effect that several builds share, as overlays do of their base, is listed once.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

/// The effects of one kind. Each has a field `target`.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Effects<T>(Vec<Shared<T>>);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}")]
pub struct Shared<T> {
    #[serde(flatten)]
    pub effect: T,
    /// Every target in which it holds. `target` is the first of them.
    pub targets: Vec<String>,
}

impl<T> Default for Effects<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Serialize> Effects<T> {
    pub(super) fn push(&mut self, effect: T) {
        let targets = Vec::new();
        self.0.push(Shared { effect, targets });
    }

    pub(super) fn into_effects(self) -> impl Iterator<Item = T> {
        self.0.into_iter().map(|shared| shared.effect)
    }

    /// Joins the effects that differ only in their target, if that is one of `built`.
    pub(super) fn share(&mut self, built: &BTreeSet<&str>) {
        let mut first_with = FxHashMap::default();
        for mut item in std::mem::take(&mut self.0) {
            let mut fields = serde_json::to_value(&item.effect).unwrap_or_default();
            let mut position = self.0.len();
            if let Some(target) = fields["target"].take().as_str() {
                if built.contains(target) {
                    position = *first_with.entry(fields.to_string()).or_insert(position);
                }
                item.targets.push(target.into());
            }
            match self.0.get_mut(position) {
                Some(first) => first.targets.append(&mut item.targets),
                None => self.0.push(item),
            }
        }
    }
}

impl<T: Serialize> Extend<T> for Effects<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, effects: I) {
        effects.into_iter().for_each(|effect| self.push(effect));
    }
}

impl<T> std::ops::Deref for Effects<T> {
    type Target = [Shared<T>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> std::ops::Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.effect
    }
}
