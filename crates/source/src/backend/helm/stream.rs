//! Feeds a download to a blocking parser as it arrives, so that it is never whole in memory.

use std::io::{self, BufRead, BufReader, Read};

use bytes::{Buf, Bytes};
use stanchion_api::{Fault, Reason};
use tokio::sync::mpsc;

use crate::{
    content::gzip,
    http::HttpResponse,
    util::{blocking, limits},
};

pub async fn read<T: Send + 'static>(
    mut response: HttpResponse,
    parse: impl FnOnce(&mut dyn BufRead) -> T + Send + 'static,
) -> Result<T, Fault> {
    let (sender, chunks) = mpsc::channel(4);
    let feed = async move {
        while let Some(chunk) = response.chunk(limits::DOWNLOAD).await? {
            if sender.send(chunk).await.is_err() {
                break;
            }
        }
        Ok::<_, Fault>(())
    };
    let body = ChunkReader { chunks, current: Bytes::new() };
    let consume = move || parse_unpacked(body, limits::DOWNLOAD, parse);
    let (fed, parsed) = tokio::join!(feed, blocking(consume));
    // A download that broke off looks like an end to the parser, which may even succeed.
    fed.and(parsed)
}

/// Object stores send a file that was uploaded with `Content-Encoding: gzip` that way to everyone.
fn parse_unpacked<T>(
    body: impl Read,
    limit: u64,
    parse: impl FnOnce(&mut dyn BufRead) -> T,
) -> Result<T, Fault> {
    let mut body = BufReader::new(gzip::decode(body).take(limit + 1));
    let parsed = parse(&mut body);
    if body.get_ref().limit() == 0 {
        return Err(Reason::SourceRefused.terminal(format!(
            "the repository's index unpacks to over {} MiB; publish something smaller",
            limit / limits::MIB
        )));
    }
    Ok(parsed)
}

struct ChunkReader {
    chunks: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(chunk) = self.chunks.blocking_recv() else { return Ok(0) };
            self.current = chunk;
        }
        (&mut self.current).reader().read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, read::GzEncoder};

    use super::*;

    #[test]
    fn the_limit_holds_for_what_gzip_unpacks_to() {
        let length = |limit| {
            let body = GzEncoder::new(&[b' '; 1000][..], Compression::fast());
            parse_unpacked(body, limit, |text| io::read_to_string(text).unwrap().len())
        };
        assert_eq!(length(1000), Ok(1000));
        assert_eq!(length(999).unwrap_err().reason, Reason::SourceRefused);
    }
}
