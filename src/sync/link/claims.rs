//! A transfer's part in the claims on queues that several machines serve.

use smalltalk_store::homes::HOMES;
use smalltalk_store::replica::TreePath;
use smalltalk_store::{Error, FileName, Result, Store};

/// Answers what has arrived, and posts what is to leave. A tree with no local state has no claims.
pub fn exchange(store: &Store) -> Result<()> {
    match store.holds().map(|holds| holds.exchange()) {
        // Another process is at it.
        Ok(Err(Error::Busy(_))) | Err(_) => Ok(()),
        Ok(outcome) => outcome.map(drop),
    }
}

/// Whether `path` says which machine is a queue's home.
pub fn is_home(path: &TreePath) -> bool {
    path.record().and_then(<[_]>::first).is_some_and(|folder| folder == HOMES)
}

/// This machine's latest snapshots and its records of homes, which are all that an exchange writes.
pub fn own_records(store: &Store) -> Result<Vec<TreePath>> {
    let mut paths = Vec::new();
    let homes = store.homes()?;
    if homes.is_empty() {
        return Ok(paths);
    }
    for home in homes.iter().filter(|home| home.is_here) {
        let folders = [FileName::new(HOMES)?, home.queue.folder_name()];
        let names = store.records(&[HOMES, home.queue.as_str()])?.map_or(Ok(Vec::new()), |dir| dir.files())?;
        paths.extend(names.iter().map(|name| TreePath::of_record(&folders, name)));
    }
    let me = store.machine()?;
    let snapshots = store.newest_snapshots()?.into_iter().filter(|(_, snapshot)| snapshot.writer == me.id);
    paths.extend(snapshots.map(|(folder, snapshot)| TreePath::of_record(&[folder], &snapshot.name())));
    Ok(paths)
}
