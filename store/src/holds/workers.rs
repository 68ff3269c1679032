//! The live workers of a queue, which have a say in who gets a job next and in when it has failed.
//!
//! Whoever asks a queue for a job leaves a small file, and holds it while it waits. These files are only
//! hints: one that is lost or cannot be written makes a job fail no sooner than at its third attempt.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::files::{encode, read};
use super::{Holds, Item, Moment, Presence, SESSIONS, make_folder};
use crate::sys::presence::{hold, is_held};
use crate::{Agent, Dir, FileName, unix_millis};

pub(crate) const WORKERS: &str = "workers";
/// A worker with no session is live for so long after it asked for a job, or ended one.
pub(crate) const LATELY: Duration = Duration::from_mins(2);
const FORGOTTEN_AFTER: Duration = Duration::from_hours(24);
/// For so long, a worker that gives back several jobs in a row is taken to have trouble of its own.
const OUTAGE: Duration = Duration::from_secs(20);
const SEVERAL: usize = 3;
/// How long a worker that has stopped asking is still taken to want a job from another machine. One that was to wait
/// for ever has been interrupted, and any other may well come back.
pub(crate) const AFTER_WAITING: Duration = Duration::from_secs(30);
const AFTER_ASKING: Duration = Duration::from_mins(10);

/// How a worker asks, which says how long it wants a job that must come from another machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manner {
    /// Whether it waits with no limit.
    pub blocks: bool,
    /// Whether one job from any of its queues is all that it wants.
    pub takes_one: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Seen {
    /// Its presence when it last asked.
    session: Option<Presence>,
    /// The job that it claimed last, until that claim ends.
    job: Option<FileName>,
    /// When it last claimed one, in Unix milliseconds.
    #[serde(default)]
    claimed_ms: u64,
    /// When it first gave a job back since it finished one, and the first [`SEVERAL`] that it has given back.
    returned: Option<(Moment, Vec<FileName>)>,
    #[serde(default)]
    manner: Manner,
}

/// A live worker of a queue.
#[derive(Debug)]
pub(crate) struct Worker {
    pub agent: Agent,
    /// Whether it holds a job there.
    pub is_busy: bool,
}

/// Shows that an agent is asking a queue for a job, until it is dropped.
#[derive(Debug)]
pub(crate) struct Asking(File);

impl Drop for Asking {
    fn drop(&mut self) {
        _ = self.0.set_modified(SystemTime::now());
    }
}

fn folder_of(queue: &Agent) -> PathBuf {
    Path::new(WORKERS).join(queue.as_str())
}

fn seen_in(dir: &Dir, agent: &Agent) -> Seen {
    read(dir, &agent.folder_name()).ok().and_then(|found| found.whole()).unwrap_or_default()
}

impl Holds {
    /// Those with a session that lists `queue` or has asked it, and those that hold, await or lately had a job of it.
    pub(crate) fn workers(&self, queue: &Agent) -> Vec<Worker> {
        let mut workers = Vec::new();
        if let Ok(Some(dir)) = self.folder(folder_of(queue)) {
            workers.extend(self.agents_in(folder_of(queue)).filter_map(|agent| self.worker(&dir, queue, agent)));
        }
        for agent in self.agents_in(SESSIONS.into()) {
            if workers.iter().all(|worker| worker.agent != agent)
                && self.store.served_by(&agent).contains(queue)
                && matches!(self.presence(&agent), Ok(Some(_)))
            {
                workers.push(Worker { agent, is_busy: false });
            }
        }
        workers.retain(|worker| !self.store.is_retired(&worker.agent));
        workers
    }

    /// When each worker of `queue` stops being live if it has no session and does nothing more, in Unix milliseconds.
    pub(crate) fn workers_lapse(&self, queue: &Agent) -> impl Iterator<Item = u64> {
        let files = std::fs::read_dir(self.path.join(folder_of(queue))).into_iter().flatten().flatten();
        files.filter_map(|file| Some(unix_millis(file.metadata().ok()?.modified().ok()? + LATELY) + 1))
    }

    /// Whether any worker is known to have asked `queue`, live or not.
    pub(crate) fn knows_workers(&self, queue: &Agent) -> bool {
        self.agents_in(folder_of(queue)).next().is_some()
    }

    pub(crate) fn agents_in(&self, folder: PathBuf) -> impl Iterator<Item = Agent> {
        self.names_in(folder).unwrap_or_default().into_iter().filter_map(|name| Agent::of_folder(&name))
    }

    fn worker(&self, dir: &Dir, queue: &Agent, agent: Agent) -> Option<Worker> {
        let (file, meta) = dir.open_file(&agent.folder_name()).ok()??;
        let seen = seen_in(dir, &agent);
        let record = seen.job.and_then(|job| self.record(&Item::Job(queue.clone(), job)).ok()?);
        let is_busy = record.is_some_and(|record| record.holder == agent && matches!(self.ending(&record), Ok(None)));
        let is_live = match seen.session {
            // One that has begun a new session is being restarted, and will ask again.
            Some(_) => matches!(self.presence(&agent), Ok(Some(_))),
            None => is_held(&file).unwrap_or(false) || meta.modified.elapsed().is_ok_and(|age| age < LATELY),
        };
        (is_busy || is_live).then_some(Worker { agent, is_busy })
    }

