//! The documents of one text to their objects, and the choice of what to skip quietly.

use std::sync::Arc;

use super::comments::{self, Comment};
use super::kustomizations::targeted_kind;
use super::snippets::{self, PlacementSnippet, SnippetShape};
use super::{
    DocumentSpan, FileErrorKind, FileGap, Keep, Mentions, Object, ParsedFile, Provenance, Reading,
    inline,
};
use crate::deployed::kustomization::{FieldUse, Kustomization, value_of};
use crate::gap::Reason;
use crate::kube::{GENERATED_FROM, Unknown, placement};
use crate::systems::{Kind, Recognition, System, bindy, recognise, workloads};
use crate::yaml::{self, Documents, Node, Problem, ProblemKind, Span, Text, Value};

pub(super) struct DocumentReader<'a> {
    pub reading: &'a Reading<'a>,
    pub text: &'a str,
    /// The file was asked for by name, so nothing in it is skipped quietly.
    pub named: bool,
    pub is_kustomization: bool,
    /// It lies below a kustomization that does not list it, as a patch that is commented out does.
    pub is_passed_over: bool,
    /// Of the objects in it.
    pub provenance: Provenance,
    /// If it is a patch, the kind that it is aimed at.
    pub patched_kind: &'a str,
    pub comments: Vec<Comment>,
    pub found: ParsedFile,
}

