//! When an agent is woken, and for what: its mail, a ready job, or a job that it holds and has left lying.
//!
//! The rules are here once, for every harness. A hook or a waiter asks [`Wakes::tell`], and only words the
//! [`News`]. [`Store::wake_troubles`](crate::Store::wake_troubles) applies the same rules to the same records, so news
//! that nobody tells shows even if every waker has died.

mod brake;
mod look;
mod mail;
mod plan;
mod record;
mod rest;
mod tell;
mod troubles;
mod turns;
mod watch;
mod work;

pub use brake::Limit as BrakeLimit;
pub use plan::{Moment, News};
pub use record::{Launched, TurnEnd, Wakes};
pub use tell::Outlook;
pub use troubles::{Trouble, TroubleKind, Troubles};
pub use watch::WakeWatch;
pub use work::Work;
