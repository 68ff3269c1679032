//! `unread/<agent>/`: that inbox's messages, with no attachments and no twins.

use std::path::PathBuf;

use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Mailbox, Place, Result};

use super::{Content, Need, Sources, View, ViewNode, folder_of, names_of};
use crate::caller::Caller;

pub(super) const NAME: &str = "unread";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unread {
    Top,
    Of(Agent),
    Message(Agent, FileName),
}

impl View for Unread {
    fn path(&self) -> PathBuf {
        match self {
            Self::Top => NAME.into(),
            Self::Of(agent) => Self::Top.path().join(agent.as_str()),
            Self::Message(agent, name) => Self::Of(agent.clone()).path().join(name),
        }
    }

    fn is_folder(&self) -> bool {
        !matches!(self, Self::Message(..))
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        match self {
            Self::Top => Ok(Some(Content::Folder)),
            Self::Of(agent) => folder_of(agent, sources),
            Self::Message(agent, name) => {
                let is_unread = sources.inboxes.messages(agent)?.contains(name);
                Ok(is_unread.then(|| Content::Plain(Place::mailbox(agent, Mailbox::Inbox), name.clone())))
            }
        }
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        match self {
            Self::Top => Some(Self::Of(Agent::of_folder(name)?).into()),
            Self::Of(agent) => Some(Self::Message(agent.clone(), name.clone()).into()),
            Self::Message(..) => None,
        }
    }

    fn entries(&self, sources: &mut Sources) -> Result<Vec<FileName>> {
        if let Self::Of(agent) = self {
            return Ok(sources.inboxes.messages(agent)?.iter().cloned().collect());
        }
        let mut agents = sources.store.agent_folders()?;
        agents.retain(|agent| sources.inboxes.messages(agent).is_ok_and(|messages| !messages.is_empty()));
        Ok(names_of(agents))
    }

    fn is_cached(&self) -> bool {
        *self != Self::Top
    }

    fn need(&self) -> Need {
        if self.is_folder() { Need::Events } else { Need::Nothing }
    }

    fn instead(&self, sources: &mut Sources) -> Option<Hint> {
        match self {
            Self::Top => None,
            Self::Of(agent) => Some(Hint::new("To send, write in the inbox", sources.paths.send(agent, "note.md"))),
            Self::Message(agent, name) => {
                Some(Hint::new("To mark it done, archive it", sources.paths.archive(agent, name)))
            }
        }
    }
}
