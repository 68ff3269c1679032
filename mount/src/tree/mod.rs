//! What the mount knows of the plain tree, kept true by the watcher.
//!
//! Each question here is answered at once if that takes a moment, and otherwise by slow work.

mod board;
mod gate;
mod inboxes;
mod indexer;
mod kept;
mod queues;
mod retired;
mod served;
mod stalls;
mod twins;
mod work;

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use inboxes::{Inboxes, When};
pub(crate) use indexer::{Indexer, Reindexed};
use kept::Known;
pub(crate) use kept::Messages;
use lru::LruCache;
use queues::Queues;
use smalltalk_store::mail::{MailboxCache, Trimmed};
use smalltalk_store::overview::NewestArchived;
use smalltalk_store::queues::Listed;
use smalltalk_store::watch::{Change, Scope, Watcher};
use smalltalk_store::{Agent, Dir, FileName, Folder, Kind, Mail, Mailbox, Mailboxes, Meta, Place, Result, Store};
use twins::Sweeper;
pub(crate) use twins::Swept;

use crate::model::ViewNode;
use crate::slow::{Attempt, Findings, Memo, Pool};
use crate::sys::Clock;

const MOST_OPEN: NonZero<usize> = NonZero::new(4).unwrap();
/// Open mailboxes are closed at every change too. This covers a root that is replaced with no event.
const OPEN_FOR: Duration = Duration::from_millis(50);

/// Slow work, with all that it needs.
pub(crate) type Slow<T> = Box<dyn FnOnce() -> Result<T> + Send>;

pub(crate) struct Tree {
    pub store: Store,
    pub inboxes: Arc<Inboxes>,
    pub indexer: Arc<Indexer>,
    pub queues: Queues,
    /// Who serves which queue.
    pub listed: Arc<Listed>,
    pub sweeper: Arc<Sweeper>,
    cache: MailboxCache,
    known: Arc<Known>,
    newest: Arc<NewestArchived>,
    watcher: Watcher,
    /// Counts the batches of changes.
    version: u64,
    /// A burst of reads would otherwise spend most of its time opening the same folders.
    open: RefCell<LruCache<Agent, Mailboxes>>,
    open_until: Cell<Option<Instant>>,
    clock: Arc<dyn Clock>,
}

/// Whose mailbox this is, and which.
pub(crate) fn mailbox_at(place: &Place) -> Option<(&Agent, Mailbox)> {
    place.agent().zip(place.folder()?.mailbox())
}

impl Tree {
    pub fn new(store: &Store, is_read_only: bool, clock: Arc<dyn Clock>) -> Result<Self> {
        let cache = MailboxCache::new(store);
        let watcher = Watcher::new(store, Scope::Everything)?;
        let known = Arc::<Known>::default();
        let indexer = Arc::new(Indexer::new(store, cache.clone(), known.clone()));
        Ok(Self {
            store: store.clone(),
            listed: Listed::load(store).into(),
            queues: Queues::new(store, &watcher, indexer.gate.clone())?,
            watcher,
            inboxes: Arc::new(Inboxes::new(cache.clone(), known.clone(), indexer.clone())),
            indexer,
            known,
            sweeper: Arc::new(Sweeper::new(is_read_only, clock.clone())),
            cache,
            newest: Arc::default(),
            version: 1,
            open: RefCell::new(LruCache::new(MOST_OPEN)),
            open_until: Cell::new(None),
            clock,
        })
    }

