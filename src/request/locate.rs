//! Finding the tree, the mount folder and the message that a command means.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Access, access};
#[cfg(mount)]
use smalltalk_store::env_path;
use smalltalk_store::mail::Reference;
use smalltalk_store::{Client, Error, FileName, Mail, Store, mounts};

use super::identity;
use crate::process::exit;

/// The client that a command works with, once everything that was written through the tree's mounts is in place.
pub fn client() -> Result<Client> {
    client_at(None)
}

/// The [`client`] of a verb that has a `--root` flag.
pub fn client_at(root: Option<PathBuf>) -> Result<Client> {
    let client = open(root)?;
    client.catch_up().iter().for_each(exit::complain);
    Ok(client)
}

/// A client that has not waited for the mounts, for a command that reads nothing at first.
pub fn open(root: Option<PathBuf>) -> Result<Client> {
    Ok(Client::open(root)?.identified_by(identity::from_env).under_launch()?)
}

/// The files of the [`client`], for a command that only reads and needs no agent.
pub fn store() -> Result<Store> {
    Ok(client()?.store().clone())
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
        None => Err(Error::InvalidFileName(path.to_string_lossy().into())),
    })
}

/// Like [`reference`], where a job's name will do too.
pub fn message(client: &Client, word: impl AsRef<OsStr>) -> smalltalk_store::Result<Reference> {
    let short = word.as_ref().to_str().filter(|_| matches!(reference(&word), Err(_) | Ok(Reference::Rand6(_))));
    match short.and_then(|word| client.held_as(word)) {
        Some(job) => Ok(path_to(job)),
        None => reference_or(client, word.as_ref(), |name| Ok(client.find_job(name).ok())),
    }
}

/// Like [`reference`], where the name of a job that the actor has sent will do too.
pub fn sent_message(client: &Client, word: &str) -> smalltalk_store::Result<Reference> {
    reference_or(client, word.as_ref(), |name| client.sent_as(name))
}

/// `find` is given a word that names no message in any other way.
fn reference_or(
    client: &Client,
    word: &OsStr,
    find: impl FnOnce(&str) -> smalltalk_store::Result<Option<Mail>>,
) -> smalltalk_store::Result<Reference> {
    let reference = reference(word);
    let is_unknown = match &reference {
        // A job's name may look like the end of an id.
        Ok(ending @ Reference::Rand6(_)) => matches!(client.store().resolve(ending, None), Err(Error::NoSuchRand6(_))),
        other => other.is_err(),
    };
    let name = word.to_str().filter(|word| is_unknown && !word.contains('/'));
    name.map_or(Ok(None), find)?.map_or(reference, |job| Ok(path_to(job)))
}

fn path_to(mail: Mail) -> Reference {
    Reference::Path { name: mail.name, owner: Some(mail.agent) }
}

pub fn is_on_path(program: impl AsRef<std::path::Path>) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .map(|folder| folder.join(&program))
        .any(|file| file.is_file() && access(&file, Access::EXEC_OK).is_ok())
}

/// The `named` folder, else `$ST_MOUNT`, else `~/st`, as the mount table would show it.
#[cfg(mount)]
pub fn mount_folder(named: Option<PathBuf>) -> Result<PathBuf> {
    let folder = named.or_else(|| env_path("ST_MOUNT")).or_else(|| Some(env_path("HOME")?.join("st")));
    let Some(folder) = folder else { anyhow::bail!("no folder to mount at: name one, or set ST_MOUNT or HOME") };
    Ok(mounts::absolute(&folder))
}

/// A client of the tree at `root`. If that names a mount, even a dead one, it is a client of the tree behind it.
#[cfg(mount)]
pub fn behind_mount(root: Option<PathBuf>) -> Result<Client> {
    let root = root.or_else(|| env_path("ST_ROOT")).map(|root| mounts::absolute(&root));
    let mounted = root.as_deref().map_or(Ok(None), smalltalk_mount::mountpoint::find)?;
    Ok(Client::open(mounted.map(|mounted| mounted.root).or(root))?)
}

/// The plain tree, by its absolute path.
#[cfg(mount)]
pub fn plain_store() -> Result<Store> {
    Ok(behind_mount(None)?.plain()?.resolved())
}

/// The plain tree, by its absolute path.
#[cfg(not(mount))]
pub fn plain_store() -> Result<Store> {
    Ok(Client::open(None)?.plain()?.resolved())
}
