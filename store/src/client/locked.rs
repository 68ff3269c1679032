//! Finding the lock that stands in the way of an edit, and waiting for it to go.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::{Client, Way};
use crate::claims::{POLL_INTERVAL, Tending};
use crate::holds::{Lock, LockName};
use crate::watch::{Deadline, Waker};
use crate::{Agent, Error, Result};

impl Client {
    /// A lock that another agent has on `path` or on a folder above it, and its holder. `folder` is where the actor
    /// works. A lock that was taken in another repository does not count. This lists nothing and changes nothing.
    pub fn lock_against(&self, path: &Path, folder: &Path) -> Result<Option<(LockName, Agent)>> {
        let me = self.name(None)?;
        for name in LockName::covering(path, folder) {
            let found = match &self.way {
                Way::Direct => {
                    let lock = self.store.holds()?.lock_named(name.file_name().clone())?;
                    lock.map(|lock| (lock.hold.holder, lock.repository))
                }
                Way::Mount(mounted) => mounted.holder_and_repository(&name, &me),
            };
            if let Some((holder, repository)) = found
                && holder != me
                && name.is_meant_in(repository.as_deref())
            {
                return Ok(Some((name, holder)));
            }
        }
        Ok(None)
    }

    /// Takes the locks that `typed` mean, once nobody else has any of them, nor a folder above one. It waits up to
    /// `timeout`, or with `None` for ever, and holds none of them meanwhile.
    pub fn lock_when_free(&self, typed: &[OsString], timeout: Option<Duration>) -> Result<Option<Vec<Lock>>> {
        let deadline = Deadline::after(timeout);
        let names = typed.iter().map(LockName::resolve).collect::<Result<Vec<_>>>()?;
        let is_path = |path: &&Path| path.as_os_str().as_encoded_bytes().contains(&b'/') || path.exists();
        let paths = Vec::from_iter(typed.iter().map(Path::new).filter(is_path));
        let waker = Waker::new().map_err(|cause| Error::io("watch", self.store.root(), cause))?;
        let mut tending = if self.is_through_mount() { None } else { Some(Tending::new(&self.store, &waker)?) };
        loop {
            tending.as_mut().map(Tending::catch_up);
            let mut obstacles = paths.iter().filter_map(|path| self.lock_against(path, Path::new(".")).transpose());
            if obstacles.next().transpose()?.is_none() {
                match self.lock(&names) {
                    Err(Error::Held(..)) => {}
                    locks => return locks.map(Some),
                }
            }
            if deadline.has_passed() {
                return Ok(None);
            }
            waker.wait(match &tending {
                Some(tending) => tending.limit(deadline.left()),
                // With the records out of reach, no event tells of a lock that is freed.
                None => Some(deadline.left().map_or(POLL_INTERVAL, |left| left.min(POLL_INTERVAL))),
            });
        }
    }
}
