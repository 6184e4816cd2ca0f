//! Placement fields that are misspelt, or stand at the wrong level, as the API's own schema tells.

use std::sync::LazyLock;

use k8s_openapi::api::{apps, autoscaling, batch, core};

use super::constraints::{FIELDS, LIST};
use crate::kube::{Location, ObjectId, placement};
use crate::rules::{Findings, Rule};
use crate::schema::{Nulls, Shape};
use crate::systems::Kind;
use crate::wording::{code_list, did_you_mean, is_near, nearest};
use crate::yaml::{Entry, Node, Path};

rules! {
    /// `topologySpreadConstraints`, or one of its fields, at the wrong level.
    ///
    /// A strict client is refused; a lenient one, such as Helm 3, deploys without it.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    /// -  topologySpreadConstraints: []
    /// +  template:
    /// +    spec:
    /// +      topologySpreadConstraints: []
    /// ```
    SPREAD = "spread-wrong-level", Error;

    /// An affinity, a node selector or tolerations at the wrong level, or an unknown field under `affinity`.
    ///
    /// A strict client is refused; a lenient one, such as Helm 3, deploys without it.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      spec:
    /// -      podAntiAffinity: {}
    /// +      affinity:
    /// +        podAntiAffinity: {}
    /// ```
    AFFINITY = "affinity-wrong-level", Error;

    /// Any other field of placement that is misspelt, or stands where its kind has no such field.
    ///
    /// That covers `replicas`, a strategy, `minReadySeconds`, a priority class and an autoscaler's limits. A strict
    /// client is refused; a lenient one, such as Helm 3, deploys without it.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    /// +  replicas: 3
    ///    template:
    ///      spec:
    /// -      replicas: 3
    /// ```
    OTHER = "schema-misplaced-field", Error;
}

macro_rules! shape {
    ($type:ty) => {{
        static SHAPE: LazyLock<Shape> = LazyLock::new(|| Shape::of::<$type>(Nulls::Allowed));
        &*SHAPE
    }};
}

fn shape_of_kind(kind: Kind) -> Option<&'static Shape> {
    Some(match kind {
        Kind::Deployment => shape!(apps::v1::Deployment),
        Kind::StatefulSet => shape!(apps::v1::StatefulSet),
        Kind::DaemonSet => shape!(apps::v1::DaemonSet),
        Kind::ReplicaSet => shape!(apps::v1::ReplicaSet),
        Kind::Job => shape!(batch::v1::Job),
        Kind::CronJob => shape!(batch::v1::CronJob),
        Kind::Pod => shape!(core::v1::Pod),
        Kind::PodTemplate => shape!(core::v1::PodTemplate),
        Kind::HorizontalPodAutoscaler => shape!(autoscaling::v2::HorizontalPodAutoscaler),
        _ => return None,
    })
}

/// Other rules hold these fields to their whole schema.
const CHECKED_ELSEWHERE: [&str; 5] = [
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
    "strategy",
    "updateStrategy",
];

/// What is known of a map's fields.
#[derive(Clone, Copy)]
enum KnownFields {
    /// It has those of this schema.
    Of(&'static Shape),
    /// The schema has no such map, so all that it holds is lost.
    None,
    /// It is an operator's own, and is known only to have no field of a Pod's but those of the Pod spec.
    Operators,
}

/// A search through one object.
struct FieldSearch<'a> {
    object: ObjectId,
    /// The outermost schema that is known, and where it stands.
    schema: Option<(Path, &'static Shape)>,
    pod: Option<&'a Path>,
}

/// For Kubernetes' own kinds. `pod` is the path of the Pod spec.
pub(super) fn check_kind(object: ObjectId, pod: Option<&Path>, findings: &mut Findings) {
    let written = &findings.manifests[object];
    if let Some(shape) = shape_of_kind(written.kind) {
        let schema = Some((Path::default(), shape));
        let search = FieldSearch {
            object,
            schema,
            pod,
        };
        search.through(
            &written.root,
            KnownFields::Of(shape),
            &mut Path::default(),
            findings,
        );
    }
}

/// For the part `scope` of an operator's resource. With `is_in_template`, the Pod spec at `pod` is Kubernetes' own.
pub(super) fn check_resource(
    scope: &Path,
    pod: &Location,
    is_in_template: bool,
    findings: &mut Findings,
) {
    let mut template = pod.path.clone();
    template.pop();
    let search = FieldSearch {
        object: pod.object,
        schema: is_in_template.then(|| (template, shape!(core::v1::PodTemplateSpec))),
        pod: Some(&pod.path),
    };
    if let Some(node) = findings.manifests[pod.object].root.at(scope) {
        search.through(
            node,
            search.fields_of_operator(scope),
            &mut scope.clone(),
            findings,
        );
    }
}

impl FieldSearch<'_> {
    fn through(&self, node: &Node, fields: KnownFields, path: &mut Path, findings: &mut Findings) {
        let is_other_map =
            path.field() == "affinity" && self.report_other_map(node, fields, path, findings);
        for entry in node.entries() {
            let key = entry.key.as_str();
            if !self.allows(fields, path, key)
                && (is_other_map || self.report_stray(key, fields, path, findings))
            {
                continue;
            }
            path.push(key);
            if key == "affinity" && is_no_map(&entry.value) && !is_free_form(fields) {
                self.report_no_map(&entry.value, path, findings);
            } else {
                self.descend(entry, fields, path, findings);
            }
            path.pop();
        }
    }

