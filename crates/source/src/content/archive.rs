//! Gzip and tar, read into memory. Everything is inspected as a stream first, so that a bomb is
//! refused before any memory is spent on it.

use std::{
    cell::Cell,
    io::{self, Read},
};

use flate2::read::MultiGzDecoder;
use stanchion_model::{abridge, package::Files};
use tar::EntryType;

use crate::util::limits;

const GZIP: &[u8] = b"\x1f\x8b";

/// Why an archive is refused; each continues a sentence that starts with the source's name.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("unpacks to over {} MiB; publish something smaller", limits::UNPACKED / limits::MIB)]
    TooLarge,
    #[error("holds over {} files; publish something smaller", limits::FILES)]
    TooManyFiles,
    #[error("nests subchart archives over {} deep; flatten them", limits::SUBCHART_DEPTH)]
    TooDeep,
    #[error("holds the path {0:?}, which leaves its folder; repack it with relative paths")]
    Escapes(String),
    #[error("holds the path {0:?}, which is too long or not plain UTF-8 text; rename it")]
    BadName(String),
    #[error("holds {0:?}, which is a link or a special file; repack it with plain files only")]
    NotAFile(String),
    #[error("is a damaged or truncated archive; publish it again")]
    Damaged,
    /// Not a refusal: the archive is unpacked again with a permit of that size.
    #[error("needs {0} bytes of memory")]
    NeedsMemory(u64),
}

// The tar library's messages quote the bytes that it met, so they are not passed on.
impl From<io::Error> for ArchiveError {
    fn from(_: io::Error) -> Self {
        Self::Damaged
    }
}

pub enum Unpacked {
    File(Vec<u8>),
    Archive(Files),
}

/// What one source has unpacked so far, over all of its archives.
pub struct Unpacker {
    /// The memory that the source may take, and how much of that it has taken.
    allowance: u64,
    held: Cell<u64>,
    bytes: Cell<u64>,
    files: Cell<usize>,
}

impl Unpacker {
    pub fn new(allowance: u64) -> Self {
        Self { allowance, held: Cell::new(0), bytes: Cell::new(0), files: Cell::new(0) }
    }

    /// Undoes gzip and tar, where the content shows them. The input is read twice.
    pub fn unpack<R: Read>(&self, input: impl Fn() -> R) -> Result<Unpacked, ArchiveError> {
        let before = self.bytes.get();
        self.inspect(input(), None)?;
        self.held.set(self.held.get() + self.bytes.get() - before);
        if self.held.get() > self.allowance {
            return Err(ArchiveError::NeedsMemory(self.held.get()));
        }
        let (is_tar, mut stream) = open(input())?;
        if !is_tar {
            return Ok(Unpacked::File(read(&mut stream)?));
        }
        let mut files = Files::new();
        walk(stream, |path, file| {
            if let Some(file) = file {
                files.insert(path, read(file)?);
            }
            Ok(())
        })?;
        Ok(Unpacked::Archive(files))
    }

    /// Holds the archives that Helm will unpack from a chart to the same rules and the same total.
    pub fn inspect_subcharts(&self, chart: &Files) -> Result<(), ArchiveError> {
        let mut subcharts = chart.iter().filter(|(path, _)| is_subchart(path));
        subcharts.try_for_each(|(_, bytes)| self.inspect(bytes.as_slice(), Some(1)))
    }

    /// With a depth, this is a subchart, and its own subcharts are inspected too.
    fn inspect(&self, mut input: impl Read, depth: Option<usize>) -> Result<(), ArchiveError> {
        let outcome = self.inspect_stream(&mut input, depth);
        if self.bytes.get() > limits::UNPACKED { Err(ArchiveError::TooLarge) } else { outcome }
    }

