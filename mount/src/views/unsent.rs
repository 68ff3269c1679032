//! `.st/drafts/<author>/<number>_<recipient>_<typed name>`: the closed drafts that still wait.

use std::collections::BTreeSet;

use smalltalk_store::text::{clip, one_line};
use smalltalk_store::{Agent, FileName, Place};

use super::{Content, Need, Sources, View};
use crate::identity::Caller;
use crate::model::{DraftId, Node, UNKNOWN, Unsent, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

fn name_of(id: DraftId, place: &Place, typed: &FileName) -> Option<FileName> {
    let name = format!("{id}_{}_{}", clip(place.agent()?.as_str(), 70), one_line(&typed.to_string_lossy()));
    FileName::new(clip(&name, FileName::MAX_LEN)).ok()
}

impl View for Unsent {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        let Self::Draft(author, id) = self else { return Ok(Some(Content::Folder)) };
        let is_theirs = sources.drafts.author_if_waiting(*id).is_some_and(|by| by.agent == *author);
        Ok(sources.drafts.outline(*id).filter(|_| is_theirs).map(|draft| Content::Draft(draft.contents, draft.size)))
    }

    fn child(&self, name: &FileName, sources: &Sources) -> Attempt<Option<ViewNode>> {
        let draft = || {
            let id = name.to_str()?.split('_').next()?.parse().ok()?;
            let Node::File(place, typed) = sources.drafts.outline(id)?.node else { return None };
            (name_of(id, &place, &typed)? == *name).then_some(id)
        };
        let node = match self {
            Self::Top if name == UNKNOWN => Some(Self::By(None)),
            Self::Top => Agent::of_folder(name).map(|agent| Self::By(Some(agent))),
            Self::By(author) => draft().map(|id| Self::Draft(author.clone(), id)),
            Self::Draft(..) => None,
        };
        Ok(node.map(ViewNode::from))
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let names = sources.drafts.waiting().filter_map(|(id, by, place, typed)| match self {
            Self::By(author) => (by.agent == *author).then(|| name_of(id, place, typed))?,
            _ => FileName::new(by.agent.as_ref().map_or(UNKNOWN, Agent::as_str)).ok(),
        });
        let names: BTreeSet<_> = names.collect();
        Box::new(|| Ok(names.into_iter().collect()))
    }

    fn need(&self) -> Need {
        Need::Nothing
    }
}
