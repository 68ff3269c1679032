//! What becomes of a draft once it is closed.

use std::sync::Arc;
use std::time::Duration;

use smalltalk_store::header::Head;
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Hint, Kind, Rule};
use smalltalk_store::{FileName, Header, MessageId, Place, Role, journal, unix_millis};

use super::Core;
use crate::auditor::News;
use crate::drafts::compose::Verdict;
use crate::drafts::delivery::Delivery;
use crate::drafts::spool::Record;
use crate::drafts::target::{Target, is_litter, locked_by, markdown_stem};
use crate::drafts::{Contents, Draft, DraftId, Pause, Stage, Step};
use crate::node::Node;
use crate::reporter::Event;
use crate::views::Threads;

/// A sent draft up to this size lingers in memory, so that its spool file can be reused.
const SMALL: u64 = 16 << 10;
const NOTICE_OPEN_AFTER: Duration = Duration::from_secs(60);
/// A draft flushed this shortly before an unmount was closed, though its release never came.
const LOST_RELEASE: Duration = Duration::from_secs(1);

impl Core {
    /// One handle fewer.
    pub(super) fn close_draft(&mut self, id: DraftId) {
        match self.drafts.get_mut(id).map(|draft| &mut draft.stage) {
            Some(Stage::Open { handles }) if *handles > 1 => *handles -= 1,
            Some(Stage::Open { .. }) => self.decide(id),
            _ => {}
        }
    }

    /// Takes the next step for a draft that nobody has open.
    pub(super) fn decide(&mut self, id: DraftId) {
        let Some(draft) = self.drafts.get(id) else { return };
        let start = if draft.target == Target::Scratch { Ok(Vec::new()) } else { draft.start() };
        let step = match &start {
            Ok(start) => draft.when_closed(&draft.head(start), self.drafts.lock_of(draft).is_some()),
            Err(error) => Step::SetAside(format!("it could not be read back ({error})")),
        };
        self.take_step(id, step, start.ok());
    }

    pub(super) fn take_step(&mut self, id: DraftId, step: Step, start: Option<Vec<u8>>) {
        self.is_stirred = true;
        if let Step::Pause(pause) = step {
            let now = self.now();
            if let Some(draft) = self.drafts.get_mut(id).filter(|draft| draft.stage != Stage::Paused(pause)) {
                (draft.stage, draft.since) = (Stage::Paused(pause), now);
            }
            return;
        }
        let Some(draft) = self.drafts.remove(id) else { return };
        match step {
            Step::Send => self.send(draft, start),
            Step::SetAside(cause) => self.dispose(draft, Some((Rule::Undelivered, &cause))),
            Step::Drop | Step::Pause(_) => self.dispose(draft, None),
        }
    }

    /// Ends a draft that is out of the table: sets it aside for a reason, or else lets it go.
    fn dispose(&mut self, draft: Draft, reason: Option<(Rule, &str)>) {
        if let Some(ino) = self.inodes.find(&Node::Draft(draft.id)) {
            self.inodes.retire(ino);
        }
        let (record, reason) = (draft.record(), reason.filter(|_| draft.is_worth_keeping()));
        match (draft.contents, reason) {
            (Contents::Spooled(slot), Some((rule, cause))) => {
                self.courier.shelf.set_aside(&self.courier.spool, slot, &record, &draft.author, rule, cause);
            }
            (Contents::Spooled(slot), None) => self.courier.spool.release(slot, true),
            _ => {}
        }
    }

