//! Finding the tree, the mount folder and the message that a command means.

use std::path::PathBuf;

use anyhow::{Context, Result};
#[cfg(feature = "mount")]
use smalltalk_mount::mountpoint;
use smalltalk_store::{Store, env_path};

/// The tree to work on, with everything that was written through its mounts in place.
pub fn store() -> Result<Store> {
    store_at(None)
}

/// Like [`store`], for a verb with a `--root` flag.
pub fn store_at(root: Option<PathBuf>) -> Result<Store> {
    let store = Store::from_env(root)?;
    store.settle();
    Ok(store)
}

/// The `named` folder, else `$ST_MOUNT`, else `~/st`, as the mount table would show it.
#[cfg(feature = "mount")]
pub fn mount_folder(named: Option<PathBuf>) -> Result<PathBuf> {
    let folder = named.or_else(|| env_path("ST_MOUNT")).or_else(|| Some(env_path("HOME")?.join("st")));
    Ok(mountpoint::absolute(&folder.context("no folder to mount at: name one, or set ST_MOUNT or HOME")?))
}

/// The plain tree, by its absolute path. If the root names a mount, even a dead one, that is the
/// tree behind it.
#[cfg(feature = "mount")]
pub fn plain_store(root: Option<PathBuf>) -> Result<Store> {
    let root = root.or_else(|| env_path("ST_ROOT")).map(|root| mountpoint::absolute(&root));
    let mounted = root.as_deref().map_or(Ok(None), mountpoint::find)?;
    Ok(Store::from_env(mounted.map(|mounted| mounted.root).or(root))?.resolved())
}
