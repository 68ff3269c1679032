//! What a request is, apart from its arguments.

use std::fmt;

use smalltalk_store::FileName;

use crate::identity::Caller;
use crate::model::{HandleId, Ino, KernelRead};

/// The kinds of request, by the kernel's names. The kind decides what a request waits for, and whom it admits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Opcode {
    Lookup,
    Getattr,
    Setattr,
    Setxattr,
    Access,
    Readlink,
    Mknod,
    Symlink,
    Link,
    Mkdir,
    Unlink,
    Rmdir,
    Rename,
    Create,
    Open,
    Read,
    Write,
    Flush,
    Fsync,
    Release,
    Opendir,
    Readdir,
    Readdirplus,
    Fsyncdir,
    Releasedir,
    /// Over the socket: waiting until what was closed is in the plain tree.
    Settle,
    /// Over the socket: a question for the thread index.
    Index,
    /// Over the socket: a question about a mailbox.
    Names,
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Who asks what, and about which inode.
pub struct Call {
    /// The kind of request.
    pub op: Opcode,
    /// Who makes it.
    pub caller: Caller,
    /// Its inode, or the folder of its name.
    pub ino: Ino,
    /// The name that it is about, or that is to be renamed.
    pub name: Option<FileName>,
    /// The handle of a read, or of a listing that starts from the beginning.
    pub reads: Option<HandleId>,
    /// The kernel's number for it, by which it is interrupted.
    pub number: Option<u64>,
    /// The handle of any read or listing.
    pub handle: Option<HandleId>,
    /// Set if it is a read of the kernel's.
    pub read: Option<KernelRead>,
    /// Whether it is an open for writing.
    pub writes: bool,
}

impl Call {
    /// A request about an inode.
    pub fn new(op: Opcode, caller: Caller, ino: Ino) -> Self {
        Self { op, caller, ino, name: None, reads: None, number: None, handle: None, read: None, writes: false }
    }
}
