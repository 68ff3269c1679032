//! Queues that are served from several machines. Each has one *home*, the machine that decides its claims.

mod record;

pub use record::{Home, HomeRecord};
