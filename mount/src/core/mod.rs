//! The filesystem itself, which knows no kernel, no threads and no clock but the ones it is given.
//!
//! Each request is a method of [`Core`]. One that may depend on something still under way is first
//! put to [`Core::hold`], and made only when that wait is over.

mod attributes;
mod changes;
mod closing;
mod drafting;
mod folders;
mod handles;
mod listing;
mod lookup;
mod namespace;
mod opening;
mod read_ahead;
mod reading;
mod rename;
mod waiting;
mod words;
mod writing;

use std::sync::Arc;
use std::sync::mpsc;
use std::time::{Instant, SystemTime};

pub use attributes::{Attributes, Changes, Shape, Stat};
use foldhash::{HashMap, HashSet};
pub use handles::HandleId;
use handles::Handles;
pub use listing::Listed;
use lru::LruCache;
pub use opening::{Caching, OpenMode, Opened};
pub use rename::RenameMode;
use rustix::io::Errno;
use smalltalk_store::violations::Kind;
use smalltalk_store::watch::{Bell, Scope, Watcher};
use smalltalk_store::{Agent, FileName, Mailboxes, Store};
pub use waiting::{About, Wait};

use crate::auditor::Auditor;
use crate::caller::{Caller, Identities};
use crate::drafts::courier::Courier;
use crate::drafts::spool::Spool;
use crate::drafts::undelivered::Shelf;
use crate::drafts::{Drafts, recovery};
use crate::inboxes::Inboxes;
use crate::indexer::{Indexer, Ticket};
use crate::inodes::Inodes;
use crate::node::Node;
use crate::options::Options;
use crate::policy::{Breach, Op, Paths, Policy};
use crate::recent::Recent;
use crate::reporter::{Event, Reporter};
use crate::views::{Sources, Surveyor, Transcripts};
use crate::world::{Clock, Ino, Kernel, Processes};

/// A request's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault(pub Errno);

/// A request's result.
pub type Reply<T> = Result<T, Fault>;

/// An inode whose node is gone. On this the kernel looks the name up again.
const STALE: Fault = Fault(Errno::STALE);
const NOT_FOUND: Fault = Fault(Errno::NOENT);

impl From<smalltalk_store::Error> for Fault {
    fn from(error: smalltalk_store::Error) -> Self {
        tracing::debug!(%error);
        Self(error.errno())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self(errno)
    }
}

/// One mount's state.
pub struct Core {
    options: Options,
    sources: Sources,
    identities: Arc<Identities>,
    kernel: Option<Box<dyn Kernel>>,
    inodes: Inodes,
    handles: Handles,
    read_ahead: read_ahead::ReadAhead,
    drafts: Drafts,
    open_mailboxes: LruCache<Agent, Mailboxes>,
    courier: Arc<Courier>,
    auditor: Option<Auditor>,
    /// The inbox twins that were swept a moment ago, and until when each still reads.
    swept: HashMap<(Agent, FileName), Instant>,
    /// Inodes whose attributes are to be invalidated once more; see `changes`.
    to_repeat: HashSet<Ino>,
    /// Counts the changes to the plain tree.
    version: u64,
    indexed: Ticket,
    last_journal_time: u64,
    next_tick: Option<Instant>,
    /// Whether something has happened that a [`Wait`] may have been waiting for.
    is_stirred: bool,
    has_unlocked_drafts: bool,
    waits_ended_until: Option<Instant>,
    has_ended: bool,
    started: SystemTime,
}

