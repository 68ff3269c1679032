//! Taking a peer's files into the tree.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{Mode, fchmod, fstat};
use rustix::io::Errno;

use super::{Travel, TreePath};
use crate::sys::files::sync_many;
use crate::{
    Dir, Error, FileName, Folder, Mail, Mailbox, Mailboxes, Meta, Place, Result, Role, Staged, Store, same_bytes,
};

/// How many files wait for the disk together. Each holds a descriptor meanwhile.
const BATCH: usize = 128;
/// More files than this wait for the whole filesystem once, which is quicker than waiting for each.
const FEW: usize = 16;

/// What came of taking in a peer's files.
#[derive(Debug, Default)]
pub struct Receipt {
    /// How many files were added.
    pub written: usize,
    /// The mail that was left out, since the very same is archived or trimmed here.
    pub redundant: Vec<TreePath>,
    /// The files that never change, and that this tree holds with other bytes. Ours were kept.
    pub divergent: Vec<TreePath>,
    /// What could not be done. The work went on past each of these.
    pub errors: Vec<Error>,
}

impl Store {
    /// Merges in those of `paths` that the tree `from` has. Each file appears whole, with its mtime
    /// and mode. None replaces another, and no symlink is followed.
    ///
    /// `goes_on` is told how many paths come next, and ends the work by saying no.
    pub fn receive(&self, from: &Store, paths: &[TreePath], mut goes_on: impl FnMut(usize) -> bool) -> Receipt {
        let mut paths: Vec<_> = paths.iter().filter(|path| path.travel() != Travel::Never).collect();
        paths.sort_by_cached_key(|path| (arrival_rank(path), *path));
        let mut receipt = Receipt::default();
        for siblings in paths.chunk_by(|a, b| a.folders() == b.folders() && arrival_rank(a) == arrival_rank(b)) {
            let folders = match self.folder_pair(from, siblings[0]) {
                Ok(Some(folders)) => folders,
                missing => {
                    receipt.errors.extend(missing.err());
                    continue;
                }
            };
            for batch in siblings.chunks(BATCH) {
                if !goes_on(batch.len()) {
                    return receipt;
                }
                // Past a full or failing disk, later files would only arrive out of turn.
                if let Err(error) = folders.take(batch, &mut receipt) {
                    receipt.errors.push(error);
                    return receipt;
                }
            }
            // What follows must be judged by the records that have just come.
            if let (Some(known), Role::TrimRecord, Some(place)) =
                (&self.known_trims, siblings[0].role(), siblings[0].place())
            {
                known.forget(&place);
            }
        }
        receipt
    }

    /// Opens the folder that holds `path` in both trees. `None` if `from` lacks it.
    fn folder_pair(&self, from: &Store, path: &TreePath) -> Result<Option<FolderPair<'_>>> {
        let Some(mut source) = Dir::open(from.root())? else { return Ok(None) };
        let mut target = self.make_dir(&Place::Root)?;
        for name in path.folders() {
            let Some(child) = source.child(name)? else { return Ok(None) };
            target = self.mirror_folder(&child, &target, name)?;
            source = child;
        }
        let mailboxes = path.place().as_ref().and_then(Place::agent).map(|agent| self.mailboxes(agent)).transpose()?;
        Ok(Some(FolderPair { store: self, source, target, mailboxes }))
    }

    /// Opens the folder `name` in `parent`. A new one is as private as `original`.
    fn mirror_folder(&self, original: &Dir, parent: &Dir, name: &FileName) -> Result<Dir> {
        let is_new = parent.make_child(name)?;
        let dir = parent.child(name)?.ok_or_else(|| parent.error("open", name, Errno::NOTDIR))?;
        if is_new {
            let withheld = Mode::from_raw_mode((!original.meta()?.mode & 0o077) as _);
            // Not every filesystem keeps modes.
            let _ = fstat(&dir).and_then(|stat| fchmod(&dir, Mode::from_raw_mode(stat.st_mode) - withheld));
            self.sync_dir(parent)?;
        }
        Ok(dir)
    }
}

/// The order of arrival, in which mail that was dealt with never shows as unread, and a message
/// never shows without its attachments.
fn arrival_rank(path: &TreePath) -> u8 {
    let is_archived = path.place().and_then(|place| place.folder()) == Some(Folder::Archive);
    match (path.role(), is_archived, path.name().is_attachment()) {
        (Role::TrimRecord, ..) => 0,
        (_, true, true) => 1,
        (_, true, false) => 2,
        (_, false, true) => 3,
        (_, false, false) => 4,
    }
}

