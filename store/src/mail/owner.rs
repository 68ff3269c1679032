//! Whose an inbox is, and what an agent at a desk may do with mail that is not its own.
//!
//! An inbox has an *owner* if its agent has a status or has itself sent mail. Any other inbox is a queue,
//! from which anyone may take. So is one that a person has declared *shared* on this machine.

use std::path::PathBuf;

use crate::mounts::{CONTROL_FOLDER, WHY_FILE};
use crate::{Agent, Dir, Error, Result, Staged, Store};

impl Store {
    /// Local state has an empty file here for each shared inbox.
    fn shared_folder(&self) -> Result<PathBuf> {
        Ok(self.local_state()?.path().join("shared"))
    }

    /// Whether a person has declared that any agent may claim and archive in `agent`'s inbox.
    pub fn is_shared(&self, agent: &Agent) -> bool {
        self.shared_folder().is_ok_and(|folder| folder.join(agent.as_str()).is_file())
    }

    /// Declares `agent`'s inbox shared, or takes that back. It holds at once for every mount and command.
    pub fn set_shared(&self, agent: &Agent, is_shared: bool) -> Result<()> {
        self.check_person("change which inboxes are shared")?;
        let folder = self.shared_folder()?;
        crate::local::create_private(&folder)?;
        let folder = Dir::create(&folder)?;
        match is_shared {
            true => Staged::new(&folder)?.replace(&agent.folder_name())?,
            false => _ = folder.remove(&agent.folder_name())?,
        }
        self.sync_dir(&folder)
    }

    /// Refuses at a desk what only a person may `act` on, since an agent can run some commands unasked.
    pub fn check_person(&self, act: &'static str) -> Result<()> {
        self.desk().map_or(Ok(()), |desk| Err(Error::OnlyAPerson(desk.clone(), act)))
    }

    /// Refuses to let a desk claim or archive in an inbox that another agent owns.
    pub(crate) fn check_taking(&self, inbox: &Agent) -> Result<()> {
        // A mount makes this check itself.
        if self.desk().is_none_or(|desk| desk == inbox) || self.is_through_mount() || self.is_shared(inbox) {
            return Ok(());
        }
        match self.status_file(inbox)?.is_some() || self.has_sent_mail(inbox)? {
            true => Err(Error::Owned(inbox.clone())),
            false => Ok(()),
        }
    }

    /// A mount refuses to take from `inbox` with a bare errno. Its `.st/why` tells whether an owner was the reason.
    pub(crate) fn with_mounts_reason(&self, inbox: &Agent, error: Error) -> Error {
        let why = || std::fs::read_to_string(self.root().join(CONTROL_FOLDER).join(WHY_FILE)).unwrap_or_default();
        let is_owned = self.is_through_mount()
            && error.errno() == rustix::io::Errno::ACCESS
            && why().contains(&format!("`st mount --shared {inbox}`"));
        if is_owned { Error::Owned(inbox.clone()) } else { error }
    }
}
