//! `.st/wait/<agent>` and `.st/reply/<id>`: files whose reading blocks. They are never listed, so
//! that no recursive tool hangs on them.

use std::path::PathBuf;

use smalltalk_store::{Agent, FileName, Mailbox, MessageId, Place, Result};

use super::{Content, Control, Need, Sources, View, ViewNode, folder_of};
use crate::caller::Caller;

pub(super) const MAIL: &str = "wait";
pub(super) const REPLY: &str = "reply";

/// With `None`, the folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Waits {
    Mail(Option<Agent>),
    Reply(Option<MessageId>),
}

impl Sources {
    /// The messages that wait for `agent`, less those that are still being written.
    pub(crate) fn whole_messages(&mut self, agent: &Agent) -> Result<impl Iterator<Item = &FileName>> {
        let (place, watcher) = (Place::mailbox(agent, Mailbox::Inbox), &self.watcher);
        Ok(self.inboxes.messages(agent)?.iter().filter(move |name| !watcher.is_unfinished(&place, name)))
    }

    pub(crate) fn first_reply(&self, id: MessageId) -> Option<Content> {
        self.indexer.index()?.first_reply(id).map(Content::mail)
    }
}

impl Waits {
    /// What a read gives once its [need](View::need) is met.
    pub fn answer(&self, sources: &mut Sources) -> Result<Option<Content>> {
        Ok(match self {
            Self::Mail(Some(agent)) => {
                let lines: String = sources.whole_messages(agent)?.map(|name| format!("{name}\n")).collect();
                Content::text(lines)
            }
            Self::Reply(Some(id)) => sources.first_reply(*id),
            _ => None,
        })
    }
}

impl View for Waits {
    fn path(&self) -> PathBuf {
        let (folder, name) = match self {
            Self::Mail(agent) => (MAIL, agent.as_ref().map(Agent::to_string)),
            Self::Reply(id) => (REPLY, id.as_ref().map(MessageId::to_string)),
        };
        name.iter().fold(Control::Folder.path().join(folder), |path, name| path.join(name))
    }

    fn is_folder(&self) -> bool {
        matches!(self, Self::Mail(None) | Self::Reply(None))
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        Ok(match self {
            Self::Mail(Some(agent)) => folder_of(agent, sources)?.and(Content::text("")),
            Self::Reply(Some(_)) => Content::text(""),
            _ => Some(Content::Folder),
        })
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        let node = match self {
            Self::Mail(_) => Self::Mail(Some(Agent::of_folder(name)?)),
            Self::Reply(_) => Self::Reply(Some(MessageId::from_reference(name.to_str()?)?)),
        };
        Some(node.into())
    }

    fn need(&self) -> Need {
        match self {
            Self::Mail(Some(agent)) => Need::Mail(agent.clone()),
            Self::Reply(Some(id)) => Need::Reply(*id),
            _ => Need::Nothing,
        }
    }
}
