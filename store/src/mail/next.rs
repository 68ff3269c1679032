//! Taking the oldest message by archiving it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::SystemTime;

use foldhash::HashSet;

use super::{Archived, Mail, Mailboxes, Message, Standing};
use crate::mounts::{CLAIMS_FOLDER, CONTROL_FOLDER, Lookup};
use crate::{Error, FileName, Kind, MailKind, Mailbox, MessageId, Result};

/// What [`Mailboxes::claim_next`] did.
#[derive(Debug, Default)]
pub struct Claim {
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
}

impl Seen {
    fn new() -> Self {
        Self { since: SystemTime::now(), messages: Vec::new(), outside: Vec::new(), attachments: Vec::new() }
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
        super::waiting::by_age(std::iter::from_fn(move || Some(heap.pop()?.0)), outside.into_iter())
    }
}

impl Mailboxes {
    /// Archives the oldest message that can be read and moved, with its attachments. However many
    /// callers race, each message goes to exactly one. Jobs that others have claimed are passed over.
    pub fn claim_next(&self) -> Result<Claim> {
        let (mut offered, mut lost) = (Seen::new(), HashSet::default());
        let oldest = self.store.look_up_names(&Lookup::Oldest(self.agent.clone()));
        oldest.into_iter().flatten().for_each(|name| offered.add(name));
        if let claim @ Claim { message: Some(_), .. } = self.take_first(offered, &mut lost) {
            return Ok(claim);
        }
        loop {
            let (mut listed, lost_before) = (Seen::new(), lost.len());
            if let Some(inbox) = &self.inbox {
                inbox.for_each(|name, kind| {
                    if kind == Kind::File {
                        listed.add(name)
                    }
                })?;
            }
            let claim = self.take_first(listed, &mut lost);
            // Mail may have come while others took all that was listed.
            if claim.message.is_some() || lost.len() == lost_before {
                return Ok(claim);
            }
        }
    }

    /// Adds to `lost` what someone else took first.
    fn take_first(&self, mut seen: Seen, lost: &mut HashSet<FileName>) -> Claim {
        let mut claim = Claim::default();
        for name in seen.take_oldest_first(self) {
            let is_attached = |file: &&FileName| file.family() == name.message_id();
            let attachments: Vec<_> = seen.attachments.iter().filter(is_attached).cloned().collect();
            match self.take(&name, &attachments) {
                Ok(Some(message)) => {
                    // Attachments come first, but a listing made while the family arrived may have the message alone.
                    let is_complete = message.document.meta().had_settled_by(seen.since);
                    let files = if is_complete { Ok(attachments) } else { self.attachments(Mailbox::Inbox, &name) };
                    self.bring(files, &mut claim);
                    return Claim { message: Some(message), ..claim };
                }
                Ok(None) | Err(Error::NotFound(_)) => _ = lost.insert(name),
                Err(Error::Held(..)) => {}
                Err(_) if self.is_claimed_at_mount(&name) => {}
                Err(refusal @ Error::Owned(_)) => return Claim { problems: vec![refusal], ..claim },
                Err(problem) => claim.problems.push(problem),
            }
        }
        claim
    }

    fn is_claimed_at_mount(&self, name: &FileName) -> bool {
        let claims = self.store.root().join(CONTROL_FOLDER).join(CLAIMS_FOLDER);
        self.store.is_through_mount() && claims.join(self.agent.as_str()).join(name).exists()
    }

    /// Opened first, so that a message is never claimed by someone who cannot read it.
    fn take(&self, name: &FileName, attachments: &[FileName]) -> Result<Option<Message>> {
        for file in attachments.iter().chain([name]) {
            match self.standing(Mailbox::Inbox, file)? {
                Standing::Divergent => return Err(Error::Conflict(file.clone())),
                standing if standing.is_redundant() => {
                    let _ = self.discard(Mailbox::Inbox, file);
                    if file == name {
                        return Ok(None);
                    }
                }
                _ => {}
            }
        }
        let Some(message) = self.open(Mailbox::Inbox, name)? else { return Ok(None) };
        let is_ours = self.archive(name)? == Archived::Moved;
        Ok(is_ours.then_some(Message { mail: Mail { mailbox: Mailbox::Archive, ..message.mail }, ..message }))
    }

    fn bring(&self, attachments: Result<Vec<FileName>>, claim: &mut Claim) {
        let mut files = attachments.map_err(|problem| claim.problems.push(problem)).unwrap_or_default();
        files.sort_unstable();
        for file in files {
            match self.archive(&file) {
                Ok(_) => claim.attachments.push(file),
                // It was a copy of something trimmed.
                Err(Error::NotFound(_)) => {}
                Err(problem) => claim.problems.push(problem),
            }
        }
    }
}
