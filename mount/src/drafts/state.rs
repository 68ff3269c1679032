//! The state machine of one draft. [`State::step`] alone decides when accepted bytes leave.
//!
//! ```text
//! Open ──last close──▶ Closed ──reopened──▶ Open
//!   │                    │ renamed, unlocked or timed out
//!   └────────────────────┴──▶ sent, set aside, or discarded
//! ```

use std::time::{Duration, Instant};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use smalltalk_store::violations::Rule;

use crate::delivery::Failure;
use crate::model::Fault;
use crate::wire::packing;

/// How long a draft closed inside its header waits for the rest.
const HEADER_WAIT: Duration = Duration::from_secs(10);
/// How long a draft that may or may not be meant waits for a write or a rename.
const DOUBT_WAIT: Duration = Duration::from_secs(4);
/// How long any other closed draft waits.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// How long an editor that removed its lock, and is still running, has to make it anew.
const RELOCK_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct State {
    stage: Stage,
    /// When it entered its stage.
    #[serde(with = "packing")]
    since: Instant,
    flaw: Option<Flaw>,
    is_deleted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    Open { handles: u32 },
    Closed(Delay),
}

/// Why a closed draft is not delivered yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Delay {
    Scratch,
    /// It goes unless something is done to it soon.
    Doubtful,
    Empty,
    InsideHeader,
    Locked,
    /// Its lock was just removed by this process, which may be about to make it again, as nano does
    /// at the first keystroke after a save.
    Unlocked(u32),
}

/// Why a draft must not be delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Flaw {
    OpenerKilled,
    /// A later write makes up for this: whoever opened it went on after a helper died.
    LastWriterKilled,
    WriteFailed(#[serde(with = "packing")] Errno),
    /// It was lengthened, and not all of it was written.
    Unfilled,
    /// It covers only the start of the file that it would replace.
    Partial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Opened,
    Wrote,
    Spoiled(Flaw),
    /// One handle fewer.
    Released,
    Renamed,
    Deleted,
    /// Its editor's lock was deleted, perhaps by a process that may make it again.
    Unlocked(Option<u32>),
    TimePassed,
    /// `was_closed` says that its last close came, though we were never told.
    MountEnded {
        was_closed: bool,
    },
}

/// What is so of a draft when an event comes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub is_scratch: bool,
    /// Whether it has a scratch name that editors give to files of their own.
    pub is_litter: bool,
    /// Whether it is an attachment that its writer may yet fill or rename.
    pub is_doubtful: bool,
    /// Whether some editor has its name open, even one that has not written it yet.
    pub is_in_an_editor: bool,
    pub replaces: bool,
    /// Whether it finishes or fails a job, which it does even if it is empty.
    pub ends_a_job: bool,
    pub is_empty: bool,
    pub ends_inside_header: bool,
    /// A flaw that more writing could still mend.
    pub shortfall: Option<Flaw>,
    pub is_locked: bool,
    /// Whether its editor is still running.
    pub has_editor: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Keep,
    Send,
    SetAside(Cause),
    Discard(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Flawed(Flaw),
    Abandoned,
    EndedOpen,
    EndedUnfinished,
}

/// Every reason for which a draft goes with no copy kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    Empty,
    /// Deleted or renamed over, by someone who may.
    Deleted,
    Litter,
}

impl Cause {
    pub fn failure(self) -> Failure {
        let cause: String = match self {
            Self::Flawed(Flaw::OpenerKilled | Flaw::LastWriterKilled) => "its writer was killed by a signal".into(),
            Self::Flawed(Flaw::WriteFailed(errno)) => format!("a write to it failed ({})", std::io::Error::from(errno)),
            Self::Flawed(Flaw::Unfilled) => "it was lengthened and never filled".into(),
            Self::Flawed(Flaw::Partial) => "it covers only the start of a file that is replaced whole".into(),
            Self::Abandoned => "it lay closed and undelivered for ten minutes".into(),
            Self::EndedOpen => "the mount ended while it was open".into(),
            Self::EndedUnfinished => "the mount ended before it was finished".into(),
        };
        match self {
            Self::Flawed(Flaw::Partial) => Failure::refused(Rule::Immutable, cause),
            Self::Flawed(Flaw::Unfilled) => Failure::refused(Rule::Undelivered, cause),
            _ => Failure::because(cause),
        }
    }
}

