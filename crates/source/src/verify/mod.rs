//! Signature checks.

pub mod cosign;
