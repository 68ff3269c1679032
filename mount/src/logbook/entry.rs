//! What the logbook says.

use std::ffi::OsString;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use smalltalk_store::{Agent, FileName};

use crate::model::{Claiming, HandleId, Ino, KernelRead, Node, Stat, Working};

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    /// The kernel knows this node, at this desk, by this number.
    Inode(Ino, Option<Agent>, Node),
    /// The same, for an inode that stood for another node.
    Moved(Ino, Option<Agent>, Node),
    Forgotten(Ino),
    /// With `None`, it was removed.
    Placeholder(Option<Agent>, FileName, Option<Stat>),
    /// What this process wrote to `.st/me`. With `None`, it has ended.
    Named(u32, Option<Naming>),
    Opened(HandleId, Ino, Lasting),
    /// The request that the latest of those answers.
    OpenedFor(u64, HandleId),
    /// It was released, or has read what it waited for.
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
    /// Only this open can have been cut short between its entry and its answer.
    pub last_opened: Option<(u64, HandleId)>,
    pub blocked: HashMap<u64, KernelRead>,
    pub retried: HashSet<u64>,
    pub mark: Mark,
}

impl Summary {
    /// Gives the entry back if it is about an inode.
    pub(super) fn take_in(&mut self, entry: Entry) -> Option<Entry> {
        match entry {
            Entry::Inode(..) | Entry::Moved(..) | Entry::Forgotten(_) => return Some(entry),
            Entry::Placeholder(desk, name, Some(stat)) => _ = self.placeholders.insert((desk, name), stat),
            Entry::Placeholder(desk, name, None) => _ = self.placeholders.remove(&(desk, name)),
            Entry::Named(pid, Some(naming)) => _ = self.namings.insert(pid, naming),
            Entry::Named(pid, None) => _ = self.namings.remove(&pid),
            Entry::Opened(handle, ino, lasting) => _ = self.handles.insert(handle, (ino, lasting)),
            Entry::OpenedFor(request, handle) => self.last_opened = Some((request, handle)),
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
