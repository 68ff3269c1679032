//! Who holds what on this machine: sessions, claims on jobs, and locks.
//!
//! Each is a small record in local state, which every mount and command of the root shares. Three rules
//! keep them right whoever is killed, and whenever:
//!
//! - A record is replaced whole, and only during a [`Turn`], which one process has at a time.
//! - Whether a hold has ended is worked out by whoever reads it, from a kernel lock and a clock. Nobody
//!   has to be alive to end it, and a reader needs no turn.
//! - A record that cannot be read holds nothing.
//!
//! [`claims`](crate::claims) hands out jobs on top of this.

mod files;
mod locks;
mod paths;
mod record;
mod run;
mod session;
mod turn;

use std::fmt;
use std::path::PathBuf;

pub(crate) use files::{CLAIMS, Found, SESSIONS};
pub use locks::{Lock, LockName};
pub(crate) use record::Presence;
pub(crate) use record::{Failure, Record, State};
pub use run::{Admission, Run};
pub use turn::Turn;
pub(crate) use turn::make_folder;

pub use crate::Hold;
use crate::{Agent, Error, FileName, LocalState, Result, Store};

/// The records of one root. It holds no descriptor and no cache.
#[derive(Clone, Debug)]
pub struct Holds {
    pub(crate) store: Store,
    pub(crate) state: LocalState,
    pub(crate) path: PathBuf,
    is_patient: bool,
}

/// What can be held.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// A message in this agent's inbox.
    Job(Agent, FileName),
    /// A lock.
    Lock(LockName),
}

impl Item {
    pub(crate) fn held(&self, hold: Hold) -> Error {
        Error::Held(self.to_string(), hold.into())
    }

    pub(crate) fn not_held(&self) -> Error {
        Error::NotHeld(self.to_string())
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Job(queue, name) => write!(f, "{queue}/inbox/{name}"),
            Self::Lock(name) => write!(f, "the lock {name}"),
        }
    }
}

impl Store {
    /// This root's sessions, claims and locks. Fails if it has no local state, or only a mount can write that.
    pub fn holds(&self) -> Result<Holds> {
        if self.is_view() {
            return Err(Error::Invalid("the records of claims are out of reach behind a mount".into()));
        }
        let state = self.local_state()?;
        Ok(Holds { store: self.clone(), path: state.path().join("holds"), state, is_patient: true })
    }
}

impl Holds {
    /// Whether to wait while another process has the [`Turn`], or to fail at once with [`Error::Busy`].
    #[must_use]
    pub fn with_patience(self, is_patient: bool) -> Self {
        Self { is_patient, ..self }
    }

    /// The hold on `item`, if it lasts. A job may have left its inbox since it was claimed.
    pub fn hold(&self, item: &Item) -> Result<Option<Hold>> {
        self.record(item)?.map_or(Ok(None), |record| Ok(self.state_of(&record)?.into_hold()))
    }
}
