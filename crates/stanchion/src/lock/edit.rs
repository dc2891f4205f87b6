//! Puts a digest into a file's text, and leaves every other byte as it was.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde_json::Value;
use stanchion_model::{
    Digest,
    yaml::{self, Place, Position},
};

use crate::files::Entry;

pub struct Edit {
    digest: Digest,
    /// Of the old digest, or else of the field that the new one follows.
    place: Place,
    replaces: bool,
}

impl Edit {
    pub fn new(entry: &Entry, pointer: &str, digest: Digest) -> Result<Self, String> {
        let old = entry.place(&format!("{pointer}/digest"));
        let has_version = entry.object.text(&format!("{pointer}/version")).is_some();
        let neighbour = if has_version { "version" } else { "name" };
        let place = old.or(entry.place(&format!("{pointer}/{neighbour}"))).ok_or_else(|| {
            format!("its {neighbour} comes from an alias; write `digest: {digest}` by hand")
        })?;
        Ok(Self { digest, place: *place, replaces: old.is_some() })
    }

    fn make(&self, text: &mut String) -> Option<()> {
        let Self { digest, place, replaces } = self;
        let (key, start, end) =
            (offset(text, place.key)?, offset(text, place.start)?, offset(text, place.end)?);
        let quote = if text[key..].starts_with('"') { "\"" } else { "" };
        if *replaces {
            let quoted = place.in_brackets || text[start..].starts_with(['"', '\'']);
            let new = if quoted { format!("\"{digest}\"") } else { digest.to_string() };
            text.replace_range(start..end, &new);
            return Some(());
        }
        let line_start = text[..key].rfind('\n').map_or(0, |newline| newline + 1);
        let rest = text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length);
        let newline =
            if text[rest..].starts_with("\r\n") || (rest == text.len() && text.contains("\r\n")) {
                "\r\n"
            } else {
                "\n"
            };
        let lead = &text[line_start..key];
        let (at, new) = match place.in_brackets {
            true if lead.trim().is_empty() => {
                (end, format!(",{newline}{lead}{quote}digest{quote}: \"{digest}\""))
            }
            true => (end, format!(", {quote}digest{quote}: \"{digest}\"")),
            false => (rest, format!("{newline}{}digest: {digest}", " ".repeat(place.key.column))),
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

pub fn apply(bytes: &[u8], mut edits: Vec<Edit>) -> anyhow::Result<Vec<u8>> {
    let (encoding, text) = yaml::Encoding::read(bytes)?;
    let mut text = text.into_owned();
    // From the end, so that no edit moves the place of the next.
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.place.start));
    let advice = "its layout is beyond this command; write the digests by hand";
    edits.iter().try_for_each(|edit| edit.make(&mut text)).context(advice)?;
    let edited = encoding.write(&text);

    let (old, new) = (leaves(bytes)?, leaves(&edited).context(advice)?);
    let changed: Vec<_> = new.iter().filter(|(at, value)| old.get(*at) != Some(value)).collect();
    // An anchor would carry a digest to other components.
    let only_digests =
        changed.len() == edits.len() && changed.iter().all(|(at, _)| at.ends_with("/digest"));
    ensure!(only_digests && old.keys().all(|at| new.contains_key(at)), advice);
    Ok(edited)
}

/// Every scalar of a file, by its document's number and its pointer.
fn leaves(bytes: &[u8]) -> anyhow::Result<BTreeMap<String, Value>> {
    let documents = yaml::documents(&yaml::decode(bytes)?)
        .map(|each| each.map(|it| it.value))
        .collect::<Result<_, _>>()?;
    let (mut open, mut found) = (vec![(String::new(), Value::Array(documents))], BTreeMap::new());
    while let Some((at, value)) = open.pop() {
        match value {
            Value::Object(map) => {
                open.extend(map.into_iter().map(|(key, it)| (format!("{at}/{key}"), it)))
            }
            Value::Array(items) => {
                open.extend(items.into_iter().zip(0..).map(|(it, i)| (format!("{at}/{i}"), it)))
            }
            scalar => drop(found.insert(at, scalar)),
        }
    }
    Ok(found)
}
