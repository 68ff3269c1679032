//! Queues that are served from several machines. Each has one *home*, the machine that decides its claims.

mod record;
mod shown;

pub(crate) use record::unmarked;
pub use record::{Home, HomeRecord};
