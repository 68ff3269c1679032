//! Which inboxes are queues.

use std::collections::BTreeSet;

use smalltalk_store::Agent;

use super::Tree;
use crate::slow::{Attempt, Findings};

impl Tree {
    /// Only an inbox that nobody lists, that was claimed from and that has no status takes a look at the index.
    pub fn is_queue(&self, findings: &Findings, inbox: &Agent) -> Attempt<bool> {
        self.listed.is_queue(&self.store, inbox, |agent| self.has_sent_mail(findings, agent))
    }

    /// Every inbox that [is a queue](Self::is_queue). The caller must not hold the index.
    pub fn all_queues(&self, findings: &Findings) -> Attempt<BTreeSet<Agent>> {
        self.listed.queues(&self.store, |agent| self.has_sent_mail(findings, agent))
    }

    pub fn has_sent_mail(&self, findings: &Findings, agent: &Agent) -> Attempt<bool> {
        Ok(self.indexer.index_for(findings)?.has_sent_mail(agent))
    }
}
