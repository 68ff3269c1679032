//! The one error type of the store.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::text::one_line;
use crate::{Agent, FileName, Hold, Mail};

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Each prints as one line that is safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is malformed or reserved as an agent's name.
    #[error("invalid agent name: {}", one_line(.0))]
    InvalidAgent(String),
    /// The text is not a name that this operation takes.
    #[error("invalid filename: {}", one_line(.0))]
    InvalidFileName(String),
    /// Some other argument is wrong; the text says how.
    #[error("{}", one_line(.0))]
    Invalid(String),
    /// The agent has no folder in the root.
    #[error("agent folder missing for {0} — create it: mkdir -p $ST_ROOT/{0}/{{inbox,archive}}")]
    NoSuchAgent(Agent),
    /// The agent has no folder, and the name may be a slip for one of these.
    #[error("agent folder missing for {0} — {guess}`st agents` lists the agents", guess = did_you_mean(.1))]
    UnknownAgent(Agent, Vec<Agent>),
    /// Neither mailbox holds the file.
    #[error("not found in inbox or archive: {0}")]
    NotFound(FileName),
    /// No message's id ends in these six characters.
    #[error("invalid filename: {0}; as the end of an id, it is not found in inbox or archive")]
    NoSuchRand6(String),
    /// Several messages' ids end in these six characters.
    #[error("{0} is ambiguous; use one of: {list}", list = .1.iter().map(Mail::to_string).collect::<Vec<_>>().join(", "))]
    Ambiguous(String, Vec<Mail>),
    /// A message must have a body.
    #[error("message body is empty")]
    EmptyBody,
    /// The message to answer has this text, perhaps none, in place of a sender.
    #[error("invalid agent name: {:?}; {name} has no usable `from`, so name a recipient with `st message send`", one_line(.1), name = .0)]
    NoSender(FileName, String),
    /// The text is no URL.
    #[error("invalid resource url: \"{}\" (it needs a scheme, as in https://example.com)", one_line(.0))]
    InvalidUrl(String),
    /// The agent has no such resource.
    #[error("resource not found: {0}/resources/{1}")]
    NoSuchResource(Agent, FileName),
    /// Some other file is absent; the text says which.
    #[error("{}", one_line(.0))]
    Missing(String),
    /// The inbox and the archive hold different bytes under one name.
    #[error(
        "refuse to archive: archive/{0} exists and differs from inbox/{0}; \
         `st check --repair` redelivers the inbox copy under a new name"
    )]
    Conflict(FileName),
    /// Another agent has this claim or lock.
    #[error("owner-only: {0} is held by {holder}, and {end}; leave it, or ask {holder} to release it", holder = .1.holder, end = .1.end())]
    Held(String, Box<Hold>),
    /// A job that is waiting or blocked cannot be archived; the text says why, and what to do.
    #[error("{}", one_line(.0))]
    HeldBack(String),
    /// What was waited for is a blocked job; the text says why, and what to do.
    #[error("{}", one_line(.0))]
    Blocked(String),
    /// A desk tried to claim or archive in an inbox that this other agent owns.
    #[error(
        "owner-only: {0} owns that inbox, so only {0} may claim or archive its mail; \
         if it is meant as a queue, a person can share it with `st mount --shared {0}`"
    )]
    Owned(Agent),
    /// This agent, at its desk, tried to do this, which only a person may.
    #[error(
        "st is at {0}'s desk or under `st launch`, where it does not {1}; a person does that from a shell of \
         their own, in which ST_ROOT is no desk and ST_LAUNCH is not set"
    )]
    OnlyAPerson(Agent, &'static str),
    /// This agent has a run already, and a second would do the same jobs.
    #[error(
        "{0} is running already, under an earlier `st run` or `st launch` or as the command that one left behind; \
         stop that, take another name with --as, or pass --join to share {0}'s jobs and locks"
    )]
    Running(Agent),
    /// This agent has retired.
    #[error(
        "{0} has retired, so it takes no mail and does no work; `st agents` lists the members, \
         and a person can bring it back with `st retire {0} --undo`"
    )]
    Retired(Agent),
    /// A request names no agent, and nobody is known to act.
    #[error("agent required — set $ST_AGENT, or name one with <agent> or --from")]
    NoActor,
    /// Nobody has this claim or lock.
    #[error("nobody holds {0}; it was released, or it has lapsed")]
    NotHeld(String),
    /// This cannot be done to a job in its present state; the text says why.
    #[error("{}", one_line(.0))]
    Refused(String),
    /// The text that ends a job is in this file, but the rest of the work met this error.
    #[error("the text is in {0}, so do not write it again; the job is archived as soon as this is mended: {1}")]
    Unfinished(Mail, Box<Error>),
    /// Another process is in the middle of changing the records in this folder.
    #[error("another process keeps {} locked; resume or end any `st` that is stopped", one_line(&.0.to_string_lossy()))]
    Busy(PathBuf),
    /// A file would be larger than its [limit](crate::limits).
    #[error("{0}")]
    TooLarge(crate::limits::Limit),
    /// The operating system refused.
    #[error("cannot {action} {}: {cause}{}", one_line(&path.to_string_lossy()), cure(cause))]
    Io {
        /// What was attempted, as a verb.
        action: &'static str,
        /// What it was attempted on.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },
}

