//! The part of a tree that one transfer covers, and sweeping only that part.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::SystemTime;

use super::TreePath;
use crate::mail::{MailboxCache, Standing, Sweep};
use crate::{Agent, FileName, Mail, Mailbox, Mailboxes, Place, Result, Store};

/// What a transfer looks at. By default, the whole tree.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// The mailboxes that it leaves out.
    pub skipped: HashSet<Place>,
    /// Whose archives, among those, it looks at in part.
    pub skimmed: HashMap<Agent, Skim>,
    /// If it looks at certain files alone, those, in order.
    pub only: Option<Vec<TreePath>>,
}

/// The part of an archive that a transfer looks at.
#[derive(Clone, Debug, Default)]
pub struct Skim {
    /// These files.
    pub names: BTreeSet<FileName>,
    /// If the sender's folder has changed since this time, also its trim records, the mail that was sent since, and
    /// the mail that is unread here.
    pub since: Option<SystemTime>,
}

impl Extent {
    pub(super) fn has_whole(&self, agent: &Agent, mailbox: Mailbox) -> bool {
        self.only.is_none() && !self.skipped.contains(&Place::mailbox(agent, mailbox))
    }
}

impl Store {
    /// Like [`sweep`](Self::sweep), and lists no archive outside `extent`. For those, `cache` must be up to date.
    pub fn sweep_within(&self, extent: &Extent, cache: &MailboxCache) -> Sweep {
        let mut sweep = Sweep::default();
        if let Some(paths) = &extent.only {
            let mail: Vec<_> = paths.iter().filter_map(TreePath::mail).collect();
            for mail in mail.chunk_by(|one, other| one.agent == other.agent) {
                let names = mail.iter().map(|mail| mail.name.clone());
                let swept = cache.open(&mail[0].agent).map(|mailboxes| sweep_names(&mailboxes, names, &mut sweep));
                sweep.errors.extend(swept.err());
            }
            return sweep;
        }
        sweep.errors.extend(self.sweep_series().err());
        sweep.errors.extend(self.settle_all());
        for agent in self.agent_folders().map_err(|error| sweep.errors.push(error)).unwrap_or_default() {
            let swept = match Mailbox::BOTH.map(|mailbox| extent.has_whole(&agent, mailbox)) {
                [_, true] => self.mailboxes(&agent).and_then(|mailboxes| mailboxes.sweep(&mut sweep)),
                [false, false] if !extent.skimmed.contains_key(&agent) => Ok(()),
                [_, false] => cache.open(&agent).and_then(|mailboxes| sweep_inbox(&mailboxes, &mut sweep)),
            };
            sweep.errors.extend(swept.err());
        }
        sweep
    }
}

fn sweep_inbox(mailboxes: &Mailboxes, sweep: &mut Sweep) -> Result<()> {
    let names = mailboxes.dir(Mailbox::Inbox).map(|inbox| inbox.files()).transpose()?;
    sweep_names(mailboxes, names.into_iter().flatten(), sweep);
    Ok(())
}

fn sweep_names(mailboxes: &Mailboxes, names: impl Iterator<Item = FileName>, sweep: &mut Sweep) {
    for name in names {
        for mailbox in Mailbox::BOTH {
            let mail = || Mail { agent: mailboxes.agent().clone(), mailbox, name: name.clone() };
            let swept = mailboxes.standing(mailbox, &name).and_then(|standing| {
                sweep.conflicts.extend((standing == Standing::Divergent).then(mail));
                sweep.removed.extend((standing.is_redundant() && mailboxes.discard(mailbox, &name)?).then(mail));
                Ok(())
            });
            sweep.errors.extend(swept.err());
        }
    }
}