    pub fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    pub fn watch_again(&mut self) {
        self.watcher.watch_again();
        self.watcher.waker().wake();
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Takes in every change so far, and returns them.
    pub fn catch_up(&mut self, pool: &Arc<Pool>) -> Vec<Change> {
        let changes = self.watcher.drain();
        let mut outdated = Vec::new();
        for change in &changes {
            let known = change.stale_mail().map(|place| (self.cache.take(&place), self.known.take(&place)));
            outdated.extend(known.filter(|(trimmed, inboxes)| !trimmed.is_empty() || !inboxes.is_empty()));
            if let Change::Entry { place, name, .. } = change
                && let Some((agent, _)) = mailbox_at(place)
            {
                self.known.doubt(agent, name);
            }
            self.indexer.note(change);
            if self.indexer.note_retirement(change) {
                self.queues.watch.ask_for_tidy();
            }
            self.queues.note(change);
            Arc::make_mut(&mut self.listed).note(&self.store, change);
            self.newest.note(change);
        }
        if !changes.is_empty() {
            self.version += 1;
            self.open.get_mut().clear();
        }
        if !outdated.is_empty() {
            pool.detach(|| drop(outdated));
        }
        changes
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.open_until.get()
    }

    pub fn tick(&mut self) {
        if self.open_until.get_mut().take_if(|until| *until <= self.clock.monotonic()).is_some() {
            self.open.get_mut().clear();
        }
    }

    /// Only for reading: whatever changes the tree opens its own.
    fn with_mailboxes<T>(&self, agent: &Agent, read: impl FnOnce(&Mailboxes) -> T) -> Result<T> {
        let mut open = self.open.borrow_mut();
        if self.watcher.is_polling() {
            open.clear();
        }
        self.open_until.update(|until| until.or_else(|| Some(self.clock.monotonic() + OPEN_FOR)));
        open.try_get_or_insert(agent.clone(), || self.cache.open_quickly(agent)).map(read)
    }

    /// Opens a place for reading.
    pub fn dir(&self, place: &Place) -> Result<Option<Dir>> {
        let open =
            mailbox_at(place).map(|(agent, mailbox)| self.with_mailboxes(agent, |both| both.dir(mailbox).cloned()));
        open.transpose()?.flatten().map_or_else(|| self.store.dir(place), |dir| Ok(Some(dir)))
    }

    pub fn stat(&self, place: &Place, name: &FileName) -> Result<Option<Meta>> {
        self.dir(place)?.map_or(Ok(None), |dir| dir.stat(name))
    }

    /// Opens a file. With `follows`, mail is followed into the archive.
    pub fn open(&self, place: &Place, name: &FileName, follows: bool) -> Result<Option<(File, Meta)>> {
        match (self.dir(place)?.map_or(Ok(None), |dir| dir.open_listed(name))?, place) {
            (None, Place::Folder(agent, Folder::Inbox)) if follows => {
                self.open(&Place::mailbox(agent, Mailbox::Archive), name, false)
            }
            (opened, _) => Ok(opened),
        }
    }

    /// Whether the file that `meta` describes is a twin or a trimmed copy. With `sweeps`, that deletes it.
    pub fn is_redundant(
        &self,
        findings: &Findings,
        place: &Place,
        name: &FileName,
        meta: &Meta,
        sweeps: bool,
    ) -> Attempt<bool> {
        let Some((agent, mailbox)) = mailbox_at(place).filter(|_| meta.kind == Kind::File) else { return Ok(false) };
        match self.with_mailboxes(agent, |mailboxes| mailboxes.standing_if_quick(mailbox, name, meta))? {
            Some(standing) if !(standing.is_redundant() && sweeps) => return Ok(standing.is_redundant()),
            _ => {}
        }
        let cache = self.cache.clone();
        let sweeper = self.sweeper.clone();
        let agent = agent.clone();
        let own_name = name.clone();
        findings.is_redundant.get((place.clone(), name.clone()), move || {
            let mailboxes = cache.open(&agent)?;
            let is_redundant = mailboxes.is_redundant(mailbox, &own_name);
            if is_redundant && sweeps {
                sweeper.sweep(&mailboxes, mailbox, &own_name);
            }
            Ok(is_redundant)
        })
    }

    /// Whether some bytes were trimmed on every machine under this name.
    pub fn was_trimmed(&self, findings: &Findings, agent: &Agent, name: &FileName) -> Attempt<bool> {
        let known = self.with_mailboxes(agent, |both| both.trimmed_if_known()?.lists_if_quick(name))?;
        let cache = self.cache.clone();
        let agent = agent.clone();
        let name = name.clone();
        known.map_or_else(
            || {
                findings
                    .was_trimmed
                    .get((agent.clone(), name.clone()), move || Ok(cache.open(&agent)?.trimmed().lists(&name)))
            },
            Ok,
        )
    }

    /// Finds what an overview needs of the archives.
    pub fn newest_archived(&self) -> Slow<Vec<Mail>> {
        let newest = self.newest.clone();
        let store = self.store.clone();
        let cache = self.cache.clone();
        Box::new(move || newest.find(&store, &cache))
    }

    /// What `agent`'s trim records list.
    pub fn trimmed(&self, findings: &Findings, agent: &Agent) -> Attempt<Arc<Trimmed>> {
        let known = self.with_mailboxes(agent, |both| both.trimmed_if_known().cloned())?;
        let cache = self.cache.clone();
        let agent = agent.clone();
        known.map_or_else(
            || findings.trim_records.get(agent.clone(), move || Ok(cache.open(&agent)?.trimmed().clone())),
            Ok,
        )
    }

    /// Answers a question about an inbox. `is_quick` says whether it takes no time for that many messages.
    pub fn ask_inbox<T: Clone + Send + Sync + 'static>(
        &self,
        memo: &Memo<ViewNode, T>,
        asker: impl Into<ViewNode>,
        agent: &Agent,
        is_quick: impl FnOnce(usize) -> bool,
        question: impl Fn(&Messages) -> T + Send + 'static,
    ) -> Attempt<T> {
        if let Some(answer) = self
            .inboxes
            .peek(agent, When::Now, |messages| is_quick(messages.len()).then(|| question(messages)))
            .flatten()
        {
            return Ok(answer);
        }
        let inboxes = self.inboxes.clone();
        let agent = agent.clone();
        memo.get(asker.into(), move || Ok(inboxes.read(&agent, question)?))
    }

    /// Lists a place, and sweeps it if it is a mailbox.
    pub fn lister(&self, place: &Place) -> Slow<Vec<(FileName, Kind)>> {
        let store = self.store.clone();
        let cache = self.cache.clone();
        let sweeper = self.sweeper.clone();
        let place = place.clone();
        Box::new(move || {
            let Some((agent, mailbox)) = mailbox_at(&place) else {
                let mut entries = store.dir(&place)?.map_or(Ok(Vec::new()), |dir| dir.entries())?;
                if matches!(place, Place::Agent(_)) {
                    let mailboxes = Mailbox::BOTH.map(|mailbox| mailbox.folder().name());
                    entries.retain(|(name, _)| !mailboxes.contains(name));
                    entries.extend(mailboxes.map(|name| (name, Kind::Folder)));
                }
                return Ok(entries);
            };
            let mailboxes = cache.open(agent)?;
            let listing = mailboxes.list(mailbox)?;
            listing.redundant.iter().for_each(|name| sweeper.sweep(&mailboxes, mailbox, name));
            let mail = listing.messages.into_iter().chain(listing.attachments).map(|name| (name, Kind::File));
            Ok(mail.chain(listing.others).collect())
        })
    }
}
