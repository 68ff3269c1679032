//! Giving up on a job: archiving it, and telling its sender exactly once.
//!
//! The reply's name is recorded first, and the record goes last. So whoever finds the record can carry on
//! from any point, and knows whether the reply is there.

use crate::compose::{Form, Parcel};
use crate::header::{FAILED, reply_subject};
use crate::holds::{Failure, Holds, Item, Record, State};
use crate::publish::{Naming, Shipment};
use crate::text::clip;
use crate::{Agent, Error, FileName, Mailbox, Message, MessageId, Outgoing, Place, Priority, Result};

const MAX_SUBJECT: usize = 1000;

impl Holds {
    pub(super) fn fail(&self, queue: &Agent, name: &FileName) -> Result<()> {
        let job = Item::Job(queue.clone(), name.clone());
        let mailboxes = self.store.mailboxes(queue)?;
        // A twin was finished on another machine. Finding out may be slow, so it comes before the turn.
        let is_unfinished = mailboxes.standing(Mailbox::Inbox, name)?.counts();
        let turn = self.turn()?;
        let Some((mut record, State::Failing)) = turn.read(&job)? else { return Ok(()) };
        if record.failure.is_none() {
            if !is_unfinished || !self.is_in_inbox(queue, name)? {
                return turn.remove(&job);
            }
            record.failure = Some(Failure { reply: MessageId::fresh()?.file_name(), is_reported: false });
            turn.write(&job, &record)?;
        }
        drop(turn);

        // Once more, since what fails here is never tried again.
        let archive = || mailboxes.archive_family(name, |file| mailboxes.archive_as(file, None, Some(self)));
        let obstacle = match archive().or_else(|_| archive()) {
            Err(error) if error.is_shortage() || matches!(error, Error::Busy(_)) => return Err(error),
            archived => archived.err(),
        };
        let message =
            self.store.open(&crate::Mail { agent: queue.clone(), mailbox: Mailbox::Inbox, name: name.clone() })?;

        let turn = self.turn()?;
        let Some((mut record, State::Failing)) = turn.read(&job)? else { return Ok(()) };
        let Some((message, failure)) = message.zip(record.failure.take()) else { return turn.remove(&job) };
        self.send_once(&failure.reply, &message, &report(&message, record.clone(), obstacle))?;
        if message.mail.mailbox == Mailbox::Archive {
            return turn.remove(&job);
        }
        record.failure = Some(Failure { is_reported: true, ..failure });
        turn.write(&job, &record)
    }

    /// With no sender to tell, the reply is filed in the queue's archive, where a wait for it still finds it.
    /// So is the failure of a failure, or two queues could pass those back and forth for ever.
    fn send_once(&self, name: &FileName, job: &Message, reply: &Outgoing) -> Result<()> {
        let header = job.header().filter(|header| !header.tags().iter().any(|tag| tag == FAILED));
        let (to, mailbox) = match header.and_then(|header| header.sender()) {
            Some(sender) => (sender, Mailbox::Inbox),
            None => (job.mail.agent.clone(), Mailbox::Archive),
        };
        if self.store.has_arrived(&to, name)? {
            return Ok(());
        }
        let parcel =
            Parcel { place: Place::mailbox(&to, mailbox), name: name.clone(), form: Form::Message(reply.heading()) };
        self.store
            .publish_one(Shipment {
                parcels: &[parcel],
                text: reply.body.text(),
                attachments: &[],
                naming: Naming::Recorded,
            })
            .map(drop)
    }
}

fn report(job: &Message, record: Record, obstacle: Option<Error>) -> Outgoing {
    let queue = &job.mail.agent;
    let name = &job.mail.name;
    let holders = record.into_holders();
    let who = holders.iter().map(Agent::as_str).collect::<Vec<_>>().join(", ");
    let fate = match obstacle.filter(|_| job.mail.mailbox == Mailbox::Inbox) {
        None => format!("It is now {queue}/archive/{name}."),
        Some(error) => format!("It stays in {queue}/inbox, and is not handed out again: {error}."),
    };
    let body = format!(
        "This job failed: it was claimed {} times and never finished. Tried by: {who}.\n{fate} To try again, send it anew.",
        holders.len()
    );
    Outgoing {
        subject: job.subject().map(|subject| reply_subject(clip(subject, MAX_SUBJECT))),
        in_reply_to: name.message_id(),
        tags: vec![FAILED.into()],
        priority: Some(Priority::High),
        ..Outgoing::new(queue.clone(), body)
    }
}
