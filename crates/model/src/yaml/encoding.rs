//! From the bytes that an editor saved to text.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use super::Error;

/// Decodes UTF-8 or UTF-16, drops a byte-order mark and turns CRLF and CR into LF.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (_, text) = Encoding::read(bytes)?;
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text
    })
}

/// How a file was saved, so that it can be saved that way again.
#[derive(Clone, Copy)]
pub struct Encoding {
    charset: &'static encoding_rs::Encoding,
    has_bom: bool,
}

impl Encoding {
    /// Gives the text without its byte-order mark, and with its line endings as they are.
    pub fn read(bytes: &[u8]) -> Result<(Self, Cow<'_, str>), Error> {
        // YAML begins with an ASCII character, which gives away UTF-16 that has no byte-order mark.
        let without_bom = match bytes {
            [1..0x80, 0, ..] => UTF_16LE,
            [0, 1..0x80, ..] => UTF_16BE,
            _ => UTF_8,
        };
        let (text, charset, is_malformed) = without_bom.decode(bytes);
        if is_malformed {
            let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            let line = 1 + valid.matches('\n').count();
            return Err(Error::at(
                line,
                "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8",
            ));
        }
        let has_bom = encoding_rs::Encoding::for_bom(bytes).is_some();
        Ok((Self { charset, has_bom }, text))
    }

    /// `encoding_rs` does not encode to UTF-16.
    pub fn write(self, text: &str) -> Vec<u8> {
        let text = if self.has_bom { format!("\u{feff}{text}") } else { text.to_owned() };
        if self.charset == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.charset == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}
