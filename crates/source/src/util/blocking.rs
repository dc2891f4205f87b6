//! Moves blocking work off the async threads.

use stanchion_api::{Fault, Reason};

/// Runs work that would hold up the async threads. A panic in a parser ends only this fetch.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| {
        Err(Reason::SourceUnavailable.persistent("reading the source was cut short; see the log"))
    })
}
