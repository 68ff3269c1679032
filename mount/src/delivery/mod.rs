//! Getting a complete draft into the plain tree once, or else setting it aside, whatever crashes.

mod courier;
mod endings;
mod record;
mod recovery;
mod spool;
mod undelivered;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use courier::{Courier, Lane};
use parking_lot::Mutex;
pub(crate) use record::{Nature, Record, Route};
use serde::{Deserialize, Serialize};
use smalltalk_store::claims::Ending;
use smalltalk_store::compose::{Form, Heading, Parcel};
use smalltalk_store::publish::Naming;
use smalltalk_store::violations::Rule;
use smalltalk_store::{Error, FileName, Mail, MessageId, Place, Role};
pub(crate) use spool::{Room, Slot};

use crate::identity::Actor;
use crate::model::{Address, DraftId, Target, place_path};
use crate::wire::packing;

/// Past this size a file takes long to copy or to free.
pub(crate) const LARGE: u64 = 1 << 20;

/// One complete draft on its way. Only one that has finished is ever packed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub draft: DraftId,
    pub address: Address,
    /// Where it will be in the plain tree. Of several files, this is the first message.
    pub place: Place,
    pub name: FileName,
    #[serde(skip)]
    pub parcels: Vec<Parcel>,
    pub author: Actor,
    /// The message that it answers.
    pub parent: Option<MessageId>,
    /// Set if it ends a job. Then it has no parcels, and its name is the one that its answer would get.
    #[serde(skip)]
    ending: Option<Ending>,
    /// The file that ending the job came to.
    #[serde(with = "packing")]
    written: OnceLock<Mail>,
    target: Target,
    nature: Nature,
    size: u64,
    #[serde(skip)]
    slot: Mutex<Option<Slot>>,
    #[serde(with = "packing")]
    outcome: OnceLock<Outcome>,
    #[serde(skip)]
    is_finished: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    /// The folder that it was bound for holds these bytes under its name.
    Delivered,
    /// The archive held them already, so nothing new arrived.
    AlreadyArchived,
    SetAside,
}

/// Why a draft is set aside.
pub(crate) struct Failure {
    pub rule: Rule,
    pub cause: String,
    /// Whether its writer's `close` failed for this.
    pub was_refused: bool,
    /// Whether `.st/why` holds a refusal that says more.
    pub is_explained: bool,
}

impl Failure {
    pub fn new(rule: Rule, cause: impl Into<String>) -> Self {
        Self { rule, cause: cause.into(), was_refused: false, is_explained: false }
    }

    pub fn refused(rule: Rule, cause: impl Into<String>) -> Self {
        Self { was_refused: true, ..Self::new(rule, cause) }
    }

    pub fn because(cause: impl Into<String>) -> Self {
        Self::new(Rule::Undelivered, cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let rule = if matches!(error, Error::TooLarge(_)) { Rule::Limit } else { Rule::Undelivered };
        Self::new(rule, format!("delivery failed: {error}"))
    }
}

impl Delivery {
    /// Gives the slot back unless the record is of a complete draft.
    pub fn new(draft: DraftId, slot: Slot, record: Record, author: Actor) -> Result<Self, Slot> {
        let ending = record.ending();
        let parent = record.route.as_ref().and_then(|route| route.reply_to);
        let planned = record.target().and_then(|target| {
            if let Some(ending) = &ending {
                return Some((target, ending.job.place(), Vec::new()));
            }
            let parcels = parcels(&record, &target)?;
            Some((target, parcels.first()?.place.clone(), parcels))
        });
        let (Some((target, place, parcels)), Record { address, nature, sealed: Some((name, size)), .. }) =
            (planned, record)
        else {
            return Err(slot);
        };
        let slot = Mutex::new(Some(slot));
        Ok(Self {
            draft,
            address,
            place,
            name,
            parcels,
            author,
            parent,
            ending,
            written: OnceLock::new(),
            target,
            nature,
            size,
            slot,
            outcome: OnceLock::new(),
            is_finished: false.into(),
        })
    }

    /// Its delivered path, from the top of the mount.
    pub fn path(&self) -> PathBuf {
        match self.written.get() {
            Some(mail) => place_path(&mail.place()).join(&mail.name),
            None => place_path(&self.place).join(&self.name),
        }
    }

    /// Whether it is a reply to the message called `name`.
    pub fn answers(&self, name: &FileName) -> bool {
        self.parent.is_some() && self.parent == name.message_id()
    }

    /// Whether it puts a file in `scope` or below.
    pub fn lands_within(&self, scope: &Place) -> bool {
        self.parcels.iter().any(|parcel| scope.contains(&parcel.place))
    }

    pub fn lands_as(&self, place: &Place, name: &FileName) -> bool {
        self.parcels.iter().any(|parcel| parcel.name == *name && parcel.place == *place)
    }

    /// Known once readers of the plain tree see all that they ever will of it.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome.get().copied()
    }

    /// Whether its name is on disk too.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Acquire)
    }

    fn naming(&self) -> Naming {
        match self.target {
            _ if self.target.replaces() => Naming::Replacing,
            Target::Named(..) => Naming::Chosen,
            _ => Naming::Recorded,
        }
    }

    /// A message must not overtake its attachments, nor a file its own earlier version.
    fn must_follow(&self, earlier: &Self) -> bool {
        earlier.place == self.place
            && (earlier.name == self.name || earlier.name.family().is_some_and(|id| self.name.family() == Some(id)))
    }
}

/// The files that a draft becomes. `None` unless the record is of a complete draft.
fn parcels(record: &Record, target: &Target) -> Option<Vec<Parcel>> {
    let (name, _) = record.sealed.as_ref()?;
    let address = &record.address;
    let form = match (target, &address.desk) {
        (Target::Letter(letter), _) => {
            let copies = vec![(address.place.agent()?.clone(), name.message_id()?)];
            let Route { reply_to, copies, filed_with, ties } =
                record.route.clone().unwrap_or(Route { reply_to: letter.reply_to, copies, ..Route::default() });
            let group = copies.iter().map(|(agent, _)| agent.clone()).collect();
            let heading = Heading::new(record.author.clone(), reply_to, group).filed_with(filed_with).tied(ties);
            return heading.parcels(&copies, &[], letter.attached.as_ref()).ok();
        }
        (_, Some(author)) if target.is_message() => Form::Signed(author.clone()),
        (Target::Entry(Role::Resource), _) => Form::Resource { is_fresh: true },
        (Target::Named(Role::Resource, _), _) => Form::Resource { is_fresh: false },
        (Target::Entry(_), _) => Form::Entry,
        (Target::Named(..) | Target::Scratch | Target::Doubtful(_), _) => Form::Exact,
        (Target::Ending(_), _) => return None,
    };
    Some(vec![Parcel { place: address.place.clone(), name: name.clone(), form }])
}
