//! Claims and locks for a command in a sandbox, which has a mount's files and not the records.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Claimed, Holdings, POLL_INTERVAL};
use crate::holds::{Hold, Item, Lock, LockName};
use crate::mounts::{CLAIM_FOLDER, CLAIMS_FOLDER, CONTROL_FOLDER, HOLDINGS_FILE, LOCKS_FOLDER};
use crate::{Agent, Error, Result, Store};

pub(super) struct Mounted<'a>(&'a Store);

impl<'a> Mounted<'a> {
    pub fn of(store: &'a Store) -> Option<Self> {
        store.is_through_mount().then_some(Self(store))
    }

    pub fn holdings(&self) -> Result<Holdings> {
        let path = self.0.root().join(CONTROL_FOLDER).join(HOLDINGS_FILE);
        let holdings = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        holdings.map_err(|cause| Error::io("read", path, cause))
    }

    /// A blocked read cannot be given a limit, so a wait with one looks again and again.
    pub fn claim(&self, queue: &Agent, agent: &Agent, timeout: Option<Duration>) -> Result<Claimed> {
        let (path, start) = (self.0.controls_of(agent)?.join(CLAIM_FOLDER).join(queue.as_str()), Instant::now());
        let flags = if timeout.is_some() { libc::O_NONBLOCK } else { 0 };
        let read = || File::options().read(true).custom_flags(flags).open(&path)?.read_to_end(&mut Vec::new());
        loop {
            match (read(), timeout.unwrap_or_default().saturating_sub(start.elapsed())) {
                (Ok(_), _) => break,
                (Err(cause), _) if cause.kind() != ErrorKind::WouldBlock => {
                    return Err(self.0.with_mounts_reason(queue, Error::io("read", path, cause)));
                }
                (Err(_), Duration::ZERO) => return Ok(Claimed::default()),
                (Err(_), left) => std::thread::sleep(left.min(POLL_INTERVAL)),
            }
        }
        let job = self.holdings()?.claims.into_iter().find(|job| job.queue == *queue && job.hold.holder == *agent);
        Ok(Claimed { job, unfit: Vec::new() })
    }

    pub fn lock(&self, names: &[LockName], agent: &Agent) -> Result<Vec<Lock>> {
        let mut taken = Vec::new();
        for item in names.iter().cloned().map(Item::Lock) {
            let locked = match self.change(&item, agent, |path| fs::create_dir(path)) {
                Ok(()) => {
                    taken.push(item);
                    Ok(())
                }
                Err(Error::Held(_, hold)) if hold.holder == *agent => self.renew(&item, agent),
                Err(error) => Err(error),
            };
            locked.inspect_err(|_| taken.iter().for_each(|item| _ = self.release(item, agent)))?;
        }
        let mut locks = self.holdings()?.locks;
        locks.retain(|lock| names.iter().any(|name| name.file_name() == lock.name.file_name()));
        Ok(locks)
    }

    pub fn renew(&self, item: &Item, agent: &Agent) -> Result<()> {
        self.change(item, agent, |path| File::open(path)?.set_modified(SystemTime::now()))
    }

    pub fn release(&self, item: &Item, agent: &Agent) -> Result<()> {
        self.change(item, agent, |path| {
            if matches!(item, Item::Job(..)) { fs::remove_file(path) } else { fs::remove_dir(path) }
        })
    }

    /// Gives the errors that the records would.
    fn change(&self, item: &Item, agent: &Agent, change: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let path = self.0.controls_of(agent)?.join(match item {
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

    fn hold(&self, item: &Item) -> Result<Option<Hold>> {
        let Holdings { claims, locks } = self.holdings()?;
        Ok(match item {
            Item::Job(queue, name) => {
                claims.into_iter().find(|job| job.queue == *queue && job.filename == *name).map(|job| job.hold)
            }
            Item::Lock(name) => locks.into_iter().find(|lock| lock.name.text() == name.text()).map(|lock| lock.hold),
        })
    }
}
