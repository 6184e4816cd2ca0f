//! Runs one program within limits on time, memory and output.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::interrupt::Delay;
use crate::source::program::log_run;
use crate::wording::count;
use crate::yaml::MAX_FILE_BYTES;

/// How often a waiting thread looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    /// Enforced on Linux only.
    pub memory_bytes: u64,
    /// For each of standard output and standard error.
    pub output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(60),
            memory_bytes: 2 << 30,
            output_bytes: MAX_FILE_BYTES,
        }
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// An error completes a sentence that begins with the program's name.
pub fn run(mut command: Command, limits: Limits, delay: &Delay) -> Result<Finished, String> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // So that whatever a wrapper starts can be ended with it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let started = Instant::now();
    let mut child = command
        .spawn()
        .map_err(|error| format!("cannot be started: {error}"))?;
    restrict(&child, limits);
    let watch = Watch {
        deadline: started + limits.time,
        limits,
        delay,
    };
    let outcome = watch.to_the_end(&mut child);
    if outcome.is_err() {
        end(&mut child);
    }
    log_run(&command, started);
    outcome
}

struct Watch<'a> {
    deadline: Instant,
    limits: Limits,
    delay: &'a Delay,
}

impl Watch<'_> {
    fn to_the_end(&self, child: &mut Child) -> Result<Finished, String> {
        let stdout = collect(child.stdout.take(), self.limits.output_bytes).map_err(lost)?;
        let stderr = collect(child.stderr.take(), self.limits.output_bytes).map_err(lost)?;
        let (stdout, stderr) = (self.receive(&stdout)?, self.receive(&stderr)?);
        loop {
            if let Some(status) = child.try_wait().map_err(lost)? {
                return Ok(Finished {
                    status,
                    stdout,
                    stderr,
                });
            }
            self.may_go_on()?;
            thread::sleep(Duration::from_micros(200));
        }
    }

    fn receive(&self, output: &Receiver<io::Result<Vec<u8>>>) -> Result<Vec<u8>, String> {
        let bytes = loop {
            match output.recv_timeout(POLL) {
                Ok(read) => break read.map_err(lost)?,
                Err(RecvTimeoutError::Timeout) => self.may_go_on()?,
                Err(error) => return Err(lost(error)),
            }
        };
        if bytes.len() > self.limits.output_bytes {
            let limit = self.limits.output_bytes >> 20;
            return Err(format!("printed more than the limit of {limit} MiB"));
        }
        Ok(bytes)
    }

    fn may_go_on(&self) -> Result<(), String> {
        if self.delay.is_interrupted() {
            return Err("was interrupted".into());
        }
        if Instant::now() > self.deadline {
            let limit = count(self.limits.time.as_secs() as usize, "second");
            return Err(format!("ran past the limit of {limit}"));
        }
        Ok(())
    }
}

fn lost(error: impl std::fmt::Display) -> String {
    format!("could not be followed: {error}")
}

/// Reads a pipe on a thread of its own, up to one byte past the limit.
fn collect(
    pipe: Option<impl Read + Send + 'static>,
    limit: usize,
) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, receiver) = mpsc::channel();
    if let Some(pipe) = pipe {
        thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            let read = pipe.take(limit as u64 + 1).read_to_end(&mut bytes);
            sender.send(read.map(|_| bytes))
        })?;
    }
    Ok(receiver)
}

#[cfg(target_os = "linux")]
fn restrict(child: &Child, limits: Limits) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    for (resource, most) in [
        (Resource::Data, limits.memory_bytes),
        // This ends the child even if strew is killed first.
        (Resource::Cpu, 2 * limits.time.as_secs() + 1),
        (Resource::Core, 0),
    ] {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        // It fails only if the child has ended, or already has a lower limit.
        let _ = prlimit(Some(Pid::from_child(child)), resource, limit);
    }
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Child, _: Limits) {}

fn end(child: &mut Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
    let _ = child.kill();
    let _ = child.wait();
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn shell(script: &str, time: Duration) -> Result<Finished, String> {
        let mut command = crate::source::Program::find("sh").unwrap().command();
        command.args(["-c", script]);
        let limits = Limits {
            time,
            output_bytes: 1 << 20,
            ..Limits::default()
        };
        run(command, limits, &Delay::begin())
    }

    #[test]
    fn a_program_that_never_ends_is_ended() {
        for script in ["while :; do :; done", "exec >&- 2>&-; while :; do :; done"] {
            let error = shell(script, Duration::from_millis(100)).err();
            assert!(error.is_some_and(|error| error.starts_with("ran past the limit")));
        }
    }

    #[test]
    fn a_program_that_prints_without_end_is_ended() {
        let error = shell("while :; do printf %4096s x; done", Limits::default().time).err();
        assert_eq!(
            error.as_deref(),
            Some("printed more than the limit of 1 MiB")
        );
    }
}
