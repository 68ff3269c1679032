//! Between local records and what machines tell each other: reading a record as a claim, and taking a step on it.

use std::time::Duration;

use super::Claimant;
use crate::holds::{Ask, Ending, Grant, Holds, Item, Moment, Record, Sharing, State, Subject, Turn, patience};
use crate::homes::{Entry, How, Key, Known, Open, Step, View, short};
use crate::plan::Marker;
use crate::{Agent, FileName, Mail, Mailbox, Result, format_age};

/// The most earlier holders that a record keeps, since a larger record would count as damaged.
const MOST_TRIED: usize = 256;

impl Holds {
    /// `me` is this machine's id and label.
    pub(super) fn known(&self, queue: &Agent, job: &FileName, record: &Record, me: (&str, &str)) -> Result<Known> {
        let sharing = &record.sharing;
        let (machine, label) = sharing.machine.clone().unwrap_or_else(|| (me.0.into(), me.1.into()));
        let ticket = sharing.ticket.unwrap_or(record.since_ms);
        let ask = Ask { queue: queue.clone(), agent: record.holder.clone(), ticket };
        let entry = Entry {
            key: Key { ask, job: job.clone(), machine },
            label,
            tried: record.tried.clone(),
            lease_ms: record.lease_ms,
            note: record.note.clone(),
            grant: sharing.grant.clone(),
            renewal: sharing.is_away.then_some(record.renewed.unix_ms),
        };
        let end = self.ending(record)?.map(|ending| match ending {
            Ending::TakenBack => How::Ended(ending),
            _ if sharing.grant.is_some() => How::Declined,
            _ => How::Ended(ending),
        });
        Ok(Known {
            entry,
            end,
            is_closing: record.failure.is_some() || record.promise.is_some(),
            is_away: sharing.is_away,
            heard: sharing.heard.clone(),
            finished: sharing.is_finished.then(|| record.renewed.clone()),
        })
    }

    /// Gives a worker elsewhere the first of `ready` that it may have. If it must wait, says how long.
    pub(super) fn grant(&self, open: &Open, ready: &[FileName]) -> Result<Option<Duration>> {
        let Ask { queue, agent, ticket } = &open.ask;
        let sharing = Sharing {
            machine: Some((open.machine.clone(), open.label.clone())),
            ticket: Some(*ticket),
            grant: Some(Grant { answers: open.stamp.clone(), files: Vec::new() }),
            ..Sharing::default()
        };
        if agent == queue || ready.is_empty() {
            return Ok(None);
        }
        self.note_heard(queue, agent);
        let holds = self.clone().with_gate(|_| true);
        let claimed = holds.turn()?.claim(queue, &Claimant::elsewhere(agent, sharing), [], ready.iter().cloned())?;
        Ok(claimed.put_off.iter().map(|(_, pause)| *pause).min().filter(|_| claimed.job.is_none()))
    }
}

