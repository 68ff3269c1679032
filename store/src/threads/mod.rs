//! Threads: the messages that `in-reply-to` and `copy-of` connect, across every agent's mailboxes.

mod backlog;
mod cache;
mod excerpt;
mod forest;
mod held_back;
mod index;
mod newest;
mod one_thread;
mod scan;
mod slugs;
mod summary;
mod transcript;

pub use backlog::Backlog;
pub use excerpt::Excerpt;
pub(crate) use index::scan_last_sent;
pub use index::{Index, LastSent, Member, Update};
pub(crate) use one_thread::scan_thread;
pub use transcript::Transcript;

use crate::header::ThreadFields;
use crate::{Error, MessageId, Result, Store};

/// One message of a thread, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadEntry {
    /// Which message, where, and how deep.
    pub member: Member,
    /// Its `from` text.
    pub from: Option<String>,
    /// Its subject.
    pub subject: Option<String>,
    /// The message that it answers, which may be missing.
    pub parent: Option<MessageId>,
}

impl Store {
    /// The thread of message `id`, depth first with replies in name order.
    ///
    /// Each header is read at most once.
    pub fn thread(&self, id: MessageId) -> Result<Vec<ThreadEntry>> {
        let members = self.thread_members(id)?;
        if !members.iter().any(|(member, _)| member.id == id) {
            return Err(Error::NotFound(id.file_name()));
        }
        let entries = members.into_iter().map(|(member, fields)| {
            let read = || self.open(&member.mail).ok()??.header().map(ThreadFields::from);
            let ThreadFields { from, subject, parent } = fields.or_else(read).unwrap_or_default();
            let [from, subject] = [from, subject].map(|text| (!text.is_empty()).then(|| text.into()));
            ThreadEntry { member, from, subject, parent }
        });
        Ok(entries.collect())
    }
}
