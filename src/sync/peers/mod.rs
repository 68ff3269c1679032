//! `peers.yaml`: reading it in any of its forms, and changing it while keeping the rest as typed.

mod document;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{FlockOperation, flock};
use smalltalk_store::text::one_line;
use smalltalk_store::{Dir, env_path, local};

use super::location::{Location, as_word};
use crate::settings::user_file;
use document::Document;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Peer {
    pub name: String,
    pub spec: String,
}

/// The configured peers, as the file was when it was loaded.
#[derive(Clone)]
pub struct Peers {
    path: PathBuf,
    exists: bool,
    list: Vec<Peer>,
}

impl Peers {
    /// The folder that holds the file.
    pub fn folder() -> Result<PathBuf> {
        let default = || Some(env_path("HOME")?.join(".config/smalltalk"));
        env_path("ST_CONFIG").or_else(default).context("no folder for peers.yaml: set ST_CONFIG or HOME")
    }

    fn path() -> Result<PathBuf> {
        Ok(Self::folder()?.join("peers.yaml"))
    }

    /// A missing file lists nobody.
    pub fn load() -> Result<Self> {
        let path = Self::path()?;
        let document = read(&path)?;
        Ok(Self { exists: document.is_some(), list: document.map(|found| found.peers()).unwrap_or_default(), path })
    }

    /// Every peer, in file order.
    pub fn list(&self) -> &[Peer] {
        &self.list
    }

    /// Like [`list`](Self::list), for a command that has nothing to do without one.
    pub fn at_least_one(&self) -> Result<&[Peer]> {
        let (path, cure) = (self.path.display(), "add one with `st peer add <name> <spec>`");
        ensure!(self.exists, "no peers configured at {path}; {cure}");
        ensure!(!self.list.is_empty(), "no peers found in: {path}; {cure}");
        Ok(&self.list)
    }

    pub fn find(&self, name: &str) -> Option<&Peer> {
        self.list.iter().find(|peer| peer.name == name)
    }

    pub fn named(&self, name: &str) -> Result<&Peer> {
        self.find(name).with_context(|| format!("no such peer: {name}; `st peer ls` lists them"))
    }

    /// Where `spec` leads. The list is read only if `spec` may be a name in it.
    pub fn resolve(spec: &str) -> Result<Location> {
        if as_word(spec).is_some() { Self::load()?.locate(spec) } else { Location::parse(spec) }
    }

    /// Where `spec` leads, by way of the peers that it names.
    pub fn locate<'a>(&'a self, mut spec: &'a str) -> Result<Location> {
        let mut followed = Vec::new();
        while let Some(name) = as_word(spec).filter(|name| !followed.contains(name))
            && let Some(peer) = self.find(name)
        {
            followed.push(name);
            spec = &peer.spec;
        }
        Location::parse(spec)
    }

    /// Adds a peer at the end, unless the very same is there.
    pub fn add(peer: &Peer) -> Result<()> {
        let Peer { name, spec } = peer;
        let is_word = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
            && name != document::HEADING;
        ensure!(is_word, "invalid peer name: {} (use letters, digits, . _ and -, and not `peers`)", one_line(name));
        Self::load()?.locate(spec)?;
        edit(|document| match document.peers().iter().find(|known| known.name == *name) {
            Some(known) if known == peer => Ok(Some(document)),
            Some(known) => bail!("peer {name} already exists, as {}; run `st peer rm {name}` first", known.spec),
            None => Ok(document.with(peer)),
        })
    }

    pub fn remove(name: &str) -> Result<()> {
        Self::load()?.named(name)?;
        edit(|document| Ok(document.without(name)))
    }
}

fn read(path: &Path) -> Result<Option<Document>> {
    let document = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(Into::into).and_then(|bytes| Document::decode(&bytes)),
    };
    document.map(Some).with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file whole, behind a symlink too, with one editor at a time.
fn edit(change: impl FnOnce(Document) -> Result<Option<Document>>) -> Result<()> {
    let path = local::resolve(&Peers::path()?);
    let dir = Dir::create(path.parent().unwrap_or(&path))?;
    // Some network filesystems cannot lock a folder, which is no reason to refuse.
    let _ = flock(&dir, FlockOperation::LockExclusive);
    let changed = change(read(&path)?.unwrap_or_default())?;
    let changed = changed.with_context(|| format!("cannot change {} safely; edit it by hand", path.display()))?;
    user_file::replace(&path, &changed.text())
}
