//! One document of a file, and the items that it holds.

use serde_json::Value;

use super::NodeLocations;

/// A key that a map sets more than once. The last value is kept.
#[derive(Debug, PartialEq)]
pub struct DuplicateKey {
    pub key: String,
    pub line: usize,
}

/// One document that is not empty.
pub struct Document {
    pub value: Value,
    /// The line of the file on which the content begins.
    pub line: usize,
    /// The first few keys that the document sets twice.
    pub duplicates: Vec<DuplicateKey>,
    /// Empty, unless read [`Documents::with_locations`].
    pub locations: NodeLocations,
}

impl Document {
    /// The items of a `List`, at any depth; of any other document, itself.
    pub fn into_items(self) -> Vec<Value> {
        self.into_items_with_pointers().into_iter().map(|(_, item)| item).collect()
    }

    /// Each item with its JSON pointer.
    pub fn into_items_with_pointers(self) -> Vec<(String, Value)> {
        let mut items = Vec::new();
        flatten_list(String::new(), self.value, &mut items);
        items
    }
}

fn flatten_list(pointer: String, mut value: Value, found: &mut Vec<(String, Value)>) {
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let item_kind = match (item_kind, &value["items"]) {
        (Some(kind), Value::Array(_)) => kind.to_owned(),
        (Some(""), Value::Null) => return,
        _ => return found.push((pointer, value)),
    };
    let Value::Array(items) = value["items"].take() else { return };
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server leaves these out of the items of a typed list, such as a `PodList`.
        if !item_kind.is_empty()
            && let Some(fields) = item.as_object_mut()
        {
            fields.entry("kind").or_insert_with(|| item_kind.as_str().into());
            fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
        }
        flatten_list(format!("{pointer}/items/{index}"), item, found);
    }
}