impl Turn<'_> {
    /// Says whether it was taken. It is not if the record has changed since `view`, or files have yet to arrive.
    pub(super) fn take_step(&self, view: &View, step: Step) -> Result<bool> {
        let key = match &step {
            Step::Withdraw(ask) => return self.withdraw(ask).map(|()| true),
            Step::Copy(entry) | Step::Hear(entry, _) | Step::Accept(entry) => &entry.key,
            Step::Move(key) | Step::HearFinished(key) | Step::Archive(key) | Step::Drop(key) => key,
            Step::End(key, _) | Step::Forget(key, _) => key,
        };
        let holds = self.holds;
        let Key { ask: Ask { queue, agent, .. }, job, .. } = key;
        let item = Item::Job(queue.clone(), job.clone());
        if matches!(step, Step::Accept(_)) {
            self.enter(Subject::asking(agent))?;
        }
        let found = self.read(&item)?;
        let is_failing = matches!(found, Some((_, State::Failing)));
        let record = found.map(|(record, _)| record);
        let known = record.as_ref().map(|it| holds.known(queue, job, it, (view.me, view.label))).transpose()?;
        // The view leaves out what an inbox's owner has picked up there.
        let known = known.filter(|known| known.is_taken() || known.entry.key.ask.agent != *queue);
        if known.as_ref() != view.on_job(key) {
            return Ok(false);
        }
        match (&step, record) {
            (Step::Copy(_), _) if is_failing && view.is_home(queue) => return Ok(false),
            (Step::Copy(entry), earlier) => {
                let same = earlier.clone().filter(|_| view.record(key).is_some_and(Known::is_taken));
                let mut record = same.unwrap_or_else(|| record_of(entry, earlier, view.is_away(queue)));
                record.sharing.machine = Some((key.machine.clone(), entry.label.clone()));
                record.sharing.grant.take_if(|_| record.sharing.is_away);
                record.note = entry.note.clone();
                self.write(&item, &record)?;
            }
            (Step::Accept(entry), earlier) => return self.accept(&item, entry, earlier),
            (Step::Move(_), Some(mut record)) => {
                record.sharing.is_away ^= true;
                if record.sharing.machine.is_some() {
                    record.renewed = Moment::now();
                }
                self.write(&item, &record)?;
            }
            (Step::Hear(entry, stamp), Some(mut record)) => {
                record.renewed = Moment::now();
                record.note = entry.note.clone();
                record.sharing.heard = stamp.clone();
                record.sharing.grant.take_if(|_| entry.grant.is_none());
                self.write(&item, &record)?;
                holds.note_heard(queue, agent);
            }
            (Step::HearFinished(_), Some(mut record)) => {
                record.sharing.is_finished = true;
                self.write(&item, &record.renewed(None))?;
            }
            (Step::Archive(_), Some(_)) => {
                holds.archive_in_turn(queue, job, &|queue, job| holds.attachments_in(queue, job))?;
                self.remove(&item)?;
            }
            (Step::Drop(_), Some(_)) => self.remove(&item)?,
            (Step::End(_, how), Some(record)) => self.end_as(&item, record, *how)?,
            (Step::Forget(_, loss), Some(record)) => {
                let mail = Mail { agent: queue.clone(), mailbox: Mailbox::Archive, name: job.clone() };
                let failure = holds.store.marked_text(&mail, Marker::Failed)?;
                let failure = failure.map(|text| {
                    format!(
                        "it was failed or cancelled on another machine ({})",
                        short(text.lines().next().unwrap_or_default())
                    )
                });
                let why =
                    loss.map(|how| why_taken(how, &record)).or(failure).filter(|_| record.sharing.grant.is_none());
                why.map_or(Ok(()), |why| self.record_notice(&item, agent, record.since_ms, &why))?;
                self.remove(&item)?;
            }
            (Step::Withdraw(_), _) | (_, None) => return Ok(false),
        }
        Ok(true)
    }

    /// From here on it is an ordinary claim, which the worker's next claim takes up.
    fn accept(&self, item: &Item, entry: &Entry, earlier: Option<Record>) -> Result<bool> {
        let Ask { queue, agent, .. } = &entry.key.ask;
        for file in entry.grant.iter().flat_map(|grant| &grant.files) {
            if !self.holds.is_in_inbox(queue, file)? {
                return Ok(false);
            }
        }
        let mut record = record_of(entry, earlier, true);
        record.session = self.holds.presence(agent)?;
        self.holds.store.remember_claim(queue, agent)?;
        self.write(item, &record)?;
        self.withdraw(&entry.key.ask).map(|()| true)
    }

    fn end_as(&self, item: &Item, mut record: Record, how: How) -> Result<()> {
        let is_own = record.sharing.machine.is_none();
        if is_own && record.sharing.is_away {
            record.sharing.why = Some(why_taken(how, &record));
        }
        let ending = match how {
            How::Ended(ending) => {
                // The holder's machine may tell of the end before it has told that the job was taken up.
                record.sharing.grant.take_if(|_| !is_own);
                ending
            }
            How::Declined | How::Displaced | How::Finished => {
                record.is_excused = true;
                Ending::Lapsed
            }
        };
        self.end(item, record, ending)
    }
}

/// The machine that decides counts the attempts, and so a home goes by its own record if that has more.
fn record_of(entry: &Entry, earlier: Option<Record>, is_away: bool) -> Record {
    let mut record = Record::new(&entry.key.ask.agent, None, entry.lease_ms.map(Duration::from_millis), earlier);
    if is_away || record.tried.len() < entry.tried.len() {
        record.tried = entry.tried.iter().take(MOST_TRIED).cloned().collect();
    }
    record.sharing =
        Sharing { ticket: Some(entry.key.ask.ticket), is_away, grant: entry.grant.clone(), ..Sharing::default() };
    record
}

/// Why a home has ended the claim of a worker here, as a clause.
fn why_taken(how: How, record: &Record) -> String {
    let lease = record.lease_ms.map(Duration::from_millis).filter(|_| how != How::Declined);
    match how {
        How::Ended(Ending::TakenBack) => "its sender took it back".into(),
        How::Ended(Ending::Lapsed) | How::Declined => {
            let time = format_age(patience(lease).as_millis().try_into().unwrap_or(u64::MAX));
            format!("the queue's home did not hear from this machine for {time}")
        }
        _ => "the queue's home has given it to another worker".into(),
    }
}
