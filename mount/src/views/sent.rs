//! `.st/sent/<agent>/`: what that agent sent, wherever it is now.

use std::path::PathBuf;

use smalltalk_store::{Agent, FileName, MessageId, Result};

use super::{Content, Control, Need, Sources, View, ViewNode, folder_of, names_of};
use crate::caller::Caller;

pub(super) const NAME: &str = "sent";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sent {
    Top,
    By(Agent),
    Message(Agent, MessageId),
}

impl View for Sent {
    fn path(&self) -> PathBuf {
        match self {
            Self::Top => Control::Folder.path().join(NAME),
            Self::By(agent) => Self::Top.path().join(agent.as_str()),
            Self::Message(agent, id) => Self::By(agent.clone()).path().join(id.file_name()),
        }
    }

    fn is_folder(&self) -> bool {
        !matches!(self, Self::Message(..))
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        let index = || sources.indexer.index();
        Ok(match self {
            Self::Top => Some(Content::Folder),
            Self::By(agent) => {
                folder_of(agent, sources)?.or_else(|| index()?.sent_by(agent).next().map(|_| Content::Folder))
            }
            Self::Message(agent, id) => index()
                .filter(|index| index.sender(*id) == Some(agent))
                .and_then(|index| index.locate(&id.file_name()))
                .map(Content::mail),
        })
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        match self {
            Self::Top => Some(Self::By(Agent::of_folder(name)?).into()),
            Self::By(agent) => Some(Self::Message(agent.clone(), name.message_id()?).into()),
            Self::Message(..) => None,
        }
    }

    fn entries(&self, sources: &mut Sources) -> Result<Vec<FileName>> {
        let Self::By(agent) = self else { return Ok(names_of(sources.store.agent_folders()?)) };
        Ok(sources.indexer.index().iter().flat_map(|index| index.sent_by(agent)).map(MessageId::file_name).collect())
    }

    fn is_cached(&self) -> bool {
        *self != Self::Top
    }

    fn need(&self) -> Need {
        if self.is_folder() { Need::Index } else { Need::Nothing }
    }
}
