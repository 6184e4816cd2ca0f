//! Ctrl-C, SIGTERM and SIGHUP, put off until what must not be left behind has been removed.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use signal_hook::consts;
use signal_hook::{flag, low_level};

#[cfg(unix)]
const SIGNALS: &[c_int] = &[consts::SIGINT, consts::SIGTERM, consts::SIGHUP];
#[cfg(not(unix))]
const SIGNALS: &[c_int] = &[consts::SIGINT, consts::SIGTERM];

#[derive(Default)]
struct InterruptState {
    delays: Mutex<usize>,
    /// No delay is held, so a signal ends the process at once.
    at_once: Arc<AtomicBool>,
    /// The signal that came, or 0.
    received: Arc<AtomicUsize>,
}

static STATE: LazyLock<InterruptState> = LazyLock::new(|| {
    let state = InterruptState::default();
    for &signal in SIGNALS.iter().filter(|signal| !is_ignored(**signal)) {
        // Where a handler cannot be set, the signal keeps its usual effect.
        let _ = flag::register_usize(signal, state.received.clone(), signal as usize);
        let _ = flag::register_conditional_default(signal, state.at_once.clone());
    }
    state
});

/// Whether whoever started strew wants it to outlive the signal, as `nohup` does. Only Linux tells without `unsafe`.
#[expect(clippy::disallowed_methods, reason = "the path is fixed")]
fn is_ignored(signal: c_int) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

/// While one of these lives a signal is only noted. It takes effect when the last is dropped.
pub struct Delay(());

impl Delay {
    pub fn begin() -> Self {
        let mut delays = STATE.delays.lock().unwrap_or_else(PoisonError::into_inner);
        *delays += 1;
        STATE.at_once.store(false, Ordering::SeqCst);
        Self(())
    }

    /// Whether a signal is waiting, so that the holder should clean up and let go.
    pub fn is_interrupted(&self) -> bool {
        STATE.received.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        let mut delays = STATE.delays.lock().unwrap_or_else(PoisonError::into_inner);
        *delays -= 1;
        STATE.at_once.store(*delays == 0, Ordering::SeqCst);
        let signal = STATE.received.load(Ordering::SeqCst);
        if *delays == 0 && signal != 0 {
            let _ = low_level::emulate_default_handler(signal as c_int);
        }
    }
}
