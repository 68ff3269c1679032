//! `st ding`: types a notice of new mail into a terminal session, for runtimes that take no push.
//!
//! One thread works through the mail, and sleeps until the inbox or the status changes, or a timer is due. Another
//! follows the [news](news). A lock keeps their sends from overlapping.

mod foreground;
mod guard;
mod news;
mod queue;
mod screen;
mod settings;
mod terminal;
mod typing;

use std::cell::RefCell;
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use smalltalk_store::gate::Arrivals;
use smalltalk_store::mail::Envelope;
use smalltalk_store::text::one_line;
use smalltalk_store::watch::Scope;
use smalltalk_store::{Agent, FileName, Mail, Mailbox, Priority, Status, Store, unix_millis};

use crate::agent::tidy::{Drift, Tidy};
use crate::harness::notices::wording::Notice;
use crate::output::note;
use crate::process::signal::Stop;
use guard::Guard;
use queue::{Queue, Waiting};
pub use screen::Screen;
pub use settings::{Settings, VARIABLES};
pub use terminal::Terminal;

const ATTEMPTS: u32 = 5;
const MISSES_UNTIL_GONE: u32 = 3;
/// Keeps an interval of 0 from spinning.
const SHORTEST_RETRY: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Ding {
    pub store: Store,
    pub agent: Agent,
    pub terminal: Terminal,
    /// The session as the user named it.
    pub session: String,
    pub settings: Settings,
    pub retry_every: Duration,
    /// Zero turns a timer off.
    pub tidy_every: Duration,
    pub refresh_every: Duration,
    pub exits_with_session: bool,
    pub skips_low_priority: bool,
    /// The line that was typed last, until it has been submitted.
    pub unsubmitted: RefCell<String>,
}

struct Timer {
    period: Duration,
    due: Option<Duration>,
}

impl Timer {
    fn every(period: Duration) -> Self {
        Self { period, due: (!period.is_zero()).then_some(period) }
    }

    fn fires(&mut self, now: Duration) -> bool {
        let fires = self.due.is_some_and(|due| due <= now);
        if fires {
            self.due = Some(now + self.period);
        }
        fires
    }
}

/// What is known of the session.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Unchecked,
    Awaited,
    Missed(u32),
}

impl Ding {
    /// Starts watching. Also returns the mail that came since the agent last wrote its status.
    pub fn watch(&self) -> Result<(Arrivals, Vec<FileName>)> {
        let (arrivals, backlog) = Arrivals::new(&self.store, Scope::MailOf(self.agent.clone()))?;
        let mut names = names(backlog);
        if let Ok(Some(status)) = self.store.status_file(&self.agent) {
            let mailboxes = self.store.mailboxes(&self.agent)?;
            let modified = |name: &FileName| Some(mailboxes.dir(Mailbox::Inbox)?.stat(name).ok()??.modified);
            names.retain(|name| {
                name.message_id().is_some_and(|id| id.millis() > unix_millis(status.modified))
                    || modified(name).is_none_or(|modified| modified > status.modified)
            });
        }
        Ok((arrivals, names))
    }

    /// Runs until `stop` is requested or the session is gone.
    pub fn run(&self, mut arrivals: Arrivals, unseen: Vec<FileName>, stop: &Stop) {
        let clock = Instant::now();
        let mut queue = Queue::default();
        let mut tidy = Tidy::default();
        let mut presence = Presence::Unchecked;
        let [mut rescan, mut tidying, mut heartbeat] =
            [self.settings.rescan_every, self.tidy_every, self.refresh_every].map(Timer::every);
        let period = self.settings.session_check_every;
        let mut checkup =
            Timer { period, due: (self.exits_with_session && !period.is_zero()).then_some(Duration::ZERO) };
        self.trace(format_args!("watching {}/inbox; {} to announce at start", self.agent, unseen.len()));
        self.take_in(&mut queue, unseen, Duration::ZERO);

        while !stop.is_requested() {
            let now = clock.elapsed();
            if checkup.fires(now) && self.is_session_gone(&mut presence) {
                return log(format_args!("target session \"{}\" is gone", self.session));
            }
            if heartbeat.fires(now) {
                self.store.refresh_status(&self.agent).unwrap_or_else(log);
            }
            if rescan.fires(now) {
                let unread = self.store.mailboxes(&self.agent).and_then(|mailboxes| mailboxes.unread());
                unread.map(|names| queue.remind(names, now)).unwrap_or_else(log);
            }
            if tidying.fires(now) {
                let report = |drift| self.report(&drift, stop);
                tidy.check(&self.store, &self.agent, report).unwrap_or_else(log);
            }

            let mut next_notice = queue.next_due();
            if next_notice.is_some_and(|due| due <= now) {
                next_notice = if self.is_gated() {
                    Some(now + self.retry())
                } else {
                    self.deliver_next(&mut queue, clock, stop);
                    queue.next_due()
                };
            }
            let wake = [checkup.due, heartbeat.due, rescan.due, tidying.due, next_notice].into_iter().flatten().min();
            let arrived = names(arrivals.wait(wake.map(|wake| wake.saturating_sub(clock.elapsed()))));
            arrived.iter().for_each(|name| self.trace(format_args!("arrived: {name}")));
            self.take_in(&mut queue, arrived, clock.elapsed());
        }
    }

