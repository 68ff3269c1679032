//! The one watcher, which turns file events into typed changes.
//!
//! On Linux it reads the system's events on the caller's own thread, so that [`Watcher::drain`] returns everything
//! that happened before the call. On macOS they come a moment late. A folder that sends none is polled instead.

mod deadline;
mod local_trims;
mod new_files;
mod new_mail;
mod polling;
mod records;
mod roll;
mod waker;
mod watcher;

pub(crate) use deadline::Deadline;
pub(crate) use new_mail::NewMail;
pub use waker::Waker;
pub(crate) use watcher::DEFAULT_POLL_INTERVAL;
pub use watcher::{Watcher, sends_events};

use crate::{Agent, FileName, Folder, Place};

/// Something that happened in the tree. Temporary files raise nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Something happened to one name.
    Entry {
        /// The folder that holds it.
        place: Place,
        /// The name.
        name: FileName,
        /// What happened.
        event: Event,
    },
    /// Anything in or under this place may have changed: it is new or gone, or events were lost.
    Rescan(Place),
    /// A record is [there](Event::Ready) or [gone](Event::Removed). After lost events, each is reported again.
    /// Only [`Scope::Everything`] has more than the mark, the homes and the claims, and none has those of versions.
    Record {
        /// The folders that lead to it from the records folder.
        folders: Vec<FileName>,
        /// Its name.
        name: FileName,
        /// What happened.
        event: Event,
    },
}

impl Change {
    fn place(&self) -> &Place {
        match self {
            Self::Entry { place, .. } | Self::Rescan(place) => place,
            Self::Record { .. } => &Place::Root,
        }
    }

    /// Whose mail this casts doubt on as a whole: everyone's is [`Place::Root`].
    pub fn stale_mail(&self) -> Option<Place> {
        match self {
            Self::Rescan(Place::Root) => Some(Place::Root),
            Self::Rescan(Place::Agent(agent) | Place::Folder(agent, Folder::Inbox | Folder::Archive)) => {
                Some(Place::Agent(agent.clone()))
            }
            Self::Entry { place: Place::Folder(agent, Folder::Archive), name, .. } if name.is_trim_record() => {
                Some(Place::Agent(agent.clone()))
            }
            _ => None,
        }
    }
}

/// What happened to a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It appeared, or grew while still new, and its writer may not be done.
    Begun,
    /// It is there and whole, perhaps in place of an earlier file.
    Ready,
    /// The bytes of a file that was whole changed in place.
    Edited,
    /// Its times or mode changed.
    Touched,
    /// It was deleted or moved away.
    Removed,
}

/// Which part of the tree to watch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every place.
    Everything,
    /// One agent's own folder (so its status), its inbox and its archive.
    MailOf(Agent),
    /// Every agent's own folder, inbox and archive, those of future agents too.
    AllMail,
}

impl Scope {
    fn covers(&self, place: &Place) -> bool {
        let is_for_mail = matches!(place.folder(), None | Some(Folder::Inbox | Folder::Archive));
        match self {
            Self::Everything => true,
            Self::MailOf(agent) => is_for_mail && place.agent().is_none_or(|owner| owner == agent),
            Self::AllMail => is_for_mail,
        }
    }
}
