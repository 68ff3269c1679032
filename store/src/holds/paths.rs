//! The lock of a file, however its path is spelled.
//!
//! A path in a git repository is named from the top of its working tree, so it is the same in every worktree.
//! Any other is named by its absolute path.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::LockName;
use super::locks::MAX_LEN;
use crate::{Result, mounts};

impl LockName {
    /// The lock that `typed` means in this process's working folder.
    pub fn resolve(typed: impl AsRef<OsStr>) -> Result<Self> {
        let typed = Path::new(&typed);
        let plain = || Self::new(without_dots(typed)).map(|name| name.taken_in(Path::new(".")).unwrap_or(name));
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

    /// Every name by which `path` or a folder above it may have been locked, the nearest first. Outside a repository,
    /// a relative name is taken to start from `folder`. What is in a mount is mail, and has no lock.
    pub(crate) fn covering(path: &Path, folder: &Path) -> Vec<Self> {
        let target = mounts::absolute(path);
        if mounts::plain_path(&target).is_some() {
            return Vec::new();
        }
        // A tool may delete or replace a symlink itself.
        let link = path.parent().zip(path.file_name()).map(|(parent, name)| mounts::absolute(parent).join(name));
        let folder = mounts::absolute(folder);
        let mut names = Vec::new();
        for path in target.ancestors().chain(link.iter().filter(|link| **link != target).flat_map(|it| it.ancestors()))
        {
            let relative = match Tree::around(path) {
                Some(tree) => tree.lock_name(path).ok(),
                None => path.strip_prefix(&folder).ok().and_then(|inside| Self::new(inside).ok()),
            };
            for name in relative.into_iter().chain(Self::new(path)) {
                let as_folder = name.with_slash();
                names.extend([name].into_iter().chain(as_folder));
            }
        }
        names
    }

    /// Whether a lock of this name that was taken in `repository` is about the file that this one is. With no
    /// repository known it counts in all of them, since whoever took it expects it to be felt.
    pub(crate) fn is_meant_in(&self, repository: Option<&str>) -> bool {
        self.is_absolute() || repository.is_none() || repository == self.repository()
    }

    /// The name that this path has from the top of its repository, if it was spelled otherwise by someone who works
    /// in `folder`. A relative path starts from the top, unless it names a file only from `folder`.
    pub fn respelled(&self, folder: &Path) -> Option<Self> {
        let typed = PathBuf::from(self.text());
        let folder = mounts::absolute(folder);
        let from_top = Tree::around(&folder)?.top.join(&typed);
        let from_here = folder.join(&typed);
        let [from_top, from_here] = [from_top, from_here].map(|path| without_dots(&path));
        // A mount calls this, and must not wait for an answer of its own.
        if [&from_top, &from_here].iter().any(|path| mounts::plain_path(path).is_some()) {
            return None;
        }
        let path = if !from_top.exists() && from_here.exists() { from_here } else { from_top };
        let name = Tree::around(&path)?.lock_name(&path).ok()?;
        (name.text() != self.text().trim_end_matches('/')).then_some(name)
    }

    /// The same name, as taken by someone who works in `folder`. `None` if that is in a mount or in no repository.
    pub fn taken_in(&self, folder: &Path) -> Option<Self> {
        let tree = Tree::around(&mounts::plain_path(folder).is_none().then(|| mounts::absolute(folder))?)?;
        Some(self.clone().in_repository(&tree.repository.to_string_lossy()))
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
pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut done, part| {
        if part != Component::ParentDir || done.file_name().is_none() || !done.pop() {
            done.push(part);
        }
        done
    })
}
