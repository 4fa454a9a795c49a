//! Writes a value of many megabytes as one [frame](super::frames), without a copy of it in memory.
//!
//! It is synced in pieces. On a journalling file system a small sync of another file may have to wait for all the data
//! of a large one, and the run's loop makes such a sync in each round.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::frames::{HEAD, head_of};

const PIECE_BYTES: usize = 1 << 20;

/// Hashes what goes to a file, and syncs after each piece.
struct Pieces<'f> {
    file: &'f File,
    hash: Xxh3,
    bytes: usize,
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = PIECE_BYTES - self.bytes % PIECE_BYTES;
        let written = self.file.write(&bytes[..bytes.len().min(room)])?;
        self.hash.update(&bytes[..written]);
        self.bytes += written;
        if written == room {
            self.file.sync_data()?;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Takes postcard's bytes, and keeps the reason for a failed write, which postcard's own error leaves out.
struct Encoded<'e, W> {
    out: &'e mut W,
    failure: &'e mut Option<io::Error>,
}

impl<W: Write> postcard::ser_flavors::Flavor for Encoded<'_, W> {
    type Output = ();

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.out.write_all(bytes).map_err(|error| {
            *self.failure = Some(error);
            postcard::Error::SerializeBufferFull
        })
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Writes the frame at the file's position, and gives the value's length. All of the file is on the disk by then.
pub fn write(mut file: &File, value: &impl Serialize, seed: u64) -> io::Result<u64> {
    // The head holds the length, so it is filled in last.
    let start = file.stream_position()?;
    file.write_all(&[0; HEAD])?;
    let mut out = BufWriter::with_capacity(64 << 10, Pieces { file, hash: Xxh3::with_seed(seed), bytes: 0 });
    let mut failure = None;
    postcard::serialize_with_flavor(value, Encoded { out: &mut out, failure: &mut failure })
        .map_err(|error| failure.unwrap_or_else(|| io::Error::other(error)))?;
    let Pieces { hash, bytes, .. } = out.into_inner()?;
    file.write_all(&hash.digest().to_le_bytes())?;
    file.seek(SeekFrom::Start(start))?;
    file.write_all(&head_of(bytes, seed)?)?;
    file.sync_all().map(|()| bytes as u64)
}

#[cfg(test)]
mod tests {
    use super::super::frames;
    use super::*;

    #[test]
    fn it_is_the_frame_that_is_made_in_memory() {
        for length in [0, 100, PIECE_BYTES - 4, 2 * PIECE_BYTES + 17] {
            let (file, value) = (tempfile::NamedTempFile::new().unwrap(), (7, "x".repeat(length)));
            write(file.as_file(), &value, 5).unwrap();
            assert!(std::fs::read(file.path()).unwrap() == frames::encode(&value, 5).unwrap(), "{length}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_failed_write_keeps_its_reason() {
        let (mut out, mut failure) = (File::create("/dev/full").unwrap(), None);
        postcard::serialize_with_flavor(&1, Encoded { out: &mut out, failure: &mut failure }).unwrap_err();
        assert_eq!(failure.unwrap().kind(), io::ErrorKind::StorageFull);
    }
}
