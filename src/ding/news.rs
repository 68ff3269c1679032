//! Typing what the rules of [`Wakes`] call for, as the other wakers tell it.
//!
//! That is all the news of a launched agent that nothing else can wake, and the jobs of an agent that was not launched.

use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use smalltalk_store::wakes::{Moment, News, Wakes};
use smalltalk_store::{FileName, Mail, Mailbox, Priority};

use super::guard::Guard;
use super::{Ding, log};
use crate::harness::notices::Listener;
use crate::harness::notices::wording::Notice;
use crate::process::signal::Stop;

/// What the guard has seen while the same news waited.
#[derive(Default)]
struct Attempts {
    guard: Guard,
    pause: Duration,
    /// The last notice in a harness's queue that was got moving.
    unstuck: Option<u64>,
}

impl Ding {
    /// Runs until `stop` is requested.
    pub fn follow_news(&self, stop: &Stop) -> Result<()> {
        let wakes = self.store.wakes(&self.agent)?;
        let (mut watch, _) = wakes.watch()?;
        let mut attempts = Attempts::default();
        while !stop.is_requested() {
            let within = self.type_news(&wakes, &mut attempts, stop).unwrap_or_else(|error| {
                log(error.context("send failed"));
                Some(self.longer_pause(&mut attempts))
            });
            watch.wait(within)?;
        }
        Ok(())
    }

    /// Returns how soon to look again.
    fn type_news(&self, wakes: &Wakes, attempts: &mut Attempts, stop: &Stop) -> Result<Option<Duration>> {
        let (ahead, moment) = match wakes.launched() {
            None if self.store.served_by(&self.agent).is_empty() => return Ok(None),
            None => (Moment::IdleForWork, Moment::IdleForWork),
            Some(launched) if launched.needs_typing => (Moment::Waiter, Moment::Idle),
            Some(_) => return self.unstick(wakes, attempts, stop),
        };
        let outlook = wakes.outlook(ahead)?;
        if !outlook.is_due {
            return Ok(outlook.within);
        }
        // The agent's hooks wait while it is told, so a pane that is plainly in a turn is left alone.
        let offer = |news: &News| self.offer(&self.line_for(news), &mut attempts.guard, false, stop);
        if self.terminal.look()?.is_safe() && wakes.tell(moment, offer)? {
            *attempts = Attempts::default();
        }
        Ok(Some(self.longer_pause(attempts)))
    }

    /// After Esc, Codex reads its queue again only once something has been typed.
    fn unstick(&self, wakes: &Wakes, attempts: &mut Attempts, stop: &Stop) -> Result<Option<Duration>> {
        let Some(notice) = wakes.stuck_notice().filter(|notice| attempts.unstuck != Some(*notice)) else {
            return Ok(None);
        };
        if self.offer(&Notice::TypedNudge.text(&self.agent), &mut attempts.guard, false, stop)? {
            *attempts = Attempts { unstuck: Some(notice), ..Attempts::default() };
        }
        Ok(Some(self.longer_pause(attempts)))
    }

    fn longer_pause(&self, attempts: &mut Attempts) -> Duration {
        attempts.pause = (attempts.pause * 2).min(self.settings.hold_for).max(self.retry());
        attempts.pause
    }

    fn line_for(&self, news: &News) -> String {
        let mail = news.mail.iter().max_by_key(|mail| mail.ts);
        let mail = mail.map(|newest| Notice::Typed { newest, count: news.mail.len() });
        news.work.as_ref().map(Notice::TypedWork).or(mail).map(|notice| notice.text(&self.agent)).unwrap_or_default()
    }

    /// Takes out of `names` the mail whose first notice is typed as news, and not from the queue.
    pub(super) fn take_news(&self, names: &mut Vec<FileName>) -> Vec<FileName> {
        let launched = self.store.wakes(&self.agent).ok().and_then(|wakes| wakes.launched());
        if !launched.is_some_and(|launched| launched.needs_typing) {
            return Vec::new();
        }
        let is_news = |name: &mut FileName| {
            let mail = Mail { agent: self.agent.clone(), mailbox: Mailbox::Inbox, name: name.clone() };
            self.store.envelope(&mail).priority != Some(Priority::Low)
        };
        names.extract_if(.., is_news).collect()
    }

    /// Keeps the agent's other typists from the pane until it is dropped. With no local state there are none.
    pub fn take_keyboard(&self) -> Option<File> {
        let path = Listener { store: self.store.clone(), agent: self.agent.clone() }.file("keyboard").ok()?;
        File::create(path).ok().filter(|file| file.lock().is_ok())
    }
}
