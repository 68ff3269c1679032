//! What an agent or a person does to a tree. Every way in, but the mount's own files, goes through a [`Client`].
//!
//! A [`Store`] knows only files. A client adds the three things that a command knows and a tree does not: who
//! acts, whether they sit at a desk, and whether the plain tree can be written or only a mount of it. The last is
//! decided once, when the client is opened. Each group of operations has a file here, and [`desk`] has all that a
//! desk may not do. To read, use the client's [`store`](Client::store).

mod activity;
mod archive;
mod beside;
mod board;
pub mod desk;
mod ending;
mod held;
mod holds;
mod homes;
mod identity;
mod locked;
mod mounted;
mod needs;
mod next;
mod own_files;
mod queues;
mod retire;
mod send;
mod session;
mod work;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use archive::Cleared;
pub use homes::Taken;
use mounted::Mounted;
pub use next::Next;
pub use retire::Retired;
pub use send::{Recipients, Sent};
pub use session::Session;

use crate::environment::{env_path, state_home};
use crate::mounts::{self, Reached, StateHome};
use crate::text::shell_path;
use crate::{Agent, Error, Result, Store};

/// A tree, and who acts on it.
#[derive(Clone, Debug)]
pub struct Client {
    store: Store,
    way: Way,
    desk: Option<Agent>,
    who: Who,
    /// The actor, once its folders have been made.
    me: OnceLock<Agent>,
}

/// How a client's changes reach the tree.
#[derive(Clone, Debug)]
enum Way {
    /// It writes the plain tree and the records of claims itself.
    Direct,
    /// It cannot write those, so its store's root is a mount or a desk.
    Mount(Mounted),
}

#[derive(Clone, Debug)]
enum Who {
    Agent(Agent),
    /// This is called only by an operation that needs a name, so an invalid one fails no other.
    Lookup(fn() -> Result<Option<Agent>>),
}

impl Client {
    /// A client that writes `store` directly, as nobody in particular.
    pub fn new(store: Store) -> Self {
        Self { store, way: Way::Direct, desk: None, who: Who::Lookup(|| Ok(None)), me: OnceLock::new() }
    }

    /// A client of the tree at `root`, else `$ST_ROOT`, else `~/.local/state/smalltalk`.
    ///
    /// If that is a mount or a desk, it is followed to its plain tree. A plain tree that cannot be
    /// written is reached through its mount. `ST_FSYNC` is honoured, and so is `XDG_STATE_HOME`
    /// unless the tree is mounted: then local state is the mount's.
    pub fn open(root: Option<PathBuf>) -> Result<Self> {
        let root = (root.or_else(|| env_path("ST_ROOT")))
            .or_else(|| Some(env_path("HOME")?.join(".local/state/smalltalk")))
            .ok_or_else(|| Error::Invalid("no root: set ST_ROOT or HOME".into()))?;
        let state_home = state_home();
        let (reached, desk, state) = mounts::reach(root, state_home.as_deref())?;
        let state_home = if let StateHome::Mounts(home) = &state { Some(home.clone()) } else { state_home };
        let (store, way) = match reached {
            Reached::Plain(root) => (Store::new(root), Way::Direct),
            Reached::Mount { top, plain } => {
                let store = Store::new(plain.as_ref().unwrap_or(&top)).seen_at(top.clone());
                (
                    store,
                    Way::Mount(Mounted {
                        root: top,
                        is_desk: desk.is_some(),
                        plain,
                        has_state: state != StateHome::OutOfReach,
                    }),
                )
            }
        };
        if let Some(agent) = desk.as_ref().filter(|agent| !store.has_agent(agent)) {
            return Err(store.unknown_agent(agent));
        }
        let store = store.with_durability(std::env::var_os("ST_FSYNC").is_none_or(|value| value != "0"));
        let store = if let Some(home) = state_home { store.with_state_home(home) } else { store };
        Ok(Self { way, desk, ..Self::new(store) })
    }

    /// The files that this client reads and writes.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether the store's root is a mount or a desk, because the plain tree cannot be written.
    pub fn is_through_mount(&self) -> bool {
        matches!(self.way, Way::Mount(_))
    }

    /// The plain tree, for work that a mount cannot do. It fails if that is out of sight.
    pub fn plain(&self) -> Result<Store> {
        match &self.way {
            Way::Direct => Ok(self.store.clone()),
            Way::Mount(Mounted { plain: Some(plain), .. }) => Ok(self.store.clone().moved_to(plain.clone())),
            Way::Mount(Mounted { root, .. }) => Err(Error::Invalid(format!(
                "{} is a mount whose plain tree is out of reach; do this where it is mounted from",
                shell_path(root)
            ))),
        }
    }

    /// Waits for what was written through the tree's mounts, and [tidies](crate::holds::Holds::tidy) the claims,
    /// since no mount may be running. Call it before a request. It returns the damage that it found.
    pub fn catch_up(&self) -> Vec<Error> {
        self.store.settle();
        self.store.tell_of_stalls_if_due();
        self.tidy_holds()
    }

    /// [Catches up](Self::catch_up) on all but the locks, which may be many. One that has ended holds nothing either
    /// way, and its holder is told by the next command or waiter.
    pub fn catch_up_on_mail(&self) -> Vec<Error> {
        self.store.settle();
        self.store.holds().map(|holds| holds.tidy_with(std::iter::empty())).unwrap_or_default()
    }
}