    /// `path` leads to the entry, and `fields` are those of the map that holds it.
    fn descend(
        &self,
        entry: &Entry,
        fields: KnownFields,
        path: &mut Path,
        findings: &mut Findings,
    ) {
        let key = entry.key.as_str();
        let below = match fields {
            _ if is_free_form(fields) || key == "status" || holds_only_anchors(path) => return,
            KnownFields::Of(shape) => shape.field(key).map_or(KnownFields::None, KnownFields::Of),
            KnownFields::None => KnownFields::None,
            KnownFields::Operators if self.leads_to_pod(path) || key == "affinity" => {
                self.fields_of_operator(path)
            }
            KnownFields::Operators => return,
        };
        self.through(&entry.value, below, path, findings);
        if let (KnownFields::Of(list), "containers" | "initContainers") = (below, key)
            && let Some(container) = list.element()
        {
            for (index, item) in entry.value.items().iter().enumerate() {
                path.push(index);
                self.through(item, KnownFields::Of(container), path, findings);
                path.pop();
            }
        }
    }

    fn leads_to_pod(&self, path: &Path) -> bool {
        self.pod.is_some_and(|pod| pod.starts_with(path))
    }

    fn fields_of_operator(&self, path: &Path) -> KnownFields {
        match &self.schema {
            Some((at, shape)) if at == path => KnownFields::Of(shape),
            _ if path.field() == "affinity" => KnownFields::Of(shape!(core::v1::Affinity)),
            _ => KnownFields::Operators,
        }
    }

    fn allows(&self, fields: KnownFields, path: &Path, key: &str) -> bool {
        match fields {
            KnownFields::Of(shape) => shape.is_open() || shape.field(key).is_some(),
            KnownFields::None => false,
            KnownFields::Operators => {
                self.pod == Some(path) && shape!(core::v1::PodSpec).field(key).is_some()
            }
        }
    }

    /// Returns whether the key, which is not allowed where it stands, was meant as placement.
    fn report_stray(
        &self,
        key: &str,
        fields: KnownFields,
        path: &Path,
        findings: &mut Findings,
    ) -> bool {
        let Some((rule, help)) = self.diagnose(key, fields, path) else {
            return false;
        };
        let message = match self.pod == Some(path) && FIELDS.contains(&key) {
            true => format!("`{key}` is not a field of a Pod"),
            false => format!("`{key}` is not a field here, so it is refused or dropped"),
        };
        findings
            .report(rule, self.object.at(path.then(key)), message)
            .on_key()
            .help(help);
        true
    }

