//! The terms in which requests are made and answered.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use smalltalk_store::{Kind, Meta};

use crate::wire::packing;

/// An inode number.
pub type Ino = u64;

/// The inode number of the top of the mount.
pub const ROOT_INO: Ino = 1;

/// The number of an open file or folder.
pub type HandleId = u64;

/// A request's error.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fault {
    /// What the caller is told.
    #[serde(with = "packing")]
    pub errno: Errno,
    /// What the debug log adds.
    #[serde(skip)]
    pub(crate) cause: Option<Arc<dyn Display + Send + Sync>>,
}

/// A request's result.
pub type Reply<T> = Result<T, Fault>;

/// An inode whose node is gone. On this the kernel looks the name up again.
pub(crate) const STALE: Fault = Fault { errno: Errno::STALE, cause: None };
pub(crate) const NOT_FOUND: Fault = Fault { errno: Errno::NOENT, cause: None };

impl Fault {
    pub(crate) fn because(errno: Errno, cause: impl Display + Send + Sync + 'static) -> Self {
        Self { errno, cause: Some(Arc::new(cause)) }
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.errno)?;
        self.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl From<smalltalk_store::Error> for Fault {
    fn from(error: smalltalk_store::Error) -> Self {
        Self::because(error.errno(), error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::because(Errno::from_io_error(&error).unwrap_or(Errno::IO), error)
    }
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self { errno, cause: None }
    }
}

/// The kinds of file in a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symlink.
    Link,
}

/// What `stat` shows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stat {
    /// The kind of file.
    pub shape: Shape,
    /// The size in bytes.
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// The owning user and group; `None` for the mount's own.
    pub owner: Option<(u32, u32)>,
    /// The mtime.
    pub modified: SystemTime,
    /// The ctime.
    pub changed: SystemTime,
}

/// An inode as the kernel is told of it.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    /// Its number.
    pub ino: Ino,
    /// What `stat` shows.
    pub stat: Stat,
    /// How long the kernel may keep its name and attributes.
    pub lifetime: Duration,
}

impl From<Meta> for Stat {
    fn from(meta: Meta) -> Self {
        let shape = if meta.kind == Kind::Folder { Shape::Folder } else { Shape::File };
        Self {
            shape,
            size: meta.size,
            mode: meta.mode,
            owner: Some(meta.owner),
            modified: meta.modified,
            changed: meta.changed,
        }
    }
}

impl Stat {
    pub(crate) fn made_up(shape: Shape, size: u64, time: SystemTime) -> Self {
        let mode = if shape == Shape::File { 0o644 } else { 0o755 };
        Self { shape, size, mode, owner: None, modified: time, changed: time }
    }
}

/// The flags of an open that matter here.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenFlags {
    /// `O_WRONLY` or `O_RDWR`.
    pub writes: bool,
    /// `O_TRUNC`.
    pub truncates: bool,
    /// `O_APPEND`.
    pub appends: bool,
    /// `O_RDWR`.
    pub also_reads: bool,
    /// `O_EXCL`.
    pub is_exclusive: bool,
    /// `O_NONBLOCK`.
    pub never_blocks: bool,
    /// For a new file, less the caller's umask.
    pub permissions: Option<u32>,
}

/// How the kernel is to treat an open file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// Use what is cached.
    Keep,
    /// Use nothing that was cached before.
    Fresh,
    /// Pass every read and write on.
    Direct,
}

/// A successful open.
#[derive(Clone, Copy, Debug)]
pub struct Opened {
    /// For the requests that follow.
    pub handle: HandleId,
    /// How it may be cached.
    pub caching: Caching,
    /// Whether we must hear of each `close`.
    pub needs_flush: bool,
}
