//! Leaving the core's state to another daemon, and taking it over from one.
//!
//! The logbook has what must outlast a crash. An upgrade hands over the rest as well.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::Deserialize;
use smalltalk_store::client::{Client, Session};

use super::Core;
use crate::delivery::Room;
use crate::drafts;
use crate::identity::Recent;
use crate::kernel_cache::{self, Handle};
use crate::logbook::{Lasting, Reader, Summary};
use crate::model::{Claiming, DraftId};
use crate::protocol::Sessions;
use crate::report::Why;
use crate::tree::Swept;
use crate::wire::{Channel, Passed};

/// What [`Core::hand_over`] sends.
#[derive(Deserialize)]
pub(crate) struct Inheritance {
    cache: kernel_cache::Inheritance,
    drafts: drafts::Inheritance,
    spool: Room,
    why: Recent<Why>,
    swept: Swept,
    /// The socket in the spool, on which programs may be waiting to be heard.
    pub listener: Option<Passed>,
}

/// The same fields, as they are at hand.
#[derive(serde::Serialize)]
struct Legacy<'a, C, D> {
    cache: C,
    drafts: D,
    spool: &'a Room,
    why: &'a Recent<Why>,
    swept: &'a Swept,
    listener: Option<Passed>,
}

impl Core {
    /// Sends what the logbook lacks, and changes nothing.
    pub(crate) fn hand_over(&self, successor: &Channel, listener: Option<Passed>) -> io::Result<()> {
        self.logbook.write();
        successor.send(&Legacy {
            cache: self.cache.legacy(self.drafts.ids()),
            drafts: self.drafts.legacy(),
            spool: &self.courier.spool.room.lock(),
            why: &self.reporter.why.lock(),
            swept: &self.tree.sweeper.swept.lock(),
            listener,
        })
    }

    /// The drafts that are open now.
    pub(crate) fn open_drafts(&self) -> Vec<DraftId> {
        self.drafts.ids().filter(|id| self.drafts.is_open(*id)).collect()
    }

    /// Who still has each of these open.
    pub(crate) fn describe_writers(&self, drafts: &[DraftId]) -> Vec<String> {
        drafts.iter().filter_map(|id| self.drafts.describe_writer(*id)).collect()
    }

    /// Sets what a daemon must know of those before it, if there were any.
    pub(crate) fn take_place(&mut self, generation: u64, crashes: u64, started: SystemTime) {
        self.cache.count_handles_from(generation << 40);
        self.drafts.count_from(generation << 32);
        self.views.crashes = crashes;
        self.started = started;
    }

    /// Takes in the inodes of the logbook, as far as that is written.
    pub(crate) fn read_logbook(&mut self, reader: &mut Reader) -> io::Result<()> {
        reader.read_on(|entry| self.cache.inherit_inode(entry))
    }

    /// Takes over from a daemon that has stopped for this, once the logbook is read to its end.
    pub(crate) fn inherit(&mut self, inheritance: Inheritance) {
        let Inheritance { cache, drafts, spool, why, swept, .. } = inheritance;
        self.cache.inherit(cache);
        self.drafts.inherit(drafts);
        self.courier.spool.inherit(spool);
        *self.reporter.why.lock() = why;
        *self.tree.sweeper.swept.lock() = swept;
    }

    /// Takes over what the open logbook says, where it was not handed over. `sessions` are the files that hold them.
    pub(crate) fn inherit_summary(&mut self, mut sessions: Sessions) {
        let summary = self.logbook.look(Summary::clone);
        self.placeholders.0 = summary.placeholders;
        self.identities.inherit(summary.namings);
        for (id, (ino, lasting)) in summary.handles {
            let handle = match lasting {
                Lasting::Session(agent) => {
                    let file = sessions.remove(&id).and_then(|file| Arc::into_inner(file.0));
                    let session = |file| Session::inherited(Client::new(self.tree.store.clone()), agent, file);
                    Handle::Session(Arc::new(Mutex::new(file.map(session))))
                }
                _ if !self.cache.is_lost(id) => continue,
                Lasting::Waiting(node) => Handle::Waiting(node),
                Lasting::Claiming(claiming) => Handle::Claiming(claiming),
                Lasting::Working(working) => Handle::Working(working),
                Lasting::Spent(size) => Handle::Spent(size),
                Lasting::File { version, writes } => match self.reopen_file(ino, version, writes) {
                    Some(handle) => handle,
                    None => continue,
                },
            };
            self.cache.insert_handle(id, ino, handle);
        }
        for handle in self.cache.all_handles() {
            if let Handle::Claiming(Claiming { queue, by, .. }) = handle {
                self.tree.queues.holds.enlist(by, queue);
            }
        }
    }
}
