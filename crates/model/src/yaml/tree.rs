//! Builds one document from the parser's events, within a budget.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::{
    Document, DuplicateKey, Error, NodeLocations,
    scalar::{self, PlainScalar},
};

/// A saved render wraps each object in a few more levels, and serde_json stops at 128.
const MAX_DEPTH: usize = 100;
/// The memory that a document may take once read. A CRD of 1 MiB takes about 5.
const MAX_WEIGHT: usize = 128 << 20;
/// The share of that which anchors and aliases may copy.
const MAX_COPIED: usize = 16 << 20;
/// Where a document starts to count as heavy.
const HEAVY: usize = 16 << 20;
const NODE_WEIGHT: usize = 64;
/// The first node of a B-tree, which even a map of one entry allocates.
const MAP_WEIGHT: usize = 640;
const MAX_DUPLICATES_NOTED: usize = 16;

/// Reads a text that holds at most one document and begins at `first_line` of its file.
pub(super) fn read(
    text: &str,
    first_line: usize,
    on_heavy: &dyn Fn(),
) -> Result<Option<Document>, Error> {
    let options = granit_parser::options! { emit_comments: false };
    let mut builder = TreeBuilder {
        parser: Parser::new_from_str_with_options(text, options),
        lines_before: first_line - 1,
        line: first_line,
        anchors: HashMap::new(),
        duplicates: Vec::new(),
        weight: 0,
        copied: 0,
        deepest: 0,
        on_heavy: Some(on_heavy),
    };
    let Some(root) = builder.next_root()? else { return Ok(None) };
    let line = builder.line;
    let value = builder.node(root, 0)?;
    if builder.next_root()?.is_some() {
        return Err(builder.refuse("a document begins without a line of `---` before it"));
    }
    let (duplicates, locations) = (builder.duplicates, NodeLocations::default());
    Ok((!value.is_null()).then_some(Document { value, line, duplicates, locations }))
}

struct TreeBuilder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    /// Of the latest event.
    line: usize,
    anchors: HashMap<usize, AnchoredNode>,
    duplicates: Vec<DuplicateKey>,
    weight: usize,
    copied: usize,
    /// The greatest depth reached within the node being read.
    deepest: usize,
    on_heavy: Option<&'a dyn Fn()>,
}

struct AnchoredNode {
    value: Value,
    weight: usize,
    height: usize,
}

