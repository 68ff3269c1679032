//! Answering a message.

use super::Message;
use crate::header::reply_subject;
use crate::{Agent, Error, Header, Result};

impl Message {
    /// Who gets `from`'s reply: the sender, or for one's own message its recipient.
    ///
    /// With `to_all`, the sender and every recipient but `from`, who is left only if nobody else is.
    /// There is at least one. They come from a header, so they need not exist.
    pub fn reply_recipients(&self, from: &Agent, to_all: bool) -> Result<Vec<Agent>> {
        let sender = self.from().unwrap_or_default();
        let sender = Agent::new(sender).map_err(|_| Error::NoSender(self.mail.name.clone(), sender.into()))?;
        let mut others = self.header().filter(|_| to_all).map(Header::cc).unwrap_or_default();
        if !others.contains(&self.mail.agent) {
            others.push(self.mail.agent.clone());
        }
        others.retain(|agent| *agent != sender);
        let mut recipients: Vec<_> = [sender].into_iter().chain(others).filter(|agent| agent != from).collect();
        if !to_all {
            recipients.truncate(1);
        }
        Agent::check_group(&recipients)?;
        Ok(if recipients.is_empty() { vec![from.clone()] } else { recipients })
    }

    /// Who awaits `reader`'s answer to it. Nobody answers a finishing answer or a report, or two loops would answer
    /// each other for ever.
    pub(crate) fn asker(&self, reader: &Agent) -> Option<Agent> {
        let header = self.header().filter(|header| !header.is_finishing_answer() && !header.is_failure_report())?;
        header.sender().filter(|sender| sender != reader)
    }

    /// The subject of a reply to it, unless it has none itself.
    pub(crate) fn reply_subject(&self) -> Option<String> {
        self.subject().map(reply_subject)
    }
}
