//! Drafts an Installation that adopts what Helm and clusterctl installed, for `stanchion import`.

mod candidates;
mod draft;
mod existing;
mod names;

pub use candidates::find_candidates;
pub use draft::InstallationDraft;
pub use existing::ExistingInstallations;
