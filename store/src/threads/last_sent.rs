//! When each agent last sent mail, which only the headers in other agents' mailboxes can tell.

use std::collections::BTreeMap;

use super::scan::scan;
use crate::mounts::Lookup;
use crate::{Agent, Mail, Mailbox, MessageId, Result, Store};

/// The newest message that each agent sent. The reports that `st` writes in an agent's name do not count.
pub type LastSent = BTreeMap<Agent, MessageId>;

impl Store {
    /// What a mount's index knows, or else every header is looked at, through the thread cache.
    pub fn last_sent(&self) -> Result<LastSent> {
        let known = self.look_up(&Lookup::LastSent);
        if let Some(last) = known.and_then(|known| known.mail.iter().map(|mail| self.sender_and_id(mail)).collect()) {
            return Ok(last);
        }
        let mut last = LastSent::new();
        scan(self, |mail| {
            for summary in mail.summaries().filter(|summary| !summary.is_report) {
                let from = summary.from().unwrap_or_default();
                match last.get_mut(from) {
                    Some(id) => *id = summary.id.max(*id),
                    None => last.extend(Agent::new(from).map(|sender| (sender, summary.id))),
                }
            }
        })?;
        Ok(last)
    }

    fn sender_and_id(&self, mail: &Mail) -> Option<(Agent, MessageId)> {
        let mailboxes = self.mailboxes(&mail.agent).ok()?;
        // It may have been archived since the mount saw it.
        let message =
            [mail.mailbox, Mailbox::Archive].into_iter().find_map(|at| mailboxes.open(at, &mail.name).ok()?)?;
        Some((message.header()?.sender()?, mail.name.message_id()?))
    }
}
