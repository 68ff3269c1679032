//! Handing the drafts to another daemon.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smalltalk_store::text::{one_line, shell_path};

use super::Drafts;
use super::receipts::Receipts;
use super::table::Table;
use crate::model::DraftId;

/// What [`Drafts::legacy`] is unpacked as.
#[derive(Deserialize)]
pub(crate) struct Inheritance(Table, Receipts, DraftId, u64);

impl Drafts {
    pub fn legacy(&self) -> impl Serialize {
        (&self.table, &self.receipts, self.last_id, self.last_journal_time)
    }

    pub fn inherit(&mut self, inheritance: Inheritance) {
        Inheritance(self.table, self.receipts, self.last_id, self.last_journal_time) = inheritance;
        self.tick_within(Duration::ZERO);
    }

    /// Sees that no id stands for a draft of an earlier daemon.
    pub fn count_from(&mut self, id: DraftId) {
        self.last_id = id;
    }

    /// Every id that means something, whether its draft was sent or not.
    pub fn ids(&self) -> impl Iterator<Item = DraftId> {
        self.table.iter().map(|draft| draft.id).chain(self.receipts.ids())
    }

    pub fn is_open(&self, id: DraftId) -> bool {
        self.table.get(id).is_ok_and(|draft| draft.state.is_open())
    }

    /// Who has this draft open, if anyone does.
    pub fn describe_writer(&self, id: DraftId) -> Option<String> {
        let draft = self.table.get(id).ok().filter(|draft| draft.state.is_open())?;
        let pids = draft.writers.opener.iter().chain(draft.writers.all.iter().rev());
        let mut processes =
            pids.filter_map(|pid| Some(format!(" ({}, pid {pid})", one_line(&self.processes.command(*pid)?))));
        let author = draft.author.agent().map_or("someone", |agent| agent.as_str());
        Some(format!("{author}{} has {} open", processes.next().unwrap_or_default(), shell_path(draft.node().path())))
    }
}
