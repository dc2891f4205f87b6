//! Reads `-f` and `-k`: files as people save them, each value with the line that it is on.

mod admit;
mod installations;
mod object;
mod preview;
mod problem;
mod read;
mod schema;

pub use installations::ensure_listed;
pub use object::{FileObject, Files, InputFile};
pub use preview::PreviewArgs;
pub use problem::{Problem, ProblemSeverity, did_you_mean};
pub use read::FileArgs;