impl State {
    pub fn new(stage: Stage, now: Instant) -> Self {
        Self { stage, since: now, flaw: None, is_deleted: false }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open { .. })
    }

    pub fn since(&self) -> Instant {
        self.since
    }

    pub fn is_flawed(&self) -> bool {
        self.flaw.is_some()
    }

    /// The error of a write that failed, which every later change gets too.
    pub fn failed_write(&self) -> Option<Fault> {
        if let Some(Flaw::WriteFailed(errno)) = self.flaw { Some(errno.into()) } else { None }
    }

    pub fn is_deleted(&self) -> bool {
        self.is_deleted
    }

    pub fn step(&mut self, event: Event, facts: &Facts, now: Instant) -> Effect {
        use Stage::{Closed, Open};
        let waited = now.saturating_duration_since(self.since);
        match event {
            Event::Wrote => self.flaw = self.flaw.filter(|flaw| *flaw != Flaw::LastWriterKilled),
            Event::Spoiled(flaw) if matches!(self.flaw, None | Some(Flaw::LastWriterKilled)) => self.flaw = Some(flaw),
            Event::Deleted => self.is_deleted = true,
            Event::Renamed => self.since = now,
            _ => {}
        }
        match (self.stage, event) {
            (Open { handles }, Event::Opened) => self.stage = Open { handles: handles + 1 },
            (Closed(_), Event::Opened) => self.enter(Open { handles: 1 }, now),
            (Open { handles: handles @ 2.. }, Event::Released) => self.stage = Open { handles: handles - 1 },
            (Open { .. }, Event::Released) | (Closed(_), Event::Renamed | Event::Deleted | Event::Unlocked(None)) => {
                return self.decide(facts, now);
            }
            (Closed(_), Event::Unlocked(Some(editor))) => self.enter(Closed(Delay::Unlocked(editor)), now),

            (Closed(Delay::Unlocked(_) | Delay::InsideHeader | Delay::Doubtful), Event::TimePassed)
                if facts.is_locked =>
            {
                self.enter(Closed(Delay::Locked), now);
            }
            (Closed(Delay::Doubtful), Event::TimePassed) if waited >= DOUBT_WAIT && !facts.is_in_an_editor => {
                return Effect::Send;
            }
            (Closed(Delay::InsideHeader), Event::TimePassed) if waited >= HEADER_WAIT => return Effect::Send,
            (Closed(Delay::Unlocked(_)), Event::TimePassed) if waited >= RELOCK_WAIT || !facts.has_editor => {
                return self.decide(facts, now);
            }
            (Closed(_), Event::TimePassed) if waited >= ABANDONED_AFTER && !facts.has_editor => {
                return self.give_up(Cause::Abandoned, facts);
            }

            (Open { .. }, Event::MountEnded { was_closed: false }) => return self.give_up(Cause::EndedOpen, facts),
            (Open { .. } | Closed(Delay::Unlocked(_) | Delay::Doubtful), Event::MountEnded { .. }) => {
                return match self.decide(facts, now) {
                    // No write or rename can follow now.
                    Effect::Keep if self.stage == Closed(Delay::Doubtful) && !facts.is_in_an_editor => Effect::Send,
                    Effect::Keep => self.give_up(Cause::EndedUnfinished, facts),
                    effect => effect,
                };
            }
            (Closed(_), Event::MountEnded { .. }) => return self.give_up(Cause::EndedUnfinished, facts),
            _ => {}
        }
        Effect::Keep
    }

    fn enter(&mut self, stage: Stage, now: Instant) {
        if self.stage != stage {
            (self.stage, self.since) = (stage, now);
        }
    }

    /// What becomes of a draft that nobody has open.
    fn decide(&mut self, facts: &Facts, now: Instant) -> Effect {
        let delay = match self.flaw.or(facts.shortfall) {
            _ if self.is_deleted => return Effect::Discard(Reason::Deleted),
            Some(flaw) => return self.give_up(Cause::Flawed(flaw), facts),
            _ if facts.is_scratch => Delay::Scratch,
            _ if facts.replaces => return Effect::Send,
            _ if facts.is_locked => Delay::Locked,
            _ if facts.is_doubtful => Delay::Doubtful,
            _ if facts.is_empty && !facts.ends_a_job => Delay::Empty,
            _ if facts.ends_inside_header => Delay::InsideHeader,
            _ => return Effect::Send,
        };
        self.enter(Stage::Closed(delay), now);
        Effect::Keep
    }

    fn give_up(&self, cause: Cause, facts: &Facts) -> Effect {
        match cause {
            _ if self.is_deleted => Effect::Discard(Reason::Deleted),
            _ if facts.is_empty => Effect::Discard(Reason::Empty),
            _ if facts.is_litter => Effect::Discard(Reason::Litter),
            _ => Effect::SetAside(cause),
        }
    }
}

#[cfg(test)]
mod tests {
    use Effect::{Discard, Keep, Send, SetAside};
    use Event::{Deleted, MountEnded, Opened, Released, Renamed, Spoiled, TimePassed, Unlocked, Wrote};

