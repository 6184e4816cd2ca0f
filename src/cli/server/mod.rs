//! `strew server`: `check`, with an editor's unsaved text for its input and diagnostics for its report.

mod inbox;
mod requests;
mod session;

use std::collections::HashMap;

use lsp_server::Connection;
use lsp_types::{
    CodeActionKind, CodeActionOptions, InitializeParams, InitializeResult, ServerCapabilities,
    ServerInfo, TextDocumentSyncKind, TextDocumentSyncOptions,
};

use super::selection::RuleSelection;
use super::{Outcome, input};
use crate::failure::{Failure, Result};
use crate::lint::{Diagnostic, LintResult};
use crate::report::editor::{ColumnUnit, EditorClient, escape_uris, path_of};

use crate::workspace::Workspace;
use session::EditorSession;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: input::BuildFlags,
    #[command(flatten)]
    rules: RuleSelection,
    /// Show notes too
    #[arg(long)]
    pedantic: bool,
    /// Changes nothing; some editors pass it to every server
    #[arg(long, hide = true)]
    stdio: bool,
}

/// The work tree with the editor's text, and what was found in it.
struct JudgedTree {
    workspace: Workspace,
    result: LintResult,
}

impl Args {
    fn shows(&self, finding: &Diagnostic) -> bool {
        self.rules.shows(finding, self.pedantic)
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (connection, threads) = Connection::stdio();
    let client = initialize(&connection)?;
    let was_shut_down = EditorSession::new(args, &connection, client).serve();
    drop(connection);
    threads.join().map_err(protocol_failure)?;
    Ok(Outcome::objects_if(!was_shut_down))
}

fn initialize(connection: &Connection) -> Result<EditorClient> {
    let (id, mut params) = connection.initialize_start().map_err(protocol_failure)?;
    escape_uris(&mut params);
    let client = enter_workspace(serde_json::from_value(params).map_err(protocol_failure)?)?;
    let result = InitializeResult {
        capabilities: capabilities(client.columns),
        server_info: Some(ServerInfo {
            name: "strew".into(),
            version: Some(env!("CARGO_PKG_VERSION").into()),
        }),
    };
    connection
        .initialize_finish(id, serde_json::json!(result))
        .map_err(protocol_failure)?;
    Ok(client)
}

/// Makes the editor's first folder the working folder, so that all is as for `strew check` there.
fn enter_workspace(params: InitializeParams) -> Result<EditorClient> {
    let first = params.workspace_folders.into_iter().flatten().next();
    #[expect(deprecated, reason = "an editor with one folder may give only this")]
    let root = first.map(|folder| folder.uri).or(params.root_uri);
    let named_root = root.as_ref().and_then(path_of);
    if let Some(folder) = &named_root {
        std::env::set_current_dir(folder).map_err(|error| Failure::io("enter", folder, error))?;
    }
    let real_root =
        std::fs::canonicalize(".").map_err(|error| Failure::io("find", ".".as_ref(), error))?;
    let offered = params
        .capabilities
        .general
        .and_then(|general| general.position_encodings);
    Ok(EditorClient {
        columns: ColumnUnit::preferred(&offered.unwrap_or_default()),
        named_root: named_root.unwrap_or_else(|| real_root.clone()),
        real_root,
        open: HashMap::new(),
    })
}

fn capabilities(columns: ColumnUnit) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QUICKFIX, requests::FIX_ALL]),
        ..CodeActionOptions::default()
    };
    ServerCapabilities {
        position_encoding: Some(columns.name()),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        code_action_provider: Some(actions.into()),
        ..ServerCapabilities::default()
    }
}

fn protocol_failure(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot talk to the editor: {cause}"))
        .help("an editor starts this command, and speaks the Language Server Protocol to it")
}