impl<'a> TreeBuilder<'a> {
    fn next_root(&mut self) -> Result<Option<Event<'a>>, Error> {
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(None),
                event if event.is_node() => return Ok(Some(event)),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        let next = self.parser.next_event().ok_or_else(|| self.refuse("the text ends early"))?;
        let (event, span) = next.map_err(|error| {
            Error::at(self.lines_before + error.marker().line(), explain(&error))
        })?;
        self.line = self.lines_before + span.start.line();
        Ok(event)
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Error> {
        let anchor = event.anchor_id();
        let (weight_before, deepest_before) = (self.weight, self.deepest);
        self.deepest = depth;
        self.charge(NODE_WEIGHT, depth)?;
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.charge(value.len(), depth)?;
                scalar(&value, style, tag.as_deref()).map_err(|cause| self.refuse(cause))?
            }
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            _ => return Err(self.refuse("a value is missing")),
        };
        if let Some(id) = anchor {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.charge_copy(weight)?;
            self.anchors.insert(id, AnchoredNode { value: value.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn alias(&mut self, id: usize, depth: usize) -> Result<Value, Error> {
        let Some(&AnchoredNode { weight, height, .. }) = self.anchors.get(&id) else {
            return Err(self.refuse("an alias refers to the value that holds it"));
        };
        self.charge_copy(weight)?;
        self.charge(weight, depth + height)?;
        Ok(self.anchors[&id].value.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                item => items.push(self.node(item, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Error> {
        self.charge(MAP_WEIGHT, depth)?;
        let (mut map, mut merged) = (Map::new(), Map::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => break,
                key if is_merge(&key) => None,
                key => Some(self.key(key, depth)?),
            };
            let line = self.line;
            let value = self.next().and_then(|event| self.node(event, depth))?;
            match key {
                Some(key) => {
                    if map.contains_key(&key) {
                        self.note_duplicate(&key, line);
                    }
                    map.insert(key, value);
                }
                // Unlike the YAML specification, Kubernetes lets a merge override earlier keys.
                None => {
                    for (key, value) in merge_sources(value).ok_or_else(|| {
                        Error::at(line, "`<<` merges a map or a list of maps, and this is neither")
                    })? {
                        if map.remove(&key).is_some() {
                            self.note_duplicate(&key, line);
                        }
                        merged.insert(key, value);
                    }
                }
            }
        }
        merged.append(&mut map);
        Ok(merged.into())
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, Error> {
        let key = match event {
            Event::Scalar {
                value,
                style: ScalarStyle::Plain { .. },
                tag: None,
                anchor_id: 0,
                ..
            } => {
                self.charge(NODE_WEIGHT + value.len(), depth)?;
                PlainScalar::of(&value).key(&value)
            }
            other => match self.node(other, depth)? {
                Value::String(text) => Ok(text),
                Value::Array(_) | Value::Object(_) => {
                    Err("a key is a map or a list; if this is a template, render it first")
                }
                scalar => PlainScalar::of(&scalar.to_string()).key(""),
            },
        };
        key.map_err(|cause| self.refuse(cause))
    }

    fn note_duplicate(&mut self, key: &str, line: usize) {
        if self.duplicates.len() < MAX_DUPLICATES_NOTED {
            self.duplicates.push(DuplicateKey { key: key.to_owned(), line });
        }
    }

    fn charge(&mut self, weight: usize, depth: usize) -> Result<(), Error> {
        self.weight += weight;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.refuse(too_deep()));
        }
        if self.weight > MAX_WEIGHT {
            let limit = MAX_WEIGHT >> 20;
            return Err(self.refuse(format!(
                "the document takes over {limit} MiB once read; split it into several"
            )));
        }
        if let Some(on_heavy) = self.on_heavy.take_if(|_| self.weight > HEAVY) {
            on_heavy();
        }
        Ok(())
    }

    fn charge_copy(&mut self, weight: usize) -> Result<(), Error> {
        self.copied += weight;
        if self.copied > MAX_COPIED {
            let limit = MAX_COPIED >> 20;
            return Err(self.refuse(format!("aliases expand to over {limit} MiB; use fewer")));
        }
        Ok(())
    }

    fn refuse(&self, cause: impl Into<String>) -> Error {
        Error::at(self.line, cause)
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, &'static str> {
    match tag {
        None if matches!(style, ScalarStyle::Plain { .. }) => PlainScalar::of(text).value(text),
        None => Ok(text.into()),
        Some(tag) => {
            let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
            scalar::tagged(name.as_deref().unwrap_or_default(), text)
        }
    }
}

fn is_merge(key: &Event) -> bool {
    matches!(key.scalar(), Some(("<<", ScalarStyle::Plain { .. })))
        && key.tag().is_none_or(|tag| tag.suffix().ends_with("merge"))
}

/// The entries that `<<` brings. Of a list of maps, the first wins.
fn merge_sources(value: Value) -> Option<Map<String, Value>> {
    match value {
        Value::Object(map) => Some(map),
        Value::Array(maps) => maps.into_iter().rev().try_fold(Map::new(), |mut all, next| {
            let Value::Object(next) = next else { return None };
            all.extend(next);
            Some(all)
        }),
        _ => None,
    }
}

fn too_deep() -> String {
    format!("maps and lists are nested over {MAX_DEPTH} deep; flatten them")
}

fn explain(error: &ScanError) -> String {
    match error.kind() {
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInPlainScalar => "a tab is used for indentation; use spaces".into(),
        ErrorKind::UnexpectedCharacter { .. } => {
            "a character is not allowed here; put the value in quotes".into()
        }
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ => error.info(),
    }
}
