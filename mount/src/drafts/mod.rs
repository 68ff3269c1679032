//! Drafts: what is written through the mount, from its first byte until it is handed to the courier.
//!
//! This part knows no inodes and no kernel. Others name a draft by its id, and hear of its end as [`Fallout`].

mod backups;
mod draft;
mod ending;
mod handing;
mod jobs;
mod naming;
mod notices;
mod receipts;
mod state;
mod table;
mod vetting;
mod writing;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

pub(crate) use draft::Resolution;
pub(crate) use handing::Inheritance;
pub(crate) use naming::{Origin, Reopened};
use receipts::Receipts;
use serde::{Deserialize, Serialize};
use smalltalk_store::{FileName, Mail, MessageId, Place, Store};
use table::Table;

use crate::delivery::{Courier, Delivery};
use crate::identity::{Actor, Caller, Principal};
use crate::model::{Address, Contents, DraftId, Node, Target};
use crate::report::Reporter;
use crate::sys::{Clock, Processes};

pub(crate) struct Drafts {
    table: Table,
    receipts: Receipts,
    fallout: Vec<Fallout>,
    last_id: DraftId,
    last_journal_time: u64,
    /// When time alone may next call for something.
    due: Option<Instant>,
    /// Whether some draft goes as soon as its editor is seen to have quit.
    awaits_an_editor: bool,
    has_ended: bool,
    store: Store,
    courier: Arc<Courier>,
    reporter: Arc<Reporter>,
    clock: Arc<dyn Clock>,
    processes: Arc<dyn Processes>,
}

pub(crate) enum Fallout {
    /// A draft was closed for now, by this author, so a folder is about to change, and perhaps this message's thread.
    Closed(Principal, Place, Option<MessageId>),
    /// A draft that ends this job was closed for now.
    Ending(Mail),
    /// Its id means nothing any more. If its bytes come with this, they take long to free.
    Gone(DraftId, Option<Contents>),
}

/// A draft, sent or not, as others may see it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outline {
    /// The file that its writer takes it for, or that it became.
    pub node: Node,
    pub contents: Contents,
    pub size: u64,
    pub modified: SystemTime,
    pub is_sent: bool,
}

impl Drafts {
    pub fn new(
        store: &Store,
        courier: Arc<Courier>,
        reporter: Arc<Reporter>,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> Self {
        Self {
            table: Table::default(),
            receipts: Receipts::new(),
            fallout: Vec::new(),
            last_id: 0,
            last_journal_time: 0,
            due: None,
            awaits_an_editor: false,
            has_ended: false,
            store: store.clone(),
            courier,
            reporter,
            clock,
            processes,
        }
    }

    fn now(&self) -> Instant {
        self.clock.monotonic()
    }

    fn tick_within(&mut self, delay: Duration) {
        self.due = self.due.into_iter().chain([self.now() + delay]).min();
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn next_due(&self) -> Option<Instant> {
        self.due
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn take_fallout(&mut self) -> Vec<Fallout> {
        std::mem::take(&mut self.fallout)
    }

    pub fn outline(&self, id: DraftId) -> Option<Outline> {
        let Ok(draft) = self.table.get(id) else { return Some(self.receipts.get(id)?.outline.clone()) };
        let (bytes, node) = (&draft.bytes, draft.node());
        let contents = Contents::File(bytes.slot.file().clone());
        Some(Outline { node, contents, size: bytes.size, modified: bytes.modified, is_sent: false })
    }

    /// The draft that `caller` means by this name, of those that `is_wanted` lets through. With
    /// `may_be_sent`, that includes one that it has just sent.
    pub fn meant_by(
        &self,
        caller: &Caller,
        address: &Address,
        is_wanted: impl Fn(DraftId) -> bool,
        may_be_sent: bool,
    ) -> Option<DraftId> {
        self.table.meant_by(caller, address, is_wanted).map(|draft| draft.id).or_else(|| {
            let delivery = &may_be_sent.then(|| self.receipts.just_sent(caller, address, self.now()))??.delivery;
            // Under its own name, the real file takes over.
            (delivery.name != address.name).then_some(delivery.draft)
        })
    }

    /// Whether `caller`, writing its name anew or renaming onto it, makes another draft and leaves this one.
    pub fn must_stay(&self, caller: &Caller, id: DraftId) -> bool {
        self.table.get(id).map_or(true, |draft| self.table.must_stay(draft, caller))
    }

    /// Takes note that a desk opens a draft for reading. Gives its address if it was sent, and must read as gone.
    pub fn deny_reading(&mut self, id: DraftId) -> Option<Address> {
        let (address, may_read) = self.receipts.note_reading(id, self.clock.monotonic())?;
        (!may_read).then(|| address.clone())
    }

    /// Whether this draft was sent, and to end a job.
    pub fn has_ended_a_job(&self, id: DraftId) -> bool {
        self.receipts.get(id).is_some_and(|receipt| receipt.target.job().is_some())
    }

    /// The name that this draft was written under, if it was sent, and as a reply.
    pub fn sent_reply(&self, id: DraftId) -> Option<&Address> {
        let receipt = self.receipts.get(id)?;
        matches!(&receipt.target, Target::Letter(letter) if letter.reply_to.is_some())
            .then(|| &receipt.delivery.address)
    }

    /// Stops a sent draft from answering to its name.
    pub fn forget_receipt(&mut self, id: DraftId) {
        let receipt = self.receipts.remove(id);
        self.expire_receipts(receipt);
    }

    /// Whether this process sent a file under this name a moment ago.
    pub fn has_just_sent(&self, caller: &Caller, address: &Address) -> bool {
        self.receipts.just_sent(caller, address, self.now()).is_some()
    }

    /// What this agent or session lately sent under this typed name.
    pub fn sent_as(&self, caller: &Caller, address: &Address) -> Option<&Delivery> {
        self.receipts.was_ever_sent(address).then(|| self.receipts.sent_as(&caller.actor(), address, self.now()))?
    }

    /// A desk has none while a later message of its own is waiting.
    pub fn last_mail_of(&self, by: &Actor) -> Option<&Delivery> {
        let last = self.receipts.last_mail.get(by)?.1.as_deref()?;
        let is_later = |draft: &draft::Draft| draft.author.principal == by.principal && draft.supersedes(last);
        (!self.table.iter().any(|draft| !draft.state.is_open() && is_later(draft))).then_some(last)
    }

    /// The closed drafts that wait, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = (DraftId, &Principal, &Place, &FileName)> {
        let closed = self.table.iter().filter(|draft| !draft.state.is_open());
        closed.map(|draft| (draft.id, &draft.author.principal, &draft.address.place, &draft.address.name))
    }

    /// The author of a closed draft that waits.
    pub fn author_if_waiting(&self, id: DraftId) -> Option<&Principal> {
        self.table.get(id).ok().filter(|draft| !draft.state.is_open()).map(|draft| &draft.author.principal)
    }

    /// The drafts that may have had their last close within `span`, though their release has not come yet.
    pub fn closing(&self, span: Duration) -> Vec<DraftId> {
        let now = self.now();
        let closing = self.table.iter().filter(|draft| {
            let was_flushed = draft.writers.flushed.is_some_and(|flushed| now < flushed + span);
            let would_go = draft.bytes.size > 0 || draft.target.job().is_some();
            was_flushed && draft.state.is_open() && would_go && !draft.target.is_provisional()
        });
        closing.map(|draft| draft.id).collect()
    }
}
