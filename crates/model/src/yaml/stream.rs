//! Cuts a text into documents, so that only one is in memory at a time.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{DuplicateKey, Error, Places, escape_json, tree};

const BOM: char = '\u{feff}';

/// One document that is not empty.
pub struct Document {
    pub value: Value,
    /// The line of the file on which its content begins.
    pub line: usize,
    /// The first few keys that it sets twice.
    pub duplicates: Vec<DuplicateKey>,
    /// Empty, unless read [`Documents::with_places`].
    pub places: Places,
}

impl Document {
    /// The items of a `List`, at any depth; of any other document, itself.
    pub fn into_items(self) -> Vec<Value> {
        self.into_placed_items().into_iter().map(|(_, item)| item).collect()
    }

    /// Each item with its JSON pointer.
    pub fn into_placed_items(self) -> Vec<(String, Value)> {
        let mut items = Vec::new();
        unlist(String::new(), self.value, &mut items);
        items
    }
}

fn unlist(pointer: String, mut value: Value, found: &mut Vec<(String, Value)>) {
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let item_kind = match (item_kind, &value["items"]) {
        (Some(kind), Value::Array(_)) => kind.to_owned(),
        (Some(""), Value::Null) => return,
        _ => return found.push((pointer, value)),
    };
    let Value::Array(items) = value["items"].take() else { return };
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server leaves these out of the items of a typed list, such as a `PodList`.
        if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields.entry("kind").or_insert_with(|| item_kind.as_str().into());
            fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
        }
        unlist(format!("{pointer}/items/{index}"), item, found);
    }
}

/// Reads YAML documents, or JSON objects one after another. Empty documents are passed over.
pub fn documents(text: &str) -> Documents<'_> {
    Documents { rest: text, section: "", line: 1, with_places: false, on_heavy: &|| {} }
}

/// See [`documents`]. It ends after an error.
pub struct Documents<'a> {
    /// What is left of the text between two lines of `---`.
    section: &'a str,
    /// The text after that.
    rest: &'a str,
    line: usize,
    with_places: bool,
    on_heavy: &'a (dyn Fn() + Sync),
}

impl Iterator for Documents<'_> {
    type Item = Result<Document, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while !(self.section.is_empty() && self.rest.is_empty()) {
            if self.section.is_empty() {
                self.next_section();
            }
            let end = leading_json(self.section).unwrap_or(self.section.len());
            let (text, rest) = self.section.split_at(end);
            let document = match serde_json::from_str::<IgnoredAny>(text) {
                Ok(_) => tree::read(&escape_json(text), self.line, self.on_heavy),
                Err(_) => tree::read(text, self.line, self.on_heavy),
            };
            let first_line = self.line;
            self.section = rest;
            self.line += text.matches('\n').count();
            match document {
                Ok(None) => {}
                Ok(Some(document)) if self.with_places => {
                    return Some(Ok(Document { places: Places::of(text, first_line), ..document }));
                }
                Ok(Some(document)) => return Some(Ok(document)),
                Err(error) => {
                    (self.section, self.rest) = ("", "");
                    return Some(Err(pasted(text, first_line, &error).unwrap_or(error)));
                }
            }
        }
        None
    }
}

impl<'a> Documents<'a> {
    /// Calls `on_heavy` as a document grows past 16 MiB in memory, which a short text can do.
    pub fn on_heavy(self, on_heavy: &'a (dyn Fn() + Sync)) -> Self {
        Self { on_heavy, ..self }
    }

    /// Also notes where each value is, which takes a second pass.
    pub fn with_places(self) -> Self {
        Self { with_places: true, ..self }
    }

    /// Files joined with `cat` have byte-order marks on either side of a `---`.
    fn next_section(&mut self) {
        let mut text = self.rest.trim_start_matches(BOM);
        if let Some((first, rest)) = text.split_once('\n')
            && first.trim_end() == "---"
        {
            (text, self.line) = (rest.trim_start_matches(BOM), self.line + 1);
        }
        // A directive such as `%YAML 1.1` belongs to the document after it.
        let markers_within = usize::from(text.starts_with('%'));
        let line_starts = text.match_indices('\n').map(|(index, _)| index + 1);
        let end = line_starts.filter(|start| is_marker(&text[*start..])).nth(markers_within);
        (self.section, self.rest) = text.split_at(end.unwrap_or(text.len()));
    }
}

/// Names what a copy from a web page left on or just before the line that could not be read.
fn pasted(text: &str, first_line: usize, error: &Error) -> Option<Error> {
    let failed = error.line()?;
    let mut near = (first_line..=failed).zip(text.lines()).filter(|(line, _)| line + 1 >= failed);
    near.find_map(|(line, text)| {
        let cause = if text.starts_with("```") {
            "this is a Markdown fence; remove the lines of backticks"
        } else if text.contains(":\u{a0}") || text.trim_start_matches(' ').starts_with('\u{a0}') {
            "a non-breaking space stands for a space; type it again"
        } else {
            return None;
        };
        Some(Error::at(line, cause))
    })
}

fn is_marker(line: &str) -> bool {
    let rest = line.strip_prefix(BOM).unwrap_or(line).strip_prefix("---");
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n']))
}

/// The length of a JSON object that another follows, which is the one thing that YAML cannot read.
fn leading_json(text: &str) -> Option<usize> {
    let opens = |text: &str| text.trim_start().starts_with('{');
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    (opens(text) && values.next()?.is_ok() && opens(&text[values.byte_offset()..]))
        .then(|| values.byte_offset())
}
