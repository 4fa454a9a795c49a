//! Values on disk, each with checksums, so that a write that was cut short can be told from damage.
//!
//! A frame is its length and that length's checksum, 4 bytes each; the value in postcard's encoding; and 8 bytes of
//! XXH3. The seed of the checksums ties a file to its folder.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const HEAD: usize = 8;
const TAIL: usize = 8;

pub fn encode(value: &impl Serialize, seed: u64) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(value, vec![0; HEAD]).map_err(io::Error::other)?;
    let head = head_of(frame.len() - HEAD, seed)?;
    frame[..HEAD].copy_from_slice(&head);
    frame.extend(xxh3_64_with_seed(&frame[HEAD..], seed).to_le_bytes());
    Ok(frame)
}

/// What goes before a value of this many bytes.
pub fn head_of(bytes: usize, seed: u64) -> io::Result<[u8; HEAD]> {
    u32::try_from(bytes).map(|length| head(length, seed)).map_err(|_| io::Error::other("it is larger than 4 GiB"))
}

fn head(length: u32, seed: u64) -> [u8; HEAD] {
    (xxh3_64_with_seed(&length.to_le_bytes(), seed) << 32 | u64::from(length)).to_le_bytes()
}

/// A frame is wrong in a way that no interrupted write explains.
#[derive(Debug, PartialEq)]
pub struct Damage;

impl From<Damage> for io::Error {
    fn from(Damage: Damage) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, "one of its files has been changed")
    }
}

/// Takes the next value off `bytes`. `None` at their end, and at a last frame that was never written whole.
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8], seed: u64) -> Result<Option<T>, Damage> {
    // After a power cut, some file systems show the blocks that never reached the disk as zeros.
    let torn_if_blank = |rest: &[u8]| if rest.iter().all(|&byte| byte == 0) { Ok(None) } else { Err(Damage) };
    let Some((found, rest)) = bytes.split_first_chunk::<HEAD>() else { return Ok(None) };
    let length = u64::from_le_bytes(*found) as u32;
    if *found != head(length, seed) {
        return torn_if_blank(rest);
    }
    let Some((value, rest)) = rest.split_at_checked(length as usize) else { return Ok(None) };
    let Some((checksum, after)) = rest.split_first_chunk::<TAIL>() else { return Ok(None) };
    if u64::from_le_bytes(*checksum) != xxh3_64_with_seed(value, seed) {
        return torn_if_blank(rest);
    }
    *bytes = after;
    postcard::from_bytes(value).map(Some).map_err(|_| Damage)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mut bytes: &[u8], seed: u64) -> Result<Vec<String>, Damage> {
        std::iter::from_fn(|| take(&mut bytes, seed).transpose()).collect()
    }

    #[test]
    fn any_cut_loses_only_the_last_frame_and_any_changed_bit_shows() {
        let [first, second] = ["first", "second"].map(|text| encode(&text, 7).unwrap());
        let both = [&first[..], &second].concat();
        assert_eq!(read(&both, 7).unwrap(), ["first", "second"]);
        assert_eq!(read(&both, 8), Err(Damage));
        for cut in first.len()..both.len() {
            assert_eq!(read(&both[..cut], 7).unwrap(), ["first"]);
        }
        for cut in first.len()..=both.len() - TAIL {
            assert_eq!(read(&[&both[..cut], &[0; 40]].concat(), 7).unwrap(), ["first"]);
        }
        for bit in 0..both.len() * 8 {
            let mut changed = both.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(read(&changed, 7), Err(Damage), "bit {bit}");
        }
    }
}
