//! The limits on time, memory and disk that every fetch works within.

mod blocking;
pub mod budget;
pub mod disk;
pub mod limits;
pub mod memory;

pub use blocking::blocking;
