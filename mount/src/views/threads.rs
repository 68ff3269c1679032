//! `by-thread/<root id>-<subject slug>/`: a thread's messages, attachments and transcript.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use smalltalk_store::threads::{Index, Update};
use smalltalk_store::violations::Hint;
use smalltalk_store::{FileName, MessageId};

use super::{Content, Need, Sources, Upkeep, View, paths_of};
use crate::identity::Caller;
use crate::model::{Node, Paths, TRANSCRIPT, Threads, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

/// The latest message of a thread of so many is found with no slow work.
const FEW: usize = 2048;

pub(super) fn affected_by(name: &FileName, update: &Update) -> impl Iterator<Item = Node> {
    let of_thread =
        |root: &MessageId| [Threads::Thread(*root), Threads::Transcript(*root), Threads::File(*root, name.clone())];
    update.roots.iter().flat_map(of_thread).chain(update.changed_threads.then_some(Threads::Top)).map(Node::from)
}

fn folder_name(index: &Index, root: MessageId) -> Option<FileName> {
    let slug = index.slug(root).as_bytes();
    let separator: &[u8] = if slug.is_empty() { b"" } else { b"-" };
    FileName::from_bytes(&[&root.to_bytes(), separator, slug].concat()).ok()
}

impl View for Threads {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        if *self == Self::Top {
            return Ok(Some(Content::Folder));
        }
        let mut index = sources.tree.indexer.index_for(sources.findings)?;
        Ok(match self {
            Self::Link(id) if index.contains(*id) => {
                index.root(*id).and_then(|root| folder_name(&index, root)).map(Content::Link)
            }
            Self::Top | Self::Link(_) => None,
            Self::File(root, name) => {
                let belongs = name.family().is_some_and(|id| index.contains(id) && index.are_connected(id, *root));
                index.locate(name).filter(|_| belongs).map(Content::mail)
            }
            Self::Thread(root) | Self::Transcript(root) if index.root(*root) != Some(*root) => None,
            Self::Thread(_) => Some(Content::Folder),
            Self::Transcript(root) => {
                drop(index);
                Some(Content::Text(sources.views.transcripts.get(sources, *root)?))
            }
        })
    }

    fn child(&self, name: &FileName, sources: &Sources) -> Attempt<Option<ViewNode>> {
        let node = match (self, name.as_bytes().split_at_checked(MessageId::LEN)) {
            (Self::Top, Some((id, rest))) => {
                let Some(id) = MessageId::parse(id) else { return Ok(None) };
                let mut index = sources.tree.indexer.index_for(sources.findings)?;
                let is_thread = index.root(id) == Some(id) && folder_name(&index, id).as_ref() == Some(name);
                if is_thread { Some(Self::Thread(id)) } else { matches!(rest, b"" | b".md").then_some(Self::Link(id)) }
            }
            (Self::Thread(root), _) if name == TRANSCRIPT => Some(Self::Transcript(*root)),
            (Self::Thread(root), _) => Some(Self::File(*root, name.clone())),
            _ => None,
        };
        Ok(node.map(ViewNode::from))
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let (this, indexer) = (self.clone(), sources.tree.indexer.clone());
        Box::new(move || {
            let mut index = indexer.index();
            let Self::Thread(root) = this else {
                return Ok(index.roots().filter_map(|root| folder_name(&index, root)).collect());
            };
            let mut names = vec![FileName::new(TRANSCRIPT)?];
            for member in index.thread(root) {
                names.extend(index.attachments(member.id).cloned().chain([member.mail.name]));
            }
            Ok(names)
        })
    }

    fn modified(&self, sources: &Sources) -> Attempt<Option<SystemTime>> {
        let (Self::Thread(root), indexer) = (self.clone(), &sources.tree.indexer) else { return Ok(None) };
        let mut latest = indexer.index_for(sources.findings)?.latest(root, FEW);
        if latest.is_none() {
            let indexer = indexer.clone();
            latest = sources.findings.latest.get(root, move || Ok(indexer.index().latest(root, usize::MAX)))?;
        }
        Ok(latest.map(|id| UNIX_EPOCH + Duration::from_millis(id.millis())))
    }

    fn upkeep(&self) -> Option<Upkeep> {
        (!matches!(self, Self::Link(_))).then_some(Upkeep::Index)
    }

    fn need(&self) -> Need {
        if matches!(self, Self::File(..)) { Need::Nothing } else { Need::Index }
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        let (this, indexer) = (self.clone(), sources.tree.indexer.clone());
        Box::new(move || {
            let mut index = indexer.index();
            let ids: Vec<_> = match this {
                // A folder's name holds its root's subject.
                Self::Top => index.roots().collect(),
                Self::Link(id) => index.root(id).into_iter().collect(),
                Self::Thread(root) | Self::Transcript(root) => {
                    index.thread(root).iter().map(|member| member.id).collect()
                }
                Self::File(..) => Vec::new(),
            };
            Ok(paths_of(&index, ids))
        })
    }

    fn instead(&self, sources: &Sources, paths: &Paths) -> Attempt<Option<Hint>> {
        let (this, indexer) = (self.clone(), sources.tree.indexer.clone());
        let latest = move || {
            let mut index = indexer.index();
            let id = match this {
                Self::Top => return None,
                Self::File(_, name) => name.family()?,
                Self::Link(id) | Self::Thread(id) | Self::Transcript(id) => {
                    index.thread(id).iter().map(|member| member.id).max()?
                }
            };
            Some((id, index.sender(id).cloned().or_else(|| Some(index.locate(&id.file_name())?.agent))?))
        };
        Ok(sources.findings.to_answer.get((), || Ok(latest()))?.map(|(id, recipient)| {
            Hint::new("To add to a thread, reply in an inbox", paths.send(&recipient, &format!("re-{id}.md")))
        }))
    }
}
