//! Finds what is left of a secret that a tool cut short or split.
//!
//! A secret shares words with ordinary text, and hiding those would spoil a message and hint at the
//! secret. So a piece must be long, unlike a word, or set apart as tools set apart their input.

use std::ops::Range;

/// Shorter secrets would blank out ordinary words and numbers, and so give themselves away.
pub const SHORTEST_SECRET: usize = 4;
/// Texts are compared this far. A longer piece is found as several that overlap.
const WINDOW: usize = 24;
const LONG: usize = 12;
const SHORTEST_UNUSUAL: usize = 6;
/// Of a longer secret only this much of each end is indexed, since that is what a cut leaves.
const END: usize = 4096;
/// Stands before and after each secret in the index. UTF-8 never holds it.
const SEPARATOR: u8 = 0xff;
const QUOTES: &[u8] = b"\"'`";

/// What is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Message,
    /// A field of an object, which is more often like a part of a secret by chance.
    Field,
}

/// A suffix array of secrets, in lower case.
#[derive(Clone)]
pub struct FragmentIndex {
    secrets: Vec<u8>,
    suffixes: Vec<usize>,
}

impl FragmentIndex {
    pub fn of(all: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut secrets = vec![SEPARATOR];
        for mut secret in all {
            if secret.len() > 2 * END {
                secret.splice(END..secret.len() - END, [SEPARATOR]);
            }
            secrets.extend(secret.to_ascii_lowercase());
            secrets.push(SEPARATOR);
        }
        let mut suffixes = Vec::from_iter(0..secrets.len());
        suffixes.sort_unstable_by_key(|&start| window(&secrets, start));
        Self { secrets, suffixes }
    }

    pub fn find(&self, text: &[u8], kind: TextKind) -> Vec<Range<usize>> {
        let lower = text.to_ascii_lowercase();
        if kind == TextKind::Field && self.begins_a_secret(&lower) {
            return Vec::from_iter(Some(0..text.len()));
        }
        let (mut found, mut reached) = (Vec::new(), 0);
        for start in 0..text.len() {
            let end = start + self.longest_match(window(&lower, start));
            // A match that ends no later than the one before it is a part of that one.
            if end > reached {
                reached = end;
                let piece = trimmed(text, start..end);
                if end - start == WINDOW || reveals_secret(text, &piece, kind) {
                    found.push(piece);
                }
            }
        }
        found.retain(|piece| !piece.is_empty());
        found
    }

    /// Whether `text` is what a template's `trunc` leaves, though too short to be found as a window.
    fn begins_a_secret(&self, text: &[u8]) -> bool {
        (LONG..WINDOW).contains(&text.len())
            && self.longest_match(&[&[SEPARATOR], text].concat()) > text.len()
    }

    fn longest_match(&self, wanted: &[u8]) -> usize {
        let at = self.suffixes.partition_point(|&start| window(&self.secrets, start) < wanted);
        let nearest = self.suffixes.iter().skip(at.saturating_sub(1)).take(2);
        let shared = |&start: &usize| {
            self.secrets[start..].iter().zip(wanted).take_while(|(a, b)| a == b).count()
        };
        nearest.map(shared).max().unwrap_or(0)
    }
}

fn window(bytes: &[u8], start: usize) -> &[u8] {
    &bytes[start..bytes.len().min(start + WINDOW)]
}

/// Without spaces and quotes at its ends, which may be the message's own.
fn trimmed(text: &[u8], mut range: Range<usize>) -> Range<usize> {
    let is_edge = |byte: u8| byte == b' ' || QUOTES.contains(&byte);
    while !range.is_empty() && is_edge(text[range.start]) {
        range.start += 1;
    }
    while !range.is_empty() && is_edge(text[range.end - 1]) {
        range.end -= 1;
    }
    range
}

fn reveals_secret(text: &[u8], range: &Range<usize>, kind: TextKind) -> bool {
    let (before, piece, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    if piece.len() < SHORTEST_SECRET {
        return false;
    }
    if kind == TextKind::Field {
        return is_token(piece);
    }
    let is_quoted = before.last().is_some_and(|open| QUOTES.contains(open))
        && after.first().is_some_and(|close| QUOTES.contains(close));
    let is_cut = ["...", "…"]
        .iter()
        .any(|dots| before.ends_with(dots.as_bytes()) || after.starts_with(dots.as_bytes()));
    let is_word =
        [before.last(), after.first()].iter().flatten().all(|b| !b.is_ascii_alphanumeric());
    is_quoted
        || is_cut
        || piece.len() >= LONG
        || (is_unusual(piece) && (is_word || piece.len() >= SHORTEST_UNUSUAL))
}

/// Whether `text` looks like a password or a key on its own.
pub fn is_token(text: &[u8]) -> bool {
    text.len() >= 8 && is_unusual(text)
}

/// Whether `text` is unlike words, names, paths and versions.
fn is_unusual(text: &[u8]) -> bool {
    let count = |first: fn(&u8) -> bool, second: fn(&u8) -> bool| {
        text.windows(2).filter(|pair| first(&pair[0]) && second(&pair[1])).count()
    };
    let is_symbol = |byte: &u8| b"!@#$%^&*+~?|".contains(byte);
    count(u8::is_ascii_alphabetic, u8::is_ascii_digit) > 0
        || count(u8::is_ascii_digit, u8::is_ascii_alphabetic) > 0
        || count(u8::is_ascii_digit, u8::is_ascii_digit) >= 5
        || count(u8::is_ascii_lowercase, u8::is_ascii_uppercase) >= 3
        || text.iter().any(is_symbol)
}
