//! The log that `--verbose` asks for.

use std::io::Write;

use tracing::Level;
use tracing_subscriber::fmt::time::uptime;

use super::console;
use crate::report::terminal;

pub fn start() {
    tracing_subscriber::fmt()
        .with_max_level(Level::DEBUG)
        .with_level(false)
        .with_target(false)
        .with_timer(uptime())
        .with_writer(|| LogLine)
        .init();
}

/// Takes one event at a time. Events hold users' names, so each is made safe for a terminal and a workflow's log.
struct LogLine;

impl Write for LogLine {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        console::remark(&format!("{}\n", terminal::line(text.trim())));
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
