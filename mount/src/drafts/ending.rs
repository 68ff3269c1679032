//! Putting events to a draft's state machine, and carrying out what it decides.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use smalltalk_store::header::Ties;
use smalltalk_store::violations::{Hint, Kind, Rule};
use smalltalk_store::{FileName, Header, MessageId, Role, journal, unix_millis};

use super::draft::{Certainty, Draft};
use super::receipts::{Reading, Receipt};
use super::state::{Delay, Effect, Event, Facts, Stage};
use super::{Drafts, Fallout, Outline};
use crate::delivery::{Delivery, Failure, LARGE, Nature, Record, Route};
use crate::model::{Contents, DraftId, Node, ReplyName, Target};
use crate::report;
use crate::rules::Breach;

/// A sent draft up to this size is copied to memory, so that its spool file can be reused.
const SMALL: u64 = 16 << 10;
/// A draft flushed this shortly before an unmount was closed, though its release never came.
const LOST_RELEASE: Duration = Duration::from_secs(1);

impl Drafts {
    /// The only way in which a draft leaves the table for good.
    pub(super) fn apply(&mut self, id: DraftId, event: Event) {
        let now = self.now();
        let Ok(facts) = self.table.get(id).map(|draft| self.facts(draft, event)) else { return };
        let Ok(state) = self.table.get_mut(id).map(|draft| &mut draft.state) else { return };
        let effect = state.step(event, &facts, now);
        if effect == Effect::Keep && matches!(state.stage(), Stage::Closed(Delay::Unlocked(_))) {
            self.awaits_an_editor = true;
            self.tick_within(Duration::from_millis(20));
        }
        let is_news = matches!(event, Event::Released | Event::Renamed | Event::Deleted | Event::Unlocked(_));
        if let Some(draft) = self.table.get(id).ok().filter(|_| is_news || effect == Effect::Send) {
            self.explain_hold(draft, effect);
        }
        match (effect, (effect != Effect::Keep).then(|| self.table.remove(id)).flatten()) {
            (Effect::Send, Some(draft)) => self.send(draft),
            (Effect::SetAside(cause), Some(draft)) => self.dispose(draft, Some(cause.failure())),
            (_, Some(draft)) => self.dispose(draft, None),
            (_, None) => {}
        }
    }

    fn facts(&self, draft: &Draft, event: Event) -> Facts {
        if matches!(event, Event::Opened | Event::Wrote | Event::Spoiled(_)) {
            return Facts::default();
        }
        let (is_scratch, lock) = (draft.target == Target::Scratch, self.table.lock_of(draft));
        let is_running = |pid| self.processes.start_time(pid).is_some();
        let ends_a_job = draft.target.job().is_some();
        // A header that was left unfinished under a lock is as its editor saved it.
        let may_go_on = !is_scratch && !ends_a_job && !draft.target.is_attachment() && event != Event::TimePassed;
        Facts {
            is_scratch,
            is_litter: is_scratch && draft.address.name.is_litter(),
            is_doubtful: draft.is_doubtful(),
            is_in_an_editor: draft.is_doubtful() && self.is_in_an_editor(&draft.address),
            replaces: draft.target.replaces(),
            ends_a_job,
            is_empty: draft.bytes.size == 0,
            ends_inside_header: may_go_on && draft.start().is_ok_and(|start| draft.head(&start).is_unfinished),
            shortfall: draft.shortfall(&draft.target).map(|(flaw, _)| flaw),
            is_locked: lock.is_some(),
            has_editor: match (draft.state.stage(), draft.address.name.locked_name().map_or(lock, |_| Some(draft))) {
                _ if event != Event::TimePassed => false,
                (Stage::Closed(Delay::Unlocked(editor)), _) => is_running(editor),
                (_, lock) => lock.is_some_and(|lock| lock.author.pid.map_or(lock.state.is_open(), is_running)),
            },
        }
    }

    /// Sets a draft aside for a reason, or else lets it go.
    fn dispose(&mut self, draft: Draft, failure: Option<Failure>) {
        let mut record = draft.record();
        let size = draft.bytes.size;
        if failure.as_ref().is_some_and(|failure| failure.was_refused) {
            record.nature = Nature::Unawaited;
        }
        // While this share lasts, the spool neither reuses the file nor waits for it to be freed.
        self.fallout
            .push(Fallout::Gone(draft.id, (size > LARGE).then(|| Contents::File(draft.bytes.slot.file().clone()))));
        let last = self.receipts.last_mail.get(&draft.author).and_then(|(_, last)| last.as_deref());
        if (failure.is_some() || draft.state.is_flawed()) && last.is_some_and(|last| draft.supersedes(last)) {
            self.receipts.last_mail.put(&draft.author, None);
        }
        match failure.filter(|_| size > 0).map(|failure| Failure { is_explained: draft.was_refused, ..failure }) {
            Some(failure) => self.courier.set_aside(draft.bytes.slot, record, draft.author, failure),
            None => self.courier.spool.release(draft.bytes.slot, true),
        }
    }

