//! What happens in watched folders.

pub use super::back_end::events::{Queue, REPORTS_EVERY_CLOSE};

/// Stands for a watched folder, wherever it is moved.
pub type WatchId = i32;

/// What the system reports.
pub enum Report<'a> {
    /// Some events were lost.
    Overflow,
    /// The watched folder is gone, and its watch with it.
    Gone(WatchId),
    #[allow(dead_code, reason = "the portable back end watches paths, so to it a moved folder is gone")]
    Moved(WatchId),
    /// The watched folder's own mode or times changed.
    Touched(WatchId),
    Entry {
        watch: WatchId,
        name: &'a [u8],
        is_folder: bool,
        action: Action,
    },
}

/// What was done to an entry of a watched folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Created,
    MovedIn,
    Removed,
    Written,
    Closed,
    Touched,
}
