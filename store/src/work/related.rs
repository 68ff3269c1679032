//! Finding what is shown with a message.

use serde::{Deserialize, Serialize};

use crate::plan::Job;
use crate::threads::Index;
use crate::{FileName, Mail, Message, MessageId, Result, Store};

const MOST_ATTACHMENTS: usize = 20;
const MOST_NOTES: usize = 10;
const MOST_ANSWERS: usize = 30;

/// Where the first few attachments of a message are, the latest notes on it, and the first answers that it waited for.
#[derive(Debug, Default)]
pub struct Related {
    pub(super) attachments: Vec<Mail>,
    pub(super) notes: Vec<Mail>,
    /// Each with the name or the id of its job.
    pub(super) answers: Vec<(String, Mail)>,
    pub(super) left: Left,
    /// The name of the job that it replies to.
    pub(super) reply_to_job: Option<String>,
}

/// How many of each kind were too many to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Left {
    pub attachments: usize,
    pub notes: usize,
    pub answers: usize,
}

fn parent_of(message: &Message) -> Option<MessageId> {
    message.header()?.in_reply_to()
}

impl Related {
    /// The `attachments` of `message`, and the rest as `index` knows it. No file is read.
    pub fn in_index(index: &Index, message: &Message, attachments: Vec<FileName>) -> Result<Self> {
        let mail = &message.mail;
        let Some(id) = mail.name.message_id() else { return Ok(Self::default()) };
        let reply_to_job = parent_of(message).and_then(|parent| index.job(parent)?.name);
        Self { reply_to_job, ..Self::new(mail, attachments, index.notes_on(mail)) }
            .with_answers(id, |id| Ok(index.job(id)))
    }

    pub(super) fn look_up(store: &Store, message: &Message, attachments: Vec<FileName>) -> Result<Self> {
        let mail = &message.mail;
        let parent = parent_of(message).and_then(|parent| store.locate(&parent.file_name(), None).ok());
        let reply_to_job = parent.and_then(|parent| Some(parent.header()?.job()?.into()));
        let related = Self { reply_to_job, ..Self::new(mail, attachments, store.notes_on(mail)) };
        let has_waited = message.header().is_some_and(|header| !header.after().is_empty());
        match mail.name.message_id().filter(|_| has_waited) {
            Some(id) => related.with_answers(id, store.job_finder()),
            None => Ok(related),
        }
    }

    fn new(mail: &Mail, attachments: Vec<FileName>, mut notes: Vec<Mail>) -> Self {
        let left = Left {
            attachments: attachments.len().saturating_sub(MOST_ATTACHMENTS),
            notes: notes.len().saturating_sub(MOST_NOTES),
            answers: 0,
        };
        let attachments = attachments.into_iter().take(MOST_ATTACHMENTS).map(|name| Mail { name, ..mail.clone() });
        Self { attachments: attachments.collect(), notes: notes.split_off(left.notes), left, ..Self::default() }
    }

    fn with_answers(mut self, id: MessageId, mut find: impl FnMut(MessageId) -> Result<Option<Job>>) -> Result<Self> {
        let after = find(id)?.map(|job| job.after).unwrap_or_default();
        self.left.answers = after.len().saturating_sub(MOST_ANSWERS);
        for awaited in after.into_iter().take(MOST_ANSWERS) {
            let name = awaited.name.unwrap_or_else(|| awaited.id.to_string());
            self.answers.extend(find(awaited.id)?.and_then(|job| job.answer).map(|answer| (name, answer)));
        }
        Ok(self)
    }
}
