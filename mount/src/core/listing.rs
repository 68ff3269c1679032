//! Listing folders.
//!
//! An entry's position is a hash of its name. So a listing that goes on from the kernel's cache, or
//! from a later snapshot, never skips or repeats an entry that stayed.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;
use rustix::io::Errno;
use smalltalk_store::{FileName, Folder, Kind, Mailbox, Place};

use super::attributes::{Attributes, Shape, Stat};
use super::handles::{Handle, HandleId};
use super::opening::{Caching, Opened};
use super::{Core, Fault, Reply};
use crate::caller::Caller;
use crate::inodes::{Cache, ROOT_INO};
use crate::node::{Node, agent_shown_as, place_path};
use crate::views::{self, Threads, ViewNode};
use crate::world::Ino;

/// `.` and `..` come first. Without them, the kernel would keep an empty folder empty for ever.
const DOTS: [&str; 2] = [".", ".."];

pub(super) struct Listing {
    /// Taken at the first read, in order of position.
    entries: Option<Vec<Entry>>,
    feeds_cache: bool,
    /// Whether the folder has changed since it was opened.
    is_outdated: bool,
}

struct Entry {
    position: u64,
    name: FileName,
    kind: Kind,
}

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
        let cache = self.inodes.get(ino).map(|inode| inode.cache);
        if cache != Some(Cache::Valid) {
            self.getattr(caller, ino)?;
        }
        // A reader with an old snapshot would go on filling the cache from it.
        let is_tainted = cache != Some(Cache::Valid)
            && self
                .handles
                .on(ino)
                .any(|handle| matches!(handle, Handle::Folder(listing) if listing.feeds_cache && listing.is_outdated));
        let is_large = matches!(node, Node::View(_) | Node::Folder(Place::Folder(_, Folder::Inbox | Folder::Archive)));
        let feeds_cache = is_large && self.is_cached(&node) && !is_tainted;
        if let Some(inode) = self.inodes.get_mut(ino).filter(|inode| feeds_cache && inode.cache != Cache::Valid) {
            inode.cache = Cache::Valid;
            self.kernel.iter().for_each(|kernel| kernel.forget_listing(ino));
        }
        let handle = self.add_handle(ino, Handle::Folder(Listing { entries: None, feeds_cache, is_outdated: false }));
        Ok(Opened { handle, caching: if feeds_cache { Caching::Keep } else { Caching::Fresh }, needs_flush: false })
    }

    pub(super) fn outdate_listings(&mut self, ino: Ino) {
        for handle in self.handles.on(ino) {
            if let Handle::Folder(listing) = handle {
                listing.is_outdated = true;
            }
        }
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
        let ino = self.handles.ino(handle)?;
        let folder = self.node(ino)?;
        let entries = match self.listing(handle)?.entries.take() {
            Some(entries) if position != 0 => entries,
            _ => self.snapshot(&folder)?,
        };
        let started = self.started;
        let bare = |ino, shape| Attributes { ino, stat: Stat::made_up(shape, 0, started), lifetime: Duration::ZERO };
        let mut dots = (1..).zip(DOTS).zip([ino, ROOT_INO]).skip(position.min(2) as usize);
        let has_room = dots.all(|((position, name), ino)| {
            accept(Listed { name: name.as_ref(), position, attributes: bare(ino, Shape::Folder) })
        });

        let mut files = Vec::new();
        for entry in
            entries[entries.partition_point(|entry| entry.position <= position)..].iter().take_while(|_| has_room)
        {
            let Some((node, shape)) = self.listed_node(&folder, entry) else { continue };
            // Its size is known only once it is made, which `ls` and `find` should not pay for.
            let is_put_off = matches!(node, Node::View(ViewNode::Threads(Threads::Transcript(_))))
                && self.inodes.find(&node).is_none();
            let attributes = match (with_attributes && !is_put_off).then(|| self.first_stat(caller, &node)) {
                None if with_attributes => bare(self.inodes.remember(node), shape),
                None => bare(self.inodes.number(&node), shape),
                Some(Ok(Some(stat))) => self.announce(node, stat),
                Some(Ok(None)) => continue,
                // One file that cannot be inspected must not end the listing.
                Some(Err(_)) => bare(self.inodes.remember(node), shape),
            };
            if !accept(Listed { name: entry.name.as_os_str(), position: entry.position, attributes }) {
                if with_attributes {
                    self.inodes.forget(attributes.ino, 1);
                }
                break;
            }
            files.extend((with_attributes && shape == Shape::File).then_some(attributes.ino));
        }
        self.read_ahead.note_listed(files);
        self.listing(handle)?.entries = Some(entries);
        Ok(())
    }

    fn listing(&mut self, handle: HandleId) -> Reply<&mut Listing> {
        match self.handles.get_mut(handle)? {
            Handle::Folder(listing) => Ok(listing),
            _ => Err(Fault(Errno::NOTDIR)),
        }
    }

    fn listed_node(&mut self, folder: &Node, entry: &Entry) -> Option<(Node, Shape)> {
        let name = &entry.name;
        let node = match folder {
            Node::Folder(Place::Root) => views::top(name)
                .cloned()
                .map(Node::View)
                .or_else(|| Some(Node::Folder(Place::Agent(agent_shown_as(name)?))))?,
            Node::Folder(place) => Node::plain(place, name, entry.kind)?,
            Node::Foreign(place, names) if entry.kind != Kind::Special => {
                Node::Foreign(place.clone(), [&names[..], std::slice::from_ref(name)].concat())
            }
            Node::View(view) => Node::View(view.child(name, &mut self.sources)?),
            _ => return None,
        };
        let is_folder = if let Node::View(view) = &node { view.is_folder() } else { entry.kind == Kind::Folder };
        Some((node, if is_folder { Shape::Folder } else { Shape::File }))
    }

    fn snapshot(&mut self, folder: &Node) -> Reply<Vec<Entry>> {
        let names = match folder {
            Node::Folder(Place::Root) => {
                let agents = self.store().agent_folders()?.into_iter().map(|agent| place_path(&Place::Agent(agent)));
                let names = agents.chain(views::TOP.iter().map(|(name, _)| name.into()));
                names.map(|name| Ok((FileName::new(name)?, Kind::Folder))).collect::<Reply<_>>()?
            }
            Node::Folder(place) => self.plain_entries(place)?,
            Node::Foreign(place, names) => {
                let dir = self.foreign_parent(place, names)?.map_or(Ok(None), |(parent, name)| parent.child(name))?;
                dir.map_or(Ok(Vec::new()), |dir| dir.entries())?
            }
            Node::View(view) => view.entries(&mut self.sources)?.into_iter().map(|name| (name, Kind::File)).collect(),
            _ => Vec::new(),
        };
        let position =
            |name: &FileName| (FixedState::default().hash_one(name.as_bytes()) >> 1).max(DOTS.len() as u64 + 1);
        let mut entries: Vec<_> =
            names.into_iter().map(|(name, kind)| Entry { position: position(&name), name, kind }).collect();
        entries.sort_unstable_by_key(|entry| entry.position);
        Ok(entries)
    }

    fn plain_entries(&mut self, place: &Place) -> Reply<Vec<(FileName, Kind)>> {
        let (Some(agent), Some(mailbox)) = (place.agent(), place.folder().and_then(Folder::mailbox)) else {
            let mut entries = self.store().dir(place)?.map_or(Ok(Vec::new()), |dir| dir.entries())?;
            if matches!(place, Place::Agent(_)) {
                let mailboxes = Mailbox::BOTH.map(|mailbox| mailbox.folder().name());
                entries.retain(|(name, _)| !mailboxes.contains(name));
                entries.extend(mailboxes.map(|name| (name, Kind::Folder)));
            }
            return Ok(entries);
        };
        let mailboxes = self.sources.inboxes.mailrooms.open(agent)?;
        let listing = mailboxes.list(mailbox)?;
        for name in &listing.redundant {
            self.sweep(&mailboxes, mailbox, name);
        }
        let mail = listing.messages.into_iter().chain(listing.attachments).map(|name| (name, Kind::File));
        Ok(mail.chain(listing.others).collect())
    }
}
