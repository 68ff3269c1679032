//! Writing, truncating and closing a draft that is open.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::io::Errno;
use smalltalk_store::Role;
use smalltalk_store::claims::Verb;

use super::draft::Certainty;
use super::state::{Event, Flaw};
use super::{Drafts, Fallout};
use crate::identity::Caller;
use crate::model::{DraftId, Fault, Node, Reply};
use crate::rules::{Breach, Op};

impl Drafts {
    /// Writes at `offset`, or with `None` at the end.
    pub fn write(&mut self, caller: &Caller, id: DraftId, offset: Option<u64>, bytes: &[u8]) -> Reply<()> {
        let (before, length) = (self.table.get(id)?.bytes.size, bytes.len() as u64);
        let offset = offset.unwrap_or(before);
        self.change(caller, id, before.max(offset.saturating_add(length)), length, |file| {
            file.write_all_at(bytes, offset)
        })
    }

    /// `truncate` by path, which must spare what an open for writing would.
    pub fn resize_by_name(&mut self, caller: &Caller, id: DraftId, size: u64) -> Reply<()> {
        self.permit(caller, "truncate", id, &Breach::Edit)?;
        let draft = self.table.get(id)?;
        if !draft.writers.include(caller.pid()) && self.table.must_stay(draft, caller) {
            return Err(self.reporter.refuse(&caller.actor(), "truncate", &draft.node(), &Breach::Edit));
        }
        self.resize(caller, id, size)
    }

    pub fn resize(&mut self, caller: &Caller, id: DraftId, size: u64) -> Reply<()> {
        self.table.get(id)?.state.failed_write().map_or(Ok(()), Err)?;
        if size != 0 {
            self.change(caller, id, size, 0, |file| file.set_len(size))?;
        }
        let draft = self.table.get_mut(id)?;
        if size == 0 {
            // Starting over is not yet writing, and may still come from a forked shell.
            if draft.bytes.size != 0 {
                draft.bytes.slot.file().set_len(0)?;
            }
            (draft.bytes.size, draft.bytes.filled, draft.is_vetted) = (0, 0, false);
            draft.resolution = None;
            draft.certainty = draft.certainty.min(Certainty::Opened);
        }
        draft.bytes.must_cover = 0;
        Ok(())
    }

    /// Makes a change that writes `count` bytes and leads to `size`. If that fails, the draft has a
    /// piece missing, so it will never be delivered.
    fn change(
        &mut self,
        caller: &Caller,
        id: DraftId,
        size: u64,
        count: u64,
        change: impl FnOnce(&File) -> std::io::Result<()>,
    ) -> Reply<()> {
        let draft = self.table.get(id)?;
        draft.state.failed_write().map_or(Ok(()), Err)?;
        let before = draft.bytes.size;
        let changed = self.confirm_author(caller, id).and_then(|()| {
            let draft = self.table.get_mut(id)?;
            let limit = draft.target.limit();
            if limit.check(size).is_err() {
                return Err(self.reporter.refuse(&caller.actor(), "write", &draft.node(), &Breach::TooLarge(limit)));
            }
            change(draft.bytes.slot.file())?;
            (draft.bytes.size, draft.bytes.modified) = (size, self.clock.wall());
            draft.bytes.filled = size.min(draft.bytes.filled + count);
            (draft.writers.last, draft.writers.flushed) = (caller.pid(), None);
            draft.writers.add(caller.pid());
            self.vet_written(caller, "write", id, false)
        });
        if let (Err(_), Ok(draft)) = (&changed, self.table.get_mut(id)) {
            draft.bytes.size = before;
            let _ = draft.bytes.slot.file().set_len(before);
        }
        self.apply(
            id,
            changed.as_ref().map_or_else(|fault| Event::Spoiled(Flaw::WriteFailed(fault.errno)), |()| Event::Wrote),
        );
        if let (Err(fault), Ok(draft)) = (&changed, self.table.get(id)) {
            let cause = format!("a write to it failed: {}", std::io::Error::from(fault.errno));
            self.courier.note_unanswered(&draft.record(), Some(draft.bytes.slot.file()), &cause);
            self.describe_anew(id);
        }
        changed
    }

    /// The `queues` file that a draft is to replace, unless it never will.
    pub fn queue_list(&self, id: DraftId) -> Option<Node> {
        let draft = self.table.get(id).ok()?;
        (draft.target.role() == Some(Role::Queues) && !draft.state.is_flawed()).then(|| draft.node())
    }

