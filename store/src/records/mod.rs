//! The records folder, `.st-sync/`, which holds what machines tell each other beside mail.
//!
//! No file in it ever changes: an older `st` would report that as a conflict, and `rsync -a` would put the old bytes
//! back. State that changes is kept as a [series](Snapshot) of files. No mount shows the folder.

mod machine;
mod series;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::io::Errno;

pub use crate::model::layout::RECORDS;
use crate::{Dir, FileName, Place, Result, Staged, Store};
pub use machine::Machine;
pub use series::Snapshot;

/// The name of the record that says that this tree has copies on other machines.
pub const MARK: &str = "mark";
const MARK_TEXT: &[u8] = b"smalltalk-sync 1\n";
/// Every mark has this time, so that no transfer has to read two of them to find them equal.
const MARK_TIME: Duration = Duration::from_secs(1_767_225_600);

impl Store {
    /// Whether this tree has copies on other machines. Until it is marked, it gets no records.
    pub fn is_marked(&self) -> bool {
        self.marked_at().is_some()
    }

    /// When the mark came into this tree.
    pub(crate) fn marked_at(&self) -> Option<SystemTime> {
        Some(self.records(&[]).ok()??.stat_file(&FileName::trusted(MARK)).ok()??.changed)
    }

    /// Marks the tree, and says whether it had no mark.
    pub fn mark(&self) -> Result<bool> {
        if self.is_marked() {
            return Ok(false);
        }
        let (dir, name) = (self.make_records(&[])?, FileName::trusted(MARK));
        let mut staged = Staged::new(&dir)?;
        staged.write(MARK_TEXT)?;
        staged.file().set_modified(UNIX_EPOCH + MARK_TIME).map_err(|cause| dir.error("write", &name, cause))?;
        let is_new = self.publish_record(staged, &name)?;
        if self.is_marked() { Ok(is_new) } else { Err(dir.error("create", &name, Errno::EXIST)) }
    }

    /// Opens the folder that `folders` lead to from the records folder.
    pub fn records(&self, folders: &[&str]) -> Result<Option<Dir>> {
        if self.is_view() {
            return Ok(None);
        }
        [RECORDS].iter().chain(folders).try_fold(self.dir(&Place::Root)?, |dir, name| match dir {
            Some(dir) => dir.child(&FileName::new(name)?),
            None => Ok(None),
        })
    }

    /// Like [`records`](Self::records), making the folders if need be.
    pub fn make_records(&self, folders: &[&str]) -> Result<Dir> {
        [RECORDS].iter().chain(folders).try_fold(self.make_dir(&Place::Root)?, |parent, name| {
            let name = FileName::new(name)?;
            if let Some(dir) = parent.child(&name)? {
                return Ok(dir);
            }
            parent.make_child(&name)?;
            self.sync_dir(&parent)?;
            parent.child(&name)?.ok_or_else(|| parent.error("open", &name, Errno::NOTDIR))
        })
    }

    /// Writes a record, whole or not at all. `false` if the name is taken, and then that file stays as it is.
    pub fn put_record(&self, folders: &[&str], name: &FileName, bytes: &[u8]) -> Result<bool> {
        let mut staged = Staged::new(&self.make_records(folders)?)?;
        staged.write(bytes)?;
        self.publish_record(staged, name)
    }

    fn publish_record(&self, mut staged: Staged, name: &FileName) -> Result<bool> {
        self.sync_staged(&staged)?;
        let is_new = staged.publish(name)?;
        self.sync_name(staged.dir(), name).map(|()| is_new)
    }
}
