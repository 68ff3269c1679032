//! Reading and changing the records. Each is one line of JSON with a `version`, named after its agent.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::progress::{Detail, Doing, Progress, Terminal};
use super::shown::{Activity, STALE_AFTER};
use crate::holds::{Presence, Run};
use crate::local::create_private;
use crate::{Agent, Dir, Error, LocalState, Result, Store, unix_millis};

const VERSION: u32 = 1;
const MAX_SIZE: u64 = 64 << 10;
/// Where a record is written before it gets its name. No agent has such a name.
const NEW: &str = ".new";
/// An event that changes nothing is noted only this often, so that a tool call seldom writes or wakes a watcher.
const HEARD_EVERY_MS: u64 = 20_000;
/// With no session behind it, a record this old is of a harness that has died.
const FORGOTTEN_AFTER_MS: u64 = 24 * 3600 * 1000;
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
    /// The run that began it.
    run: Option<u32>,
    /// Set once that run has said how it ended.
    has_ended: bool,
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
        agents.retain(|agent| self.is_member(agent));
        agents.into_iter().filter_map(|agent| self.activity_in(&dir, &agent).map(|found| (agent, found))).collect()
    }

    /// Where `agent` was last run. That is known before its first event.
    pub fn terminal(&self, agent: &Agent) -> Option<Terminal> {
        read(&self.activity_folder()?, agent)?.progress.terminal
    }

    /// The harness that `agent` was last run in.
    pub(crate) fn last_harness(&self, agent: &Agent) -> Option<String> {
        read(&self.activity_folder()?, agent)?.progress.harness
    }

    /// Notes an event of `agent`'s harness, which this process is a hook of.
    pub fn note_activity(&self, agent: &Agent, change: impl FnOnce(&mut Progress)) -> Result<()> {
        let presence = self.holds()?.presence(agent)?;
        self.change_activity(agent, |old, now| {
            let mut record = match old {
                Some(old) if self.lives(agent, &old) => old,
                // A hook may outlive its run by a moment.
                Some(old) if old.run.is_some() && old.run == Run::around() => return Some(old),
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

    /// Notes that `run` of `agent` has begun, unless it has joined another. From now on the agent is gone if the run
    /// dies before it [ends](Self::end_activity).
    pub fn begin_activity(&self, agent: &Agent, run: Run, harness: Option<&str>, at: Option<Terminal>) -> Result<()> {
        let holds = self.holds()?;
        if !holds.has_run(agent, run.id())? {
            return Ok(());
        }
        let presence = holds.presence(agent)?;
        self.change_activity(agent, |old, now| {
            let progress = Progress { harness: harness.map(String::from), terminal: at, ..Progress::default() };
            let new = Record { progress, heard: now, presence, run: Some(run.id()), ..Record::default() };
            old.filter(|old| old.run.is_some() && self.lives(agent, old)).or(Some(new))
        })
    }

    /// Notes that `run` of `agent` ends: in order, or else by `mishap`, such as `exit 3`.
    pub fn end_activity(&self, agent: &Agent, run: Run, mishap: Option<&str>) -> Result<()> {
        self.change_activity(agent, |old, now| {
            let mut record = old?;
            if record.run == Some(run.id()) {
                record.end(now, mishap);
            }
            Some(record)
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
        if record.has_ended || self.lives(agent, &record) {
            return record.into_activity();
        }
        record.run?;
        // A run that ends in order says so before its session ends, perhaps just now.
        if read(dir, agent)? != record {
            return self.activity_in(dir, agent);
        }
        // Whoever sees that a session has died marks its agent offline.
        let noticed = self.status_file(agent).ok().flatten().map_or(0, |status| unix_millis(status.modified));
        record.end(noticed.max(record.heard), Some("killed"));
        record.into_activity()
    }

    /// Whether what `record` was written in lasts. A failure to tell is no death.
    fn lives(&self, agent: &Agent, record: &Record) -> bool {
        let lives = self.holds().and_then(|holds| match (record.run, &record.presence) {
            (Some(run), _) => holds.has_run(agent, run),
            (None, Some(presence)) => Ok(presence.lasts_into(holds.presence(agent)?.as_ref())),
            (None, None) => Ok(unix_millis(SystemTime::now()).saturating_sub(record.heard) < FORGOTTEN_AFTER_MS),
        });
        !record.has_ended && lives.unwrap_or(true)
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
    fn end(&mut self, time: u64, mishap: Option<&str>) {
        self.has_ended = true;
        self.progress.end();
        self.progress.now = time;
        mishap.inspect(|mishap| self.progress.set(Doing::Gone, Detail::new(mishap, "")));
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
        Some(Activity { doing, since, detail, stale_from, is_run: self.run.is_some(), harness, session, terminal })
    }
}
