//! The names of everything in the mount that is not in the plain tree. `views` says what each holds.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smalltalk_store::claims::Verb;
use smalltalk_store::holds::{Item, LockName, Run};
use smalltalk_store::mounts::{
    CLAIM_FOLDER, CLAIMS_FOLDER, CONTROL_FOLDER, DAEMON_FILE, DONE_FOLDER, DRAFTS_FOLDER, END_WAITS_FILE, FAIL_FOLDER,
    FINISH_FOLDER, HOLDINGS_FILE, HOMES_FILE, LAST_FILE, LOCKS_FOLDER, ME_FILE, NEEDS_FILE, PID_FILE, QUEUES_FILE,
    REPLY_FOLDER, REPOSITORY_FILE, ROOT_FILE, ROOT_INODE_FILE, RUN_FOLDER, SESSION_FILE, STATE_FILE,
    UNDELIVERED_FOLDER, WAIT_FOLDER, WHICH_FOLDER, WHY_FILE, WORK_FILE, work_file,
};
use smalltalk_store::violations::Format;
use smalltalk_store::{Agent, FileName, Mailbox, MessageId};

use super::{DraftId, Node};

macro_rules! view_nodes {
    ($($view:ident),+) => {
        /// A node of any view.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub(crate) enum ViewNode {
            $($view($view),)+
        }

        $(impl From<$view> for ViewNode {
            fn from(view: $view) -> Self {
                Self::$view(view)
            }
        }

        impl From<$view> for Node {
            fn from(view: $view) -> Self {
                Self::View(view.into())
            }
        })+
    };
}

view_nodes!(
    Board,
    Control,
    Endings,
    Held,
    Members,
    Overview,
    Rows,
    Search,
    Sent,
    Threads,
    Undelivered,
    Unread,
    Unsent,
    Waits
);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Board {
    Top,
    Column(FileName),
    /// A column, and a name in it.
    Card(Box<(FileName, FileName)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Control {
    Readme,
    /// A desk's `.ignore`.
    Ignore,
    Folder,
    Root,
    RootInode,
    Pid,
    Daemon,
    State,
    Queues,
    Needs,
    Homes,
    Me,
    Last,
    Why,
    NewId,
    /// Writing it ends every blocked wait, so that the mount is not busy.
    EndWaits,
    Violations(Format),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Endings {
    Folder(Verb),
    /// These two let a job be named by its path.
    Agent(Verb, Agent),
    Mailbox(Verb, Agent, Mailbox),
    /// It exists only as a draft.
    File(Verb, FileName),
    /// The folder, or the file that says which job the caller means by this name.
    Which(Option<FileName>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Held {
    /// The folder `claim`, or the file that claims a job of this queue.
    Claim(Option<Agent>),
    /// The folder `claims`.
    Queues,
    Queue(Agent),
    Job(Agent, FileName),
    Locks,
    Lock(FileName),
    /// The file in a lock.
    Holder(FileName),
    /// The unlisted file in a lock.
    Repository(FileName),
    Holdings,
    /// The folder `run`.
    Runs,
    /// The file `session`, or one in `run`.
    Session(Option<Run>),
    Work(WorkFile),
}

/// The files that give an agent whatever is next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum WorkFile {
    Text,
    /// For `st` itself, with how long a read may wait.
    Json(Option<Duration>),
}

impl Held {
    /// The claim or the lock that it stands for.
    pub fn item(&self) -> Option<Item> {
        match self {
            Self::Job(queue, name) => Some(Item::Job(queue.clone(), name.clone())),
            Self::Lock(name) | Self::Holder(name) => Some(Item::Lock(LockName::of_file(name.clone()))),
            _ => None,
        }
    }
}

/// The folder, or one agent's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Members(pub Option<Agent>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Overview;

/// A desk's `INBOX`, `SENT` and `BOARD`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Rows {
    Inbox(Agent),
    Sent(Agent),
    Board(Agent),
}

/// The folder, or the words that are looked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Search(pub Option<FileName>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Sent {
    Top,
    By(Agent),
    Message(Agent, MessageId),
}

/// Threads are known by their root.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Threads {
    Top,
    /// The unlisted `<id>` or `<id>.md`, which leads to the thread of any message.
    Link(MessageId),
    Thread(MessageId),
    File(MessageId, FileName),
    Transcript(MessageId),
}

/// The folder, or one set-aside draft in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Undelivered(pub Option<FileName>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Unread {
    Top,
    Of(Agent),
    Message(Agent, FileName),
}

/// Closed drafts that wait, by their author, who may be unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Unsent {
    Top,
    By(Option<Agent>),
    Draft(Option<Agent>, DraftId),
}

