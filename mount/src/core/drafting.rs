//! Starting and writing drafts.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::io::Errno;
use smalltalk_store::{FileName, Place, Role};

use super::{Core, Fault, Reply, STALE};
use crate::caller::Caller;
use crate::drafts::compose::{Verdict, has_url, is_from};
use crate::drafts::spool::Record;
use crate::drafts::target::{Target, is_litter};
use crate::drafts::{Contents, Doom, Draft, DraftId, Stage, Version};
use crate::node::Node;
use crate::policy::{Breach, Op};

const MAX_DRAFTS: usize = 4096;

impl Draft {
    /// The file that its writer takes it for.
    pub(super) fn typed_node(&self) -> Node {
        Node::File(self.place.clone(), self.name.clone())
    }
}

impl Core {
    /// Starts a draft that the policy has allowed.
    pub(super) fn start_draft(
        &mut self,
        caller: &Caller,
        place: &Place,
        name: &FileName,
        stage: Stage,
    ) -> Reply<DraftId> {
        if self.has_ended {
            return Err(Fault(Errno::NOTCONN));
        }
        if self.drafts.unsent_count() >= MAX_DRAFTS {
            return Err(self.refuse(
                caller,
                "create",
                &Node::File(place.clone(), name.clone()),
                &Breach::TooManyDrafts,
            ));
        }
        let target = Target::of(place, name).ok_or(Fault(Errno::PERM))?;
        let predecessor = self.version_replaced_by(place, &target);
        // A delivery fails only after `close`, when the writer can no longer be told.
        self.store().check_room()?;
        let author = caller.witness();
        let record = Record::new(place, name, author.agent.clone());
        let slot = self.courier.spool.take(&record)?;
        let id = self.drafts.next_id();
        let is_on_trust = self.policy(caller).check(Op::Create, &Node::File(place.clone(), name.clone())).is_err();
        self.drafts.insert(Draft {
            id,
            place: record.place,
            name: record.typed,
            target,
            stage,
            since: self.now(),
            modified: self.sources.clock.wall(),
            contents: Contents::Spooled(slot),
            size: 0,
            writers: author.pid.into_iter().collect(),
            author,
            is_author_sure: false,
            is_on_trust,
            flushed: None,
            doom: None,
            is_vetted: false,
            is_unlinked: false,
            is_precious: false,
            was_noticed_open: false,
            sought_by: Vec::new(),
            reserved_for: None,
            predecessor,
            sent_as: None,
        });
        self.tick_within(Duration::from_secs(1));
        Ok(id)
    }

    /// The file that a draft bound for `target` would take the place of now.
    pub(super) fn version_replaced_by(&self, place: &Place, target: &Target) -> Option<Version> {
        let Target::Named(_, name) = Some(target).filter(|target| target.replaces())? else { return None };
        let meta = self.store().dir(place).ok()??.stat_file(name).ok()??;
        Some((meta.identity, meta.modified))
    }

    /// A draft may be changed only by someone who could have made it there.
    pub(super) fn permit_draft(&mut self, caller: &Caller, call: &str, id: DraftId) -> Reply<()> {
        let node = self.drafts.get(id).ok_or(STALE)?.typed_node();
        self.permit(caller, call, Op::Create, &node)
    }

    pub(super) fn write_draft(&mut self, caller: &Caller, id: DraftId, offset: Option<u64>, bytes: &[u8]) -> Reply<()> {
        self.change_draft(caller, id, |draft| {
            let offset = offset.unwrap_or(draft.size);
            let size = draft.size.max(offset.saturating_add(bytes.len() as u64));
            (size, move |file: &std::fs::File| file.write_all_at(bytes, offset))
        })
    }

    pub(super) fn resize_draft(&mut self, caller: &Caller, id: DraftId, size: u64) -> Reply<()> {
        let draft = self.drafts.get_mut(id).ok_or(STALE)?;
        if draft.stage == Stage::Sent {
            return Err(self.refuse_sent(caller, "truncate", id, &Breach::Edit));
        }
        if size != 0 {
            return self.change_draft(caller, id, |_| (size, move |file: &std::fs::File| file.set_len(size)));
        }
        // Starting over is not yet writing, and may still come from a forked shell.
        if draft.size != 0 {
            draft.slot().ok_or(STALE)?.file().set_len(0)?;
        }
        (draft.size, draft.is_vetted, draft.is_author_sure) = (0, false, false);
        Ok(())
    }

