//! Ending a job with a text, exactly once.
//!
//! All in one turn, the name of the text's file is recorded, the file is published, the job is archived, and the record
//! goes. So whoever else finds that record knows that its writer has stopped. If the file is there, it carries on.
//! If not, nothing has happened, and it puts the record back as it was.

use super::{Ending, Holds, Verb};
use crate::compose::{Flags, Form, Heading, Parcel, Text};
use crate::header::{FAILED, decode_text};
use crate::holds::{Failure, Item, Promise, Record, State, Turn};
use crate::plan::Marker;
use crate::publish::{Naming, Shipment};
use crate::{Agent, Error, FileName, Mail, Mailbox, Message, MessageId, Place, Result};

/// A longer text is never taken for blank.
const MAX_BLANK: u64 = 4096;

/// Finds the attachments of a message in this agent's inbox.
pub type Attached<'a> = &'a dyn Fn(&Agent, &FileName) -> Result<Vec<FileName>>;

/// What came of ending a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ended {
    /// The answer went to the sender, as this mail.
    Answered(Mail),
    /// Nothing was sent, and the text is in this file.
    Kept(Mail),
    /// There was no text, so the job went back to its queue.
    GivenBack,
    /// There was no text, so the message was only archived.
    Archived,
    /// The job has failed.
    Failed,
}

impl Text<'_> {
    /// Whether it says nothing, as when a shell echoes an empty variable.
    pub(crate) fn is_blank(self) -> bool {
        self.size() <= MAX_BLANK && self.head().is_ok_and(|(start, _)| decode_text(&start).trim().is_empty())
    }
}

impl Holds {
    /// Ends a job that has passed [`check_ending`](Self::check_ending). If a message is written, it gets the id `answer`.
    /// A call that is made again with the same id and text only carries on.
    ///
    /// With [`Error::Unfinished`] the text is in place, and [tidying](Self::tidy) does the rest. With any other error
    /// the job is as it was.
    pub fn end(&self, ending: &Ending, answer: MessageId, text: Text, attached: Attached) -> Result<Ended> {
        let Ending { verb, job, by } = ending;
        let item = ending.item();
        let turn = self.turn()?;
        let record = self.settled_record(&turn, ending)?;
        let message = self.store.open(job)?.ok_or_else(|| Error::NotFound(job.name.clone()))?;
        let text = match verb {
            Verb::Finish if text.is_blank() => {
                self.check_standing(ending, &message, record.as_ref())?;
                return self.end_in_silence(turn, ending, record, attached);
            }
            Verb::Fail if text.is_blank() => Text::Bytes(b"No reason was given.\n"),
            _ => text,
        };
        let (file, form, ended) = first_file(ending, &message, self.store.answer_goes_to(&message, by), answer);
        let parcels = [Parcel { place: file.place(), name: file.name.clone(), form }];
        let publish =
            || self.store.publish_one(Shipment { parcels: &parcels, text, attachments: &[], naming: Naming::Recorded });
        // A marker's name is not this call's alone, so only the same bytes show that it wrote them.
        if self.store.has_arrived(&file.agent, &file.name)? && (file.name.is_message() || publish().is_ok()) {
            return Ok(ended);
        }
        self.check_standing(ending, &message, record.as_ref())?;

        // A holder elsewhere is told by its own machine, once the job has left its inbox there.
        let holder = match &record {
            Some((_, State::Held(hold, _))) if hold.machine.is_none() => Some(hold.holder.clone()),
            _ => None,
        };
        let promise = Promise {
            to: file.agent.clone(),
            name: file.name.clone(),
            was_unclaimed: record.is_none(),
            was_archived: job.mailbox == Mailbox::Archive,
        };
        let mut record = record.map_or_else(|| Record::new(by, None, None, None), |(record, _)| record);
        record.promise = Some(promise.clone());
        record.failure = (*verb == Verb::Fail).then(|| Failure {
            reply: answer.file_name(),
            is_reported: false,
            by: Some(by.clone()),
            robbed: holder.filter(|holder| holder != by),
        });
        if let Err(error) = turn.write(&item, &record).and_then(|()| publish())
            && !matches!(self.store.has_arrived(&file.agent, &file.name), Ok(true))
        {
            // Whoever comes next does this, if it fails now.
            let _ = self.carry_on(&turn, &job.agent, &job.name, attached);
            return Err(error);
        }
        let mut rest = self.carry_on(&turn, &job.agent, &job.name, attached);
        drop(turn);
        if *verb == Verb::Fail {
            rest = self.fail_with(&job.agent, &job.name, attached);
        }
        if *verb == Verb::Finish && !promise.was_unclaimed {
            self.note_finished(&job.agent, by);
        }
        self.forget_unanswered(by, &job.name);
        rest.map(|()| ended).map_err(|cause| Error::Unfinished(file, cause.into()))
    }

