//! What a trim record may not take yet, because an open job here waits for it. The machine that trimmed may not have
//! known of that job.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::Mailboxes;
use crate::header::{Document, Header};
use crate::plan::Marker;
use crate::{Dir, FileName, Mailbox, MessageId, Result, Store};

/// A sweep asks about every file that it deletes, and one look at the inboxes serves it for this long.
const FRESH: Duration = Duration::from_secs(1);

impl Mailboxes {
    /// Whether the mail `name` in `dir` is something that an open job waits for, or a reply to that, or is attached
    /// to either. If that cannot be found out, it is.
    pub fn is_awaited(&self, dir: &Dir, name: &FileName) -> bool {
        let Some(id) = name.family() else { return false };
        let Some(awaited) = self.awaited() else { return true };
        let parent = || header(dir, id)?.in_reply_to();
        awaited.contains(&id) || !awaited.is_empty() && parent().is_some_and(|parent| awaited.contains(&parent))
    }

    /// Like [`is_awaited`](Self::is_awaited), by the name alone.
    pub(crate) fn may_be_awaited(&self, name: &FileName) -> bool {
        name.family().is_some_and(|id| self.awaited().is_none_or(|awaited| awaited.iter().any(|job| *job <= id)))
    }

    /// Archives a trimmed inbox copy that is awaited, since the record shows that it was dealt with. Says whether it did.
    pub(super) fn keep_awaited(&self, name: &FileName) -> Result<bool> {
        let (Some(inbox), Some(archive)) = (&self.inbox, &self.archive) else { return Ok(false) };
        if archive.stat(name)?.is_some() || !self.is_awaited(inbox, name) {
            return Ok(false);
        }
        // Without its marker, a failed job could pass for done.
        let marker = name.message_id().map(|id| Marker::Failed.file_name(id));
        if marker.is_some_and(|marker| self.trimmed().lists(&marker) && !matches!(archive.stat(&marker), Ok(Some(_)))) {
            return Ok(false);
        }
        inbox.rename_new(name, archive, name).map(|()| true)
    }

    fn awaited(&self) -> Option<Arc<HashSet<MessageId>>> {
        let mut known = self.trimmed().awaited.lock();
        if known.as_ref().is_none_or(|(until, _)| *until < Instant::now()) {
            let start = Instant::now();
            let awaited = self.store.find_awaited().ok()?;
            *known = Some((Instant::now() + FRESH.max(10 * start.elapsed()), awaited.into()));
        }
        known.as_ref().map(|(_, awaited)| awaited.clone())
    }

    fn named_by_open_jobs(&self) -> Result<Vec<MessageId>> {
        let Some(inbox) = &self.inbox else { return Ok(Vec::new()) };
        let is_open = |name: &FileName| !self.holds(Mailbox::Archive, name) && !self.trimmed().lists(name);
        let jobs = self.dependents(&inbox.files()?)?.into_iter().filter(|id| is_open(&id.file_name()));
        let words = jobs.filter_map(|id| header(inbox, id)).flat_map(|header| header.after());
        Ok(words.filter_map(|word| MessageId::from_reference(&word)).collect())
    }

    /// The later jobs in the archive that have the sender and the name of one of `jobs` that failed.
    fn retries_of(&self, jobs: &HashSet<MessageId>) -> Result<Vec<MessageId>> {
        let Some(archive) = &self.archive else { return Ok(Vec::new()) };
        let key = |id| header(archive, id).and_then(|header| Some((header.sender()?, header.job()?.to_owned())));
        let failed = jobs.iter().filter(|id| self.holds(Mailbox::Archive, &Marker::Failed.file_name(**id)));
        let failed: Vec<_> = failed.filter_map(|id| Some((*id, key(*id)?))).collect();
        let Some(first) = failed.iter().map(|(id, _)| *id).min() else { return Ok(Vec::new()) };
        let later = archive.files()?.into_iter().filter_map(|name| name.message_id()).filter(|id| *id > first);
        Ok(later.filter(|id| key(*id).is_some_and(|own| failed.iter().any(|(_, other)| *other == own))).collect())
    }
}

impl Store {
    fn find_awaited(&self) -> Result<HashSet<MessageId>> {
        let agents = self.agent_folders()?;
        let gather = |find: &dyn Fn(Mailboxes) -> Result<Vec<MessageId>>| {
            let mut found = HashSet::default();
            for agent in &agents {
                match self.mailboxes(agent).and_then(find) {
                    Err(error) if error.is_shortage() => return Err(error),
                    // No job in a folder that cannot be read is handed out here.
                    ids => found.extend(ids.unwrap_or_default()),
                }
            }
            Ok(found)
        };
        let mut awaited = gather(&|mailboxes| mailboxes.named_by_open_jobs())?;
        if !awaited.is_empty() {
            let retries = gather(&|mailboxes| mailboxes.retries_of(&awaited))?;
            awaited.extend(retries);
        }
        Ok(awaited)
    }
}

fn header(dir: &Dir, id: MessageId) -> Option<Header> {
    Document::open(dir, &id.file_name()).ok()??.header().cloned()
}
