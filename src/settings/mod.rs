//! Files outside the tree that belong to the user or to a harness.

pub mod json_file;
pub mod user_file;
