//! Downloaded bytes: how they are held, cached and unpacked.

pub mod archive;
pub mod blob;
pub mod cache;
pub mod tree;
