//! Mail: listing, reading, archiving and sweeping it.

mod archive;
mod cache;
mod envelope;
mod facts;
mod family;
mod mailboxes;
mod read;
mod reference;
mod reply;
mod search;
mod slips;
mod sweep;
mod trim;
mod trim_records;
mod trimmed;
mod waiting;
mod walk;

pub use crate::Mail;
pub use archive::Archived;
pub use cache::MailboxCache;
pub use envelope::{Envelope, Located};
pub use family::ArchivedFamily;
pub(crate) use mailboxes::SMALL_FOLDER;
pub use mailboxes::{Listing, Mailboxes, Standing};
pub use read::{Message, OUTSIDE};
pub use reference::Reference;
pub use search::{Found, Query};
pub use sweep::Sweep;
pub use trim::{Retention, Selection};
pub use trimmed::Trimmed;
pub(crate) use trimmed::{Hash, hash_file};
pub use waiting::Waiting;
pub(crate) use waiting::by_age;
