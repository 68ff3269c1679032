//! Opening mailboxes again and again, for a program that watches the tree.

use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::mailboxes::Known;
use super::{Mailboxes, Standing, Trimmed};
use crate::store::KnownTrims;
use crate::{Agent, Dir, FileName, Mailbox, Meta, Place, Result, Store};

/// A file up to this size is read again each time that it is judged.
const SMALL: u64 = 64 << 10;
const MAX_VERDICTS: usize = 1024;

/// Remembers each archive's trim records, and what came of comparing large files. Clones share that.
#[derive(Clone, Debug)]
pub struct MailboxCache {
    store: Store,
    agents: Arc<Mutex<HashMap<Agent, Arc<Known>>>>,
}

impl Store {
    /// Takes the names of the trim records from `cache`, which the caller keeps up to date.
    #[must_use]
    pub fn with_cache(mut self, cache: &MailboxCache) -> Self {
        self.known_trims = Some(Arc::new(cache.clone()));
        self
    }
}

impl KnownTrims for MailboxCache {
    fn records(&self, agent: &Agent) -> Option<Vec<FileName>> {
        self.open(agent).ok()?.trimmed().records()
    }

    fn forget(&self, place: &Place) {
        self.reset(place);
    }
}

impl MailboxCache {
    /// Knows nothing yet.
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), agents: Arc::default() }
    }

    /// Like [`Store::mailboxes`].
    pub fn open(&self, agent: &Agent) -> Result<Mailboxes> {
        let mailboxes = self.open_quickly(agent)?;
        if let Some(known) = &mailboxes.known {
            let mut trimmed = known.trimmed.lock();
            match &*trimmed {
                Some(trimmed) => _ = mailboxes.trimmed.set(trimmed.clone()),
                None => *trimmed = mailboxes.trimmed_to_keep(),
            }
        }
        Ok(mailboxes)
    }

    /// Opens an agent's mailboxes without reading any trim record, for use with [`Mailboxes::standing_if_quick`].
    pub fn open_quickly(&self, agent: &Agent) -> Result<Mailboxes> {
        let mailboxes = self.store.mailboxes(agent)?;
        let known = mailboxes.archive.as_ref().map(|_| self.agents.lock().entry(agent.clone()).or_default().clone());
        Ok(Mailboxes { known, ..mailboxes })
    }

    /// Forgets what is known of everyone in `place`, when a change makes [their mail stale](crate::watch::Change::stale_mail).
    pub fn reset(&self, place: &Place) {
        drop(self.take(place));
    }

    /// Like [`reset`](Self::reset), and leaves it to the caller where to free that.
    pub fn take(&self, place: &Place) -> Vec<impl Send + use<>> {
        let mut agents = self.agents.lock();
        match place.agent() {
            Some(agent) => agents.remove(agent).into_iter().collect(),
            None => agents.drain().map(|(_, known)| known).collect(),
        }
    }
}

impl Mailboxes {
    /// [What was trimmed](Self::trimmed), if that is at hand.
    pub fn trimmed_if_known(&self) -> Option<&Arc<Trimmed>> {
        if self.archive.is_none() || self.trimmed.get().is_some() {
            return Some(self.trimmed());
        }
        let trimmed = self.known.as_ref()?.trimmed.try_lock()?.clone()?;
        Some(self.trimmed.get_or_init(|| trimmed))
    }

    /// The standing of the regular file that `meta` describes, unless finding it out would mean reading
    /// a large file or the trim records.
    pub fn standing_if_quick(&self, mailbox: Mailbox, name: &FileName, meta: &Meta) -> Option<Standing> {
        let Some(dir) = self.dir(mailbox).filter(|_| name.mail_kind().is_some()) else { return Some(Standing::Absent) };
        let (is_listed, may_be_twin) = (self.trimmed_if_known()?.lists_if_quick(name)?, mailbox == Mailbox::Inbox);
        if let Some(id) = name.family().filter(|_| name.is_attachment()) {
            self.trimmed().lists_if_quick(&id.file_name())?;
        }
        let has_copy = || self.archive.as_ref().is_some_and(|archive| !matches!(archive.stat(name), Ok(None)));
        let is_slow = meta.size > SMALL && (is_listed || may_be_twin && has_copy());
        // Whether a job awaits a trimmed file takes a look at every inbox.
        (!is_slow && (!is_listed || may_be_twin && !has_copy())).then(|| self.judge(dir, name, may_be_twin))
    }

    /// The answer that `read` finds in these files, which it gave before if none has changed.
    pub(super) fn verdict(&self, files: &[Meta], read: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let now = SystemTime::now();
        let is_worth_it = files.iter().all(|meta| meta.size > SMALL && meta.had_settled_by(now));
        let Some(known) = self.known.as_ref().filter(|_| is_worth_it) else { return read() };
        let key: Vec<_> = files.iter().map(Meta::stamp).collect();
        if let Some(verdict) = known.verdicts.lock().get(&key) {
            return Ok(*verdict);
        }
        let verdict = read()?;
        let mut verdicts = known.verdicts.lock();
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(key, verdict);
        Ok(verdict)
    }

    /// Whether the file in `dir` is a copy of something trimmed.
    pub(super) fn is_trimmed(&self, dir: &Dir, name: &FileName) -> bool {
        let Some(Ok(Some(meta))) = self.trimmed().lists(name).then(|| dir.stat_file(name)) else { return false };
        let is_archive = self.archive.as_ref().is_some_and(|archive| archive.path() == dir.path());
        matches!(self.verdict(&[meta], || Ok(self.trimmed().covers(dir, name))), Ok(true))
            && !(is_archive && self.is_awaited(dir, name))
    }
}