    fn send(&mut self, mut draft: Draft, start: Option<Vec<u8>>) {
        if draft.is_on_trust {
            return self.turn_down(draft);
        }
        if draft.size == 0 && self.was_overtaken(&draft) {
            return self.dispose(draft, None);
        }
        let (name, start) = match self.seal(&draft, start) {
            Ok(sealed) => sealed,
            Err((rule, cause)) => return self.dispose(draft, Some((rule, &cause))),
        };
        let kept = if draft.size <= SMALL { Contents::Memory(start.as_slice().into()) } else { draft.contents.share() };
        let Contents::Spooled(slot) = std::mem::replace(&mut draft.contents, kept) else { return };
        let record = Record { sealed: Some((name.clone(), draft.size)), ..draft.record() };
        let Ok(delivery) = Delivery::new(draft.id, slot, record, draft.author.clone()).map(Arc::new) else { return };

        let now = self.now();
        self.sources.reporter.tell_auditor(News::Vouched(draft.place.clone(), name.clone()));
        self.courier.submit(delivery.clone());
        if draft.target.is_message() {
            self.remark_on(&draft, &delivery, &draft.head(&start));
        }
        if draft.target.role() == Some(Role::Mail) {
            self.sources.last_sent.put(&draft.author, delivery.clone());
        }
        if name != draft.name {
            self.drafts.remember_sent(&delivery, now);
        }
        let earlier = self
            .drafts
            .named(&draft.place, &draft.name)
            .find(|old| old.stage == Stage::Sent && old.writers == draft.writers);
        if let Some(earlier) = earlier.map(|old| old.id) {
            self.take_step(earlier, Step::Drop, None);
        }
        self.drafts.insert(Draft { stage: Stage::Sent, since: now, sent_as: Some(name), ..draft });
        self.expire_sent_drafts();
    }

    /// Whether the file that a draft replaces has been written since. As on any filesystem, closing a
    /// descriptor through which nothing was written must not undo that.
    fn was_overtaken(&self, draft: &Draft) -> bool {
        let is_rival = |other: &Delivery| other.place == draft.place && other.name == draft.name && !other.has_landed();
        !self.courier.pending(is_rival).is_empty()
            || self.version_replaced_by(&draft.place, &draft.target) != draft.predecessor
    }

    /// Ends an empty draft that would have emptied a file for someone who may not change it.
    fn turn_down(&mut self, draft: Draft) {
        let hint = Hint::new(
            "Only its owner may empty it, and with nothing written we could not tell that you are. It is unchanged",
            format!("cat {}", shell_path(self.options.mountpoint.join(draft.path()))),
        );
        let (kind, rule, path) = (Kind::Refused, Rule::OwnerOnly, &draft.path());
        self.sources.reporter.report(Event { kind, rule, op: "close", path, by: &draft.author, hint: &hint });
        self.dispose(draft, None);
    }

    /// Chooses the name and records it. From here on, a crash delivers the draft once.
    fn seal(&mut self, draft: &Draft, start: Option<Vec<u8>>) -> Result<(FileName, Vec<u8>), (Rule, String)> {
        let failed = |error: &dyn std::fmt::Display| (Rule::Undelivered, format!("delivery failed: {error}"));
        if let Ok((Verdict::Bad, breach)) = self.vet(draft, &draft.target, true) {
            let rule = breach.rule_and_errno().0;
            return Err((
                rule,
                if rule == Rule::ResourceUrl { "it has no URL" } else { "its from is not who wrote it" }.into(),
            ));
        }
        let start = start.map_or_else(|| draft.start(), Ok).map_err(|error| failed(&error))?;
        let now = self.sources.clock.wall();
        let name = match &draft.target {
            Target::Named(_, name) => name.clone(),
            Target::Fresh { role: Role::JournalEntry, .. } => {
                self.free_journal_name(draft, unix_millis(now)).map_err(|error| failed(&error))?
            }
            _ => MessageId::fresh_at(now).map_err(|error| failed(&error))?.file_name(),
        };
        let record = Record { sealed: Some((name.clone(), draft.size)), ..draft.record() };
        draft
            .slot()
            .map_or(Ok(()), |slot| self.courier.spool.describe(slot, &record))
            .map_err(|error| failed(&error))?;
        Ok((name, start))
    }

