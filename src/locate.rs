//! Finding the tree, the mount folder and the message that a command means.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Access, access};
#[cfg(mount)]
use smalltalk_store::env_path;
use smalltalk_store::mail::Reference;
use smalltalk_store::{FileName, Store, mounts};

use crate::{exit, identity};

/// The tree to work on, with everything that was written through its mounts in place.
pub fn store() -> Result<Store> {
    store_at(None)
}

/// Like [`store`], for a verb with a `--root` flag.
pub fn store_at(root: Option<PathBuf>) -> Result<Store> {
    let store = under_launch(Store::from_env(root)?)?;
    store.settle();
    store.tidy_holds().iter().for_each(exit::complain);
    Ok(store)
}

/// A launched agent runs some commands unasked, so it keeps its desk's rules even where there is no desk.
pub fn under_launch(store: Store) -> Result<Store> {
    let is_launched = std::env::var_os("ST_LAUNCH").is_some_and(|harness| !harness.is_empty());
    Ok(if is_launched { store.seated(identity::name(None)?) } else { store })
}

/// Reads an argument that names a message. A path into a mount is not looked up there, since its
/// daemon may be stopped.
pub fn reference(word: impl AsRef<OsStr>) -> smalltalk_store::Result<Reference> {
    let path = Path::new(&word);
    let plain = path.as_os_str().as_encoded_bytes().contains(&b'/').then(|| mounts::plain_path(path)).flatten();
    let Some(plain) = plain else { return Reference::parse(path) };
    let in_a_view = || FileName::new(plain.file_name()?).ok().filter(|name| name.message_id().is_some());
    Reference::parse(&plain).or_else(|_| match in_a_view() {
        Some(name) => Ok(Reference::Path { name, owner: None }),
        None => Err(smalltalk_store::Error::InvalidFileName(path.to_string_lossy().into())),
    })
}

pub fn is_on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .map(|folder| folder.join(program))
        .any(|file| file.is_file() && access(&file, Access::EXEC_OK).is_ok())
}

/// The `named` folder, else `$ST_MOUNT`, else `~/st`, as the mount table would show it.
#[cfg(mount)]
pub fn mount_folder(named: Option<PathBuf>) -> Result<PathBuf> {
    let folder = named.or_else(|| env_path("ST_MOUNT")).or_else(|| Some(env_path("HOME")?.join("st")));
    let Some(folder) = folder else { anyhow::bail!("no folder to mount at: name one, or set ST_MOUNT or HOME") };
    Ok(mounts::absolute(&folder))
}

/// The plain tree, by its absolute path. If the root names a mount, even a dead one, that is the
/// tree behind it.
#[cfg(mount)]
pub fn plain_store(root: Option<PathBuf>) -> Result<Store> {
    let root = root.or_else(|| env_path("ST_ROOT")).map(|root| mounts::absolute(&root));
    let mounted = root.as_deref().map_or(Ok(None), smalltalk_mount::mountpoint::find)?;
    Ok(Store::from_env(mounted.map(|mounted| mounted.root).or(root))?.plain()?.resolved())
}
