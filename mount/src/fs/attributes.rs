//! `stat`, `chmod`, `truncate`, `access` and the like.

use std::fs::{FileTimes, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use smalltalk_store::text::shell_path;
use smalltalk_store::{Dir, FileName, Folder, Kind, Mailbox, Meta, Place, Role};

use super::{Access, Core, Request};
use crate::identity::Caller;
use crate::kernel_cache::Handle;
use crate::model::{
    AT_TOP, Address, Attributes, Contents, Control, Desk, HandleId, Held, InGroup, Ino, Node, Reply, STALE, Shape,
    Stat, ViewNode,
};
use crate::rules::{Breach, Op};
use crate::slow::Attempt;
use crate::views::{Content, view};

/// How long the kernel keeps what `changes` will tell it to forget.
const LONG: Duration = Duration::from_secs(3600);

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

/// What a node is now.
#[derive(Clone, Copy)]
pub(super) enum Found {
    Plain(Meta),
    MadeUp(Stat),
}

impl From<Found> for Stat {
    fn from(found: Found) -> Self {
        match found {
            Found::Plain(meta) => meta.into(),
            Found::MadeUp(stat) => stat,
        }
    }
}

impl Core {
    /// Whether the kernel may keep a node, because we hear of every change to it.
    pub(super) fn is_cached(&self, node: &Node) -> bool {
        !self.tree.watcher().is_polling()
            && match node {
                Node::Folder(_) | Node::Placeholder(_) => true,
                Node::View(shown) => view(shown).upkeep().is_some(),
                _ => node.role().is_some_and(Role::is_immutable),
            }
    }

    pub(super) fn attributes(&self, ino: Ino, node: &Node, found: Found, is_current: bool) -> Attributes {
        let is_fixed =
            matches!(node, Node::View(shown) if shown.is_folder() && AT_TOP.iter().any(|(_, top)| top == shown));
        let is_kept = is_fixed || self.is_cached(node) && is_current;
        Attributes { ino, stat: found.into(), lifetime: if is_kept { LONG } else { Duration::ZERO } }
    }

    /// A desk exists for as long as its agent does.
    pub(super) fn stat_folder(&self, desk: Desk, place: &Place) -> Reply<Option<Found>> {
        if let (Some(agent), Place::Root) = (desk, place)
            && self.tree.store.dir(&Place::Agent(agent.clone()))?.is_none()
        {
            return Ok(None);
        }
        match (self.tree.store.dir(place)?, place) {
            (Some(dir), _) => Ok(Some(Found::Plain(dir.meta()?))),
            (None, Place::Root) => Ok(Some(Found::MadeUp(Stat::made_up(Shape::Folder, 0, self.started)))),
            (None, Place::Folder(agent, Folder::Inbox | Folder::Archive)) => {
                self.stat_folder(None, &Place::Agent(agent.clone()))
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
        Ok(folders.iter().try_fold(self.tree.store.dir(place)?, descend)?.map(|dir| (dir, last)))
    }

    /// Whether an inode must stay with a file that it has open, though its name now stands for `found`.
    pub(super) fn was_replaced(&mut self, ino: Ino, node: &Node, found: &Found) -> bool {
        matches!(found, Found::Plain(meta) if !self.is_cached(node) && self.cache.file_replaced_by(ino, meta).is_some())
    }

    /// What an inode shows once its name stands for nothing, or for something else.
    fn stat_as_opened(&self, caller: &Caller, ino: Ino, node: &Node) -> Reply<Stat> {
        // Whoever does not have it open came by a name that the kernel kept.
        if matches!(node, Node::Gone) && self.cache.is_open(ino) && !caller.may_have_open(ino) {
            return Err(STALE);
        }
        // A file that is gone still answers those who have it open, and a text has the size that they will read.
        let time = if self.is_made_at_open(ino, node) { self.clock.wall() } else { self.started };
        let made_up = |size| Some(Stat::made_up(Shape::File, size, time));
        let stats = self.cache.handles_on(ino).filter_map(|handle| match handle {
            Handle::File(file) | Handle::Bytes(Contents::File(file)) => Meta::of(&**file).ok().map(Stat::from),
            Handle::Bytes(Contents::Memory(bytes)) => made_up(bytes.len() as u64),
            Handle::Cached(_, size) => made_up(*size),
            Handle::Folder(_) => Some(Stat::made_up(Shape::Folder, 0, self.started)),
            _ => made_up(0),
        });
        stats.max_by_key(|stat| stat.size).ok_or(STALE)
    }

    fn is_made_at_open(&self, ino: Ino, node: &Node) -> bool {
        matches!(node, Node::View(shown) if view(shown).is_made_at_open()) && self.cache.is_open(ino)
    }
}

impl<'a> Request<'a> {
    /// `None` if the node does not exist now.
    pub(super) fn stat(&self, caller: &Caller, node: &Node) -> Attempt<Option<Found>> {
        let made_up = |shape, size, time| Some(Found::MadeUp(Stat::made_up(shape, size, time)));
        let content = match node {
            Node::Folder(place) => return Ok(self.stat_folder(caller.desk(), place)?),
            Node::Foreign(place, names) => {
                let Some((dir, name)) = self.foreign_parent(place, names)? else { return Ok(None) };
                return Ok(dir.stat(name)?.filter(|meta| meta.kind != Kind::Special).map(Found::Plain));
            }
            Node::Group(_, InGroup::File(_)) => return Ok(None),
            Node::Group(group, _) => {
                self.tree.store.first_unknown(&group.members())?.is_none().then_some(Content::Folder)
            }
            Node::Placeholder(name) => return Ok(self.placeholders.stat(caller.desk(), name).map(Found::MadeUp)),
            Node::Draft(id) => {
                return Ok(self.drafts.outline(*id).and_then(|draft| made_up(Shape::File, draft.size, draft.modified)));
            }
            _ => self.content(caller, node)?,
        };
        Ok(match content {
            None => None,
            Some(Content::Plain(place, name)) => {
                self.tree.stat(&place, &name)?.filter(|meta| meta.kind == Kind::File).map(Found::Plain)
            }
            Some(Content::Folder) => {
                let own = if let Node::View(shown) = node { view(shown).modified(&self.sources())? } else { None };
                made_up(Shape::Folder, 0, own.unwrap_or(self.started))
            }
            Some(Content::Link(target)) => made_up(Shape::Link, target.as_bytes().len() as u64, self.started),
            Some(Content::Text(text)) => made_up(Shape::File, text.len() as u64, self.clock.wall()),
            Some(Content::Draft(_, size)) => made_up(Shape::File, size, self.clock.wall()),
            Some(Content::Local(paths)) => {
                let metas: Vec<_> = paths.iter().filter_map(|path| path.metadata().ok()).collect();
                let modified = metas.last().and_then(|meta| meta.modified().ok()).unwrap_or(self.started);
                made_up(Shape::File, metas.iter().map(|meta| meta.len()).sum(), modified)
            }
        })
    }

    /// What a file of the plain tree or a node of a view holds.
    pub(super) fn content(&self, caller: &Caller, node: &Node) -> Attempt<Option<Content>> {
        Ok(match node {
            Node::File(place, name) => Some(Content::Plain(place.clone(), name.clone())),
            Node::Swept(agent, name) => Some(Content::Plain(Place::mailbox(agent, Mailbox::Archive), name.clone())),
            Node::Placeholder(_) => Some(Content::Text(Default::default())),
            Node::View(shown) => view(shown).content(&self.sources(), caller)?,
            _ => None,
        })
    }

    /// What an inode's node is now, if that is still what the inode shows.
    fn find_inode(&self, caller: &Caller, ino: Ino, node: &Node) -> Attempt<Option<Found>> {
        let found = if self.is_made_at_open(ino, node) { None } else { self.stat(caller, node)? };
        Ok(match (found, node) {
            (Some(Found::Plain(meta)), Node::File(place, name))
                if self.tree.is_redundant(self.findings(), place, name, &meta, false)? =>
            {
                None
            }
            _ => found,
        })
    }

    /// Fails if the inode is neither there nor open.
    pub(super) fn stat_inode(&self, caller: &Caller, ino: Ino, node: &Node) -> Attempt<Stat> {
        let found = self.find_inode(caller, ino, node)?;
        Ok(found.map_or_else(|| self.stat_as_opened(caller, ino, node), |found| Ok(found.into()))?)
    }

    /// An inode's attributes.
    pub fn getattr(self, caller: &Caller, ino: Ino) -> Attempt<Attributes> {
        let node = self.node(ino)?;
        let found = self.find_inode(caller, ino, &node)?;
        let is_current = self.is_current();
        let core = self.commit();
        Ok(match found.filter(|found| !core.was_replaced(ino, &node, found)) {
            Some(found) => core.attributes(ino, &node, found, is_current),
            None => Attributes { ino, stat: core.stat_as_opened(caller, ino, &node)?, lifetime: Duration::ZERO },
        })
    }

    /// Changes an inode's size, mode or times, or pretends to where they mean nothing.
    pub fn setattr(self, caller: &Caller, ino: Ino, handle: Option<HandleId>, changes: Changes) -> Attempt<Attributes> {
        let node = self.node(ino)?;
        // `install` sets the mode by name after it has closed the file.
        let was_just_sent =
            || Address::of(caller.desk(), &node).is_some_and(|at| self.drafts.has_just_sent(caller, &at));
        if changes.size.is_none() && !was_just_sent() {
            self.permit(caller, "setattr", Op::Touch, &node)?;
        }
        let is_touch = changes.modified.is_some();
        let modified = changes.modified.map(|time| self.unused_time(&node, time)).transpose()?;
        let core = match (changes.size, &node, node.role()) {
            (Some(size), ..) => self.truncate(caller, &node, handle, size)?,
            (_, _, Some(Role::Task)) => self.commit(),
            (_, Node::File(Place::Agent(agent), _), Some(Role::Status))
                if is_touch && self.tree.store.status_file(agent)?.is_some() =>
            {
                self.tree.store.refresh_status(agent)?;
                self.commit()
            }
            (_, Node::View(ViewNode::Held(held)), _) if is_touch && held.item().is_some() => {
                self.change_hold(caller, "setattr", held, true)?
            }
            _ => return self.getattr(caller, ino),
        };
        if let (Node::File(place, name), Some(Role::Task)) = (&node, node.role()) {
            let (file, _) = core.tree.store.dir(place)?.ok_or(STALE)?.open_file(name)?.ok_or(STALE)?;
            changes.mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode & 0o777)))?;
            modified.map_or(Ok(()), |time| file.set_times(FileTimes::new().set_modified(time)))?;
        }
        Ok(core.at_once(|request| request.getattr(caller, ino))?)
    }

    /// What `cp -p` brings back through the mount is meant, so it must not pass for a version that was replaced.
    fn unused_time(&self, node: &Node, time: SystemTime) -> Attempt<SystemTime> {
        match (node.clone(), node.role()) {
            (Node::File(place, name), Some(Role::Task)) if self.tree.store.is_marked() => {
                let store = self.tree.store.clone();
                self.notes().unused_time.get((), move || Ok(store.unused_time(&place, &name, time)?))
            }
            _ => Ok(time),
        }
    }

    fn truncate(self, caller: &Caller, node: &Node, handle: Option<HandleId>, size: u64) -> Attempt<&'a mut Core> {
        const CALL: &str = "truncate";
        match (handle.map(|id| self.cache.handle(id).map(|handle| (id, handle))).transpose()?, node) {
            (_, Node::Placeholder(_)) if size > 0 => return self.refuse(caller, CALL, node, &Breach::Layout),
            (Some((_, Handle::File(file))), _) => file.set_len(size)?,
            (Some((_, Handle::Word(_))), _)
            | (_, Node::Placeholder(_) | Node::View(ViewNode::Control(Control::Me))) => {}
            (Some((_, &Handle::Draft(id))), _) => {
                let core = self.commit();
                return Ok(core.drafts.resize(caller, id, size).map(|()| core)?);
            }
            (Some((_, Handle::Refused(_, fault))), _) => return Err(fault.clone().into()),
            (Some((handle, Handle::Untruncated(_))), _) => {
                let (core, id) = self.begin_replacing(caller, CALL, handle, size == 0)?;
                return Ok(core.drafts.resize(caller, id, 0).map(|()| core)?);
            }
            (_, &Node::Draft(id)) => {
                let core = self.commit();
                return Ok(core.drafts.resize_by_name(caller, id, size).map(|()| core)?);
            }
            _ => {
                self.permit(caller, CALL, Op::Write, node)?;
                let (Node::File(place, name), Some(Role::Task)) = (node, node.role()) else {
                    return self.refuse(caller, CALL, node, &Breach::PartialWrite);
                };
                self.open_task(place, name, false)?.set_len(size)?;
            }
        }
        Ok(self.commit())
    }

    /// Accepts and ignores an xattr wherever a mode may be set.
    pub(crate) fn setxattr(self, caller: &Caller, ino: Ino) -> Attempt<()> {
        self.permit(caller, "setxattr", Op::Touch, &self.node(ino)?)
    }

    /// Answers `access`, without logging anything. Some programs give up on its word alone, so a desk is told why.
    pub(crate) fn access(self, caller: &Caller, ino: Ino, reads: bool, writes: bool, executes: bool) -> Attempt<()> {
        if reads || writes || executes {
            self.admit(caller, ino, if reads || writes { Access::Open } else { Access::Enter })?;
        }
        let node = self.node(ino)?;
        let stat = self.stat_inode(caller, ino, &node)?;
        if executes && stat.mode & 0o111 == 0 {
            return Err(Errno::ACCESS.into());
        }
        let check = |op, node: &Node| self.reporter.rules(caller).check(op, node);
        let ruling = match &node {
            // A prompt would block an agent. The call that follows is judged, and explained if it is refused.
            _ if !writes || caller.prompts_if_unwritable() => Ok(()),
            Node::Draft(id) if self.drafts.outline(*id).is_some_and(|draft| draft.is_sent) => Err(Breach::Edit),
            Node::Folder(Place::Root | Place::Folder(_, Folder::Archive)) => check(Op::Touch, &node),
            Node::Folder(place) => check(Op::Create, &Node::file(place, &FileName::new(".draft")?)).and_then(|()| {
                self.tree.store.check_writable(place).map_err(|error| Breach::Unwritable(error.errno()))
            }),
            Node::Group(..) => check(Op::Touch, &node),
            Node::View(ViewNode::Held(Held::Locks)) => check(Op::MakeFolder, &node),
            _ => check(Op::Write, &node),
        };
        if let (Err(breach), Some(_)) = (&ruling, caller.desk()) {
            let by = caller.actor();
            let node = self.as_typed(node);
            let headline = format!("{} cannot be written", shell_path(node.path()));
            self.reporter.remark(&by, Some((&headline, &self.hint(caller, &node, breach)?)));
        }
        ruling
            .map_err(|breach| if breach.rule_and_errno().1 == Errno::ROFS { Errno::ROFS } else { Errno::ACCESS }.into())
    }

    /// Where a link leads.
    pub(crate) fn readlink(self, caller: &Caller, ino: Ino) -> Attempt<FileName> {
        match self.content(caller, &self.node(ino)?)? {
            Some(Content::Link(target)) => Ok(target),
            _ => Err(STALE.into()),
        }
    }
}
