//! Reading and changing the records. Each is one line of JSON with a `version`, named after its agent.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::progress::{Detail, Doing, Progress, Terminal};
use super::shown::{Activity, STALE_AFTER};
use crate::holds::Presence;
use crate::local::create_private;
use crate::{Agent, Dir, Error, LocalState, Result, Store, unix_millis};

const VERSION: u32 = 1;
const MAX_SIZE: u64 = 64 << 10;
/// Where a record is written before it gets its name. No agent has such a name.
const NEW: &str = ".new";
/// An event that changes nothing is noted only this often, so that a tool call seldom writes or wakes a watcher.
const HEARD_EVERY_MS: u64 = 20_000;
/// A change takes a moment, unless its process was stopped in it. No hook may wait for that one.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    version: u32,
    #[serde(flatten)]
    progress: Progress,
    /// When the last event came.
    heard: u64,
    /// The agent's presence at the time, if it had a session.
    presence: Option<Presence>,
    /// Set if a run began it, which will say so if it ends in order.
    is_run: bool,
}

impl LocalState {
    /// Holds a record of what each agent is doing. It may not exist yet.
    pub fn activities(&self) -> PathBuf {
        self.path().join("activity")
    }
}

impl Store {
    /// What `agent` is doing, if that is known. Behind a mount it never is.
    pub fn activity(&self, agent: &Agent) -> Option<Activity> {
        self.activity_in(&self.activity_folder()?, agent)
    }

    /// The activities that are known, in the order of their agents' names.
    pub fn activities(&self) -> Vec<(Agent, Activity)> {
        let Some(dir) = self.activity_folder() else { return Vec::new() };
        let mut agents: Vec<_> = dir.files().unwrap_or_default().iter().filter_map(Agent::of_folder).collect();
        agents.sort_unstable();
        agents.retain(|agent| self.has_agent(agent));
        agents.into_iter().filter_map(|agent| self.activity_in(&dir, &agent).map(|found| (agent, found))).collect()
    }

    /// Where `agent` was last run. That is known before its first event.
    pub fn terminal(&self, agent: &Agent) -> Option<Terminal> {
        read(&self.activity_folder()?, agent)?.progress.terminal
    }

    /// Notes an event of `agent`'s harness.
    pub fn note_activity(&self, agent: &Agent, change: impl FnOnce(&mut Progress)) -> Result<()> {
        let presence = self.holds()?.presence(agent)?;
        self.change_activity(agent, |old, now| {
            let mut record = match old {
                // A hook may outlive its harness by a moment.
                Some(old) if old.progress.doing == Some(Doing::Gone) && old.is_within(presence.as_ref()) => {
                    return Some(old);
                }
                Some(old) if old.progress.doing != Some(Doing::Gone) && old.is_within(presence.as_ref()) => old,
                _ => Record::default(),
            };
            record.presence = presence;
            record.progress.now = now;
            let before = record.progress.clone();
            change(&mut record.progress);
            if record.progress != before || now.abs_diff(record.heard) >= HEARD_EVERY_MS {
                record.heard = now;
            }
            record.progress.now = 0;
            Some(record)
        })
    }

    /// Notes that a run of `agent` begins, in a session that has begun. Says whether the record is this run's, which
    /// it is not if the run has joined another. If so, the agent is gone unless the run [ends](Self::end_activity).
    pub fn begin_activity(&self, agent: &Agent, harness: Option<&str>, terminal: Option<Terminal>) -> Result<bool> {
        let Some(presence) = self.holds()?.presence(agent)? else { return Ok(false) };
        let mut is_own = false;
        self.change_activity(agent, |old, now| {
            let lives = |old: &Record| old.progress.doing != Some(Doing::Gone) && old.is_within(Some(&presence));
            old.filter(|old| old.is_run && lives(old)).or_else(|| {
                is_own = true;
                let progress = Progress { harness: harness.map(String::from), terminal, ..Progress::default() };
                Some(Record { version: VERSION, progress, heard: now, presence: Some(presence), is_run: true })
            })
        })?;
        Ok(is_own)
    }

