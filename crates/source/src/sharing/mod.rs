//! Lets fetches of one source spare its server. Each key here includes the cache's scope, so
//! nothing passes between fetches with different credentials, CAs, public keys or mirrors.

pub mod recent_tags;
pub mod single_flight;
