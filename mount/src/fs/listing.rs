//! Listing folders.
//!
//! An entry's position is a hash of its name. So a listing that goes on from the kernel's cache, or
//! from a later snapshot, never skips or repeats an entry that stayed. Nor does one that goes on in the daemon of
//! another release, for as long as the hash is the same.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use smalltalk_store::{FileName, Kind, Place};
use xxhash_rust::xxh3::xxh3_64;

use super::attributes::Found;
use super::{Core, Request};
use crate::identity::Caller;
use crate::kernel_cache::{Cache, Entry, Handle, Listing};
use crate::model::{
    AT_TOP, Attributes, Caching, Desk, HandleId, Ino, Node, Opened, ROOT_INO, Shape, Stat, ViewNode, place_path,
};
use crate::slow::Attempt;
use crate::tree::{Slow, mailbox_at};
use crate::views::view;

/// `.` and `..` come first. Without them, the kernel would keep an empty folder empty for ever.
const DOTS: [&str; 2] = [".", ".."];
/// More entries than this take long to free.
pub(super) const MANY_ENTRIES: usize = 4096;

/// One entry of a listing.
#[derive(Debug)]
pub struct Listed<'a> {
    /// Its name.
    pub name: &'a std::ffi::OsStr,
    /// Where to go on from, after it.
    pub position: u64,
    /// Only the number and the shape are real unless attributes were asked for.
    pub attributes: Attributes,
}

/// An entry that still exists. With no `found`, the kernel learns only its shape.
struct Resolved<'a> {
    entry: &'a Entry,
    node: Node,
    shape: Shape,
    found: Option<Found>,
}

impl Core {
    fn bare(&self, ino: Ino, shape: Shape) -> Attributes {
        Attributes { ino, stat: Stat::made_up(shape, 0, self.started), lifetime: Duration::ZERO }
    }
}

