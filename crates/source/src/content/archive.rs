//! Gzip and tar, read into memory. Everything is inspected as a stream first, so that a bomb is
//! refused before any memory is spent on it.

use std::{
    cell::Cell,
    io::{self, Read},
};

use stanchion_model::{abridge, package::Files};
use tar::EntryType;

use super::{
    gzip,
    links::{Link, LinkError, Links},
    meter::{MeteredReader, UnmeteredReader},
};
use crate::util::limits;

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
    #[error("holds {0:?}, which is a device or another special file; repack it without that")]
    NotAFile(String),
    #[error(transparent)]
    Link(#[from] LinkError),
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
    Archive(Files, Links),
}

enum TarEntry<'a> {
    File(&'a mut dyn Read),
    Link(Link),
    Folder,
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
        self.hold(self.bytes.get() - before)?;
        let (is_tar, mut stream) = open(input())?;
        if !is_tar {
            return Ok(Unpacked::File(read(&mut stream)?));
        }
        let (mut files, mut links) = (Files::new(), Links::default());
        walk(stream, |path, entry| {
            // As with tar itself, a later entry replaces an earlier one.
            files.remove(&path);
            links.remove(&path);
            match entry {
                TarEntry::File(file) => drop(files.insert(path, read(file)?)),
                TarEntry::Link(link) => links.add(path, link),
                TarEntry::Folder => links.add_folder(path),
            }
            Ok(())
        })?;
        Ok(Unpacked::Archive(files, links))
    }

    /// Counts the files that following links is about to copy, unless they are too much.
    pub fn admit_copies(&self, count: usize, bytes: u64) -> Result<(), ArchiveError> {
        self.count_copies(count, bytes)?;
        self.hold(bytes)
    }

    /// Like [`Self::admit_copies`], but takes no memory yet.
    pub fn count_copies(&self, count: usize, bytes: u64) -> Result<(), ArchiveError> {
        if self.files.get() + count > limits::FILES {
            return Err(ArchiveError::TooManyFiles);
        }
        if self.bytes.get() + bytes > limits::UNPACKED {
            return Err(ArchiveError::TooLarge);
        }
        self.files.set(self.files.get() + count);
        self.bytes.set(self.bytes.get() + bytes);
        Ok(())
    }

    pub fn hold(&self, bytes: u64) -> Result<(), ArchiveError> {
        self.held.set(self.held.get() + bytes);
        if self.held.get() > self.allowance {
            return Err(ArchiveError::NeedsMemory(self.held.get()));
        }
        Ok(())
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
            walk(&mut stream, |path, entry| {
                self.files.set(self.files.get() + 1);
                match (entry, depth) {
                    _ if self.files.get() > limits::FILES => Err(ArchiveError::TooManyFiles),
                    (TarEntry::File(file), Some(depth)) if is_subchart(&path) => {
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

fn is_subchart(path: &str) -> bool {
    path.ends_with(".tgz") && path.rsplit('/').nth(1) == Some("charts")
}

/// The stream without its gzip, and whether it is then a tar.
fn open<'a>(input: impl Read + 'a) -> io::Result<(bool, impl Read + 'a)> {
    let mut plain = gzip::decode(input);
    let head = read(&mut plain.by_ref().take(512))?;
    // Text can hold the letters of tar's magic by chance, but not the NULs of a tar header.
    let is_tar = head.get(257..262) == Some(b"ustar") && head.contains(&0);
    Ok((is_tar, io::Cursor::new(head).chain(plain)))
}

fn walk(
    stream: impl Read,
    mut visit: impl FnMut(String, TarEntry<'_>) -> Result<(), ArchiveError>,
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
            // Helm reads such names, which some packers on Windows write, as paths.
            Ok(path) if !path.contains('/') => relative(&path.replace('\\', "/"))?,
            Ok(path) => relative(path)?,
            Err(_) => {
                return Err(ArchiveError::BadName(abridge(
                    &String::from_utf8_lossy(&entry.path_bytes()),
                    100,
                )));
            }
        };
        // Every target is kept until the end, so an overlong one is dropped: its link then dangles.
        let target = entry.link_name_bytes().filter(|name| name.len() <= limits::PATH_BYTES);
        let target = String::from_utf8_lossy(&target.unwrap_or_default()).into();
        let mut contents = UnmeteredReader { stream: &mut entry, meter: &header_bytes };
        match kind {
            EntryType::Regular if !path.is_empty() => visit(path, TarEntry::File(&mut contents))?,
            EntryType::Symlink if !path.is_empty() => {
                visit(path, TarEntry::Link(Link::Symbolic(target)))?
            }
            EntryType::Link if !path.is_empty() => visit(path, TarEntry::Link(Link::Hard(target)))?,
            EntryType::Directory | EntryType::XGlobalHeader => visit(path, TarEntry::Folder)?,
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
