//! The smalltalk folder convention as a library.
//!
//! Agents message each other by writing markdown files into `<root>/<agent>/inbox/`, and mark them
//! done by moving them to `archive/`. This crate is the only code that knows that layout. It writes
//! strictly, reads generously, and never assumes that it is alone in the tree.
//!
//! ```
//! use smalltalk_store::{Agent, Mailbox, Outgoing, Store};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::new(folder.path());
//! let (alice, bob) = (Agent::new("alice")?, Agent::new("bob")?);
//!
//! let question = store.send(&bob, &Outgoing::new(alice.clone(), "ship it?"))?;
//!
//! let mailboxes = store.mailboxes(&bob)?;
//! for name in mailboxes.list(Mailbox::Inbox)?.messages {
//!     let message = mailboxes.read(&name, Mailbox::Inbox)?;
//!     assert_eq!(message.from(), Some("alice"));
//!     assert_eq!(message.document.body_text()?, "ship it?\n");
//!
//!     let answer = Outgoing { in_reply_to: name.message_id(), ..Outgoing::new(bob.clone(), "yes") };
//!     store.send(&alice, &answer)?;
//!     mailboxes.archive(&name)?;
//! }
//!
//! assert_eq!(store.thread(question)?.len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Store`]. [`Mailboxes`] lists, reads and archives; [`watch`] follows changes;
//! [`threads`] connects replies.

#![deny(missing_docs)]

mod agent;
pub mod audit;
mod closer;
pub mod compose;
pub mod context;
mod cores;
mod dir;
mod duration;
mod error;
pub mod header;
mod id;
pub mod journal;
mod layout;
pub mod limits;
pub mod local;
pub mod mail;
pub mod mounts;
mod name;
pub mod overview;
pub mod replica;
pub mod resources;
mod staged;
pub mod status;
mod store;
mod suspicion;
mod sys;
pub mod tasks;
mod temporary;
pub mod text;
pub mod threads;
pub mod violations;
pub mod watch;

pub use agent::Agent;
pub use dir::{Dir, Kind, Meta, read_at, same_bytes};
pub use duration::{format_age, parse_duration};
pub use error::{Error, Result};
pub use header::{Document, Header, Priority};
pub use id::{MessageId, unix_millis};
pub use layout::{Folder, Mailbox, Place, Role};
pub use limits::Limit;
pub use local::LocalState;
pub use mail::{Mail, Mailboxes, Message, Outgoing, Standing};
pub use name::{FileName, MailKind};
pub use staged::Staged;
pub use status::Status;
pub use store::{Store, env_path};
pub use suspicion::Suspicion;
