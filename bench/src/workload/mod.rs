//! What is installed.

pub mod bulk;
mod generated;
pub mod platform;

use stanchion_model::{Object, yaml};

/// The objects in a YAML stream.
pub fn parse(text: &str) -> Vec<Object> {
    let items = yaml::documents(text).flat_map(|document| document.expect("YAML").into_items());
    items.map(|item| item.try_into().expect("an object")).collect()
}
