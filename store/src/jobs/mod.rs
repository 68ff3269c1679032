//! What is done with jobs, where that takes a look at other mail.

mod beside;
mod find;
mod trimming;

pub use beside::Steered;
pub use find::Finder;
pub use trimming::Trim;
