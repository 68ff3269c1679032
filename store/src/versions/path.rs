//! Which files have versions, and where their records are.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::io::Errno;
use sha2::{Digest, Sha256};

use crate::text::hex;
use crate::{Dir, FileName, Place, Result, Role, Store};

pub(crate) const VERSIONS: &str = "versions";
pub(crate) const KEPT: &str = "kept";
/// Where a push has rsync put the files that it replaces, until they prove to be the ones that it meant.
pub(crate) const DISPLACED: &str = "displaced";

/// A file that changes, or that its owner may delete.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Versioned {
    pub(crate) place: Place,
    pub(crate) name: FileName,
}

/// The name of the folder that holds one file's records. It is a hash, since a disk may ignore the case of a name.
pub type Key = FileName;

impl Versioned {
    /// `None` for any other file.
    pub fn new(place: &Place, name: &FileName) -> Option<Self> {
        let role = place.role(name);
        ((role.is_replaced_whole() || role.is_deletable()) && !name.is_machine_local())
            .then(|| Self { place: place.clone(), name: name.clone() })
    }

    pub(crate) fn parse(path: &[u8]) -> Option<Self> {
        let mut names = path.split(|byte| *byte == b'/').map(|name| FileName::from_bytes(name).ok());
        let name = names.next_back()??;
        Self::new(&names.try_fold(Place::Root, |place, name| place.child(&name?))?, &name)
    }

    /// Its path from the root.
    pub fn path(&self) -> PathBuf {
        self.place.path().join(&self.name)
    }

    /// Where its records are.
    pub fn key(&self) -> Key {
        digest_name(self.path().as_os_str().as_bytes())
    }

    /// What the convention takes it for.
    pub fn role(&self) -> Role {
        self.place.role(&self.name)
    }

    pub(crate) fn names(&self) -> Vec<FileName> {
        self.path().iter().map(|name| FileName::trusted(name.as_bytes())).collect()
    }
}

pub(super) fn digest_name(bytes: &[u8]) -> FileName {
    FileName::trusted(hex(&Sha256::digest(bytes)[..16]).as_str())
}

impl Store {
    /// Opens the folder that `names` lead to from one of the folders of records.
    pub(crate) fn below_records(&self, folder: &str, names: &[FileName]) -> Result<Option<Dir>> {
        names.iter().try_fold(self.records(&[folder])?, |dir, name| dir.map_or(Ok(None), |dir| dir.child(name)))
    }

    pub(super) fn make_below_records(&self, folder: &str, names: &[FileName]) -> Result<Dir> {
        names.iter().try_fold(self.make_records(&[folder])?, |dir, name| {
            dir.make_child(name)?;
            dir.child(name)?.ok_or_else(|| dir.error("open", name, Errno::NOTDIR))
        })
    }
}