    fn diagnose(
        &self,
        key: &str,
        fields: KnownFields,
        path: &Path,
    ) -> Option<(&'static Rule, String)> {
        if self.pod == Some(path) && FIELDS.contains(&key) {
            return Some((&SPREAD, format!("it belongs in an item of `{LIST}`")));
        }
        let meant = meant_field(key);
        if meant == Some(LIST) {
            return Some((&SPREAD, self.where_to_write(LIST)));
        }
        // A strategy of another kind's name has a rule of its own, and `$patch` is kustomize's.
        let is_other_strategy =
            CHECKED_ELSEWHERE[3..].contains(&key) && path.steps().len() == 1 && self.has_strategy();
        if is_other_strategy
            || key.starts_with('$')
            || path.keys().any(|step| CHECKED_ELSEWHERE.contains(&step))
        {
            return None;
        }
        match (meant, fields) {
            (Some(meant), _)
                if placement::is_part_key(meant)
                    && (meant == key || path.field() != "affinity") =>
            {
                Some((&AFFINITY, self.where_to_write(meant)))
            }
            (_, KnownFields::Of(shape)) if path.field() == "affinity" => {
                Some((&AFFINITY, choices(key, shape)))
            }
            (Some(meant), KnownFields::Of(_)) => Some((&OTHER, self.where_to_write(meant))),
            _ => None,
        }
    }

    fn has_strategy(&self) -> bool {
        let spec = self
            .schema
            .as_ref()
            .and_then(|(_, shape)| shape.field("spec"));
        spec.is_some_and(|spec| {
            CHECKED_ELSEWHERE[3..]
                .iter()
                .any(|key| spec.field(key).is_some())
        })
    }

    fn where_to_write(&self, field: &str) -> String {
        let in_pod = self.pod.zip(shape!(core::v1::PodSpec).path_to(field));
        let in_schema = self
            .schema
            .as_ref()
            .and_then(|(at, shape)| Some((at, shape.path_to(field)?)));
        let found = match placement::is_part_key(field) {
            true => in_pod.or(in_schema),
            false => in_schema,
        };
        match found {
            Some((at, rest)) => format!("write it as `{}`", at.join(&rest)),
            None => format!("this kind has no `{field}`"),
        }
    }

    /// Several keys that are like no field are one mistake: some other map was put there. Returns whether that is so.
    fn report_other_map(
        &self,
        affinity: &Node,
        fields: KnownFields,
        path: &Path,
        findings: &mut Findings,
    ) -> bool {
        let KnownFields::Of(shape) = fields else {
            return false;
        };
        let keys = affinity.entries().iter().map(|entry| entry.key.as_str());
        let strays =
            Vec::from_iter(keys.filter(|key| shape.field(key).is_none() && !key.starts_with('$')));
        let foreign = strays.iter().filter(|key| {
            meant_field(key).is_none() && nearest(key, shape.field_names()).is_none()
        });
        if foreign.count() < 2 {
            return false;
        }
        let message = format!(
            "`affinity` holds {} keys that are not its fields, such as `{}`, so they are refused or dropped",
            strays.len(),
            strays[0]
        );
        findings
            .report(&AFFINITY, self.object.at(path.clone()), message)
            .on_key()
            .help(format!("its fields are {}", code_list(shape.field_names())));
        true
    }

    fn report_no_map(&self, affinity: &Node, path: &Path, findings: &mut Findings) {
        let message = format!(
            "`affinity` must be a map, but it is {}",
            affinity.type_name()
        );
        let fields = shape!(core::v1::Affinity).field_names();
        findings
            .report(&AFFINITY, self.object.at(path.clone()), message)
            .help(format!("its fields are {}", code_list(fields)));
    }
}

/// The field of the placement table that a key is, or is one slip from. A longer name leaves room for more slips.
fn meant_field(key: &str) -> Option<&'static str> {
    let mut names = placement::FIELDS.iter().map(|field| field.name);
    let exact = placement::field(key).map(|field| field.name);
    exact.or_else(|| names.find(|name| is_near(key, name, name.len() / 8)))
}

fn choices(key: &str, shape: &Shape) -> String {
    match nearest(key, shape.field_names()) {
        Some(near) => did_you_mean(near),
        None => format!("the fields here are {}", code_list(shape.field_names())),
    }
}

/// Whether the map's keys are the user's own, as labels are.
fn is_free_form(fields: KnownFields) -> bool {
    matches!(fields, KnownFields::Of(shape) if shape.is_open())
}

/// By convention, a top-level key such as `x-defaults` holds what the rest of the file refers to.
fn holds_only_anchors(path: &Path) -> bool {
    path.steps().len() == 1 && (path.field().starts_with("x-") || path.field().starts_with('.'))
}

fn is_no_map(node: &Node) -> bool {
    !node.is_map() && !node.is_null()
}
