//! Where each value of a document was written, for messages and for edits that keep the layout.

use std::collections::BTreeMap;

use granit_parser::{Event, Marker, Parser, Span, StrInput};

use crate::values;

/// Lines count from 1, and columns, in characters, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// Where one entry of a map, or one item of a list, is written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeLocation {
    /// Of an entry's key; of an item, itself.
    pub key: Position,
    /// For a scalar or an alias, these two enclose it.
    pub start: Position,
    pub end: Position,
    /// Whether the map or list that holds the node is written in brackets.
    pub in_brackets: bool,
}

impl NodeLocation {
    /// A scalar as it is written in the file's text, if it takes one line.
    pub fn text_in<'a>(&self, file: &'a str) -> Option<&'a str> {
        if self.end.line != self.start.line {
            return None;
        }
        let line = file.lines().nth(self.start.line - 1)?;
        let offset = |column| line.char_indices().map(|(at, _)| at).chain([line.len()]).nth(column);
        line.get(offset(self.start.column)?..offset(self.end.column)?)
    }
}

/// By JSON pointer. What comes from an alias or a merge has no location of its own.
#[derive(Debug, Default)]
pub struct NodeLocations(BTreeMap<String, NodeLocation>);

impl NodeLocations {
    pub fn get(&self, pointer: &str) -> Option<&NodeLocation> {
        self.0.get(pointer)
    }

    /// The line of a value, or else of the nearest one around it that was written out.
    pub fn line(&self, pointer: &str) -> Option<usize> {
        let mut around = std::iter::successors(Some(pointer), |at| Some(at.rsplit_once('/')?.0));
        around.find_map(|at| self.0.get(at)).map(|location| location.key.line)
    }

    /// `text` has been read as a document already, so its depth is within bounds.
    pub(super) fn of(text: &str, first_line: usize) -> Self {
        let options = granit_parser::options! { emit_comments: false };
        let mut walker = LocationWalker {
            parser: Parser::new_from_str_with_options(text, options),
            text,
            lines_before: first_line - 1,
            found: BTreeMap::new(),
        };
        if let Some(root) = std::iter::from_fn(|| walker.next()).find(|(event, _)| event.is_node())
        {
            walker.node(root, String::new(), None, false);
        }
        Self(walker.found)
    }
}

struct LocationWalker<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    lines_before: usize,
    found: BTreeMap<String, NodeLocation>,
}

impl<'a> LocationWalker<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        self.parser.next_event()?.ok()
    }

    fn position(&self, marker: Marker) -> Position {
        Position { line: self.lines_before + marker.line(), column: marker.col() }
    }

    fn node(
        &mut self,
        (event, span): (Event<'a>, Span),
        pointer: String,
        key: Option<Position>,
        in_brackets: bool,
    ) -> Option<()> {
        let (start, end) = (self.position(span.start), self.position(span.end));
        let location = NodeLocation { key: key.unwrap_or(start), start, end, in_brackets };
        self.found.insert(pointer.clone(), location);
        let rest = span.start.byte_offset().and_then(|offset| self.text.get(offset..));
        let bracketed = in_brackets || rest.is_some_and(|rest| rest.starts_with('{'));
        match event {
            Event::SequenceStart { .. } => {
                let bracketed = bracketed || rest.is_some_and(|rest| rest.starts_with('['));
                for index in 0.. {
                    match self.next()? {
                        (Event::SequenceEnd { .. }, _) => break,
                        item => self.node(item, format!("{pointer}/{index}"), None, bracketed)?,
                    }
                }
            }
            Event::MappingStart { .. } => loop {
                let (key, span) = match self.next()? {
                    (Event::MappingEnd { .. }, _) => break,
                    key => key,
                };
                let child = values::child(&pointer, key.scalar().map_or("", |(name, _)| name));
                let value = self.next()?;
                self.node(value, child, Some(self.position(span.start)), bracketed)?;
            },
            _ => {}
        }
        Some(())
    }
}
