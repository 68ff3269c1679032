//! When an agent last did something itself. Mail that it was sent is no sign of life.

use std::time::SystemTime;

use super::Member;
use crate::threads::LastSent;
use crate::{Agent, Folder, Place, Role, Store, unix_millis};

/// What an agent's own folders show of that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Deeds {
    /// The newest mtime of its status, tasks and notes.
    pub wrote: Option<SystemTime>,
    /// The newest mtime in its archive. Archiving leaves no time that a sync or a restore would keep, but it
    /// came no earlier than this.
    pub archived: Option<SystemTime>,
}

impl Member {
    /// When it last sent mail, archived some, or wrote its status, a task or a note, in Unix milliseconds.
    /// The member must be one of an [`Overview`](super::Overview).
    pub fn last_deed(&self, sent: &LastSent) -> Option<u64> {
        let Deeds { wrote, archived } = self.activity.as_ref()?.deeds;
        let own = wrote.map(unix_millis).max(sent.get(&self.identity).map(|id| id.millis()));
        // An agent that has done nothing else is taken for a queue, whose jobs are archived by others.
        own.and(own.max(archived.map(unix_millis)))
    }
}

impl Store {
    /// When `agent` last wrote its working notes, a decision, a journal entry or a resource.
    pub(super) fn last_note(&self, agent: &Agent) -> Option<SystemTime> {
        let kinds = [
            (Folder::Context, Role::Now),
            (Folder::Decisions, Role::Decision),
            (Folder::Journal, Role::JournalEntry),
            (Folder::Resources, Role::Resource),
        ];
        let times = kinds.into_iter().filter_map(|(folder, role)| {
            let place = Place::Folder(agent.clone(), folder);
            let dir = self.dir(&place).ok()??;
            // These names start with their time.
            let newest = dir.files().ok()?.into_iter().filter(|name| place.role(name) == role).max()?;
            Some(dir.stat_file(&newest).ok()??.modified)
        });
        times.max()
    }
}
