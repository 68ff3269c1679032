//! Making whole a file that travelled while a program was still writing it in place.
//!
//! A *half* is a copy that is the start of another. Whoever archived one has not seen the whole, so that is delivered
//! again, under a name that follows from the first. Every machine that notices then writes the same file.

use std::fmt;
use std::io::Read;

use sha2::{Digest, Sha256};

use super::{Mail, Mailboxes};
use crate::plan::Marker;
use crate::text::clip;
use crate::{Dir, FileName, Mailbox, MessageId, Place, Result, Staged, same_bytes};

/// A half that was made whole.
#[derive(Clone, Debug)]
pub struct Mended {
    /// The half.
    pub mail: Mail,
    /// The name under which its message was delivered again, if this did that.
    pub again: Option<FileName>,
}

impl fmt::Display for Mended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was cut short, and is whole now", self.mail)?;
        self.again.iter().try_for_each(|name| write!(f, "; it had been archived, so it is delivered again as {name}"))
    }
}

/// A file's folder and name.
type Source<'a> = (&'a Dir, FileName);

impl Mailboxes {
    /// The mailboxes whose file `name` is only the start of a copy in `others`.
    pub fn halves(&self, name: &FileName, others: &[&Self]) -> Result<Vec<Mailbox>> {
        let mut halves = Vec::new();
        for mailbox in Mailbox::BOTH {
            halves.extend(self.longer_copy(mailbox, name, others)?.map(|_| mailbox));
        }
        Ok(halves)
    }

    /// Whether the reader is done with this copy, as far as these mailboxes tell.
    pub fn was_dealt_with(&self, mailbox: Mailbox, name: &FileName) -> bool {
        // Archiving a message alone leaves its attachments in the inbox.
        self.holds(Mailbox::Archive, &message_of(name))
            && (mailbox == Mailbox::Archive || !self.holds(Mailbox::Archive, name))
    }

    /// Makes whole each half called `name`, from the other mailbox or from a peer's `copies`.
    pub fn mend(&self, name: &FileName, copies: Option<&Self>) -> Result<Vec<Mended>> {
        let others: Vec<_> = copies.into_iter().chain([self]).collect();
        let mut mended = Vec::new();
        for mailbox in self.halves(name, &others)? {
            // This comes first, since nothing would tell of it once the half is gone.
            let again = if self.was_dealt_with(mailbox, name) { self.deliver_again(name, copies)? } else { None };
            self.complete(mailbox, name, &others)?;
            mended.push(Mended { mail: Mail { agent: self.agent.clone(), mailbox, name: name.clone() }, again });
        }
        Ok(mended)
    }

    /// Replaces a half with the longest copy in `others` that it is the start of.
    pub fn complete(&self, mailbox: Mailbox, name: &FileName, others: &[&Self]) -> Result<()> {
        match self.dir(mailbox).zip(self.longer_copy(mailbox, name, others)?) {
            Some((dir, whole)) => self.replace_half(dir, name, &(whole, name.clone())),
            None => Ok(()),
        }
    }

    /// Delivers the message of the file `name` again with its attachments, unless that has been done. Returns the
    /// message's new name if it is new here.
    pub fn deliver_again(&self, name: &FileName, copies: Option<&Self>) -> Result<Option<FileName>> {
        let message = message_of(name);
        let others: Vec<_> = copies.into_iter().chain([self]).collect();
        let mut names =
            [self.attachments(Mailbox::Inbox, &message)?, self.attachments(Mailbox::Archive, &message)?].concat();
        // How the half ended says nothing of the whole.
        names.retain(|name| Marker::of(name).is_none());
        names.sort_unstable();
        names.dedup();
        names.push(message.clone());
        let mut family = Vec::new();
        for name in names {
            let Some(mailbox) = Mailbox::BOTH.into_iter().find(|mailbox| self.holds(*mailbox, &name)) else { continue };
            let whole = self.longer_copy(mailbox, &name, &others)?.or(self.dir(mailbox));
            family.extend(whole.map(|dir| (dir, name)));
        }
        self.deliver_after(&message, &family)
    }

