//! The filesystem itself, which knows no kernel and no clock but the ones that it is given.
//!
//! [`Core`] owns the parts. Each kind of request is a method of [`Request`], which routes it to them.

mod addressing;
mod after_crash;
mod attributes;
mod awaiting;
mod call;
mod changes;
mod endings;
mod handing;
mod held_back;
mod holds;
mod listing;
mod lookup;
mod namespace;
mod one_word;
mod opening;
mod other_users;
mod placeholders;
mod queue_list;
mod reading;
mod rename;
mod request;
mod taking;
mod waiting;
mod work;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

pub use attributes::Changes;
pub use call::{Call, Opcode};
pub(crate) use handing::Inheritance;
pub use listing::Listed;
pub(crate) use other_users::Access;
pub use rename::RenameMode;
pub(crate) use request::Notes;
pub use request::Request;
use smalltalk_store::Store;
pub(crate) use waiting::Wait;

use crate::delivery::Courier;
use crate::drafts::Drafts;
use crate::identity::Identities;
use crate::kernel_cache::KernelCache;
use crate::logbook::Logbook;
use crate::model::{Ino, Node, Options, Reply};
use crate::report::{Auditor, Reporter};
use crate::slow::{Findings, Pool};
use crate::sys::{Clock, Processes};
use crate::tree::Tree;
use crate::views::{Sources, Views};

/// One mount. It routes each request to its parts, which own the state.
pub struct Core {
    views: Views,
    drafts: Drafts,
    placeholders: placeholders::Placeholders,
    pub(crate) cache: KernelCache,
    pub(crate) courier: Arc<Courier>,
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) tree: Tree,
    pub(crate) pool: Arc<Pool>,
    pub(crate) identities: Arc<Identities>,
    pub(crate) logbook: Arc<Logbook>,
    waits: waiting::Waits,
    clock: Arc<dyn Clock>,
    started: SystemTime,
}

impl Core {
    /// Starts watching `store`, and deals with the drafts of mounts that died.
    /// The audit comes with it, since that needs a thread.
    pub(crate) fn new(
        store: &Store,
        options: Options,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> smalltalk_store::Result<(Self, Auditor)> {
        let state = store.local_state()?;
        let logbook = Arc::<Logbook>::default();
        let identities = Identities::new(processes.clone(), options.fallback_agent.clone(), logbook.clone());
        smalltalk_store::local::create_private(state.path())?;
        let (reporter, auditor) = Reporter::new(store, &state, options, clock.clone(), processes.clone());
        let courier = Arc::new(Courier::start(store, &state, reporter.clone())?);
        let core = Self {
            views: Views::new(state),
            drafts: Drafts::new(store, courier.clone(), reporter.clone(), clock.clone(), processes),
            cache: KernelCache::new(logbook.clone(), clock.clone()),
            tree: Tree::new(store, reporter.options.read_only, clock.clone())?,
            pool: Arc::default(),
            waits: Default::default(),
            placeholders: Default::default(),
            started: clock.wall(),
            courier,
            reporter,
            identities,
            logbook,
            clock,
        };
        core.courier.use_index(core.tree.indexer.clone());
        Ok((core, auditor))
    }

    /// Does the work of every background thread but the audit, for a core that is driven by hand.
    pub fn work(&mut self) {
        self.tick();
        self.courier.finish();
        self.catch_up();
        self.tree.indexer.work();
        self.catch_up();
        self.recheck_waits();
    }

    /// Takes no more writes, and sends or sets aside every draft; [`work`](Self::work) then delivers.
    /// `was_unmounted` says that the kernel let go of the mount, which it does only once every file
    /// is closed.
    pub fn end(&mut self, was_unmounted: bool) {
        // `umount -lf` looks like any other unmount, though it waits for nobody.
        let is_held = |ino, writers: &[u32]| writers.iter().any(|pid| self.identities.processes().has_open(*pid, ino));
        self.drafts
            .end(|draft, writers| was_unmounted && !self.cache.inodes_of(draft).any(|ino| is_held(ino, writers)));
        self.recheck_waits();
    }

    /// What a request is about, from the top of the mount.
    pub(crate) fn path_of(&self, call: &Call) -> PathBuf {
        let path = self.node(call.ino).map(|node| self.as_typed(node).path()).unwrap_or_default();
        call.name.iter().fold(path, |path, name| path.join(name))
    }

    /// For a draft, the file that its writer takes it for.
    fn as_typed(&self, node: Node) -> Node {
        let draft = if let Node::Draft(id) = node { self.drafts.outline(id) } else { None };
        draft.map_or(node, |draft| draft.node)
    }

    fn now(&self) -> Instant {
        self.clock.monotonic()
    }

    fn node(&self, ino: Ino) -> Reply<Node> {
        self.cache.node(ino).cloned()
    }

    fn sources_with<'a>(&'a self, findings: &'a Findings) -> Sources<'a> {
        let Self { views, tree, drafts, courier, reporter, clock, .. } = self;
        Sources { views, tree, drafts, courier, findings, reporter, clock: &**clock }
    }
}
