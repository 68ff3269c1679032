//! Starting drafts, opening them again, renaming and deleting them.

use std::time::Duration;

use rustix::io::Errno;
use smalltalk_store::Place;

use super::Drafts;
use super::draft::{Bytes, Certainty, Draft, Version, Writers};
use super::receipts::Reading;
use super::state::{Delay, Event, Stage, State};
use crate::delivery::{Record, Slot};
use crate::identity::{Actor, Caller};
use crate::model::{Address, DraftId, Fault, Node, OpenFlags, Reply, STALE, Target};
use crate::rules::{Breach, Op};
use crate::sys::descriptors::fair_share;

/// For each author. Each holds a descriptor.
const MAX_DRAFTS: usize = 4096;

/// How a draft comes to be.
pub(crate) enum Origin {
    Opened(OpenFlags),
    /// By a write at the start of a file of this size, which was not truncated.
    Overwriting(u64),
    /// Closed and empty, for an open that is about to be made again.
    Reserved,
    /// Closed, as a copy of this size.
    Copied(Slot, u64),
}

pub(crate) enum Reopened {
    Done,
    /// Its bytes must stay, so the caller needs a draft of its own under this name.
    NotThisOne(Address, Box<Target>),
}

impl Drafts {
    /// Starts a draft that the rules have allowed.
    pub fn start(&mut self, caller: &Caller, address: &Address, target: Target, origin: Origin) -> Reply<DraftId> {
        if self.has_ended {
            return Err(Errno::NOTCONN.into());
        }
        let (author, node) = (caller.actor(), address.node());
        self.check_quota(&author, "create", &node)?;
        self.check_deliverable(&author, "create", address, &target)?;
        let stage = match origin {
            Origin::Reserved => Stage::Closed(Delay::Empty),
            Origin::Copied(..) => Stage::Closed(Delay::Scratch),
            _ => Stage::Open { handles: 1 },
        };
        let must_cover = if let Origin::Overwriting(size) = origin { size } else { 0 };
        let may_be_mapped = matches!(origin, Origin::Opened(OpenFlags { also_reads: true, .. }));
        let (slot, size) = match origin {
            Origin::Copied(slot, size) => (slot, size),
            _ => (self.courier.spool.take(&Record::new(address, author.agent().cloned()))?, 0),
        };
        if let Some(editor) = author.pid.filter(|_| address.name.locked_name().is_some()) {
            // The first look at a process is safe only while it waits for us.
            self.processes.start_time(editor);
        }
        let may_write = self.reporter.rules(caller).check(Op::Create, &node).is_ok();
        let is_backup = self.is_editors_backup(address, &target, author.pid);
        let target = if is_backup { Target::Scratch } else { target };
        self.take_name(address, author.pid, false);
        self.last_id += 1;
        self.table.insert(Draft {
            id: self.last_id,
            address: address.clone(),
            predecessor: self.version_replaced_by(&address.place, &target),
            target,
            state: State::new(stage, self.now()),
            bytes: Bytes { slot, size, modified: self.clock.wall(), filled: size, must_cover, may_be_mapped },
            certainty: if may_write { Certainty::Opened } else { Certainty::OnTrust },
            writers: Writers { all: author.pid.into_iter().collect(), opener: author.pid, ..Writers::default() },
            follows: self.receipts.last_sent_by(&author),
            author,
            is_vetted: false,
            resolution: None,
            was_refused: false,
            was_noticed_open: false,
            moved_aside_from: None,
        });
        if is_backup {
            self.describe_anew(self.last_id);
        }
        self.tick_within(Duration::from_secs(1));
        Ok(self.last_id)
    }

    /// Starts a draft for a name that the caller takes to be new.
    pub fn create(&mut self, caller: &Caller, address: &Address, target: Target, flags: OpenFlags) -> Reply<DraftId> {
        if self.receipts.was_ever_sent(address) {
            self.reporter.remark(&caller.actor(), None);
            if let Some(sent) = flags.appends.then(|| self.sent_as(caller, address)).flatten() {
                return Err(self.refuse_once_sent(caller, "open", &Node::file(&sent.place, &sent.name), &Breach::Edit));
            }
        }
        self.start(caller, address, target, Origin::Opened(flags))
    }

