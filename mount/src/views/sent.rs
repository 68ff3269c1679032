//! `.st/sent/<agent>/`: what that agent sent, wherever it is now.

use std::path::PathBuf;

use smalltalk_store::threads::Update;
use smalltalk_store::{Agent, FileName, MessageId};

use super::{Content, Need, Sources, Upkeep, View, names_of, paths_of};
use crate::identity::Caller;
use crate::model::{Node, Sent, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

pub(super) fn affected_by(name: &FileName, update: &Update) -> impl Iterator<Item = Node> {
    let of_sender = |sender: &Agent| {
        [Some(Sent::By(sender.clone())), name.message_id().map(|id| Sent::Message(sender.clone(), id))]
    };
    update.senders.iter().flat_map(of_sender).flatten().map(Node::from)
}

impl View for Sent {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        match self {
            Self::Top => Ok(Some(Content::Folder)),
            Self::By(agent) => {
                let (indexer, sender) = (sources.tree.indexer.clone(), agent.clone());
                let has_sent = move || Ok(indexer.index().sent_by(&sender).next().is_some());
                Ok((sources.folder_of(agent)?.is_some()
                    || sources.findings.exists.get(self.clone().into(), has_sent)?)
                .then_some(Content::Folder))
            }
            Self::Message(agent, id) => {
                let index = sources.tree.indexer.index_for(sources.findings)?;
                Ok(index.locate_sent(agent, *id).map(Content::mail))
            }
        }
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        Ok(match self {
            Self::Top => Agent::of_folder(name).map(|agent| Self::By(agent).into()),
            Self::By(agent) => name.message_id().map(|id| Self::Message(agent.clone(), id).into()),
            Self::Message(..) => None,
        })
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let (this, store, indexer) = (self.clone(), sources.tree.store.clone(), sources.tree.indexer.clone());
        Box::new(move || match this {
            Self::By(agent) => Ok(indexer.index().sent_by(&agent).map(MessageId::file_name).collect()),
            _ => store.agent_folders().map(names_of),
        })
    }

    fn upkeep(&self) -> Option<Upkeep> {
        (*self != Self::Top).then_some(Upkeep::Index)
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        let (this, indexer) = (self.clone(), sources.tree.indexer.clone());
        Box::new(move || {
            let (Self::By(agent), index) = (this, indexer.index()) else { return Ok(Vec::new()) };
            Ok(paths_of(&index, index.sent_by(&agent)))
        })
    }

    fn need(&self) -> Need {
        if matches!(self, Self::Message(..)) { Need::Nothing } else { Need::Index }
    }
}
