//! What everything in the mount that is not in the plain tree holds. Each view is one file behind [`View`].

mod board;
mod control;
mod endings;
mod held;
mod members;
mod overview;
mod rows;
mod search;
mod sent;
mod threads;
mod transcript;
mod undelivered;
mod unread;
mod unsent;
mod waits;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use smalltalk_store::threads::{Index, Update};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Folder, LocalState, Mail, MessageId, Place};

pub(crate) use self::unread::affected_by_mail;
use crate::delivery::Courier;
use crate::drafts::Drafts;
use crate::identity::Caller;
use crate::model::{Contents, Node, Paths, Sent, Threads, ViewNode};
use crate::report::Reporter;
use crate::slow::{Attempt, Findings};
use crate::sys::Clock;
use crate::tree::{Slow, Tree};

/// What views keep between requests.
pub(crate) struct Views {
    pub state: LocalState,
    /// How many daemons of this mount have died.
    pub crashes: u64,
    transcripts: Arc<transcript::Transcripts>,
    survey: Arc<overview::Survey>,
}

/// What views are made from. They can change none of it.
pub(crate) struct Sources<'a> {
    pub views: &'a Views,
    pub tree: &'a Tree,
    pub drafts: &'a Drafts,
    pub courier: &'a Courier,
    pub findings: &'a Findings,
    pub reporter: &'a Reporter,
    pub clock: &'a dyn Clock,
}

/// What a node of a view holds.
pub(crate) enum Content {
    Folder,
    /// A file of the plain tree, if it is still there.
    Plain(Place, FileName),
    Text(Arc<[u8]>),
    /// A draft's bytes, and how many there are.
    Draft(Contents, u64),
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
    Mail(Agent),
    /// A job of this queue for that agent.
    Job(Agent, Agent),
    /// Whatever is next for the caller, until then at the latest. The read itself looks for it.
    Work(Option<Instant>),
    Reply(MessageId),
    Done(MessageId),
}

/// What tells us that a node which the kernel keeps has changed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Upkeep {
    /// The events of its [place](View::place).
    Events,
    Index,
}

/// One node of a view.
pub(crate) trait View {
    /// `None` if it does not exist now.
    fn content(&self, sources: &Sources, caller: &Caller) -> Attempt<Option<Content>>;

    /// What `name` in this folder would be. Its [`content`](Self::content) says whether it exists.
    fn child(&self, _name: &FileName, _sources: &Sources) -> Attempt<Option<ViewNode>> {
        Ok(None)
    }

    /// How slow work finds the names that this folder lists.
    fn entries(&self, _sources: &Sources) -> Slow<Vec<FileName>> {
        Box::new(|| Ok(Vec::new()))
    }

    /// A folder's mtime, if it has one of its own.
    fn modified(&self, _sources: &Sources) -> Attempt<Option<SystemTime>> {
        Ok(None)
    }

    /// Whether its text takes slow work each time. Then a lookup does not make it, nor does a `stat` while it is open.
    fn is_made_at_open(&self) -> bool {
        false
    }

    /// `None` if the kernel may not keep it.
    fn upkeep(&self) -> Option<Upkeep> {
        None
    }

    /// What its content, or a folder's entries, depend on.
    fn need(&self) -> Need {
        Need::Events
    }

    /// The part of the tree that it shows.
    fn place(&self) -> Place {
        Place::Root
    }

    /// How slow work finds what in the tree its text or its listing quotes, which another user must be allowed to read.
    fn quotes(&self, _sources: &Sources) -> Slow<Vec<PathBuf>> {
        let path = self.place().path();
        Box::new(|| Ok(vec![path]))
    }

    /// What someone who tried to change it probably meant.
    fn instead(&self, _sources: &Sources, _paths: &Paths) -> Attempt<Option<Hint>> {
        Ok(None)
    }
}

pub(crate) fn view(node: &ViewNode) -> &dyn View {
    match node {
        ViewNode::Board(view) => view,
        ViewNode::Control(view) => view,
        ViewNode::Endings(view) => view,
        ViewNode::Held(view) => view,
        ViewNode::Members(view) => view,
        ViewNode::Overview(view) => view,
        ViewNode::Rows(view) => view,
        ViewNode::Search(view) => view,
        ViewNode::Sent(view) => view,
        ViewNode::Threads(view) => view,
        ViewNode::Undelivered(view) => view,
        ViewNode::Unread(view) => view,
        ViewNode::Unsent(view) => view,
        ViewNode::Waits(view) => view,
    }
}

impl Views {
    pub fn new(state: LocalState) -> Self {
        Self { state, crashes: 0, transcripts: Arc::default(), survey: Arc::default() }
    }

    /// Takes in what the index made of one name, and returns the nodes that this changes.
    pub fn reindex(&self, name: &FileName, update: &Update) -> Vec<Node> {
        update.roots.iter().for_each(|root| self.transcripts.forget(Some(*root)));
        threads::affected_by(name, update).chain(sent::affected_by(name, update)).collect()
    }

    pub fn reindex_all(&self) {
        self.transcripts.forget(None);
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.transcripts.next_due()
    }

    pub fn tick(&self) {
        self.transcripts.shrink();
    }
}

impl Sources<'_> {
    /// The nodes that a delivery to `place` will change, which may be a reply to `parent`. The first are folders.
    pub fn affected_by_delivery(
        &self,
        from: Option<Agent>,
        place: &Place,
        parent: Option<MessageId>,
    ) -> (Vec<Node>, Option<Node>) {
        let root = parent.and_then(|parent| self.tree.indexer.index_if_free(true)?.root(parent));
        let mut folders = vec![Node::Folder(place.clone()), Threads::Top.into()];
        folders.extend(place.agent().map(|agent| affected_by_mail(agent, None)));
        folders.extend(from.map(|sender| Sent::By(sender).into()));
        folders.extend(root.map(|root| Threads::Thread(root).into()));
        (folders, root.map(|root| Threads::Transcript(root).into()))
    }

    /// The paths of these folders of every agent, and of the files in them.
    fn everyones(&self, folders: &'static [Folder]) -> Slow<Vec<PathBuf>> {
        let store = self.tree.store.clone();
        Box::new(move || {
            let mut paths = Vec::new();
            for agent in store.agent_folders()? {
                for place in folders.iter().map(|folder| Place::Folder(agent.clone(), *folder)) {
                    let files = store.dir(&place)?.map_or(Ok(Vec::new()), |dir| dir.files())?;
                    paths.extend(files.iter().map(|name| place.path().join(name)).chain([place.path()]));
                }
            }
            Ok(paths)
        })
    }

    /// A folder named after `agent`, if that agent has one.
    fn folder_of(&self, agent: &Agent) -> Attempt<Option<Content>> {
        Ok(self.tree.store.dir(&Place::Agent(agent.clone()))?.map(|_| Content::Folder))
    }
}

fn paths_of(index: &Index, ids: impl IntoIterator<Item = MessageId>) -> Vec<PathBuf> {
    ids.into_iter().filter_map(|id| index.locate(&id.file_name())).map(|mail| mail.path()).collect()
}

fn names_of(agents: Vec<Agent>) -> Vec<FileName> {
    agents.iter().map(Agent::folder_name).collect()
}