/// With `None`, the folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Waits {
    Mail(Option<Agent>),
    Reply(Option<MessageId>),
    Done(Option<MessageId>),
}

pub(crate) const HOLDER: &str = smalltalk_store::mounts::HOLDER_FILE;
pub(crate) const TRANSCRIPT: &str = "transcript";
/// Stands for an agent's name where that is not known. No agent may have it.
pub(crate) const UNKNOWN: &str = "unknown";

pub(crate) static AT_TOP: [(&str, ViewNode); 7] = [
    ("README.md", ViewNode::Control(Control::Readme)),
    (CONTROL_FOLDER, ViewNode::Control(Control::Folder)),
    ("by-thread", ViewNode::Threads(Threads::Top)),
    ("members", ViewNode::Members(Members(None))),
    ("overview", ViewNode::Overview(Overview)),
    ("tasks", ViewNode::Board(Board::Top)),
    ("unread", ViewNode::Unread(Unread::Top)),
];

/// The last [`UNLISTED_CONTROLS`] are for `st` itself, or answer only to a name.
pub(crate) static CONTROLS: [(&str, ViewNode); 31] = [
    (ROOT_FILE, ViewNode::Control(Control::Root)),
    (ME_FILE, ViewNode::Control(Control::Me)),
    (LAST_FILE, ViewNode::Control(Control::Last)),
    (WHY_FILE, ViewNode::Control(Control::Why)),
    ("new-id", ViewNode::Control(Control::NewId)),
    ("violations", ViewNode::Control(Control::Violations(Format::Text))),
    ("violations.jsonl", ViewNode::Control(Control::Violations(Format::JsonLines))),
    ("sent", ViewNode::Sent(Sent::Top)),
    (DRAFTS_FOLDER, ViewNode::Unsent(Unsent::Top)),
    (UNDELIVERED_FOLDER, ViewNode::Undelivered(Undelivered(None))),
    (CLAIMS_FOLDER, ViewNode::Held(Held::Queues)),
    (LOCKS_FOLDER, ViewNode::Held(Held::Locks)),
    (WAIT_FOLDER, ViewNode::Waits(Waits::Mail(None))),
    (REPLY_FOLDER, ViewNode::Waits(Waits::Reply(None))),
    (DONE_FOLDER, ViewNode::Waits(Waits::Done(None))),
    ("search", ViewNode::Search(Search(None))),
    (CLAIM_FOLDER, ViewNode::Held(Held::Claim(None))),
    (QUEUES_FILE, ViewNode::Control(Control::Queues)),
    (FINISH_FOLDER, ViewNode::Endings(Endings::Folder(Verb::Finish))),
    (FAIL_FOLDER, ViewNode::Endings(Endings::Folder(Verb::Fail))),
    (WHICH_FOLDER, ViewNode::Endings(Endings::Which(None))),
    (NEEDS_FILE, ViewNode::Control(Control::Needs)),
    (HOMES_FILE, ViewNode::Control(Control::Homes)),
    (HOLDINGS_FILE, ViewNode::Held(Held::Holdings)),
    (SESSION_FILE, ViewNode::Held(Held::Session(None))),
    (RUN_FOLDER, ViewNode::Held(Held::Runs)),
    (STATE_FILE, ViewNode::Control(Control::State)),
    (ROOT_INODE_FILE, ViewNode::Control(Control::RootInode)),
    (PID_FILE, ViewNode::Control(Control::Pid)),
    (DAEMON_FILE, ViewNode::Control(Control::Daemon)),
    (END_WAITS_FILE, ViewNode::Control(Control::EndWaits)),
];
pub(crate) const UNLISTED_CONTROLS: usize = 17;

impl ViewNode {
    pub fn at_top(name: &FileName) -> Option<Self> {
        AT_TOP.iter().find(|(listed, _)| name == *listed).map(|(_, view)| view.clone())
    }

    /// What only `agent`'s desk holds, beside what the top does.
    pub fn of_desk(agent: &Agent) -> Vec<Self> {
        let rows = [Rows::Inbox, Rows::Sent, Rows::Board].map(|rows| rows(agent.clone()).into());
        rows.into_iter().chain([Control::Ignore.into()]).collect()
    }

