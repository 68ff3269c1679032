//! Changing the files that only their own agent writes: its status, tasks, journal, resources and working notes.

use std::path::PathBuf;

use super::Client;
use crate::context::{Decision, Logged};
use crate::journal::NewEntry;
use crate::mail::Reference;
use crate::resources::Resource;
use crate::tasks::{NewTask, State};
use crate::{Agent, FileName, Mailbox, Result, Status};

impl Client {
    /// Sets `agent`'s status. This is how an agent first announces itself, so its folders are made if need be.
    /// It is also how a person says that they have seen that the agent is gone.
    pub fn set_status(&self, agent: &Agent, status: Status) -> Result<()> {
        self.check_author(agent)?;
        self.store.create_agent(agent)?;
        self.store.set_status(agent, status)?;
        self.store.dismiss_gone(agent)
    }

    /// Gives the actor a task, with the body of its message `source` after the task's own.
    pub fn add_task(&self, task: &NewTask, source: Option<&Reference>) -> Result<FileName> {
        let open = |reference| {
            let me = self.name(None)?;
            self.store.mailboxes(&me)?.read(&self.store.resolve(reference, Some(&me))?, Mailbox::Inbox)
        };
        let source = source.map(open).transpose()?.map(|message| message.document);
        self.store.add_task(&self.writer(None)?, task, source.as_ref())
    }

    /// Changes the state of one of the actor's tasks, and returns the status that it had.
    pub fn set_task_state(&self, name: &FileName, state: State) -> Result<String> {
        self.store.set_task_state(&self.writer(None)?, name, state)
    }

    /// Writes an entry in the actor's journal.
    pub fn add_journal_entry(&self, entry: &NewEntry) -> Result<FileName> {
        self.store.add_journal_entry(&self.writer(None)?, entry)
    }

    /// Publishes a link of the actor's.
    pub fn add_resource(&self, resource: &Resource, body: &[u8]) -> Result<FileName> {
        self.store.add_resource(&self.writer(None)?, resource, body)
    }

    /// Deletes a link of the actor's.
    pub fn remove_resource(&self, name: &FileName) -> Result<()> {
        self.store.remove_resource(&self.writer(None)?, name)
    }

    /// Replaces the `now.md` of the `named` agent or the actor. Returns the file's path and size.
    pub fn write_context(&self, named: Option<&str>, text: &[u8]) -> Result<(PathBuf, usize)> {
        self.store.write_context(&self.writer(named)?, text)
    }

    /// Logs a decision of the `named` agent or the actor, as made now or at `timestamp`.
    pub fn log_decision(&self, named: Option<&str>, decision: &Decision, timestamp: Option<&str>) -> Result<Logged> {
        self.store.log_decision(&self.writer(named)?, decision, timestamp)
    }
}
