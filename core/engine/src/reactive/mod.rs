//! The reactive strategy: operators that update their state as each row arrives or leaves, and never recompute it.
//!
//! A row costs amortised O(1), or O(log n) for order statistics and for rows that leave out of order. The rows that
//! come out are those of [`crate::iterative`], which is the definition and is the easier one to read first.
//!
//! [`window`], [`join`] and [`pattern`] are the operators. Each opens with its algorithm and a worked example. The
//! other modules are their parts:
//!
//! | Module | Gives | Used by |
//! |---|---|---|
//! | [`join_order`] | the order in which to search a join's sides | the join |
//! | [`combinations`] | the joined rows that wait to be tested and written out | the join |
//! | [`comparisons`] | conditions across rows, tested on intervals | the indexes of the join and the pattern |
//! | [`sorted_rows`] | a side's rows in order of value | `indexed_rows`, for the join |
//! | [`indexed_rows`] | whole rows, with hash indexes | the join, subqueries and named windows |
//! | [`evictor`] | the rows that leave under several `KEEP` clauses | `indexed_rows`, and sliding windows |
//! | [`keyed_lists`] | a linked list for each key | `indexed_rows` and `evictor` |
//!
//! The last four refer to a row by its *slot*: a small number that indexes their vectors, and that goes to another row
//! once this one has left.

mod combinations;
mod comparisons;
mod evictor;
mod indexed_rows;
mod join;
mod join_order;
mod keyed_lists;
mod pattern;
mod sorted_rows;
mod window;

pub(crate) use indexed_rows::IndexedRows;
pub(crate) use join::Join;
pub(crate) use pattern::Pattern;
pub(crate) use window::Window;
