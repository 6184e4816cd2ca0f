//! A small client of the Language Server Protocol, for `strew server`.

use std::io::BufReader;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use serde_json::{Value, json};

use super::{STREW, Sandbox, each, text};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Editor<'a> {
    sandbox: &'a Sandbox,
    server: Child,
    inbox: Receiver<Message>,
    /// The last number that a request or a version was given.
    counter: i32,
    /// The parameters of each `publishDiagnostics` so far.
    pub published: Vec<Value>,
    pub capabilities: Value,
}

impl Sandbox {
    pub fn editor(&self) -> Editor<'_> {
        Editor::start(self, &[], json!({}))
    }
}

impl<'a> Editor<'a> {
    pub fn start(sandbox: &'a Sandbox, flags: &[&str], capabilities: Value) -> Self {
        Self::start_in(sandbox, "", flags, capabilities)
    }

    /// The server starts elsewhere, and must go by the folder that it is told of.
    pub fn start_in(
        sandbox: &'a Sandbox,
        folder: &str,
        flags: &[&str],
        capabilities: Value,
    ) -> Self {
        let mut command = sandbox.command(STREW);
        command
            .arg("server")
            .args(flags)
            .current_dir(sandbox.outside(""));
        let log = std::fs::File::create(sandbox.outside("server.log")).unwrap();
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, inbox) = channel();
        std::thread::spawn(move || {
            while let Ok(Some(message)) = Message::read(&mut output) {
                drop(sender.send(message));
            }
        });
        let mut editor = Self {
            sandbox,
            server,
            inbox,
            counter: 0,
            published: Vec::new(),
            capabilities: Value::Null,
        };
        let params = json!({"rootUri": editor.uri(folder), "capabilities": capabilities});
        editor.capabilities = editor.ask("initialize", params).unwrap()["capabilities"].take();
        editor.tell("initialized", json!({}));
        editor
    }

    pub fn uri(&self, file: &str) -> String {
        let path = self.sandbox.path(file);
        format!(
            "file://{}",
            path.to_str()
                .unwrap()
                .replace(' ', "%20")
                .replace('é', "%C3%A9")
        )
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.sandbox.outside("server.log")).unwrap()
    }

    fn send(&mut self, message: impl Into<Message>) {
        message
            .into()
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
    }

    pub fn tell(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params));
    }

    fn receive(&mut self) -> Message {
        let message = self.inbox.recv_timeout(PATIENCE);
        let message = message
            .unwrap_or_else(|error| panic!("{error}: {:#?}\n{}", self.published, self.log()));
        if let Message::Notification(sent) = &message {
            self.published.push(sent.params.clone());
        }
        message
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.counter += 1;
        self.send(Request::new(self.counter.into(), method.into(), params));
        loop {
            if let Message::Response(response) = self.receive() {
                return response.response_result;
            }
        }
    }

    /// Waits for diagnostics of a file that are `wanted`. That is given the whole notification.
    pub fn wait_for(&mut self, file: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Message::Notification(mut sent) = self.receive()
                && sent.params["uri"] == self.uri(file)
                && wanted(&sent.params)
            {
                return sent.params["diagnostics"].take();
            }
        }
    }

    pub fn open(&mut self, file: &str, text: &str) -> Value {
        self.counter += 1;
        let document = json!({"uri": self.uri(file), "languageId": "yaml", "version": self.counter, "text": text});
        self.tell("textDocument/didOpen", json!({"textDocument": document}));
        self.diagnostics(file)
    }

    /// Sends a new text, and does not wait.
    pub fn type_in(&mut self, file: &str, text: &str) {
        self.counter += 1;
        let document = json!({"uri": self.uri(file), "version": self.counter});
        self.tell(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
        );
    }

    /// Those of the version that was sent last.
    pub fn diagnostics(&mut self, file: &str) -> Value {
        let version = self.counter;
        self.wait_for(file, |params| params["version"] == version)
    }

    pub fn change(&mut self, file: &str, text: &str) -> Value {
        self.type_in(file, text);
        self.diagnostics(file)
    }

    pub fn actions(&mut self, file: &str, range: &Value, only: Option<&str>) -> Value {
        let context = json!({"diagnostics": [], "only": only.map(|kind| [kind])});
        let params =
            json!({"textDocument": {"uri": self.uri(file)}, "range": range, "context": context});
        self.ask("textDocument/codeAction", params).unwrap()
    }

    /// Empty if there is none.
    pub fn hover(&mut self, file: &str, line: usize) -> String {
        let params = json!({"textDocument": {"uri": self.uri(file)}, "position": {"line": line, "character": 10}});
        let hover = self.ask("textDocument/hover", params).unwrap();
        hover["contents"]["value"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    /// The text after an action, whose edits of this file must all be of whole lines.
    pub fn apply(&self, action: &Value, file: &str, before: &str) -> String {
        let mut lines = Vec::from_iter(before.split_inclusive('\n'));
        let edits = action["edit"]["changes"][self.uri(file)]
            .as_array()
            .unwrap();
        for edit in edits.iter().rev() {
            let [start, end] = ["start", "end"].map(|end| &edit["range"][end]);
            assert_eq!([&start["character"], &end["character"]], [0, 0]);
            let [start, end] =
                [start, end].map(|position| position["line"].as_u64().unwrap() as usize);
            lines.splice(start..end, [text(&edit["newText"])]);
        }
        lines.concat()
    }

    /// Returns the server's exit status.
    pub fn exit(&mut self) -> i32 {
        self.tell("exit", Value::Null);
        self.server.wait().unwrap().code().unwrap()
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        drop(self.server.kill());
        drop(self.server.wait());
    }
}

/// Each diagnostic as `code:line`, with lines from 1.
pub fn codes(diagnostics: &Value) -> Vec<String> {
    let line = |diagnostic: &Value| diagnostic["range"]["start"]["line"].as_u64().unwrap() + 1;
    each(diagnostics)
        .map(|diagnostic| {
            format!(
                "{}:{}",
                diagnostic["code"].as_str().unwrap_or("none"),
                line(diagnostic)
            )
        })
        .collect()
}
