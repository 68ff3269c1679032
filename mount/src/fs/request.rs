//! One attempt at a request, in two phases.
//!
//! A [`Request`] can read the core and ask for slow work, which defers it. It is then made again from
//! the top, so it is given no way to change the core. [`Request::commit`] trades it for a core that can
//! be changed, and that has no way to ask for slow work. So no change is made too early, or twice.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_store::header::{Awaiting, Refusal, Ties};
use smalltalk_store::jobs::Steered;
use smalltalk_store::violations::{Hint, Violation};
use smalltalk_store::{Agent, Mail, Status};

use super::{Core, Wait};
use crate::drafts::Origin;
use crate::identity::Caller;
use crate::kernel_cache::{Entry, OpenSession};
use crate::model::{Fault, Node, Reply, Target};
use crate::rules::{Breach, Op};
use crate::slow::{Attempt, Findings, Memo, Stop};
use crate::views::{Sources, view};

/// A request that has changed nothing yet. Each of its public methods answers one kind.
pub struct Request<'a> {
    core: &'a mut Core,
    notes: &'a mut Notes,
}

type Awaited = Result<Ties, Refusal>;

/// What slow work has done for one request, which is kept from each attempt to the next.
#[derive(Default)]
pub(crate) struct Notes {
    pub findings: Findings,
    /// A folder's entries, and its count of changes when they were asked for.
    pub(super) listing: Memo<(), (Arc<Vec<Entry>>, u64)>,
    /// The name that is no agent's, and the agents that it is near.
    pub(super) nearest: Memo<(), (String, Vec<Agent>)>,
    pub(super) reply_target: Memo<(), Result<Target, Breach>>,
    /// Where a reply goes that was written beside a job.
    pub(super) steered: Memo<(), Option<Steered>>,
    /// A wait that the request has found a need for, and how many of those it has asked for.
    pub own_wait: Cell<Option<Wait>>,
    pub(super) own_waits: Cell<u32>,
    /// What a job's `after` names, once the request has waited so many times. `None` if the index could not tell.
    pub(super) awaited: Memo<(u32, Awaiting), Option<Awaited>>,
    /// The job that a name stands for, and whether ending it takes from another's inbox. `None` for a scratch name.
    pub(super) ending: Memo<(), Result<Option<(Mail, bool)>, Breach>>,
    /// The notice that a new agent's name looks like a slip.
    pub(super) slip: Memo<(), Option<Violation>>,
    /// The rule that a list of queues breaks, and the inbox that it is about, if that exists.
    pub(super) objection: Memo<(), Option<(Breach, Option<Agent>)>>,
    pub(super) admitted: Memo<(), ()>,
    pub(super) turn_awaited: Memo<(), ()>,
    /// A new lock, with the repository that its taker works in.
    pub(super) lock: Memo<(), smalltalk_store::holds::LockName>,
    pub(super) session: Memo<(), OpenSession>,
    /// The rule that archiving would have broken, if any.
    pub(super) archived: Memo<(), Option<Breach>>,
    /// The status before the one that was set.
    pub(super) status_set: Memo<(), Option<Status>>,
    pub(super) status_undone: Memo<(), ()>,
    pub(super) backup: Memo<(), Arc<Mutex<Option<Origin>>>>,
    pub(super) synced: Memo<(), ()>,
    /// The task or resource that was deleted or renamed in a tree that syncs.
    pub(super) removed: Memo<(), Node>,
    pub(super) unused_time: Memo<(), SystemTime>,
}

impl Notes {
    /// For a request that can be put by.
    pub fn of_request() -> Box<Self> {
        let mut notes = Box::<Self>::default();
        notes.findings.is_patient = true;
        notes
    }
}

impl Deref for Request<'_> {
    type Target = Core;

    fn deref(&self) -> &Core {
        self.core
    }
}

impl Core {
    /// Asks what a request would, where nothing can be put by. Whatever takes slow work fails instead.
    pub(super) fn at_once<T>(&mut self, ask: impl FnOnce(Request<'_>) -> Attempt<T>) -> Reply<T> {
        ask(Request::new(self, &mut Notes::default())).map_err(|stop| match stop {
            Stop::Failed(fault) => fault,
            Stop::Deferred(_) => Fault::because(Errno::AGAIN, "it takes slow work"),
        })
    }
}

impl<'a> Request<'a> {
    pub(crate) fn new(core: &'a mut Core, notes: &'a mut Notes) -> Self {
        Self { core, notes }
    }

    /// Ends the phase in which the request may be deferred.
    pub(super) fn commit(self) -> &'a mut Core {
        self.core
    }

    pub(super) fn notes(&self) -> &Notes {
        self.notes
    }

    pub(crate) fn findings(&self) -> &Findings {
        &self.notes.findings
    }

    /// Has the request made again once `wait` is over, which its kind alone did not call for.
    pub(super) fn wait_for_own(&self, wait: Wait) -> Stop {
        self.notes.own_wait.set(Some(wait));
        self.notes.own_waits.update(|count| count + 1);
        self.findings().wait_again()
    }

    /// Whether all that was found so far was found just now, so that the kernel may keep it.
    pub(super) fn is_current(&self) -> bool {
        !self.findings().were_used()
    }

    pub(super) fn sources(&self) -> Sources<'_> {
        self.sources_with(self.findings())
    }

    /// Refuses `op` on `node` unless the rules allow it. `call` names the request in the log.
    pub(super) fn permit(&self, caller: &Caller, call: &str, op: Op, node: &Node) -> Attempt<()> {
        self.reporter.rules(caller).check(op, node).or_else(|breach| self.refuse(caller, call, node, &breach))
    }

    pub(super) fn refuse<T>(&self, caller: &Caller, call: &str, node: &Node, breach: &Breach) -> Attempt<T> {
        Err(self.reporter.refuse_with(&caller.actor(), call, node, breach, self.hint(caller, node, breach)?).into())
    }

    pub(super) fn hint(&self, caller: &Caller, node: &Node, breach: &Breach) -> Attempt<Hint> {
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
