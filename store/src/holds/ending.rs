//! Writing down how a hold ended, and whom to tell.
//!
//! A notice is slow to send, so a turn only records it, with the name that it will have. Whoever
//! [tidies](Holds::tidy) next sends it, and by that name nobody sends it twice.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::files::{LOCKS, encode, read};
use super::{Ending, Holds, Item, LockName, Moment, Record, State, Subject, Turn};
use crate::{Agent, FileName, MessageId, Result};

pub(crate) const LOSSES: &str = "losses";
/// A worker's crash also ends the `st mcp` inside it, in order. So long after, that is still the crash.
const AFTERMATH: Duration = Duration::from_secs(30);

/// How a session ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// It was asked to stop. That is no attempt at its jobs, and it is told of no loss.
    Stopped,
    /// Its command came to its end. A job that it leaves unfinished is an attempt, and its locks are just freed.
    Done,
    /// Anything else.
    Crashed,
}

impl Parting {
    /// What is written to a mount's session file to end the session so.
    pub fn word(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Done => "done",
            Self::Crashed => "crashed",
        }
    }

    /// The parting that has this [word](Self::word).
    pub fn of_word(word: &[u8]) -> Option<Self> {
        [Self::Stopped, Self::Done, Self::Crashed].into_iter().find(|it| it.word().as_bytes() == word.trim_ascii())
    }
}

/// A notice that is yet to be sent.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub holder: Agent,
    pub item: Item,
    pub why: String,
    pub notice: FileName,
}

impl Holds {
    pub(crate) fn loss(&self, name: &FileName) -> Result<Option<Loss>> {
        self.folder(LOSSES)?.map_or(Ok(None), |dir| Ok(read(&dir, name)?.whole()))
    }

    /// Whether the hold has ended, and its record does not say so yet.
    pub(crate) fn is_unsettled(&self, record: &Record) -> Result<bool> {
        Ok(record.ended.is_none() && record.failure.is_none() && self.ending(record)?.is_some())
    }

    pub(crate) fn settle(&self, item: &Item) -> Result<()> {
        match self.record(item)? {
            Some(record) if self.is_unsettled(&record)? => self.turn()?.read(item).map(drop),
            Some(record) => self.free_if_retired(item, &record),
            None => Ok(()),
        }
    }

    pub(crate) fn recorded_locks(&self) -> Result<impl Iterator<Item = Item>> {
        Ok(self.names_in(LOCKS)?.into_iter().map(|file| Item::Lock(LockName::of_file(file))))
    }

    /// Ends `agent`'s holds as its last session parts. One that is not the last only leaves word of a crash.
    /// What this cannot change ends with the session all the same.
    pub(super) fn part_with_holds(&self, agent: &Agent, parting: Parting, is_last: bool) {
        let jobs = self.queues().unwrap_or_default().into_iter().flat_map(|queue| {
            let names = self.recorded_jobs(&queue).unwrap_or_default();
            names.into_iter().map(move |name| Item::Job(queue.clone(), name))
        });
        let is_own = |record: &Record| record.holder == *agent && record.session.is_some();
        let part = |item: &Item| {
            let turn = self.turn()?;
            let Some((mut record, State::Held(..))) = turn.read(item)?.filter(|(record, _)| is_own(record)) else {
                return Ok(());
            };
            let is_orderly = match parting {
                Parting::Stopped => record.crashed.as_ref().is_none_or(|crash| crash.age() > AFTERMATH),
                Parting::Done => matches!(item, Item::Lock(_)),
                Parting::Crashed => false,
            };
            match (is_last, is_orderly) {
                (true, true) => turn.end(item, record, Ending::Stopped),
                (true, false) => turn.end(item, record, Ending::Died),
                (false, false) if parting != Parting::Stopped => {
                    record.crashed = Some(Moment::now());
                    turn.write(item, &record)
                }
                _ => Ok(()),
            }
        };
        for item in jobs.chain(self.recorded_locks().into_iter().flatten()) {
            if self.record(&item).is_ok_and(|record| record.is_some_and(|it| is_own(&it) && it.ended.is_none())) {
                part(&item).unwrap_or_else(|error| tracing::warn!(%error, "left to end with the session"));
            }
        }
    }
}

impl Turn<'_> {
    /// Records the end of a hold. The notice comes first, so that a crash cannot lose it.
    pub(crate) fn end(&self, item: &Item, record: Record, ending: Ending) -> Result<()> {
        if let Some(why) = record.why_lost(ending) {
            self.record_loss(item, &record.holder, record.since_ms, &why)?;
        }
        let Item::Job(queue, name) = item else { return self.remove(item) };
        let holder = record.holder.clone();
        self.write(item, &record.end(ending))?;
        self.holds.note_lost(queue, &holder, name);
        Ok(())
    }

    pub(super) fn record_loss(&self, item: &Item, holder: &Agent, since_ms: u64, why: &str) -> Result<()> {
        // A job that left the inbox while it was held was finished behind our back.
        if let Item::Job(queue, name) = item
            && (queue == holder || !self.holds.is_in_inbox(queue, name)?)
        {
            return Ok(());
        }
        self.record_notice(item, holder, since_ms, why)
    }

    /// Has `holder` told of the loss, wherever the job is by now.
    pub(crate) fn record_notice(&self, item: &Item, holder: &Agent, since_ms: u64, why: &str) -> Result<()> {
        let name = loss_name(item, since_ms)?;
        if self.holds.loss(&name)?.is_some() {
            return Ok(());
        }
        let notice = MessageId::fresh()?.file_name();
        let loss = Loss { holder: holder.clone(), item: item.clone(), why: why.into(), notice };
        self.put(Path::new(LOSSES), &name, &encode(&loss)?, |_| Ok(())).map(drop)
    }

    /// Drops the notice for `record`, unless it is sent already.
    pub(super) fn forget_loss(&self, item: &Item, record: &Record) -> Result<()> {
        let name = loss_name(item, record.since_ms)?;
        self.enter_within(Duration::ZERO, Subject::file(Path::new(LOSSES), &name))?;
        self.remove_file(Path::new(LOSSES), &name)
    }
}

fn loss_name(item: &Item, since_ms: u64) -> Result<FileName> {
    FileName::new(format!("{since_ms}-{:x}", Subject::from(item).0))
}
