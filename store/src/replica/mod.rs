//! Merging copies of a tree: which files travel, which copy wins, and taking in a peer's files.
//!
//! Nothing here moves bytes between machines. A transport brings a peer's files to a scratch
//! folder, and [`Store::receive`](crate::Store::receive) takes them from there.

mod changing;
mod crossed;
mod extent;
mod leftovers;
mod path;
mod receive;
mod redundant;
mod settling;
mod trim_notices;

pub use crate::model::temporary::unsynced_patterns;
pub use changing::{Acquaintance, Changes, Concern, Revision};
pub use crossed::Crossed;
pub use extent::{Extent, Skim};
pub use path::{Travel, TreePath};
pub use receive::Receipt;
pub use redundant::{Offered, Redundant};
pub use trim_notices::TrimNotices;

use std::time::Duration;

use crate::{Dir, Meta, Result, Store};

impl Store {
    /// Describes the regular file at `path`.
    pub fn stat_path(&self, path: &TreePath) -> Result<Option<Meta>> {
        self.parent_of(path)?.map_or(Ok(None), |dir| dir.stat_file(path.name()))
    }

    /// What lies beside `path` under a name that differs only by case.
    pub fn other_spellings(&self, path: &TreePath) -> Result<Vec<TreePath>> {
        let names = self.parent_of(path)?.map_or(Ok(Vec::new()), |dir| dir.other_spellings(path.name()))?;
        Ok(names.into_iter().map(|name| path.with_name(name)).collect())
    }

    /// Whether `path` is a message that someone has opened with `>` and may yet fill. If it
    /// travelled now, the empty copy would never be replaced.
    pub fn awaits_its_text(&self, path: &TreePath) -> bool {
        const PATIENCE: Duration = Duration::from_secs(600);
        let is_new = |meta: Meta| meta.modified.elapsed().unwrap_or_else(|early| early.duration()) < PATIENCE;
        path.mail().is_some_and(|mail| mail.name.is_message())
            && matches!(self.stat_path(path), Ok(Some(meta)) if meta.size == 0 && is_new(meta))
    }

    fn parent_of(&self, path: &TreePath) -> Result<Option<Dir>> {
        let root = Dir::open(self.root())?;
        path.folders().iter().try_fold(root, |dir, name| dir.map_or(Ok(None), |dir| dir.child(name)))
    }
}
