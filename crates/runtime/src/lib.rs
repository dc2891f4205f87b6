//! What the operator and the command line share. This crate has no watches and no event loop.
//!
//! `resolve` reads an Installation and all that it refers to, and `execute` carries out one step of
//! the planner. The few choices that these two make are pure functions, in `decide`. `preview` runs
//! both without writing anything.
//!
//! The traits [`ObjectReader`], [`StateStore`], [`EventSink`] and [`Credentials`] are where a caller
//! can supply its own inputs and outputs.
//!
//! This API is internal to Stanchion and may change in any release.

pub mod act;
pub mod clusters;
pub mod concurrency;
pub mod credentials;
mod decide;
pub mod deletion;
pub mod detect;
pub mod events;
pub mod execute;
pub mod inspect;
pub mod preview;
pub mod reader;
pub mod resolve;
mod store;

pub use credentials::Credentials;
pub use events::EventSink;
pub use reader::ObjectReader;
pub use store::StateStore;
