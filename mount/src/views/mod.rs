//! Everything in the mount that is not in the plain tree. Each view is one file behind [`View`].

mod board;
mod control;
mod members;
mod overview;
mod readme;
mod sent;
mod threads;
mod transcript;
mod undelivered;
mod unread;
mod waits;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use control::Control;
pub(crate) use overview::Surveyor;
pub(crate) use sent::Sent;
use smalltalk_store::violations::Hint;
use smalltalk_store::watch::Watcher;
use smalltalk_store::{Agent, FileName, LocalState, Mail, MessageId, Place, Result, Store};
pub(crate) use threads::Threads;
pub(crate) use transcript::Transcripts;
pub(crate) use undelivered::Undelivered;
pub(crate) use unread::Unread;

use crate::caller::Caller;
use crate::drafts::delivery::Delivery;
use crate::inboxes::Inboxes;
use crate::indexer::Indexer;
use crate::policy::Paths;
use crate::recent::Recent;
use crate::reporter::Reporter;
use crate::world::Clock;

/// What views are made from.
pub(crate) struct Sources {
    pub store: Store,
    pub state: LocalState,
    pub paths: Paths,
    pub clock: Arc<dyn Clock>,
    pub watcher: Watcher,
    pub inboxes: Inboxes,
    pub indexer: Arc<Indexer>,
    pub transcripts: Transcripts,
    pub surveyor: Arc<Surveyor>,
    pub reporter: Arc<Reporter>,
    pub last_sent: Recent<Arc<Delivery>>,
}

/// What a node of a view holds.
pub(crate) enum Content {
    Folder,
    /// A file of the plain tree, if it is still there.
    Plain(Place, FileName),
    Text(Arc<[u8]>),
    /// A symlink to a name beside it.
    Link(FileName),
    /// Files of local state, one after another.
    Local(Vec<PathBuf>),
}

impl Content {
    fn text(text: impl AsRef<[u8]>) -> Option<Self> {
        Some(Self::Text(text.as_ref().into()))
    }

    fn mail(mail: Mail) -> Self {
        Self::Plain(mail.place(), mail.name)
    }
}

/// What must be so before a request can be answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    /// What was closed is delivered, and what happened below is known.
    Events,
    /// The thread index has caught up too.
    Index,
    Overview,
    Mail(Agent),
    Reply(MessageId),
}

/// One node of a view.
pub(crate) trait View {
    /// Its path from the top of the mount.
    fn path(&self) -> PathBuf;

    fn is_folder(&self) -> bool;

    /// `None` if it does not exist now.
    fn content(&self, sources: &mut Sources, caller: &Caller) -> Result<Option<Content>>;

    /// What `name` in this folder would be. Its [`content`](Self::content) says whether it exists.
    fn child(&self, _name: &FileName, _sources: &mut Sources) -> Option<ViewNode> {
        None
    }

    /// The names that this folder lists.
    fn entries(&self, _sources: &mut Sources) -> Result<Vec<FileName>> {
        Ok(Vec::new())
    }

    /// Whether the kernel may keep it, because `core::changes` says when it changes.
    fn is_cached(&self) -> bool {
        false
    }

    /// What its content, or a folder's entries, depend on.
    fn need(&self) -> Need {
        Need::Events
    }

    /// What someone who tried to change it probably meant.
    fn instead(&self, _sources: &mut Sources) -> Option<Hint> {
        None
    }
}

macro_rules! views {
    ($($variant:ident($view:ty),)+) => {
        /// A node of any view.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum ViewNode {
            $($variant($view),)+
        }

        impl std::ops::Deref for ViewNode {
            type Target = dyn View;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(view) => view,)+
                }
            }
        }

        $(impl From<$view> for ViewNode {
            fn from(view: $view) -> Self {
                Self::$variant(view)
            }
        }

        impl From<$view> for crate::node::Node {
            fn from(view: $view) -> Self {
                Self::View(view.into())
            }
        })+
    };
}

views! {
    Board(board::Board),
    Control(Control),
    Members(members::Members),
    Overview(overview::Overview),
    Readme(readme::Readme),
    Sent(Sent),
    Threads(Threads),
    Undelivered(Undelivered),
    Unread(Unread),
    Waits(waits::Waits),
}

/// The views at the top of the mount.
pub(crate) static TOP: [(&str, ViewNode); 7] = [
    (readme::NAME, ViewNode::Readme(readme::Readme)),
    (smalltalk_store::mounts::CONTROL_FOLDER, ViewNode::Control(Control::Folder)),
    (threads::NAME, ViewNode::Threads(Threads::Top)),
    (members::NAME, ViewNode::Members(members::Members(None))),
    (overview::NAME, ViewNode::Overview(overview::Overview)),
    (board::NAME, ViewNode::Board(board::Board::Top)),
    (unread::NAME, ViewNode::Unread(Unread::Top)),
];

/// The view called `name` at the top of the mount.
pub(crate) fn top(name: &FileName) -> Option<&'static ViewNode> {
    TOP.iter().find(|(listed, _)| name == *listed).map(|(_, view)| view)
}

/// A folder named after `agent`, if that agent has one.
fn folder_of(agent: &Agent, sources: &Sources) -> Result<Option<Content>> {
    Ok(sources.store.dir(&Place::Agent(agent.clone()))?.map(|_| Content::Folder))
}

fn names_of(agents: Vec<Agent>) -> Vec<FileName> {
    agents.iter().map(Agent::folder_name).collect()
}
