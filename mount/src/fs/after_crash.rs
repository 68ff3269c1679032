//! The requests that a crash has cut short, and the files that were open.
//!
//! Nobody knows how far such a request got. So it is made again only if it changes nothing, and otherwise fails.

use rustix::io::Errno;
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::Hint;

use super::{Call, Core, Opcode};
use crate::kernel_cache::{Handle, Listing, version_of};
use crate::logbook::{Doubt, Entry, FileVersion, RESENT};
use crate::model::{Fault, HandleId, Ino, Node, Reply, role_of};
use crate::views::Content;

impl Core {
    /// Readies the core for a request that has just come, or fails it.
    pub(crate) fn take_up(&mut self, call: &Call) -> Reply<()> {
        if let Some(id) = call.handle.filter(|id| self.cache.is_lost(*id)) {
            self.reopen(call, id);
        }
        if let Some(read) = call.read.filter(|read| self.cache.handle(read.handle).is_ok_and(Handle::blocks)) {
            self.logbook.note(|| Entry::Blocked(read));
            return Ok(());
        }
        call.number.filter(|number| number & RESENT != 0).map_or(Ok(()), |number| self.try_again(call, number))
    }

    /// Undoes what the kernel would have learnt from the answer to a request, now that it is known to have had none.
    pub(crate) fn undo(&mut self, request: u64) {
        match self.logbook.look(|summary| summary.doubt).filter(|(other, _)| other | RESENT == request | RESENT) {
            Some((_, Doubt::Opened(handle))) => self.release(handle),
            // The kernel would keep the old name for an hour.
            Some((_, Doubt::Renamed(ino))) => self.cache.disown(ino),
            None => {}
        }
    }

    /// Opens again a file that can change, unless it was replaced meanwhile.
    pub(super) fn reopen_file(&mut self, ino: Ino, version: FileVersion, writes: bool) -> Option<Handle> {
        let file = match self.node(ino).ok()? {
            Node::File(place, name) if writes => self.open_task(&place, &name, false).ok(),
            Node::File(place, name) => self.tree.open(&place, &name, false).ok().flatten().map(|(file, _)| file),
            _ => None,
        };
        let file = file.filter(|file| version_of(file) == Some(version));
        if file.is_none() {
            // Or else its reader would be given the next file's pages.
            self.cache.disown(ino);
        }
        Some(Handle::File(file?.into()))
    }

    fn try_again(&mut self, call: &Call, number: u64) -> Reply<()> {
        use Opcode::*;
        self.undo(number);
        let is_harmless = match call.op {
            Release | Releasedir => return Ok(()),
            Lookup | Getattr | Access | Readlink | Read | Opendir | Readdir | Readdirplus | Fsyncdir => true,
            Open => !call.writes,
            _ => false,
        };
        // One that has seen two daemons die may be what kills them.
        if is_harmless && !self.logbook.look(|summary| summary.retried.contains(&number)) {
            self.logbook.note(|| Entry::Retried(number));
            self.logbook.write();
            return Ok(());
        }
        // It is not safe to ask who makes a flush.
        if call.op != Flush {
            let paths = self.reporter.paths(call.caller.principal());
            let path = self.path_of(call);
            let folder = path.parent().unwrap_or(&path);
            let advice = "The daemon died meanwhile, and runs again. See whether it was done before you repeat it";
            let hint = Hint::new(advice, format!("ls {}", paths.word(folder.join("."))));
            let headline = format!("{} of {} was cut short", call.op, shell_path(&path));
            self.reporter.explain(&call.caller.actor(), &headline, &hint);
        }
        // At any other error the kernel would drop the name, with whatever a sandbox has mounted on it.
        Err(Fault::because(if call.op == Lookup { Errno::NOMEM } else { Errno::IO }, "a crash cut it short"))
    }

    /// A folder, a file that never changes and a log can be read on from anywhere. Any other handle stays lost.
    fn reopen(&mut self, call: &Call, id: HandleId) {
        let Ok(node) = self.node(call.ino) else { return };
        let handle = match call.op {
            Opcode::Read => match self.at_once(|request| request.content(&call.caller, &node)) {
                Ok(Some(Content::Local(paths))) => Handle::Local(paths),
                Ok(Some(Content::Plain(place, name))) if role_of(&place, &name).is_immutable() => {
                    let Ok(Some((file, _))) = self.tree.open(&place, &name, true) else { return };
                    Handle::File(file.into())
                }
                _ => return,
            },
            _ if node == Node::Gone => return,
            _ => Handle::Folder(Listing { feeds_cache: true, ..Listing::default() }),
        };
        self.cache.insert_handle(id, call.ino, handle);
    }
}
