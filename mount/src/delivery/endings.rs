//! Ending jobs with drafts, and keeping track of the answers to jobs that did not go.

use std::fs::File;

use smalltalk_store::claims::{Ended, Ending};
use smalltalk_store::compose::Text;
use smalltalk_store::header::Head;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Error, FileName, Mail, Mailbox, MessageId, Meta};

use super::{Courier, Delivery, Failure, Outcome, Record};
use crate::model::{ReplyName, Target};

impl Courier {
    pub(super) fn end_job(&self, delivery: &Delivery, ending: &Ending, file: &File) -> Result<Outcome, Failure> {
        let holds = &self.holds;
        let answer = delivery.name.message_id().ok_or_else(|| delivery.name.invalid())?;
        // The store would ask this very mount, whose answer waits for this delivery.
        let attached = |queue: &Agent, name: &FileName| {
            let index = self.indexer.get().filter(|indexer| indexer.is_built()).map(|indexer| indexer.index());
            match index.filter(|index| !index.is_provisional()).zip(name.message_id()) {
                Some((index, id)) => Ok(index.attachments(id).cloned().collect()),
                None => holds.attachments_in(queue, name),
            }
        };
        let written = match holds.end(ending, answer, Text::File(file, delivery.size), &attached) {
            Ok(Ended::Answered(mail) | Ended::Kept(mail)) => mail,
            Ok(Ended::GivenBack) => ending.job.clone(),
            Ok(Ended::Archived | Ended::Failed) => Mail { mailbox: Mailbox::Archive, ..ending.job.clone() },
            Err(Error::Unfinished(mail, cause)) => {
                let paths = self.reporter.paths(&delivery.author.principal);
                let advice = format!("{}. See the text", Error::Unfinished(mail.clone(), cause));
                let hint = Hint::new(advice, paths.read(mail.path()));
                self.reporter.explain(&delivery.author, &format!("{} has not ended yet", ending.job), &hint);
                mail
            }
            Err(error @ (Error::Refused(_) | Error::Held(..))) => return Err(Failure::because(format!("st {error}"))),
            Err(error) => return Err(error.into()),
        };
        let _ = delivery.written.set(written);
        Ok(Outcome::Delivered)
    }

    /// Keeps the job that a draft answers, if it answers one that its author holds, from being archived without it.
    pub fn note_unanswered(&self, record: &Record, text: Option<&File>, cause: &str) {
        let (Some(author), Some(target)) = (&record.author, record.target()) else { return };
        let header = text.and_then(|file| Head::read(file, Meta::of(file).ok()?.size).ok()?.0.header);
        let parent = match &target {
            Target::Scratch => return,
            Target::Ending(job) => job.as_ref().and_then(|job| job.name.message_id()),
            Target::Letter(letter) => header.and_then(|header| header.in_reply_to()).or(letter.reply_to),
            _ => header.and_then(|header| header.in_reply_to()),
        };
        let typed = ReplyName::of(&record.address).map(|reply| reply.parent);
        if parent.is_none() && typed.is_none() {
            return;
        }
        let is_answered = |id: MessageId| {
            parent == Some(id) || typed.as_ref().is_some_and(|typed| *typed == id.rand6() || *typed == id.to_string())
        };
        if let Err(error) = self.holds.note_unanswered(author, is_answered, cause) {
            tracing::warn!(%error, "a job of {author}'s may be archived with no answer");
        }
    }

    pub(super) fn note_answered(&self, delivery: &Delivery) {
        if let Some((author, parent)) = delivery.author.agent().zip(delivery.parent) {
            self.holds.forget_unanswered(author, &parent.file_name());
        }
    }
}
