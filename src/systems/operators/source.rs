//! Where a row's fields are read: in its resource, and in the objects that the resource refers to.

use rustc_hash::FxHashMap;

use crate::kube::{Identity, Location, Resource};
use crate::yaml::{Node, Path, path};

/// In the paths of a row with `each`, the settings of one set of Pods.
pub(super) const ITEM: &str = "item";

/// A resource, one of whose fields may be lent by another object.
#[derive(Clone)]
pub(super) struct OperatorResource<'a> {
    pub resource: Resource<'a>,
    /// Tells an item of a list from the others.
    pub item_name: Option<String>,
    loan: Option<Loan<'a>>,
}

#[derive(Clone)]
struct Loan<'a> {
    replaces: Path,
    lender: Resource<'a>,
    from: Path,
}

impl<'a> OperatorResource<'a> {
    pub fn own(resource: Resource<'a>) -> Self {
        Self {
            resource,
            item_name: None,
            loan: None,
        }
    }

    /// One for the map at `each`, or one for each item of the list there.
    pub fn items(resource: Resource<'a>, each: &Path) -> Vec<Self> {
        let Some(node) = resource.root.at(each) else {
            return Vec::new();
        };
        if node.is_map() {
            return vec![Self::borrowing(
                resource,
                path![ITEM],
                resource,
                each.clone(),
            )];
        }
        let items = node.items().iter().enumerate();
        items
            .map(|(index, item)| Self {
                item_name: Some(item["name"].scalar().unwrap_or_else(|| index.to_string())),
                ..Self::borrowing(resource, path![ITEM], resource, each.then(index))
            })
            .collect()
    }

    /// All that lies below `replaces` is read below `from` in `lender`.
    pub fn borrowing(
        resource: Resource<'a>,
        replaces: Path,
        lender: Resource<'a>,
        from: Path,
    ) -> Self {
        let loan = Some(Loan {
            replaces,
            lender,
            from,
        });
        Self {
            loan,
            ..Self::own(resource)
        }
    }

    fn resolve(&self, path: &Path) -> (Resource<'a>, Path) {
        match &self.loan {
            Some(loan) if path.starts_with(&loan.replaces) => {
                let below = path.steps()[loan.replaces.steps().len()..].to_vec();
                (loan.lender, loan.from.join(&below.into()))
            }
            _ => (self.resource, path.clone()),
        }
    }

    /// `None` if it is absent or null.
    pub fn get(&self, path: &Path) -> Option<&'a Node> {
        let (object, path) = self.resolve(path);
        object.root.at(&path).filter(|node| !node.is_null())
    }

    pub fn at(&self, path: &Path) -> Location {
        let (object, path) = self.resolve(path);
        object.id.at(path)
    }
}

/// The objects of a target, for the operators that read more than one.
#[derive(Default)]
pub struct TargetObjects<'a> {
    by_kind: FxHashMap<(&'a str, &'a str), Vec<Resource<'a>>>,
    by_identity: FxHashMap<Identity<'a>, Vec<Resource<'a>>>,
}

impl<'a> TargetObjects<'a> {
    pub fn add(&mut self, group: &'a str, kind: &'a str, object: Resource<'a>) {
        self.by_kind.entry((group, kind)).or_default().push(object);
        let identity = (group, kind, object.namespace, object.name);
        self.by_identity.entry(identity).or_default().push(object);
    }

    /// Those of a kind that `viewer` can meet.
    pub(super) fn of_kind(
        &self,
        viewer: Resource,
        group: &'a str,
        kind: &'a str,
    ) -> Vec<Resource<'a>> {
        let all = self.by_kind.get(&(group, kind)).into_iter().flatten();
        all.filter(|other| viewer.scope.sees(other.scope))
            .copied()
            .collect()
    }

    /// The one of this name in the namespace of `viewer`.
    pub(super) fn named(
        &self,
        viewer: Resource<'a>,
        group: &'a str,
        kind: &'a str,
        name: &'a str,
    ) -> Option<Resource<'a>> {
        let copies = self
            .by_identity
            .get(&(group, kind, viewer.namespace, name))?;
        copies
            .iter()
            .find(|other| viewer.scope.sees(other.scope))
            .copied()
    }
}
