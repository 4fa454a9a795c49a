//! SQLite files as the rules' tables, and as a place for their rows. Values are bound and names are quoted.

mod database;
mod delete;
mod held;
mod places;
mod read;
mod table;
#[cfg(test)]
mod tests;
mod times;
mod version;
mod write;

pub use database::Database;
