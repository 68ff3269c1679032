//! Mail: sending, listing, reading, archiving and sweeping it.

mod archive;
mod mailboxes;
mod read;
mod send;
mod sweep;
mod trimmed;

pub use archive::Archived;
pub use mailboxes::{Listing, Mailboxes, Standing};
pub use read::{Mail, Message, OUTSIDE};
pub use send::{Attachment, Outgoing};
pub use sweep::Sweep;
pub use trimmed::{Trimmed, is_trim_record};
