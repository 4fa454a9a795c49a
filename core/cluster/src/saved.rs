//! What goes into the cluster's checkpoints. These types are a stored format, in postcard's encoding.
//!
//! Each piece of state is a magic word, the format's version, the identity of the job, the state, and an XXH3 checksum
//! of all that.

use eddyline_engine::Error;
use eddyline_engine::section::SavedState;
use eddyline_types::Batch;
use eddyline_types::version::CLUSTER_STATE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &[u8; 8] = b"EDDYTASK";

/// All that a worker knows of one key group.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeyGroup {
    pub stage: u32,
    /// The time whose deadlines have run. Every row before them has too.
    pub horizon_us: Option<i64>,
    pub has_ended: bool,
    pub engine: SavedState,
    /// A packet with the rows that wait for a watermark.
    #[serde(with = "serde_bytes")]
    pub pending: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Intake {
    /// How many tasks its input had.
    pub tasks: u32,
    pub events: u64,
    pub horizon_us: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Table {
    pub name: String,
    pub rows: Batch,
    pub is_complete: bool,
}

pub(crate) fn write(identity: u64, state: &impl Serialize) -> Vec<u8> {
    seal(head(identity), state)
}

pub(crate) fn read<T: DeserializeOwned>(identity: u64, bytes: &[u8]) -> Result<T, Error> {
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| Error::State("it was not saved by Eddyline".into()))?;
    let (version, _) = rest.split_first_chunk().ok_or_else(damaged)?;
    CLUSTER_STATE.check(u32::from_le_bytes(*version)).map_err(Error::State)?;
    if checked(bytes).is_some() && !bytes.starts_with(&head(identity)) {
        return Err(Error::State(
            "it is of other rules, parameters or fields; start these without a savepoint, or go on with those".into(),
        ));
    }
    unseal(bytes, &head(identity)).ok_or_else(damaged)
}

pub(crate) fn damaged() -> Error {
    Error::State("it is damaged".into())
}

fn head(identity: u64) -> Vec<u8> {
    [&MAGIC[..], &CLUSTER_STATE.version.to_le_bytes(), &identity.to_le_bytes()].concat()
}

pub(crate) fn seal(head: Vec<u8>, data: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(data, head).expect("it is plain data of known length");
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

pub(crate) fn unseal<T: DeserializeOwned>(bytes: &[u8], head: &[u8]) -> Option<T> {
    eddyline_snapshot::decode(checked(bytes)?.strip_prefix(head)?)
}

/// The bytes before the checksum, if that is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (xxh3_64(body) == u64::from_le_bytes(*checksum)).then_some(body)
}
