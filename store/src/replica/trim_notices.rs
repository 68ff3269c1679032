//! Telling a machine that pushes at this tree what was trimmed here alone, so that it need not send that again.
//!
//! A *notice* is a copy of a record in local state, below a folder that `st` never syncs. Another engine may copy it
//! all the same, so no notice hides or deletes anything, and it counts only in a tree at the path that it names.
//!
//! Mail may be trimmed before the other machine has heard that it was archived. It would stay unread there, and a job
//! would run again. So whichever of the two runs the sync archives it there.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::TreePath;
use crate::cache::Cache;
use crate::mail::{Trimmed, records_in};
use crate::{Agent, Dir, FileName, Mail, Mailbox, Mailboxes, Place, Result, Staged, Store, local};

const FOLDERS: [&str; 2] = [".st", "trimmed"];
/// The file that names the root. No agent has this name.
const ROOT: &str = ".root";
const FIRST_LINE: &[u8] = b"smalltalk-trimmed-at 1\n";
const MAX_SIZE: u64 = 16 << 20;

impl TreePath {
    /// The folder of a tree's trim notices.
    pub fn of_trim_notices() -> Self {
        let [folder, name] = FOLDERS.map(FileName::trusted);
        Self::of_record(&[folder], &name)
    }
}

impl Store {
    /// Makes the notices in a marked root the same as the records in local state.
    pub fn post_trim_notices(&self) -> Result<()> {
        if !self.is_marked() {
            return Ok(());
        }
        let own = self.trimmed_here()?;
        let mut has_any = false;
        let mut agents = [agents_in(Dir::open(&own)?)?, agents_in(self.records(&FOLDERS)?)?].concat();
        agents.sort_unstable();
        agents.dedup();
        for agent in &agents {
            let (source, records) = records_in(&own.join(agent))?.unzip();
            let records = records.unwrap_or_default();
            let dir = self.make_records(&[FOLDERS[0], FOLDERS[1], &agent.to_string_lossy()])?;
            let notices = dir.files()?;
            for stale in notices.iter().filter(|name| name.is_trim_record() && !records.contains(name)) {
                dir.remove(stale)?;
            }
            for (source, record) in source.iter().flat_map(|source| records.iter().map(move |name| (source, name))) {
                if !notices.contains(record)
                    && let Some((bytes, _)) = source.read(record, MAX_SIZE)?
                {
                    put(&dir, record, &bytes)?;
                }
            }
            has_any |= !records.is_empty();
        }
        if has_any {
            let dir = self.make_records(&FOLDERS)?;
            let name = FileName::trusted(ROOT);
            let paths = [std::path::absolute(self.root()).unwrap_or_default(), local::resolve(self.root())];
            let known = named_roots(&dir);
            if !paths.iter().all(|path| known.contains(path)) {
                let lines = paths.iter().flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\n"]);
                put(&dir, &name, &[FIRST_LINE].into_iter().chain(lines).collect::<Vec<_>>().concat())?;
            }
        }
        Ok(())
    }
}

/// A copy of one peer's notices.
pub struct TrimNotices {
    store: Store,
    folder: PathBuf,
    agents: HashMap<Agent, Trimmed>,
    /// Ours, of the agent last asked about.
    mailboxes: Option<Mailboxes>,
}

impl TrimNotices {
    /// Reads the copy in `folder`. `None` unless the notices were written in a root whose path `is_peer` knows.
    pub fn open(store: &Store, folder: &Path, is_peer: impl Fn(&Path) -> bool) -> Option<Self> {
        let is_own = named_roots(&Dir::open(folder).ok()??).iter().any(|root| is_peer(root));
        is_own.then(|| Self {
            store: store.clone(),
            folder: folder.into(),
            agents: HashMap::default(),
            mailboxes: None,
        })
    }

    /// Whether the peer has trimmed the very bytes of our file, and no open job needs them there.
    pub fn covers(&mut self, mail: &Mail) -> bool {
        let trimmed = match self.agents.entry(mail.agent.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let trimmed = slot.insert(Trimmed::default());
                if let Ok(Some((dir, records))) = records_in(&self.folder.join(mail.agent.folder_name())) {
                    trimmed.add(&dir, &records, Cache::default());
                }
                trimmed
            }
        };
        if self.mailboxes.as_ref().is_none_or(|mailboxes| *mailboxes.agent() != mail.agent) {
            self.mailboxes = self.store.mailboxes(&mail.agent).ok();
        }
        let Some((ours, dir)) = self.mailboxes.as_ref().and_then(|ours| Some((ours, ours.dir(mail.mailbox)?))) else {
            return false;
        };
        trimmed.covers(dir, &mail.name) && !(mail.mailbox == Mailbox::Archive && ours.is_awaited(dir, &mail.name))
    }

    /// Archives our unread copy of mail that is [covered](Self::covers).
    pub fn archive(&self, mail: &Mail) -> Result<()> {
        let is_fit = self.agents.get(&mail.agent).is_some_and(|trimmed| !trimmed.lists_failure_of(&mail.name));
        if mail.mailbox == Mailbox::Inbox && is_fit {
            self.store.mailboxes(&mail.agent)?.archive_as(&mail.name, None, None)?;
        }
        Ok(())
    }
}

impl Store {
    /// Archives in `copy` those of a peer's `redundant` files that were trimmed here, and returns their new paths.
    pub fn archive_trimmed_in(&self, copy: &Store, redundant: &[TreePath]) -> Result<Vec<TreePath>> {
        let unread: Vec<_> =
            redundant.iter().filter_map(TreePath::mail).filter(|it| it.mailbox == Mailbox::Inbox).collect();
        let mut archived = Vec::new();
        for mail in unread.chunk_by(|one, other| one.agent == other.agent) {
            let ours = self.mailboxes(&mail[0].agent)?;
            let theirs = copy.mailboxes(&mail[0].agent)?;
            let trimmed = ours.trimmed();
            for Mail { agent, name, .. } in mail {
                if trimmed.lists_here(name) && !trimmed.lists_failure_of(name) {
                    theirs.archive_as(name, None, None)?;
                    archived.push(TreePath::within(&Place::mailbox(agent, Mailbox::Archive), name));
                }
            }
        }
        Ok(archived)
    }
}

fn agents_in(dir: Option<Dir>) -> Result<Vec<FileName>> {
    let entries = dir.map_or(Ok(Vec::new()), |dir| dir.entries())?;
    let is_agent = |name: &FileName| name.to_str().is_some_and(|name| Agent::new(name).is_ok());
    Ok(entries.into_iter().map(|(name, _)| name).filter(is_agent).collect())
}

fn named_roots(dir: &Dir) -> Vec<PathBuf> {
    let bytes = dir.read(&FileName::trusted(ROOT), MAX_SIZE).ok().flatten().map(|(bytes, _)| bytes).unwrap_or_default();
    String::from_utf8_lossy(bytes.strip_prefix(FIRST_LINE).unwrap_or_default()).lines().map(PathBuf::from).collect()
}

/// A notice only spares work, so this does not wait for the disk.
fn put(dir: &Dir, name: &FileName, bytes: &[u8]) -> Result<()> {
    let mut staged = Staged::new(dir)?;
    staged.write(bytes)?;
    staged.replace(name)
}
