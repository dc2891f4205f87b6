//! Finds secrets in a text: whole or in pieces, in every decoding of it.

use std::{
    collections::BTreeSet,
    ops::{
        Bound::{Included, Unbounded},
        Range,
    },
};

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::{
    decode::DecodedText,
    pieces::{FragmentIndex, SHORTEST_SECRET, TextKind, is_token},
};

/// A longer secret with white space in it is taken for a file, most of which is ordinary words.
const LONGEST_PASSWORD: usize = 256;
/// Without its punctuation, a shorter secret is too like other text.
const SHORTEST_IN_WORDS: usize = 8;
const BLOCK: usize = 128;

#[derive(Clone)]
pub struct SecretMatcher {
    whole: BTreeSet<Vec<u8>>,
    /// Passwords of several words, as [`DecodedText::words`] gives them.
    in_words: BTreeSet<Vec<u8>>,
    pieces: FragmentIndex,
}

impl SecretMatcher {
    /// `plain` are the values that came from no Secret.
    pub fn new(secrets: &BTreeSet<String>, plain: &BTreeSet<String>) -> Self {
        let (mut whole, mut in_words, mut cuttable) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for value in secrets.union(plain) {
            let lines = value.lines().chain([value.as_str()]).map(str::trim);
            let lines = lines.filter(|line| line.len() >= SHORTEST_SECRET);
            let forms = lines.map(|line| DecodedText::plain(line).bytes);
            for form in forms.chain([BASE64_STANDARD.encode(value).into_bytes()]) {
                whole.extend(blocks(&form).map(Vec::from));
            }

            let is_file = value.len() > LONGEST_PASSWORD && value.trim().contains([' ', '\n']);
            if is_file || !secrets.contains(value) {
                let tokens = value.split(|c: char| c.is_whitespace() || "\"'=:,.".contains(c));
                cuttable.extend(tokens.map(Vec::from).filter(|token| is_token(token)));
                continue;
            }
            let password = DecodedText::plain(value.trim());
            let words = password.words().bytes.trim_ascii().to_vec();
            if words.len() >= SHORTEST_IN_WORDS && words.contains(&b' ') {
                in_words.insert(words);
            }
            cuttable.insert(password.bytes);
        }
        Self { whole, in_words, pieces: FragmentIndex::of(cuttable) }
    }

    /// The parts of `text` to hide. They may overlap. A piece that is made of `names` stays
    /// readable, but a whole secret never does.
    pub fn find(&self, text: &str, kind: TextKind, names: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for decoded in DecodedText::all(text) {
            found.extend(occurrences(&self.whole, &decoded));
            let mut partial = Vec::new();
            if kind == TextKind::Message {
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

fn occurrences(wanted: &BTreeSet<Vec<u8>>, text: &DecodedText) -> Vec<Range<usize>> {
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