impl Core {
    /// Starts watching `store`, and deals with the drafts of mounts that died.
    pub fn new(
        store: Store,
        options: Options,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> smalltalk_store::Result<Self> {
        let state = store.local_state()?;
        let (spool, dead_spools) = Spool::start(&state)?;
        let (news, news_for_auditor) = mpsc::channel();
        let reporter = Arc::new(Reporter::new(&state, news, clock.clone(), processes.clone()));
        let shelf =
            Shelf { folder: state.undelivered(), mountpoint: options.mountpoint.clone(), reporter: reporter.clone() };
        let courier = Arc::new(Courier::new(store.clone(), spool, shelf));
        for dead in dead_spools.iter().filter(|_| !options.read_only) {
            recovery::recover(&courier, dead);
        }

        let watcher = Watcher::new(&store, Scope::Everything)?;
        let inboxes = Inboxes::new(&store);
        Ok(Self {
            identities: Identities::new(processes, options.fallback_agent.clone()),
            kernel: None,
            inodes: Inodes::new(),
            handles: Handles::default(),
            read_ahead: Default::default(),
            drafts: Drafts::new(),
            open_mailboxes: LruCache::new(folders::MOST_OPEN),
            courier,
            auditor: Some(Auditor::new(&store, &state, news_for_auditor, reporter.clone())),
            swept: HashMap::default(),
            to_repeat: HashSet::default(),
            version: 1,
            indexed: 0,
            last_journal_time: 0,
            next_tick: None,
            is_stirred: false,
            has_unlocked_drafts: false,
            waits_ended_until: None,
            has_ended: false,
            started: clock.wall(),
            sources: Sources {
                paths: Paths { mountpoint: options.mountpoint.clone(), root: store.root().to_owned() },
                indexer: Arc::new(Indexer::new(&store, inboxes.mailrooms.clone())),
                surveyor: Arc::new(Surveyor::new(&store, watcher.bell())),
                transcripts: Transcripts::new(),
                last_sent: Recent::default(),
                store,
                state,
                clock,
                watcher,
                inboxes,
                reporter,
            },
            options,
        })
    }

    /// Connects the kernel whose caches are to be kept fresh.
    pub fn attach(&mut self, kernel: Box<dyn Kernel>) {
        self.kernel = Some(kernel);
    }

    /// Makes the [`Caller`] of each request.
    pub fn identities(&self) -> &Arc<Identities> {
        &self.identities
    }

    /// Does the work of every background thread but the audit, for a core that is driven by hand.
    pub fn work(&mut self) {
        self.auditor = None;
        self.tick();
        self.courier.finish();
        self.catch_up();
        self.sources.indexer.work();
        self.catch_up();
    }

    pub(crate) fn courier(&self) -> &Arc<Courier> {
        &self.courier
    }

    pub(crate) fn indexer(&self) -> &Arc<Indexer> {
        &self.sources.indexer
    }

    pub(crate) fn reporter(&self) -> &Arc<Reporter> {
        &self.sources.reporter
    }

    pub(crate) fn take_auditor(&mut self) -> Option<Auditor> {
        self.auditor.take()
    }

    pub(crate) fn bell(&self) -> Bell {
        self.sources.watcher.bell()
    }

    /// The folder of the plain tree that an inode is, or lies in.
    pub(crate) fn place_of(&self, ino: Ino) -> Option<smalltalk_store::Place> {
        self.inodes.get(ino)?.node.place().cloned()
    }

    fn now(&self) -> Instant {
        self.sources.clock.monotonic()
    }

    fn store(&self) -> &Store {
        &self.sources.store
    }

    fn node(&self, ino: Ino) -> Reply<Node> {
        self.inodes.get(ino).map(|inode| inode.node.clone()).ok_or(STALE)
    }

    fn policy<'a>(&'a self, caller: &'a Caller) -> Policy<'a> {
        Policy { options: &self.options, caller }
    }

    /// Refuses `op` on `node` unless the policy allows it. `call` names the request in the log.
    fn permit(&mut self, caller: &Caller, call: &str, op: Op, node: &Node) -> Reply<()> {
        self.policy(caller).check(op, node).map_err(|breach| self.refuse(caller, call, node, &breach))
    }

    fn refuse(&mut self, caller: &Caller, call: &str, node: &Node, breach: &Breach) -> Fault {
        let (rule, errno) = breach.rule_and_errno();
        let hint = breach.hint(node, caller.agent(), &mut self.sources);
        let event =
            Event { kind: Kind::Refused, rule, op: call, path: &node.path(), by: &caller.witness(), hint: &hint };
        self.sources.reporter.report(event);
        Fault(errno)
    }
}
