//! Finding, preparing and removing mounts.

mod bare_folder;
mod holders;
mod unmount;
mod upgrade;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) use smalltalk_store::mounts::MOUNT_TABLE;
use smalltalk_store::mounts::{
    self, CONTROL_FOLDER, DAEMON_FILE, DRAFTS_FOLDER, ME_FILE, PID_FILE, briefly, read_control,
};
use smalltalk_store::{Dir, LocalState, Place, Store};
pub(crate) use unmount::detach;
pub use unmount::{holder, unmount};
pub use upgrade::upgrade;

use crate::sys::{find_helper, obstacle_to_mounting};
use crate::{DaemonFacts, Error, Result};

/// A mount of ours in the kernel's table, alive or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mounted {
    /// Where it is.
    pub path: PathBuf,
    /// The plain tree that it shows.
    pub root: PathBuf,
    pub(crate) device: String,
}

/// Whether a mount's daemon is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It answers, and this is its pid.
    Live(u32),
    /// It has ended without unmounting.
    Dead,
    /// It is stopped, or it is another user's.
    Silent,
}

/// Every mount of ours, lowest first.
pub fn list() -> Result<Vec<Mounted>> {
    let mounts = mounts::table()?.into_iter();
    Ok(mounts.map(|entry| Mounted { path: entry.path, root: entry.source, device: entry.device }).collect())
}

/// The topmost mount of ours at an absolute path.
pub fn find(path: &Path) -> Result<Option<Mounted>> {
    Ok(list()?.into_iter().rfind(|mounted| mounted.path == path))
}

fn control(mount: &Path, name: &str) -> PathBuf {
    mount.join(CONTROL_FOLDER).join(name)
}

impl Mounted {
    /// Asks the daemon, for three seconds at most.
    pub fn health(&self) -> Health {
        match self.ask(PID_FILE) {
            Some(Ok(pid)) => String::from_utf8_lossy(&pid).trim().parse().map_or(Health::Silent, Health::Live),
            Some(Err(error)) if matches!(error.kind(), ErrorKind::NotConnected | ErrorKind::ConnectionAborted) => {
                Health::Dead
            }
            _ => Health::Silent,
        }
    }

    /// What the daemon says of itself.
    pub fn daemon(&self) -> Result<DaemonFacts> {
        let unanswered = || Error::Unresponsive(self.path.clone());
        match self.ask(DAEMON_FILE).ok_or_else(unanswered)? {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::TooOld(self.path.clone())),
            Err(error) => Err(Error::Failed("ask the daemon of", self.path.clone(), error.to_string())),
            Ok(json) => serde_json::from_slice(&json).map_err(|_| unanswered()),
        }
    }

    fn ask(&self, name: &'static str) -> Option<std::io::Result<Vec<u8>>> {
        let top = self.path.clone();
        briefly(move || read_control(&top, name))
    }

    /// Why its keeper stopped starting the daemon, if it did.
    pub fn why_given_up(&self, state: &LocalState) -> Option<String> {
        fs::read_to_string(self.given_up_file(state)).ok()
    }

    pub(crate) fn given_up_file(&self, state: &LocalState) -> PathBuf {
        state.path().join(format!("given-up-{}", self.device))
    }

    /// Each author's folder of closed drafts that wait, with their number. None if the daemon is silent.
    pub fn waiting_drafts(&self) -> Vec<(PathBuf, usize)> {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().map_while(|entry| entry.ok());
        let top = control(&self.path, DRAFTS_FOLDER);
        briefly(move || entries(&top).map(|author| (author.path(), entries(&author.path()).count())).collect())
            .unwrap_or_default()
    }

    pub(crate) fn is_attached(&self) -> bool {
        list().is_ok_and(|mounts| mounts.iter().any(|mounted| mounted.device == self.device))
    }
}

/// Tells the mount at `path` that this process and its descendants are `agent`.
pub fn introduce(path: &Path, agent: &smalltalk_store::Agent) -> std::io::Result<()> {
    fs::write(control(path, ME_FILE), agent.as_str())
}

/// `path` as the mount table would show it, without touching a mount that may be there.
pub fn absolute(path: &Path) -> PathBuf {
    smalltalk_store::mounts::absolute(path)
}

/// Checks that this user can mount at all.
pub fn check_fuse() -> Result<()> {
    match File::options().read(true).write(true).open("/dev/fuse") {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Err(Error::NoRightToDevice(cause)),
        Err(_) => return Err(Error::NoDevice),
        Ok(_) => {}
    }
    // Root mounts by itself.
    if rustix::process::geteuid().is_root() || find_helper().is_some() { Ok(()) } else { Err(Error::NoHelper) }
}

/// Checks that nothing known, such as a sandbox, keeps this process from mounting.
pub fn check_privileges() -> Result<()> {
    obstacle_to_mounting().map_or(Ok(()), |obstacle| Err(Error::Confined(obstacle)))
}

/// What [`prepare`] found.
#[derive(Debug)]
pub enum Prepared {
    /// The folder is ready. No other `st` prepares it until this is dropped.
    Ready(File),
    /// A live mount there shows this root already.
    AlreadyMounted,
}

/// Readies the [absolute] `path` for a mount of the [resolved](Store::resolved) `store`, clearing a
/// dead one. What was written there since the last mount is delivered or set aside,
/// and `report` gets a line for each such file.
pub fn prepare(store: &Store, path: &Path, mut report: impl FnMut(&str)) -> Result<Prepared> {
    let state = store.local_state()?;
    for (what, other) in [("the root", store.root()), ("the local state", state.path())] {
        if path.starts_with(other) || other.starts_with(path) {
            return Err(Error::Nested(path.into(), what, other.into()));
        }
    }
    if state.path().starts_with(store.root()) {
        let cause = "the local state would lie inside it, and be synced; set XDG_STATE_HOME or ST_ROOT elsewhere";
        return Err(Error::Failed("mount", store.root().into(), cause.into()));
    }
    smalltalk_store::local::create_private(state.path())?;
    let turn = state.path().join("mounting.lock");
    let turn = File::create(&turn)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(|cause| smalltalk_store::Error::io("lock", turn, cause))?;

    while let Some(mounted) = find(path)? {
        match mounted.health() {
            Health::Live(_) if mounted.root.to_string_lossy() == store.root().to_string_lossy() => {
                return Ok(Prepared::AlreadyMounted);
            }
            Health::Live(_) => return Err(Error::OtherRoot(mounted.path, mounted.root)),
            Health::Silent if mounted.is_attached() => return Err(Error::Unresponsive(mounted.path)),
            Health::Silent => {}
            Health::Dead => detach(path, true)?,
        }
    }
    check_fuse()?;
    let folder = Dir::create(path)?;
    if !folder.entries()?.is_empty() {
        bare_folder::clear(store, &folder, &mut report)?;
    }
    store.make_dir(&Place::Root)?;
    if let Err(error) = store.remember_mount_folder(path) {
        report(&format!("{error}; so `st` will not find the plain tree from this folder without the daemon"));
    }
    Ok(Prepared::Ready(turn))
}