    /// Its path from the top of the mount, or of its desk.
    pub fn path(&self) -> PathBuf {
        fn within(folder: impl Into<ViewNode>, name: impl AsRef<std::path::Path>) -> PathBuf {
            folder.into().path().join(name)
        }
        let name_in = |table: &[(&'static str, Self)]| table.iter().find(|(_, view)| view == self).map(|found| found.0);
        match self {
            Self::Board(Board::Column(column)) => within(Board::Top, column),
            Self::Board(Board::Card(card)) => within(Board::Column(card.0.clone()), &card.1),
            Self::Control(Control::Ignore) => ".ignore".into(),
            Self::Endings(Endings::Agent(verb, agent)) => within(Endings::Folder(*verb), agent.as_str()),
            Self::Endings(Endings::Mailbox(verb, agent, mailbox)) => {
                within(Endings::Agent(*verb, agent.clone()), mailbox.folder().path())
            }
            Self::Endings(Endings::File(verb, name)) => within(Endings::Folder(*verb), name),
            Self::Endings(Endings::Which(Some(name))) => within(Endings::Which(None), name),
            Self::Held(Held::Claim(Some(queue))) => within(Held::Claim(None), queue.as_str()),
            Self::Held(Held::Queue(queue)) => within(Held::Queues, queue.as_str()),
            Self::Held(Held::Job(queue, name)) => within(Held::Queue(queue.clone()), name),
            Self::Held(Held::Lock(name)) => within(Held::Locks, name),
            Self::Held(Held::Holder(name)) => within(Held::Lock(name.clone()), HOLDER),
            Self::Held(Held::Repository(name)) => within(Held::Lock(name.clone()), REPOSITORY_FILE),
            Self::Held(Held::Session(Some(run))) => within(Held::Runs, run.to_string()),
            Self::Held(Held::Work(WorkFile::Text)) => within(Control::Folder, WORK_FILE),
            Self::Held(Held::Work(WorkFile::Json(limit))) => within(Control::Folder, work_file(*limit)),
            Self::Members(Members(Some(agent))) => within(Members(None), agent.as_str()),
            Self::Rows(Rows::Inbox(_)) => "INBOX".into(),
            Self::Rows(Rows::Sent(_)) => "SENT".into(),
            Self::Rows(Rows::Board(_)) => "BOARD".into(),
            Self::Search(Search(Some(words))) => within(Search(None), words),
            Self::Sent(Sent::By(agent)) => within(Sent::Top, agent.as_str()),
            Self::Sent(Sent::Message(agent, id)) => within(Sent::By(agent.clone()), id.file_name()),
            Self::Threads(Threads::Link(id) | Threads::Thread(id)) => within(Threads::Top, id.to_string()),
            Self::Threads(Threads::File(root, name)) => within(Threads::Thread(*root), name),
            Self::Threads(Threads::Transcript(root)) => within(Threads::Thread(*root), TRANSCRIPT),
            Self::Undelivered(Undelivered(Some(name))) => within(Undelivered(None), name),
            Self::Unread(Unread::Of(agent)) => within(Unread::Top, agent.as_str()),
            Self::Unread(Unread::Message(agent, name)) => within(Unread::Of(agent.clone()), name),
            Self::Unsent(Unsent::By(author)) => within(Unsent::Top, author.as_ref().map_or(UNKNOWN, Agent::as_str)),
            Self::Unsent(Unsent::Draft(author, id)) => within(Unsent::By(author.clone()), id.to_string()),
            Self::Waits(Waits::Mail(Some(agent))) => within(Waits::Mail(None), agent.as_str()),
            Self::Waits(Waits::Reply(Some(id))) => within(Waits::Reply(None), id.to_string()),
            Self::Waits(Waits::Done(Some(id))) => within(Waits::Done(None), id.to_string()),
            _ => name_in(&AT_TOP)
                .map_or_else(|| within(Control::Folder, name_in(&CONTROLS).unwrap_or_default()), PathBuf::from),
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(
            self,
            Self::Board(Board::Top | Board::Column(_))
                | Self::Control(Control::Folder)
                | Self::Endings(Endings::Folder(_) | Endings::Agent(..) | Endings::Mailbox(..) | Endings::Which(None))
                | Self::Held(
                    Held::Claim(None) | Held::Queues | Held::Queue(_) | Held::Locks | Held::Lock(_) | Held::Runs
                )
                | Self::Members(Members(None))
                | Self::Search(Search(None))
                | Self::Sent(Sent::Top | Sent::By(_))
                | Self::Threads(Threads::Top | Threads::Thread(_))
                | Self::Undelivered(Undelivered(None))
                | Self::Unread(Unread::Top | Unread::Of(_))
                | Self::Unsent(Unsent::Top | Unsent::By(_))
                | Self::Waits(Waits::Mail(None) | Waits::Reply(None) | Waits::Done(None))
        )
    }
}
