//! What is done with jobs, where that takes a look at other mail.

mod beside;

pub use beside::Steered;
