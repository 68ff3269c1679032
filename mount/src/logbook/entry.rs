//! What the logbook says.

use std::ffi::OsString;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use smalltalk_store::{Agent, FileName};

use crate::model::{Claiming, HandleId, Ino, KernelRead, Node, Stat, Working};

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    /// The kernel knows this node, at this desk, by this number.
    Inode(Ino, Option<Agent>, Node),
    Forgotten(Ino),
    /// With `None`, it was removed.
    Placeholder(Option<Agent>, FileName, Option<Stat>),
    /// What this process wrote to `.st/me`. With `None`, it has ended.
    Named(u32, Option<Naming>),
    Opened(HandleId, Ino, Lasting),
    /// This request is about to be answered, and this must be undone if the answer never goes.
    Answering(u64, Doubt),
    Closed(HandleId),
    Blocked(KernelRead),
    /// That read is about to be answered.
    Answered(u64),
    /// A request that a crash cut short is being tried once more.
    Retried(u64),
    Mark(Mark),
    /// Replaces all that was said of anything but inodes.
    Summary(Box<Summary>),
}

/// A name that a process wrote to `.st/me`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Naming {
    pub agent: Agent,
    pub start_time: u64,
    /// The `ST_AGENT` that it started with, which its descendants inherit without meaning it.
    pub started_with: Option<OsString>,
}

/// A handle that outlasts a crash.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Lasting {
    Waiting(Node),
    Claiming(Claiming),
    Working(Working),
    /// The keeper has its file.
    Session(Agent),
    /// One of the first three that has been given so many bytes, and so has only to be told that those were all.
    Spent(u64),
    /// A file that can change or be replaced.
    File {
        version: FileVersion,
        writes: bool,
    },
}

/// A file's device, inode and birth, since a new file can get the inode of one that has gone.
pub(crate) type FileVersion = (u64, u64, Option<SystemTime>);

/// What the kernel learns only from an answer.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Doubt {
    Opened(HandleId),
    Renamed(Ino),
}

/// Where the kernel's numbers for its requests had got to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub latest: u64,
    /// The earlier ones that had no answer yet.
    pub unanswered: Vec<u64>,
}

/// What the entries so far come to, apart from the inodes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub placeholders: HashMap<(Option<Agent>, FileName), Stat>,
    pub namings: HashMap<u32, Naming>,
    pub handles: HashMap<HandleId, (Ino, Lasting)>,
    /// Only the latest request can have been cut short between its entries and its answer.
    pub doubt: Option<(u64, Doubt)>,
    pub blocked: HashMap<u64, KernelRead>,
    pub retried: HashSet<u64>,
    pub mark: Mark,
}

impl Summary {
    /// Gives the entry back if it is about an inode.
    pub(super) fn take_in(&mut self, entry: Entry) -> Option<Entry> {
        match entry {
            Entry::Inode(..) | Entry::Forgotten(_) => return Some(entry),
            Entry::Placeholder(desk, name, Some(stat)) => _ = self.placeholders.insert((desk, name), stat),
            Entry::Placeholder(desk, name, None) => _ = self.placeholders.remove(&(desk, name)),
            Entry::Named(pid, Some(naming)) => _ = self.namings.insert(pid, naming),
            Entry::Named(pid, None) => _ = self.namings.remove(&pid),
            Entry::Opened(handle, ino, lasting) => _ = self.handles.insert(handle, (ino, lasting)),
            Entry::Answering(request, doubt) => self.doubt = Some((request, doubt)),
            Entry::Closed(handle) => _ = self.handles.remove(&handle),
            Entry::Blocked(read) => _ = self.blocked.insert(read.request, read),
            Entry::Answered(request) => _ = self.blocked.remove(&request),
            Entry::Retried(request) => _ = self.retried.insert(request),
            Entry::Mark(mark) => self.mark = mark,
            Entry::Summary(summary) => *self = *summary,
        }
        None
    }
}