    fn refuse_once_sent(&self, caller: &Caller, call: &str, sent: &Node, breach: &Breach) -> Fault {
        let at_desk = caller.desk().filter(|_| *breach == Breach::Edit).map(|_| Breach::AlreadySent(sent.path()));
        self.reporter.refuse(&caller.actor(), call, sent, at_desk.as_ref().unwrap_or(breach))
    }

    pub(super) fn check_quota(&self, author: &Actor, call: &str, node: &Node) -> Reply<()> {
        let most = fair_share(MAX_DRAFTS);
        let own = self.table.iter().filter(|draft| draft.author.principal == author.principal);
        match self.table.len() >= most && own.count() >= most {
            true => Err(self.reporter.refuse(author, call, node, &Breach::TooManyDrafts)),
            false => Ok(()),
        }
    }

    /// A delivery fails only after `close`, when the writer can no longer be told.
    fn check_deliverable(&self, by: &Actor, call: &str, address: &Address, target: &Target) -> Reply<()> {
        let unanswered = |error: &smalltalk_store::Error| {
            self.courier.note_unanswered(&Record::new(address, by.agent().cloned()), None, &error.to_string());
        };
        self.store.check_room().inspect_err(unanswered)?;
        target.places(address).iter().try_for_each(|place| {
            self.store.check_writable(place).inspect_err(unanswered).map_err(|error| match error.is_shortage() {
                true => error.into(),
                false => self.reporter.refuse(
                    by,
                    call,
                    &Node::file(place, &address.name),
                    &Breach::Unwritable(error.errno()),
                ),
            })
        })
    }

    /// The file that a draft bound for `target` would take the place of now.
    pub(super) fn version_replaced_by(&self, place: &Place, target: &Target) -> Option<Version> {
        let Target::Named(_, name) = Some(target).filter(|target| target.replaces())? else { return None };
        let meta = self.store.dir(place).ok()??.stat_file(name).ok()??;
        Some((meta.identity, meta.modified))
    }

    /// A draft may be changed only until it is sent, and by someone who could have made it there.
    /// `once_sent` is the rule that the change would break after that.
    pub fn permit(&self, caller: &Caller, call: &str, id: DraftId, once_sent: &Breach) -> Reply<()> {
        let outline = self.outline(id).ok_or(STALE)?;
        match outline.is_sent {
            true => Err(self.refuse_once_sent(caller, call, &outline.node, once_sent)),
            false => self.reporter.permit(caller, call, Op::Create, &outline.node),
        }
    }

    /// Refuses to write a sent draft's name anew, if that would be the end of an edit.
    pub fn permit_rewriting(&self, caller: &Caller, call: &str, id: DraftId) -> Reply<()> {
        let was_read = self.receipts.get(id).is_some_and(|receipt| receipt.reading == Reading::Granted);
        if was_read { self.permit(caller, call, id, &Breach::Edit) } else { Ok(()) }
    }

    /// Opens a draft for writing. `came_by_name` is false for an open by way of a descriptor, such as
    /// `/dev/stdout`.
    pub fn reopen(&mut self, caller: &Caller, id: DraftId, flags: OpenFlags, came_by_name: bool) -> Reply<Reopened> {
        self.permit_rewriting(caller, "open", id)?;
        let draft = self.table.get(id).ok();
        let would_harm = match draft.map(|draft| (draft.state.stage(), draft.writers.include(caller.pid()))) {
            None | Some((Stage::Open { .. }, _)) => flags.truncates && came_by_name,
            Some((Stage::Closed(Delay::Locked | Delay::Unlocked(_)), _)) => true,
            Some((Stage::Closed(_), is_writer)) => flags.truncates || !flags.appends && !is_writer,
        };
        if would_harm && self.must_stay(caller, id) {
            let sent = || self.receipts.get(id).map(|receipt| (&receipt.delivery.address, &receipt.target));
            let (address, target) = draft.map(|draft| (&draft.address, &draft.target)).or_else(sent).ok_or(STALE)?;
            return Ok(Reopened::NotThisOne(address.clone(), target.clone().into()));
        }
        let starts_over = draft.filter(|draft| flags.truncates || draft.bytes.size == 0);
        match starts_over {
            Some(draft) => self.reporter.permit_opening(caller, "open", Op::Create, &draft.node())?,
            None => self.permit(caller, "open", id, &Breach::Edit)?,
        }
        let is_taken_over = starts_over.is_some_and(|draft| came_by_name || !draft.state.is_open());
        let draft = self.table.get_mut(id)?;
        if is_taken_over {
            let author = caller.actor();
            draft.bytes.slot.describe(&Record { author: author.agent().cloned(), ..draft.record() })?;
            (draft.author, draft.certainty) = (author, draft.certainty.min(Certainty::Opened));
        }
        if !draft.state.is_open() {
            draft.writers.all.retain(|_| !is_taken_over);
            (draft.writers.opener, draft.writers.last, draft.writers.flushed) = (caller.pid(), None, None);
        }
        draft.follows = self.receipts.last_sent_by(&draft.author);
        draft.writers.add(caller.pid());
        draft.bytes.may_be_mapped |= flags.also_reads;
        self.apply(id, Event::Opened);
        if flags.truncates {
            self.resize(caller, id, 0).inspect_err(|_| self.release(id))?;
        }
        Ok(Reopened::Done)
    }

