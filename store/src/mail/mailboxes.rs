//! One agent's inbox and archive together, because each decides what counts in the other.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::Trimmed;
use crate::dir::Stamp;
use crate::{Agent, Dir, FileName, Kind, MailKind, Mailbox, MessageId, Place, Result, Store, same_bytes};

/// A folder up to this size is listed sooner than anyone could be asked about it. Size says more than the number of
/// names, since a folder that was emptied may not shrink.
pub(crate) const SMALL_FOLDER: u64 = 32 << 10;

/// An agent's open inbox and archive. Keep one for a single operation, not for ever: it goes on
/// showing the folders that it opened.
#[derive(Debug)]
pub struct Mailboxes {
    pub(super) store: Store,
    pub(super) agent: Agent,
    pub(super) inbox: Option<Dir>,
    pub(super) archive: Option<Dir>,
    pub(super) trimmed: OnceCell<Arc<Trimmed>>,
    pub(super) known: Option<Arc<Known>>,
    /// The inode number of each message, from the last [walk](Self::walk_inbox) of the inbox.
    pub(super) inodes: RefCell<Vec<(MessageId, u64)>>,
}

/// What is known of one agent's mail. It is dropped, never corrected, so a slow reader cannot bring
/// back what is out of date.
#[derive(Debug, Default)]
pub(super) struct Known {
    /// Locked while it is loaded, so that this happens once.
    pub trimmed: Mutex<Option<Arc<Trimmed>>>,
    /// By the files that were read.
    pub verdicts: Mutex<HashMap<Vec<Stamp>, bool>>,
}

/// Whether a name in a mailbox counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// No regular file has that name.
    Absent,
    /// It counts.
    Present,
    /// It is in the inbox and counts, though the archive holds other bytes under its name.
    Divergent,
    /// It is in the inbox, and the archive holds the same bytes. It does not count.
    Twin,
    /// It is a copy of something trimmed. It does not count.
    Trimmed,
}

impl Standing {
    /// Whether the file is there and counts.
    pub fn counts(self) -> bool {
        matches!(self, Self::Present | Self::Divergent)
    }

    /// Whether the file is there only until someone sweeps.
    pub fn is_redundant(self) -> bool {
        matches!(self, Self::Twin | Self::Trimmed)
    }
}

/// What one mailbox holds. Each list of mail is in name order.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Messages and outside messages that count.
    pub messages: Vec<FileName>,
    /// Attachments that count.
    pub attachments: Vec<FileName>,
    /// Those of the above that are [divergent](Standing::Divergent).
    pub divergent: Vec<FileName>,
    /// Twins and trimmed copies.
    pub redundant: Vec<FileName>,
    /// Whatever is not mail, in no order.
    pub others: Vec<(FileName, Kind)>,
}

impl Store {
    /// Opens `agent`'s mailboxes. A missing one reads as empty.
    pub fn mailboxes(&self, agent: &Agent) -> Result<Mailboxes> {
        let home = self.dir(&Place::Agent(agent.clone()))?;
        let open = |mailbox: Mailbox| home.as_ref().map_or(Ok(None), |home| home.child(&mailbox.folder().name()));
        Ok(Mailboxes {
            store: self.clone(),
            agent: agent.clone(),
            inbox: open(Mailbox::Inbox)?,
            archive: open(Mailbox::Archive)?,
            trimmed: OnceCell::new(),
            known: None,
            inodes: RefCell::default(),
        })
    }
}

impl Mailboxes {
    /// Whose they are.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// The folder of a mailbox, if it exists.
    pub fn dir(&self, mailbox: Mailbox) -> Option<&Dir> {
        match mailbox {
            Mailbox::Inbox => self.inbox.as_ref(),
            Mailbox::Archive => self.archive.as_ref(),
        }
    }

    /// Whether the inbox and the archive both exist.
    pub(crate) fn both_exist(&self) -> bool {
        self.inbox.is_some() && self.archive.is_some()
    }

    /// What was trimmed, here or on every machine. Finding out may list the archive.
    pub fn trimmed(&self) -> &Arc<Trimmed> {
        self.trimmed.get_or_init(|| self.find_trimmed().into())
    }

    /// [What was trimmed](Self::trimmed), unless a shortage may have hidden some of it.
    pub(crate) fn trimmed_to_keep(&self) -> Option<Arc<Trimmed>> {
        Some(self.trimmed().clone()).filter(|trimmed| !trimmed.is_partial())
    }

    /// Spares that listing, for a caller that keeps the answer and watches for new records.
    #[must_use]
    pub(crate) fn with_trimmed(self, trimmed: Arc<Trimmed>) -> Self {
        Self { trimmed: OnceCell::from(trimmed), ..self }
    }

    /// Whether the mail called `name` counts. Changes nothing.
    pub fn standing(&self, mailbox: Mailbox, name: &FileName) -> Result<Standing> {
        match self.dir(mailbox) {
            Some(dir) if name.mail_kind().is_some() && dir.stat_file(name)?.is_some() => {
                Ok(self.judge(dir, name, mailbox == Mailbox::Inbox))
            }
            _ => Ok(Standing::Absent),
        }
    }

    /// Whether `name` is a twin or a trimmed copy. Unlike [`standing`](Self::standing), this does not
    /// look for the file itself unless there is reason to.
    pub fn is_redundant(&self, mailbox: Mailbox, name: &FileName) -> bool {
        let dir = self.dir(mailbox).filter(|_| name.mail_kind().is_some());
        dir.is_some_and(|dir| self.judge(dir, name, mailbox == Mailbox::Inbox).is_redundant())
    }

