//! Finding, preparing and removing mounts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::mount::UnmountFlags;
use smalltalk_store::local::resolve;
use smalltalk_store::{Dir, Store};

use crate::error::{Error, Result};
use crate::procfs::Procfs;
use crate::views::{Control, View};
use crate::world::Processes;

pub(crate) const MOUNT_TABLE: &str = "/proc/self/mountinfo";
pub(crate) const SUBTYPE: &str = "st";
const HELPER: &str = "fusermount3";
const ANSWER_WITHIN: Duration = Duration::from_secs(3);

/// A mount of ours in the kernel's table, alive or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mounted {
    /// Where it is.
    pub path: PathBuf,
    /// The plain tree that it shows.
    pub root: PathBuf,
    device: String,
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
    let table = fs::read(MOUNT_TABLE).map_err(|cause| smalltalk_store::Error::io("read", MOUNT_TABLE, cause))?;
    let mounts = table.split(|byte| *byte == b'\n').filter_map(|line| {
        let fields: Vec<_> = line.split(|byte| *byte == b' ').collect();
        let [_, _, device, _, path, .., b"-", kind, source, _] = fields[..] else { return None };
        let device = String::from_utf8_lossy(device).into();
        (kind.strip_prefix(b"fuse.") == Some(SUBTYPE.as_bytes())).then(|| Mounted {
            path: unescape(path),
            root: unescape(source),
            device,
        })
    });
    Ok(mounts.collect())
}

/// The table writes a space, a tab, a newline and a backslash in octal.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = field {
        let octal = rest
            .get(..3)
            .filter(|_| *first == b'\\')
            .and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        bytes.push(octal.unwrap_or(*first));
        field = &rest[if octal.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(bytes).into()
}

/// The topmost mount of ours at an absolute path.
pub fn find(path: &Path) -> Result<Option<Mounted>> {
    Ok(list()?.into_iter().rfind(|mounted| mounted.path == path))
}

/// `path` as the mount table would show it, without touching a mount that may be there.
pub fn absolute(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..40 {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { break };
        let (parent, name) = (resolve(parent), name.to_owned());
        match fs::read_link(parent.join(&name)) {
            Ok(target) => path = parent.join(target),
            Err(_) => return parent.join(name),
        }
    }
    resolve(&path)
}

/// Runs `work` on another thread, and stops waiting if a stopped daemon blocks it.
fn briefly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    receiver.recv_timeout(ANSWER_WITHIN).ok()
}

impl Mounted {
    /// Asks the daemon, for three seconds at most.
    pub fn health(&self) -> Health {
        let file = self.path.join(Control::Pid.path());
        match briefly(|| fs::read_to_string(file)) {
            Some(Ok(pid)) => pid.trim().parse().map_or(Health::Silent, Health::Live),
            Some(Err(error)) if matches!(error.kind(), ErrorKind::NotConnected | ErrorKind::ConnectionAborted) => {
                Health::Dead
            }
            _ => Health::Silent,
        }
    }

    pub(crate) fn is_attached(&self) -> bool {
        list().is_ok_and(|mounts| mounts.iter().any(|mounted| mounted.device == self.device))
    }
}

/// Tells the mount at `path` that this process and its descendants are `agent`.
pub fn introduce(path: &Path, agent: &smalltalk_store::Agent) -> std::io::Result<()> {
    fs::write(path.join(Control::Me.path()), agent.as_str())
}

/// Checks that this user can mount at all.
pub fn check_fuse() -> Result<()> {
    match File::options().read(true).write(true).open("/dev/fuse") {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Err(Error::NoRightToDevice(cause)),
        Err(_) => return Err(Error::NoDevice),
        Ok(_) => {}
    }
    // Root mounts by itself.
    let has_helper = || {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(HELPER).is_file())
    };
    if rustix::process::geteuid().is_root() || has_helper() { Ok(()) } else { Err(Error::NoHelper) }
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
/// dead one.
pub fn prepare(store: &Store, path: &Path) -> Result<Prepared> {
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
    if !Dir::create(path)?.entries()?.is_empty() {
        return Err(Error::NotEmpty(path.into()));
    }
    Dir::create(store.root())?;
    Ok(Prepared::Ready(turn))
}

/// Takes a mount out of the table.
pub(crate) fn detach(path: &Path, is_lazy: bool) -> Result<()> {
    let failed = |cause: String| Error::Failed("unmount", path.into(), cause);
    match rustix::mount::unmount(path, if is_lazy { UnmountFlags::DETACH } else { UnmountFlags::empty() }) {
        Ok(()) => return Ok(()),
        Err(Errno::BUSY) => return Err(Error::Busy(path.into())),
        Err(Errno::PERM) => {}
        Err(cause) => return Err(failed(cause.to_string())),
    }
    let mut helper = Command::new(HELPER);
    helper.env("LC_ALL", "C").stdin(Stdio::null()).arg(if is_lazy { "-uz" } else { "-u" }).arg("--").arg(path);
    let output = helper.output().map_err(|_| Error::NoHelper)?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(()),
        complaint if complaint.contains("busy") => Err(Error::Busy(path.into())),
        complaint => Err(failed(complaint.into())),
    }
}

/// Unmounts the [absolute] `path`, and waits for its daemon to finish its deliveries. `is_lazy`
/// detaches a busy mount, whose daemon then stays until the last file is closed.
pub fn unmount(path: &Path, is_lazy: bool) -> Result<()> {
    let mounted = find(path)?.ok_or_else(|| Error::NotMounted(path.into()))?;
    let Health::Live(pid) = mounted.health() else { return detach(path, is_lazy || mounted.health() == Health::Dead) };
    let started = Procfs::default().start_time(pid);
    let mut result = detach(path, false);
    if matches!(result, Err(Error::Busy(_))) {
        let end_waits = path.join(Control::EndWaits.path());
        briefly(|| fs::write(end_waits, "\n"));
        retry_for(Duration::from_secs(1), || {
            result = detach(path, false);
            !matches!(result, Err(Error::Busy(_)))
        });
    }
    if is_lazy && result.is_err() {
        return detach(path, true);
    }
    result?;
    // A copy of the mount in another namespace can keep the daemon alive, so this wait has an end.
    retry_for(Duration::from_secs(10), || started.is_none() || Procfs::default().start_time(pid) != started);
    Ok(())
}

fn retry_for(patience: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(5));
    }
}