impl Error {
    /// An operating system error met while trying to `action` `path`.
    pub fn io(action: &'static str, path: impl AsRef<Path>, cause: impl Into<io::Error>) -> Self {
        Self::Io { action, path: path.as_ref().to_owned(), cause: cause.into() }
    }

    /// Whether descriptors or memory ran out, so that the same call may work in a moment.
    pub fn is_shortage(&self) -> bool {
        matches!(self.errno(), Errno::MFILE | Errno::NFILE | Errno::NOMEM)
    }

    /// The nearest error number.
    pub fn errno(&self) -> Errno {
        match self {
            Self::InvalidAgent(_) | Self::InvalidFileName(_) | Self::Invalid(_) | Self::NoActor => Errno::INVAL,
            Self::NoSuchAgent(_) | Self::UnknownAgent(..) | Self::NotFound(_) => Errno::NOENT,
            Self::Ambiguous(..) | Self::EmptyBody | Self::NoSender(..) | Self::InvalidUrl(_) => Errno::INVAL,
            Self::NoSuchRand6(_) | Self::NoSuchResource(..) | Self::Missing(_) => Errno::NOENT,
            Self::Conflict(_) | Self::Running(_) => Errno::EXIST,
            Self::Held(..) | Self::Owned(_) | Self::OnlyAPerson(..) => Errno::ACCESS,
            Self::HeldBack(_) => Errno::ACCESS,
            Self::Blocked(_) => Errno::CANCELED,
            Self::NotHeld(_) => Errno::NOENT,
            Self::Refused(_) | Self::Retired(_) => Errno::PERM,
            Self::Unfinished(_, cause) => cause.errno(),
            Self::Busy(_) => Errno::BUSY,
            Self::TooLarge(_) => Errno::FBIG,
            Self::Io { cause, .. } => Errno::from_io_error(cause).unwrap_or(Errno::IO),
        }
    }
}

fn did_you_mean(agents: &[Agent]) -> String {
    let names: Vec<_> = agents.iter().map(Agent::as_str).collect();
    if names.is_empty() { String::new() } else { format!("did you mean {}? ", names.join(" or ")) }
}

fn cure(cause: &io::Error) -> &'static str {
    match Errno::from_io_error(cause) {
        Some(Errno::NOSPC | Errno::DQUOT) => {
            "; free some space (`st message archive trim` deletes old mail) and try again"
        }
        Some(Errno::ROFS) => "; remount that filesystem read-write, or point ST_ROOT elsewhere",
        Some(Errno::ACCESS) => "; check its owner and permissions",
        Some(Errno::MFILE | Errno::NFILE) => "; raise the limit on open files (`ulimit -n`)",
        Some(Errno::NOTDIR | Errno::LOOP) => "; a file or a symlink stands where a folder belongs, so move it away",
        Some(Errno::NOTCONN) => "; that mount has died, and `st mount` replaces it",
        _ => "",
    }
}
