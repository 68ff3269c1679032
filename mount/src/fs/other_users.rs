//! Keeping other users, whom `--allow-other` lets in, from what the plain tree's modes deny them.

use std::path::PathBuf;

use rustix::io::Errno;
use smalltalk_store::{Mailbox, Place};

use super::{Opcode, Request};
use crate::identity::Caller;
use crate::model::{Ino, Node, Reply};
use crate::slow::Attempt;
use crate::views::{Content, view};

/// What a request does with its inode.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// It is open already, and its opener was admitted.
    Granted,
    Inspect,
    /// It names something in this folder.
    Enter,
    Open,
}

impl Opcode {
    pub(crate) fn access(self) -> Access {
        match self {
            Self::Lookup | Self::Create | Self::Mkdir | Self::Mknod | Self::Symlink | Self::Link => Access::Enter,
            Self::Unlink | Self::Rmdir | Self::Rename => Access::Enter,
            Self::Getattr | Self::Setattr | Self::Setxattr | Self::Access => Access::Inspect,
            Self::Readlink | Self::Open | Self::Opendir => Access::Open,
            Self::Read | Self::Write | Self::Flush | Self::Fsync | Self::Release => Access::Granted,
            Self::Readdir | Self::Readdirplus | Self::Fsyncdir | Self::Releasedir => Access::Granted,
            Self::Settle | Self::Index | Self::Names => Access::Granted,
        }
    }
}

fn unless_denied(is_allowed: bool) -> Reply<()> {
    if is_allowed { Ok(()) } else { Err(Errno::ACCESS.into()) }
}

impl Request<'_> {
    pub(crate) fn admit(&self, caller: &Caller, ino: Ino, access: Access) -> Attempt<()> {
        let Some(user) = caller.other_user.as_ref().filter(|_| access != Access::Granted) else { return Ok(()) };
        let root = self.tree.store.root();
        unless_denied(user.may_write_in(root))?;
        let Ok(node) = self.cache.node(ino) else { return Ok(()) };
        match (access, node, plain_path(node)) {
            (Access::Enter, _, Some(path)) => Ok(unless_denied(user.may_enter(&root.join(path)))?),
            (Access::Open, _, Some(path)) => Ok(unless_denied(user.may_read(&root.join(path)))?),
            (Access::Open, Node::View(shown), _) => {
                let quotes = view(shown).quotes(&self.sources());
                let user = user.clone();
                let root = root.to_owned();
                self.notes()
                    .admitted
                    .get((), move || unless_denied(quotes()?.iter().all(|path| user.may_read(&root.join(path)))))?;
                Ok(self.admit_to(caller, self.content(caller, node)?.as_ref())?)
            }
            _ => Ok(()),
        }
    }

    /// Fails if this is a file of the plain tree that the caller may not read.
    pub(super) fn admit_to(&self, caller: &Caller, content: Option<&Content>) -> Reply<()> {
        let (Some(user), Some(Content::Plain(place, name))) = (&caller.other_user, content) else { return Ok(()) };
        // It may be archived by the time that it is opened.
        let archive = place.agent().filter(|_| place.folder() == Some(Mailbox::Inbox.folder()));
        let is_there = matches!(self.tree.stat(place, name), Ok(Some(_)));
        let place =
            archive.filter(|_| !is_there).map_or(place.clone(), |agent| Place::mailbox(agent, Mailbox::Archive));
        unless_denied(user.may_read(&self.tree.store.root().join(place.path()).join(name)))
    }
}

/// Its path from the root, if it is in the plain tree.
fn plain_path(node: &Node) -> Option<PathBuf> {
    match node {
        Node::Folder(place) => Some(place.path()),
        Node::File(place, name) => Some(place.path().join(name)),
        Node::Foreign(place, names) => Some(names.iter().fold(place.path(), |path, name| path.join(name))),
        Node::Swept(agent, name) => Some(Place::mailbox(agent, Mailbox::Archive).path().join(name)),
        _ => None,
    }
}
