//! Sending and replying on someone's behalf, for the command line, MCP and `st top` alike.
//!
//! Everything that can be checked is checked before the first copy goes out. After that each copy stands or falls
//! alone, and the caller is told which did.

use super::Client;
use crate::compose::Attachment;
use crate::header::Ties;
use crate::retirement::left_out_remark;
use crate::{Agent, Error, Limit, Mailbox, MessageId, Outgoing, Place, Result};

/// Where a message goes.
#[derive(Clone, Debug)]
pub struct Recipients {
    /// Each of these gets a copy.
    pub agents: Vec<Agent>,
    /// Whether the copies name every recipient and form one thread.
    is_group: bool,
    /// The message that is answered.
    pub original: Option<MessageId>,
    /// The subject of a reply that is given none.
    subject: Option<String>,
}

impl Recipients {
    /// For a new message. If they are a group, one that does not exist refuses all.
    pub fn new(agents: Vec<Agent>, is_group: bool) -> Self {
        Self { agents, is_group, original: None, subject: None }
    }
}

/// What came of a send.
#[derive(Debug)]
pub struct Sent {
    /// Each recipient, with the id of its copy or the reason why it has none.
    pub copies: Vec<(Agent, Result<MessageId>)>,
    /// Remarks on recipients whose names may be slips, and on who got no copy or got it instead.
    pub notes: Vec<String>,
}

impl Client {
    /// Where `from`'s answer to `original` goes. An answer to one's own message goes to that message's recipient.
    pub fn address_reply(&self, from: &Agent, original: MessageId, to_all: bool) -> Result<Recipients> {
        let message = self.store.locate(&original.file_name(), Some(from))?;
        let agents = message.reply_recipients(from, to_all)?;
        Ok(Recipients { agents, is_group: to_all, original: Some(original), subject: message.reply_subject() })
    }

    /// Appends to a message's text in flat memory. A large text waits in a file, in or above its sender's inbox.
    pub fn append_to(&self, message: &mut Outgoing, bytes: &[u8]) -> Result<()> {
        let inbox = Place::mailbox(&message.from, Mailbox::Inbox);
        // A mount takes no file above an inbox.
        message.body.push(bytes, || match self.is_through_mount() {
            true => self.store.make_dir(&inbox),
            false => Ok(self.store.nearest_dir(&inbox)?.0),
        })
    }

    /// Sends each recipient a copy of `message` with its attachments. A sender that is new gets its folders.
    pub fn send(&self, to: &Recipients, mut message: Outgoing, attachments: &[Attachment<'_>]) -> Result<Sent> {
        self.check_author(&message.from)?;
        message.in_reply_to = to.original.or(message.in_reply_to);
        let header = self.store.check_job(&message)?;
        // Whoever names a job means to send one.
        let parent = message.in_reply_to.filter(|_| !header.has_job_keys());
        let steered = parent.and_then(|parent| self.steer(&message.from, parent, &to.agents));
        let (mut agents, filed_with, remark) = match steered {
            Some((steered, remark)) => (steered.to, steered.filed_with, Some(remark)),
            None => (to.agents.clone(), None, None),
        };
        let retired = self.store.leave_out_retired(&mut agents, to.is_group && to.original.is_some())?;
        let to = &Recipients { agents, ..to.clone() };
        let mut heading = message.heading();
        heading.ties =
            header.awaiting(Some(&message.from)).map_or(Ok(Ties::default()), |job| self.store.resolve_after(job))?;
        heading.subject.clone_from(&to.subject);
        heading.group = if to.is_group { to.agents.clone() } else { Vec::new() };
        let groups: Vec<_> = to.agents.chunks(if to.is_group { usize::MAX } else { 1 }).collect();
        self.store.check_text(&message, &heading, &groups)?;
        self.check_recipients(to, &message.from)?;
        self.check_attachments(attachments)?;
        self.make_folders(&message.from)?;

        let slips = to.agents.iter().filter_map(|agent| self.store.slip_note(agent));
        let notes = slips.chain(remark).chain(left_out_remark(&retired)).collect();
        let send = |agent: &Agent| {
            let copy = match filed_with.as_ref() == Some(agent) {
                true => self.file_reply(agent, &heading, message.body.text(), attachments),
                false => self.store.send_copy(agent, &heading, message.body.text(), attachments),
            };
            if let (Some(parent), Ok(holds)) = (message.in_reply_to, self.store.holds()) {
                match &copy {
                    Ok(_) => holds.forget_unanswered(&message.from, &parent.file_name()),
                    // The caller is told anyway. This is for a script that goes on to archive the job.
                    Err(error) => _ = holds.note_unanswered(&message.from, |job| job == parent, &error.to_string()),
                }
            }
            heading.copy_of = heading.copy_of.or(copy.as_ref().ok().copied());
            (agent.clone(), copy)
        };
        let copies = to.agents.iter().map(send).collect();
        if !heading.ties.awaited.is_empty() {
            self.store.tell_of_stalls();
        }
        Ok(Sent { copies, notes })
    }

    /// Only a plain send from outside a desk may make a new agent.
    fn check_recipients(&self, to: &Recipients, from: &Agent) -> Result<()> {
        // A sender may be new, and among its own recipients.
        let others = to.agents.iter().filter(|agent| *agent != from);
        if (to.is_group || self.desk.is_some())
            && let Some(unknown) = self.store.first_unknown(others)?
        {
            return Err(self.store.unknown_agent(unknown));
        }
        let group = if to.is_group && to.agents.len() > 1 { &to.agents[..] } else { &[] };
        Agent::check_group(group)?;
        group.iter().try_for_each(|agent| self.store.check_writable(&Place::mailbox(agent, Mailbox::Inbox)))
    }

    fn check_attachments(&self, attachments: &[Attachment<'_>]) -> Result<()> {
        for (position, Attachment { suffix, size, .. }) in attachments.iter().enumerate() {
            let refuse = |reason: &str| Err(Error::Invalid(format!("cannot attach {suffix}: {reason}")));
            Limit::Attachment.check(*size).or_else(|error| refuse(&error.to_string()))?;
            if attachments[..position].iter().any(|other| other.suffix == *suffix) {
                return Err(Error::Invalid(format!("two attachments are called {suffix}; rename one")));
            }
            let Ok(name) = MessageId::PLACEHOLDER.attachment_name(suffix.as_bytes()) else {
                return refuse("its name is too long or would be taken for a message's; rename it");
            };
            // A mount sends a scratch file with its message, unless it is empty or named like the message's backup.
            let is_provisional = name.is_scratch() || name.is_doubtful() && self.desk.is_some();
            let is_backup = name.extends(&MessageId::PLACEHOLDER.file_name());
            if self.is_through_mount() && is_provisional && (*size == 0 || is_backup) {
                return refuse("a mount would take it for a tool's scratch file; rename it, or pack it with tar");
            }
        }
        Ok(())
    }
}
