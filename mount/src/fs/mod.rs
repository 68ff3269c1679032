//! The filesystem itself, which knows no kernel and no clock but the ones that it is given.
//!
//! Each request is a method of [`Core`]. One that may depend on something still under way is first
//! put to [`Core::hold`], and made only when that wait is over.

mod addressing;
mod attributes;
mod changes;
mod holds;
mod listing;
mod lookup;
mod namespace;
mod one_word;
mod opening;
mod other_users;
mod placeholders;
mod reading;
mod rename;
mod taking;
mod waiting;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

pub use attributes::Changes;
pub use listing::Listed;
pub(crate) use other_users::Access;
pub use rename::RenameMode;
use smalltalk_store::Store;
use smalltalk_store::violations::Hint;
pub use waiting::{About, Wait};

use crate::delivery::Courier;
use crate::drafts::Drafts;
use crate::identity::{Caller, Identities};
use crate::jobs::Jobs;
use crate::kernel_cache::{Kernel, KernelCache};
use crate::model::{Ino, Node, Options, Reply};
use crate::report::{Auditor, Reporter};
use crate::rules::{Breach, Op};
use crate::sys::{Clock, Processes};
use crate::tree::Tree;
use crate::views::{Sources, Views, view};

/// One mount. It routes each request to its parts, which own the state.
pub struct Core {
    views: Views,
    drafts: Drafts,
    placeholders: placeholders::Placeholders,
    cache: KernelCache,
    pub(crate) courier: Arc<Courier>,
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) tree: Tree,
    pub(crate) jobs: Jobs,
    identities: Arc<Identities>,
    waits: waiting::Waits,
    clock: Arc<dyn Clock>,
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
        Ok(Self::with_auditor(&store, options, clock, processes)?.0)
    }

    /// The same, with the audit, which needs a thread.
    pub(crate) fn with_auditor(
        store: &Store,
        options: Options,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> smalltalk_store::Result<(Self, Auditor)> {
        let (state, identities) =
            (store.local_state()?, Identities::new(processes.clone(), options.fallback_agent.clone()));
        smalltalk_store::local::create_private(state.path())?;
        let (reporter, auditor) = Reporter::new(store, &state, options, clock.clone(), processes.clone());
        let courier = Arc::new(Courier::start(store, &state, reporter.clone())?);
        let core = Self {
            views: Views::new(state),
            drafts: Drafts::new(store, courier.clone(), reporter.clone(), clock.clone(), processes),
            cache: KernelCache::new(clock.clone()),
            tree: Tree::new(store, reporter.options.read_only, clock.clone())?,
            jobs: Jobs::default(),
            waits: Default::default(),
            placeholders: Default::default(),
            started: clock.wall(),
            courier,
            reporter,
            identities,
            clock,
        };
        Ok((core, auditor))
    }

    /// Connects the kernel whose caches are to be kept fresh.
    pub fn attach(&mut self, kernel: Box<dyn Kernel>) {
        self.cache.attach(kernel);
    }

    /// Makes the [`Caller`] of each request.
    pub fn identities(&self) -> &Arc<Identities> {
        &self.identities
    }

    /// The caller of a request about this inode, which may be in a desk.
    pub fn seat(&self, caller: Caller, ino: Ino) -> Caller {
        caller.at(self.cache.desk(ino))
    }

    /// Does the work of every background thread but the audit, for a core that is driven by hand.
    pub fn work(&mut self) {
        self.tick();
        self.courier.finish();
        self.catch_up();
        self.tree.indexer.work();
        self.catch_up();
    }

    /// Takes no more writes, and sends or sets aside every draft; [`work`](Self::work) then delivers.
    /// `was_unmounted` says that the kernel let go of the mount, which it does only once every file
    /// is closed.
    pub fn end(&mut self, was_unmounted: bool) {
        // `umount -lf` looks like any other unmount, though it waits for nobody.
        let is_held = |ino, writers: &[u32]| writers.iter().any(|pid| self.identities.processes().has_open(*pid, ino));
        self.drafts
            .end(|draft, writers| was_unmounted && !self.cache.inodes_of(draft).any(|ino| is_held(ino, writers)));
        self.follow_drafts();
        self.recheck_waits();
    }

    /// An inode's path from the top of the mount, for the log.
    pub(crate) fn path_of(&self, ino: Ino) -> PathBuf {
        self.node(ino).map(|node| self.as_typed(node).path()).unwrap_or_default()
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

    fn sources(&self) -> Sources<'_> {
        let Self { views, tree, drafts, jobs, reporter, clock, .. } = self;
        Sources { views, tree, drafts, jobs, reporter, clock: &**clock }
    }

    /// Refuses `op` on `node` unless the rules allow it. `call` names the request in the log.
    fn permit(&self, caller: &Caller, call: &str, op: Op, node: &Node) -> Reply<()> {
        self.reporter.rules(caller).check(op, node).or_else(|breach| self.refuse(caller, call, node, &breach))
    }

    fn refuse<T>(&self, caller: &Caller, call: &str, node: &Node, breach: &Breach) -> Reply<T> {
        Err(self.reporter.refuse_with(&caller.actor(), call, node, breach, self.hint(caller, node, breach)?))
    }

    fn hint(&self, caller: &Caller, node: &Node, breach: &Breach) -> Reply<Hint> {
        if let (Breach::View, Node::View(shown)) = (breach, node)
            && let Some(hint) = view(shown).instead(&self.sources(), self.reporter.paths(caller.principal()))?
        {
            return Ok(Hint { advice: format!("A view cannot be changed. {}", hint.advice), ..hint });
        }
        if let Breach::NoSuchAgent(typed) = breach {
            return self.no_such_agent(caller, typed);
        }
        Ok(self.reporter.hint(&caller.actor(), node, breach))
    }
}