    fn end_in_silence(
        &self,
        turn: Turn,
        ending: &Ending,
        record: Option<(Record, State)>,
        attached: Attached,
    ) -> Result<Ended> {
        let Ending { job, by, .. } = ending;
        if *by == job.agent {
            turn.finish(&ending.item(), Some(by), || self.archive_in_turn(&job.agent, &job.name, attached))?;
            return Ok(Ended::Archived);
        }
        if !matches!(record, Some((_, State::Held(..)))) {
            return Err(ending.refusal("there is no text, and you hold no claim to give back; say how it went"));
        }
        drop(turn);
        self.release(&ending.item(), by).map(|()| Ended::GivenBack)
    }

    /// The job's record, once any ending that was cut short has been dealt with.
    pub(super) fn settled_record(&self, turn: &Turn, ending: &Ending) -> Result<Option<(Record, State)>> {
        let Ending { job, .. } = ending;
        self.carry_on(turn, &job.agent, &job.name, &|queue, name| self.attachments_in(queue, name))?;
        turn.read(&ending.item())
    }

    /// Completes or undoes what the job's record promises. The rest of a failure is left to [`Self::fail_with`].
    pub(super) fn carry_on(&self, turn: &Turn, queue: &Agent, name: &FileName, attached: Attached) -> Result<()> {
        let item = Item::Job(queue.clone(), name.clone());
        let Some((mut record, _)) = turn.read(&item)? else { return Ok(()) };
        let Some(promise) = record.promise.take() else { return Ok(()) };
        if !self.store.has_arrived(&promise.to, &promise.name)? {
            record.failure = None;
            return if promise.was_unclaimed { turn.remove(&item) } else { turn.write(&item, &record) };
        }
        if record.failure.is_some() {
            return Ok(());
        }
        // No move shows a second finisher that it has come too late, so a marker does.
        if promise.was_archived {
            self.mark(queue, name, Marker::Finished, &format!("The answer is {}.\n", promise.name))?;
        }
        match self.archive_in_turn(queue, name, attached) {
            Ok(()) | Err(Error::NotFound(_)) => turn.remove(&item),
            Err(error) => Err(error),
        }
    }

    /// Writes a marker beside the job, unless it has that one or can have none.
    pub(super) fn mark(&self, queue: &Agent, job: &FileName, marker: Marker, text: &str) -> Result<()> {
        let Some(name) = job.message_id().map(|id| marker.file_name(id)) else { return Ok(()) };
        if self.store.has_arrived(queue, &name)? {
            return Ok(());
        }
        let parcels = [Parcel { place: Place::mailbox(queue, Mailbox::Archive), name, form: Form::Exact }];
        let text = Text::Bytes(text.as_bytes());
        self.store
            .publish_one(Shipment { parcels: &parcels, text, attachments: &[], naming: Naming::Recorded })
            .map(drop)
    }

    /// Archives a job and its attachments, whoever holds it, and waits for the disk once.
    pub(super) fn archive_in_turn(&self, queue: &Agent, name: &FileName, attached: Attached) -> Result<()> {
        let attachments = attached(queue, name)?;
        let mailboxes = self.store.clone().with_durability(false).mailboxes(queue)?;
        mailboxes.archive_as(name, None, None)?;
        for file in attachments {
            match mailboxes.archive_as(&file, None, None) {
                // A divergent one must not keep its job from ending. `st check` reports it.
                Ok(_) | Err(Error::NotFound(_) | Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.store.sync_dir(&self.store.make_dir(&Place::mailbox(queue, Mailbox::Archive))?)
    }

    /// What [`Attached`] gives, for a caller with no index of its own.
    pub fn attachments_in(&self, queue: &Agent, name: &FileName) -> Result<Vec<FileName>> {
        self.store.mailboxes(queue)?.attachments(Mailbox::Inbox, name)
    }
}

/// The file that holds the text. Once that is there, the job has ended.
fn first_file(ending: &Ending, message: &Message, asker: Option<Agent>, answer: MessageId) -> (Mail, Form, Ended) {
    let Ending { verb, job, by } = ending;
    let id = job.name.message_id();
    let beside = |name| Mail { agent: job.agent.clone(), mailbox: Mailbox::Archive, name };
    let tags = if *verb == Verb::Fail { vec![FAILED.into()] } else { Vec::new() };
    let heading = Heading {
        author: Some(by.clone()),
        subject: Some(message.reply_subject().unwrap_or_default()),
        flags: Some(Flags { in_reply_to: id, tags, ..Flags::default() }),
        is_finishing: *verb == Verb::Finish && id.is_some(),
        ..Heading::default()
    };
    let (file, form) = match (verb, id, asker) {
        (Verb::Finish, _, Some(agent)) => {
            let file = Mail { agent, mailbox: Mailbox::Inbox, name: answer.file_name() };
            return (file.clone(), Form::Message(heading), Ended::Answered(file));
        }
        (Verb::Finish, Some(id), _) => (beside(Marker::Finished.file_name(id)), Form::Exact),
        (Verb::Fail, Some(id), _) => (beside(Marker::Failed.file_name(id)), Form::Exact),
        // An outside message can have no attachment, so the text is filed beside it as a message.
        (_, None, _) => {
            let subject = Some(format!("re: {}", job.name));
            (beside(answer.file_name()), Form::Message(Heading { subject, ..heading }))
        }
    };
    (file.clone(), form, if *verb == Verb::Fail { Ended::Failed } else { Ended::Kept(file) })
}
