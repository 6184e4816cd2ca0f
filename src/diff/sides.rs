//! The two sides of a change.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Base,
    Head,
}

/// One thing on both sides of the change.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Sides<T> {
    pub base: T,
    pub head: T,
}

impl Side {
    pub(super) const BOTH: [Self; 2] = [Self::Base, Self::Head];

    pub(super) fn other(self) -> Self {
        match self {
            Self::Base => Self::Head,
            Self::Head => Self::Base,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl<T> Sides<T> {
    pub(super) fn new(base: T, head: T) -> Self {
        Self { base, head }
    }

    pub(super) fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self::new(make(Side::Base), make(Side::Head))
    }

    pub(super) fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides::new(change(self.base), change(self.head))
    }

    pub(super) fn zip<U>(self, other: Sides<U>) -> Sides<(T, U)> {
        Sides::new((self.base, other.base), (self.head, other.head))
    }

    pub(super) fn each(&self) -> Sides<&T> {
        Sides::new(&self.base, &self.head)
    }

    pub(super) fn both(self) -> [T; 2] {
        [self.base, self.head]
    }

    pub(super) fn differ(&self) -> bool
    where
        T: PartialEq,
    {
        self.base != self.head
    }

    pub(super) fn any(&self, test: impl FnMut(&T) -> bool) -> bool {
        self.each().both().into_iter().any(test)
    }
}

impl<T> Sides<Option<T>> {
    /// `None` unless both sides have it.
    pub(super) fn transpose(self) -> Option<Sides<T>> {
        Some(Sides::new(self.base?, self.head?))
    }
}

impl<T> std::ops::Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Base => &self.base,
            Side::Head => &self.head,
        }
    }
}

impl<T> std::ops::IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Base => &mut self.base,
            Side::Head => &mut self.head,
        }
    }
}
