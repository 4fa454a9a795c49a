//! Shares the memory of texts that recur, such as the names of sensors, so that a row allocates nothing for them.

use std::hash::BuildHasher;

use eddyline_types::value::Text;
use foldhash::fast::FixedState;

const SLOTS: usize = 4096;

/// A longer text is seldom a name.
const LONGEST_BYTES: usize = 128;

/// The last text of each hash.
#[derive(Default)]
pub(crate) struct RecentTexts(Vec<Text>);

impl RecentTexts {
    #[inline(always)]
    pub fn push_to(&mut self, text: &str, texts: &mut Vec<Text>) {
        if !(Text::INLINE_LIMIT + 1..=LONGEST_BYTES).contains(&text.len()) {
            return texts.push(text.into());
        }
        if self.0.is_empty() {
            self.0.resize(SLOTS, Text::new());
        }
        let recent = &mut self.0[FixedState::default().hash_one(text) as usize % SLOTS];
        if recent != text {
            *recent = text.into();
        }
        texts.extend_from_slice(std::slice::from_ref(recent));
    }
}
