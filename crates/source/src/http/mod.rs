//! Where a request goes, with which credentials, and which hosts it may not reach.

mod client;
pub mod credentials;
pub mod endpoint;
mod error;
mod guard;
mod response;
pub mod tls;

pub use client::{GetRequest, HttpClient};
pub use error::RequestError;
pub use response::HttpResponse;
