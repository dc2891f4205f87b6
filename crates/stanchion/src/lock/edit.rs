//! Puts a digest into a file's text, and leaves every other byte as it was.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde_json::Value;
use stanchion_model::{
    Digest,
    yaml::{self, NodeLocation, Position},
};

use crate::files::FileObject;

pub struct DigestEdit {
    digest: Digest,
    /// Where the old digest is, or else the field that the new one follows.
    location: NodeLocation,
    replaces: bool,
}

impl DigestEdit {
    pub fn new(resource: &FileObject, pointer: &str, digest: Digest) -> Result<Self, String> {
        if let Some(location) = resource.location(&format!("{pointer}/digest")) {
            return Ok(Self { digest, location: *location, replaces: true });
        }
        let has_version = resource.object.text(&format!("{pointer}/version")).is_some();
        let previous = if has_version { "version" } else { "name" };
        let Some(location) = resource.location(&format!("{pointer}/{previous}")) else {
            return Err(format!(
                "its {previous} comes from an alias; write `digest: {digest}` by hand"
            ));
        };
        Ok(Self { digest, location: *location, replaces: false })
    }

    fn apply_to(&self, text: &mut String) -> Option<()> {
        let Self { digest, location, replaces } = self;
        let (key, start, end) = (
            offset(text, location.key)?,
            offset(text, location.start)?,
            offset(text, location.end)?,
        );
        let quote = if text[key..].starts_with('"') { "\"" } else { "" };
        if *replaces {
            let quoted = location.in_brackets || text[start..].starts_with(['"', '\'']);
            let new = if quoted { format!("\"{digest}\"") } else { digest.to_string() };
            text.replace_range(start..end, &new);
            return Some(());
        }
        let line_start = text[..key].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length);
        let newline = if text[line_end..].starts_with("\r\n")
            || (line_end == text.len() && text.contains("\r\n"))
        {
            "\r\n"
        } else {
            "\n"
        };
        let indent = &text[line_start..key];
        let (at, new) = if !location.in_brackets {
            (line_end, format!("{newline}{}digest: {digest}", " ".repeat(location.key.column)))
        } else if indent.trim().is_empty() {
            (end, format!(",{newline}{indent}{quote}digest{quote}: \"{digest}\""))
        } else {
            (end, format!(", {quote}digest{quote}: \"{digest}\""))
        };
        text.insert_str(at, &new);
        Some(())
    }
}

fn offset(text: &str, Position { line, column }: Position) -> Option<usize> {
    let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    let offsets = text[start..].char_indices().map(|(index, _)| start + index);
    offsets.chain([text.len()]).nth(column)
}

pub fn apply(bytes: &[u8], edits: &[DigestEdit]) -> anyhow::Result<Vec<u8>> {
    let (encoding, text) = yaml::Encoding::read(bytes)?;
    let mut text = text.into_owned();
    let mut edits = Vec::from_iter(edits);
    // From the end, so that no edit moves the location of the next.
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.location.start));
    let advice = "its layout is beyond this command; write the digests by hand";
    for edit in &edits {
        edit.apply_to(&mut text).context(advice)?;
    }
    let edited = encoding.write(&text);

    let (old, new) = (scalars(bytes)?, scalars(&edited).context(advice)?);
    let changed: Vec<_> = new.iter().filter(|(at, value)| old.get(*at) != Some(value)).collect();
    // A YAML anchor would copy a digest to other components.
    let only_digests =
        changed.len() == edits.len() && changed.iter().all(|(at, _)| at.ends_with("/digest"));
    ensure!(only_digests && old.keys().all(|at| new.contains_key(at)), advice);
    Ok(edited)
}

/// Every scalar of a file, by its document's number and its pointer.
fn scalars(bytes: &[u8]) -> anyhow::Result<BTreeMap<String, Value>> {
    let documents = yaml::documents(&yaml::decode(bytes)?)
        .map(|each| each.map(|it| it.value))
        .collect::<Result<_, _>>()?;
    let (mut pending, mut found) =
        (vec![(String::new(), Value::Array(documents))], BTreeMap::new());
    while let Some((at, value)) = pending.pop() {
        match value {
            Value::Object(map) => {
                pending.extend(map.into_iter().map(|(key, it)| (format!("{at}/{key}"), it)))
            }
            Value::Array(items) => {
                pending.extend(items.into_iter().zip(0..).map(|(it, i)| (format!("{at}/{i}"), it)))
            }
            scalar => drop(found.insert(at, scalar)),
        }
    }
    Ok(found)
}
