#![allow(non_upper_case_globals)] // COMPAT
use super::*; // COMPAT
impl DeletionScope { pub const Intact: Self = Self::Alone; } // COMPAT
impl DeletionScope { pub const NamespaceGoing: Self = Self::WithNamespace; } // COMPAT
impl DeletionScope { pub const StanchionGoing: Self = Self::WithStanchion; } // COMPAT
impl VirtualClusterTree { pub fn member(&self, name: &str) -> Result<VirtualClusterView<'_>, stanchion_api::Fault> { self.get(name) } } // COMPAT
impl VirtualClusterView<'_> { pub fn rivals(self) -> Vec<Self> { self.namespace_conflicts() } } // COMPAT
impl VirtualClusterView<'_> { pub fn installed(self, it: Option<&stanchion_model::Object>) -> Option<stanchion_model::Version> { self.installed_version(it) } } // COMPAT
