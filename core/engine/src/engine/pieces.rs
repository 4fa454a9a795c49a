//! Rows that are handed on during a call.
//!
//! One jump of the clock can give more rows than fit in memory, as a day's silence does in a window that hops every
//! second. The calls whose names end in `in_pieces` give such rows to a callback as they come, in order, and return the
//! rest. If such a call fails, the rows that it has handed on are those that the rules give.

use eddyline_types::Output;

use super::Engine;

/// Takes the pieces. With `None`, a call returns all its rows.
pub type Pieces<'a> = Option<&'a mut dyn FnMut(&Output)>;

/// The rows at which a piece is handed on. It can have more, since it ends with a pass.
const PIECE_ROWS: usize = 1 << 14;

impl Engine {
    /// Called between passes, when every row so far comes before all those that will follow.
    pub(super) fn hand_on(&mut self, pieces: &mut Pieces<'_>) {
        let output = &mut self.graph.output;
        if let Some(take) = pieces.as_mut().filter(|_| output.len() >= PIECE_ROWS) {
            output.seal(0..0, &mut self.counts);
            take(output);
            output.clear();
        }
    }
}
