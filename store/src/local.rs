//! Machine-local state, which never goes under the root.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::text::{hex, slug};
use crate::{Error, Result};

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

    /// Holds the drafts that were set aside.
    pub fn undelivered(&self) -> PathBuf {
        self.path.join("undelivered")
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
