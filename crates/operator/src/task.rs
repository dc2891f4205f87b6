//! Background work that ends with its owner.

use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use stanchion_api::{Fault, Reason};
use tokio::task::AbortHandle;

/// Requests that one step has in flight at a time. Not all of them keep the API server busy: it
/// sleeps for 50 ms over each dry run in a namespace that is yet to be made.
const FAN_OUT: usize = 16;

/// A task that is stopped when this is dropped.
pub(crate) struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Turns a panic into a fault, so that one component's bad luck neither hangs it nor harms the rest.
pub(crate) async fn contained<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(bug()))
}

/// What the user is told of a panic.
pub(crate) fn bug() -> Fault {
    Reason::InternalError
        .persistent("Stanchion met a bug of its own; please report it, with the operator's log")
}

/// Runs some futures at a time, and gives their results in order. Each is made only when its turn
/// comes, and a slow one holds up no other.
pub(crate) fn fan_out<'a, F: Future<Output: Send> + Send + 'a>(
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