/// One folder of the peer's tree, and the same folder of ours.
struct FolderPair<'a> {
    store: &'a Store,
    source: Dir,
    target: Dir,
    mailboxes: Option<Mailboxes>,
}

impl FolderPair<'_> {
    fn take(&self, paths: &[&TreePath], receipt: &mut Receipt) -> Result<()> {
        let mut copies = Vec::new();
        for &path in paths {
            match self.copy(path, receipt) {
                Ok(copy) => copies.extend(copy.map(|copy| (path, copy))),
                Err(error) if matches!(error.errno(), Errno::NOSPC | Errno::DQUOT) => return Err(error),
                Err(error) => receipt.errors.push(error),
            }
        }
        match copies.len() {
            0 => return Ok(()),
            count if count > FEW && self.store.is_durable() => {
                sync_many(&self.target, copies.iter().map(|(_, staged)| staged.file()))
                    .map_err(|cause| Error::io("sync", self.target.path(), cause))?;
            }
            _ => copies.iter().try_for_each(|(_, staged)| self.store.sync_staged(staged))?,
        }
        for (path, staged) in copies {
            if let Err(error) = self.publish(path, staged, receipt) {
                receipt.errors.push(error);
            }
        }
        self.store.sync_dir(&self.target)
    }

    /// Copies a file that is wanted here, as yet without a name.
    fn copy(&self, path: &TreePath, receipt: &mut Receipt) -> Result<Option<Staged>> {
        let name = path.name();
        if let Some(folder) = self.source.child(name)? {
            return self.store.mirror_folder(&folder, &self.target, name).map(|_| None);
        }
        let Some((file, meta)) = self.source.open_file(name)? else { return Ok(None) };
        if path.mail().is_some_and(|mail| self.is_redundant(&mail)) {
            receipt.redundant.push(path.clone());
            return Ok(None);
        }
        if !self.is_wanted(path, receipt)? {
            return Ok(None);
        }
        let staged = Staged::new(&self.target)?;
        fill(staged.file(), &file, &meta).map_err(|cause| self.target.error("write", name, cause))?;
        Ok(Some(staged))
    }

    /// What we hold may have changed while the copy went to disk, so this looks again.
    fn publish(&self, path: &TreePath, mut staged: Staged, receipt: &mut Receipt) -> Result<()> {
        if staged.publish(path.name())? {
            receipt.written += 1;
        } else {
            self.is_wanted(path, receipt)?;
        }
        Ok(())
    }

    fn is_wanted(&self, path: &TreePath, receipt: &mut Receipt) -> Result<bool> {
        match self.target.stat(path.name())? {
            None => Ok(true),
            Some(_) if self.target.is_misspelled(path.name())? => Err(path.case_clash()),
            Some(_) => {
                receipt.divergent.extend((!self.is_same_in(&self.target, path.name())).then(|| path.clone()));
                Ok(false)
            }
        }
    }

    /// Whether a sweep would delete this mail as soon as it came.
    fn is_redundant(&self, mail: &Mail) -> bool {
        let Some(mailboxes) = &self.mailboxes else { return false };
        mailboxes.trimmed().covers(&self.source, &mail.name)
            && !(mail.mailbox == Mailbox::Archive && mailboxes.is_awaited(&self.source, &mail.name))
            || mail.mailbox == Mailbox::Inbox
                && mailboxes.has_archived_family(&mail.name)
                && mailboxes.dir(Mailbox::Archive).is_some_and(|archive| self.is_same_in(archive, &mail.name))
    }

    fn is_same_in(&self, dir: &Dir, name: &FileName) -> bool {
        match (self.source.open_file(name), dir.open_file(name)) {
            (Ok(Some((theirs, _))), Ok(Some((ours, _)))) => same_bytes(theirs, ours).unwrap_or(false),
            _ => false,
        }
    }
}

fn fill(mut copy: &File, mut original: &File, meta: &Meta) -> io::Result<()> {
    io::copy(&mut original, &mut copy)?;
    // Not every filesystem keeps modes.
    let _ = copy.set_permissions(Permissions::from_mode(meta.mode));
    copy.set_modified(meta.modified)
}
