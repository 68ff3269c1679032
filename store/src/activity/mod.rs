//! What each agent on this machine is doing, as its hooks tell it.
//!
//! An agent has one small record in local state, which is replaced whole. Whether the agent is gone, and whether its
//! record may be stale, is worked out by whoever reads it, so nobody has to be alive to write either.
//! Some turns end with no event, so an activity is for showing, and must never hold back a notice.

mod progress;
mod record;
mod shown;

pub use progress::{Detail, Dialog, Doing, Progress, Terminal};
pub use shown::{Activity, STALE_AFTER};
