//! Noticing that a recipient's name may be a slip for another's.

use crate::{Agent, Folder, Kind, Mailbox, Place, Store};

/// How much mail is searched for a sign that an agent has ever sent any.
const SEARCHED: usize = 2000;

impl Store {
    /// A remark for whoever sends to `to`, if that has never been active and is one edit from another agent.
    pub(crate) fn slip_note(&self, to: &Agent) -> Option<String> {
        if self.has_own_files(to) {
            return None;
        }
        let mut others = self.agent_folders().ok()?;
        others.retain(|other| to.lookalike(std::slice::from_ref(other)).is_some() && self.is_member(other));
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
            let mut found = false;
            let dir = home.child(&folder.name()).ok().flatten();
            dir.is_some_and(|dir| dir.for_some(8, |_, kind| found |= kind == Kind::File).is_ok()) && found
        };
        let folders = [Folder::Archive, Folder::Tasks, Folder::Journal, Folder::Resources, Folder::Context];
        matches!(self.status_file(agent), Ok(Some(_))) || folders.into_iter().any(holds_a_file)
    }

    fn has_sent(&self, agent: &Agent) -> bool {
        let agents = self.agent_folders().unwrap_or_default();
        let mut left = SEARCHED;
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
