//! Writes YAML in kubectl's layout, which YAML 1.1 and 1.2 read alike.

use serde::Serialize;

use super::Error;

/// Writes one document, with the keys of each map in order.
pub fn to_string(value: &impl Serialize) -> Result<String, Error> {
    let value = serde_json::to_value(value).map_err(Error::unwritable)?;
    // Long lines are not folded, so that a changed word is one changed line in a diff.
    let options = serde_saphyr::ser_options! {
        compact_list_indent: true,
        folded_wrap_chars: usize::MAX,
    };
    serde_saphyr::to_string_with_options(&value, options).map_err(Error::unwritable)
}

/// Whether YAML 1.1 forbids the character, or reads it as a line break.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Escapes what JSON allows in a string and YAML 1.1 does not, for programs that read both as YAML.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            c if c > '~' && needs_escape(c) => escaped += &format!("\\u{:04x}", u32::from(c)),
            c => escaped.push(c),
        }
    }
    escaped
}
