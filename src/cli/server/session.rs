//! One editor's session. Messages are taken in as long as any wait, and only then is the work tree judged.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument,
    DidSaveTextDocument, Exit, Notification as _, PublishDiagnostics,
};
use lsp_types::request::{CodeActionRequest, HoverRequest, Request as _, Shutdown};
use lsp_types::{
    CodeActionParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, HoverParams, PublishDiagnosticsParams, Uri,
};
use serde_json::{Value as Json, from_value, json};

use super::inbox::Inbox;
use super::requests::JudgedDocument;
use super::{Args, JudgedTree};
use crate::failure::{Failure, Result};
use crate::lint::Suppression;
use crate::parallel;
use crate::report::editor::{self, Diagnostics, EditorClient, EditorReport, OpenDocument};
use crate::report::json::{CheckResult, CoverageRecord};
use crate::workspace::EditedTree;
use crate::{secrets, source};

/// Not every editor reports changes on disk, so the disk is looked at whenever the editor has been quiet for this long.
const LEAST_QUIET: Duration = Duration::from_secs(1);
/// In a large repository the pause is longer: this many times what one look takes.
const QUIET_PER_LOOK: u32 = 50;

pub struct EditorSession<'a> {
    args: &'a Args,
    connection: &'a Connection,
    inbox: Inbox<'a>,
    client: EditorClient,
    tree: EditedTree,
    /// `None` if the last try failed.
    judged: Option<JudgedTree>,
    is_stale: bool,
    published: Diagnostics,
    /// The files that were edited since then. Each gets an answer for its new version, even the same one.
    edited: BTreeSet<PathBuf>,
    quiet: Duration,
    is_shut_down: bool,
}

impl<'a> EditorSession<'a> {
    pub fn new(args: &'a Args, connection: &'a Connection, client: EditorClient) -> Self {
        Self {
            args,
            connection,
            inbox: Inbox::new(connection),
            client,
            tree: EditedTree::new(args.settings.request(&[])),
            judged: None,
            is_stale: true,
            published: Diagnostics::new(),
            edited: BTreeSet::new(),
            quiet: LEAST_QUIET,
            is_shut_down: false,
        }
    }

    /// Returns whether the editor asked for a shutdown before it left.
    pub fn serve(mut self) -> bool {
        while !self.inbox.is_closed() {
            let has_work = self.is_stale && !self.is_shut_down;
            let patience = if has_work { Duration::ZERO } else { self.quiet };
            match self.inbox.next(patience) {
                Some(Message::Notification(sent)) if sent.method == Exit::METHOD => break,
                Some(Message::Notification(sent)) => {
                    if let Err(error) = self.take_in(&sent.method, sent.params) {
                        tracing::debug!("skipped {}: {error}", sent.method);
                    }
                }
                Some(Message::Request(request)) => {
                    let response = self.respond(request);
                    self.send(response);
                }
                Some(Message::Response(_)) => {}
                None if self.is_shut_down || self.inbox.is_closed() => {}
                None if has_work => self.refresh(),
                None => self.look_at_disk(),
            }
        }
        self.is_shut_down
    }

    fn take_in(&mut self, method: &str, mut params: Json) -> serde_json::Result<()> {
        editor::escape_uris(&mut params);
        match method {
            DidOpenTextDocument::METHOD => {
                let document = from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                self.set_text(document.uri, document.version, Some(document.text));
            }
            DidChangeTextDocument::METHOD => {
                let mut params: DidChangeTextDocumentParams = from_value(params)?;
                if let Some(change) = params.content_changes.pop() {
                    let document = params.text_document;
                    self.set_text(document.uri, document.version, Some(change.text));
                }
            }
            DidCloseTextDocument::METHOD => {
                let document = from_value::<DidCloseTextDocumentParams>(params)?.text_document;
                self.set_text(document.uri, 0, None);
            }
            DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => self.start_afresh(),
            _ => {}
        }
        Ok(())
    }

    fn real_path(&self, uri: &Uri) -> Option<PathBuf> {
        Some(source::absolute(
            &self.client.real_root,
            &editor::path_of(uri)?,
        ))
    }

    /// With no text, the document is closed.
    fn set_text(&mut self, uri: Uri, version: i32, text: Option<String>) {
        let Some(path) = self.real_path(&uri) else {
            return;
        };
        if text.is_some() {
            let document = OpenDocument { uri, version };
            self.client.open.insert(path.clone(), document);
        } else {
            self.client.open.remove(&path);
        }
        self.tree.set_text(&path, text);
        self.edited.insert(path);
        self.is_stale = true;
    }

    fn look_at_disk(&mut self) {
        let start = Instant::now();
        if !self.tree.is_disk_unchanged() {
            self.start_afresh();
        }
        self.quiet = LEAST_QUIET.max(start.elapsed() * QUIET_PER_LOOK);
    }

