//! `stat`, `chmod`, `truncate`, `access` and their kin.

use std::fs::{File, FileTimes, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use smalltalk_store::{Dir, FileName, Folder, Kind, Mailbox, Meta, Place, Role};

use super::handles::{Handle, HandleId};
use super::{Core, Fault, Reply, STALE};
use crate::caller::Caller;
use crate::drafts::{Contents, Stage};
use crate::node::Node;
use crate::policy::{Breach, Op};
use crate::views::{Content, Control, ViewNode};
use crate::world::Ino;

/// How long the kernel keeps what `changes` will tell it to forget.
const LONG: Duration = Duration::from_secs(3600);

/// The kinds of file in a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symlink.
    Link,
}

/// What `stat` shows.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    /// The kind of file.
    pub shape: Shape,
    /// The size in bytes.
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// The owning user and group; `None` for the mount's own.
    pub owner: Option<(u32, u32)>,
    /// The mtime.
    pub modified: SystemTime,
    /// The ctime.
    pub changed: SystemTime,
}

/// An inode as the kernel is told of it.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    /// Its number.
    pub ino: Ino,
    /// What `stat` shows.
    pub stat: Stat,
    /// How long the kernel may keep its name and attributes.
    pub lifetime: Duration,
}

/// What a `setattr` asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changes {
    /// A new size.
    pub size: Option<u64>,
    /// New permission bits.
    pub mode: Option<u32>,
    /// A new mtime.
    pub modified: Option<SystemTime>,
}

impl From<Meta> for Stat {
    fn from(meta: Meta) -> Self {
        let shape = if meta.kind == Kind::Folder { Shape::Folder } else { Shape::File };
        Self {
            shape,
            size: meta.size,
            mode: meta.mode,
            owner: Some(meta.owner),
            modified: meta.modified,
            changed: meta.changed,
        }
    }
}

impl Stat {
    pub(super) fn made_up(shape: Shape, size: u64, time: SystemTime) -> Self {
        let mode = if shape == Shape::File { 0o644 } else { 0o755 };
        Self { shape, size, mode, owner: None, modified: time, changed: time }
    }
}

impl Core {
    /// Whether the kernel may keep a node, because we hear of every change to it.
    pub(super) fn is_cached(&self, node: &Node) -> bool {
        !self.sources.watcher.is_polling()
            && match node {
                Node::Folder(_) => true,
                Node::File(place, name) => place.role(name).is_immutable(),
                Node::View(view) => view.is_cached(),
                _ => false,
            }
    }

    pub(super) fn attributes(&self, ino: Ino, node: &Node, stat: Stat) -> Attributes {
        let is_fixed =
            matches!(node, Node::View(view) if view.is_folder() && view.path().parent() == Some("".as_ref()));
        Attributes { ino, stat, lifetime: if self.is_cached(node) || is_fixed { LONG } else { Duration::ZERO } }
    }

    /// `None` if the node does not exist now.
    pub(super) fn stat(&mut self, caller: &Caller, node: &Node) -> Reply<Option<Stat>> {
        let content = match node {
            Node::Folder(place) => return self.stat_folder(place),
            Node::Foreign(place, names) => {
                let Some((dir, name)) = self.foreign_parent(place, names)? else { return Ok(None) };
                return Ok(dir.stat(name)?.filter(|meta| meta.kind != Kind::Special).map(Stat::from));
            }
            Node::Draft(id) => {
                return Ok(self.drafts.get(*id).map(|draft| Stat::made_up(Shape::File, draft.size, draft.modified)));
            }
            _ => self.content(caller, node)?,
        };
        Ok(match content {
            None => None,
            Some(Content::Plain(place, name)) => {
                self.dir_for_reading(&place)?.map_or(Ok(None), |dir| dir.stat_file(&name))?.map(Stat::from)
            }
            Some(Content::Folder) => Some(Stat::made_up(Shape::Folder, 0, self.started)),
            Some(Content::Link(target)) => {
                Some(Stat::made_up(Shape::Link, target.as_bytes().len() as u64, self.started))
            }
            Some(Content::Text(text)) => Some(Stat::made_up(Shape::File, text.len() as u64, self.sources.clock.wall())),
            Some(Content::Local(paths)) => {
                let metas: Vec<_> = paths.iter().filter_map(|path| path.metadata().ok()).collect();
                let modified = metas.last().and_then(|meta| meta.modified().ok()).unwrap_or(self.started);
                Some(Stat::made_up(Shape::File, metas.iter().map(|meta| meta.len()).sum(), modified))
            }
        })
    }