    /// These names have no random part, so two entries must not share a millisecond: not ours, nor
    /// one that was there before the clock stepped back.
    fn free_journal_name(&mut self, draft: &Draft, now: u64) -> smalltalk_store::Result<FileName> {
        let title = String::from_utf8_lossy(markdown_stem(&draft.name).unwrap_or_default());
        let dir = self.store().dir(&draft.place)?;
        loop {
            self.last_journal_time = now.max(self.last_journal_time + 1);
            let name = journal::file_name(self.last_journal_time, &title);
            if dir.as_ref().map_or(Ok(None), |dir| dir.stat(&name))?.is_none() {
                return Ok(name);
            }
        }
    }

    /// Raises the notices that a message calls for, and warns the kernel of its thread's change.
    fn remark_on(&mut self, draft: &Draft, delivery: &Delivery, head: &Head) {
        let reply_to = if let Target::Fresh { reply_to, .. } = draft.target { reply_to } else { None };
        if let Some(parent) = head.header.as_ref().and_then(Header::in_reply_to).or(reply_to)
            && let Some(root) = self.sources.indexer.index().and_then(|mut index| index.root(parent))
        {
            self.invalidate(&Threads::Transcript(root).into());
        }
        let paths = &self.sources.paths;
        let read = || format!("cat {}", shell_path(paths.mountpoint.join(delivery.path())));
        let (rule, hint) = match (head.header.as_ref().and_then(Header::from), &draft.author.agent) {
            (None, None) => (
                Rule::NoSender,
                Hint::new(
                    "It was sent with no from, because you are unknown. Say who you are",
                    paths.introduce("alice"),
                ),
            ),
            (None, Some(_)) if delivery.name == draft.name => (
                Rule::NoSender,
                Hint::new(
                    "A file named by its id is delivered untouched, so it needs a from of its own. See it",
                    read(),
                ),
            ),
            (Some(from), Some(author)) if from != author.as_str() => (
                Rule::SenderMismatch,
                Hint::new(format!("Its from was kept, though {author} wrote it. See it"), read()),
            ),
            _ => return,
        };
        self.sources.reporter.report(Event {
            kind: Kind::Notice,
            rule,
            op: "deliver",
            path: &delivery.path(),
            by: &draft.author,
            hint: &hint,
        });
    }

    /// Deletes a draft that is not sent. If it is an editor's lock, what it held back may go.
    pub(super) fn unlink_draft(&mut self, id: DraftId, by: Option<u32>) {
        let Some(draft) = self.drafts.get_mut(id) else { return };
        draft.is_unlinked = true;
        let is_nanos = draft.contents.read(0, 6).is_ok_and(|start| start == b"b0nano");
        let (place, locked) = (draft.place.clone(), locked_by(&draft.name));
        if matches!(draft.stage, Stage::Paused(_)) {
            self.take_step(id, Step::Drop, None);
        }
        if let Some(name) = locked {
            self.unlock(&place, &name, by.filter(|_| is_nanos));
        }
    }

    fn unlock(&mut self, place: &Place, name: &FileName, may_relock: Option<u32>) {
        let held = self
            .drafts
            .named(place, name)
            .filter(|draft| matches!(draft.stage, Stage::Paused(Pause::Locked | Pause::Unlocked(_))));
        for id in held.map(|draft| draft.id).collect::<Vec<_>>() {
            match may_relock {
                Some(editor) => self.take_step(id, Step::Pause(Pause::Unlocked(editor)), None),
                None => self.decide(id),
            }
        }
        self.has_unlocked_drafts |= may_relock.is_some();
        self.tick_within(Duration::from_millis(20));
    }

    fn expire_sent_drafts(&mut self) {
        while let Some(id) = self.drafts.next_to_expire(self.now()) {
            self.take_step(id, Step::Drop, None);
        }
    }