    fn send(&mut self, draft: Draft) {
        let draft = Draft { target: draft.target.settled(), ..draft };
        if draft.certainty == Certainty::OnTrust {
            let advice =
                "Only its owner may empty it, and with nothing written we could not tell that you are. It is unchanged";
            let hint = Hint::new(advice, self.reporter.paths(&draft.author.principal).read(draft.node().path()));
            self.report(&draft, Kind::Refused, Rule::OwnerOnly, "close", hint);
            return self.dispose(draft, None);
        }
        if draft.bytes.size == 0 && self.was_overtaken(&draft) {
            return self.dispose(draft, None);
        }
        self.send_attachments_of(&draft);
        let (record, start) = match self.seal(&draft) {
            Ok(sealed) => sealed,
            Err(failure) => return self.dispose(draft, Some(failure)),
        };
        let (head, Draft { id, target, bytes, author, writers, .. }) = (draft.head(&start), draft);
        let contents = if bytes.size <= SMALL {
            Contents::Memory(start.into())
        } else {
            Contents::File(bytes.slot.file().clone())
        };
        let reply_to = if let Target::Letter(letter) = &target { letter.reply_to } else { None };
        let parent = head.header.as_ref().and_then(Header::in_reply_to).or(reply_to);
        let Ok(mut delivery) = Delivery::new(id, bytes.slot, record, author) else { return };
        delivery.parent = parent;
        let delivery = Arc::new(delivery);
        if target.is_message() {
            self.notice_sender(&delivery, &head);
        }
        if let Target::Letter(letter) = &target {
            self.notice_retired(&delivery, &letter.retired);
        }
        for parcel in &delivery.parcels {
            self.reporter.tell_auditor(report::Clue::Vouched(parcel.place.clone(), parcel.name.clone()));
        }
        self.courier.submit(delivery.clone());

        self.fallout.extend(target.job().cloned().map(Fallout::Ending));
        let places = target.places(&delivery.address).into_iter();
        self.fallout.extend(places.map(|place| Fallout::Closed(delivery.author.principal.clone(), place, parent)));
        if target.role() == Some(Role::Mail) || target.job().is_some() {
            self.receipts.last_mail.put(&delivery.author, Some(delivery.clone()));
        }
        let node = Node::file(&delivery.place, &delivery.name);
        let outline = Outline { node, contents, size: bytes.size, modified: bytes.modified, is_sent: true };
        let (writers, since, reading) = (writers.all, self.now(), Reading::NotYet);
        let replaced = self.receipts.add(Receipt { delivery, target, outline, writers, since, reading });
        self.expire_receipts(replaced);
    }

    /// Whether the file that a draft replaces has been written since. As on any filesystem, closing a
    /// descriptor through which nothing was written must not undo that.
    fn was_overtaken(&self, draft: &Draft) -> bool {
        let is_rival = |other: &Delivery, _| {
            other.place == draft.address.place && other.name == draft.address.name && other.outcome().is_none()
        };
        !self.courier.pending(is_rival).is_empty()
            || self.version_replaced_by(&draft.address.place, &draft.target) != draft.predecessor
    }

    /// `<id>.conf.orig` may be a tool's scratch file or an attachment. If it is still there when its
    /// message goes, it was an attachment.
    fn send_attachments_of(&mut self, message: &Draft) {
        let Target::Named(Role::Mail, name) = &message.target else { return };
        let is_attached = |draft: &&Draft| {
            let is_messages_own =
                matches!(draft.address.name.as_bytes().strip_prefix(name.as_bytes()), Some([b'.' | b'~', ..]));
            matches!(draft.state.stage(), Stage::Closed(Delay::Scratch | Delay::Doubtful))
                && draft.bytes.size > 0
                && draft.address.place == message.address.place
                && draft.address.desk == message.address.desk
                && draft.address.name.family().is_some_and(|id| Some(id) == name.message_id())
                && !is_messages_own
                && !draft.author.principal.is_stranger_to(&message.author.principal)
        };
        for id in self.table.iter().filter(is_attached).map(|draft| draft.id).collect::<Vec<_>>() {
            if let Ok(draft) = self.table.get_mut(id) {
                draft.target = Target::Named(Role::Mail, draft.address.name.clone());
            }
            self.apply(id, Event::Renamed);
        }
    }

