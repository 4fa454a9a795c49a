//! The paper's consumer, which writes each message to disk twice: whole, and compressed.

use std::fs::File;
use std::io::{self, Write};

use flate2::{Compress, Compression, FlushCompress};

use super::results::Trial;
use super::route::Transport;
use super::trial::{self, Load, Work};
use crate::Error;

pub fn trial(transport: &Transport, load: &Load<'_>, archivers: u32, offered: Option<u32>) -> Result<Trial, Error> {
    let archivers: io::Result<Vec<Archiver>> = (0..archivers).map(|_| Archiver::new()).collect();
    Ok(trial::run(transport, load, offered, archivers.map_err(write_error)?)?.0)
}

/// Each copy is one write at the end of a temporary file, and is not synced.
struct Archiver {
    whole: File,
    compressed: File,
    compressor: Compress,
    buffer: Vec<u8>,
}

impl Archiver {
    fn new() -> io::Result<Archiver> {
        let compressor = Compress::new(Compression::default(), true);
        Ok(Archiver { whole: tempfile::tempfile()?, compressed: tempfile::tempfile()?, compressor, buffer: Vec::new() })
    }
}

impl Work for Archiver {
    fn take(&mut self, message: &[u8], _: &[u8]) -> Result<(), Error> {
        self.compressor.reset();
        self.buffer.clear();
        // Room for data that does not compress at all.
        self.buffer.reserve(message.len() + message.len() / 8 + 128);
        self.compressor.compress_vec(message, &mut self.buffer, FlushCompress::Finish).map_err(Error::failed)?;
        self.whole.write_all(message).and_then(|()| self.compressed.write_all(&self.buffer)).map_err(write_error)
    }
}

fn write_error(error: io::Error) -> Error {
    Error::failed(format!("cannot write an archive in the temporary folder: {error}"))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Seek};

    use flate2::bufread::ZlibDecoder;

    use super::*;

    #[test]
    fn both_copies_hold_every_message() {
        let noise: Vec<u8> = (0..200_000_u64).map(|n| xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()) as u8).collect();
        let (messages, mut archiver) = ([&b"one"[..], &noise, b"three three three"], Archiver::new().unwrap());
        messages.iter().for_each(|message| archiver.take(message, &[]).unwrap());
        let [mut whole, mut compressed] = [archiver.whole, archiver.compressed].map(|mut file| {
            file.rewind().unwrap();
            BufReader::new(file)
        });
        let (mut plain, mut inflated) = (Vec::new(), Vec::new());
        whole.read_to_end(&mut plain).unwrap();
        while !compressed.fill_buf().unwrap().is_empty() {
            ZlibDecoder::new(&mut compressed).read_to_end(&mut inflated).unwrap();
        }
        assert!(plain == messages.concat() && inflated == plain);
    }
}