impl DocumentReader<'_> {
    /// Past this many, a file's further syntax errors only bury the first.
    const MOST_ERRORS: usize = 20;

    fn file_error(&mut self, kind: FileErrorKind) {
        self.found.file_errors.push((None, kind));
    }

    pub fn documents(&mut self) {
        let documents = match self.reading.keep {
            Keep::Ours | Keep::Resources if !self.named => Documents::without_schemas(self.text),
            _ => Documents::new(self.text),
        };
        for document in documents {
            let span = DocumentSpan {
                span: document.span,
                json: document.json,
            };
            match document.root {
                Ok(root) => self.document(root, span, document.losses),
                Err(problem) => self.unparsable(problem),
            }
        }
        self.forget_foreign_syntax();
    }

    /// A Helm template is no YAML until it is rendered.
    pub fn template(&mut self) {
        const NAME: &str = "PlacementPolicy";
        if let Some(at) = self.text.find(NAME) {
            self.file_error(FileErrorKind::PolicyInTemplate(Span::new(
                at,
                at + NAME.len(),
            )));
            self.found.counts = true;
        }
        if let Some(span) = Mentions::first_placement(self.text) {
            let unseen = FileGap {
                reason: Reason::Unused,
                message: "this template holds placement, and no build renders it".into(),
                help: "list a release of its chart under `build.releases` in strew.yaml".into(),
            };
            self.file_error(FileErrorKind::FileGap(unseen, span));
        }
        self.read_comments_without_a_tree();
    }

    fn read_comments_without_a_tree(&mut self) {
        self.comments = comments::find(self.text, Span::new(0, self.text.len()), &Node::default());
    }

    /// Terraform and Jsonnet have comments after `#`, after `//`, and between `/*` and `*/`.
    pub fn foreign_code(&mut self) {
        let (mut start, mut is_in_comment) = (0, false);
        for line in self.text.split_inclusive('\n') {
            is_in_comment |= line.trim_start().starts_with("/*");
            let is_comment = is_in_comment || line.trim_start().starts_with("//");
            if let Some(at) = placement::first_rule_in(line).filter(|_| !is_comment) {
                let unseen = FileGap {
                    reason: Reason::Unused,
                    message: "this file holds placement, and strew runs neither Terraform nor Jsonnet".into(),
                    help: "pipe what it yields to `strew check -`, or list its release under `build.releases`; then `exclude` it".into(),
                };
                self.file_error(FileErrorKind::FileGap(
                    unseen,
                    Span::new(start + at, start + at),
                ));
                return self.read_comments_without_a_tree();
            }
            is_in_comment &= !line.contains("*/");
            start += line.len();
        }
    }

    fn unparsable(&mut self, problem: Problem) {
        if self.found.file_errors.len() < Self::MOST_ERRORS
            || !self.found.file_errors.iter().any(is_unparsable)
        {
            self.file_error(FileErrorKind::Yaml(problem));
        }
    }

    /// Forgets the syntax errors of a file that is none of our business.
    fn forget_foreign_syntax(&mut self) {
        let is_foreign =
            self.found.file_errors.iter().any(is_unparsable) && !self.is_our_business();
        if is_foreign {
            self.found
                .file_errors
                .retain(|file_error| !is_unparsable(file_error));
        }
        self.found.counts |= !self.found.file_errors.is_empty();
        if is_foreign && let Some((span, what)) = self.first_of_interest() {
            let unseen = FileGap {
                reason: Reason::Syntax,
                message: format!("this file names {what}, and does not parse"),
                help: "name the file to see why, or list it under `exclude` in strew.yaml".into(),
            };
            self.file_error(FileErrorKind::FileGap(unseen, span));
            self.read_comments_without_a_tree();
        }
    }

    fn is_our_business(&self) -> bool {
        // What is passed through must not go missing, whatever its kind.
        let is_passed_through =
            self.reading.keep == Keep::Documents && self.text.contains("apiVersion");
        self.named || is_passed_through || Mentions::of(self.text).any()
    }

    /// Where a text that does not parse shows that it would matter, and what it names there.
    fn first_of_interest(&self) -> Option<(Span, String)> {
        if let Some(span) = Mentions::first_placement(self.text) {
            return Some((span, "placement".into()));
        }
        let kind = Mentions::first_object(self.text, self.reading.operators)?;
        Some((kind, format!("the kind {}", kind.of(self.text))))
    }

    fn document(&mut self, mut root: Node, document: DocumentSpan, losses: Vec<Problem>) {
        let kind = if self.is_kustomization && root.is_map() {
            Some(Recognition::Is(Kind::Kustomization))
        } else {
            recognise(&root)
        };
        self.comments
            .extend(comments::find(self.text, document.span, &root));
        let is_patch = self.provenance == Provenance::Fragment;
        if kind.is_none() && !is_patch && !self.must_be_an_object(&root, document.span, &losses) {
            return self.values(root, document);
        }
        let (first, lossy) = (self.found.objects.len(), !losses.is_empty());
        let is_list =
            root["items"].is_list() || (root["kind"].text() == "List" && root["items"].is_null());
        match kind {
            None if root.is_null() => {}
            None if is_patch => {
                self.operations(&root, self.patched_kind);
                self.values(root, document);
            }
            None => {
                self.not_an_object(root.span);
                self.values(root, document);
            }
            Some(Recognition::Is(Kind::Kustomization)) => self.kustomization(root, document),
            Some(_) if is_list => self.list(&mut root, document, lossy),
            Some(kind) => self.object(kind, root, document, None, lossy),
        }
        self.found.counts |= kind.is_some();
        for loss in self.without_echoes(losses) {
            let objects = &self.found.objects[first..];
            let after = objects.partition_point(|object| object.root.span.start <= loss.span.start);
            let owner = after.checked_sub(1);
            let owner = owner.filter(|at| objects[*at].root.span.holds(loss.span.start as usize));
            self.found
                .file_errors
                .push((owner.map(|at| first + at), FileErrorKind::Yaml(loss)));
        }
    }

    /// Whether it is a mistake that this document has no `apiVersion` and `kind`.
    fn must_be_an_object(&self, root: &Node, document: Span, losses: &[Problem]) -> bool {
        let drops_text = losses.iter().any(|loss| loss.kind == ProblemKind::Dropped);
        let hides_ours = drops_text && Mentions::of(document.of(self.text)).any();
        let goes_missing = self.reading.keep == Keep::Documents
            && root["metadata"].is_map()
            && root.entry("apiVersion").is_some();
        self.named || goes_missing || hides_ours
    }

    /// Two objects with no `---` between them repeat every key, which is one mistake.
    fn without_echoes(&self, mut losses: Vec<Problem>) -> Vec<Problem> {
        let echoes = Vec::from_iter(losses.iter().filter(|loss| self.repeats_top_key(loss)));
        let keys = Vec::from_iter(echoes.iter().map(|loss| loss.span.of(self.text)));
        if keys.contains(&"kind") && keys.contains(&"metadata") {
            let message =
                "a second object starts here with no `---` before it, so it replaces the first";
            let one = Problem {
                message: message.into(),
                ..echoes[0].clone()
            };
            losses.retain(|loss| !self.repeats_top_key(loss));
            losses.push(one);
        }
        losses
    }

    fn repeats_top_key(&self, loss: &Problem) -> bool {
        let before = self
            .text
            .get(..loss.span.start as usize)
            .unwrap_or_default();
        loss.kind == ProblemKind::DuplicateKey && before.ends_with('\n')
    }

    /// Said once a file.
    fn not_an_object(&mut self, span: Span) {
        if !self
            .found
            .file_errors
            .iter()
            .any(|(_, kind)| matches!(kind, FileErrorKind::NotAnObject(_)))
        {
            self.file_error(FileErrorKind::NotAnObject(span));
        }
    }

    fn list(&mut self, root: &mut Node, document: DocumentSpan, lossy: bool) {
        let (api_version, kind_name) = (root["apiVersion"].clone(), root["kind"].text().to_owned());
        if !kind_name.ends_with("List") {
            let message = format!(
                "kubectl takes any object with `items` for a list, and drops this {kind_name} itself"
            );
            self.file_error(FileErrorKind::Yaml(Problem::new(
                ProblemKind::Dropped,
                root.locate(&yaml::path!["items"], true),
                message,
            )));
        }
        for (index, mut item) in std::mem::take(root.slot("items").list())
            .into_iter()
            .enumerate()
        {
            if item.is_map() && item["apiVersion"].is_null() && item["kind"].is_null() {
                *item.slot("apiVersion") = api_version.clone();
                *item.slot("kind") = kind_name.strip_suffix("List").unwrap_or(&kind_name).into();
            }
            match recognise(&item) {
                Some(_) if item["items"].is_list() => self.unparsable(Problem::syntax(
                    item.span,
                    "kubectl refuses a list inside a list",
                )),
                // kustomize shows these to a function, and then leaves them out of the build.
                Some(_) if kind_name == "ResourceList" && is_local(&item) => self.object(
                    Recognition::Is(Kind::Other),
                    item,
                    document,
                    Some(index),
                    lossy,
                ),
                Some(kind) => self.object(kind, item, document, Some(index), lossy),
                None => self.unparsable(Problem::syntax(
                    item.span,
                    "this item of a list has no `apiVersion` and `kind`",
                )),
            }
        }
    }

    fn object(
        &mut self,
        recognition: Recognition,
        root: Node,
        document: DocumentSpan,
        item: Option<usize>,
        lossy: bool,
    ) {
        let (kind, meant) = match recognition {
            Recognition::Is(Kind::Other) if self.is_operated(&root) => (Kind::Operated, None),
            Recognition::Is(kind) => (kind, None),
            Recognition::Misfiled(meant) => (Kind::Other, Some(meant)),
        };
        // Most files hold one object, and a first push would make room for four.
        if self.found.objects.is_empty() {
            self.found.objects.reserve_exact(1);
        }
        let provenance = if self.is_passed_over && workloads::is_only_a_part(kind, &root) {
            Provenance::Fragment
        } else {
            self.provenance
        };
        let searches = provenance == Provenance::Fragment || !kind.has_known_placement();
        let (snippets, embedded) = if searches {
            self.placement_in(&root)
        } else {
            Default::default()
        };
        let metadata = &root["metadata"];
        let whole = kind.definition().is_read
            || (kind == Kind::ConfigMap && bindy::zones::mounted::may_be_mounted(&root))
            || crate::systems::argo_cd::ignores_replicas(&root)
            || meant.is_some()
            || Unknown::marks(root["apiVersion"].text())
            || Unknown::marks(root["kind"].text())
            || !snippets.is_empty()
            || root["apiVersion"].text().starts_with(bindy::GROUP)
            || lossy
            || (self.reading.keep == Keep::Resources && is_custom_resource(&root))
            || self.reading.keep == Keep::Documents
            || !metadata["annotations"]["strew.dev/ignore"].is_null();
        let is_bindys_crd = metadata["name"].text().ends_with(bindy::GROUP);
        if whole || is_bindys_crd || kind.system() == System::Kubernetes {
            let mut object = Object {
                meant,
                provenance,
                document,
                item,
                snippets,
                ..self.new_object(kind, root)
            };
            if !whole {
                Arc::make_mut(&mut object.root).value = Value::Null;
            }
            self.found.objects.push(object);
        }
        for root in embedded {
            self.values(root, DocumentSpan::default());
        }
    }

    fn is_operated(&self, root: &Node) -> bool {
        let group = root["apiVersion"].text().split_once('/');
        let described = group.zip(self.reading.operators);
        described
            .is_some_and(|((group, _), operators)| operators.describes(group, root["kind"].text()))
            && !is_local(root)
    }

    fn new_object(&self, kind: Kind, root: Node) -> Object {
        let metadata = &root["metadata"];
        let own_namespace = metadata["namespace"].str().filter(|name| !name.is_empty());
        let namespace = if kind.definition().cluster_scoped {
            None
        } else {
            own_namespace.or(self.reading.namespace)
        };
        Object {
            file: 0,
            kind,
            meant: None,
            api_version: root["apiVersion"].text().into(),
            kind_name: root["kind"].text().into(),
            name: metadata["name"].text().into(),
            namespace: namespace.map(Text::from),
            provenance: self.provenance,
            unbuilt: false,
            snippets: Box::default(),
            document: DocumentSpan::default(),
            item: None,
            generated_from: metadata["annotations"][GENERATED_FROM]
                .str()
                .map(Text::from),
            is_annotated: metadata["annotations"].is_map(),
            root: Arc::new(root),
        }
    }

    /// The placement in a tree, and the documents inside its strings that hold more.
    fn placement_in(&self, root: &Node) -> (Box<[PlacementSnippet]>, Vec<Node>) {
        // A stream that is passed through gets no fragments, which would be printed as objects, and no Secret is shown.
        let is_closed = self.reading.keep == Keep::Documents || root["kind"].text() == "Secret";
        if is_closed || !placement::may_hold_rule(root.span.of(self.text)) {
            return Default::default();
        }
        let mut found = snippets::find(root);
        let mut embedded = Vec::new();
        for (path, string) in found.embedded {
            let mut documents = inline::documents(self.text, string);
            documents.retain(|root| root.is_map() || root.is_list());
            if documents.is_empty() && string.text().contains("topologyKey:") {
                found.snippets.push(PlacementSnippet {
                    path,
                    shape: SnippetShape::Opaque,
                });
            }
            embedded.extend(documents);
        }
        (found.snippets.into(), embedded)
    }

    /// Keeps a document that is no object, as a fragment, if it holds placement.
    fn values(&mut self, root: Node, document: DocumentSpan) {
        // What a test of helm-unittest sets and expects is never deployed.
        if root["tests"]
            .items()
            .iter()
            .any(|test| test["asserts"].is_list())
        {
            return;
        }
        let (snippets, embedded) = self.placement_in(&root);
        if !snippets.is_empty() {
            let provenance = Provenance::Fragment;
            let object = Object {
                provenance,
                document,
                snippets,
                ..self.new_object(Kind::Other, root)
            };
            self.found.objects.push(object);
        }
        for root in embedded {
            self.values(root, DocumentSpan::default());
        }
    }

    /// Notes the operations of a JSON patch that reach what holds a policy narrow.
    fn operations(&mut self, root: &Node, kind: &str) {
        let changing = root
            .items()
            .iter()
            .filter(|operation| operation["op"].text() != "test");
        for pointer in changing.flat_map(|operation| [&operation["path"], &operation["from"]]) {
            let mut steps = pointer.text().split('/').skip(1);
            let guarded = match (steps.next(), steps.next()) {
                (Some("spec"), Some("permittedCells" | "tokenTTL")) => {
                    kind.is_empty() || kind == "PlacementPolicy"
                }
                (Some("spec"), Some("subjects") | None) => kind == "PlacementPolicy",
                _ => false,
            };
            if guarded {
                self.file_error(FileErrorKind::PolicyOperation(
                    pointer.span,
                    pointer.text().into(),
                ));
            }
        }
    }

    fn kustomization(&mut self, mut root: Node, document: DocumentSpan) {
        let outer = std::mem::replace(&mut self.provenance, Provenance::Fragment);
        for entry in Kustomization::new(&root).entries(&[FieldUse::Patches]) {
            let string = if entry.is_map() {
                value_of(entry, "patch")
            } else {
                entry
            };
            for patch in inline::documents(self.text, string) {
                if let Some(kind) = recognise(&patch) {
                    self.object(kind, patch, DocumentSpan::default(), None, false);
                } else {
                    self.operations(&patch, targeted_kind(entry));
                    self.values(patch, DocumentSpan::default());
                }
            }
        }
        self.provenance = outer;
        root.retain(|key| FieldUse::of(key) != FieldUse::Patches);
        self.values(root, document);
    }
}

/// The groups of Kubernetes itself have no dot, or end in `.k8s.io`.
fn is_custom_resource(root: &Node) -> bool {
    let (group, _) = root["apiVersion"]
        .text()
        .split_once('/')
        .unwrap_or_default();
    group.contains('.') && !group.ends_with(".k8s.io")
}

/// A generator's own configuration is marked local too, but is what to expand.
fn is_local(item: &Node) -> bool {
    let annotations = &item["metadata"]["annotations"];
    annotations["config.kubernetes.io/local-config"].text() == "true"
        && annotations["config.kubernetes.io/function"].is_null()
}

fn is_unparsable((_, kind): &(Option<usize>, FileErrorKind)) -> bool {
    matches!(
        kind,
        FileErrorKind::Yaml(Problem {
            kind: ProblemKind::Syntax | ProblemKind::Limit,
            ..
        })
    )
}
