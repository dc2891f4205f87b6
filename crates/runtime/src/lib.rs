//! What the operator and the command line share.

pub mod act;
pub mod detect;
pub mod inspect;
