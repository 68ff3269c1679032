//! `unread/<agent>/`: that inbox's messages, with no attachments, twins or claimed jobs.

use foldhash::HashSet;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Mailbox, Place};

use super::{Content, Need, Sources, Upkeep, View, names_of};
use crate::identity::Caller;
use crate::model::{Node, Paths, Unread, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

/// The node that changes with this name in `agent`'s mailboxes, or with `None` with any.
pub(crate) fn affected_by_mail(agent: &Agent, name: Option<&FileName>) -> Node {
    name.map_or_else(|| Unread::Of(agent.clone()), |name| Unread::Message(agent.clone(), name.clone())).into()
}

impl View for Unread {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        match self {
            Self::Top => Ok(Some(Content::Folder)),
            Self::Of(agent) => sources.folder_of(agent),
            Self::Message(agent, name) if sources.tree.queues.watch.is_withheld(agent, name) => Ok(None),
            Self::Message(agent, name) => {
                let wanted = name.clone();
                let is_unread = sources.tree.ask_inbox(
                    &sources.findings.exists,
                    self.clone(),
                    agent,
                    |_| true,
                    move |all| all.contains(&wanted),
                )?;
                Ok(is_unread.then(|| Content::Plain(self.place(), name.clone())))
            }
        }
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        Ok(match self {
            Self::Top => Agent::of_folder(name).map(|agent| Self::Of(agent).into()),
            Self::Of(agent) => Some(Self::Message(agent.clone(), name.clone()).into()),
            Self::Message(..) => None,
        })
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let (this, store, inboxes) = (self.clone(), sources.tree.store.clone(), sources.tree.inboxes.clone());
        let watch = &sources.tree.queues.watch;
        let claimed = watch.held().filter(|(queue, name)| watch.is_withheld(queue, name));
        let claimed: HashSet<_> = claimed.map(|(queue, name)| (queue.clone(), name.clone())).collect();
        Box::new(move || {
            let is_unread = |agent: &Agent, name: &FileName| {
                claimed.is_empty() || !claimed.contains(&(agent.clone(), name.clone()))
            };
            if let Self::Of(agent) = this {
                return inboxes.read(&agent, |messages| {
                    messages.iter().filter(|name| is_unread(&agent, name)).cloned().collect()
                });
            }
            let mut agents = store.agent_folders()?;
            agents.retain(|agent| {
                matches!(inboxes.read(agent, |all| all.iter().any(|name| is_unread(agent, name))), Ok(true))
            });
            Ok(names_of(agents))
        })
    }

    fn upkeep(&self) -> Option<Upkeep> {
        (*self != Self::Top).then_some(Upkeep::Events)
    }

    fn need(&self) -> Need {
        if matches!(self, Self::Message(..)) { Need::Nothing } else { Need::Events }
    }

    fn place(&self) -> Place {
        match self {
            Self::Top => Place::Root,
            Self::Of(agent) | Self::Message(agent, _) => Place::mailbox(agent, Mailbox::Inbox),
        }
    }

    fn instead(&self, _: &Sources, paths: &Paths) -> Attempt<Option<Hint>> {
        Ok(match self {
            Self::Top => None,
            Self::Of(agent) => Some(Hint::new("To send, write in the inbox", paths.send(agent, "note.md"))),
            Self::Message(agent, name) => Some(Hint::new("To mark it done, archive it", paths.archive(agent, name))),
        })
    }
}
