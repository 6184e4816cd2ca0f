//! Asking again after a failure that may pass.

use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const RETRIES: u32 = 3;
/// A server that asks for more patience than this is not asked again.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub enum Attempt<T> {
    Final(T),
    /// A failure that may pass, and the wait that the server asks for.
    MayPass(T, Option<Duration>),
}

pub fn is_passing_status(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502 | 503 | 504)
}

/// The outcome of the last attempt. Each wait is twice the one before.
pub fn with_back_off<T>(mut attempt: impl FnMut() -> Attempt<T>) -> T {
    let mut retries = 0;
    loop {
        let (outcome, asked) = match attempt() {
            Attempt::Final(outcome) => return outcome,
            Attempt::MayPass(outcome, asked) => (outcome, asked.unwrap_or_default()),
        };
        if retries == RETRIES || asked > LONGEST_WAIT {
            return outcome;
        }
        let wait = asked.max(FIRST_WAIT * 2_u32.pow(retries));
        tracing::debug!("asking again in {wait:?}");
        std::thread::sleep(wait);
        retries += 1;
    }
}