    fn take_in(&self, queue: &mut Queue, mut names: Vec<FileName>, now: Duration) {
        queue.only_remind(self.take_news(&mut names), now, self.settings.quiet);
        queue.arrive(names, now);
    }

    fn is_gated(&self) -> bool {
        matches!(self.store.status(&self.agent), Status::Busy | Status::Dnd)
    }

    fn retry(&self) -> Duration {
        self.retry_every.max(SHORTEST_RETRY)
    }

    fn is_session_gone(&self, presence: &mut Presence) -> bool {
        *presence = match *presence {
            _ if self.terminal.is_alive() => Presence::Missed(0),
            Presence::Missed(misses) => Presence::Missed(misses + 1),
            Presence::Awaited => Presence::Awaited,
            Presence::Unchecked => {
                log(format_args!("waiting for target session \"{}\" to appear", self.session));
                Presence::Awaited
            }
        };
        *presence == Presence::Missed(MISSES_UNTIL_GONE)
    }

    /// Reads the queued messages that are new, and drops those that have left the inbox. It also drops those that
    /// the brake holds, which the agent hears of when that lets go.
    fn read_queued(&self, queue: &mut Queue, now: Duration) {
        let mailboxes = self.store.mailboxes(&self.agent);
        let wakes = self.store.wakes(&self.agent).ok().filter(|wakes| wakes.launched().is_some());
        let is_there = |waiting: &mut Waiting| -> Result<bool> {
            let mailboxes = mailboxes.as_ref().map_err(|error| anyhow!("{error}"))?;
            if !mailboxes.standing(Mailbox::Inbox, &waiting.name)?.counts() {
                return Ok(false);
            }
            if wakes.as_ref().is_some_and(|wakes| wakes.is_braked(&waiting.name)) {
                return Ok(false);
            }
            if waiting.envelope.is_none() {
                waiting.envelope = mailboxes.open(Mailbox::Inbox, &waiting.name)?.map(|message| message.envelope());
            }
            let is_skipped = |mail: &Envelope| self.skips_low_priority && mail.priority == Some(Priority::Low);
            Ok(waiting.envelope.as_ref().is_some_and(|mail| !is_skipped(mail)))
        };
        queue.waiting.retain_mut(|waiting| {
            is_there(waiting).unwrap_or_else(|error| {
                self.trace(error);
                (waiting.envelope, waiting.due) = (None, now + self.retry());
                true
            })
        });
    }

    /// Types at most one line, so that new mail and a new status count before the next.
    fn deliver_next(&self, queue: &mut Queue, clock: Instant, stop: &Stop) {
        let now = clock.elapsed();
        self.read_queued(queue, now);
        let Some((place, mut batch)) = queue.take_batch(now) else { return };
        let mail = || batch.iter().filter_map(|waiting| waiting.envelope.as_ref());
        let Some(newest) = mail().max_by_key(|mail| mail.ts) else { return };
        let is_urgent = mail().any(|mail| mail.priority == Some(Priority::High));
        let line = Notice::Typed { newest, count: batch.len() }.text(&self.agent);

        // In a flood, new mail must not count as one more look at input that was seen a moment ago.
        let guard = batch.iter_mut().find(|waiting| waiting.due <= now).map(|waiting| &mut waiting.guard);
        let error = match guard.map_or(Ok(false), |guard| self.offer(&line, guard, is_urgent, stop)) {
            Ok(true) => {
                self.trace(format_args!("submitted: {line}"));
                return queue.delivered(batch, clock.elapsed(), self.settings.quiet);
            }
            Ok(false) if self.is_gated() => return queue.put_back(place, batch, now),
            Ok(false) => {
                let pause = if is_urgent { self.retry().min(self.settings.hold_for) } else { self.settings.hold_for };
                return queue.put_back(place, batch, clock.elapsed() + pause.max(SHORTEST_RETRY));
            }
            Err(error) => error,
        };

        log(error.context("send failed"));
        batch.iter_mut().for_each(|waiting| waiting.failures += 1);
        let hopeless: Vec<_> = batch.extract_if(.., |waiting| waiting.failures >= ATTEMPTS).collect();
        if let [first, rest @ ..] = &hopeless[..] {
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            log(format_args!("giving up on {}{more} until the next rescan", first.name));
        }
        queue.put_back(place, batch, clock.elapsed() + self.retry());
    }

    /// Types the tidy check's line, unless the pane guard would hold a notice. Says whether it did.
    fn report(&self, drift: &Drift, stop: &Stop) -> bool {
        let line = Notice::TypedDrift(drift).text(&self.agent);
        self.offer(&line, &mut Guard::default(), false, stop).map_err(log).unwrap_or(false)
    }

    fn trace(&self, text: impl Display) {
        if self.settings.is_debugging {
            note!("[st ding debug] {}", one_line(&text.to_string()));
        }
    }
}

fn names(mail: Vec<Mail>) -> Vec<FileName> {
    mail.into_iter().map(|mail| mail.name).collect()
}

pub fn log(text: impl Display) {
    note!("st ding: {}", one_line(&format!("{text:#}")));
}
