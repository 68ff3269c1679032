//! Asking a mount, by its control files, for what a client in a sandbox cannot do itself.
//!
//! Nothing is decided here. The mount answers with a bare errno, which is turned back into the error that a direct
//! client would have met.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::io::Errno;

use crate::claims::{Claimed, Holdings, POLL_INTERVAL};
use crate::holds::{Hold, Item, Lock, LockName};
use crate::mounts::{
    BOARD_ADVICE, CLAIM_FOLDER, CLAIMS_FOLDER, CONTROL_FOLDER, HOLDER_FILE, LOCKS_FOLDER, REPOSITORY_FILE, WHY_FILE,
};
use crate::watch::Deadline;
use crate::{Agent, Error, FileName, Result};

#[derive(Clone, Debug)]
pub(super) struct Mounted {
    /// The top of the mount, or a desk.
    pub root: PathBuf,
    pub is_desk: bool,
    /// The plain tree, if it is in sight.
    pub plain: Option<PathBuf>,
    /// Whether the local state that goes with `plain` is the mount's own.
    pub has_state: bool,
}

impl Mounted {
    /// The folder of control files in which `agent` acts.
    pub fn controls(&self, agent: &Agent) -> PathBuf {
        let desk = if self.is_desk { self.root.clone() } else { self.root.join(agent.desk_name()) };
        desk.join(CONTROL_FOLDER)
    }

    /// A blocked read cannot be given a limit, so a wait with one looks again and again.
    pub fn claim(&self, queue: &Agent, agent: &Agent, timeout: Option<Duration>) -> Result<Claimed> {
        let path = self.controls(agent).join(CLAIM_FOLDER).join(queue.as_str());
        let deadline = Deadline::after(timeout);
        let flags = if timeout.is_some() { libc::O_NONBLOCK } else { 0 };
        let read = || File::options().read(true).custom_flags(flags).open(&path)?.read_to_end(&mut Vec::new());
        while let Err(cause) = read() {
            if cause.kind() != ErrorKind::WouldBlock {
                return Err(self.refusal_in(queue, None, Error::io("read", path, cause)));
            }
            if deadline.has_passed() {
                let mut asks = Holdings::shown_at(&self.root)?.asks.into_iter();
                let awaits_home = asks.find(|(of, by, _)| of == queue && by == agent).map(|(.., home)| home);
                return Ok(Claimed { awaits_home, ..Claimed::default() });
            }
            std::thread::sleep(deadline.left().unwrap_or_default().min(POLL_INTERVAL));
        }
        let mut jobs = Holdings::shown_at(&self.root)?.claims.into_iter();
        Ok(Claimed { job: jobs.find(|job| job.queue == *queue && job.hold.is_by(agent)), ..Claimed::default() })
    }

    /// A mount takes one lock at a time, so those that were taken are freed if a later one is refused.
    pub fn lock(&self, names: &[LockName], agent: &Agent) -> Result<Vec<Lock>> {
        let mut taken = Vec::new();
        for name in names {
            let item = Item::Lock(name.clone());
            let mut repository = name.repository().map(String::from);
            let locked = match self.change(&item, agent, |path| fs::create_dir(path)) {
                Err(Error::Held(_, hold)) if hold.holder == *agent => {
                    let old = self.holder_and_repository(name, agent).and_then(|(_, old)| old);
                    repository = Some(name.repository_after(old).unwrap_or_default());
                    self.touch(&item, agent)
                }
                Err(error) if error.errno() == Errno::ACCESS => {
                    let mut others = Holdings::shown_at(&self.root)?.locks.into_iter();
                    Err(others.find(|lock| lock.overlaps(name, agent)).map_or(error, Lock::into_refusal))
                }
                made => made.map(|()| taken.push(item.clone())),
            };
            let locked = locked.and_then(|()| {
                let Some(line) = repository.map(|repository| format!("{repository}\n")) else { return Ok(()) };
                let open = |lock: &Path| File::options().write(true).open(lock.join(REPOSITORY_FILE));
                self.change(&item, agent, |lock| open(lock)?.write_all(line.as_bytes()))
            });
            locked.inspect_err(|_| taken.iter().for_each(|item| _ = self.remove(item, agent)))?;
        }
        let mut locks = Holdings::shown_at(&self.root)?.locks;
        locks.retain(|lock| names.iter().any(|name| name.file_name() == lock.name.file_name()));
        Ok(locks)
    }