    /// Empties a draft for whose text the caller was refused, and sees that it replaces nothing.
    pub fn refuse_whole(&mut self, id: DraftId, fault: &Fault) {
        if let Ok(draft) = self.table.get_mut(id) {
            draft.bytes.size = 0;
            draft.was_refused = true;
            let _ = draft.bytes.slot.file().set_len(0);
        }
        self.apply(id, Event::Spoiled(Flaw::WriteFailed(fault.errno)));
        self.describe_anew(id);
    }

    /// Lets recovery know that nobody expects this draft to arrive. If that fails, its author is merely told.
    pub(super) fn describe_anew(&self, id: DraftId) {
        if let Ok(draft) = self.table.get(id) {
            let _ = draft.bytes.slot.describe(&draft.record());
        }
    }

    fn confirm_author(&mut self, caller: &Caller, id: DraftId) -> Reply<()> {
        let draft = self.table.get(id)?;
        if draft.certainty != Certainty::Wrote || draft.writers.last != caller.pid() {
            caller.note_writing();
        }
        if draft.certainty == Certainty::Wrote {
            return Ok(());
        }
        let (mut author, node) = (caller.actor(), draft.node());
        author.principal.agent = author.agent().or(draft.author.agent()).cloned();
        let is_another = author.principal != draft.author.principal;
        if is_another {
            self.check_quota(&author, "write", &node)?;
        }
        let draft = self.table.get_mut(id)?;
        draft.author = author;
        if is_another {
            draft.bytes.slot.describe(&draft.record())?;
        }
        self.reporter.permit(caller, "write", Op::Create, &node)?;
        draft.certainty = Certainty::Wrote;
        Ok(())
    }

    /// This also runs during a flush, so the principal is the one that was learnt at the write.
    fn vet_written(&mut self, caller: &Caller, call: &str, id: DraftId, is_whole: bool) -> Reply<()> {
        let draft = self.table.get(id)?;
        let verdict = match draft.shortfall(&draft.target).filter(|_| is_whole) {
            _ if draft.state.is_deleted() => None,
            Some((_, breach)) => Some(Err(breach)),
            None if draft.is_vetted => None,
            None => self.vet(draft, draft.author.agent(), &draft.address, &draft.target, is_whole)?,
        };
        let draft = self.table.get_mut(id)?;
        draft.is_vetted |= verdict == Some(Ok(()));
        let Some(Err(breach)) = verdict else { return Ok(()) };
        draft.was_refused = draft.address.desk.is_some();
        Err(self.reporter.refuse(&caller.acting_as(&draft.author.principal), call, &draft.node(), &breach))
    }

    /// One `close` of a descriptor, which need not be the last.
    pub fn flush(&mut self, caller: &Caller, id: DraftId) -> Reply<()> {
        let now = self.now();
        let draft = self.table.get_mut(id).map_err(|_| Errno::NOTCONN)?;
        draft.state.failed_write().filter(|_| !draft.state.is_deleted()).map_or(Ok(()), Err)?;
        draft.writers.flushed = Some(now);
        if draft.bytes.size > 0 && !draft.target.is_provisional() {
            self.fallout.push(Fallout::Closed(draft.author.principal.clone(), draft.address.place.clone(), None));
        }
        self.fallout.extend(draft.target.job().cloned().map(Fallout::Ending));
        // A killed editor's lock stays, as it would anywhere, and goes on holding its draft back.
        let is_at_stake = draft.bytes.size > 0 && !draft.address.name.is_litter()
            || draft.target.replaces()
            || draft.is_doubtful()
            || draft.address.verb == Some(Verb::Fail);
        let flaw = match (is_at_stake && caller.was_killed()).then(|| caller.pid()) {
            Some(pid) if pid.is_none() || pid == draft.writers.opener => Flaw::OpenerKilled,
            Some(pid) if pid == draft.writers.last => Flaw::LastWriterKilled,
            Some(_) => return Ok(()),
            None => return self.vet_written(caller, "close", id, true),
        };
        self.apply(id, Event::Spoiled(flaw));
        Ok(())
    }

    /// One handle fewer. For the last, that is the send.
    pub fn release(&mut self, id: DraftId) {
        self.apply(id, Event::Released);
    }
}
