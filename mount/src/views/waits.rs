//! `.st/wait/<agent>`, `.st/reply/<id>` and `.st/done/<id>`: files whose reading blocks. They are never
//! listed, so that no recursive tool hangs on them.

use std::sync::Arc;

use smalltalk_store::plan::JobState;
use smalltalk_store::{Agent, FileName, Mailbox, MessageId, Place};

use super::{Content, Need, Sources, View};
use crate::identity::Caller;
use crate::model::{NOT_FOUND, ViewNode, Waits, place_path};
use crate::slow::Attempt;
use crate::tree::{Messages, When};

/// So many names are written out with no slow work.
const FEW: usize = 1024;

impl Sources<'_> {
    /// Whether a whole, unclaimed message may be waiting for `agent`. If only slow work can tell, that is left to the read.
    /// `None` while slow work has the inbox, so that a crowd of waiters does not start one each.
    pub fn may_have_mail(&self, agent: &Agent) -> Option<bool> {
        let (inboxes, place) = (&self.tree.inboxes, Place::mailbox(agent, Mailbox::Inbox));
        let is_ready = |name: &FileName| {
            !self.tree.watcher().is_unfinished(&place, name) && !self.tree.queues.watch.is_withheld(agent, name)
        };
        let has_mail = |all: &Messages| all.iter().any(is_ready);
        inboxes.peek(agent, When::LastIndexed, has_mail).or_else(|| (!inboxes.is_busy(agent)).then_some(true))
    }

    /// `None` while someone else has the index.
    pub fn does_index_meet(&self, need: &Need) -> Option<bool> {
        let index = self.tree.indexer.index_if_free(false)?;
        Some(match need {
            Need::Reply(id) | Need::Done(id) if index.job_state(*id) == Some(JobState::Blocked) => true,
            Need::Reply(id) => index.answers(*id).next().is_some(),
            // A message that is gone ends the wait too, but every message is gone while the index is built anew.
            Need::Done(id) => index.is_archived(*id).unwrap_or_else(|| self.tree.indexer.is_built()),
            _ => true,
        })
    }

    /// What a read gives; `None` if it has to wait.
    pub fn answer(&self, wait: &Waits) -> Attempt<Option<Content>> {
        match wait {
            Waits::Mail(Some(agent)) => {
                let mut left_out = self.tree.queues.claimed_in(agent);
                left_out.extend(self.tree.watcher().unfinished_in(&wait.place()));
                let enough = left_out.len();
                let list = move |all: &Messages| -> Arc<[u8]> {
                    let whole = all.iter().filter(|name| !left_out.contains(*name));
                    whole.map(|name| format!("{name}\n")).collect::<String>().as_bytes().into()
                };
                let inboxes = self.tree.inboxes.clone();
                let at_hand = inboxes.peek(agent, When::Now, |all| (all.len() <= FEW).then(|| list(all))).flatten();
                let agent = agent.clone();
                let slowly = move || Ok(inboxes.read_enough(&agent, enough, list)?);
                let lines = at_hand.map_or_else(|| self.findings.text.get(wait.clone().into(), slowly), Ok)?;
                Ok((!lines.is_empty()).then_some(Content::Text(lines)))
            }
            Waits::Reply(Some(id)) => {
                Ok(self.tree.indexer.index_for(self.findings)?.first_answer(*id).map(Content::mail))
            }
            Waits::Done(Some(id)) => {
                let index = self.tree.indexer.index_for(self.findings)?;
                match index.locate(&id.file_name()) {
                    None if self.tree.indexer.is_built() => Err(NOT_FOUND.into()),
                    mail => Ok(mail.filter(|_| index.is_archived(*id) == Some(true)).and_then(|mail| {
                        Content::text(format!("{}\n", place_path(&mail.place()).join(mail.name).display()))
                    })),
                }
            }
            _ => Ok(None),
        }
    }
}

impl Waits {
    /// The file in this folder for `sender`'s newest job of this name, unless that went to a group.
    pub(crate) fn job_of(&self, sender: &Agent, name: &FileName, sources: &Sources) -> Attempt<Option<ViewNode>> {
        let (Self::Reply(_) | Self::Done(_), Some(name)) = (self, name.to_str()) else { return Ok(None) };
        Ok(self.on_only(&sources.tree.indexer.index_for(sources.findings)?.newest_named(sender, name)))
    }

    fn on_only(&self, ids: &[MessageId]) -> Option<ViewNode> {
        let [id] = *ids else { return None };
        Some(if matches!(self, Self::Reply(_)) { Self::Reply(Some(id)) } else { Self::Done(Some(id)) }.into())
    }
}

impl View for Waits {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        Ok(match self {
            Self::Mail(Some(agent)) => sources.folder_of(agent)?.and(Content::text("")),
            Self::Reply(Some(_)) | Self::Done(Some(_)) => Content::text(""),
            _ => Some(Content::Folder),
        })
    }

    fn child(&self, name: &FileName, sources: &Sources) -> Attempt<Option<ViewNode>> {
        let id = name.to_str().and_then(MessageId::from_reference);
        Ok(match self {
            Self::Mail(_) => Agent::of_folder(name).map(|agent| Self::Mail(Some(agent)).into()),
            Self::Reply(_) | Self::Done(_) if name.as_bytes().len() == 6 => {
                let (indexer, rand6) = (sources.tree.indexer.clone(), name.to_string());
                let ids = sources
                    .findings
                    .ids_ending_in
                    .get(name.clone(), move || Ok(indexer.index().ids_ending_in(&rand6)))?;
                self.on_only(&ids)
            }
            Self::Reply(_) => id.map(|id| Self::Reply(Some(id)).into()),
            // A slip in the id must fail, and not wait for ever.
            Self::Done(_) => {
                let index = sources.tree.indexer.index_for(sources.findings)?;
                id.filter(|id| index.contains(*id)).map(|id| Self::Done(Some(id)).into())
            }
        })
    }

    fn need(&self) -> Need {
        match self {
            Self::Mail(Some(agent)) => Need::Mail(agent.clone()),
            Self::Reply(Some(id)) => Need::Reply(*id),
            Self::Done(Some(id)) => Need::Done(*id),
            Self::Reply(None) | Self::Done(None) => Need::Index,
            _ => Need::Nothing,
        }
    }

    fn place(&self) -> Place {
        if let Self::Mail(Some(agent)) = self { Place::mailbox(agent, Mailbox::Inbox) } else { Place::Root }
    }
}
