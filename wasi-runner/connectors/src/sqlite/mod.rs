//! SQLite files as the rules' tables, and as a place for their rows. Values are bound and names are quoted.

mod database;
mod held;
mod read;
mod table;
mod times;
mod version;
mod write;

pub use database::Database;
