//! Who holds what on this machine: sessions, claims on jobs, and locks.
//!
//! Each is a small record in local state, which every mount and command of the root shares. Three rules
//! keep them right whoever is killed, and whenever:
//!
//! - A record is replaced whole, and only during a [`Turn`], which has that record to itself.
//! - Whether a hold has ended is worked out by whoever reads it, from a kernel lock and a clock. Nobody
//!   has to be alive to end it, and a reader needs no turn.
//! - A record that cannot be read holds nothing.
//!
//! [`claims`](crate::claims) hands out jobs on top of this.

mod asks;
mod ending;
mod exclusion;
mod files;
mod locks;
mod moment;
mod paths;
mod record;
mod retired;
mod retry;
mod run;
mod session;
mod sharing;
mod turn;
mod workers;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use asks::{ASKS, Ask};
pub(crate) use ending::LOSSES;
pub use ending::Parting;
use exclusion::PATIENCE;
pub use exclusion::{Subject, Turn};
pub(crate) use files::{CLAIMS, Found, LOCKS, SESSIONS, UNANSWERED, encode};
pub use locks::{Lock, LockName};
pub(crate) use moment::Moment;
pub use paths::without_dots;
pub(crate) use record::Presence;
pub(crate) use record::{Ending, Failure, Promise, Record, State};
pub use run::{Admission, Run};
pub(crate) use sharing::{Grant, Sharing, patience};
pub(crate) use turn::make_folder;
pub use workers::Manner;
pub(crate) use workers::{AFTER_WAITING, Asking, LATELY, WORKERS};

pub use crate::Hold;
use crate::{Agent, Error, FileName, LocalState, Mailbox, MessageId, Place, Result, Store};

/// The records of one root. It holds no descriptor and no cache.
#[derive(Clone, Debug)]
pub struct Holds {
    pub(crate) store: Store,
    pub(crate) state: LocalState,
    pub(crate) path: PathBuf,
    patience: Duration,
    pub(crate) gate: Option<Gate>,
}

/// Says whether a job that has `after` may start.
#[derive(Clone)]
pub(crate) struct Gate(pub Arc<dyn Fn(MessageId) -> bool + Send + Sync>);

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}

/// What can be held.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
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
        Ok(Holds { store: self.clone(), path: state.path().join("holds"), state, patience: PATIENCE, gate: None })
    }
}

impl Holds {
    /// Whether to wait while another process has a [`Turn`] at the same record, or to fail at once with [`Error::Busy`].
    #[must_use]
    pub fn with_patience(self, is_patient: bool) -> Self {
        Self { patience: if is_patient { PATIENCE } else { Duration::ZERO }, ..self }
    }

    /// The same records, with no wait for a turn longer than `limit`.
    #[must_use]
    pub fn waiting_at_most(&self, limit: Duration) -> Self {
        Self { patience: self.patience.min(limit), ..self.clone() }
    }

    /// Has `is_ready` say whether a job that has `after` may be claimed. Otherwise each is looked up, during the turn.
    #[must_use]
    pub fn with_gate(self, is_ready: impl Fn(MessageId) -> bool + Send + Sync + 'static) -> Self {
        Self { gate: Some(Gate(Arc::new(is_ready))), ..self }
    }

    /// The hold on `item`, if it lasts. A job may have left its inbox since it was claimed.
    pub fn hold(&self, item: &Item) -> Result<Option<Hold>> {
        self.record(item)?.map_or(Ok(None), |record| self.hold_in(&record))
    }

    pub(crate) fn is_in_inbox(&self, queue: &Agent, name: &FileName) -> Result<bool> {
        let inbox = self.store.dir(&Place::mailbox(queue, Mailbox::Inbox))?;
        Ok(inbox.map_or(Ok(None), |inbox| inbox.stat_file(name))?.is_some())
    }
}
