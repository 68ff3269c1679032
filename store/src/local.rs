//! Machine-local state, which never goes under the root.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub use crate::sys::host::boot_id;
use crate::text::{clip, hex, slug};
use crate::{Agent, Error, FileName, MessageId, Result};

/// One root's folder under `$XDG_STATE_HOME/smalltalk-mount/`.
#[derive(Clone, Debug)]
pub struct LocalState {
    path: PathBuf,
}

impl LocalState {
    pub(crate) fn new(state_home: &Path, root: &Path) -> Self {
        let root = resolve(root);
        let label = slug(&root.file_name().unwrap_or_default().to_string_lossy(), 24);
        let digest = Sha256::digest(root.as_os_str().as_encoded_bytes());
        Self { path: resolve(state_home).join(format!("smalltalk-mount/{label}-{}", hex(&digest[..8]))) }
    }

    /// The folder, which holds the violation log.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Holds a locked folder for each mount, with its drafts and its socket.
    pub fn spools(&self) -> PathBuf {
        self.path.join("spool")
    }

    /// The folder that stands for `XDG_STATE_HOME`.
    pub fn home(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }

    /// Holds the drafts that were set aside.
    pub fn undelivered(&self) -> PathBuf {
        self.path.join("undelivered")
    }

    /// A fresh `<id>_<author>_<recipient>_<typed name>` for a draft that is set aside. Copying a file of
    /// that name into an inbox sends it.
    pub fn set_aside_name(author: Option<&Agent>, recipient: Option<&Agent>, typed: &FileName) -> Result<FileName> {
        let [author, recipient] = [author, recipient].map(|agent| clip(agent.map_or("unknown", Agent::as_str), 70));
        let is_sendable = typed.markdown_stem().is_some() || typed.is_attachment() && !typed.is_scratch();
        let (typed, ending) = (typed.to_string(), if is_sendable { "" } else { ".md" });
        // The end of a long name is kept, since that says what kind of file it is.
        let typed = &typed[typed.ceil_char_boundary(typed.len().saturating_sub(80))..];
        FileName::new(format!("{}_{author}_{recipient}_{typed}{ending}", MessageId::fresh()?))
    }

    /// Who wrote the set-aside draft called `name`, if that was known.
    pub fn author_of_set_aside(name: &FileName) -> Option<Agent> {
        Agent::new(name.to_string_lossy().split('_').nth(1)?).ok()
    }

    /// The file that says that the peer at `location` was synced.
    pub fn peer(&self, location: &str) -> PathBuf {
        self.path.join("peers-1").join(hex(&Sha256::digest(location)[..16]))
    }

    /// Holds what can be deleted at any time.
    pub fn cache(&self) -> PathBuf {
        self.path.join("cache")
    }
}

/// Makes a folder and its parents, for this user alone: local state holds mail.
pub fn create_private(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(|cause| Error::io("create", path, cause))
}

/// `path` made absolute, with the symlinks resolved in as much of it as can be reached.
pub fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path,
    })
}