    fn inspect_stream(
        &self,
        input: &mut dyn Read,
        depth: Option<usize>,
    ) -> Result<(), ArchiveError> {
        if depth > Some(limits::SUBCHART_DEPTH) {
            return Err(ArchiveError::TooDeep);
        }
        let (is_tar, stream) = open(input)?;
        let mut stream = MeteredReader { stream, total: &self.bytes, limit: limits::UNPACKED };
        if is_tar {
            walk(&mut stream, |path, file| {
                self.files.set(self.files.get() + 1);
                match (file, depth) {
                    _ if self.files.get() > limits::FILES => Err(ArchiveError::TooManyFiles),
                    (Some(file), Some(depth)) if is_subchart(&path) => {
                        self.inspect_stream(file, Some(depth + 1))
                    }
                    _ => Ok(()),
                }
            })?;
        }
        // To the end, where gzip keeps its checksum.
        io::copy(&mut stream, &mut io::sink())?;
        Ok(())
    }
}

/// A path inside an archive, without `.` and empty parts.
pub fn relative(path: &str) -> Result<String, ArchiveError> {
    if path.len() > limits::PATH_BYTES || path.contains(char::is_control) {
        return Err(ArchiveError::BadName(abridge(path, 100)));
    }
    // Helm takes a backslash for a separator.
    if path.starts_with(['/', '\\']) || path.split(['/', '\\']).any(|part| part == "..") {
        return Err(ArchiveError::Escapes(abridge(path, 100)));
    }
    Ok(path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP)
}

fn is_subchart(path: &str) -> bool {
    path.ends_with(".tgz") && path.rsplit('/').nth(1) == Some("charts")
}

/// The stream without its gzip, and whether it is then a tar.
fn open<'a>(input: impl Read + 'a) -> io::Result<(bool, impl Read + 'a)> {
    let (is_gzip, input) = has_magic(input, 0, GZIP)?;
    let plain: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
    has_magic(plain, 257, b"ustar")
}

fn has_magic<R: Read>(
    mut input: R,
    offset: usize,
    magic: &[u8],
) -> io::Result<(bool, impl Read + use<R>)> {
    let head = read(&mut input.by_ref().take((offset + magic.len()) as u64))?;
    // Text can hold the letters of tar's magic by chance, but not the NULs of a tar header.
    let found = head.get(offset..) == Some(magic) && (offset == 0 || head.contains(&0));
    Ok((found, io::Cursor::new(head).chain(input)))
}

/// Visits each entry, with its contents if it is a file.
fn walk(
    stream: impl Read,
    mut visit: impl FnMut(String, Option<&mut dyn Read>) -> Result<(), ArchiveError>,
) -> Result<(), ArchiveError> {
    // The library reads long names and extended headers into memory, whatever their size.
    let header_bytes = Cell::new(0);
    let stream = MeteredReader { stream, total: &header_bytes, limit: limits::MIB };
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let path = match str::from_utf8(&entry.path_bytes()) {
            // A global header is no file, and GNU tar gives it an absolute name.
            _ if kind == EntryType::XGlobalHeader => String::new(),
            Ok(path) => relative(path)?,
            Err(_) => {
                return Err(ArchiveError::BadName(abridge(
                    &String::from_utf8_lossy(&entry.path_bytes()),
                    100,
                )));
            }
        };
        let mut contents = UnmeteredReader { stream: &mut entry, meter: &header_bytes };
        match kind {
            EntryType::Regular if !path.is_empty() => visit(path, Some(&mut contents))?,
            EntryType::Directory | EntryType::XGlobalHeader => visit(path, None)?,
            _ => return Err(ArchiveError::NotAFile(abridge(&path, 100))),
        }
        io::copy(&mut contents, &mut io::sink())?;
    }
    Ok(())
}

fn read(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}

/// Fails once `total` is over `limit`.
struct MeteredReader<'a, R> {
    stream: R,
    total: &'a Cell<u64>,
    limit: u64,
}

impl<R: Read> Read for MeteredReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.total.get() > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = self.stream.read(buffer)?;
        self.total.set(self.total.get() + count as u64);
        Ok(count)
    }
}

/// Reads through a [`MeteredReader`] stream without being counted.
struct UnmeteredReader<'a, R> {
    stream: R,
    meter: &'a Cell<u64>,
}

impl<R: Read> Read for UnmeteredReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|_| self.meter.set(0))
    }
}
