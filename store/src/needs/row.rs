//! A need, and how it reads.

use serde::{Deserialize, Serialize};

use crate::text::{clip, one_line};
use crate::{Agent, format_age};

/// The most needs that `BOARD` names.
const MOST_NAMED: usize = 8;
const MAX_BRIEF: usize = 100;

/// Who asks.
#[derive(Clone, Debug)]
pub struct Reader {
    /// Whose ready and failed jobs count. With none, only what is nobody's in particular does.
    pub agent: Option<Agent>,
    /// Whether the rows may reach a model, and so have only the [public](crate::activity::Activity::public) part of
    /// an activity.
    pub is_public: bool,
}

impl Reader {
    /// What must come before a command that only `agent` may run.
    pub(super) fn acting_as(&self, agent: &Agent) -> String {
        if self.agent.as_ref() == Some(agent) { String::new() } else { format!("ST_AGENT={agent} ") }
    }
}

/// What sort of thing a need is. The rows come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NeedKind {
    /// An agent is at a dialog or a question.
    Waiting,
    /// An agent's last turn failed.
    Error,
    /// An agent ended without being told to.
    Gone,
    /// An idle agent has news, and cannot be woken.
    Deaf,
    /// An agent idles on a job after its reminder.
    Idle,
    /// A job is ready for the reader.
    Ready,
    /// The reader's job failed.
    Failed,
    /// Jobs wait for one that failed.
    Blocked,
    /// Jobs wait for something else that will not come by itself.
    Stuck,
    /// A queue's home is another machine, and no job comes from it.
    Silent,
    /// No live worker takes an inbox's ready jobs.
    Unserved,
    /// The brake spaces out the wakes between two agents.
    Braked,
    /// There are more such jobs than have rows.
    More,
}

impl NeedKind {
    /// Its word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Error => "error",
            Self::Gone => "gone",
            Self::Deaf => "deaf",
            Self::Idle => "idle",
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Stuck => "stuck",
            Self::Silent => "silent",
            Self::Unserved => "unserved",
            Self::Braked => "braked",
            Self::More => "more",
        }
    }
}

/// One thing that only a person can move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    /// The same for as long as the cause lasts.
    pub key: String,
    /// What sort it is.
    pub kind: NeedKind,
    /// When it began, or else when its oldest job was sent, in Unix milliseconds.
    pub since: u64,
    /// A few words that any agent may read.
    pub brief: String,
    /// The whole of it, on one line.
    pub text: String,
    /// The shell command that moves it, or that goes to the agent's terminal.
    pub command: Option<String>,
    /// The path of the agent's terminal, where no command goes there.
    pub terminal: Option<String>,
    /// The shell command that leaves it as it is, and ends the row.
    pub dismiss: Option<String>,
}

impl Need {
    /// Its text is the brief, and then `more`.
    pub(super) fn new(kind: NeedKind, key: String, since: u64, brief: String, more: &str) -> Self {
        let text = one_line(&format!("{brief}{more}")).into_owned();
        Self { key, kind, since, brief, text, command: None, terminal: None, dismiss: None }
    }

    pub(super) fn cured_by(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }

    /// The command, or else where to go.
    pub fn cure(&self) -> String {
        let terminal = || self.terminal.as_ref().map_or("in its terminal".into(), |path| format!("in {path}"));
        self.command.clone().unwrap_or_else(terminal)
    }

    /// Kind, age at `now`, text, cure and any way to dismiss it, with tabs between them.
    pub fn line(&self, now: u64) -> String {
        let age = format_age(now.saturating_sub(self.since));
        let cells = [self.kind.as_str().into(), age, self.text.clone(), self.cure()].into_iter();
        let cells = cells.chain(self.dismiss.iter().map(|command| format!("or dismiss: {command}")));
        cells.map(|cell| one_line(&cell).into_owned()).collect::<Vec<_>>().join("\t") + "\n"
    }
}

/// The needs at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    /// By kind, and then the oldest first.
    pub rows: Vec<Need>,
    /// When the rows may next change though no file does, in Unix milliseconds.
    #[serde(skip)]
    pub next_change: Option<u64>,
}

impl Needs {
    pub(super) fn look_again(&mut self, time: Option<u64>, now: u64) {
        self.next_change = self.next_change.into_iter().chain(time.filter(|time| *time > now)).min();
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.rows.iter().any(|need| need.key == key)
    }

    /// One line with no tab for the foot of `BOARD`, or nothing. The reader's ready jobs are its first rows already.
    pub fn foot(&self) -> String {
        let mut rows = self.rows.iter().filter(|need| !matches!(need.kind, NeedKind::Ready | NeedKind::More));
        let named: Vec<_> = rows.by_ref().take(MOST_NAMED).map(|need| clip(&need.brief, MAX_BRIEF)).collect();
        match rows.count() {
            _ if named.is_empty() => String::new(),
            0 => format!("st needs: {}\n", named.join("; ")),
            left => format!("st needs: {}; and {left} more\n", named.join("; ")),
        }
    }
}
