//! `by-thread/<root id>-<subject slug>/`: a thread's messages, attachments and transcript.

use std::path::PathBuf;

use smalltalk_store::threads::Index;
use smalltalk_store::violations::Hint;
use smalltalk_store::{FileName, MessageId, Result};

use super::{Content, Need, Sources, View, ViewNode};
use crate::caller::Caller;

pub(super) const NAME: &str = "by-thread";
const TRANSCRIPT: &str = "transcript";

/// Threads are known by their root.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Threads {
    Top,
    /// The unlisted `<id>` or `<id>.md`, which leads to the thread of any message.
    Link(MessageId),
    Thread(MessageId),
    File(MessageId, FileName),
    Transcript(MessageId),
}

fn folder_name(index: &Index, root: MessageId) -> Option<FileName> {
    let slug = index.slug(root).as_bytes();
    let separator: &[u8] = if slug.is_empty() { b"" } else { b"-" };
    FileName::from_bytes(&[&root.to_bytes(), separator, slug].concat()).ok()
}

impl View for Threads {
    fn path(&self) -> PathBuf {
        match self {
            Self::Top => NAME.into(),
            Self::Link(id) | Self::Thread(id) => Self::Top.path().join(id.to_string()),
            Self::File(root, name) => Self::Thread(*root).path().join(name),
            Self::Transcript(root) => Self::Thread(*root).path().join(TRANSCRIPT),
        }
    }

    fn is_folder(&self) -> bool {
        matches!(self, Self::Top | Self::Thread(_))
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        if *self == Self::Top {
            return Ok(Some(Content::Folder));
        }
        let Some(mut index) = sources.indexer.index() else { return Ok(None) };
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
                Some(Content::Text(sources.transcripts.get(&sources.store, *root, move || index.thread(*root))))
            }
        })
    }

    fn child(&self, name: &FileName, sources: &mut Sources) -> Option<ViewNode> {
        let node = match self {
            Self::Top => {
                let (id, rest) = name.as_bytes().split_at_checked(MessageId::LEN)?;
                let (id, mut index) = (MessageId::parse(id)?, sources.indexer.index()?);
                if index.root(id) == Some(id) && folder_name(&index, id).as_ref() == Some(name) {
                    Self::Thread(id)
                } else {
                    matches!(rest, b"" | b".md").then_some(Self::Link(id))?
                }
            }
            Self::Thread(root) if name == TRANSCRIPT => Self::Transcript(*root),
            Self::Thread(root) => Self::File(*root, name.clone()),
            _ => return None,
        };
        Some(node.into())
    }

    fn entries(&self, sources: &mut Sources) -> Result<Vec<FileName>> {
        let Some(mut index) = sources.indexer.index() else { return Ok(Vec::new()) };
        let Self::Thread(root) = self else {
            return Ok(index.roots().filter_map(|root| folder_name(&index, root)).collect());
        };
        let mut names = vec![FileName::new(TRANSCRIPT)?];
        for member in index.thread(*root) {
            names.extend(index.attachments(member.id).cloned().chain([member.mail.name]));
        }
        Ok(names)
    }

    fn is_cached(&self) -> bool {
        !matches!(self, Self::Link(_))
    }

    fn need(&self) -> Need {
        if matches!(self, Self::File(..)) { Need::Nothing } else { Need::Index }
    }

    fn instead(&self, sources: &mut Sources) -> Option<Hint> {
        let mut index = sources.indexer.index()?;
        let id = match self {
            Self::Top => return None,
            Self::File(_, name) => name.family()?,
            Self::Link(id) | Self::Thread(id) | Self::Transcript(id) => {
                index.thread(*id).iter().map(|member| member.id).max()?
            }
        };
        let recipient = index.sender(id).cloned().or_else(|| Some(index.locate(&id.file_name())?.agent))?;
        Some(Hint::new("To add to a thread, reply in an inbox", sources.paths.send(&recipient, &format!("re-{id}.md"))))
    }
}
