//! `st message`.

mod archive;
mod claim;
mod ls;
mod next;
mod read;
mod reply;
mod search;
mod send;
mod sent;
mod target;
mod thread;
mod trim;

use serde::Serialize;
use smalltalk_store::mail::Envelope;
use smalltalk_store::{Agent, Mail, Mailbox, Store};

super::group! {
    /// Send a message
    Send(send::Args),
    /// Answer a message
    Reply(reply::Args),
    /// List an inbox or an archive
    Ls(ls::Args),
    /// Print a message, without archiving it
    Read(read::Args),
    /// Take the oldest message by archiving it, then print it
    Next(next::Args),
    /// Claim a job from a shared inbox until you archive it, and print its name
    Claim(claim::Claim),
    /// Start the time of your claim afresh
    Renew(claim::Renew),
    /// Give a claimed job back
    Release(claim::Release),
    /// List the claimed jobs and their holders
    Claims(claim::Claims),
    /// Move a message from the inbox to the archive
    Archive(archive::Args),
    /// List the conversation that a message is part of
    Thread(thread::Args),
    /// List what an agent has sent, wherever it is now
    Sent(sent::Args),
    /// Search every inbox and archive
    Search(search::Args),
}

/// An item of `ls --json`, with the recipient and the folder as `read --json` names them.
#[derive(Serialize)]
pub struct Placed<'a> {
    #[serde(flatten)]
    pub envelope: Envelope,
    pub identity: &'a Agent,
    pub folder: Mailbox,
}

impl<'a> Placed<'a> {
    pub fn of(store: &Store, mail: &'a Mail) -> Self {
        Self { envelope: store.envelope(mail), identity: &mail.agent, folder: mail.mailbox }
    }
}
