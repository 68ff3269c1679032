//! Answering a message.

use super::{Message, Outgoing};
use crate::header::reply_subject;
use crate::{Agent, Error, Header, MessageId, Result, Store};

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
}

impl Store {
    /// The recipient and the header of `from`'s answer to `original`. Give it a body and
    /// [`send`](Self::send) it.
    ///
    /// An answer to one's own message goes to that message's recipient.
    /// With no `subject` it is `re:` and the original's; an empty one is left out.
    pub fn draft_reply(&self, from: &Agent, original: MessageId, subject: Option<&str>) -> Result<(Agent, Outgoing)> {
        let (mut to, outgoing) = self.draft_reply_to(from, original, subject, false)?;
        Ok((to.swap_remove(0), outgoing))
    }

    /// Like [`draft_reply`](Self::draft_reply), for the [recipients](Message::reply_recipients) of a
    /// reply that may be to all.
    pub fn draft_reply_to(
        &self,
        from: &Agent,
        original: MessageId,
        subject: Option<&str>,
        to_all: bool,
    ) -> Result<(Vec<Agent>, Outgoing)> {
        let message = self.locate(&original.file_name(), Some(from))?;
        let to = message.reply_recipients(from, to_all)?;
        let subject = subject.map(String::from).or_else(|| message.subject().map(reply_subject));
        Ok((to, Outgoing { subject, in_reply_to: Some(original), ..Outgoing::new(from.clone(), "") }))
    }
}
