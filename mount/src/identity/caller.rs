//! Finding the principal behind a request from its process.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use smalltalk_store::Agent;

use super::{Actor, Principal};
use crate::logbook::{Entry, Logbook, Naming};
use crate::model::{Desk, Ino};
use crate::sys::{OtherUser, Processes};

/// Deeper than any real family of processes; it bounds a walk while pids are being reused.
const MAX_ANCESTORS: usize = 256;

/// Turns thread ids into agents.
pub struct Identities {
    processes: Arc<dyn Processes>,
    fallback: Option<Agent>,
    namings: Mutex<HashMap<u32, Naming>>,
    logbook: Arc<Logbook>,
}

impl Identities {
    pub(crate) fn new(processes: Arc<dyn Processes>, fallback: Option<Agent>, logbook: Arc<Logbook>) -> Arc<Self> {
        Arc::new(Self { processes, fallback, namings: Mutex::default(), logbook })
    }

    /// Takes over the names that an earlier daemon was given.
    pub(crate) fn inherit(&self, namings: HashMap<u32, Naming>) {
        *self.namings.lock() = namings;
    }

    /// The caller of one request. `thread` is 0 for one in another PID namespace.
    pub fn caller(self: &Arc<Self>, thread: u32) -> Caller {
        Caller {
            identities: self.clone(),
            thread,
            desk: None,
            pid: OnceCell::new(),
            principal: OnceCell::new(),
            other_user: None,
        }
    }

    pub(crate) fn processes(&self) -> &dyn Processes {
        &*self.processes
    }

    fn nearest_naming(&self, pid: u32) -> Option<(Agent, Option<OsString>)> {
        let mut namings = self.namings.lock();
        let mut pid = Some(pid);
        for _ in 0..MAX_ANCESTORS {
            let current = pid.filter(|_| !namings.is_empty())?;
            match namings.get(&current) {
                Some(naming) if self.processes.start_time(current) == Some(naming.start_time) => {
                    return Some((naming.agent.clone(), naming.started_with.clone()));
                }
                Some(_) => {
                    namings.remove(&current);
                    self.logbook.note(|| Entry::Named(current, None));
                }
                None => {}
            }
            pid = self.processes.parent(current);
        }
        None
    }
}

/// The caller of one request. Each fact is looked up when first needed, since most never are.
pub struct Caller {
    identities: Arc<Identities>,
    thread: u32,
    desk: Option<Agent>,
    pid: OnceCell<Option<u32>>,
    principal: OnceCell<Principal>,
    /// Set if it is another user than the mount's.
    pub(crate) other_user: Option<OtherUser>,
}

/// The thread, and the agent only if the request had to find that out.
impl std::fmt::Display for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.principal.get().and_then(|principal| principal.agent.as_ref()) {
            Some(agent) => write!(f, "{}/{agent}", self.thread),
            None => write!(f, "{}", self.thread),
        }
    }
}

impl Caller {
    /// Notes that the request came through this desk.
    pub(crate) fn at(self, desk: Desk) -> Self {
        Self { desk: desk.cloned(), principal: OnceCell::new(), ..self }
    }

    pub(crate) fn desk(&self) -> Desk<'_> {
        self.desk.as_ref()
    }

    pub(crate) fn thread(&self) -> Option<u32> {
        (self.thread != 0).then_some(self.thread)
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        *self.pid.get_or_init(|| self.identities.processes.process_of(self.thread()?))
    }

    pub(crate) fn session(&self) -> Option<u32> {
        self.identities.processes.session(self.thread()?)
    }

    /// Never ask this during a flush; see `sys::procfs`.
    pub(crate) fn principal(&self) -> &Principal {
        self.principal.get_or_init(|| Principal {
            agent: self.desk.clone().or_else(|| self.own_agent()).or_else(|| self.identities.fallback.clone()),
            is_at_desk: self.desk.is_some(),
        })
    }

    pub(crate) fn agent(&self) -> Option<&Agent> {
        self.principal().agent.as_ref()
    }

    fn own_agent(&self) -> Option<Agent> {
        let variables = self.identities.processes.variables(self.thread()?);
        match self.identities.nearest_naming(self.pid()?) {
            Some((agent, started_with)) if variables.agent.is_none() || variables.agent == started_with => Some(agent),
            _ => Agent::new(variables.agent.or(variables.identity)?.to_str()?).ok(),
        }
    }

    /// Gives its working folder, and then those of the processes of `agent` that started it, such as its harness.
    /// That is slow work, since those may be in the middle of an `exec`.
    pub(crate) fn working_folders(&self, agent: &Agent) -> impl FnOnce() -> Vec<PathBuf> + use<> {
        let processes = self.identities.processes.clone();
        let name = OsString::from(agent.as_str());
        let pid = self.pid();
        move || {
            let is_own = |pid: &u32| processes.variables(*pid).agent.as_ref() == Some(&name);
            let family = std::iter::successors(pid, |pid| processes.parent(*pid).filter(is_own));
            family.take(MAX_ANCESTORS).filter_map(|pid| processes.working_folder(pid)).collect()
        }
    }

    pub(crate) fn actor(&self) -> Actor {
        self.acting_as(self.principal())
    }

    /// This process, with a principal that was learnt earlier.
    pub(crate) fn acting_as(&self, principal: &Principal) -> Actor {
        Actor { principal: principal.clone(), pid: self.pid(), session: self.session() }
    }

    /// Whether this may be a shell opening a redirection for a command whose own environment is
    /// not in place yet.
    pub(crate) fn may_become_another(&self) -> bool {
        self.desk.is_none() && self.thread().is_some_and(|thread| self.identities.processes.is_fresh_fork(thread))
    }

    pub(crate) fn note_writing(&self) {
        self.thread().inspect(|thread| self.identities.processes.note_writer(*thread));
    }

    pub(crate) fn was_killed(&self) -> bool {
        self.thread().is_some_and(|thread| self.identities.processes.was_killed(thread))
    }

    pub(crate) fn may_have_open(&self, ino: Ino) -> bool {
        self.thread().is_none_or(|thread| self.identities.processes.may_have_open(thread, ino))
    }

    /// Whether this is `rm` or `mv`, which at a terminal ask the user before they touch what cannot be written.
    pub(crate) fn prompts_if_unwritable(&self) -> bool {
        let command = self.thread().and_then(|thread| self.identities.processes.command(thread));
        matches!(command.as_deref(), Some("rm" | "mv"))
    }

    /// Names this process and its descendants. `None` if the process cannot be seen.
    pub(crate) fn take_name(&self, agent: Agent) -> Option<()> {
        let (pid, processes) = (self.pid()?, &self.identities.processes);
        let naming =
            Naming { agent, start_time: processes.start_time(pid)?, started_with: processes.variables(pid).agent };
        let mut namings = self.identities.namings.lock();
        if namings.len().is_power_of_two() {
            for (ended, _) in namings.extract_if(|pid, naming| processes.start_time(*pid) != Some(naming.start_time)) {
                self.identities.logbook.note(|| Entry::Named(ended, None));
            }
        }
        self.identities.logbook.note(|| Entry::Named(pid, Some(naming.clone())));
        namings.insert(pid, naming);
        Some(())
    }
}