    /// Notes that `agent`'s run has ended: in order, or else by `mishap`, such as `exit 3`.
    pub fn end_activity(&self, agent: &Agent, mishap: Option<&str>) -> Result<()> {
        self.change_activity(agent, |old, now| {
            let mut record = old.unwrap_or_default();
            record.progress.end();
            record.progress.now = now;
            mishap.inspect(|mishap| record.progress.set(Doing::Gone, Detail::new(mishap, "")));
            Some(Record { heard: now, is_run: mishap.is_some(), ..record })
        })
    }

    /// Stops showing that `agent` is gone, if it is.
    pub fn dismiss_gone(&self, agent: &Agent) -> Result<()> {
        let is_gone = || self.activity(agent).is_some_and(|activity| activity.doing == Doing::Gone);
        if is_gone() { self.change_activity(agent, |old, _| old.filter(|_| !is_gone())) } else { Ok(()) }
    }

    fn activity_folder(&self) -> Option<Dir> {
        Dir::open(&self.holds().ok()?.state.activities()).ok()?
    }

    fn activity_in(&self, dir: &Dir, agent: &Agent) -> Option<Activity> {
        let mut record = read(dir, agent)?;
        let presence = self.holds().ok()?.presence(agent).ok()?;
        if record.progress.doing == Some(Doing::Gone) || record.is_within(presence.as_ref()) {
            return record.into_activity();
        }
        // A run that ends in order says so before its session ends, perhaps just now.
        if read(dir, agent)? != record {
            return self.activity_in(dir, agent);
        }
        // Whoever sees that a session has died marks its agent offline.
        let noticed = self.status_file(agent).ok().flatten().map_or(0, |status| unix_millis(status.modified));
        record.progress.end();
        record.progress.now = noticed.max(record.heard);
        record.progress.set(Doing::Gone, Detail::new("killed", ""));
        record.is_run.then_some(record)?.into_activity()
    }

    /// Replaces `agent`'s record, one process at a time. `change` is also given the time.
    fn change_activity(&self, agent: &Agent, change: impl FnOnce(Option<Record>, u64) -> Option<Record>) -> Result<()> {
        let folder = self.holds()?.state.activities();
        create_private(&folder)?;
        let failed = |cause| Error::io("update", &folder, cause);
        let lock = File::open(&folder).map_err(failed)?;
        let start = Instant::now();
        while let Err(error) = lock.try_lock() {
            if start.elapsed() > PATIENCE {
                return Err(failed(error.into()));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let dir = Dir::create(&folder)?;
        let old = read(&dir, agent);
        let Some(record) = change(old.clone(), unix_millis(SystemTime::now())) else {
            return dir.remove(&agent.folder_name()).map(drop);
        };
        let record = Record { version: VERSION, ..record };
        if old.as_ref() == Some(&record) {
            return Ok(());
        }
        let line = serde_json::to_string(&record).map_err(|error| Error::Invalid(error.to_string()))? + "\n";
        let new = folder.join(NEW);
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&new).map_err(failed)?;
        file.write_all(line.as_bytes()).and_then(|()| fs::rename(new, folder.join(agent.as_str()))).map_err(failed)
    }
}

fn read(dir: &Dir, agent: &Agent) -> Option<Record> {
    let (bytes, _) = dir.read(&agent.folder_name(), MAX_SIZE).ok()??;
    serde_json::from_slice(&bytes).ok().filter(|record: &Record| record.version == VERSION)
}

impl Record {
    /// Whether the session in which it was written, if any, lasts into `presence`.
    fn is_within(&self, presence: Option<&Presence>) -> bool {
        self.presence.as_ref().is_none_or(|own| own.lasts_into(presence))
    }

    fn into_activity(self) -> Option<Activity> {
        let Progress { doing, since, detail, dialogs, harness, session, terminal, .. } = self.progress;
        let (doing, since, detail, can_end_unseen) = match dialogs.into_iter().next() {
            Some(dialog) => (Doing::Waiting, dialog.since, dialog.detail, !dialog.is_followed),
            None => (doing?, since, detail, doing == Some(Doing::Working)),
        };
        // With no session behind it, even the harness's death goes unseen.
        let can_go_stale = can_end_unseen || self.presence.is_none() && doing != Doing::Gone;
        let stale_from = can_go_stale.then(|| self.heard.saturating_add(STALE_AFTER.as_millis() as u64));
        let detail = Detail::new(&detail.topic, &detail.text);
        Some(Activity { doing, since, detail, stale_from, is_run: self.is_run, harness, session, terminal })
    }
}