    /// A file that cannot be compared counts: an error must never hide or delete mail.
    pub(super) fn judge(&self, dir: &Dir, name: &FileName, may_be_twin: bool) -> Standing {
        if self.is_trimmed(dir, name) {
            return Standing::Trimmed;
        }
        let Some(archive) = self.archive.as_ref().filter(|_| may_be_twin) else { return Standing::Present };
        match self.compare_copies(name) {
            Ok(Some(true)) if self.has_archived_family(name) => Standing::Twin,
            Ok(Some(false)) if !self.is_trimmed(archive, name) => Standing::Divergent,
            _ => Standing::Present,
        }
    }

    /// An attachment is a twin only once its message is archived too, or trimmed.
    pub(crate) fn has_archived_family(&self, name: &FileName) -> bool {
        let Some(MailKind::Attachment(id)) = name.mail_kind() else { return true };
        self.holds(Mailbox::Archive, &id.file_name()) || self.trimmed().lists(&id.file_name())
    }

    pub(super) fn holds(&self, mailbox: Mailbox, name: &FileName) -> bool {
        self.dir(mailbox).is_some_and(|dir| matches!(dir.stat_file(name), Ok(Some(_))))
    }

    /// Whether the inbox and the archive hold the same bytes as `name`; `None` unless both hold it.
    pub(crate) fn compare_copies(&self, name: &FileName) -> Result<Option<bool>> {
        let (Some(inbox), Some(archive)) = (&self.inbox, &self.archive) else { return Ok(None) };
        let Some((kept, kept_meta)) = archive.open_file(name)? else { return Ok(None) };
        let Some((copy, copy_meta)) = inbox.open_file(name)? else { return Ok(None) };
        if kept_meta.size != copy_meta.size {
            return Ok(Some(false));
        }
        let compare = || same_bytes(kept, copy).map_err(|cause| inbox.error("compare", name, cause));
        self.verdict(&[kept_meta, copy_meta], compare).map(Some)
    }

    /// Lists a mailbox. Changes nothing; see [`discard`](Self::discard).
    pub fn list(&self, mailbox: Mailbox) -> Result<Listing> {
        let mut listing = Listing::default();
        let Some(dir) = self.dir(mailbox) else { return Ok(listing) };
        let mut names = Vec::new();
        let visit = |name: FileName, kind| match kind {
            Kind::File if name.mail_kind().is_some() => names.push(name),
            _ => listing.others.push((name, kind)),
        };
        match mailbox {
            Mailbox::Inbox => self.walk_inbox(visit)?,
            Mailbox::Archive => dir.for_each(visit)?,
        }
        names.sort_unstable();
        let archived = match mailbox {
            Mailbox::Inbox => self.also_archived(&names)?,
            Mailbox::Archive => {
                let records: Vec<_> =
                    listing.others.iter().map(|(name, _)| name.clone()).filter(FileName::is_trim_record).collect();
                self.trimmed.get_or_init(|| self.load_trimmed(&records).into());
                HashSet::default()
            }
        };
        names.retain(|name| {
            let standing = self.judge(dir, name, archived.contains(name));
            listing.divergent.extend((standing == Standing::Divergent).then(|| name.clone()));
            listing.redundant.extend(standing.is_redundant().then(|| name.clone()));
            !standing.is_redundant()
        });
        listing.attachments = names.extract_if(.., |name| name.is_attachment()).collect();
        listing.messages = names;
        Ok(listing)
    }

    /// Calls `visit` with every entry of the inbox in no order, whether or not it counts.
    pub(crate) fn walk_inbox(&self, mut visit: impl FnMut(FileName, Kind)) -> Result<()> {
        // A mount keeps what it reads for long, so it checks every file. The numbers that it shows do not last.
        let has_use = self.known.is_none() && !self.store.is_view();
        let mut inodes = Vec::new();
        let visit = |name: FileName, kind, inode| {
            inodes.extend(has_use.then(|| Some((name.message_id()?, inode))).flatten());
            visit(name, kind);
        };
        self.inbox.as_ref().map_or(Ok(()), |inbox| inbox.for_some_numbered(usize::MAX, visit))?;
        self.inodes.replace(inodes);
        Ok(())
    }

    /// What changes whenever a name in a large inbox comes or goes. There is none while a change could go unseen.
    pub(crate) fn inbox_stamp(&self) -> Option<Stamp> {
        let now = SystemTime::now();
        let meta = self.inbox.as_ref().filter(|_| !self.store.is_view())?.meta().ok()?;
        (meta.size > SMALL_FOLDER && meta.had_settled_by(now)).then(|| meta.stamp())
    }

    /// Which of the sorted `names` the archive has too.
    fn also_archived(&self, names: &[FileName]) -> Result<HashSet<FileName>> {
        let Some(archive) = self.archive.as_ref().filter(|_| !names.is_empty()) else { return Ok(HashSet::default()) };
        if names.len() <= self.lookups_in_a_listing() {
            return Ok(names.iter().filter(|name| matches!(archive.stat(name), Ok(Some(_)))).cloned().collect());
        }
        let mut both = HashSet::default();
        let mut records = Vec::new();
        archive.for_each(|name, kind| match kind {
            Kind::File if name.is_trim_record() => records.push(name),
            Kind::File if names.binary_search(&name).is_ok() => drop(both.insert(name)),
            _ => {}
        })?;
        self.trimmed.get_or_init(|| self.load_trimmed(&records).into());
        Ok(both)
    }

    /// About how many names can be looked up in the archive in the time that listing it takes.
    pub(super) fn lookups_in_a_listing(&self) -> usize {
        self.archive.as_ref().and_then(|archive| archive.meta().ok()).map_or(0, |meta| (meta.size / 512) as usize)
    }
}
