//! What the user asks for, and what follows from that alone.

mod apply_order;
mod fingerprint;
mod resolved;
pub mod rewrite;
pub mod window;

pub(crate) use apply_order::{ApplyOrder, first_by};
pub(crate) use fingerprint::render_digest_of_another_placement;
pub use resolved::{
    ClusterIdentity, DesiredState, ResolvedComponent, ResolvedInstallation, ResolvedReferences,
};
