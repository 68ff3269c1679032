//! Who may finish or fail a job, and when.

use super::Holds;
use crate::header::decode_text;
use crate::holds::{Item, Record, State};
use crate::mounts::{FAIL_FOLDER, FINISH_FOLDER};
use crate::plan::{JobState, Marker};
use crate::text::{clip, one_line};
use crate::{Agent, Error, Mail, Mailbox, Message, MessageId, Place, Result, Store, read_at};

/// The most bytes of a failure's reason that its report quotes.
const MAX_REASON: usize = 16 << 10;

/// The two ways in which someone ends a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Verb {
    /// Answering it and archiving it.
    Finish,
    /// Giving it up, or cancelling it.
    Fail,
}

impl Verb {
    /// Its word, which is also the name of its control folder.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Finish => FINISH_FOLDER,
            Self::Fail => FAIL_FOLDER,
        }
    }
}

/// What an agent asks for when it ends a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    /// How.
    pub verb: Verb,
    /// Where the job was when the agent asked.
    pub job: Mail,
    /// The agent.
    pub by: Agent,
}

impl Ending {
    pub(super) fn item(&self) -> Item {
        Item::Job(self.job.agent.clone(), self.job.name.clone())
    }

    pub(super) fn refusal(&self, why: impl std::fmt::Display) -> Error {
        Error::Refused(format!("cannot {} {}: {why}", self.verb.as_str(), self.job))
    }
}

impl Message {
    pub(super) fn is_from(&self, agent: &Agent) -> bool {
        self.header().and_then(|header| header.sender()).as_ref() == Some(agent)
    }
}

impl Store {
    /// Who gets the answer when `finisher` finishes `message`. With nobody, the text is kept with the message.
    pub(crate) fn answer_goes_to(&self, message: &Message, finisher: &Agent) -> Option<Agent> {
        message.asker(finisher).filter(|asker| !self.is_retired(asker))
    }

    /// The start of the text in one of a job's markers, if it has that one.
    pub(super) fn marked_text(&self, job: &Mail, marker: Marker) -> Result<Option<String>> {
        let archive = self.dir(&Place::mailbox(&job.agent, Mailbox::Archive))?;
        let Some((archive, id)) = archive.zip(job.name.message_id()) else { return Ok(None) };
        let name = marker.file_name(id);
        let Some((file, _)) = archive.open_file(&name)? else { return Ok(None) };
        let start = read_at(&file, 0, MAX_REASON).map_err(|cause| archive.error("read", &name, cause))?;
        Ok(Some(decode_text(&start).trim().into()))
    }
}

impl Holds {
    /// Refuses all that can be known before the text is. `state_of` is called only if the state matters.
    ///
    /// Says whether this takes from another's inbox, for which the agent also needs the right to archive there.
    pub fn check_ending(
        &self,
        ending: &Ending,
        state_of: impl FnOnce(MessageId) -> Result<Option<JobState>>,
    ) -> Result<bool> {
        let Ending { verb, job, by } = ending;
        let message = self.store.open(job)?.ok_or_else(|| Error::NotFound(job.name.clone()))?;
        let is_archived = message.mail.mailbox == Mailbox::Archive;
        let record = self.settled_record(&self.turn()?, ending)?;
        self.check_standing(ending, &message, record.as_ref())?;

        let may_be_held_back =
            *verb == Verb::Finish && message.header().is_some_and(|header| !header.after().is_empty());
        let id = job.name.message_id().filter(|_| is_archived || may_be_held_back);
        match id.map(state_of).transpose()?.flatten() {
            Some(JobState::Done) if is_archived => return Err(ending.refusal(IS_DONE)),
            Some(JobState::Failed) if is_archived => return Err(ending.refusal(format!("it has failed; {RETRY}"))),
            Some(JobState::Waiting) => {
                return Err(ending.refusal("it is waiting for other jobs; the board says for which"));
            }
            Some(JobState::Blocked) => {
                return Err(ending
                    .refusal("it is blocked, since a job that it waits for failed; retry that job, or fail this one"));
            }
            _ => {}
        }

        let asker = self.store.answer_goes_to(&message, by).map(|asker| Place::mailbox(&asker, Mailbox::Inbox));
        let own = Mailbox::BOTH.map(|mailbox| Place::mailbox(&job.agent, mailbox));
        self.store.check_room()?;
        own.iter().chain(&asker).try_for_each(|place| self.store.check_writable(place))?;
        let is_holder = matches!(record, Some((_, State::Held(..))));
        Ok(*verb == Verb::Finish && *by != job.agent && !is_holder && !(is_archived && message.is_from(by)))
    }

    /// The part of the check that is made again in the turn in which the job ends.
    pub(super) fn check_standing(
        &self,
        ending: &Ending,
        message: &Message,
        record: Option<&(Record, State)>,
    ) -> Result<()> {
        let Ending { verb, job, by } = ending;
        if let Some(reason) = self.store.marked_text(job, Marker::Failed)? {
            let reason = one_line(clip(reason.lines().next().unwrap_or_default(), 200)).into_owned();
            return Err(ending.refusal(format!("it has failed ({reason}); {RETRY}")));
        }
        if self.store.marked_text(job, Marker::Finished)?.is_some() {
            return Err(ending.refusal(IS_DONE));
        }
        if message.mail.mailbox != job.mailbox {
            return Err(ending.refusal("it was finished or archived meanwhile; if it still lacks an answer, try again"));
        }
        if job.mailbox == Mailbox::Inbox && self.store.mailboxes(&job.agent)?.compare_copies(&job.name)? == Some(false)
        {
            return Err(Error::Conflict(job.name.clone()));
        }
        let is_cancel = *verb == Verb::Fail && message.is_from(by);
        match record {
            Some((_, State::Failing | State::Failed)) => Err(ending.refusal(format!("it has failed; {RETRY}"))),
            _ if is_cancel => Ok(()),
            Some((_, State::Held(hold, _))) if hold.is_by(by) => Ok(()),
            Some((_, State::Held(hold, _))) => Err(ending.item().held(hold.clone())),
            _ if *by == job.agent => Ok(()),
            Some((record, _)) if record.is_by(by) || record.tried.contains(by) => {
                let why = record.loss().filter(|_| record.is_by(by)).unwrap_or_else(|| "your claim has ended".into());
                Err(ending.refusal(format!("you no longer hold it ({why}); claim it again, or take the next job")))
            }
            _ if *verb == Verb::Fail => Err(ending.refusal("only its holder, its recipient or its sender may")),
            _ => Ok(()),
        }
    }
}

const IS_DONE: &str = "it is done already; to say more, reply to it";
const RETRY: &str = "to try again, its sender sends it anew";
