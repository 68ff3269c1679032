//! An agent's status and display name.

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::header::decode_text;
use crate::model::layout::{DISPLAY_NAME, STATUS};
use crate::{Agent, Error, FileName, Meta, Place, Result, Store};

/// How long a status is believed after it was last written.
pub(crate) const STALE_AFTER: Duration = Duration::from_secs(15 * 60);
/// How often a running agent rewrites its status, to stay well within [`STALE_AFTER`].
pub const REFRESH_EVERY: Duration = Duration::from_secs(5 * 60);

/// An agent's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Gone, or never heard from.
    Offline,
    /// Watching for mail.
    Available,
    /// Working; notices should wait.
    Busy,
    /// Present, but not looking.
    Away,
    /// Do not disturb.
    Dnd,
    /// The status is too old to believe. This is derived, and cannot be set.
    Unknown,
}

impl Status {
    /// The states that an agent can set.
    pub const SETTABLE: [Self; 5] = [Self::Offline, Self::Available, Self::Busy, Self::Away, Self::Dnd];

    /// The state's word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Offline => "offline",
            Self::Available => "available",
            Self::Busy => "busy",
            Self::Away => "away",
            Self::Dnd => "dnd",
            Self::Unknown => "unknown",
        }
    }

    /// Any of the six states, by its exact word.
    pub fn from_word(word: &str) -> Option<Self> {
        Self::SETTABLE.into_iter().chain([Self::Unknown]).find(|status| status.as_str() == word)
    }

    /// The state on the first line of a text, in any encoding, case and spacing.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Self::from_word(&squeeze(first_line(decode_text(bytes).trim_start())))
    }

    /// Whether the first line is still open, and more bytes could make it a state that can be set.
    pub fn may_start_with(bytes: &[u8]) -> bool {
        let text = decode_text(bytes);
        let is_open = !text.ends_with('\n') && !text.trim_start().contains(['\n', '\r']);
        is_open && Self::SETTABLE.iter().any(|status| status.as_str().starts_with(&squeeze(&text)))
    }

    /// A state that can be set, by its exact word.
    pub fn settable(word: &str) -> Result<Self> {
        Self::from_word(word).filter(|status| *status != Self::Unknown).ok_or_else(|| {
            Error::Invalid(format!("state must be one of: {}", Self::SETTABLE.map(Self::as_str).join(", ")))
        })
    }
}

fn first_line(text: &str) -> &str {
    text.split(['\n', '\r']).next().unwrap_or_default()
}

fn squeeze(text: &str) -> String {
    text.replace(char::is_whitespace, "").to_ascii_lowercase()
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What a `status` file holds.
#[derive(Clone, Copy, Debug)]
pub struct StatusFile {
    /// The state on its first line, if that is one.
    pub status: Option<Status>,
    /// When it was written.
    pub modified: SystemTime,
}

impl StatusFile {
    /// The state that it stands for at `now`.
    pub(crate) fn effective(self, now: SystemTime) -> Status {
        let is_stale = now.duration_since(self.modified).is_ok_and(|age| age > STALE_AFTER);
        if is_stale { Status::Unknown } else { self.status.unwrap_or(Status::Offline) }
    }
}

impl Store {
    /// The state that others should take `agent` to be in.
    pub fn status(&self, agent: &Agent) -> Status {
        self.status_at(agent, SystemTime::now())
    }

    /// Like [`status`](Self::status), with the caller's clock.
    pub fn status_at(&self, agent: &Agent, now: SystemTime) -> Status {
        self.status_file(agent).ok().flatten().map_or(Status::Offline, |file| file.effective(now))
    }

    /// The `status` file as it is, however old.
    pub fn status_file(&self, agent: &Agent) -> Result<Option<StatusFile>> {
        let file = self.read_start(agent, STATUS)?;
        Ok(file.map(|(bytes, meta)| StatusFile { status: Status::parse(&bytes), modified: meta.modified }))
    }

    /// Writes `agent`'s status.
    pub fn set_status(&self, agent: &Agent, status: Status) -> Result<()> {
        let line = format!("{}\n", Status::settable(status.as_str())?);
        let (place, name) = (Place::Agent(agent.clone()), FileName::trusted(STATUS));
        self.revise(&place, &name, || self.replace(&place, &name, line.as_bytes()))
    }

    /// Writes `agent`'s status, and returns the one before, however old.
    pub fn swap_status(&self, agent: &Agent, status: Status) -> Result<Option<Status>> {
        let earlier = self.status_file(agent)?.and_then(|file| file.status);
        self.set_status(agent, status).map(|()| earlier)
    }

    /// Takes back a [swap](Self::swap_status), unless someone else has set another status since.
    pub fn undo_status(&self, agent: &Agent, written: Status, earlier: Option<Status>) -> Result<()> {
        match (earlier, self.dir(&Place::Agent(agent.clone()))?) {
            _ if self.status_file(agent)?.and_then(|file| file.status) != Some(written) => Ok(()),
            (Some(earlier), _) if earlier != Status::Unknown => self.set_status(agent, earlier),
            (_, dir) => dir.map_or(Ok(()), |dir| dir.remove(&FileName::trusted(STATUS)).map(drop)),
        }
    }

    /// Keeps a status from going stale. A missing one becomes `available`; an invalid one is left.
    pub fn refresh_status(&self, agent: &Agent) -> Result<()> {
        match self.status_file(agent)? {
            None => self.set_status(agent, Status::Available),
            Some(StatusFile { status: None | Some(Status::Unknown), .. }) => Ok(()),
            // Only the time is set: writing the word back could undo a change made meanwhile.
            Some(_) => self.touch_status(agent),
        }
    }

    fn touch_status(&self, agent: &Agent) -> Result<()> {
        use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_NOW, utimensat};
        let (dir, name) = (self.make_dir(&Place::Agent(agent.clone()))?, FileName::trusted(STATUS));
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        utimensat(&dir, STATUS, &times, AtFlags::SYMLINK_NOFOLLOW).map_err(|cause| dir.error("refresh", &name, cause))
    }

    /// The first line of `agent`'s `name` file, if there is one. It may hold control characters.
    pub fn display_name(&self, agent: &Agent) -> Option<String> {
        let (bytes, _) = self.read_start(agent, DISPLAY_NAME).ok()??;
        Some(first_line(&decode_text(&bytes)).trim().to_owned()).filter(|name| !name.is_empty())
    }

    fn read_start(&self, agent: &Agent, file: &str) -> Result<Option<(Vec<u8>, Meta)>> {
        self.dir(&Place::Agent(agent.clone()))?.map_or(Ok(None), |dir| dir.read(&FileName::trusted(file), 4096))
    }
}