    /// What a file of the plain tree or a node of a view holds.
    pub(super) fn content(&mut self, caller: &Caller, node: &Node) -> Reply<Option<Content>> {
        Ok(match node {
            Node::File(place, name) => Some(Content::Plain(place.clone(), name.clone())),
            Node::Swept(agent, name) => Some(Content::Plain(Place::mailbox(agent, Mailbox::Archive), name.clone())),
            Node::View(view) => view.content(&mut self.sources, caller)?,
            _ => None,
        })
    }

    fn stat_folder(&self, place: &Place) -> Reply<Option<Stat>> {
        match (self.store().dir(place)?, place) {
            (Some(dir), _) => Ok(Some(dir.meta()?.into())),
            (None, Place::Root) => Ok(Some(Stat::made_up(Shape::Folder, 0, self.started))),
            (None, Place::Folder(agent, Folder::Inbox | Folder::Archive)) => {
                self.stat_folder(&Place::Agent(agent.clone()))
            }
            (None, _) => Ok(None),
        }
    }

    /// The folder that holds a foreign node, and its name there.
    pub(super) fn foreign_parent<'a>(
        &self,
        place: &Place,
        names: &'a [FileName],
    ) -> Reply<Option<(Dir, &'a FileName)>> {
        let Some((last, folders)) = names.split_last() else { return Ok(None) };
        let descend = |dir: Option<Dir>, name| dir.map_or(Ok(None), |dir| dir.child(name));
        Ok(folders.iter().try_fold(self.store().dir(place)?, descend)?.map(|dir| (dir, last)))
    }

    /// An inode's attributes.
    pub fn getattr(&mut self, caller: &Caller, ino: Ino) -> Reply<Attributes> {
        let node = self.node(ino)?;
        if !self.is_redundant(&node)?
            && let Some(stat) = self.stat(caller, &node)?
        {
            return Ok(self.attributes(ino, &node, stat));
        }
        // A file that is gone still answers those who have it open.
        let made_up = |size| Some(Stat::made_up(Shape::File, size, self.started));
        let stat = self.handles.on(ino).find_map(|handle| match handle {
            Handle::File(file) | Handle::Bytes(Contents::Shared(file)) => Meta::of(&**file).ok().map(Stat::from),
            Handle::Bytes(Contents::Memory(bytes)) => made_up(bytes.len() as u64),
            Handle::Cached(_, size) => made_up(*size),
            Handle::Folder(_) => Some(Stat::made_up(Shape::Folder, 0, self.started)),
            _ => made_up(0),
        });
        Ok(Attributes { ino, stat: stat.ok_or(STALE)?, lifetime: Duration::ZERO })
    }

    /// Changes an inode's size, mode or times, or pretends to where they mean nothing.
    pub fn setattr(
        &mut self,
        caller: &Caller,
        ino: Ino,
        handle: Option<HandleId>,
        changes: Changes,
    ) -> Reply<Attributes> {
        let node = self.node(ino)?;
        match changes.size {
            Some(size) => self.truncate(caller, &node, handle, size)?,
            None if self.is_own_fresh_delivery(caller, &node) => {}
            None => self.permit(caller, "setattr", Op::Touch, &node)?,
        }
        match &node {
            Node::File(place, name) if place.role(name) == Role::Task => {
                let (file, _) = self.store().dir(place)?.ok_or(STALE)?.open_file(name)?.ok_or(STALE)?;
                changes.mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode & 0o777)))?;
                changes.modified.map_or(Ok(()), |time| file.set_times(FileTimes::new().set_modified(time)))?;
            }
            Node::File(place @ Place::Agent(agent), name)
                if place.role(name) == Role::Status
                    && changes.size.is_none()
                    && changes.modified.is_some()
                    && self.store().status_file(agent)?.is_some() =>
            {
                self.store().refresh_status(agent)?;
            }
            _ => {}
        }
        self.getattr(caller, ino)
    }

    /// `install` sets the mode by name after it has closed the file.
    fn is_own_fresh_delivery(&self, caller: &Caller, node: &Node) -> bool {
        matches!(node, Node::File(place, name) if self.drafts.just_sent(place, name, caller, self.now()).is_some())
    }

    fn truncate(&mut self, caller: &Caller, node: &Node, handle: Option<HandleId>, size: u64) -> Reply<()> {
        match (handle.map(|id| self.handles.get(id)).transpose()?, node) {
            (Some(Handle::File(file)), _) => Ok(file.set_len(size)?),
            (Some(Handle::Word(_)), _) | (_, Node::View(ViewNode::Control(Control::Me))) => Ok(()),
            (Some(&Handle::Draft(id)), _) => self.resize_draft(caller, id, size),
            (_, &Node::Draft(id)) => {
                self.permit_draft(caller, "truncate", id)?;
                self.resize_draft(caller, id, size)
            }
            (Some(Handle::Untruncated(_)), Node::File(place, name)) if size == 0 => {
                let draft = self.start_draft(caller, place, name, Stage::Open { handles: 1 })?;
                *self.handles.get_mut(handle.unwrap_or_default())? = Handle::Draft(draft);
                Ok(())
            }
            _ => {
                self.permit(caller, "truncate", Op::Write, node)?;
                match node {
                    Node::File(place, name) if place.role(name) == Role::Task => {
                        Ok(self.open_task(place, name, false)?.set_len(size)?)
                    }
                    _ => Err(self.refuse(caller, "truncate", node, &Breach::PartialWrite)),
                }
            }
        }
    }

    pub(super) fn open_task(&self, place: &Place, name: &FileName, create: bool) -> Reply<Arc<File>> {
        let dir = self.store().dir(place)?.ok_or(STALE)?;
        // Asked first, so that a refused create makes no file.
        crate::descriptors::check_spare(&dir)?;
        let opened = dir.open_for_editing(name, create)?;
        Ok(Arc::new(opened.ok_or(if create { Fault(Errno::EXIST) } else { STALE })?.0))
    }

    /// Accepts and ignores an xattr wherever a mode may be set.
    pub fn setxattr(&mut self, caller: &Caller, ino: Ino) -> Reply<()> {
        self.permit(caller, "setxattr", Op::Touch, &self.node(ino)?)
    }

    /// Answers `access`, without logging anything.
    pub fn access(&mut self, caller: &Caller, ino: Ino, writes: bool, executes: bool) -> Reply<()> {
        let (node, stat) = (self.node(ino)?, self.getattr(caller, ino)?.stat);
        if executes && stat.mode & 0o111 == 0 {
            return Err(Fault(Errno::ACCESS));
        }
        let scratch = FileName::new(".draft")?;
        let ruling = match &node {
            _ if !writes => Ok(()),
            Node::Draft(id) if self.drafts.get(*id).is_some_and(|draft| draft.stage == Stage::Sent) => {
                Err(Breach::Edit)
            }
            Node::Folder(Place::Root | Place::Folder(_, Folder::Archive)) => {
                self.policy(caller).check(Op::Touch, &node)
            }
            Node::Folder(place) => self.policy(caller).check(Op::Create, &Node::File(place.clone(), scratch)),
            _ => self.policy(caller).check(Op::Write, &node),
        };
        ruling
            .map_err(|breach| Fault(if breach.rule_and_errno().1 == Errno::ROFS { Errno::ROFS } else { Errno::ACCESS }))
    }

    /// Where a link leads.
    pub fn readlink(&mut self, caller: &Caller, ino: Ino) -> Reply<FileName> {
        match self.content(caller, &self.node(ino)?)? {
            Some(Content::Link(target)) => Ok(target),
            _ => Err(STALE),
        }
    }
}
