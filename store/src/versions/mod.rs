//! The files that change or may be deleted, and the records by which synced trees agree on them.
//!
//! A root that has no mark gets no records. [`history`] decides, and the other modules read and write.

mod format;
pub(crate) mod history;
mod kept;
mod ledger;
mod own;
mod path;
#[cfg(test)]
mod ring;
mod sweep;

pub(crate) use format::{decode, encode};
pub use history::Reason;
pub use kept::Kept;
pub(crate) use ledger::{Ledger, read_text};
pub(crate) use path::{DISPLACED, KEPT, VERSIONS};
pub use path::{Key, Versioned};
