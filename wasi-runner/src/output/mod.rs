//! Where results go: files that appear whole or not at all, and rows in the format that was asked for.

mod file;
mod rows;

pub use file::OutputFile;
pub use rows::{RowFlags, RowWriter};
