//! Mail: sending, listing, reading, archiving and sweeping it.

mod archive;
mod body;
mod cache;
mod envelope;
mod family;
mod mailboxes;
mod mailing;
mod read;
mod reference;
mod reply;
mod search;
mod send;
mod sweep;
mod trim;
mod trimmed;
mod waiting;
mod walk;

pub use crate::Mail;
pub use archive::Archived;
pub use body::Body;
pub use cache::MailboxCache;
pub use envelope::{Envelope, Located};
pub use family::ArchivedFamily;
pub(crate) use mailboxes::SMALL_FOLDER;
pub use mailboxes::{Listing, Mailboxes, Standing};
pub use mailing::Mailing;
pub use read::{Message, OUTSIDE};
pub use reference::Reference;
pub use search::{Found, Query};
pub use send::{Attachment, Outgoing};
pub use sweep::Sweep;
pub use trim::{Retention, Selection};
pub use trimmed::Trimmed;
pub(crate) use trimmed::{Hash, hash_file};
pub use waiting::Waiting;
pub(crate) use waiting::by_age;
