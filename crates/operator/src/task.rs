//! Background work that ends with its owner.

use tokio_util::task::AbortOnDropHandle;

pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}
