//! The notice that tells a sender of its jobs that one failed or archived job holds up.
//!
//! Its name and its bytes come from the tree alone, so two machines that write it write one file. The time in its id
//! is that of the newest job that it tells of, and the id's end starts with a digest of the cause. So the notices
//! that were sent can be found in the sender's mailboxes, and say which jobs are still news.

use std::fmt::Write;

use crate::compose::{Form, Parcel, Text};
use crate::header::{BLOCKED, SUBJECT};
use crate::plan::{Job, JobState, Stall, title_of};
use crate::publish::{Naming, Shipment};
use crate::text::counted;
use crate::threads::Index;
use crate::{Agent, Header, Kind, Mailbox, MessageId, Place, Result, Store};

/// The header's key for the job that holds the others up, and how it ended.
const CAUSE: &str = "cause";
const MOST_NAMED: usize = 20;
/// How many of an id's last six characters come from the cause. The others come from the text.
const FROM_CAUSE: usize = 4;

pub(super) struct Notice {
    pub cause: Job,
    pub sender: Agent,
    /// Oldest first, and never empty.
    jobs: Vec<MessageId>,
    /// The newest few, each with its line.
    lines: Vec<(MessageId, String)>,
}

impl Notice {
    pub fn new(index: &Index, Stall { cause, sender, jobs }: Stall) -> Option<Self> {
        let line = |id: &MessageId| {
            let job = index.job(*id)?;
            Some((*id, format!("  {} for {}\n", title_of(*id, job.name.as_deref()), job.mail.agent)))
        };
        let lines = jobs[jobs.len().saturating_sub(MOST_NAMED)..].iter().filter_map(line).collect();
        Some(Self { cause: index.job(cause).filter(|_| !jobs.is_empty())?, sender, jobs, lines })
    }

    /// What all the notices for this cause and sender have in common, fit for a file's name.
    pub fn key(&self) -> String {
        format!("{}.{}.{}.", self.cause.id, self.cause.state, self.sender)
    }

    /// When the newest job was sent.
    pub fn newest(&self) -> u64 {
        self.jobs.last().map_or(0, |id| id.millis())
    }

    /// Tells of the jobs that were sent after `told`, and after those of any notice in the tree.
    pub fn send(&self, store: &Store, told: Option<u64>) -> Result<()> {
        let told = told.max(self.told_in_tree(store)?);
        if told >= Some(self.newest()) {
            return Ok(());
        }
        let text = self.text(told)?;
        let name = self.id(&text).file_name();
        let parcel = Parcel { place: Place::mailbox(&self.sender, Mailbox::Inbox), name, form: Form::Exact };
        let text = Text::Bytes(text.as_bytes());
        store.publish_one(Shipment { parcels: &[parcel], text, attachments: &[], naming: Naming::Chosen }).map(drop)
    }

    fn id(&self, text: &str) -> MessageId {
        let text_bits = 5 * (6 - FROM_CAUSE);
        let of_text = crc32fast::hash(text.as_bytes()) % (1 << text_bits);
        MessageId::from_counter(self.newest(), crc32fast::hash(self.key().as_bytes()) << text_bits | of_text)
    }

    fn cause_field(&self) -> String {
        format!("{}.md {}", self.cause.id, self.cause.state)
    }

    /// The time of the newest notice for this cause in the sender's mailboxes.
    fn told_in_tree(&self, store: &Store) -> Result<Option<u64>> {
        let digest = |id: MessageId| id.to_bytes()[MessageId::LEN - 6..][..FROM_CAUSE].to_vec();
        let wanted = digest(self.id(""));
        let mut told = None;
        for mailbox in [Mailbox::Inbox, Mailbox::Archive] {
            let mailboxes = store.mailboxes(&self.sender)?;
            let Some(dir) = mailboxes.dir(mailbox) else { continue };
            let mut alike = Vec::new();
            dir.for_each(|name, kind| {
                alike.extend(name.message_id().filter(|id| kind == Kind::File && digest(*id) == wanted))
            })?;
            for id in alike {
                let message = mailboxes.open(mailbox, &id.file_name())?;
                let cause = message.as_ref().and_then(|message| message.header()?.get(CAUSE));
                told = told.max((cause == Some(&self.cause_field())).then(|| id.millis()));
            }
        }
        Ok(told)
    }

    fn text(&self, told: Option<u64>) -> Result<String> {
        let Job { id, name, mail, state, .. } = &self.cause;
        let is_news = |id: &MessageId| Some(id.millis()) > told;
        let count = self.jobs.iter().filter(|id| is_news(id)).count();
        let jobs = counted(count, "job");
        let cause = title_of(*id, name.as_deref());
        let subject = match state {
            JobState::Failed => format!("{jobs} blocked: {cause} failed"),
            _ => format!("{jobs} held up: {cause} was archived with no answer"),
        };
        let mut header = Header::default();
        header.set(SUBJECT, &subject).set_tags(&[BLOCKED.into()]).set(CAUSE, &self.cause_field());
        let mut text = format!("{}These jobs of yours cannot start, since they wait for {mail}:\n", header.render()?);
        let lines: Vec<_> = self.lines.iter().filter(|(id, _)| is_news(id)).map(|(_, line)| line.as_str()).collect();
        if count > lines.len() {
            let _ = writeln!(text, "  {}, which the board lists", counted(count - lines.len(), "older job"));
        }
        text += &lines.concat();
        let _ = match (state, name) {
            (JobState::Failed, Some(_)) if self.cause.sender.as_ref() == Some(&self.sender) => {
                writeln!(text, "To go on, send a job of the same name again, and they will wait for that.")
            }
            (JobState::Failed, Some(_)) => {
                writeln!(text, "They go on if its sender sends a job of the same name again.")
            }
            (JobState::Failed, None) => writeln!(text, "It has no name to be retried by, so send it and them anew."),
            _ => writeln!(
                text,
                "To go on, have {} answer it, or finish it: `echo done > .st/finish/{id}` at a desk, or `st job finish {id} -m done`.",
                mail.agent
            ),
        };
        Ok(text + "To give one up: `echo why > .st/fail/<id>` at a desk, or `st job fail <id> -m why`.\n")
    }
}
