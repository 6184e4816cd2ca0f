//! A finding, and the builder by which rules report one.

use std::sync::LazyLock;

use super::{Rule, Severity};
use crate::kube::{Location, ObjectId};
use crate::manifests::{Anchor, Manifests};
use crate::schema::ViolationKind;
use crate::yaml::{FieldChange, Node, Path, Span};

/// What a rule says. `lint` traces it to a line, which makes it a `Diagnostic`.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    /// A few words under the excerpt.
    pub label: String,
    pub help: String,
    pub anchor: Anchor,
    pub object: Option<ObjectId>,
    pub path: Path,
    pub target: Option<String>,
    /// Other places, each with the words for it.
    pub related: Vec<(Anchor, String)>,
    /// Changes to its object that mend it, if there is just one right way.
    pub fix: Vec<(Path, FieldChange)>,
    pub stops_render: bool,
    pub links: Links,
}

/// How a finding stands to others, and to unknown values. `lint` drops what is explained, or rests on an unknown.
#[derive(Clone, Debug, Default)]
pub struct Links {
    /// For a schema finding, what kind it is.
    pub breach: Option<ViolationKind>,
    /// It says better what the schema has against this field or one below it.
    pub covers: bool,
    /// It holds only if nothing at or below this path is misspelt or unknown.
    pub rests_on: Option<Path>,
    /// It says why these Pods, each named by `PodSet::at`, stay Pending.
    pub holds_back: Vec<Location>,
    /// It tells nothing new once another finding says why any of these Pods stay Pending.
    pub unless_held_back: Vec<Location>,
    /// Its rule has weighed the unknown values itself.
    pub despite_unknowns: bool,
}

impl Finding {
    /// Whether nothing can be generated past it.
    pub fn is_fatal(&self) -> bool {
        self.stops_render && self.severity == Severity::Error
    }
}

impl Links {
    pub fn may_explain(&self) -> bool {
        self.breach.is_some() || self.covers || !self.holds_back.is_empty()
    }
}

pub struct Findings<'a> {
    pub manifests: &'a Manifests,
    target: Option<&'a str>,
    list: Vec<Finding>,
    searches: usize,
}

pub struct FindingBuilder<'a> {
    manifests: &'a Manifests,
    finding: &'a mut Finding,
}

impl<'a> Findings<'a> {
    pub fn new(manifests: &'a Manifests, target: Option<&'a str>) -> Self {
        Self {
            manifests,
            target,
            list: Vec::new(),
            searches: 0,
        }
    }

    /// The value at this place, which is null if nothing is written there.
    pub fn written(&self, place: &Location) -> &'a Node {
        static ABSENT: LazyLock<Node> = LazyLock::new(Node::default);
        self.manifests.node(place).unwrap_or(&ABSENT)
    }

    /// Whether to look through all objects for the name that was meant. Doing so for every fault would be quadratic.
    pub fn may_search(&mut self) -> bool {
        const MOST: usize = 200;
        self.searches += 1;
        self.searches <= MOST
    }

    pub fn report(
        &mut self,
        rule: &'static Rule,
        place: Location,
        message: impl Into<String>,
    ) -> FindingBuilder<'_> {
        let draft = self.start(rule, Anchor::Value(place.clone()), message.into());
        draft.finding.object = Some(place.object);
        draft.finding.path = place.path;
        draft.stops_render(rule.stops_render)
    }

    /// For what has no path in an object.
    pub fn report_text(
        &mut self,
        rule: &'static Rule,
        file: usize,
        span: Span,
        message: impl Into<String>,
    ) -> FindingBuilder<'_> {
        self.start(rule, Anchor::Text(file, span), message.into())
    }

    fn start(
        &mut self,
        rule: &'static Rule,
        anchor: Anchor,
        message: String,
    ) -> FindingBuilder<'_> {
        let finding = self.list.push_mut(Finding {
            rule,
            severity: rule.severity,
            message,
            label: String::new(),
            help: String::new(),
            anchor,
            object: None,
            path: Path::default(),
            target: self.target.map(String::from),
            related: Vec::new(),
            fix: Vec::new(),
            stops_render: rule.stops_render,
            links: Links::default(),
        });
        FindingBuilder {
            manifests: self.manifests,
            finding,
        }
    }

    pub fn into_vec(self) -> Vec<Finding> {
        self.list
    }
}

impl FindingBuilder<'_> {
    pub fn label(self, label: impl Into<String>) -> Self {
        self.finding.label = label.into();
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.finding.help = help.into();
        self
    }

    pub fn severity(self, severity: Severity) -> Self {
        self.finding.severity = severity;
        self
    }

    /// Lowers it to a note, as where it rests on a guess.
    pub fn note_if(self, is_doubtful: bool) -> Self {
        if is_doubtful {
            self.finding.severity = Severity::Note;
        }
        self
    }

    /// Lowers an error to a warning.
    pub fn warning_if(self, is_doubtful: bool) -> Self {
        if is_doubtful {
            self.finding.severity = self.finding.severity.min(Severity::Warning);
        }
        self
    }

    pub fn of(self, object: Option<ObjectId>) -> Self {
        self.finding.object = object;
        self
    }

    /// Underlines the field's key, not its value.
    pub fn on_key(self) -> Self {
        if let Anchor::Value(at) = &self.finding.anchor {
            self.finding.anchor = Anchor::Key(at.clone());
        }
        self
    }

    pub fn related(self, place: &Location, message: impl Into<String>) -> Self {
        self.relate(Anchor::Value(place.clone()), message.into())
    }

    pub fn related_text(self, file: usize, span: Span, message: impl Into<String>) -> Self {
        self.relate(Anchor::Text(file, span), message.into())
    }

    fn relate(self, anchor: Anchor, message: String) -> Self {
        self.finding.related.push((anchor, message));
        self
    }

    pub fn fix(self, changes: impl IntoIterator<Item = (Path, FieldChange)>) -> Self {
        if self.finding.object.is_some() && !self.is_in_fragment() {
            self.finding.fix.extend(changes);
        }
        self
    }

    /// Nothing is generated from a patch, so a finding in one stops nothing.
    pub fn stops_render(self, stops: bool) -> Self {
        self.finding.stops_render = stops && !self.is_in_fragment();
        self
    }

    fn is_in_fragment(&self) -> bool {
        let object = self.finding.object;
        object.is_some_and(|object| self.manifests[object].is_fragment())
    }

    /// Replaces the schema's findings at and below this place.
    pub fn covers(self) -> Self {
        self.finding.links.covers = true;
        self
    }

    pub fn rests_on(self, block: Path) -> Self {
        self.finding.links.rests_on = Some(block);
        self
    }

    /// Says that this is why the Pods stay Pending. Each is a `PodSet::at`.
    pub fn holds_back<'p>(self, pods: impl IntoIterator<Item = &'p Location>) -> Self {
        self.finding
            .links
            .holds_back
            .extend(pods.into_iter().cloned());
        self
    }

    /// Gives way to a finding that says why any of the Pods stay Pending.
    pub fn unless_held_back<'p>(self, pods: impl IntoIterator<Item = &'p Location>) -> Self {
        self.finding
            .links
            .unless_held_back
            .extend(pods.into_iter().cloned());
        self
    }

    /// Keeps the finding though its place holds an unknown value.
    pub fn despite_unknowns(self) -> Self {
        self.finding.links.despite_unknowns = true;
        self
    }

    pub(super) fn breach(self, breach: ViolationKind) -> Self {
        self.finding.links.breach = Some(breach);
        self
    }
}
