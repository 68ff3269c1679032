//! Whether a caller may claim or archive in an inbox.

use smalltalk_store::Agent;

use super::Core;
use crate::identity::Caller;
use crate::model::{Node, Reply};
use crate::rules::Breach;

impl Core {
    /// Refuses to let the caller take `node`, which is `agent`'s inbox or a file in it.
    pub(super) fn permit_taking(&self, caller: &Caller, call: &str, agent: &Agent, node: &Node) -> Reply<()> {
        match self.reporter.rules(caller).check_archiving(agent) {
            Ok(()) => Ok(()),
            Err(Breach::OwnedInbox) if !self.has_owner(agent)? => Ok(()),
            Err(Breach::PrivateInbox | Breach::OwnedInbox) if self.tree.store.is_shared(agent) => Ok(()),
            Err(breach) => self.refuse(caller, call, node, &breach),
        }
    }

    fn has_owner(&self, agent: &Agent) -> Reply<bool> {
        Ok(self.tree.store.status_file(agent)?.is_some()
            || self.tree.indexer.index_for(&self.jobs)?.has_sent_mail(agent))
    }

    /// Whether the answer may depend on what `agent` has sent, which only the thread index knows.
    pub(super) fn taking_needs_index(&self, caller: &Caller, agent: &Agent) -> bool {
        self.reporter.rules(caller).check_archiving(agent) == Err(Breach::OwnedInbox)
    }
}
