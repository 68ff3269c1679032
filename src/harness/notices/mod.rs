//! What an agent is told of its mail, when, and in which words.

pub mod nesting;
pub mod quoting;
pub mod report;
mod told;
pub mod wording;

pub use smalltalk_store::wakes::Moment;
pub use told::Listener;
