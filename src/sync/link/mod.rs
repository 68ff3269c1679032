//! This tree and one peer, and a transfer between them.

mod case;
mod pull;
mod push;
mod transfer;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use smalltalk_store::mail::Sweep;
use smalltalk_store::replica::TreePath;
use smalltalk_store::{Dir, Store, local};

use super::rsync::Failure;
use super::survey::Offer;
use super::{Location, Rsync};
use transfer::Transfer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    rsync: Rsync,
    /// Mail that the peer goes on offering, since nobody sweeps there, and that we need not fetch again.
    redundant: HashSet<Offer>,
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
    /// Names that are a different kind of thing in each tree.
    pub clashes: Vec<TreePath>,
    /// What rsync said about the errors.
    pub stderr: Vec<String>,
    pub errors: Vec<String>,
    /// Whether an error ended the transfer, rather than cost it some files.
    pub is_cut_short: bool,
}

impl Link {
    pub fn new(store: &Store, peer: Location, rsync: Rsync) -> Self {
        Self { store: store.clone(), peer, rsync, redundant: HashSet::new() }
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
    pub fn transfer(&mut self, direction: Direction, unfinished: &dyn Fn(&TreePath) -> bool) -> Outcome {
        let mut outcome = Outcome::default();
        self.store.settle();
        // The closing sweep meets the same conflicts and errors, and reports them.
        let _ = self.store.sweep();
        let route = self.route(direction);
        let ended = self.prepare(direction).and_then(|peer| {
            let (store, rsync, here) = (&self.store, &self.rsync, Location::Local(self.store.root().into()));
            let mut transfer = Transfer { store, here, peer, rsync, direction, route: &route, outcome: &mut outcome };
            match direction {
                Direction::Push => transfer.push(unfinished),
                Direction::Pull => transfer.pull(&mut self.redundant),
            }
        });
        if let Err(error) = ended {
            outcome.is_cut_short = true;
            outcome.add_error(&error, direction, &route);
        }
        outcome.sweep = self.store.sweep().unwrap_or_else(|error| Sweep { errors: vec![error], ..Sweep::default() });
        // Only tidying: a leftover is never listed and never travels.
        let _ = self.store.remove_leftovers(SystemTime::now());
        outcome
    }

    /// Makes the receiving root, and gives the peer's plain tree.
    fn prepare(&self, direction: Direction) -> Result<Location> {
        let root = self.store.root();
        let has_root = Dir::open(root)?.is_some();
        ensure!(has_root || direction == Direction::Pull, "no ST_ROOT to push from: {}", root.display());
        let peer = match &self.peer {
            Location::Local(path) => Location::Local(prepare_local(path, root, direction)?.root().into()),
            remote => remote.clone(),
        };
        Dir::create(root)?;
        Ok(peer)
    }
}

fn prepare_local(path: &Path, root: &Path, direction: Direction) -> Result<Store> {
    let peer = Store::from_env(Some(path.into()))?.plain()?;
    let (here, there) = (local::resolve(root), local::resolve(peer.root()));
    let is_nested = here != there && (here.starts_with(&there) || there.starts_with(&here));
    ensure!(!is_nested, "invalid peer: {} and ST_ROOT lie inside one another", path.display());
    match direction {
        Direction::Push => drop(Dir::create(peer.root())?),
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
