//! Standard output, for results, and standard error, for all else.

use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};

use crate::failure::{Failure, Result};
use crate::lint::{Diagnostic, Project};
use crate::report::{json, terminal};

use crate::yaml;

static QUIET: AtomicBool = AtomicBool::new(false);

pub fn configure(colour: clap::ColorChoice, quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
    match colour {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => ColorChoice::Never.write_global(),
    }
}

pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

pub fn has_colour(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// A panic of the YAML parser becomes a syntax error, so it needs no message of its own.
pub fn hush_parser_panics() {
    let announce = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !yaml::is_parser_panic(panic) {
            announce(panic);
        }
    }));
}

fn for_log(text: &str) -> String {
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| !value.is_empty()) {
        terminal::without_workflow_commands(text)
    } else {
        text.into()
    }
}

/// A result, byte for byte.
pub fn emit(bytes: impl AsRef<[u8]>) -> Result<()> {
    write_result(std::io::stdout().lock(), bytes.as_ref())
}

/// A reader that has gone away is no failure.
fn write_result(mut out: impl Write, bytes: &[u8]) -> Result<()> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::new(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// A result for people, whose users' text the caller has made safe for a terminal.
pub fn show(text: &str) -> Result<()> {
    write_result(anstream::stdout().lock(), for_log(text).as_bytes())
}

/// A result with diff lines in it.
pub fn show_diff(text: &str) -> Result<()> {
    let text = terminal::block(text);
    show(&if has_colour(&std::io::stdout()) {
        terminal::paint_diff(&text)
    } else {
        text
    })
}

/// If standard error is closed, there is nobody left to tell.
pub fn remark(text: &str) {
    drop(anstream::stderr().write_all(for_log(text).as_bytes()));
}

/// A summary or a line of progress, which `--quiet` leaves out.
pub fn inform(text: &str) {
    if !is_quiet() {
        remark(text);
    }
}

pub fn describe(failure: &Failure) -> String {
    let help = failure
        .help
        .as_ref()
        .map(|help| format!("  help: {}\n", terminal::line(help)))
        .unwrap_or_default();
    format!("error: {}\n{help}", terminal::line(&failure.message))
}

/// For commands that findings never stop: a line each for the gravest few.
pub fn mention(project: &Project, findings: &[Diagnostic]) {
    const SHOWN: usize = 10;
    let mut findings = Vec::from_iter(findings);
    findings.retain(|finding| finding.is_warning_or_error());
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut text: String = findings
        .iter()
        .take(SHOWN)
        .map(|finding| json::FindingRecord::new(project, finding).one_line() + "\n")
        .collect();
    if findings.len() > SHOWN {
        text += &format!(
            "and {} more; `strew check` shows them all\n",
            findings.len() - SHOWN
        );
    }
    remark(&if text.is_empty() { text } else { text + "\n" });
}
