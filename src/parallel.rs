//! Work on all cores, where there is enough of it to be worth waking the threads. Results keep their order.

use rayon::prelude::*;
use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

const WORTHWHILE: usize = 64;

/// Does all of a command's work in a pool of threads, or on this one alone if the system allows no others.
pub fn with_threads<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, ThreadPoolBuildError> {
    let pool = ThreadPoolBuilder::new().build().or_else(|_| {
        ThreadPoolBuilder::new()
            .num_threads(1)
            .use_current_thread()
            .build()
    })?;
    Ok(pool.install(work))
}

/// `size` is how many things the two work on.
pub fn both<A: Send, B: Send>(
    size: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if size < WORTHWHILE {
        (a(), b())
    } else {
        rayon::join(a, b)
    }
}

pub fn flat_map<T: Sync, I: IntoIterator<Item: Send>>(
    size: usize,
    items: &[T],
    one: impl Fn(&T) -> I + Sync + Send,
) -> Vec<I::Item> {
    if size < WORTHWHILE {
        items.iter().flat_map(one).collect()
    } else {
        in_shares(items).flat_map_iter(one).collect()
    }
}

pub fn for_each<T: Send>(items: &mut [T], change: impl Fn(&mut T) + Sync + Send) {
    items
        .par_iter_mut()
        .with_min_len(WORTHWHILE)
        .for_each(change);
}

/// Hands the items out in shares so small that no core is left alone with a long one at the end.
pub fn in_shares<T: Sync>(items: &[T]) -> impl IndexedParallelIterator<Item = &T> {
    const SHARES: usize = 64;
    items.par_iter().with_max_len(items.len().div_ceil(SHARES))
}

/// Frees a large value on another thread, so that this one can go on.
pub fn discard(value: impl Send + 'static) {
    rayon::spawn(move || drop(value));
}

/// Frees what was discarded and no other thread has taken. With one thread, nothing else ever would.
pub fn finish_discards() {
    while rayon::yield_local() == Some(rayon::Yield::Executed) {}
}