    fn deliver_after(&self, earlier: &FileName, family: &[Source<'_>]) -> Result<Option<FileName>> {
        let message = next_name(earlier)?;
        let renamed = |name| message.message_id().map_or_else(|| message.clone(), |id| id.in_place_of_own(name));
        let mut halves = Vec::new();
        for (source, mailbox) in family.iter().flat_map(|source| Mailbox::BOTH.map(|mailbox| (source, mailbox))) {
            let name = renamed(&source.1);
            if let Some(dir) = self.dir(mailbox)
                && is_start_of(&(dir, name.clone()), source)?
            {
                halves.push((dir, mailbox, name, source));
            }
        }
        // The file may have been still unfinished when it was last delivered again.
        let is_due_again = halves.iter().any(|(_, mailbox, name, _)| self.was_dealt_with(*mailbox, name));
        let later = if is_due_again { self.deliver_after(&message, family)? } else { None };
        halves.iter().try_for_each(|(dir, _, name, source)| self.replace_half(dir, name, source))?;
        if Mailbox::BOTH.iter().any(|mailbox| self.holds(*mailbox, &message)) || self.trimmed().lists(&message) {
            return Ok(later);
        }
        let inbox = self.store.make_dir(&Place::mailbox(&self.agent, Mailbox::Inbox))?;
        for source in family {
            self.stage_copy(&inbox, source)?.map(|mut copy| copy.publish(&renamed(&source.1))).transpose()?;
        }
        self.store.sync_dir(&inbox)?;
        Ok(Some(message))
    }

    fn longer_copy<'a>(&'a self, mailbox: Mailbox, name: &FileName, others: &[&'a Self]) -> Result<Option<&'a Dir>> {
        let mut longest = None;
        for dir in others.iter().flat_map(|other| Mailbox::BOTH.map(|mailbox| other.dir(mailbox))).flatten() {
            if let Some(shorter) = longest.or(self.dir(mailbox))
                && is_start_of(&(shorter, name.clone()), &(dir, name.clone()))?
            {
                longest = Some(dir);
            }
        }
        Ok(longest)
    }

    fn replace_half(&self, dir: &Dir, name: &FileName, whole: &Source<'_>) -> Result<()> {
        self.stage_copy(dir, whole)?.map_or(Ok(()), |copy| self.store.replace_with(copy, name))
    }

    fn stage_copy(&self, dir: &Dir, (from, name): &Source<'_>) -> Result<Option<Staged>> {
        let Some((file, meta)) = from.open_file(name)? else { return Ok(None) };
        let copy = Staged::new(dir)?;
        copy.fill_from(&file, &meta).map_err(|cause| dir.error("write", name, cause))?;
        self.store.sync_staged(&copy)?;
        Ok(Some(copy))
    }
}

fn message_of(name: &FileName) -> FileName {
    name.family().map_or_else(|| name.clone(), MessageId::file_name)
}

/// It does not depend on the bytes, of which two machines may have different amounts. It sorts just after `message`,
/// so a job's name comes to mean the new one.
fn next_name(message: &FileName) -> Result<FileName> {
    let digest = Sha256::digest(message.as_bytes());
    let counter = u32::from_be_bytes(std::array::from_fn(|at| digest[at]));
    match message.message_id() {
        Some(id) => Ok(MessageId::from_counter(id.millis().saturating_add(1), counter).file_name()),
        // Under an id, whatever sender an outside message claims would come to be believed.
        None => {
            let stem = String::from_utf8_lossy(message.markdown_stem().unwrap_or_default());
            FileName::new(format!("{}-again-{counter:08x}.md", clip(&stem, 200)))
        }
    }
}

/// Whether both files exist, and the first is the start of the second and shorter.
fn is_start_of((dir, name): &Source<'_>, (other_dir, other_name): &Source<'_>) -> Result<bool> {
    let (Some((start, short)), Some((whole, long))) = (dir.open_file(name)?, other_dir.open_file(other_name)?) else {
        return Ok(false);
    };
    let compare = || same_bytes(start, whole.take(short.size)).map_err(|cause| dir.error("compare", name, cause));
    Ok(short.size < long.size && compare()?)
}
