//! The editor's messages, read ahead so that work which a later one makes stale is never begun.

use std::collections::VecDeque;
use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Request};
use lsp_types::notification::{Cancel, DidChangeTextDocument, Notification};

/// The reading thread hands over one message at a time, and needs a moment to have the next.
const HANDOVER: Duration = Duration::from_micros(300);

pub struct Inbox<'a> {
    connection: &'a Connection,
    waiting: VecDeque<Message>,
    is_closed: bool,
}

impl<'a> Inbox<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            waiting: VecDeque::new(),
            is_closed: false,
        }
    }

    /// `None` if none comes in time.
    pub fn next(&mut self, patience: Duration) -> Option<Message> {
        if self.waiting.is_empty() {
            self.receive(patience.max(HANDOVER));
        }
        self.waiting.pop_front()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed && self.waiting.is_empty()
    }

    pub fn has_edit(&mut self) -> bool {
        self.notifications(DidChangeTextDocument::METHOD)
            .next()
            .is_some()
    }

    /// Why a request is no longer worth answering, if a later message says so.
    pub fn cause_to_drop(&mut self, request: &Request) -> Option<ErrorCode> {
        let id = serde_json::json!(request.id);
        if self
            .notifications(Cancel::METHOD)
            .any(|params| params["id"] == id)
        {
            return Some(ErrorCode::RequestCanceled);
        }
        if self.has_edit() {
            return Some(ErrorCode::ContentModified);
        }
        None
    }

    /// The parameters of each that has come, and is not yet handled.
    fn notifications(&mut self, method: &str) -> impl Iterator<Item = &serde_json::Value> {
        while self.receive(HANDOVER) {}
        self.waiting
            .iter()
            .filter_map(move |message| match message {
                Message::Notification(sent) if sent.method == method => Some(&sent.params),
                _ => None,
            })
    }

    /// Returns whether a message came.
    fn receive(&mut self, patience: Duration) -> bool {
        match self.connection.receiver.recv_timeout(patience) {
            Ok(message) => {
                self.waiting.push_back(message);
                true
            }
            Err(error) => {
                self.is_closed = error.is_disconnected();
                false
            }
        }
    }
}
