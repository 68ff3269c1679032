//! Following the claims of every process, by events.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::{Alarm, DueExchange, POLL_INTERVAL};
use crate::holds::{CLAIMS, Found, Hold, Holds, Item, LOCKS, LOSSES, LockName, SESSIONS, State, make_folder};
use crate::sys::events::{Action, Queue, REPORTS_EVERY_CLOSE, Report, WatchId};
use crate::watch::Waker;
use crate::{Agent, Error, FileName, Result};

/// How long until a failure that could not be reported is tried again.
const RETRY: Duration = Duration::from_secs(5);
/// The kernel reports a closed file just before it drops the lock on it, so one look could be too early.
const SECOND_LOOKS: [Duration; 4] =
    [Duration::from_millis(2), Duration::from_millis(50), Duration::from_millis(500), Duration::from_secs(5)];

/// Every claim on this machine, kept up by events.
pub struct ClaimWatch {
    holds: Holds,
    events: Arc<Queue>,
    folders: HashMap<WatchId, Folder>,
    /// The jobs that are not to be handed out.
    taken: HashMap<Agent, HashMap<FileName, Taken>>,
    /// The free jobs that must be looked at again, though no event may come.
    pending: HashMap<(Agent, FileName), Pending>,
    /// Each lock's holder, who is to be told if it lapses.
    locks: HashMap<FileName, Taken>,
    /// Set while events cannot be relied on.
    next_poll: Option<Instant>,
    second_looks: Vec<(Instant, Agent)>,
    /// Where no event tells of a death: the agents that had a session at the last roll call, and when the next is.
    living: HashSet<Agent>,
    next_roll_call: Option<Instant>,
    next_tidy: Option<Instant>,
    changed: Vec<(Agent, FileName)>,
    alarm: Alarm,
    has_ask_changed: bool,
}

#[derive(Clone)]
enum Folder {
    Sessions,
    Locks,
    Losses,
    Queues,
    Queue(Agent),
}

#[derive(Default)]
struct Taken {
    /// `None` for a job that is out of attempts.
    holder: Option<Agent>,
    lapses: Option<Instant>,
    is_failing: bool,
    is_picked_up: bool,
    is_elsewhere: bool,
}

impl Taken {
    fn held(hold: Hold, left: Option<Duration>) -> Self {
        let lapses = left.and_then(|left| Instant::now().checked_add(left));
        let is_elsewhere = hold.machine.is_some();
        Self { holder: Some(hold.holder), lapses, is_failing: false, is_picked_up: hold.is_picked_up, is_elsewhere }
    }
}

#[derive(Default)]
struct Pending {
    /// When it may have failed, or its holder is still to be told.
    next_look: Option<Instant>,
    /// The agents that may not have it yet, and until when.
    put_off: HashMap<Agent, Instant>,
}

impl Pending {
    fn due(&self) -> Option<Instant> {
        self.put_off.values().copied().chain(self.next_look).min()
    }
}

impl ClaimWatch {
    /// Starts watching. Whoever sleeps on `waker` is woken by the events, and should then call
    /// [`catch_up`](Self::catch_up).
    pub fn new(holds: &Holds, waker: &Waker) -> Result<Self> {
        let events = Arc::new(Queue::new().map_err(|cause| Error::io("watch", &holds.path, cause))?);
        waker.wake_on(events.clone());
        let mut watch = Self {
            holds: holds.clone(),
            alarm: Alarm::new(holds, &events),
            has_ask_changed: false,
            events,
            folders: HashMap::default(),
            taken: HashMap::default(),
            pending: HashMap::default(),
            locks: HashMap::default(),
            next_poll: None,
            second_looks: Vec::new(),
            living: HashSet::default(),
            next_roll_call: None,
            next_tidy: None,
            changed: Vec::new(),
        };
        watch.start_over(true);
        Ok(watch)
    }

    /// Who on this machine holds this job.
    pub fn holder(&self, queue: &Agent, name: &FileName) -> Option<&Agent> {
        self.taken.get(queue)?.get(name).filter(|taken| !taken.is_elsewhere)?.holder.as_ref()
    }

    /// Whether this message is claimed, and not only [picked up](crate::Hold::is_picked_up), and so is not unread.
    pub fn is_withheld(&self, queue: &Agent, name: &FileName) -> bool {
        let taken = self.taken.get(queue).and_then(|jobs| jobs.get(name));
        taken.is_some_and(|taken| taken.holder.is_some() && !taken.is_picked_up)
    }

