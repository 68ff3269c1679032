//! Why a mount could not be started or ended.

use std::io;
use std::path::{Path, PathBuf};

use smalltalk_store::text::shell_path;

use crate::sys::obstacle_to_mounting;

/// The result of starting or ending a mount.
pub type Result<T> = std::result::Result<T, Error>;

/// Each prints as one line, with the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "there is no /dev/fuse; in a sandbox, run `st mount` outside it; else load the module (`sudo modprobe fuse`), or start the container with `--device /dev/fuse`"
    )]
    NoDevice,
    #[error("no permission to open /dev/fuse ({0}); run as a user who has it, or ask the administrator for it")]
    NoRightToDevice(io::Error),
    #[error("fusermount3 is not on PATH; install the package fuse3")]
    NoHelper,
    #[error("{0}")]
    Confined(&'static str),
    #[error("{} is not empty; move its files away, or name another folder", shell_path(.0))]
    NotEmpty(PathBuf),
    #[error("the mount {} and {} {} lie inside one another; name another folder for one of them", shell_path(.0), .1, shell_path(.2))]
    Nested(PathBuf, &'static str, PathBuf),
    #[error("{at} already shows another root, {root}; run `st unmount {at}` first, or name another folder", at = shell_path(.0), root = shell_path(.1))]
    OtherRoot(PathBuf, PathBuf),
    #[error("the mount at {at} does not answer; resume or end its daemon, or run `st unmount --lazy {at}`", at = shell_path(.0))]
    Unresponsive(PathBuf),
    #[error("nothing of st's is mounted at {}; `st mounts` lists what is", shell_path(.0))]
    NotMounted(PathBuf),
    #[error("{at} is busy: some process has a file open or its working folder there; leave it, or run `st unmount --lazy {at}`", at = shell_path(.0))]
    Busy(PathBuf),
    #[error("the mount at {at} is dead, so there is nothing to upgrade; `st mount {at}` mounts it again", at = shell_path(.0))]
    Dead(PathBuf),
    #[error("the daemon of {at} is older than 0.2.0, and cannot hand over; stop the agents that use it, run `st unmount {at}`, and mount it again", at = shell_path(.0))]
    TooOld(PathBuf),
    #[error("{0}")]
    Daemon(String),
    #[error("cannot {} {}: {}", .0, shell_path(.1), .2)]
    Failed(&'static str, PathBuf, String),
    #[error("cannot start a thread ({0}); raise the limit on processes (`ulimit -u`) or on memory")]
    NoThreads(io::Error),
    #[error(transparent)]
    Store(#[from] smalltalk_store::Error),
}

impl Error {
    pub(crate) fn mounting(path: &Path, cause: io::Error) -> Self {
        let cause = cause.to_string();
        let cause = cause.trim();
        let text = match obstacle_to_mounting() {
            Some(obstacle) if cause.contains("not permitted") || cause.contains("denied") => obstacle.into(),
            _ if cause.contains("user_allow_other") => {
                format!("{cause}; --allow-other needs the line user_allow_other in /etc/fuse.conf")
            }
            _ if cause.contains("Permission denied") => format!(
                "{cause}; AppArmor may forbid it: Ubuntu allows only folders under $HOME, /mnt, /media, /tmp and \
                 /run/user, and Docker needs `--security-opt apparmor=unconfined`"
            ),
            _ => cause.into(),
        };
        Self::Failed("mount at", path.to_owned(), text)
    }
}
