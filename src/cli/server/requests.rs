//! The answers to an editor's questions about a result: hovers and code actions.

use std::collections::HashMap;
use std::path::Path;

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, Hover, HoverContents, MarkupContent, MarkupKind,
    Position, TextEdit, WorkspaceEdit,
};

use super::{Args, JudgedTree};
use crate::lint::{Diagnostic, result};
use crate::manifests::File;
use crate::report::editor::{EditorClient, EditorReport, edits, hover};
use crate::secrets;
use crate::workspace::Request;
use crate::yaml::Span;

pub const FIX_ALL: CodeActionKind = CodeActionKind::new("source.fixAll.strew");

/// One file of a result, as the editor has it.
pub struct JudgedDocument<'a> {
    args: &'a Args,
    judged: &'a JudgedTree,
    client: &'a EditorClient,
    /// Among the project's files.
    index: usize,
    file: &'a File,
}

impl<'a> JudgedDocument<'a> {
    /// `None` if the file holds nothing that was judged.
    pub fn new(
        args: &'a Args,
        judged: &'a JudgedTree,
        client: &'a EditorClient,
        path: &Path,
    ) -> Option<Self> {
        let files = &judged.workspace.project.manifests.files;
        let index = files
            .iter()
            .position(|file| file.path.as_os_str() == path.as_os_str())?;
        Some(Self {
            args,
            judged,
            client,
            index,
            file: &files[index],
        })
    }

    /// The Pods at a place, and the text of each rule that finds fault with its line.
    pub fn hover(&self, position: Position) -> Option<Hover> {
        let offset = self
            .client
            .columns
            .offset(&self.file.text, self.file.lines(), position);
        let mut parts = Vec::new();
        if let Some(pods) = hover::pods_at(&self.judged.workspace.project, self.index, offset) {
            parts.push(format!("```text\n{}\n```", secrets::hide(pods.trim_end())));
        }
        for finding in self
            .findings()
            .filter(|finding| self.line_of(finding.span) == position.line)
        {
            parts.push(format!(
                "**{}**: {}",
                finding.rule.name,
                finding.rule.text()
            ));
        }
        if parts.is_empty() {
            return None;
        }
        parts.dedup();
        let contents = MarkupContent {
            kind: MarkupKind::Markdown,
            value: parts.join("\n\n"),
        };
        Some(Hover {
            contents: HoverContents::Markup(contents),
            range: None,
        })
    }

    pub fn actions(&self, request: &Request, params: &CodeActionParams) -> Vec<CodeAction> {
        let only = params.context.only.as_deref();
        let mut actions = Vec::new();
        if only.is_none_or(|kinds| includes(kinds, &CodeActionKind::QUICKFIX)) {
            let lines = params.range.start.line..=params.range.end.line;
            for finding in self
                .findings()
                .filter(|finding| lines.contains(&self.line_of(finding.span)))
            {
                actions.extend(self.for_finding(request, finding));
            }
            actions.extend(self.for_gaps(&lines));
        }
        // Each fix is tried out first, which is too much for every move of the cursor.
        if only.is_some_and(|kinds| includes(kinds, &FIX_ALL))
            && let Some(edit) = self.fix(request, |finding| self.holds(finding))
        {
            actions.push(CodeAction {
                title: "Fix all that strew can in this file".into(),
                kind: Some(FIX_ALL),
                edit: Some(edit),
                ..CodeAction::default()
            });
        }
        actions
    }

    fn holds(&self, finding: &Diagnostic) -> bool {
        finding.file == self.index && self.args.shows(finding)
    }

    fn findings(&self) -> impl Iterator<Item = &'a Diagnostic> {
        self.judged
            .result
            .findings
            .iter()
            .filter(|finding| self.holds(finding))
    }

    fn line_of(&self, span: Span) -> u32 {
        self.file.lines().line(span.start as usize) as u32
    }

    fn for_finding(&self, request: &Request, finding: &Diagnostic) -> Vec<CodeAction> {
        let (project, rule) = (&self.judged.workspace.project, finding.rule.name);
        let diagnostic = EditorReport::new(project, self.client)
            .finding(&result::FindingRecord::new(project, finding));
        let mut actions = Vec::new();
        if let Some(edit) = self.fix(request, |other| std::ptr::eq(other, finding)) {
            let title = format!("Fix {rule}: {}", secrets::hide(&finding.help));
            actions.push(CodeAction {
                is_preferred: Some(true),
                ..quick_fix(title, &diagnostic, edit)
            });
        }
        if !finding.is_fatal()
            && let Some(edit) = self.suppression(finding.span, rule)
        {
            actions.push(quick_fix(
                format!("Suppress {rule} on this line"),
                &diagnostic,
                edit,
            ));
        }
        actions
    }

    fn for_gaps(&self, lines: &std::ops::RangeInclusive<u32>) -> Vec<CodeAction> {
        let (project, coverage) = (&self.judged.workspace.project, &self.judged.result.coverage);
        let mut actions = Vec::new();
        for (gap, reported) in coverage
            .gaps
            .iter()
            .zip(result::CoverageRecord::new(project, coverage).gaps)
        {
            if gap.place.file == self.index
                && lines.contains(&self.line_of(gap.place.span))
                && let Some(edit) = self.suppression(gap.place.span, gap.reason.name())
            {
                let diagnostic = EditorReport::new(project, self.client).gap(&reported);
                actions.push(quick_fix(
                    format!("Accept this gap ({})", gap.reason.name()),
                    &diagnostic,
                    edit,
                ));
            }
        }
        actions
    }

    /// What `check --fix` would write for these findings, after the same trial.
    fn fix(
        &self,
        request: &Request,
        wanted: impl Fn(&Diagnostic) -> bool,
    ) -> Option<WorkspaceEdit> {
        let plan = request.plan_fixes(&self.judged.workspace, &self.judged.result.findings, wanted);
        let rewrites = plan.rewrites().into_iter();
        self.edit(
            rewrites.map(|(file, text)| (file, edits::rewrite(file, &text, self.client.columns))),
        )
    }

    fn suppression(&self, span: Span, name: &str) -> Option<WorkspaceEdit> {
        let comment = edits::suppression(self.file, span.start, name, self.client.columns)?;
        self.edit([(self.file, vec![comment])].into_iter())
    }

    #[expect(
        clippy::mutable_key_type,
        reason = "the protocol's own type, and no key is changed"
    )]
    fn edit<'f>(
        &self,
        files: impl Iterator<Item = (&'f File, Vec<TextEdit>)>,
    ) -> Option<WorkspaceEdit> {
        let mut changes = HashMap::new();
        for (file, edits) in files {
            changes.insert(self.client.uri(&file.path)?, edits);
        }
        if changes.is_empty() {
            return None;
        }
        Some(WorkspaceEdit::new(changes))
    }
}

/// A kind stands for all that are below it too.
fn includes(kinds: &[CodeActionKind], wanted: &CodeActionKind) -> bool {
    kinds
        .iter()
        .any(|kind| wanted.as_str().starts_with(kind.as_str()))
}

fn quick_fix(title: String, diagnostic: &lsp_types::Diagnostic, edit: WorkspaceEdit) -> CodeAction {
    CodeAction {
        title,
        kind: Some(CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![diagnostic.clone()]),
        edit: Some(edit),
        ..CodeAction::default()
    }
}
