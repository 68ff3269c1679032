//! Whether a caller may claim or archive in an inbox.

use smalltalk_store::Agent;
use smalltalk_store::client::desk;

use super::{Core, Request};
use crate::identity::Caller;
use crate::model::Node;
use crate::rules::Breach;
use crate::slow::Attempt;

impl Request<'_> {
    /// Refuses to let the caller take `node`, which is `agent`'s inbox or a file in it.
    pub(super) fn permit_taking(&self, caller: &Caller, call: &str, agent: &Agent, node: &Node) -> Attempt<()> {
        let store = &self.tree.store;
        let has_sent = || self.tree.has_sent_mail(self.findings(), agent);
        match self.reporter.rules(caller).check_archiving(agent) {
            Ok(()) => Ok(()),
            Err(Breach::OwnedInbox) if desk::may_take_from(store, &self.tree.listed, agent, has_sent)? => Ok(()),
            Err(Breach::PrivateInbox) if store.is_shared(agent) => Ok(()),
            Err(breach) => self.refuse(caller, call, node, &breach),
        }
    }
}

impl Core {
    /// Whether the answer may depend on what `agent` has sent, which only the thread index knows.
    pub(super) fn taking_needs_index(&self, caller: &Caller, agent: &Agent) -> bool {
        self.reporter.rules(caller).check_archiving(agent) == Err(Breach::OwnedInbox)
    }
}
