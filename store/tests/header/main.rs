//! Headers: read generously, written strictly.
#![allow(clippy::unwrap_used)]

mod forms;
mod groups;
mod properties;
