//! Finds secrets in a text: whole or in pieces, in every reading of it.

use std::{
    collections::BTreeSet,
    ops::{
        Bound::{Included, Unbounded},
        Range,
    },
};

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::{
    Redactor, SHORTEST,
    decode::Decoded,
    pieces::{Pieces, Text, is_token},
};

/// A longer secret with white space in it is taken for a file, most of which is ordinary words.
const LONGEST_PASSWORD: usize = 256;
/// Without its punctuation, a shorter secret is too like other text.
const SHORTEST_IN_WORDS: usize = 8;
const BLOCK: usize = 128;

#[derive(Clone)]
pub struct Search {
    whole: BTreeSet<Vec<u8>>,
    /// Passwords of several words, as [`Decoded::words`] gives them.
    in_words: BTreeSet<Vec<u8>>,
    pieces: Pieces,
}

impl Search {
    pub fn new(redactor: &Redactor) -> Self {
        let (mut whole, mut in_words, mut cuttable) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for value in redactor.secrets.union(&redactor.plain) {
            let lines = value.lines().chain([value.as_str()]).map(str::trim);
            let lines = lines.filter(|line| line.len() >= SHORTEST);
            let forms = lines.map(|line| Decoded::plain(line).bytes);
            for form in forms.chain([BASE64_STANDARD.encode(value).into_bytes()]) {
                whole.extend(blocks(&form).map(Vec::from));
            }

            let is_file = value.len() > LONGEST_PASSWORD && value.trim().contains([' ', '\n']);
            if is_file || !redactor.secrets.contains(value) {
                let tokens = value.split(|c: char| c.is_whitespace() || "\"'=:,.".contains(c));
                cuttable.extend(tokens.map(Vec::from).filter(|token| is_token(token)));
                continue;
            }
            let password = Decoded::plain(value.trim());
            let words = password.words().bytes.trim_ascii().to_vec();
            if words.len() >= SHORTEST_IN_WORDS && words.contains(&b' ') {
                in_words.insert(words);
            }
            cuttable.insert(password.bytes);
        }
        Self { whole, in_words, pieces: Pieces::of(cuttable) }
    }

    /// The parts of `text` to hide. They may overlap. `names` spare pieces, but no whole secret.
    pub fn find(&self, text: &str, kind: Text, names: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for decoded in Decoded::all(text) {
            found.extend(occurrences(&self.whole, &decoded));
            let mut partial = Vec::new();
            if kind == Text::Message {
                partial = occurrences(&self.in_words, &decoded.words());
            }
            let pieces = self.pieces.find(&decoded.bytes, kind);
            partial.extend(pieces.into_iter().map(|piece| decoded.origin(piece)));
            partial.retain(|part| !is_made_of(names, &text.as_bytes()[part.clone()]));
            found.extend(partial);
        }
        found
    }
}

/// A long text as blocks that cover it, so that no one comparison takes long.
fn blocks(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let last = &text[text.len().saturating_sub(BLOCK)..];
    text.chunks_exact(BLOCK).chain([last])
}

fn occurrences(wanted: &BTreeSet<Vec<u8>>, text: &Decoded) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for start in 0..text.bytes.len() {
        // Whatever begins `rest` sorts at or before it, so walk back and narrow to what is shared.
        let mut rest = &text.bytes[start..];
        while let Some(before) = wanted.range::<[u8], _>((Unbounded, Included(rest))).next_back() {
            let shared = before.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if shared == before.len() {
                found.push(text.origin(start..start + shared));
                break;
            }
            rest = &rest[..shared];
        }
    }
    found
}

/// Whether each word of a piece is a part of some name.
fn is_made_of(names: &str, piece: &[u8]) -> bool {
    let piece = String::from_utf8_lossy(piece);
    piece.split([' ', '/', '.', ':', '@', '"']).all(|word| names.contains(word))
}
