//! Queues that are served from several machines. Each has one *home*, the machine that decides its claims.
//!
//! Each machine posts one snapshot: what its workers ask and hold, and as a home, every claim on its queues. A worker
//! elsewhere *asks*, the home records a claim for it, and that *grant* becomes an ordinary claim on the worker's
//! machine. What a machine does and says is a pure function of its view, and no two clocks are ever compared.
//! [`Holds::exchange`](crate::holds::Holds::exchange) gathers that view, and acts on it.

mod decide;
mod record;
mod report;
mod shown;
#[cfg(test)]
mod simulation;
mod snapshot;
mod view;
#[cfg(test)]
mod world;

pub(crate) use decide::{FOR_THE_ARCHIVE, Open, ROUNDS, Step};
pub(crate) use record::unmarked;
pub use record::{HOMES, Home, HomeRecord};
pub(crate) use report::BEAT;
pub(crate) use snapshot::{End, Entry, How, Key, Snapshot, short};
pub(crate) use view::{Facts, Known, Memory, View, Whereabouts};
