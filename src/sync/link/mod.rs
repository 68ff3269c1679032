//! This tree and one peer, and a transfer between them.

mod case;
mod changing;
mod claims;
mod halves;
mod markers;
mod outlook;
mod pull;
mod push;
mod records;
mod skim;
mod transfer;
mod trimmed;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use parking_lot::ReentrantMutex;
use smalltalk_store::mail::{MailboxCache, Mended, Sweep};
use smalltalk_store::replica::{Extent, TreePath};
use smalltalk_store::{Dir, Place, Store, local};

use super::rsync::{Failure, Files, Run};
use super::survey::listed_folder;
use super::{Location, Presence, Rsync};
use transfer::Transfer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Push,
    Pull,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Push { "push" } else { "pull" })
    }
}

pub struct Link {
    store: Store,
    peer: Location,
    presence: Presence,
    rsync: Rsync,
    mailboxes: MailboxCache,
    is_two_way: bool,
    /// Held while a push replaces files, and throughout a push of named files.
    turn: ReentrantMutex<()>,
}

/// What came of a transfer.
#[derive(Default)]
pub struct Outcome {
    /// How many files were written.
    pub files: usize,
    /// The closing sweep.
    pub sweep: Sweep,
    /// Files that never change, and that the two trees hold with different bytes.
    pub divergent: Vec<TreePath>,
    /// The halves that it made whole, at either end.
    pub mended: Vec<Mended>,
    /// The peer's halves, which a pull leaves as they are.
    pub halves: Vec<TreePath>,
    /// Names that are a different kind of thing in each tree.
    pub clashes: Vec<TreePath>,
    /// The mail that was found to have crossed a retirement, or why its senders could not be told.
    pub crossed: Vec<smalltalk_store::Result<smalltalk_store::replica::Crossed>>,
    /// What rsync said about the errors.
    pub stderr: Vec<String>,
    pub errors: Vec<String>,
    /// Whether an error ended the transfer, rather than cost it some files.
    pub is_cut_short: bool,
    /// About how many files were compared.
    pub compared: usize,
    /// What the sender had that was new.
    pub offered: Vec<TreePath>,
    /// What this machine had said of claims when the transfer began.
    posted: Vec<TreePath>,
}

impl Link {
    pub fn new(store: &Store, peer: Location, rsync: Rsync, directions: &[Direction]) -> Self {
        let presence = Presence::of(store, &peer);
        Self {
            store: store.clone(),
            peer,
            presence,
            rsync,
            mailboxes: MailboxCache::new(store),
            is_two_way: directions.len() > 1,
            turn: ReentrantMutex::new(()),
        }
    }

    /// For transfers of less than the whole tree, whose caller keeps `mailboxes` up to date.
    pub fn with_cache(self, mailboxes: &MailboxCache) -> Self {
        Self { mailboxes: mailboxes.clone(), ..self }
    }

    /// The size and time of each of these folders that can be found at the peer, as rsync prints them.
    pub fn describe_folders(&self, folders: &[TreePath]) -> HashMap<TreePath, Vec<u8>> {
        let mut found = HashMap::new();
        if let Ok(peer) = self.prepare(Direction::Pull) {
            let to = Location::Local(".".into());
            let run = Run { from: &peer, to: &to, flags: &["--list-only"], files: Files::Only(folders) };
            let _ = self.rsync.run(&run, |line| found.extend(listed_folder(line).map(|path| (path, line.to_vec()))));
        }
        found
    }

    /// `<source> -> <destination>`.
    pub fn route(&self, direction: Direction) -> String {
        let here = Location::Local(self.store.root().into());
        match direction {
            Direction::Push => format!("{here} -> {}", self.peer),
            Direction::Pull => format!("{} -> {here}", self.peer),
        }
    }

