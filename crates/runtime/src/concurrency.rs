//! Runs futures side by side, off the async threads, or with their panics caught.

use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use stanchion_api::{Fault, Reason};

/// Requests that one step has in flight at a time. Not all of them keep the API server busy: it
/// sleeps for 50 ms over each dry run in a namespace that is yet to be made.
const FAN_OUT: usize = 16;

/// Turns a panic into a fault, so that a bug neither hangs one component nor stops the others.
pub async fn catch_panic<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(panic_fault()))
}

/// What the user is told of a panic.
pub fn panic_fault() -> Fault {
    Reason::InternalError
        .persistent("Stanchion met a bug of its own; please report it, with the operator's log")
}

/// Runs some futures at a time, and gives their results in order. Each is made only when its turn
/// comes, and a slow one holds up no other.
pub fn fan_out<'a, F: Future<Output: Send> + Send + 'a>(
    work: impl IntoIterator<Item = F, IntoIter: Send + 'a>,
) -> BoxFuture<'a, Vec<F::Output>> {
    let numbered =
        (0_usize..).zip(work).map(|(index, each)| each.map(move |result| (index, result)));
    let all = stream::iter(numbered).buffer_unordered(FAN_OUT).collect::<Vec<_>>();
    Box::pin(all.map(|mut results| {
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }))
}

/// Keeps heavy computing off the threads that serve requests.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and drops this task next.
        Err(_) => std::future::pending().await,
    }
}
