//! Taking the oldest message by archiving it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::Client;
use super::archive::Archiver;
use crate::mail::{Archived, by_age};
use crate::{Agent, Error, FileName, Kind, Mail, MailKind, Mailbox, Mailboxes, Message, MessageId, Result, Standing};

/// What [`Client::next`] did.
#[derive(Debug, Default)]
pub struct Next {
    /// The message that this caller alone has won, now in the archive.
    pub message: Option<Message>,
    /// Its attachments that were archived with it.
    pub attachments: Vec<FileName>,
    /// Why older messages were passed over, or attachments left behind.
    pub problems: Vec<Error>,
}

/// Mail that was seen in the inbox. None is sorted or judged before its turn, as the first will nearly always do.
struct Seen {
    since: SystemTime,
    messages: Vec<Reverse<MessageId>>,
    outside: Vec<FileName>,
    attachments: Vec<FileName>,
    /// It is found when the first job is met that is held back.
    held_back: Option<HashSet<FileName>>,
}

impl Seen {
    fn new() -> Self {
        Self {
            since: SystemTime::now(),
            messages: Vec::new(),
            outside: Vec::new(),
            attachments: Vec::new(),
            held_back: None,
        }
    }

    fn add(&mut self, name: FileName) {
        match name.mail_kind() {
            Some(MailKind::Message(id)) => self.messages.push(Reverse(id)),
            Some(MailKind::Outside) => self.outside.push(name),
            Some(MailKind::Attachment(_)) => self.attachments.push(name),
            None => {}
        }
    }

    fn take_oldest_first(&mut self, mailboxes: &Mailboxes) -> impl Iterator<Item = FileName> + use<> {
        let mut heap = BinaryHeap::from(std::mem::take(&mut self.messages));
        let mut outside: Vec<_> =
            self.outside.drain(..).map(|name| (mailboxes.millis(Mailbox::Inbox, &name), name)).collect();
        outside.sort_unstable();
        by_age(std::iter::from_fn(move || Some(heap.pop()?.0)), outside.into_iter())
    }
}

fn names_of(ids: &[Reverse<MessageId>]) -> Vec<FileName> {
    ids.iter().map(|id| id.0.file_name()).collect()
}

impl Client {
    /// Archives the oldest message that can be read and moved, with its attachments. However many
    /// callers race, each message goes to exactly one. Jobs that are claimed or held back are passed over.
    pub fn next(&self, owner: &Agent) -> Result<Next> {
        let archiver = self.archiver(&self.store, owner, None)?;
        // The archiver would take what the owner has picked up, and through a mount the caller's own jobs too.
        let is_others = self.actor().ok().flatten().is_some_and(|actor| actor != *owner);
        let claimed = if is_others { self.store.holders_in(owner) } else { self.store.takers_in(owner) };
        let mut offered = Seen::new();
        let mut lost = HashSet::default();
        self.store.hinted_oldest(owner).into_iter().for_each(|name| offered.add(name));
        if let next @ Next { message: Some(_), .. } = archiver.take_first(offered, &claimed, &mut lost) {
            return Ok(next);
        }
        loop {
            let mut listed = Seen::new();
            let lost_before = lost.len();
            if let Some(inbox) = archiver.mailboxes.dir(Mailbox::Inbox) {
                inbox.for_each(|name, kind| {
                    if kind == Kind::File {
                        listed.add(name)
                    }
                })?;
            }
            if self.is_through_mount() {
                listed.held_back = Some(archiver.held_back(&names_of(&listed.messages))?);
            }
            let next = archiver.take_first(listed, &claimed, &mut lost);
            // Mail may have come while others took all that was listed.
            if next.message.is_some() || lost.len() == lost_before {
                return Ok(next);
            }
        }
    }
}

impl Archiver<'_> {
    /// Adds to `lost` what someone else took first.
    fn take_first(&self, mut seen: Seen, claimed: &HashMap<FileName, Agent>, lost: &mut HashSet<FileName>) -> Next {
        let mut next = Next::default();
        let ids = seen.messages.clone();
        for name in seen.take_oldest_first(&self.mailboxes).filter(|name| !claimed.contains_key(name)) {
            if seen.held_back.as_ref().is_some_and(|held| held.contains(&name)) {
                continue;
            }
            let is_attached = |file: &&FileName| file.family() == name.message_id();
            let attachments: Vec<_> = seen.attachments.iter().filter(is_attached).cloned().collect();
            match self.take(&name, &attachments) {
                Ok(Some(message)) => {
                    // Attachments come first, but a listing made while the family arrived may have the message alone.
                    let is_complete = message.document.meta().had_settled_by(seen.since);
                    let files =
                        if is_complete { Ok(attachments) } else { self.mailboxes.attachments(Mailbox::Inbox, &name) };
                    self.bring(files, &mut next);
                    return Next { message: Some(message), ..next };
                }
                Ok(None) | Err(Error::NotFound(_)) => _ = lost.insert(name),
                Err(Error::Held(..)) => {}
                Err(Error::HeldBack(_)) if seen.held_back.is_some() => {}
                Err(Error::HeldBack(_)) => seen.held_back = Some(self.held_back(&names_of(&ids)).unwrap_or_default()),
                Err(refusal @ Error::Owned(_)) => return Next { problems: vec![refusal], ..next },
                Err(problem) => next.problems.push(problem),
            }
        }
        next
    }

    /// Opened first, so that a message is never taken by someone who cannot read it.
    fn take(&self, name: &FileName, attachments: &[FileName]) -> Result<Option<Message>> {
        for file in attachments.iter().chain([name]) {
            match self.mailboxes.standing(Mailbox::Inbox, file)? {
                Standing::Divergent => return Err(Error::Conflict(file.clone())),
                standing if standing.is_redundant() => {
                    let _ = self.mailboxes.discard(Mailbox::Inbox, file);
                    if file == name {
                        return Ok(None);
                    }
                }
                _ => {}
            }
        }
        let Some(message) = self.mailboxes.open(Mailbox::Inbox, name)? else { return Ok(None) };
        let is_ours = self.archive(name)? == Archived::Moved;
        Ok(is_ours.then_some(Message { mail: Mail { mailbox: Mailbox::Archive, ..message.mail }, ..message }))
    }

    fn bring(&self, attachments: Result<Vec<FileName>>, next: &mut Next) {
        let mut files = attachments.map_err(|problem| next.problems.push(problem)).unwrap_or_default();
        files.sort_unstable();
        for file in files {
            match self.archive(&file) {
                Ok(_) => next.attachments.push(file),
                // It was a copy of something trimmed.
                Err(Error::NotFound(_)) => {}
                Err(problem) => next.problems.push(problem),
            }
        }
    }
}
