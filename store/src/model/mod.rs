//! Names, ids, places, limits and errors. Each is defined in terms of the others, and none touches a file.

pub(crate) mod agent;
pub(crate) mod day;
pub(crate) mod duration;
pub(crate) mod error;
pub(crate) mod hold;
pub(crate) mod id;
pub(crate) mod layout;
pub mod limits;
pub(crate) mod name;
pub(crate) mod temporary;
