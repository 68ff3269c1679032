//! The core's values in fuser's terms, and the way back to the kernel's caches.

use std::sync::LazyLock;

use fuser::{
    FileAttr, FileHandle, FileType, FopenFlags, Generation, INodeNo, Notifier, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyWrite,
};
use rustix::process::{getegid, geteuid};

use crate::kernel_cache::Kernel;
use crate::model::{Attributes, Caching, Ino, OpenFlags, Opened, Reply, Shape};
use crate::server::Answer;

macro_rules! answers {
    ($($reply:ty: |$this:ident, $value:tt: $type:ty| $success:expr;)+) => {
        $(impl Answer<$type> for $reply {
            fn answer(self, result: Reply<$type>) {
                let $this = self;
                match result {
                    Ok($value) => $success,
                    Err(fault) => $this.error(fuser::Errno::from_i32(fault.errno.raw_os_error())),
                }
            }
        })+
    };
}

answers! {
    ReplyEmpty: |reply, (): ()| reply.ok();
    ReplyDirectory: |reply, (): ()| reply.ok();
    ReplyDirectoryPlus: |reply, (): ()| reply.ok();
    ReplyWrite: |reply, count: usize| reply.written(count as u32);
    ReplyData: |reply, bytes: Vec<u8>| reply.data(&bytes);
    ReplyAttr: |reply, attributes: Attributes| reply.attr(&attributes.lifetime, &file_attr(&attributes));
    ReplyEntry: |reply, attributes: Attributes| reply.entry(&attributes.lifetime, &file_attr(&attributes), Generation(0));
    ReplyOpen: |reply, (opened, is_folder): (Opened, bool)| reply.opened(FileHandle(opened.handle), open_flags(opened, is_folder));
    ReplyCreate: |reply, (attributes, opened): (Attributes, Opened)| {
        reply.created(&attributes.lifetime, &file_attr(&attributes), Generation(0), FileHandle(opened.handle), open_flags(opened, false))
    };
}

pub(super) fn requested(flags: i32) -> OpenFlags {
    let access = flags & libc::O_ACCMODE;
    let has = |flag| flags & flag != 0;
    OpenFlags {
        writes: access != libc::O_RDONLY,
        truncates: has(libc::O_TRUNC),
        appends: has(libc::O_APPEND),
        also_reads: access == libc::O_RDWR,
        is_exclusive: has(libc::O_EXCL),
        never_blocks: has(libc::O_NONBLOCK),
        permissions: None,
    }
}

fn open_flags(opened: Opened, is_folder: bool) -> FopenFlags {
    let caching = match opened.caching {
        Caching::Keep if is_folder => FopenFlags::FOPEN_KEEP_CACHE | FopenFlags::FOPEN_CACHE_DIR,
        Caching::Keep => FopenFlags::FOPEN_KEEP_CACHE,
        Caching::Fresh => FopenFlags::empty(),
        Caching::Direct => FopenFlags::FOPEN_DIRECT_IO,
    };
    if opened.needs_flush { caching } else { caching | FopenFlags::FOPEN_NOFLUSH }
}

pub(super) fn file_type(shape: Shape) -> FileType {
    match shape {
        Shape::File => FileType::RegularFile,
        Shape::Folder => FileType::Directory,
        Shape::Link => FileType::Symlink,
    }
}

pub(super) fn file_attr(Attributes { ino, stat, .. }: &Attributes) -> FileAttr {
    static MOUNTER: LazyLock<(u32, u32)> = LazyLock::new(|| (geteuid().as_raw(), getegid().as_raw()));
    let (uid, gid) = stat.owner.unwrap_or(*MOUNTER);
    FileAttr {
        ino: INodeNo(*ino),
        size: stat.size,
        blocks: stat.size.div_ceil(512),
        atime: stat.modified,
        mtime: stat.modified,
        ctime: stat.changed,
        crtime: stat.modified,
        kind: file_type(stat.shape),
        perm: stat.mode as u16,
        // For a folder, 1 tells `find` not to guess its subfolders from the count.
        nlink: 1,
        uid,
        gid,
        rdev: 0,
        blksize: 4096,
        flags: 0,
    }
}

/// An error here only means that the kernel had nothing cached.
impl Kernel for Notifier {
    fn forget_attributes(&self, ino: Ino) {
        let _ = self.inval_inode(INodeNo(ino), -1, 0);
    }

    fn forget_listing(&self, ino: Ino) {
        let _ = self.inval_inode(INodeNo(ino), 0, 0);
    }

    fn forget_names(&self) {
        let _ = self.inc_epoch();
    }

    fn prime(&self, ino: Ino, bytes: &[u8]) -> bool {
        self.store(INodeNo(ino), 0, bytes).is_ok()
    }
}
