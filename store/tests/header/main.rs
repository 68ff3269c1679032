//! Headers: read generously, written strictly.
#![allow(clippy::unwrap_used)]

mod forms;
mod properties;
