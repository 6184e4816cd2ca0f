//! The name by which an object is the same on both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Side, Sides, TargetPair};
use crate::kube::ObjectId;
use crate::manifests::Object;
use crate::yaml::Node;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    /// The target, or the folder, that tells copies of the object apart.
    pub target: Option<String>,
    /// Empty if it names none.
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub api_version: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Effect")]
pub struct ObjectEffect {
    #[serde(flatten)]
    pub object: Named,
    pub why: String,
}

impl Named {
    pub(super) fn because(&self, why: impl Into<String>) -> ObjectEffect {
        let (object, why) = (self.clone(), why.into());
        ObjectEffect { object, why }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(f, "{} {}", self.kind, self.name)
        } else {
            write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
        }
    }
}

impl<'a> TargetPair<'a> {
    /// The folder that tells this copy of an object from the others, or else the scope's target.
    pub(super) fn target_of(&self, side: Side, id: ObjectId) -> Option<String> {
        let folder = self.pairing.0[side].get(&id);
        folder.or(self.target.as_ref()).cloned()
    }

    /// The name of `root`, which is `source` itself or is generated from it.
    pub(super) fn name_of(&self, side: Side, source: ObjectId, root: &Node) -> Named {
        let inherited = self.models[side].manifests()[source].namespace.as_deref();
        let namespace = root["metadata"]["namespace"].str().or(inherited);
        Named {
            target: self.target_of(side, source),
            namespace: namespace.unwrap_or_default().into(),
            kind: root["kind"].text().into(),
            name: root["metadata"]["name"].text().into(),
            api_version: root["apiVersion"].text().into(),
        }
    }

    /// With its group in place of its `apiVersion`, since an object stays itself in another version.
    pub(super) fn identity_of(&self, side: Side, id: ObjectId) -> Named {
        let object = &self.models[side].manifests()[id];
        Named {
            api_version: object.group().into(),
            ..self.name_of(side, id, &object.root)
        }
    }

    /// Whether the change touches any of the wanted objects.
    pub(super) fn changes_any(&self, wanted: impl Fn(&Object) -> bool) -> bool {
        let contents = self.models.each().map(|model| {
            let objects = model.target.objects().filter(|(_, object)| wanted(object));
            BTreeSet::from_iter(objects.map(|(_, object)| object.root.data().to_string()))
        });
        contents.differ()
    }

    /// The wanted objects that both sides have, each under its name after the change.
    pub(super) fn kept(&self, wanted: impl Fn(&Object) -> bool) -> Vec<(Named, Sides<&'a Object>)> {
        let objects = Sides::from_fn(|side| {
            let all = self.models[side].target.objects();
            let read = all.filter(|(_, object)| wanted(object) && !object.root.is_null());
            BTreeMap::from_iter(read.map(|(id, object)| (self.identity_of(side, id), object)))
        });
        let mut kept = Vec::new();
        for (mut named, head) in objects.head {
            if let Some(&base) = objects.base.get(&named) {
                named.api_version = head.api_version.to_string();
                kept.push((named, Sides { base, head }));
            }
        }
        kept
    }
}
