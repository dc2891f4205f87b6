//! Downloaded bytes: how they are held, cached and unpacked.

pub mod archive;
pub mod blob;
pub mod cache;
mod follow;
pub mod gzip;
mod links;
mod meter;
mod path;
pub mod tree;
