//! Giving up on a job: marking it as failed, archiving it, and telling its sender exactly once.
//!
//! The reply's name is recorded first, and the record goes last. So whoever finds the record can carry on
//! from any point, and knows whether the reply is there.

use super::Attached;
use crate::compose::{Form, Parcel};
use crate::header::{FAILED, reply_subject};
use crate::holds::{Failure, Holds, Item, Record, State};
use crate::plan::Marker;
use crate::publish::{Naming, Shipment};
use crate::text::clip;
use crate::{Agent, Error, FileName, Mail, Mailbox, Message, MessageId, Outgoing, Place, Priority, Result};

const MAX_SUBJECT: usize = 1000;

impl Holds {
    /// Does what is left of a job whose record says that it is [failing](State::Failing).
    pub(super) fn fail(&self, queue: &Agent, name: &FileName) -> Result<()> {
        self.fail_with(queue, name, &|queue, name| self.attachments_in(queue, name))
    }

    pub(super) fn fail_with(&self, queue: &Agent, name: &FileName, attached: Attached) -> Result<()> {
        let job = Item::Job(queue.clone(), name.clone());
        // A twin was finished on another machine. Finding out may be slow, so it comes before the turn.
        let has_begun = self.record(&job)?.is_none_or(|record| record.failure.is_some() || record.promise.is_some());
        let is_twin = !has_begun && !self.store.mailboxes(queue)?.standing(Mailbox::Inbox, name)?.counts();
        let turn = self.turn()?;
        self.carry_on(&turn, queue, name, attached)?;
        let Some((mut record, State::Failing)) = turn.read(&job)? else { return Ok(()) };
        let failure = match record.failure.clone() {
            Some(failure) => failure,
            None if is_twin || !self.is_in_inbox(queue, name)? => return turn.remove(&job),
            None => {
                let reply = MessageId::fresh()?.file_name();
                let failure =
                    record.failure.insert(Failure { reply, is_reported: false, by: None, robbed: None }).clone();
                turn.write(&job, &record).map(|()| failure)?
            }
        };

        let mail = Mail { agent: queue.clone(), mailbox: Mailbox::Inbox, name: name.clone() };
        let reason = match failure.by {
            Some(_) => self.store.marked_text(&mail, Marker::Failed)?.unwrap_or_default(),
            None => out_of_attempts(record.clone()),
        };
        let archive = || {
            self.mark(queue, name, Marker::Failed, &format!("{reason}\n"))?;
            self.archive_in_turn(queue, name, attached)
        };
        // Once more, since what fails here is never tried again.
        let obstacle = match archive().or_else(|_| archive()) {
            Err(error) if error.is_shortage() => return Err(error),
            archived => archived.err(),
        };
        let Some(message) = self.store.open(&mail)? else { return turn.remove(&job) };
        self.send_once(&failure, &message, &report(&message, &failure, &reason, obstacle))?;
        if let Some(holder) = &failure.robbed {
            let why = format!("its sender cancelled it ({})", clip(reason.lines().next().unwrap_or_default(), 200));
            self.tell_of_loss(holder, &job, &why)?;
        }
        if message.mail.mailbox == Mailbox::Archive {
            return turn.remove(&job);
        }
        record.promise = None;
        record.failure = Some(Failure { is_reported: true, ..failure });
        turn.write(&job, &record)
    }

    /// With no sender to tell, the reply is filed in the queue's archive, where a wait for it still finds it.
    /// So is that of a cancelled job, and the failure of a failure, or two queues could pass those back and forth for ever.
    fn send_once(&self, failure: &Failure, job: &Message, reply: &Outgoing) -> Result<()> {
        let name = &failure.reply;
        let header = job.header().filter(|header| !header.tags().iter().any(|tag| tag == FAILED));
        let sender = header.and_then(|header| header.sender()).filter(|sender| !self.store.is_retired(sender));
        let (to, mailbox) = match sender.filter(|sender| failure.by.as_ref() != Some(sender)) {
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

fn out_of_attempts(record: Record) -> String {
    let holders = record.into_holders();
    let who = holders.iter().map(Agent::as_str).collect::<Vec<_>>().join(", ");
    format!("This job failed: it was claimed {} times and never finished. Tried by: {who}.", holders.len())
}

fn report(job: &Message, failure: &Failure, reason: &str, obstacle: Option<Error>) -> Outgoing {
    let queue = &job.mail.agent;
    let name = &job.mail.name;
    let who = match &failure.by {
        Some(by) if job.is_from(by) => format!("This job failed: {by} cancelled it. "),
        Some(by) => format!("This job failed: {by} gave it up. "),
        None => String::new(),
    };
    let fate = match obstacle.filter(|_| job.mail.mailbox == Mailbox::Inbox) {
        None => format!("It is now {queue}/archive/{name}."),
        Some(error) => format!("It stays in {queue}/inbox, and is not handed out again: {error}."),
    };
    // A reason that begins with a header must not become the report's.
    let indent = if reason.starts_with("---") { "> " } else { "" };
    let body = format!("{indent}{reason}\n{who}{fate} To try again, send it anew.");
    Outgoing {
        subject: job.subject().map(|subject| reply_subject(clip(subject, MAX_SUBJECT))),
        in_reply_to: name.message_id(),
        tags: vec![FAILED.into()],
        priority: Some(Priority::High),
        ..Outgoing::new(queue.clone(), body)
    }
}
