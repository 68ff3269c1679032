//! Reading and replacing the files that belong to the user or to a harness, outside the tree.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, bail};
use smalltalk_store::Error;
use smalltalk_store::header::decode_text;

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(decode_text(&bytes).into())),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(cause) => Err(Error::io("read", path, cause).into()),
    }
}

pub fn require_folder(path: &Path) -> Result<()> {
    if path.is_dir() { Ok(()) } else { bail!("target directory does not exist: {}", path.display()) }
}

/// Replaces a file whole, or creates it. A symlink to it and its permissions are kept.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    replace_with_mode(path, text, None)
}

/// Like [`replace`], where `mode` overrides the permissions.
pub fn replace_with_mode(path: &Path, text: &str, mode: Option<u32>) -> Result<()> {
    let write = || {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // A rename would put a file in place of something like /dev/stdout.
            return fs::write(path, text);
        }
        let path = smalltalk_store::local::resolve(path);
        let kept = mode.map(Permissions::from_mode).or(old.map(|old| old.permissions()));
        let mut file = tempfile::Builder::new()
            .prefix(".st.tmp-")
            .permissions(kept.clone().unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        kept.map_or(Ok(()), |kept| file.as_file().set_permissions(kept))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    Ok(write().map_err(|cause| Error::io("write", path, cause))?)
}