    /// Chooses the name and records it. From here on, a crash delivers the draft once.
    fn seal(&mut self, draft: &Draft) -> Result<(Record, Vec<u8>), Failure> {
        let failed = |error: std::io::Error| Failure::because(format!("delivery failed: {error}"));
        let verdict = self.vet(draft, draft.author.agent(), &draft.address, &draft.target, true).map_err(failed)?;
        if let Some(breach) = verdict.and_then(Result::err).filter(|breach| !matches!(breach, Breach::Job(_))) {
            let rule = breach.rule_and_errno().0;
            let cause = match rule {
                Rule::ResourceUrl => "it has no URL",
                Rule::SenderMismatch => "its from is not who wrote it",
                _ => "its header names an agent who would get no copy",
            };
            return Err(Failure::refused(rule, cause));
        }
        let (start, now) = (draft.start().map_err(failed)?, self.clock.wall());
        // Its writer may have seen no error, so this is not taken for a refusal, and the author is told.
        let ties = draft.ties(&start).map_err(|refusal| Failure::new(Rule::JobHeader, refusal.reason))?;
        let name = match &draft.target {
            Target::Named(_, name) => name.clone(),
            Target::Entry(Role::JournalEntry) => self.free_journal_name(draft, unix_millis(now))?,
            _ => MessageId::fresh_at(now)?.file_name(),
        };
        let route = route(draft, &name, ties, now)?;
        let record = Record { sealed: Some((name, draft.bytes.size)), route, ..draft.record() };
        draft.bytes.slot.describe(&record).map_err(failed)?;
        Ok((record, start))
    }

    /// These names have no random part, so two entries must not share a millisecond: not ours, nor
    /// one that was there before the clock stepped back.
    fn free_journal_name(&mut self, draft: &Draft, now: u64) -> smalltalk_store::Result<FileName> {
        let title = String::from_utf8_lossy(draft.address.name.markdown_stem().unwrap_or_default());
        let dir = self.store.dir(&draft.address.place)?;
        loop {
            self.last_journal_time = now.max(self.last_journal_time + 1);
            let name = journal::file_name(self.last_journal_time, &title);
            if dir.as_ref().map_or(Ok(None), |dir| dir.stat(&name))?.is_none() {
                return Ok(name);
            }
        }
    }

    pub(super) fn expire_receipts(&mut self, replaced: Option<Receipt>) {
        let now = self.now();
        let gone = replaced.into_iter().chain(std::iter::from_fn(|| self.receipts.expire(now)));
        self.fallout.extend(
            gone.map(|old| {
                Fallout::Gone(old.delivery.draft, (old.outline.size > LARGE).then_some(old.outline.contents))
            }),
        );
        self.tick_within(Duration::from_secs(1));
    }

    /// Takes the steps that time alone calls for, if any may be due.
    pub fn tick(&mut self) {
        if self.due.is_some_and(|due| due <= self.now()) {
            self.let_time_pass();
        }
    }

    /// For when someone is about to look for what an editor sent by quitting.
    pub fn tick_if_an_editor_may_have_quit(&mut self) {
        if self.awaits_an_editor {
            self.let_time_pass();
        }
    }

    fn let_time_pass(&mut self) {
        (self.due, self.awaits_an_editor) = (None, false);
        self.expire_receipts(None);
        for id in self.table.iter().map(|draft| draft.id).collect::<Vec<_>>() {
            self.apply(id, Event::TimePassed);
            self.notice_if_long_open(id);
        }
        self.due = self.due.filter(|_| self.table.len() > 0 || !self.receipts.is_empty());
    }

    /// Takes no more writes, and sends or sets aside every draft. `is_let_go` says whether none of
    /// these processes still has that draft open.
    pub fn end(&mut self, is_let_go: impl Fn(DraftId, &[u32]) -> bool) {
        self.has_ended = true;
        let now = self.now();
        let mut endings: Vec<_> = (self.table.iter())
            .map(|draft| {
                let was_flushed = draft.writers.flushed.is_some_and(|flushed| now < flushed + LOST_RELEASE);
                let was_closed = was_flushed && is_let_go(draft.id, &draft.writers.all);
                (draft.target == Target::Scratch, draft.id, was_closed)
            })
            .collect();
        // Scratch goes last, since it may lock or go with the others.
        endings.sort_unstable();
        endings.into_iter().for_each(|(_, id, was_closed)| self.apply(id, Event::MountEnded { was_closed }));
    }
}

/// Gives each copy of a message its id, where the address and the text would not lead to them. The first has `name`.
fn route(draft: &Draft, name: &FileName, ties: Ties, now: SystemTime) -> smalltalk_store::Result<Option<Route>> {
    let Target::Letter(letter) = &draft.target else { return Ok(None) };
    let is_addressed = draft.address.group.is_none() && ReplyName::of(&draft.address).is_none() && !letter.is_steered;
    if is_addressed && ties == Ties::default() {
        return Ok(None);
    }
    let ids = name.message_id().map(Ok).into_iter().chain(std::iter::repeat_with(|| MessageId::fresh_at(now)));
    let copies = letter.to.iter().zip(ids).map(|(agent, id)| id.map(|id| (agent.clone(), id)));
    let copies = copies.collect::<smalltalk_store::Result<_>>()?;
    Ok(Some(Route { reply_to: letter.reply_to, copies, filed_with: letter.filed_with.clone(), ties }))
}
