//! From a mount, or the folder that one has left, to the plain tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use rustix::io::Errno;

use super::record::Record;
use super::{CONTROL_FOLDER, ROOT_FILE, ROOT_INODE_FILE, TableEntry, table};
use crate::sys::mount_table::device_of_top;
use crate::text::shell_path;
use crate::{Dir, Error, LocalState, Result};

const ANSWER_WITHIN: Duration = Duration::from_secs(3);
const MAX_LINKS: usize = 40;

/// The plain tree behind `path`, if that is a mount that answers and the tree is in reach.
pub fn plain_root_behind(path: &Path) -> Option<PathBuf> {
    plain_root(path.into(), None).ok().filter(|root| root != path)
}

/// The root to work on in place of `named`.
pub(super) fn plain_root(named: PathBuf, state_home: Option<&Path>) -> Result<PathBuf> {
    let state = state_home.map(|home| LocalState::new(home, Path::new("/")));
    let entries = entries_at(&named);
    let Some(TableEntry { source, .. }) = entries.first() else { return behind_bare_folder(named, state.as_ref()) };
    let mut records = entries.iter().filter_map(|entry| Record::of(state.as_ref()?, &entry.path));
    // The table has the root as text.
    let is_current = |record: &Record| *record.root.to_string_lossy() == *source.as_os_str();
    if let Some(record) = records.find(|record| is_current(record) && is_folder(&record.root, record.root_inode)) {
        return Ok(record.root);
    }
    let mount = named.clone();
    match briefly(move || ask_for_root(&mount)).flatten() {
        Some((root, inode)) if is_folder(&root, inode) => Ok(root),
        None if source.is_dir() => Err(Error::Invalid(format!(
            "the mount at {} does not answer; see `st doctor`, or set ST_ROOT={} if that is its plain tree",
            shell_path(&named),
            shell_path(source)
        ))),
        _ => Ok(named),
    }
}

pub(super) fn behind_bare_folder(named: PathBuf, state: Option<&LocalState>) -> Result<PathBuf> {
    let folder = crate::local::resolve(&named);
    match state.and_then(|state| Record::of_bare(state, &folder)) {
        None => Ok(named),
        Some(record) if is_folder(&record.root, record.root_inode) => Ok(record.root),
        Some(record) => Err(Error::Invalid(format!(
            "nothing is mounted at {folder}, and the tree that it showed is out of reach; \
             run `st mount --root {} {folder}`, or make the folder anew to use it as a root",
            shell_path(record.root),
            folder = shell_path(folder)
        ))),
    }
}

/// In a container, the root's path may lead to some other folder.
pub(super) fn is_folder(path: &Path, inode: u64) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_dir() && meta.ino() == inode)
}

/// Reads a control file of the mount or desk at `top`. A read that a crash of the daemon cuts short is made again.
pub fn read_control(top: &Path, name: &str) -> std::io::Result<Vec<u8>> {
    let read = || std::fs::read(top.join(CONTROL_FOLDER).join(name));
    let was_cut_short = |error: &std::io::Error| matches!(Errno::from_io_error(error), Some(Errno::IO | Errno::NOMEM));
    std::iter::repeat_with(read).take(3).find(|read| !read.as_ref().is_err_and(was_cut_short)).unwrap_or_else(read)
}

pub(super) fn ask_for_root(mount: &Path) -> Option<(PathBuf, u64)> {
    let read = |name| read_control(mount, name).ok();
    let root = OsStr::from_bytes(read(ROOT_FILE)?.strip_suffix(b"\n")?).into();
    Some((root, str::from_utf8(&read(ROOT_INODE_FILE)?).ok()?.trim().parse().ok()?))
}

/// The mount whose top is `path`, and its bind mounts.
fn entries_at(path: &Path) -> Vec<TableEntry> {
    let Some(device) = device_of_top(path) else { return Vec::new() };
    table().into_iter().flatten().filter(|entry| entry.device == device).collect()
}

/// Whether `path` is the top of a mount of ours.
pub fn is_mount(path: &Path) -> bool {
    !entries_at(path).is_empty()
}

/// The same path under the plain root, if `path` leads into a mount. A view is not really there.
pub fn plain_path(path: &Path) -> Option<PathBuf> {
    let path = absolute(path);
    table().ok()?.iter().rev().find_map(|entry| Some(entry.source.join(path.strip_prefix(&entry.path).ok()?)))
}

/// `path` as the mount table would show it, without looking inside a mount on the way.
pub fn absolute(path: &Path) -> PathBuf {
    let mounts = table().unwrap_or_default();
    let (mut done, mut links) = (PathBuf::new(), 0);
    let mut rest = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return done,
            Some(Component::ParentDir) => _ = done.pop(),
            Some(Component::CurDir) => {}
            Some(part) => done.push(part),
        }
        rest = parts.as_path().to_owned();
        let may_look = links < MAX_LINKS && !mounts.iter().any(|entry| done.starts_with(&entry.path));
        if may_look && let Ok(target) = done.read_link() {
            done.pop();
            (rest, links) = (target.join(rest), links + 1);
        }
    }
}

/// Runs `work` on another thread, and stops waiting after three seconds: a stopped daemon blocks it.
pub fn briefly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    receiver.recv_timeout(ANSWER_WITHIN).ok()
}

/// Whether this process may not write in `folder`. Only trying tells. The file has no name, and leaves no trace.
pub(super) fn is_barred(folder: &Path) -> bool {
    let Ok(Some(dir)) = Dir::open(folder) else { return false };
    let made = crate::sys::files::create_unnamed(&dir, crate::dir::FILE_MODE);
    matches!(made, Err(Errno::ROFS | Errno::ACCESS | Errno::PERM))
}