    /// Every claimed job with its queue, in no order. Some may have left the inbox.
    pub fn held(&self) -> impl Iterator<Item = (&Agent, &FileName)> {
        self.taken.keys().flat_map(|queue| self.held_in(queue).map(move |(name, _)| (queue, name)))
    }

    /// The claimed jobs of `queue` with their holders, in no order. Some may have left the inbox.
    pub fn held_in(&self, queue: &Agent) -> impl Iterator<Item = (&FileName, &Agent)> + use<'_> {
        self.taken.get(queue).into_iter().flatten().filter_map(|(name, taken)| Some((name, taken.holder.as_ref()?)))
    }

    /// Whether this job is neither held nor out of attempts.
    pub fn is_free(&self, queue: &Agent, name: &FileName) -> bool {
        self.taken.get(queue).is_none_or(|jobs| !jobs.contains_key(name))
    }

    /// Remembers that a claim [put off](super::Claimed::put_off) a job for `agent`. The job is reported as changed
    /// when that ends.
    pub fn put_off(&mut self, queue: &Agent, name: FileName, agent: &Agent, pause: Duration) {
        self.pending.entry((queue.clone(), name)).or_default().put_off.insert(agent.clone(), Instant::now() + pause);
    }

    /// Whether `agent` may not have this job yet, as far as is known.
    pub fn is_put_off(&self, queue: &Agent, name: &FileName, agent: &Agent) -> bool {
        self.pending.get(&(queue.clone(), name.clone())).is_some_and(|job| job.put_off.contains_key(agent))
    }

    /// No fewer than the jobs that are put off for any one agent.
    pub fn count_put_off(&self) -> usize {
        self.pending.len()
    }

    /// How many jobs of `queue` are not [free](Self::is_free).
    pub fn count_taken(&self, queue: &Agent) -> usize {
        self.taken.get(queue).map_or(0, HashMap::len)
    }

    /// Whether it may be behind even after [`catch_up`](Self::catch_up), for lack of events.
    pub fn is_polling(&self) -> bool {
        self.next_poll.is_some()
    }

    /// When [`catch_up`](Self::catch_up) must be called even if no event comes.
    pub fn next_due(&self) -> Option<Instant> {
        let lapses = self.taken.values().flat_map(HashMap::values).chain(self.locks.values());
        let lapses = lapses.filter_map(|taken| taken.lapses).chain(self.pending.values().filter_map(Pending::due));
        let timers = [self.next_poll, self.next_roll_call, self.next_tidy, self.alarm.next_due()].into_iter().flatten();
        lapses.chain(self.second_looks.iter().map(|(due, _)| *due)).chain(timers).min()
    }

    /// Whether [`Holds::tidy`] should be called now. That may be slow, so it is left to the caller.
    pub fn take_tidy(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.next_tidy.take_if(|due| *due <= now).is_some();
        let is_failing = || self.taken.values().flat_map(HashMap::values).any(|taken| taken.is_failing);
        if is_due && (is_failing() || self.has_notices()) {
            self.next_tidy = Some(now + RETRY);
        }
        is_due
    }

    /// Has [`take_tidy`](Self::take_tidy) say yes, for a cause that is not in the records.
    pub fn ask_for_tidy(&mut self) {
        self.next_tidy = Some(Instant::now());
    }

    /// An [exchange](Holds::exchange), if one is due. That may be slow, so it is left to the caller.
    pub fn take_exchange(&mut self) -> Option<DueExchange> {
        self.alarm.take()
    }

    /// Says that mail has changed, which another machine's worker may be waiting for.
    pub fn stir(&self) {
        self.alarm.stir();
    }

    /// Whether an ask has come or gone since the last call, so that a worker that waits should look again.
    pub fn take_ask_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_ask_changed)
    }

    /// Whether `agent` has asked another machine for a job of `queue`, and so has nothing to try there.
    pub fn is_asking(&self, queue: &Agent, agent: &Agent) -> bool {
        self.alarm.is_marked() && self.holds.is_asking(queue, agent)
    }

    fn has_notices(&self) -> bool {
        self.holds.names_in(LOSSES).is_ok_and(|names| !names.is_empty())
    }

    /// Takes in all that has happened so far, and returns the jobs whose standing has changed. Never blocks.
    pub fn catch_up(&mut self) -> Vec<(Agent, FileName)> {
        let now = Instant::now();
        let mut is_lost = false;
        let mut jobs = HashSet::default();
        let mut agents = HashSet::default();
        let mut queues = Vec::new();
        let mut locks = HashSet::default();
        let mut has_losses = false;
        self.events.read(|report| match self.alarm.note(report) {
            Report::Entry { watch, name, action, .. } => {
                let name = FileName::trusted(name);
                match (self.folders.get(&watch), Agent::of_folder(&name)) {
                    (Some(Folder::Queue(queue)), _) => _ = jobs.insert((queue.clone(), name)),
                    (Some(Folder::Locks), _) => _ = locks.insert(name),
                    (Some(Folder::Losses), _) => has_losses = true,
                    (Some(Folder::Queues), Some(queue)) => queues.push(queue),
                    (Some(Folder::Sessions), Some(agent)) if action != Action::Touched => {
                        let looks = SECOND_LOOKS.iter().filter(|_| action == Action::Closed);
                        self.second_looks.extend(looks.map(|delay| (now + *delay, agent.clone())));
                        agents.insert(agent);
                    }
                    _ => {}
                }
            }
            Report::Touched(_) => {}
            Report::Gone(watch) | Report::Moved(watch) => is_lost |= self.folders.contains_key(&watch),
            Report::Overflow => is_lost = true,
        });
        self.has_ask_changed |= self.alarm.catch_up();
        if !jobs.is_empty() || !queues.is_empty() {
            self.alarm.ring();
        }
        if is_lost || self.next_poll.is_some_and(|due| due <= now) {
            // Making a folder again at once would defeat whoever is deleting local state.
            self.start_over(!is_lost);
        }
        queues.iter().for_each(|queue| self.watch_queue(queue));
        agents.extend(self.second_looks.extract_if(.., |(due, _)| *due <= now).map(|(_, agent)| agent));
        if !agents.is_empty() || self.next_roll_call.is_some_and(|due| due <= now) {
            agents.extend(self.call_the_roll());
        }
        for agent in agents.iter().filter(|agent| self.holds.has_died(agent)) {
            self.holds.note_death(agent);
            self.next_tidy = Some(now);
        }
        if has_losses && self.has_notices() {
            self.next_tidy = Some(now);
        }
        let may_have_ended = |taken: &Taken| {
            taken.lapses.is_some_and(|due| due <= now)
                || taken.holder.as_ref().is_some_and(|holder| agents.contains(holder))
        };
        jobs.extend(self.jobs_where(may_have_ended));
        locks.extend(self.locks.iter().filter(|(_, lock)| may_have_ended(lock)).map(|(name, _)| name.clone()));
        locks.into_iter().for_each(|name| self.look_at_lock(name));
        // Any session that ends may be that of the last worker that a job was spared for.
        let is_due =
            |job: &Pending| job.due().is_some_and(|due| due <= now) || job.next_look.is_some() && !agents.is_empty();
        jobs.extend(self.pending.iter().filter(|(_, job)| is_due(job)).map(|(job, _)| job.clone()));
        jobs.into_iter().for_each(|(queue, name)| self.look_at(queue, name));
        std::mem::take(&mut self.changed)
    }

    /// The agents that have lost their last session since the last call, unless events tell of that.
    fn call_the_roll(&mut self) -> Vec<Agent> {
        if REPORTS_EVERY_CLOSE {
            return Vec::new();
        }
        let names = self.holds.names_in(SESSIONS).unwrap_or_default();
        let living = names.iter().filter_map(Agent::of_folder).filter(|agent| !self.holds.has_died(agent));
        let before = std::mem::replace(&mut self.living, living.collect());
        self.next_roll_call = (!self.living.is_empty()).then(|| Instant::now() + POLL_INTERVAL);
        before.difference(&self.living).cloned().collect()
    }

    fn jobs_where(&self, is_wanted: impl Fn(&Taken) -> bool) -> Vec<(Agent, FileName)> {
        let all = self.taken.iter().flat_map(|(queue, jobs)| jobs.iter().map(move |job| (queue, job)));
        all.filter(|(_, (_, taken))| is_wanted(taken)).map(|(queue, (name, _))| (queue.clone(), name.clone())).collect()
    }

    fn start_over(&mut self, may_create: bool) {
        self.folders.clear();
        self.alarm.ring();
        (self.next_poll, self.next_tidy) = (None, Some(Instant::now()));
        for (path, folder) in
            [(SESSIONS, Folder::Sessions), (CLAIMS, Folder::Queues), (LOCKS, Folder::Locks), (LOSSES, Folder::Losses)]
        {
            _ = may_create.then(|| make_folder(&self.holds.path.join(path)));
            if !self.watch(path.into(), folder) {
                self.poll_soon();
            }
        }
        self.call_the_roll();
        self.locks.clear();
        self.holds.names_in(LOCKS).into_iter().flatten().for_each(|name| self.look_at_lock(name));
        self.jobs_where(|_| true).into_iter().for_each(|(queue, name)| self.look_at(queue, name));
        match self.holds.queues() {
            Ok(queues) => queues.iter().for_each(|queue| self.watch_queue(queue)),
            Err(_) => self.poll_soon(),
        }
    }

    fn poll_soon(&mut self) {
        self.next_poll.get_or_insert_with(|| Instant::now() + POLL_INTERVAL);
    }

    fn watch(&mut self, path: PathBuf, folder: Folder) -> bool {
        let watch = self.holds.folder(path).ok().flatten().and_then(|dir| self.events.watch(&dir, dir.path(), false));
        watch.map(|watch| self.folders.insert(watch, folder)).is_some()
    }

    fn watch_queue(&mut self, queue: &Agent) {
        let is_watched = self.watch(Path::new(CLAIMS).join(queue.as_str()), Folder::Queue(queue.clone()));
        let names = self.holds.recorded_jobs(queue);
        if !is_watched || names.is_err() {
            self.poll_soon();
        }
        names.into_iter().flatten().for_each(|name| self.look_at(queue.clone(), name));
    }

    fn look_at_lock(&mut self, name: FileName) {
        let lock = Item::Lock(LockName::of_file(name.clone()));
        self.locks.remove(&name);
        let Ok(Some(record)) = self.holds.record(&lock) else { return };
        match self.holds.state_of(&lock, &record) {
            Ok(State::Held(hold, left)) => _ = self.locks.insert(name, Taken::held(hold, left)),
            _ => self.next_tidy = Some(Instant::now()),
        }
    }

    fn look_at(&mut self, queue: Agent, name: FileName) {
        let now = Instant::now();
        let job = Item::Job(queue.clone(), name.clone());
        let mut next_look = None;
        let state = self.holds.find(&job).and_then(|found| match found {
            Found::Whole(record) => {
                let state = self.holds.state_of(&job, &record)?;
                if !matches!(state, State::Held(..)) && self.holds.is_unsettled(&record)? {
                    (self.next_tidy, next_look) = (Some(now), Some(now + RETRY));
                }
                Ok(state)
            }
            Found::Damaged => {
                self.next_tidy = Some(now);
                Ok(State::Free)
            }
            Found::Nothing => Ok(State::Free),
        });
        let taken = match state.inspect_err(|_| self.poll_soon()).unwrap_or(State::Free) {
            State::Free => None,
            State::Spared(time) => {
                next_look.get_or_insert(now + time);
                None
            }
            State::Held(hold, left) => Some(Taken::held(hold, left)),
            State::Failing => Some(Taken { is_failing: true, ..Taken::default() }),
            State::Failed => Some(Taken::default()),
        };
        // Whoever it was put off for asks again, and is put off again if its pause goes on.
        let key = (queue.clone(), name.clone());
        let was_put_off = self.pending.remove(&key).is_some_and(|job| !job.put_off.is_empty());
        if next_look.is_some() {
            self.pending.insert(key, Pending { next_look, ..Pending::default() });
        }
        let standing =
            |taken: Option<&Taken>| taken.map(|taken| (taken.holder.clone(), taken.is_elsewhere, taken.is_failing));
        let jobs = self.taken.entry(queue.clone()).or_default();
        let new = standing(taken.as_ref());
        let old = match taken {
            Some(taken) => jobs.insert(name.clone(), taken),
            None => jobs.remove(&name),
        };
        if was_put_off || standing(old.as_ref()) != new {
            self.next_tidy = if matches!(new, Some((.., true))) { Some(now) } else { self.next_tidy };
            self.changed.push((queue, name));
        }
    }
}
