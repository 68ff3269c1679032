//! `write`, `flush` and `fsync`, by the kind of handle.

use std::fs::File;
use std::io::IoSlice;
use std::os::unix::fs::FileExt;

use rustix::io::{Errno, ReadWriteFlags, pwritev2};
use smalltalk_store::holds::Parting;

use super::{Core, Request};
use crate::drafts::Origin;
use crate::identity::Caller;
use crate::kernel_cache::{Handle, Word};
use crate::model::{Address, Contents, DraftId, HandleId, Held, Ino, Node, Reply, ViewNode};
use crate::rules::Breach;
use crate::slow::{Attempt, unless_deferred};

impl<'a> Request<'a> {
    /// Writes all of `bytes` at `offset`, or with `None` at the end.
    pub fn write(self, caller: &Caller, handle: HandleId, offset: Option<u64>, bytes: &[u8]) -> Attempt<()> {
        if let Some(list) = self.list_behind(handle).filter(|_| !self.drafts.has_ended()) {
            return self.write_list(caller, handle, &list, offset, bytes);
        }
        let (core, draft) = match (self.cache.handle(handle)?, offset) {
            _ if self.drafts.has_ended() => return Err(Errno::NOTCONN.into()),
            (Handle::File(file), Some(offset)) => return Ok(file.write_all_at(bytes, offset)?),
            (Handle::File(file), None) => return Ok(append(file, bytes)?),
            (Handle::Word(Word { node: Node::View(ViewNode::Held(Held::Repository(name))), .. }), _) => {
                let name = name.clone();
                return self.place_lock(caller, &name, bytes);
            }
            (Handle::Word(word), _) => {
                let word = word.clone();
                return self.write_word(caller, handle, word, bytes);
            }
            (Handle::Session(session), _) => {
                return self.end_session(handle, session, Parting::of_word(bytes).ok_or(Errno::INVAL)?);
            }
            (&Handle::Draft(id), _) => {
                let resolution = self.resolve(self.drafts.awaiting_once_written(caller, id, offset, bytes)?)?;
                (self.commit_with(id, resolution), id)
            }
            (Handle::Untruncated(_), _) => self.begin_replacing(caller, "write", handle, offset == Some(0))?,
            (Handle::Refused(_, fault), _) => return Err(fault.clone().into()),
            _ => return Err(Errno::BADF.into()),
        };
        Ok(core.drafts.write(caller, draft, offset, bytes)?)
    }

    /// Starts the draft of a file that is replaced whole and was opened with no truncation. Some tools
    /// write the new text over the old, and only then cut the file to its length.
    pub(super) fn begin_replacing(
        self,
        caller: &Caller,
        call: &str,
        handle: HandleId,
        is_from_start: bool,
    ) -> Attempt<(&'a mut Core, DraftId)> {
        let Handle::Untruncated(node @ Node::File(place, name)) = self.cache.handle(handle)? else {
            return Err(Errno::BADF.into());
        };
        let address = Address::new(caller.desk(), place, name);
        let planned = unless_deferred(match self.tree.stat(place, name) {
            Ok(old) if is_from_start => {
                self.target(caller, "open", &address).map(|target| (target, old.map_or(0, |old| old.size)))
            }
            Ok(_) => self.refuse(caller, call, node, &Breach::PartialWrite),
            Err(error) => Err(error.into()),
        })?;
        let core = self.commit();
        let started =
            planned.and_then(|(target, size)| core.drafts.start(caller, &address, target, Origin::Overwriting(size)));
        *core.cache.handle_mut(handle)? =
            started.clone().map_or_else(|fault| Handle::Refused(address.node(), fault), Handle::Draft);
        Ok((core, started?))
    }

    /// One `close` of a descriptor, which need not be the last.
    pub fn flush(self, caller: &Caller, handle: HandleId) -> Attempt<()> {
        match self.cache.handle(handle)? {
            &Handle::Draft(id) => match self.drafts.queue_list(id) {
                Some(list) => self.flush_list(caller, id, &list),
                None => {
                    let resolution = self.resolve(self.drafts.awaiting_once_closed(id)?)?;
                    Ok(self.commit_with(id, resolution).drafts.flush(caller, id)?)
                }
            },
            Handle::Word(word) => Ok(self.flush_word(caller, word)?),
            _ => Ok(()),
        }
    }

    pub(crate) fn fsync(self, handle: HandleId) -> Attempt<()> {
        let contents = match self.cache.handle(handle)? {
            Handle::Session(session) => return self.end_session(handle, session, Parting::Crashed),
            Handle::File(file) => Some(Contents::File(file.clone())),
            Handle::Draft(id) => self.drafts.outline(*id).map(|draft| draft.contents),
            _ => None,
        };
        let Some(Contents::File(file)) = contents.filter(|_| self.tree.store.is_durable()) else { return Ok(()) };
        self.notes().synced.get((), move || Ok(file.sync_data()?))
    }

    pub(crate) fn fsyncdir(self, ino: Ino) -> Attempt<()> {
        let store = self.tree.store.clone();
        let Some(place) = self.cache.node(ino).ok().and_then(Node::place).filter(|_| store.is_durable()).cloned()
        else {
            return Ok(());
        };
        self.notes().synced.get((), move || Ok(store.dir(&place)?.map_or(Ok(()), |dir| dir.sync())?))
    }
}

/// The filesystem finds the end and writes there in one step, so no other writer's bytes are overwritten.
fn append(file: &File, mut bytes: &[u8]) -> Reply<()> {
    while !bytes.is_empty() {
        bytes = &bytes[pwritev2(file, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND)?..];
    }
    Ok(())
}
