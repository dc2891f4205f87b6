//! Feeds a download to a blocking parser as it arrives, so that it is never whole in memory.

use std::io::{self, BufRead, BufReader, Read};

use bytes::{Buf, Bytes};
use stanchion_api::Fault;
use tokio::sync::mpsc;

use crate::{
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
    let mut body = BufReader::new(ChunkReader { chunks, current: Bytes::new() });
    let (fed, parsed) = tokio::join!(feed, blocking(move || Ok(parse(&mut body))));
    // A download that broke off looks like an end to the parser, which may even succeed.
    fed.and(parsed)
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
