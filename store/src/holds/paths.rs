//! The lock of a file, however its path is spelled.
//!
//! A path in a git repository is named from the top of its working tree, so it is the same in every worktree.
//! Any other is named by its absolute path.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::locks::MAX_LEN;
use super::{Holds, Item, Lock, LockName};
use crate::{Agent, Result, mounts};

impl LockName {
    /// The lock that `typed` means in this process's working folder.
    pub fn resolve(typed: impl AsRef<OsStr>) -> Result<Self> {
        let typed = Path::new(&typed);
        let plain = || Self::new(without_dots(typed));
        let bytes = typed.as_os_str().as_bytes();
        if matches!(bytes, b"" | b"." | b"..") || bytes.len() > MAX_LEN || bytes.contains(&0) {
            return Self::new(typed);
        }
        let path = mounts::absolute(typed);
        // A desk is where an agent stands to read its mail, and holds none of the files that it means.
        if mounts::plain_path(&path).is_some() {
            return plain();
        }
        let first = typed.iter().find(|part| *part != ".").map(Path::new);
        let starts_here =
            first.is_some_and(|first| first.symlink_metadata().is_ok()) || typed.parent().is_some_and(Path::is_dir);
        match Tree::around(&path) {
            Some(tree) if starts_here || bytes.contains(&b'/') => tree.lock_name(&path),
            None if starts_here => Self::new(&path),
            _ => plain(),
        }
    }

    /// The locks that whoever frees `typed` may mean, the likeliest first. Its file may have been made or deleted
    /// since it was locked, or the name copied from a listing.
    pub(crate) fn readings(typed: &OsStr) -> Result<Vec<Self>> {
        let others = [Self::resolve(Path::new(".").join(typed)), Self::new(typed)];
        Ok([Self::resolve(typed)?].into_iter().chain(others.into_iter().flatten()).collect())
    }
}

impl Holds {
    /// The lock that an agent other than `agent` has on `path`, or on a folder above it. A lock that was taken in
    /// another repository does not count. This reads one record for each folder, and lists nothing.
    pub fn lock_against(&self, path: &Path, agent: &Agent) -> Result<Option<Lock>> {
        for path in mounts::absolute(path).ancestors() {
            let Ok(name) = Tree::around(path).map_or_else(|| LockName::new(path), |tree| tree.lock_name(path)) else {
                continue;
            };
            let Some(record) = self.record(&Item::Lock(name.clone()))? else { continue };
            let repository = record.repository.clone();
            let is_here = repository.is_none() || repository.as_deref() == name.repository();
            if let Some(hold) = self.hold_in(&record)?.filter(|hold| is_here && hold.holder != *agent) {
                return Ok(Some(Lock { name, repository, hold }));
            }
        }
        Ok(None)
    }
}

/// A working tree of git.
struct Tree {
    top: PathBuf,
    /// The top of the main working tree, or a bare repository's folder.
    repository: PathBuf,
}

impl Tree {
    /// The innermost one that holds the absolute `path`.
    fn around(path: &Path) -> Option<Self> {
        path.ancestors().find_map(|top| {
            let mark = top.join(".git");
            // In a linked worktree or a submodule, it is a file that leads to git's folder.
            let own = if mark.is_dir() { mark } else { top.join(path_in(&mark, "gitdir: ")?) };
            let common = crate::local::resolve(&own.join(path_in(&own.join("commondir"), "").unwrap_or_default()));
            let repository = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common).into();
            Some(Self { top: top.into(), repository })
        })
    }

    /// The top itself has no name from the top, so it takes the repository's.
    fn lock_name(&self, path: &Path) -> Result<LockName> {
        let inside = path.strip_prefix(&self.top).ok().filter(|inside| *inside != Path::new(""));
        Ok(LockName::new(inside.unwrap_or(&self.repository))?.in_repository(&self.repository.to_string_lossy()))
    }
}

/// The path after `prefix` in a one-line file.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let mut line = Vec::new();
    File::open(file.is_file().then_some(file)?).ok()?.take(MAX_LEN as u64).read_to_end(&mut line).ok()?;
    Some(OsStr::from_bytes(line.strip_prefix(prefix.as_bytes())?.trim_ascii_end()).into())
}

/// `path` with each `..` taken as text.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut done, part| {
        if part != Component::ParentDir || done.file_name().is_none() || !done.pop() {
            done.push(part);
        }
        done
    })
}