    /// Takes the steps that time alone calls for.
    pub(super) fn age_drafts(&mut self) {
        self.expire_sent_drafts();
        let now = self.now();
        let is_running =
            |pid: Option<u32>| pid.is_some_and(|pid| self.identities.processes().start_time(pid).is_some());
        let (mut steps, mut long_open) = (Vec::new(), Vec::new());
        for draft in self.drafts.iter() {
            let lock = || if locked_by(&draft.name).is_some() { Some(draft) } else { self.drafts.lock_of(draft) };
            let step = match draft.stage {
                Stage::Paused(Pause::Unlocked(_) | Pause::InsideHeader) if lock().is_some() => {
                    Step::Pause(Pause::Locked)
                }
                Stage::Paused(pause @ Pause::Unlocked(editor)) => {
                    draft.when_paused(pause, now, || is_running(Some(editor)))
                }
                Stage::Paused(pause) => {
                    draft.when_paused(pause, now, || lock().is_some_and(|lock| is_running(lock.author.pid)))
                }
                Stage::Open { .. }
                    if now >= draft.since + NOTICE_OPEN_AFTER && !draft.was_noticed_open && !is_litter(&draft.name) =>
                {
                    long_open.push(draft.id);
                    continue;
                }
                _ => continue,
            };
            steps.push((draft.id, step));
        }
        self.has_unlocked_drafts = steps.iter().any(|(_, step)| matches!(step, Step::Pause(Pause::Unlocked(_))));
        steps.sort_unstable_by_key(|(id, _)| *id);
        for (id, step) in steps {
            match self.drafts.get(id) {
                Some(draft) if step == Step::Send && draft.size == 0 => self.decide(id),
                _ => self.take_step(id, step, None),
            }
        }
        long_open.into_iter().for_each(|id| self.notice_open(id));
    }

    fn notice_open(&mut self, id: DraftId) {
        let Some(draft) = self.drafts.get_mut(id) else { return };
        draft.was_noticed_open = true;
        let command = draft.author.pid.map_or_else(|| "ps -e".into(), |pid| format!("ps -p {pid}"));
        let hint = Hint::new(
            "It has been open for a minute, and is delivered only when it is closed. See who wrote it",
            command,
        );
        let event = Event {
            kind: Kind::Notice,
            rule: Rule::OpenDraft,
            op: "write",
            path: &draft.path(),
            by: &draft.author,
            hint: &hint,
        };
        self.sources.reporter.report(event);
    }

    /// `umount -lf` looks like any other unmount, though it waits for nobody.
    fn is_held_by_a_writer(&self, draft: &Draft) -> bool {
        let processes = self.identities.processes();
        self.handles.of_draft(draft.id).any(|ino| draft.writers.iter().any(|pid| processes.has_open(*pid, ino)))
    }

    /// Takes no more writes, and sends or sets aside every draft; [`work`](Self::work) then delivers.
    /// `was_unmounted` says that the kernel let go of the mount, which it does only once every file
    /// is closed.
    pub fn end(&mut self, was_unmounted: bool) {
        self.has_ended = true;
        let now = self.now();
        let mut ids: Vec<_> =
            self.drafts.iter().filter(|draft| draft.stage != Stage::Sent).map(|draft| draft.id).collect();
        ids.sort_unstable();
        for id in ids {
            if self.drafts.get(id).is_some_and(|draft| match draft.stage {
                Stage::Open { .. } => {
                    was_unmounted
                        && draft.flushed.is_some_and(|flushed| now < flushed + LOST_RELEASE)
                        && !self.is_held_by_a_writer(draft)
                }
                stage => matches!(stage, Stage::Paused(Pause::Unlocked(_))),
            }) {
                self.decide(id);
            }
            let step = match self.drafts.get(id).map(|draft| draft.stage) {
                Some(Stage::Open { .. }) => Step::SetAside("the mount ended while it was open".into()),
                Some(Stage::Paused(_)) => Step::SetAside("the mount ended before it was finished".into()),
                _ => continue,
            };
            self.take_step(id, step, None);
        }
    }
}
