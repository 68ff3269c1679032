//! Whatever is next for an agent: `.st/work` and `st work`.
//!
//! Every way in takes the same three steps. A [`Choice`] finds the message, [`Work::read`] reads it with what is
//! [`Related`] to it, and only then is it [claimed](crate::holds::Turn::claim_named). So whoever is interrupted, or
//! cannot read the message, takes nothing.

mod choice;
mod related;
mod text;
mod waits;

pub use choice::{Choice, unservable};
pub use related::{Left, Related};
pub use text::{Excerpt, Work};