    /// Who has a lock, and in which repository it was taken.
    pub fn holder_and_repository(&self, name: &LockName, agent: &Agent) -> Option<(Agent, Option<String>)> {
        let lock = self.controls(agent).join(LOCKS_FOLDER).join(name.file_name());
        let line = |file| Some(fs::read_to_string(lock.join(file)).ok()?.strip_suffix('\n')?.to_owned());
        let holder = Agent::new(&line(HOLDER_FILE)?).ok()?;
        Some((holder, Some(line(REPOSITORY_FILE)?).filter(|repository| !repository.is_empty())))
    }

    pub fn touch(&self, item: &Item, agent: &Agent) -> Result<()> {
        self.change(item, agent, |path| File::open(path)?.set_modified(SystemTime::now()))
    }

    pub fn note(&self, item: &Item, agent: &Agent, text: &str) -> Result<()> {
        let line = format!("{text}\n");
        self.change(item, agent, |path| File::options().write(true).open(path)?.write_all(line.as_bytes()))
    }

    pub fn remove(&self, item: &Item, agent: &Agent) -> Result<()> {
        self.change(item, agent, |path| match item {
            Item::Job(..) => fs::remove_file(path),
            Item::Lock(_) => fs::remove_dir(path),
        })
    }

    fn change(&self, item: &Item, agent: &Agent, change: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let path = self.controls(agent).join(match item {
            Item::Job(queue, name) => PathBuf::from(CLAIMS_FOLDER).join(queue.as_str()).join(name),
            Item::Lock(name) => PathBuf::from(LOCKS_FOLDER).join(name.file_name()),
        });
        let Err(cause) = change(&path) else { return Ok(()) };
        Err(match (cause.kind(), self.hold(item)?) {
            (ErrorKind::AlreadyExists | ErrorKind::PermissionDenied, Some(hold)) => item.held(hold),
            (ErrorKind::NotFound, None) => item.not_held(),
            _ => Error::io("change", path, cause),
        })
    }

    /// Why the mount refused to take from `queue`, or to archive its message `name`.
    pub fn refusal_in(&self, queue: &Agent, name: Option<&FileName>, error: Error) -> Error {
        if !matches!(error.errno(), Errno::ACCESS | Errno::PERM) {
            return error;
        }
        let why = fs::read_to_string(self.root.join(CONTROL_FOLDER).join(WHY_FILE)).unwrap_or_default();
        if error.errno() == Errno::PERM {
            let cause = name.and_then(|name| why.lines().nth(1).filter(|line| line.contains(&name.to_string())));
            return cause
                .map_or(error, |cause| Error::Refused(cause.split(BOARD_ADVICE).next().unwrap_or_default().into()));
        }
        if why.contains(&format!("`st mount --shared {queue}`")) {
            return Error::Owned(queue.clone());
        }
        let job = name.map(|name| Item::Job(queue.clone(), name.clone()));
        job.and_then(|job| Some(job.held(self.hold(&job).ok()??))).unwrap_or(error)
    }

    pub(super) fn hold(&self, item: &Item) -> Result<Option<Hold>> {
        let Holdings { claims, locks, .. } = Holdings::shown_at(&self.root)?;
        Ok(match item {
            Item::Job(queue, name) => {
                claims.into_iter().find(|job| job.queue == *queue && job.filename == *name).map(|job| job.hold)
            }
            Item::Lock(name) => locks.into_iter().find(|lock| lock.name.text() == name.text()).map(|lock| lock.hold),
        })
    }
}
