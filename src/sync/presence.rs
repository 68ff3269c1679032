//! Telling a peer whose disk is away from one that is new or was emptied.
//!
//! Local state has a file for each peer that was synced. It says whether the peer's root was a mount point, since an
//! unplugged disk then leaves a folder behind.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use smalltalk_store::records::RECORDS;
use smalltalk_store::text::shell_word;
use smalltalk_store::{Agent, Client, Store, local};

use super::rsync::{Failure, Files, Run, literal};
use super::survey::listed;
use super::{Location, Rsync};
use crate::output::program;

const FIRST_LINE: &str = "smalltalk-peer 1\n";
/// The second line for a root that is known to be no mount point.
const FOLDER: &str = "folder";
const DISK: &str = "disk";
/// A root can be moved to a disk of its own, so the record is made anew this often.
const TRUSTED_FOR: Duration = Duration::from_secs(86_400);

/// A peer that was synced before is not there.
#[derive(Debug, thiserror::Error)]
#[error("{}; {}", self.problem(), self.cure())]
pub struct Missing(String);

impl Missing {
    pub fn problem(&self) -> String {
        format!("{} was synced before, and is missing now", self.0)
    }

    pub fn cure(&self) -> String {
        let peer = shell_word(self.0.as_bytes());
        format!("plug in or mount its disk, or start afresh there with `{} peer forget {peer}`", program())
    }
}

/// What this root remembers of one peer.
pub struct Presence {
    peer: Location,
    /// `None` where there is no local state.
    record: Option<PathBuf>,
}

enum Found {
    Nothing,
    /// A folder with no agent and no records.
    Bare,
    Tree,
}

impl Presence {
    pub fn of(store: &Store, peer: &Location) -> Self {
        let peer = match peer {
            Location::Local(path) => {
                // A mount stands for its plain tree, and would hang rsync if its daemon is stopped.
                let plain = Client::open(Some(path.clone())).and_then(|client| client.plain());
                let path = plain.as_ref().map_or(&**path, Store::root);
                // Symlinks stay, since one that leads to a missing disk cannot be followed.
                Location::Local(std::path::absolute(path).unwrap_or_else(|_| path.into()).components().collect())
            }
            remote => remote.clone(),
        };
        Self { record: store.local_state().ok().map(|state| state.peer(&peer.to_string())), peer }
    }

    /// Fails with [`Missing`] if the peer was synced before and is not there. It changes nothing.
    pub fn check(&self, rsync: &Rsync) -> Result<()> {
        let Some(was_folder) = self.was_folder() else { return Ok(()) };
        let is_there = match self.look(rsync)? {
            Found::Nothing => false,
            Found::Bare => was_folder || self.is_mount_point(rsync)? == Some(true),
            Found::Tree => true,
        };
        if is_there { Ok(()) } else { Err(Missing(self.spec()).into()) }
    }

    /// Whether the peer is on this machine, and has no folder.
    pub fn lacks_folder(&self) -> bool {
        matches!(&self.peer, Location::Local(path) if !path.exists())
    }

    /// Notes that the peer was synced, if its root is there.
    pub fn remember(&self, rsync: &Rsync) -> Result<()> {
        let Some((record, folder)) = self.record.as_ref().and_then(|record| Some((record, record.parent()?))) else {
            return Ok(());
        };
        let age = fs::metadata(record).and_then(|meta| meta.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age < TRUSTED_FOR) || !matches!(self.look(rsync)?, Found::Tree) {
            return Ok(());
        }
        let kind = if self.is_mount_point(rsync)? == Some(false) { FOLDER } else { DISK };
        local::create_private(folder)?;
        let written = tempfile::NamedTempFile::new_in(folder).and_then(|mut file| {
            write!(file, "{FIRST_LINE}{kind}\n{}\n", self.spec())?;
            Ok(file.persist(record).map(drop)?)
        });
        written.with_context(|| format!("cannot write {}", record.display()))
    }

