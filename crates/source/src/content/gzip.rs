//! Undoes gzip, where a stream has it.

use std::{
    io::{self, BufRead, BufReader, Read},
    mem,
};

use flate2::bufread::GzDecoder;

const MAGIC: &[u8] = b"\x1f\x8b";

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Reads every member of a gzip stream. Unlike flate2's `MultiGzDecoder`, and like Helm, it ignores
/// what follows them, such as the zeros that BSD tar pads its output with.
pub fn decode(input: impl Read) -> impl Read {
    GzipReader::Unread(BufReader::new(input))
}

enum GzipReader<R> {
    Unread(BufReader<R>),
    Plain(BufReader<R>),
    Member(GzDecoder<BufReader<R>>),
    Ended,
}

impl<R: Read> Read for GzipReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self {
                Self::Unread(_) => {}
                Self::Plain(input) => return input.read(buffer),
                Self::Member(member) => match member.read(buffer)? {
                    0 if !buffer.is_empty() => {}
                    count => return Ok(count),
                },
                Self::Ended => return Ok(0),
            }
            let (mut input, is_start) = match mem::replace(self, Self::Ended) {
                Self::Member(member) => (member.into_inner(), false),
                Self::Unread(input) | Self::Plain(input) => (input, true),
                Self::Ended => return Ok(0),
            };
            // One byte is all that the buffer is sure to hold. No text or tar starts with it.
            if input.fill_buf()?.first() == MAGIC.first() {
                *self = Self::Member(GzDecoder::new(input));
            } else if is_start {
                *self = Self::Plain(input);
            }
        }
    }
}
