//! Undoes the ways in which tools write a value, and keeps track of where each byte came from.

use std::{ops::Range, sync::LazyLock};

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use regex::bytes::Regex;

/// A value in JSON, in a Go error, in Helm's log has been escaped three times.
const ESCAPE_DEPTH: usize = 3;

/// A message, decoded in one way.
#[derive(Clone)]
pub struct DecodedText {
    pub bytes: Vec<u8>,
    /// For each byte, the part of the message that it stands for.
    origins: Vec<Range<usize>>,
}

/// What an encoded part looks like, and the bytes that it stands for.
struct EscapeScheme {
    pattern: Regex,
    decode: fn(&str) -> Option<Vec<u8>>,
}

fn scheme(pattern: &str, decode: fn(&str) -> Option<Vec<u8>>) -> EscapeScheme {
    EscapeScheme {
        pattern: Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern"),
        decode,
    }
}

/// As in Go, JSON and YAML.
static BACKSLASHES: LazyLock<EscapeScheme> = LazyLock::new(|| {
    let surrogates = r"u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}";
    let numbered = r"u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}";
    scheme(&format!(r"\\(?:{surrogates}|{numbered}|\n *|[ -~])"), backslash)
});

static OTHERS: LazyLock<[EscapeScheme; 8]> = LazyLock::new(|| {
    let exponent = r"e\+\d+|\xC3\x9710(?:\xC2[\xB2\xB3\xB9]|\xE2\x81[\xB0-\xB9])+";
    [
        // A quote within single quotes, in YAML and in a shell.
        scheme(r#"'"'"'|'{2,3}"#, |_| Some(b"'".into())),
        // A URL's path, and its query.
        scheme("%[[:xdigit:]]{2}", |code| hex::decode(&code[1..]).ok()),
        scheme(r"%[[:xdigit:]]{2}|\+", |code| match code {
            "+" => Some(b" ".into()),
            _ => hex::decode(&code[1..]).ok(),
        }),
        scheme(r"&(?:#\d{1,7}|[a-z]{2,4});", entity),
        scheme("[A-Za-z0-9+/]{8,}={0,2}", base64),
        scheme("(?:[[:xdigit:]]{2}){4,}", |digits| hex::decode(digits).ok()),
        scheme(
            r"0x[[:xdigit:]]{1,2}(?:, 0x[[:xdigit:]]{1,2}){3,}|\d{1,3}(?: \d{1,3}){3,}",
            go_bytes,
        ),
        scheme(&format!(r"\d(?:\.\d+)?(?:{exponent})|\d{{1,3}}(?:,\d{{3}})+"), number),
    ]
});

static WHITE_SPACE: LazyLock<EscapeScheme> =
    LazyLock::new(|| scheme(r"\s+", |_| Some(b" ".into())));
static PUNCTUATION: LazyLock<EscapeScheme> =
    LazyLock::new(|| scheme("[ -/:-@\\[-`{-~]+", |_| Some(b" ".into())));

impl DecodedText {
    fn of(text: &str) -> Self {
        Self { bytes: text.into(), origins: (0..text.len()).map(|at| at..at + 1).collect() }
    }

    /// A text as it is, but with one space for each run of white space, which tools wrap and indent.
    pub fn plain(text: &str) -> Self {
        Self::of(text).with_spaces(&WHITE_SPACE)
    }

    /// Every decoding of a message. Which is the right one is not known, and a secret may itself look
    /// encoded, so the undecoded ones are among them.
    pub fn all(message: &str) -> impl Iterator<Item = Self> {
        let unescaped =
            std::iter::successors(Some(Self::of(message)), |text| text.undo(&BACKSLASHES));
        unescaped.take(1 + ESCAPE_DEPTH).flat_map(|text| {
            let original = text.clone();
            let others = OTHERS.iter().filter_map(move |scheme| original.undo(scheme));
            others.chain([text]).map(|text| text.with_spaces(&WHITE_SPACE))
        })
    }

    /// With one space for each run of punctuation, so that a value that was split is whole again.
    pub fn words(&self) -> Self {
        self.clone().with_spaces(&PUNCTUATION)
    }

    /// The part of the message that a range of these bytes, which is not empty, stands for.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start].start..self.origins[range.end - 1].end
    }

    fn with_spaces(self, in_place_of: &EscapeScheme) -> Self {
        self.undo(in_place_of).unwrap_or(self)
    }

    /// `None` if nothing in the text is encoded in this way.
    fn undo(&self, scheme: &EscapeScheme) -> Option<Self> {
        let (mut bytes, mut origins, mut done) = (Vec::new(), Vec::new(), 0);
        for found in scheme.pattern.find_iter(&self.bytes) {
            let text = str::from_utf8(found.as_bytes());
            let Some(decoded) = text.ok().and_then(scheme.decode) else { continue };
            bytes.extend_from_slice(&self.bytes[done..found.start()]);
            origins.extend_from_slice(&self.origins[done..found.start()]);
            bytes.extend(decoded);
            origins.resize(bytes.len(), self.origin(found.range()));
            done = found.end();
        }
        if done == 0 {
            return None;
        }
        bytes.extend_from_slice(&self.bytes[done..]);
        origins.extend_from_slice(&self.origins[done..]);
        Some(Self { bytes, origins })
    }
}

fn utf8(character: char) -> Vec<u8> {
    character.to_string().into_bytes()
}

fn backslash(escape: &str) -> Option<Vec<u8>> {
    let (kind, digits) = escape[1..].split_at(1);
    let character = match kind {
        "x" => return hex::decode(digits).ok(),
        "\n" => return Some(Vec::new()),
        "u" => {
            let units = digits.split("\\u").filter_map(|unit| u16::from_str_radix(unit, 16).ok());
            char::decode_utf16(units).next()?.ok()?
        }
        "U" => char::from_u32(u32::from_str_radix(digits, 16).ok()?)?,
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "0" => '\0',
        "a" => '\x07',
        "b" => '\x08',
        "v" => '\x0b',
        "f" => '\x0c',
        "e" => '\x1b',
        "_" => '\u{a0}',
        itself => return Some(itself.into()),
    };
    Some(utf8(character))
}

fn entity(entity: &str) -> Option<Vec<u8>> {
    Some(utf8(match &entity[1..entity.len() - 1] {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        code => char::from_u32(code.strip_prefix('#')?.parse().ok()?)?,
    }))
}

/// The text may have been cut, so a last group that cannot be read is left out.
fn base64(text: &str) -> Option<Vec<u8>> {
    let text = text.trim_end_matches('=');
    let whole_groups = &text[..text.len() / 4 * 4];
    [text, whole_groups].iter().find_map(|text| BASE64_STANDARD_NO_PAD.decode(text).ok())
}

/// Go prints a `[]byte` as `0x68, 0x69` or as `104 105`.
fn go_bytes(list: &str) -> Option<Vec<u8>> {
    let byte = |item: &str| match item.strip_prefix("0x") {
        Some(digits) => u8::from_str_radix(digits.trim_end_matches(','), 16).ok(),
        None => item.parse().ok(),
    };
    list.split(' ').map(byte).collect()
}

/// Templates print 1234567 as `1.234567e+06`, and a values schema as `1,234,567` or `1.234567×10⁶`.
fn number(text: &str) -> Option<Vec<u8>> {
    let lowered = |c: char| match "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().position(|raised| raised == c)
    {
        Some(digit) => char::from(b'0' + digit as u8),
        None => c,
    };
    let text: String = text.replace(',', "").replace("×10", "e").chars().map(lowered).collect();
    Some(text.parse::<f64>().ok()?.to_string().into_bytes())
}