impl Request<'_> {
    /// Opens a folder.
    pub fn opendir(self, caller: &Caller, ino: Ino) -> Attempt<Opened> {
        let node = self.node(ino)?;
        if self.cache.peek_at_cache(ino) != Cache::Valid {
            self.stat_inode(caller, ino, &node)?;
        }
        let core = self.commit();
        let is_valid = core.cache.cache(ino) == Cache::Valid;
        let is_large = matches!(node, Node::View(_)) || node.place().and_then(mailbox_at).is_some();
        let feeds_cache = is_large && core.is_cached(&node) && (is_valid || core.cache.restart_listing(ino));
        let handle = core.cache.open(ino, Handle::Folder(Listing { feeds_cache, ..Listing::default() }));
        Ok(Opened { handle, caching: if feeds_cache { Caching::Keep } else { Caching::Fresh }, needs_flush: false })
    }

    /// Offers the entries after `position` to `accept`, until that has no more room. With
    /// `with_attributes`, each one accepted counts as a lookup.
    pub fn readdir(
        self,
        caller: &Caller,
        handle: HandleId,
        position: u64,
        with_attributes: bool,
        mut accept: impl FnMut(Listed<'_>) -> bool,
    ) -> Attempt<()> {
        let ino = self.cache.ino_of(handle)?;
        let folder = self.node(ino)?;
        let (entries, changes) = self.entries(caller.desk(), handle, &folder, position == 0)?;
        let mut rest = entries[entries.partition_point(|entry| entry.position <= position)..].iter();
        let is_at_end = rest.len() == 0;
        // A short answer will do, but an empty one would end the listing. So only the first entry may defer or fail it.
        let mut next = self.resolve_next(caller, &folder, &mut rest, with_attributes)?;
        let is_current = self.is_current();
        let core = self.commit();
        if let Handle::Folder(listing) = core.cache.handle_mut(handle)? {
            listing.changes_listed = changes;
            let old = listing.entries.replace(entries.clone()).and_then(Arc::into_inner);
            if is_at_end && listing.is_outdated() {
                // The kernel is about to take these old entries for a whole listing.
                core.cache.invalidate_inode(ino);
            }
            old.filter(|old| old.len() > MANY_ENTRIES).into_iter().for_each(|old| core.pool.detach(|| drop(old)));
        }
        let dots = (1..).zip(DOTS).zip([ino, ROOT_INO]).skip(position.min(2) as usize);
        for ((position, name), ino) in dots {
            if !accept(Listed { name: name.as_ref(), position, attributes: core.bare(ino, Shape::Folder) }) {
                return Ok(());
            }
        }
        let mut files = Vec::new();
        while let Some(Resolved { entry, node, shape, found }) = next {
            let attributes = match found {
                Some(found) => core.announce(caller.desk(), node, found, is_current),
                None if with_attributes => {
                    let ino = core.cache.remember(caller.desk(), node);
                    core.bare(ino, shape)
                }
                None => core.bare(core.cache.number(caller.desk(), &node), shape),
            };
            if !accept(Listed { name: entry.name.as_os_str(), position: entry.position, attributes }) {
                if with_attributes {
                    core.cache.forget(attributes.ino, 1);
                }
                break;
            }
            files.extend((with_attributes && shape == Shape::File).then_some(attributes.ino));
            next = core
                .at_once(|request| request.resolve_next(caller, &folder, &mut rest, with_attributes))
                .unwrap_or(None);
        }
        core.cache.read_ahead.note_listed(files);
        Ok(())
    }

    /// What takes slow work is left for a `stat` to ask, since `ls` and `find` should not pay for it. Nor
    /// must one file that cannot be inspected end the listing.
    fn resolve_next<'a>(
        &self,
        caller: &Caller,
        folder: &Node,
        rest: &mut std::slice::Iter<'a, Entry>,
        with_attributes: bool,
    ) -> Attempt<Option<Resolved<'a>>> {
        for entry in rest {
            let Some((node, shape)) = self.listed_node(caller.desk(), folder, entry)? else { continue };
            match with_attributes.then(|| self.first_stat(caller, &node).ok()).flatten() {
                Some(None) => {}
                found => return Ok(Some(Resolved { entry, node, shape, found: found.flatten() })),
            }
        }
        Ok(None)
    }

    fn listed_node(&self, desk: Desk, folder: &Node, entry: &Entry) -> Attempt<Option<(Node, Shape)>> {
        let node = match folder {
            Node::Folder(place) if *place != Place::Root => Node::plain(place, &entry.name, entry.kind),
            _ if entry.kind == Kind::Special => None,
            _ => self.child(desk, folder, &entry.name)?,
        };
        Ok(node.map(|node| {
            let is_folder = if let Node::View(shown) = &node { shown.is_folder() } else { entry.kind == Kind::Folder };
            (node, if is_folder { Shape::Folder } else { Shape::File })
        }))
    }

    /// The entries, and how often the folder had changed when they were asked for.
    fn entries(
        &self,
        desk: Desk,
        handle: HandleId,
        folder: &Node,
        starts_over: bool,
    ) -> Attempt<(Arc<Vec<Entry>>, u64)> {
        let Handle::Folder(listing) = self.cache.handle(handle)? else { return Err(Errno::NOTDIR.into()) };
        if let Some(entries) = listing.entries.clone().filter(|_| !starts_over) {
            return Ok((entries, listing.changes_listed));
        }
        if let Some(listed) = self.notes().listing.finished(&()) {
            return Ok(listed?);
        }
        let lister = self.lister(desk, folder)?;
        let changes = listing.changes;
        self.notes().listing.get((), move || {
            let position = |name: &FileName| (xxh3_64(name.as_bytes()) >> 1).max(DOTS.len() as u64 + 1);
            let mut entries: Vec<_> =
                lister()?.into_iter().map(|(name, kind)| Entry { position: position(&name), name, kind }).collect();
            entries.sort_unstable_by_key(|entry| entry.position);
            Ok((Arc::new(entries), changes))
        })
    }

    fn lister(&self, desk: Desk, folder: &Node) -> Attempt<Slow<Vec<(FileName, Kind)>>> {
        Ok(match folder {
            Node::Folder(Place::Root) => {
                let store = self.tree.store.clone();
                let own = desk.map(ViewNode::of_desk).unwrap_or_default();
                Box::new(move || {
                    let agents = store.agent_folders()?.into_iter().map(|agent| place_path(&Place::Agent(agent)));
                    let names =
                        agents.chain(AT_TOP.iter().map(|(name, _)| name.into())).chain(own.iter().map(ViewNode::path));
                    names.map(|name| Ok((FileName::new(name)?, Kind::Folder))).collect()
                })
            }
            Node::Folder(place) => self.tree.lister(place),
            Node::Foreign(place, names) => {
                let dir = self.foreign_parent(place, names)?.map_or(Ok(None), |(parent, name)| parent.child(name))?;
                Box::new(|| dir.map_or(Ok(Vec::new()), |dir| dir.entries()))
            }
            Node::View(shown) => {
                let names = view(shown).entries(&self.sources());
                Box::new(|| Ok(names()?.into_iter().map(|name| (name, Kind::File)).collect()))
            }
            _ => Box::new(|| Ok(Vec::new())),
        })
    }
}
