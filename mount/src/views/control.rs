//! `.st/`: who the caller is, what it last did, and facts about the mount.

use std::path::PathBuf;

use smalltalk_store::mounts::{CONTROL_FOLDER, ROOT_FILE, ROOT_INODE_FILE};
use smalltalk_store::violations::Format;
use smalltalk_store::{Agent, FileName, MessageId, Place, Result};

use super::waits::{self, Waits};
use super::{Content, Need, Sent, Sources, Undelivered, View, ViewNode, sent, undelivered};
use crate::caller::Caller;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Control {
    Folder,
    Root,
    RootInode,
    Pid,
    Me,
    Last,
    Why,
    NewId,
    /// Writing it ends every blocked wait, so that the mount is not busy.
    EndWaits,
    Violations(Format),
}

static LISTED: [(&str, ViewNode); 11] = [
    (ROOT_FILE, ViewNode::Control(Control::Root)),
    ("me", ViewNode::Control(Control::Me)),
    ("last", ViewNode::Control(Control::Last)),
    ("why", ViewNode::Control(Control::Why)),
    ("new-id", ViewNode::Control(Control::NewId)),
    ("violations", ViewNode::Control(Control::Violations(Format::Text))),
    ("violations.jsonl", ViewNode::Control(Control::Violations(Format::JsonLines))),
    (sent::NAME, ViewNode::Sent(Sent::Top)),
    (undelivered::NAME, ViewNode::Undelivered(Undelivered(None))),
    (waits::MAIL, ViewNode::Waits(Waits::Mail(None))),
    (waits::REPLY, ViewNode::Waits(Waits::Reply(None))),
];

/// These are for `st` itself.
static UNLISTED: [(&str, ViewNode); 3] = [
    (ROOT_INODE_FILE, ViewNode::Control(Control::RootInode)),
    ("pid", ViewNode::Control(Control::Pid)),
    ("end-waits", ViewNode::Control(Control::EndWaits)),
];

fn line(bytes: impl AsRef<[u8]>) -> Option<Content> {
    Content::text([bytes.as_ref(), b"\n"].concat())
}

impl View for Control {
    fn path(&self) -> PathBuf {
        let own = LISTED.iter().chain(&UNLISTED).filter(|(_, view)| *view == ViewNode::Control(*self));
        [CONTROL_FOLDER].into_iter().chain(own.map(|(name, _)| *name)).collect()
    }

    fn is_folder(&self) -> bool {
        *self == Self::Folder
    }

    fn content(&self, sources: &mut Sources, caller: &Caller) -> Result<Option<Content>> {
        Ok(match self {
            Self::Folder => Some(Content::Folder),
            Self::Root => line(sources.store.root().as_os_str().as_encoded_bytes()),
            Self::RootInode => line(
                sources
                    .store
                    .dir(&Place::Root)?
                    .map_or(Ok(0), |root| root.meta().map(|meta| meta.identity.1))?
                    .to_string(),
            ),
            Self::Pid => line(std::process::id().to_string()),
            Self::Me => line(caller.agent().map_or("unknown", Agent::as_str)),
            Self::Last => match sources.last_sent.get(&caller.witness()) {
                Some((_, delivery)) if !delivery.has_failed() => line(delivery.path().as_os_str().as_encoded_bytes()),
                _ => Content::text(""),
            },
            Self::Why => match (sources.reporter.why(&caller.witness()), caller.agent()) {
                (None, None) => line(format!(
                    "You are unknown, and nothing was refused in this terminal session.
Say who you are, and try again:
  {}",
                    sources.paths.introduce("alice")
                )),
                (why, _) => Content::text(why.as_deref().unwrap_or_default()),
            },
            Self::NewId => line(MessageId::fresh_at(sources.clock.wall())?.to_bytes()),
            Self::EndWaits => Content::text(""),
            Self::Violations(format) => Some(Content::Local(format.files(&sources.state).into())),
        })
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        LISTED.iter().chain(&UNLISTED).find(|(listed, _)| name == *listed).map(|(_, view)| view.clone())
    }

    fn entries(&self, _: &mut Sources) -> Result<Vec<FileName>> {
        LISTED.iter().map(|(name, _)| FileName::new(name)).collect()
    }

    fn need(&self) -> Need {
        if matches!(self, Self::Last | Self::Why | Self::Violations(_)) { Need::Events } else { Need::Nothing }
    }
}
