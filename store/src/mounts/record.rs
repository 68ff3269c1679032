//! Which folders are ours to mount on, and for which tree.
//!
//! Each has a file in `mount-folders/` of its tree's local state, named by a hash of the folder's path.
//! It holds two lines: `<root's inode> <folder's inode> <folder's birth in ns, or 0>`, and the root.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use crate::local::create_private;
use crate::text::hex;
use crate::{Dir, Error, FileName, LocalState, Result, Staged, Store};

const RECORDS: &str = "mount-folders";

#[derive(PartialEq, Eq)]
pub(super) struct Record {
    pub root: PathBuf,
    pub root_inode: u64,
    folder: String,
}

impl Record {
    /// The record of the absolute `folder`, whichever tree it belongs to. `state` may be any tree's.
    pub fn of(state: &LocalState, folder: &Path) -> Option<Self> {
        possible_files(state, folder).find_map(|file| Self::parse(&fs::read(file).ok()?))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut lines = bytes.strip_suffix(b"\n")?.splitn(2, |byte| *byte == b'\n');
        let (root_inode, folder) = str::from_utf8(lines.next()?).ok()?.split_once(' ')?;
        let root = OsStr::from_bytes(lines.next()?).into();
        Some(Self { root, root_inode: root_inode.parse().ok()?, folder: folder.into() })
    }

    /// Like [`of`](Self::of), with nothing mounted there. A folder that was made anew is someone else's.
    pub fn of_bare(state: &LocalState, folder: &Path) -> Option<Self> {
        Self::of(state, folder).filter(|record| fingerprint(folder).is_none_or(|now| now == record.folder))
    }
}

/// A new folder often gets the inode of the one just removed.
fn fingerprint(folder: &Path) -> Option<String> {
    let meta = folder.metadata().ok()?;
    let birth = meta.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    Some(format!("{} {}", meta.ino(), birth.as_nanos()))
}

fn file_name(folder: &Path) -> String {
    hex(&Sha256::digest(folder.as_os_str().as_bytes())[..8])
}

/// Where each of this user's trees would keep the record of `folder`.
fn possible_files(state: &LocalState, folder: &Path) -> impl Iterator<Item = PathBuf> {
    let states = state.path().parent().and_then(|all| fs::read_dir(all).ok());
    states.into_iter().flatten().flatten().map(|state| state.path().join(RECORDS).join(file_name(folder)))
}

impl Store {
    /// Records that the absolute `folder`, with nothing mounted there, is for mounts of this tree.
    pub fn remember_mount_folder(&self, folder: &Path) -> Result<()> {
        let (root, state) = (crate::local::resolve(self.root()), self.local_state()?);
        let root_inode = root.metadata().map_err(|cause| Error::io("look at", &root, cause))?.ino();
        let record = Record { root, root_inode, folder: fingerprint(folder).unwrap_or_default() };
        if Record::of(&state, folder).is_some_and(|known| known == record) {
            return Ok(());
        }
        let records = state.path().join(RECORDS);
        create_private(&records)?;
        let mut staged = Staged::new(&Dir::create(&records)?)?;
        let numbers = format!("{root_inode} {}\n", record.folder);
        staged.write(&[numbers.as_bytes(), record.root.as_os_str().as_bytes(), b"\n"].concat())?;
        self.sync_staged(&staged)?;
        possible_files(&state, folder).for_each(|older| _ = fs::remove_file(older));
        staged.replace(&FileName::new(file_name(folder))?)
    }

    /// The root that was last mounted on the absolute `folder`, which has nothing mounted now.
    pub fn root_of_mount_folder(&self, folder: &Path) -> Option<PathBuf> {
        Record::of_bare(&self.local_state().ok()?, folder).map(|record| record.root)
    }
}
