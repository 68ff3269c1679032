//! `write`, `flush` and `fsync`, by the kind of handle.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::io::Errno;

use super::handles::{Handle, HandleId};
use super::{Core, Fault, Reply};
use crate::caller::Caller;
use crate::policy::Breach;

impl Core {
    /// Writes all of `bytes` at `offset`, or with `None` at the end.
    pub fn write(&mut self, caller: &Caller, handle: HandleId, offset: Option<u64>, bytes: &[u8]) -> Reply<()> {
        if self.has_ended {
            return Err(Fault(Errno::NOTCONN));
        }
        match self.handles.get(handle)? {
            Handle::File(file) => {
                Ok(file.write_all_at(bytes, offset.map_or_else(|| file.metadata().map(|meta| meta.len()), Ok)?)?)
            }
            Handle::Draft(id) => self.write_draft(caller, *id, offset, bytes),
            Handle::Word(_) => self.write_word(caller, handle, bytes),
            Handle::Untruncated(node) => Err(self.refuse(caller, "write", &node.clone(), &Breach::PartialWrite)),
            _ => Err(Fault(Errno::BADF)),
        }
    }

    /// One `close` of a descriptor, which need not be the last.
    pub fn flush(&mut self, caller: &Caller, handle: HandleId) -> Reply<()> {
        match self.handles.get(handle)? {
            Handle::Draft(id) => self.flush_draft(caller, *id),
            Handle::Word(_) => self.flush_word(caller, handle),
            _ => Ok(()),
        }
    }

    /// The file that an `fsync` of this handle is to sync, if any.
    pub fn file_to_sync(&self, handle: HandleId) -> Reply<Option<Arc<File>>> {
        let file = match self.handles.get(handle)? {
            Handle::File(file) => Some(file),
            Handle::Draft(id) => self.drafts.get(*id).and_then(|draft| draft.slot()).map(|slot| slot.file()),
            _ => None,
        };
        Ok(file.filter(|_| self.store().is_durable()).cloned())
    }
}
