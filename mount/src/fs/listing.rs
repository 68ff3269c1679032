//! Listing folders.
//!
//! An entry's position is a hash of its name. So a listing that goes on from the kernel's cache, or
//! from a later snapshot, never skips or repeats an entry that stayed.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::quality::FixedState;
use rustix::io::Errno;
use smalltalk_store::{FileName, Kind, Place};

use super::Core;
use crate::identity::Caller;
use crate::jobs::DEFERRED;
use crate::kernel_cache::{Cache, Entry, Handle, Listing};
use crate::model::{
    AT_TOP, Attributes, Caching, Desk, Fault, HandleId, Ino, Node, Opened, ROOT_INO, Reply, Shape, Stat, ViewNode,
    place_path,
};
use crate::tree::{Slow, mailbox_at};
use crate::views::view;

/// `.` and `..` come first. Without them, the kernel would keep an empty folder empty for ever.
const DOTS: [&str; 2] = [".", ".."];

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

impl Core {
    /// Opens a folder.
    pub fn opendir(&mut self, caller: &Caller, ino: Ino) -> Reply<Opened> {
        let node = self.node(ino)?;
        let is_valid = self.cache.cache(ino) == Cache::Valid;
        if !is_valid {
            self.getattr(caller, ino)?;
        }
        let is_large = matches!(node, Node::View(_)) || node.place().and_then(mailbox_at).is_some();
        let feeds_cache = is_large && self.is_cached(&node) && (is_valid || self.cache.restart_listing(ino));
        let handle = self.cache.open(ino, Handle::Folder(Listing { feeds_cache, ..Listing::default() }));
        Ok(Opened { handle, caching: if feeds_cache { Caching::Keep } else { Caching::Fresh }, needs_flush: false })
    }

    /// Offers the entries after `position` to `accept`, until that has no more room. With
    /// `with_attributes`, each one accepted counts as a lookup.
    pub fn readdir(
        &mut self,
        caller: &Caller,
        handle: HandleId,
        position: u64,
        with_attributes: bool,
        mut accept: impl FnMut(Listed<'_>) -> bool,
    ) -> Reply<()> {
        let ino = self.cache.ino_of(handle)?;
        let folder = self.node(ino)?;
        let entries = self.entries(caller.desk(), handle, &folder, position == 0)?;
        let rest = &entries[entries.partition_point(|entry| entry.position <= position)..];
        if rest.is_empty() && self.listing(handle)?.is_outdated {
            // The kernel is about to take these old entries for a whole listing.
            self.cache.invalidate_inode(ino);
        }
        let dots = (1..).zip(DOTS).zip([ino, ROOT_INO]).skip(position.min(2) as usize);
        for ((position, name), ino) in dots {
            if !accept(Listed { name: name.as_ref(), position, attributes: self.bare(ino, Shape::Folder) }) {
                return Ok(());
            }
        }
        let (mut files, mut is_begun) = (Vec::new(), position < 2);
        for entry in rest {
            let (node, shape) = match self.listed_node(caller.desk(), &folder, entry) {
                // A short answer will do, but an empty one would end the listing.
                Err(DEFERRED) if is_begun => break,
                Ok(None) => continue,
                Ok(Some(listed)) => listed,
                Err(fault) => return Err(fault),
            };
            let attributes = match with_attributes {
                true => self.listed_attributes(caller, node, shape),
                false => Some(self.bare(self.cache.number(caller.desk(), &node), shape)),
            };
            let Some(attributes) = attributes else { continue };
            if !accept(Listed { name: entry.name.as_os_str(), position: entry.position, attributes }) {
                if with_attributes {
                    self.cache.forget(attributes.ino, 1);
                }
                break;
            }
            is_begun = true;
            files.extend((with_attributes && shape == Shape::File).then_some(attributes.ino));
        }
        self.cache.read_ahead.note_listed(files);
        Ok(())
    }

    fn bare(&self, ino: Ino, shape: Shape) -> Attributes {
        Attributes { ino, stat: Stat::made_up(shape, 0, self.started), lifetime: Duration::ZERO }
    }

    /// What takes a job is left for a `stat` to ask, since `ls` and `find` should not pay for it. Nor
    /// must one file that cannot be inspected end the listing.
    fn listed_attributes(&mut self, caller: &Caller, node: Node, shape: Shape) -> Option<Attributes> {
        let request = self.jobs.switch(None);
        let attributes = match self.first_stat(caller, &node) {
            Ok(found) => found.map(|found| self.announce(caller.desk(), node, found)),
            Err(_) => Some(self.cache.remember(caller.desk(), node)).map(|ino| self.bare(ino, shape)),
        };
        self.jobs.switch(request);
        attributes
    }

    fn listing(&mut self, handle: HandleId) -> Reply<&mut Listing> {
        if let Handle::Folder(listing) = self.cache.handle_mut(handle)? {
            Ok(listing)
        } else {
            Err(Fault(Errno::NOTDIR))
        }
    }

    fn listed_node(&self, desk: Desk, folder: &Node, entry: &Entry) -> Reply<Option<(Node, Shape)>> {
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

    fn entries(&mut self, desk: Desk, handle: HandleId, folder: &Node, starts_over: bool) -> Reply<Arc<Vec<Entry>>> {
        const JOB: &str = "list";
        if let Some(entries) = self.listing(handle)?.entries.clone().filter(|_| !starts_over) {
            return Ok(entries);
        }
        let entries = match self.jobs.finished(JOB) {
            Some(entries) => entries,
            None => {
                let (lister, old) = (self.lister(desk, folder)?, self.listing(handle)?.entries.take());
                self.listing(handle)?.is_outdated = false;
                self.jobs.run(JOB, move || {
                    drop(old);
                    let position = |name: &FileName| {
                        (FixedState::default().hash_one(name.as_bytes()) >> 1).max(DOTS.len() as u64 + 1)
                    };
                    let mut entries: Vec<_> = lister()?
                        .into_iter()
                        .map(|(name, kind)| Entry { position: position(&name), name, kind })
                        .collect();
                    entries.sort_unstable_by_key(|entry| entry.position);
                    Ok(Arc::new(entries))
                })
            }
        };
        Ok(self.listing(handle)?.entries.insert(entries?).clone())
    }

    fn lister(&self, desk: Desk, folder: &Node) -> Reply<Slow<Vec<(FileName, Kind)>>> {
        Ok(match folder {
            Node::Folder(Place::Root) => {
                let (store, own) = (self.tree.store.clone(), desk.map(ViewNode::of_desk).unwrap_or_default());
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