    /// Makes the change that `plan` gives, with the size that it leads to. If that fails, the draft
    /// has a hole in it, so it will never be delivered.
    fn change_draft<C>(&mut self, caller: &Caller, id: DraftId, plan: impl FnOnce(&Draft) -> (u64, C)) -> Reply<()>
    where
        C: FnOnce(&std::fs::File) -> std::io::Result<()>,
    {
        let draft = self.drafts.get(id).ok_or(STALE)?;
        if let Some(Doom::Failed(errno)) = draft.doom {
            return Err(Fault(errno));
        }
        let (before, (size, change)) = (draft.size, plan(draft));
        let changed = self.try_change(caller, id, size, change);
        if let (Err(Fault(errno)), Some(draft)) = (changed, self.drafts.get_mut(id)) {
            draft.doom = Some(Doom::Failed(errno));
            draft.size = before;
            let _ = draft.slot().map(|slot| slot.file().set_len(before));
        }
        changed
    }

    fn try_change(
        &mut self,
        caller: &Caller,
        id: DraftId,
        size: u64,
        change: impl FnOnce(&std::fs::File) -> std::io::Result<()>,
    ) -> Reply<()> {
        self.confirm_author(caller, id)?;
        let now = self.sources.clock.wall();
        let draft = self.drafts.get_mut(id).ok_or(STALE)?;
        let limit = draft.target.limit();
        if limit.check(size).is_err() {
            let node = draft.typed_node();
            return Err(self.refuse(caller, "write", &node, &Breach::TooLarge(limit)));
        }
        change(draft.slot().ok_or(STALE)?.file())?;
        (draft.size, draft.modified, draft.flushed) = (size, now, None);
        draft.add_writer(caller.pid());
        self.vet_for(caller, "write", id, false)
    }

    /// A redirection is opened before the command's own environment is in place, so the first
    /// write has the last word on who the author is.
    fn confirm_author(&mut self, caller: &Caller, id: DraftId) -> Reply<()> {
        let draft = self.drafts.get_mut(id).ok_or(STALE)?;
        if draft.is_author_sure {
            return Ok(());
        }
        caller.note_writing();
        let mut witness = caller.witness();
        witness.agent = witness.agent.or_else(|| draft.author.agent.clone());
        let has_changed = witness.agent != draft.author.agent;
        (draft.author, draft.is_author_sure) = (witness, true);
        if has_changed {
            self.courier.spool.describe(draft.slot().ok_or(STALE)?, &draft.record())?;
        }
        let node = draft.typed_node();
        self.permit(caller, "write", Op::Create, &node)?;
        self.drafts.get_mut(id).ok_or(STALE)?.is_on_trust = false;
        Ok(())
    }

    /// What is wrong with what a draft says, were it bound for `target`. `is_whole` says that no
    /// more will be written.
    pub(super) fn vet(&self, draft: &Draft, target: &Target, is_whole: bool) -> Reply<(Verdict, Breach)> {
        let is_resource = target.role() == Some(Role::Resource);
        let breach = if is_resource { Breach::ResourceUrl } else { Breach::FalseSender };
        let is_checked = is_resource || self.options.strict && target.is_message();
        if draft.size == 0 || !is_checked {
            return Ok((if is_checked { Verdict::Undecided } else { Verdict::Good }, breach));
        }
        let start = draft.start()?;
        let is_whole = is_whole || (start.len() as u64) < draft.size;
        let author = draft.author.agent.as_ref();
        Ok((if is_resource { has_url(&start, is_whole) } else { is_from(author, &start, is_whole) }, breach))
    }

    fn vet_for(&mut self, caller: &Caller, call: &str, id: DraftId, is_whole: bool) -> Reply<()> {
        let Some(draft) = self.drafts.get(id).filter(|draft| !draft.is_vetted && !draft.is_unlinked) else {
            return Ok(());
        };
        match self.vet(draft, &draft.target, is_whole)? {
            (Verdict::Bad, breach) => return Err(self.refuse(caller, call, &draft.typed_node(), &breach)),
            (Verdict::Good, _) => self.drafts.get_mut(id).ok_or(STALE)?.is_vetted = true,
            (Verdict::Undecided, _) => {}
        }
        Ok(())
    }

    pub(super) fn flush_draft(&mut self, caller: &Caller, id: DraftId) -> Reply<()> {
        let now = self.now();
        let draft = self.drafts.get_mut(id).ok_or(Fault(Errno::NOTCONN))?;
        if let Some(Doom::Failed(errno)) = draft.doom.filter(|_| !draft.is_unlinked) {
            return Err(Fault(errno));
        }
        draft.flushed = Some(now);
        // A killed editor's lock stays, as it would anywhere, and goes on holding its draft back.
        let is_at_stake = draft.size > 0 && !is_litter(&draft.name) || draft.target.replaces();
        if is_at_stake && caller.was_killed() && (draft.was_written_by(caller.pid()) || caller.pid().is_none()) {
            draft.doom = Some(Doom::Killed);
            return Ok(());
        }
        self.vet_for(caller, "close", id, true)
    }
}
