//! The records of trims that hold on this machine alone.
//!
//! They have the format of any trim record, and lie in local state, where no sync engine can carry them off.

use std::path::{Path, PathBuf};

use super::Mailboxes;
use super::trimmed::{Trimmed, write_records};
use crate::cache::Cache;
use crate::{Agent, Dir, FileName, Result, Store, local};

const FOLDER: &str = "trimmed-1";

impl Store {
    /// Holds a folder of records for each agent.
    pub(crate) fn trimmed_here(&self) -> Result<PathBuf> {
        Ok(self.local_state()?.path().join(FOLDER))
    }

    /// The folder of `agent`'s records and their names in order, if there is one.
    pub(crate) fn records_of_trims_here(&self, agent: &Agent) -> Result<Option<(Dir, Vec<FileName>)>> {
        let Ok(folder) = self.trimmed_here() else { return Ok(None) };
        records_in(&folder.join(agent.folder_name()))
    }
}

pub(crate) fn records_in(folder: &Path) -> Result<Option<(Dir, Vec<FileName>)>> {
    let Some(dir) = Dir::open(folder)? else { return Ok(None) };
    let mut names = dir.files()?;
    names.retain(FileName::is_trim_record);
    Ok(Some((dir, names)))
}

impl Mailboxes {
    /// Records that these archive files are trimmed on this machine. It deletes nothing itself.
    pub fn record_trim_here(&self, names: &[FileName]) -> Result<()> {
        let Some(archive) = self.archive.as_ref().filter(|_| !names.is_empty()) else { return Ok(()) };
        let folder = self.store.trimmed_here()?.join(self.agent.folder_name());
        local::create_private(&folder)?;
        write_records(&self.store, &Dir::create(&folder)?, archive, names)
    }

    /// Lets sync bring back all that was trimmed on this machine alone, and says whether there was any.
    pub fn forget_trims_here(&self) -> Result<bool> {
        let Some((dir, records)) = self.store.records_of_trims_here(&self.agent)? else { return Ok(false) };
        records.iter().try_for_each(|record| dir.remove(record).map(drop))?;
        Ok(!records.is_empty())
    }

    pub(super) fn add_trimmed_here(&self, trimmed: &mut Trimmed) {
        match self.store.records_of_trims_here(&self.agent) {
            Ok(Some((dir, records))) => {
                let folder = Path::new("trimmed-here").join(self.agent.folder_name());
                trimmed.add(&dir, &records, Cache::of(&self.store, folder, Trimmed::CACHE_VERSION));
                trimmed.trimmer = Some(self.store.clone());
            }
            Ok(None) => {}
            Err(error) => trimmed.is_partial |= error.is_shortage(),
        }
    }
}
