//! Sending one message to several agents, a copy each.

use super::{Attachment, Body, Outgoing};
use crate::{Agent, Folder, Kind, Mailbox, MessageId, Place, Result, Store};

/// How much mail is searched for a sign that an agent has ever sent any.
const SEARCHED: usize = 2000;

/// A message whose recipients have been checked. Each is [sent](Self::send) a copy in turn.
#[derive(Debug)]
pub struct Mailing<'a> {
    store: &'a Store,
    message: &'a Outgoing,
    body: Body<'a>,
    /// Empty if the copies are unrelated.
    group: &'a [Agent],
    first: Option<MessageId>,
}

impl Store {
    /// Checks all that can be checked before the first copy of `message` goes out.
    ///
    /// With `as_group` the copies name every recipient and form one thread. Then one recipient that does not
    /// exist refuses all.
    pub fn mailing_of<'a>(
        &'a self,
        message: &'a Outgoing,
        body: Body<'a>,
        to: &'a [Agent],
        as_group: bool,
    ) -> Result<Mailing<'a>> {
        if as_group && let Some(unknown) = to.iter().find(|agent| !self.has_agent(agent)) {
            return Err(self.unknown_agent(unknown));
        }
        let group = if as_group && to.len() > 1 { to } else { &[] };
        Agent::check_group(group)?;
        if !group.is_empty() {
            // The later copies are the longer ones.
            message.header(&body, group, Some(MessageId::random_at(0)?))?;
        }
        group.iter().try_for_each(|agent| self.check_writable(&Place::mailbox(agent, Mailbox::Inbox)))?;
        Ok(Mailing { store: self, message, body, group, first: None })
    }

    /// A remark for whoever sends to `to`, if that has never been active and is one edit from another agent.
    pub fn slip_note(&self, to: &Agent) -> Option<String> {
        if self.has_own_files(to) {
            return None;
        }
        let mut others = self.agent_folders().ok()?;
        others.retain(|other| to.lookalike(std::slice::from_ref(other)).is_some() && self.has_agent(other));
        let meant = others.first().filter(|_| !self.has_sent(to))?;
        Some(match self.has_agent(to) {
            true => format!("{to} has never been active (did you mean {meant}?)"),
            false => format!("new agent {to} (did you mean {meant}?)"),
        })
    }

    /// Whether `agent` has any file but those that others put in its inbox.
    fn has_own_files(&self, agent: &Agent) -> bool {
        let Ok(Some(home)) = self.dir(&Place::Agent(agent.clone())) else { return false };
        let holds_a_file = |folder: Folder| {
            let (mut found, dir) = (false, home.child(&folder.name()).ok().flatten());
            dir.is_some_and(|dir| dir.for_some(8, |_, kind| found |= kind == Kind::File).is_ok()) && found
        };
        let folders = [Folder::Archive, Folder::Tasks, Folder::Journal, Folder::Resources, Folder::Context];
        matches!(self.status_file(agent), Ok(Some(_))) || folders.into_iter().any(holds_a_file)
    }

    fn has_sent(&self, agent: &Agent) -> bool {
        let (agents, mut left) = (self.agent_folders().unwrap_or_default(), SEARCHED);
        let mut places = Mailbox::BOTH.into_iter().flat_map(|mailbox| agents.iter().map(move |owner| (owner, mailbox)));
        places.any(|(owner, mailbox)| {
            let Some(mailboxes) = (left > 0).then(|| self.mailboxes(owner).ok()).flatten() else { return false };
            let mut names = Vec::new();
            let _ = mailboxes.dir(mailbox).map(|dir| dir.for_some(left, |name, _| names.push(name)));
            left -= names.len();
            let mut messages = names.iter().filter_map(|name| mailboxes.open(mailbox, name).ok()?);
            messages.any(|message| message.from() == Some(agent.as_str()))
        })
    }
}

impl Mailing<'_> {
    /// Delivers `to`'s copy with its attachments: all of it, or on an error none of it.
    pub fn send(&mut self, to: &Agent, attachments: Vec<Attachment<'_>>) -> Result<MessageId> {
        let header = self.message.header(&self.body, self.group, self.first)?;
        let id = self.store.deliver(to, &header, &self.body, attachments)?;
        self.first.get_or_insert(id);
        Ok(id)
    }
}
