//! Mail that is whole at one end, and at the other is cut short because it travelled while it was being written.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use smalltalk_store::mail::Mended;
use smalltalk_store::replica::TreePath;
use smalltalk_store::{FileName, Mail, Mailbox, MessageId, Store};

use super::Direction;
use super::transfer::Transfer;
use crate::sync::download::Download;
use crate::sync::plan::Batch;
use crate::sync::rsync::Files;
use crate::sync::survey::Survey;

impl Transfer<'_> {
    /// Makes our halves whole, and in a push the peer's too. It looks at the mail that `survey` found changed, and at
    /// the peer's files `suspects`. Says whether it changed either tree.
    pub fn mend_halves(&mut self, survey: &mut Survey, mut suspects: Vec<TreePath>) -> Result<bool> {
        let changed: Vec<_> = survey.changed.extract_if(.., |path| path.mail().is_some()).collect();
        let differing = self.with_other_bytes(&changed)?;
        suspects.extend(differing.iter().cloned());
        // On a disk that ignores case, the other copy may be another file's.
        suspects.retain(|path| self.store.other_spellings(path).is_ok_and(|others| others.is_empty()));
        let suspects: Vec<_> = suspects.iter().filter_map(TreePath::mail).collect();
        let mended = self.outcome.mended.len();
        let halves = if suspects.is_empty() { HashSet::new() } else { self.mend_among(&suspects)? };
        survey.changed.extend(differing.into_iter().filter(|path| !halves.contains(path)));
        Ok(self.outcome.mended.len() > mended)
    }

    /// Returns the halves that it met at either end.
    fn mend_among(&mut self, suspects: &[Mail]) -> Result<HashSet<TreePath>> {
        let download = Download::new(self.store)?;
        let paths = suspects.iter().flat_map(with_archived).collect::<BTreeSet<_>>().into_iter().collect();
        self.copy(&Batch { paths, ..Batch::default() }, (&self.peer.clone(), &download.location()), &[])?;
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for mail in suspects {
            if let Err(error) = self.mend_copies(mail, &download.tree(), &mut ours, &mut theirs) {
                self.outcome.errors.push(error.to_string());
            }
        }
        let paths = |mended: &[Mended]| mended.iter().map(|mended| path_of(&mended.mail)).collect::<Vec<_>>();
        let halves = [paths(&ours), paths(&theirs)].concat().into_iter().collect();
        self.outcome.files += ours.len();
        self.outcome.mended.extend(ours);
        if self.direction == Direction::Pull {
            self.outcome.halves.extend(paths(&theirs));
            return Ok(halves);
        }
        let wholes = Batch { paths: paths(&theirs), ..Batch::default() };
        let flags: &[_] = if self.store.is_durable() { &["--ignore-times", "--fsync"] } else { &["--ignore-times"] };
        if self.copy(&wholes, (&download.location(), &self.peer.clone()), flags)? {
            self.outcome.files += theirs.len();
            self.outcome.mended.extend(theirs);
        }
        Ok(halves)
    }

    /// In a push, the peer's halves are made whole among its `copies`, to be sent from there.
    fn mend_copies(&self, mail: &Mail, copies: &Store, ours: &mut Vec<Mended>, theirs: &mut Vec<Mended>) -> Result<()> {
        let here = self.store.mailboxes(&mail.agent)?;
        let there = copies.mailboxes(&mail.agent)?;
        let name = &mail.name;
        ours.extend(here.mend(name, Some(&there))?);
        for mailbox in there.halves(name, &[&here])? {
            let mut again = None;
            if self.direction == Direction::Push {
                if there.was_dealt_with(mailbox, name) {
                    again = here.deliver_again(name, Some(&there))?;
                }
                there.complete(mailbox, name, &[&here])?;
            }
            theirs.push(Mended { mail: Mail { mailbox, ..mail.clone() }, again });
        }
        Ok(())
    }

    fn with_other_bytes(&mut self, paths: &[TreePath]) -> Result<Vec<TreePath>> {
        if paths.is_empty() { Ok(Vec::new()) } else { Ok(self.compare(Files::Only(paths), &["--checksum"])?.changed) }
    }
}

/// A file, and what tells whether it has been dealt with.
fn with_archived(mail: &Mail) -> impl Iterator<Item = TreePath> {
    let archived = |name: FileName| path_of(&Mail { agent: mail.agent.clone(), mailbox: Mailbox::Archive, name });
    let message = mail.name.family().map(MessageId::file_name);
    [path_of(mail), archived(mail.name.clone())].into_iter().chain(message.map(archived))
}

pub(super) fn path_of(mail: &Mail) -> TreePath {
    TreePath::within(&mail.place(), &mail.name)
}
