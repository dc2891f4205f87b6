//! Where a request goes, with which credentials, and which hosts it may not reach.

mod authorization;
mod client;
mod cooldown;
mod credentials;
mod docker_config;
pub mod endpoint;
mod error;
mod guard;
mod response;
pub mod tls;

pub use authorization::{Authorization, Login};
pub use client::{HttpClient, HttpRequest, Verb};
pub use cooldown::Cooldowns;
pub use error::RequestError;
pub use response::HttpResponse;
