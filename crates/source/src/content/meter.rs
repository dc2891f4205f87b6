//! Counts the bytes that are read from a stream.

use std::{
    cell::Cell,
    io::{self, Read},
};

/// Fails once `total` is over `limit`.
pub struct MeteredReader<'a, R> {
    pub stream: R,
    pub total: &'a Cell<u64>,
    pub limit: u64,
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
pub struct UnmeteredReader<'a, R> {
    pub stream: R,
    pub meter: &'a Cell<u64>,
}

impl<R: Read> Read for UnmeteredReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|_| self.meter.set(0))
    }
}
