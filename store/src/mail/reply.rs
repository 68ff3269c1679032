//! Answering a message.

use super::Outgoing;
use crate::header::reply_subject;
use crate::{Agent, Error, MessageId, Result, Store};

impl Store {
    /// The recipient and the header of `from`'s answer to `original`. Give it a body and
    /// [`send`](Self::send) it.
    ///
    /// An answer to one's own message goes to that message's recipient.
    /// With no `subject` it is `re:` and the original's; an empty one is left out.
    pub fn draft_reply(&self, from: &Agent, original: MessageId, subject: Option<&str>) -> Result<(Agent, Outgoing)> {
        let message = self.locate(&original.file_name(), Some(from))?;
        let sender = message.from().unwrap_or_default();
        let sender = Agent::new(sender).map_err(|_| Error::NoSender(original.file_name(), sender.into()))?;
        let to = if sender == *from { message.mail.agent.clone() } else { sender };
        let subject = subject.map(String::from).or_else(|| message.subject().map(reply_subject));
        Ok((to, Outgoing { subject, in_reply_to: Some(original), ..Outgoing::new(from.clone(), "") }))
    }
}
