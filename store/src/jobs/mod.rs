//! What is done with jobs, where that takes a look at other mail.

mod beside;
mod trimming;

pub use beside::Steered;
pub use trimming::Trim;
