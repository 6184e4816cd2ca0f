//! Finds the labelled things that a selector matches, without trying every one.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Labels, Selector};

#[derive(Default)]
pub struct LabelIndex<'a> {
    /// Each with the caller's number for it, ascending.
    items: Vec<(usize, &'a Labels)>,
    /// Positions in `items` by key and value. Built on first use, and only if there are many.
    postings: OnceLock<FxHashMap<(&'a str, &'a str), Vec<usize>>>,
}

impl<'a> LabelIndex<'a> {
    const FEW: usize = 24;

    pub fn add(&mut self, number: usize, labels: &'a Labels) {
        self.items.push((number, labels));
    }

    /// The numbers of the matches, ascending.
    pub fn matching(&self, selector: &Selector) -> Vec<usize> {
        let candidates = self.narrowest(selector);
        let mut found = candidates.unwrap_or_else(|| Vec::from_iter(0..self.items.len()));
        found.retain(|at| selector.matches(self.items[*at].1));
        found.into_iter().map(|at| self.items[at].0).collect()
    }

    fn narrowest(&self, selector: &Selector) -> Option<Vec<usize>> {
        if self.items.len() <= Self::FEW {
            return None;
        }
        let postings = self.postings.get_or_init(|| {
            let mut postings = FxHashMap::<_, Vec<_>>::default();
            for (at, (_, labels)) in self.items.iter().enumerate() {
                labels.iter().for_each(|(key, value)| {
                    postings
                        .entry((key.as_str(), value.as_str()))
                        .or_default()
                        .push(at)
                });
            }
            postings
        });
        let lists = selector.terms().iter().filter_map(|term| {
            let values = term.test.values()?.into_iter();
            Some(
                values
                    .filter_map(|value| {
                        postings.get(&(term.key.as_str(), value)).map(Vec::as_slice)
                    })
                    .collect::<Vec<_>>(),
            )
        });
        let mut candidates = lists
            .min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>())?
            .concat();
        candidates.sort_unstable();
        Some(candidates)
    }
}
