//! What operators and aggregates keep their state in: tables by key, and deadlines. It knows nothing of a plan.

mod ids;
mod key;
mod keyed;
mod paged;
mod recent;
mod timers;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use key::{Key, KeyColumns, same_text};
pub(crate) use keyed::{ABSENT, Keyed};
pub(crate) use paged::Paged;
pub(crate) use timers::Timers;

pub(crate) fn encode(state: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(state).expect("state is plain data of known length")
}

pub(crate) fn decode<T: DeserializeOwned>(state: &mut T, saved: &[u8]) -> postcard::Result<()> {
    decoded(saved).map(|restored| *state = restored)
}

/// Bytes that are left over mean that the state was saved as another type.
pub(crate) fn decoded<'a, T: Deserialize<'a>>(saved: &'a [u8]) -> postcard::Result<T> {
    match postcard::take_from_bytes(saved)? {
        (state, []) => Ok(state),
        _ => Err(postcard::Error::DeserializeBadEncoding),
    }
}

/// The sizes that bytes held are counted in. They are fixed, so that the count is the same on every runtime.
pub(crate) mod bytes {
    pub const WORD: u64 = 8;
    pub const VALUE: u64 = 24;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_with_a_field_too_many_is_refused() {
        assert_eq!(decoded(&encode(&(1_u64, 2_u64))), Ok((1_u64, 2_u64)));
        assert!(decoded::<u64>(&encode(&(1_u64, 2_u64))).is_err());
    }
}