    /// Says whether there was anything to forget.
    pub fn forget(&self) -> Result<bool> {
        let Some(record) = &self.record else { return Ok(false) };
        match fs::remove_file(record) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).with_context(|| format!("cannot delete {}", record.display())),
        }
    }

    /// `None` if it was never synced. A record that is not understood still says that it was.
    fn was_folder(&self) -> Option<bool> {
        let record = fs::read(self.record.as_ref()?).ok()?;
        Some(record.starts_with(format!("{FIRST_LINE}{FOLDER}\n").as_bytes()))
    }

    fn spec(&self) -> String {
        match &self.peer {
            Location::Local(path) => format!("local:{}", path.display()),
            remote => remote.to_string(),
        }
    }

    fn look(&self, rsync: &Rsync) -> Result<Found> {
        let mut found = Found::Nothing;
        let ran = list(rsync, &self.peer, &["--exclude=/*/*"], |line| match listed(line) {
            Some((path, None)) if is_of_a_tree(&path.to_string()) => found = Found::Tree,
            _ if matches!(found, Found::Nothing) && line.starts_with(b"d") => found = Found::Bare,
            _ => {}
        });
        match ran {
            // rsync gives the system's words in any language, and then the number of ENOENT.
            Err(error) if !complains_of(&error, "(2)") && matches!(found, Found::Nothing) => Err(error),
            _ => Ok(found),
        }
    }

    /// `None` if the folder above cannot be looked at.
    fn is_mount_point(&self, rsync: &Rsync) -> Result<Option<bool>> {
        let (machine, path) = match &self.peer {
            // rsync would look at all that lies beside it, and wait for any mount there that does not answer.
            Location::Local(path) => {
                let device = |path: &Path| path.metadata().ok().map(|meta| meta.dev());
                return Ok(device(path).zip(path.parent().and_then(device)).map(|(own, above)| own != above));
            }
            Location::Remote { machine, path } => (machine, path),
        };
        let Some((parent, name)) = remote_parent(machine, path) else { return Ok(None) };
        let only = format!("--include=/{}", literal(name));
        // With that flag twice, rsync leaves out mount points.
        let flags = ["--one-file-system", "--one-file-system", "--copy-dirlinks", &only, "--exclude=*"];
        let mut is_listed = false;
        match list(rsync, &parent, &flags, |line| is_listed |= listed(line).is_some()) {
            Ok(()) => Ok(Some(!is_listed)),
            Err(_) => rsync.check_halt().map(|()| None),
        }
    }
}

fn remote_parent<'a>(machine: &str, path: &'a str) -> Option<(Location, &'a str)> {
    let name = Path::new(path).file_name()?.to_str()?;
    let is_plain_ssh = machine.ends_with(':') && !machine.ends_with("::") && !name.starts_with('~');
    let above = path.rsplit_once('/').map(|(above, _)| above).or(is_plain_ssh.then_some("."))?;
    Some((Location::Remote { machine: machine.into(), path: above.into() }, name))
}

impl Rsync {
    /// Like [`probe`](Self::probe), and the error may be that a peer of `store` is [`Missing`].
    pub fn probe_for(&self, store: Option<&Store>, peer: &Location) -> Result<()> {
        let probed = self.probe(peer);
        // A peer that did not answer is not waited for a second time.
        let has_answered = probed.as_ref().err().is_none_or(|error| error.to_string().contains("(2)"));
        store.filter(|_| has_answered).map_or(Ok(()), |store| Presence::of(store, peer).check(self)).and(probed)
    }
}

fn is_of_a_tree(folder: &str) -> bool {
    folder == RECORDS || Agent::new(folder).is_ok()
}

fn list(rsync: &Rsync, from: &Location, flags: &[&str], on_line: impl FnMut(&[u8])) -> Result<()> {
    let flags = [&["--list-only"], flags].concat();
    rsync.run(&Run { from, to: &Location::Local(".".into()), flags: &flags, files: Files::AllBut(&[]) }, on_line)
}

fn complains_of(error: &anyhow::Error, ending: &str) -> bool {
    let failure = error.downcast_ref::<Failure>().filter(|failure| failure.is_partial);
    failure.is_some_and(|failure| failure.stderr.iter().any(|line| line.ends_with(ending)))
}
