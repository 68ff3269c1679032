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
//! [`threads`] connects replies. A [`Client`] adds who acts, and keeps the rules of claims and desks.

#![deny(missing_docs)]

pub mod activity;
pub mod audit;
mod cache;
pub mod claims;
pub mod client;
pub mod compose;
pub mod context;
mod dir;
mod environment;
pub mod gate;
pub mod header;
pub mod holds;
pub mod homes;
pub mod jobs;
pub mod journal;
pub mod local;
mod lookup;
pub mod mail;
mod model;
pub mod mounts;
pub mod needs;
pub mod overview;
pub mod plan;
pub mod publish;
pub mod queues;
pub mod records;
pub mod replica;
pub mod resources;
pub mod retirement;
pub mod rows;
mod send;
mod staged;
pub mod status;
mod store;
mod suspicion;
mod sys;
pub mod tasks;
pub mod teams;
pub mod text;
pub mod threads;
pub mod versions;
pub mod violations;
mod waits;
pub mod wakes;
pub mod watch;
pub mod work;

pub use client::Client;
pub use dir::{Dir, Kind, Meta, read_at, same_bytes};
pub use environment::env_path;
pub use header::{Document, Header, Priority};
pub use local::LocalState;
pub use mail::{Mailboxes, Message, Standing};
pub use model::agent::{Agent, nearest};
pub use model::day::Day;
pub use model::duration::{format_age, parse_duration};
pub use model::error::{Error, Result};
pub use model::hold::Hold;
pub use model::id::{MessageId, unix_millis};
pub use model::layout::{Folder, Mail, Mailbox, Place, Role};
pub use model::limits::{self, Limit};
pub use model::name::{FileName, MailKind};
pub use records::Machine;
pub use send::{Body, Outgoing};
pub use staged::Staged;
pub use status::Status;
pub use store::Store;
pub use suspicion::Suspicion;
