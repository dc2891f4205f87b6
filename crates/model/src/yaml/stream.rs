//! Cuts a text into documents, so that only one is in memory at a time.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Document, Error, NodeLocations, escape_json, tree};

const BOM: char = '\u{feff}';

/// Reads YAML documents, or JSON objects one after another. Empty documents are skipped.
pub fn documents(text: &str) -> Documents<'_> {
    Documents { rest: text, section: "", line: 1, with_locations: false, on_heavy: &|| {} }
}

/// Reads one document; an empty one is null.
pub fn from_str(text: &str) -> Result<Value, Error> {
    let mut documents = documents(text);
    let first = documents.next().transpose()?;
    match documents.next().transpose()? {
        Some(second) => Err(Error::at(second.line, "a second document begins; only one is read")),
        None => Ok(first.map_or(Value::Null, |document| document.value)),
    }
}

/// See [`documents`]. Iteration ends after an error.
pub struct Documents<'a> {
    /// What is left of the text between two lines of `---`.
    section: &'a str,
    /// The text after that.
    rest: &'a str,
    line: usize,
    with_locations: bool,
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
                Ok(Some(document)) if self.with_locations => {
                    return Some(Ok(Document {
                        locations: NodeLocations::of(text, first_line),
                        ..document
                    }));
                }
                Ok(Some(document)) => return Some(Ok(document)),
                Err(error) => {
                    (self.section, self.rest) = ("", "");
                    return Some(Err(
                        explain_paste_error(text, first_line, &error).unwrap_or(error)
                    ));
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
    pub fn with_locations(self) -> Self {
        Self { with_locations: true, ..self }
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
        let end =
            line_starts.filter(|start| is_document_marker(&text[*start..])).nth(markers_within);
        (self.section, self.rest) = text.split_at(end.unwrap_or(text.len()));
    }
}

/// Names what a copy from a web page left on or just before the line that could not be read.
fn explain_paste_error(text: &str, first_line: usize, error: &Error) -> Option<Error> {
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

fn is_document_marker(line: &str) -> bool {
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