    fn start_afresh(&mut self) {
        self.tree.forget_disk();
        self.is_stale = true;
    }

    /// Judges and publishes, unless a keystroke comes meanwhile.
    fn refresh(&mut self) {
        parallel::finish_discards();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.judge()))
            .unwrap_or_else(|_| Err(Failure::new("strew has a bug that this text brings out")));
        let (judged, diagnostics) = match outcome {
            Ok(Some((judged, diagnostics))) => (Some(judged), diagnostics),
            Ok(None) => {
                tracing::debug!("dropped a result that a later edit made stale");
                return;
            }
            Err(failure) => (None, editor::failure(&failure, &self.client)),
        };
        self.publish(diagnostics);
        self.is_stale = false;
        parallel::discard(std::mem::replace(&mut self.judged, judged));
    }

    /// `None` if an edit has made it stale.
    fn judge(&mut self) -> Result<Option<(JudgedTree, Diagnostics)>> {
        secrets::forget();
        let mut workspace = self.tree.read()?;
        if self.inbox.has_edit() {
            return Ok(None);
        }
        let result = workspace.check(
            Suppression::Audited,
            self.args.rules.wants_notes(self.args.pedantic),
        );
        if self.inbox.has_edit() {
            return Ok(None);
        }
        let project = &workspace.project;
        let shown = Vec::from_iter(
            result
                .findings
                .iter()
                .filter(|finding| self.args.shows(finding)),
        );
        let check = CheckResult::new(
            project,
            &shown,
            0,
            CoverageRecord::new(project, &result.coverage),
        );
        let diagnostics = EditorReport::new(project, &self.client).diagnostics(&check);
        Ok(Some((JudgedTree { workspace, result }, diagnostics)))
    }

    fn publish(&mut self, diagnostics: Diagnostics) {
        let mut paths = Vec::from_iter(&self.edited);
        let known = BTreeSet::from_iter(diagnostics.keys().chain(self.published.keys()));
        paths.extend(known.into_iter().filter(|path| {
            !self.edited.contains(*path) && diagnostics.get(*path) != self.published.get(*path)
        }));
        for path in paths {
            let Some(uri) = self.client.uri(path) else {
                continue;
            };
            let version = self.client.open.get(path).map(|document| document.version);
            let of_file = diagnostics.get(path).cloned().unwrap_or_default();
            let params = PublishDiagnosticsParams::new(uri, of_file, version);
            self.send(Notification::new(PublishDiagnostics::METHOD.into(), params));
        }
        self.published = diagnostics;
        self.edited.clear();
    }

    fn respond(&mut self, mut request: Request) -> Response {
        editor::escape_uris(&mut request.params);
        let id = request.id.clone();
        let answer = match request.method.as_str() {
            _ if self.is_shut_down => Err(ErrorCode::InvalidRequest),
            Shutdown::METHOD => {
                self.is_shut_down = true;
                Ok(Json::Null)
            }
            HoverRequest::METHOD | CodeActionRequest::METHOD => self.answer_when_judged(&request),
            _ => Err(ErrorCode::MethodNotFound),
        };
        match answer {
            Ok(result) => Response::new_ok(id, result),
            Err(code) => {
                Response::new_err(id, code as i32, format!("{code:?}: {}", request.method))
            }
        }
    }

    fn answer_when_judged(&mut self, request: &Request) -> Result<Json, ErrorCode> {
        loop {
            if let Some(cause) = self.inbox.cause_to_drop(request) {
                return Err(cause);
            }
            if !self.is_stale {
                break;
            }
            self.refresh();
        }
        catch_unwind(AssertUnwindSafe(|| self.answer(request)))
            .map_err(|_| ErrorCode::InternalError)?
            .map_err(|_| ErrorCode::InvalidParams)
    }

    fn answer(&self, request: &Request) -> serde_json::Result<Json> {
        if request.method == HoverRequest::METHOD {
            let place =
                from_value::<HoverParams>(request.params.clone())?.text_document_position_params;
            let document = self.document(&place.text_document.uri);
            return Ok(json!(
                document.and_then(|document| document.hover(place.position))
            ));
        }
        let params: CodeActionParams = from_value(request.params.clone())?;
        let document = self.document(&params.text_document.uri);
        let actions = document.map(|document| document.actions(&self.tree.request, &params));
        Ok(json!(actions.unwrap_or_default()))
    }

    fn document(&self, uri: &Uri) -> Option<JudgedDocument<'_>> {
        JudgedDocument::new(
            self.args,
            self.judged.as_ref()?,
            &self.client,
            &self.real_path(uri)?,
        )
    }

    /// If the editor has gone, the inbox is about to close.
    fn send(&self, message: impl Into<Message>) {
        drop(self.connection.sender.send(message.into()));
    }
}
