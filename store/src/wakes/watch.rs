//! Sleeping until an agent may have news.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::record::Wakes;
use crate::claims::{Alarm, DueExchange};
use crate::gate::Arrivals;
use crate::holds::{CLAIMS, SESSIONS};
use crate::local::create_private;
use crate::sys::events::{Action, Queue, REPORTS_EVERY_CLOSE, Report, WatchId};
use crate::sys::presence::{hold, is_held};
use crate::watch::{Deadline, Scope};
use crate::{Agent, Dir, Error, FileName, Mail, Result};

/// Each of an agent's wakers holds this file.
const WAKERS: &str = "wakers";
/// How often to look where events cannot be relied on.
const POLL: Duration = Duration::from_secs(5);
/// A claim's record is written just before its worker's, and a closed file is reported just before it is unlocked.
const SETTLE: Duration = Duration::from_millis(100);

/// A waker's watch on the agent's inbox, status and turns, and on the queues that it serves.
pub struct WakeWatch {
    wakes: Wakes,
    arrivals: Arrivals,
    events: Arc<Queue>,
    folders: HashMap<WatchId, Folder>,
    is_polling: bool,
    queues: Vec<Agent>,
    is_gated: bool,
    /// With no mount and no watch here, nothing else would take in a grant.
    alarm: Option<Alarm>,
    _presence: File,
}

#[derive(Clone, Copy)]
enum Folder {
    Wakes,
    Activities,
    Sessions,
    Claims,
}

impl Wakes {
    /// Starts watching, as a waker. Also returns the mail that is in the agent's inbox already.
    pub fn watch(&self) -> Result<(WakeWatch, Vec<Mail>)> {
        let (presence, path) = self.lock_file(WAKERS)?;
        hold(&presence, 0).map_err(|cause| Error::io("lock", &path, cause))?;
        let queues = self.store.served_by(&self.agent);
        let scope = if queues.is_empty() { Scope::MailOf(self.agent.clone()) } else { Scope::AllMail };
        let (arrivals, mut mail) = Arrivals::new(&self.store, scope)?;
        mail.retain(|mail| mail.agent == self.agent);
        let events = Arc::new(Queue::new().map_err(|cause| Error::io("watch", self.state.wakes(), cause))?);
        arrivals.waker().wake_on(events.clone());

        let holds = self.store.holds().ok().filter(|_| !queues.is_empty());
        let alarm = holds.as_ref().map(|holds| Alarm::new(holds, &events));
        let mut paths = vec![(self.state.wakes(), Folder::Wakes), (self.state.activities(), Folder::Activities)];
        if let Some(holds) = holds.map(|holds| holds.path) {
            paths.push((holds.join(SESSIONS), Folder::Sessions));
            paths.extend(queues.iter().map(|queue| (holds.join(CLAIMS).join(queue.as_str()), Folder::Claims)));
        }
        let watch = |path: &std::path::Path| {
            let dir = create_private(path).and_then(|()| Dir::open(path)).ok()??;
            events.watch(&dir, path, false)
        };
        let folders: HashMap<_, _> = paths.iter().filter_map(|(path, folder)| Some((watch(path)?, *folder))).collect();
        let is_polling = folders.len() < paths.len() || !REPORTS_EVERY_CLOSE && !queues.is_empty();
        let is_gated = self.is_gated();
        let wakes = self.clone();
        Ok((
            WakeWatch { wakes, arrivals, events, folders, is_polling, queues, is_gated, alarm, _presence: presence },
            mail,
        ))
    }

    /// Whether any process [watches](Self::watch) for the agent.
    pub fn has_waker(&self) -> bool {
        File::open(self.state.hooks(&self.agent).join(WAKERS)).and_then(|file| is_held(&file)).unwrap_or(false)
    }
}

impl WakeWatch {
    /// Sleeps until the agent's [outlook](Wakes::outlook) may have changed, or `timeout` passes. Returns the mail that
    /// has come for it.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Vec<Mail>> {
        let deadline = Deadline::after(timeout.into_iter().chain(self.is_polling.then_some(POLL)).min());
        loop {
            self.alarm.as_mut().and_then(Alarm::take).into_iter().for_each(DueExchange::run);
            let due = self.alarm.as_ref().and_then(Alarm::next_due);
            let due = due.map(|due| due.saturating_duration_since(Instant::now()));
            let mut mail = self.arrivals.wait(deadline.left().into_iter().chain(due).min());
            let Wakes { store, agent, .. } = &self.wakes;
            let mut matters = mail.iter().any(|mail| mail.agent == *agent || self.queues.contains(&mail.agent));
            mail.retain(|mail| mail.agent == *agent);
            let mut is_lost = store.served_by(agent) != self.queues;
            let mut must_settle = false;
            self.events.read(|report| match pass_by(&mut self.alarm, report) {
                Report::Entry { watch, name, action, .. } => {
                    let is_own = Agent::of_folder(&FileName::trusted(name)).as_ref() == Some(agent);
                    match self.folders.get(&watch) {
                        Some(Folder::Wakes) => matters |= is_own || !self.queues.is_empty(),
                        Some(Folder::Activities) => matters |= is_own,
                        Some(Folder::Sessions) => must_settle |= matches!(action, Action::Closed | Action::Removed),
                        Some(Folder::Claims) => {
                            must_settle |= matches!(action, Action::MovedIn | Action::Removed | Action::Created)
                        }
                        None => {}
                    }
                }
                Report::Touched(_) => {}
                Report::Gone(_) | Report::Moved(_) | Report::Overflow => is_lost = true,
            });
            if let Some(alarm) = &mut self.alarm {
                if must_settle {
                    alarm.ring();
                } else if matters {
                    alarm.stir();
                }
                matters |= alarm.catch_up();
            }
            if must_settle || is_lost {
                std::thread::sleep(SETTLE);
            }
            if is_lost {
                *self = self.wakes.watch()?.0;
            }
            let was_gated = std::mem::replace(&mut self.is_gated, self.wakes.is_gated());
            if matters || must_settle || is_lost || was_gated != self.is_gated || deadline.has_passed() {
                return Ok(mail);
            }
        }
    }
}

fn pass_by<'a>(alarm: &mut Option<Alarm>, report: Report<'a>) -> Report<'a> {
    if let Some(alarm) = alarm { alarm.note(report) } else { report }
}