    use super::*;

    #[test]
    fn accepted_bytes_leave_only_as_this_table_says() {
        let text = Facts::default();
        let [scratch, empty] = [Facts { is_scratch: true, ..text }, Facts { is_empty: true, ..text }];
        let [locked, half] = [Facts { is_locked: true, ..text }, Facts { ends_inside_header: true, ..text }];
        let [litter, edited] = [Facts { is_litter: true, ..scratch }, Facts { has_editor: true, ..locked }];
        let [helper, opener, failed] = [Flaw::LastWriterKilled, Flaw::OpenerKilled, Flaw::WriteFailed(Errno::NOSPC)];
        let doubtful = Facts { is_doubtful: true, ..text };
        let flawed = |flaw| SetAside(Cause::Flawed(flaw));
        let [cut_off, unmounted] = [false, true].map(|was_closed| MountEnded { was_closed });
        // A draft that is open once, the events that come before, and the last with its facts and its second.
        type Row<'a> = (Facts, &'a [Event], Facts, Event, u64, Effect);
        let table: &[Row<'_>] = &[
            (text, &[Wrote], text, Released, 0, Send),
            (text, &[Opened], text, Released, 0, Keep),
            (text, &[], text, Renamed, 0, Keep),
            (text, &[], text, TimePassed, 9999, Keep),
            (text, &[Deleted], text, Released, 0, Discard(Reason::Deleted)),
            (text, &[Spoiled(helper)], text, Released, 0, flawed(helper)),
            (text, &[Spoiled(helper), Wrote], text, Released, 0, Send),
            (text, &[Spoiled(helper), Spoiled(opener), Wrote], text, Released, 0, flawed(opener)),
            (text, &[Spoiled(failed), Spoiled(helper), Wrote], text, Released, 0, flawed(failed)),
            (text, &[], Facts { shortfall: Some(Flaw::Unfilled), ..text }, Released, 0, flawed(Flaw::Unfilled)),
            (text, &[], Facts { replaces: true, ..empty }, Released, 0, Send),
            (empty, &[Released], empty, TimePassed, 600, Discard(Reason::Empty)),
            (scratch, &[Released], text, Renamed, 0, Send),
            (scratch, &[Released], scratch, Deleted, 0, Discard(Reason::Deleted)),
            (scratch, &[Released], scratch, TimePassed, 599, Keep),
            (scratch, &[Released], scratch, TimePassed, 600, SetAside(Cause::Abandoned)),
            (litter, &[Released], litter, TimePassed, 600, Discard(Reason::Litter)),
            (doubtful, &[Released], doubtful, TimePassed, 3, Keep),
            (doubtful, &[Released], doubtful, TimePassed, 4, Send),
            (doubtful, &[Released], Facts { is_in_an_editor: true, ..doubtful }, TimePassed, 4, Keep),
            (doubtful, &[Released], doubtful, cut_off, 0, Send),
            (doubtful, &[], doubtful, cut_off, 0, SetAside(Cause::EndedOpen)),
            (half, &[Released], half, TimePassed, 9, Keep),
            (half, &[Released], half, TimePassed, 10, Send),
            (locked, &[Released], edited, TimePassed, 9999, Keep),
            (locked, &[Released], locked, TimePassed, 600, SetAside(Cause::Abandoned)),
            (locked, &[Released], text, Unlocked(None), 0, Send),
            (locked, &[Released, Unlocked(Some(7))], Facts { has_editor: true, ..text }, TimePassed, 0, Keep),
            (locked, &[Released, Unlocked(Some(7))], edited, TimePassed, 1, Keep),
            (locked, &[Released, Unlocked(Some(7))], text, TimePassed, 0, Send),
            (locked, &[Released, Unlocked(Some(7))], text, cut_off, 0, Send),
            (text, &[], text, cut_off, 0, SetAside(Cause::EndedOpen)),
            (text, &[], text, unmounted, 0, Send),
            (text, &[], scratch, unmounted, 0, SetAside(Cause::EndedUnfinished)),
            (half, &[Released], half, unmounted, 0, SetAside(Cause::EndedUnfinished)),
        ];
        for (before, events, facts, last, second, effect) in table {
            let now = Instant::now();
            let mut state = State::new(Stage::Open { handles: 1 }, now);
            assert!(events.iter().all(|event| state.step(*event, before, now) == Keep), "{events:?}");
            let later = now + Duration::from_secs(*second);
            assert_eq!(state.step(*last, facts, later), *effect, "{events:?}, then {last:?} with {facts:?}");
        }
    }
}
