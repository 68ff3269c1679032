//! What people and sandboxes see of homes.

use std::io::ErrorKind;

use super::HomeRecord;
use crate::mounts::{CONTROL_FOLDER, HOMES_FILE};
use crate::text::{clip, one_line};
use crate::{Agent, Error, Result, Store};

const MAX_PATH: usize = 200;

impl HomeRecord {
    /// The host and the root. After a root was moved, or a laptop replaced, the host may well have this one's name.
    pub fn place(&self) -> String {
        let colon = if self.root.is_empty() { "" } else { ":" };
        format!("{}{colon}{}", self.machine, one_line(clip(&self.root, MAX_PATH)))
    }

    /// The command that moves the home to this machine.
    pub fn take_command(&self) -> String {
        format!("st home take {}", self.queue)
    }

    /// Why a worker here has no job yet, though one is ready. It leads up to [the command](Self::take_command).
    pub fn advice(&self) -> String {
        format!(
            "{}'s home, {}, has been asked for a job and has given none yet, so try again after a sync. If it is gone \
             for good, a person can move the home here",
            self.queue,
            self.place()
        )
    }

    /// The advice and the command, on one line.
    pub fn why_waiting(&self) -> String {
        format!("{}: {}", self.advice(), self.take_command())
    }
}

impl Store {
    /// The [homes](Self::homes), or `None` if the tree has no mark. In a view, the mount is asked.
    pub fn shown_homes(&self) -> Result<Option<Vec<HomeRecord>>> {
        if !self.is_view() {
            return self.is_marked().then(|| self.homes()).transpose();
        }
        let path = self.root().join(CONTROL_FOLDER).join(HOMES_FILE);
        match std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
            // An older mount knows no homes.
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            homes => homes.map_err(|cause| Error::io("read", path, cause)),
        }
    }

    /// Whether the tree [is marked](Self::is_marked), also as a view shows it.
    pub(crate) fn is_shown_marked(&self) -> Result<bool> {
        Ok(self.is_marked() || self.is_view() && self.shown_homes()?.is_some())
    }

    /// The home of `queue`, if that is another machine.
    pub fn home_elsewhere(&self, queue: &Agent) -> Option<HomeRecord> {
        let record = match self.is_view() {
            true => self.shown_homes().ok()??.into_iter().find(|home| home.queue == *queue),
            false => self.is_marked().then(|| self.home_record(queue))?.ok()?,
        };
        record.filter(|home| !home.is_here)
    }
}
