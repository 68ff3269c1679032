//! `write`, `flush` and `fsync`, by the kind of handle.

use std::fs::File;
use std::io::IoSlice;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::io::{Errno, ReadWriteFlags, pwritev2};

use super::Core;
use super::holds::end_session;
use crate::drafts::Origin;
use crate::identity::Caller;
use crate::kernel_cache::Handle;
use crate::model::{Contents, DraftId, Fault, HandleId, Ino, Node, Reply};
use crate::rules::Breach;

impl Core {
    /// Writes all of `bytes` at `offset`, or with `None` at the end.
    pub fn write(&mut self, caller: &Caller, handle: HandleId, offset: Option<u64>, bytes: &[u8]) -> Reply<()> {
        match (self.cache.handle(handle)?, offset) {
            _ if self.drafts.has_ended() => Err(Fault(Errno::NOTCONN)),
            (Handle::File(file), Some(offset)) => Ok(file.write_all_at(bytes, offset)?),
            (Handle::File(file), None) => append(file, bytes),
            (Handle::Draft(id), _) => self.drafts.write(caller, *id, offset, bytes),
            (Handle::Word(word), _) => self.write_word(caller, handle, word.clone(), bytes),
            (Handle::Untruncated(_), _) => {
                let id = self.begin_replacing(caller, "write", handle, offset == Some(0))?;
                self.drafts.write(caller, id, offset, bytes)
            }
            (Handle::Refused(_, fault), _) => Err(*fault),
            _ => Err(Fault(Errno::BADF)),
        }
    }

    /// Starts the draft of a file that is replaced whole and was opened with no truncation. Some tools
    /// write the new text over the old, and only then cut the file to its length.
    pub(super) fn begin_replacing(
        &mut self,
        caller: &Caller,
        call: &str,
        handle: HandleId,
        is_from_start: bool,
    ) -> Reply<DraftId> {
        let Handle::Untruncated(Node::File(place, name)) = self.cache.handle(handle)? else {
            return Err(Fault(Errno::BADF));
        };
        let (node, place, name) = (Node::file(place, name), place.clone(), name.clone());
        let started = match self.tree.stat(&place, &name) {
            Ok(old) if is_from_start => {
                self.start_replacing(caller, &place, &name, Origin::Overwriting(old.map_or(0, |old| old.size)))
            }
            Ok(_) => self.refuse(caller, call, &node, &Breach::PartialWrite),
            Err(error) => Err(error.into()),
        };
        *self.cache.handle_mut(handle)? = started.map_or_else(|fault| Handle::Refused(node, fault), Handle::Draft);
        started
    }

    /// One `close` of a descriptor, which need not be the last.
    pub fn flush(&mut self, caller: &Caller, handle: HandleId) -> Reply<()> {
        let flushed = match self.cache.handle(handle)? {
            Handle::Draft(id) => self.drafts.flush(caller, *id),
            Handle::Word(word) => self.flush_word(caller, word),
            _ => Ok(()),
        };
        self.follow_drafts();
        flushed
    }

    /// The file that an `fsync` of this handle is to sync, if any.
    pub fn file_to_sync(&self, handle: HandleId) -> Reply<Option<Arc<File>>> {
        let file = match self.cache.handle(handle)? {
            Handle::File(file) => Some(Contents::File(file.clone())),
            Handle::Draft(id) => self.drafts.outline(*id).map(|draft| draft.contents),
            _ => None,
        };
        Ok(if let Some(Contents::File(file)) = file.filter(|_| self.tree.store.is_durable()) {
            Some(file)
        } else {
            None
        })
    }

    pub(crate) fn fsync(&self, handle: HandleId) -> Reply<()> {
        if let Handle::Session(session) = self.cache.handle(handle)? {
            let session = session.clone();
            return self.jobs.run("end", move || end_session(&session));
        }
        self.file_to_sync(handle)?.map_or(Ok(()), |file| self.jobs.run("sync", move || Ok(file.sync_data()?)))
    }

    pub(crate) fn fsyncdir(&self, ino: Ino) -> Reply<()> {
        let store = self.tree.store.clone();
        let Some(place) = self.cache.node(ino).ok().and_then(Node::place).filter(|_| store.is_durable()).cloned()
        else {
            return Ok(());
        };
        self.jobs.run("sync", move || Ok(store.dir(&place)?.map_or(Ok(()), |dir| dir.sync())?))
    }
}

/// The filesystem finds the end and writes there in one step, so no other writer's bytes are overwritten.
fn append(file: &File, mut bytes: &[u8]) -> Reply<()> {
    while !bytes.is_empty() {
        bytes = &bytes[pwritev2(file, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND)?..];
    }
    Ok(())
}