    /// Changes what is known of a worker. It is written in place, which costs a claim less than a new file would.
    fn update_worker(&self, queue: &Agent, agent: &Agent, change: impl FnOnce(&mut Seen)) -> Option<File> {
        let dir = self.folder(folder_of(queue)).ok()??;
        let (file, meta) = dir.open_for_editing(&agent.folder_name(), true).ok()??;
        let mut seen = seen_in(&dir, agent);
        change(&mut seen);
        let mut bytes = encode(&seen).ok()?;
        bytes.resize(bytes.len().max(meta.size.min(4096) as usize), b' ');
        _ = file.write_all_at(&bytes, 0);
        Some(file)
    }

    pub(crate) fn begin_asking(
        &self,
        queue: &Agent,
        agent: &Agent,
        session: Option<Presence>,
        manner: Manner,
    ) -> Option<Asking> {
        self.make_room(queue, agent)?;
        let file = self.update_worker(queue, agent, |seen| (seen.session, seen.manner) = (session, manner))?;
        hold(&file, 0).ok().map(|()| Asking(file))
    }

    /// Counts a worker on another machine as live.
    pub(crate) fn note_heard(&self, queue: &Agent, agent: &Agent) {
        self.make_room(queue, agent).and_then(|()| self.update_worker(queue, agent, |_| {}));
    }

    /// How `agent` last asked `queue`, if it is still there for the answer.
    pub(crate) fn still_asks(&self, queue: &Agent, agent: &Agent) -> Option<Manner> {
        let dir = self.folder(folder_of(queue)).ok()??;
        let (file, meta) = dir.open_file(&agent.folder_name()).ok()??;
        let Seen { session, manner, .. } = seen_in(&dir, agent);
        if session.is_some_and(|session| !session.lasts_into(self.presence(agent).ok().flatten().as_ref())) {
            return None;
        }
        if is_held(&file).unwrap_or(false) {
            // A waiter that is killed leaves no time of its own.
            _ = file.set_modified(SystemTime::now());
            return Some(manner);
        }
        let age = meta.modified.elapsed().unwrap_or_default();
        (age < if manner.blocks { AFTER_WAITING } else { AFTER_ASKING }).then_some(manner)
    }

    fn make_room(&self, queue: &Agent, agent: &Agent) -> Option<()> {
        let folder = self.path.join(folder_of(queue));
        if !folder.join(agent.as_str()).exists() {
            make_folder(&folder).ok()?;
            self.forget_old_workers(queue);
        }
        Some(())
    }

    fn forget_old_workers(&self, queue: &Agent) {
        let Ok(Some(dir)) = self.folder(folder_of(queue)) else { return };
        for agent in self.agents_in(folder_of(queue)) {
            let name = agent.folder_name();
            let age = dir.stat(&name).ok().flatten().and_then(|meta| meta.modified.elapsed().ok());
            if age.is_some_and(|age| age > FORGOTTEN_AFTER) && self.worker(&dir, queue, agent).is_none() {
                _ = dir.remove(&name);
            }
        }
    }

    pub(crate) fn note_claimed(&self, queue: &Agent, agent: &Agent, job: &FileName) {
        self.update_worker(queue, agent, |seen| {
            seen.job = Some(job.clone());
            seen.claimed_ms = unix_millis(SystemTime::now());
        });
    }

    /// When `agent` last claimed a job of `queue`, in Unix milliseconds, or 0.
    pub(crate) fn last_claimed(&self, queue: &Agent, agent: &Agent) -> u64 {
        self.folder(folder_of(queue)).ok().flatten().map_or(0, |dir| seen_in(&dir, agent).claimed_ms)
    }

    pub(crate) fn note_finished(&self, queue: &Agent, agent: &Agent) {
        self.update_worker(queue, agent, |seen| (seen.job, seen.returned) = (None, None));
    }

    /// Says whether the worker has just given back several jobs, as all do while a disk is full.
    pub(super) fn note_given_back(&self, queue: &Agent, agent: &Agent, job: &FileName) -> bool {
        let mut has_trouble = false;
        self.update_worker(queue, agent, |seen| {
            seen.job = None;
            let (since, jobs) = seen.returned.get_or_insert_with(|| (Moment::now(), Vec::new()));
            if jobs.len() < SEVERAL && !jobs.contains(job) {
                jobs.push(job.clone());
            }
            has_trouble = jobs.len() == SEVERAL && since.age() < OUTAGE;
        });
        has_trouble
    }

    /// A lost claim is no sign of life, so the file keeps its time.
    pub(super) fn note_lost(&self, queue: &Agent, agent: &Agent, job: &FileName) {
        let time = self.path.join(folder_of(queue)).join(agent.as_str()).metadata().and_then(|meta| meta.modified());
        let Ok(time) = time else { return };
        let file = self.update_worker(queue, agent, |seen| _ = seen.job.take_if(|last| last == job));
        _ = file.map(|file| file.set_modified(time));
    }

    /// Who had a job whose record can no longer say.
    pub(super) fn last_holder(&self, queue: &Agent, job: &FileName) -> Option<Agent> {
        let dir = self.folder(folder_of(queue)).ok()??;
        self.agents_in(folder_of(queue)).find(|agent| seen_in(&dir, agent).job.as_ref() == Some(job))
    }
}