    /// Sweeps, transfers, and sweeps again. A push leaves out the files that are `unfinished`.
    pub fn transfer(&self, direction: Direction, extent: &Extent, unfinished: &dyn Fn(&TreePath) -> bool) -> Outcome {
        let mut outcome = Outcome::default();
        let extent = &self.store.with_versions(extent);
        let skipped: Vec<_> = extent.skipped.iter().filter_map(TreePath::of).collect();
        let files = extent.only.as_deref().map_or(Files::AllBut(&skipped), Files::Only);
        let _turn = extent.only.as_ref().map(|_| self.turn.lock());
        self.store.settle();
        // The closing sweep meets the same conflicts and errors, and reports them.
        self.sweep(extent, &mut outcome);
        // A push of named files only follows a change, and brings nothing here.
        let exchanges = extent.only.is_none();
        if exchanges && claims::exchange(&self.store).is_ok() {
            outcome.posted = claims::own_records(&self.store).unwrap_or_default();
        }
        let route = self.route(direction);
        let ended = self.prepare(direction).and_then(|peer| {
            let is_whole = extent.only.is_none() && extent.skipped.is_empty();
            // Finding the trim records anew would list a large archive.
            let store = if is_whole { self.store.clone() } else { self.store.clone().with_cache(&self.mailboxes) };
            let skims = &extent.skimmed;
            let (store, rsync, here) = (&store, &self.rsync, Location::Local(self.store.root().into()));
            let mut transfer = Transfer {
                store,
                here,
                peer,
                presence: &self.presence,
                rsync,
                direction,
                is_two_way: self.is_two_way,
                route: &route,
                files,
                skims,
                outcome: &mut outcome,
            };
            match direction {
                Direction::Push => transfer.push(unfinished, &self.turn),
                Direction::Pull => transfer.pull(),
            }
        });
        if let Err(error) = ended {
            outcome.is_cut_short = true;
            outcome.add_error(&error, direction, &route);
        }
        outcome.sweep = self.sweep(extent, &mut outcome);
        if extent.only.is_none() && !outcome.is_cut_short {
            // Without the notices a peer sends trimmed mail again, and it is swept.
            let _ = self.store.post_trim_notices();
            // The files have gone, and the next transfer tries this again.
            let _ = self.presence.remember(&self.rsync);
        }
        if direction == Direction::Pull && !outcome.is_cut_short {
            outcome.crossed = self.store.follow_retirements();
        }
        if exchanges {
            outcome.errors.extend(claims::exchange(&self.store).err().map(|error| error.to_string()));
        }
        // Only tidying: a leftover is never listed and never travels.
        let _ = self.store.remove_leftovers(extent, SystemTime::now());
        outcome
    }

    /// Pushes what this machine has said of claims since `push` began, such as the grants for asks that a pull brought.
    pub fn push_answers(&self, push: &Outcome) -> Option<Outcome> {
        let mut paths = claims::own_records(&self.store).ok()?;
        paths.retain(|path| !push.posted.contains(path));
        let extent = Extent { only: Some(paths).filter(|paths| !paths.is_empty()), ..Extent::default() };
        (extent.only.is_some() && !push.is_cut_short).then(|| self.transfer(Direction::Push, &extent, &|_| false))
    }

    fn sweep(&self, extent: &Extent, outcome: &mut Outcome) -> Sweep {
        let mut sweep = self.store.sweep_within(extent, &self.mailboxes);
        self.store.mend_conflicts(&mut sweep);
        outcome.mended.append(&mut sweep.mended);
        sweep
    }

    /// Makes the receiving root, and gives the peer's plain tree.
    fn prepare(&self, direction: Direction) -> Result<Location> {
        let root = self.store.root();
        let has_root = Dir::open(root)?.is_some();
        ensure!(has_root || direction == Direction::Pull, "no ST_ROOT to push from: {}", root.display());
        if self.presence.lacks_folder() {
            self.presence.check(&self.rsync)?;
        }
        let peer = match &self.peer {
            Location::Local(path) => Location::Local(prepare_local(path, root, direction)?.root().into()),
            remote => remote.clone(),
        };
        self.store.make_dir(&Place::Root)?;
        Ok(peer)
    }
}

fn prepare_local(path: &Path, root: &Path, direction: Direction) -> Result<Store> {
    let peer = smalltalk_store::Client::open(Some(path.into()))?.plain()?;
    let (here, there) = (local::resolve(root), local::resolve(peer.root()));
    let is_nested = here != there && (here.starts_with(&there) || there.starts_with(&here));
    ensure!(!is_nested, "invalid peer: {} and ST_ROOT lie inside one another", path.display());
    match direction {
        Direction::Push => drop(peer.make_dir(&Place::Root)?),
        Direction::Pull => ensure!(Dir::open(peer.root())?.is_some(), "no such peer directory: {}", path.display()),
    }
    peer.settle();
    Ok(peer)
}

impl Outcome {
    fn add_error(&mut self, error: &anyhow::Error, direction: Direction, route: &str) {
        let text = match error.downcast_ref::<Failure>() {
            Some(failure) => {
                self.stderr.extend_from_slice(&failure.stderr);
                format!("rsync {direction} failed: {route} ({failure})")
            }
            None => format!("{error:#}"),
        };
        if !self.errors.contains(&text) {
            self.errors.push(text);
        }
    }
}
