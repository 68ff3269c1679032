//! Sending a reply that was addressed to the queue in which its parent lies.

use super::{Client, Way};
use crate::compose::{Attachment, Form, Heading, Parcel, Text};
use crate::jobs::Steered;
use crate::publish::{Naming, Shipment};
use crate::{Agent, Error, FileName, Mailbox, MessageId, Place, Result};

impl Client {
    /// Where `from`'s reply to `parent` goes, if not `to` these, with a remark that says so.
    pub(super) fn steer(&self, from: &Agent, parent: MessageId, to: &[Agent]) -> Option<(Steered, String)> {
        let name = parent.file_name();
        let has_job = |agent: &&Agent| matches!(self.store.has_arrived(agent, &name), Ok(true));
        let queue = to.iter().filter(has_job).find(|agent| self.store.is_queue(agent))?;
        let job = self.store.locate(&name, Some(queue)).ok()?;
        let steered = self.store.steer_reply(&job, Some(from), to)?;
        let fate = match steered.filed_with {
            Some(_) => "is kept with its job".into(),
            None => format!("goes to {}", steered.to.iter().map(Agent::as_str).collect::<Vec<_>>().join(", ")),
        };
        Some((steered, format!("{queue} is a queue, so this reply {fate}; to send a new job, give it a name")))
    }

    /// Sends the copy that is filed in `queue`'s archive.
    pub(super) fn file_reply(
        &self,
        queue: &Agent,
        heading: &Heading,
        text: Text,
        attachments: &[Attachment],
    ) -> Result<MessageId> {
        let parent = heading.flags.as_ref().and_then(|flags| flags.in_reply_to);
        let (Way::Mount(mounted), Some(author), Some(parent)) = (&self.way, &heading.author, parent) else {
            return self.store.send_copy(queue, &heading.clone().filed_with(Some(queue.clone())), text, attachments);
        };
        // A mount takes no file in an archive. It files what a desk writes beside the job, each file as a reply.
        let controls = mounted.controls(author);
        let desk = self.store.clone().seen_at(controls.parent().unwrap_or(&controls).to_owned());
        let write = |suffix: &[u8], form| {
            let name = FileName::from_bytes(&[format!("re-{parent}.").as_bytes(), suffix].concat())?;
            let parcels = &[Parcel { place: Place::mailbox(queue, Mailbox::Inbox), name, form }];
            desk.publish_one(Shipment { parcels, text, attachments, naming: Naming::Replacing })
        };
        for (position, attachment) in attachments.iter().enumerate() {
            write(attachment.suffix.as_bytes(), Form::Attachment(position))?;
        }
        write(b"md", Form::Message(Heading { group: Vec::new(), copy_of: None, ..heading.clone() }))?;
        let last = controls.join("last");
        let path = std::fs::read_to_string(&last).map_err(|cause| Error::io("read", last, cause))?;
        MessageId::from_reference(&path).ok_or(Error::InvalidFileName(path))
    }
}
