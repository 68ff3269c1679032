//! Following the claims of every process, by events.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::POLL_INTERVAL;
use crate::holds::{CLAIMS, Found, Holds, Item, SESSIONS, State, make_folder};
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
    /// Set while events cannot be relied on.
    next_poll: Option<Instant>,
    second_looks: Vec<(Instant, Agent)>,
    /// Where no event tells of a death: the agents that had a session at the last roll call, and when the next is.
    living: HashSet<Agent>,
    next_roll_call: Option<Instant>,
    next_tidy: Option<Instant>,
    changed: Vec<(Agent, FileName)>,
}

#[derive(Clone)]
enum Folder {
    Sessions,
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
}

impl ClaimWatch {
    /// Starts watching. Whoever sleeps on `waker` is woken by the events, and should then call
    /// [`catch_up`](Self::catch_up).
    pub fn new(holds: &Holds, waker: &Waker) -> Result<Self> {
        let events = Arc::new(Queue::new().map_err(|cause| Error::io("watch", &holds.path, cause))?);
        waker.wake_on(events.clone());
        let mut watch = Self {
            holds: holds.clone(),
            events,
            folders: HashMap::default(),
            taken: HashMap::default(),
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

    /// Who holds this job.
    pub fn holder(&self, queue: &Agent, name: &FileName) -> Option<&Agent> {
        self.taken.get(queue)?.get(name)?.holder.as_ref()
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
        let lapses = self.taken.values().flat_map(HashMap::values).filter_map(|taken| taken.lapses);
        let timers = [self.next_poll, self.next_roll_call, self.next_tidy].into_iter().flatten();
        lapses.chain(self.second_looks.iter().map(|(due, _)| *due)).chain(timers).min()
    }

    /// Whether [`Holds::tidy`] should be called now. That may be slow, so it is left to the caller.
    pub fn take_tidy(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.next_tidy.take_if(|due| *due <= now).is_some();
        if is_due && self.taken.values().flat_map(HashMap::values).any(|taken| taken.is_failing) {
            self.next_tidy = Some(now + RETRY);
        }
        is_due
    }

    /// Takes in all that has happened so far, and returns the jobs whose standing has changed. Never blocks.
    pub fn catch_up(&mut self) -> Vec<(Agent, FileName)> {
        let now = Instant::now();
        let mut is_lost = false;
        let mut jobs = HashSet::default();
        let mut agents = HashSet::default();
        let mut queues = Vec::new();
        self.events.read(|report| match report {
            Report::Entry { watch, name, action, .. } => {
                let name = FileName::trusted(name);
                match (self.folders.get(&watch), Agent::of_folder(&name)) {
                    (Some(Folder::Queue(queue)), _) => _ = jobs.insert((queue.clone(), name)),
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
        jobs.extend(self.jobs_where(|taken| {
            taken.lapses.is_some_and(|due| due <= now)
                || taken.holder.as_ref().is_some_and(|holder| agents.contains(holder))
        }));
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
        (self.next_poll, self.next_tidy) = (None, Some(Instant::now()));
        for (path, folder) in [(SESSIONS, Folder::Sessions), (CLAIMS, Folder::Queues)] {
            _ = may_create.then(|| make_folder(&self.holds.path.join(path)));
            if !self.watch(path.into(), folder) {
                self.poll_soon();
            }
        }
        self.call_the_roll();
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

    fn look_at(&mut self, queue: Agent, name: FileName) {
        let now = Instant::now();
        let state = self.holds.find(&Item::Job(queue.clone(), name.clone())).and_then(|found| match found {
            Found::Whole(record) => self.holds.state_of(&record),
            Found::Damaged => {
                self.next_tidy = Some(now);
                Ok(State::Free)
            }
            Found::Nothing => Ok(State::Free),
        });
        let taken = match state.inspect_err(|_| self.poll_soon()).unwrap_or(State::Free) {
            State::Free => None,
            State::Held(hold, left) => {
                let lapses = left.and_then(|left| Instant::now().checked_add(left));
                Some(Taken { holder: Some(hold.holder), lapses, is_failing: false, is_picked_up: hold.is_picked_up })
            }
            State::Failing => Some(Taken { is_failing: true, ..Taken::default() }),
            State::Failed => Some(Taken::default()),
        };
        let standing = |taken: Option<&Taken>| taken.map(|taken| (taken.holder.clone(), taken.is_failing));
        let jobs = self.taken.entry(queue.clone()).or_default();
        let new = standing(taken.as_ref());
        let old = match taken {
            Some(taken) => jobs.insert(name.clone(), taken),
            None => jobs.remove(&name),
        };
        if standing(old.as_ref()) != new {
            self.next_tidy = if matches!(new, Some((_, true))) { Some(now) } else { self.next_tidy };
            self.changed.push((queue, name));
        }
    }
}