    /// Fails if the draft must never be delivered.
    pub fn check_sound(&self, id: DraftId) -> Reply<()> {
        let state = self.table.get(id)?.state;
        if state.is_flawed() { Err(state.failed_write().unwrap_or(Errno::IO.into())) } else { Ok(()) }
    }

    /// Gives a draft a name that the rules have allowed. If it is closed, that may send it.
    pub fn rename(&mut self, caller: &Caller, id: DraftId, address: &Address, target: Target) -> Reply<()> {
        const CALL: &str = "rename";
        let draft = self.table.get(id)?;
        let (is_closed, by) = (!draft.state.is_open(), caller.actor());
        let too_large = target.limit().check(draft.bytes.size).err().map(|_| Breach::TooLarge(target.limit()));
        let unfilled = draft.shortfall(&target).filter(|_| is_closed).map(|(_, breach)| breach);
        let author = draft.author.agent().or(by.agent()).cloned();
        let untrue = self.vet(draft, author.as_ref(), address, &target, is_closed)?.and_then(Result::err);
        if let Some(breach) = too_large.or(unfilled).or(untrue) {
            return Err(self.reporter.refuse(&by, CALL, &address.node(), &breach));
        }
        self.check_deliverable(&by, CALL, address, &target)?;

        draft.bytes.slot.describe(&Record::new(address, author.clone()))?;
        let mut draft = self.table.remove(id).ok_or(STALE)?;
        self.take_name(address, by.pid, true);
        // Only what comes next tells whether this is a backup.
        let may_be_backup =
            address.desk.is_some() && target.is_attachment() && address.name.extends(&draft.address.name);
        draft.moved_aside_from = may_be_backup.then(|| draft.address.name.clone());
        let target = if may_be_backup { target.in_doubt() } else { target };
        (draft.address, draft.author.principal.agent) = (address.clone(), author);
        (draft.predecessor, draft.target) = (self.version_replaced_by(&address.place, &target), target);
        (draft.is_vetted, draft.certainty) = (false, draft.certainty.max(Certainty::Opened));
        draft.writers.add(by.pid);
        self.table.insert(draft);
        self.reporter.remark(&by, None);
        self.apply(id, Event::Renamed);
        Ok(())
    }

    /// Deletes a draft that is not sent, and does nothing more.
    pub fn clear(&mut self, id: DraftId) {
        self.apply(id, Event::Deleted);
    }

    /// Deletes a draft that is not sent. If it is an editor's lock, what it held back may go.
    pub fn delete(&mut self, id: DraftId, by: Option<u32>) {
        let Ok(lock) = self.table.get(id) else { return };
        let locked = lock.address.name.locked_name().map(|name| lock.address.beside(name));
        let held = locked.iter().flat_map(|address| self.table.named(address)).filter(|draft| {
            matches!(draft.state.stage(), Stage::Closed(Delay::Locked | Delay::Unlocked(_)))
                && draft.writers.overlap(&lock.writers)
        });
        let held: Vec<_> = held.map(|draft| draft.id).collect();
        let may_relock = by.filter(|_| !held.is_empty() && lock.is_nanos_lock());
        self.apply(id, Event::Deleted);
        held.into_iter().for_each(|draft| self.apply(draft, Event::Unlocked(may_relock)));
    }
}
